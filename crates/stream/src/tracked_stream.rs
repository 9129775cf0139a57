//! A stream, with a count of its commands and of how many are known to be complete.
//!
//! The counts answer most questions without the driver: a command is done once its submission index has been
//! reached, and it precedes every later command of the same stream.
//!
//! The event of the last command is not recorded until somebody needs it, or until more work is about to
//! follow while it is still held. An event that is dropped before then costs no driver call.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicUsize, fence};

use ferrule_kit::Result;
use ferrule_kit::support::sync::rank;

use crate::api::{EVENT_DISABLE_TIMING, RawStream, code};
use crate::event::{Event, LazyEvent, Timing};
use crate::gpu::{Gpu, is_ready};
use crate::stream::Stream;
use crate::sync::{AtomicBool, AtomicU64, Mutex};

/// Driver events that a stream keeps for reuse.
const KEPT_EVENTS: usize = 256;

pub struct TrackedStream {
    pub gpu: &'static Gpu,
    pub stream: Stream,
    owned: bool,
    id: u64,
    submitted: AtomicU64,
    completed: AtomicU64,
    /// Others can submit to the stream, so the counts do not cover all of its work.
    exposed: AtomicBool,
    state: Mutex<State, rank::Stream>,
}

#[derive(Default)]
struct State {
    /// The lazy event for the end of the stream, which may not have been recorded yet.
    tail: Option<Arc<LazyEvent>>,
    plain: EventPool,
    timed: EventPool,
    /// The stream and submission index that this one last waited for.
    awaited: (u64, u64),
}

/// Lazy events that were handed out, oldest first. One is free once no event holds it.
#[derive(Default)]
struct EventPool(VecDeque<Arc<LazyEvent>>);

impl EventPool {
    #[inline(never)]
    fn take(&mut self, gpu: &'static Gpu, flags: u32) -> Arc<LazyEvent> {
        if let Some(mut oldest) = self.0.pop_front() {
            if let Some(free) = Arc::get_mut(&mut oldest) {
                free.renew();
                return oldest;
            }
            self.0.push_back(oldest);
        }
        Arc::new(LazyEvent::new(gpu, flags))
    }

    fn keep(&mut self, lazy: Arc<LazyEvent>) {
        self.0.truncate(KEPT_EVENTS);
        self.0.push_back(lazy);
    }
}

/// What the caller wants to know about a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Nothing,
    Completion,
    /// When it started and ended.
    Span,
    /// When the stream got to it.
    Instant,
}

/// How far a command is when its driver calls return.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Issued {
    Pending,
    /// It is complete, and so is all earlier work of the stream.
    Complete,
}

impl TrackedStream {
    pub fn new(gpu: &'static Gpu, stream: Stream) -> Arc<Self> {
        Arc::new(Self::with(gpu, stream, true, false))
    }

    /// A stream over a stream that also gets work from elsewhere.
    pub fn exposed(gpu: &'static Gpu, stream: Stream, owned: bool) -> Arc<Self> {
        Arc::new(Self::with(gpu, stream, owned, true))
    }

    fn with(gpu: &'static Gpu, stream: Stream, owned: bool, exposed: bool) -> Self {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(1);
        Self {
            gpu,
            stream,
            owned,
            id: NEXT_ID.fetch_add(1, Relaxed) as u64,
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            exposed: AtomicBool::new(exposed),
            state: Mutex::default(),
        }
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
        self.exposed.load(Acquire) || !self.has_reached(self.last_index())
    }

    /// Runs `issue`, which puts a command on the stream, ordered behind the events `after`.
    #[inline(always)]
    pub fn submit<'a>(
        self: &Arc<Self>,
        after: impl IntoIterator<Item = &'a Event>,
        report: Report,
        issue: impl FnOnce(Stream) -> Result<Issued>,
    ) -> Result<Option<Event>> {
        self.gpu.enter()?;
        let state = &mut *self.state.lock();
        self.settle_tail(state)?;

        let outcome =
            after.into_iter().try_for_each(|event| self.wait_for(state, event)).and_then(|()| match report {
                Report::Nothing | Report::Completion => Ok((issue(self.stream)?, None)),
                Report::Span | Report::Instant => {
                    Ok((Issued::Pending, Some(self.time(state, report, issue)?)))
                }
            });
        // A command that failed may have left some of its work, so it takes a submission index too.
        let index = self.submitted.load(Relaxed) + 1;
        self.submitted.store(index, Release);
        let (issued, timed) = outcome?;
        if issued == Issued::Complete {
            self.reach(index);
        }

        Ok(match timed {
            Some((timing, end)) => Some(Event::new(self, index, end, Some(timing))),
            None if report == Report::Nothing => None,
            None => Some(self.event_at_tail(state)?),
        })
    }

    /// An event for all of the work so far.
    pub fn fence(self: &Arc<Self>) -> Result<Event> {
        self.fence_in(&mut self.state.lock())
    }

    /// A fence, unless that would wait for another thread's submission or become part of a capture.
    pub fn try_fence(self: &Arc<Self>) -> Result<Option<Event>> {
        match self.state.try_lock() {
            Some(mut state) if !self.is_being_captured()? => self.fence_in(&mut state).map(Some),
            _ => Ok(None),
        }
    }

    /// Whether the caller is capturing the stream into a graph, which a query would spoil.
    fn is_being_captured(&self) -> Result<bool> {
        if !self.exposed.load(Acquire) || self.gpu.api.capture_info.is_none() {
            return Ok(false);
        }
        let api = self.gpu.enter()?;
        let (mut status, mut id, mut graph, mut nodes, mut count) = Default::default();
        // SAFETY: the stream lives as long as the stream, and the call fills each place.
        match unsafe {
            api.capture_info(*self.stream.lock(), &mut status, &mut id, &mut graph, &mut nodes, &mut count)
        } {
            Err(failure) if code::CAPTURE.contains(&failure.code) => Ok(true),
            outcome => Ok(outcome.map(|()| status != 0)?),
        }
    }

    fn fence_in(self: &Arc<Self>, state: &mut State) -> Result<Event> {
        if self.exposed.load(Relaxed) {
            self.gpu.enter()?;
            self.settle_tail(state)?;
            self.submitted.fetch_add(1, Release);
        }
        self.event_at_tail(state)
    }

    /// The stream, for the caller's own use from now on.
    pub fn expose(&self) -> Result<RawStream> {
        self.gpu.enter()?;
        if !self.exposed.load(Acquire) {
            let state = &mut *self.state.lock();
            self.settle_tail(state)?;
            self.exposed.store(true, Release);
        }
        Ok(*self.stream.lock())
    }

    pub fn finish(&self) -> Result {
        let index = self.last_index();
        if self.may_be_busy() {
            self.gpu.enter()?;
            self.stream.finish(self.gpu)?;
            self.reach(index);
        }
        Ok(())
    }

    pub fn is_idle(&self) -> Result<bool> {
        if self.is_being_captured()? {
            return Ok(false);
        }
        let index = self.last_index();
        // SAFETY: the stream lives as long as the stream.
        let is_idle =
            !self.may_be_busy() || is_ready(unsafe { self.gpu.enter()?.stream_query(*self.stream.lock()) })?;
        if is_idle {
            self.reach(index);
        }
        Ok(is_idle)
    }

    #[inline(always)]
    fn event_at_tail(self: &Arc<Self>, state: &mut State) -> Result<Event> {
        let lazy = state.tail.get_or_insert_with(|| state.plain.take(self.gpu, EVENT_DISABLE_TIMING)).clone();
        // The caller's own work could come next, unannounced.
        if self.exposed.load(Relaxed) {
            lazy.record(self.stream)?;
        }
        Ok(Event::new(self, self.submitted.load(Relaxed), lazy, None))
    }

    /// Pins the last command's event to its place, before other work gets in front of it.
    #[inline(always)]
    fn settle_tail(&self, state: &mut State) -> Result {
        match &state.tail {
            None => Ok(()),
            // Its event was dropped unused, so it can stand for the next end just as well.
            Some(tail) if is_unshared(tail) && tail.is_due() => Ok(()),
            Some(_) => self.retire_tail(state),
        }
    }

    #[inline(never)]
    fn retire_tail(&self, state: &mut State) -> Result {
        match &state.tail {
            Some(tail) if self.has_reached(self.submitted.load(Relaxed)) => tail.forgo(),
            Some(tail) => _ = tail.record(self.stream)?,
            None => {}
        }
        state.tail.take().into_iter().for_each(|tail| state.plain.keep(tail));
        Ok(())
    }

    #[inline(never)]
    fn wait_for(&self, state: &mut State, event: &Event) -> Result {
        let place = event.place().map(|(tracked, index)| (tracked.id, index));
        if event.precedes(self)
            || place.is_some_and(|(id, index)| state.awaited.0 == id && state.awaited.1 >= index)
        {
            return Ok(());
        }
        // Recording makes the event's device current, whatever comes of it.
        let (raw, api) = (event.recorded()?, self.gpu.enter()?);
        let Some(raw) = raw else { return Ok(()) };
        // SAFETY: the caller holds the event, and the stream lives as long as the stream.
        unsafe { api.stream_wait_event(*self.stream.lock(), raw, 0) }?;
        state.awaited = place.unwrap_or_default();
        Ok(())
    }

    /// Issues a command between two timed lazy events, and gives the second.
    #[inline(never)]
    fn time(
        &self,
        state: &mut State,
        report: Report,
        issue: impl FnOnce(Stream) -> Result<Issued>,
    ) -> Result<(Timing, Arc<LazyEvent>)> {
        let (anchor, queued) = self.gpu.clock.now(self.gpu)?;
        let mut stamp = || {
            let lazy = state.timed.take(self.gpu, 0);
            state.timed.keep(lazy.clone());
            lazy.record(self.stream).map(|_| lazy)
        };
        let start = stamp()?;
        issue(self.stream)?;
        let end = if report == Report::Instant { start.clone() } else { stamp()? };
        Ok((Timing { anchor, queued, start }, end))
    }
}

/// Whether no event holds the lazy event. If so, all that its events did to it is visible.
#[inline(always)]
fn is_unshared(lazy: &Arc<LazyEvent>) -> bool {
    let is_unshared = Arc::strong_count(lazy) == 1;
    fence(Acquire);
    is_unshared
}

impl Drop for TrackedStream {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the stream is ours, and the driver lets its work finish.
            self.gpu.release(|api| unsafe { api.stream_destroy(*self.stream.lock()) });
        }
    }
}
