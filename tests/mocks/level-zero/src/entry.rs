//! The C entry points: faults, raw arguments, thread rules and error texts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_char, c_void};

use level_zero_sys::*;
use mock_core::Fault;
use parking_lot::Mutex;

use crate::{DRIVER, Driver, LEDGER, Outcome, Stop, engine};

/// Turns a C argument into what a method of [`Driver`] takes. The validation layer has checked for null.
pub trait FromC<C> {
    /// # Safety
    /// A pointer must be what the specification asks for, until the call returns.
    unsafe fn from_c(argument: C) -> Self;
}

/// An array in the caller's memory, whose length is another argument.
pub struct Array<T>(*mut T);

macro_rules! from_c {
    ($($(<$t:ident>)? |$argument:ident: $c:ty| -> $rust:ty $body:block)*) => {$(
        impl$(<$t>)? FromC<$c> for $rust {
            #[allow(unused_unsafe, reason = "some conversions follow no pointer")]
            unsafe fn from_c($argument: $c) -> Self {
                // SAFETY: the caller vouches for the pointer.
                unsafe { $body }
            }
        }
    )*};
}

from_c! {
    <T> |value: T| -> T { value }
    <T> |pointer: *const T| -> &T { &*pointer }
    <T> |pointer: *mut T| -> &mut T { &mut *pointer }
    <T> |pointer: *mut T| -> Option<&mut T> { pointer.as_mut() }
    <T> |pointer: *mut T| -> Array<T> { Array(pointer) }
    <T> |pointer: *const T| -> Array<T> { Array(pointer.cast_mut()) }
    |text: *const c_char| -> &CStr { CStr::from_ptr(text) }
    |address: *const c_void| -> usize { address.expose_provenance() }
    |address: *mut c_void| -> usize { address.expose_provenance() }
    |out: *mut *mut c_void| -> &mut usize { &mut *out.cast() }
    |bytes: *const c_void| -> Array<u8> { Array(bytes.cast_mut().cast()) }
    |text: *mut c_char| -> Array<u8> { Array(text.cast()) }
}

impl<T: Copy> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn read(&self, length: usize) -> Vec<T> {
        // SAFETY: `length` is the one that the caller passed with the array.
        (0..length).map(|index| unsafe { self.0.add(index).read_unaligned() }).collect()
    }

    /// Answers in the API's two steps: the count when the caller has no room, else as many items as fit.
    pub fn reply<N>(&self, count: &mut N, items: &[T]) -> Outcome
    where
        N: Copy + TryFrom<usize> + TryInto<usize>,
    {
        let room = (*count).try_into().ok().filter(|&room| room > 0 && !self.is_null());
        let length = room.map_or(items.len(), |room| room.min(items.len()));
        if room.is_some() {
            // SAFETY: the caller has room for `count` items.
            unsafe { self.0.copy_from(items.as_ptr(), length) };
        }
        *count = N::try_from(length).ok().expect("the count fits");
        Ok(())
    }
}

/// The struct of this type in a chain.
pub fn chained<'a, T>(mut next: Next, stype: u32) -> Option<&'a mut T> {
    while next.0 != 0 {
        let link = std::ptr::with_exposed_provenance_mut::<ze_context_desc_t>(next.0);
        // SAFETY: every struct of a chain starts with `stype` and `pNext`, and `stype` gives its type.
        unsafe {
            if (*link).stype == stype {
                return Some(&mut *link.cast());
            }
            next = (*link).pNext;
        }
    }
    None
}

/// Text with its NUL, as the API counts it.
pub fn with_nul(text: &str) -> Vec<u8> {
    text.bytes().chain([0]).collect()
}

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

fn run(function: &str, mut method: impl FnMut(&mut Driver) -> Outcome) -> Outcome {
    let fault = LEDGER.call(function);
    let mut driver = DRIVER.lock();
    if fault == Some(Fault::Lost) {
        driver.lose();
    }
    engine::await_reset(&mut driver);
    // A release takes effect whatever it answers, as nobody could try it again.
    let releases = ["Destroy", "Free", "ReleaseImportedPointer"].iter().any(|end| function.ends_with(end));
    if releases {
        method(&mut driver)?;
    }
    if fault == Some(Fault::Injected) {
        let device = function.contains("AllocDevice") || function.contains("Resident");
        let code =
            if device { ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY } else { ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY };
        return Err(Stop::Refused(code, "an injected fault".into()));
    }
    if releases {
        return Ok(());
    }
    loop {
        // A query only reads the event's memory.
        if driver.lost && function != "zeEventQueryStatus" {
            return Err(Stop::Refused(ZE_RESULT_ERROR_DEVICE_LOST, "the device was reset".into()));
        }
        match method(&mut driver) {
            Err(Stop::Wait) => engine::PROGRESS.wait(&mut driver),
            outcome => return outcome,
        }
        engine::await_reset(&mut driver);
    }
}

pub fn enter(function: &str, first: usize, mut method: impl FnMut(&mut Driver) -> Outcome) -> ze_result_t {
    let _exclusive = Exclusive::take(function, first);
    // Asking for the text of an error must not replace it.
    let outcome = if function == "zeDriverGetLastErrorDescription" {
        method(&mut DRIVER.lock())
    } else {
        run(function, method)
    };
    let (code, message) = match outcome {
        Ok(()) => return ZE_RESULT_SUCCESS,
        Err(Stop::Wait) => unreachable!("`run` waits"),
        Err(Stop::Refused(code, message)) => (code, message),
        Err(Stop::Misused(code, message)) => {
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
    fn zeDriverGetLastErrorDescription(
        &mut self,
        _: ze_driver_handle_t,
        text: &mut *const c_char,
    ) -> Outcome {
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
