// Usage: queues CASE. What may and may not wait for a running kernel, and what graphs cost.
#include <pthread.h>

#include "engine.h"

static ur_queue_handle_t ordered, unordered;
static uint32_t *words, *pinned;

static void start(void) {
  open_context(), build_kernels();
  ordered = new_queue(0), unordered = new_queue(OUT_OF_ORDER);
  words = new_words(UR_USM_TYPE_DEVICE, 1024), pinned = new_words(UR_USM_TYPE_HOST, 1024);
  aim_iota(words, 7);
}

static ur_event_handle_t launch_after(ur_queue_handle_t queue, ur_event_handle_t after) {
  ur_event_handle_t event;
  TRY(urEnqueueKernelLaunch(queue, iota, 1, NULL, &items, &items, 0, NULL, !!after, after ? &after : NULL, &event));
  return event;
}

static ur_event_handle_t copy_after(ur_event_handle_t after, int word) {
  ur_event_handle_t event;
  TRY(urEnqueueUSMMemcpy(unordered, false, pinned + word, words + word, 4, !!after, after ? &after : NULL, &event));
  return event;
}

static void independent_commands(void) {
  start();
  const held_t held = hold(unordered);
  ur_event_handle_t events[100], event;
  for (int i = 0; i < 300; i++)
    await(launch_after(unordered, NULL));
  for (int round = 0; round < 3; round++) {
    for (int i = 0; i < 100; i++)
      events[i] = i % 2 ? launch_after(unordered, NULL) : copy_after(NULL, i);
    for (int i = 0; i < 100; i++)
      await(events[i]);
  }
  // These have no work of their own.
  TRY(urEnqueueUSMPrefetch(unordered, words, 4, 0, 0, NULL, &event));
  await(event);
  void *memory;
  TRY(urEnqueueUSMDeviceAllocExp(unordered, NULL, 64, NULL, 0, NULL, &memory, &event));
  await(event);
  TRY(urEnqueueUSMFreeExp(unordered, NULL, memory, 0, NULL, &event));
  await(event);
  let_go(held);
}

// Every stream has had work. Most are blocked, and only the driver knows that the last few have finished.
static void few_idle_streams(void) {
  start();
  const held_t held = hold(unordered);
  for (int i = 0; i < 120; i++)
    TRY(urEnqueueKernelLaunch(unordered, iota, 1, NULL, &items, &items, 0, NULL, 1, &held.event, NULL));
  for (int i = 0; i < 100; i++) {
    ur_event_handle_t event = launch_after(unordered, NULL);
    ur_native_handle_t native;
    TRY(urEventGetNativeHandle(event, &native));
    DRIVER(cuEventSynchronize, hipEventSynchronize, native);
    TRY(urEventRelease(event));
  }
  let_go(held);
}

// There are more blocked kernels than streams, and some follow a copy.
static void copies_pass_kernels(void) {
  start();
  const held_t held = hold(unordered);
  for (int i = 0; i < 200; i++) {
    const ur_event_handle_t after[] = {copy_after(NULL, i), held.event};
    TRY(urEnqueueKernelLaunch(unordered, iota, 1, NULL, &items, &items, 0, NULL, 2, after, NULL));
    await(after[0]);
  }
  let_go(held);
}

static void set_word(ur_queue_handle_t queue, void *word) {
  ur_native_handle_t stream;
  TRY(urQueueGetNativeHandle(queue, NULL, &stream));
  DRIVER(cuMemsetD32Async, hipMemsetD32Async, word, 99, (size_t)1, stream);
}

static ur_event_handle_t set_natively(uint32_t *word, ur_event_handle_t after) {
  ur_event_handle_t event;
  TRY(urEnqueueNativeCommandExp(unordered, set_word, word, 0, NULL, NULL, !!after, after ? &after : NULL, &event));
  return event;
}

static void native_commands(void) {
  start();
  pinned[0] = pinned[1] = 0;
  const held_t held = hold(unordered);
  const ur_event_handle_t blocked = set_natively(pinned, held.event);
  await(set_natively(pinned + 1, NULL));
  await(launch_after(unordered, NULL));
  REQUIRE(pinned[0] == 0 && pinned[1] == 99);
  let_go(held);
  await(blocked);
  REQUIRE(pinned[0] == 99);
}

static void first_fill(void) {
  start();
  const double value = 1.5;
  const held_t held = hold(ordered);
  ur_event_handle_t event;
  TRY(urEnqueueUSMFill(unordered, pinned, sizeof value, &value, 8 * sizeof value, 0, NULL, &event));
  await(event);
  REQUIRE(((double *)pinned)[7] == value);
  let_go(held);
}

static void write_word(void *word) { *(uint32_t *)word = 5; }

// The upload waits for the host task that it follows through an event, and not for one on another queue.
static void uploads_and_host_tasks(void) {
  start();
  static uint32_t source = 1, unrelated;
  const ur_queue_handle_t other = new_queue(0);
  const held_t first = hold(ordered), second = hold(other);
  ur_event_handle_t task;
  TRY(ferruleEnqueueHostTask(other, write_word, &unrelated, NO_EVENTS));
  TRY(urEnqueueUSMMemcpy(ordered, false, words, &source, 4, NO_EVENTS));
  let_go(first), let_go(second);
  REQUIRE(read_word(ordered, words) == 1);

  TRY(ferruleEnqueueHostTask(other, write_word, &source, 0, NULL, &task));
  TRY(urEnqueueEventsWait(ordered, 1, &task, NULL));
  TRY(urEnqueueUSMMemcpy(ordered, false, words, &source, 4, NO_EVENTS));
  REQUIRE(read_word(ordered, words) == 5);
  await(task);
}

// For a device that reaches ordinary memory.
static void upload_after_a_kernel(void) {
  start();
  static uint32_t source[ITEMS];
  for (uint32_t base = 100; base <= 300; base += 100) {
    aim_iota(source, base);
    const ur_event_handle_t written = launch_after(base == 100 ? ordered : unordered, NULL);
    if (base == 300)
      TRY(urEnqueueUSMMemcpy2D(ordered, false, words, 8, source, 12, 4, 2, 1, &written, NULL));
    else
      TRY(urEnqueueUSMMemcpy(ordered, false, words, source, sizeof source, 1, &written, NULL));
    REQUIRE(read_word(ordered, words) == base);
    await(written);
  }
}

static void *read_back(void *queue) { return read_word(queue, words), NULL; }

static void *release_queue(void *queue) { return urQueueRelease(queue), NULL; }

// Other threads are in the two calls that may wait.
static void blocked_threads(void) {
  start();
  ur_queue_handle_t doomed;
  pthread_t threads[2];
  const held_t held = hold(ordered);
  TRY(urQueueCreate(context, device, NULL, &doomed));
  TRY(urEnqueueEventsWait(doomed, 1, &held.event, NULL));
  const ur_event_handle_t behind = launch_after(ordered, NULL);
  pthread_create(&threads[0], NULL, read_back, ordered);
  pthread_create(&threads[1], NULL, release_queue, doomed);
  for (int i = 0; i < 50; i++) {
    ur_event_status_t status;
    ur_bool_t is_empty;
    void *memory;
    await(launch_after(unordered, NULL));
    TRY(allocate(UR_USM_TYPE_DEVICE, 64 * KiB, &memory));
    TRY(urUSMFree(context, memory));
    TRY(urEventGetInfo(behind, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    TRY(urQueueGetInfo(ordered, UR_QUEUE_INFO_EMPTY, sizeof is_empty, &is_empty, NULL));
    REQUIRE(status == UR_EVENT_STATUS_SUBMITTED && !is_empty);
  }
  let_go(held), await(behind);
  pthread_join(threads[0], NULL), pthread_join(threads[1], NULL);
}

// Another library captures a stream in global mode, which most calls of any thread would spoil.
static void beside_a_capture(void) {
  start();
  void *stream, *graph, *large;
  DRIVER(cuStreamCreateWithPriority, hipStreamCreateWithPriority, &stream, 1, 0);
  DRIVER(cuStreamBeginCapture_v2, hipStreamBeginCapture, stream, 0);
  TRY(allocate(UR_USM_TYPE_DEVICE, 200 * MiB, &large));
  TRY(urEnqueueCommandBufferExp(unordered, new_graph(words, 3, pinned), NO_EVENTS));
  TRY(urUSMFree(context, large));
  await(launch_after(ordered, NULL));
  TRY(urQueueFinish(unordered));
  DRIVER(cuStreamEndCapture, hipStreamEndCapture, stream, &graph);
  DRIVER(cuGraphDestroy, hipGraphDestroy, graph);
}

// The program captures the queue's own stream, and the capture takes in a copy to ordinary memory.
static void inside_a_capture(void) {
  start();
  ur_native_handle_t stream;
  void *graph, *executable;
  uint32_t ordinary = 0;
  aim_iota(words, 3);
  TRY(launch(ordered, NULL));
  TRY(urQueueGetNativeHandle(ordered, NULL, &stream));
  DRIVER(cuStreamBeginCapture_v2, hipStreamBeginCapture, stream, 0);
  TRY(urEnqueueUSMMemcpy(ordered, false, &ordinary, words, sizeof ordinary, NO_EVENTS));
  DRIVER(cuStreamEndCapture, hipStreamEndCapture, stream, &graph);
  DRIVER(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, &executable, graph, 0ull);
  DRIVER(cuGraphLaunch, hipGraphLaunch, executable, stream);
  TRY(urQueueFinish(ordered));
  REQUIRE(ordinary == 3);
  DRIVER(cuGraphExecDestroy, hipGraphExecDestroy, executable);
  DRIVER(cuGraphDestroy, hipGraphDestroy, graph);
}

// 40 launches, a copy to ordinary memory and 40 more. It runs three times, with one launch changed each time.
static void graph_costs(void) {
  start();
  const ur_exp_command_buffer_desc_t desc = {.stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC, .isUpdatable = true,
                                             .isInOrder = true};
  ur_exp_command_buffer_handle_t graph;
  ur_exp_command_buffer_command_handle_t launches[80];
  uint32_t ordinary;
  MAKE(urCommandBufferReleaseExp, graph, urCommandBufferCreateExp(context, device, &desc, &graph));
  for (uint32_t i = 0; i < 80; i++) {
    if (i == 40)
      TRY(urCommandBufferAppendUSMMemcpyExp(graph, &ordinary, words, 4, 0, NULL, 0, NULL, NULL, NULL, NULL));
    aim_iota(words, i);
    TRY(urCommandBufferAppendKernelLaunchExp(graph, iota, 1, NULL, &items, &items, 0, NULL, 0, NULL, 0, NULL, NULL, NULL,
                                             &launches[i]));
  }
  TRY(urCommandBufferFinalizeExp(graph));
  for (uint32_t run = 0; run < 3; run++) {
    const uint32_t base = 1000 + run;
    const ur_exp_command_buffer_update_value_arg_desc_t argument = {
        .stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC, .argIndex = 1, .argSize = 4, .pNewValueArg = &base};
    const ur_exp_command_buffer_update_kernel_launch_desc_t update = {
        .stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_KERNEL_LAUNCH_DESC, .hCommand = launches[run ? 79 : 39],
        .numNewValueArgs = 1, .newWorkDim = 1, .pNewValueArgList = &argument};
    TRY(urCommandBufferUpdateKernelLaunchExp(graph, 1, &update));
    TRY(urEnqueueCommandBufferExp(unordered, graph, NO_EVENTS));
    TRY(urQueueFinish(unordered));
    REQUIRE(ordinary == 1000 && read_word(ordered, words) == (run ? base : 79));
  }
}

static ur_event_handle_t pending_at_exit;

static void wait_at_exit(void) {
  ur_event_status_t status;
  TRY(urEventGetInfo(pending_at_exit, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  REQUIRE(status == UR_EVENT_STATUS_COMPLETE);
  await(pending_at_exit);
  TRY(urQueueFinish(ordered));
}

// As a static buffer does, this waits after the driver's own exit handler.
static void wait_after_shutdown(void) {
  start();
  pending_at_exit = launch_after(ordered, NULL);
  exit(0);
}

// libsycl reads the device's clock once, and carries it on with the host's to tell when a command was submitted.
static void slow_device_clock(void) {
  open_context();
  build_iota();
  aim_iota(new_words(UR_USM_TYPE_DEVICE, ITEMS), 0);
  const ur_queue_handle_t queue = new_queue(UR_QUEUE_FLAG_PROFILING_ENABLE);
  uint64_t on_device, on_host, submitted;
  TRY(urDeviceGetGlobalTimestamps(device, &on_device, &on_host));
  // The clocks are compared every second, unless a busy machine makes the device slow to answer.
  for (int tries = 0;; tries++) {
    REQUIRE(tries < 10);
    usleep(1100000);
    TRY(urDeviceGetGlobalTimestamps(device, NULL, &submitted));
    if (times_of(launch_with_event(queue)).start >= on_device + (submitted - on_host))
      return;
  }
}

int main(int argc, char **argv) {
  static const case_t cases[] = {
      CASE(independent_commands),   CASE(copies_pass_kernels),   CASE(native_commands), CASE(first_fill),
      CASE(uploads_and_host_tasks), CASE(upload_after_a_kernel), CASE(blocked_threads), CASE(beside_a_capture),
      CASE(graph_costs),            CASE(wait_after_shutdown),   CASE(inside_a_capture), CASE(few_idle_streams),
      CASE(slow_device_clock),
  };
  if (argc > 1 && strcmp(argv[1], "wait_after_shutdown") == 0)
    atexit(wait_at_exit);
  return run_case(cases, COUNT(cases), argc, argv);
}
