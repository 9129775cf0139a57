// The functions of OpenCL.std that round, each with the error that OpenCL allows it in single precision.
#include "check.h"

CHECKS {
  T second;
  int sign;
  const int n = id % 9 == 0 ? id * 1234567 : (int)id % 21 - 10;
  NEAR(4, acos(a));
  NEAR(4, acosh(a));
  NEAR(5, acospi(a));
  NEAR(4, asin(a));
  NEAR(4, asinh(a));
  NEAR(5, asinpi(a));
  NEAR(5, atan(a));
  NEAR(6, atan2(a, b));
  NEAR(5, atanh(a));
  NEAR(5, atanpi(a));
  NEAR(6, atan2pi(a, b));
  NEAR(2, cbrt(a));
  NEAR(4, cos(a));
  NEAR(4, cosh(a));
  NEAR(4, cospi(a));
  NEAR(16, erf(a));
  NEAR(16, erfc(a));
  NEAR(3, exp(a));
  NEAR(3, exp2(a));
  NEAR(3, exp10(a));
  NEAR(3, expm1(a));
  NEAR(4, hypot(a, b));
  NEAR(3, log(a));
  NEAR(3, log2(a));
  NEAR(3, log10(a));
  NEAR(2, log1p(a));
  NEAR(16, pow(a, b));
  NEAR(16, ANY_ZERO(pown(a, n)));
  NEAR(16, powr(a, b));
  NEAR(16, rootn(a, n));
  NEAR(2, rsqrt(a));
  NEAR(4, sin(a));
  NEAR(4, sincos(a, &second));
  NEAR(4, second);
  NEAR(4, sinh(a));
  NEAR(4, sinpi(a));
  NEAR(5, tan(a));
  NEAR(5, tanh(a));
  NEAR(6, tanpi(a));
  NEAR(16, tgamma(a));
  // OpenCL gives this one no limit, and near its negative zeros nobody meets one.
  NEAR(16, lgamma(fabs(a)));
  EXACT((lgamma_r(a, &sign), isfinite(a) && a != floor(a) ? sign : 0));

#if SIZE == 4
  // These need only work in a modest range.
  const float x = 0.125f + id / 2500.f, y = 1.5f + id % 7;
#define ROUGH(name, ...) NEAR(8192, half_##name(__VA_ARGS__)); NEAR(8192, native_##name(__VA_ARGS__))
  ROUGH(sin, x);
  ROUGH(cos, x);
  ROUGH(tan, x);
  ROUGH(exp, x);
  ROUGH(exp2, x);
  ROUGH(exp10, x);
  ROUGH(log, x);
  ROUGH(log2, x);
  ROUGH(log10, x);
  ROUGH(powr, x, y);
  ROUGH(divide, x, y);
  ROUGH(recip, x);
  ROUGH(sqrt, x);
  ROUGH(rsqrt, x);
  // These operands are never subnormal, so the translator takes a shorter way.
  NEAR(3, sqrt(a * a + 1e-9f));
  NEAR(2, rsqrt(b + 1e-18f));
#endif
}
