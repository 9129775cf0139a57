// As much as stock icpx can build for native_cpu: a kernel that reads no ids.
#include <iostream>
#include <sycl/sycl.hpp>

int main() {
  sycl::queue queue;
  int *product = sycl::malloc_shared<int>(1, queue), factor = 6;
  sycl::buffer<int> other(1);
  sycl::host_accessor{other}[0] = 7;
  queue.submit([&](sycl::handler &handler) {
    sycl::accessor from(other, handler, sycl::read_only);
    handler.single_task([=] { *product = factor * from[0]; });
  }).wait();
  std::cout << queue.get_device().get_platform().get_info<sycl::info::platform::name>() << ' ' << *product << '\n';
  sycl::free(product, queue);
}
