//! The held calls of one submitting thread.
//!
//! They are made in the order in which they were added, so the driver sees what it would have seen from that
//! thread. A call that blocks in the driver therefore holds up no stream that the thread has not used.

use std::cell::Cell;
use std::collections::VecDeque;
use std::hint::spin_loop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;

use ferrule_kit::support::sync::{Mutex, rank};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::call::{Call, Shape, Values};
use super::graphs::function_generation;
use super::issuer::{Extent, Issuer};
use super::other_users;
use crate::vendor::RawLaunch;

/// A submitting thread gets no further ahead of the driver than this, so that held calls are made promptly.
/// An out-of-order queue has more streams, so held calls never make all of them look busy.
const MOST_CALLS: u64 = 96;

/// How often a flush asks again before it yields. The worker is usually out of the driver by then.
const SPINS: u32 = 500;

/// How many shapes are remembered.
const MOST_SHAPES: usize = 4096;

thread_local! {
    /// Whether this thread is making held calls.
    static IS_ISSUING: Cell<bool> = const { Cell::new(false) };
}

/// Sets [`IS_ISSUING`] while it lives.
struct Issuing;

impl Issuing {
    fn begin() -> Self {
        IS_ISSUING.set(true);
        Self
    }
}

impl Drop for Issuing {
    fn drop(&mut self) {
        IS_ISSUING.set(false);
    }
}

/// Keeps what two threads write at once out of one cache line.
#[repr(align(128))]
struct Apart<T>(T);

pub struct Batch {
    inbox: Apart<Mutex<Inbox>>,
    /// The position of the last launch, which the worker polls. Waits and records can wait for the next one.
    last_launch: Apart<AtomicU64>,
    /// How many calls have been made.
    made: Apart<AtomicU64>,
    /// Held by whoever is making calls, which can take as long as a kernel runs. So others only try it, and give
    /// up once the calls that they need have been made.
    issuer: Apart<Mutex<Issuer, rank::BatchIssuer>>,
}

struct Inbox {
    calls: VecDeque<Call>,
    /// For the next launches. There are about as many as were ever held at once.
    spare: Vec<Values>,
    /// How many calls have ever been added.
    end: u64,
    /// The worker will see a call that is added now.
    is_watched: bool,
    /// The launches that the driver has taken, since the functions of `generation` were loaded.
    accepted: FxHashSet<Shape>,
    generation: u64,
}

/// A place in a batch.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub batch: &'static Batch,
    position: u64,
}

impl Ticket {
    #[inline]
    pub fn is_made(self) -> bool {
        self.batch.made() >= self.position
    }

    /// Returns once the driver has had every call up to this one. It changes the thread's current device.
    #[inline(never)]
    pub fn flush(self) {
        self.issue(|| Some(self.position));
    }

    /// As [`Self::flush`], but it makes no further run once `is_needed` says no. A later call could block.
    pub fn flush_while(self, is_needed: impl Fn() -> bool) {
        self.issue(|| {
            // Read first, so that a call which ends the need meanwhile is not followed by another.
            let next = self.batch.made() + 1;
            is_needed().then_some(next)
        });
    }

    fn issue(self, goal: impl Fn() -> Option<u64>) {
        let mut spins = 0..SPINS;
        while !self.is_made()
            && let Some(position) = goal()
        {
            if self.batch.try_issue(Extent::UpTo(position)).is_none() {
                spins.next().map_or_else(thread::yield_now, |_| spin_loop());
            }
        }
    }
}

impl Batch {
    pub const fn new() -> Self {
        let accepted = FxHashSet::with_hasher(FxBuildHasher);
        Self {
            inbox: Apart(Mutex::new(Inbox {
                calls: VecDeque::new(),
                spare: Vec::new(),
                end: 0,
                is_watched: false,
                accepted,
                generation: 0,
            })),
            last_launch: Apart(AtomicU64::new(0)),
            made: Apart(AtomicU64::new(0)),
            issuer: Apart(Mutex::new(Issuer::new())),
        }
    }

    /// Gives room for a launch's parameters, if the driver has taken such a launch before. Only then can one be
    /// held, since a launch that it refuses must fail in its own call.
    #[inline]
    pub fn admit(&self, launch: &RawLaunch) -> Option<Values> {
        let mut inbox = self.inbox.0.lock();
        let is_known =
            inbox.generation == function_generation() && inbox.accepted.contains(&Shape::of(launch));
        is_known.then(|| inbox.spare.pop().unwrap_or_default())
    }

    pub fn note_accepted(&self, launch: &RawLaunch) {
        let (inbox, generation) = (&mut *self.inbox.0.lock(), function_generation());
        if inbox.generation != generation || inbox.accepted.len() == MOST_SHAPES {
            inbox.accepted.clear();
            inbox.generation = generation;
        }
        inbox.accepted.insert(Shape::of(launch));
    }

    /// Holds a call. It may change the thread's current device.
    #[inline]
    pub fn add(&'static self, call: Call) -> Ticket {
        let mut inbox = self.inbox.0.lock();
        inbox.end += 1;
        let ticket = Ticket { batch: self, position: inbox.end };
        if call.as_launch().is_some() {
            self.last_launch.0.store(ticket.position, Release);
        }
        inbox.calls.push_back(call);
        let allowed = if inbox.is_watched { MOST_CALLS } else { 0 };
        drop(inbox);
        let overdue = Ticket { position: ticket.position.saturating_sub(allowed), ..ticket };
        if !overdue.is_made() {
            overdue.flush();
        }
        ticket
    }

    pub(super) fn last_launch(&self) -> u64 {
        self.last_launch.0.load(Acquire)
    }

    #[inline]
    pub(super) fn made(&self) -> u64 {
        self.made.0.load(Acquire)
    }

    /// Makes some of the calls, unless another thread is doing so. Gives the position that the batch must reach
    /// before there can be another whole run.
    pub(super) fn try_issue(&self, extent: Extent) -> Option<u64> {
        let mut issuer = self.issuer.0.try_lock()?;
        let mut inbox = self.inbox.0.lock();
        issuer.take(&mut inbox.calls);
        inbox.spare.append(&mut issuer.spent);
        drop(inbox);
        let _issuing = Issuing::begin();
        Some(issuer.issue(extent, &self.made.0))
    }

    pub(super) fn begin_watch(&self) {
        // It is asked under the lock, so that no watch begins after `await_last_watch` has found none.
        let mut inbox = self.inbox.0.lock();
        inbox.is_watched = !other_users::is_any_known();
    }

    /// Once another user is known, this waits until the worker has made every call. The calling thread does not make
    /// them itself, as that would change its current device.
    pub(super) fn await_last_watch(&self) {
        // A tool may call the driver from within a held call, and would wait for itself.
        while !IS_ISSUING.get() && self.has_held_calls() {
            thread::yield_now();
        }
    }

    /// Whether there are any, or could be.
    fn has_held_calls(&self) -> bool {
        let inbox = self.inbox.0.lock();
        inbox.is_watched || self.made() < inbox.end
    }

    /// Leaves no call held, and lets none be held from now on.
    pub(super) fn end_watch(&'static self) {
        let mut inbox = self.inbox.0.lock();
        inbox.is_watched = false;
        let last = Ticket { batch: self, position: inbox.end };
        drop(inbox);
        last.flush();
    }

    /// Frees what is kept for the next burst.
    pub(super) fn release(&self) {
        self.inbox.0.lock().spare = Vec::new();
        self.issuer.0.try_lock().iter_mut().for_each(|issuer| issuer.release());
    }
}
