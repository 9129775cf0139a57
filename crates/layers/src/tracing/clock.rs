//! The host's clock, on which all events of a trace are placed.

/// A stretch of the host's monotonic clock, in nanoseconds.
#[derive(Clone, Copy)]
pub struct TimeSpan {
    pub start: u64,
    pub length: u64,
}

impl TimeSpan {
    pub fn starting_now() -> Self {
        Self { start: now(), length: 0 }
    }
}

pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writes. Unlike an `Instant`, this clock is shared between processes.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
