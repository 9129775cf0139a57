// A library that is linked to the CUDA driver, and finds the wait there with no import and no dlopen.
#define _GNU_SOURCE
#include <dlfcn.h>

int cuInit(unsigned flags);

static int (*wait)(void);

__attribute__((constructor)) static void load(void) {
  cuInit(0);
  wait = dlsym(RTLD_DEFAULT, "cuCtxSynchronize");
}

int wait_for_the_device(void) { return wait(); }
