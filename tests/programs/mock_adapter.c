/* An adapter with made-up devices, for tests of the loader. A copy called libur_adapter_NAME.so.0
 * reports the backend NAME, and is shaped by two variables:
 *
 *   MOCK_DEVICES_NAME  platforms joined by |, each of devices joined by commas. A device is c (CPU)
 *                      or g (GPU), then optionally its number of tiles, of parts in each tile, and
 *                      @ with its PCI address: "g22@0000:3B:00.0,c|g". Unset means no driver.
 *   MOCK_FAULT_NAME    how it departs from the adapter contract; see uses of has_fault.
 *
 * With MOCK_EVENTS set it says on stderr when it is loaded, and when a context comes or goes. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ferrule_adapter.h"

typedef struct Object {
    const void *dispatch;
    struct Object *platform, *parent, *children[16];
    uint32_t child_count;
    ur_device_type_t type;
    char name[64], pci_address[32];
} Object;

static const void *dispatch;
static char backend[32];
static Object *adapter;
static _Atomic uint32_t adapter_references;

static const char *setting(const char *kind) {
    char name[64];
    snprintf(name, sizeof name, "MOCK_%s_%s", kind, backend);
    return getenv(name);
}

static int has_fault(const char *fault) { return setting("FAULT") && !strcmp(setting("FAULT"), fault); }

static void report(const char *event) {
    if (getenv("MOCK_EVENTS")) fprintf(stderr, "%s %s\n", event, backend);
}

__attribute__((constructor)) static void learn_own_name(void) {
    Dl_info info;
    dladdr((void *)learn_own_name, &info);
    sscanf(strrchr(info.dli_fname, '/'), "/libur_adapter_%31[a-z_]", backend);
    report("loaded");
}

static Object *add_child(Object *parent) {
    Object *child = calloc(1, sizeof *child);
    child->dispatch = has_fault("handle") ? NULL : dispatch;
    if (parent) parent->children[parent->child_count++] = child;
    return child;
}

static void add_parts(Object *device, const char *counts) {
    for (int index = 0; *counts >= '1' && *counts <= '9' && index < *counts - '0'; index++) {
        Object *part = add_child(device);
        part->platform = device->platform, part->parent = device, part->type = device->type;
        snprintf(part->name, sizeof part->name, "%.48s.%d", device->name, index);
        add_parts(part, counts + 1);
    }
}

/* Each device's name is the selector that picks it. */
static void add_platforms(const char *text) {
    Object *platform = NULL;
    for (int index = 0; text && *text; index++) {
        if (!platform) platform = add_child(adapter);
        Object *device = add_child(platform);
        device->platform = platform;
        device->type = *text == 'c' ? UR_DEVICE_TYPE_CPU : UR_DEVICE_TYPE_GPU;
        snprintf(device->name, sizeof device->name, "%s:%d", backend, index);
        add_parts(device, text + 1);
        sscanf(text + strcspn(text, "@,|"), "@%31[^,|]", device->pci_address);
        text += strcspn(text, ",|");
        if (*text == '|') platform = NULL;
        if (*text) text++;
    }
}

static ur_result_t reply(const void *value, size_t length, size_t size, void *out, size_t *size_out) {
    if (out && size < length) return UR_RESULT_ERROR_INVALID_SIZE;
    if (out) memcpy(out, value, length);
    if (size_out) *size_out = length;
    return UR_RESULT_SUCCESS;
}

#define VALUE(type, value) reply(&(type){value}, sizeof(type), size, out, size_out)
#define TEXT(text) reply(text, strlen(text) + 1, size, out, size_out)

static ur_result_t children_of(void *handle, ur_device_type_t type, uint32_t capacity, void *out, uint32_t *count) {
    Object *parent = handle;
    uint32_t found = 0;
    for (uint32_t index = 0; index < parent->child_count; index++) {
        if (type != UR_DEVICE_TYPE_ALL && type != parent->children[index]->type) continue;
        if (found < capacity) ((Object **)out)[found] = parent->children[index];
        found++;
    }
    if (count) *count = found;
    return UR_RESULT_SUCCESS;
}

static ur_backend_t backend_number(void) {
    const char *names[] = {"", "level_zero", "opencl", "cuda", "hip", "native_cpu"};
    for (int number = 1; number < 6; number++)
        if (!strcmp(backend, names[number])) return number;
    return UR_BACKEND_UNKNOWN;
}

static ur_result_t adapter_get(uint32_t capacity, ur_adapter_handle_t *out, uint32_t *count) {
    if (capacity) *out = (void *)adapter, adapter_references++;
    if (count) *count = 1;
    return UR_RESULT_SUCCESS;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

static ur_result_t adapter_retain(ur_adapter_handle_t handle) {
    adapter_references++;
    return UR_RESULT_SUCCESS;
}

static ur_result_t adapter_release(ur_adapter_handle_t handle) {
    adapter_references--;
    return UR_RESULT_SUCCESS;
}

static ur_result_t adapter_last_error(ur_adapter_handle_t handle, const char **message, int32_t *code) {
    *message = "the mock driver is not installed", *code = 0;
    return UR_RESULT_ERROR_ADAPTER_SPECIFIC;
}

static ur_result_t adapter_info(ur_adapter_handle_t handle, ur_adapter_info_t name, size_t size, void *out,
                                size_t *size_out) {
    return VALUE(uint32_t, name == UR_ADAPTER_INFO_BACKEND ? backend_number() : adapter_references);
}

static ur_result_t set_logger(ur_adapter_handle_t handle, ur_logger_callback_t callback, void *data,
                              ur_logger_level_t level) {
    return UR_RESULT_SUCCESS;
}

static ur_result_t platform_get(ur_adapter_handle_t handle, uint32_t capacity, ur_platform_handle_t *out,
                                uint32_t *count) {
    if (has_fault("driver")) return UR_RESULT_ERROR_OUT_OF_RESOURCES;
    return children_of(handle, UR_DEVICE_TYPE_ALL, capacity, out, count);
}

static ur_result_t platform_info(ur_platform_handle_t handle, ur_platform_info_t name, size_t size, void *out,
                                 size_t *size_out) {
    if (name == UR_PLATFORM_INFO_ADAPTER) return VALUE(void *, adapter);
    return name == UR_PLATFORM_INFO_BACKEND ? VALUE(ur_backend_t, backend_number()) : TEXT("Mock");
}

static ur_result_t device_get(ur_platform_handle_t handle, ur_device_type_t type, uint32_t capacity,
                              ur_device_handle_t *out, uint32_t *count) {
    return has_fault("devices") ? UR_RESULT_ERROR_DEVICE_LOST : children_of(handle, type, capacity, out, count);
}

static ur_result_t device_partition(ur_device_handle_t handle, const ur_device_partition_properties_t *properties,
                                    uint32_t capacity, ur_device_handle_t *out, uint32_t *count) {
    return children_of(handle, UR_DEVICE_TYPE_ALL, capacity, out, count);
}

static ur_result_t device_keep(ur_device_handle_t handle) { return UR_RESULT_SUCCESS; }

static ur_result_t device_info(ur_device_handle_t handle, ur_device_info_t name, size_t size, void *out,
                               size_t *size_out) {
    Object *device = (void *)handle;
    switch (name) {
    case UR_DEVICE_INFO_TYPE: return VALUE(ur_device_type_t, device->type);
    case UR_DEVICE_INFO_PLATFORM: return VALUE(void *, device->platform);
    case UR_DEVICE_INFO_PARENT_DEVICE: return VALUE(void *, device->parent);
    case UR_DEVICE_INFO_NAME: return TEXT(device->name);
    case UR_DEVICE_INFO_PCI_ADDRESS: return TEXT(device->pci_address);
    case UR_DEVICE_INFO_UUID: return reply("0123456789abcdef", 16, size, out, size_out);
    case UR_DEVICE_INFO_EXTENSIONS:
    case UR_DEVICE_INFO_DRIVER_VERSION: return TEXT("mock");
    case UR_DEVICE_INFO_VENDOR_ID: return VALUE(uint32_t, 0x1234);
    case UR_DEVICE_INFO_MAX_COMPUTE_UNITS: return VALUE(uint32_t, 8);
    case UR_DEVICE_INFO_GLOBAL_MEM_SIZE: return VALUE(uint64_t, 2ull << 30);
    case UR_DEVICE_INFO_USE_NATIVE_ASSERT:
    case UR_DEVICE_INFO_COMPILER_AVAILABLE:
    case UR_DEVICE_INFO_AVAILABLE: return VALUE(ur_bool_t, 1);
    case UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES: return VALUE(uint32_t, device->child_count);
    case UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN:
        return VALUE(uint32_t, UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE);
    case UR_DEVICE_INFO_SUPPORTED_PARTITIONS:
        return reply(&(uint32_t){UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN}, device->child_count ? 4 : 0, size, out,
                     size_out);
    default: return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
    }
}

/* The entry that a short table lacks. Any fault hides the device from SYCL. */
static ur_result_t ferrule_info(ur_device_handle_t handle, ferrule_device_info_t name, size_t size, void *out,
                                size_t *size_out) {
    return TEXT(setting("FAULT") ? "it takes no SPIR-V" : "");
}

static ur_result_t context_create(uint32_t count, const ur_device_handle_t *devices,
                                  const ur_context_properties_t *properties, ur_context_handle_t *out) {
    static _Atomic int calls;
    if (has_fault("first-context") && calls++ == 0) return UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    usleep(20000); /* Long enough for racing threads to meet here. */
    report("context");
    *out = (void *)add_child(NULL);
    return UR_RESULT_SUCCESS;
}

static ur_result_t context_release(ur_context_handle_t handle) {
    report("released");
    free(handle);
    return UR_RESULT_SUCCESS;
}

static ur_result_t event_create(ur_native_handle_t native, ur_context_handle_t context,
                                const ur_event_native_properties_t *properties, ur_event_handle_t *out) {
    *out = (void *)add_child(NULL);
    return UR_RESULT_SUCCESS;
}

static ur_result_t event_wait(uint32_t count, const ur_event_handle_t *events) {
    for (uint32_t index = 0; index < count; index++) {
        if (((Object *)events[index])->dispatch != dispatch) return UR_RESULT_ERROR_INVALID_EVENT;
        report("waited");
    }
    return has_fault("wait") ? UR_RESULT_ERROR_DEVICE_LOST : UR_RESULT_SUCCESS;
}

static struct {
    ferrule_adapter_table_t known;
    void *from_the_future[64];
} table = {.known = {
               .version = FERRULE_ADAPTER_VERSION,
               .size = sizeof(ferrule_adapter_table_t),
               .urAdapterGet = adapter_get,
               .urAdapterRetain = adapter_retain,
               .urAdapterRelease = adapter_release,
               .urAdapterGetLastError = adapter_last_error,
               .urAdapterGetInfo = adapter_info,
               .urAdapterSetLoggerCallback = set_logger,
               .urPlatformGet = platform_get,
               .urPlatformGetInfo = platform_info,
               .urDeviceGet = device_get,
               .urDeviceGetInfo = device_info,
               .urDevicePartition = device_partition,
               .urDeviceRetain = device_keep,
               .urDeviceRelease = device_keep,
               .urContextCreate = context_create,
               .urContextRelease = context_release,
               .urEventCreateWithNativeHandle = event_create,
               .urEventWait = event_wait,
               .ferruleDeviceGetInfo = ferrule_info,
           }};

ur_result_t ferruleGetAdapter(uint32_t version, const void *loader_dispatch, const ferrule_adapter_table_t **out) {
    if (has_fault("refuse") || dispatch) return UR_RESULT_ERROR_UNSUPPORTED_VERSION;
    dispatch = loader_dispatch;
    adapter = add_child(NULL);
    add_platforms(setting("DEVICES"));
    if (has_fault("short")) table.known.size = offsetof(ferrule_adapter_table_t, ferruleDeviceGetInfo);
    if (has_fault("long")) table.known.size = sizeof table, table.known.version++;
    if (has_fault("size")) table.known.size = 3;
    *out = has_fault("no-table") ? NULL : &table.known;
    return UR_RESULT_SUCCESS;
}
