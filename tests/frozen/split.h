// Splits a device in whichever way it offers.
#pragma once

#include "example.h"

enum { MAX_PARTS = 64 };

static inline uint32_t compute_units(ur_device_handle_t device) {
  uint32_t units;
  DEVICE_INFO(device, UR_DEVICE_INFO_MAX_COMPUTE_UNITS, units);
  return units;
}

// Fills `parts` and returns their number, which is 0 for a device that cannot be split.
static inline uint32_t split(ur_device_handle_t device, ur_device_handle_t parts[MAX_PARTS]) {
  ur_device_partition_t ways[4];
  size_t size;
  CHECK(urDeviceGetInfo(device, UR_DEVICE_INFO_SUPPORTED_PARTITIONS, sizeof ways, ways, &size));
  for (size_t i = 0; i < size / sizeof *ways; i++) {
    ur_device_partition_property_t way = {.type = ways[i]};
    if (way.type == UR_DEVICE_PARTITION_EQUALLY) {
      // NVIDIA GPUs split in steps of up to eight multiprocessors.
      uint32_t half = compute_units(device) / 2;
      way.value.equally = half > 8 ? half - half % 8 : half;
    } else if (way.type == UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN) {
      way.value.affinity_domain = UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE;
    } else if (way.type != UR_DEVICE_PARTITION_BY_CSLICE) {
      continue;
    }
    const ur_device_partition_properties_t request = {UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES, NULL, &way, 1};
    uint32_t count;
    if (urDevicePartition(device, &request, 0, NULL, &count) == UR_RESULT_SUCCESS && count && count <= MAX_PARTS) {
      CHECK(urDevicePartition(device, &request, count, parts, NULL));
      return count;
    }
  }
  return 0;
}
