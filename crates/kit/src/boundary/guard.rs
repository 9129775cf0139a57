//! What surrounds every call: the panic boundary, the fork check and the last error.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ferrule_abi::*;
use ferrule_support::fork::Call;
use ferrule_support::log::Level;

use super::libsycl;
use crate::{Error, Result, error};

const MESSAGE_BYTES: usize = 1024;
const LAST_ERROR: &str = "urAdapterGetLastError";

// None has a destructor, because calls still arrive after a thread's destructors have run.
thread_local! {
    static MESSAGE: RefCell<[u8; MESSAGE_BYTES]> = const { RefCell::new([0; MESSAGE_BYTES]) };
    static DRIVER_CODE: Cell<i32> = const { Cell::new(0) };
    /// The specified code of a failure that libsycl was given as `ADAPTER_SPECIFIC`, until it asks for the message.
    static WITHHELD_CODE: Cell<ur_result_t> = const { Cell::new(UR_RESULT_SUCCESS) };
}

/// Runs the body of the entry point `name`.
#[inline(always)]
pub fn guarded(name: &'static str, body: impl FnOnce() -> Result) -> Status {
    let call = Call::begin();
    if call.is_none() && name != LAST_ERROR {
        return after_fork(name);
    }
    match catch_unwind(AssertUnwindSafe(body)) {
        // libsycl takes the result of this call for the code of the failure, and would ignore a success.
        Ok(Ok(())) if name == LAST_ERROR => WITHHELD_CODE.replace(UR_RESULT_SUCCESS).into(),
        Ok(Ok(())) => Status::SUCCESS,
        Ok(Err(error)) => failed(name, error),
        Err(panic) => panicked(name, panic),
    }
}

#[cold]
#[inline(never)]
fn failed(name: &str, error: Error) -> Status {
    let (code, level) = conclude(name, &error);
    crate::log(level, format_args!("{name}: {error}"));
    note_error(&error);
    code.into()
}

/// The code that the caller gets, and the level of the message. libsycl prints warnings and nothing else.
fn conclude(name: &str, error: &Error) -> (ur_result_t, Level) {
    if let Some(report) = libsycl::report(name, error) {
        let is_withheld = report.code == UR_RESULT_ERROR_ADAPTER_SPECIFIC;
        WITHHELD_CODE.set(if is_withheld { error.code() } else { UR_RESULT_SUCCESS });
        return (report.code, if report.is_vague { Level::Warning } else { Level::Error });
    }
    // These codes say too little without the message.
    let level = match error.code() {
        UR_RESULT_ERROR_OUT_OF_RESOURCES
        | UR_RESULT_ERROR_DEVICE_LOST
        | UR_RESULT_ERROR_DEVICE_PARTITION_FAILED
        | UR_RESULT_ERROR_INVALID_DEVICE_PARTITION_COUNT
        | UR_RESULT_ERROR_INVALID_NATIVE_BINARY
        | UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE
        | UR_RESULT_ERROR_UNKNOWN => Level::Warning,
        UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION => Level::Debug,
        _ => Level::Error,
    };
    (error.code(), level)
}

#[cold]
#[inline(never)]
fn panicked(name: &str, panic: Box<dyn Any + Send>) -> Status {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    failed(name, error!(UR_RESULT_ERROR_UNKNOWN, "a bug in Ferrule: {}", text.unwrap_or("a panic")))
}

/// A forked child has none of the driver's threads, and may have inherited a held lock. So it touches
/// nothing, not even the log, and its exit handlers release nothing that the parent still uses.
#[cold]
#[inline(never)]
fn after_fork(name: &str) -> Status {
    if ["Retain", "Release", "Free", "Destroy"].iter().any(|verb| name.contains(verb)) {
        return Status::SUCCESS;
    }
    let error = error!(
        UR_RESULT_ERROR_UNINITIALIZED,
        "a device cannot be used in a process that was forked while or after its parent used one; \
         fork first, or start a new program"
    );
    note_error(&error);
    conclude(name, &error).0.into()
}

/// Makes `error` what `urAdapterGetLastError` tells this thread.
pub fn note_error(error: &Error) {
    let text = error.to_string();
    let text = &text[..text.floor_char_boundary(MESSAGE_BYTES - 1)];
    MESSAGE.with_borrow_mut(|message| {
        message[..text.len()].copy_from_slice(text.as_bytes());
        message[text.len()] = 0;
    });
    DRIVER_CODE.set(error.driver_code());
}

/// This thread's last message, valid until its next failure, and the driver's code for it.
pub fn last_error() -> (*const c_char, i32) {
    (MESSAGE.with(|message| message.as_ptr().cast_const().cast()), DRIVER_CODE.get())
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    fn message() -> String {
        MESSAGE.with_borrow(|bytes| CStr::from_bytes_until_nul(bytes).unwrap().to_str().unwrap().into())
    }

    #[test]
    fn a_panic_becomes_an_error_with_its_words() {
        assert_eq!(guarded("urTest", || panic!("index {} is out of range", 7)), UR_RESULT_ERROR_UNKNOWN);
        assert_eq!(message(), "a bug in Ferrule: index 7 is out of range");
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        note_error(&Error::driver(UR_RESULT_ERROR_UNKNOWN, 3, "é".repeat(MESSAGE_BYTES)));
        assert_eq!(message(), "é".repeat(MESSAGE_BYTES / 2 - 1));
        assert_eq!(last_error().1, 3);
    }
}
