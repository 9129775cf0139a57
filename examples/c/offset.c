// A global offset moves the ids of a launch, here to the second half of an array.
#include "example.h"

static void iota_in_c(void *const *args, const position_t *at) {
  uint32_t *out = args[0], base = *(uint32_t *)args[1];
  for (size_t id = at->global_id[0]; id < at->global_id[0] + at->group_size[0]; id++)
    out[id] = base + id;
}

int main(void) {
  job_t job = start_job(best_device(), "_ZTS4Iota", iota_in_c);
  const size_t offset = 4, items = 4;
  const uint32_t base = 100, expected[8] = {0, 0, 0, 0, 104, 105, 106, 107};
  uint32_t *out = device_words(job, 8), found[8];
  CHECK(urKernelSetArgPointer(job.kernel, 0, NULL, out));
  CHECK(urKernelSetArgValue(job.kernel, 1, sizeof base, NULL, &base));
  CHECK(urEnqueueKernelLaunch(job.queue, job.kernel, 1, &offset, &items, NULL, 0, NULL, 0, NULL, NULL));
  copy_words(job, found, out, 8);
  for (int i = 0; i < 8; i++)
    printf(i < 7 ? "%u " : "%u\n", found[i]);

  CHECK(urUSMFree(job.context, out));
  end_job(job);
  CHECK(urLoaderTearDown());
  return memcmp(found, expected, sizeof found) != 0;
}
