// Prints the answer to every platform, device and kernel query, on whichever loader serves the program.
// Usage: queries FILE.spv [images]. Each line has a kind of query, its number, its subject and its answer.
// A refused query, an empty answer and a zero all print as "nothing".
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ur_api.h>

#define OK(call) ((call) == UR_RESULT_SUCCESS ? (void)0 : (fprintf(stderr, "failed: %s\n", #call), exit(1)))

static union {
  char text[1 << 16];
  uint64_t alignment;
} answer;

static ur_platform_handle_t platform;
static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_program_handle_t program;

static void print_value(size_t size) {
  size_t letters = 0, zeros = 0;
  while (zeros < size && !answer.text[zeros]) zeros++;
  while (letters < size && isprint(answer.text[letters])) letters++;
  void *handle = NULL;
  if (size == sizeof handle) memcpy(&handle, answer.text, size);
  if (zeros == size) {
    printf("nothing");
  } else if (size == 1) {
    printf("true");
  } else if (handle && (handle == platform || handle == device || handle == context || handle == program)) {
    printf("its own handle");
  } else if (size > 1 && letters == size - 1 && !answer.text[letters]) {
    printf("\"%.*s\"", (int)letters - (answer.text[letters - 1] == ' '), answer.text);
  } else {
    size_t width = size % 8 == 0 ? 8 : size % 4 == 0 ? 4 : 1;
    for (size_t at = 0; at < size; at += width) {
      uint64_t number = 0;
      memcpy(&number, answer.text + at, width);
      printf("%lu ", number);
    }
    printf("(%zu bytes)", size);
  }
}

// `...` are the arguments that come before the query.
#define ASK(kind, subject, function, number, ...)                                  \
  do {                                                                             \
    size_t size = 0;                                                               \
    ur_result_t result = function(__VA_ARGS__, number, 0, NULL, &size);            \
    memset(&answer, 0, sizeof answer);                                             \
    if (!result && size) result = function(__VA_ARGS__, number, size, &answer, NULL); \
    printf("%s\t%d\t%s\t", kind, (int)(number), subject);                          \
    print_value(result ? 0 : size);                                                \
    printf("\n");                                                                  \
  } while (0)

static void ask_device(void) {
  // The experimental queries come in blocks.
  const int blocks[][2] = {{0, 140}, {0x1000, 4}, {0x2000, 0x51}, {0x4000, 1}, {0x6000, 1}, {0x7000, 1}, {0x8000, 1}};
  for (size_t block = 0; block < sizeof blocks / sizeof *blocks; block++)
    for (int query = blocks[block][0]; query < blocks[block][0] + blocks[block][1]; query++)
      ASK("device", "", urDeviceGetInfo, query, device);
}

static void ask_kernel(const char *name) {
  ur_kernel_handle_t kernel;
  OK(urKernelCreate(program, name, &kernel));
  for (int query = 0; query <= UR_KERNEL_INFO_SPILL_MEM_SIZE; query++)
    ASK("kernel", name, urKernelGetInfo, query, kernel);
  for (int query = 0; query <= UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE; query++)
    ASK("group", name, urKernelGetGroupInfo, query, kernel, device);
  for (int query = 0; query <= UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL; query++)
    ASK("sub_group", name, urKernelGetSubGroupInfo, query, kernel, device);
  OK(urKernelRelease(kernel));
}

static void ask_kernels(const char *path) {
  static char code[1 << 20], names[sizeof answer];
  FILE *file = fopen(path, "rb");
  size_t size = file ? fread(code, 1, sizeof code, file) : 0;
  OK(urProgramCreateWithIL(context, code, size, NULL, &program));
  OK(urProgramBuild(context, program, ""));
  ASK("program", "", urProgramGetInfo, UR_PROGRAM_INFO_NUM_KERNELS, program);
  ASK("program", "", urProgramGetInfo, UR_PROGRAM_INFO_KERNEL_NAMES, program);
  strcpy(names, answer.text);
  char *rest;
  for (char *name = strtok_r(names, ";", &rest); name; name = strtok_r(NULL, ";", &rest))
    if (!strncmp(name, "_ZTS", 4)) ask_kernel(name);
  OK(urProgramRelease(program));
}

static void try_image_orders(void) {
  ur_bool_t has_images;
  OK(urDeviceGetInfo(device, UR_DEVICE_INFO_IMAGE_SUPPORT, sizeof has_images, &has_images, NULL));
  for (int order = 0; has_images && order <= UR_IMAGE_CHANNEL_ORDER_SRGBA; order++) {
    ur_image_format_t format = {order, UR_IMAGE_CHANNEL_TYPE_UNORM_INT8};
    ur_image_desc_t desc = {.stype = UR_STRUCTURE_TYPE_IMAGE_DESC, .type = UR_MEM_TYPE_IMAGE2D};
    desc.width = desc.height = 4, desc.depth = desc.arraySize = 1;
    ur_mem_handle_t image;
    ur_result_t result = urMemImageCreate(context, UR_MEM_FLAG_READ_WRITE, &format, &desc, NULL, &image);
    printf("image\t%d\t\t%s\n", order, result ? "nothing" : "an image");
    if (!result) OK(urMemRelease(image));
  }
}

// Many GPUs limit one allocation to 4 GiB, unless a variable lifts the limit.
static void try_large_allocation(void) {
  void *memory = NULL;
  urUSMDeviceAlloc(context, device, NULL, NULL, (size_t)5 << 30, &memory);
  printf("5 GiB\t0\t\t%s\n", memory ? "an allocation" : "nothing");
  if (memory) OK(urUSMFree(context, memory));
}

int main(int argc, char **argv) {
  ur_adapter_handle_t adapters[8];
  uint32_t adapter_count = 0, found = 0;
  OK(urLoaderInit(0, NULL));
  OK(urAdapterGet(0, NULL, &adapter_count));
  OK(urAdapterGet(adapter_count, adapters, NULL));
  for (uint32_t index = 0; index < adapter_count && !found; index++)
    if (!urPlatformGet(adapters[index], 0, NULL, &found) && found) OK(urPlatformGet(adapters[index], 1, &platform, NULL));
  OK(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 1, &device, NULL));
  for (int query = UR_PLATFORM_INFO_NAME; query <= UR_PLATFORM_INFO_BACKEND; query++)
    ASK("platform", "", urPlatformGetInfo, query, platform);
  ask_device();
  OK(urContextCreate(1, &device, NULL, &context));
  if (argc > 1) ask_kernels(argv[1]);
  if (argc > 2) try_image_orders();
  if (getenv("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS")) try_large_allocation();
  OK(urContextRelease(context));
}
