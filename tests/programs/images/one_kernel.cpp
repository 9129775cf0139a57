// Runs one kernel on the default device, and prints that device's backend after those of all devices.
// It is also built as a library, whose `run` another program calls.
#include <sycl/sycl.hpp>

#include <iostream>

constexpr sycl::specialization_id<int> answer(1);

extern "C" int run() try {
  for (const sycl::device &device : sycl::device::get_devices()) std::cout << device.get_backend() << " ";
  sycl::queue queue;
  int *result = sycl::malloc_shared<int>(1, queue);
  queue.submit([&](sycl::handler &commands) {
    commands.set_specialization_constant<answer>(42);
    commands.single_task<class Answer>(
        [=](sycl::kernel_handler constants) { *result = constants.get_specialization_constant<answer>(); });
  });
  queue.wait();
  std::cout << "-> " << queue.get_backend() << " " << *result << std::endl;
  sycl::free(result, queue);
  return 0;
} catch (const sycl::exception &error) {
  std::cerr << error.what() << "\n";
  return 1;
}

#ifdef LIBRARY
// A kernel of tour.cpp imports this function, which imports another from a second image.
SYCL_EXTERNAL __attribute__((noinline)) int twice(int value) { return 2 * value; }
SYCL_EXTERNAL int four_times(int value) { return twice(twice(value)); }
#endif

#ifdef SUB_GROUP_SIZE
// NVIDIA's and AMD's GPUs have no such sub-groups.
void never_called(sycl::queue &queue) {
  queue.parallel_for(sycl::nd_range<1>(64, 64),
                     [](sycl::nd_item<1>) [[sycl::reqd_sub_group_size(SUB_GROUP_SIZE)]] {});
}
#endif

#ifdef ASSEMBLY
// Only Intel's GPUs run this kernel, and it shares its image with the one above.
void never_called(sycl::queue &queue) {
  queue.single_task([] {
#ifdef __SYCL_DEVICE_ONLY__
    asm volatile("barrier");
#endif
  });
}
#endif

int main() { return run(); }
