//! Puts a command in its place on one stream: behind its wait list, and with the event that the caller wants.

use std::sync::Arc;

use ferrule_kit::Result;

use crate::clock::Clock;
use crate::event::{Event, Timing};
use crate::tracked_stream::{StreamGuard, TrackedStream};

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
            event.recorded().map_or(Ok(()), |raw| guard.wait_for(raw, event.place()))?;
        }
        if let Report::Span(clock) | Report::Instant(clock) = report {
            return self.issue_timed(&mut guard, clock, matches!(report, Report::Span(_)), issue).map(Some);
        }
        if issue(&guard)? == Issued::Complete {
            self.reach(guard.index());
        }
        matches!(report, Report::Completion).then(|| self.event_at_tail(&mut guard)).transpose()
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
        self.lock_for_query()?.map(|guard| self.fence_with(guard)).transpose()
    }

    fn fence_with(self: &Arc<Self>, mut guard: StreamGuard) -> Result<Event> {
        guard.count_foreign_work()?;
        self.event_at_tail(&mut guard)
    }

    #[inline(always)]
    fn event_at_tail(self: &Arc<Self>, guard: &mut StreamGuard) -> Result<Event> {
        Ok(Event::new(self, guard.index(), guard.tail()?, None))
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
        Ok(Event::new(self, guard.index(), end, Some(Timing { clock, anchor, queued, start })))
    }
}
