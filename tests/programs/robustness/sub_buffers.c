// Two threads write the two halves of one buffer, each on its own device. It prints nothing unless it fails.
#include <pthread.h>

#include "rig.h"

enum { ROUNDS = 300, HALF = 1024, WORDS = HALF / sizeof(uint32_t) };

static ur_queue_handle_t queues[2];
static ur_mem_handle_t whole, halves[2];
static pthread_barrier_t together;

static void *write_half(void *which) {
  const size_t side = (size_t)which;
  for (uint32_t round = 1; round <= ROUNDS; round++) {
    pthread_barrier_wait(&together);
    TRY(urEnqueueMemBufferFill(queues[side], halves[side], &round, sizeof round, 0, HALF, NO_EVENTS));
    TRY(urQueueFinish(queues[side]));
    pthread_barrier_wait(&together);
    if (side == round % 2) {
      uint32_t words[2 * WORDS];
      TRY(urEnqueueMemBufferRead(queues[side], whole, true, 0, sizeof words, words, NO_EVENTS));
      REQUIRE(words[0] == round && words[WORDS] == round);
    }
  }
  return NULL;
}

int main(void) {
  ur_platform_handle_t platform;
  ur_device_handle_t devices[2];
  uint32_t count;
  REQUIRE(find_device());
  INFO(device, UR_DEVICE_INFO_PLATFORM, platform);
  TRY(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 2, devices, &count));
  REQUIRE(count >= 2);
  MAKE(urContextRelease, context, urContextCreate(2, devices, NULL, &context));
  whole = new_buffer(2 * HALF);
  for (size_t side = 0; side < 2; side++) {
    const ur_buffer_region_t region = {UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, side * HALF, HALF};
    device = devices[side], queues[side] = new_queue(0);
    MAKE(urMemRelease, halves[side],
         urMemBufferPartition(whole, UR_MEM_FLAG_READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION, &region, &halves[side]));
  }

  pthread_t other;
  REQUIRE(!pthread_barrier_init(&together, NULL, 2) && !pthread_create(&other, NULL, write_half, (void *)1));
  write_half(0);
  pthread_join(other, NULL);
  REQUIRE(release_down_to(0));
  TRY(urLoaderTearDown());
}
