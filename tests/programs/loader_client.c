/* A C caller of the loader. Its argument names what it does; it exits with 1 at a wrong result. */

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ferrule_ext.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == UR_RESULT_SUCCESS)
#define FAILS(error, call) CHECK((call) == UR_RESULT_ERROR_##error)

/* Making a real set-uid file takes rights that a test may lack, so this gives the kernel's sign of one. */
unsigned long __getauxval(unsigned long type);
unsigned long getauxval(unsigned long type) {
    return type == AT_SECURE && getenv("PRETEND_SET_UID") ? 1 : __getauxval(type);
}

static ur_device_handle_t device_at(uint32_t ordinal) {
    ur_device_handle_t device;
    OK(ferruleTopologyGetDevice(ordinal, &device));
    return device;
}

/* Prints the name of each device that urDeviceGetSelected gives. */
static void print_selected(ur_device_type_t type) {
    ur_adapter_handle_t adapters[16];
    ur_platform_handle_t platforms[16];
    ur_device_handle_t devices[64];
    uint32_t adapter_count, platform_count, device_count;
    OK(urAdapterGet(16, adapters, &adapter_count));
    for (uint32_t adapter = 0; adapter < adapter_count; adapter++) {
        OK(urPlatformGet(adapters[adapter], 16, platforms, &platform_count));
        CHECK(platform_count > 0);
        for (uint32_t platform = 0; platform < platform_count; platform++) {
            OK(urDeviceGetSelected(platforms[platform], type, 64, devices, &device_count));
            for (uint32_t device = 0; device < device_count; device++) {
                char name[256];
                OK(urDeviceGetInfo(devices[device], UR_DEVICE_INFO_NAME, sizeof name, name, NULL));
                puts(name);
                OK(urDeviceRelease(devices[device]));
            }
        }
        OK(urAdapterRelease(adapters[adapter]));
    }
}

static void selected(void) { print_selected(UR_DEVICE_TYPE_ALL); }
static void selected_cpus(void) { print_selected(UR_DEVICE_TYPE_CPU); }
static void idle(void) {}

static void again(void) {
    uint32_t count;
    ur_adapter_handle_t adapter;
    ur_device_handle_t kept = device_at(0);
    OK(urAdapterGet(1, &adapter, NULL));
    OK(urLoaderInit(0, NULL));
    OK(urLoaderTearDown());
    selected();
    OK(urLoaderTearDown());
    FAILS(UNINITIALIZED, urLoaderTearDown());
    FAILS(UNINITIALIZED, urAdapterGet(0, NULL, &count));
    FAILS(UNINITIALIZED, ferruleTopologyGetDeviceCount(&count));
    OK(urDeviceRetain(kept));
    OK(urAdapterGetInfo(adapter, UR_ADAPTER_INFO_REFERENCE_COUNT, sizeof count, &count, NULL));
    CHECK(count == 1);
    unsetenv("SYCL_BE");
    OK(urLoaderInit(0, NULL));
    selected();
}

static ur_code_location_t nowhere(void *data) { return (ur_code_location_t){data, "", 0, 0}; }

static void configuration(void) {
    ur_loader_config_handle_t config;
    uint32_t references;
    char layers[512];
    FAILS(INVALID_NULL_POINTER, urLoaderConfigCreate(NULL));
    OK(urLoaderConfigCreate(&config));
    OK(urLoaderConfigRetain(config));
    OK(urLoaderConfigGetInfo(config, UR_LOADER_CONFIG_INFO_REFERENCE_COUNT, 4, &references, NULL));
    CHECK(references == 2);
    OK(urLoaderConfigRelease(config));
    OK(urLoaderConfigGetInfo(config, UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS, sizeof layers, layers, NULL));
    FAILS(INVALID_SIZE, urLoaderConfigGetInfo(config, UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS, 1, layers, NULL));
    FAILS(INVALID_ENUMERATION, urLoaderConfigGetInfo(config, 99, sizeof layers, layers, NULL));
    for (char *layer = strtok(layers, ";"); layer; layer = strtok(NULL, ";"))
        OK(urLoaderConfigEnableLayer(config, layer));
    FAILS(LAYER_NOT_PRESENT, urLoaderConfigEnableLayer(config, "UR_LAYER_ASAN"));
    FAILS(INVALID_NULL_POINTER, urLoaderConfigSetCodeLocationCallback(config, NULL, NULL));
    OK(urLoaderConfigSetCodeLocationCallback(config, nowhere, ""));
    FAILS(UNSUPPORTED_FEATURE, urLoaderConfigSetMockingEnabled(config, 1));
    OK(urLoaderConfigRelease(config));
    FAILS(INVALID_NULL_HANDLE, urLoaderConfigRelease(NULL));
    FAILS(INVALID_ENUMERATION, urLoaderInit(1 << 20, NULL));
}

/* Needs two devices, each of its own adapter. */
static void bad_calls(void) {
    ur_device_handle_t devices[] = {device_at(0), device_at(1), NULL};
    ur_adapter_handle_t adapter;
    ur_platform_handle_t platform;
    ur_context_handle_t context;
    ur_native_handle_t native;
    uint32_t count;
    FAILS(INVALID_NULL_HANDLE, urQueueFinish(NULL));
    FAILS(UNSUPPORTED_FEATURE, urDeviceGetNativeHandle(devices[0], &native));
    FAILS(INVALID_SIZE, urAdapterGet(0, &adapter, NULL));
    FAILS(INVALID_DEVICE, urContextCreate(2, devices, NULL, &context));
    FAILS(INVALID_NULL_HANDLE, urContextCreate(2, devices + 1, NULL, &context));
    FAILS(INVALID_NULL_POINTER, urContextCreate(1, NULL, NULL, &context));
    FAILS(INVALID_VALUE, urEventWait(0, &(ur_event_handle_t){NULL}));
    FAILS(INVALID_EVENT, urEventWait(1, &(ur_event_handle_t){NULL}));
    FAILS(INVALID_VALUE, ferruleTopologyGetDevice(2, devices));
    FAILS(INVALID_VALUE, ferruleTopologyGetFirstDeviceOnBus(99, &count));
    FAILS(INVALID_NULL_POINTER, ferruleTopologyGetContext(0, NULL));

    OK(urDeviceGetInfo(devices[0], UR_DEVICE_INFO_PLATFORM, sizeof platform, &platform, NULL));
    FAILS(INVALID_ENUMERATION, urDeviceGetSelected(platform, 99, 0, NULL, &count));
    FAILS(INVALID_SIZE, urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 0, devices, NULL));
    setenv("ONEAPI_DEVICE_SELECTOR", "cuda:*.0", 1);
    FAILS(INVALID_VALUE, urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 0, NULL, &count));
    FAILS(INVALID_VALUE, urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 0, NULL, &count));
}

/* Waits on events of the first two devices, of which the first fails. */
static void wait_on_both(void) {
    ur_event_handle_t events[4];
    for (int index = 0; index < 4; index++) {
        ur_context_handle_t context;
        OK(ferruleTopologyGetContext(index == 1 || index == 2, &context));
        OK(urEventCreateWithNativeHandle(0, context, NULL, &events[index]));
    }
    FAILS(DEVICE_LOST, urEventWait(4, events));
}

static void buses(void) {
    uint32_t count, bus, first;
    OK(ferruleTopologyGetBusCount(&count));
    for (uint32_t index = 0; index < count; index++) {
        OK(ferruleTopologyGetFirstDeviceOnBus(index, &first));
        OK(ferruleTopologyGetBus(first, &bus));
        printf("bus %u starts at %u\n", bus, first);
    }
}

static void *first_context(void *out) {
    OK(ferruleTopologyGetContext(0, out));
    return NULL;
}

/* The adapter's first attempt at a context fails. */
static void race_for_context(void) {
    enum { THREADS = 32 };
    pthread_t threads[THREADS];
    ur_context_handle_t contexts[THREADS];
    FAILS(OUT_OF_DEVICE_MEMORY, ferruleTopologyGetContext(0, contexts));
    for (int index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, first_context, &contexts[index]);
    for (int index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
        CHECK(contexts[index] == contexts[0]);
    }
}

/* Forks a child that lists the devices, and checks that its calls have the result `expected`. */
static void *list_in_child(void *expected) {
    const pid_t child = fork();
    if (child == 0) {
        uint32_t count;
        alarm(60);
        CHECK(ferruleTopologyGetDeviceCount(&count) == (ur_result_t)(size_t)expected);
        CHECK(urAdapterGet(0, NULL, &count) == (ur_result_t)(size_t)expected);
        CHECK(urLoaderInit(0, NULL) == (ur_result_t)(size_t)expected);
        OK(urLoaderTearDown());
        _exit(0);
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    return NULL;
}

static int forks_to_come;

/* The loader reads its directory while it looks for adapters, and other threads wait for that search. */
DIR *opendir(const char *name) {
    if (forks_to_come > 0) {
        forks_to_come--;
        pthread_t other;
        CHECK(!pthread_create(&other, NULL, list_in_child, (void *)UR_RESULT_ERROR_UNINITIALIZED));
        pthread_join(other, NULL);
    }
    return ((DIR * (*)(const char *)) dlsym(RTLD_NEXT, "opendir"))(name);
}

static void fork_while_listing(void) {
    list_in_child((void *)UR_RESULT_SUCCESS);
    forks_to_come = 1;
    device_at(0);
    CHECK(forks_to_come == 0);
    list_in_child((void *)UR_RESULT_SUCCESS);
}

int main(int argc, char **argv) {
#define ACTION(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } actions[] = {ACTION(selected),  ACTION(selected_cpus), ACTION(idle),  ACTION(again),           ACTION(configuration),
                   ACTION(bad_calls), ACTION(wait_on_both),  ACTION(buses), ACTION(race_for_context),
                   ACTION(fork_while_listing)};
    for (size_t index = 0; argc == 2 && index < sizeof actions / sizeof *actions; index++) {
        if (strcmp(argv[1], actions[index].name)) continue;
        OK(urLoaderInit(0, NULL));
        actions[index].run();
        OK(urLoaderTearDown());
        return 0;
    }
    return 2;
}
