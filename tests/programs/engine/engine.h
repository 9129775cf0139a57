// What the engine's tests share: a kernel that runs until it is let go, and the driver as another library sees it.
#pragma once

#include <dlfcn.h>

#include "../robustness/rig.h"

enum { KiB = 1 << 10, MiB = 1 << 20 };
static const ur_queue_flags_t OUT_OF_ORDER = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE;

// ---- The driver

static inline void *driver_function(const char *cuda, const char *hip) {
  const bool is_cuda = backend() == UR_BACKEND_CUDA;
  void *library = dlopen(is_cuda ? "libcuda.so.1" : "libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD);
  void *function = library ? dlsym(library, is_cuda ? cuda : hip) : NULL;
  REQUIRE(function);
  return function;
}
// Every argument must have its parameter's size.
#define DRIVER_CODE(cuda, hip, ...) ((int (*)())driver_function(#cuda, #hip))(__VA_ARGS__)
#define DRIVER(cuda, hip, ...) REQUIRE(DRIVER_CODE(cuda, hip, __VA_ARGS__) == 0)

static inline size_t free_on_the_card(void) {
  size_t free, total;
  DRIVER(cuMemGetInfo_v2, hipMemGetInfo, &free, &total);
  return free;
}

static inline bool driver_knows(const void *address) {
  void *base;
  size_t size;
  return DRIVER_CODE(cuMemGetAddressRange_v2, hipMemGetAddressRange, &base, &size, address) == 0;
}

// The test's own limit on time turns a condition that never comes into a failure.
#define EVENTUALLY(condition) \
  while (!(condition))        \
  usleep(10000)

// ---- Held kernels

typedef struct {
  volatile uint32_t *words;
  ur_event_handle_t event;
} held_t;

static ur_kernel_handle_t meet;

static inline void build_kernels(void) {
  ur_program_handle_t program;
  build_iota();
  TRY(urKernelGetInfo(iota, UR_KERNEL_INFO_PROGRAM, sizeof program, &program, NULL));
  MAKE(urKernelRelease, meet, urKernelCreate(program, "_ZTS4Meet", &meet));
}

// Meet's one group counts itself in and waits for a count of one, which it misses when it starts from -1.
// If anything waits for it, it gives up after 20 seconds, and `let_go` fails.
static inline held_t hold(ur_queue_handle_t queue) {
  static const uint32_t patience = 20000000;
  static const size_t one = 1;
  uint32_t *words = new_words(UR_USM_TYPE_HOST, 2);
  held_t held = {.words = words};
  words[0] = UINT32_MAX, words[1] = UINT32_MAX;
  TRY(urKernelSetArgPointer(meet, 0, NULL, words));
  TRY(urKernelSetArgPointer(meet, 1, NULL, words + 1));
  TRY(urKernelSetArgValue(meet, 2, sizeof patience, NULL, &patience));
  TRY(urKernelSetArgLocal(meet, 3, sizeof(uint32_t), NULL));
  MAKE(urEventRelease, held.event, urEnqueueKernelLaunch(queue, meet, 1, NULL, &one, &one, 0, NULL, 0, NULL, &held.event));
  EVENTUALLY(held.words[0] == 0);
  return held;
}

static inline void let_go(held_t held) {
  REQUIRE(held.words[1] == UINT32_MAX);
  held.words[0] = 1;
  TRY(urEventWait(1, &held.event));
  REQUIRE(held.words[1] == 1);
}

static inline void await(ur_event_handle_t event) {
  TRY(urEventWait(1, &event));
  TRY(urEventRelease(event));
}

// ---- Cases

typedef struct {
  const char *name;
  void (*run)(void);
} case_t;
#define CASE(name) {#name, name}

static inline int run_case(const case_t *cases, size_t count, int argc, char **argv) {
  for (size_t i = 0; i < count && argc == 2; i++)
    if (strcmp(cases[i].name, argv[1]) == 0) {
      REQUIRE(find_device());
      cases[i].run();
      return !release_down_to(0);
    }
  return 2;
}
