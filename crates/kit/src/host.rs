//! The adapter's log, and the host's clock, threads and memory.

use std::fmt::Display;
use std::sync::OnceLock;

use ferrule_support::BackendName;
use ferrule_support::log::{Level, Log};
use smallvec::{Array, SmallVec};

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

/// Room for `count` items. The count is the caller's, so running out of memory is an error and not an abort.
fn host_room<T>(count: usize) -> crate::Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| no_host_memory(count.saturating_mul(size_of::<T>())))?;
    Ok(items)
}

#[cold]
fn no_host_memory(bytes: usize) -> crate::Error {
    crate::error!(ferrule_abi::UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the host has no room for {bytes} bytes")
}

/// `size` zeroes, or an error if the host has no room.
pub fn host_vector(size: usize) -> crate::Result<Vec<u8>> {
    let mut bytes = host_room(size)?;
    bytes.resize(size, 0);
    Ok(bytes)
}

/// A copy of `items`, or an error if the host has no room.
pub fn host_copy<T: Copy>(items: &[T]) -> crate::Result<Vec<T>> {
    let mut copy = host_room(items.len())?;
    copy.extend_from_slice(items);
    Ok(copy)
}

/// The same for bytes that are usually few enough to need no allocation.
#[inline]
pub fn small_host_copy<A: Array<Item = u8>>(bytes: &[u8]) -> crate::Result<SmallVec<A>> {
    if bytes.len() <= A::size() {
        Ok(SmallVec::from_slice(bytes))
    } else {
        host_copy(bytes).map(SmallVec::from_vec)
    }
}

/// Collects `items` up to the first error. It is an error too if the host has no room.
pub fn host_list<T>(items: impl ExactSizeIterator<Item = crate::Result<T>>) -> crate::Result<Vec<T>> {
    let mut list = host_room(items.len())?;
    for item in items {
        list.push(item?);
    }
    Ok(list)
}
