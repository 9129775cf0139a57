// What the benchmarks that compare a runtime with the bare CUDA driver share: the driver's side, and the clock.
#pragma once
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define OK(call) do { int code = (call); if (code) { printf("%s: error %d\n", #call, code); exit(1); } } while (0)

static const char PTX[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
  ".visible .entry bump(.param .u64 p) { .reg .u64 a; ld.param.u64 a,[p]; red.global.add.u32 [a],1; ret; }\n";

static CUcontext primary;
static CUstream stream;
static CUfunction function;
static void *count;

static inline void start_driver(void) {
  CUmodule module;
  OK(cuInit(0)); OK(cuDevicePrimaryCtxRetain(&primary, 0)); OK(cuCtxSetCurrent(primary));
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  OK(cuModuleLoadData(&module, PTX)); OK(cuModuleGetFunction(&function, module, "bump"));
}

static inline void driver_launch(CUstream on) {
  void *args[] = {&count};
  OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, on, args, NULL));
}

static inline double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static inline int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double median(double *samples, int length) {
  qsort(samples, length, sizeof *samples, by_value);
  return samples[length / 2];
}

// Prints "<row> <measured ns> <reference ns> <ratio>".
static inline void report(const char *row, double measured, double reference) {
  printf("%s %.0f %.0f %.3f\n", row, measured, reference, measured / reference);
}
