// Floating-point instructions that are exact or nearly so, and conversions. `U` is the unsigned type of that size.
#include "check.h"

T OVERLOADED __spirv_FMod(T, T);
bool OVERLOADED __spirv_FUnordEqual(T, T);
ushort OVERLOADED __spirv_ConvertFToBF16INTEL(float);
float OVERLOADED __spirv_ConvertBF16ToFINTEL(ushort);

CHECKS {
  T second;
  int exponent;
  const T x = isfinite(a) ? a : 1, y = isfinite(b) ? b : 2;
  EXACT(a + b);
  EXACT(a - b);
  EXACT(a * b);
  EXACT(a * b + c);
  EXACT(-a);
  NEAR(SIZE == 8 ? 0 : 3, a / b);
  NEAR(SIZE == 8 ? 0 : 3, sqrt(a));
  EXACT(fma(a, b, c));
  EXACT((a < b) | (a <= b) << 1 | (a > b) << 2 | (a >= b) << 3 | (a == b) << 4 | (a != b) << 5);
  EXACT(!(a < c) | !(a <= c) << 1 | !(a > c) << 2 | !(a >= c) << 3 | __spirv_FUnordEqual(a, c) << 4);
  EXACT(isnan(a) | isinf(a) << 1 | isfinite(a) << 2 | isnormal(a) << 3 | signbit(a) << 4);
  EXACT(isordered(a, b) | isunordered(a, b) << 1 | islessgreater(a, b) << 2);
  EXACT(fabs(a));
  EXACT(copysign(a, b));
  EXACT(ceil(a));
  EXACT(floor(a));
  EXACT(trunc(a));
  EXACT(rint(a));
  EXACT(round(a));
  EXACT(fdim(a, b));
  EXACT(ANY_ZERO(fmin(a, b)));
  EXACT(ANY_ZERO(fmax(a, b)));
  EXACT(ANY_ZERO(minmag(a, b)));
  EXACT(ANY_ZERO(maxmag(a, b)));
  EXACT(ANY_ZERO(min(x, y)));
  EXACT(ANY_ZERO(max(x, y)));
  EXACT(ANY_ZERO(clamp(c, min(x, y), max(x, y))));
  EXACT(fmod(a, b));
  EXACT(ANY_ZERO(EITHER(__spirv_FMod(x, y), fmod(x, y) + (sign(fmod(x, y)) == -sign(y) ? y : (T)0))));
  EXACT(remainder(a, b));
  EXACT(remquo(a, b, &exponent));
  EXACT(isfinite(a) && !isnan(b) && b != 0 ? exponent % 128 : 0);
  EXACT(modf(a, &second));
  EXACT(second);
  const T fraction = fract(a, &second);
  EXACT(ANY_ZERO(EITHER(fraction, isinf(a) ? (T)0 : isnan(a) ? a : fraction)));
  EXACT(second);
  EXACT(frexp(a, &exponent));
  EXACT(exponent);
  EXACT(ldexp(a, (int)id % 300 - 150));
  EXACT(ilogb(a));
  EXACT(logb(a));
  EXACT(nextafter(a, b));
  EXACT(nan((U)id));
  EXACT(sign(a));
  EXACT(step(x, y));
  NEAR(2, degrees(a));
  NEAR(2, radians(a));
  EXACT(bitselect(a, b, c));
  EXACT(select(a, b, (U)(id & 2)));

  // Small integers, for functions whose order of operations is open.
  const VECTOR(4) v = CONVERT(VECTOR(4), )((int4)(id % 7, id % 5, id % 11, id % 3) - 3), w = v.wxzy + (T)1;
  EXACT(ANY_ZERO(mad(v.x, v.y, v.z)));
  EXACT(ANY_ZERO(mix(v.x, v.y, (T)0.25)));
  NEAR(2, smoothstep((T)-2, (T)2, v.z));
  EXACT(ANY_ZERO(dot(v, w)));
  EXACT(ANY_ZERO(cross(v.xyz, w.xyz).y));
  NEAR(4, length(v));
  NEAR(4, distance(v.xy, w.xy));
  NEAR(6, normalize(v).z);
  NEAR(4, EITHER(length((VECTOR(2))(x, y)), hypot(x, y)));

#define ROUNDED(type, how) EXACT(CONVERT(type, JOIN(how, _rte))(a)); EXACT(CONVERT(type, JOIN(how, _rtz))(a)); \
                           EXACT(CONVERT(type, JOIN(how, _rtp))(a)); EXACT(CONVERT(type, JOIN(how, _rtn))(a))
  ROUNDED(char, _sat);
  ROUNDED(ushort, _sat);
  ROUNDED(int, _sat);
  ROUNDED(uint, _sat);
  ROUNDED(long, _sat);
  ROUNDED(ulong, _sat);
  ROUNDED(half, );
  ROUNDED(float, );
  EXACT((double)a);
  EXACT(fabs(a) < 30000 ? (short)a : 0);

#if SIZE > 2
  __attribute__((aligned(16))) half stored[8];
  vstore_half_rtp(a, 1, stored), vstore_half3_rtz((VECTOR(3))(a, b, c), 1, stored);
  EXACT(vload_half(1, stored));
  EXACT(vload_half3(1, stored).y);
  vstorea_half3((VECTOR(3))(a, b, c), 1, stored);
  EXACT(vloada_half3(1, stored).z);
#endif
#if SIZE == 4
  EXACT(__spirv_ConvertBF16ToFINTEL(__spirv_ConvertFToBF16INTEL(isnormal(a) ? a : 1)));
  NEAR(8192, fast_length(v));
  NEAR(8192, fast_distance(v, w));
  NEAR(8192, fast_normalize(v).x);
#endif
}
