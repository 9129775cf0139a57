// What NVIDIA's OpenCL library does that concerns batching: it opens the CUDA driver, and shares a name with it.
#include <dlfcn.h>

int cuGetExportTable(void) { return 0; }

__attribute__((constructor)) static void open_the_driver(void) {
  int (*initialize)(unsigned) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuInit");
  initialize(0);
}
