//! The types and values of oneAPI 2026 that translations read, under their C names.

#![allow(non_camel_case_types, non_snake_case, reason = "these are the C names")]

use std::ffi::c_void;

pub const UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY: u32 = 40;
pub const UR_STRUCTURE_TYPE_KERNEL_LAUNCH_WORKGROUP_PROPERTY: u32 = 41;
pub const UR_KERNEL_LAUNCH_FLAG_COOPERATIVE: u32 = 1 << 0;
pub const UR_KERNEL_LAUNCH_FLAG_OPPORTUNISTIC_QUEUE_SERIALIZE: u32 = 1 << 1;
pub const UR_KERNEL_LAUNCH_FLAGS_MASK: u32 = 0xffff_fffc;
pub const UR_USM_MIGRATION_FLAG_DEVICE_TO_HOST: u32 = 1 << 1;
pub const UR_DEVICE_TYPE_CUSTOM: u32 = 8;

/// The head of a launch's chain of properties.
#[repr(C)]
#[derive(Default)]
pub struct ur_kernel_launch_ext_properties_t {
    pub stype: u32,
    pub pNext: *mut c_void,
    pub flags: u32,
}

#[repr(C)]
#[derive(Default)]
pub struct ur_kernel_launch_cluster_property_t {
    pub stype: u32,
    pub pNext: *mut c_void,
    pub clusterDim: [u32; 3],
}

#[repr(C)]
#[derive(Default)]
pub struct ur_kernel_launch_workgroup_property_t {
    pub stype: u32,
    pub pNext: *mut c_void,
    pub workgroup_mem_size: usize,
}

/// Its flags are those of `ferruleRegisterHostMemory`.
#[repr(C)]
#[derive(Default)]
pub struct ur_exp_usm_host_alloc_register_properties_t {
    pub stype: u32,
    pub pNext: *mut c_void,
    pub flags: u32,
}
