//! The thread that watches a batch and makes its calls.
//!
//! It spins, since no timer is fine enough, but only while launches keep coming. Then it sleeps, and after a
//! second it releases its graphs and ends. Launches are held only while it is known to be spinning.

use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use ferrule_kit::support::shutdown::Shutdown;
use ferrule_kit::support::sync::Mutex;

use super::backlog::Batch;
use super::other_users;
use super::schedule::Schedule;
use super::setting::{Setting, setting};
use crate::api::output;
use crate::vendor::Driver;

/// The most threads whose launches are held at once.
pub static WORKERS: [Worker; 4] = [const { Worker::new() }; _];

/// An exit has the held calls made, as a worker does before it ends.
pub static SHUTDOWN: Shutdown = Shutdown::new(|| WORKERS.iter().all(Worker::try_stop));

/// How often the backlog is looked at. Each look takes a cache line from the submitting thread.
const POLL: Duration = Duration::from_micros(1);

/// A gap this long between two looks means that the worker has had to give up its core.
const PREEMPTED: Duration = Duration::from_millis(1);

/// The scheduler may ignore the first yields of a thread that has just woken.
const YIELDS: usize = 4;

/// A watch in which fewer calls were held has cost more than it saved.
const WORTHWHILE_CALLS: u64 = 16;

const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// How a watch has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Paid,
    Idle,
    /// Another thread has had the worker's core for this long.
    Crowded(Duration),
}

impl Outcome {
    /// How long the worker stays away when a watch does not pay. Failures raise that, and good service lowers it.
    fn rest_after(self, rest: Duration, watched: Duration) -> Duration {
        let next = match self {
            Self::Paid => rest.saturating_sub(watched),
            Self::Idle => (rest * 2).max(PREEMPTED / 4),
            Self::Crowded(gap) => rest.saturating_sub(watched.saturating_sub(gap)).max(gap) * 4,
        };
        next.min(LONGEST_SLEEP)
    }
}

const GONE: u8 = 0;
const ASLEEP: u8 = 1;
/// It has been woken, or is staying away after a watch that did not pay.
const BUSY: u8 = 2;
const WATCHING: u8 = 3;
/// The process is exiting, so it is never started again.
const STOPPED: u8 = 4;

pub struct Worker {
    pub batch: Batch,
    state: AtomicU8,
    /// The submitting thread that woke it last.
    owner: AtomicUsize,
    thread: Mutex<Option<Thread>>,
}

impl Worker {
    const fn new() -> Self {
        Self {
            batch: Batch::new(),
            state: AtomicU8::new(GONE),
            owner: AtomicUsize::new(0),
            thread: Mutex::new(None),
        }
    }

    #[inline]
    pub fn is_watching_for(&self, owner: usize) -> bool {
        self.state.load(Acquire) == WATCHING && self.owner.load(Relaxed) == owner
    }

    pub fn is_busy_for(&self, owner: usize) -> bool {
        self.state.load(Acquire) >= BUSY && self.owner.load(Relaxed) == owner
    }

    /// Asks it to watch for `owner`, unless it is taken.
    pub fn wake(&'static self, owner: usize, driver: &'static dyn Driver) -> bool {
        let Ok(state) = self.state.try_update(SeqCst, SeqCst, |state| (state < BUSY).then_some(BUSY)) else {
            return false;
        };
        self.owner.store(owner, Relaxed);
        if state == GONE {
            self.start(driver)
        } else {
            self.unpark()
        }
        true
    }

    fn try_stop(&self) -> bool {
        self.unpark();
        matches!(self.state.compare_exchange(GONE, STOPPED, SeqCst, SeqCst), Ok(_) | Err(STOPPED))
    }

    fn unpark(&self) {
        self.thread.lock().iter().for_each(Thread::unpark);
    }

    #[cold]
    fn start(&'static self, driver: &'static dyn Driver) {
        SHUTDOWN.register();
        let mut thread = self.thread.lock();
        match thread::Builder::new().name("ferrule-batch".into()).spawn(move || self.serve(driver)) {
            Ok(started) => *thread = Some(started.thread().clone()),
            Err(_) => self.state.store(GONE, Release),
        }
    }

    fn serve(&'static self, driver: &'static dyn Driver) {
        set_up_thread(driver);
        let (setting, mut rest) = (setting(driver), Duration::ZERO);
        // It has inherited the affinity of the thread that it serves, and cannot watch from that one's only core.
        let has_core = setting == Setting::Always || cores() > 1;
        loop {
            let may_watch = has_core && !must_stop();
            let (began, watch) = (Instant::now(), AssertUnwindSafe(|| self.watch(setting)));
            let outcome = may_watch.then(|| catch_unwind(watch).ok()).flatten().unwrap_or(Outcome::Idle);
            self.state.store(BUSY, Release);
            self.batch.end_watch();

            rest = outcome.rest_after(rest, began.elapsed());
            if outcome != Outcome::Paid && setting != Setting::Always {
                sleep(rest, || false);
            }
            self.state.store(ASLEEP, Release);
            sleep(LONGEST_SLEEP, || self.state.load(Acquire) == BUSY);
            if self.state.load(Acquire) == ASLEEP || SHUTDOWN.has_begun() {
                self.batch.release();
                if self.state.compare_exchange(ASLEEP, GONE, SeqCst, SeqCst).is_ok() {
                    return;
                }
            }
        }
    }

    /// Makes calls until they stop coming.
    fn watch(&self, setting: Setting) -> Outcome {
        let (batch, began) = (&self.batch, Instant::now());
        // A thread that wants this core would take it in the middle of the watch. It is better found out now.
        (0..YIELDS).for_each(|_| thread::yield_now());
        if began.elapsed() > PREEMPTED && setting != Setting::Always {
            return Outcome::Crowded(began.elapsed());
        }
        batch.begin_watch();
        self.state.store(WATCHING, Release);

        let (first, mut now) = (batch.last_launch(), Instant::now());
        let mut schedule = Schedule::new(setting, first, now);
        while !schedule.is_over(now) && !must_stop() {
            let before = now;
            now = spin_until(before + POLL);
            if now - before > PREEMPTED.max(schedule.linger) {
                return Outcome::Crowded(now - before);
            }
            let (added, made) = (batch.last_launch(), batch.made());
            if let Some(extent) = schedule.look(added, made, now) {
                let next_run = batch.try_issue(extent).unwrap_or(0);
                let turn = now..Instant::now();
                now = turn.end;
                schedule.note_turn(made..batch.made(), turn, next_run);
            }
        }
        if batch.last_launch() - first >= WORTHWHILE_CALLS { Outcome::Paid } else { Outcome::Idle }
    }
}

/// A thread's first wait for a lock, and its first driver call, may register destructors. That takes the dynamic
/// linker's lock, so it must not happen in a watch, which a library's constructor could be waiting for at a gate.
/// NVIDIA's driver 580 has not been seen to enter the linker in a held call.
fn set_up_thread(driver: &dyn Driver) {
    parking_lot::Condvar::new().wait_for(&mut parking_lot::Mutex::new(()).lock(), Duration::ZERO);
    // SAFETY: the call writes one integer.
    _ = output(|count| unsafe { driver.api().device_count(count) });
}

/// Gives the time at which it has stopped.
fn spin_until(time: Instant) -> Instant {
    loop {
        spin_loop();
        let now = Instant::now();
        if now >= time {
            return now;
        }
    }
}

fn must_stop() -> bool {
    SHUTDOWN.has_begun() || other_users::is_any_known()
}

/// How many cores the calling thread may use.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Sleeps for `time`, or until the process exits or `is_woken`.
fn sleep(time: Duration, is_woken: impl Fn() -> bool) {
    let began = Instant::now();
    while let Some(left) = time.checked_sub(began.elapsed()).filter(|_| !is_woken() && !SHUTDOWN.has_begun())
    {
        thread::park_timeout(left);
    }
}
