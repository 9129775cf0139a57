// Usage: sharing CASE. IPC handles between two processes, and registered host memory. It also runs on a real GPU.
#include <sys/mman.h>

#include "../robustness/lender.h"
#include "engine.h"

static uint32_t *open_handle(const ferrule_ipc_handle_t *handle) {
  void *memory;
  TRY(ferruleIpcOpenHandle(context, device, handle, &memory));
  return memory;
}

static void two_processes(void) {
  loan_t loan;
  FILE *lender = borrow(&loan);
  open_context(), build_iota();
  ur_queue_handle_t queue = new_queue(0);
  uint32_t *whole = open_handle(&loan.whole), *inner = open_handle(&loan.inner), *base;
  REQUIRE(read_word(queue, whole + LAST) == LENT + LAST && read_word(queue, inner) == LENT + 1);
  size_t size;
  TRY(urUSMGetMemAllocInfo(context, inner, UR_USM_ALLOC_INFO_BASE_PTR, sizeof base, &base, NULL));
  TRY(urUSMGetMemAllocInfo(context, inner, UR_USM_ALLOC_INFO_SIZE, sizeof size, &size, NULL));
  REQUIRE(base == inner - 1 && size == ITEMS * sizeof *base);
  REQUIRE(urUSMFree(context, whole) == UR_RESULT_ERROR_INVALID_MEM_OBJECT);

  // The other allocation of the slab stays open, and its close waits for the kernel.
  TRY(ferruleIpcCloseHandle(context, whole));
  REQUIRE(ferruleIpcCloseHandle(context, whole) == UR_RESULT_ERROR_INVALID_VALUE);
  aim_iota(base, THANKS - 1);
  TRY(launch(queue, NULL));
  TRY(ferruleIpcCloseHandle(context, inner));
  REQUIRE(!driver_knows(inner));
  REQUIRE(pclose(lender) == 0);

  void *memory;
  REQUIRE(ferruleIpcOpenHandle(context, device, &loan.whole, &memory) != UR_RESULT_SUCCESS && !memory);
}

static void left_to_the_context(void) {
  static _Alignas(4096) uint32_t page[1024];
  loan_t loan;
  FILE *lender = borrow(&loan);
  open_context(), new_queue(0);
  const size_t mark = owned_count;
  open_context();
  const uint32_t *opened = open_handle(&loan.whole);
  TRY(ferruleRegisterHostMemory(context, page, sizeof page, 0));
  REQUIRE(driver_knows(opened) && release_down_to(mark) && !driver_knows(opened));
  open_context();
  TRY(ferruleRegisterHostMemory(context, page, sizeof page, 0));
  pclose(lender);
}

// As a model's weights are, in a file that is mapped for reading.
static void read_only_memory(void) {
  open_context();
  ur_queue_handle_t queue = new_queue(0);
  uint32_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  uint32_t *copy = new_words(UR_USM_TYPE_DEVICE, ITEMS);
  page[LAST] = 5;
  REQUIRE(mprotect(page, 4096, PROT_READ) == 0);
  TRY(ferruleRegisterHostMemory(context, page, 4096, FERRULE_REGISTER_READ_ONLY));
  // A hint about the same memory changes nothing.
  TRY(urUSMImportExp(context, page, 4096));
  TRY(urUSMReleaseExp(context, page));
  TRY(urEnqueueUSMMemcpy(queue, false, copy, page, ITEMS * sizeof *page, NO_EVENTS));
  TRY(ferruleUnregisterHostMemory(context, page));
  REQUIRE(munmap(page, 4096) == 0 && read_word(queue, copy + LAST) == 5);
}

int main(int argc, char **argv) {
  static const case_t cases[] = {CASE(two_processes), CASE(left_to_the_context), CASE(read_only_memory)};
  return argc == 2 && strcmp(argv[1], "lend") == 0 ? lend() : run_case(cases, COUNT(cases), argc, argv);
}
