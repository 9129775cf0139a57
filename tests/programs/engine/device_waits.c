// Programs that wait for their launches with the driver's own call for the whole device. Usage: device_waits CASE
// LIBRARY has the function FUNCTION, which waits. The names come from the environment, so that no search finds them.
#include "burst.h"

typedef int (*wait_t)(void);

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

static void opened_first(void) {
  const wait_t wait = dlsym(open_library(), getenv("FUNCTION"));
  start_a_burst();
  wait_again_and_again(wait);
}

static void opened_later(void) {
  start_a_burst();
  wait_again_and_again(dlsym(open_library(), getenv("FUNCTION")));
}

static void closed_again(void) {
  start();
  void *library = open_library();
  const wait_t wait = dlsym(library, getenv("FUNCTION"));
  REQUIRE(dlclose(library) == 0);
  burst(ordered, BURST, NULL);
  wait_again_and_again(wait);
}

static void found_with_no_open(void) {
  const wait_t wait = dlsym(RTLD_DEFAULT, getenv("FUNCTION"));
  start_a_burst();
  wait_again_and_again(wait);
}

static void waits_as_it_loads(void) {
  start_a_burst();
  open_library();
  REQUIRE(cells[LAST] == expected);
}

static void frees_its_own_memory(void) {
  start_a_burst();
  void *memory;
  DRIVER(cuMemAlloc_v2, hipMalloc, &memory, (size_t)64);
  int (*release)(void *) = dlsym(open_library(), getenv("FUNCTION"));
  REQUIRE(driver_knows(memory) && release(memory) == 0 && !driver_knows(memory));
  REQUIRE(cells[LAST] == expected);
}

// LIBRARY is loaded, and never called.
static void library_first(void) {
  open_library();
  start_a_burst();
  check_cells(ordered);
}

static void library_later(void) {
  start();
  open_library();
  burst(ordered, BURST, NULL);
  check_cells(ordered);
}

int main(int argc, char **argv) {
  static const case_t cases[] = {
      CASE(opened_first),      CASE(opened_later),         CASE(closed_again),  CASE(found_with_no_open),
      CASE(waits_as_it_loads), CASE(frees_its_own_memory), CASE(library_first), CASE(library_later),
  };
  return run_case(cases, COUNT(cases), argc, argv);
}
