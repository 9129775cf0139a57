//! The loader, adapters and platforms.

use std::ffi::{c_char, c_void};

use strum::FromRepr;

use super::common::ur_structure_type_t;
use crate::raw::{Raw, c_enums};

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_backend_t {
    UR_BACKEND_UNKNOWN = 0,
    UR_BACKEND_LEVEL_ZERO = 1,
    UR_BACKEND_OPENCL = 2,
    UR_BACKEND_CUDA = 3,
    UR_BACKEND_HIP = 4,
    UR_BACKEND_NATIVE_CPU = 5,
    UR_BACKEND_OFFLOAD = 0x100,
    UR_BACKEND_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_device_init_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_init_flag_t {
    UR_DEVICE_INIT_FLAG_GPU = 1 << 0,
    UR_DEVICE_INIT_FLAG_CPU = 1 << 1,
    UR_DEVICE_INIT_FLAG_FPGA = 1 << 2,
    UR_DEVICE_INIT_FLAG_MCA = 1 << 3,
    UR_DEVICE_INIT_FLAG_VPU = 1 << 4,
    UR_DEVICE_INIT_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_DEVICE_INIT_FLAGS_MASK: u32 = 0xffffffe0;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_loader_config_info_t {
    UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS = 0,
    UR_LOADER_CONFIG_INFO_REFERENCE_COUNT = 1,
    UR_LOADER_CONFIG_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_code_location_t {
    pub functionName: *const c_char,
    pub sourceFile: *const c_char,
    pub lineNumber: u32,
    pub columnNumber: u32,
}

pub type ur_code_location_callback_t =
    Option<unsafe extern "C" fn(pUserData: *mut c_void) -> ur_code_location_t>;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_adapter_info_t {
    UR_ADAPTER_INFO_BACKEND = 0,
    UR_ADAPTER_INFO_REFERENCE_COUNT = 1,
    UR_ADAPTER_INFO_VERSION = 2,
    UR_ADAPTER_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_logger_level_t {
    UR_LOGGER_LEVEL_DEBUG = 0,
    UR_LOGGER_LEVEL_INFO = 1,
    UR_LOGGER_LEVEL_WARN = 2,
    UR_LOGGER_LEVEL_ERROR = 3,
    UR_LOGGER_LEVEL_QUIET = 4,
    UR_LOGGER_LEVEL_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_logger_callback_t = Option<
    unsafe extern "C" fn(level: Raw<ur_logger_level_t>, pLoggerMsg: *const c_char, pUserData: *mut c_void),
>;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_platform_info_t {
    UR_PLATFORM_INFO_NAME = 1,
    UR_PLATFORM_INFO_VENDOR_NAME = 2,
    UR_PLATFORM_INFO_VERSION = 3,
    UR_PLATFORM_INFO_EXTENSIONS = 4,
    UR_PLATFORM_INFO_PROFILE = 5,
    UR_PLATFORM_INFO_BACKEND = 6,
    UR_PLATFORM_INFO_ADAPTER = 7,
    UR_PLATFORM_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_api_version_t {
    UR_API_VERSION_0_6 = 6,
    UR_API_VERSION_0_7 = 7,
    UR_API_VERSION_0_8 = 8,
    UR_API_VERSION_0_9 = 9,
    UR_API_VERSION_0_10 = 10,
    UR_API_VERSION_0_11 = 11,
    UR_API_VERSION_0_12 = 12,
    UR_API_VERSION_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_platform_native_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub isNativeHandleOwned: bool,
}

pub const UR_API_VERSION_CURRENT: ur_api_version_t = UR_API_VERSION_0_12;

c_enums!(
    ur_backend_t,
    ur_device_init_flag_t,
    ur_loader_config_info_t,
    ur_adapter_info_t,
    ur_logger_level_t,
    ur_platform_info_t,
    ur_api_version_t
);
