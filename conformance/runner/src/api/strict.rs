//! The errors that every entry point shares, found from the types and names of its parameters.

use std::ffi::c_void;
use std::ptr;

use ferrule_abi::*;

use super::codes::{
    INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP, INVALID_ENUMERATION, INVALID_EVENT_WAIT_LIST,
    INVALID_NULL_HANDLE, INVALID_NULL_POINTER, INVALID_SIZE, INVALID_VALUE,
};
use super::{Entry, Param};

/// Parameters that may be null although a case has set them: `name`, or `entry.name`.
const OPTIONAL: &[&str] = &[
    "data",
    "hChildCommandBuffer",
    "pData",
    "pDeviceTimestamp",
    "pGlobalVariableSizeRet",
    "pHostTimestamp",
    "pOptions",
    "pProperties",
    "pUSMDesc",
    "pUserData",
    "pool",
    "ferruleCommandBufferAppendKernelLaunchWithArgs.pGlobalWorkOffset",
    "ferruleCommandBufferAppendKernelLaunchWithArgs.pLocalWorkSize",
    "urCommandBufferAppendKernelLaunchExp.pGlobalWorkOffset",
    "urCommandBufferAppendKernelLaunchExp.pLocalWorkSize",
    "urKernelCreateWithNativeHandle.hProgram",
    "urKernelGetGroupInfo.hDevice",
    "urKernelSetArgMemObj.hArgValue",
    "urKernelSetArgPointer.pArgValue",
    "urMemGetNativeHandle.hDevice",
    "urQueueCreateWithNativeHandle.hDevice",
    "urVirtualMemGranularityGetInfo.hDevice",
];

const UNKNOWN_MEMBER: u32 = 0x7654_3210;
/// A flag that no set of flags has.
pub const UNKNOWN_FLAG: u32 = 1 << 30;

/// A bad value for this parameter, and the code that it must get.
fn spoilt(param: &Param) -> Option<(Vec<u8>, ur_result_t)> {
    let null = 0_usize.to_ne_bytes().to_vec();
    match param.type_name {
        name if name.starts_with('*') || param.name.starts_with("pfn") => Some((null, INVALID_NULL_POINTER)),
        name if name.ends_with("native_handle_t") => None,
        name if name.ends_with("_handle_t") => Some((null, INVALID_NULL_HANDLE)),
        name if name.ends_with("_flags_t") => {
            Some((UNKNOWN_FLAG.to_ne_bytes().to_vec(), INVALID_ENUMERATION))
        }
        name if name.starts_with("Raw") => Some((UNKNOWN_MEMBER.to_ne_bytes().to_vec(), INVALID_ENUMERATION)),
        _ => None,
    }
}

/// Exchanges a parameter's bytes with these.
fn swap(call: &mut dyn Entry, index: usize, bytes: &mut [u8]) {
    let value = call.params().swap_remove(index).value;
    assert_eq!(size_of_val(value), bytes.len());
    // SAFETY: the sizes agree, and `spoilt` picks only pointers and numbers, for which any bytes will do.
    unsafe { ptr::swap_nonoverlapping(ptr::from_mut(value).cast(), bytes.as_mut_ptr(), bytes.len()) };
}

#[track_caller]
pub fn spoil_each_argument(call: &mut (dyn Entry + 'static)) {
    let is_query = call.has("pPropValue") && call.has("pPropSizeRet");
    let mut size = 0;
    if is_query {
        *call.field::<*mut usize>("pPropSizeRet") = &raw mut size;
    }

    let entry = call.name();
    for index in 0..call.params().len() {
        let param = call.params().swap_remove(index);
        let is_optional =
            OPTIONAL.contains(&param.name) || OPTIONAL.contains(&&*format!("{entry}.{}", param.name));
        let Some((bad, code)) = spoilt(&param).filter(|_| !is_optional) else { continue };
        let mut held = bad.clone();
        swap(call, index, &mut held);
        // What the good call leaves null is optional.
        if held != bad {
            call.expect(&[code]);
        }
        swap(call, index, &mut held);
    }

    // A list with a count of zero is not tried: libsycl passes empty vectors that way.
    for (count, code) in [
        ("numEventsInWaitList", INVALID_EVENT_WAIT_LIST),
        ("numSyncPointsInWaitList", INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP),
    ] {
        if call.has(count) {
            *call.field(count) = 1_u32;
            call.expect(&[code]);
            *call.field(count) = 0_u32;
        }
    }
    if is_query {
        call.expect(&[UR_RESULT_SUCCESS]);
        *call.field::<*mut usize>("pPropSizeRet") = ptr::null_mut();
        if call.has("propSize") {
            spoil_room(call, size);
        }
    }
}

/// A size without room for the answer, and too little room.
#[track_caller]
fn spoil_room(call: &mut (dyn Entry + 'static), size: usize) {
    *call.field("propSize") = size;
    call.expect(&[INVALID_NULL_POINTER]);
    let mut room = vec![0_u64; size];
    *call.field::<*mut c_void>("pPropValue") = room.as_mut_ptr().cast();
    for too_small in [size - 1, 0] {
        *call.field("propSize") = too_small;
        // The header gives this query its own code for a size of zero, and none for any other.
        call.expect(match (call.name(), too_small) {
            ("urEventGetProfilingInfo", 0) => &[INVALID_VALUE],
            ("urEventGetProfilingInfo", _) => &[INVALID_VALUE, INVALID_SIZE],
            _ => &[INVALID_SIZE],
        });
    }
    *call.field::<*mut c_void>("pPropValue") = ptr::null_mut();
}
