// Programs that wait for their launches with the driver's own call for the whole device. Usage: device_waits CASE
// The names come from the environment, so that this program has none of them.
#include "burst.h"

static void wait_with(void *library) {
  int (*wait)(void) = library ? dlsym(library, getenv("FUNCTION")) : NULL;
  REQUIRE(wait);
  for (int round = 0; round < 20; round++) {
    burst(ordered, BURST + round, NULL);
    REQUIRE(wait() == 0 && cells[LAST] == expected);
  }
}

// LIBRARY is the driver, or one that is linked to it.
static void opened_first(void) {
  void *library = dlopen(getenv("LIBRARY"), RTLD_LAZY);
  start();
  wait_with(library);
}

static void opened_later(void) {
  start();
  burst(ordered, BURST, NULL);
  wait_with(dlopen(getenv("LIBRARY"), RTLD_LAZY));
}

static void only_a_burst(void) {
  start();
  burst(ordered, BURST, NULL);
  check_cells(ordered);
}

// LIBRARY is loaded, and never called.
static void library_first(void) {
  REQUIRE(dlopen(getenv("LIBRARY"), RTLD_LAZY));
  only_a_burst();
}

static void library_later(void) {
  start();
  REQUIRE(dlopen(getenv("LIBRARY"), RTLD_LAZY));
  burst(ordered, BURST, NULL);
  check_cells(ordered);
}

#ifdef NAMED
const char name_in_the_program[] = NAMED;
#endif

int main(int argc, char **argv) {
  static const case_t cases[] = {CASE(opened_first), CASE(opened_later), CASE(only_a_burst),
                                 CASE(library_first), CASE(library_later)};
  return run_case(cases, COUNT(cases), argc, argv);
}
