// Allocates, fills and copies on every device. It has no kernel, so g++ builds it for the 2026 releases.
#include <sycl/sycl.hpp>

#include <algorithm>
#include <iostream>
#include <vector>

static bool works(const sycl::device &device) {
  constexpr size_t count = 1 << 16;
  sycl::queue queue{device, sycl::property::queue::in_order{}};
  int *first = sycl::malloc_device<int>(count, queue), *second = sycl::malloc_shared<int>(count, queue);
  std::vector<int> host(count);
  queue.fill(first, 7, count);
  queue.memset(first, 0, sizeof(int));
  queue.prefetch(second, count * sizeof(int));
  queue.copy(first, second, count);
  queue.copy(second, host.data(), count).wait();
  bool ok = host[0] == 0 && std::count(host.begin(), host.end(), 7) == count - 1;

  // What oneAPI 2026 added: a prefetch towards the host, a host task in queue order, and queries.
  namespace exp = sycl::ext::oneapi::experimental;
  int seen = 0;
  queue.fill(second, 9, count);
  exp::prefetch(queue, second, count * sizeof(int), exp::prefetch_type::host);
  queue.copy(second, host.data(), count);
#if __SYCL_COMPILER_VERSION > 20260331
  exp::host_task(queue, [&] { seen = host.back(); });
#else
  queue.submit([&](sycl::handler &group) { group.host_task([&] { seen = host.back(); }); });
#endif
  queue.wait();
  ok = ok && seen == 9 && !device.has(sycl::aspect::ext_oneapi_ipc_memory) &&
       !device.has(sycl::aspect::ext_oneapi_is_integrated_gpu);

  sycl::free(first, queue);
  sycl::free(second, queue);
  return ok;
}

int main() {
  bool ok = true;
  const auto devices = sycl::device::get_devices();
  for (const auto &device : devices) {
    const bool passed = works(device);
    std::cout << device.get_backend() << (passed ? " ok: " : " FAILED: ")
              << device.get_info<sycl::info::device::name>() << "\n";
    ok = ok && passed;
  }
  return !ok || devices.empty();
}
