//! The device queries that later releases have added.

use std::ffi::c_void;

use ferrule_abi::*;
use ferrule_releases::{Answer, DeviceQuery};
use ferrule_support::query;

use crate::session;

/// `urDeviceGetInfo`, with the numbers of the session's release.
///
/// # Safety
/// The arguments must be as that function requires.
pub unsafe extern "C" fn get(
    device: ur_device_handle_t,
    number: u32,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Status {
    session::with(|&session::Session { api, release, .. }| {
        // SAFETY: the caller's device, and outputs that are the caller's or `query`'s.
        let ask =
            |name| move |room, value, size| unsafe { api.urDeviceGetInfo(device, name, room, value, size) };
        let Some(&DeviceQuery(_, _, answer)) = release.device_query(number) else {
            return ask(Raw::new(number))(room, value, size);
        };
        // SAFETY: the caller's outputs.
        let reply = |bytes: &[u8]| unsafe { reply(bytes, room, value, size) };
        let answered = || match answer {
            Answer::False => reply(&[0]),
            Answer::Unsupported => Err(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION.into()),
            Answer::SameAs(name) => ask(name.into())(room, value, size).into_result(),
            Answer::Ferrule(name) => {
                // SAFETY: the caller's arguments.
                unsafe { api.ferruleDeviceGetInfo(device, name.into(), room, value, size) }.into_result()
            }
            Answer::IsIntegratedGpu => {
                let kind: Raw<ur_device_type_t> = query::value(ask(UR_DEVICE_INFO_TYPE.into()))?;
                let unified: ur_bool_t = query::value(ask(UR_DEVICE_INFO_HOST_UNIFIED_MEMORY.into()))?;
                reply(&[u8::from(kind == UR_DEVICE_TYPE_GPU && unified != 0)])
            }
            // Any number of groups up to the first dimension's limit can be launched.
            Answer::MaxWorkGroups => {
                let [limit, _, _]: [usize; 3] = query::value(ask(UR_DEVICE_INFO_MAX_WORK_GROUPS_3D.into()))?;
                reply(&limit.to_ne_bytes())
            }
        };
        answered().err().unwrap_or(Status::SUCCESS)
    })
}

/// # Safety
/// `value` must be null or have `room` bytes, and `size` must be null or valid for writes.
unsafe fn reply(bytes: &[u8], room: usize, value: *mut c_void, size: *mut usize) -> Result<(), Status> {
    if value.is_null() && size.is_null() {
        return Err(UR_RESULT_ERROR_INVALID_NULL_POINTER.into());
    }
    if !value.is_null() && room < bytes.len() {
        return Err(UR_RESULT_ERROR_INVALID_SIZE.into());
    }
    // SAFETY: the caller's promise, and the checks above.
    unsafe {
        if !value.is_null() {
            value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        if let Some(size) = size.as_mut() {
            *size = bytes.len();
        }
    }
    Ok(())
}
