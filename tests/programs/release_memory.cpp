// Allocates, fills and copies on every device. It has no kernel, so g++ builds it for the 2026 releases.
#include <sycl/sycl.hpp>

#include <algorithm>
#include <iostream>
#include <vector>

namespace ext = sycl::ext::oneapi::experimental;

// The second word of `memory` is 7. oneAPI 2026.2 has a new name for the namespace that all three releases have.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static bool ipc_works(sycl::queue &queue, int *memory) {
  auto handle = ext::ipc_memory::get(memory + 1, queue.get_context());
  auto *opened = static_cast<int *>(ext::ipc_memory::open(handle.data(), queue.get_context(), queue.get_device()));
  int word = 0;
  queue.copy(opened, &word, 1).wait();
  ext::ipc_memory::close(opened, queue.get_context());
  ext::ipc_memory::put(handle, queue.get_context());
  return word == 7;
}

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
  int seen = 0;
  queue.fill(second, 9, count);
  ext::prefetch(queue, second, count * sizeof(int), ext::prefetch_type::host);
  queue.copy(second, host.data(), count);
#if __SYCL_COMPILER_VERSION > 20260331
  ext::host_task(queue, [&] { seen = host.back(); });
#else
  queue.submit([&](sycl::handler &group) { group.host_task([&] { seen = host.back(); }); });
#endif
  queue.wait();
  ok = ok && seen == 9 && !device.has(sycl::aspect::ext_oneapi_is_integrated_gpu);

  const bool shares = device.get_backend() == sycl::backend::ext_oneapi_cuda;
  ok = ok && device.has(sycl::aspect::ext_oneapi_ipc_memory) == shares && (!shares || ipc_works(queue, first));
#if __has_include(<sycl/ext/oneapi/experimental/register_host_memory.hpp>)
  ok = ok && device.has(sycl::aspect::ext_oneapi_register_host_memory) == shares;
  if (shares) {
    alignas(4096) static int page[1024];
    ext::register_host_memory(page, sizeof page, queue.get_context());
    queue.fill(page, 3, std::size(page)).wait();
    ok = ok && page[1023] == 3 && sycl::get_pointer_type(page, queue.get_context()) == sycl::usm::alloc::host;
    ext::unregister_host_memory(page, queue.get_context());
  }
#endif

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
