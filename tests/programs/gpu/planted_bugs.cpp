// Usage: planted_bugs none|overrun|use_after_free. A program for a memory checker, with one bug or none.
#include <string>
#include <sycl/sycl.hpp>

int main(int count, char **words) {
  const std::string bug = count > 1 ? words[1] : "none";
  constexpr size_t ITEMS = 100;
  sycl::queue queue{sycl::property::queue::in_order{}};
  int *data = sycl::malloc_device<int>(ITEMS, queue), *total = sycl::malloc_shared<int>(1, queue);
  double *halves = sycl::malloc_host<double>(ITEMS, queue);
  queue.fill(halves, 0.5, ITEMS);
  queue.parallel_for(ITEMS + (bug == "overrun"), [=](size_t i) { data[i] = 2; }).wait();
  if (bug == "use_after_free")
    sycl::free(data, queue);
  queue.single_task([=] { *total = data[ITEMS - 1] * halves[ITEMS - 1]; }).wait();
  const bool is_right = *total == 1;
  if (bug != "use_after_free")
    sycl::free(data, queue);
  sycl::free(total, queue), sycl::free(halves, queue);
  return !is_right;
}
