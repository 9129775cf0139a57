// What libsycl does differently for an image that is not SPIR-V, and Ferrule has to make up for.
// The argument is one_kernel.cpp as a library.
#include <sycl/sycl.hpp>

#include <cmath>
#include <complex>
#include <dlfcn.h>
#include <iostream>

namespace syclex = sycl::ext::oneapi::experimental;

struct Mixed {
  char small;
  double large;
  short pair[2];
};

constexpr sycl::specialization_id<char> letter('a');
constexpr sycl::specialization_id<int> untouched(7);
constexpr sycl::specialization_id<Mixed> mixed(Mixed{1, 2.0, {3, 4}});
syclex::device_global<int> counter;

SYCL_EXTERNAL int four_times(int value);

void check(const char *name, bool is_right) { std::cout << name << (is_right ? " ok" : " WRONG") << std::endl; }

void constants(sycl::queue &queue, double *out) {
  for (short round : {10, 20}) {
    queue.submit([&](sycl::handler &commands) {
      commands.set_specialization_constant<letter>('z');
      commands.set_specialization_constant<mixed>({5, 0.5, {round, 8}});
      sycl::local_accessor<double> local(1, commands);
      commands.parallel_for(sycl::nd_range<1>(1, 1), [=](sycl::nd_item<1>, sycl::kernel_handler constants) {
        Mixed value = constants.get_specialization_constant<mixed>();
        local[0] = value.small + value.large + value.pair[0] * value.pair[1];
        out[0] = local[0];
        out[1] = constants.get_specialization_constant<letter>();
        out[2] = constants.get_specialization_constant<untouched>();
      });
    }).wait();
    check("constants", out[0] == 5.5 + round * 8 && out[1] == 'z' && out[2] == 7);
  }
  // This kernel shares its image with the one above, and its last argument is dead too.
  Mixed dead{};
  queue.single_task([=] { *out = 3; (void)dead; }).wait();
  check("dead argument", *out == 3);
}

void libraries(sycl::queue &queue, double *out) {
  out[0] = 3.14159;
  queue.single_task([=] {
    out[1] = float(sycl::ext::oneapi::bfloat16(float(out[0])));
    out[2] = std::abs(std::exp(std::complex<double>(1, out[0]))) + std::cbrt(out[0]);
  }).wait();
  check("bfloat16", out[1] == 3.140625);
  check("device libraries", std::abs(out[2] - (std::exp(1.0) + std::cbrt(out[0]))) < 1e-9);
}

void bundles(sycl::queue &queue) {
  auto id = sycl::get_kernel_id<class Count>();
  auto bundle = sycl::get_kernel_bundle<sycl::bundle_state::executable>(queue.get_context(), {queue.get_device()}, {id});
  check("bundle", sycl::is_compatible({id}, queue.get_device()) && std::distance(bundle.begin(), bundle.end()) == 1);
  int count = 40;
  queue.copy(&count, counter).wait();
  queue.submit([&](sycl::handler &commands) {
    commands.use_kernel_bundle(bundle);
    commands.single_task<class Count>([] { counter.get() += 2; });
  }).wait();
  queue.copy(counter, &count).wait();
  check("device global", count == 42);
}

void import(sycl::queue &queue, double *out) {
  *out = 5;
  queue.single_task([=] {
#ifdef __SYCL_DEVICE_ONLY__
    *out = four_times(*out);
#else
    *out = 0;
#endif
  }).wait();
  check("import", *out == 20);
}

void later_library(const char *path) {
  for (int binding : {RTLD_NOW, RTLD_LAZY}) {
    size_t kernels = sycl::get_kernel_ids().size();
    void *library = dlopen(path, binding);
    check("library", library && reinterpret_cast<int (*)()>(dlsym(library, "run"))() == 0);
    dlclose(library);
    check("unloaded", !dlopen(path, RTLD_LAZY | RTLD_NOLOAD) && sycl::get_kernel_ids().size() == kernels);
  }
}

int main(int, char **arguments) {
  // This copy is loaded before any adapter, and is gone before `later_library` loads another.
  void *early = dlopen(arguments[1], RTLD_NOW);
  sycl::queue queue;
  check("early library", early && reinterpret_cast<int (*)()>(dlsym(early, "run"))() == 0);
  double *out = sycl::malloc_shared<double>(3, queue);
  import(queue, out);
  dlclose(early);

  constants(queue, out);
  libraries(queue, out);
  bundles(queue);
  later_library(arguments[1]);
  sycl::free(out, queue);
}
