//! Keeps calls from a driver that has destroyed its own state at exit.
//!
//! Static objects that are older than the driver release their queues and memory after that. CUDA answers them
//! with an error. HIP has no such check, so this gives the same answer in its place.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_kit::support::on_exit;

static IS_TORN_DOWN: AtomicBool = AtomicBool::new(false);

/// Call it once the driver has started, so that the handler runs before those of the driver.
pub fn stop_calls_at_exit() {
    extern "C" fn stop(_: i32, _: *mut c_void) {
        IS_TORN_DOWN.store(true, Relaxed);
    }
    // SAFETY: an adapter is never unloaded, and the handler takes no data.
    unsafe { on_exit(stop, std::ptr::null_mut()) };
}

#[inline]
pub fn is_torn_down() -> bool {
    IS_TORN_DOWN.load(Relaxed)
}
