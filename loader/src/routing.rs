//! The entries of the adapter table that no single handle routes, since they may concern several adapters.
//!
//! Each `unsafe fn` here requires that its arguments are as the C API says: a handle is null or
//! live, and a pointer is null or valid for its size.

#![allow(non_snake_case, reason = "these are the C names")]

use ferrule_abi::*;

use crate::reply::{self, List, Result, require};
use crate::session;
use crate::table::table_of;

pub unsafe fn urAdapterGet(capacity: u32, adapters: *mut ur_adapter_handle_t, count: *mut u32) -> Result {
    // SAFETY: the caller's outputs.
    let list = unsafe { List::new(capacity, adapters, count) }?;
    let _call = reply::unless_forked()?;
    let session = session::current()?;
    let ready: Vec<_> = session.backends().iter().filter_map(|backend| backend.ready()).collect();
    list.answer(ready.into_iter().map(|adapter| adapter.retained()));
    Ok(())
}

/// A list of handles that has at least one, and no null one.
unsafe fn handles<'a, T>(count: u32, list: *const *mut T, if_null: ur_result_t) -> Result<&'a [*mut T]> {
    require(!list.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
    require(count > 0, UR_RESULT_ERROR_INVALID_VALUE)?;
    require(count as usize <= ferrule_support::LIST_LENGTH, UR_RESULT_ERROR_INVALID_SIZE)?;
    // SAFETY: the caller's list.
    let handles = unsafe { std::slice::from_raw_parts(list, count as usize) };
    require(!handles.iter().any(|handle| handle.is_null()), if_null).map(|()| handles)
}

pub unsafe fn urContextCreate(
    count: u32,
    list: *const ur_device_handle_t,
    properties: *const ur_context_properties_t,
    out: *mut ur_context_handle_t,
) -> Result {
    // SAFETY: the caller's devices, none of them null. The rest is passed on as it is.
    unsafe {
        let devices = handles(count, list, UR_RESULT_ERROR_INVALID_NULL_HANDLE)?;
        let table = table_of(devices[0]);
        require(devices.iter().all(|&device| table_of(device) == table), UR_RESULT_ERROR_INVALID_DEVICE)?;
        (*table).urContextCreate(count, list, properties, out).into_result()
    }
}

/// Each adapter is asked about its own events alone. A failure does not cut the wait short.
pub unsafe fn urEventWait(count: u32, list: *const ur_event_handle_t) -> Result {
    // SAFETY: the caller's events, none of them null.
    unsafe {
        let events = handles(count, list, UR_RESULT_ERROR_INVALID_EVENT)?;
        let mut result = Ok(());
        for run in events.chunk_by(|&a, &b| table_of(a) == table_of(b)) {
            result =
                result.and((*table_of(run[0])).urEventWait(run.len() as u32, run.as_ptr()).into_result());
        }
        result
    }
}
