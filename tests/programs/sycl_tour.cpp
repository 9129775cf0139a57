// SYCL features beyond the basics, each as a user would write it. Usage: sycl_tour [CHECK].
// Prints "ok" or "FAIL" for each check and exits 1 if any fails.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/ext/oneapi/experimental/async_alloc/memory_pool.hpp>
#include <sycl/sycl.hpp>
#include <vector>

namespace ext = sycl::ext::oneapi::experimental;

template <class T> std::vector<T> download(sycl::queue &q, const T *from, size_t count) {
  std::vector<T> host(count);
  q.copy(from, host.data(), count).wait();
  return host;
}

struct Triple {
  int a, b, c;
  bool operator==(const Triple &other) const { return a == other.a && b == other.b && c == other.c; }
};

template <class T> bool fills_rows(sycl::queue &q, T value) {
  const size_t pitch = 10, width = 6, height = 5;
  T *rows = sycl::malloc_device<T>(pitch * height, q);
  q.memset(rows, 0, pitch * height * sizeof(T)).wait();
  q.ext_oneapi_fill2d(rows, pitch, value, width, height).wait();
  auto seen = download(q, rows, pitch * height);
  sycl::free(rows, q);
  for (size_t i = 0; i < seen.size(); i++)
    if (!(seen[i] == (i % pitch < width ? value : T{}))) return false;
  return true;
}

bool two_dimensional_usm(sycl::queue &q) {
  std::vector<int> source(8 * 4);
  std::iota(source.begin(), source.end(), 0);
  int *rows = sycl::malloc_device<int>(16 * 4, q);
  q.ext_oneapi_memset2d(rows, 16 * sizeof(int), 0, 16 * sizeof(int), 4).wait();
  q.ext_oneapi_copy2d(source.data(), 8, rows, 16, 5, 4).wait();
  auto seen = download(q, rows, 16 * 4);
  sycl::free(rows, q);
  bool copied = seen[3 * 16 + 4] == 3 * 8 + 4 && seen[3 * 16 + 5] == 0;
  return copied && fills_rows(q, 0x01020304) && fills_rows(q, Triple{1, 2, 3});
}

bool odd_and_empty_commands(sycl::queue &q) {
  Triple *many = sycl::malloc_shared<Triple>(50000, q);
  q.fill(many, Triple{4, 5, 6}, 50000).wait();
  q.fill(many, Triple{}, 0), q.memcpy(many, many + 1, 0), q.prefetch(many, 0), q.mem_advise(many, 0, 0);
  q.parallel_for(sycl::range<1>(0), [=](sycl::id<1>) { many->a = 0; });
  q.prefetch(many, 50000 * sizeof(Triple));
  q.wait_and_throw();
  bool right = std::count(many, many + 50000, Triple{4, 5, 6}) == 50000;
  sycl::free(many, q);
  return right;
}

bool ranged_accessors_and_sub_buffers(sycl::queue &q) {
  // Intel's OpenCL for CPUs makes a sub-buffer of the program's own memory only at an aligned address.
  alignas(128) std::array<int, 32 * 32> grid;
  grid.fill(1);
  std::vector<int> patch(3 * 4, 7);
  {
    sycl::buffer<int, 2> whole(grid.data(), {32, 32});
    sycl::buffer<int, 2> lower(whole, {16, 0}, {16, 32});
    q.submit([&](sycl::handler &h) {
      h.copy(patch.data(), sycl::accessor(whole, h, sycl::range<2>(3, 4), sycl::id<2>(2, 5), sycl::write_only));
    });
    q.submit([&](sycl::handler &h) { h.fill(sycl::accessor(lower, h, sycl::write_only), 2); });
    q.submit([&](sycl::handler &h) {
      sycl::accessor cells(whole, h);
      h.parallel_for(whole.get_range(), [=](sycl::id<2> at) { cells[at] *= 10; });
    });
    sycl::host_accessor cells(whole);
    cells[0][0] = 3;
  }
  return grid[0] == 3 && grid[2 * 32 + 5] == 70 && grid[4 * 32 + 9] == 10 && grid.back() == 20;
}

constexpr sycl::specialization_id<Triple> factors{Triple{1, 1, 1}};
bool specialization_constants(sycl::queue &q) {
  int *out = sycl::malloc_shared<int>(2, q);
  for (int run : {0, 1})
    q.submit([&](sycl::handler &h) {
      if (run) h.set_specialization_constant<factors>(Triple{2, 3, 7});
      h.single_task([=](sycl::kernel_handler kernel) {
        Triple f = kernel.get_specialization_constant<factors>();
        out[run] = f.a * f.b * f.c;
      });
    }).wait();
  bool right = out[0] == 1 && out[1] == 42;
  sycl::free(out, q);
  return right;
}

bool profiling_and_host_tasks(sycl::queue &any) {
  using namespace sycl::info::event_profiling;
  sycl::queue q(any.get_context(), any.get_device(), sycl::property::queue::enable_profiling{});
  int *value = sycl::malloc_host<int>(1, q);
  sycl::event first = q.single_task([=] { *value = 1; });
  sycl::event host = q.submit([&](sycl::handler &h) { h.depends_on(first), h.host_task([=] { *value += 10; }); });
  sycl::event last = q.single_task(host, [=] { *value *= 2; });
  q.ext_oneapi_submit_barrier({last}).wait();
  bool right = *value == 22;
  sycl::free(value, q);
  std::vector<uint64_t> times{first.get_profiling_info<command_submit>(), first.get_profiling_info<command_start>(),
                              first.get_profiling_info<command_end>(), last.get_profiling_info<command_start>()};
  return right && std::is_sorted(times.begin(), times.end());
}

bool graph_with_update(sycl::queue &any) {
  sycl::queue q(any.get_context(), any.get_device(), sycl::property::queue::in_order{});
  int *a = sycl::malloc_device<int>(64, q), *b = sycl::malloc_device<int>(64, q);
  auto record = [&](int *into, int step) {
    ext::command_graph graph(q);
    graph.begin_recording(q);
    for (int i = 0; i < 3; i++) q.parallel_for(sycl::range<1>(64), [=](sycl::id<1> at) { into[at] += step; });
    graph.end_recording();
    return graph;
  };
  q.fill(a, 0, 64), q.fill(b, 0, 64);
  auto executable = record(a, 1).finalize(ext::property::graph::updatable{});
  q.ext_oneapi_graph(executable), q.ext_oneapi_graph(executable);
  executable.update(record(b, 5));
  q.ext_oneapi_graph(executable);
  bool right = download(q, a, 64).back() == 6 && download(q, b, 64).back() == 15;
  sycl::free(a, q), sycl::free(b, q);
  return right;
}

bool stream_ordered_allocation(sycl::queue &any) {
  sycl::queue q(any.get_context(), any.get_device(), sycl::property::queue::in_order{});
  ext::memory_pool pool(q.get_context(), q.get_device(), sycl::usm::alloc::device);
  int *total = sycl::malloc_shared<int>(1, q);
  *total = 0;
  for (int round = 1; round <= 20; round++) {
    int *scratch = (int *)(round % 2 ? ext::async_malloc(q, sycl::usm::alloc::device, 4096) : ext::async_malloc_from_pool(q, 4096, pool));
    q.fill(scratch, round, 1024);
    q.single_task([=] { *total += scratch[1023]; });
    ext::async_free(q, scratch);
  }
  q.wait();
  bool right = *total == 210 && pool.get_used_size_current() == 0;
  sycl::free(total, q);
  return right;
}

bool errors_leave_the_queue_usable(sycl::queue &q) {
  int *value = sycl::malloc_shared<int>(1, q);
  auto set = [=](sycl::nd_item<1>) { *value = 9; };
  bool refused = false;
  try {
    q.parallel_for(sycl::nd_range<1>(10, 3), set);
  } catch (sycl::exception &e) { refused = e.code() == sycl::errc::nd_range; }
  bool no_memory = sycl::malloc_device(size_t(1) << 60, q) == nullptr;
  q.parallel_for(sycl::nd_range<1>(1, 1), set).wait();
  bool right = refused && no_memory && *value == 9;
  sycl::free(value, q);
  return right;
}

int main(int argc, char **argv) {
#define CHECK(name) {#name, name}
  struct { const char *name; bool (*run)(sycl::queue &); } checks[] = {
      CHECK(two_dimensional_usm), CHECK(odd_and_empty_commands), CHECK(ranged_accessors_and_sub_buffers),
      CHECK(specialization_constants), CHECK(profiling_and_host_tasks),
      CHECK(graph_with_update), CHECK(stream_ordered_allocation), CHECK(errors_leave_the_queue_usable)};
  sycl::queue q;
  int failed = 0, ran = 0;
  for (auto &check : checks) {
    if (argc > 1 && std::strcmp(argv[1], check.name)) continue;
    std::printf("%s", check.name), std::fflush(stdout), ran++;
    bool right = false;
    try { right = check.run(q); } catch (sycl::exception &e) { std::printf("  (%s)", e.what()); }
    std::printf(" %s\n", right ? "ok" : "FAIL");
    failed += !right;
  }
  return failed > 0 || ran == 0;
}
