// What a SYCL program does to its process. Usage: process exit|fork|launches COUNT.
// It prints nothing unless it fails.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <optional>
#include <sycl/sycl.hpp>

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::_Exit(1)))

// The mock drivers know this kernel by its name.
struct Iota {
  uint32_t *out;
  uint32_t base;
  void operator()(sycl::nd_item<1> item) const { out[item.get_global_id(0)] = base + item.get_global_id(0); }
};

// These are made before the runtime starts, and so are destroyed after what it registers for the exit.
static struct Globals {
  std::optional<sycl::event> event;
  std::optional<sycl::queue> queue;
  std::optional<sycl::buffer<uint32_t>> buffer;
  uint32_t *memory = nullptr;

  void launch(uint32_t base) { event = queue->parallel_for(sycl::nd_range<1>{8, 8}, Iota{memory, base}); }

  uint32_t last_word() {
    uint32_t word;
    queue->copy(memory + 7, &word, 1, *event).wait_and_throw();
    return word;
  }

  ~Globals() {
    if (memory)
      sycl::free(memory, *queue);
  }
} globals;

static void exit_with_work_in_flight() {
  static sycl::queue later{sycl::property::queue::in_order{}};
  globals.buffer.emplace(1 << 18);
  for (uint32_t turn = 0; turn < 20; turn++) {
    globals.launch(turn);
    later.submit([&](sycl::handler &h) { h.fill(sycl::accessor{*globals.buffer, h, sycl::write_only}, turn); });
  }
}

template <class Body> static void in_child(Body body) {
  pid_t child = fork();
  if (child == 0)
    alarm(60), body(), std::exit(0);
  int status;
  REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void fork_twice() {
  globals.launch(100);
  in_child([] { REQUIRE(!sycl::malloc_device<int>(1, *globals.queue)); });
  in_child([] {});
  REQUIRE(globals.last_word() == 107);
  globals.launch(200);
  REQUIRE(globals.last_word() == 207);
}

static void drop_events(long count) {
  constexpr long IN_FLIGHT = 500;
  auto heap_after = [&](int rounds) {
    for (long i = 0; i < rounds * count / 10; i++) {
      globals.launch(1);
      if (i % IN_FLIGHT == 0)
        globals.event->wait();
    }
    // An OpenCL queue keeps up to twice the events that were in flight until its next sweep, which these bring on.
    for (long i = 0; i < 3 * IN_FLIGHT; i++)
      globals.launch(1), globals.event->wait();
    REQUIRE(globals.last_word() == 8);
    struct mallinfo2 heap = mallinfo2();
    return long(heap.uordblks + heap.hblkhd);
  };
  long warm = heap_after(2), growth = heap_after(8) - warm;
  REQUIRE(growth < 512 << 10);
}

int main(int argc, char **argv) {
  REQUIRE(argc > 1);
  const std::string mode = argv[1];
  globals.queue.emplace(sycl::property::queue::in_order{});
  globals.memory = sycl::malloc_device<uint32_t>(8, *globals.queue);
  if (mode == "exit")
    exit_with_work_in_flight();
  else if (mode == "fork")
    fork_twice();
  else
    REQUIRE(mode == "launches" && argc == 3), drop_events(std::atol(argv[2]));
}
