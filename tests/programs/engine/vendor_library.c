// A library that is linked to the CUDA driver, and so never opens it.
int cuCtxSynchronize(void);

int wait_for_the_device(void) { return cuCtxSynchronize(); }

#ifdef WAITS_AS_IT_LOADS
__attribute__((constructor)) static void load(void) { wait_for_the_device(); }
#endif
