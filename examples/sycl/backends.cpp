// Shows the devices in order. Try it under `ferrule run --backend opencl` and `--prefer opencl`.
#include <iostream>
#include <sycl/sycl.hpp>

int main() {
  const std::vector<sycl::device> devices = sycl::device::get_devices();
  for (const sycl::device &device : devices)
    std::cout << device.get_backend() << ": " << device.get_info<sycl::info::device::name>() << '\n';
  if (devices.empty())
    return 1;
  // libsycl scores the devices itself, so its default need not be the first.
  std::cout << "default: " << sycl::device().get_backend() << '\n';
}
