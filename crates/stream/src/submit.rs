//! Puts a command in its place on one stream: behind its wait list, and with the event that the caller wants.

use std::sync::Arc;

use ferrule_kit::Result;
use ferrule_kit::backend::LateError;

use crate::batch::{self, Batch, HeldLaunch};
use crate::clock::Clock;
use crate::event::{Event, Timing};
use crate::tracked_stream::{Locked, Query, StreamGuard, TrackedStream};
use crate::vendor::RawLaunch;

/// What the caller wants to know about a command.
#[derive(Clone, Copy)]
pub enum Report {
    Nothing,
    Completion,
    /// When it started and ended.
    Span(&'static Clock),
    /// When the stream got to it.
    Instant(&'static Clock),
}

/// How far a command is when its driver calls return.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Issued {
    Pending,
    /// It is complete, and so is all earlier work of the stream.
    Complete,
}

/// # Safety
/// As for [`Stream::launch`](crate::stream::Stream::launch).
#[inline(always)]
pub unsafe fn issue_launch(stream: &StreamGuard, launch: &RawLaunch) -> Result<Issued> {
    stream.locked.note_device_code();
    // SAFETY: as the caller promises.
    unsafe { stream.launch(launch) }.map(|()| Issued::Pending)
}

impl TrackedStream {
    /// Runs `issue`, which puts a command on the stream, ordered behind the events `after`.
    #[inline(always)]
    pub fn submit<'a>(
        self: &Arc<Self>,
        after: impl Iterator<Item = &'a Event> + Clone,
        report: Report,
        issue: impl FnOnce(&StreamGuard) -> Result<Issued>,
    ) -> Result<Option<Event>> {
        let after = after.filter(|event| !event.precedes(self));
        // Recording an event takes its own stream, and no thread may hold two.
        after.clone().try_for_each(|event| event.record().map(drop))?;
        let mut guard = self.lock()?;
        guard.begin_command()?;
        for event in after {
            event.precede(&mut guard.locked)?;
        }
        if let Report::Span(clock) | Report::Instant(clock) = report {
            return self.issue_timed(&mut guard, clock, matches!(report, Report::Span(_)), issue).map(Some);
        }
        if issue(&guard)? == Issued::Complete {
            self.reach(guard.locked.index());
            batch::note_wait();
        }
        matches!(report, Report::Completion).then(|| self.event_at_tail(&mut guard.locked)).transpose()
    }

    /// Gives a launch to `batch`, ordered behind the events `after`, none of which may be an imported one.
    /// If the stream cannot be held, it gives the launch to the driver instead.
    #[inline(always)]
    pub fn submit_held<'a>(
        self: &Arc<Self>,
        after: impl Iterator<Item = &'a Event> + Clone,
        report: Report,
        (batch, late_error): (&'static Batch, &LateError),
        launch: HeldLaunch,
    ) -> Result<Option<Event>> {
        let after = after.filter(|event| !event.precedes(self));
        after.clone().try_for_each(|event| event.record_in(batch, late_error))?;
        let Some(mut holder) = self.hold(batch, late_error) else {
            // SAFETY: a held launch has all its parameters.
            return self
                .submit(after, report, |stream| launch.with_raw(|raw| unsafe { issue_launch(stream, raw) }));
        };
        holder.begin_command()?;
        for event in after {
            event.precede(&mut holder.0)?;
        }
        holder.launch(launch)?;
        // Libraries expect the device of the last launch to be current. The launch runs even if that fails.
        _ = self.gpu.enter();
        matches!(report, Report::Completion).then(|| self.event_at_tail(&mut holder.0)).transpose()
    }

    /// Submits a command that only waits for `after`. Where that is no wait at all, the driver is not called.
    pub fn submit_marker<'a>(
        self: &Arc<Self>,
        after: impl Iterator<Item = &'a Event> + Clone,
        report: Report,
    ) -> Result<Option<Event>> {
        match (report, after.clone().all(|event| event.precedes(self))) {
            (Report::Nothing, true) => Ok(None),
            (Report::Completion, true) => self.fence().map(Some),
            _ => self.submit(after, report, |_| Ok(Issued::Pending)),
        }
    }

    /// An event for all of the work so far.
    pub fn fence(self: &Arc<Self>) -> Result<Event> {
        self.fence_with(self.lock()?)
    }

    /// A fence, unless that would wait for another thread's submission or become part of a capture.
    pub fn try_fence(self: &Arc<Self>) -> Result<Option<Event>> {
        match self.lock_for_query()? {
            Query::Ready(guard) => self.fence_with(guard).map(Some),
            Query::Held(mut locked) => self.event_at_tail(&mut locked).map(Some),
            Query::Unknown => Ok(None),
        }
    }

    fn fence_with(self: &Arc<Self>, mut guard: StreamGuard) -> Result<Event> {
        guard.count_foreign_work()?;
        self.event_at_tail(&mut guard.locked)
    }

    #[inline(always)]
    fn event_at_tail(self: &Arc<Self>, locked: &mut Locked) -> Result<Event> {
        Ok(Event::new(self, locked.index(), locked.tail()?, None))
    }

    #[inline(never)]
    fn issue_timed(
        self: &Arc<Self>,
        guard: &mut StreamGuard,
        clock: &'static Clock,
        takes_time: bool,
        issue: impl FnOnce(&StreamGuard) -> Result<Issued>,
    ) -> Result<Event> {
        let (anchor, queued) = clock.now(self.gpu)?;
        let start = guard.stamp()?;
        issue(guard)?;
        let end = if takes_time { guard.stamp()? } else { start.clone() };
        Ok(Event::new(self, guard.locked.index(), end, Some(Timing { clock, anchor, queued, start })))
    }
}
