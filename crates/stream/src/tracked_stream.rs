//! A stream behind a lock, with a count of its commands and of how many are known to be complete.
//!
//! The counts answer most questions without the driver. A command is done once its submission index has been
//! reached, and it precedes every later command of the same stream. For anything else a thread needs a
//! [`StreamGuard`], which is the only way to the driver's stream.
//!
//! The event of the last command is not recorded until somebody needs it, or until more work is about to
//! follow while it is still held. An event that is dropped before then costs no driver call.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicUsize, fence};

use ferrule_kit::Result;
use ferrule_kit::support::sync::rank;

use crate::api::{EVENT_DISABLE_TIMING, RawEvent, RawStream};
use crate::gpu::Gpu;
use crate::lazy_event::{self, EventPool, LazyEvent, StreamEnd};
use crate::stream::Stream;
use crate::sync::{AtomicBool, AtomicU64, Mutex, StreamMutexGuard, thread};

pub struct TrackedStream {
    pub gpu: &'static Gpu,
    id: usize,
    /// The submission index of the newest command, which may still be on its way to the driver.
    submitted: AtomicU64,
    completed: AtomicU64,
    /// The index of the last command that may write pageable memory after its submission has returned, or
    /// that waits for such a command.
    host_writer: AtomicU64,
    /// How many callers may put their own work on the stream at any moment. An export counts for good.
    borrowers: AtomicU64,
    /// A caller may have kept the handle, so the counts never again cover all of the stream's work.
    is_shared: AtomicBool,
    /// The thread that holds the guard is submitting a command, which can block for a long time.
    is_submitting: AtomicBool,
    state: Mutex<State, rank::Stream>,
}

struct State {
    stream: Stream,
    /// The event for the end of the stream, which may not have been recorded yet.
    tail: Option<Arc<LazyEvent>>,
    plain: EventPool,
    timed: EventPool,
    /// The stream and the submission index that this one last waited for.
    awaited: (usize, u64),
}

impl TrackedStream {
    pub fn new(stream: Stream) -> Arc<Self> {
        Self::with(stream, false)
    }

    /// For a stream that also gets work from elsewhere.
    pub fn shared(stream: Stream) -> Arc<Self> {
        Self::with(stream, true)
    }

    fn with(stream: Stream, is_shared: bool) -> Arc<Self> {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(1);
        let (plain, timed) = Default::default();
        Arc::new(Self {
            gpu: stream.gpu,
            id: NEXT_ID.fetch_add(1, Relaxed),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            host_writer: AtomicU64::new(0),
            borrowers: AtomicU64::new(is_shared.into()),
            is_shared: AtomicBool::new(is_shared),
            is_submitting: AtomicBool::new(false),
            state: Mutex::new(State { stream, tail: None, plain, timed, awaited: (0, 0) }),
        })
    }

    pub fn last_index(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    pub fn has_reached(&self, index: u64) -> bool {
        self.completed.load(Acquire) >= index
    }

    pub fn reach(&self, index: u64) {
        self.completed.fetch_max(index, Release);
    }

    pub fn may_be_busy(&self) -> bool {
        self.has_foreign_work() || !self.has_reached(self.last_index())
    }

    /// Whether there may be work that the counts do not cover.
    fn has_foreign_work(&self) -> bool {
        self.is_shared.load(Acquire) || self.borrowers.load(Acquire) > 0
    }

    fn has_host_writers(&self) -> bool {
        !self.has_reached(self.host_writer.load(Acquire))
            || (self.gpu.reaches_pageable_memory && self.has_foreign_work())
    }

    /// Takes the stream, and makes its device current.
    #[inline(always)]
    pub fn lock(&self) -> Result<StreamGuard<'_>> {
        self.gpu.enter()?;
        StreamGuard::new(self, self.state.lock())
    }

    /// As [`Self::lock`], unless another thread has the stream.
    fn try_lock(&self) -> Result<Option<StreamGuard<'_>>> {
        self.gpu.enter()?;
        self.state.try_lock().map(|state| StreamGuard::new(self, state)).transpose()
    }

    /// Takes the stream to ask about its work. That is no use during a submission, and would spoil a capture.
    pub fn lock_for_query(&self) -> Result<Option<StreamGuard<'_>>> {
        while !self.is_submitting.load(Acquire) {
            match self.try_lock()? {
                Some(guard) => return Ok((!guard.is_in_capture()?).then_some(guard)),
                None => thread::yield_now(),
            }
        }
        Ok(None)
    }

    /// Sees to it that an event of this stream is recorded.
    ///
    /// It does not queue for the lock. Another thread may be blocked in a copy while it holds the stream, but
    /// it has recorded the event before that.
    pub fn record(&self, event: &LazyEvent) -> Result {
        while event.is_due() {
            match self.try_lock()? {
                Some(guard) => event.record(&guard)?,
                None => thread::yield_now(),
            }
        }
        Ok(())
    }

    pub fn finish(&self) -> Result {
        if self.may_be_busy() {
            let (index, end) = self.lock().and_then(|guard| Ok((guard.index(), StreamEnd::of(&guard)?)))?;
            // SAFETY: the stream lives as long as `self`.
            unsafe { end.wait() }?;
            self.reach(index);
        }
        Ok(())
    }

    pub fn is_idle(&self) -> Result<bool> {
        if !self.may_be_busy() {
            return Ok(true);
        }
        let Some(guard) = self.lock_for_query()? else { return Ok(false) };
        let is_idle = guard.is_idle()?;
        if is_idle {
            self.reach(guard.index());
        }
        Ok(is_idle)
    }

    /// Lets the caller put its own work on the stream until the loan is dropped.
    pub fn lend(&self) -> Result<Loan<'_>> {
        let mut guard = self.lock()?;
        guard.settle_tail()?;
        self.borrowers.fetch_add(1, AcqRel);
        Ok(Loan { tracked: self, raw: *guard.handle() })
    }

    /// Lets the caller put its own work on the stream from now on.
    pub fn export(&self) -> Result<RawStream> {
        let loan = self.lend()?;
        self.share();
        let raw = loan.raw;
        std::mem::forget(loan);
        Ok(raw)
    }

    /// From now on, waits and markers also cover work that a caller has submitted by itself.
    pub fn share(&self) {
        self.is_shared.store(true, Release);
    }
}

pub struct Loan<'a> {
    tracked: &'a TrackedStream,
    pub raw: RawStream,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.tracked.borrowers.fetch_sub(1, AcqRel);
    }
}

/// Access to a stream, whose device is current.
pub struct StreamGuard<'a> {
    tracked: &'a TrackedStream,
    state: StreamMutexGuard<'a, State>,
}

impl Deref for StreamGuard<'_> {
    type Target = Stream;

    #[inline(always)]
    fn deref(&self) -> &Stream {
        &self.state.stream
    }
}

impl<'a> StreamGuard<'a> {
    /// Every use of the driver's stream passes through here.
    #[inline(always)]
    fn new(tracked: &'a TrackedStream, state: StreamMutexGuard<'a, State>) -> Result<Self> {
        Ok(Self { tracked, state })
    }

    /// The submission index of the newest command.
    #[inline(always)]
    pub fn index(&self) -> u64 {
        self.tracked.submitted.load(Relaxed)
    }

    /// Starts a command. It keeps its submission index even if it fails, as some of its work may remain.
    #[inline(always)]
    pub fn begin_command(&mut self) -> Result {
        self.settle_tail()?;
        self.tracked.is_submitting.store(true, Release);
        self.tracked.submitted.store(self.index() + 1, Release);
        Ok(())
    }

    /// Gives the work that callers have put on the stream a submission index.
    pub fn count_foreign_work(&mut self) -> Result {
        if self.tracked.has_foreign_work() {
            self.settle_tail()?;
            self.tracked.submitted.store(self.index() + 1, Release);
        }
        Ok(())
    }

    /// The event for the end of the stream.
    #[inline(always)]
    pub fn tail(&mut self) -> Result<Arc<LazyEvent>> {
        let State { stream, tail, plain, .. } = &mut *self.state;
        let tail = tail.get_or_insert_with(|| plain.take(stream.gpu, EVENT_DISABLE_TIMING)).clone();
        // A borrower's work could come next, unannounced.
        if self.tracked.borrowers.load(Relaxed) > 0 {
            tail.record(stream)?;
        }
        Ok(tail)
    }

    /// Records an event that has a time.
    pub fn stamp(&mut self) -> Result<Arc<LazyEvent>> {
        let stamp = self.state.timed.take(self.tracked.gpu, 0);
        self.state.timed.keep(stamp.clone());
        stamp.record(self).map(|()| stamp)
    }

    /// Makes the current command wait for a recorded event, which lies at `place` unless it was imported.
    pub fn wait_for(&mut self, event: RawEvent, place: Option<(&TrackedStream, u64)>) -> Result {
        if place.is_none_or(|(other, _)| other.has_host_writers()) {
            self.note_host_writer();
        }
        let (place, awaited) = (place.map(|(other, index)| (other.id, index)), self.state.awaited);
        if place.is_none_or(|(id, index)| awaited.0 != id || awaited.1 < index) {
            // SAFETY: the stream is alive, and the driver looks the event up.
            unsafe { self.gpu.api.stream_wait_event(*self.handle(), event, 0) }?;
            self.state.awaited = place.unwrap_or_default();
        }
        Ok(())
    }

    /// Notes that the current command runs host code, which may write pageable memory.
    #[inline(always)]
    pub fn note_host_writer(&self) {
        self.tracked.host_writer.store(self.index(), Release);
    }

    /// Notes that the current command runs device code, which on some systems may write pageable memory.
    #[inline(always)]
    pub fn note_device_code(&self) {
        if self.tracked.gpu.reaches_pageable_memory {
            self.note_host_writer();
        }
    }

    /// The driver reads a pageable source during the call, so earlier work that may write it must end first.
    pub fn await_host_writers(&self) -> Result {
        if self.tracked.has_host_writers() && !self.is_in_capture()? {
            lazy_event::finish(self)?;
            self.tracked.host_writer.store(0, Release);
        }
        Ok(())
    }

    fn is_in_capture(&self) -> Result<bool> {
        Ok(self.tracked.has_foreign_work() && self.is_being_captured()?)
    }

    /// Pins the last command's event to its place, before other work gets in front of it.
    #[inline(always)]
    fn settle_tail(&mut self) -> Result {
        match &self.state.tail {
            None => Ok(()),
            // Its event was dropped unused, so it can stand for the next end just as well.
            Some(tail) if is_unshared(tail) && tail.is_due() => Ok(()),
            Some(_) => self.retire_tail(),
        }
    }

    #[inline(never)]
    fn retire_tail(&mut self) -> Result {
        let is_complete = self.tracked.has_reached(self.index());
        let State { stream, tail, plain, .. } = &mut *self.state;
        match tail {
            Some(tail) if is_complete => tail.forgo(),
            Some(tail) => tail.record(stream)?,
            None => {}
        }
        tail.take().into_iter().for_each(|tail| plain.keep(tail));
        Ok(())
    }
}

impl Drop for StreamGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.tracked.is_submitting.store(false, Release);
    }
}

/// Whether no event holds the lazy event. If so, all that its events did to it is visible.
#[inline(always)]
fn is_unshared(lazy: &Arc<LazyEvent>) -> bool {
    let is_unshared = Arc::strong_count(lazy) == 1;
    fence(Acquire);
    is_unshared
}
