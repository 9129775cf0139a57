//! A lock for the launch path, where it is nearly always free.
//!
//! Locked instructions are most of what a launch costs over the driver's own time. This lock has one, not
//! two, because unlocking wakes nobody: a thread that finds it taken looks again.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use parking_lot::lock_api::{GuardSend, Mutex, RawMutex};

pub type QuickLock<T> = Mutex<Flag, T>;

pub struct Flag(AtomicBool);

// SAFETY: only the one thread whose swap found the flag down holds the lock, until it lowers the flag.
unsafe impl RawMutex for Flag {
    const INIT: Self = Self(AtomicBool::new(false));

    type GuardMarker = GuardSend;

    #[inline(always)]
    fn lock(&self) {
        if !self.try_lock() {
            self.wait();
        }
    }

    #[inline(always)]
    fn try_lock(&self) -> bool {
        !self.0.swap(true, Acquire)
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        self.0.store(false, Release);
    }
}

impl Flag {
    /// The holder is usually in one driver call of microseconds, but that may block on a full queue.
    #[cold]
    #[inline(never)]
    fn wait(&self) {
        let mut tries = 0u32;
        while self.0.load(Relaxed) || !self.try_lock() {
            tries = tries.saturating_add(1);
            match tries {
                0..64 => std::hint::spin_loop(),
                64..256 => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros(50)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::QuickLock;

    #[test]
    fn no_update_is_lost() {
        let count = QuickLock::new(0);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..20_000).for_each(|_| *count.lock() += 1));
            }
        });
        assert_eq!(count.into_inner(), 80_000);
    }
}
