// Poses as a loader signed by the compiler SIGNATURE.
//   other_loader API_VERSION SLOTS ADAPTER...
// SLOTS is the distance from its first group of functions to the second that it asks for.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

__asm__(".ident \"" SIGNATURE "\"");

typedef int getter_t(uint32_t version, void **slots);
typedef int adapter_get_t(uint32_t room, void **adapters, uint32_t *count);

int main(int argc, char **argv) {
  void *libraries[8];
  for (int i = 3; i < argc; i++)
    if (!(libraries[i] = dlopen(argv[i], RTLD_LAZY | RTLD_LOCAL)))
      return puts(dlerror());

  for (int i = 3; i < argc; i++) {
    void *table[512] = {0};
    const uint32_t version = atoi(argv[1]);
    const int first = ((getter_t *)dlsym(libraries[i], "urGetAdapterProcAddrTable"))(version, table);
    void **place = table + atoi(argv[2]);
    const int second = ((getter_t *)dlsym(libraries[i], "urGetBindlessImagesExpProcAddrTable"))(version, place);
    uint32_t adapters = 0;
    if (table[0])
      ((adapter_get_t *)table[0])(0, NULL, &adapters);
    printf("%d %d %s %u\n", first, second, *place ? "filled" : "untouched", adapters);
  }
}
