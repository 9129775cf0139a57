// Calls that depend on habits of Intel's Level Zero driver. Usage: level_zero_quirks CHECK
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ur_api.h>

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
  } checks[] = {
      {"round_trip", round_trip}, {"fills", fills}, {"poll", poll_until_the_end}, {"link", link_two}, {"units", units}};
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
