//! Validation and tracing, as a wrapper from one adapter table to another.
//!
//! No layer has code for each function. [`wrappers`] turns every call into a [`call::Call`], a row of
//! words whose roles [`entry`] reads from the one list of entry points.

mod active;
mod call;
mod entry;
mod enums;
mod next;
pub mod process;
mod selection;
pub mod summary;
mod tracing;
mod validation;
mod wrappers;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::panic::catch_unwind;
use std::time::Duration;

use ferrule_support::on_exit;

use crate::next::Table;
pub use crate::selection::{Layers, MissingLayer};
pub use crate::validation::{keep_for_process, set_code_location_callback};

/// Starts `layers`, and returns the table to call in place of `next`, or `None` if the set is empty.
///
/// A library wraps one table. The loader's is the one that dispatches to all its adapters, so that
/// validation sees a released handle before anything reads it.
pub fn wrap(layers: Layers, next: &'static Table) -> Option<&'static Table> {
    if layers == Layers::NONE || active::is_forked() {
        return None;
    }
    active::watch_for_fork();
    finish();
    next::set(next);
    tracing::start(layers);
    active::replace(layers);
    watch_compiles();
    Some(&wrappers::WRAPPERS)
}

/// Reports leaks, completes the trace and prints the summary. It also runs at exit, if it has not yet.
pub fn finish() {
    let layers = active::replace(Layers::NONE);
    let _ = catch_unwind(|| {
        tracing::finish(layers);
        if layers.leaks {
            validation::report_leaks();
        }
    });
}

/// Asks the adapters to report their compiles. A loader wraps its table before it has any, so it asks again.
pub fn watch_compiles() {
    if active::layers().times_the_device() {
        (summary::Collector::first().watch_compiles)(record_compile);
    }
}

/// Adds the compile of a kernel, which has just ended on this thread, to the summary and the trace.
pub fn note_compile(name: &str, time: Duration) {
    if let (Some(watcher), Ok(name)) = ((summary::SHARED.compile_watcher)(), CString::new(name)) {
        // SAFETY: the name is a C string.
        unsafe { watcher(name.as_ptr(), time.as_nanos() as u64) };
    }
}

/// # Safety
/// `name` must be a C string.
unsafe extern "C" fn record_compile(name: *const c_char, nanoseconds: u64) {
    // SAFETY: `note_compile` passes a C string.
    let name = process::demangled(unsafe { CStr::from_ptr(name) });
    let _ = catch_unwind(|| tracing::compiled(active::layers(), &name, nanoseconds));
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
        if next::is_set() && unsafe { on_exit(last, std::ptr::null_mut()) } != 0 {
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
