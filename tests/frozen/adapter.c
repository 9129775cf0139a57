// A whole adapter, from ferrule_adapter.h alone: one device that allocates and copies host memory.
// docs/writing-an-adapter.md has the contract, and says how to build and load this.
#include <ferrule_adapter.h>
#include <stdlib.h>
#include <string.h>

// Every handle starts with the loader's dispatch pointer.
struct ur_adapter_handle_t_ { const void *dispatch; };
struct ur_platform_handle_t_ { const void *dispatch; };
struct ur_device_handle_t_ { const void *dispatch; };
struct ur_context_handle_t_ { const void *dispatch; _Atomic uint32_t references; };
struct ur_queue_handle_t_ { const void *dispatch; _Atomic uint32_t references; ur_context_handle_t context; };

// These live as long as the library, so they need no reference count.
static struct ur_adapter_handle_t_ the_adapter;
static struct ur_platform_handle_t_ the_platform;
static struct ur_device_handle_t_ the_device;

// ---- Queries

// Answers a query: the size, the value or both, whichever the caller asks for.
static ur_result_t reply(size_t room, void *out, size_t *size_out, const void *value, size_t size) {
  if (!out && !size_out)
    return UR_RESULT_ERROR_INVALID_NULL_POINTER;
  if (out && room < size)
    return UR_RESULT_ERROR_INVALID_SIZE;
  if (out)
    memcpy(out, value, size);
  if (size_out)
    *size_out = size;
  return UR_RESULT_SUCCESS;
}
#define VALUE(type, value) reply(room, out, size_out, &(type){value}, sizeof(type))
#define TEXT(literal) reply(room, out, size_out, literal, sizeof(literal))

// Answers a request for a list that has `length` members, 0 or 1.
static ur_result_t list(uint32_t room, void *out, uint32_t *count, void *member, uint32_t length) {
  if (out && room == 0)
    return UR_RESULT_ERROR_INVALID_SIZE;
  if (out)
    memcpy(out, &member, length * sizeof member);
  if (count)
    *count = length;
  return UR_RESULT_SUCCESS;
}

static ur_result_t adapter_get(uint32_t room, ur_adapter_handle_t *out, uint32_t *count) {
  return list(room, out, count, &the_adapter, 1);
}

static ur_result_t adapter_keep(ur_adapter_handle_t adapter) {
  (void)adapter;
  return UR_RESULT_SUCCESS;
}

static ur_result_t adapter_info(ur_adapter_handle_t adapter, ur_adapter_info_t query, size_t room, void *out,
                                size_t *size_out) {
  (void)adapter;
  return query == UR_ADAPTER_INFO_BACKEND ? VALUE(ur_backend_t, UR_BACKEND_UNKNOWN)
                                          : UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
}

// A real adapter starts its driver here, and no earlier.
static ur_result_t platform_get(ur_adapter_handle_t adapter, uint32_t room, ur_platform_handle_t *out,
                                uint32_t *count) {
  (void)adapter;
  return list(room, out, count, &the_platform, 1);
}

static ur_result_t platform_info(ur_platform_handle_t platform, ur_platform_info_t query, size_t room, void *out,
                                 size_t *size_out) {
  (void)platform;
  switch (query) {
  case UR_PLATFORM_INFO_NAME: return TEXT("Example platform");
  case UR_PLATFORM_INFO_BACKEND: return VALUE(ur_backend_t, UR_BACKEND_UNKNOWN);
  case UR_PLATFORM_INFO_ADAPTER: return VALUE(ur_adapter_handle_t, &the_adapter);
  default: return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

static ur_result_t device_get(ur_platform_handle_t platform, ur_device_type_t type, uint32_t room,
                              ur_device_handle_t *out, uint32_t *count) {
  (void)platform;
  bool is_wanted = type == UR_DEVICE_TYPE_ALL || type == UR_DEVICE_TYPE_DEFAULT || type == UR_DEVICE_TYPE_CPU;
  return list(room, out, count, &the_device, is_wanted);
}

static ur_result_t device_keep(ur_device_handle_t device) {
  (void)device;
  return UR_RESULT_SUCCESS;
}

static ur_result_t device_info(ur_device_handle_t device, ur_device_info_t query, size_t room, void *out,
                               size_t *size_out) {
  (void)device;
  switch (query) {
  case UR_DEVICE_INFO_NAME: return TEXT("Example device");
  case UR_DEVICE_INFO_TYPE: return VALUE(ur_device_type_t, UR_DEVICE_TYPE_CPU);
  case UR_DEVICE_INFO_PLATFORM: return VALUE(ur_platform_handle_t, &the_platform);
  case UR_DEVICE_INFO_PARENT_DEVICE: return VALUE(ur_device_handle_t, NULL);
  case UR_DEVICE_INFO_MAX_COMPUTE_UNITS: return VALUE(uint32_t, 1);
  default: return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

static ur_result_t device_extra_info(ur_device_handle_t device, ferrule_device_info_t query, size_t room,
                                     void *out, size_t *size_out) {
  (void)device;
  return query == FERRULE_DEVICE_INFO_HOST_TASK_SUPPORT ? VALUE(ur_bool_t, false)
                                                        : UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
}

// ---- Contexts and queues

static ur_result_t context_create(uint32_t count, const ur_device_handle_t *devices,
                                  const ur_context_properties_t *properties, ur_context_handle_t *out) {
  (void)count, (void)devices, (void)properties;
  if (!out)
    return UR_RESULT_ERROR_INVALID_NULL_POINTER;
  if (!(*out = malloc(sizeof **out)))
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  **out = (struct ur_context_handle_t_){the_adapter.dispatch, 1};
  return UR_RESULT_SUCCESS;
}

static ur_result_t context_retain(ur_context_handle_t context) {
  context->references++;
  return UR_RESULT_SUCCESS;
}

static ur_result_t context_release(ur_context_handle_t context) {
  if (--context->references == 0)
    free(context);
  return UR_RESULT_SUCCESS;
}

static ur_result_t queue_create(ur_context_handle_t context, ur_device_handle_t device,
                                const ur_queue_properties_t *properties, ur_queue_handle_t *out) {
  (void)properties;
  if (!device || !out)
    return device ? UR_RESULT_ERROR_INVALID_NULL_POINTER : UR_RESULT_ERROR_INVALID_NULL_HANDLE;
  if (!(*out = malloc(sizeof **out)))
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  // A queue may outlive the caller's reference to its context.
  **out = (struct ur_queue_handle_t_){the_adapter.dispatch, 1, context};
  return context_retain(context);
}

static ur_result_t queue_retain(ur_queue_handle_t queue) {
  queue->references++;
  return UR_RESULT_SUCCESS;
}

static ur_result_t queue_release(ur_queue_handle_t queue) {
  if (--queue->references == 0) {
    context_release(queue->context);
    free(queue);
  }
  return UR_RESULT_SUCCESS;
}

// Each command has ended by the time that its call returns.
static ur_result_t queue_finish(ur_queue_handle_t queue) {
  (void)queue;
  return UR_RESULT_SUCCESS;
}

// ---- Memory

static ur_result_t host_alloc(ur_context_handle_t context, const ur_usm_desc_t *desc, ur_usm_pool_handle_t pool,
                              size_t size, void **out) {
  (void)context, (void)pool;
  if (!out)
    return UR_RESULT_ERROR_INVALID_NULL_POINTER;
  if (size == 0)
    return UR_RESULT_ERROR_INVALID_USM_SIZE;
  if (desc && desc->align > _Alignof(max_align_t))
    return UR_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
  return (*out = malloc(size)) ? UR_RESULT_SUCCESS : UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

static ur_result_t usm_free(ur_context_handle_t context, void *memory) {
  (void)context;
  free(memory);
  return UR_RESULT_SUCCESS;
}

static ur_result_t copy(ur_queue_handle_t queue, bool blocking, void *to, const void *from, size_t size,
                        uint32_t wait_count, const ur_event_handle_t *wait_list, ur_event_handle_t *event) {
  (void)queue, (void)blocking, (void)wait_list;
  if (!to || !from)
    return UR_RESULT_ERROR_INVALID_NULL_POINTER;
  if (wait_count || event)
    return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
  memmove(to, from, size);
  return UR_RESULT_SUCCESS;
}

// ---- The table. The loader answers "unsupported" for every entry that is left out.

static const ferrule_adapter_table_t table = {
    .version = FERRULE_ADAPTER_VERSION,
    .size = sizeof table,
    .urAdapterGet = adapter_get,
    .urAdapterRetain = adapter_keep,
    .urAdapterRelease = adapter_keep,
    .urAdapterGetInfo = adapter_info,
    .urPlatformGet = platform_get,
    .urPlatformGetInfo = platform_info,
    .urDeviceGet = device_get,
    .urDeviceRetain = device_keep,
    .urDeviceRelease = device_keep,
    .urDeviceGetInfo = device_info,
    .ferruleDeviceGetInfo = device_extra_info,
    .urContextCreate = context_create,
    .urContextRetain = context_retain,
    .urContextRelease = context_release,
    .urQueueCreate = queue_create,
    .urQueueRetain = queue_retain,
    .urQueueRelease = queue_release,
    .urQueueFinish = queue_finish,
    .urUSMHostAlloc = host_alloc,
    .urUSMFree = usm_free,
    .urEnqueueUSMMemcpy = copy,
};

ur_result_t ferruleGetAdapter(uint32_t loader_version, const void *dispatch, const ferrule_adapter_table_t **out) {
  (void)loader_version;
  the_adapter.dispatch = the_platform.dispatch = the_device.dispatch = dispatch;
  *out = &table;
  return UR_RESULT_SUCCESS;
}
