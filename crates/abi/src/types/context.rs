//! Contexts.

use std::ffi::c_void;

use strum::FromRepr;

use super::common::ur_structure_type_t;
use crate::raw::{Raw, c_enums};

pub type ur_context_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_context_flag_t {
    UR_CONTEXT_FLAG_TBD = 1 << 0,
    UR_CONTEXT_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_CONTEXT_FLAGS_MASK: u32 = 0xfffffffe;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_context_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub flags: ur_context_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_context_info_t {
    UR_CONTEXT_INFO_NUM_DEVICES = 0,
    UR_CONTEXT_INFO_DEVICES = 1,
    UR_CONTEXT_INFO_REFERENCE_COUNT = 2,
    UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT = 3,
    UR_CONTEXT_INFO_USM_FILL2D_SUPPORT = 4,
    UR_CONTEXT_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_context_native_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub isNativeHandleOwned: bool,
}

pub type ur_context_extended_deleter_t = Option<unsafe extern "C" fn(pUserData: *mut c_void)>;

c_enums!(ur_context_flag_t, ur_context_info_t);
