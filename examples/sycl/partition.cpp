// Splits the default device in whichever way it offers, and runs a kernel on each part.
#include <iostream>
#include <sycl/sycl.hpp>

using Way = sycl::info::partition_property;
using Units = sycl::info::device::max_compute_units;

std::vector<sycl::device> split(const sycl::device &device) {
  // NVIDIA GPUs split in steps of up to eight multiprocessors.
  const unsigned half = device.get_info<Units>() / 2, share = half > 8 ? half - half % 8 : half;
  for (Way way : device.get_info<sycl::info::device::partition_properties>()) {
    if (way == Way::partition_equally && share > 0)
      return device.create_sub_devices<Way::partition_equally>(share);
    if (way == Way::ext_intel_partition_by_cslice)
      return device.create_sub_devices<Way::ext_intel_partition_by_cslice>();
    if (way == Way::partition_by_affinity_domain)
      return device.create_sub_devices<Way::partition_by_affinity_domain>(
          sycl::info::partition_affinity_domain::next_partitionable);
  }
  return {};
}

int main() {
  std::vector<sycl::device> parts = split(sycl::device());
  std::cout << parts.size() << " parts\n";
  int wrong = 0;
  for (const sycl::device &part : parts) {
    sycl::queue queue(sycl::context(part), part);
    int *answer = sycl::malloc_shared<int>(1, queue);
    queue.single_task([=] { *answer = 42; }).wait();
    std::cout << part.get_info<Units>() << " compute units answer " << *answer << '\n';
    wrong += *answer != 42;
    sycl::free(answer, queue);
  }
  return wrong;
}
