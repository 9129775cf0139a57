//! Keeping a forked child away from the driver, whose threads it does not have, and from inherited locks.
//!
//! The loader and each adapter have their own copy of this state. A child may use one of them only if
//! its parent was in no call there when it forked, and had not used an adapter to make a context.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicUsize};

const UNUSED: u8 = 0;
const IN_USE: u8 = 1;
const FORKED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(UNUSED);

/// The calls in progress that began before the first context. Later calls need not be counted.
static EARLY_CALLS: AtomicUsize = AtomicUsize::new(0);

/// A call in progress.
pub struct Call {
    is_counted: bool,
}

impl Call {
    /// Gives `None` in a child that must not use this library.
    #[inline(always)]
    pub fn begin() -> Option<Self> {
        if STATE.load(Relaxed) == IN_USE { Some(Self { is_counted: false }) } else { Self::begin_early() }
    }

    #[cold]
    #[inline(never)]
    fn begin_early() -> Option<Self> {
        (!is_forked()).then(|| {
            EARLY_CALLS.fetch_add(1, SeqCst);
            Self { is_counted: true }
        })
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_counted {
            EARLY_CALLS.fetch_sub(1, SeqCst);
        }
    }
}

pub fn is_forked() -> bool {
    STATE.load(Relaxed) == FORKED
}

/// From now on, every forked child is kept away from the driver.
pub fn note_first_use() {
    _ = STATE.compare_exchange(UNUSED, IN_USE, SeqCst, Relaxed);
}

/// The handler is registered when the library is loaded, so that no call comes before it.
#[used]
#[unsafe(link_section = ".init_array")]
static WATCH_FOR_FORK: extern "C" fn() = {
    extern "C" fn in_child() {
        if STATE.load(Relaxed) == IN_USE || EARLY_CALLS.load(Relaxed) > 0 {
            STATE.store(FORKED, Relaxed);
        }
    }
    extern "C" fn register() {
        // SAFETY: the handler only uses atomics, which is allowed in a forked child.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
    register
};
