// A library that wraps dlsym, as portability layers do.
#define _GNU_SOURCE
#include <dlfcn.h>

void *look_up(const char *name) { return dlsym(RTLD_DEFAULT, name); }
