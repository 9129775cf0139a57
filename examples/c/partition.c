// Each part of a device is a device, with its own compute units and its own cooperative limit.
#include "grid_sum.h"
#include "split.h"

int main(void) {
  ur_device_handle_t parts[MAX_PARTS];
  uint32_t count = split(best_device(), parts), wrong = 0;
  printf("%u parts\n", count);
  for (uint32_t i = 0; i < count; i++) {
    job_t job = start_job(parts[i], GRID_SUM, grid_sum_in_c);
    uint32_t groups = cooperative_limit(job), sum;
    CHECK(grid_sum(job, groups, 1000, &sum));
    printf("part %u: %u compute units, %u groups together, sum %u\n", i, compute_units(parts[i]), groups, sum);
    wrong += sum != 500500;
    end_job(job);
    CHECK(urDeviceRelease(parts[i]));
  }
  CHECK(urLoaderTearDown());
  return wrong > 0;
}
