// Launches whose result shows one that is lost, repeated, out of order or given another's arguments.
#pragma once

#include "engine.h"

enum { BURST = 200 };

static ur_queue_handle_t ordered, unordered;
static ur_kernel_handle_t mix;
static volatile uint32_t *cells;
static uint32_t expected, steps;

static inline ur_kernel_handle_t sibling(const char *name) {
  ur_program_handle_t program;
  ur_kernel_handle_t kernel;
  TRY(urKernelGetInfo(iota, UR_KERNEL_INFO_PROGRAM, sizeof program, &program, NULL));
  MAKE(urKernelRelease, kernel, urKernelCreate(program, name, &kernel));
  return kernel;
}

static inline void start(void) {
  open_context();
  build_kernels();
  mix = sibling("_ZTS3Mix");
  ordered = new_queue(0), unordered = new_queue(OUT_OF_ORDER);
  uint32_t *words = new_words(UR_USM_TYPE_HOST, ITEMS);
  cells = words;
  for (size_t i = 0; i < ITEMS; i++)
    cells[i] = 0;
  TRY(urKernelSetArgPointer(mix, 0, NULL, words));
  TRY(urKernelSetArgPointer(mix, 1, NULL, words));
}

static inline void step(ur_queue_handle_t queue, ur_event_handle_t after, ur_event_handle_t *event) {
  expected = expected * 3 + ++steps;
  TRY(urKernelSetArgValue(mix, 2, sizeof steps, NULL, &steps));
  TRY(urEnqueueKernelLaunch(queue, mix, 1, NULL, &items, &items, 0, NULL, !!after, after ? &after : NULL, event));
}

static inline void burst(ur_queue_handle_t queue, int count, ur_event_handle_t *last) {
  for (int i = 1; i <= count; i++)
    step(queue, NULL, i == count ? last : NULL);
}

static inline void check_cells(ur_queue_handle_t queue) {
  TRY(urQueueFinish(queue));
  REQUIRE(cells[0] == expected && cells[LAST] == expected);
}

static inline bool is_complete(ur_event_handle_t event) {
  ur_event_status_t status;
  TRY(urEventGetInfo(event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  return status == UR_EVENT_STATUS_COMPLETE;
}
