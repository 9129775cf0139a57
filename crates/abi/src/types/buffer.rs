//! Buffers and their mappings.

use std::ffi::c_void;

use strum::FromRepr;

use super::common::ur_structure_type_t;
use crate::raw::{Raw, c_enums};

pub type ur_mem_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_mem_flag_t {
    UR_MEM_FLAG_READ_WRITE = 1 << 0,
    UR_MEM_FLAG_WRITE_ONLY = 1 << 1,
    UR_MEM_FLAG_READ_ONLY = 1 << 2,
    UR_MEM_FLAG_USE_HOST_POINTER = 1 << 3,
    UR_MEM_FLAG_ALLOC_HOST_POINTER = 1 << 4,
    UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER = 1 << 5,
    UR_MEM_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_MEM_FLAGS_MASK: u32 = 0xffffffc0;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_mem_info_t {
    UR_MEM_INFO_SIZE = 0,
    UR_MEM_INFO_CONTEXT = 1,
    UR_MEM_INFO_REFERENCE_COUNT = 2,
    UR_MEM_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_buffer_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub pHost: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_buffer_channel_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub channel: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_buffer_alloc_location_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub location: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_buffer_region_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub origin: usize,
    pub size: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_buffer_create_type_t {
    UR_BUFFER_CREATE_TYPE_REGION = 0,
    UR_BUFFER_CREATE_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_mem_native_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub isNativeHandleOwned: bool,
}

pub type ur_map_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_map_flag_t {
    UR_MAP_FLAG_READ = 1 << 0,
    UR_MAP_FLAG_WRITE = 1 << 1,
    UR_MAP_FLAG_WRITE_INVALIDATE_REGION = 1 << 2,
    UR_MAP_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_MAP_FLAGS_MASK: u32 = 0xfffffff8;

c_enums!(ur_mem_flag_t, ur_mem_info_t, ur_buffer_create_type_t, ur_map_flag_t);
