// Usage: memory CASE. What the runtime keeps of a device's memory, as another library sees it.
// The device has 4 GiB, so its cache may hold about 41 MiB.
#include "engine.h"

static const size_t BUDGET = ((size_t)4096 * MiB) / 100;

static ur_queue_handle_t queue;

static size_t start(void) {
  open_context(), build_kernels();
  queue = new_queue(0);
  return free_on_the_card();
}

static void *new_block(ur_usm_type_t kind, size_t bytes) {
  void *memory;
  TRY(allocate(kind, bytes, &memory));
  return memory;
}

static void *new_in_order(size_t bytes) {
  void *memory;
  TRY(urEnqueueUSMDeviceAllocExp(queue, NULL, bytes, NULL, 0, NULL, &memory, NULL));
  return memory;
}

static ur_usm_type_t kind_of(ur_context_handle_t context, const void *address) {
  ur_usm_type_t kind;
  TRY(urUSMGetMemAllocInfo(context, address, UR_USM_ALLOC_INFO_TYPE, sizeof kind, &kind, NULL));
  return kind;
}

static size_t held_by_eight_contexts(void) {
  const size_t before = start();
  for (int i = 0; i < 8; i++) {
    open_context();
    TRY(urUSMFree(context, new_block(UR_USM_TYPE_DEVICE, 30 * MiB)));
  }
  return before - free_on_the_card();
}

static void one_budget(void) { REQUIRE(held_by_eight_contexts() <= BUDGET); }

// With FERRULE_POOL_LIMIT at 32M.
static void own_budgets(void) {
  REQUIRE(held_by_eight_contexts() == 8 * 30 * MiB);
  const size_t before = free_on_the_card();
  TRY(urUSMFree(context, new_block(UR_USM_TYPE_DEVICE, 20 * MiB)));
  REQUIRE(free_on_the_card() == before + 10 * MiB);
}

// No further call is made. One block is still in use by a kernel when it is freed.
static void expiry(void) {
  const size_t before = start();
  void *pinned = new_block(UR_USM_TYPE_HOST, 4 * MiB), *used = new_block(UR_USM_TYPE_DEVICE, 4 * MiB);
  TRY(urUSMFree(context, new_block(UR_USM_TYPE_DEVICE, 8 * MiB)));
  TRY(urUSMFree(context, pinned));
  aim_iota(used, 0);
  TRY(launch(queue, NULL));
  TRY(urUSMFree(context, used));
  EVENTUALLY(free_on_the_card() == before && !driver_knows(pinned));
}

static void nearly_full(void) {
  start();
  void *block = new_block(UR_USM_TYPE_DEVICE, 8 * MiB), *foreign;
  DRIVER(cuMemAlloc_v2, hipMalloc, &foreign, free_on_the_card() - 100 * MiB);
  TRY(urUSMFree(context, block));
  REQUIRE(!driver_knows(block));
  DRIVER(cuMemFree_v2, hipFree, foreign);
}

static void free_in_order_then_wait(void) {
  const size_t before = start();
  void *block = new_in_order(2048ul * MiB);
  ur_event_handle_t freed;
  aim_iota(block, 0);
  TRY(launch(queue, NULL));
  TRY(urEnqueueUSMFreeExp(queue, NULL, block, 0, NULL, &freed));
  await(freed);
  REQUIRE(free_on_the_card() == before);
}

static void free_in_order_beside_a_kernel(void) {
  const size_t before = start();
  const held_t held = hold(new_queue(0));
  for (int i = 0; i < 3; i++) {
    TRY(urEnqueueUSMFreeExp(queue, NULL, new_in_order(500 * MiB), NO_EVENTS));
    TRY(urQueueFinish(queue));
  }
  let_go(held);
  EVENTUALLY(free_on_the_card() == before);
}

// The host runs far ahead of two busy queues, with scratch memory that grows.
static void scratch(void) {
  const size_t before = start();
  const held_t own = hold(queue), other = hold(new_queue(0));
  for (size_t i = 0; i < 60; i++) {
    void *block = new_in_order(256 * MiB + i * 2 * MiB);
    aim_iota(block, 0);
    TRY(launch(queue, NULL));
    TRY(urEnqueueUSMFreeExp(queue, NULL, block, NO_EVENTS));
  }
  REQUIRE(before - free_on_the_card() <= 1024 * MiB);
  let_go(own), let_go(other);
}

// The test counts the driver's allocations.
static void advice(void) {
  start();
  void *blocks[500];
  for (size_t i = 0; i < COUNT(blocks); i++) {
    blocks[i] = new_block(UR_USM_TYPE_SHARED, 256);
    TRY(urEnqueueUSMAdvise(queue, blocks[i], 256, UR_USM_ADVICE_FLAG_SET_READ_MOSTLY, NULL));
  }
  TRY(urQueueFinish(queue));
  for (size_t i = 0; i < COUNT(blocks); i++)
    TRY(urUSMFree(context, blocks[i]));
  REQUIRE(!driver_knows(blocks[0]));
}

// The device has 16 MiB, and the host 100.
static void larger_than_the_device(void) {
  start();
  void *memory;
  TRY(urUSMFree(context, new_block(UR_USM_TYPE_HOST, 32 * MiB)));
  TRY(urUSMFree(context, new_block(UR_USM_TYPE_SHARED, 32 * MiB)));
  REQUIRE(allocate(UR_USM_TYPE_HOST, 200 * MiB, &memory) == UR_RESULT_ERROR_OUT_OF_HOST_MEMORY);
  REQUIRE(allocate(UR_USM_TYPE_DEVICE, 32 * MiB, &memory) == UR_RESULT_ERROR_INVALID_USM_SIZE);
}

static void other_contexts(void) {
  open_context();
  const ur_context_handle_t first = context;
  const ur_usm_type_t kinds[] = {UR_USM_TYPE_HOST, UR_USM_TYPE_DEVICE, UR_USM_TYPE_SHARED};
  for (size_t i = 0; i < COUNT(kinds); i++) {
    open_context();
    const uint32_t *words = new_words(kinds[i], 64);
    REQUIRE(kind_of(context, words + 1) == kinds[i] && kind_of(first, words + 1) == UR_USM_TYPE_UNKNOWN);
  }
}

// Each allocation must be the driver's own, to the byte, and be gone after its free.
static void under_a_checker(void) {
  start();
  void *block = new_block(UR_USM_TYPE_DEVICE, 100), *base;
  size_t size, offset = 1, groups = 1;
  uint32_t count;
  DRIVER(cuMemGetAddressRange_v2, hipMemGetAddressRange, &base, &size, block);
  REQUIRE(base == block && size == 100);
  aim_iota(block, 0);
  TRY(launch(queue, NULL));
  TRY(urKernelGetInfo(iota, UR_KERNEL_INFO_NUM_ARGS, sizeof count, &count, NULL));
  REQUIRE(count == 2);
  // This kernel has no entry for launches with an offset.
  ur_program_handle_t program;
  ur_kernel_handle_t empty;
  TRY(urKernelGetInfo(iota, UR_KERNEL_INFO_PROGRAM, sizeof program, &program, NULL));
  MAKE(urKernelRelease, empty, urKernelCreate(program, "_ZTS5Empty", &empty));
  if (backend() == UR_BACKEND_CUDA)
    TRY(urEnqueueKernelLaunch(queue, empty, 1, &offset, &groups, &groups, 0, NULL, NO_EVENTS));
  const size_t before = free_on_the_card();
  TRY(urUSMFree(context, block));
  REQUIRE(free_on_the_card() == before + 100);
}

// ---- CUDA with two GPUs, of which the program uses the second.

static ur_device_handle_t gpus[2];

static void open_both(void) {
  ur_platform_handle_t platform;
  INFO(device, UR_DEVICE_INFO_PLATFORM, platform);
  TRY(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 2, gpus, NULL));
  MAKE(urContextRelease, context, urContextCreate(2, gpus, NULL, &context));
  device = gpus[1];
}

static bool is_open(int gpu) {
  unsigned flags;
  int is_active;
  DRIVER(cuDevicePrimaryCtxGetState, none, gpu, &flags, &is_active);
  return is_active;
}

static void host_memory_first(void) {
  static uint32_t ordinary[1024], registered[1024];
  open_both();
  uint32_t *pinned = new_words(UR_USM_TYPE_HOST, ITEMS);
  TRY(urUSMFree(context, new_block(UR_USM_TYPE_HOST, 2048ul * MiB)));
  TRY(urUSMImportExp(context, ordinary, sizeof ordinary));
  TRY(ferruleRegisterHostMemory(context, registered, sizeof registered, 0));
  REQUIRE(kind_of(context, registered) == UR_USM_TYPE_HOST);
  REQUIRE(kind_of(context, pinned) == UR_USM_TYPE_HOST && kind_of(context, &queue) == UR_USM_TYPE_UNKNOWN);
  REQUIRE(!is_open(0) && !is_open(1));

  // The queue pays for the start, so that no allocation or launch does.
  queue = new_queue(OUT_OF_ORDER);
  REQUIRE(is_open(1) && driver_knows(pinned) && driver_knows(ordinary) && driver_knows(registered));
  TRY(urEnqueueUSMFill(queue, pinned, 4, "abcd", 4 * ITEMS, NO_EVENTS));
  TRY(urQueueFinish(queue));
  REQUIRE(memcmp(pinned + LAST, "abcd", 4) == 0);
  TRY(urUSMReleaseExp(context, ordinary));
  TRY(ferruleUnregisterHostMemory(context, registered));
  new_words(UR_USM_TYPE_HOST, MiB);
  REQUIRE(!is_open(0) && !driver_knows(ordinary) && !driver_knows(registered));
}

static void imports_first(void) {
  static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nothing()\n{\nret;\n}\n";
  void *primary, *module, *stream, *event;
  DRIVER(cuDevicePrimaryCtxRetain, none, &primary, 1);
  DRIVER(cuCtxSetCurrent, none, primary);
  DRIVER(cuModuleLoadData, none, &module, ptx);
  DRIVER(cuStreamCreate, none, &stream, 1);
  DRIVER(cuEventCreate, none, &event, 2);
  open_both();
  ur_program_handle_t program;
  ur_kernel_handle_t kernel;
  ur_event_handle_t imported;
  MAKE(urProgramRelease, program, urProgramCreateWithNativeHandle((uintptr_t)module, context, NULL, &program));
  MAKE(urKernelRelease, kernel, urKernelCreate(program, "nothing", &kernel));
  MAKE(urQueueRelease, queue, urQueueCreateWithNativeHandle((uintptr_t)stream, context, NULL, NULL, &queue));
  TRY(urEventCreateWithNativeHandle((uintptr_t)event, context, NULL, &imported));
  TRY(urEnqueueKernelLaunch(queue, kernel, 1, NULL, &items, &items, 0, NULL, 1, &imported, NULL));
  await(imported);
  new_words(UR_USM_TYPE_HOST, ITEMS);
  TRY(urQueueFinish(queue));
  REQUIRE(!is_open(0));
}

int main(int argc, char **argv) {
  static const case_t cases[] = {
      CASE(one_budget),     CASE(own_budgets),     CASE(expiry),
      CASE(nearly_full),    CASE(scratch),         CASE(free_in_order_then_wait),
      CASE(advice),         CASE(other_contexts),  CASE(free_in_order_beside_a_kernel),
      CASE(imports_first),  CASE(under_a_checker), CASE(larger_than_the_device),
      CASE(host_memory_first),
  };
  return run_case(cases, COUNT(cases), argc, argv);
}
