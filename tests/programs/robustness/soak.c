// Repeats one kind of work, and fails if memory grows much after the first fifth of it.
// Usage: soak launches|graphs|pinned|allocations COUNT. It prints the growth.
#include <malloc.h>

#include "rig.h"

static ur_queue_handle_t queue;
static uint32_t *out;
static unsigned seed = 1;

// The queue is never finished, since many programs never do that. The waits are close together because
// an OpenCL queue keeps up to twice the events that were in flight, which must fit in the heap allowance.
static void launch_and_drop(long turn) {
  ur_event_handle_t event;
  TRY(launch(queue, &event));
  if (turn % 100 == 0)
    TRY(urEventWait(1, &event));
  TRY(urEventRelease(event));
}

static void build_graph(long turn) {
  const size_t mark = owned_count;
  TRY(urEnqueueCommandBufferExp(queue, new_graph(out, 1, turn % 2 ? out + ITEMS : NULL), NO_EVENTS));
  REQUIRE(release_down_to(mark));
  if (turn % 10 == 0)
    REQUIRE(read_word(queue, out + LAST) == ITEMS);
}

// Each burst has 32 allocations of one size, and no two bursts in a row have the same.
static void pin_a_burst(long turn) {
  const size_t mark = owned_count, words = (size_t)ITEMS << turn % 13;
  for (int i = 0; i < 32; i++)
    TRY(urEnqueueUSMMemcpy(queue, false, new_words(UR_USM_TYPE_HOST, words), out, ITEMS * sizeof *out, NO_EVENTS));
  REQUIRE(release_down_to(mark));
  REQUIRE(read_word(queue, out + LAST) == ITEMS);
}

static void *live[64];

static void replace_an_allocation(long turn) {
  void **slot = &live[rand_r(&seed) % COUNT(live)];
  const size_t most = (size_t)2 << rand_r(&seed) % 16;
  if (*slot)
    TRY(urUSMFree(context, *slot));
  TRY(allocate(turn % 8 > 1 ? UR_USM_TYPE_DEVICE : turn % 8 ? UR_USM_TYPE_HOST : UR_USM_TYPE_SHARED,
               1 + rand_r(&seed) % most, slot));
  if (turn % 16 == 0)
    TRY(urEnqueueUSMFill(queue, *slot, 1, "", 1, NO_EVENTS));
  if (turn % 256 == 0)
    REQUIRE(read_word(queue, out + LAST) == ITEMS);
}

// In KiB. `device` stays 0 where the device does not tell, or where its memory is the whole machine's.
typedef struct {
  long heap, resident, device;
} usage_t;

static usage_t usage(void) {
  REQUIRE(read_word(queue, out + LAST) == ITEMS);
  const struct mallinfo2 heap = mallinfo2();
  long pages;
  FILE *statm = fopen("/proc/self/statm", "r");
  REQUIRE(statm && fscanf(statm, "%*d %ld", &pages) == 1 && fclose(statm) == 0);
  uint64_t free_bytes = 0;
  if (backend() == UR_BACKEND_CUDA || backend() == UR_BACKEND_HIP)
    INFO(device, UR_DEVICE_INFO_GLOBAL_MEM_FREE, free_bytes);
  return (usage_t){(heap.uordblks + heap.hblkhd) >> 10, pages * sysconf(_SC_PAGESIZE) >> 10, -(long)(free_bytes >> 10)};
}

// A pool may still take another slab, and on a CPU those come from the heap.
static const struct work {
  const char *name;
  void (*turn)(long);
  long heap_allowance;
} kinds[] = {{"launches", launch_and_drop, 512},
             {"graphs", build_graph, 512},
             {"pinned", pin_a_burst, 3 << 10},
             {"allocations", replace_an_allocation, 3 << 10}};

int main(int argc, char **argv) {
  const struct work *work = NULL;
  for (size_t i = 0; i < COUNT(kinds); i++)
    if (argc == 3 && strcmp(argv[1], kinds[i].name) == 0)
      work = &kinds[i];
  REQUIRE(work && find_device());
  open_context();
  build_iota();
  queue = new_queue(0);
  out = new_words(UR_USM_TYPE_DEVICE, 2 * ITEMS);
  aim_iota(out, 1);
  TRY(launch(queue, NULL));

  const long count = atol(argv[2]);
  long turn = 0;
  while (turn < count / 5)
    work->turn(turn++);
  const usage_t warm = usage();
  while (turn < count)
    work->turn(turn++);
  const usage_t end = usage(), grown = {end.heap - warm.heap, end.resident - warm.resident, end.device - warm.device};
  printf("heap %+ld KiB, resident %+ld KiB, device %+ld KiB\n", grown.heap, grown.resident, grown.device);
  fflush(stdout);
  REQUIRE(grown.heap < work->heap_allowance && grown.resident < 16 << 10 && grown.device < 16 << 10);
  REQUIRE(release_down_to(0));
  TRY(urLoaderTearDown());
}
