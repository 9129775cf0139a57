// Both kinds of device global. They have a program to themselves, because in a larger one libsycl 2025.3
// copies an image-scope global to another build of the image than the one that it launches.
#include <cstdio>
#include <sycl/sycl.hpp>

namespace ext = sycl::ext::oneapi::experimental;

ext::device_global<int> by_pointer;
ext::device_global<int, decltype(ext::properties{ext::device_image_scope})> in_image;

int main() {
  sycl::queue q;
  int five = 5, sum = 0, tripled = 0;
  q.copy(&five, by_pointer).wait(), q.copy(&five, in_image).wait();
  q.single_task([] { by_pointer.get() += in_image.get(), in_image.get() *= 3; }).wait();
  q.copy(by_pointer, &sum).wait(), q.copy(in_image, &tripled).wait();
  std::printf("%d %d\n", sum, tripled);
}
