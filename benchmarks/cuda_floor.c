// The same calls through Unified Runtime and straight to the CUDA driver, in one process.
#include "runtime.h"

enum { BATCHES = 41, CALLS = 200 };

static ur_queue_handle_t unordered;
static unsigned launched;

static void launch(ur_queue_handle_t queue, ur_event_handle_t *event) { runtime_launch(queue, kernel, event), launched++; }
static void ur_plain(void) { launch(ordered, NULL); }
static void ur_event(void) { ur_event_handle_t e; launch(ordered, &e); OK(urEventRelease(e)); }
static void ur_unordered(void) { ur_event_handle_t e; launch(unordered, &e); OK(urEventRelease(e)); }
static void ur_trip(void) { ur_event_handle_t e; launch(ordered, &e); OK(urEventWait(1, &e)); OK(urEventRelease(e)); }
static void cu_plain(void) { driver_launch(stream), launched++; }
static void cu_trip(void) { cu_plain(); OK(cuStreamSynchronize(stream)); }

static double batch(void (*call)(void)) {
  double start = now();
  for (int i = 0; i < CALLS; i++) call();
  double spent = (now() - start) / CALLS;
  OK(urQueueFinish(ordered)); OK(urQueueFinish(unordered)); OK(cuStreamSynchronize(stream));
  return spent;
}

static void row(const char *name, void (*runtime)(void), void (*driver)(void)) {
  double a[BATCHES], b[BATCHES];
  for (int i = 0; i < BATCHES; i++) a[i] = batch(runtime), b[i] = batch(driver);
  report(name, median(a, BATCHES), median(b, BATCHES));
}

int main(void) {
  start_runtime();
  unordered = new_queue(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  start_driver();
  row("launch", ur_plain, cu_plain);
  row("launch_with_event", ur_event, cu_plain);
  row("launch_out_of_order", ur_unordered, cu_plain);
  row("round_trip", ur_trip, cu_trip);
  return check_count(launched);
}
