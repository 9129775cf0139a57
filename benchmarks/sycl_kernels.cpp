// A SYCL graph against the same graph built with the bare driver, and the runtime's choice of work-group size
// against the best one.
#include <algorithm>
#include <sycl/sycl.hpp>

#include "bare_cuda.h"

namespace ext = sycl::ext::oneapi::experimental;
enum { NODES = 100, ROUNDS = 41 };

template <class Call> double time_of(Call call) {
  double start = now();
  call();
  return now() - start;
}

static bool graph_replay(sycl::queue &queue) {
  int *counter = sycl::malloc_device<int>(1, queue), seen = 0;
  queue.memset(count = counter, 0, sizeof seen).wait();
  ext::command_graph recording{queue};
  recording.begin_recording(queue);
  for (int node = 0; node < NODES; node++)
    queue.parallel_for(sycl::nd_range<1>{1, 1}, [=](sycl::nd_item<1>) {
      sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(*counter)++;
    });
  recording.end_recording();
  auto graph = recording.finalize();

  CUgraph captured;
  CUgraphExec bare;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  for (int node = 0; node < NODES; node++) driver_launch(stream);
  OK(cuStreamEndCapture(stream, &captured));
  OK(cuGraphInstantiateWithFlags(&bare, captured, 0));

  double runtime[5 * ROUNDS], driver[5 * ROUNDS];
  for (int round = 0; round < 5 * ROUNDS; round++) {
    runtime[round] = time_of([&] { queue.ext_oneapi_graph(graph).wait(); });
    driver[round] = time_of([&] { OK(cuGraphLaunch(bare, stream)); OK(cuStreamSynchronize(stream)); });
  }
  report("graph_replay", median(runtime, 5 * ROUNDS), median(driver, 5 * ROUNDS));
  queue.memcpy(&seen, counter, sizeof seen).wait();
  sycl::free(counter, queue);
  return seen == 2 * 5 * ROUNDS * NODES;
}

// A kernel that only moves memory. Its range is a power of two, so libsycl does not round it.
static void group_size(sycl::queue &queue) {
  const size_t items = 1 << 26;
  float *x = sycl::malloc_device<float>(items, queue), *y = sycl::malloc_device<float>(items, queue);
  queue.fill(x, 1.0f, items), queue.fill(y, 0.0f, items).wait();
  auto saxpy = [=](size_t i) { y[i] += 2 * x[i]; };
  auto median_of = [&](auto launch) {
    double samples[ROUNDS];
    for (double &sample : samples) sample = time_of([&] { launch().wait(); });
    return median(samples, ROUNDS);
  };
  double best = 1e30;
  for (size_t size = 64; size <= 1024; size *= 2) {
    double spent = median_of([&] {
      return queue.parallel_for(sycl::nd_range<1>{items, size}, [=](sycl::nd_item<1> it) { saxpy(it.get_global_id(0)); });
    });
    fprintf(stderr, "groups of %zu: %.0f ns\n", size, spent);
    best = std::min(best, spent);
  }
  report("chosen_group_size", median_of([&] { return queue.parallel_for(items, [=](sycl::id<1> i) { saxpy(i); }); }), best);
  sycl::free(x, queue), sycl::free(y, queue);
}

int main() {
  sycl::queue queue{sycl::property::queue::in_order{}};
  start_driver();
  if (!graph_replay(queue)) return puts("WRONG: not every node ran"), 1;
  group_size(queue);
}
