// Makes the real libraries panic, with no help from them. Usage: panic loader|adapter.
//
// Rust seeds each thread's first hash table from `getrandom`, and panics if that fails. So this program
// exports a `getrandom` that fails on one new thread.
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "rig.h"

static _Thread_local bool is_broken;

ssize_t getrandom(void *bytes, size_t count, unsigned flags) {
  return is_broken ? (errno = EIO, -1) : syscall(SYS_getrandom, bytes, count, flags);
}

// The validation layer keeps a table of objects.
static void *in_the_loader(void *unused) {
  is_broken = true;
  ur_result_t result = urLoaderInit(0, NULL);
  if (result == UR_RESULT_SUCCESS)
    result = urAdapterGet(1, &adapter, NULL);
  REQUIRE(result == UR_RESULT_ERROR_UNKNOWN);
  return unused;
}

// A context keeps a table of bindless images.
static void *in_the_adapter(void *unused) {
  is_broken = true;
  REQUIRE(urContextCreate(1, &device, NULL, &context) == UR_RESULT_ERROR_UNKNOWN);
  puts(last_error());
  return unused;
}

int main(int argc, char **argv) {
  const bool is_loader = argc > 1 && strcmp(argv[1], "loader") == 0;
  pthread_t thread;
  REQUIRE(is_loader || find_device());
  REQUIRE(pthread_create(&thread, NULL, is_loader ? in_the_loader : in_the_adapter, NULL) == 0);
  REQUIRE(pthread_join(thread, NULL) == 0);
  if (is_loader)
    return urLoaderTearDown();

  open_context();
  ur_queue_handle_t queue = new_queue(0);
  uint32_t *word = new_words(UR_USM_TYPE_DEVICE, 1);
  TRY(urEnqueueUSMFill(queue, word, 1, "\7", sizeof *word, NO_EVENTS));
  REQUIRE(read_word(queue, word) == 0x07070707 && release_down_to(0));
  TRY(urLoaderTearDown());
}
