// Small SYCL programs that are easy to serve wrongly. No argument lists the cases; a name runs one and exits 0
// if the result is right.
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <sycl/sycl.hpp>
#include <unistd.h>
#include <vector>

using namespace sycl;

static int wrong(const std::string &expected, const std::string &got) {
  printf("expected: %s\ngot:      %s\n", expected.c_str(), got.c_str());
  return 1;
}

static std::string describe(const exception &e) {
  std::string code = e.code() == errc::nd_range                ? "nd_range"
                     : e.code() == errc::invalid               ? "invalid"
                     : e.code() == errc::runtime               ? "runtime"
                     : e.code() == errc::feature_not_supported ? "feature_not_supported"
                                                               : std::to_string(e.code().value());
  return "errc::" + code + ": " + e.what();
}

// Keeps 96 values alive at once, so that a GPU cannot run its largest work-group.
struct Hungry {
  unsigned *data;
  void operator()(nd_item<1> item) const {
    volatile unsigned *mine = data + item.get_global_id(0) * 96;
    unsigned held[96];
#pragma unroll
    for (int i = 0; i < 96; i++) held[i] = mine[i];
#pragma unroll
    for (int i = 0; i < 96; i++) mine[i] = held[95 - i];
  }
};

// A group that divides the range and fits the device, but not the kernel's registers.
static int too_many_registers() {
  queue q;
  auto bundle = get_kernel_bundle<bundle_state::executable>(q.get_context(), {get_kernel_id<Hungry>()});
  size_t on_device = q.get_device().get_info<info::device::max_work_group_size>();
  size_t for_kernel =
      bundle.get_kernel<Hungry>().get_info<info::kernel_device_specific::work_group_size>(q.get_device());
  if (for_kernel >= on_device) return puts("does not apply: registers do not limit this kernel here"), 0;
  unsigned *data = malloc_device<unsigned>(on_device * 96, q);
  std::string got = "no exception";
  try {
    q.parallel_for<Hungry>(nd_range<1>(on_device, on_device), Hungry{data}).wait_and_throw();
  } catch (exception &e) {
    got = describe(e);
  }
  free(data, q);
  return got.find("errc::nd_range") == 0 && got.find("registers") != got.npos ? 0 : wrong("errc::nd_range, naming the registers", got);
}

// A range with no group size must run or throw. libsycl divides by the group size, 0 here, on INVALID_VALUE.
template <int D> static int runs_or_throws(range<D> size) {
  signal(SIGFPE, [](int) {
    const char text[] = "expected: the kernel runs, or a sycl::exception\ngot:      SIGFPE\n";
    (void)!write(1, text, sizeof text - 1);
    _exit(1);
  });
  queue q;
  int *last = malloc_shared<int>(1, q);
  *last = 0;
  try {
    q.parallel_for(size, [=](item<D> i) {
       if (i.get_linear_id() + 1 == size.size()) *last = 1;
     }).wait_and_throw();
  } catch (exception &e) {
    *last = 1, printf("threw %s\n", describe(e).c_str());
  }
  int seen = *last;
  free(last, q);
  return seen ? 0 : wrong("the last item runs", "it did not");
}

// Default flags: libsycl rounds only the first dimension, and 65,537 is a prime above the grid's limit in y.
static int prime_middle_dimension() { return runs_or_throws(range<3>(2, 65537, 4)); }

// With rounding off, as in every -O0 build, a tall matrix is enough.
static int tall_matrix_without_rounding() {
  setenv("SYCL_DISABLE_PARALLEL_FOR_RANGE_ROUNDING", "1", 1);
  return runs_or_throws(range<2>(100003, 8));
}

// The usual way to ask for the smallest parts. Portable code tolerates only feature_not_supported.
static int partition_into_single_units() {
  device whole;
  size_t most = whole.get_info<info::device::partition_max_sub_devices>();
  try {
    size_t count = whole.create_sub_devices<info::partition_property::partition_equally>(1).size();
    return count == most ? 0 : wrong(std::to_string(most) + " sub-devices", std::to_string(count));
  } catch (exception &e) {
    if (e.code() == errc::feature_not_supported) return 0;
    return wrong(std::to_string(most) + " sub-devices, or errc::feature_not_supported", describe(e));
  }
}

// The buffer is made before the driver starts, so it is destroyed after the driver's exit handler.
static int static_buffer_program(bool waits) {
  static buffer<int> kept{range<1>(4)};
  queue q;
  q.submit([&](handler &h) { h.fill(accessor(kept, h, write_only, no_init), 7); });
  if (waits) q.wait();
  return 0;
}

// Runs this program again with validation on. A correct program should end well and give no report.
static int validates_cleanly(const std::string &arguments) {
  std::string command = "FERRULE_VALIDATE=1 /proc/" + std::to_string(getpid()) + "/exe " + arguments + " 2>&1", got;
  FILE *child = popen(command.c_str(), "r");
  for (char line[512]; fgets(line, sizeof line, child);)
    if (strstr(line, "<VALIDATION>") || strstr(line, "fatal") || !strncmp(line, "got:", 4))
      got += std::string("\n  ") + std::string(line, strcspn(line, "\n"));
  if (int status = pclose(child)) got += " (wait status " + std::to_string(status) + ")";
  return got.empty() ? 0 : wrong("exit 0 and no report from validation", got);
}

static int static_buffer_after_wait() { return validates_cleanly("--static-buffer wait"); }
static int static_buffer_without_wait() { return validates_cleanly("--static-buffer"); }

// An exception from a host task belongs to the queue's handler. Given the chance, libsycl runs a task that takes an
// interop_handle inside urEnqueueNativeCommandExp, where Intel's loader would swallow the exception.
static int host_task_throws() {
  std::string got = "no exception";
  queue q([&](exception_list list) {
    for (auto &each : list) try {
        std::rethrow_exception(each);
      } catch (std::exception &e) {
        got = e.what();
      }
  });
  buffer<int> data{range<1>(1)};
  q.submit([&](handler &h) {
    accessor mine(data, h);
    h.host_task([mine](interop_handle) { throw std::runtime_error("the library failed"); });
  });
  q.wait_and_throw();
  q.submit([&](handler &h) { h.fill(accessor(data, h, write_only), 5); });
  if (host_accessor(data)[0] != 5) return wrong("a usable buffer afterwards", "a wrong value");
  return got == "the library failed" ? 0 : wrong("the handler sees: the library failed", got);
}

// The same with a layer on. Any layer will do: --validate, --trace, --summary or SYCL_UR_TRACE=2.
static int host_task_throws_under_a_layer() { return validates_cleanly("host_task_throws"); }

// A cl_kernel may only be imported into the context that it belongs to.
static int kernel_of_another_context() {
  queue q;
  if (q.get_backend() != backend::opencl) return puts("does not apply: OpenCL only"), 0;
  auto bundle = get_kernel_bundle<bundle_state::executable>(q.get_context(), {get_kernel_id<Hungry>()});
  context other(q.get_device());
  try {
    make_kernel<backend::opencl>(get_native<backend::opencl>(bundle.get_kernel<Hungry>()), other);
  } catch (exception &) {
    return 0;
  }
  return wrong("a sycl::exception, from UR_RESULT_ERROR_INVALID_CONTEXT", "a kernel of the other context");
}

// icpx 2025.3 drops a dimension from the required size in a kernel's PTX, and optimises for the size that is left.
// Each item writes both of its ids, so a launch that only seems to run does not pass.
template <int Z, int Y, int X> static int runs_with_required_size() {
  constexpr unsigned GROUP = Z * Y * X, ITEMS = 2 * GROUP;
  queue q;
  unsigned *ids = malloc_shared<unsigned>(ITEMS, q), right = 0;
  std::fill_n(ids, ITEMS, ~0u);
  try {
    q.parallel_for(nd_range<3>({2 * Z, Y, X}, {Z, Y, X}), [=](nd_item<3> i) [[sycl::reqd_work_group_size(Z, Y, X)]] {
       ids[i.get_global_linear_id()] = i.get_local_linear_id();
     }).wait_and_throw();
  } catch (exception &e) {
    return wrong("the kernel runs", describe(e));
  }
  for (unsigned i = 0; i < ITEMS; i++) right += ids[i] == i % GROUP;
  free(ids, q);
  return right == ITEMS ? 0 : wrong("every item has its ids", std::to_string(right) + " have");
}

static int required_size_in_three_dimensions() { return runs_with_required_size<1, 1, 256>(); }
static int required_size_of_a_box() { return runs_with_required_size<8, 4, 2>(); }

#define CASE(name) {#name, name}
static const struct {
  const char *name;
  int (*run)();
} CASES[] = {
    CASE(prime_middle_dimension),    CASE(tall_matrix_without_rounding),
    CASE(too_many_registers),        CASE(partition_into_single_units),
    CASE(static_buffer_after_wait),  CASE(static_buffer_without_wait),
    CASE(host_task_throws),          CASE(host_task_throws_under_a_layer),
    CASE(kernel_of_another_context), CASE(required_size_in_three_dimensions),
    CASE(required_size_of_a_box),
};

int main(int count, char **words) {
  if (count > 1 && !strcmp(words[1], "--static-buffer")) return static_buffer_program(count > 2);
  for (auto &each : CASES) {
    if (count < 2) puts(each.name);
    else if (!strcmp(words[1], each.name)) return each.run();
  }
  return count < 2 ? 0 : (fprintf(stderr, "no case %s\n", words[1]), 2);
}
