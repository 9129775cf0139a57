//! Kernels, their arguments and their launches.

use std::ffi::{c_int, c_void};

use strum::FromRepr;

use super::buffer::ur_mem_flags_t;
use super::common::ur_structure_type_t;
use crate::raw::{Raw, c_enums, c_unions};

pub type ur_kernel_launch_properties_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_kernel_launch_properties_flag_t {
    UR_KERNEL_LAUNCH_PROPERTIES_FLAG_COOPERATIVE = 1 << 0,
    UR_KERNEL_LAUNCH_PROPERTIES_FLAG_CLUSTER_DIMENSION = 1 << 1,
    UR_KERNEL_LAUNCH_PROPERTIES_FLAG_WORK_GROUP_MEMORY = 1 << 2,
    UR_KERNEL_LAUNCH_PROPERTIES_FLAG_OPPORTUNISTIC_QUEUE_SERIALIZE = 1 << 3,
    UR_KERNEL_LAUNCH_PROPERTIES_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_KERNEL_LAUNCH_PROPERTIES_FLAGS_MASK: u32 = 0xfffffff0;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_kernel_arg_value_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_kernel_arg_local_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_kernel_info_t {
    UR_KERNEL_INFO_FUNCTION_NAME = 0,
    UR_KERNEL_INFO_NUM_ARGS = 1,
    UR_KERNEL_INFO_REFERENCE_COUNT = 2,
    UR_KERNEL_INFO_CONTEXT = 3,
    UR_KERNEL_INFO_PROGRAM = 4,
    UR_KERNEL_INFO_ATTRIBUTES = 5,
    UR_KERNEL_INFO_NUM_REGS = 6,
    UR_KERNEL_INFO_SPILL_MEM_SIZE = 7,
    UR_KERNEL_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_kernel_group_info_t {
    UR_KERNEL_GROUP_INFO_GLOBAL_WORK_SIZE = 0,
    UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE = 1,
    UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE = 2,
    UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE = 3,
    UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE = 4,
    UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE = 5,
    UR_KERNEL_GROUP_INFO_COMPILE_MAX_WORK_GROUP_SIZE = 6,
    UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE = 7,
    UR_KERNEL_GROUP_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_kernel_sub_group_info_t {
    UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE = 0,
    UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS = 1,
    UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS = 2,
    UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL = 3,
    UR_KERNEL_SUB_GROUP_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_kernel_cache_config_t {
    UR_KERNEL_CACHE_CONFIG_DEFAULT = 0,
    UR_KERNEL_CACHE_CONFIG_LARGE_SLM = 1,
    UR_KERNEL_CACHE_CONFIG_LARGE_DATA = 2,
    UR_KERNEL_CACHE_CONFIG_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_kernel_exec_info_t {
    UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS = 0,
    UR_KERNEL_EXEC_INFO_USM_PTRS = 1,
    UR_KERNEL_EXEC_INFO_CACHE_CONFIG = 2,
    UR_KERNEL_EXEC_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_kernel_arg_pointer_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_kernel_exec_info_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_kernel_arg_sampler_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_kernel_arg_mem_obj_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub memoryAccess: ur_mem_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_kernel_native_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub isNativeHandleOwned: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_kernel_launch_property_id_t {
    UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE = 0,
    UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE = 1,
    UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION = 2,
    UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY = 3,
    UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE = 4,
    UR_KERNEL_LAUNCH_PROPERTY_ID_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub union ur_kernel_launch_property_value_t {
    pub clusterDim: [u32; 3],
    pub cooperative: c_int,
    pub workgroup_mem_size: usize,
    pub opportunistic_queue_serialize: c_int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_kernel_launch_property_t {
    pub id: Raw<ur_kernel_launch_property_id_t>,
    pub value: ur_kernel_launch_property_value_t,
}

c_enums!(
    ur_kernel_launch_properties_flag_t,
    ur_kernel_info_t,
    ur_kernel_group_info_t,
    ur_kernel_sub_group_info_t,
    ur_kernel_cache_config_t,
    ur_kernel_exec_info_t,
    ur_kernel_launch_property_id_t
);
c_unions!(ur_kernel_launch_property_value_t);
