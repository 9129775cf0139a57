// A library that is linked to the CUDA driver, and so never opens it.
int cuCtxSynchronize(void);

int wait_for_the_device(void) { return cuCtxSynchronize(); }
