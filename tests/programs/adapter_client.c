// Uses all that the example adapter has, and prints what the loader answers for two entries more.
#include "../../examples/c/example.h"

static const char *outcome(ur_result_t result) {
  return result == UR_RESULT_SUCCESS ? "works" : result == UR_RESULT_ERROR_UNSUPPORTED_FEATURE ? "unsupported" : "failed";
}

int main(void) {
  ur_device_handle_t device = best_device();
  ur_context_handle_t context;
  ur_queue_handle_t queue;
  char name[64];
  void *copy;
  DEVICE_INFO(device, UR_DEVICE_INFO_NAME, name);
  CHECK(urContextCreate(1, &device, NULL, &context));
  CHECK(urQueueCreate(context, device, NULL, &queue));
  CHECK(urUSMHostAlloc(context, NULL, NULL, sizeof name, &copy));
  CHECK(urEnqueueUSMMemcpy(queue, false, copy, name, sizeof name, 0, NULL, NULL));
  CHECK(urQueueFinish(queue));
  printf("copied: %s\n", (char *)copy);

  ur_bool_t supported;
  printf("left out: %s\n", outcome(urQueueFlush(queue)));
  printf("late entry: %s\n", outcome(ferruleDeviceGetInfo(device, FERRULE_DEVICE_INFO_HOST_TASK_SUPPORT,
                                                         sizeof supported, &supported, NULL)));
  CHECK(urUSMFree(context, copy));
  CHECK(urContextRelease(context));
  CHECK(urQueueRelease(queue));
  CHECK(urLoaderTearDown());
}
