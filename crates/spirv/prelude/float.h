// Half precision, classification, rounding modes and conversions.

namespace ferrule {

// The functions of C's <math.h> that this header needs. math.h has the rest.
#define FROM_LIBM_1(name)                          \
  FN f32 name(f32 x) { return LIBM(name##f)(x); } \
  FN f64 name(f64 x) { return LIBM(name)(x); }
#define FROM_LIBM_2(name)                                    \
  FN f32 name(f32 x, f32 y) { return LIBM(name##f)(x, y); } \
  FN f64 name(f64 x, f64 y) { return LIBM(name)(x, y); }

namespace cl {
FROM_LIBM_1(fabs) FROM_LIBM_1(ceil) FROM_LIBM_1(floor) FROM_LIBM_1(trunc) FROM_LIBM_1(rint)
FROM_LIBM_2(copysign) FROM_LIBM_2(fmod)
#ifdef FERRULE_HOST
// glibc's give NaN for a signalling NaN, where OpenCL wants the other operand.
template <class T> FN T fmin(T a, T b) { return b < a || a != a ? b : a; }
template <class T> FN T fmax(T a, T b) { return b > a || a != a ? b : a; }
#else
FROM_LIBM_2(fmin) FROM_LIBM_2(fmax)
#endif
FN f32 fma(f32 a, f32 b, f32 c) { return LIBM(fmaf)(a, b, c); }
FN f64 fma(f64 a, f64 b, f64 c) { return LIBM(fma)(a, b, c); }
FN f32 ldexp(f32 x, i32 exponent) { return LIBM(ldexpf)(x, exponent); }
FN f64 ldexp(f64 x, i32 exponent) { return LIBM(ldexp)(x, exponent); }
FN f32 split(f32 x, i32 &exponent) { return LIBM(frexpf)(x, &exponent); }
FN f64 split(f64 x, i32 &exponent) { return LIBM(frexp)(x, &exponent); }
} // namespace cl

// Arithmetic on halves is done in single precision, which is wide enough that rounding twice does no harm.
struct f16 {
  u16 bits;

  f16() = default;
  FN explicit f16(f32 value) : bits(target::narrow_to_half(value)) {}

  // The step to single precision rounds to odd, which keeps what the second step needs to know.
  FN explicit f16(f64 value) {
    f32 near = f32(value);
    u32 odd = bits_of(near);
    if (near != value && value == value) odd = (odd - (cl::fabs(f64(near)) > cl::fabs(value))) | 1;
    bits = target::narrow_to_half(bit_cast<f32>(odd));
  }

  FN operator f32() const { return target::widen_half(bits); }
};

template <class T> constexpr u32 FRACTION_BITS = sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52;
template <class T> constexpr Unsigned<T> SIGN_BIT = Unsigned<T>(1) << (BITS<T> - 1);
template <class T> constexpr Unsigned<T> LEAST_NORMAL_BITS = Unsigned<T>(1) << FRACTION_BITS<T>;
template <class T> constexpr Unsigned<T> INFINITY_BITS = SIGN_BIT<T> - LEAST_NORMAL_BITS<T>;
template <class T> FN T infinity() { return bit_cast<T>(INFINITY_BITS<T>); }
template <class T> FN T quiet_nan() { return bit_cast<T>(Unsigned<T>(INFINITY_BITS<T> | LEAST_NORMAL_BITS<T> / 2)); }
template <class T> FN Unsigned<T> magnitude_bits(T x) { return bits_of(x) & ~SIGN_BIT<T>; }

namespace op {

template <class T> FN bool IsNan(T x) { return x != x; }
template <class T> FN bool IsInf(T x) { return cl::fabs(x) == infinity<T>(); }
template <class T> FN bool IsFinite(T x) { return cl::fabs(x) < infinity<T>(); }
template <class T> FN bool IsNormal(T x) { return magnitude_bits(x) >= LEAST_NORMAL_BITS<T> && IsFinite(x); }
template <class T> FN bool SignBitSet(T x) { return bits_of(x) & SIGN_BIT<T>; }
template <class T> FN bool Ordered(T a, T b) { return a == a && b == b; }
template <class T> FN bool Unordered(T a, T b) { return a != a || b != b; }
template <class T> FN bool FOrdNotEqual(T a, T b) { return a < b || a > b; }
template <class T> FN bool FUnordEqual(T a, T b) { return !FOrdNotEqual(a, b); }

template <class T> FN T FMod(T a, T b) {
  T rest = cl::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : cl::copysign(rest, b);
}

FN f32 ConvertBF16ToFINTEL(u16 bits) { return bit_cast<f32>(u32(bits) << 16); }
FN u16 ConvertFToBF16INTEL(f32 x) {
  u32 bits = bits_of(x);
  return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

FN f32 RoundFToTF32INTEL(f32 x) {
  u32 bits = bits_of(x);
  return x != x ? x : bit_cast<f32>((bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffu);
}

} // namespace op

template <class T> FN T flush(T x) {
  return magnitude_bits(x) < LEAST_NORMAL_BITS<T> ? bit_cast<T>(Unsigned<T>(bits_of(x) & SIGN_BIT<T>)) : x;
}

namespace op {
FN f32 QuantizeToF16(f32 x) { return flush(f16(x)); }
} // namespace op

// No target has every rounding mode for every operation. So each is done to nearest, and then corrected
// by the sign of its exact error.
enum Rounding { RTE, RTZ, RTP, RTN };

template <class T> FN T step_from_zero(T x, bool away) { return bit_cast<T>(Unsigned<T>(bits_of(x) + (away ? 1 : -1))); }

template <Rounding Mode, class T> FN T correct(T nearest, bool too_low, bool too_high) {
  bool negative = op::SignBitSet(nearest);
  bool up = too_low && (Mode == RTP || (Mode == RTZ && negative));
  bool down = too_high && (Mode == RTN || (Mode == RTZ && !negative));
  return up || down ? step_from_zero(nearest, up != negative) : nearest;
}

template <Rounding Mode, class T> FN T rounded_add(T a, T b) {
  T sum = target::strict_add(a, b);
  if (!op::IsFinite(a) || !op::IsFinite(b)) return sum;
  if (Mode == RTN && sum == 0) return -target::strict_add(-a, -b);
  bool a_is_larger = cl::fabs(a) >= cl::fabs(b);
  T error = (a_is_larger ? b : a) - (sum - (a_is_larger ? a : b));
  return correct<Mode>(sum, error > 0, error < 0);
}

// The error is taken between scaled operands, where it cannot underflow.
template <Rounding Mode, class T> FN T rounded_multiply(T a, T b) {
  T product = target::strict_multiply(a, b);
  if (!op::IsFinite(a) || !op::IsFinite(b)) return product;
  i32 a_exponent, b_exponent;
  a = cl::split(a, a_exponent), b = cl::split(b, b_exponent);
  T error = cl::fma(a, b, -cl::ldexp(product, -a_exponent - b_exponent));
  return correct<Mode>(product, error > 0, error < 0);
}

template <Rounding Mode, class T> FN T rounded_divide(T a, T b) {
  T quotient = a / b;
  if (!op::IsFinite(a) || !op::IsFinite(b) || b == 0) return quotient;
  i32 a_exponent, b_exponent;
  a = cl::split(a, a_exponent), b = cl::split(b, b_exponent);
  T error = cl::fma(-cl::ldexp(quotient, b_exponent - a_exponent), b, a) * b;
  return correct<Mode>(quotient, error > 0, error < 0);
}

template <class To, Rounding Mode, class From> FN To float_to_float(From x) {
  To nearest = To(x);
  return correct<Mode>(nearest, From(nearest) < x, From(nearest) > x);
}

template <class To, Rounding Mode, class From> FN To integer_to_float(From x) {
  // Single precision holds every integer that is within the range of a half.
  if constexpr (sizeof(To) == 2) return float_to_float<To, Mode>(f32(x));
  else {
    To nearest = To(x);
    bool beyond = nearest >= To(HIGHEST<From> / 2 + 1) * 2;
    return correct<Mode>(nearest, !beyond && From(nearest) < x, beyond || From(nearest) > x);
  }
}

template <Rounding Mode, class T> FN T round_to_integer(T x) {
  return Mode == RTE ? cl::rint(x) : Mode == RTP ? cl::ceil(x) : Mode == RTN ? cl::floor(x) : x;
}

template <class To, class From> FN To saturate_float(From x) {
  if (x != x) return 0;
  return x <= From(LOWEST<To>) ? LOWEST<To> : x >= From(HIGHEST<To>) ? HIGHEST<To> : To(x);
}

} // namespace ferrule
