// Programs that wait for their launches with the driver's own call for the whole device. Usage: device_waits CASE
// LIBRARY has the function FUNCTION, which waits. The names come from the environment, so that no search finds them.
// FIRST_LIBRARY is opened before the runtime starts. An empty name stands for all that the program can see.
#include "burst.h"

typedef int (*wait_t)(void);

static wait_t first_wait;

static void *open_library(void) {
  void *library = dlopen(getenv("LIBRARY"), RTLD_LAZY);
  REQUIRE(library);
  return library;
}

// It begins with a wait, for what the caller has launched.
static void wait_again_and_again(wait_t wait) {
  for (int round = 0; round < 20; round++) {
    REQUIRE(wait && wait() == 0 && cells[LAST] == expected);
    burst(ordered, BURST + round, NULL);
  }
  check_cells(ordered);
}

static void start_a_burst(void) {
  start();
  burst(ordered, BURST, NULL);
}

static void opened_before_a_burst(void) {
  const wait_t wait = dlsym(open_library(), getenv("FUNCTION"));
  start_a_burst();
  wait_again_and_again(wait);
}

static void opened_after_a_burst(void) {
  start_a_burst();
  wait_again_and_again(dlsym(open_library(), getenv("FUNCTION")));
}

static void closed_again(void) {
  void *library = open_library();
  const wait_t wait = dlsym(library, getenv("FUNCTION"));
  REQUIRE(dlclose(library) == 0);
  start_a_burst();
  wait_again_and_again(wait);
}

static void looked_up_first(void) {
  start_a_burst();
  wait_again_and_again(first_wait);
}

static void loads_between_bursts(void) {
  start_a_burst();
  open_library();
  burst(ordered, BURST, NULL);
  check_cells(ordered);
}

static void frees_its_own_memory(void) {
  start_a_burst();
  void *memory;
  DRIVER(cuMemAlloc_v2, hipMalloc, &memory, (size_t)64);
  int (*release)(void *) = dlsym(open_library(), getenv("FUNCTION"));
  REQUIRE(driver_knows(memory) && release(memory) == 0 && !driver_knows(memory));
  REQUIRE(cells[LAST] == expected);
}

static void never_waits(void) {
  if (getenv("LIBRARY"))
    open_library();
  start_a_burst();
  check_cells(ordered);
}

int main(int argc, char **argv) {
  static const case_t cases[] = {
      CASE(opened_before_a_burst), CASE(opened_after_a_burst), CASE(closed_again), CASE(looked_up_first),
      CASE(loads_between_bursts),  CASE(frees_its_own_memory), CASE(never_waits),
  };
  const char *first = getenv("FIRST_LIBRARY");
  if (first) {
    void *library = dlopen(*first ? first : NULL, RTLD_LAZY);
    REQUIRE(library);
    first_wait = dlsym(library, getenv("FUNCTION"));
  }
  return run_case(cases, COUNT(cases), argc, argv);
}
