// What a kernel needs of a backend that translates its SPIR-V. The argument names a case, which exits 0 if right.
#include <cassert>
#include <cstdio>
#include <map>
#include <string>
#include <sycl/sycl.hpp>
#include <thread>
#include <vector>

using namespace sycl;
namespace ex = ext::oneapi::experimental;

// Keeps so many values alive at once that a GPU has too few registers for its largest group.
static unsigned crowded(const unsigned *in, unsigned id) {
  unsigned values[96], sum = 0;
#pragma unroll
  for (int i = 0; i < 96; i++) values[i] = in[i] + id;
  for (unsigned round = 0; round < in[3]; round++)
#pragma unroll
    for (int i = 0; i < 96; i++) values[i] = values[i] * values[(i + 17) % 96] + 1;
#pragma unroll
  for (int i = 0; i < 96; i++) sum ^= values[i];
  return sum;
}

static bool every_group_size(queue &q, unsigned *out) {
  size_t largest = q.get_device().get_info<info::device::max_work_group_size>();
  unsigned in[96], *shared = out + largest;
  for (int i = 0; i < 96; i++) shared[i] = in[i] = i;
  for (size_t size : {size_t(32), largest, largest / 2 + 1, size_t(32)}) {
    q.fill(out, 0u, size);
    q.parallel_for(nd_range<1>{size, size}, [=](nd_item<1> item) {
       out[item.get_global_id(0)] = crowded(shared, item.get_global_id(0));
     }).wait();
    for (unsigned id = 0; id < size; id++)
      if (out[id] != crowded(in, id)) return false;
  }
  return true;
}

static bool more_groups_than_the_grid(queue &q, unsigned *out) {
  for (range<3> groups : {range<3>{1, 70001, 1}, range<3>{70001, 1, 2}}) {
    out[0] = out[1] = 0;
    q.parallel_for(nd_range<3>{groups, {1, 1, 1}}, [=](nd_item<3> item) {
       using Counter = atomic_ref<unsigned, memory_order::relaxed, memory_scope::device>;
       Counter(out[0]).fetch_add(item.get_group_range() == groups);
       Counter(out[1]).fetch_add(item.get_group_linear_id());
     }).wait();
    if (out[0] != groups.size() || out[1] != unsigned(groups.size() * (groups.size() - 1) / 2)) return false;
  }
  return true;
}

static bool prints(queue &q, unsigned *out) {
  *out = 3;
  q.single_task([=] { ex::printf("%u \"%s\" %5.2f %ld %c 100%%\n", *out, "a\\b", 1.5 * *out, -(1L << 40), 'x'); });
  q.wait();
  return true;
}

static bool fails_an_assert(queue &q, unsigned *out) {
  *out = 2;
  q.parallel_for(range{4}, [=](id<1> i) { assert(i[0] != *out && "the reason"); }).wait_and_throw();
  return true;
}

// icpx makes `main` flush them, which must not reach a kernel that runs on the host.
static bool keeps_subnormals(queue &q, unsigned *out) {
  out[0] = 6, out[1] = 1;
  q.single_task([=] {
     out[0] = sycl::bit_cast<unsigned>(sycl::bit_cast<float>(out[0]) * 0.5f);
     out[1] = sycl::bit_cast<unsigned>(float(sycl::bit_cast<half>(uint16_t(out[1]))));
   }).wait();
  return out[0] == 3 && out[1] == 0x33800000;
}

struct HasAssembly {
  void operator()() const {
#ifdef __SYCL_DEVICE_ONLY__
    asm volatile("barrier");
#endif
  }
};

static bool one_kernel_is_refused(queue &q, unsigned *out) {
  try {
    q.single_task(HasAssembly{}).wait();
    return false;
  } catch (const exception &) {
    q.single_task([=] { *out = 7; }).wait();
    return *out == 7;
  }
}

static bool in_a_graph(queue &q, unsigned *out) {
  q.fill(out, 0u, 64).wait();
  ex::command_graph graph{q};
  graph.begin_recording(q);
  q.submit([&](handler &h) {
    local_accessor<unsigned> staging(64, h);
    h.parallel_for(nd_range<1>{64, 64}, [=](nd_item<1> item) {
      size_t i = item.get_local_id(0);
      staging[i] = out[i] + i;
      group_barrier(item.get_group());
      out[i] = staging[63 - i];
    });
  });
  q.submit([&](handler &h) { h.parallel_for(range{2}, id{62}, [=](item<1> i) { out[i] += 1000; }); });
  graph.end_recording();
  auto executable = graph.finalize();
  q.ext_oneapi_graph(executable);
  q.ext_oneapi_graph(executable).wait();
  return out[0] == 1063 && out[5] == 63 && out[63] == 1063;
}

static bool reads_past_local_memory(queue &q, unsigned *out) {
  out[0] = 1000;
  q.submit([&](handler &h) {
     local_accessor<unsigned> few(10, h);
     h.parallel_for(nd_range<1>{10, 10}, [=](nd_item<1> item) {
       size_t i = item.get_local_id(0);
       few[i] = i;
       group_barrier(item.get_group());
       out[1 + i] = few[9 - i];
       out[11 + i] = few[out[0] + i];
     });
   }).wait_and_throw();
  return out[1] == 9 && out[10] == 0;
}

template <unsigned N> static void write_twice(const queue &q, unsigned *out, std::vector<std::thread> &threads) {
  for (unsigned *place : {out + N, out + 3 + N})
    threads.emplace_back([=] { queue{q.get_context(), q.get_device()}.single_task([=] { *place = N + 1; }).wait(); });
}

static bool from_many_threads(queue &q, unsigned *out) {
  std::vector<std::thread> threads;
  write_twice<0>(q, out, threads), write_twice<1>(q, out, threads), write_twice<2>(q, out, threads);
  for (auto &thread : threads) thread.join();
  return std::vector(out, out + 6) == std::vector<unsigned>{1, 2, 3, 1, 2, 3};
}

#define CASE(name) {#name, name}

int main(int, char **words) try {
  const std::map<std::string, bool (*)(queue &, unsigned *)> cases = {
      CASE(every_group_size), CASE(more_groups_than_the_grid), CASE(prints),
      CASE(fails_an_assert),  CASE(one_kernel_is_refused),     CASE(in_a_graph),
      CASE(from_many_threads), CASE(reads_past_local_memory),  CASE(keeps_subnormals)};
  queue q{property::queue::in_order{}};
  return !cases.at(words[1])(q, malloc_shared<unsigned>(4096, q));
} catch (const exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
