// The suggested group count is a promise: that many groups run together, and one more is refused.
#include "grid_sum.h"

int main(void) {
  job_t job = start_job(best_device(), GRID_SUM, grid_sum_in_c);
  uint32_t groups = cooperative_limit(job), sum, unused;
  CHECK(grid_sum(job, groups, 1000, &sum));
  printf("%u groups agree on the sum %u\n", groups, sum);
  ur_result_t one_more = grid_sum(job, groups + 1, 1000, &unused);

  end_job(job);
  CHECK(urLoaderTearDown());
  return sum != 500500 || one_more == UR_RESULT_SUCCESS;
}
