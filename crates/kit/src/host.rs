//! The adapter's log, and the host's clock, threads and memory.

use std::fmt::Display;
use std::sync::OnceLock;

use ferrule_support::BackendName;
use ferrule_support::log::{Level, Log};

static LOG: OnceLock<Log> = OnceLock::new();

pub(crate) fn open_log(backend: BackendName) -> &'static Log {
    LOG.get_or_init(|| Log::from_env(backend.as_str()))
}

/// Writes to the adapter's log, which `UR_LOG_<BACKEND>` and the caller's callback receive. libsycl
/// shows warnings, and nothing else, to the user.
pub fn log(level: Level, message: impl Display) {
    if let Some(log) = LOG.get() {
        log.write(level, message);
    }
}

/// The error for a thread that could not be started.
pub fn no_thread(cause: impl Display) -> crate::Error {
    crate::error!(ferrule_abi::UR_RESULT_ERROR_OUT_OF_RESOURCES, "a thread could not be started: {cause}")
}

/// Nanoseconds on the host's monotonic clock, which `urDeviceGetGlobalTimestamps` reports.
pub fn host_clock() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable, and every Linux has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// `size` zeroes. The size is the caller's, so running out of memory is an error and not an abort.
pub fn host_vector(size: usize) -> crate::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    crate::ensure!(
        bytes.try_reserve_exact(size).is_ok(),
        ferrule_abi::UR_RESULT_ERROR_OUT_OF_HOST_MEMORY,
        "the host has no room for {size} bytes"
    );
    bytes.resize(size, 0);
    Ok(bytes)
}
