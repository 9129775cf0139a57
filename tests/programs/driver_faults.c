// A program that tries each failed call once more, and releases all that it made.
// Usage: driver_faults [IMAGE]. It prints "done", "lost" or "no device".
#include <ferrule_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define TRY(call)                                 \
  do {                                            \
    ur_result_t result = (call);                  \
    if (result == UR_RESULT_ERROR_DEVICE_LOST)    \
      return "lost";                              \
    if (result != UR_RESULT_SUCCESS)              \
      REQUIRE((call) == UR_RESULT_SUCCESS);       \
  } while (0)
#define RELEASE(function, handle) ((handle) ? (void)function(handle) : (void)0)

enum { BYTES = 1 << 20 };

static ur_device_handle_t devices[2];
static ur_context_handle_t context;
static ur_queue_handle_t queue;
static ur_event_handle_t filled, copied;
static ur_exp_command_buffer_handle_t commands;
static ur_program_handle_t program;
static ur_kernel_handle_t kernel;
static void *here, *there, *pinned;
static char host[BYTES];

static void mark(void *byte) { *(char *)byte = 9; }

// The data goes through the copy engine, a host task and the other card.
static const char *move_memory(void) {
  TRY(urUSMDeviceAlloc(context, devices[0], NULL, NULL, BYTES, &here));
  TRY(urUSMDeviceAlloc(context, devices[1], NULL, NULL, 64, &there));
  TRY(urUSMHostAlloc(context, NULL, NULL, 64, &pinned));
  TRY(urEnqueueUSMFill(queue, here, 1, &(char){7}, BYTES, 0, NULL, &filled));
  TRY(urEnqueueUSMMemcpy(queue, false, host, here, BYTES, 1, &filled, &copied));
  TRY(ferruleEnqueueHostTask(queue, mark, host, 0, NULL, NULL));
  TRY(urEnqueueUSMMemcpy(queue, false, there, host, 64, 0, NULL, NULL));
  TRY(urEnqueueUSMMemcpy(queue, false, here, there, 64, 0, NULL, NULL));
  TRY(urEnqueueUSMMemcpy(queue, false, pinned, here, 64, 0, NULL, NULL));
  TRY(urQueueFinish(queue));
  REQUIRE(memcmp(pinned, "\11\7\7", 3) == 0 && host[BYTES - 1] == 7);
  uint64_t end;
  TRY(urEventGetProfilingInfo(copied, UR_PROFILING_INFO_COMMAND_END, sizeof end, &end, NULL));
  return "done";
}

static const char *run_kernels(const char *path) {
  static uint8_t bytes[1 << 20];
  const uint8_t *image = bytes;
  FILE *file = fopen(path, "rb");
  REQUIRE(file);
  size_t length = fread(bytes, 1, sizeof bytes, file), offset = 4, size = 4;
  fclose(file);
  TRY(strstr(path, ".spv") ? urProgramCreateWithIL(context, image, length, NULL, &program)
                           : urProgramCreateWithBinary(context, 1, devices, &length, &image, NULL, &program));
  TRY(urProgramBuildExp(program, 1, devices, NULL));
  TRY(urKernelCreate(program, "_ZTS4Iota", &kernel));
  TRY(urUSMHostAlloc(context, NULL, NULL, 64, &pinned));
  TRY(urKernelSetArgPointer(kernel, 0, NULL, pinned));
  TRY(urKernelSetArgValue(kernel, 1, 4, NULL, &(uint32_t){100}));
  TRY(urEnqueueKernelLaunch(queue, kernel, 1, &offset, &size, NULL, 0, NULL, 0, NULL, NULL));

  ur_exp_command_buffer_desc_t desc = {.stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC};
  TRY(urCommandBufferCreateExp(context, devices[0], &desc, &commands));
  TRY(urCommandBufferAppendUSMMemcpyExp(commands, host, pinned, 64, 0, NULL, 0, NULL, NULL, NULL, NULL));
  TRY(urCommandBufferFinalizeExp(commands));
  TRY(urEnqueueCommandBufferExp(queue, commands, 0, NULL, NULL));
  TRY(urQueueFinish(queue));
  REQUIRE(host[7 * sizeof(uint32_t)] == 107);
  return "done";
}

static const char *run(ur_adapter_handle_t adapter, const char *image) {
  ur_platform_handle_t platform;
  uint32_t count = 0;
  if (adapter)
    TRY(urPlatformGet(adapter, 0, NULL, &count));
  if (count == 0)
    return "no device";
  TRY(urPlatformGet(adapter, 1, &platform, NULL));
  TRY(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 2, devices, NULL));
  TRY(urContextCreate(image ? 1 : 2, devices, NULL, &context));
  ur_queue_properties_t properties = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, UR_QUEUE_FLAG_PROFILING_ENABLE};
  TRY(urQueueCreate(context, devices[0], &properties, &queue));
  return image ? run_kernels(image) : move_memory();
}

static void free_memory(void *memory) { urUSMFree(context, memory); }

int main(int argc, char **argv) {
  ur_adapter_handle_t adapter = NULL;
  REQUIRE(urLoaderInit(0, NULL) == UR_RESULT_SUCCESS && urAdapterGet(1, &adapter, NULL) == UR_RESULT_SUCCESS);
  puts(run(adapter, argc > 1 ? argv[1] : NULL));
  RELEASE(urEventRelease, filled), RELEASE(urEventRelease, copied);
  RELEASE(free_memory, here), RELEASE(free_memory, there), RELEASE(free_memory, pinned);
  RELEASE(urCommandBufferReleaseExp, commands), RELEASE(urKernelRelease, kernel);
  RELEASE(urProgramRelease, program), RELEASE(urQueueRelease, queue), RELEASE(urContextRelease, context);
  RELEASE(urAdapterRelease, adapter);
  urLoaderTearDown();
}
