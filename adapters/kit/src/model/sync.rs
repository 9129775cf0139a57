//! The primitives under the kit's own synchronisation. In tests they are shuttle's, which tries the ways
//! in which threads can interleave.

#[cfg(not(test))]
pub use {
    parking_lot::{Mutex, ReentrantMutex},
    std::sync::atomic::{AtomicBool, AtomicU64},
    std::thread,
};

#[cfg(test)]
pub use {
    checked::{Mutex, ReentrantMutex},
    shuttle::sync::atomic::{AtomicBool, AtomicU64},
    shuttle::thread,
};

/// shuttle's locks with the interface of parking_lot's.
#[cfg(test)]
mod checked {
    use shuttle::sync::MutexGuard;
    use shuttle::thread::{self, ThreadId};

    #[derive(Default)]
    pub struct Mutex<T>(shuttle::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub fn new(value: T) -> Self {
            Self(shuttle::sync::Mutex::new(value))
        }

        pub fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }

        pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
            self.0.try_lock().ok()
        }
    }

    pub struct ReentrantMutex<T> {
        lock: Mutex<T>,
        owner: parking_lot::Mutex<Option<ThreadId>>,
    }

    pub struct Outermost<'a, T> {
        mutex: &'a ReentrantMutex<T>,
        _guard: MutexGuard<'a, T>,
    }

    impl<T> ReentrantMutex<T> {
        pub fn new(value: T) -> Self {
            Self { lock: Mutex::new(value), owner: parking_lot::Mutex::new(None) }
        }

        pub fn lock(&self) -> Option<Outermost<'_, T>> {
            let me = Some(thread::current().id());
            let is_mine = *self.owner.lock() == me;
            (!is_mine).then(|| {
                let guard = self.lock.lock();
                *self.owner.lock() = me;
                Outermost { mutex: self, _guard: guard }
            })
        }
    }

    impl<T> Drop for Outermost<'_, T> {
        fn drop(&mut self) {
            *self.mutex.owner.lock() = None;
        }
    }
}
