// What the C examples share: errors, the choice of a device, and kernels.
#pragma once

#include <ferrule_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The folder of the kernels that icpx built from conformance/kernels/sycl/kernels.hpp.
#ifndef IMAGES
#define IMAGES "conformance/kernels/images"
#endif

// The adapter of the device in use. It knows why a call failed.
static ur_adapter_handle_t adapter;

static inline const char *last_error(void) {
  const char *message = NULL;
  int32_t driver_code;
  if (adapter)
    urAdapterGetLastError(adapter, &message, &driver_code);
  return message ? message : "";
}

static inline void check(ur_result_t result, const char *call) {
  if (result != UR_RESULT_SUCCESS) {
    fprintf(stderr, "%s failed with code %d. %s\n", call, result, last_error());
    exit(1);
  }
}
#define CHECK(call) check(call, #call)

// Reads a device query into a variable of the query's type.
#define DEVICE_INFO(device, query, variable) \
  CHECK(urDeviceGetInfo(device, query, sizeof(variable), &(variable), NULL))

// The device with this ordinal. Its adapter explains the errors that follow.
static inline ur_device_handle_t use_device(uint32_t ordinal) {
  ur_device_handle_t device;
  ur_platform_handle_t platform;
  CHECK(ferruleTopologyGetDevice(ordinal, &device));
  DEVICE_INFO(device, UR_DEVICE_INFO_PLATFORM, platform);
  CHECK(urPlatformGetInfo(platform, UR_PLATFORM_INFO_ADAPTER, sizeof adapter, &adapter, NULL));
  return device;
}

// Starts the runtime, and counts the devices.
static inline uint32_t start_runtime(void) {
  uint32_t count;
  CHECK(urLoaderInit(0, NULL));
  CHECK(ferruleTopologyGetDeviceCount(&count));
  if (count == 0) {
    fputs("There is no device. `ferrule ls` says why.\n", stderr);
    exit(1);
  }
  return count;
}

// Starts the runtime. Devices are in order of preference, so the first is the best.
static inline ur_device_handle_t best_device(void) {
  start_runtime();
  return use_device(0);
}

// ---- Kernels

// What native_cpu tells a kernel written in C. Index 0 is x.
typedef struct {
  size_t global_id[3], global_size[3], group_size[3], group_id[3], local_id[3], group_count[3], offset[3];
} position_t;

// A kernel that is called once for each work-group. A pointer argument is its slot of `args`; any
// other argument is behind its slot.
typedef void group_function_t(void *const *args, const position_t *at);

// One kernel, with what it takes to run it on one device.
typedef struct {
  ur_device_handle_t device;
  ur_context_handle_t context;
  ur_queue_handle_t queue;
  ur_program_handle_t program;
  ur_kernel_handle_t kernel;
} job_t;

// A program for native_cpu is a table of names and functions.
static inline ur_result_t create_program_in_c(job_t *job, const char *name, group_function_t *function) {
  struct {
    const char *name;
    group_function_t *function;
  } table[] = {{name, function}, {"__nativecpu_end", NULL}};
  char tag[256];
  snprintf(tag, sizeof tag, "%s@per_work_group", name);
  ur_program_metadata_t per_group = {tag, UR_PROGRAM_METADATA_TYPE_UINT32, sizeof(uint32_t), {.data32 = 1}};
  ur_program_properties_t properties = {UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES, NULL, 1, &per_group};
  const uint8_t *binary = (const uint8_t *)table;
  size_t size = sizeof table;
  return urProgramCreateWithBinary(job->context, 1, &job->device, &size, &binary, &properties, &job->program);
}

static inline ur_result_t create_program_from_file(job_t *job, const char *path, bool is_spirv) {
  FILE *file = fopen(path, "rb");
  long length = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  size_t size = (size_t)length;
  uint8_t *image = length > 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc(size) : NULL;
  if (!image || fread(image, 1, size, file) != size) {
    fprintf(stderr, "Cannot read %s. Run the examples from the root of the checkout.\n", path);
    exit(1);
  }
  fclose(file);
  const uint8_t *binary = image;
  ur_result_t result =
      is_spirv ? urProgramCreateWithIL(job->context, image, size, NULL, &job->program)
               : urProgramCreateWithBinary(job->context, 1, &job->device, &size, &binary, NULL, &job->program);
  free(image);
  return result;
}

// Builds the image that suits the job's device, or `in_c` on native_cpu.
static inline ur_result_t build_program(job_t *job, const char *name, group_function_t *in_c) {
  enum { FATBIN, CODE_OBJECT, SPIRV, C_FUNCTION, FORMS };
  static const char *const files[] = {IMAGES "/basic.fatbin", IMAGES "/basic.hipfb", IMAGES "/basic.spv"};
  static const ur_device_binary_t forms[FORMS] = {
      {UR_STRUCTURE_TYPE_DEVICE_BINARY, NULL, UR_DEVICE_BINARY_TARGET_NVPTX64},
      {UR_STRUCTURE_TYPE_DEVICE_BINARY, NULL, UR_DEVICE_BINARY_TARGET_AMDGCN},
      {UR_STRUCTURE_TYPE_DEVICE_BINARY, NULL, UR_DEVICE_BINARY_TARGET_SPIRV64},
      {UR_STRUCTURE_TYPE_DEVICE_BINARY, NULL, UR_DEVICE_BINARY_TARGET_NATIVE_CPU},
  };
  uint32_t form;
  ur_result_t result = urDeviceSelectBinary(job->device, forms, FORMS, &form);
  if (result != UR_RESULT_SUCCESS)
    return result;
  result = form == C_FUNCTION ? create_program_in_c(job, name, in_c)
                              : create_program_from_file(job, files[form], form == SPIRV);
  return result != UR_RESULT_SUCCESS ? result : urProgramBuild(job->context, job->program, NULL);
}

// Readies the kernel `name`. It fails, and keeps nothing, if no image suits the device.
static inline ur_result_t try_start_job(job_t *job, ur_device_handle_t device, const char *name,
                                        group_function_t *in_c) {
  *job = (job_t){.device = device};
  CHECK(urContextCreate(1, &device, NULL, &job->context));
  ur_result_t result = build_program(job, name, in_c);
  if (result == UR_RESULT_SUCCESS) {
    CHECK(urQueueCreate(job->context, device, NULL, &job->queue));
    CHECK(urKernelCreate(job->program, name, &job->kernel));
  } else {
    if (job->program)
      CHECK(urProgramRelease(job->program));
    CHECK(urContextRelease(job->context));
  }
  return result;
}

static inline job_t start_job(ur_device_handle_t device, const char *name, group_function_t *in_c) {
  job_t job;
  CHECK(try_start_job(&job, device, name, in_c));
  return job;
}

static inline void end_job(job_t job) {
  CHECK(urKernelRelease(job.kernel));
  CHECK(urProgramRelease(job.program));
  CHECK(urQueueRelease(job.queue));
  CHECK(urContextRelease(job.context));
}

// Device memory for `count` words, set to zero.
static inline uint32_t *device_words(job_t job, size_t count) {
  void *words;
  const uint32_t zero = 0;
  CHECK(urUSMDeviceAlloc(job.context, job.device, NULL, NULL, count * sizeof zero, &words));
  CHECK(urEnqueueUSMFill(job.queue, words, sizeof zero, &zero, count * sizeof zero, 0, NULL, NULL));
  return words;
}

// Copies words to or from the device, after all earlier work.
static inline void copy_words(job_t job, uint32_t *to, const uint32_t *from, size_t count) {
  CHECK(urEnqueueUSMMemcpy(job.queue, true, to, from, count * sizeof *to, 0, NULL, NULL));
}
