// Launches test kernels on the default device, checks their results, and prints the cooperative group count.

#include "../../conformance/kernels/sycl/kernels.hpp"

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) ((condition) ? (void)0 : (std::fprintf(stderr, "not so: %s\n", #condition), std::exit(1)))

int main() {
  sycl::queue queue{sycl::property::queue::in_order{}};
  EXPECT(queue.get_backend() == sycl::backend::ext_oneapi_hip);
  EXPECT(queue.get_device().ext_oneapi_architecture_is(syclexp::architecture::amd_gpu_gfx90a) ||
         queue.get_device().ext_oneapi_architecture_is(syclexp::architecture::amd_gpu_gfx942));
  u32 *words = sycl::malloc_shared<u32>(64, queue);

  for (size_t offset : {0, 24, 0}) {
    queue.fill(words, 0u, 64);
    queue.parallel_for(sycl::nd_range<1>{16, 8, offset}, Iota{words, 100}).wait();
    for (size_t i = 0; i < 64; i++)
      EXPECT(words[i] == (i >= offset && i < offset + 16 ? 100 + i : 0));
  }

  queue.submit([&](sycl::handler &group) {
    group.parallel_for(sycl::nd_range<1>{16, 8}, Reverse{words, Local<u32>{8, group}});
  }).wait();
  EXPECT(words[0] == 107 && words[15] == 108);

  // A buffer's accessor is four parameters, and SYCL's last dimension is the device's first.
  {
    sycl::buffer<u32, 2> buffer{words, {4, 16}};
    queue.submit([&](sycl::handler &group) {
      Tile tile{{buffer, group, sycl::range{2, 4}, sycl::id{1, 2}}};
      group.parallel_for(sycl::nd_range<2>{{2, 4}, {1, 2}}, tile);
    });
  }
  EXPECT(words[16 + 3] == 1 && words[32 + 5] == 7);

  auto bundle = sycl::get_kernel_bundle<Iota, sycl::bundle_state::executable>(queue.get_context());
  using Groups = syclexp::info::kernel_queue_specific::max_num_work_groups;
  std::printf("%zu groups\n", bundle.get_kernel<Iota>().ext_oneapi_get_info<Groups>(queue, sycl::range<1>{64}, 0));
  sycl::free(words, queue);
}
