//! A stream behind a lock, with a count of its commands and of how many are known to be complete.
//!
//! The counts answer most questions without the driver. A command is done once its submission index has been
//! reached, and it precedes every later command of the same stream. For anything else a thread needs a
//! [`StreamGuard`], which is the only way to the driver's stream. Taking one first makes the calls that a batch
//! holds for the stream, so no path can forget to. A [`Holder`] adds to those calls, and cannot reach the driver.
//!
//! The event of the last command is not recorded until somebody needs it, or until more work is about to
//! follow while it is still held. An event that is dropped before then costs no driver call.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::fence;

use ferrule_kit::Result;
use ferrule_kit::backend::LateError;
use ferrule_kit::support::sync::rank;

use crate::api::{EVENT_DISABLE_TIMING, RawStream};
use crate::batch::{self, Action, Batch, Call, Depth, HeldLaunch, Ticket};
use crate::gpu::Gpu;
use crate::lazy_event::{self, EventPool, LazyEvent, StreamEnd};
use crate::stream::Stream;
use crate::sync::{AtomicBool, AtomicU64, Mutex, StreamMutexGuard, thread};

/// A kernel with several buffers depends on several streams, and the next one often on the same.
const AWAITED_STREAMS: usize = 16;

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
    /// The thread that holds the lock is submitting a command or making held calls, which can block for long.
    is_submitting: AtomicBool,
    state: Mutex<State, rank::Stream>,
}

struct State {
    stream: Arc<Stream>,
    /// The last call that a batch has been given for it, unless that is known to have been made.
    held: Option<Ticket>,
    /// The event for the end of the stream, which may not have been recorded yet.
    tail: Option<Arc<LazyEvent>>,
    plain: EventPool,
    timed: EventPool,
    /// Other streams, each in the slot for its id, with the submission index that this one last waited for there.
    awaited: [(usize, u64); AWAITED_STREAMS],
    depth: Depth,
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
        let (plain, timed) = Default::default();
        Arc::new(Self {
            gpu: stream.gpu,
            id: stream.id,
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            host_writer: AtomicU64::new(0),
            borrowers: AtomicU64::new(is_shared.into()),
            is_shared: AtomicBool::new(is_shared),
            is_submitting: AtomicBool::new(false),
            state: Mutex::new(State {
                stream: stream.into(),
                held: None,
                tail: None,
                plain,
                timed,
                awaited: [(0, 0); _],
                depth: Depth::default(),
            }),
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
        StreamGuard::new(Locked::new(self, self.state.lock()))
    }

    /// Takes the stream to add calls to `batch`. It gives `None` if a caller's own work could get in front of them,
    /// or if the driver has no room for them.
    #[inline(always)]
    pub fn hold<'a>(&'a self, batch: &'static Batch, late_error: &'a LateError) -> Option<Holder<'a>> {
        let locked = Locked::new(self, self.state.lock());
        let mut holder = (!self.has_foreign_work()).then(|| Holder::new(locked, batch, late_error))?;
        let pending = holder.0.index() - self.completed.load(Acquire);
        (pending < Depth::SHALLOW || holder.measure_room(pending)).then_some(holder)
    }

    /// Calls `attempt` with the stream whenever no other thread has it, for as long as `is_needed`.
    ///
    /// It does not queue for the lock, as another thread may be blocked in a copy while it holds the stream.
    fn when_free<'a, T>(
        &'a self,
        is_needed: impl Fn() -> bool,
        attempt: impl FnOnce(Locked<'a>) -> T,
    ) -> Option<T> {
        while is_needed() {
            match self.state.try_lock() {
                Some(state) => return Some(attempt(Locked::new(self, state))),
                None => thread::yield_now(),
            }
        }
        None
    }

    /// Takes the stream to ask about its work. That is no use during a submission, and would spoil a capture.
    pub fn lock_for_query(&self) -> Result<Query<'_>> {
        let query = self.when_free(
            || !self.is_submitting.load(Acquire),
            |locked| {
                if locked.has_held_calls() {
                    return Ok(Query::Held(locked));
                }
                let guard = StreamGuard::new(locked)?;
                Ok(if guard.is_in_capture()? { Query::Unknown } else { Query::Ready(guard) })
            },
        );
        query.unwrap_or(Ok(Query::Unknown))
    }

    /// Sees to it that an event of this stream is recorded. A thread that is blocked on the stream has done so.
    pub fn record(&self, event: &LazyEvent) -> Result {
        let record = |locked: Locked| match locked.state.held.filter(|_| !locked.ends_with(event)) {
            // Its record is among the held calls, and those after it are not needed.
            Some(ticket) => {
                drop(locked);
                ticket.flush_while(|| event.is_due());
                Ok(())
            }
            None => event.record(&*StreamGuard::new(locked)?),
        };
        self.when_free(|| event.is_due(), record).unwrap_or(Ok(()))
    }

    /// As [`Self::record`], but says no rather than make held calls, which can block. They are made soon anyway.
    pub fn try_record(&self, event: &LazyEvent) -> Result<bool> {
        let record = |locked: Locked| match locked.has_held_calls() {
            true => Ok(!event.is_due()),
            false => event.record(&*StreamGuard::new(locked)?).map(|()| true),
        };
        let may_succeed = || event.is_due() && !self.is_submitting.load(Acquire);
        self.when_free(may_succeed, record).unwrap_or_else(|| Ok(!event.is_due()))
    }

    /// Sees to it that an event of this stream is recorded before the calls that `batch` is given from now on.
    pub fn record_in(&self, event: &LazyEvent, batch: &'static Batch, late_error: &LateError) -> Result {
        let record = |locked| {
            // While there are borrowers an event is recorded at once, so a due one shows that there are none.
            let Holder(locked) = &mut Holder::new(locked, batch, late_error);
            if locked.ends_with(event) && event.is_due() { locked.retire_tail() } else { Ok(()) }
        };
        self.when_free(|| event.is_due(), record).unwrap_or(Ok(()))
    }

    /// Makes its held calls now.
    pub fn flush(&self) -> Result {
        let flush = |locked| StreamGuard::new(locked).map(drop);
        self.when_free(|| !self.is_submitting.load(Acquire), flush).unwrap_or(Ok(()))
    }

    pub fn finish(&self) -> Result {
        batch::note_wait();
        if self.may_be_busy() {
            let (index, end) =
                self.lock().and_then(|guard| Ok((guard.locked.index(), StreamEnd::of(&guard)?)))?;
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
        let Query::Ready(guard) = self.lock_for_query()? else { return Ok(false) };
        let is_idle = guard.is_idle()?;
        if is_idle {
            self.reach(guard.locked.index());
        }
        Ok(is_idle)
    }

    /// Lets the caller put its own work on the stream until the loan is dropped.
    pub fn lend(&self) -> Result<Loan<'_>> {
        let mut guard = self.lock()?;
        guard.locked.settle_tail()?;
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

/// What [`TrackedStream::lock_for_query`] has found.
pub enum Query<'a> {
    Ready(StreamGuard<'a>),
    /// Some of its work has not reached the driver.
    Held(Locked<'a>),
    Unknown,
}

/// A stream's lock. It keeps the counts and the events, and gives no access to the driver's stream.
pub struct Locked<'a> {
    tracked: &'a TrackedStream,
    state: StreamMutexGuard<'a, State>,
    /// Where its driver calls go, if they are not made at once.
    batch: Option<(&'static Batch, &'a LateError)>,
}

impl<'a> Locked<'a> {
    #[inline(always)]
    fn new(tracked: &'a TrackedStream, state: StreamMutexGuard<'a, State>) -> Self {
        Self { tracked, state, batch: None }
    }

    fn has_held_calls(&self) -> bool {
        self.state.held.is_some_and(|ticket| !ticket.is_made())
    }

    fn ends_with(&self, event: &LazyEvent) -> bool {
        self.state.tail.as_deref().is_some_and(|tail| std::ptr::eq(tail, event))
    }

    /// Makes its held calls, if their batch is one that `is_due`.
    #[inline(always)]
    fn flush_if(&mut self, is_due: impl FnOnce(&Batch) -> bool) {
        if let Some(ticket) = self.state.held.take_if(|ticket| is_due(ticket.batch)) {
            self.tracked.is_submitting.store(true, Release);
            ticket.flush();
            self.tracked.is_submitting.store(false, Release);
        }
    }

    /// The submission index of the newest command.
    #[inline(always)]
    pub fn index(&self) -> u64 {
        self.tracked.submitted.load(Relaxed)
    }

    /// Starts a command. It keeps its submission index even if it fails, as some of its work may remain.
    #[inline(always)]
    fn begin_command(&mut self) -> Result {
        self.settle_tail()?;
        self.tracked.is_submitting.store(true, Release);
        self.tracked.submitted.store(self.index() + 1, Release);
        Ok(())
    }

    /// The event for the end of the stream.
    #[inline(always)]
    pub fn tail(&mut self) -> Result<Arc<LazyEvent>> {
        let State { stream, tail, plain, .. } = &mut *self.state;
        let tail = tail.get_or_insert_with(|| plain.take(stream.gpu, EVENT_DISABLE_TIMING)).clone();
        // A borrower's work could come next, unannounced. No call is held while there is one.
        if self.tracked.borrowers.load(Relaxed) > 0 {
            tail.record(stream)?;
        }
        Ok(tail)
    }

    /// Makes the current command wait for an event, which lies at `place` unless it was imported. The event must
    /// be recorded by the time that the wait is made.
    pub fn wait_for(&mut self, event: &Arc<LazyEvent>, place: Option<(&TrackedStream, u64)>) -> Result {
        if place.is_none_or(|(other, _)| other.has_host_writers()) {
            self.note_host_writer();
        }
        // A caller may be capturing its stream, and then the wait would hold only within that graph.
        let Some((other, index)) = place.filter(|_| !self.tracked.has_foreign_work()) else {
            return self.call(Action::Wait(event.clone()));
        };
        let slot = other.id % AWAITED_STREAMS;
        if !matches!(self.state.awaited[slot], (id, awaited) if id == other.id && awaited >= index) {
            self.call(Action::Wait(event.clone()))?;
            self.state.awaited[slot] = (other.id, index);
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

    #[inline(always)]
    fn call(&mut self, action: Action) -> Result {
        let Some((batch, late_error)) = self.batch else { return action.make(&self.state.stream) };
        let call = Call { stream: self.state.stream.clone(), late_error: late_error.clone(), action };
        // Adding may wait for earlier calls, and no query must wait for that.
        self.tracked.is_submitting.store(true, Release);
        self.state.held = Some(batch.add(call));
        Ok(())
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
            Some(tail) if self.batch.is_none() => tail.record(stream)?,
            _ => {}
        }
        let Some(event) = tail.take() else { return Ok(()) };
        let is_pooled = plain.keep(event.clone());
        if event.is_due() { self.call(Action::Record { event, is_pooled }) } else { Ok(()) }
    }
}

impl Drop for Locked<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.tracked.is_submitting.store(false, Release);
    }
}

/// Access to a stream, whose device is current and which has had all of its held calls.
pub struct StreamGuard<'a> {
    pub locked: Locked<'a>,
}

impl Deref for StreamGuard<'_> {
    type Target = Stream;

    #[inline(always)]
    fn deref(&self) -> &Stream {
        &self.locked.state.stream
    }
}

impl<'a> StreamGuard<'a> {
    #[inline(always)]
    fn new(mut locked: Locked<'a>) -> Result<Self> {
        locked.flush_if(|_| true);
        locked.tracked.gpu.enter()?;
        Ok(Self { locked })
    }

    #[inline(always)]
    pub fn begin_command(&mut self) -> Result {
        self.locked.begin_command()
    }

    /// Gives the work that callers have put on the stream a submission index.
    pub fn count_foreign_work(&mut self) -> Result {
        if self.locked.tracked.has_foreign_work() { self.locked.begin_command() } else { Ok(()) }
    }

    /// Records an event that has a time.
    pub fn stamp(&mut self) -> Result<Arc<LazyEvent>> {
        let Locked { tracked, state, .. } = &mut self.locked;
        let stamp = state.timed.take(tracked.gpu, 0);
        state.timed.keep(stamp.clone());
        stamp.record(self).map(|()| stamp)
    }

    /// The driver reads a pageable source during the call, so earlier work that may write it must end first.
    pub fn await_host_writers(&self) -> Result {
        let tracked = self.locked.tracked;
        if tracked.has_host_writers() && !self.is_in_capture()? {
            lazy_event::finish(self)?;
            tracked.host_writer.store(0, Release);
        }
        Ok(())
    }

    pub fn is_in_capture(&self) -> Result<bool> {
        Ok(self.locked.tracked.has_foreign_work() && self.is_being_captured()?)
    }
}

/// A stream whose driver calls go to a batch.
pub struct Holder<'a>(pub Locked<'a>);

impl<'a> Holder<'a> {
    #[inline(always)]
    fn new(mut locked: Locked<'a>, batch: &'static Batch, late_error: &'a LateError) -> Self {
        // Two batches have no order between them.
        locked.flush_if(|other| !std::ptr::eq(other, batch));
        locked.batch = Some((batch, late_error));
        Self(locked)
    }

    #[inline(always)]
    pub fn begin_command(&mut self) -> Result {
        self.0.begin_command()
    }

    /// Whether the driver has room for a launch. Finding out takes an event now and then.
    fn measure_room(&mut self, pending: u64) -> bool {
        let Self(locked) = self;
        let end = locked.index() - locked.state.stream.launches_saved.load(Relaxed);
        if let Some(event) = locked.state.depth.update(locked.tracked.gpu, end, pending) {
            // A call that is held reports its failure later.
            _ = locked.call(Action::Record { event, is_pooled: false });
        }
        locked.state.depth.has_room(end)
    }

    #[inline(always)]
    pub fn launch(&mut self, launch: HeldLaunch) -> Result {
        self.0.note_device_code();
        self.0.call(Action::Launch(launch))
    }
}

/// Whether no event holds the lazy event. If so, all that its events did to it is visible.
#[inline(always)]
fn is_unshared(lazy: &Arc<LazyEvent>) -> bool {
    let is_unshared = Arc::strong_count(lazy) == 1;
    fence(Acquire);
    is_unshared
}
