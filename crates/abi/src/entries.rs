//! The one list of the entry points that an adapter serves, and of the kinds of handle that they take.

use crate::types::*;

/// What the layers and the adapters both need to know of a type of handle.
#[derive(Debug, PartialEq, Eq)]
pub struct HandleKind {
    /// The name of the struct that such a handle points to.
    pub opaque_name: &'static str,
    /// What messages call it.
    pub noun: &'static str,
    pub owner: Owner,
    /// The result of a call that is given a bad one.
    pub invalid: ur_result_t,
}

/// Who decides how long an object lives.
#[derive(Debug, PartialEq, Eq)]
pub enum Owner {
    /// It dies with the caller's last reference.
    Caller,
    Runtime,
}

/// The struct that a handle points to.
pub trait Opaque {
    const KIND: &HandleKind;
}

macro_rules! handle_kinds {
    ($($kind:ident: $opaque:ident, $noun:literal, $owner:ident, $invalid:ident;)*) => {
        $(
            pub const $kind: &HandleKind =
                &HandleKind { opaque_name: stringify!($opaque), noun: $noun, owner: Owner::$owner, invalid: $invalid };

            impl Opaque for $opaque {
                const KIND: &HandleKind = $kind;
            }
        )*

        pub const HANDLE_KINDS: &[&HandleKind] = &[$($kind),*];
    };
}

handle_kinds! {
    ADAPTER: ur_adapter_handle_t_, "adapter", Runtime, UR_RESULT_ERROR_INVALID_ARGUMENT;
    PLATFORM: ur_platform_handle_t_, "platform", Runtime, UR_RESULT_ERROR_INVALID_PLATFORM;
    DEVICE: ur_device_handle_t_, "device", Runtime, UR_RESULT_ERROR_INVALID_DEVICE;
    CONTEXT: ur_context_handle_t_, "context", Caller, UR_RESULT_ERROR_INVALID_CONTEXT;
    QUEUE: ur_queue_handle_t_, "queue", Caller, UR_RESULT_ERROR_INVALID_QUEUE;
    EVENT: ur_event_handle_t_, "event", Caller, UR_RESULT_ERROR_INVALID_EVENT;
    PROGRAM: ur_program_handle_t_, "program", Caller, UR_RESULT_ERROR_INVALID_PROGRAM;
    KERNEL: ur_kernel_handle_t_, "kernel", Caller, UR_RESULT_ERROR_INVALID_KERNEL;
    SAMPLER: ur_sampler_handle_t_, "sampler", Caller, UR_RESULT_ERROR_INVALID_SAMPLER;
    MEMORY: ur_mem_handle_t_, "memory object", Caller, UR_RESULT_ERROR_INVALID_MEM_OBJECT;
    PHYSICAL_MEMORY: ur_physical_mem_handle_t_, "physical memory object", Caller, UR_RESULT_ERROR_INVALID_ARGUMENT;
    POOL: ur_usm_pool_handle_t_, "USM pool", Caller, UR_RESULT_ERROR_INVALID_ARGUMENT;
    EXTERNAL_MEMORY: ur_exp_external_mem_handle_t_, "external memory object", Caller, UR_RESULT_ERROR_INVALID_ARGUMENT;
    SEMAPHORE: ur_exp_external_semaphore_handle_t_, "semaphore", Caller, UR_RESULT_ERROR_INVALID_ARGUMENT;
    COMMAND_BUFFER: ur_exp_command_buffer_handle_t_, "command buffer", Caller,
        UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_EXP;
    COMMAND: ur_exp_command_buffer_command_handle_t_, "command", Runtime,
        UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP;
}

/// Calls the macro `$consumer` with every entry of the adapter table, in table order, without the attributes of
/// [`attributed_adapter_entries!`](crate::attributed_adapter_entries).
///
/// A consumer has `ferrule_abi::*` and `std::ffi::{c_char, c_void}` in scope, and matches:
///
/// ```text
/// $(fn $name:ident($($($arg:ident: $ty:ty)|+),*) via [$($via:ident),*];)*
/// ```
#[macro_export]
macro_rules! adapter_entries {
    ($consumer:path) => {
        $crate::attributed_adapter_entries! { $crate::adapter_entries, $consumer => }
    };
    ($consumer:path => $(fn $name:ident($($($(#$attributes:tt)? $arg:ident: $ty:ty)|+),*) via $via:tt;)*) => {
        $consumer! { $(fn $name($($($arg: $ty)|+),*) via $via;)* }
    };
}

/// Calls the macro `$consumer` with `$prefix`, if there is one, and then every entry of the adapter table.
///
/// The order is part of the adapter ABI: append, never insert. Every entry returns a
/// [`Status`](crate::Status). Parameters that are read together, such as a count and its array, are
/// joined by `|`. `via` names the handle, or the count and list of handles, that picks the adapter.
///
/// A parameter's type and attributes declare its role. The layers do not follow a pointer that has no attribute.
///
/// | Attribute | Meaning |
/// |---|---|
/// | `optional` | It may be null. |
/// | `out` | The call puts one number, address or handle there. |
/// | `list` | It points to as many handles as the parameter before says. |
/// | `out_list` | It has room for that many handles, and the parameter after gets their number. |
/// | `dims` | It points to one size for each dimension of a launch. |
#[macro_export]
macro_rules! attributed_adapter_entries {
    ($consumer:path $(, $($prefix:tt)+)?) => {
        $consumer! {
            $($($prefix)+)?
            fn urAdapterGet(
                NumEntries: u32
                    | #[out_list, optional] phAdapters: *mut ur_adapter_handle_t
                    | #[out, optional] pNumAdapters: *mut u32
            ) via [];
            fn urAdapterRelease(hAdapter: ur_adapter_handle_t) via [hAdapter];
            fn urAdapterRetain(hAdapter: ur_adapter_handle_t) via [hAdapter];
            fn urAdapterGetLastError(
                hAdapter: ur_adapter_handle_t, ppMessage: *mut *const c_char, pError: *mut i32
            ) via [hAdapter];
            fn urAdapterGetInfo(
                hAdapter: ur_adapter_handle_t, propName: Raw<ur_adapter_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hAdapter];
            fn urAdapterSetLoggerCallback(
                hAdapter: ur_adapter_handle_t,
                pfnLoggerCallback: ur_logger_callback_t | #[optional] pUserData: *mut c_void,
                level: Raw<ur_logger_level_t>
            ) via [hAdapter];
            fn urAdapterSetLoggerCallbackLevel(
                hAdapter: ur_adapter_handle_t, level: Raw<ur_logger_level_t>
            ) via [hAdapter];
            fn urPlatformGet(
                hAdapter: ur_adapter_handle_t,
                NumEntries: u32
                    | #[out_list, optional] phPlatforms: *mut ur_platform_handle_t
                    | #[out, optional] pNumPlatforms: *mut u32
            ) via [hAdapter];
            fn urPlatformGetInfo(
                hPlatform: ur_platform_handle_t, propName: Raw<ur_platform_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hPlatform];
            fn urPlatformGetNativeHandle(
                hPlatform: ur_platform_handle_t, #[out] phNativePlatform: *mut ur_native_handle_t
            ) via [hPlatform];
            fn urPlatformCreateWithNativeHandle(
                hNativePlatform: ur_native_handle_t, hAdapter: ur_adapter_handle_t,
                #[optional] pProperties: *const ur_platform_native_properties_t,
                #[out] phPlatform: *mut ur_platform_handle_t
            ) via [hAdapter];
            fn urPlatformGetApiVersion(
                hPlatform: ur_platform_handle_t, pVersion: *mut Raw<ur_api_version_t>
            ) via [hPlatform];
            fn urPlatformGetBackendOption(
                hPlatform: ur_platform_handle_t, pFrontendOption: *const c_char, ppPlatformOption: *mut *const c_char
            ) via [hPlatform];
            fn urContextCreate(
                DeviceCount: u32 | #[list] phDevices: *const ur_device_handle_t,
                #[optional] pProperties: *const ur_context_properties_t, #[out] phContext: *mut ur_context_handle_t
            ) via [DeviceCount, phDevices];
            fn urContextRetain(hContext: ur_context_handle_t) via [hContext];
            fn urContextRelease(hContext: ur_context_handle_t) via [hContext];
            fn urContextGetInfo(
                hContext: ur_context_handle_t, propName: Raw<ur_context_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hContext];
            fn urContextGetNativeHandle(
                hContext: ur_context_handle_t, #[out] phNativeContext: *mut ur_native_handle_t
            ) via [hContext];
            fn urContextCreateWithNativeHandle(
                hNativeContext: ur_native_handle_t, hAdapter: ur_adapter_handle_t,
                numDevices: u32 | #[list, optional] phDevices: *const ur_device_handle_t,
                #[optional] pProperties: *const ur_context_native_properties_t,
                #[out] phContext: *mut ur_context_handle_t
            ) via [hAdapter];
            fn urContextSetExtendedDeleter(
                hContext: ur_context_handle_t,
                pfnDeleter: ur_context_extended_deleter_t | #[optional] pUserData: *mut c_void
            ) via [hContext];
            fn urEventGetInfo(
                hEvent: ur_event_handle_t, propName: Raw<ur_event_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hEvent];
            fn urEventGetProfilingInfo(
                hEvent: ur_event_handle_t, propName: Raw<ur_profiling_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hEvent];
            fn urEventWait(
                numEvents: u32 | #[list] phEventWaitList: *const ur_event_handle_t
            ) via [numEvents, phEventWaitList];
            fn urEventRetain(hEvent: ur_event_handle_t) via [hEvent];
            fn urEventRelease(hEvent: ur_event_handle_t) via [hEvent];
            fn urEventGetNativeHandle(
                hEvent: ur_event_handle_t, #[out] phNativeEvent: *mut ur_native_handle_t
            ) via [hEvent];
            fn urEventCreateWithNativeHandle(
                hNativeEvent: ur_native_handle_t, hContext: ur_context_handle_t,
                #[optional] pProperties: *const ur_event_native_properties_t, #[out] phEvent: *mut ur_event_handle_t
            ) via [hContext];
            fn urEventSetCallback(
                hEvent: ur_event_handle_t, execStatus: Raw<ur_execution_info_t>,
                pfnNotify: ur_event_callback_t | #[optional] pUserData: *mut c_void
            ) via [hEvent];
            fn urProgramCreateWithIL(
                hContext: ur_context_handle_t,
                pIL: *const c_void | length: usize,
                #[optional] pProperties: *const ur_program_properties_t, #[out] phProgram: *mut ur_program_handle_t
            ) via [hContext];
            fn urProgramCreateWithBinary(
                hContext: ur_context_handle_t,
                numDevices: u32
                    | #[list] phDevices: *mut ur_device_handle_t
                    | pLengths: *mut usize
                    | ppBinaries: *mut *const u8,
                #[optional] pProperties: *const ur_program_properties_t, #[out] phProgram: *mut ur_program_handle_t
            ) via [hContext];
            fn urProgramBuild(
                hContext: ur_context_handle_t, hProgram: ur_program_handle_t, #[optional] pOptions: *const c_char
            ) via [hContext];
            fn urProgramCompile(
                hContext: ur_context_handle_t, hProgram: ur_program_handle_t, #[optional] pOptions: *const c_char
            ) via [hContext];
            fn urProgramLink(
                hContext: ur_context_handle_t,
                count: u32 | #[list] phPrograms: *const ur_program_handle_t,
                #[optional] pOptions: *const c_char, #[out] phProgram: *mut ur_program_handle_t
            ) via [hContext];
            fn urProgramRetain(hProgram: ur_program_handle_t) via [hProgram];
            fn urProgramRelease(hProgram: ur_program_handle_t) via [hProgram];
            fn urProgramGetFunctionPointer(
                hDevice: ur_device_handle_t, hProgram: ur_program_handle_t, pFunctionName: *const c_char,
                #[out] ppFunctionPointer: *mut *mut c_void
            ) via [hDevice];
            fn urProgramGetGlobalVariablePointer(
                hDevice: ur_device_handle_t, hProgram: ur_program_handle_t, pGlobalVariableName: *const c_char,
                #[out, optional] pGlobalVariableSizeRet: *mut usize, #[out] ppGlobalVariablePointerRet: *mut *mut c_void
            ) via [hDevice];
            fn urProgramGetInfo(
                hProgram: ur_program_handle_t, propName: Raw<ur_program_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hProgram];
            fn urProgramGetBuildInfo(
                hProgram: ur_program_handle_t, hDevice: ur_device_handle_t, propName: Raw<ur_program_build_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hProgram];
            fn urProgramSetSpecializationConstants(
                hProgram: ur_program_handle_t,
                count: u32 | pSpecConstants: *const ur_specialization_constant_info_t
            ) via [hProgram];
            fn urProgramGetNativeHandle(
                hProgram: ur_program_handle_t, #[out] phNativeProgram: *mut ur_native_handle_t
            ) via [hProgram];
            fn urProgramCreateWithNativeHandle(
                hNativeProgram: ur_native_handle_t, hContext: ur_context_handle_t,
                #[optional] pProperties: *const ur_program_native_properties_t,
                #[out] phProgram: *mut ur_program_handle_t
            ) via [hContext];
            fn urProgramBuildExp(
                hProgram: ur_program_handle_t,
                numDevices: u32 | #[list] phDevices: *mut ur_device_handle_t,
                #[optional] pOptions: *const c_char
            ) via [hProgram];
            fn urProgramCompileExp(
                hProgram: ur_program_handle_t,
                numDevices: u32 | #[list] phDevices: *mut ur_device_handle_t,
                #[optional] pOptions: *const c_char
            ) via [hProgram];
            fn urProgramLinkExp(
                hContext: ur_context_handle_t,
                numDevices: u32 | #[list] phDevices: *mut ur_device_handle_t,
                count: u32 | #[list] phPrograms: *const ur_program_handle_t,
                #[optional] pOptions: *const c_char, #[out] phProgram: *mut ur_program_handle_t
            ) via [hContext];
            fn urKernelCreate(
                hProgram: ur_program_handle_t, pKernelName: *const c_char, #[out] phKernel: *mut ur_kernel_handle_t
            ) via [hProgram];
            fn urKernelGetInfo(
                hKernel: ur_kernel_handle_t, propName: Raw<ur_kernel_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hKernel];
            fn urKernelGetGroupInfo(
                hKernel: ur_kernel_handle_t, hDevice: ur_device_handle_t, propName: Raw<ur_kernel_group_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hKernel];
            fn urKernelGetSubGroupInfo(
                hKernel: ur_kernel_handle_t, hDevice: ur_device_handle_t, propName: Raw<ur_kernel_sub_group_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hKernel];
            fn urKernelRetain(hKernel: ur_kernel_handle_t) via [hKernel];
            fn urKernelRelease(hKernel: ur_kernel_handle_t) via [hKernel];
            fn urKernelGetNativeHandle(
                hKernel: ur_kernel_handle_t, #[out] phNativeKernel: *mut ur_native_handle_t
            ) via [hKernel];
            fn urKernelCreateWithNativeHandle(
                hNativeKernel: ur_native_handle_t, hContext: ur_context_handle_t,
                #[optional] hProgram: ur_program_handle_t,
                #[optional] pProperties: *const ur_kernel_native_properties_t, #[out] phKernel: *mut ur_kernel_handle_t
            ) via [hContext];
            fn urKernelGetSuggestedLocalWorkSize(
                hKernel: ur_kernel_handle_t, hQueue: ur_queue_handle_t,
                numWorkDim: u32
                    | #[dims, optional] pGlobalWorkOffset: *const usize
                    | #[dims] pGlobalWorkSize: *const usize
                    | #[dims] pSuggestedLocalWorkSize: *mut usize
            ) via [hKernel];
            fn urKernelSetArgValue(
                hKernel: ur_kernel_handle_t, argIndex: u32,
                argSize: usize
                    | #[optional] pProperties: *const ur_kernel_arg_value_properties_t
                    | pArgValue: *const c_void
            ) via [hKernel];
            fn urKernelSetArgLocal(
                hKernel: ur_kernel_handle_t, argIndex: u32, argSize: usize,
                #[optional] pProperties: *const ur_kernel_arg_local_properties_t
            ) via [hKernel];
            fn urKernelSetArgPointer(
                hKernel: ur_kernel_handle_t, argIndex: u32,
                #[optional] pProperties: *const ur_kernel_arg_pointer_properties_t, #[optional] pArgValue: *const c_void
            ) via [hKernel];
            fn urKernelSetExecInfo(
                hKernel: ur_kernel_handle_t, propName: Raw<ur_kernel_exec_info_t>,
                propSize: usize
                    | #[optional] pProperties: *const ur_kernel_exec_info_properties_t
                    | pPropValue: *const c_void
            ) via [hKernel];
            fn urKernelSetArgSampler(
                hKernel: ur_kernel_handle_t, argIndex: u32,
                #[optional] pProperties: *const ur_kernel_arg_sampler_properties_t, hArgValue: ur_sampler_handle_t
            ) via [hKernel];
            fn urKernelSetArgMemObj(
                hKernel: ur_kernel_handle_t, argIndex: u32,
                #[optional] pProperties: *const ur_kernel_arg_mem_obj_properties_t,
                #[optional] hArgValue: ur_mem_handle_t
            ) via [hKernel];
            fn urKernelSetSpecializationConstants(
                hKernel: ur_kernel_handle_t,
                count: u32 | pSpecConstants: *const ur_specialization_constant_info_t
            ) via [hKernel];
            fn urKernelSuggestMaxCooperativeGroupCount(
                hKernel: ur_kernel_handle_t, hDevice: ur_device_handle_t,
                workDim: u32 | #[dims] pLocalWorkSize: *const usize,
                dynamicSharedMemorySize: usize, #[out] pGroupCountRet: *mut u32
            ) via [hKernel];
            fn urQueueGetInfo(
                hQueue: ur_queue_handle_t, propName: Raw<ur_queue_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hQueue];
            fn urQueueCreate(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t,
                #[optional] pProperties: *const ur_queue_properties_t, #[out] phQueue: *mut ur_queue_handle_t
            ) via [hContext];
            fn urQueueRetain(hQueue: ur_queue_handle_t) via [hQueue];
            fn urQueueRelease(hQueue: ur_queue_handle_t) via [hQueue];
            fn urQueueGetNativeHandle(
                hQueue: ur_queue_handle_t, #[optional] pDesc: *mut ur_queue_native_desc_t,
                #[out] phNativeQueue: *mut ur_native_handle_t
            ) via [hQueue];
            fn urQueueCreateWithNativeHandle(
                hNativeQueue: ur_native_handle_t, hContext: ur_context_handle_t,
                #[optional] hDevice: ur_device_handle_t, #[optional] pProperties: *const ur_queue_native_properties_t,
                #[out] phQueue: *mut ur_queue_handle_t
            ) via [hContext];
            fn urQueueFinish(hQueue: ur_queue_handle_t) via [hQueue];
            fn urQueueFlush(hQueue: ur_queue_handle_t) via [hQueue];
            fn urSamplerCreate(
                hContext: ur_context_handle_t, pDesc: *const ur_sampler_desc_t,
                #[out] phSampler: *mut ur_sampler_handle_t
            ) via [hContext];
            fn urSamplerRetain(hSampler: ur_sampler_handle_t) via [hSampler];
            fn urSamplerRelease(hSampler: ur_sampler_handle_t) via [hSampler];
            fn urSamplerGetInfo(
                hSampler: ur_sampler_handle_t, propName: Raw<ur_sampler_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hSampler];
            fn urSamplerGetNativeHandle(
                hSampler: ur_sampler_handle_t, #[out] phNativeSampler: *mut ur_native_handle_t
            ) via [hSampler];
            fn urSamplerCreateWithNativeHandle(
                hNativeSampler: ur_native_handle_t, hContext: ur_context_handle_t,
                #[optional] pProperties: *const ur_sampler_native_properties_t,
                #[out] phSampler: *mut ur_sampler_handle_t
            ) via [hContext];
            fn urMemImageCreate(
                hContext: ur_context_handle_t, flags: ur_mem_flags_t, pImageFormat: *const ur_image_format_t,
                pImageDesc: *const ur_image_desc_t, #[optional] pHost: *mut c_void, #[out] phMem: *mut ur_mem_handle_t
            ) via [hContext];
            fn urMemBufferCreate(
                hContext: ur_context_handle_t, flags: ur_mem_flags_t, size: usize,
                #[optional] pProperties: *const ur_buffer_properties_t, #[out] phBuffer: *mut ur_mem_handle_t
            ) via [hContext];
            fn urMemRetain(hMem: ur_mem_handle_t) via [hMem];
            fn urMemRelease(hMem: ur_mem_handle_t) via [hMem];
            fn urMemBufferPartition(
                hBuffer: ur_mem_handle_t, flags: ur_mem_flags_t, bufferCreateType: Raw<ur_buffer_create_type_t>,
                pRegion: *const ur_buffer_region_t, #[out] phMem: *mut ur_mem_handle_t
            ) via [hBuffer];
            fn urMemGetNativeHandle(
                hMem: ur_mem_handle_t, #[optional] hDevice: ur_device_handle_t,
                #[out] phNativeMem: *mut ur_native_handle_t
            ) via [hMem];
            fn urMemBufferCreateWithNativeHandle(
                hNativeMem: ur_native_handle_t, hContext: ur_context_handle_t,
                #[optional] pProperties: *const ur_mem_native_properties_t, #[out] phMem: *mut ur_mem_handle_t
            ) via [hContext];
            fn urMemImageCreateWithNativeHandle(
                hNativeMem: ur_native_handle_t, hContext: ur_context_handle_t, pImageFormat: *const ur_image_format_t,
                pImageDesc: *const ur_image_desc_t, #[optional] pProperties: *const ur_mem_native_properties_t,
                #[out] phMem: *mut ur_mem_handle_t
            ) via [hContext];
            fn urMemGetInfo(
                hMemory: ur_mem_handle_t, propName: Raw<ur_mem_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hMemory];
            fn urMemImageGetInfo(
                hMemory: ur_mem_handle_t, propName: Raw<ur_image_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hMemory];
            fn urPhysicalMemCreate(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, size: usize,
                #[optional] pProperties: *const ur_physical_mem_properties_t,
                #[out] phPhysicalMem: *mut ur_physical_mem_handle_t
            ) via [hContext];
            fn urPhysicalMemRetain(hPhysicalMem: ur_physical_mem_handle_t) via [hPhysicalMem];
            fn urPhysicalMemRelease(hPhysicalMem: ur_physical_mem_handle_t) via [hPhysicalMem];
            fn urPhysicalMemGetInfo(
                hPhysicalMem: ur_physical_mem_handle_t, propName: Raw<ur_physical_mem_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hPhysicalMem];
            fn urEnqueueKernelLaunch(
                hQueue: ur_queue_handle_t, hKernel: ur_kernel_handle_t,
                workDim: u32
                    | #[dims, optional] pGlobalWorkOffset: *const usize
                    | #[dims] pGlobalWorkSize: *const usize
                    | #[dims, optional] pLocalWorkSize: *const usize,
                numPropsInLaunchPropList: u32 | #[optional] launchPropList: *const ur_kernel_launch_property_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueEventsWait(
                hQueue: ur_queue_handle_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueEventsWaitWithBarrier(
                hQueue: ur_queue_handle_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemBufferRead(
                hQueue: ur_queue_handle_t, hBuffer: ur_mem_handle_t, blockingRead: bool, offset: usize, size: usize,
                pDst: *mut c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemBufferWrite(
                hQueue: ur_queue_handle_t, hBuffer: ur_mem_handle_t, blockingWrite: bool, offset: usize, size: usize,
                pSrc: *const c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemBufferReadRect(
                hQueue: ur_queue_handle_t, hBuffer: ur_mem_handle_t, blockingRead: bool,
                bufferOrigin: ur_rect_offset_t
                    | hostOrigin: ur_rect_offset_t
                    | region: ur_rect_region_t
                    | bufferRowPitch: usize
                    | bufferSlicePitch: usize
                    | hostRowPitch: usize
                    | hostSlicePitch: usize,
                pDst: *mut c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemBufferWriteRect(
                hQueue: ur_queue_handle_t, hBuffer: ur_mem_handle_t, blockingWrite: bool,
                bufferOrigin: ur_rect_offset_t
                    | hostOrigin: ur_rect_offset_t
                    | region: ur_rect_region_t
                    | bufferRowPitch: usize
                    | bufferSlicePitch: usize
                    | hostRowPitch: usize
                    | hostSlicePitch: usize,
                pSrc: *mut c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemBufferCopy(
                hQueue: ur_queue_handle_t, hBufferSrc: ur_mem_handle_t, hBufferDst: ur_mem_handle_t, srcOffset: usize,
                dstOffset: usize, size: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemBufferCopyRect(
                hQueue: ur_queue_handle_t, hBufferSrc: ur_mem_handle_t, hBufferDst: ur_mem_handle_t,
                srcOrigin: ur_rect_offset_t
                    | dstOrigin: ur_rect_offset_t
                    | region: ur_rect_region_t
                    | srcRowPitch: usize
                    | srcSlicePitch: usize
                    | dstRowPitch: usize
                    | dstSlicePitch: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemBufferFill(
                hQueue: ur_queue_handle_t, hBuffer: ur_mem_handle_t,
                pPattern: *const c_void | patternSize: usize,
                offset: usize, size: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemImageRead(
                hQueue: ur_queue_handle_t, hImage: ur_mem_handle_t, blockingRead: bool, origin: ur_rect_offset_t,
                region: ur_rect_region_t, rowPitch: usize, slicePitch: usize, pDst: *mut c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemImageWrite(
                hQueue: ur_queue_handle_t, hImage: ur_mem_handle_t, blockingWrite: bool, origin: ur_rect_offset_t,
                region: ur_rect_region_t, rowPitch: usize, slicePitch: usize, pSrc: *mut c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemImageCopy(
                hQueue: ur_queue_handle_t, hImageSrc: ur_mem_handle_t, hImageDst: ur_mem_handle_t,
                srcOrigin: ur_rect_offset_t, dstOrigin: ur_rect_offset_t, region: ur_rect_region_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueMemBufferMap(
                hQueue: ur_queue_handle_t, hBuffer: ur_mem_handle_t, blockingMap: bool, mapFlags: ur_map_flags_t,
                offset: usize, size: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t,
                #[out] ppRetMap: *mut *mut c_void
            ) via [hQueue];
            fn urEnqueueMemUnmap(
                hQueue: ur_queue_handle_t, hMem: ur_mem_handle_t, pMappedPtr: *mut c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMFill(
                hQueue: ur_queue_handle_t, pMem: *mut c_void,
                patternSize: usize | pPattern: *const c_void,
                size: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMMemcpy(
                hQueue: ur_queue_handle_t, blocking: bool, pDst: *mut c_void, pSrc: *const c_void, size: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMPrefetch(
                hQueue: ur_queue_handle_t, pMem: *const c_void, size: usize, flags: ur_usm_migration_flags_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMAdvise(
                hQueue: ur_queue_handle_t, pMem: *const c_void, size: usize, advice: ur_usm_advice_flags_t,
                #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMFill2D(
                hQueue: ur_queue_handle_t, pMem: *mut c_void, pitch: usize,
                patternSize: usize | pPattern: *const c_void,
                width: usize, height: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMMemcpy2D(
                hQueue: ur_queue_handle_t, blocking: bool, pDst: *mut c_void, dstPitch: usize, pSrc: *const c_void,
                srcPitch: usize, width: usize, height: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueDeviceGlobalVariableWrite(
                hQueue: ur_queue_handle_t, hProgram: ur_program_handle_t, name: *const c_char, blockingWrite: bool,
                count: usize, offset: usize, pSrc: *const c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueDeviceGlobalVariableRead(
                hQueue: ur_queue_handle_t, hProgram: ur_program_handle_t, name: *const c_char, blockingRead: bool,
                count: usize, offset: usize, pDst: *mut c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueReadHostPipe(
                hQueue: ur_queue_handle_t, hProgram: ur_program_handle_t, pipe_symbol: *const c_char, blocking: bool,
                pDst: *mut c_void, size: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueWriteHostPipe(
                hQueue: ur_queue_handle_t, hProgram: ur_program_handle_t, pipe_symbol: *const c_char, blocking: bool,
                pSrc: *mut c_void, size: usize,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueEventsWaitWithBarrierExt(
                hQueue: ur_queue_handle_t, #[optional] pProperties: *const ur_exp_enqueue_ext_properties_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMDeviceAllocExp(
                hQueue: ur_queue_handle_t, #[optional] pPool: ur_usm_pool_handle_t, size: usize,
                #[optional] pProperties: *const ur_exp_async_usm_alloc_properties_t,
                numEventsInWaitList: u32 | #[list, optional] phEventWaitList: *const ur_event_handle_t,
                #[out] ppMem: *mut *mut c_void, #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMSharedAllocExp(
                hQueue: ur_queue_handle_t, #[optional] pPool: ur_usm_pool_handle_t, size: usize,
                #[optional] pProperties: *const ur_exp_async_usm_alloc_properties_t,
                numEventsInWaitList: u32 | #[list, optional] phEventWaitList: *const ur_event_handle_t,
                #[out] ppMem: *mut *mut c_void, #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMHostAllocExp(
                hQueue: ur_queue_handle_t, #[optional] pPool: ur_usm_pool_handle_t, size: usize,
                #[optional] pProperties: *const ur_exp_async_usm_alloc_properties_t,
                numEventsInWaitList: u32 | #[list, optional] phEventWaitList: *const ur_event_handle_t,
                #[out] ppMem: *mut *mut c_void, #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueUSMFreeExp(
                hQueue: ur_queue_handle_t, #[optional] pPool: ur_usm_pool_handle_t, pMem: *mut c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueCommandBufferExp(
                hQueue: ur_queue_handle_t, hCommandBuffer: ur_exp_command_buffer_handle_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueTimestampRecordingExp(
                hQueue: ur_queue_handle_t, blocking: bool,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urEnqueueNativeCommandExp(
                hQueue: ur_queue_handle_t,
                pfnNativeEnqueue: ur_exp_enqueue_native_command_function_t | #[optional] data: *mut c_void,
                numMemsInMemList: u32 | #[list, optional] phMemList: *const ur_mem_handle_t,
                #[optional] pProperties: *const ur_exp_enqueue_native_command_properties_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urUSMHostAlloc(
                hContext: ur_context_handle_t, #[optional] pUSMDesc: *const ur_usm_desc_t,
                #[optional] pool: ur_usm_pool_handle_t, size: usize, #[out] ppMem: *mut *mut c_void
            ) via [hContext];
            fn urUSMDeviceAlloc(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, #[optional] pUSMDesc: *const ur_usm_desc_t,
                #[optional] pool: ur_usm_pool_handle_t, size: usize, #[out] ppMem: *mut *mut c_void
            ) via [hContext];
            fn urUSMSharedAlloc(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, #[optional] pUSMDesc: *const ur_usm_desc_t,
                #[optional] pool: ur_usm_pool_handle_t, size: usize, #[out] ppMem: *mut *mut c_void
            ) via [hContext];
            fn urUSMFree(hContext: ur_context_handle_t, pMem: *mut c_void) via [hContext];
            fn urUSMGetMemAllocInfo(
                hContext: ur_context_handle_t, pMem: *const c_void, propName: Raw<ur_usm_alloc_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hContext];
            fn urUSMPoolCreate(
                hContext: ur_context_handle_t, pPoolDesc: *mut ur_usm_pool_desc_t,
                #[out] ppPool: *mut ur_usm_pool_handle_t
            ) via [hContext];
            fn urUSMPoolRetain(pPool: ur_usm_pool_handle_t) via [pPool];
            fn urUSMPoolRelease(pPool: ur_usm_pool_handle_t) via [pPool];
            fn urUSMPoolGetInfo(
                hPool: ur_usm_pool_handle_t, propName: Raw<ur_usm_pool_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hPool];
            fn urUSMPoolCreateExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, pPoolDesc: *mut ur_usm_pool_desc_t,
                #[out] pPool: *mut ur_usm_pool_handle_t
            ) via [hContext];
            fn urUSMPoolDestroyExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hPool: ur_usm_pool_handle_t
            ) via [hContext];
            fn urUSMPoolGetDefaultDevicePoolExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, #[out] pPool: *mut ur_usm_pool_handle_t
            ) via [hContext];
            fn urUSMPoolGetInfoExp(
                hPool: ur_usm_pool_handle_t, propName: Raw<ur_usm_pool_info_t>,
                #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hPool];
            fn urUSMPoolSetInfoExp(
                hPool: ur_usm_pool_handle_t, propName: Raw<ur_usm_pool_info_t>,
                pPropValue: *mut c_void | propSize: usize
            ) via [hPool];
            fn urUSMPoolSetDevicePoolExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hPool: ur_usm_pool_handle_t
            ) via [hContext];
            fn urUSMPoolGetDevicePoolExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, #[out] pPool: *mut ur_usm_pool_handle_t
            ) via [hContext];
            fn urUSMPoolTrimToExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hPool: ur_usm_pool_handle_t,
                minBytesToKeep: usize
            ) via [hContext];
            fn urUSMPitchedAllocExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, #[optional] pUSMDesc: *const ur_usm_desc_t,
                #[optional] pool: ur_usm_pool_handle_t, widthInBytes: usize, height: usize, elementSizeBytes: usize,
                #[out] ppMem: *mut *mut c_void, #[out] pResultPitch: *mut usize
            ) via [hContext];
            fn urUSMContextMemcpyExp(
                hContext: ur_context_handle_t, pDst: *mut c_void, pSrc: *const c_void, size: usize
            ) via [hContext];
            fn urUSMImportExp(hContext: ur_context_handle_t, pMem: *mut c_void, size: usize) via [hContext];
            fn urUSMReleaseExp(hContext: ur_context_handle_t, pMem: *mut c_void) via [hContext];
            fn urBindlessImagesUnsampledImageHandleDestroyExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hImage: ur_exp_image_native_handle_t
            ) via [hContext];
            fn urBindlessImagesSampledImageHandleDestroyExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hImage: ur_exp_image_native_handle_t
            ) via [hContext];
            fn urBindlessImagesImageAllocateExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, pImageFormat: *const ur_image_format_t,
                pImageDesc: *const ur_image_desc_t, phImageMem: *mut ur_exp_image_mem_native_handle_t
            ) via [hContext];
            fn urBindlessImagesImageFreeExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hImageMem: ur_exp_image_mem_native_handle_t
            ) via [hContext];
            fn urBindlessImagesUnsampledImageCreateExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hImageMem: ur_exp_image_mem_native_handle_t,
                pImageFormat: *const ur_image_format_t, pImageDesc: *const ur_image_desc_t,
                phImage: *mut ur_exp_image_native_handle_t
            ) via [hContext];
            fn urBindlessImagesSampledImageCreateExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hImageMem: ur_exp_image_mem_native_handle_t,
                pImageFormat: *const ur_image_format_t, pImageDesc: *const ur_image_desc_t,
                pSamplerDesc: *const ur_sampler_desc_t, phImage: *mut ur_exp_image_native_handle_t
            ) via [hContext];
            fn urBindlessImagesImageCopyExp(
                hQueue: ur_queue_handle_t, pSrc: *const c_void, pDst: *mut c_void,
                pSrcImageDesc: *const ur_image_desc_t, pDstImageDesc: *const ur_image_desc_t,
                pSrcImageFormat: *const ur_image_format_t, pDstImageFormat: *const ur_image_format_t,
                pCopyRegion: *mut ur_exp_image_copy_region_t, imageCopyFlags: ur_exp_image_copy_flags_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urBindlessImagesImageGetInfoExp(
                hContext: ur_context_handle_t, hImageMem: ur_exp_image_mem_native_handle_t,
                propName: Raw<ur_image_info_t>,
                #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hContext];
            fn urBindlessImagesGetImageMemoryHandleTypeSupportExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, pImageDesc: *const ur_image_desc_t,
                pImageFormat: *const ur_image_format_t, imageMemHandleType: Raw<ur_exp_image_mem_type_t>,
                pSupportedRet: *mut ur_bool_t
            ) via [hContext];
            fn urBindlessImagesGetImageUnsampledHandleSupportExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, pImageDesc: *const ur_image_desc_t,
                pImageFormat: *const ur_image_format_t, imageMemHandleType: Raw<ur_exp_image_mem_type_t>,
                pSupportedRet: *mut ur_bool_t
            ) via [hContext];
            fn urBindlessImagesGetImageSampledHandleSupportExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, pImageDesc: *const ur_image_desc_t,
                pImageFormat: *const ur_image_format_t, imageMemHandleType: Raw<ur_exp_image_mem_type_t>,
                pSupportedRet: *mut ur_bool_t
            ) via [hContext];
            fn urBindlessImagesMipmapGetLevelExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hImageMem: ur_exp_image_mem_native_handle_t,
                mipmapLevel: u32, phImageMem: *mut ur_exp_image_mem_native_handle_t
            ) via [hContext];
            fn urBindlessImagesMipmapFreeExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hMem: ur_exp_image_mem_native_handle_t
            ) via [hContext];
            fn urBindlessImagesImportExternalMemoryExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, size: usize,
                memHandleType: Raw<ur_exp_external_mem_type_t>, pExternalMemDesc: *mut ur_exp_external_mem_desc_t,
                #[out] phExternalMem: *mut ur_exp_external_mem_handle_t
            ) via [hContext];
            fn urBindlessImagesMapExternalArrayExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, pImageFormat: *const ur_image_format_t,
                pImageDesc: *const ur_image_desc_t, hExternalMem: ur_exp_external_mem_handle_t,
                phImageMem: *mut ur_exp_image_mem_native_handle_t
            ) via [hContext];
            fn urBindlessImagesMapExternalLinearMemoryExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, offset: u64, size: u64,
                hExternalMem: ur_exp_external_mem_handle_t, #[out] ppRetMem: *mut *mut c_void
            ) via [hContext];
            fn urBindlessImagesReleaseExternalMemoryExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, hExternalMem: ur_exp_external_mem_handle_t
            ) via [hContext];
            fn urBindlessImagesFreeMappedLinearMemoryExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, pMem: *mut c_void
            ) via [hContext];
            fn urBindlessImagesSupportsImportingHandleTypeExp(
                hDevice: ur_device_handle_t, memHandleType: Raw<ur_exp_external_mem_type_t>,
                pSupportedRet: *mut ur_bool_t
            ) via [hDevice];
            fn urBindlessImagesImportExternalSemaphoreExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t,
                semHandleType: Raw<ur_exp_external_semaphore_type_t>,
                pExternalSemaphoreDesc: *mut ur_exp_external_semaphore_desc_t,
                #[out] phExternalSemaphore: *mut ur_exp_external_semaphore_handle_t
            ) via [hContext];
            fn urBindlessImagesReleaseExternalSemaphoreExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t,
                hExternalSemaphore: ur_exp_external_semaphore_handle_t
            ) via [hContext];
            fn urBindlessImagesWaitExternalSemaphoreExp(
                hQueue: ur_queue_handle_t, hSemaphore: ur_exp_external_semaphore_handle_t, hasWaitValue: bool,
                waitValue: u64,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urBindlessImagesSignalExternalSemaphoreExp(
                hQueue: ur_queue_handle_t, hSemaphore: ur_exp_external_semaphore_handle_t, hasSignalValue: bool,
                signalValue: u64,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn urCommandBufferCreateExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t,
                pCommandBufferDesc: *const ur_exp_command_buffer_desc_t,
                #[out] phCommandBuffer: *mut ur_exp_command_buffer_handle_t
            ) via [hContext];
            fn urCommandBufferRetainExp(hCommandBuffer: ur_exp_command_buffer_handle_t) via [hCommandBuffer];
            fn urCommandBufferReleaseExp(hCommandBuffer: ur_exp_command_buffer_handle_t) via [hCommandBuffer];
            fn urCommandBufferFinalizeExp(hCommandBuffer: ur_exp_command_buffer_handle_t) via [hCommandBuffer];
            fn urCommandBufferAppendKernelLaunchExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, hKernel: ur_kernel_handle_t,
                workDim: u32
                    | #[dims, optional] pGlobalWorkOffset: *const usize
                    | #[dims] pGlobalWorkSize: *const usize
                    | #[dims, optional] pLocalWorkSize: *const usize,
                numKernelAlternatives: u32 | #[list, optional] phKernelAlternatives: *mut ur_kernel_handle_t,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendUSMMemcpyExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, pDst: *mut c_void, pSrc: *const c_void, size: usize,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendUSMFillExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, pMemory: *mut c_void,
                pPattern: *const c_void | patternSize: usize,
                size: usize,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendMemBufferCopyExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, hSrcMem: ur_mem_handle_t, hDstMem: ur_mem_handle_t,
                srcOffset: usize, dstOffset: usize, size: usize,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendMemBufferWriteExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, hBuffer: ur_mem_handle_t, offset: usize, size: usize,
                pSrc: *const c_void,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendMemBufferReadExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, hBuffer: ur_mem_handle_t, offset: usize, size: usize,
                pDst: *mut c_void,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendMemBufferCopyRectExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, hSrcMem: ur_mem_handle_t, hDstMem: ur_mem_handle_t,
                srcOrigin: ur_rect_offset_t
                    | dstOrigin: ur_rect_offset_t
                    | region: ur_rect_region_t
                    | srcRowPitch: usize
                    | srcSlicePitch: usize
                    | dstRowPitch: usize
                    | dstSlicePitch: usize,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendMemBufferWriteRectExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, hBuffer: ur_mem_handle_t,
                bufferOffset: ur_rect_offset_t
                    | hostOffset: ur_rect_offset_t
                    | region: ur_rect_region_t
                    | bufferRowPitch: usize
                    | bufferSlicePitch: usize
                    | hostRowPitch: usize
                    | hostSlicePitch: usize,
                pSrc: *mut c_void,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendMemBufferReadRectExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, hBuffer: ur_mem_handle_t,
                bufferOffset: ur_rect_offset_t
                    | hostOffset: ur_rect_offset_t
                    | region: ur_rect_region_t
                    | bufferRowPitch: usize
                    | bufferSlicePitch: usize
                    | hostRowPitch: usize
                    | hostSlicePitch: usize,
                pDst: *mut c_void,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendMemBufferFillExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, hBuffer: ur_mem_handle_t,
                pPattern: *const c_void | patternSize: usize,
                offset: usize, size: usize,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendUSMPrefetchExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, pMemory: *const c_void, size: usize,
                flags: ur_usm_migration_flags_t,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendUSMAdviseExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, pMemory: *const c_void, size: usize,
                advice: ur_usm_advice_flags_t,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn urCommandBufferAppendNativeCommandExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t,
                pfnNativeCommand: ur_exp_command_buffer_native_command_function_t | #[optional] pData: *mut c_void,
                #[optional] hChildCommandBuffer: ur_exp_command_buffer_handle_t,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t,
                #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
            ) via [hCommandBuffer];
            fn urCommandBufferUpdateKernelLaunchExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t,
                numKernelUpdates: u32 | pUpdateKernelLaunch: *const ur_exp_command_buffer_update_kernel_launch_desc_t
            ) via [hCommandBuffer];
            fn urCommandBufferUpdateSignalEventExp(
                hCommand: ur_exp_command_buffer_command_handle_t, #[out] phSignalEvent: *mut ur_event_handle_t
            ) via [hCommand];
            fn urCommandBufferUpdateWaitEventsExp(
                hCommand: ur_exp_command_buffer_command_handle_t,
                numEventsInWaitList: u32 | #[list, optional] phEventWaitList: *const ur_event_handle_t
            ) via [hCommand];
            fn urCommandBufferGetInfoExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, propName: Raw<ur_exp_command_buffer_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hCommandBuffer];
            fn urCommandBufferGetNativeHandleExp(
                hCommandBuffer: ur_exp_command_buffer_handle_t, #[out] phNativeCommandBuffer: *mut ur_native_handle_t
            ) via [hCommandBuffer];
            fn urMemoryExportAllocExportableMemoryExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, alignment: usize, size: usize,
                handleTypeToExport: Raw<ur_exp_external_mem_type_t>, #[out] ppMem: *mut *mut c_void
            ) via [hContext];
            fn urMemoryExportFreeExportableMemoryExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, pMem: *mut c_void
            ) via [hContext];
            fn urMemoryExportExportMemoryHandleExp(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t,
                handleTypeToExport: Raw<ur_exp_external_mem_type_t>, pMem: *mut c_void, pMemHandleRet: *mut c_void
            ) via [hContext];
            fn urUsmP2PEnablePeerAccessExp(
                commandDevice: ur_device_handle_t, peerDevice: ur_device_handle_t
            ) via [commandDevice];
            fn urUsmP2PDisablePeerAccessExp(
                commandDevice: ur_device_handle_t, peerDevice: ur_device_handle_t
            ) via [commandDevice];
            fn urUsmP2PPeerAccessGetInfoExp(
                commandDevice: ur_device_handle_t, peerDevice: ur_device_handle_t, propName: Raw<ur_exp_peer_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [commandDevice];
            fn urVirtualMemGranularityGetInfo(
                hContext: ur_context_handle_t, #[optional] hDevice: ur_device_handle_t, allocationSize: usize,
                propName: Raw<ur_virtual_mem_granularity_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hContext];
            fn urVirtualMemReserve(
                hContext: ur_context_handle_t, #[optional] pStart: *const c_void, size: usize,
                #[out] ppStart: *mut *mut c_void
            ) via [hContext];
            fn urVirtualMemFree(hContext: ur_context_handle_t, pStart: *const c_void, size: usize) via [hContext];
            fn urVirtualMemMap(
                hContext: ur_context_handle_t, pStart: *const c_void, size: usize,
                hPhysicalMem: ur_physical_mem_handle_t, offset: usize, flags: ur_virtual_mem_access_flags_t
            ) via [hContext];
            fn urVirtualMemUnmap(hContext: ur_context_handle_t, pStart: *const c_void, size: usize) via [hContext];
            fn urVirtualMemSetAccess(
                hContext: ur_context_handle_t, pStart: *const c_void, size: usize, flags: ur_virtual_mem_access_flags_t
            ) via [hContext];
            fn urVirtualMemGetInfo(
                hContext: ur_context_handle_t, pStart: *const c_void, size: usize, propName: Raw<ur_virtual_mem_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hContext];
            fn urDeviceGet(
                hPlatform: ur_platform_handle_t, DeviceType: Raw<ur_device_type_t>,
                NumEntries: u32
                    | #[out_list, optional] phDevices: *mut ur_device_handle_t
                    | #[out, optional] pNumDevices: *mut u32
            ) via [hPlatform];
            fn urDeviceGetInfo(
                hDevice: ur_device_handle_t, propName: Raw<ur_device_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hDevice];
            fn urDeviceRetain(hDevice: ur_device_handle_t) via [hDevice];
            fn urDeviceRelease(hDevice: ur_device_handle_t) via [hDevice];
            fn urDevicePartition(
                hDevice: ur_device_handle_t, pProperties: *const ur_device_partition_properties_t,
                NumDevices: u32
                    | #[out_list, optional] phSubDevices: *mut ur_device_handle_t
                    | #[out, optional] pNumDevicesRet: *mut u32
            ) via [hDevice];
            fn urDeviceSelectBinary(
                hDevice: ur_device_handle_t,
                pBinaries: *const ur_device_binary_t | NumBinaries: u32,
                #[out] pSelectedBinary: *mut u32
            ) via [hDevice];
            fn urDeviceGetNativeHandle(
                hDevice: ur_device_handle_t, #[out] phNativeDevice: *mut ur_native_handle_t
            ) via [hDevice];
            fn urDeviceCreateWithNativeHandle(
                hNativeDevice: ur_native_handle_t, hAdapter: ur_adapter_handle_t,
                #[optional] pProperties: *const ur_device_native_properties_t, #[out] phDevice: *mut ur_device_handle_t
            ) via [hAdapter];
            fn urDeviceGetGlobalTimestamps(
                hDevice: ur_device_handle_t, #[out, optional] pDeviceTimestamp: *mut u64,
                #[out, optional] pHostTimestamp: *mut u64
            ) via [hDevice];
            fn ferruleEnqueueKernelLaunchWithArgs(
                hQueue: ur_queue_handle_t, hKernel: ur_kernel_handle_t,
                workDim: u32
                    | #[dims, optional] pGlobalWorkOffset: *const usize
                    | #[dims] pGlobalWorkSize: *const usize
                    | #[dims, optional] pLocalWorkSize: *const usize,
                numArgs: u32 | #[optional] pArgs: *const ferrule_kernel_arg_t,
                numPropsInLaunchPropList: u32 | #[optional] launchPropList: *const ur_kernel_launch_property_t,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn ferruleEnqueueHostTask(
                hQueue: ur_queue_handle_t,
                pfnTask: ferrule_host_task_t | #[optional] pUserData: *mut c_void,
                numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
            ) via [hQueue];
            fn ferruleCommandBufferAppendKernelLaunchWithArgs(
                hCommandBuffer: ur_exp_command_buffer_handle_t, hKernel: ur_kernel_handle_t,
                workDim: u32
                    | #[dims, optional] pGlobalWorkOffset: *const usize
                    | #[dims] pGlobalWorkSize: *const usize
                    | #[dims, optional] pLocalWorkSize: *const usize,
                numArgs: u32 | #[optional] pArgs: *const ferrule_kernel_arg_t,
                numKernelAlternatives: u32 | #[list, optional] phKernelAlternatives: *mut ur_kernel_handle_t,
                numSyncPointsInWaitList: u32
                    | #[optional] pSyncPointWaitList: *const ur_exp_command_buffer_sync_point_t
                    | numEventsInWaitList: u32
                    | #[list, optional] phEventWaitList: *const ur_event_handle_t
                    | #[optional] pSyncPoint: *mut ur_exp_command_buffer_sync_point_t
                    | #[out, optional] phEvent: *mut ur_event_handle_t
                    | #[out, optional] phCommand: *mut ur_exp_command_buffer_command_handle_t
            ) via [hCommandBuffer];
            fn ferruleDeviceGetInfo(
                hDevice: ur_device_handle_t, propName: Raw<ferrule_device_info_t>,
                propSize: usize | #[optional] pPropValue: *mut c_void | #[out, optional] pPropSizeRet: *mut usize
            ) via [hDevice];
            fn ferruleIpcGetHandle(
                hContext: ur_context_handle_t, pMem: *const c_void, pHandle: *mut ferrule_ipc_handle_t
            ) via [hContext];
            fn ferruleIpcOpenHandle(
                hContext: ur_context_handle_t, hDevice: ur_device_handle_t, pHandle: *const ferrule_ipc_handle_t,
                #[out] ppMem: *mut *mut c_void
            ) via [hContext];
            fn ferruleIpcCloseHandle(hContext: ur_context_handle_t, pMem: *mut c_void) via [hContext];
            fn ferruleRegisterHostMemory(
                hContext: ur_context_handle_t, pHostMem: *mut c_void, size: usize, flags: ferrule_register_flags_t
            ) via [hContext];
            fn ferruleUnregisterHostMemory(hContext: ur_context_handle_t, pHostMem: *mut c_void) via [hContext];
        }
    };
}
