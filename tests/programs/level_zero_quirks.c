// Calls that depend on habits of Intel's Level Zero driver. Usage: level_zero_quirks CHECK
#include <ferrule_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OK(call) ((call) == UR_RESULT_SUCCESS ? (void)0 : (fprintf(stderr, "failed: %s\n", #call), exit(1)))

// Large enough for the copy engine.
enum { LARGE = 1 << 20 };

static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_queue_handle_t queue;
static char *memory;

static void fill(char value, size_t size, ur_event_handle_t *event) {
  OK(urEnqueueUSMFill(queue, memory, 1, &value, size, 0, NULL, event));
}

// Bytes go down to ordinary memory and up again, with only the queue's order between the two.
static void round_trip(void) {
  for (size_t size = 1; size <= LARGE; size *= LARGE) {
    char *host = calloc(size, 1), result = 0;
    fill(7, size, NULL);
    OK(urEnqueueUSMMemcpy(queue, false, host, memory, size, 0, NULL, NULL));
    OK(urEnqueueUSMMemcpy(queue, false, memory + LARGE, host, size, 0, NULL, NULL));
    OK(urEnqueueUSMMemcpy(queue, true, &result, memory + LARGE, 1, 0, NULL, NULL));
    printf("%d ", result);
    free(host);
  }
}

static void fills(void) {
  for (char round = 0; round < 20; round++) {
    fill(round, 64, NULL);
    OK(urQueueFinish(queue));
  }
}

static void poll_until_the_end(void) {
  ur_event_handle_t event;
  ur_event_status_t status = UR_EVENT_STATUS_SUBMITTED;
  ur_result_t result = UR_RESULT_SUCCESS;
  // So much work comes first that the last of it has not started at the first query.
  for (int round = 0; round < 20; round++)
    fill(1, LARGE, NULL);
  fill(1, LARGE, &event);
  for (int round = 0; round < 20000 && !result && status != UR_EVENT_STATUS_COMPLETE; round++) {
    result = urEventGetInfo(event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (status == UR_EVENT_STATUS_ERROR)
      result = urEventWait(1, &event);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
  if (result == UR_RESULT_ERROR_DEVICE_LOST) {
    printf("lost");
  } else if (status == UR_EVENT_STATUS_COMPLETE) {
    OK(urEventWait(1, &event));
    OK(urEventWait(1, &event));
    printf("complete");
  }
  OK(urEventRelease(event));
}

static ur_program_handle_t compile(const char *path, const char *options) {
  static char code[1 << 16];
  FILE *file = fopen(path, "rb");
  size_t size = fread(code, 1, sizeof code, file);
  fclose(file);
  ur_program_handle_t program;
  OK(urProgramCreateWithIL(context, code, size, NULL, &program));
  OK(urProgramCompile(context, program, options));
  return program;
}

static void link_two(void) {
  ur_program_handle_t programs[3] = {compile("conformance/kernels/images/caller.spv", "-first"),
                                     compile("conformance/kernels/images/callee.spv", "-second")};
  OK(urProgramLink(context, 2, programs, "-both", &programs[2]));
  for (int index = 0; index < 3; index++)
    OK(urProgramRelease(programs[index]));
}

static void units(void) {
  uint32_t count;
  OK(urDeviceGetInfo(device, UR_DEVICE_INFO_GPU_EU_COUNT, sizeof count, &count, NULL));
  printf("%u", count);
}

// Leaves events in the pool that the queue's in-order list has signalled.
static void use_events(void) {
  for (int round = 0; round < 8; round++) {
    ur_event_handle_t event;
    fill(1, 64, &event);
    OK(urEventWait(1, &event));
    OK(urEventRelease(event));
  }
  OK(urQueueFinish(queue));
}

static void write_seven_slowly(void *byte) {
  nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
  *(char *)byte = 7;
}

static void host_task(void) {
  char *bytes;
  OK(urUSMHostAlloc(context, NULL, NULL, 2, (void **)&bytes));
  memset(bytes, 0, 2);
  use_events();
  OK(ferruleEnqueueHostTask(queue, write_seven_slowly, bytes, 0, NULL, NULL));
  OK(urEnqueueUSMMemcpy(queue, true, bytes + 1, bytes, 1, 0, NULL, NULL));
  printf("%d", bytes[1]);
  OK(urUSMFree(context, bytes));
}

// libsycl imports a null event for `get_native(sycl::event{})`.
static void null_event(void) {
  ur_event_handle_t event;
  use_events();
  OK(urEventCreateWithNativeHandle(0, context, NULL, &event));
  OK(urEventWait(1, &event));
  OK(urEventRelease(event));
}

// The mock's limit for one allocation is 1 GiB.
static void large_allocation(void) {
  void *large;
  ur_result_t result = urUSMDeviceAlloc(context, device, NULL, NULL, (size_t)1025 << 20, &large);
  printf(result ? "refused" : "allocated");
  if (!result)
    OK(urUSMFree(context, large));
  ur_program_handle_t program = compile("conformance/kernels/images/features.spv", ""), linked;
  OK(urProgramLink(context, 1, &program, "", &linked));
  OK(urProgramRelease(linked));
  OK(urProgramRelease(program));
}

static void identity(void) {
  char version[64];
  ur_bool_t is_unified;
  OK(urDeviceGetInfo(device, UR_DEVICE_INFO_DRIVER_VERSION, sizeof version, version, NULL));
  OK(urDeviceGetInfo(device, UR_DEVICE_INFO_HOST_UNIFIED_MEMORY, sizeof is_unified, &is_unified, NULL));
  printf("%s%s", version, is_unified ? " unified" : "");
}

// Kernels cannot reach ordinary memory even on an integrated GPU, so such a buffer must be USM.
static void buffer_over_host_memory(void) {
  char bytes[64] = {0};
  ur_mem_handle_t buffer;
  ur_native_handle_t native;
  ur_usm_type_t type;
  ur_buffer_properties_t properties = {UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, NULL, bytes};
  OK(urMemBufferCreate(context, UR_MEM_FLAG_USE_HOST_POINTER, sizeof bytes, &properties, &buffer));
  OK(urMemGetNativeHandle(buffer, device, &native));
  OK(urUSMGetMemAllocInfo(context, (void *)native, UR_USM_ALLOC_INFO_TYPE, sizeof type, &type, NULL));
  printf(type == UR_USM_TYPE_UNKNOWN ? "ordinary memory" : "USM");
  OK(urMemRelease(buffer));
}

static void bgra_image(void) {
  ur_mem_handle_t image;
  ur_image_format_t format = {UR_IMAGE_CHANNEL_ORDER_BGRA, UR_IMAGE_CHANNEL_TYPE_UNORM_INT8};
  ur_image_desc_t desc = {.stype = UR_STRUCTURE_TYPE_IMAGE_DESC, .type = UR_MEM_TYPE_IMAGE2D, .width = 4, .height = 4};
  OK(urMemImageCreate(context, UR_MEM_FLAG_READ_WRITE, &format, &desc, NULL, &image));
  OK(urMemRelease(image));
}

int main(int argc, char **argv) {
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  OK(urLoaderInit(0, NULL));
  OK(urAdapterGet(1, &adapter, NULL));
  OK(urPlatformGet(adapter, 1, &platform, NULL));
  OK(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 1, &device, NULL));
  OK(urContextCreate(1, &device, NULL, &context));
  OK(urQueueCreate(context, device, NULL, &queue));
  OK(urUSMDeviceAlloc(context, device, NULL, NULL, 2 * LARGE, (void **)&memory));

  const struct {
    const char *name;
    void (*run)(void);
  } checks[] = {{"round_trip", round_trip},
                {"fills", fills},
                {"poll", poll_until_the_end},
                {"link", link_two},
                {"units", units},
                {"host_task", host_task},
                {"null_event", null_event},
                {"large_allocation", large_allocation},
                {"identity", identity},
                {"buffer", buffer_over_host_memory},
                {"bgra", bgra_image}};
  for (size_t index = 0; index < sizeof checks / sizeof *checks; index++)
    if (argc == 2 && !strcmp(argv[1], checks[index].name))
      checks[index].run();

  // These take effect on a lost device too, and the test looks for leaks.
  urUSMFree(context, memory);
  urQueueRelease(queue);
  urContextRelease(context);
  OK(urAdapterRelease(adapter));
  OK(urLoaderTearDown());
}
