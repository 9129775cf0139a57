//! What the loader, the layers, the adapters and the tools all need from the host process.

pub mod adapter_search;
pub mod backend;
pub mod checker;
pub mod choice;
pub mod env;
pub mod exception;
pub mod exports;
pub mod fork;
pub mod forked_exit;
pub mod library;
pub mod log;
pub mod object;
pub mod open_count;
pub mod query;
pub mod selector;
pub mod shutdown;
pub mod sync;
mod text;
pub mod together;
pub mod trace_file;

use std::ffi::{c_int, c_void};

pub use backend::BackendName;
pub use choice::Choice;

unsafe extern "C" {
    /// Like `atexit`, but glibc passes the exit status, and does not run the handler with its library's destructors.
    pub fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
}

/// The settings of this crate's fuzz targets: the same inputs on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The most entries in any list that a caller passes: events, devices, programs, metadata, updates.
pub const LIST_LENGTH: usize = 1 << 22;
