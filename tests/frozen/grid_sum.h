// A sum over a whole grid in one launch. It needs every work-group to be running at the same time.
#pragma once

#include <sched.h>

#include "example.h"

#define GRID_SUM "_ZTS7GridSum"

static const size_t group_size = 32;

// Each group adds its share to the total, waits for the others, and then reports the total.
// It looks only `patience` times, so a launch whose groups do not run together fails and does not hang.
static inline void grid_sum_in_c(void *const *args, const position_t *at) {
  const uint32_t *values = args[0], count = *(uint32_t *)args[1], patience = *(uint32_t *)args[4];
  uint32_t *total = args[2], *arrived = total + 1, *sums = args[3], share = 0;
  for (size_t item = at->global_id[0]; item < at->global_id[0] + at->group_size[0]; item++)
    for (size_t i = item; i < count; i += at->global_size[0])
      share += values[i];
  __atomic_add_fetch(total, share, __ATOMIC_RELAXED);
  uint32_t seen = __atomic_add_fetch(arrived, 1, __ATOMIC_ACQ_REL);
  for (uint32_t look = 0; look < patience && seen < at->group_count[0]; look++) {
    sched_yield();
    seen = __atomic_load_n(arrived, __ATOMIC_ACQUIRE);
  }
  sums[at->group_id[0]] = seen == at->group_count[0] ? __atomic_load_n(total, __ATOMIC_RELAXED) : 0;
}

// How many groups the runtime promises to run together.
static inline uint32_t cooperative_limit(job_t job) {
  uint32_t groups;
  CHECK(urKernelSuggestMaxCooperativeGroupCount(job.kernel, job.device, 1, &group_size, 0, &groups));
  return groups;
}

// Sums 1 to `count` with `groups` groups. `*sum` is the total if all of them saw the same one, else 0.
static inline ur_result_t grid_sum(job_t job, uint32_t groups, uint32_t count, uint32_t *sum) {
  const uint32_t patience = 1 << 24;
  uint32_t *values = device_words(job, count), *state = device_words(job, 2), *sums = device_words(job, groups);
  uint32_t *host = malloc((count + groups) * sizeof *host);
  check(host ? UR_RESULT_SUCCESS : UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, "malloc");
  for (uint32_t i = 0; i < count; i++)
    host[i] = i + 1;
  copy_words(job, values, host, count);

  CHECK(urKernelSetArgPointer(job.kernel, 0, NULL, values));
  CHECK(urKernelSetArgValue(job.kernel, 1, sizeof count, NULL, &count));
  CHECK(urKernelSetArgPointer(job.kernel, 2, NULL, state));
  CHECK(urKernelSetArgPointer(job.kernel, 3, NULL, sums));
  CHECK(urKernelSetArgValue(job.kernel, 4, sizeof patience, NULL, &patience));
  const size_t items = groups * group_size;
  const ur_kernel_launch_property_t together = {UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, {.cooperative = 1}};
  ur_result_t launched =
      urEnqueueKernelLaunch(job.queue, job.kernel, 1, NULL, &items, &group_size, 1, &together, 0, NULL, NULL);
  if (launched != UR_RESULT_SUCCESS)
    printf("%u groups are refused: %s\n", groups, last_error());

  copy_words(job, host, sums, groups);
  *sum = host[0];
  for (uint32_t group = 1; group < groups; group++)
    *sum = host[group] == *sum ? *sum : 0;
  free(host);
  CHECK(urUSMFree(job.context, values));
  CHECK(urUSMFree(job.context, state));
  CHECK(urUSMFree(job.context, sums));
  return launched;
}
