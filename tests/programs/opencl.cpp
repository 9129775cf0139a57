// What SYCL programs do on OpenCL. Usage: opencl CHECK... Prints "ok" or "FAIL" for each check.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <cstdio>
#include <map>
#include <numeric>
#include <string>
#include <sycl/sycl.hpp>
#include <thread>
#include <vector>

namespace ext = sycl::ext::oneapi::experimental;
constexpr auto opencl = sycl::backend::opencl;

#define REQUIRE(condition) \
  if (!(condition))        \
  throw std::runtime_error("line " + std::to_string(__LINE__) + ": " #condition)

template <class T> T read(sycl::queue &q, const T *on_device) {
  T value;
  q.memcpy(&value, on_device, sizeof value).wait();
  return value;
}

void platforms(sycl::queue &) {
  for (auto &platform : sycl::platform::get_platforms())
    std::printf("platform: %s\n", platform.get_info<sycl::info::platform::name>().c_str());
}

// A kernel follows a pointer to memory that is not among its arguments, and that is newer than it.
void indirect(sycl::queue &q) {
  int **link = sycl::malloc_shared<int *>(1, q);
  for (int round = 1; round <= 2; round++) {
    int *target = *link = sycl::malloc_device<int>(round << 22, q);
    q.fill(target, round, 4).wait();
    q.single_task([=] { **link += 40; }).wait();
    REQUIRE(read(q, target) == 40 + round);
    sycl::free(target, q);
  }
  sycl::free(link, q);
}

void copy_2d(sycl::queue &q) {
  std::vector<int> from(7 * 5), to(9 * 5, -1);
  std::iota(from.begin(), from.end(), 0);
  int *between = sycl::malloc_device<int>(8 * 5, q);
  auto there = q.ext_oneapi_copy2d(from.data(), 7, between, 8, 6, 5);
  q.ext_oneapi_copy2d(between, 8, to.data(), 9, 6, 5, there).wait();
  for (int i = 0; i < 9 * 5; i++)
    REQUIRE(to[i] == (i % 9 < 6 ? i / 9 * 7 + i % 9 : -1));
  sycl::free(between, q);
}

void long_fill(sycl::queue &q) {
  using Quad = std::array<int, 4>;
  const size_t count = 100'003;
  Quad *quads = sycl::malloc_host<Quad>(count + 1, q);
  quads[count] = {};
  q.fill(quads, Quad{1, 2, 3, 4}, count).wait();
  REQUIRE(size_t(std::count(quads, quads + count + 1, Quad{1, 2, 3, 4})) == count);
  sycl::free(quads, q);
}

// The driver keeps arguments on the kernel, which these threads share.
void threads(sycl::queue &q) {
  int *sums = sycl::malloc_shared<int>(4, q);
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; t++)
    threads.emplace_back([&q, t, sum = sums + t] {
      sycl::queue own(q.get_context(), q.get_device(), sycl::property::queue::in_order{});
      *sum = 0;
      for (int i = 0; i < 200; i++)
        own.single_task([=] { *sum += t; });
      own.wait();
    });
  for (auto &thread : threads)
    thread.join();
  for (int t = 0; t < 4; t++)
    REQUIRE(sums[t] == 200 * t);
  sycl::free(sums, q);
}

#ifndef NO_DEVICE_GLOBALS
ext::device_global<int> global;
constexpr sycl::specialization_id<int> factor(1);

void globals_and_constants(sycl::queue &q) {
  int six = 6, product = 0;
  q.copy(&six, global).wait();
  q.submit([&](sycl::handler &h) {
     h.set_specialization_constant<factor>(7);
     h.single_task([](sycl::kernel_handler k) { global = global * k.get_specialization_constant<factor>(); });
   }).wait();
  q.copy(global, &product).wait();
  REQUIRE(product == 42);
}
#endif

// Runs a graph three times, on a queue that is not the one that recorded it.
void graph(sycl::queue &q) {
  sycl::queue recorder(q.get_context(), q.get_device(), sycl::property::queue::in_order{});
  int *value = sycl::malloc_shared<int>(1, q);
  *value = 0;
  ext::command_graph graph(q.get_context(), q.get_device());
  graph.begin_recording(recorder);
  for (int digit : {1, 2})
    recorder.single_task([=] { *value = *value * 10 + digit; });
  graph.end_recording();
  auto executable = graph.finalize();
  sycl::event last;
  for (int run = 0; run < 3; run++)
    last = q.ext_oneapi_graph(executable, last);
  last.wait();
  REQUIRE(*value == 121212);
  sycl::free(value, q);
}

void timestamps(sycl::queue &q) {
  sycl::queue plain(q.get_context(), q.get_device(), sycl::property::queue::in_order{});
  auto before = ext::submit_profiling_tag(plain);
  before.wait();
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  auto after = ext::submit_profiling_tag(plain);
  using End = sycl::info::event_profiling::command_end;
  REQUIRE(after.get_profiling_info<End>() >= before.get_profiling_info<End>() + 4'000'000);
}

// Builds a kernel with OpenCL's own calls and imports it, with a queue, a buffer and an event.
void interop(sycl::queue &q) {
  sycl::context context = q.get_context();
  cl_context raw_context = sycl::get_native<opencl>(context);
  cl_device_id raw_device = sycl::get_native<opencl>(q.get_device());
  REQUIRE(sycl::make_device<opencl>(raw_device) == q.get_device());
  REQUIRE(sycl::make_platform<opencl>(sycl::get_native<opencl>(context.get_platform())) == context.get_platform());
  REQUIRE(sycl::make_context<opencl>(raw_context).get_devices() == context.get_devices());

  const char *source = "kernel void scale(global int *v, int by) { v[get_global_id(0)] *= by; }";
  cl_program raw_program = clCreateProgramWithSource(raw_context, 1, &source, nullptr, nullptr);
  REQUIRE(clBuildProgram(raw_program, 1, &raw_device, "", nullptr, nullptr) == CL_SUCCESS);
  cl_kernel raw_kernel = clCreateKernel(raw_program, "scale", nullptr);
  cl_command_queue raw_queue = clCreateCommandQueueWithProperties(raw_context, raw_device, nullptr, nullptr);
  cl_mem raw_buffer = clCreateBuffer(raw_context, CL_MEM_READ_WRITE, 4 * sizeof(int), nullptr, nullptr);
  int values[4] = {1, 2, 3, 4};
  cl_event written;
  clEnqueueWriteBuffer(raw_queue, raw_buffer, CL_FALSE, 0, sizeof values, values, 0, nullptr, &written);
  {
    auto bundle = sycl::make_kernel_bundle<opencl, sycl::bundle_state::executable>(raw_program, context);
    REQUIRE(bundle.get_devices() == std::vector{q.get_device()});
    auto kernel = sycl::make_kernel<opencl>(raw_kernel, context);
    auto queue = sycl::make_queue<opencl>(raw_queue, context);
    auto buffer = sycl::make_buffer<opencl, int>(raw_buffer, context, sycl::make_event<opencl>({written}, context));
    auto scaled = queue.submit([&](sycl::handler &h) {
      h.set_args(sycl::accessor(buffer, h), 3);
      h.parallel_for(sycl::range<1>(4), kernel);
    });
    for (cl_event event : sycl::get_native<opencl>(scaled)) {
      REQUIRE(clWaitForEvents(1, &event) == CL_SUCCESS);
      clReleaseEvent(event);
    }
    REQUIRE(sycl::get_native<opencl>(queue) == raw_queue);
    clReleaseCommandQueue(raw_queue);
  }

  // Our own references have outlived SYCL's.
  clEnqueueReadBuffer(raw_queue, raw_buffer, CL_TRUE, 0, sizeof values, values, 0, nullptr, nullptr);
  REQUIRE(values[0] == 3 && values[3] == 12);
  for (cl_int status : {clReleaseEvent(written), clReleaseMemObject(raw_buffer), clReleaseKernel(raw_kernel),
                        clReleaseProgram(raw_program), clReleaseCommandQueue(raw_queue),
                        clReleaseDevice(raw_device), clReleaseContext(raw_context)})
    REQUIRE(status == CL_SUCCESS);
}

void native_command(sycl::queue &q) {
  sycl::queue ordered(q.get_context(), q.get_device(), sycl::property::queue::in_order{});
  int *v = sycl::malloc_shared<int>(2, q);
  ordered.single_task([=] { v[0] = 20; });
  ordered.submit([&](sycl::handler &h) {
    h.ext_codeplay_enqueue_native_command([=](sycl::interop_handle handle) {
      clEnqueueSVMMemcpy(handle.get_native_queue<opencl>(), CL_FALSE, v + 1, v, sizeof *v, 0, nullptr, nullptr);
    });
  });
  ordered.single_task([=] { v[1] += 1; }).wait();
  REQUIRE(v[1] == 21);
  sycl::free(v, q);
}

void run_one(sycl::queue q) {
  int *flag = sycl::malloc_device<int>(1, q);
  q.single_task([=] { *flag = 5; }).wait();
  REQUIRE(read(q, flag) == 5);
  sycl::free(flag, q);
}

// One kernel on each compute slice, in order, all in one context.
void slices(sycl::queue &q) {
  constexpr auto by_cslice = sycl::info::partition_property::ext_intel_partition_by_cslice;
  auto slices = q.get_device().create_sub_devices<by_cslice>();
  sycl::context context(slices);
  for (auto &slice : slices) {
    REQUIRE(slice.get_info<sycl::info::device::parent_device>() == q.get_device());
    REQUIRE(slice.get_info<sycl::info::device::partition_type_property>() == by_cslice);
    REQUIRE(slice.get_info<sycl::info::device::partition_properties>().empty());
    REQUIRE(slice.get_info<sycl::ext::intel::info::device::max_compute_queue_indices>() == 1);
    run_one(sycl::queue(context, slice));
  }
}

// One kernel on each compute engine, last first, and one wherever the driver likes.
void queue_index(sycl::queue &q) {
  int count = q.get_device().get_info<sycl::ext::intel::info::device::max_compute_queue_indices>();
  for (int index = count - 1; index >= 0; index--)
    run_one(sycl::queue(q.get_context(), q.get_device(), sycl::ext::intel::property::queue::compute_index(index)));
  run_one(q);
}

int main(int argc, char **argv) {
#define CHECK(name) {#name, name}
  const std::map<std::string, void (*)(sycl::queue &)> checks = {
#ifndef NO_DEVICE_GLOBALS
      CHECK(globals_and_constants),
#endif
      CHECK(platforms), CHECK(indirect), CHECK(copy_2d), CHECK(long_fill), CHECK(threads), CHECK(graph),
      CHECK(timestamps), CHECK(interop), CHECK(native_command), CHECK(slices), CHECK(queue_index)};
  int failed = 0;
  for (std::string name : std::vector<std::string>(argv + 1, argv + argc))
    try {
      sycl::queue q;
      checks.at(name)(q);
      std::printf("%s ok\n", name.c_str());
    } catch (std::exception &error) {
      std::printf("%s FAIL: %s\n", name.c_str(), error.what());
      failed = 1;
    }
  return failed;
}
