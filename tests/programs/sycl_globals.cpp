// Both kinds of device global. The image has a specialization constant too, so libsycl 2025.3 builds it once
// for the copies and again for the launch.
#include <cstdio>
#include <sycl/sycl.hpp>

namespace ext = sycl::ext::oneapi::experimental;

ext::device_global<int> by_pointer;
ext::device_global<int, decltype(ext::properties{ext::device_image_scope})> in_image;
constexpr sycl::specialization_id<int> factor{3};

int main() {
  sycl::queue q;
  int five = 5, sum = 0, tripled = 0;
  q.copy(&five, by_pointer).wait(), q.copy(&five, in_image).wait();
  q.submit([](sycl::handler &h) {
     h.single_task([](sycl::kernel_handler kernel) {
       by_pointer.get() += in_image.get();
       in_image.get() *= kernel.get_specialization_constant<factor>();
     });
   }).wait();
  q.copy(by_pointer, &sum).wait(), q.copy(in_image, &tripled).wait();
  std::printf("%d %d\n", sum, tripled);
}
