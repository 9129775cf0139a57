// What a framework asks before it places work: which devices there are, and what is near each.
#include "example.h"

int main(void) {
  uint32_t devices, buses;
  CHECK(urLoaderInit(0, NULL));
  CHECK(ferruleTopologyGetDeviceCount(&devices));
  CHECK(ferruleTopologyGetBusCount(&buses));
  printf("%u devices on %u buses\n", devices, buses);

  // None of these calls makes a context.
  for (uint32_t ordinal = 0; ordinal < devices; ordinal++) {
    ferrule_device_description_t device;
    uint32_t bus, cpus;
    CHECK(ferruleTopologyGetDescription(ordinal, &device));
    CHECK(ferruleTopologyGetBus(ordinal, &bus));
    CHECK(ferruleTopologyGetNearbyCpus(ordinal, 0, NULL, &cpus));
    printf("%s: %s, %llu MiB, bus %u, near %u CPUs\n", device.selector, device.name,
           (unsigned long long)(device.memorySize >> 20), bus, cpus);
  }

  // Every caller gets the same context for an ordinal. The loader owns it.
  ur_context_handle_t first = NULL, second = NULL;
  if (devices > 0) {
    CHECK(ferruleTopologyGetContext(0, &first));
    CHECK(ferruleTopologyGetContext(0, &second));
  }
  CHECK(urLoaderTearDown());
  return first != second;
}
