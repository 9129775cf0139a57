//! What a model check puts in place of locks, atomics and threads: shuttle's, with the interface of
//! parking_lot's. shuttle treats every atomic access as sequentially consistent.

use std::marker::PhantomData;

use shuttle::rand::Rng;
use shuttle::scheduler::RandomScheduler;
pub use shuttle::sync::MutexGuard;
pub use shuttle::sync::atomic::{AtomicBool, AtomicU64};
pub use shuttle::thread;
use shuttle::thread::ThreadId;

/// `R` is the lock's rank, which is not checked here: shuttle finds deadlocks by itself.
pub struct Mutex<T, R = ()>(shuttle::sync::Mutex<T>, PhantomData<fn() -> R>);

impl<T: Default, R> Default for Mutex<T, R> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T, R> Mutex<T, R> {
    pub fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value), PhantomData)
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap()
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }
}

pub struct ReentrantMutex<T, R> {
    lock: Mutex<T, R>,
    owner: parking_lot::Mutex<Option<ThreadId>>,
}

pub struct Outermost<'a, T, R> {
    mutex: &'a ReentrantMutex<T, R>,
    _guard: MutexGuard<'a, T>,
}

impl<T, R> ReentrantMutex<T, R> {
    pub fn new(value: T) -> Self {
        Self { lock: Mutex::new(value), owner: parking_lot::Mutex::new(None) }
    }

    pub fn lock(&self) -> Option<Outermost<'_, T, R>> {
        let me = Some(thread::current().id());
        let is_mine = *self.owner.lock() == me;
        (!is_mine).then(|| {
            let guard = self.lock.lock();
            *self.owner.lock() = me;
            Outermost { mutex: self, _guard: guard }
        })
    }
}

impl<T, R> Drop for Outermost<'_, T, R> {
    fn drop(&mut self) {
        *self.mutex.owner.lock() = None;
    }
}

/// Runs `scenario` in many interleavings: 1,000, or as many as `FERRULE_TEST_SCHEDULES` says.
pub fn check(scenario: impl Fn() + Send + Sync + 'static) {
    let schedules = std::env::var("FERRULE_TEST_SCHEDULES").map_or(1000, |count| count.parse().unwrap());
    shuttle::Runner::new(RandomScheduler::new_from_seed(1, schedules), Default::default()).run(scenario);
}

/// A choice that is part of the interleaving, and true in one of four.
pub fn sometimes() -> bool {
    shuttle::rand::thread_rng().gen_bool(0.25)
}
