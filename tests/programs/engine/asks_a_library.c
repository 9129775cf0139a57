// Has the driver's wait NAME looked up by `lookup.c` before the runtime starts. Usage: asks_a_library waits
#include "burst.h"

void *look_up(const char *name);

static int (*wait_for_the_device)(void);

static void waits(void) {
  start();
  burst(ordered, BURST, NULL);
  REQUIRE(wait_for_the_device() == 0 && cells[LAST] == expected);
}

int main(int argc, char **argv) {
  static const case_t cases[] = {CASE(waits)};
  wait_for_the_device = look_up(NAME);
  REQUIRE(wait_for_the_device);
  return run_case(cases, COUNT(cases), argc, argv);
}
