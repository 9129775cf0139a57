//! Devices, their capabilities and their partitions.

use std::ffi::{CStr, c_char, c_void};

use strum::FromRepr;

use super::common::ur_structure_type_t;
use crate::raw::{Raw, c_enums, c_unions};

pub const UR_DEVICE_BINARY_TARGET_UNKNOWN: &CStr = c"<unknown>";
pub const UR_DEVICE_BINARY_TARGET_SPIRV32: &CStr = c"spir";
pub const UR_DEVICE_BINARY_TARGET_SPIRV64: &CStr = c"spir64";
pub const UR_DEVICE_BINARY_TARGET_SPIRV64_X86_64: &CStr = c"spir64_x86_64";
pub const UR_DEVICE_BINARY_TARGET_SPIRV64_GEN: &CStr = c"spir64_gen";
pub const UR_DEVICE_BINARY_TARGET_SPIRV64_FPGA: &CStr = c"spir64_fpga";
pub const UR_DEVICE_BINARY_TARGET_NVPTX64: &CStr = c"nvptx64";
pub const UR_DEVICE_BINARY_TARGET_AMDGCN: &CStr = c"amdgcn";
pub const UR_DEVICE_BINARY_TARGET_NATIVE_CPU: &CStr = c"native_cpu";

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_device_binary_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub pDeviceTargetSpec: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_type_t {
    UR_DEVICE_TYPE_DEFAULT = 1,
    UR_DEVICE_TYPE_ALL = 2,
    UR_DEVICE_TYPE_GPU = 3,
    UR_DEVICE_TYPE_CPU = 4,
    UR_DEVICE_TYPE_FPGA = 5,
    UR_DEVICE_TYPE_MCA = 6,
    UR_DEVICE_TYPE_VPU = 7,
    UR_DEVICE_TYPE_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_device_affinity_domain_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_affinity_domain_flag_t {
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA = 1 << 0,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_L4_CACHE = 1 << 1,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_L3_CACHE = 1 << 2,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_L2_CACHE = 1 << 3,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_L1_CACHE = 1 << 4,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE = 1 << 5,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_DEVICE_AFFINITY_DOMAIN_FLAGS_MASK: u32 = 0xffffffc0;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_partition_t {
    UR_DEVICE_PARTITION_EQUALLY = 0x1086,
    UR_DEVICE_PARTITION_BY_COUNTS = 0x1087,
    UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN = 0x1088,
    UR_DEVICE_PARTITION_BY_CSLICE = 0x1089,
    UR_DEVICE_PARTITION_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub union ur_device_partition_value_t {
    pub equally: u32,
    pub count: u32,
    pub affinity_domain: ur_device_affinity_domain_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_device_partition_property_t {
    pub r#type: Raw<ur_device_partition_t>,
    pub value: ur_device_partition_value_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_device_partition_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub pProperties: *const ur_device_partition_property_t,
    pub PropCount: usize,
}

pub type ur_device_fp_capability_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_fp_capability_flag_t {
    UR_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 0,
    UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST = 1 << 1,
    UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO = 1 << 2,
    UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF = 1 << 3,
    UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN = 1 << 4,
    UR_DEVICE_FP_CAPABILITY_FLAG_DENORM = 1 << 5,
    UR_DEVICE_FP_CAPABILITY_FLAG_FMA = 1 << 6,
    UR_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT = 1 << 7,
    UR_DEVICE_FP_CAPABILITY_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_DEVICE_FP_CAPABILITY_FLAGS_MASK: u32 = 0xffffff00;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_mem_cache_type_t {
    UR_DEVICE_MEM_CACHE_TYPE_NONE = 0,
    UR_DEVICE_MEM_CACHE_TYPE_READ_ONLY_CACHE = 1,
    UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE = 2,
    UR_DEVICE_MEM_CACHE_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_local_mem_type_t {
    UR_DEVICE_LOCAL_MEM_TYPE_NONE = 0,
    UR_DEVICE_LOCAL_MEM_TYPE_LOCAL = 1,
    UR_DEVICE_LOCAL_MEM_TYPE_GLOBAL = 2,
    UR_DEVICE_LOCAL_MEM_TYPE_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_device_exec_capability_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_exec_capability_flag_t {
    UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL = 1 << 0,
    UR_DEVICE_EXEC_CAPABILITY_FLAG_NATIVE_KERNEL = 1 << 1,
    UR_DEVICE_EXEC_CAPABILITY_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_DEVICE_EXEC_CAPABILITY_FLAGS_MASK: u32 = 0xfffffffc;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_device_native_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub isNativeHandleOwned: bool,
}

pub type ur_memory_order_capability_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_memory_order_capability_flag_t {
    UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED = 1 << 0,
    UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE = 1 << 1,
    UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE = 1 << 2,
    UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL = 1 << 3,
    UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST = 1 << 4,
    UR_MEMORY_ORDER_CAPABILITY_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_MEMORY_ORDER_CAPABILITY_FLAGS_MASK: u32 = 0xffffffe0;

pub type ur_memory_scope_capability_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_memory_scope_capability_flag_t {
    UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM = 1 << 0,
    UR_MEMORY_SCOPE_CAPABILITY_FLAG_SUB_GROUP = 1 << 1,
    UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP = 1 << 2,
    UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE = 1 << 3,
    UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM = 1 << 4,
    UR_MEMORY_SCOPE_CAPABILITY_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_MEMORY_SCOPE_CAPABILITY_FLAGS_MASK: u32 = 0xffffffe0;

pub type ur_device_usm_access_capability_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_usm_access_capability_flag_t {
    UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS = 1 << 0,
    UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS = 1 << 1,
    UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS = 1 << 2,
    UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS = 1 << 3,
    UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_DEVICE_USM_ACCESS_CAPABILITY_FLAGS_MASK: u32 = 0xfffffff0;

pub type ur_device_throttle_reasons_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_device_throttle_reasons_flag_t {
    UR_DEVICE_THROTTLE_REASONS_FLAG_POWER_CAP = 1 << 0,
    UR_DEVICE_THROTTLE_REASONS_FLAG_CURRENT_LIMIT = 1 << 1,
    UR_DEVICE_THROTTLE_REASONS_FLAG_THERMAL_LIMIT = 1 << 2,
    UR_DEVICE_THROTTLE_REASONS_FLAG_PSU_ALERT = 1 << 3,
    UR_DEVICE_THROTTLE_REASONS_FLAG_SW_RANGE = 1 << 4,
    UR_DEVICE_THROTTLE_REASONS_FLAG_HW_RANGE = 1 << 5,
    UR_DEVICE_THROTTLE_REASONS_FLAG_OTHER = 1 << 6,
    UR_DEVICE_THROTTLE_REASONS_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_DEVICE_THROTTLE_REASONS_FLAGS_MASK: u32 = 0xffffff80;

pub type ur_exp_device_2d_block_array_capability_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_device_2d_block_array_capability_flag_t {
    UR_EXP_DEVICE_2D_BLOCK_ARRAY_CAPABILITY_FLAG_LOAD = 1 << 0,
    UR_EXP_DEVICE_2D_BLOCK_ARRAY_CAPABILITY_FLAG_STORE = 1 << 1,
    UR_EXP_DEVICE_2D_BLOCK_ARRAY_CAPABILITY_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_EXP_DEVICE_2D_BLOCK_ARRAY_CAPABILITY_FLAGS_MASK: u32 = 0xfffffffc;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_peer_info_t {
    UR_EXP_PEER_INFO_UR_PEER_ACCESS_SUPPORT = 0,
    UR_EXP_PEER_INFO_UR_PEER_ATOMICS_SUPPORT = 1,
    UR_EXP_PEER_INFO_FORCE_UINT32 = 0x7fffffff,
}

c_enums!(
    ur_device_type_t,
    ur_device_affinity_domain_flag_t,
    ur_device_partition_t,
    ur_device_fp_capability_flag_t,
    ur_device_mem_cache_type_t,
    ur_device_local_mem_type_t,
    ur_device_exec_capability_flag_t,
    ur_memory_order_capability_flag_t,
    ur_memory_scope_capability_flag_t,
    ur_device_usm_access_capability_flag_t,
    ur_device_throttle_reasons_flag_t,
    ur_exp_device_2d_block_array_capability_flag_t,
    ur_exp_peer_info_t
);
c_unions!(ur_device_partition_value_t);
