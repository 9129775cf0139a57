/* What Ferrule adds to the Unified Runtime C API.
 * SPDX-License-Identifier: Apache-2.0 */

#ifndef FERRULE_EXT_H_INCLUDED
#define FERRULE_EXT_H_INCLUDED

/* Generated from crates/abi/ by `cargo xtask headers`. Do not edit. */

#include "ur_api.h"

// What became of a backend when the loader looked for it.
typedef enum ferrule_backend_state_t {
    // It has a platform. `urAdapterGet` lists these backends, in the same order.
    FERRULE_BACKEND_STATE_READY = 0,
    // Its adapter works, and found no usable driver or device.
    FERRULE_BACKEND_STATE_NO_DEVICE = 1,
    // An environment variable rules it out.
    FERRULE_BACKEND_STATE_HIDDEN = 2,
    // Its adapter is not installed.
    FERRULE_BACKEND_STATE_MISSING = 3,
    // Its adapter could not be loaded, or broke the adapter contract.
    FERRULE_BACKEND_STATE_BROKEN = 4,
    FERRULE_BACKEND_STATE_FORCE_UINT32 = 2147483647,
} ferrule_backend_state_t;

// Which member of `ferrule_kernel_arg_value_t` holds an argument.
typedef enum ferrule_kernel_arg_kind_t {
    // `size` bytes at `value.bytes`.
    FERRULE_KERNEL_ARG_VALUE = 0,
    // The USM pointer `value.pointer`.
    FERRULE_KERNEL_ARG_POINTER = 1,
    // The buffer or image `value.memory`.
    FERRULE_KERNEL_ARG_MEMORY = 2,
    // `size` bytes of local memory for each work-group.
    FERRULE_KERNEL_ARG_LOCAL = 3,
    // The sampler `value.sampler`.
    FERRULE_KERNEL_ARG_SAMPLER = 4,
    FERRULE_KERNEL_ARG_FORCE_UINT32 = 2147483647,
} ferrule_kernel_arg_kind_t;

// The queries of `ferruleDeviceGetInfo`.
typedef enum ferrule_device_info_t {
    // `ur_bool_t`: whether `ferruleEnqueueHostTask` works.
    FERRULE_DEVICE_INFO_HOST_TASK_SUPPORT = 0,
    // `char[]`: why a process with libsycl would not be shown this device, or empty.
    FERRULE_DEVICE_INFO_HIDDEN_FROM_SYCL = 1,
    // `char[]`: why the device cannot run SPIR-V on this machine, or empty if it can.
    FERRULE_DEVICE_INFO_SPIRV_OBSTACLE = 2,
    // `ur_bool_t`: whether `ferruleIpcGetHandle` and `ferruleIpcOpenHandle` work.
    FERRULE_DEVICE_INFO_IPC_SUPPORT = 3,
    // `ur_bool_t`: whether `ferruleRegisterHostMemory` works.
    FERRULE_DEVICE_INFO_HOST_REGISTER_SUPPORT = 4,
    FERRULE_DEVICE_INFO_FORCE_UINT32 = 2147483647,
} ferrule_device_info_t;

// One entry of `ferruleLoaderGetBackends`. The strings last until the last `urLoaderTearDown`.
typedef struct ferrule_backend_status_t {
    // `UR_BACKEND_UNKNOWN` for an adapter that is not one of the five backends.
    ur_backend_t backend;
    enum ferrule_backend_state_t state;
    // The backend's name, such as `cuda`.
    const char *pName;
    // The adapter's file, or empty if none was opened.
    const char *pPath;
    // Why the backend is not ready and what to do about it, or empty.
    const char *pReason;
} ferrule_backend_status_t;

// What `ferruleTopologyGetDescription` says of a device. The strings end in a NUL.
typedef struct ferrule_device_description_t {
    char name[256];
    // The term of `ONEAPI_DEVICE_SELECTOR` that selects the device, such as `cuda:1` or `level_zero:0.1`.
    char selector[64];
    // Such as `0000:3b:00.0`, or empty if the device has none or its driver does not say.
    char pciAddress[32];
    // All zero if the driver does not say.
    uint8_t uuid[16];
    // Global memory, in bytes.
    uint64_t memorySize;
    ur_backend_t backend;
    ur_device_type_t deviceType;
    // The index of the device, or of its root, among its backend's devices.
    uint32_t index;
    // -1 if it is not known.
    int32_t numaNode;
} ferrule_device_description_t;

// A buffer or image, and how the kernel accesses it. A null handle passes a null pointer.
typedef struct ferrule_kernel_arg_memory_t {
    ur_mem_handle_t hMem;
    ur_mem_flags_t access;
} ferrule_kernel_arg_memory_t;

typedef union ferrule_kernel_arg_value_t {
    const void *bytes;
    const void *pointer;
    struct ferrule_kernel_arg_memory_t memory;
    ur_sampler_handle_t sampler;
} ferrule_kernel_arg_value_t;

// One argument of a launch that carries its arguments. The layout is that of oneAPI 2026's
// `ur_exp_kernel_arg_properties_t`, so its launches pass through without a copy.
typedef struct ferrule_kernel_arg_t {
    // Ignored.
    uint32_t stype;
    // Ignored.
    void *pNext;
    enum ferrule_kernel_arg_kind_t kind;
    uint32_t index;
    size_t size;
    union ferrule_kernel_arg_value_t value;
} ferrule_kernel_arg_t;

// Host code that runs in queue order. It must not call the runtime or the driver.
typedef void (*ferrule_host_task_t)(void *pUserData);

// Names a device allocation for any process on this machine. Copy it as bytes. It needs no release.
typedef struct ferrule_ipc_handle_t {
    uint8_t bytes[128];
} ferrule_ipc_handle_t;

// The flags of `ferruleRegisterHostMemory`.
typedef uint32_t ferrule_register_flags_t;

// Devices will only read the memory, so it may be mapped without write access.
#define FERRULE_REGISTER_READ_ONLY 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

UR_APIEXPORT
ur_result_t ferruleLoaderGetBackends(uint32_t NumEntries,
                                     struct ferrule_backend_status_t *pBackends,
                                     uint32_t *pNumBackends);

UR_APIEXPORT ur_result_t ferruleTopologyGetDeviceCount(uint32_t *pCount);

UR_APIEXPORT ur_result_t ferruleTopologyGetDevice(uint32_t ordinal, ur_device_handle_t *phDevice);

UR_APIEXPORT
ur_result_t ferruleTopologyGetDescription(uint32_t ordinal,
                                          struct ferrule_device_description_t *pDescription);

UR_APIEXPORT ur_result_t ferruleTopologyGetBusCount(uint32_t *pCount);

UR_APIEXPORT ur_result_t ferruleTopologyGetBus(uint32_t ordinal, uint32_t *pBus);

UR_APIEXPORT ur_result_t ferruleTopologyGetFirstDeviceOnBus(uint32_t bus, uint32_t *pOrdinal);

UR_APIEXPORT
ur_result_t ferruleTopologyGetNearbyCpus(uint32_t ordinal,
                                         uint32_t NumEntries,
                                         uint32_t *pCpus,
                                         uint32_t *pNumCpus);

UR_APIEXPORT ur_result_t ferruleTopologyGetContext(uint32_t ordinal, ur_context_handle_t *phContext);

UR_APIEXPORT
ur_result_t ferruleEnqueueKernelLaunchWithArgs(ur_queue_handle_t hQueue,
                                               ur_kernel_handle_t hKernel,
                                               uint32_t workDim,
                                               const size_t *pGlobalWorkOffset,
                                               const size_t *pGlobalWorkSize,
                                               const size_t *pLocalWorkSize,
                                               uint32_t numArgs,
                                               const struct ferrule_kernel_arg_t *pArgs,
                                               uint32_t numPropsInLaunchPropList,
                                               const ur_kernel_launch_property_t *launchPropList,
                                               uint32_t numEventsInWaitList,
                                               const ur_event_handle_t *phEventWaitList,
                                               ur_event_handle_t *phEvent);

UR_APIEXPORT
ur_result_t ferruleEnqueueHostTask(ur_queue_handle_t hQueue,
                                   ferrule_host_task_t pfnTask,
                                   void *pUserData,
                                   uint32_t numEventsInWaitList,
                                   const ur_event_handle_t *phEventWaitList,
                                   ur_event_handle_t *phEvent);

UR_APIEXPORT
ur_result_t ferruleCommandBufferAppendKernelLaunchWithArgs(ur_exp_command_buffer_handle_t hCommandBuffer,
                                                           ur_kernel_handle_t hKernel,
                                                           uint32_t workDim,
                                                           const size_t *pGlobalWorkOffset,
                                                           const size_t *pGlobalWorkSize,
                                                           const size_t *pLocalWorkSize,
                                                           uint32_t numArgs,
                                                           const struct ferrule_kernel_arg_t *pArgs,
                                                           uint32_t numKernelAlternatives,
                                                           ur_kernel_handle_t *phKernelAlternatives,
                                                           uint32_t numSyncPointsInWaitList,
                                                           const ur_exp_command_buffer_sync_point_t *pSyncPointWaitList,
                                                           uint32_t numEventsInWaitList,
                                                           const ur_event_handle_t *phEventWaitList,
                                                           ur_exp_command_buffer_sync_point_t *pSyncPoint,
                                                           ur_event_handle_t *phEvent,
                                                           ur_exp_command_buffer_command_handle_t *phCommand);

UR_APIEXPORT
ur_result_t ferruleDeviceGetInfo(ur_device_handle_t hDevice,
                                 enum ferrule_device_info_t propName,
                                 size_t propSize,
                                 void *pPropValue,
                                 size_t *pPropSizeRet);

UR_APIEXPORT
ur_result_t ferruleIpcGetHandle(ur_context_handle_t hContext,
                                const void *pMem,
                                struct ferrule_ipc_handle_t *pHandle);

UR_APIEXPORT
ur_result_t ferruleIpcOpenHandle(ur_context_handle_t hContext,
                                 ur_device_handle_t hDevice,
                                 const struct ferrule_ipc_handle_t *pHandle,
                                 void **ppMem);

UR_APIEXPORT ur_result_t ferruleIpcCloseHandle(ur_context_handle_t hContext, void *pMem);

UR_APIEXPORT
ur_result_t ferruleRegisterHostMemory(ur_context_handle_t hContext,
                                      void *pHostMem,
                                      size_t size,
                                      ferrule_register_flags_t flags);

UR_APIEXPORT ur_result_t ferruleUnregisterHostMemory(ur_context_handle_t hContext, void *pHostMem);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FERRULE_EXT_H_INCLUDED */
