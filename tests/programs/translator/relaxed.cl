// The arithmetic that the translator rewrites when fast-math flags allow it. No term cancels another.
#define MAY_CONTRACT
#include "check.h"

CHECKS {
  const T x = 1 + id / (T)64, y = 3 + id % 7, z = 0.5f + id % 13;
  NEAR(4, x * y + z * z + x * z + y);
  NEAR(4, x / z);
  NEAR(4, y / z);
  NEAR(4, sqrt(x * x + 1));
}
