//! Which launches are held: those of a thread that launches again and again without waiting.

use std::cell::Cell;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use super::backlog::Batch;
use super::other_users;
use super::setting::{Setting, setting};
use super::trial::Trial;
use super::worker::{SHUTDOWN, WORKERS, Worker, cores};
use crate::vendor::Driver;

/// The clock is not read for this many launches after a short burst, so a program that waits often pays nothing.
const UNTIMED_LAUNCHES: u32 = 2;

/// Launches are held once a burst is this long, and all through the one after it.
const LONG_BURST: u32 = 8;

/// When launches are further apart than this, the driver's share of the time is small.
const LONGEST_GAP: Duration = Duration::from_micros(50);

/// It has no destructor, since launches also come from those of other thread-locals.
struct Pace {
    /// The launches of the current burst.
    burst: Cell<u32>,
    previous_burst: Cell<u32>,
    last_launch: Cell<Option<Instant>>,
    /// Whether the last launch was given a batch. If it could not join that after all, the cost is still holding's.
    was_held: Cell<bool>,
    trial: Cell<Trial>,
    worker: Cell<&'static Worker>,
}

thread_local! {
    static PACE: Pace = const { Pace::new() };
}

/// Ends this thread's burst.
#[inline]
pub fn note_wait() {
    PACE.with(Pace::end_burst);
}

/// Counts a launch, and gives the batch that it should join, if any.
#[inline(always)]
pub fn batch_for_launch(driver: &'static dyn Driver) -> Option<&'static Batch> {
    match setting(driver) {
        Setting::Off => None,
        Setting::On => PACE.with(|pace| pace.should_hold(Instant::now).then(|| pace.batch(driver))?),
        Setting::Always => PACE.with(|pace| pace.await_batch(driver)),
    }
}

impl Pace {
    const fn new() -> Self {
        Self {
            burst: Cell::new(0),
            previous_burst: Cell::new(0),
            last_launch: Cell::new(None),
            was_held: Cell::new(false),
            trial: Cell::new(Trial::new()),
            worker: Cell::new(&WORKERS[0]),
        }
    }

    fn end_burst(&self) {
        if self.burst.get() > 0 {
            self.previous_burst.set(self.burst.take());
            self.last_launch.set(None);
        }
    }

    /// Counts a launch.
    #[inline(always)]
    fn should_hold(&self, clock: impl FnOnce() -> Instant) -> bool {
        if self.burst.get() >= UNTIMED_LAUNCHES || self.previous_burst.get() >= LONG_BURST {
            self.time_launch(clock());
        }
        self.burst.update(|burst| burst.saturating_add(1));
        self.burst.get().max(self.previous_burst.get()) >= LONG_BURST && self.trial.get().holds
    }

    #[inline]
    fn time_launch(&self, now: Instant) {
        let (was_held, mut trial) = (self.was_held.take(), self.trial.get());
        match self.last_launch.replace(Some(now)).map(|last| now - last) {
            Some(gap) if gap > LONGEST_GAP => self.end_burst(),
            Some(gap) => trial.note(was_held, gap),
            None => {}
        }
        self.trial.set(trial);
    }

    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    fn batch(&self, driver: &'static dyn Driver) -> Option<&'static Batch> {
        let worker = self.worker.get();
        if worker.is_watching_for(self.id()) {
            self.was_held.set(true);
            return Some(&worker.batch);
        }
        // A worker needs a core beside that of the thread which it serves.
        static CORES: LazyLock<usize> = LazyLock::new(cores);
        self.wake(&WORKERS[..WORKERS.len().min(*CORES / 2)], driver);
        None
    }

    /// Says whether a worker is on its way. It prefers the last one, which has this thread's graphs.
    #[inline(never)]
    fn wake(&self, workers: &'static [Worker], driver: &'static dyn Driver) -> bool {
        let (own, id) = (self.worker.get(), self.id());
        if workers.is_empty() || other_users::is_any_known() {
            return false;
        }
        let free = || [own].into_iter().chain(workers).find(|worker| worker.wake(id, driver));
        own.is_busy_for(id) || free().map(|worker| self.worker.set(worker)).is_some()
    }

    #[cold]
    fn await_batch(&self, driver: &'static dyn Driver) -> Option<&'static Batch> {
        while !self.worker.get().is_watching_for(self.id())
            && !SHUTDOWN.has_begun()
            && self.wake(&WORKERS, driver)
        {
            thread::yield_now();
        }
        self.batch(driver)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `count` launches that are `gap` apart could be held.
    fn held(pace: &Pace, count: u32, gap: Duration) -> usize {
        let start = Instant::now();
        (0..count).filter(|&index| pace.should_hold(|| start + gap * index)).count()
    }

    #[test]
    fn a_burst_is_held_from_its_eighth_launch_and_after_a_long_one_from_its_first() {
        let pace = Pace::new();
        for (count, expected) in [(5, 0), (20, 13), (5, 5), (5, 0)] {
            assert_eq!(held(&pace, count, LONGEST_GAP), expected);
            pace.end_burst();
        }
    }

    #[test]
    fn launches_that_are_far_apart_are_never_held() {
        assert_eq!(held(&Pace::new(), 100, 2 * LONGEST_GAP), 0);
    }

    #[test]
    fn a_wait_after_each_launch_keeps_the_clock_unread() {
        let pace = Pace::new();
        for _ in 0..100 {
            assert!(!pace.should_hold(|| unreachable!()));
            pace.end_burst();
        }
    }
}
