// Integer instructions that are more than one C++ operator. `op` has the core instructions and `cl` has
// OpenCL.std, under their names in the specifications. Operands arrive signed if the instruction says so.

namespace ferrule {

template <class T> FN T smaller(T a, T b) { return b < a ? b : a; }
template <class T> FN T larger(T a, T b) { return a < b ? b : a; }

// Arithmetic that wraps is done in this type, which is never promoted to a signed one.
template <class T> using Wrapping = typename IntegersOf<(sizeof(T) < 4 ? 4 : sizeof(T))>::Unsigned;
template <class T> FN Wrapping<T> zero_extend(T x) { return Unsigned<T>(x); }

namespace cl {

template <class T> FN T min(T a, T b) { return smaller(a, b); }
template <class T> FN T max(T a, T b) { return larger(a, b); }
template <class T> FN T clamp(T x, T low, T high) { return smaller(larger(x, low), high); }
template <class T> FN T abs(T x) { return x < 0 ? 0 - zero_extend(x) : x; }
FN i16 abs(i16 x) { return x < 0 ? negate(x) : x; }
template <class T> FN T abs_diff(T a, T b) { return zero_extend(larger(a, b)) - zero_extend(smaller(a, b)); }
template <class T> FN T hadd(T a, T b) { return (a >> 1) + (b >> 1) + (a & b & 1); }
template <class T> FN T rhadd(T a, T b) { return (a >> 1) + (b >> 1) + ((a | b) & 1); }
template <class T> FN T mul24(T a, T b) { return zero_extend(a) * zero_extend(b); }
template <class T> FN T mad24(T a, T b, T c) { return zero_extend(a) * zero_extend(b) + zero_extend(c); }
template <class T> FN u64 upsample(T high, T low) { return u64(high) << BITS<T> | zero_extend(low); }

template <class T> FN T add_sat(T a, T b) {
  T sum = zero_extend(a) + zero_extend(b);
  return b < 0 ? (sum > a ? LOWEST<T> : sum) : (sum < a ? HIGHEST<T> : sum);
}

template <class T> FN T sub_sat(T a, T b) {
  T difference = zero_extend(a) - zero_extend(b);
  return b < 0 ? (difference < a ? HIGHEST<T> : difference) : (difference > a ? LOWEST<T> : difference);
}

template <class T> FN T mul_hi(T a, T b) {
  if constexpr (sizeof(T) < 8) return u64(a) * u64(b) >> BITS<T>;
  else return target::multiply_high(a, b) - (a < 0 ? u64(b) : 0) - (b < 0 ? u64(a) : 0);
}

template <class T> FN T mad_hi(T a, T b, T c) { return zero_extend(mul_hi(a, b)) + zero_extend(c); }

template <class T> FN T mad_sat(T a, T b, T c) {
  Unsigned<T> low = zero_extend(a) * zero_extend(b) + zero_extend(c);
  T high = zero_extend(mul_hi(a, b)) + (low < Unsigned<T>(c)) - (c < 0);
  return high == (T(low) < 0 ? T(-1) : T(0)) ? T(low) : high < 0 ? LOWEST<T> : HIGHEST<T>;
}

template <class T> FN u32 popcount(T x) { return target::count_ones(zero_extend(x)); }
template <class T> FN u32 clz(T x) { return target::leading_zeros(zero_extend(x)) - (BITS<Wrapping<T>> - BITS<T>); }
template <class T> FN u32 ctz(T x) { return popcount(T(~x & (x - 1))); }

template <class T> FN T rotate(T x, T count) {
  return zero_extend(x) << count % BITS<T> | x >> (BITS<T> - count % BITS<T>) % BITS<T>;
}

template <class T> FN T bitselect(T a, T b, T mask) {
  return bit_cast<T>(Unsigned<T>((bits_of(a) & ~bits_of(mask)) | (bits_of(b) & bits_of(mask))));
}

} // namespace cl

namespace op {

template <class T> FN T SMod(T a, T b) {
  T rest = a % divisor(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> FN T low_bits(u32 count) { return count >= BITS<T> ? ~T(0) : (Wrapping<T>(1) << count) - 1; }
template <class T> FN T BitReverse(T x) { return target::reverse_bits(x) >> (64 - BITS<T>); }

template <class T> FN T BitFieldInsert(T base, T insert, u32 offset, u32 count) {
  if (count == 0) return base;
  return cl::bitselect<T>(base, zero_extend(insert) << offset, zero_extend(low_bits<T>(count)) << offset);
}

template <class T> FN T BitFieldUExtract(T base, u32 offset, u32 count) {
  return count == 0 ? 0 : base >> offset & low_bits<T>(count);
}

template <class T> FN T BitFieldSExtract(T base, u32 offset, u32 count) {
  return count == 0 ? 0 : Signed<T>(zero_extend(base) << (BITS<T> - offset - count)) >> (BITS<T> - count);
}

template <class T> FN T IMul32x16INTEL(T a, T b) { return a * T(i16(b)); }
template <class T> FN T UMul32x16INTEL(T a, T b) { return a * u16(b); }

// Bit `a + 2b + 4c` of the table is the result for those three bits.
template <class T> FN T BitwiseFunctionINTEL(T a, T b, T c, u32 table) {
  T result = 0;
  for (u32 row = 0; row < 8; row++)
    if (table >> row & 1) result |= (row & 1 ? a : ~a) & (row & 2 ? b : ~b) & (row & 4 ? c : ~c);
  return result;
}

} // namespace op

// The intrinsics that LLVM leaves in a module as imports.
namespace llvm {

template <class T> FN T fshl(T high, T low, T count) {
  u32 shift = count % BITS<T>;
  return shift == 0 ? high : zero_extend(high) << shift | low >> (BITS<T> - shift);
}

template <class T> FN T fshr(T high, T low, T count) {
  u32 shift = count % BITS<T>;
  return shift == 0 ? low : zero_extend(high) << (BITS<T> - shift) | low >> shift;
}

template <class T> FN T bswap(T x) {
  Wrapping<T> swapped = 0;
  for (u32 bit = 0; bit < BITS<T>; bit += 8) swapped = swapped << 8 | (x >> bit & 0xff);
  return swapped;
}

} // namespace llvm

template <class To, class From> FN To saturate(From x) {
  if (x < 0) return i64(x) < i64(LOWEST<To>) ? LOWEST<To> : To(x);
  return u64(x) > u64(HIGHEST<To>) ? HIGHEST<To> : To(x);
}

} // namespace ferrule
