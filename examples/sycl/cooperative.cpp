// A barrier across every work-group of a launch, with as many groups as the runtime promises.
#include <iostream>
#include <sycl/sycl.hpp>

namespace ext = sycl::ext::oneapi::experimental;
class Mirror;

int main() {
  sycl::queue queue;
  const size_t width = 32;
  using Limit = ext::info::kernel_queue_specific::max_num_work_groups;
  auto bundle = sycl::get_kernel_bundle<Mirror, sycl::bundle_state::executable>(queue.get_context(),
                                                                                {queue.get_device()});
  const size_t groups = bundle.get_kernel<Mirror>().ext_oneapi_get_info<Limit>(queue, sycl::range<1>(width), 0);
  const size_t items = groups * width;

  size_t *ids = sycl::malloc_shared<size_t>(2 * items, queue), *mirrored = ids + items;
  std::fill_n(mirrored, items, items);
  auto mirror = [=](sycl::nd_item<1> item) {
    size_t i = item.get_global_id(0);
    ids[i] = i;
    sycl::group_barrier(item.ext_oneapi_get_root_group());
    mirrored[i] = ids[items - 1 - i];
  };
  queue.submit([&](sycl::handler &handler) {
    handler.parallel_for<Mirror>(sycl::nd_range<1>(items, width), ext::properties{ext::use_root_sync}, mirror);
  }).wait();

  size_t right = 0;
  for (size_t i = 0; i < items; i++)
    right += mirrored[i] == items - 1 - i;
  std::cout << groups << " groups met, and " << right << " of " << items << " items saw the far end\n";
  sycl::free(ids, queue);
  return right != items;
}
