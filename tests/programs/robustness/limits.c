// Input past each stated limit, and sizes that wrap, under a cap on memory and on processor time.
// What is too long lies in memory that cannot be read, so a refusal must come before any look at it.
// It prints each call that is not refused as it should be.
#include <sys/mman.h>
#include <sys/resource.h>

#include "rig.h"

static const size_t LIST = 1 << 22, ARGUMENTS = 8192, IMAGE = (size_t)4 << 30, VALUE = 16 << 20, CHAIN = 64;
static const size_t HALF = SIZE_MAX / 2 + 1, ROOT = (size_t)1 << 32;

static ur_queue_handle_t queue;
static void *unreadable;
static int mistakes;

static void refused(ur_result_t result, const char *call) {
  if (result == UR_RESULT_SUCCESS || result == UR_RESULT_ERROR_UNKNOWN || result == UR_RESULT_ERROR_DEVICE_LOST)
    mistakes++, printf("%s gave %d: %s\n", call, result, last_error()), fflush(stdout);
}
#define REFUSED(call) refused(call, #call)

static void cap(long megabytes, int seconds) {
  long pages;
  FILE *statm = fopen("/proc/self/statm", "r");
  REQUIRE(statm && fscanf(statm, "%ld", &pages) == 1 && fclose(statm) == 0);
  const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + (megabytes << 20), time = clock() / CLOCKS_PER_SEC + 1 + seconds;
  REQUIRE(!setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) && !setrlimit(RLIMIT_CPU, &(struct rlimit){time, time}));
}

static void long_lists(uint32_t count) {
  ur_context_handle_t other;
  ur_program_handle_t program;
  uint32_t chosen;
  const ur_program_properties_t metadata = {UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES, NULL, count, unreadable};
  REFUSED(urEnqueueEventsWait(queue, count, unreadable, NULL));
  REQUIRE(strstr(last_error(), "the limit is 4194304"));
  REFUSED(urEventWait(count, unreadable));
  REFUSED(urContextCreate(count, unreadable, NULL, &other));
  REFUSED(urDeviceSelectBinary(device, unreadable, count, &chosen));
  REFUSED(urProgramLink(context, count, unreadable, NULL, &program));
  REFUSED(urProgramCreateWithIL(context, "spir", 4, &metadata, &program));
  REFUSED(urEnqueueKernelLaunch(queue, iota, 1, NULL, &items, NULL, count, unreadable, NO_EVENTS));
  REFUSED(ferruleEnqueueKernelLaunchWithArgs(queue, iota, 1, NULL, &items, NULL, count, unreadable, 0, NULL, NO_EVENTS));
}

static void large_values(size_t image_size, size_t size) {
  ur_program_handle_t program;
  const uint8_t *binary = unreadable;
  REFUSED(urProgramCreateWithIL(context, unreadable, image_size, NULL, &program));
  REFUSED(urProgramCreateWithBinary(context, 1, &device, &image_size, &binary, NULL, &program));
  const ur_program_metadata_t entry = {"k@tag", UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY, size, {.pData = unreadable}};
  const ur_program_properties_t metadata = {UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES, NULL, 1, &entry};
  REFUSED(urProgramCreateWithIL(context, "spir", 4, &metadata, &program));
  REFUSED(urProgramSetSpecializationConstants(new_program("features"), 1,
                                              &(ur_specialization_constant_info_t){0, size, unreadable}));
  REFUSED(urKernelSetArgValue(iota, 1, size, NULL, unreadable));
  REFUSED(urKernelSetArgPointer(iota, ARGUMENTS, NULL, NULL));
  REFUSED(urKernelSetArgPointer(iota, UINT32_MAX, NULL, NULL));
  REFUSED(urEnqueueUSMFill(queue, new_words(UR_USM_TYPE_DEVICE, 1), size, unreadable, size, NO_EVENTS));
}

static void long_chains(void) {
  ur_queue_properties_t chain[CHAIN + 2];
  ur_queue_handle_t other;
  for (size_t i = 0; i < COUNT(chain); i++)
    chain[i] = (ur_queue_properties_t){UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, i <= CHAIN ? &chain[i + 1] : NULL, 0};
  REFUSED(urQueueCreate(context, device, chain, &other));
  chain[1].pNext = chain;
  REFUSED(urQueueCreate(context, device, chain, &other));
}

// In each, the sum or product would wrap to something small.
static void wrapping_sizes(void) {
  static char host[64];
  uint32_t *words = new_words(UR_USM_TYPE_DEVICE, ITEMS);
  ur_mem_handle_t buffer = new_buffer(64), second = new_buffer(64), other;
  void *memory;
  size_t pitch;
  REFUSED(urEnqueueMemBufferRead(queue, buffer, true, SIZE_MAX, 2, host, NO_EVENTS));
  REFUSED(urEnqueueMemBufferWrite(queue, buffer, true, 2, SIZE_MAX, host, NO_EVENTS));
  REFUSED(urEnqueueMemBufferCopy(queue, buffer, second, HALF, HALF, HALF, NO_EVENTS));
  REFUSED(urEnqueueMemBufferFill(queue, buffer, "", 1, SIZE_MAX, 2, NO_EVENTS));
  REFUSED(urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_READ, SIZE_MAX, 2, NO_EVENTS, &memory));
  const ur_buffer_region_t region = {UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, HALF, HALF + 4};
  REFUSED(urMemBufferPartition(buffer, UR_MEM_FLAG_READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION, &region, &other));

  const ur_rect_offset_t origin = {0}, far = {0, HALF, 0};
  const ur_rect_region_t rows = {4, 3, 1}, cube = {ROOT, ROOT, ROOT};
  REFUSED(urEnqueueMemBufferReadRect(queue, buffer, true, origin, origin, rows, HALF, 0, 4, 0, host, NO_EVENTS));
  REFUSED(urEnqueueMemBufferReadRect(queue, buffer, true, origin, origin, rows, 4, 0, HALF, 0, host, NO_EVENTS));
  REFUSED(urEnqueueMemBufferWriteRect(queue, buffer, true, far, origin, rows, 4, 0, 4, 0, host, NO_EVENTS));
  REFUSED(urEnqueueMemBufferCopyRect(queue, buffer, second, origin, origin, cube, 0, 0, 0, 0, NO_EVENTS));
  REFUSED(urEnqueueUSMMemcpy2D(queue, true, words, HALF, host, HALF, 4, 3, NO_EVENTS));
  REFUSED(urEnqueueUSMFill2D(queue, words, HALF, 1, "", 4, 3, NO_EVENTS));
  REFUSED(urEnqueueUSMMemcpy(queue, true, words + 1, host, SIZE_MAX, NO_EVENTS));
  REFUSED(urEnqueueUSMFill(queue, words + 1, 1, "", SIZE_MAX, NO_EVENTS));
  REFUSED(urEnqueueUSMPrefetch(queue, words + 1, SIZE_MAX, 0, NO_EVENTS));

  for (size_t size = SIZE_MAX; size >= HALF - 1; size /= 2) {
    REFUSED(allocate(UR_USM_TYPE_DEVICE, size, &memory));
    REFUSED(allocate(UR_USM_TYPE_HOST, size, &memory));
    REFUSED(allocate(UR_USM_TYPE_SHARED, size, &memory));
    REFUSED(urEnqueueUSMDeviceAllocExp(queue, NULL, size, NULL, 0, NULL, &memory, NULL));
    REFUSED(urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, size, NULL, &other));
    REFUSED(urVirtualMemReserve(context, NULL, size, &memory));
    REFUSED(urUSMPitchedAllocExp(context, device, NULL, NULL, size, 1, 4, &memory, &pitch));
  }
  REFUSED(urUSMPitchedAllocExp(context, device, NULL, NULL, ROOT, ROOT + 1, 4, &memory, &pitch));
  const ur_image_format_t format = {UR_IMAGE_CHANNEL_ORDER_RGBA, UR_IMAGE_CHANNEL_TYPE_FLOAT};
  const ur_image_desc_t desc = {UR_STRUCTURE_TYPE_IMAGE_DESC, NULL, UR_MEM_TYPE_IMAGE2D, .width = ROOT + 1, .height = ROOT};
  REFUSED(urMemImageCreate(context, UR_MEM_FLAG_READ_WRITE, &format, &desc, NULL, &other));

  const size_t huge[] = {ROOT, ROOT, 1}, one[] = {1, 1, 1}, last = SIZE_MAX;
  aim_iota(words, 1);
  REFUSED(urEnqueueKernelLaunch(queue, iota, 3, NULL, huge, one, 0, NULL, NO_EVENTS));
  REFUSED(urEnqueueKernelLaunch(queue, iota, 3, NULL, huge, huge, 0, NULL, NO_EVENTS));
  REFUSED(urEnqueueKernelLaunch(queue, iota, 1, &last, &items, NULL, 0, NULL, NO_EVENTS));
  TRY(launch(queue, NULL));
  REQUIRE(read_word(queue, words + LAST) == ITEMS);
}

// Within the limit, and more than the cap leaves room to copy. That must not end the process.
static void too_large_to_keep(const void *zeros) {
  ur_program_handle_t program;
  const uint8_t *binary = zeros;
  size_t size = IMAGE;
  REFUSED(urProgramCreateWithIL(context, zeros, size, NULL, &program));
  if (backend() != UR_BACKEND_NATIVE_CPU)
    REFUSED(urProgramCreateWithBinary(context, 1, &device, &size, &binary, NULL, &program));
}

// Within their limits, but with no room left for a copy. Each may work or be refused, and the process must go on.
static void short_of_memory(void) {
  ur_event_handle_t done = launch_with_event(queue);
  ur_device_handle_t *devices = malloc(LIST * sizeof *devices);
  ur_event_handle_t *events = malloc(LIST / 8 * sizeof *events);
  char *value = calloc(VALUE, 1);
  ur_program_handle_t program = new_program("features");
  ur_context_handle_t other;
  REQUIRE(devices && events && value);
  for (size_t i = 0; i < LIST; i++)
    devices[i] = device, events[i / 8] = done;
  TRY(urQueueFinish(queue));

  cap(3, 60);
  if (urContextCreate(LIST, devices, NULL, &other) == UR_RESULT_SUCCESS)
    TRY(urContextRelease(other));
  else
    REQUIRE(strstr(last_error(), "no room"));
  const ur_result_t set = urKernelSetArgValue(iota, 1, VALUE, NULL, value);
  REQUIRE(set == UR_RESULT_SUCCESS || set == UR_RESULT_ERROR_OUT_OF_HOST_MEMORY);
  REFUSED(urProgramSetSpecializationConstants(program, 1, &(ur_specialization_constant_info_t){0, VALUE, value}));
  if (backend() == UR_BACKEND_CUDA)
    TRY(urEnqueueEventsWait(queue, LIST / 8, events, NULL));
  _exit(mistakes > 0);
}

int main(int count, char **words) {
  REQUIRE(find_device());
  open_context();
  build_iota();
  queue = new_queue(0);
  aim_iota(new_words(UR_USM_TYPE_DEVICE, ITEMS), 0);
  TRY(launch(queue, NULL));
  TRY(urQueueFinish(queue));
  unreadable = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const void *zeros = mmap(NULL, IMAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(unreadable != MAP_FAILED && zeros != MAP_FAILED);

  if (count > 1 && !strcmp(words[1], "short"))
    short_of_memory();
  cap(256, 5);
  long_lists(LIST + 1), long_lists(UINT32_MAX);
  large_values(IMAGE + 1, VALUE + 1), large_values(SIZE_MAX, SIZE_MAX);
  long_chains();
  wrapping_sizes();
  too_large_to_keep(zeros);
  REQUIRE(release_down_to(0));
  TRY(urLoaderTearDown());
  return mistakes > 0;
}
