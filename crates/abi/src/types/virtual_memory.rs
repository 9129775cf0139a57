//! Address ranges and the physical memory behind them.

use std::ffi::c_void;

use strum::FromRepr;

use super::common::ur_structure_type_t;
use crate::raw::{Raw, c_enums};

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_virtual_mem_granularity_info_t {
    UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM = 0x30100,
    UR_VIRTUAL_MEM_GRANULARITY_INFO_RECOMMENDED = 0x30101,
    UR_VIRTUAL_MEM_GRANULARITY_INFO_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_virtual_mem_access_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_virtual_mem_access_flag_t {
    UR_VIRTUAL_MEM_ACCESS_FLAG_NONE = 1 << 0,
    UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE = 1 << 1,
    UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY = 1 << 2,
    UR_VIRTUAL_MEM_ACCESS_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_VIRTUAL_MEM_ACCESS_FLAGS_MASK: u32 = 0xfffffff8;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_virtual_mem_info_t {
    UR_VIRTUAL_MEM_INFO_ACCESS_MODE = 0,
    UR_VIRTUAL_MEM_INFO_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_physical_mem_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_physical_mem_flag_t {
    UR_PHYSICAL_MEM_FLAG_TBD = 1 << 0,
    UR_PHYSICAL_MEM_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_PHYSICAL_MEM_FLAGS_MASK: u32 = 0xfffffffe;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_physical_mem_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub flags: ur_physical_mem_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_physical_mem_info_t {
    UR_PHYSICAL_MEM_INFO_CONTEXT = 0,
    UR_PHYSICAL_MEM_INFO_DEVICE = 1,
    UR_PHYSICAL_MEM_INFO_SIZE = 2,
    UR_PHYSICAL_MEM_INFO_PROPERTIES = 3,
    UR_PHYSICAL_MEM_INFO_REFERENCE_COUNT = 4,
    UR_PHYSICAL_MEM_INFO_FORCE_UINT32 = 0x7fffffff,
}

c_enums!(
    ur_virtual_mem_granularity_info_t,
    ur_virtual_mem_access_flag_t,
    ur_virtual_mem_info_t,
    ur_physical_mem_flag_t,
    ur_physical_mem_info_t
);
