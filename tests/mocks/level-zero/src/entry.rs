//! The C entry points, with injected faults, the rules for threads, and the text of the last error.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_char, c_void};

use level_zero_sys::*;
use mock_core::Fault;
use parking_lot::Mutex;

use crate::config::CONFIG;
use crate::failure::{CallResult, Failure, accept_if};
use crate::ffi::{Array, FromC};
use crate::{DRIVER, Driver, LEDGER, scheduler};

/// The last error of each thread. Calls come after thread-local values are gone.
static LAST_ERRORS: Mutex<BTreeMap<libc::pthread_t, CString>> = Mutex::new(BTreeMap::new());

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Marks a handle that one thread at a time may use.
struct Exclusive(usize);

static EXCLUSIVE: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

impl Exclusive {
    fn take(function: &str, handle: usize) -> Option<Self> {
        if !["zeCommandListAppend", "zeKernelSet", "zeEventCreate"]
            .iter()
            .any(|kind| function.starts_with(kind))
        {
            return None;
        }
        let alone = EXCLUSIVE.lock().insert(handle);
        if !alone {
            LEDGER.violation(format_args!("{function}: two threads use {handle:#x} at once"));
        }
        alone.then(|| Self(handle))
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        EXCLUSIVE.lock().remove(&self.0);
    }
}

fn run(function: &str, mut method: impl FnMut(&mut Driver) -> CallResult) -> CallResult {
    let fault = LEDGER.call(function);
    let mut driver = DRIVER.lock();
    if fault == Some(Fault::Lost) {
        driver.lose();
    }
    scheduler::await_reset(&mut driver);
    // A release takes effect whatever it answers, as nobody could try it again.
    let releases = ["Destroy", "Free", "ReleaseImportedPointer"].iter().any(|end| function.ends_with(end));
    if releases {
        method(&mut driver)?;
    }
    if fault == Some(Fault::Injected) {
        let device = function.contains("AllocDevice") || function.contains("Resident");
        let code =
            if device { ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY } else { ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY };
        return Err(Failure::Refused(code, "an injected fault".into()));
    }
    if releases {
        return Ok(());
    }
    loop {
        // A query only reads the event's memory.
        if driver.lost && function != "zeEventQueryStatus" {
            return Err(Failure::Refused(ZE_RESULT_ERROR_DEVICE_LOST, "the device was reset".into()));
        }
        match method(&mut driver) {
            Err(Failure::Wait) => scheduler::PROGRESS.wait(&mut driver),
            outcome => return outcome,
        }
        scheduler::await_reset(&mut driver);
    }
}

pub fn enter(function: &str, first: usize, mut method: impl FnMut(&mut Driver) -> CallResult) -> ze_result_t {
    let _exclusive = Exclusive::take(function, first);
    // Asking for the text of an error must not replace it.
    let outcome = if function == "zeDriverGetLastErrorDescription" {
        method(&mut DRIVER.lock())
    } else {
        run(function, method)
    };
    let (code, message) = match outcome {
        Ok(()) => return ZE_RESULT_SUCCESS,
        Err(Failure::Wait) => unreachable!("`run` waits"),
        Err(Failure::Refused(code, message)) => (code, message),
        Err(Failure::Misused(code, message)) => {
            LEDGER.violation(format_args!("{function}: {message}"));
            (code, message)
        }
    };
    if code != ZE_RESULT_NOT_READY {
        LAST_ERRORS.lock().insert(this_thread(), CString::new(message).unwrap_or_default());
    }
    code
}

impl Driver {
    /// The size leaves out the NUL, and no NUL is written.
    unsafe fn zeIntelGetDriverVersionString(
        &mut self,
        _: ze_driver_handle_t,
        out: Array<u8>,
        size: &mut usize,
    ) -> CallResult {
        out.reply(size, format!("1.{}.{}", CONFIG.version & 0xffff, CONFIG.build).as_bytes())
    }

    fn zeDriverGetExtensionFunctionAddress(
        &mut self,
        _: ze_driver_handle_t,
        name: &CStr,
        function: &mut usize,
    ) -> CallResult {
        *function = match name.to_bytes() {
            b"zexDriverImportExternalPointer" => zexDriverImportExternalPointer as *const () as usize,
            b"zexDriverReleaseImportedPointer" => zexDriverReleaseImportedPointer as *const () as usize,
            b"zeIntelGetDriverVersionString" if CONFIG.since(6) => {
                zeIntelGetDriverVersionString as *const () as usize
            }
            _ => 0,
        };
        accept_if!(*function != 0, ZE_RESULT_ERROR_INVALID_ARGUMENT, "no function {name:?}");
        Ok(())
    }

    fn zeDriverGetLastErrorDescription(
        &mut self,
        _: ze_driver_handle_t,
        text: &mut *const c_char,
    ) -> CallResult {
        *text = LAST_ERRORS.lock().entry(this_thread()).or_default().as_ptr();
        Ok(())
    }
}

macro_rules! entry_points {
    ({ $($group:ident { $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty;)* })* }) => {$($(
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            enter(stringify!($name), entry_points!(@first $($argument)*), |driver| {
                // SAFETY: the caller follows the specification.
                unsafe { driver.$name($(FromC::from_c($argument)),*) }
            })
        }
    )*)*};
    (@first $first:ident $($rest:ident)*) => {
        // SAFETY: no argument is smaller than a `u32`, and handles fit in one.
        unsafe { std::mem::transmute_copy::<_, u32>(&$first) as usize }
    };
}

ze_functions!(entry_points {});

entry_points!({
    by_name {
        fn zeIntelGetDriverVersionString(driver: ze_driver_handle_t, text: *mut c_char, size: *mut usize) -> u32;
        fn zexDriverImportExternalPointer(driver: ze_driver_handle_t, at: *mut c_void, size: usize) -> u32;
        fn zexDriverReleaseImportedPointer(driver: ze_driver_handle_t, at: *mut c_void) -> u32;
    }
    // Programs make their own objects with these, to hand them to the adapter.
    for_programs {
        fn zeCommandQueueCreate(
            context: ze_context_handle_t, device: ze_device_handle_t, desc: *const ze_command_queue_desc_t,
            queue: *mut ze_command_queue_handle_t,
        ) -> u32;
    }
});
