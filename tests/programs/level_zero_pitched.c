// Bindless images over USM on the mock. Usage: level_zero_pitched CHECK
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ur_api.h>

#define CHECK(claim) ((claim) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #claim), exit(1)))
#define OK(call) CHECK((call) == UR_RESULT_SUCCESS)
#define FAILS(call, code) CHECK((call) == UR_RESULT_ERROR_##code)

enum { SIDE = 4, PIXEL = 16, ROW = SIDE * PIXEL };

static const ur_image_format_t FLOATS = {UR_IMAGE_CHANNEL_ORDER_RGBA, UR_IMAGE_CHANNEL_TYPE_FLOAT};

static ur_device_handle_t devices[2], device;
static ur_context_handle_t context;
static ur_exp_image_native_handle_t image;
static size_t pitch;

static char *allocate(size_t row, size_t height, size_t pixel) {
  void *memory;
  OK(urUSMPitchedAllocExp(context, device, NULL, NULL, row, height, pixel, &memory, &pitch));
  return memory;
}

static ur_result_t create(void *memory, ur_mem_type_t type, size_t width, size_t height, size_t row_pitch) {
  ur_image_desc_t desc = {UR_STRUCTURE_TYPE_IMAGE_DESC, NULL, type, width, height, .rowPitch = row_pitch};
  return urBindlessImagesUnsampledImageCreateExp(context, device, (uintptr_t)memory, &FLOATS, &desc, &image);
}

static ur_result_t square(void *memory, size_t row_pitch) {
  return create(memory, UR_MEM_TYPE_IMAGE2D, SIDE, SIDE, row_pitch);
}

static void destroy(ur_exp_image_native_handle_t handle) {
  OK(urBindlessImagesUnsampledImageHandleDestroyExp(context, device, handle));
}

// One image starts at its allocation, and the other in the middle of it.
static void reads(void) {
  static char code[1 << 18];
  FILE *file = fopen("conformance/kernels/images/bindless.spv", "rb");
  size_t size = fread(code, 1, sizeof code, file), range[2] = {SIDE, SIDE};
  fclose(file);
  ur_program_handle_t program;
  ur_kernel_handle_t kernel;
  ur_queue_handle_t queue;
  OK(urProgramCreateWithIL(context, code, size, NULL, &program));
  OK(urProgramBuild(context, program, NULL));
  OK(urKernelCreate(program, "_ZTS13FetchBindless", &kernel));
  OK(urQueueCreate(context, device, NULL, &queue));

  float rows[2 * SIDE][4 * SIDE], *out;
  for (int index = 0; index < 8 * SIDE * SIDE; index++)
    rows[index / (4 * SIDE)][index % (4 * SIDE)] = index;
  char *memory = allocate(ROW, 2 * SIDE, PIXEL);
  OK(urUSMHostAlloc(context, NULL, NULL, SIDE * ROW, (void **)&out));
  OK(urEnqueueUSMMemcpy2D(queue, true, memory, pitch, rows, ROW, ROW, 2 * SIDE, 0, NULL, NULL));
  for (int first = 0; first <= SIDE; first += SIDE) {
    OK(square(memory + first * pitch, pitch));
    OK(urKernelSetArgPointer(kernel, 0, NULL, out));
    OK(urKernelSetArgValue(kernel, 1, sizeof image, NULL, &image));
    OK(urEnqueueKernelLaunch(queue, kernel, 2, NULL, range, NULL, 0, NULL, 0, NULL, NULL));
    destroy(image);
    OK(urQueueFinish(queue));
    CHECK(!memcmp(out, rows[first], SIDE * ROW));
  }
  OK(urUSMFree(context, memory));
  OK(urUSMFree(context, out));
  OK(urQueueRelease(queue));
  OK(urKernelRelease(kernel));
  OK(urProgramRelease(program));
}

static void refusals(void) {
  char *memory = allocate(ROW, 4 * SIDE, PIXEL);
  FAILS(square(memory, 0), INVALID_IMAGE_SIZE);
  FAILS(square(memory, pitch / 2), INVALID_IMAGE_SIZE);
  FAILS(square(memory, pitch * 2), INVALID_IMAGE_SIZE);
  FAILS(square(memory + PIXEL, pitch), INVALID_VALUE);
  FAILS(create(memory, UR_MEM_TYPE_IMAGE2D, SIDE, 16384, pitch), INVALID_SIZE);
  void *wide;
  OK(urUSMDeviceAlloc(context, device, NULL, NULL, 16385 * PIXEL, &wide));
  FAILS(create(wide, UR_MEM_TYPE_IMAGE1D, 16385, 0, 0), INVALID_IMAGE_SIZE);
  OK(urUSMFree(context, wide));
  FAILS(create(memory, UR_MEM_TYPE_IMAGE3D, SIDE, SIDE, pitch), UNSUPPORTED_FEATURE);
  // One row has no pitch to get wrong.
  OK(create(memory, UR_MEM_TYPE_IMAGE1D, SIDE + 1, 0, 0));
  destroy(image);

  void *others[3];
  OK(urUSMHostAlloc(context, NULL, NULL, SIDE * pitch, &others[0]));
  OK(urUSMSharedAlloc(context, device, NULL, NULL, SIDE * pitch, &others[1]));
  OK(urUSMDeviceAlloc(context, devices[1], NULL, NULL, SIDE * pitch, &others[2]));
  FAILS(square(others[0], pitch), UNSUPPORTED_FEATURE);
  FAILS(square(others[1], pitch), UNSUPPORTED_FEATURE);
  FAILS(square(others[2], pitch), INVALID_DEVICE);
  for (int index = 0; index < 3; index++)
    OK(urUSMFree(context, others[index]));
  OK(urUSMFree(context, memory));

  // No image has these sizes, so the driver is not asked.
  const size_t odd[][3] = {{ROW, 1, 0}, {ROW, 1, 12}, {ROW, 1, 32}, {ROW, 16385, 4}, {16385, 1, 1}};
  for (size_t index = 0; index < sizeof odd / sizeof *odd; index++) {
    OK(urUSMFree(context, allocate(odd[index][0], odd[index][1], odd[index][2])));
    CHECK(pitch >= odd[index][0] && pitch % 512 == 0);
  }
}

// The memory is too large for its pool to keep, so the free reaches the adapter at once.
static void early_free(void) {
  ur_usm_pool_limits_desc_t limits = {UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC, NULL, .maxPoolableSize = 1};
  ur_usm_pool_desc_t desc = {UR_STRUCTURE_TYPE_USM_POOL_DESC, &limits, 0};
  ur_usm_pool_handle_t pool;
  void *memory;
  OK(urUSMPoolCreate(context, &desc, &pool));
  OK(urUSMPitchedAllocExp(context, device, NULL, pool, ROW, SIDE, PIXEL, &memory, &pitch));
  OK(square(memory, pitch));
  ur_exp_image_native_handle_t first = image;
  OK(square(memory, pitch));
  OK(urUSMFree(context, memory));
  OK(urUSMPoolRelease(pool));
  destroy(first);
  destroy(image);
}

static void show(const char *format, ur_device_info_t query, size_t size) {
  size_t value = 0;
  OK(urDeviceGetInfo(device, query, size, &value, NULL));
  printf(format, value);
}

static void queries(void) {
  show("%zu", UR_DEVICE_INFO_BINDLESS_IMAGES_1D_USM_SUPPORT_EXP, 1);
  show("%zu", UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP, 1);
  show("%zu", UR_DEVICE_INFO_BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP, 1);
  show("%zu", UR_DEVICE_INFO_BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP, 1);
  show("%zu", UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP, 1);
  show("%zu ", UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP, 1);
  show("%zu ", UR_DEVICE_INFO_BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP, 1);
  show("%zu ", UR_DEVICE_INFO_IMAGE_PITCH_ALIGN_EXP, 4);
  show("%zu ", UR_DEVICE_INFO_MAX_IMAGE_LINEAR_WIDTH_EXP, 8);
  show("%zu ", UR_DEVICE_INFO_MAX_IMAGE_LINEAR_HEIGHT_EXP, 8);
  show("%zu ", UR_DEVICE_INFO_MAX_IMAGE_LINEAR_PITCH_EXP, 8);
  char *memory = allocate(ROW, SIDE, PIXEL);
  ur_result_t result = square(memory, pitch);
  if (result == UR_RESULT_SUCCESS)
    destroy(image);
  else
    FAILS(result, UNSUPPORTED_FEATURE);
  printf("pitch %zu, %s", pitch, result ? "unsupported" : "made");
  OK(urUSMFree(context, memory));
}

int main(int argc, char **argv) {
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  OK(urLoaderInit(0, NULL));
  OK(urAdapterGet(1, &adapter, NULL));
  OK(urPlatformGet(adapter, 1, &platform, NULL));
  OK(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 2, devices, NULL));
  OK(urContextCreate(devices[1] ? 2 : 1, devices, NULL, &context));
  device = devices[0];

  const struct {
    const char *name;
    void (*run)(void);
  } checks[] = {{"reads", reads}, {"refusals", refusals}, {"early_free", early_free}, {"queries", queries}};
  size_t index = 0;
  while (argc != 2 || strcmp(argv[1], checks[index].name))
    CHECK(++index < sizeof checks / sizeof *checks);
  checks[index].run();

  OK(urContextRelease(context));
  OK(urAdapterRelease(adapter));
  OK(urLoaderTearDown());
}
