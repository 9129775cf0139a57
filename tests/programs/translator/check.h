// What the kernels in this folder share. Each item gets the operands `a`, `b` and `c` of the type `T`.
//
// A check fills a row of the output: a header, then a word for each item. The header has the check's line,
// the error that OpenCL allows in ulp, and the size of the result if it is a floating-point number.
#include "shape.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#ifndef MAY_CONTRACT
#pragma OPENCL FP_CONTRACT OFF
#endif

#define OVERLOADED __attribute__((overloadable))
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define VECTOR(lanes) JOIN(T, lanes)
#define CONVERT(type, how) JOIN(JOIN(convert_, type), how)

#define FLOAT_BYTES(x) _Generic((x), half : 2, float : 4, double : 8, default : 0)
static OVERLOADED ulong word(half x) { return as_ushort(x); }
static OVERLOADED ulong word(float x) { return as_uint(x); }
static OVERLOADED ulong word(double x) { return as_ulong(x); }
static OVERLOADED ulong word(int x) { return x; }
static OVERLOADED ulong word(uint x) { return x; }
static OVERLOADED ulong word(long x) { return x; }
static OVERLOADED ulong word(ulong x) { return x; }

#define NEAR(ulps, value)                                                                  \
  do {                                                                                     \
    if (id == 0) row[0] = (ulong)__LINE__ << 32 | (ulps) << 8 | FLOAT_BYTES(value);        \
    row[1 + id] = word(value), row += 1 + ALL_ITEMS;                                       \
  } while (0)
#define EXACT(value) NEAR(0, value)
// OpenCL leaves the sign of a zero open where two of them meet.
#define ANY_ZERO(value) ((value) + (T)0)

// Where Intel's runtime lacks an instruction or gets it wrong, it works out the result in another way.
#ifdef REFERENCE
#define EITHER(tested, reference) (reference)
#else
#define EITHER(tested, reference) (tested)
#endif

static void checks(T a, T b, T c, uint id, global ulong *row, local T *shared, local ulong *declared);

#ifdef USES_SUB_GROUPS
__attribute__((intel_reqd_sub_group_size(32)))
#endif
kernel void run(global ulong *in, global ulong *out, local T *shared) {
  local ulong declared[GROUP_ITEMS];
  const uint id = get_global_linear_id();
  global T *operands = (global T *)(in + 3 * id);
  checks(operands[0], operands[8 / sizeof(T)], operands[16 / sizeof(T)], id, out, shared, declared);
}

#define CHECKS static void checks(T a, T b, T c, uint id, global ulong *row, local T *shared, local ulong *declared)
