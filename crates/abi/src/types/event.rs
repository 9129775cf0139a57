//! Events and profiling.

use std::ffi::c_void;

use strum::FromRepr;

use super::common::ur_structure_type_t;
use super::handles::ur_event_handle_t;
use crate::raw::{Raw, c_enums};

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_command_t {
    UR_COMMAND_KERNEL_LAUNCH = 0,
    UR_COMMAND_EVENTS_WAIT = 1,
    UR_COMMAND_EVENTS_WAIT_WITH_BARRIER = 2,
    UR_COMMAND_MEM_BUFFER_READ = 3,
    UR_COMMAND_MEM_BUFFER_WRITE = 4,
    UR_COMMAND_MEM_BUFFER_READ_RECT = 5,
    UR_COMMAND_MEM_BUFFER_WRITE_RECT = 6,
    UR_COMMAND_MEM_BUFFER_COPY = 7,
    UR_COMMAND_MEM_BUFFER_COPY_RECT = 8,
    UR_COMMAND_MEM_BUFFER_FILL = 9,
    UR_COMMAND_MEM_IMAGE_READ = 10,
    UR_COMMAND_MEM_IMAGE_WRITE = 11,
    UR_COMMAND_MEM_IMAGE_COPY = 12,
    UR_COMMAND_MEM_BUFFER_MAP = 14,
    UR_COMMAND_MEM_UNMAP = 16,
    UR_COMMAND_USM_FILL = 17,
    UR_COMMAND_USM_MEMCPY = 18,
    UR_COMMAND_USM_PREFETCH = 19,
    UR_COMMAND_USM_ADVISE = 20,
    UR_COMMAND_USM_FILL_2D = 21,
    UR_COMMAND_USM_MEMCPY_2D = 22,
    UR_COMMAND_DEVICE_GLOBAL_VARIABLE_WRITE = 23,
    UR_COMMAND_DEVICE_GLOBAL_VARIABLE_READ = 24,
    UR_COMMAND_READ_HOST_PIPE = 25,
    UR_COMMAND_WRITE_HOST_PIPE = 26,
    UR_COMMAND_ENQUEUE_COMMAND_BUFFER_EXP = 0x1000,
    UR_COMMAND_EXTERNAL_SEMAPHORE_WAIT_EXP = 0x2000,
    UR_COMMAND_EXTERNAL_SEMAPHORE_SIGNAL_EXP = 0x2001,
    UR_COMMAND_TIMESTAMP_RECORDING_EXP = 0x2002,
    UR_COMMAND_ENQUEUE_NATIVE_EXP = 0x2004,
    UR_COMMAND_ENQUEUE_USM_DEVICE_ALLOC_EXP = 0x2050,
    UR_COMMAND_ENQUEUE_USM_SHARED_ALLOC_EXP = 0x2051,
    UR_COMMAND_ENQUEUE_USM_HOST_ALLOC_EXP = 0x2052,
    UR_COMMAND_ENQUEUE_USM_FREE_EXP = 0x2053,
    UR_COMMAND_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_event_status_t {
    UR_EVENT_STATUS_COMPLETE = 0,
    UR_EVENT_STATUS_RUNNING = 1,
    UR_EVENT_STATUS_SUBMITTED = 2,
    UR_EVENT_STATUS_QUEUED = 3,
    UR_EVENT_STATUS_ERROR = 4,
    UR_EVENT_STATUS_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_event_info_t {
    UR_EVENT_INFO_COMMAND_QUEUE = 0,
    UR_EVENT_INFO_CONTEXT = 1,
    UR_EVENT_INFO_COMMAND_TYPE = 2,
    UR_EVENT_INFO_COMMAND_EXECUTION_STATUS = 3,
    UR_EVENT_INFO_REFERENCE_COUNT = 4,
    UR_EVENT_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_profiling_info_t {
    UR_PROFILING_INFO_COMMAND_QUEUED = 0,
    UR_PROFILING_INFO_COMMAND_SUBMIT = 1,
    UR_PROFILING_INFO_COMMAND_START = 2,
    UR_PROFILING_INFO_COMMAND_END = 3,
    UR_PROFILING_INFO_COMMAND_COMPLETE = 4,
    UR_PROFILING_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_event_native_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub isNativeHandleOwned: bool,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_execution_info_t {
    UR_EXECUTION_INFO_COMPLETE = 0,
    UR_EXECUTION_INFO_RUNNING = 1,
    UR_EXECUTION_INFO_SUBMITTED = 2,
    UR_EXECUTION_INFO_QUEUED = 3,
    UR_EXECUTION_INFO_FORCE_UINT32 = 0x7fffffff,
}

pub type ur_event_callback_t = Option<
    unsafe extern "C" fn(
        hEvent: ur_event_handle_t,
        execStatus: Raw<ur_execution_info_t>,
        pUserData: *mut c_void,
    ),
>;

c_enums!(ur_command_t, ur_event_status_t, ur_event_info_t, ur_profiling_info_t, ur_execution_info_t);
