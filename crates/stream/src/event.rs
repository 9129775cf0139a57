//! Events: a place in a stream, and the driver event that marks it once somebody needs that.

use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self as kit, LateError, Native, Progress, Timestamps};
use ferrule_kit::{Result, bail};

use crate::api::RawEvent;
use crate::batch::{self, Batch};
use crate::clock::{Anchor, Clock, elapsed};
use crate::gpu::{Gpu, or_after_shutdown};
use crate::lazy_event::LazyEvent;
use crate::tracked_stream::{Locked, TrackedStream};

/// What a profiled event has beside its own lazy event, which is the end.
#[derive(Clone)]
pub struct Timing {
    pub clock: &'static Clock,
    pub anchor: Arc<Anchor>,
    pub queued: u64,
    pub start: Arc<LazyEvent>,
}

#[derive(Clone)]
pub struct Event {
    /// The stream and the submission index there. An imported event has neither.
    place: Option<(Arc<TrackedStream>, u64)>,
    lazy: Arc<LazyEvent>,
    timing: Option<Timing>,
}

impl Event {
    #[inline]
    pub fn new(
        tracked: &Arc<TrackedStream>,
        index: u64,
        lazy: Arc<LazyEvent>,
        timing: Option<Timing>,
    ) -> Self {
        Self { place: Some((tracked.clone(), index)), lazy, timing }
    }

    /// # Safety
    /// As for [`LazyEvent::import`].
    pub unsafe fn import(gpu: &'static Gpu, event: Native) -> Self {
        // SAFETY: the caller's promise.
        Self { place: None, lazy: Arc::new(unsafe { LazyEvent::import(gpu, event) }), timing: None }
    }

    pub fn place(&self) -> Option<(&TrackedStream, u64)> {
        self.place.as_ref().map(|(tracked, index)| (&**tracked, *index))
    }

    pub fn is_known_complete(&self) -> bool {
        self.place().is_some_and(|(tracked, index)| tracked.has_reached(index))
    }

    /// Whether new work on `tracked` comes after this without a wait.
    pub fn precedes(&self, tracked: &TrackedStream) -> bool {
        self.place().is_some_and(|(own, index)| std::ptr::eq(own, tracked) || own.has_reached(index))
    }

    /// The driver's event, or none if there is nothing to wait for. The caller must hold no stream.
    pub fn record(&self) -> Result<Option<RawEvent>> {
        if self.is_known_complete() {
            return Ok(None);
        }
        self.place().map_or(Ok(()), |(tracked, _)| tracked.record(&self.lazy))?;
        Ok(self.lazy.get())
    }

    /// As [`Self::record`], but the record may be one of the calls of `batch`.
    pub fn record_in(&self, batch: &'static Batch, late_error: &LateError) -> Result {
        self.place().map_or(Ok(()), |(tracked, _)| tracked.record_in(&self.lazy, batch, late_error))
    }

    /// Makes a stream's current command wait for this, which has been recorded.
    pub fn precede(&self, stream: &mut Locked) -> Result {
        stream.wait_for(&self.lazy, self.place())
    }

    /// Whether the work is complete. With `waits` it always is.
    fn reaches_end(&self, waits: bool) -> Result<bool> {
        if waits {
            batch::note_wait();
        } else if let Some((tracked, _)) = self.place().filter(|_| !self.is_known_complete())
            && !tracked.try_record(&self.lazy)?
        {
            return Ok(false);
        }
        if self.record()?.is_none() {
            return Ok(true);
        }
        self.lazy.gpu.enter()?;
        let is_complete = if waits { self.lazy.wait().map(|()| true) } else { self.lazy.is_complete() }?;
        if let Some((tracked, index)) = self.place().filter(|_| is_complete) {
            tracked.reach(index);
        }
        Ok(is_complete)
    }
}

impl kit::Object for Event {
    fn native(&self) -> Result<usize> {
        // An event that was never recorded counts as complete, and so does an earlier record on this stream.
        self.record()?;
        self.lazy.gpu.enter()?;
        Ok(self.lazy.create()?.0)
    }
}

impl kit::Event for Event {
    fn progress(&self) -> Result<Progress> {
        let is_complete = or_after_shutdown(self.reaches_end(false), true)?;
        Ok(if is_complete { Progress::Complete } else { Progress::Submitted })
    }

    fn wait(&self) -> Result {
        or_after_shutdown(self.reaches_end(true).map(drop), ())
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let Some(Timing { clock, anchor, queued, start }) = &self.timing else {
            bail!(UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE, "the event's queue does not profile");
        };
        let gpu = self.lazy.gpu;
        gpu.enter()?;
        let started = clock.time_of(gpu, start, anchor)?;
        let ended = started.saturating_add_signed(elapsed(gpu, start, &self.lazy)?);
        Ok(Timestamps { queued: *queued, submitted: *queued, started, ended })
    }

    fn submitted_at(&self) -> Option<u64> {
        self.timing.as_ref().map(|timing| timing.queued)
    }
}
