// Usage: hip_calls CASE, or hip_calls link FILE... Makes calls that HIP treats otherwise than CUDA does.
#include <dlfcn.h>
#include <ferrule_ext.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ur_api.h>

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "not so: %s\n", #condition), exit(1)))
#define OK(call) EXPECT((call) == UR_RESULT_SUCCESS)
#define REFUSED(call) EXPECT((call) == UR_RESULT_ERROR_INVALID_VALUE)

static ur_adapter_handle_t adapter;
static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_queue_handle_t queue;

// From the middle of shared memory to the middle of pinned memory.
static void rectangle(void) {
  unsigned char *shared, *pinned;
  OK(urUSMSharedAlloc(context, device, NULL, NULL, 256, (void **)&shared));
  OK(urUSMHostAlloc(context, NULL, NULL, 256, (void **)&pinned));
  for (int i = 0; i < 256; i++) shared[i] = i, pinned[i] = 0;
  OK(urEnqueueUSMMemcpy2D(queue, true, pinned + 8, 3, shared + 32, 16, 2, 2, 0, NULL, NULL));
  EXPECT(!memcmp(pinned + 8, (unsigned char[]){32, 33, 0, 48, 49}, 5));
}

static void no_images(void) {
  ur_bool_t has;
  OK(urDeviceGetInfo(device, UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP, sizeof has, &has, NULL));
  EXPECT(!has);
}

static void null_stream(void) {
  ur_queue_handle_t imported;
  int *word, seven = 7;
  OK(urQueueCreateWithNativeHandle(0, context, device, NULL, &imported));
  OK(urUSMHostAlloc(context, NULL, NULL, 4, (void **)&word));
  OK(urEnqueueUSMFill(imported, word, 4, &seven, 4, 0, NULL, NULL));
  OK(urQueueFinish(imported));
  EXPECT(*word == 7);
}

static void *wait_for(void *event) {
  OK(urEventWait(1, (ur_event_handle_t *)event));
  return NULL;
}

static void query_during_a_wait(void) {
  const size_t size = 64 << 20;
  void *memory;
  ur_event_handle_t event;
  ur_event_status_t status;
  pthread_t waiter;
  OK(urUSMDeviceAlloc(context, device, NULL, NULL, size, &memory));
  OK(urEnqueueUSMFill(queue, memory, 1, "x", size, 0, NULL, &event));
  EXPECT(!pthread_create(&waiter, NULL, wait_for, &event));
  do OK(urEventGetInfo(event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  while (status != UR_EVENT_STATUS_COMPLETE);
  EXPECT(!pthread_join(waiter, NULL));
}

static void wrong_ranges(void) {
  const ur_virtual_mem_access_flags_t access = UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE;
  size_t page;
  char *start;
  ur_physical_mem_handle_t memory;
  OK(urVirtualMemGranularityGetInfo(context, device, 1, UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM, sizeof page, &page, NULL));
  OK(urVirtualMemReserve(context, NULL, 3 * page, (void **)&start));
  OK(urPhysicalMemCreate(context, device, page, NULL, &memory));
  REFUSED(urVirtualMemUnmap(context, start, page));
  REFUSED(urVirtualMemMap(context, start + 3 * page, page, memory, 0, access));
  OK(urVirtualMemMap(context, start, page, memory, 0, access));
  REFUSED(urVirtualMemMap(context, start, page, memory, 0, access));
  OK(urVirtualMemMap(context, start + page, page, memory, 0, access));
  REFUSED(urVirtualMemUnmap(context, start, 3 * page));
  REFUSED(urVirtualMemFree(context, start, 3 * page));
  OK(urVirtualMemUnmap(context, start, 2 * page));
  REFUSED(urVirtualMemFree(context, start + page, 2 * page));
  OK(urVirtualMemFree(context, start, 3 * page));
  REFUSED(urVirtualMemFree(context, start, 3 * page));
}

// A range that doubles, as a vector's does, up to a read-only page that must stay so.
static void growing_range(void) {
  const ur_virtual_mem_access_flags_t writable = UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE;
  ur_virtual_mem_access_flags_t access;
  size_t page;
  char *start, last;
  ur_physical_mem_handle_t memory;
  OK(urVirtualMemGranularityGetInfo(context, device, 1, UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM, sizeof page, &page, NULL));
  OK(urVirtualMemReserve(context, NULL, 8 * page, (void **)&start));
  for (size_t size = page; size <= 4 * page; size *= 2) {
    OK(urPhysicalMemCreate(context, device, size, NULL, &memory));
    OK(urVirtualMemMap(context, start + size - page, size, memory, 0, writable));
  }
  OK(urPhysicalMemCreate(context, device, page, NULL, &memory));
  OK(urVirtualMemMap(context, start + 7 * page, page, memory, 0, UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY));
  OK(urVirtualMemSetAccess(context, start + page, 2 * page, writable));
  OK(urEnqueueUSMFill(queue, start + 3 * page, 1, "x", 4 * page, 0, NULL, NULL));
  OK(urEnqueueUSMMemcpy(queue, true, &last, start + 7 * page - 1, 1, 0, NULL, NULL));
  EXPECT(last == 'x');
  OK(urVirtualMemGetInfo(context, start + 7 * page, page, UR_VIRTUAL_MEM_INFO_ACCESS_MODE, sizeof access, &access, NULL));
  EXPECT(access == UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY);
}

static ur_program_handle_t load(const char *path) {
  static uint8_t bytes[1 << 20];
  const uint8_t *binary = bytes;
  ur_program_handle_t program;
  FILE *file = fopen(path, "rb");
  EXPECT(file);
  size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  OK(urProgramCreateWithBinary(context, 1, &device, &size, &binary, NULL, &program));
  return program;
}

static void *from_hip(const char *name) {
  void *hip = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD);
  EXPECT(hip);
  return dlsym(hip, name);
}

static bool is_coarse_after(ur_usm_advice_flags_t advice, void *memory) {
  int (*query)(void *, size_t, int, const void *, size_t) = from_hip("hipMemRangeGetAttribute");
  int mode;
  OK(urEnqueueUSMAdvise(queue, memory, 4096, advice, NULL));
  EXPECT(query(&mode, sizeof mode, /* hipMemRangeAttributeCoherencyMode */ 100, memory, 4096) == 0);
  return mode == 1;
}

static void coarse_grain(void) {
  void *memory;
  OK(urUSMSharedAlloc(context, device, NULL, NULL, 4096, &memory));
  EXPECT(is_coarse_after(UR_USM_ADVICE_FLAG_SET_NON_COHERENT_MEMORY, memory));
  EXPECT(!is_coarse_after(UR_USM_ADVICE_FLAG_CLEAR_NON_COHERENT_MEMORY, memory));
  EXPECT(is_coarse_after(UR_USM_ADVICE_FLAG_SET_NON_COHERENT_MEMORY, memory));
  EXPECT(!is_coarse_after(UR_USM_ADVICE_FLAG_DEFAULT, memory));
}

// The image has two axes, so the third mode does not count.
static void mode_for_each_axis(void) {
  const ur_image_format_t format = {UR_IMAGE_CHANNEL_ORDER_R, UR_IMAGE_CHANNEL_TYPE_FLOAT};
  const ur_image_desc_t image = {.stype = UR_STRUCTURE_TYPE_IMAGE_DESC, .type = UR_MEM_TYPE_IMAGE2D, .width = 4, .height = 4};
  const enum ur_sampler_addressing_mode_t clamp = UR_SAMPLER_ADDRESSING_MODE_CLAMP, repeat = UR_SAMPLER_ADDRESSING_MODE_REPEAT;
  ur_exp_sampler_addr_modes_t modes = {UR_STRUCTURE_TYPE_EXP_SAMPLER_ADDR_MODES, NULL, {clamp, clamp, repeat}};
  const ur_sampler_desc_t sampler = {UR_STRUCTURE_TYPE_SAMPLER_DESC, &modes, true, clamp, UR_SAMPLER_FILTER_MODE_NEAREST};
  ur_exp_image_mem_native_handle_t memory;
  ur_exp_image_native_handle_t handle;
  ur_bool_t has;
  OK(urDeviceGetInfo(device, UR_DEVICE_INFO_BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP, sizeof has, &has, NULL));
  EXPECT(!has);
  OK(urBindlessImagesImageAllocateExp(context, device, &format, &image, &memory));
  OK(urBindlessImagesSampledImageCreateExp(context, device, memory, &format, &image, &sampler, &handle));
  modes.addrModes[1] = repeat;
  EXPECT(urBindlessImagesSampledImageCreateExp(context, device, memory, &format, &image, &sampler, &handle) ==
         UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
}

enum { BLOCKS = 200 };

static void free_blocks(void *blocks) {
  for (int i = 0; i < BLOCKS; i++) OK(urUSMFree(context, ((void **)blocks)[i]));
}

static void free_in_a_host_task(void) {
  void *blocks[BLOCKS];
  for (int i = 0; i < BLOCKS; i++) OK(urUSMDeviceAlloc(context, device, NULL, NULL, i % 50 ? 64 : 8 << 20, &blocks[i]));
  OK(ferruleEnqueueHostTask(queue, free_blocks, blocks, 0, NULL, NULL));
  OK(urQueueFinish(queue));
}

// Prints which of a cut image and a whole one is chosen, when each entry points to its bytes as libsycl's do.
static void choose_an_image(void) {
  static uint8_t bytes[1 << 20];
  FILE *file = fopen("conformance/kernels/images/globals.hipfb", "rb");
  EXPECT(file);
  const struct { void *start; size_t size; } images[] = {{bytes, 100}, {bytes, fread(bytes, 1, sizeof bytes, file)}};
  const ur_device_binary_t offers[] = {{0, &images[0], "amdgcn"}, {0, &images[1], "amdgcn"}};
  uint32_t chosen;
  OK(urDeviceSelectBinary(device, offers, 2, &chosen));
  printf("%u", chosen);
}

static void last_error(void) {
  ur_program_handle_t program = load("conformance/kernels/images/globals.hipfb");
  OK(urProgramBuild(context, program, ""));
  EXPECT(urKernelCreate(program, "absent", &(ur_kernel_handle_t){0}) != UR_RESULT_SUCCESS);
  int (*take)(void) = from_hip("hipGetLastError"), (*set_device)(int) = from_hip("hipSetDevice");
  EXPECT(take() == 0 && set_device(99) != 0 && take() != 0);
}

// Builds one file or links two. It prints the kernel's number of arguments, or why there is no kernel.
static int link_files(int count, char **paths) {
  ur_program_handle_t objects[2], program = NULL;
  EXPECT(count == 1 || count == 2);
  for (int i = 0; i < count; i++) objects[i] = load(paths[i]);
  for (int i = 0; count == 2 && i < count; i++) OK(urProgramCompile(context, objects[i], ""));
  if (count == 1 ? urProgramBuild(context, program = objects[0], "") : urProgramLink(context, 2, objects, "", &program)) {
    static char log[1 << 16];
    const char *message = "";
    urAdapterGetLastError(adapter, &message, &(int32_t){0});
    puts(message);
    if (program) OK(urProgramGetBuildInfo(program, device, UR_PROGRAM_BUILD_INFO_LOG, sizeof log, log, NULL));
    puts(log);
    return 1;
  }
  ur_kernel_handle_t kernel;
  uint32_t arguments;
  OK(urKernelCreate(program, "entry", &kernel));
  OK(urKernelGetInfo(kernel, UR_KERNEL_INFO_NUM_ARGS, sizeof arguments, &arguments, NULL));
  printf("%u arguments\n", arguments);
  OK(urKernelRelease(kernel));
  OK(urProgramRelease(program));
  return 0;
}

int main(int argc, char **argv) {
  ur_platform_handle_t platform;
  EXPECT(argc >= 2);
  OK(urLoaderInit(0, NULL));
  OK(urAdapterGet(1, &adapter, NULL));
  OK(urPlatformGet(adapter, 1, &platform, NULL));
  OK(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 1, &device, NULL));
  OK(urContextCreate(1, &device, NULL, &context));
  OK(urQueueCreate(context, device, NULL, &queue));
#define CASE(name) if (!strcmp(argv[1], #name)) return name(), 0
  CASE(rectangle);
  CASE(no_images);
  CASE(null_stream);
  CASE(query_during_a_wait);
  CASE(wrong_ranges);
  CASE(growing_range);
  CASE(coarse_grain);
  CASE(mode_for_each_axis);
  CASE(free_in_a_host_task);
  CASE(choose_an_image);
  CASE(last_error);
  EXPECT(!strcmp(argv[1], "link"));
  return link_files(argc - 2, argv + 2);
}
