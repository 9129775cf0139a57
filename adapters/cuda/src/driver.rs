//! The driver's functions that HIP lacks. The rest are in [`ferrule_stream::api`].

use std::ffi::{c_char, c_void};

use ferrule_kit::backend::Address;
use ferrule_stream::api::{RawContext, RawFunction, RawModule, RawStream};

ferrule_kit::support::driver_table! {
    pub struct Functions {
        required {
            fn cuDevicePrimaryCtxRetain(context: *mut RawContext, device: i32) -> i32;
            fn cuDevicePrimaryCtxGetState(device: i32, flags: *mut u32, is_active: *mut i32) -> i32;
            fn cuCtxGetCurrent(context: *mut RawContext) -> i32;
            fn cuCtxSetCurrent(context: RawContext) -> i32;
            fn cuMemcpyAsync(dst: Address, src: Address, size: usize, stream: RawStream) -> i32;
        }
        optional {
            fn cuCtxEnablePeerAccess(peer: RawContext, flags: u32) -> i32;
            fn cuCtxDisablePeerAccess(peer: RawContext) -> i32;
            fn cuStreamGetCtx(stream: RawStream, context: *mut RawContext) -> i32;
            fn cuLaunchKernelEx(
                config: *const LaunchConfig,
                function: RawFunction,
                parameters: *mut *mut c_void,
                extra: *mut *mut c_void,
            ) -> i32;

            fn cuLinkCreate(count: u32, options: *mut i32, values: *mut usize, link: *mut usize) -> i32
                = "cuLinkCreate_v2";
            fn cuLinkAddData(
                link: usize,
                kind: i32,
                data: *mut c_void,
                size: usize,
                name: *const c_char,
                count: u32,
                options: *mut i32,
                values: *mut usize,
            ) -> i32 = "cuLinkAddData_v2";
            fn cuLinkComplete(link: usize, image: *mut *mut c_void, size: *mut usize) -> i32;
            fn cuLinkDestroy(link: usize) -> i32;
            fn cuFuncGetModule(module: *mut RawModule, function: RawFunction) -> i32;

            // From 12.3 or 12.4 on.
            fn cuFuncGetName(name: *mut *const c_char, function: RawFunction) -> i32;
            fn cuFuncGetParamInfo(function: RawFunction, index: usize, offset: *mut usize, size: *mut usize) -> i32;
            fn cuModuleGetFunctionCount(count: *mut u32, module: RawModule) -> i32;
            fn cuModuleEnumerateFunctions(functions: *mut RawFunction, count: u32, module: RawModule) -> i32;

            // Green contexts, whole from 12.5 on.
            fn cuDeviceGetDevResource(device: i32, resource: *mut Resource, kind: i32) -> i32;
            fn cuGreenCtxGetDevResource(green: usize, resource: *mut Resource, kind: i32) -> i32;
            fn cuDevSmResourceSplitByCount(
                groups: *mut Resource,
                count: *mut u32,
                input: *const Resource,
                remainder: *mut Resource,
                flags: u32,
                least_units: u32,
            ) -> i32;
            fn cuDevResourceGenerateDesc(desc: *mut usize, resources: *mut Resource, count: u32) -> i32;
            fn cuGreenCtxCreate(green: *mut usize, desc: usize, device: i32, flags: u32) -> i32;
            fn cuGreenCtxStreamCreate(stream: *mut RawStream, green: usize, flags: u32, priority: i32) -> i32;
        }
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub groups: [u32; 3],
    pub local: [u32; 3],
    pub local_bytes: u32,
    pub stream: RawStream,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
pub struct LaunchAttribute {
    pub id: i32,
    pub padding: u32,
    pub value: [u32; 16],
}

/// `CUdevResource`, for multiprocessors.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Resource {
    pub kind: i32,
    pub internal: [u32; 23],
    pub units: u32,
    pub oversize: [u32; 11],
}

ferrule_stream::constants! {
    LAUNCH_COOPERATIVE: i32 = 2, CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    LAUNCH_CLUSTER: i32 = 4, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    FUNCTION_ANY_CLUSTER_SIZE: i32 = 14, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
    DEVICE_PCI_ID: i32 = 34, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID;
    DEVICE_CLUSTER_LAUNCH: i32 = 120, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH;

    JIT_MAX_REGISTERS: i32 = 0, CU_JIT_MAX_REGISTERS;
    JIT_INFO_LOG: i32 = 3, CU_JIT_INFO_LOG_BUFFER;
    JIT_INFO_LOG_SIZE: i32 = 4, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES;
    JIT_ERROR_LOG: i32 = 5, CU_JIT_ERROR_LOG_BUFFER;
    JIT_ERROR_LOG_SIZE: i32 = 6, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;
    INPUT_CUBIN: i32 = 0, CU_JIT_INPUT_CUBIN;
    INPUT_PTX: i32 = 1, CU_JIT_INPUT_PTX;
    INPUT_FATBIN: i32 = 2, CU_JIT_INPUT_FATBINARY;

    INVALID_RESOURCE_CONFIGURATION: i32 = 915, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION;
    RESOURCE_UNITS: i32 = 1, CU_DEV_RESOURCE_TYPE_SM;
    SPLIT_IGNORE_COSCHEDULING: u32 = 1, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING;
    GREEN_DEFAULT_STREAM: u32 = 1, CU_GREEN_CTX_DEFAULT_STREAM;
}
