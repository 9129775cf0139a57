// Forks before an adapter has made a context. Usage: early_fork ADAPTER. It prints nothing unless it fails.
//
// It calls the adapter with no loader in between, as Intel's loader does, since Ferrule's has a guard of its own.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <ferrule_adapter.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))

static const ferrule_adapter_table_t *table;
static ur_adapter_handle_t adapter;
static int forks_to_come;

static ur_result_t list_platforms(void) { return table->urPlatformGet(adapter, 0, NULL, &(uint32_t){0}); }

static void *require_in_child(void *expected) {
  const pid_t child = fork();
  if (child == 0)
    alarm(60), _exit(list_platforms() != (ur_result_t)(size_t)expected);
  int status;
  REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  return NULL;
}

// An adapter looks for libraries while it lists devices for the first time, with that listing's lock held.
void *dlopen(const char *name, int flags) {
  if (forks_to_come > 0) {
    forks_to_come--;
    pthread_t other;
    REQUIRE(!pthread_create(&other, NULL, require_in_child, (void *)UR_RESULT_ERROR_UNINITIALIZED));
    pthread_join(other, NULL);
  }
  return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(name, flags);
}

int main(int count, char **words) {
  void *library = count == 2 ? dlopen(words[1], RTLD_NOW) : NULL;
  REQUIRE(library);
  __typeof__(ferruleGetAdapter) *get_adapter = dlsym(library, "ferruleGetAdapter");
  REQUIRE(get_adapter(FERRULE_ADAPTER_VERSION, &table, &table) == UR_RESULT_SUCCESS);
  REQUIRE(table->urAdapterGet(1, &adapter, NULL) == UR_RESULT_SUCCESS);

  // With no call in progress, the child has the adapter to itself.
  require_in_child((void *)UR_RESULT_SUCCESS);
  forks_to_come = 1;
  REQUIRE(list_platforms() == UR_RESULT_SUCCESS && forks_to_come == 0);
}
