// Single precision under an execution mode, which the test adds to the module. Intel's runtime gets the module
// without it, and with `REFERENCE` defined, and works out the same results in double precision.
#include "check.h"

#ifdef FLUSH
static double operand(float x) { return isnormal(x) || !isfinite(x) ? x : copysign(0.f, x); }
static float rounded(double x) { return operand((float)x); }
#else
static double operand(float x) { return x; }
static float rounded(double x) { return CONVERT(float, ROUNDING)(x); }
#endif

// A term that the sum is too narrow for still has to tip the rounding.
static double sum(double x, double y) {
  const double near = x + y, lost = fabs(x) > fabs(y) ? y - (near - x) : x - (near - y);
  return isfinite(near) && lost != 0 && as_ulong(near) % 2 == 0 ? nextafter(near, lost * INFINITY) : near;
}

CHECKS {
  EXACT(EITHER(a + b, rounded(sum(operand(a), operand(b)))));
  EXACT(EITHER(a - b, rounded(sum(operand(a), -operand(b)))));
  EXACT(EITHER(a * b, rounded(operand(a) * operand(b))));
  EXACT(EITHER(a / b, rounded(operand(a) / operand(b))));
  EXACT(EITHER((float)as_int(a), rounded((double)as_int(a))));
}
