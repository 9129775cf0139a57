// Usage: run_module MODULE INPUT OUTPUT. Runs the kernel of check.h on the best device, and saves its rows.
#include "../robustness/rig.h"
#include "shape.h"

static size_t read_file(const char *path, void *bytes, size_t room) {
  FILE *file = fopen(path, "rb");
  REQUIRE(file);
  const size_t size = fread(bytes, 1, room, file);
  REQUIRE(size < room && fclose(file) == 0);
  return size;
}

static void pass(ur_queue_handle_t queue, ur_kernel_handle_t kernel, uint32_t index, void *bytes, size_t size, void **copy) {
  *copy = new_words(UR_USM_TYPE_DEVICE, size / sizeof(uint32_t));
  TRY(urEnqueueUSMMemcpy(queue, true, *copy, bytes, size, NO_EVENTS));
  TRY(urKernelSetArgPointer(kernel, index, NULL, *copy));
}

int main(int argc, char **argv) {
  static uint32_t module[1 << 20];
  static uint64_t input[3 * ALL_ITEMS + 1], rows[MAX_ROWS][1 + ALL_ITEMS];
  REQUIRE(argc == 4 && find_device());
  const size_t size = read_file(argv[1], module, sizeof module);
  read_file(argv[2], input, sizeof input);

  open_context();
  ur_queue_handle_t queue = new_queue(0);
  ur_program_handle_t program;
  ur_kernel_handle_t kernel;
  MAKE(urProgramRelease, program, urProgramCreateWithIL(context, module, size, NULL, &program));
  if (urProgramBuild(context, program, "-cl-std=CL2.0") != UR_RESULT_SUCCESS) {
    static char log[1 << 16];
    TRY(urProgramGetBuildInfo(program, device, UR_PROGRAM_BUILD_INFO_LOG, sizeof log, log, NULL));
    give_up(__LINE__, log, 0);
  }
  MAKE(urKernelRelease, kernel, urKernelCreate(program, "run", &kernel));

  void *in, *out;
  pass(queue, kernel, 0, input, sizeof input, &in);
  pass(queue, kernel, 1, rows, sizeof rows, &out);
  TRY(urKernelSetArgLocal(kernel, 2, GROUP_ITEMS * sizeof(uint64_t), NULL));
  const size_t offset[] = {3, 0, 7}, range[] = {GROUP_ITEMS * 5, 1, 5}, group[] = {GROUP_ITEMS, 1, 1};
  TRY(urEnqueueKernelLaunch(queue, kernel, 3, offset, range, group, 0, NULL, NO_EVENTS));
  TRY(urEnqueueUSMMemcpy(queue, true, rows, out, sizeof rows, NO_EVENTS));

  FILE *file = fopen(argv[3], "wb");
  REQUIRE(file);
  for (size_t row = 0; row < MAX_ROWS && rows[row][0]; row++)
    REQUIRE(fwrite(rows[row], sizeof *rows, 1, file) == 1);
  return fclose(file) != 0 || !release_down_to(0);
}
