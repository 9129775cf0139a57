// Shows the backends in order. Try it with SYCL_BE=native_cpu, and with SYCL_PREFERRED_BE=native_cpu.
#include "example.h"

int main(void) {
  ferrule_backend_status_t backends[16];
  uint32_t count;
  CHECK(urLoaderInit(0, NULL));
  CHECK(ferruleLoaderGetBackends(16, backends, &count));
  for (uint32_t i = 0; i < count && i < 16; i++) {
    bool is_ready = backends[i].state == FERRULE_BACKEND_STATE_READY;
    printf("%s: %s\n", backends[i].pName, is_ready ? "ready" : backends[i].pReason);
  }
  CHECK(urLoaderTearDown());
}
