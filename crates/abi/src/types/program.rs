//! Programs, their metadata and their builds.

use std::ffi::{c_char, c_void};

use strum::FromRepr;

use super::common::ur_structure_type_t;
use crate::raw::{Raw, c_enums, c_unions};

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_program_metadata_type_t {
    UR_PROGRAM_METADATA_TYPE_UINT32 = 0,
    UR_PROGRAM_METADATA_TYPE_UINT64 = 1,
    UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY = 2,
    UR_PROGRAM_METADATA_TYPE_STRING = 3,
    UR_PROGRAM_METADATA_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub union ur_program_metadata_value_t {
    pub data32: u32,
    pub data64: u64,
    pub pString: *mut c_char,
    pub pData: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_program_metadata_t {
    pub pName: *const c_char,
    pub r#type: Raw<ur_program_metadata_type_t>,
    pub size: usize,
    pub value: ur_program_metadata_value_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_program_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub count: u32,
    pub pMetadatas: *const ur_program_metadata_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_program_info_t {
    UR_PROGRAM_INFO_REFERENCE_COUNT = 0,
    UR_PROGRAM_INFO_CONTEXT = 1,
    UR_PROGRAM_INFO_NUM_DEVICES = 2,
    UR_PROGRAM_INFO_DEVICES = 3,
    UR_PROGRAM_INFO_IL = 4,
    UR_PROGRAM_INFO_BINARY_SIZES = 5,
    UR_PROGRAM_INFO_BINARIES = 6,
    UR_PROGRAM_INFO_NUM_KERNELS = 7,
    UR_PROGRAM_INFO_KERNEL_NAMES = 8,
    UR_PROGRAM_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_program_build_status_t {
    UR_PROGRAM_BUILD_STATUS_NONE = 0,
    UR_PROGRAM_BUILD_STATUS_ERROR = 1,
    UR_PROGRAM_BUILD_STATUS_SUCCESS = 2,
    UR_PROGRAM_BUILD_STATUS_IN_PROGRESS = 3,
    UR_PROGRAM_BUILD_STATUS_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_program_binary_type_t {
    UR_PROGRAM_BINARY_TYPE_NONE = 0,
    UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT = 1,
    UR_PROGRAM_BINARY_TYPE_LIBRARY = 2,
    UR_PROGRAM_BINARY_TYPE_EXECUTABLE = 3,
    UR_PROGRAM_BINARY_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_program_build_info_t {
    UR_PROGRAM_BUILD_INFO_STATUS = 0,
    UR_PROGRAM_BUILD_INFO_OPTIONS = 1,
    UR_PROGRAM_BUILD_INFO_LOG = 2,
    UR_PROGRAM_BUILD_INFO_BINARY_TYPE = 3,
    UR_PROGRAM_BUILD_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_specialization_constant_info_t {
    pub id: u32,
    pub size: usize,
    pub pValue: *const c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_program_native_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub isNativeHandleOwned: bool,
}

c_enums!(
    ur_program_metadata_type_t,
    ur_program_info_t,
    ur_program_build_status_t,
    ur_program_binary_type_t,
    ur_program_build_info_t
);
c_unions!(ur_program_metadata_value_t);
