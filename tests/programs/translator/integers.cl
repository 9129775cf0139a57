// Integer instructions. `U` is the unsigned type of the size of `T`.
#include "check.h"

T OVERLOADED __spirv_SMod(T, T);
#define BITS (8 * sizeof(T))

#ifdef REFERENCE
typedef _BitInt(128) Wide;
static T saturated(Wide x) {
  const T lowest = (U)1 << (BITS - 1), highest = ~lowest;
  return x < lowest ? lowest : x > highest ? highest : (T)x;
}
#endif

CHECKS {
  const U x = a, y = b;
  const T divisor = b == 0 || b == (T)-1 ? 3 : b;
  const uint count = y % (BITS + 1), offset = (U)c % (BITS + 1 - count);
  EXACT((T)(x + y));
  EXACT((T)(x - y));
  EXACT((T)(1u * x * y));
  EXACT((T)-x);
  EXACT((T)(a / divisor));
  EXACT((T)(a % divisor));
  EXACT(__spirv_SMod(a, divisor));
  EXACT((T)((a & b) ^ (~a | c)));
  EXACT((T)(x << b));
  EXACT((T)(a >> b));
  EXACT((a < b) | (a <= b) << 1 | (a > c) << 2 | (a >= c) << 3 | (a == b) << 4 | (a != c) << 5);
  EXACT(abs(a));
  EXACT((T)abs(b));
  EXACT(abs_diff(a, b));
  EXACT(add_sat(a, b));
  EXACT(sub_sat(a, b));
  EXACT(hadd(a, b));
  EXACT(rhadd(a, b));
  EXACT(min(a, b));
  EXACT(max(a, b));
  EXACT(clamp(a, min(b, c), max(b, c)));
  EXACT(clz(a));
  EXACT(ctz(a));
  EXACT(popcount(a));
  EXACT(mul_hi(a, b));
  EXACT(mad_hi(a, b, c));
  EXACT(EITHER(mad_sat(a, b, c), (T)-1 < 0 ? saturated((Wide)a * b + c) : mad_sat(a, b, c)));
  EXACT(rotate(a, b));
  EXACT(bitselect(a, b, c));
  EXACT(select(a, b, c));
  EXACT(bit_reverse(a));
  EXACT(bitfield_insert(a, c, offset, count));
  EXACT(bitfield_extract_signed(a, offset, count));
  EXACT(bitfield_extract_unsigned(a, offset, count));
  EXACT(__builtin_elementwise_sub_sat(x, y));
  U wrapped;
  EXACT(__builtin_add_overflow(x, y, &wrapped) + 2 * (ulong)wrapped);
  EXACT(__builtin_sub_overflow(x, y, &wrapped) + 2 * (ulong)wrapped);
#if SIZE < 8
  EXACT(upsample(a, y));
#endif
#if SIZE == 4
  EXACT(mul24(a >> 8, b >> 8));
  EXACT(mad24(a >> 8, b >> 8, c));
  EXACT(__builtin_bswap32(a));
  EXACT((x << 5 | y >> 27));
  EXACT(dot(as_char4(a), as_char4(b)));
  EXACT(dot(as_uchar4(a), as_uchar4(b)));
  EXACT(dot_acc_sat(as_char4(a), as_char4(b), (int)c));
  EXACT(dot_acc_sat(as_uchar4(a), as_uchar4(b), (uint)c));
  EXACT(dot_4x8packed_su_int(a, b));
#endif

  EXACT(convert_char_sat(a));
  EXACT(convert_uchar_sat(a));
  EXACT(convert_short_sat(a));
  EXACT(convert_ushort_sat(a));
  EXACT(convert_int_sat(a));
  EXACT(convert_uint_sat(a));
  EXACT(convert_long_sat(a));
  EXACT(convert_ulong_sat(a));
#define ROUNDED(type) EXACT(CONVERT(type, )(a)); EXACT(CONVERT(type, _rtz)(a)); EXACT(CONVERT(type, _rtp)(a)); EXACT(CONVERT(type, _rtn)(a))
  ROUNDED(half);
  ROUNDED(float);
  ROUNDED(double);

  const VECTOR(4) v = {a, b, c, (T)(a ^ b)}, w = v.wzxy;
  EXACT(select(v, w, v < w).z);
  EXACT(any(v < w) | all(v >= w) << 1);
  EXACT(EITHER(shuffle(v, JOIN(as_, JOIN(U, 4))(w)).y, v[w.y & 3]));
  EXACT(shuffle2(v, w, JOIN(as_, JOIN(U, 4))(v)).x);
  EXACT(v[y % 4]);
  EXACT(add_sat(v.xyz, w.zyx).z);
  EXACT(((VECTOR(16))(v, w, v ^ w, ~v) >> (VECTOR(16))(b)).sd);
}
