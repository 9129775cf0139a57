//! The caller's functions, each bound to its user data.

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};

use ferrule_abi::*;
use ferrule_support::exception::call_catching;
use ferrule_support::log::{Level, Log};

use super::from_raw::{FromRaw, Names};
use super::values::null_pointer;
use crate::backend::{Address, Backend, HostTask};
use crate::model::{Event, Handle, Queue};
use crate::{Error, Result};

impl FromRaw<(Option<unsafe extern "C" fn(*mut c_void)>, *mut c_void)> for HostTask {
    unsafe fn from_raw(
        raw: (Option<unsafe extern "C" fn(*mut c_void)>, *mut c_void),
        names: Names,
    ) -> Result<Self> {
        Ok(Self { function: raw.0.ok_or_else(|| null_pointer(names))?, data: Address::of(raw.1) })
    }
}

pub struct EventCallback(
    unsafe extern "C" fn(ur_event_handle_t, Raw<ur_execution_info_t>, *mut c_void),
    Address,
);

impl FromRaw<(ur_event_callback_t, *mut c_void)> for EventCallback {
    unsafe fn from_raw((function, data): (ur_event_callback_t, *mut c_void), names: Names) -> Result<Self> {
        Ok(Self(function.ok_or_else(|| null_pointer(names))?, Address::of(data)))
    }
}

impl EventCallback {
    pub fn call<B: Backend>(self, event: &Handle<Event<B>>, state: ur_execution_info_t) {
        let words = [event.as_raw().cast(), without_provenance_mut(state as usize), self.1.as_ptr()];
        // SAFETY: the caller gave this function to be called once with the event and this data.
        unsafe { call_catching(self.0 as _, words) }
            .unwrap_or_else(|thrown| thrown.report("an event callback"))
    }
}

pub struct NativeCommand(unsafe extern "C" fn(ur_queue_handle_t, *mut c_void), Address);

impl FromRaw<(ur_exp_enqueue_native_command_function_t, *mut c_void)> for NativeCommand {
    unsafe fn from_raw(
        raw: (ur_exp_enqueue_native_command_function_t, *mut c_void),
        names: Names,
    ) -> Result<Self> {
        Ok(Self(raw.0.ok_or_else(|| null_pointer(names))?, Address::of(raw.1)))
    }
}

impl NativeCommand {
    pub fn call<B: Backend>(&self, queue: &Handle<Queue<B>>) -> Result {
        // SAFETY: the caller gave this function to be called once with the queue and this data.
        unsafe { call_catching(self.0 as _, [queue.as_raw().cast(), self.1.as_ptr(), null_mut()]) }
            .map_err(Error::thrown)
    }
}

pub struct Logger(ur_logger_callback_t, Address);

impl FromRaw<(ur_logger_callback_t, *mut c_void)> for Logger {
    unsafe fn from_raw((function, data): (ur_logger_callback_t, *mut c_void), names: Names) -> Result<Self> {
        Ok(Self(Some(function.ok_or_else(|| null_pointer(names))?), Address::of(data)))
    }
}

impl Logger {
    pub fn listen_to(self, log: &Log, level: Level) {
        // SAFETY: the caller gave this function to be called with messages and this data from now on.
        unsafe { log.set_callback(self.0, self.1.as_ptr(), level) }
    }
}
