//! Queues.

use std::ffi::c_void;

use strum::FromRepr;

use super::common::ur_structure_type_t;
use super::handles::ur_queue_handle_t;
use crate::raw::{Raw, c_enums};

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_queue_info_t {
    UR_QUEUE_INFO_CONTEXT = 0,
    UR_QUEUE_INFO_DEVICE = 1,
    UR_QUEUE_INFO_DEVICE_DEFAULT = 2,
    UR_QUEUE_INFO_FLAGS = 3,
    UR_QUEUE_INFO_REFERENCE_COUNT = 4,
    UR_QUEUE_INFO_SIZE = 5,
    UR_QUEUE_INFO_EMPTY = 6,
    UR_QUEUE_INFO_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_queue_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_queue_flag_t {
    UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1 << 0,
    UR_QUEUE_FLAG_PROFILING_ENABLE = 1 << 1,
    UR_QUEUE_FLAG_ON_DEVICE = 1 << 2,
    UR_QUEUE_FLAG_ON_DEVICE_DEFAULT = 1 << 3,
    UR_QUEUE_FLAG_DISCARD_EVENTS = 1 << 4,
    UR_QUEUE_FLAG_PRIORITY_LOW = 1 << 5,
    UR_QUEUE_FLAG_PRIORITY_HIGH = 1 << 6,
    UR_QUEUE_FLAG_SUBMISSION_BATCHED = 1 << 7,
    UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE = 1 << 8,
    UR_QUEUE_FLAG_USE_DEFAULT_STREAM = 1 << 9,
    UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM = 1 << 10,
    UR_QUEUE_FLAG_LOW_POWER_EVENTS_SUPPORT_EXP = 1 << 11,
    UR_QUEUE_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_QUEUE_FLAGS_MASK: u32 = 0xfffff000;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_queue_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub flags: ur_queue_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_queue_index_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub computeIndex: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_queue_native_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub pNativeData: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_queue_native_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub isNativeHandleOwned: bool,
}

pub type ur_exp_enqueue_ext_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_enqueue_ext_flag_t {
    UR_EXP_ENQUEUE_EXT_FLAG_LOW_POWER_EVENTS_SUPPORT = 1 << 11,
    UR_EXP_ENQUEUE_EXT_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_EXP_ENQUEUE_EXT_FLAGS_MASK: u32 = 0xfffff7ff;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_enqueue_ext_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub flags: ur_exp_enqueue_ext_flags_t,
}

pub type ur_exp_enqueue_native_command_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_enqueue_native_command_flag_t {
    UR_EXP_ENQUEUE_NATIVE_COMMAND_FLAG_TBD = 1 << 0,
    UR_EXP_ENQUEUE_NATIVE_COMMAND_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_EXP_ENQUEUE_NATIVE_COMMAND_FLAGS_MASK: u32 = 0xfffffffe;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_enqueue_native_command_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub flags: ur_exp_enqueue_native_command_flags_t,
}

pub type ur_exp_enqueue_native_command_function_t =
    Option<unsafe extern "C" fn(hQueue: ur_queue_handle_t, pUserData: *mut c_void)>;

c_enums!(ur_queue_info_t, ur_queue_flag_t, ur_exp_enqueue_ext_flag_t, ur_exp_enqueue_native_command_flag_t);
