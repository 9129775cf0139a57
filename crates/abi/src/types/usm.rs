//! Unified shared memory and its pools.

use std::ffi::c_void;

use strum::FromRepr;

use super::common::ur_structure_type_t;
use super::handles::ur_device_handle_t;
use crate::raw::{Raw, c_enums};

pub type ur_usm_host_mem_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_usm_host_mem_flag_t {
    UR_USM_HOST_MEM_FLAG_INITIAL_PLACEMENT = 1 << 0,
    UR_USM_HOST_MEM_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_USM_HOST_MEM_FLAGS_MASK: u32 = 0xfffffffe;

pub type ur_usm_device_mem_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_usm_device_mem_flag_t {
    UR_USM_DEVICE_MEM_FLAG_WRITE_COMBINED = 1 << 0,
    UR_USM_DEVICE_MEM_FLAG_INITIAL_PLACEMENT = 1 << 1,
    UR_USM_DEVICE_MEM_FLAG_DEVICE_READ_ONLY = 1 << 2,
    UR_USM_DEVICE_MEM_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_USM_DEVICE_MEM_FLAGS_MASK: u32 = 0xfffffff8;

pub type ur_usm_pool_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_usm_pool_flag_t {
    UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK = 1 << 0,
    UR_USM_POOL_FLAG_USE_NATIVE_MEMORY_POOL_EXP = 1 << 1,
    UR_USM_POOL_FLAG_READ_ONLY_EXP = 1 << 2,
    UR_USM_POOL_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_USM_POOL_FLAGS_MASK: u32 = 0xfffffff8;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_usm_type_t {
    UR_USM_TYPE_UNKNOWN = 0,
    UR_USM_TYPE_HOST = 1,
    UR_USM_TYPE_DEVICE = 2,
    UR_USM_TYPE_SHARED = 3,
    UR_USM_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_usm_alloc_info_t {
    UR_USM_ALLOC_INFO_TYPE = 0,
    UR_USM_ALLOC_INFO_BASE_PTR = 1,
    UR_USM_ALLOC_INFO_SIZE = 2,
    UR_USM_ALLOC_INFO_DEVICE = 3,
    UR_USM_ALLOC_INFO_POOL = 4,
    UR_USM_ALLOC_INFO_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_usm_advice_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_usm_advice_flag_t {
    UR_USM_ADVICE_FLAG_DEFAULT = 1 << 0,
    UR_USM_ADVICE_FLAG_SET_READ_MOSTLY = 1 << 1,
    UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY = 1 << 2,
    UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION = 1 << 3,
    UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION = 1 << 4,
    UR_USM_ADVICE_FLAG_SET_NON_ATOMIC_MOSTLY = 1 << 5,
    UR_USM_ADVICE_FLAG_CLEAR_NON_ATOMIC_MOSTLY = 1 << 6,
    UR_USM_ADVICE_FLAG_BIAS_CACHED = 1 << 7,
    UR_USM_ADVICE_FLAG_BIAS_UNCACHED = 1 << 8,
    UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_DEVICE = 1 << 9,
    UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_DEVICE = 1 << 10,
    UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_HOST = 1 << 11,
    UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_HOST = 1 << 12,
    UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST = 1 << 13,
    UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST = 1 << 14,
    UR_USM_ADVICE_FLAG_SET_NON_COHERENT_MEMORY = 1 << 15,
    UR_USM_ADVICE_FLAG_CLEAR_NON_COHERENT_MEMORY = 1 << 16,
    UR_USM_ADVICE_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_USM_ADVICE_FLAGS_MASK: u32 = 0xfffe0000;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_usm_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub hints: ur_usm_advice_flags_t,
    pub align: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_usm_host_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub flags: ur_usm_host_mem_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_usm_device_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub flags: ur_usm_device_mem_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_usm_alloc_location_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub location: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_usm_pool_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub flags: ur_usm_pool_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_usm_pool_limits_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub maxPoolableSize: usize,
    pub minDriverAllocSize: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_usm_pool_info_t {
    UR_USM_POOL_INFO_REFERENCE_COUNT = 0,
    UR_USM_POOL_INFO_CONTEXT = 1,
    UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP = 0x2050,
    UR_USM_POOL_INFO_MAXIMUM_SIZE_EXP = 0x2051,
    UR_USM_POOL_INFO_RESERVED_CURRENT_EXP = 0x2052,
    UR_USM_POOL_INFO_RESERVED_HIGH_EXP = 0x2053,
    UR_USM_POOL_INFO_USED_CURRENT_EXP = 0x2054,
    UR_USM_POOL_INFO_USED_HIGH_EXP = 0x2055,
    UR_USM_POOL_INFO_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_usm_migration_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_usm_migration_flag_t {
    UR_USM_MIGRATION_FLAG_DEFAULT = 1 << 0,
    UR_USM_MIGRATION_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_USM_MIGRATION_FLAGS_MASK: u32 = 0xfffffffe;

pub type ur_exp_async_usm_alloc_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_async_usm_alloc_flag_t {
    UR_EXP_ASYNC_USM_ALLOC_FLAG_TBD = 1 << 0,
    UR_EXP_ASYNC_USM_ALLOC_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_EXP_ASYNC_USM_ALLOC_FLAGS_MASK: u32 = 0xfffffffe;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_async_usm_alloc_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub flags: ur_exp_async_usm_alloc_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_usm_pool_buffer_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub pMem: *mut c_void,
    pub size: usize,
    pub memType: Raw<ur_usm_type_t>,
    pub device: ur_device_handle_t,
}

c_enums!(
    ur_usm_host_mem_flag_t,
    ur_usm_device_mem_flag_t,
    ur_usm_pool_flag_t,
    ur_usm_type_t,
    ur_usm_alloc_info_t,
    ur_usm_advice_flag_t,
    ur_usm_pool_info_t,
    ur_usm_migration_flag_t,
    ur_exp_async_usm_alloc_flag_t
);
