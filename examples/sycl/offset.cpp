// A global offset moves the ids of a launch, here to the second half of an array.
#include <iostream>
#include <sycl/sycl.hpp>

int main() {
  sycl::queue queue;
  int *out = sycl::malloc_shared<int>(8, queue), wrong = 0;
  std::fill_n(out, 8, 0);
  // SYCL 2020 deprecates offsets, but programs ported from OpenCL rely on them.
  const sycl::nd_range<1> second_half(/*items*/ 4, /*group size*/ 2, /*offset*/ 4);
  queue.parallel_for(second_half, [=](sycl::nd_item<1> item) {
    out[item.get_global_id(0)] = 100 + item.get_global_id(0);
  }).wait();
  for (int i = 0; i < 8; i++) {
    std::cout << out[i] << (i < 7 ? ' ' : '\n');
    wrong += out[i] != (i < 4 ? 0 : 100 + i);
  }
  sycl::free(out, queue);
  return wrong;
}
