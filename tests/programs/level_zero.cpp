// What is particular to Level Zero, seen from SYCL. Usage: level_zero CHECK...
#include <chrono>
#include <cstdio>
#include <level_zero/ze_api.h>
#include <map>
#include <numeric>
#include <sycl/ext/oneapi/backend/level_zero.hpp>
#include <sycl/sycl.hpp>
#include <thread>

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::exit(1)))
#define ZE(call) REQUIRE((call) == ZE_RESULT_SUCCESS)

namespace exp_ = sycl::ext::oneapi::experimental;
namespace info = sycl::info;
using Kind = info::partition_property;
using Count = exp_::info::kernel_queue_specific::max_num_work_groups;
using sycl::ext::oneapi::level_zero::ownership;
constexpr auto ZERO = sycl::backend::ext_oneapi_level_zero;
const sycl::property_list IN_ORDER{sycl::property::queue::in_order()};

struct Add {
  int *data;
  int amount;
  void operator()(sycl::nd_item<1> item) const { data[item.get_global_id(0)] += amount; }
};

sycl::event add(sycl::queue &queue, int *data, size_t count, int amount, std::vector<sycl::event> after = {}) {
  return queue.parallel_for(sycl::nd_range<1>(count, std::min<size_t>(count, 64)), after, Add{data, amount});
}

void run_one_kernel(sycl::queue queue) {
  int *value = sycl::malloc_shared<int>(1, queue);
  *value = 40;
  add(queue, value, 1, 2).wait();
  REQUIRE(*value == 42);
  sycl::free(value, queue);
}

const char *name(Kind kind) {
  return kind == Kind::ext_intel_partition_by_cslice  ? "cslice"
         : kind == Kind::partition_by_affinity_domain ? "affinity"
                                                      : "other";
}

std::vector<sycl::device> split(const sycl::device &device, Kind kind) {
  if (kind == Kind::ext_intel_partition_by_cslice)
    return device.create_sub_devices<Kind::ext_intel_partition_by_cslice>();
  return device.create_sub_devices<Kind::partition_by_affinity_domain>(
      info::partition_affinity_domain::next_partitionable);
}

int engines(const sycl::device &device) {
  return device.get_info<sycl::ext::intel::info::device::max_compute_queue_indices>();
}

void print(const sycl::device &device) {
  if (Kind made_by = device.get_info<info::device::partition_type_property>(); made_by != Kind::no_partition)
    std::printf("%s:", name(made_by));
  std::printf("%u/%d", device.get_info<info::device::max_compute_units>(), engines(device));
  for (Kind kind : device.get_info<info::device::partition_properties>()) {
    std::printf(" %s[", name(kind));
    const char *gap = "";
    for (const sycl::device &part : split(device, kind)) {
      REQUIRE(part.get_info<info::device::parent_device>() == device);
      std::printf("%s", std::exchange(gap, " "));
      print(part);
    }
    std::printf("]");
  }
}

void tree() {
  for (const sycl::device &device : sycl::device::get_devices()) {
    print(device);
    if (device.has(sycl::aspect::ext_oneapi_is_component)) {
      sycl::device card = device.get_info<exp_::info::device::composite_device>();
      auto tiles = card.get_info<exp_::info::device::component_devices>();
      std::printf(" is %td of %zu in %u", std::find(tiles.begin(), tiles.end(), device) - tiles.begin(),
                  tiles.size(), card.get_info<info::device::max_compute_units>());
    }
    std::printf("\n");
  }
}

// Runs a kernel on a device and then on each of its parts, all in the one context.
void run_on_parts(const sycl::context &context, const sycl::device &device) {
  run_one_kernel(sycl::queue(context, device));
  for (Kind kind : device.get_info<info::device::partition_properties>())
    for (const sycl::device &part : split(device, kind))
      run_on_parts(context, part);
}

void parts() {
  for (const sycl::device &device : sycl::device::get_devices())
    run_on_parts(sycl::context(device), device);
}

void composite() {
  sycl::device card = exp_::get_composite_devices().at(0);
  run_one_kernel(sycl::queue(sycl::context(card), card));
}

void queue_index() {
  sycl::device device;
  for (int index = engines(device) - 1; index >= 0; index--)
    run_one_kernel(sycl::queue(device, {sycl::ext::intel::property::queue::compute_index(index)}));
}

// Prints the cooperative counts of a card, its first tile and that tile's first slice, by local memory.
void cooperative_counts() {
  sycl::device device;
  sycl::context context(device);
  while (true) {
    sycl::queue queue(context, device);
    auto bundle = sycl::get_kernel_bundle<Add, sycl::bundle_state::executable>(context, {device});
    for (size_t bytes : {0, 3000, 16384})
      std::printf("%zu ", size_t(bundle.get_kernel<Add>().ext_oneapi_get_info<Count>(queue, sycl::range<1>(32), bytes)));
    auto kinds = device.get_info<info::device::partition_properties>();
    if (kinds.empty())
      break;
    device = split(device, kinds[0]).at(0);
  }
}

// An offset past the driver's 32 bits is refused, and the queue goes on.
void far_offset() {
  sycl::queue queue;
  try {
    queue.parallel_for(sycl::nd_range<1>(1, 1, size_t(1) << 32), Add{nullptr, 0});
  } catch (const sycl::exception &) {
    std::printf("refused");
  }
  run_one_kernel(queue);
}

// Uploads, computes and downloads. Large transfers take the copy engine, and must still keep their order.
void transfers() {
  constexpr size_t count = 1 << 18;
  for (bool in_order : {true, false}) {
    sycl::queue queue(in_order ? IN_ORDER : sycl::property_list{});
    int *data = sycl::malloc_device<int>(count, queue);
    for (int round = 0; round < 3; round++) {
      std::vector<int> up(count, round), down(count);
      queue.copy(up.data(), data, count);
      if (!in_order)
        queue.ext_oneapi_submit_barrier();
      add(queue, data, count, 7);
      if (!in_order)
        queue.ext_oneapi_submit_barrier();
      queue.copy(data, down.data(), count);
      queue.wait();
      REQUIRE(down == std::vector<int>(count, round + 7));
    }
    sycl::free(data, queue);
  }
}

void between_cards() {
  auto devices = sycl::device::get_devices();
  sycl::context context(devices);
  sycl::queue first(context, devices.at(0), IN_ORDER), second(context, devices.at(1), IN_ORDER);
  int *here = sycl::malloc_device<int>(64, first), *there = sycl::malloc_device<int>(64, second), result[64];
  first.fill(here, 1, 64);
  sycl::event sent = first.copy(here, there, 64);
  sycl::event added = add(second, there, 64, 10, {sent});
  first.copy(there, result, 64, added).wait();
  REQUIRE(std::accumulate(result, result + 64, 0) == 64 * 11);
  sycl::free(here, context), sycl::free(there, context);

  sycl::buffer<int> buffer(1);
  for (sycl::queue *queue : {&first, &second, &first})
    queue->submit([&, is_new = std::exchange(result[0], 0) != 0](sycl::handler &handler) {
      sycl::accessor value(buffer, handler);
      handler.single_task([=] { value[0] = is_new ? 1 : value[0] + 1; });
    });
  REQUIRE(sycl::host_accessor(buffer)[0] == 3);
}

// Threads launch one kernel, each with its own arguments, group size and offset.
void shared_kernel() {
  sycl::queue shared;
  std::vector<std::thread> threads;
  for (size_t id = 0; id < 4; id++)
    threads.emplace_back([&shared, id] {
      sycl::queue queue(shared.get_context(), shared.get_device(), IN_ORDER);
      int *data = sycl::malloc_shared<int>(64, queue);
      std::fill_n(data, 64, 0);
      for (int round = 0; round < 200; round++)
        queue.parallel_for(sycl::nd_range<1>(16, size_t(1) << id, 16 * id), Add{data, int(id) + 1});
      queue.wait();
      for (size_t i = 0; i < 64; i++)
        REQUIRE(data[i] == (i / 16 == id ? 200 * int(id + 1) : 0));
      sycl::free(data, queue);
    });
  for (std::thread &thread : threads)
    thread.join();
}

// Each pause must show in the device's times, however often its counters wrap meanwhile.
void timestamps() {
  using namespace std::chrono;
  sycl::queue queue({sycl::property::queue::enable_profiling()});
  run_one_kernel(queue);
  int *value = sycl::malloc_shared<int>(1, queue);
  uint64_t last_end = 0;
  for (int round = 0; round < 3; round++) {
    sycl::event event = add(queue, value, 1, 1);
    event.wait();
    uint64_t submit = event.get_profiling_info<info::event_profiling::command_submit>();
    uint64_t start = event.get_profiling_info<info::event_profiling::command_start>();
    uint64_t end = event.get_profiling_info<info::event_profiling::command_end>();
    REQUIRE(submit <= start && start < end);
    REQUIRE(round == 0 || start >= last_end + 900'000'000);
    last_end = end;
    if (round < 2)
      std::this_thread::sleep_for(milliseconds(1000));
  }
  sycl::free(value, queue);
}

void run_graph_three_times(bool waits) {
  sycl::queue queue(IN_ORDER);
  int *data = sycl::malloc_device<int>(64, queue), *result = sycl::malloc_host<int>(64, queue);
  queue.memset(data, 0, 64 * sizeof(int));
  exp_::command_graph graph(queue);
  graph.begin_recording(queue);
  add(queue, data, 64, 1), add(queue, data, 64, 2);
  queue.copy(data, result, 64);
  graph.end_recording();
  auto executable = graph.finalize();
  for (int round = 0; round < 3; round++) {
    queue.ext_oneapi_graph(executable);
    if (waits)
      queue.wait();
  }
  queue.wait();
  REQUIRE(result[63] == 9);
  sycl::free(data, queue), sycl::free(result, queue);
}

void graph() { run_graph_three_times(false); }
void graph_with_waits() { run_graph_three_times(true); }

// The program appends to a SYCL queue's own list, between two kernels.
void exported_list() {
  sycl::queue queue(IN_ORDER);
  int *data = sycl::malloc_shared<int>(2, queue);
  data[0] = 1;
  add(queue, data, 1, 1);
  queue.submit([&](sycl::handler &handler) {
    handler.ext_codeplay_enqueue_native_command([=](sycl::interop_handle) {
      ZE(zeCommandListAppendMemoryCopy(std::get<ze_command_list_handle_t>(sycl::get_native<ZERO>(queue)),
                                       data + 1, data, sizeof(int), nullptr, 0, nullptr));
    });
  });
  add(queue, data + 1, 1, 10).wait();
  REQUIRE(data[1] == 12);
  sycl::free(data, queue);
}

// The program makes every object itself, and gives it to SYCL.
void import_into(ze_context_handle_t ze_context, const sycl::device &device) {
  ze_device_handle_t ze_device = sycl::get_native<ZERO>(device);
  REQUIRE(sycl::make_device<ZERO>(ze_device) == device);
  sycl::context context = sycl::make_context<ZERO>({ze_context, {device}, ownership::keep});

  ze_command_queue_desc_t queue_desc{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
  ze_command_queue_handle_t ze_queue;
  ze_command_list_handle_t ze_list;
  ZE(zeCommandQueueCreate(ze_context, ze_device, &queue_desc, &ze_queue));
  ZE(zeCommandListCreateImmediate(ze_context, ze_device, &queue_desc, &ze_list));
  sycl::queue on_queue = sycl::make_queue<ZERO>({ze_queue, device, ownership::transfer, IN_ORDER}, context);
  sycl::queue on_list = sycl::make_queue<ZERO>({ze_list, device, ownership::transfer, IN_ORDER}, context);
  REQUIRE(std::get<ze_command_queue_handle_t>(sycl::get_native<ZERO>(on_queue)) == ze_queue);

  ze_host_mem_alloc_desc_t memory_desc{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  int *value;
  ZE(zeMemAllocHost(ze_context, &memory_desc, sizeof(int), 0, reinterpret_cast<void **>(&value)));
  REQUIRE(sycl::get_pointer_type(value, context) == sycl::usm::alloc::host);
  on_queue.fill(value, 1, 1);
  sycl::event first = add(on_queue, value, 1, 2);
  sycl::event again = sycl::make_event<ZERO>({sycl::get_native<ZERO>(first), ownership::keep}, context);
  add(on_list, value, 1, 4, {again}).wait();
  REQUIRE(*value == 7);

  // A kernel goes out as a native binary, and comes back as the program's own module.
  auto id = sycl::get_kernel_id<Add>();
  auto built = sycl::get_kernel_bundle<sycl::bundle_state::executable>(context, {id});
  ze_module_handle_t ze_module = sycl::get_native<ZERO>(built).at(0);
  size_t size = 0;
  ZE(zeModuleGetNativeBinary(ze_module, &size, nullptr));
  std::vector<uint8_t> binary(size);
  ZE(zeModuleGetNativeBinary(ze_module, &size, binary.data()));
  ze_module_desc_t module_desc{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, ZE_MODULE_FORMAT_NATIVE, size, binary.data()};
  ZE(zeModuleCreate(ze_context, ze_device, &module_desc, &ze_module, nullptr));
  ze_kernel_desc_t kernel_desc{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, id.get_name()};
  ze_kernel_handle_t ze_kernel;
  ZE(zeKernelCreate(ze_module, &kernel_desc, &ze_kernel));
  auto bundle = sycl::make_kernel_bundle<ZERO, sycl::bundle_state::executable>({ze_module, ownership::transfer}, context);
  sycl::kernel kernel = sycl::make_kernel<ZERO>({bundle, ze_kernel, ownership::transfer}, context);
  on_queue.submit([&](sycl::handler &handler) {
    handler.set_args(value, 8);
    handler.parallel_for(sycl::nd_range<1>(1, 1), kernel);
  });
  on_queue.wait(), on_list.wait();
  REQUIRE(*value == 15);
  ZE(zeMemFree(ze_context, value));
}

void imports() {
  sycl::device device;
  ze_context_desc_t desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  ze_context_handle_t context;
  ZE(zeContextCreate(sycl::get_native<ZERO>(device.get_platform()), &desc, &context));
  import_into(context, device);
  ZE(zeContextDestroy(context));
}

// Prints the error that a launch and a wait end in.
void lost() {
  sycl::queue queue;
  int *value = sycl::malloc_shared<int>(1, queue);
  try {
    add(queue, value, 1, 1).wait_and_throw();
  } catch (const sycl::exception &error) {
    std::printf("%s\n", error.what());
  }
}

int main(int argc, char **argv) {
  const std::map<std::string, void (*)()> checks = {
      {"tree", tree},           {"parts", parts},
      {"composite", composite}, {"queue_index", queue_index},
      {"transfers", transfers}, {"between_cards", between_cards},
      {"graph", graph},         {"shared_kernel", shared_kernel},
      {"imports", imports},     {"exported_list", exported_list},
      {"graph_with_waits", graph_with_waits},
      {"lost", lost},           {"timestamps", timestamps},
      {"far_offset", far_offset}, {"cooperative_counts", cooperative_counts}};
  for (int i = 1; i < argc; i++)
    checks.at(argv[i])();
}
