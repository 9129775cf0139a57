// How the cost of a call grows with threads, with live allocations and with pending events.
#include <pthread.h>
#include <stdatomic.h>

#include "runtime.h"

enum { THREADS = 8, ROUNDS = 9, THREAD_LAUNCHES = 500, ALLOCATIONS = 1000000, EVENTS = 100000, PROBES = 20000 };

static atomic_uint launched;
static pthread_barrier_t together;
static double through_runtime[ROUNDS], through_driver[ROUNDS];

// All threads launch through the runtime, then all through the driver, in turn.
static void *launch_in_turns(void *is_timer) {
  ur_queue_handle_t queue = new_queue(0);
  ur_kernel_handle_t bump;
  CUstream own;
  OK(urKernelCreate(program, "bump", &bump));
  OK(cuCtxSetCurrent(primary)); OK(cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
  for (int turn = 0; turn < 2 * ROUNDS; turn++) {
    pthread_barrier_wait(&together);
    double start = now();
    for (int i = 0; i < THREAD_LAUNCHES; i++) turn % 2 ? driver_launch(own) : runtime_launch(queue, bump, NULL);
    OK(turn % 2 ? (int)cuStreamSynchronize(own) : (int)urQueueFinish(queue));
    pthread_barrier_wait(&together);
    if (is_timer) (turn % 2 ? through_driver : through_runtime)[turn / 2] = (now() - start) / THREAD_LAUNCHES / THREADS;
    launched += THREAD_LAUNCHES;
  }
  return NULL;
}

static void eight_threads(void) {
  pthread_t threads[THREADS];
  pthread_barrier_init(&together, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) OK(pthread_create(&threads[i], NULL, launch_in_turns, i ? NULL : &together));
  for (int i = 0; i < THREADS; i++) OK(pthread_join(threads[i], NULL));
  report("eight_threads", median(through_runtime, ROUNDS), median(through_driver, ROUNDS));
}

// Replaces allocations all over a set of `live` ones.
static double replace_among(int live) {
  static void *blocks[ALLOCATIONS];
  double samples[ROUNDS];
  for (int i = 0; i < live; i++) OK(urUSMDeviceAlloc(context, device, NULL, NULL, 64 << i % 4, &blocks[i]));
  for (int round = 0; round < ROUNDS; round++) {
    double start = now();
    for (long probe = 0; probe < PROBES; probe++) {
      int i = (round * PROBES + probe) * 7919 % live;
      OK(urUSMFree(context, blocks[i]));
      OK(urUSMDeviceAlloc(context, device, NULL, NULL, 64 << i % 4, &blocks[i]));
    }
    samples[round] = (now() - start) / PROBES;
  }
  for (int i = 0; i < live; i++) OK(urUSMFree(context, blocks[i]));
  return median(samples, ROUNDS);
}

// Launches with `held` events, none of which is waited for or released until the last is made.
static double launch_holding(int held) {
  static ur_event_handle_t events[EVENTS];
  double start = now();
  for (int i = 0; i < held; i++) runtime_launch(ordered, kernel, &events[i]);
  OK(urEventWait(held, events));
  for (int i = 0; i < held; i++) OK(urEventRelease(events[i]));
  launched += held;
  return (now() - start) / held;
}

int main(void) {
  start_runtime();
  start_driver();
  eight_threads();
  double few = replace_among(ALLOCATIONS / 100);
  report("million_allocations", replace_among(ALLOCATIONS), few);
  double samples[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) samples[round] = launch_holding(EVENTS / 100);
  report("100k_events", launch_holding(EVENTS), median(samples, ROUNDS));
  return check_count(launched);
}
