// Lists the devices, splits the best one, and sums a range in one cooperative launch on it.
#include "grid_sum.h"
#include "split.h"

static void list_devices(uint32_t count) {
  puts("Devices, best first:");
  for (uint32_t ordinal = 0; ordinal < count; ordinal++) {
    ferrule_device_description_t device;
    CHECK(ferruleTopologyGetDescription(ordinal, &device));
    printf("  %-14s %s\n", device.selector, device.name);
  }
}

// The checked-in images do not serve every GPU, so the best device is the first that takes one.
static job_t start_on_the_best(uint32_t count) {
  job_t job;
  for (uint32_t ordinal = 0; ordinal < count; ordinal++) {
    if (try_start_job(&job, use_device(ordinal), GRID_SUM, grid_sum_in_c) == UR_RESULT_SUCCESS)
      return job;
    printf("Passing over device %u, which cannot run the kernel: %s\n", ordinal + 1, last_error());
  }
  exit(1);
}

static void show_parts(ur_device_handle_t device) {
  ur_device_handle_t parts[MAX_PARTS];
  uint32_t count = split(device, parts);
  printf("The best has %u compute units", compute_units(device));
  if (count)
    printf(", and splits into %u parts of %u.\n", count, compute_units(parts[0]));
  else
    puts(", and cannot be split.");
  for (uint32_t i = 0; i < count; i++)
    CHECK(urDeviceRelease(parts[i]));
}

int main(void) {
  const uint32_t devices = start_runtime();
  list_devices(devices);
  job_t job = start_on_the_best(devices);
  show_parts(job.device);

  const uint32_t groups = cooperative_limit(job), count = 50000, expected = count / 2 * (count + 1);
  printf("Work-groups of %zu that it runs together: %u.\n", group_size, groups);
  uint32_t sum;
  CHECK(grid_sum(job, groups, count, &sum));
  printf("Their sum of 1 to %u is %u, which is %s.\n", count, sum, sum == expected ? "right" : "WRONG");

  end_job(job);
  CHECK(urLoaderTearDown());
  return sum != expected;
}
