//! Memory and semaphores that other APIs own.

use std::ffi::{c_int, c_void};

use strum::FromRepr;

use super::common::ur_structure_type_t;
use crate::raw::{Raw, c_enums};

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_external_mem_type_t {
    UR_EXP_EXTERNAL_MEM_TYPE_OPAQUE_FD = 0,
    UR_EXP_EXTERNAL_MEM_TYPE_WIN32_NT = 1,
    UR_EXP_EXTERNAL_MEM_TYPE_WIN32_NT_DX12_RESOURCE = 2,
    UR_EXP_EXTERNAL_MEM_TYPE_DMA_BUF = 3,
    UR_EXP_EXTERNAL_MEM_TYPE_WIN32_NT_DX11_RESOURCE = 4,
    UR_EXP_EXTERNAL_MEM_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_external_semaphore_type_t {
    UR_EXP_EXTERNAL_SEMAPHORE_TYPE_OPAQUE_FD = 0,
    UR_EXP_EXTERNAL_SEMAPHORE_TYPE_WIN32_NT = 1,
    UR_EXP_EXTERNAL_SEMAPHORE_TYPE_WIN32_NT_DX12_FENCE = 2,
    UR_EXP_EXTERNAL_SEMAPHORE_TYPE_TIMELINE_FD = 3,
    UR_EXP_EXTERNAL_SEMAPHORE_TYPE_TIMELINE_WIN32_NT = 4,
    UR_EXP_EXTERNAL_SEMAPHORE_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_file_descriptor_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub fd: c_int,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_win32_handle_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub handle: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_external_mem_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_external_semaphore_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
}

c_enums!(ur_exp_external_mem_type_t, ur_exp_external_semaphore_type_t);
