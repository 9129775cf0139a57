//! `--calls-only`, for a driver that checks its calls and executes nothing.
//!
//! In `cases`, the macros below take the place of the standard ones. With the option they stop judging once a
//! case has enqueued work, because what it reads after that is meaningless. The case then goes on, and each of
//! its calls must still give the right status.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static CALLS_ONLY: AtomicBool = AtomicBool::new(false);
static HAS_ENQUEUED: AtomicBool = AtomicBool::new(false);

pub fn begin_case(calls_only: bool) {
    CALLS_ONLY.store(calls_only, Relaxed);
    HAS_ENQUEUED.store(false, Relaxed);
}

pub fn note_call(entry: &str) {
    if entry.contains("Enqueue") {
        HAS_ENQUEUED.store(true, Relaxed);
    }
}

pub fn are_checked() -> bool {
    !(CALLS_ONLY.load(Relaxed) && HAS_ENQUEUED.load(Relaxed))
}

macro_rules! assert {
    ($condition:expr $(,)?) => {
        assert!($condition, "assertion failed: {}", stringify!($condition))
    };
    ($condition:expr, $($message:tt)+) => {
        std::assert!($condition || !$crate::values::are_checked(), $($message)+)
    };
}

macro_rules! assert_eq {
    ($left:expr, $right:expr $(, $($message:tt)*)?) => {
        match (&$left, &$right) {
            (left, right) if $crate::values::are_checked() => std::assert_eq!(*left, *right $(, $($message)*)?),
            _ => {}
        }
    };
}
