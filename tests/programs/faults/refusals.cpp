// What a SYCL program is told when a launch, a build, an allocation or a partition is refused, and what
// becomes of its own exceptions. Usage: refusals IMAGES. It prints each case's name and its exception.
//
// The system's compiler builds it for any oneAPI release: it registers the conformance kernels by hand.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <sycl/sycl.hpp>

namespace syclexp = sycl::ext::oneapi::experimental;
using sycl::nd_range, sycl::range;

// ---- What the compiler would have registered

struct Entry {
  const void *address;
  const char *name;
  size_t size;
  int32_t flags, reserved;
};

struct Image {
  uint16_t version = __LIBSYCL_MAJOR_VERSION < 9 ? 2 : 3;
  uint8_t kind = 4, format = 0;
  const char *target, *compile_options = "", *link_options = "";
#if __LIBSYCL_MAJOR_VERSION < 9
  const char *manifest[2] = {};
#endif
  const char *begin, *end;
  const Entry *entries_begin, *entries_end;
  const void *property_sets[2] = {};
};

struct Library {
  uint16_t version = 1, count = 1;
  const Image *images;
  const void *host_entries[2] = {};
};

extern "C" void __sycl_register_lib(Library *);

// All of this is leaked, since libsycl uses it until the process ends.
static void register_image(const char *target, std::string bytes, std::vector<const char *> kernels) {
  auto *kept = new std::string(std::move(bytes));
  auto *entries = new std::vector<Entry>;
  for (const char *name : kernels) entries->push_back({name, name, 0, 0, 0});
  auto *image = new Image;
  image->target = target, image->begin = kept->data(), image->end = kept->data() + kept->size();
  image->entries_begin = entries->data(), image->entries_end = entries->data() + entries->size();
  auto *library = new Library;
  library->images = image;
  __sycl_register_lib(library);
}

static void register_kernels(sycl::backend backend, const std::string &folder) {
  const bool is_cuda = backend == sycl::backend::ext_oneapi_cuda, is_hip = backend == sycl::backend::ext_oneapi_hip;
  const char *target = is_cuda ? "nvptx64" : is_hip ? "amdgcn" : "spir64";
  auto read = [&](const char *name) {
    std::ifstream file(folder + "/" + name + (is_cuda ? ".fatbin" : is_hip ? ".hipfb" : ".spv"), std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  register_image(target, read("basic"), {"_ZTS5Empty", "_ZTS4Iota", "_ZTS7Reverse"});
  register_image(target,
                 is_cuda  ? ".version 8.0\n.target sm_70\n.extern .func missing();\n.entry broken() { ret; }\n"
                 : is_hip ? read("globals").substr(0, 5000)
                          : read("caller"),
                 {"broken"});
}

static sycl::kernel kernel_named(sycl::queue &q, const std::string &name) {
  for (const auto &id : sycl::get_kernel_ids())
    if (id.get_name() == name)
      return sycl::get_kernel_bundle<sycl::bundle_state::executable>(q.get_context(), {q.get_device()}, {id})
          .get_kernel(id);
  throw std::logic_error("no kernel " + name);
}

// ---- Reporting

static std::string describe(std::exception_ptr thrown) try {
  std::rethrow_exception(thrown);
} catch (sycl::exception &error) {
  using sycl::errc;
  for (auto [code, name] : {std::pair{errc::nd_range, "nd_range"},
                            {errc::runtime, "runtime"},
                            {errc::build, "build"},
                            {errc::invalid, "invalid"},
                            {errc::memory_allocation, "memory_allocation"},
                            {errc::feature_not_supported, "feature_not_supported"}})
    if (error.code() == code) return std::string(name) + ": " + error.what();
  return std::string("another errc: ") + error.what();
} catch (std::exception &error) {
  return std::string("its own: ") + error.what();
}

static void rethrow_first(sycl::exception_list errors) {
  for (auto &error : errors) std::rethrow_exception(error);
}

template <class Body> static void attempt(const char *name, Body body) {
  std::string outcome = "ran";
  try {
    sycl::queue q(rethrow_first);
    body(q);
    q.wait_and_throw();
  } catch (...) {
    outcome = describe(std::current_exception());
  }
  std::replace(outcome.begin(), outcome.end(), '\n', ' ');
  std::printf("%s %s\n", name, outcome.c_str());
  std::fflush(stdout);
}

// ---- The cases

template <class Range> static void launch(sycl::queue &q, Range size) {
  sycl::kernel empty = kernel_named(q, "_ZTS5Empty");
  q.submit([&](sycl::handler &h) { h.parallel_for(size, empty); });
}

static void launches(const sycl::device &device) {
  const size_t widest = device.get_info<sycl::info::device::max_work_group_size>();
  attempt("fitting_group", [&](auto &q) { launch(q, nd_range<1>(64, 8)); });
  attempt("uneven_groups", [&](auto &q) { launch(q, nd_range<1>(100, 8)); });
  attempt("wide_group", [&](auto &q) { launch(q, nd_range<1>(2 * widest, 2 * widest)); });
  attempt("large_group", [&](auto &q) { launch(q, nd_range<2>({2, widest}, {2, widest})); });
  attempt("widest_group", [&](auto &q) { launch(q, nd_range<1>(widest, widest)); });
  attempt("local_memory", [&](sycl::queue &q) {
    sycl::kernel reverse = kernel_named(q, "_ZTS7Reverse");
    q.submit([&](sycl::handler &h) {
      syclexp::work_group_memory<char[]> local(device.get_info<sycl::info::device::local_mem_size>() + 1, h);
      h.set_args(static_cast<void *>(sycl::malloc_device<int>(8, q)), local);
      h.parallel_for(nd_range<1>(8, 8), reverse);
    });
  });
  attempt("missing_argument", [&](sycl::queue &q) {
    sycl::kernel iota = kernel_named(q, "_ZTS4Iota");
    q.submit([&](sycl::handler &h) { h.parallel_for(range<1>(8), iota); });
  });
  attempt("cooperative_groups", [&](sycl::queue &q) {
    syclexp::launch_config config(nd_range<1>(1 << 20, 8), syclexp::properties{syclexp::use_root_sync});
    syclexp::nd_launch(q, config, kernel_named(q, "_ZTS5Empty"));
  });
}

// Only the grids of NVIDIA and AMD have such limits, and other devices would take long to run these.
static void launches_past_the_grid(sycl::backend backend) {
  attempt("many_groups", [&](auto &q) { launch(q, nd_range<2>({70000, 1}, {1, 1})); });
  attempt("prime_range", [&](auto &q) { launch(q, range<3>(2, 65537, 4)); });
  if (backend == sycl::backend::ext_oneapi_hip)
    attempt("long_range", [&](auto &q) { launch(q, nd_range<1>(size_t(1) << 33, 256)); });
  attempt("far_offset", [&](auto &q) { launch(q, nd_range<1>(8, 8, size_t(1) << 32)); });
}

static void memory(const sycl::device &device) {
  const size_t too_much = 2 * device.get_info<sycl::info::device::global_mem_size>();
  attempt("large_allocation", [&](sycl::queue &q) {
    if (!sycl::malloc_device(too_much, q)) throw std::runtime_error("null");
  });
  attempt("copy_past_an_allocation", [&](sycl::queue &q) {
    static char host[4096];
    q.memcpy(host, sycl::malloc_device(16, q), sizeof host);
  });
  attempt("part_of_constant_data", [&](sycl::queue &q) {
    static const int data[2048] = {7};
    int first = 0;
    sycl::buffer<int> whole(data, range<1>(2048)), part(whole, 0, 1);
    q.submit([&](sycl::handler &h) { h.copy(sycl::accessor(part, h, sycl::read_only), &first); }).wait();
    if (first != 7) throw std::logic_error("a wrong value");
  });
  // A copy with an accessor goes through libsycl's scheduler, which keeps only an error's code.
  attempt("scheduled_copy_past_an_allocation", [&](sycl::queue &q) {
    static char host[4096];
    sycl::buffer<int> buffer{range<1>(1)};
    q.submit([&](sycl::handler &h) {
      sycl::accessor unused(buffer, h);
      h.memcpy(host, sycl::malloc_device(16, q), sizeof host);
    });
  });
}

static void partitions(const sycl::device &device) {
  auto split = [&](size_t units) {
    auto parts = device.create_sub_devices<sycl::info::partition_property::partition_equally>(units);
    if (parts.size() > device.get_info<sycl::info::device::partition_max_sub_devices>())
      throw std::logic_error("more sub-devices than the device's limit");
    for (const sycl::device &part : {parts.front(), parts.back()}) {
      if (part.get_info<sycl::info::device::max_compute_units>() != units) throw std::logic_error("another size");
      sycl::queue q(part);
      q.memset(sycl::malloc_device(4, q), 0, 4).wait();
    }
  };
  attempt("single_units", [&](auto &) { split(1); });
}

static void own_exceptions(const sycl::device &device) {
  auto fail = [](sycl::interop_handle) { throw std::out_of_range("the library failed"); };
  attempt("host_task", [&](sycl::queue &q) { q.submit([&](sycl::handler &h) { h.host_task(fail); }); });
  attempt("native_command", [&](sycl::queue &q) {
    q.submit([&](sycl::handler &h) { h.ext_codeplay_enqueue_native_command(fail); });
  });
  attempt("after_exceptions", [&](auto &q) {
    if (std::uncaught_exceptions() != 0) throw std::logic_error("an exception still counts as in flight");
    launch(q, nd_range<1>(64, 8));
  });
}

int main(int, char **arguments) {
  const sycl::device device;
  const sycl::backend backend = device.get_backend();
  register_kernels(backend, arguments[1]);
  launches(device);
  if (backend == sycl::backend::ext_oneapi_cuda || backend == sycl::backend::ext_oneapi_hip)
    launches_past_the_grid(backend);
  attempt("broken_program", [&](auto &q) { kernel_named(q, "broken"); });
  memory(device);
  partitions(device);
  own_exceptions(device);
}
