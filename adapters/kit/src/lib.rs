//! What every adapter shares. A backend implements [`backend::Backend`] and calls [`export_adapter!`].

pub mod backend;
mod error;

pub use error::{Error, Result};
pub use {ferrule_abi as abi, ferrule_support as support};

/// The adapter's log, which `UR_LOG_<BACKEND>` and the caller's callback receive.
pub fn log(level: support::log::Level, message: impl std::fmt::Display) {
    support::log::Log::from_env("kit").write(level, message);
}

/// Nanoseconds on the host's monotonic clock, which `urDeviceGetGlobalTimestamps` reports.
pub fn host_clock() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable, and every Linux has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Makes this library the adapter of a [`backend::Backend`].
#[macro_export]
macro_rules! export_adapter {
    ($backend:ty) => {
        pub const NAME: $crate::support::BackendName = <$backend as $crate::backend::Backend>::NAME;
    };
}
