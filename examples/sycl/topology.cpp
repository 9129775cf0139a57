// Finds the bus of each SYCL device. Build it with Ferrule's headers, and link it to Ferrule's loader.
#include <ferrule_ext.h>
#include <iostream>
#include <map>
#include <sycl/sycl.hpp>

int main() {
  // Both list a backend's devices in the same order, so a name and a count of its repeats tie them.
  std::multimap<std::string, uint32_t> ordinals;
  const std::vector<sycl::device> devices = sycl::device::get_devices();
  uint32_t count = 0;
  ferruleTopologyGetDeviceCount(&count);
  for (uint32_t ordinal = 0; ordinal < count; ordinal++) {
    ferrule_device_description_t description;
    if (ferruleTopologyGetDescription(ordinal, &description) == UR_RESULT_SUCCESS)
      ordinals.emplace(description.name, ordinal);
  }

  for (const sycl::device &device : devices) {
    const std::string name = device.get_info<sycl::info::device::name>();
    const auto [first, last] = ordinals.equal_range(name);
    uint32_t bus, cpus;
    if (first == last || ferruleTopologyGetBus(first->second, &bus) != UR_RESULT_SUCCESS ||
        ferruleTopologyGetNearbyCpus(first->second, 0, nullptr, &cpus) != UR_RESULT_SUCCESS)
      return 1;
    std::cout << name << ": ordinal " << first->second << ", bus " << bus << ", near " << cpus << " CPUs\n";
    ordinals.erase(first);
  }
}
