// A library as nvcc builds it by default: it has kernels, and opens the driver at its first call.
#include <dlfcn.h>

__attribute__((section(".nv_fatbin"))) const char kernels[] = "kernels";

void *first_call(void) { return dlopen("libcuda.so.1", RTLD_LAZY); }
