// Whole loops of short kernels, as solvers write them. Prints "<row> <median nanoseconds per kernel, to the end>".
// Run one binary over two runtimes to compare them.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <sycl/sycl.hpp>
#include <vector>

using Clock = std::chrono::steady_clock;
constexpr size_t ITEMS = 16384;
static unsigned launched, shift;

// Every step adds 1 to each cell and rotates them all. So a lost, reordered or wrong kernel, or a stale argument, shows.
static unsigned expected(size_t cell) { return unsigned((cell + shift) % ITEMS) * 1000003u + launched; }

template <int Kind> sycl::event step(sycl::queue &queue, unsigned *&from, unsigned *&to, std::vector<sycl::event> after = {}) {
  const unsigned *in = from, turn = launched++;
  unsigned *out = to;
  std::swap(from, to);
  shift += 257 * Kind + turn;
  return queue.parallel_for(sycl::nd_range<1>{ITEMS, 128}, after, [=](sycl::nd_item<1> item) {
    size_t i = item.get_global_id(0);
    out[i] = in[(i + 257 * Kind + turn) % ITEMS] + 1;
  });
}

template <class Loop> void row(const char *name, Loop loop) {
  std::vector<double> samples;
  for (int run = 0; run < 11; run++) {
    unsigned before = launched;
    auto start = Clock::now();
    loop();
    samples.push_back(std::chrono::duration<double, std::nano>(Clock::now() - start).count() / (launched - before));
  }
  std::sort(samples.begin(), samples.end());
  std::printf("%s %.0f\n", name, samples[samples.size() / 2]);
}

int main() {
  sycl::queue ordered{sycl::property::queue::in_order{}};
  sycl::queue unordered{ordered.get_context(), ordered.get_device()};
  unsigned *a = sycl::malloc_device<unsigned>(ITEMS, ordered), *b = sycl::malloc_device<unsigned>(ITEMS, ordered);
  std::vector<unsigned> cells(ITEMS);
  for (size_t i = 0; i < ITEMS; i++) cells[i] = expected(i);
  ordered.copy(cells.data(), a, ITEMS).wait();
  using Step = sycl::event (*)(sycl::queue &, unsigned *&, unsigned *&, std::vector<sycl::event>);
  const Step kinds[] = {step<0>, step<1>, step<2>, step<3>, step<4>, step<5>, step<6>, step<7>};
  auto run = [&](unsigned kind) { kinds[kind % 8](ordered, a, b, {}); };

  row("time_steps", [&] {
    for (int i = 0; i < 2000; i++) run(i % 5);
    ordered.wait();
  });
  row("solver_with_read_back", [&] {
    for (int i = 0; i < 150; i++) {
      for (int k = 0; k < 12; k++) run(k);
      unsigned residual;
      ordered.memcpy(&residual, a, sizeof residual).wait();
      if (residual != expected(0)) std::puts("WRONG: the value read back"), std::exit(1);
    }
  });
  row("chain_of_events", [&] {
    sycl::event last;
    for (int i = 0; i < 2000; i++) last = kinds[i % 5](unordered, a, b, {last});
    last.wait();
  });
  std::minstd_rand random;
  row("no_pattern", [&] {
    for (int i = 0; i < 2000; i++) run(random() >> 8);
    ordered.wait();
  });
  row("wait_after_two", [&] {
    for (int i = 0; i < 300; i++) run(0), run(1), ordered.wait();
  });
  // The host makes no further call until the kernels have run, so held-back work shows as time.
  volatile unsigned *done = sycl::malloc_host<unsigned>(1, ordered);
  *done = 0;
  auto poll = [&] {
    for (auto start = Clock::now(); *done != launched;)
      if (Clock::now() - start > std::chrono::seconds(5)) std::puts("WRONG: submitted work never started"), std::exit(1);
  };
  row("host_polls_a_flag", [&] {
    for (int i = 0; i < 50; i++) {
      for (int k = 0; k < 12; k++) run(k);
      ordered.single_task([=, mark = launched] { *done = mark; });
      poll();
    }
  });

  ordered.memcpy(cells.data(), a, ITEMS * sizeof(unsigned)).wait();
  for (size_t i = 0; i < ITEMS; i++)
    if (cells[i] != expected(i)) return std::puts("WRONG: the final cells"), 1;

  sycl::buffer<unsigned> from(cells.begin(), cells.end()), to(ITEMS);
  row("buffers_and_accessors", [&] {
    for (int i = 0; i < 1000; i++, launched++, std::swap(from, to))
      unordered.submit([&](sycl::handler &group) {
        sycl::accessor in{from, group, sycl::read_only};
        sycl::accessor out{to, group, sycl::write_only, sycl::no_init};
        group.parallel_for(sycl::nd_range<1>{ITEMS, 128}, [=](sycl::nd_item<1> item) {
          out[item.get_global_id()] = in[item.get_global_id()] + 1;
        });
      });
    unordered.wait();
  });
  sycl::host_accessor result{from, sycl::read_only};
  for (size_t i = 0; i < ITEMS; i++)
    if (result[i] != expected(i)) return std::puts("WRONG: the final buffer"), 1;

  // Loops that holding launches back would slow down.
  row("polls_after_each", [&] {
    for (int i = 0; i < 1000; i++) {
      ordered.single_task([=, mark = ++launched] { *done = mark; });
      poll();
    }
  });
  row("fill_before_each", [&] {
    for (int i = 0; i < 1000; i++) ordered.memset(b, 0, ITEMS * sizeof(unsigned)), run(0);
    ordered.wait();
  });
}
