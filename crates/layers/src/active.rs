//! The layers that are on.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_support::sync::Mutex;

use crate::process;
use crate::selection::Layers;

static ACTIVE: Mutex<Layers> = Mutex::new(Layers::NONE);

/// A forked child has a copy of its parent's records and locks, and must touch neither.
static IS_FORKED: AtomicBool = AtomicBool::new(false);

pub fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

/// From now on, a forked child runs without layers.
pub fn watch_for_fork() {
    extern "C" fn in_child() {
        IS_FORKED.store(true, Relaxed);
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        process::stay_loaded();
        // SAFETY: the handler only sets a flag, and this library stays loaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
}

pub fn layers() -> Layers {
    if is_forked() { Layers::NONE } else { *ACTIVE.lock() }
}

/// Turns on `layers` and no others, and returns those that were on.
pub fn replace(layers: Layers) -> Layers {
    if is_forked() { Layers::NONE } else { std::mem::replace(&mut *ACTIVE.lock(), layers) }
}
