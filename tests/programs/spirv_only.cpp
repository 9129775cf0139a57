// Runs a kernel on the default device, and prints why if it cannot. It is built for SPIR-V alone.
#include <sycl/sycl.hpp>

#include <iostream>

int main() try {
  sycl::queue queue{sycl::device::get_devices().at(0)};
  queue.single_task([] {}).wait();
} catch (const sycl::exception &error) {
  std::cerr << error.what() << "\n";
  return 1;
}
