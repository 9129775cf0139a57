// What a program does to its process. It prints nothing unless it fails.
//
//   process exit SEED  leaves work in flight, and releases all after main in an order that SEED picks
//   process fork       forks while it uses the device
//   process fault      runs a kernel that faults, which a CPU device would not survive
//   process times      profiles kernels before and after a pause
#include <pthread.h>
#include <sys/wait.h>

#include "rig.h"

static ur_queue_handle_t queue;
static uint32_t *out;

static void start(ur_queue_flags_t flags) {
  REQUIRE(find_device());
  open_context();
  build_iota();
  queue = new_queue(flags);
  out = new_words(UR_USM_TYPE_DEVICE, ITEMS);
}

static void finish(void) {
  REQUIRE(release_down_to(0));
  TRY(urLoaderTearDown());
}

static void require_working(uint32_t base) {
  aim_iota(out, base);
  TRY(launch(queue, NULL));
  REQUIRE(read_word(queue, out + LAST) == base + LAST);
}

// ---- Exit

// An early handler runs after those of the drivers, and a destructor after all handlers.
static enum { NEVER, EARLY_HANDLER, LATE_HANDLER, DESTRUCTOR, MOMENTS } moment;

__attribute__((destructor)) static void destructor(void) {
  if (moment == DESTRUCTOR)
    finish();
}

static void do_nothing(ur_event_handle_t event, ur_execution_info_t state, void *data) {
  (void)event, (void)state, (void)data;
}

static void leave(unsigned seed) {
  enum { BYTES = 4 << 20 };
  static char pageable[BYTES];
  moment = seed % MOMENTS;
  if (moment == EARLY_HANDLER)
    atexit(finish);
  start(UR_QUEUE_FLAG_PROFILING_ENABLE);
  ur_queue_handle_t other = new_queue(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  ur_mem_handle_t buffer = new_buffer(BYTES);
  ur_exp_command_buffer_handle_t graph = new_graph(out, 1, new_words(UR_USM_TYPE_HOST, ITEMS));
  for (int turn = 0; turn < 8; turn++) {
    ur_event_handle_t launched = launch_with_event(queue), written;
    MAKE(urEventRelease, written, urEnqueueMemBufferWrite(other, buffer, false, 0, BYTES, pageable, 1, &launched, &written));
    TRY(urEnqueueCommandBufferExp(queue, graph, 1, &written, NULL));
    TRY(urEventSetCallback(written, UR_EXECUTION_INFO_COMPLETE, do_nothing, NULL));
  }
  TRY(launch(queue, NULL));

  for (size_t i = 1; i < owned_count; i++) {
    const size_t place = rand_r(&seed) % (i + 1);
    const owned_t moved = owned[place];
    owned[place] = owned[i], owned[i] = moved;
  }
  if (moment == LATE_HANDLER)
    atexit(finish);
}

// ---- Fork

static void allocate_in_vain(void) {
  void *memory;
  REQUIRE(allocate(UR_USM_TYPE_DEVICE, 64, &memory) == UR_RESULT_ERROR_UNINITIALIZED && strstr(last_error(), "fork"));
  REQUIRE(launch(queue, NULL) == UR_RESULT_ERROR_UNINITIALIZED && urQueueFinish(queue) == UR_RESULT_ERROR_UNINITIALIZED);
}

static void only_exit(void) {}

// The child ends as the parent does, by releasing everything. It must skip the exit handlers of Intel's OpenCL
// runtime, which take a lock that one of that runtime's busy threads may have held.
static void in_child(void (*body)(void)) {
  const pid_t child = fork();
  if (child == 0)
    alarm(60), body(), finish(), (getenv("OCL_ICD_VENDORS") ? _exit : exit)(0);
  int status;
  REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
  if (status != 0)
    give_up(__LINE__, "the child ends well", status);
}

static _Atomic bool stop;

// So that a child may inherit a lock that is held.
static void *keep_busy(void *unused) {
  for (void *memory; !stop;) {
    TRY(allocate(UR_USM_TYPE_DEVICE, 64, &memory));
    TRY(urEnqueueUSMFill(queue, memory, 1, "", 64, NO_EVENTS));
    TRY(urQueueFinish(queue));
    TRY(urUSMFree(context, memory));
  }
  return unused;
}

// The loader's own calls are short, so only a thread that does nothing else is caught inside one.
static void *keep_loader_busy(void *unused) {
  for (ur_context_handle_t shared; !stop;)
    TRY(ferruleTopologyGetContext(0, &shared));
  return unused;
}

static void fork_often(void) {
  pthread_t threads[2];
  ur_context_handle_t shared;
  start(0);
  require_working(1);
  TRY(ferruleTopologyGetContext(0, &shared));
  REQUIRE(pthread_create(&threads[0], NULL, keep_busy, NULL) == 0);
  REQUIRE(pthread_create(&threads[1], NULL, keep_loader_busy, NULL) == 0);
  for (uint32_t turn = 0; turn < 5; turn++) {
    TRY(launch(queue, NULL));
    in_child(allocate_in_vain);
    in_child(only_exit);
    require_working(turn);
  }
  stop = true;
  pthread_join(threads[0], NULL), pthread_join(threads[1], NULL);
  finish();
}

// ---- A kernel that faults

static void fault(void) {
  start(0);
  require_working(1);
  aim_iota((void *)16, 0);
  ur_event_handle_t crashed = launch_with_event(queue);
  REQUIRE(urEventWait(1, &crashed) == UR_RESULT_ERROR_DEVICE_LOST && *last_error());
  REQUIRE(urQueueFinish(queue) == UR_RESULT_ERROR_DEVICE_LOST);
  finish();
}

// ---- Timestamps

static uint64_t device_time(void) {
  uint64_t now;
  TRY(urDeviceGetGlobalTimestamps(device, &now, NULL));
  return now;
}

// As a `float` of milliseconds, a time after a day would be a multiple of 8 ms.
static void require_fine_times(void) {
  // A thread that is preempted while it reads the two clocks sees them apart.
  enum { KERNELS = 16, SLACK = 250000000 };
  ur_event_handle_t events[KERNELS];
  const uint64_t before = device_time();
  for (int i = 0; i < KERNELS; i++)
    events[i] = launch_with_event(queue);
  uint64_t last_start = 0;
  for (int i = 0; i < KERNELS; i++) {
    const times_t times = times_of(events[i]);
    REQUIRE(before <= times.queued + SLACK && times.end <= device_time() + SLACK);
    REQUIRE(last_start < times.start);
    last_start = times.start;
  }
}

static void profile(void) {
  start(UR_QUEUE_FLAG_PROFILING_ENABLE);
  aim_iota(out, 0);
  const times_t first = times_of(launch_with_event(queue));
  // Longer than the CUDA and HIP adapters go without a look at the device's clock.
  nanosleep(&(struct timespec){1, 100000000}, NULL);
  REQUIRE(times_of(launch_with_event(queue)).start - first.end > 1000000000);
  require_fine_times();
  finish();
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "exit") == 0 && argc == 3)
    leave(atoi(argv[2]));
  else if (strcmp(mode, "fork") == 0)
    fork_often();
  else if (strcmp(mode, "fault") == 0)
    fault();
  else
    REQUIRE(strcmp(mode, "times") == 0), profile();
}
