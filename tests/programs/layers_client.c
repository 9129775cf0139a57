// Does what its first argument names, for the layers to see. Most of it is wrong on purpose.
#include "../../examples/c/example.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define NO_EVENTS 0, NULL, NULL

// A call that must be refused. The program goes on, since a refusal loses nothing.
#define REFUSED(code, call) expect(UR_RESULT_ERROR_##code, call, #call)
static void expect(ur_result_t expected, ur_result_t result, const char *call) {
  if (result != expected) {
    fprintf(stderr, "%s gave %d, not %d\n", call, result, expected);
    exit(1);
  }
}

static void iota_in_c(void *const *args, const position_t *at) {
  for (size_t id = at->global_id[0]; id < at->global_id[0] + at->group_size[0]; id++)
    ((uint32_t *)args[0])[id] = id;
}

static void launch(job_t job, uint32_t *words) {
  const size_t items = 8;
  const uint32_t base = 0;
  CHECK(urKernelSetArgPointer(job.kernel, 0, NULL, words));
  CHECK(urKernelSetArgValue(job.kernel, 1, sizeof base, NULL, &base));
  CHECK(urEnqueueKernelLaunch(job.queue, job.kernel, 1, NULL, &items, NULL, 0, NULL, NO_EVENTS));
}

static void faults(job_t job, uint32_t *words) {
  uint32_t host[16];
  ur_context_handle_t other;
  ur_queue_handle_t released;
  ur_mem_handle_t buffer, foreign;
  ur_event_handle_t events[2];
  ur_program_handle_t linked = job.program;
  void *freed;
  CHECK(urContextCreate(1, &job.device, NULL, &other));
  CHECK(urMemBufferCreate(job.context, UR_MEM_FLAG_READ_WRITE, 32, NULL, &buffer));
  CHECK(urMemBufferCreate(other, UR_MEM_FLAG_READ_WRITE, 32, NULL, &foreign));
  CHECK(urQueueCreate(job.context, job.device, NULL, &released));
  CHECK(urUSMHostAlloc(job.context, NULL, NULL, 64, &freed));
  CHECK(urEnqueueUSMMemcpy(job.queue, true, host, words, 4, 0, NULL, &events[0]));
  CHECK(urEnqueueUSMMemcpy(job.queue, true, host, words, 4, 0, NULL, &events[1]));
  CHECK(urEventRelease(events[1]));
  CHECK(urQueueRelease(released));
  CHECK(urUSMFree(job.context, freed));

  REFUSED(INVALID_NULL_HANDLE, urQueueFinish(NULL));
  REFUSED(INVALID_NULL_POINTER, urQueueCreate(job.context, job.device, NULL, NULL));
  REFUSED(INVALID_ENUMERATION, urQueueGetInfo(job.queue, 0x999, sizeof host, host, NULL));
  REFUSED(INVALID_ENUMERATION, urMemBufferCreate(job.context, 1u << 20, 32, NULL, &buffer));
  REFUSED(INVALID_QUEUE, urQueueFlush(released));
  REFUSED(INVALID_QUEUE, urQueueRelease(released));
  REFUSED(INVALID_EVENT, urEnqueueEventsWait(job.queue, 2, events, NULL));
  REFUSED(INVALID_KERNEL, urKernelRetain((ur_kernel_handle_t)job.program));
  // Reading this handle would crash.
  REFUSED(INVALID_PROGRAM, urProgramLink(job.context, 1, &(ur_program_handle_t){(void *)8}, NULL, &linked));
  REFUSED(INVALID_CONTEXT, urEnqueueMemBufferRead(job.queue, foreign, true, 0, 4, host, NO_EVENTS));
  REFUSED(INVALID_SIZE, urEnqueueMemBufferWrite(job.queue, buffer, true, SIZE_MAX, 2, host, NO_EVENTS));
  REFUSED(INVALID_SIZE, urEnqueueUSMMemcpy(job.queue, true, host, words + 4, 20, NO_EVENTS));
  REFUSED(INVALID_SIZE, urEnqueueUSMFill2D(job.queue, words, 16, 4, host, 4, 3, NO_EVENTS));
  REFUSED(INVALID_SIZE,
          urEnqueueMemBufferReadRect(job.queue, buffer, true, (ur_rect_offset_t){0, 3, 0}, (ur_rect_offset_t){0},
                                     (ur_rect_region_t){8, 2, 1}, 8, 0, 8, 0, host, NO_EVENTS));
  REFUSED(INVALID_MEM_OBJECT, urUSMFree(job.context, freed));
  REFUSED(INVALID_MEM_OBJECT, urUSMFree(job.context, words + 1));
  REFUSED(INVALID_CONTEXT, urUSMFree(other, words));
  REFUSED(INVALID_WORK_DIMENSION,
          urEnqueueKernelLaunch(job.queue, job.kernel, 0, NULL, &(size_t){1}, NULL, 0, NULL, NO_EVENTS));
  REFUSED(INVALID_EVENT_WAIT_LIST, urEnqueueEventsWait(job.queue, 0, events, NULL));
  if (linked)
    exit(1);

  CHECK(urEventRelease(events[0]));
  CHECK(urMemRelease(buffer));
  CHECK(urMemRelease(foreign));
  CHECK(urContextRelease(other));
}

// Whether this works is up to the adapter.
static void wait_across_contexts(job_t job) {
  job_t other = start_job(job.device, "_ZTS4Iota", iota_in_c);
  ur_event_handle_t event;
  CHECK(urEnqueueEventsWait(other.queue, 0, NULL, &event));
  urEnqueueEventsWait(job.queue, 1, &event, NULL);
  CHECK(urEventRelease(event));
  end_job(other);
}

// Exported, and kept whole, so that a report can name it.
__attribute__((noinline)) void forget_things(job_t job) {
  void *memory;
  ur_event_handle_t event;
  for (volatile int i = 0; i < 3; i++)
    CHECK(urUSMHostAlloc(job.context, NULL, NULL, 100, &memory));
  CHECK(urEnqueueEventsWait(job.queue, 0, NULL, &event));
}

static ur_code_location_t locate(void *file) { return (ur_code_location_t){"solve", file, 12, 3}; }

static void *churn(void *argument) {
  const job_t *job = argument;
  for (int i = 0; i < 200; i++) {
    void *memory;
    ur_event_handle_t event;
    CHECK(urUSMHostAlloc(job->context, NULL, NULL, 64, &memory));
    CHECK(urEnqueueUSMFill(job->queue, memory, sizeof i, &i, 64, 0, NULL, &event));
    CHECK(urEventWait(1, &event));
    CHECK(urEventRelease(event));
    CHECK(urUSMFree(job->context, memory));
  }
  return NULL;
}

int main(int argc, char **argv) {
  const char *task = argv[1];
  ur_loader_config_handle_t config;
  CHECK(urLoaderConfigCreate(&config));
  if (!strcmp(task, "configured")) {
    REFUSED(LAYER_NOT_PRESENT, urLoaderConfigEnableLayer(config, "UR_LAYER_ASAN"));
    CHECK(urLoaderConfigEnableLayer(config, "UR_LAYER_LEAK_CHECKING"));
    CHECK(urLoaderConfigSetCodeLocationCallback(config, locate, "solver.cpp"));
  }
  CHECK(urLoaderInit(0, config));
  CHECK(urLoaderConfigRelease(config));
  job_t job = start_job(best_device(), argc > 2 ? argv[2] : "_ZTS4Iota", iota_in_c);
  uint32_t *words = device_words(job, 8), found[8];
  ur_queue_flags_t flags;
  CHECK(urQueueGetInfo(job.queue, UR_QUEUE_INFO_FLAGS, sizeof flags, &flags, NULL));

  if (!strcmp(task, "faults"))
    faults(job, words);
  if (!strcmp(task, "across"))
    wait_across_contexts(job);
  if (!strcmp(task, "leaks") || !strcmp(task, "configured"))
    forget_things(job);
  if (!strcmp(task, "threads") || !strcmp(task, "killed")) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
      pthread_create(&threads[i], NULL, churn, &job);
    for (int i = 0; i < 4; i++)
      pthread_join(threads[i], NULL);
  }
  if (!strcmp(task, "killed"))
    raise(SIGKILL);
  if (!strcmp(task, "fork") && (fork() == 0 || wait(NULL) < 0))
    exit(0);

  launch(job, words);
  launch(job, words);
  copy_words(job, found, words, 8);
  CHECK(urUSMFree(job.context, words));
  end_job(job);
  // The last tear-down is left out, but for one task: the layers must then finish at exit.
  CHECK(urLoaderTearDown());
  if (!strcmp(task, "configured"))
    CHECK(urLoaderTearDown());
  return found[7] != 7 || flags != 0;
}
