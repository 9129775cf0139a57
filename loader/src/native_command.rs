//! Carries a native command's C++ exception back to the caller.
//!
//! The exception is caught around the caller's function, so the layers and the adapter see it return.
//! It is thrown on from the exported function, once they have finished.

#![allow(non_snake_case, reason = "these are the C names")]

use std::ffi::c_void;
use std::ptr::null_mut;

use ferrule_abi::*;
use ferrule_support::exception::{Exception, call_catching};

use crate::dispatch;
use crate::table::{self, Table};

fn front() -> &'static Table {
    table::layers().unwrap_or(&dispatch::DIRECT)
}

/// The caller's function and its data, and what it threw.
struct Command {
    function: *const (),
    data: *mut c_void,
    thrown: Option<Exception>,
}

impl Command {
    unsafe extern "C" fn on_queue(queue: ur_queue_handle_t, command: *mut c_void) {
        // SAFETY: an adapter passes our data back during the call, and the function takes these two words.
        unsafe {
            let command = &mut *command.cast::<Self>();
            command.thrown = call_catching(command.function, [queue.cast(), command.data, null_mut()]).err();
        }
    }

    unsafe extern "C" fn in_command_buffer(command: *mut c_void) {
        // SAFETY: an adapter passes our data back during the call, and the function takes its own.
        unsafe {
            let command = &mut *command.cast::<Self>();
            command.thrown = call_catching(command.function, [command.data, null_mut(), null_mut()]).err();
        }
    }

    /// # Safety
    /// Only an exported `C-unwind` function may lie between this call and the program.
    unsafe fn conclude(self, status: Status) -> Status {
        let Some(exception) = self.thrown else { return status };
        // SAFETY: as the caller promises.
        unsafe { exception.rethrow() }.report("a native command");
        UR_RESULT_ERROR_INVALID_OPERATION.into()
    }
}

/// # Safety
/// As the C API requires, and only the export of this name may call it.
#[allow(clippy::too_many_arguments, reason = "the C declaration")]
pub unsafe fn urEnqueueNativeCommandExp(
    queue: ur_queue_handle_t,
    function: ur_exp_enqueue_native_command_function_t,
    data: *mut c_void,
    buffer_count: u32,
    buffers: *const ur_mem_handle_t,
    properties: *const ur_exp_enqueue_native_command_properties_t,
    wait_count: u32,
    wait_list: *const ur_event_handle_t,
    event: *mut ur_event_handle_t,
) -> Status {
    let mut command =
        Command { function: function.map_or(std::ptr::null(), |own| own as _), data, thrown: None };
    let (table, catching) = (front(), function.and(Some(Command::on_queue as _)));
    // SAFETY: the arguments are the caller's, and `command` outlives the call.
    unsafe {
        let status = table.urEnqueueNativeCommandExp(
            queue,
            catching,
            (&raw mut command).cast(),
            buffer_count,
            buffers,
            properties,
            wait_count,
            wait_list,
            event,
        );
        // A caller that gets an exception never sees the event.
        if command.thrown.is_some() && status == UR_RESULT_SUCCESS && !event.is_null() {
            table.urEventRelease(event.replace(null_mut()));
        }
        command.conclude(status)
    }
}

/// # Safety
/// As the C API requires, and only the export of this name may call it.
pub unsafe fn urCommandBufferAppendNativeCommandExp(
    buffer: ur_exp_command_buffer_handle_t,
    function: ur_exp_command_buffer_native_command_function_t,
    data: *mut c_void,
    child: ur_exp_command_buffer_handle_t,
    wait_count: u32,
    wait_list: *const ur_exp_command_buffer_sync_point_t,
    point: *mut ur_exp_command_buffer_sync_point_t,
) -> Status {
    let mut command =
        Command { function: function.map_or(std::ptr::null(), |own| own as _), data, thrown: None };
    let catching = function.and(Some(Command::in_command_buffer as _));
    // SAFETY: the arguments are the caller's, and `command` outlives the call.
    unsafe {
        let status = front().urCommandBufferAppendNativeCommandExp(
            buffer,
            catching,
            (&raw mut command).cast(),
            child,
            wait_count,
            wait_list,
            point,
        );
        command.conclude(status)
    }
}
