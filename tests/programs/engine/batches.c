// Bursts of launches, in which nothing may show that they were held back. Usage: batches CASE
// It must not name or open the driver, as that would turn batching off.
#include <dirent.h>
#include <pthread.h>
#include <sys/wait.h>

#include "burst.h"

static void with_and_without_events(void) {
  start();
  burst(ordered, BURST, NULL);
  for (int i = 0; i < BURST; i++) {
    ur_event_handle_t event;
    step(ordered, NULL, &event);
    TRY(urEventRelease(event));
  }
  check_cells(ordered);
}

// Each launch waits for the one before, whose event is released a little later.
static void run_a_chain(void) {
  ur_event_handle_t last, before = NULL;
  step(unordered, NULL, &last);
  for (int i = 0; i < 2 * BURST; i++) {
    ur_event_handle_t old = before;
    before = last;
    step(unordered, before, &last);
    if (old)
      TRY(urEventRelease(old));
  }
  await(last), await(before);
  check_cells(ordered);
}

static void chain_of_events(void) {
  start();
  run_a_chain();
}

static void no_further_call(void) {
  start();
  burst(ordered, BURST + 3, NULL);
  EVENTUALLY(cells[LAST] == expected);
}

static void event_before_a_held_kernel(void) {
  start();
  let_go(hold(ordered));
  ur_event_handle_t event;
  burst(ordered, BURST + 3, &event);
  const held_t held = hold(ordered);
  await(event);
  REQUIRE(cells[LAST] == expected && !is_complete(held.event));
  burst(ordered, BURST, &event);
  REQUIRE(!is_complete(event));
  let_go(held);
  EVENTUALLY(is_complete(event));
  REQUIRE(cells[LAST] == expected);
  await(event);
}

static void independent_kernels(void) {
  start();
  let_go(hold(unordered));
  const held_t held = hold(unordered);
  ur_event_handle_t event;
  step(unordered, NULL, &event);
  await(event);
  burst(ordered, BURST, NULL);
  check_cells(ordered);
  let_go(held);
}

static void note_cell(void *copy) { *(uint32_t *)copy = cells[LAST]; }

static void other_commands(void) {
  start();
  const ur_queue_handle_t other = new_queue(0);
  ur_event_handle_t event, next;
  burst(ordered, BURST, &event);
  step(other, event, &next);
  TRY(urEventRelease(event));
  TRY(urEnqueueEventsWaitWithBarrier(ordered, 1, &next, NULL));
  TRY(urEventRelease(next));

  uint32_t seen = 0, *copy = new_words(UR_USM_TYPE_HOST, 1);
  burst(ordered, BURST, NULL);
  TRY(ferruleEnqueueHostTask(ordered, note_cell, &seen, NO_EVENTS));
  const uint32_t at_the_task = expected;
  burst(ordered, BURST, NULL);
  TRY(urEnqueueUSMMemcpy(ordered, false, copy, (void *)(cells + LAST), sizeof *copy, NO_EVENTS));
  const uint32_t at_the_copy = expected;
  burst(ordered, BURST, NULL);
  check_cells(ordered);
  REQUIRE(seen == at_the_task && *copy == at_the_copy);
}

// The mock reports a kernel whose memory or module is gone.
static void release_under_a_burst(void) {
  start();
  for (int round = 0; round < 3; round++) {
    const size_t mark = owned_count;
    build_iota();
    aim_iota(new_words(UR_USM_TYPE_DEVICE, ITEMS), round);
    for (int i = 0; i < BURST; i++)
      TRY(launch(ordered, NULL));
    REQUIRE(release_down_to(mark));
  }
}

// Without the compiler's metadata, only the driver knows that this kernel needs groups of 8 by 2.
static void bad_launch(void) {
  start();
  ur_kernel_handle_t picky = sibling("_ZTS12RequiredSize");
  static const size_t right[] = {8, 2}, wrong[] = {4, 2};
  TRY(urKernelSetArgPointer(picky, 0, NULL, new_words(UR_USM_TYPE_DEVICE, ITEMS)));
  for (int i = 0; i < BURST; i++)
    TRY(urEnqueueKernelLaunch(ordered, picky, 2, NULL, right, right, 0, NULL, NO_EVENTS));
  REQUIRE(urEnqueueKernelLaunch(ordered, picky, 2, NULL, right, wrong, 0, NULL, NO_EVENTS) != UR_RESULT_SUCCESS);
  burst(ordered, BURST, NULL);
  check_cells(ordered);
}

static void kernel_fault(void) {
  start();
  aim_iota(new_words(UR_USM_TYPE_DEVICE, ITEMS), 0);
  for (int i = 0; i < BURST; i++)
    TRY(launch(ordered, NULL));
  aim_iota((void *)16, 0);
  TRY(launch(ordered, NULL));
  REQUIRE(urQueueFinish(ordered) == UR_RESULT_ERROR_DEVICE_LOST);
}

static void nothing(ur_queue_handle_t queue, void *unused) {
  (void)unused;
  ur_native_handle_t stream;
  TRY(urQueueGetNativeHandle(queue, NULL, &stream));
}

static void between_native_commands(void) {
  start();
  for (int round = 0; round < 2; round++) {
    TRY(urEnqueueNativeCommandExp(ordered, nothing, NULL, 0, NULL, NULL, NO_EVENTS));
    burst(ordered, BURST, NULL);
  }
  check_cells(ordered);
}

static void exported_stream(void) {
  start();
  nothing(ordered, NULL);
  burst(ordered, BURST, NULL);
  check_cells(ordered);
}

static void exported_out_of_order(void) {
  start();
  nothing(unordered, NULL);
  run_a_chain();
}

static void profiling(void) {
  start();
  const ur_queue_handle_t timed = new_queue(UR_QUEUE_FLAG_PROFILING_ENABLE);
  ur_event_handle_t first, second;
  burst(timed, BURST, &first);
  burst(timed, BURST, &second);
  REQUIRE(times_of(first).end <= times_of(second).start);
  await(first), await(second);
  check_cells(timed);
}

static void *one_burst(void *unused) {
  burst(ordered, BURST, NULL);
  return unused;
}

// Each thread has a batch of its own, and takes over the stream while the other's still holds launches for it.
static void threads_in_turn(void) {
  start();
  for (int round = 0; round < 3; round++) {
    pthread_t thread;
    burst(ordered, BURST + 1, NULL);
    REQUIRE(pthread_create(&thread, NULL, one_burst, NULL) == 0 && pthread_join(thread, NULL) == 0);
  }
  check_cells(ordered);
}

typedef struct {
  ur_kernel_handle_t kernel;
  uint32_t *words;
} submitter_t;

static void *submit_and_wait(void *data) {
  const submitter_t *own = data;
  uint32_t sum = 0;
  for (uint32_t i = 1; i <= 5 * BURST; i++) {
    ur_event_handle_t event;
    const bool is_checked = i % BURST == 0;
    sum = sum * 3 + i;
    TRY(urKernelSetArgValue(own->kernel, 2, sizeof i, NULL, &i));
    TRY(urEnqueueKernelLaunch(ordered, own->kernel, 1, NULL, &items, &items, 0, NULL, 0, NULL, &event));
    is_checked ? await(event) : (void)urEventRelease(event);
    REQUIRE(!is_checked || own->words[LAST] == sum);
  }
  return NULL;
}

static void threads_at_once(void) {
  start();
  submitter_t submitters[3];
  pthread_t threads[COUNT(submitters)];
  for (size_t i = 0; i < COUNT(submitters); i++) {
    submitters[i] = (submitter_t){sibling("_ZTS3Mix"), new_words(UR_USM_TYPE_HOST, ITEMS)};
    memset(submitters[i].words, 0, ITEMS * sizeof(uint32_t));
    for (int argument = 0; argument < 2; argument++)
      TRY(urKernelSetArgPointer(submitters[i].kernel, argument, NULL, submitters[i].words));
  }
  for (size_t i = 0; i < COUNT(threads); i++)
    REQUIRE(pthread_create(&threads[i], NULL, submit_and_wait, &submitters[i]) == 0);
  for (size_t i = 0; i < COUNT(threads); i++)
    REQUIRE(pthread_join(threads[i], NULL) == 0);
}

// Each launch waits for one on the other queue, so each needs a record and a wait.
static void two_queues_in_turn(void) {
  start();
  const ur_queue_handle_t queues[] = {ordered, new_queue(0)};
  ur_event_handle_t last;
  burst(ordered, BURST, &last);
  for (int i = 1; i <= 8; i++) {
    const ur_event_handle_t before = last;
    step(queues[i % 2], before, &last);
    TRY(urEventRelease(before));
  }
  await(last);
  check_cells(queues[1]);
}

// Fills stand in for the launches that have filled the driver's queue. Only the second burst has room.
static void far_ahead_of_the_device(void) {
  start();
  uint32_t *word = new_words(UR_USM_TYPE_DEVICE, 1);
  const held_t held = hold(ordered);
  for (uint32_t i = 0; i < 1000; i++)
    TRY(urEnqueueUSMFill(ordered, word, sizeof i, &i, sizeof i, NO_EVENTS));
  burst(ordered, BURST, NULL);
  let_go(held);
  check_cells(ordered);
  burst(ordered, BURST, NULL);
  check_cells(ordered);
}

// libsycl does this for a kernel that has a cache setting.
static void setting_before_each_launch(void) {
  const ur_kernel_cache_config_t setting = UR_KERNEL_CACHE_CONFIG_LARGE_SLM;
  start();
  for (int i = 0; i < BURST; i++) {
    TRY(urKernelSetExecInfo(mix, UR_KERNEL_EXEC_INFO_CACHE_CONFIG, sizeof setting, NULL, &setting));
    step(ordered, NULL, NULL);
  }
  check_cells(ordered);
}

static void fork_in_a_burst(void) {
  start();
  burst(ordered, BURST + 3, NULL);
  const pid_t child = fork();
  if (child == 0)
    _exit(launch(ordered, NULL) == UR_RESULT_SUCCESS);
  burst(ordered, BURST, NULL);
  check_cells(ordered);
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void exit_in_a_burst(void) {
  start();
  burst(ordered, BURST + 1, NULL);
  exit(0);
}

static bool has_worker(void) {
  bool found = false;
  DIR *threads = opendir("/proc/self/task");
  for (struct dirent *thread; (thread = readdir(threads));) {
    char path[300], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", thread->d_name);
    FILE *file = fopen(path, "r");
    found |= file && fgets(name, sizeof name, file) && strcmp(name, "ferrule-batch\n") == 0;
    if (file)
      fclose(file);
  }
  closedir(threads);
  return found;
}

static void idle(void) {
  start();
  for (int round = 0; round < 2; round++) {
    burst(ordered, BURST, NULL);
    REQUIRE(has_worker());
    check_cells(ordered);
    EVENTUALLY(!has_worker());
  }
}

// Two kernels in random order hardly ever make the same graph twice.
static void no_pattern(void) {
  start();
  aim_iota(new_words(UR_USM_TYPE_DEVICE, ITEMS), 0);
  unsigned seed = 1;
  for (int i = 0; i < 20 * BURST; i++)
    rand_r(&seed) & 256 ? step(ordered, NULL, NULL) : (void)launch(ordered, NULL);
  check_cells(ordered);
}

// More streams take turns than the cache has graphs of one length.
static void many_queues_in_turn(void) {
  enum { QUEUES = 24 };
  start();
  ur_queue_handle_t queues[QUEUES];
  for (int i = 0; i < QUEUES; i++)
    queues[i] = new_queue(0);
  for (int turn = 0; turn < 20 * QUEUES; turn++) {
    burst(queues[turn % QUEUES], 16, NULL);
    check_cells(queues[turn % QUEUES]);
  }
}

int main(int argc, char **argv) {
  static const case_t cases[] = {
      CASE(with_and_without_events), CASE(chain_of_events), CASE(no_further_call), CASE(event_before_a_held_kernel),
      CASE(independent_kernels),     CASE(other_commands),  CASE(bad_launch),      CASE(release_under_a_burst),
      CASE(between_native_commands), CASE(exported_stream), CASE(kernel_fault),    CASE(threads_in_turn),
      CASE(fork_in_a_burst),         CASE(exit_in_a_burst), CASE(profiling),       CASE(idle),
      CASE(no_pattern),              CASE(many_queues_in_turn),
      CASE(threads_at_once),         CASE(two_queues_in_turn), CASE(setting_before_each_launch),
      CASE(far_ahead_of_the_device), CASE(exported_out_of_order),
  };
  return run_case(cases, COUNT(cases), argc, argv);
}
