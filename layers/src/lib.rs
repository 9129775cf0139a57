//! Validation and tracing, as a wrapper from one adapter table to another.

mod selection;

use std::ffi::c_void;

use ferrule_abi::*;

pub use selection::{Layers, MissingLayer};

/// Starts `layers`, and returns the table to call in place of `next`, or `None` if the set is empty.
///
/// A library wraps one table. The loader's is the one that dispatches to all its adapters, so that
/// validation sees a released handle before anything reads it.
pub fn wrap(
    _layers: Layers,
    _next: &'static ferrule_adapter_table_t,
) -> Option<&'static ferrule_adapter_table_t> {
    None
}

/// Sets the function that says where in the caller's source the current call comes from.
///
/// # Safety
/// `callback` must be callable with `user_data`, on any thread, until [`finish`].
pub unsafe fn set_code_location_callback(_callback: ur_code_location_callback_t, _user_data: *mut c_void) {}

/// Leaves a handle that the runtime keeps for itself out of the leak report.
pub fn keep_for_process(_handle: *const c_void) {}

/// Reports leaks, completes the trace and prints the summary. It also runs at exit, if it has not yet.
pub fn finish() {}
