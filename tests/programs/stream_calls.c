// Usage: stream_calls PATTERN COUNT. Repeats one way of using a queue, so that a test can count the driver's calls.
#include <string.h>

#include "../../benchmarks/runtime.h"

static ur_queue_handle_t unordered;
static ur_event_handle_t last;

static void launch(void) { runtime_launch(ordered, kernel, NULL); }

static void dropped_event(void) {
  runtime_launch(ordered, kernel, &last);
  OK(urEventRelease(last));
}

static void chain(void) {
  size_t one = 1;
  ur_event_handle_t previous = last;
  OK(urKernelSetArgPointer(kernel, 0, NULL, count));
  OK(urEnqueueKernelLaunch(unordered, kernel, 1, NULL, &one, &one, 0, NULL, !!previous, previous ? &previous : NULL, &last));
  if (previous) OK(urEventRelease(previous));
}

static void launch_and_finish(void) {
  runtime_launch(unordered, kernel, NULL);
  OK(urQueueFinish(unordered)); OK(urQueueFinish(unordered));
}

static void new_queue_each_time(void) {
  ur_queue_handle_t queue = new_queue(0);
  runtime_launch(queue, kernel, NULL);
  OK(urQueueRelease(queue));
}

static void allocate_and_free(void) {
  void *memory;
  OK(urUSMDeviceAlloc(context, device, NULL, NULL, 4096, &memory)); OK(urUSMFree(context, memory));
}

// Each size takes another path. The fills are pending when the copies are made, and must stay in their places.
static void pageable_copies(void) {
  const size_t sizes[] = {4, 1 << 20, (1 << 20) + 1, (9 << 20) + 5};
  for (int i = 0; i < 4; i++) {
    size_t size = sizes[i];
    unsigned char *sent = malloc(size), *seen = malloc(size), mark = 0xff;
    void *memory;
    for (size_t at = 0; at < size; at++) sent[at] = at % 251;
    OK(urUSMDeviceAlloc(context, device, NULL, NULL, size, &memory));
    OK(urEnqueueUSMFill(ordered, memory, 1, &mark, size, 0, NULL, NULL));
    OK(urEnqueueUSMMemcpy(ordered, false, memory, sent, size, 0, NULL, NULL));
    OK(urEnqueueUSMFill(ordered, memory, 1, &mark, 1, 0, NULL, NULL));
    OK(urEnqueueUSMMemcpy(ordered, true, seen, memory, size, 0, NULL, NULL));
    OK(seen[0] != mark || memcmp(seen + 1, sent + 1, size - 1));
    OK(urUSMFree(context, memory));
    free(sent), free(seen);
  }
}

int main(int argc, char **argv) {
#define PATTERN(name) {#name, name}
  struct { const char *name; void (*once)(void); } patterns[] = {
      PATTERN(launch), PATTERN(dropped_event), PATTERN(chain), PATTERN(launch_and_finish),
      PATTERN(new_queue_each_time), PATTERN(allocate_and_free), PATTERN(pageable_copies)};
  start_runtime();
  unordered = new_queue(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  for (size_t i = 0; argc == 3 && i < sizeof patterns / sizeof *patterns; i++) {
    if (strcmp(argv[1], patterns[i].name)) continue;
    for (int left = atoi(argv[2]); left > 0; left--) patterns[i].once();
    return urQueueFinish(ordered) || urQueueFinish(unordered);
  }
  return 2;
}
