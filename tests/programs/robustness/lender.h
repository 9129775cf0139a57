// A second process that lends device memory through IPC handles: this program again, with the argument "lend".
#pragma once

#include <poll.h>

#include "rig.h"

// Two small allocations, which share a slab. Word i of each holds LENT + i, and `inner` points at word 1.
typedef struct {
  ferrule_ipc_handle_t whole, inner;
} loan_t;
enum { LENT = 1000, THANKS = 7 };

// The lender's `main`. It lasts until its output is closed, and succeeds if `*inner` then holds THANKS.
static inline int lend(void) {
  REQUIRE(find_device());
  open_context();
  ur_queue_handle_t queue = new_queue(0);
  uint32_t values[ITEMS], *blocks[2];
  for (uint32_t i = 0; i < ITEMS; i++)
    values[i] = LENT + i;
  for (size_t i = 0; i < COUNT(blocks); i++)
    TRY(urEnqueueUSMMemcpy(queue, true, blocks[i] = new_words(UR_USM_TYPE_DEVICE, ITEMS), values, sizeof values, NO_EVENTS));
  loan_t loan;
  TRY(ferruleIpcGetHandle(context, blocks[0], &loan.whole));
  TRY(ferruleIpcGetHandle(context, blocks[1] + 1, &loan.inner));
  REQUIRE(write(STDOUT_FILENO, &loan, sizeof loan) == sizeof loan);
  poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 60000);
  return read_word(queue, blocks[1] + 1) != THANKS || !release_down_to(0);
}

// Starts the lender, free of the faults that are planned for this process. `pclose` ends it.
static inline FILE *borrow(loan_t *loan) {
  char command[200];
  snprintf(command, sizeof command,
           "exec env -u MOCK_FAIL_CALL -u MOCK_LOSE_AT -u MOCK_REPORT MOCK_SHAREABLE=1 /proc/%d/exe lend", getpid());
  FILE *lender = popen(command, "r");
  REQUIRE(lender && fread(loan, sizeof *loan, 1, lender) == 1);
  return lender;
}
