//! Keeping a forked child away from the driver, whose threads it does not have.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static FORKED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

/// From now on, a forked child is kept away from the driver.
pub fn watch_for_fork() {
    extern "C" fn in_child() {
        FORKED.store(true, Relaxed);
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
}
