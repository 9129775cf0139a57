//! Answers to a C caller.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_abi::*;
use ferrule_support::fork;
use ferrule_support::log::tell_user;

pub type Result<T = ()> = std::result::Result<T, Status>;

/// Marks a call that may take one of the loader's locks, for as long as the result lives.
///
/// A child that is forked during such a call may inherit a held lock, so in that child all of them fail.
pub fn unless_forked() -> Result<fork::Call> {
    static IS_TOLD: AtomicBool = AtomicBool::new(false);
    fork::Call::begin().ok_or_else(|| {
        if !IS_TOLD.swap(true, Relaxed) {
            tell_user("this process cannot use the runtime, because it was forked while another thread was using it");
        }
        UR_RESULT_ERROR_UNINITIALIZED.into()
    })
}

/// The panic boundary of the calls that the loader serves.
#[inline]
pub fn guarded(call: impl FnOnce() -> Result) -> Status {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.err().unwrap_or(Status::SUCCESS),
        Err(_) => UR_RESULT_ERROR_UNKNOWN.into(),
    }
}

pub fn require(condition: bool, error: ur_result_t) -> Result {
    if condition { Ok(()) } else { Err(error.into()) }
}

/// Stores the value that `answer` gives, having first checked that there is somewhere to store it.
///
/// # Safety
/// `out` must be null or valid for a write.
pub unsafe fn value<T>(out: *mut T, answer: impl FnOnce() -> Result<T>) -> Result {
    require(!out.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
    let value = answer()?;
    // SAFETY: the caller's promise.
    unsafe { out.write(value) };
    Ok(())
}

/// Answers an info query.
///
/// # Safety
/// `out` must be null or hold `size` bytes, and `size_out` null or valid for a write.
pub unsafe fn info(bytes: &[u8], size: usize, out: *mut c_void, size_out: *mut usize) -> Result {
    require(!out.is_null() || !size_out.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
    require(out.is_null() || size >= bytes.len(), UR_RESULT_ERROR_INVALID_SIZE)?;
    // SAFETY: the caller's promise, and the size was checked.
    unsafe {
        if !out.is_null() {
            out.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        if !size_out.is_null() {
            size_out.write(bytes.len());
        }
    }
    Ok(())
}

/// Where the answer to a request for a counted list goes.
pub struct List<T> {
    capacity: usize,
    items: *mut T,
    count: *mut u32,
}

impl<T> List<T> {
    /// # Safety
    /// While the result lives, `items` must be null or hold `capacity` items, and `count` null or
    /// valid for a write.
    pub unsafe fn new(capacity: u32, items: *mut T, count: *mut u32) -> Result<Self> {
        require(capacity > 0 || items.is_null(), UR_RESULT_ERROR_INVALID_SIZE)?;
        require(capacity == 0 || !items.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
        // Asking for nothing at all is allowed: libsycl does so when there are no adapters.
        Ok(Self { capacity: capacity as usize, items, count })
    }

    /// Reports how many items there are, and takes from `all` only as many as fit.
    pub fn answer(self, all: impl ExactSizeIterator<Item = T>) {
        // SAFETY: `new`'s caller vouched for both pointers, and no more than `capacity` items are written.
        unsafe {
            if !self.count.is_null() {
                self.count.write(all.len() as u32);
            }
            for (index, item) in all.take(self.capacity).enumerate() {
                self.items.add(index).write(item);
            }
        }
    }
}
