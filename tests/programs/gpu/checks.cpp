// What only a real NVIDIA GPU can show. Usage: checks [NAME]. Without a name it lists the checks.
#define SYCL_EXT_ONEAPI_BACKEND_CUDA_EXPERIMENTAL 1
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <sycl/ext/oneapi/experimental/backend/cuda.hpp>
#include <sycl/sycl.hpp>

namespace ext = sycl::ext::oneapi::experimental;
constexpr auto CUDA = sycl::backend::ext_oneapi_cuda;

#define CHECK(condition) ((condition) ? (void)0 : (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)))

// Keeps a kernel busy for some milliseconds, so that work which is not ordered behind it overtakes it.
static void dawdle() {
  for (volatile int turn = 0; turn < 1 << 19; turn = turn + 1) {}
}

template <class T> static std::vector<T> read(sycl::queue &q, const T *memory, size_t count) {
  std::vector<T> copy(count);
  q.copy(memory, copy.data(), count).wait();
  return copy;
}

template <class Function> static Function *from_cublas(const char *name) {
  void *library = dlopen("libcublas.so.13", RTLD_NOW);
  if (!library) library = dlopen("libcublas.so.12", RTLD_NOW);
  CHECK(library && "cuBLAS is on the library path");
  return reinterpret_cast<Function *>(dlsym(library, name));
}

// A slow kernel writes 3, cuBLAS multiplies by 5, and a kernel adds 1.
static void cublas(bool as_native_command) {
  void *blas = nullptr;
  for (sycl::queue q : {sycl::queue{sycl::property::queue::in_order{}}, sycl::queue{}}) {
    const int n = 4096;
    float *x = sycl::malloc_device<float>(n, q);
    auto scale = [=, &blas](sycl::interop_handle handle) {
      CUcontext primary;
      CUstream stream = handle.get_native_queue<CUDA>();
      const float five = 5;
      CHECK(!cuDevicePrimaryCtxRetain(&primary, handle.get_native_device<CUDA>()) && !cuCtxSetCurrent(primary));
      CHECK(blas || !from_cublas<int(void **)>("cublasCreate_v2")(&blas));
      CHECK(!from_cublas<int(void *, CUstream)>("cublasSetStream_v2")(blas, stream));
      CHECK(!from_cublas<int(void *, int, const float *, float *, int)>("cublasSscal_v2")(blas, n, &five, x, 1));
      CHECK(as_native_command || !cuStreamSynchronize(stream));
    };
    for (int round = 0; round < 20; round++) {
      auto written = q.parallel_for(n, [=](sycl::id<1> i) { dawdle(), x[i] = 3; });
      auto scaled = q.submit([&](sycl::handler &h) {
        h.depends_on(written);
        as_native_command ? h.ext_codeplay_enqueue_native_command(scale) : h.host_task(scale);
      });
      q.parallel_for(n, scaled, [=](sycl::id<1> i) { x[i] += 1; }).wait();
      CHECK(read(q, x, n) == std::vector<float>(n, 16));
    }
    sycl::free(x, q);
  }
}

// What MPI sends to another rank.
struct Shared {
  CUipcMemHandle handle;
  size_t offset;
};

static void ipc() {
  sycl::queue q;
  for (size_t count : {100, 100, 5'000'000}) {
    int *memory = sycl::malloc_device<int>(count, q);
    q.fill(memory, 41, count).wait();
    CUdeviceptr address = CUdeviceptr(memory), base;
    unsigned type;
    Shared shared;
    CHECK(!cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) && type == CU_MEMORYTYPE_DEVICE);
    CHECK(!cuMemGetAddressRange(&base, nullptr, address) && !cuIpcGetMemHandle(&shared.handle, address));
    shared.offset = address - base;
    FILE *rank = popen(("/proc/" + std::to_string(getpid()) + "/exe --other-rank").c_str(), "w");
    CHECK(rank && fwrite(&shared, sizeof shared, 1, rank) == 1 && pclose(rank) == 0);
    CHECK(read(q, memory, 2) == (std::vector{42, 41}));
  }
}

static void other_rank() {
  Shared shared;
  CUcontext context;
  CUdeviceptr base;
  int value;
  CHECK(fread(&shared, sizeof shared, 1, stdin) == 1);
  CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
  CHECK(!cuIpcOpenMemHandle(&base, shared.handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  CHECK(!cuMemcpyDtoH(&value, base + shared.offset, sizeof value) && value == 41);
  CHECK(!cuMemsetD32(base + shared.offset, 42, 1) && !cuCtxSynchronize() && !cuIpcCloseMemHandle(base));
}

static unsigned units_of(const sycl::device &device) { return device.get_info<sycl::info::device::max_compute_units>(); }

static std::set<unsigned> multiprocessors_of(const sycl::device &device, bool in_graph) {
  sycl::queue q{sycl::context{device}, device};
  const size_t groups = 1024;
  unsigned *ids = sycl::malloc_device<unsigned>(groups, q);
  auto submit = [&] {
    q.parallel_for(sycl::nd_range<1>{groups * 256, 256}, [=](sycl::nd_item<1> it) {
      unsigned id = 0;
#ifdef __NVPTX__
      asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
#endif
      for (volatile int turn = 0; turn < 1000; turn = turn + 1) {}
      ids[it.get_group(0)] = id;
    });
  };
  if (in_graph) {
    ext::command_graph graph{q};
    graph.begin_recording(q), submit(), graph.end_recording();
    q.ext_oneapi_graph(graph.finalize()).wait();
  } else {
    submit(), q.wait();
  }
  auto seen = read(q, ids, groups);
  sycl::free(ids, q);
  return {seen.begin(), seen.end()};
}

static void siblings() {
  using Property = sycl::info::partition_property;
  auto check_shares = [](const sycl::device &parent, const std::vector<sycl::device> &parts) {
    std::set<unsigned> unclaimed = multiprocessors_of(parent, false);
    for (auto &part : parts) {
      auto own = multiprocessors_of(part, false);
      std::printf("%zu ", own.size());
      CHECK(own.size() == units_of(part) && own == multiprocessors_of(part, true));
      for (unsigned id : own) CHECK(unclaimed.erase(id) == 1);
    }
  };
  sycl::device root;
  auto halves = root.create_sub_devices<Property::partition_equally>(units_of(root) / 4 * 2);
  check_shares(root, halves);
  check_shares(root, root.create_sub_devices<Property::partition_by_counts>({8, 16}));
  check_shares(root, root.create_sub_devices<Property::partition_by_counts>({2, 10, 6}));
  check_shares(halves[1], halves[1].create_sub_devices<Property::partition_by_counts>({4, 8}));
}

// In each round every group writes, and after the barrier reads what the next group wrote.
class Rotate;
static void root_barrier() {
  sycl::device root;
  for (auto &device : {root, root.create_sub_devices<sycl::info::partition_property::partition_by_counts>(std::vector<size_t>{16})[0]}) {
    sycl::queue q{sycl::context{device}, device};
    constexpr size_t width = 128, ROUNDS = 200;
    auto bundle = sycl::get_kernel_bundle<Rotate, sycl::bundle_state::executable>(q.get_context(), {device});
    const size_t groups = bundle.get_kernel<Rotate>().ext_oneapi_get_info<ext::info::kernel_queue_specific::max_num_work_groups>(
        q, sycl::range<1>{width}, 0);
    size_t *data = sycl::malloc_device<size_t>(2 * groups * width, q);
    auto rotate = [&](size_t items) {
      q.parallel_for<Rotate>(sycl::nd_range<1>{items, width}, ext::properties{ext::use_root_sync}, [=](sycl::nd_item<1> it) {
        size_t i = it.get_global_id(0);
        for (size_t round = 0; round < ROUNDS; round++) {
          // The last sub-group is late, so a barrier that does not wait for all of its group shows.
          if (it.get_local_id(0) == width - 1)
            for (int wait = 0; wait < 64; wait++) *(volatile size_t *)(data + items + i) += 0;
          data[i] = i + round;
          sycl::group_barrier(it.ext_oneapi_get_root_group());
          data[items + i] += *(volatile size_t *)(data + (i + width) % items) == (i + width) % items + round;
          sycl::group_barrier(it.ext_oneapi_get_root_group());
        }
      }).wait();
    };
    const size_t items = groups * width;
    q.memset(data, 0, 2 * items * sizeof *data).wait();
    rotate(items);
    auto seen = read(q, data + items, items);
    for (size_t i = 0; i < items; i++) CHECK(seen[i] == ROUNDS);
    try {
      rotate(items + width), CHECK(!"one group more is refused");
    } catch (sycl::exception &) {}
    std::printf("%zu groups on %u multiprocessors; ", groups, units_of(device));
  }
}

static void fault() {
  sycl::queue q{sycl::property::queue::in_order{}};
  int *memory = sycl::malloc_device<int>(1, q);
  auto crashed = q.single_task([=] { *reinterpret_cast<volatile int *>(16) = 1; });
  try {
    crashed.wait_and_throw(), CHECK(!"the wait reports the fault");
  } catch (sycl::exception &error) {
    std::printf("%s", error.what());
  }
  sycl::free(memory, q);
}

template <size_t N> static void fill_with(sycl::queue &q, char *memory) {
  std::array<char, N> pattern;
  std::iota(pattern.begin(), pattern.end(), 1);
  for (size_t offset : {0, 1, 4, 16})
    for (size_t count : {size_t{1}, size_t{48}, (3 << 20) / N / 16 * 16}) {
      q.memset(memory, 0, 4 << 20), q.fill(memory + offset, pattern, count);
      auto seen = read(q, memory, offset + count * N + 64);
      for (size_t i = 0; i < seen.size(); i++)
        CHECK(seen[i] == (i < offset || i >= offset + count * N ? 0 : pattern[(i - offset) % N]));
    }
}

template <size_t... N> static void fills() {
  sycl::queue q{sycl::property::queue::in_order{}};
  char *memory = sycl::malloc_device<char>(4 << 20, q);
  (fill_with<N>(q, memory), ...);
}

// Copies of every path's size, each behind a slow kernel that it must not overtake.
static void pageable_copies() {
  sycl::queue q{sycl::property::queue::in_order{}};
  for (size_t count : {1, 70'001, 262'144, 262'145, 2'097'152, 33'333'333}) {
    std::vector<unsigned> values(count);
    std::iota(values.begin(), values.end(), count);
    unsigned *memory = sycl::malloc_device<unsigned>(count, q);
    q.single_task([=] { dawdle(), memory[0] = memory[count - 1] = 0; });
    q.copy(values.data(), memory, count);
    q.single_task([=] { dawdle(), memory[0]++; });
    auto seen = read(q, memory, count);
    values[0]++;
    CHECK(seen == values);
    sycl::free(memory, q);
  }
}

static void timestamps() {
  namespace times = sycl::info::event_profiling;
  sycl::queue q{{sycl::property::queue::in_order{}, sycl::property::queue::enable_profiling{}}};
  int *flag = sycl::malloc_device<int>(1, q);
  uint64_t first_end = 0;
  for (int round = 0; round < 2; round++) {
    sleep(10 * round);
    auto event = q.single_task([=] { *flag = 1; });
    uint64_t start = event.get_profiling_info<times::command_start>(), end = event.get_profiling_info<times::command_end>();
    CHECK(event.get_profiling_info<times::command_submit>() <= start && start < end && end - start < 1'000'000);
    CHECK(round == 0 || (start - first_end > 10'000'000'000 && start - first_end < 10'100'000'000));
    first_end = end;
  }
}

// Runs `work` eleven times. After the first, neither the process nor the device may grow by much.
template <class Work> static void stays_level(const char *what, sycl::queue &q, Work work) {
  auto usage = [&] {
    q.wait();
    long pages, resident;
    size_t free, total;
    std::ifstream("/proc/self/statm") >> pages >> resident;
    CHECK(!cuMemGetInfo(&free, &total));
    return std::pair<long, long>{resident * sysconf(_SC_PAGESIZE) >> 10, (total - free) >> 10};
  };
  work();
  auto [host, device] = usage();
  for (int round = 0; round < 10; round++) work();
  auto [later_host, later_device] = usage();
  std::printf("%s: host %+ld KiB, device %+ld KiB; ", what, later_host - host, later_device - device);
  CHECK(later_host - host < 16 << 10 && later_device - device < 64 << 10);
}

static void level_memory() {
  sycl::queue q;
  int *count = sycl::malloc_device<int>(1, q);
  auto touch = [&] { return q.single_task([=] { *count = 1; }); };
  touch().wait();
  std::mt19937 random;
  stays_level("1,000,000 allocations", q, [&] {
    std::vector<void *> live(64);
    for (int i = 0; i < 100'000; i++) {
      void *&slot = live[random() % live.size()];
      auto kind = i % 16 ? sycl::usm::alloc::device : sycl::usm::alloc::host;
      sycl::free(slot, q), slot = sycl::malloc(1 + random() % (2 << random() % 16), q, kind);
    }
    for (void *memory : live) sycl::free(memory, q);
  });
  stays_level("10,000 graphs", q, [&] {
    for (int i = 0; i < 1000; i++) {
      ext::command_graph graph{q};
      graph.begin_recording(q), touch(), touch(), graph.end_recording();
      q.ext_oneapi_graph(graph.finalize()).wait();
    }
  });
  stays_level("10,000,000 launches", q, [&] {
    sycl::event held;
    for (int i = 0; i < 1'000'000; i++) i % 2 ? held = touch() : touch();
  });
}

int main(int argc, char **argv) {
  const std::map<std::string, void (*)()> checks = {
      {"cublas_in_a_host_task", [] { cublas(false); }},
      {"cublas_in_a_native_command", [] { cublas(true); }},
      {"fault", fault},
      {"fills", fills<2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 33, 128, 511, 512, 600>},
      {"ipc", ipc},
      {"level_memory", level_memory},
      {"pageable_copies", pageable_copies},
      {"root_barrier", root_barrier},
      {"siblings", siblings},
      {"timestamps", timestamps},
  };
  if (argc < 2)
    for (auto &check : checks) std::puts(check.first.c_str());
  else if (!std::strcmp(argv[1], "--other-rank"))
    other_rank();
  else
    checks.at(argv[1])();
}
