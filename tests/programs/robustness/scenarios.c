// Typical programs, which check their results, try a failed call once more, and release all they made.
//
//   scenarios NAME once            runs one, and prints "done", "recovered" or "no device"
//   scenarios NAME lose            the same, or "lost" if the device is
//   scenarios NAME sweep MOCK  runs one again and again, with that driver's next call failed each time
#include <dlfcn.h>

#include "../../../examples/c/split.h"
#include "lender.h"
#include "rig.h"

// Large enough for staged copies and copy engines.
enum { WORDS = 1 << 18, BYTES = WORDS * sizeof(uint32_t) };
static uint32_t source[WORDS], found[WORDS];

// It differs from one run to the next, so that what an earlier run left behind is a wrong answer.
static uint32_t base;

static const ur_rect_offset_t origin;

static void start(void) {}

static void usm(void) {
  ur_queue_handle_t queue = new_queue(0);
  uint32_t *here = new_words(UR_USM_TYPE_DEVICE, WORDS), *pinned = new_words(UR_USM_TYPE_HOST, ITEMS);
  uint32_t *shared = new_words(UR_USM_TYPE_SHARED, ITEMS);
  TRY(urEnqueueUSMMemcpy(queue, false, here, source, BYTES, NO_EVENTS));
  TRY(urEnqueueUSMFill(queue, here, 12, source + 1, 48, NO_EVENTS));
  TRY(urEnqueueUSMFill(queue, shared, 1, "\7", ITEMS * sizeof *shared, NO_EVENTS));
  TRY(urEnqueueUSMPrefetch(queue, shared, ITEMS * sizeof *shared, 0, NO_EVENTS));
  TRY(urEnqueueUSMMemcpy2D(queue, false, pinned, 8, here, 12, 8, 2, NO_EVENTS));
  TRY(urEnqueueUSMMemcpy(queue, false, found, here, BYTES, NO_EVENTS));
  TRY(urQueueFinish(queue));
  REQUIRE(found[11] == base + 3 && memcmp(found + 12, source + 12, BYTES - 48) == 0);
  REQUIRE(pinned[2] == base + 1 && shared[LAST] == 0x07070707);
}

// Memory is freed under work that uses it, and asked for again.
static void pools(void) {
  ur_queue_handle_t queue = new_queue(0);
  for (uint32_t turn = 0; turn < 2; turn++) {
    const size_t mark = owned_count;
    TRY(urEnqueueUSMFill(queue, new_words(UR_USM_TYPE_DEVICE, WORDS), sizeof turn, &turn, BYTES, NO_EVENTS));
    release_down_to(mark);
  }
  void *memory;
  TRY(urEnqueueUSMDeviceAllocExp(queue, NULL, BYTES, NULL, 0, NULL, &memory, NULL));
  TRY(urEnqueueUSMFill(queue, memory, sizeof base, &base, BYTES, NO_EVENTS));
  TRY(urEnqueueUSMMemcpy(queue, false, found, memory, sizeof base, NO_EVENTS));
  TRY(urEnqueueUSMFreeExp(queue, NULL, memory, NO_EVENTS));
  TRY(urQueueFinish(queue));
  REQUIRE(found[0] == base);
}

static void buffers(void) {
  ur_queue_handle_t queue = new_queue(0);
  const ur_buffer_properties_t contents = {UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, NULL, source};
  const ur_mem_flags_t flags = UR_MEM_FLAG_READ_WRITE | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER;
  const ur_buffer_region_t region = {UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, 4096, 4096};
  ur_mem_handle_t first, part, second = new_buffer(4096);
  MAKE(urMemRelease, first, urMemBufferCreate(context, flags, 8192, &contents, &first));
  MAKE(urMemRelease, part,
       urMemBufferPartition(first, UR_MEM_FLAG_READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION, &region, &part));
  TRY(urEnqueueMemBufferCopy(queue, part, second, 0, 0, 4096, NO_EVENTS));
  TRY(urEnqueueMemBufferFill(queue, second, &base, sizeof base, 4, 4, NO_EVENTS));
  TRY(urEnqueueMemBufferWrite(queue, second, false, 8, 4, source + 5, NO_EVENTS));
  uint32_t *map;
  TRY(urEnqueueMemBufferMap(queue, second, true, UR_MAP_FLAG_READ | UR_MAP_FLAG_WRITE, 0, 64, NO_EVENTS, (void **)&map));
  REQUIRE(map[0] == base + 1024 && map[1] == base && map[2] == base + 5);
  map[3] = base + 9;
  TRY(urEnqueueMemUnmap(queue, second, map, NO_EVENTS));
  TRY(urEnqueueMemBufferReadRect(queue, second, true, origin, origin, (ur_rect_region_t){4, 2, 1}, 12, 0, 4, 0, found,
                                 NO_EVENTS));
  REQUIRE(found[0] == base + 1024 && found[1] == base + 9);
}

// A small program, because each run builds it.
static void programs(void) {
  ur_program_handle_t program = new_program("globals");
  TRY(urProgramBuild(context, program, NULL));
  ur_kernel_handle_t kernel;
  MAKE(urKernelRelease, kernel, urKernelCreate(program, "_ZTS11AddToGlobal", &kernel));
  size_t size, largest_group;
  TRY(urProgramGetInfo(program, UR_PROGRAM_INFO_BINARY_SIZES, sizeof size, &size, NULL));
  TRY(urKernelGetGroupInfo(kernel, device, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE, sizeof size, &largest_group, NULL));
  REQUIRE(size > 0 && largest_group > 0);
}

static void launches(void) {
  ur_queue_handle_t queue = new_queue(0);
  uint32_t *out = new_words(UR_USM_TYPE_DEVICE, 2 * ITEMS);
  aim_iota(out, base);
  ur_event_handle_t first = launch_with_event(queue);
  TRY(urEnqueueKernelLaunch(queue, iota, 1, &items, &items, NULL, 0, NULL, NO_EVENTS));
  TRY(urEventWait(1, &first));
  REQUIRE(read_word(queue, out + LAST) == base + LAST && read_word(queue, out + ITEMS) == base + ITEMS);

  ur_mem_handle_t buffer = new_buffer(ITEMS * sizeof *out);
  const ur_kernel_launch_property_t together = {UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, {.cooperative = 1}};
  TRY(urKernelSetArgMemObj(iota, 0, NULL, buffer));
  TRY(urEnqueueKernelLaunch(queue, iota, 1, NULL, &items, &items, 1, &together, NO_EVENTS));
  TRY(urEnqueueMemBufferRead(queue, buffer, true, 0, ITEMS * sizeof *out, found, NO_EVENTS));
  REQUIRE(found[LAST] == base + LAST);
  aim_iota(NULL, 0);
}

// A launch that is held back may fail after its call has returned. The wait must then say so.
static void bursts(void) {
  // A graph is built once runs have grown to 16 launches, and the next such run updates it.
  enum { LAUNCHES = 72, MIDDLE = 48 };
  ur_queue_handle_t first = new_queue(0), second = new_queue(0);
  uint32_t *out = new_words(UR_USM_TYPE_HOST, LAUNCHES * ITEMS);
  ur_result_t waited;
  do {
    memset(out, 0, LAUNCHES * ITEMS * sizeof *out);
    ur_event_handle_t middle = NULL;
    for (int i = 0; i < LAUNCHES; i++) {
      aim_iota(out + i * ITEMS, base + i);
      if (i == MIDDLE)
        middle = launch_with_event(first);
      else if (i == LAUNCHES - 1)
        TRY(urEnqueueKernelLaunch(second, iota, 1, NULL, &items, &items, 0, NULL, 1, &middle, NULL));
      else
        TRY(launch(first, NULL));
    }
    waited = urQueueFinish(first);
    if (waited == UR_RESULT_SUCCESS)
      waited = urQueueFinish(second);
  } while (must_retry(waited, __LINE__, "urQueueFinish"));
  for (int i = 0; i < LAUNCHES; i++)
    REQUIRE(out[i * ITEMS + LAST] == base + i + LAST);
}

static void add_one(void *word) { ++*(uint32_t *)word; }

static void queues(void) {
  ur_queue_handle_t ordered = new_queue(0), unordered = new_queue(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  uint32_t *first = new_words(UR_USM_TYPE_DEVICE, ITEMS), *second = new_words(UR_USM_TYPE_DEVICE, ITEMS);
  uint32_t *pinned = new_words(UR_USM_TYPE_HOST, 2);
  aim_iota(first, base);
  ur_event_handle_t written = launch_with_event(ordered), all;
  TRY(urEnqueueUSMMemcpy(unordered, false, second, first, ITEMS * sizeof *first, 1, &written, NULL));
  TRY(urEnqueueEventsWaitWithBarrier(unordered, NO_EVENTS));
  TRY(urEnqueueUSMMemcpy(unordered, false, pinned, second, sizeof *pinned, NO_EVENTS));
  TRY(urEnqueueUSMMemcpy(unordered, false, pinned + 1, second + LAST, sizeof *pinned, NO_EVENTS));
  MAKE(urEventRelease, all, urEnqueueEventsWait(unordered, 0, NULL, &all));
  TRY(ferruleEnqueueHostTask(ordered, add_one, pinned, 1, &all, NULL));
  TRY(urQueueFlush(unordered));
  TRY(urQueueFinish(ordered));
  REQUIRE(pinned[0] == base + 1 && pinned[1] == base + LAST);
}

static void profiling(void) {
  ur_queue_handle_t queue = new_queue(UR_QUEUE_FLAG_PROFILING_ENABLE);
  aim_iota(new_words(UR_USM_TYPE_DEVICE, ITEMS), base);
  ur_event_handle_t launched = launch_with_event(queue), stamp;
  MAKE(urEventRelease, stamp, urEnqueueTimestampRecordingExp(queue, false, 0, NULL, &stamp));
  REQUIRE(times_of(launched).end <= times_of(stamp).end);
  uint64_t on_device, on_host;
  TRY(urDeviceGetGlobalTimestamps(device, &on_device, &on_host));
}

static void ask_for_the_stream(ur_queue_handle_t queue, void *unused) {
  ur_native_handle_t stream;
  (void)unused;
  TRY(urQueueGetNativeHandle(queue, NULL, &stream));
}

// Independent commands each take a stream of their own.
static void overlap(void) {
  ur_queue_handle_t queue = new_queue(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  uint32_t *words = new_words(UR_USM_TYPE_HOST, ITEMS);
  for (size_t i = 0; i < 10; i++)
    TRY(urEnqueueUSMFill(queue, words + i, sizeof base, source + i, sizeof base, NO_EVENTS));
  TRY(urEnqueueNativeCommandExp(queue, ask_for_the_stream, NULL, 0, NULL, NULL, NO_EVENTS));
  TRY(urQueueFinish(queue));
  REQUIRE(memcmp(words, source, 10 * sizeof base) == 0);
}

// A copy to ordinary memory splits the graph, and an update changes its second part.
static void graph_updates(void) {
  const ur_exp_command_buffer_desc_t desc = {UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC, .isUpdatable = true, .isInOrder = true};
  ur_queue_handle_t queue = new_queue(0);
  uint32_t *out = new_words(UR_USM_TYPE_DEVICE, ITEMS), later = base + 1;
  ur_exp_command_buffer_handle_t graph;
  ur_exp_command_buffer_command_handle_t launch;
  aim_iota(out, 0);
  MAKE(urCommandBufferReleaseExp, graph, urCommandBufferCreateExp(context, device, &desc, &graph));
  TRY(urCommandBufferAppendUSMFillExp(graph, out, &base, sizeof base, sizeof base, 0, NULL, 0, NULL, NULL, NULL, NULL));
  TRY(urCommandBufferAppendUSMMemcpyExp(graph, found, out, sizeof base, 0, NULL, 0, NULL, NULL, NULL, NULL));
  TRY(urCommandBufferAppendKernelLaunchExp(graph, iota, 1, NULL, &items, &items, 0, NULL, 0, NULL, 0, NULL, NULL, NULL, &launch));
  TRY(urCommandBufferFinalizeExp(graph));
  const ur_exp_command_buffer_update_value_arg_desc_t argument = {
      UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC, .argIndex = 1, .argSize = 4, .pNewValueArg = &later};
  const ur_exp_command_buffer_update_kernel_launch_desc_t update = {
      UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_KERNEL_LAUNCH_DESC, .hCommand = launch, .numNewValueArgs = 1,
      .newWorkDim = 1, .pNewValueArgList = &argument};
  TRY(urCommandBufferUpdateKernelLaunchExp(graph, 1, &update));
  TRY(urEnqueueCommandBufferExp(queue, graph, NO_EVENTS));
  REQUIRE(read_word(queue, out) == later && found[0] == base);
}

static void graphs(void) {
  ur_queue_handle_t queue = new_queue(0);
  uint32_t *out = new_words(UR_USM_TYPE_DEVICE, ITEMS), *pinned = new_words(UR_USM_TYPE_HOST, ITEMS);
  ur_exp_command_buffer_handle_t with_copy = new_graph(out, base, pinned), alone = new_graph(out, base + 1, NULL);
  TRY(urEnqueueCommandBufferExp(queue, with_copy, NO_EVENTS));
  TRY(urEnqueueCommandBufferExp(queue, alone, NO_EVENTS));
  TRY(urEnqueueCommandBufferExp(queue, alone, NO_EVENTS));
  REQUIRE(read_word(queue, out) == base + 1 && pinned[LAST] == base + LAST);
}

enum { IMAGE_BYTES = 4 * 4 * 16 };
static const ur_image_format_t format = {UR_IMAGE_CHANNEL_ORDER_RGBA, UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32};
static const ur_image_desc_t desc = {UR_STRUCTURE_TYPE_IMAGE_DESC, NULL, UR_MEM_TYPE_IMAGE2D, .width = 4, .height = 4};
static const ur_sampler_desc_t nearest = {.stype = UR_STRUCTURE_TYPE_SAMPLER_DESC};
static const ur_rect_region_t whole = {4, 4, 1};

static void images(void) {
  ur_queue_handle_t queue = new_queue(0);
  ur_mem_handle_t first, second;
  ur_sampler_handle_t sampler;
  MAKE(urMemRelease, first, urMemImageCreate(context, UR_MEM_FLAG_READ_WRITE, &format, &desc, NULL, &first));
  MAKE(urMemRelease, second, urMemImageCreate(context, UR_MEM_FLAG_READ_WRITE, &format, &desc, NULL, &second));
  MAKE(urSamplerRelease, sampler, urSamplerCreate(context, &nearest, &sampler));
  TRY(urEnqueueMemImageWrite(queue, first, false, origin, whole, 0, 0, source, NO_EVENTS));
  TRY(urEnqueueMemImageCopy(queue, first, second, origin, origin, whole, NO_EVENTS));
  TRY(urEnqueueMemImageRead(queue, second, true, origin, whole, 0, 0, found, NO_EVENTS));
  REQUIRE(memcmp(found, source, IMAGE_BYTES) == 0);
}

static void bindless(void) {
  ur_queue_handle_t queue = new_queue(0);
  ur_exp_image_mem_native_handle_t memory;
  ur_exp_image_native_handle_t plain, sampled;
  ur_exp_image_copy_region_t region = {UR_STRUCTURE_TYPE_EXP_IMAGE_COPY_REGION, NULL, origin, origin, whole};
  TRY(urBindlessImagesImageAllocateExp(context, device, &format, &desc, &memory));
  TRY(urBindlessImagesUnsampledImageCreateExp(context, device, memory, &format, &desc, &plain));
  TRY(urBindlessImagesSampledImageCreateExp(context, device, memory, &format, &desc, &nearest, &sampled));
  TRY(urBindlessImagesImageCopyExp(queue, source, (void *)memory, &desc, &desc, &format, &format, &region,
                                   UR_EXP_IMAGE_COPY_FLAG_HOST_TO_DEVICE, NO_EVENTS));
  TRY(urBindlessImagesImageCopyExp(queue, (void *)memory, found, &desc, &desc, &format, &format, &region,
                                   UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_HOST, NO_EVENTS));
  TRY(urQueueFinish(queue));
  REQUIRE(memcmp(found, source, IMAGE_BYTES) == 0);
  urBindlessImagesSampledImageHandleDestroyExp(context, device, sampled);
  urBindlessImagesUnsampledImageHandleDestroyExp(context, device, plain);
  urBindlessImagesImageFreeExp(context, device, memory);
}

// A buffer follows its users from one device to the other, and back.
static void two_devices(void) {
  ur_platform_handle_t platform;
  ur_device_handle_t both[2] = {0};
  ur_queue_handle_t here, there;
  ur_event_handle_t written, filled;
  INFO(device, UR_DEVICE_INFO_PLATFORM, platform);
  TRY(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 2, both, NULL));
  MAKE(urContextRelease, context, urContextCreate(2, both, NULL, &context));
  MAKE(urQueueRelease, here, urQueueCreate(context, both[0], NULL, &here));
  MAKE(urQueueRelease, there, urQueueCreate(context, both[1], NULL, &there));
  ur_mem_handle_t buffer = new_buffer(64);
  MAKE(urEventRelease, written, urEnqueueMemBufferWrite(here, buffer, false, 0, 64, source, 0, NULL, &written));
  MAKE(urEventRelease, filled, urEnqueueMemBufferFill(there, buffer, &base, 4, 4, 4, 1, &written, &filled));
  TRY(urEnqueueMemBufferRead(here, buffer, true, 0, 64, found, 1, &filled, NULL));
  REQUIRE(found[1] == base && found[LAST] == base + LAST);
}

static size_t page;
static ur_result_t free_page(void *range) { return urVirtualMemFree(context, range, page); }
static ur_result_t unmap_page(void *range) { return urVirtualMemUnmap(context, range, page); }

static void virtual_memory(void) {
  ur_queue_handle_t queue = new_queue(0);
  ur_physical_mem_handle_t physical;
  void *range;
  TRY(urVirtualMemGranularityGetInfo(context, device, 1, UR_VIRTUAL_MEM_GRANULARITY_INFO_RECOMMENDED, sizeof page,
                                     &page, NULL));
  MAKE(urPhysicalMemRelease, physical, urPhysicalMemCreate(context, device, page, NULL, &physical));
  MAKE(free_page, range, urVirtualMemReserve(context, NULL, page, &range));
  MAKE(unmap_page, range, urVirtualMemMap(context, range, page, physical, 0, UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE));
  TRY(urEnqueueUSMFill(queue, range, sizeof base, &base, 64, NO_EVENTS));
  REQUIRE(read_word(queue, range) == base);
}

static void sharing(void) {
  static loan_t loan;
  static FILE *lender;
  lender = lender ? lender : borrow(&loan);
  ur_queue_handle_t queue = new_queue(0);
  ferrule_ipc_handle_t own_handle;
  void *theirs, *ours;
  TRY(ferruleIpcGetHandle(context, new_words(UR_USM_TYPE_DEVICE, ITEMS), &own_handle));
  TRY(ferruleIpcOpenHandle(context, device, &own_handle, &ours));
  TRY(ferruleIpcOpenHandle(context, device, &loan.inner, &theirs));
  TRY(ferruleRegisterHostMemory(context, found, BYTES, 0));
  TRY(urEnqueueUSMMemcpy(queue, false, ours, theirs, sizeof base, NO_EVENTS));
  TRY(urEnqueueUSMMemcpy(queue, false, found, ours, sizeof base, NO_EVENTS));
  TRY(urQueueFinish(queue));
  REQUIRE(found[0] == LENT + 1);
  found[0] = 0;
  ferruleUnregisterHostMemory(context, found);
  ferruleIpcCloseHandle(context, theirs);
}

static void partitions(void) {
  ur_device_handle_t root = device, parts[MAX_PARTS];
  uint32_t count = split(root, parts);
  // `split` takes a failed partition for a device that has no parts.
  if (count == 0 && failures_allowed-- > 0)
    count = split(root, parts);
  REQUIRE(count > 0);
  for (uint32_t part = 0; part < count; part++)
    own((release_t *)urDeviceRelease, parts[part]);
  device = parts[count - 1];
  open_context();
  ur_queue_handle_t queue = new_queue(0);
  uint32_t *word = new_words(UR_USM_TYPE_DEVICE, 1);
  device = root;
  TRY(urEnqueueUSMFill(queue, word, sizeof base, &base, sizeof base, NO_EVENTS));
  REQUIRE(read_word(queue, word) == base);
}

// What is made before a scenario. A sweep builds Iota only once, and so keeps its context.
typedef enum { NOTHING, CONTEXT, KERNEL } needs_t;
static const struct scenario {
  const char *name;
  void (*run)(void);
  needs_t needs;
} scenarios[] = {
    {"start", start, NOTHING},
    {"usm", usm, CONTEXT},
    {"pools", pools, CONTEXT},
    {"buffers", buffers, CONTEXT},
    {"programs", programs, CONTEXT},
    {"launches", launches, KERNEL},
    {"bursts", bursts, KERNEL},
    {"queues", queues, KERNEL},
    {"profiling", profiling, KERNEL},
    {"overlap", overlap, CONTEXT},
    {"graph_updates", graph_updates, KERNEL},
    {"graphs", graphs, KERNEL},
    {"images", images, CONTEXT},
    {"bindless", bindless, CONTEXT},
    {"two_devices", two_devices, NOTHING},
    {"virtual_memory", virtual_memory, CONTEXT},
    {"sharing", sharing, CONTEXT},
    {"partitions", partitions, NOTHING},
}, *scenario;

static void prepare(void) {
  if (scenario->needs == KERNEL)
    open_context(), build_iota();
}

static void run(void) {
  const size_t mark = owned_count;
  base += 1000;
  for (uint32_t i = 0; i < WORDS; i++)
    source[i] = base + i;
  if (scenario->needs == CONTEXT)
    open_context();
  scenario->run();
  release_down_to(mark);
}

static void sweep(const char *mock) {
  REQUIRE(find_device());
  void *driver = dlopen(mock, RTLD_NOW | RTLD_NOLOAD);
  bool (*fail_in)(uint64_t) = driver ? dlsym(driver, "mock_fail_in") : NULL;
  REQUIRE(fail_in);
  prepare();
  for (uint64_t call = 1;; call++) {
    failures_allowed = 1;
    fail_in(call);
    run();
    if (!fail_in(0))
      return;
    puts(failures_allowed ? "done" : "recovered"), fflush(stdout);
  }
}

static const char *once(bool may_lose) {
  static jmp_buf lost;
  failures_allowed = !may_lose;
  if_lost = may_lose ? &lost : NULL;
  if (setjmp(lost))
    return "lost";
  if (!find_device())
    return "no device";
  prepare();
  run();
  return may_lose || failures_allowed ? "done" : "recovered";
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "lend") == 0)
    return lend();
  for (size_t i = 0; i < COUNT(scenarios); i++)
    if (argc > 2 && strcmp(argv[1], scenarios[i].name) == 0)
      scenario = &scenarios[i];
  REQUIRE(scenario);
  if (strcmp(argv[2], "sweep") == 0)
    sweep(argv[3]);
  else
    puts(once(strcmp(argv[2], "lose") == 0));
  release_down_to(0);
  CHECK(urLoaderTearDown());
}
