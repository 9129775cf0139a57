// A library that starts CUDA in its constructor, under the dynamic linker's lock, by freeing nothing.
int cuMemFree_v2(void *memory);

__attribute__((constructor)) static void load(void) { cuMemFree_v2(0); }
