// What the robustness programs share: one device, calls that may be made to fail, and a record of all
// that was made. Each program runs on the best device, real or not, from the root of the checkout.
#pragma once

#include <setjmp.h>
#include <time.h>
#include <unistd.h>

#include "../../../examples/c/example.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NO_EVENTS 0, NULL, NULL

_Noreturn static inline void give_up(int line, const char *what, int code) {
  fprintf(stderr, "line %d: %s (code %d; the last error is \"%s\")\n", line, what, code, last_error());
  _exit(1);
}
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition, 0))

// ---- Calls

// How many calls may still fail, each to work at the second try.
static int failures_allowed;
// Where to go when the device is lost, if that may happen.
static jmp_buf *if_lost;

static inline bool must_retry(ur_result_t result, int line, const char *call) {
  if (result == UR_RESULT_SUCCESS)
    return false;
  if (if_lost && result == UR_RESULT_ERROR_DEVICE_LOST)
    longjmp(*if_lost, 1);
  if (failures_allowed-- == 0 || !*last_error())
    give_up(line, call, result);
  return true;
}
#define TRY(call) \
  do {            \
  } while (must_retry(call, __LINE__, #call))
#define INFO(device, query, variable) TRY(urDeviceGetInfo(device, query, sizeof(variable), &(variable), NULL))

// ---- Objects

typedef ur_result_t release_t(void *);
typedef struct {
  release_t *release;
  void *object;
} owned_t;
static owned_t owned[256];
static size_t owned_count;

static inline void own(release_t *release, void *object) {
  REQUIRE(object && owned_count < COUNT(owned));
  owned[owned_count++] = (owned_t){release, object};
}
// Makes `handle` with `call`, and keeps it for `release_down_to`.
#define MAKE(release, handle, call)      \
  do {                                   \
    TRY(call);                           \
    own((release_t *)(release), handle); \
  } while (0)

// Releases the newest first, and says whether all went well. A release is never tried again.
static inline bool release_down_to(size_t count) {
  bool all_well = true;
  while (owned_count > count) {
    owned_t last = owned[--owned_count];
    all_well &= last.release(last.object) == UR_RESULT_SUCCESS;
  }
  return all_well;
}

static ur_device_handle_t device;
static ur_context_handle_t context;

// Starts the runtime, and says whether it has a device.
static inline bool find_device(void) {
  uint32_t count = 0;
  ur_platform_handle_t platform;
  TRY(urLoaderInit(0, NULL));
  TRY(urAdapterGet(1, &adapter, &count));
  if (count > 0) {
    own((release_t *)urAdapterRelease, adapter);
    TRY(urPlatformGet(adapter, 1, &platform, &count));
  }
  if (count > 0)
    TRY(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
  return count > 0;
}

static inline void open_context(void) { MAKE(urContextRelease, context, urContextCreate(1, &device, NULL, &context)); }

static inline ur_queue_handle_t new_queue(ur_queue_flags_t flags) {
  const ur_queue_properties_t properties = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, flags};
  ur_queue_handle_t queue;
  MAKE(urQueueRelease, queue, urQueueCreate(context, device, &properties, &queue));
  return queue;
}

static inline ur_result_t allocate(ur_usm_type_t kind, size_t bytes, void **memory) {
  return kind == UR_USM_TYPE_HOST     ? urUSMHostAlloc(context, NULL, NULL, bytes, memory)
         : kind == UR_USM_TYPE_DEVICE ? urUSMDeviceAlloc(context, device, NULL, NULL, bytes, memory)
                                      : urUSMSharedAlloc(context, device, NULL, NULL, bytes, memory);
}

// An allocation holds a reference to its context, so that the two may be released in either order.
typedef struct {
  ur_context_handle_t context;
  void *memory;
} allocation_t;

static inline ur_result_t free_allocation(allocation_t *allocation) {
  ur_result_t freed = urUSMFree(allocation->context, allocation->memory);
  ur_result_t released = urContextRelease(allocation->context);
  free(allocation);
  return freed ? freed : released;
}

static inline uint32_t *new_words(ur_usm_type_t kind, size_t count) {
  void *memory;
  TRY(allocate(kind, count * sizeof(uint32_t), &memory));
  TRY(urContextRetain(context));
  allocation_t *allocation = malloc(sizeof *allocation);
  own((release_t *)free_allocation, allocation);
  *allocation = (allocation_t){context, memory};
  return memory;
}

static inline ur_mem_handle_t new_buffer(size_t bytes) {
  ur_mem_handle_t buffer;
  MAKE(urMemRelease, buffer, urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, bytes, NULL, &buffer));
  return buffer;
}

static inline uint32_t read_word(ur_queue_handle_t queue, const uint32_t *word) {
  static uint32_t copy;
  TRY(urEnqueueUSMMemcpy(queue, true, &copy, word, sizeof copy, NO_EVENTS));
  return copy;
}

// ---- Kernels

static inline ur_backend_t backend(void) {
  ur_backend_t backend;
  TRY(urAdapterGetInfo(adapter, UR_ADAPTER_INFO_BACKEND, sizeof backend, &backend, NULL));
  return backend;
}

static inline void iota_in_c(void *const *args, const position_t *at) {
  ((uint32_t *)args[0])[at->global_id[0]] = *(uint32_t *)args[1] + at->global_id[0];
}

static inline ur_program_handle_t program_from_binary(const void *image, size_t size) {
  const uint8_t *binary = image;
  ur_program_handle_t program;
  MAKE(urProgramRelease, program, urProgramCreateWithBinary(context, 1, &device, &size, &binary, NULL, &program));
  return program;
}

// One of the test kernels' programs, not yet built. On native_cpu it is always Iota.
static inline ur_program_handle_t new_program(const char *name) {
  static const void *const table[] = {"_ZTS4Iota", iota_in_c, "__nativecpu_end", NULL};
  static _Alignas(16) char image[1 << 20];
  const ur_backend_t which = backend();
  if (which == UR_BACKEND_NATIVE_CPU)
    return program_from_binary(table, sizeof table);

  char path[4096];
  const char *form = which == UR_BACKEND_CUDA ? "fatbin" : which == UR_BACKEND_HIP ? "hipfb" : "spv";
  snprintf(path, sizeof path, IMAGES "/%s.%s", name, form);
  FILE *file = fopen(path, "rb");
  REQUIRE(file);
  const size_t size = fread(image, 1, sizeof image, file);
  fclose(file);
  if (strcmp(form, "spv") != 0)
    return program_from_binary(image, size);
  ur_program_handle_t program;
  MAKE(urProgramRelease, program, urProgramCreateWithIL(context, image, size, NULL, &program));
  return program;
}

enum { ITEMS = 16, LAST = ITEMS - 1 };
static const size_t items = ITEMS;
static ur_kernel_handle_t iota;

static inline void build_iota(void) {
  ur_program_handle_t program = new_program("basic");
  TRY(urProgramBuild(context, program, NULL));
  MAKE(urKernelRelease, iota, urKernelCreate(program, "_ZTS4Iota", &iota));
}

// The next launches write `base + i` to `out[i]`.
static inline void aim_iota(void *out, uint32_t base) {
  TRY(urKernelSetArgPointer(iota, 0, NULL, out));
  TRY(urKernelSetArgValue(iota, 1, sizeof base, NULL, &base));
}

static inline ur_result_t launch(ur_queue_handle_t queue, ur_event_handle_t *event) {
  return urEnqueueKernelLaunch(queue, iota, 1, NULL, &items, &items, 0, NULL, 0, NULL, event);
}

static inline ur_event_handle_t launch_with_event(ur_queue_handle_t queue) {
  ur_event_handle_t event;
  MAKE(urEventRelease, event, launch(queue, &event));
  return event;
}

// A command buffer that launches Iota, and then copies its words from `out` to `copy`.
static inline ur_exp_command_buffer_handle_t new_graph(uint32_t *out, uint32_t base, uint32_t *copy) {
  const ur_exp_command_buffer_desc_t desc = {.stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC};
  ur_exp_command_buffer_handle_t graph;
  ur_exp_command_buffer_sync_point_t written;
  aim_iota(out, base);
  MAKE(urCommandBufferReleaseExp, graph, urCommandBufferCreateExp(context, device, &desc, &graph));
  TRY(urCommandBufferAppendKernelLaunchExp(graph, iota, 1, NULL, &items, &items, 0, NULL, 0, NULL, 0, NULL,
                                           &written, NULL, NULL));
  if (copy)
    TRY(urCommandBufferAppendUSMMemcpyExp(graph, copy, out, ITEMS * sizeof *out, 1, &written, 0, NULL, NULL, NULL, NULL));
  TRY(urCommandBufferFinalizeExp(graph));
  return graph;
}

// ---- Times

// An event's queued, submit, start and end times, which must be in that order.
typedef struct {
  uint64_t queued, submit, start, end;
} times_t;

static inline times_t times_of(ur_event_handle_t event) {
  times_t times;
  TRY(urEventWait(1, &event));
  TRY(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_QUEUED, sizeof(uint64_t), &times.queued, NULL));
  TRY(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_SUBMIT, sizeof(uint64_t), &times.submit, NULL));
  TRY(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_START, sizeof(uint64_t), &times.start, NULL));
  TRY(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_END, sizeof(uint64_t), &times.end, NULL));
  REQUIRE(0 < times.queued && times.queued <= times.submit && times.submit <= times.start && times.start <= times.end);
  return times;
}
