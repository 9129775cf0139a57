//! Validation and tracing, as a wrapper from one adapter table to another.
//!
//! No layer has code for each function. [`table`] turns every call into a [`Call`], a row of words
//! whose meaning [`entry`] derives from the one list of entry points, and hands it to [`intercept`].

mod call;
mod entry;
mod enums;
pub mod process;
mod selection;
pub mod summary;
mod table;
mod tracing;
mod validation;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use ferrule_abi::*;
use ferrule_support::on_exit;
use parking_lot::Mutex;

use crate::call::Call;
pub use crate::selection::{Layers, MissingLayer};
use crate::tracing::Span;
pub use crate::validation::{keep_for_process, set_code_location_callback};

type Table = ferrule_adapter_table_t;

/// The layers that are on.
static ACTIVE: Mutex<Layers> = Mutex::new(Layers::NONE);

/// A forked child has a copy of its parent's records and locks, and must touch neither.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Starts `layers`, and returns the table to call in place of `next`, or `None` if the set is empty.
///
/// A library wraps one table. The loader's is the one that dispatches to all its adapters, so that
/// validation sees a released handle before anything reads it.
pub fn wrap(layers: Layers, next: &'static Table) -> Option<&'static Table> {
    static HOOKED: Once = Once::new();
    if layers == Layers::NONE {
        return None;
    }
    HOOKED.call_once(|| {
        process::stay_loaded();
        // SAFETY: the handler only sets a flag, and this library stays loaded.
        unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
    });
    finish();
    let table = table::around(next);
    tracing::start(layers);
    if layers.times_the_device() {
        (summary::SHARED.watch_compiles)(record_compile);
    }
    *ACTIVE.lock() = layers;
    Some(table)
}

/// Reports leaks, completes the trace and prints the summary. It also runs at exit, if it has not yet.
pub fn finish() {
    if IS_FORKED.load(Relaxed) {
        return;
    }
    let layers = std::mem::take(&mut *ACTIVE.lock());
    let _ = catch_unwind(|| {
        tracing::finish(layers);
        if layers.leaks {
            validation::report_leaks();
        }
    });
}

/// Adds the compile of a kernel, which has just ended on this thread, to the summary and the trace.
pub fn note_compile(name: &str, time: Duration) {
    if let (Some(watcher), Ok(name)) = ((summary::SHARED.compile_watcher)(), CString::new(name)) {
        // SAFETY: the name is a C string.
        unsafe { watcher(name.as_ptr(), time.as_nanos() as u64) };
    }
}

unsafe extern "C" fn record_compile(name: *const c_char, nanoseconds: u64) {
    // SAFETY: `note_compile` passes a C string.
    let name = process::demangled(unsafe { CStr::from_ptr(name) });
    let _ = catch_unwind(|| tracing::compiled(active(), &name, nanoseconds));
}

fn active() -> Layers {
    if IS_FORKED.load(Relaxed) { Layers::NONE } else { *ACTIVE.lock() }
}

/// Runs one call through the layers.
///
/// # Safety
/// The call's arguments must be as the C API requires, but for the faults that validation catches.
unsafe fn intercept(call: Call) -> Status {
    let layers = active();
    // SAFETY: the caller's promise.
    let through_layers = AssertUnwindSafe(|| unsafe {
        if layers == Layers::NONE {
            return call.forward();
        }
        tracing::before(layers, &call);
        let mut span = Span::starting_now();
        let status = validation::around(layers, call, &mut |call| tracing::forward(layers, call, &mut span));
        tracing::after(layers, &call, status, &span);
        status
    });
    catch_unwind(through_layers).unwrap_or(UR_RESULT_ERROR_UNKNOWN.into())
}

extern "C" fn note_fork() {
    IS_FORKED.store(true, Relaxed);
}

/// libsycl releases its objects in its library's destructor, which may run before or after ours.
/// An exit handler that a destructor registers runs after all destructors.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn last(_: c_int, _: *mut c_void) {
        finish();
    }
    extern "C" fn destructor() {
        // SAFETY: once it has wrapped a table, this library stays loaded.
        if table::is_wrapped() && unsafe { on_exit(last, std::ptr::null_mut()) } != 0 {
            finish();
        }
    }
    destructor
};

/// The settings of this crate's fuzz targets: the same inputs on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
