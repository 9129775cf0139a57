// The runtime's side of the C benchmarks: the first GPU, with the kernel of bare_cuda.h.
#pragma once
#include <stdbool.h>
#include <ur_api.h>

#include "bare_cuda.h"

static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_program_handle_t program;
static ur_queue_handle_t ordered;
static ur_kernel_handle_t kernel;

static inline ur_queue_handle_t new_queue(ur_queue_flags_t flags) {
  ur_queue_properties_t props = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, flags};
  ur_queue_handle_t queue;
  OK(urQueueCreate(context, device, &props, &queue));
  return queue;
}

static inline void start_runtime(void) {
  ur_adapter_handle_t adapter; ur_platform_handle_t platform;
  OK(urLoaderInit(0, NULL)); OK(urAdapterGet(1, &adapter, NULL));
  OK(urPlatformGet(adapter, 1, &platform, NULL));
  OK(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 1, &device, NULL));
  OK(urContextCreate(1, &device, NULL, &context));
  ordered = new_queue(0);
  size_t length = sizeof PTX; const uint8_t *binary = (const uint8_t *)PTX;
  OK(urProgramCreateWithBinary(context, 1, &device, &length, &binary, NULL, &program));
  OK(urProgramBuild(context, program, "")); OK(urKernelCreate(program, "bump", &kernel));
  OK(urUSMDeviceAlloc(context, device, NULL, NULL, 4, &count));
  unsigned zero = 0;
  OK(urEnqueueUSMMemcpy(ordered, true, count, &zero, 4, 0, NULL, NULL));
}

static inline void runtime_launch(ur_queue_handle_t queue, ur_kernel_handle_t bump, ur_event_handle_t *event) {
  size_t zero = 0, one = 1;
  OK(urKernelSetArgPointer(bump, 0, NULL, count));
  OK(urEnqueueKernelLaunch(queue, bump, 1, &zero, &one, &one, 0, NULL, 0, NULL, event));
}

// The exit status: whether every launch ran.
static inline int check_count(unsigned launched) {
  unsigned seen = 0;
  OK(urEnqueueUSMMemcpy(ordered, true, &seen, count, 4, 0, NULL, NULL));
  if (seen != launched) printf("WRONG: %u of %u kernels ran\n", seen, launched);
  return seen != launched;
}
