// A library that opens the CUDA driver only when it first has to wait.
#include <dlfcn.h>

int wait_for_the_device(void) {
  int (*wait)(void) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxSynchronize");
  return wait();
}
