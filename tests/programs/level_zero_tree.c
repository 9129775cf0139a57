// Prints each device, and all the ways to partition it, as level_zero.cpp's "tree" does.
#include <stdio.h>
#include <stdlib.h>
#include <ur_api.h>

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define CALL(call) REQUIRE((call) == UR_RESULT_SUCCESS)

enum { ROOM = 32 };

// Gives the size of the answer.
static size_t ask(ur_device_handle_t device, ur_device_info_t query, void *answer, size_t room) {
  size_t size;
  CALL(urDeviceGetInfo(device, query, 0, NULL, &size));
  REQUIRE(size <= room);
  if (size > 0)
    CALL(urDeviceGetInfo(device, query, size, answer, NULL));
  return size;
}

static const char *name(ur_device_partition_t kind) {
  return kind == UR_DEVICE_PARTITION_BY_CSLICE            ? "cslice"
         : kind == UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN ? "affinity"
                                                          : "other";
}

static void print(ur_device_handle_t device, ur_device_handle_t parent) {
  ur_device_handle_t claimed_parent;
  ur_device_partition_property_t made_by;
  uint32_t units, engines;
  ask(device, UR_DEVICE_INFO_PARENT_DEVICE, &claimed_parent, sizeof claimed_parent);
  REQUIRE(claimed_parent == parent);
  if (ask(device, UR_DEVICE_INFO_PARTITION_TYPE, &made_by, sizeof made_by) > 0) {
    REQUIRE(made_by.type != UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN ||
            made_by.value.affinity_domain == UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA);
    printf("%s:", name(made_by.type));
  }
  ask(device, UR_DEVICE_INFO_MAX_COMPUTE_UNITS, &units, sizeof units);
  ask(device, UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES, &engines, sizeof engines);
  printf("%u/%u", units, engines);

  ur_device_partition_t kinds[ROOM];
  size_t kind_count = ask(device, UR_DEVICE_INFO_SUPPORTED_PARTITIONS, kinds, sizeof kinds) / sizeof *kinds;
  for (size_t k = 0; k < kind_count; k++) {
    ur_device_partition_property_t how = {.type = kinds[k]};
    if (how.type == UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN)
      how.value.affinity_domain = UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE;
    ur_device_partition_properties_t request = {UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES, NULL, &how, 1};
    ur_device_handle_t parts[ROOM];
    uint32_t count;
    CALL(urDevicePartition(device, &request, 0, NULL, &count));
    REQUIRE(count <= ROOM);
    CALL(urDevicePartition(device, &request, count, parts, NULL));
    printf(" %s[", name(how.type));
    for (uint32_t i = 0; i < count; i++) {
      fputs(i ? " " : "", stdout);
      print(parts[i], device);
      CALL(urDeviceRelease(parts[i]));
    }
    printf("]");
  }
}

int main(void) {
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_device_handle_t devices[ROOM], card, tiles[ROOM];
  uint32_t count, units;
  CALL(urLoaderInit(0, NULL));
  CALL(urAdapterGet(1, &adapter, NULL));
  CALL(urPlatformGet(adapter, 1, &platform, NULL));
  CALL(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, ROOM, devices, &count));
  for (uint32_t i = 0; i < count; i++) {
    print(devices[i], NULL);
    ask(devices[i], UR_DEVICE_INFO_COMPOSITE_DEVICE, &card, sizeof card);
    if (card) {
      size_t tile_count = ask(card, UR_DEVICE_INFO_COMPONENT_DEVICES, tiles, sizeof tiles) / sizeof *tiles;
      size_t place = 0;
      while (place < tile_count && tiles[place] != devices[i])
        place++;
      ask(card, UR_DEVICE_INFO_MAX_COMPUTE_UNITS, &units, sizeof units);
      printf(" is %zu of %zu in %u", place, tile_count, units);
    }
    printf("\n");
  }
  CALL(urAdapterRelease(adapter));
  CALL(urLoaderTearDown());
}
