//! Events: a place in a stream, and the driver event that marks it once somebody needs that.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self as kit, Native, Progress, Timestamps};
use ferrule_kit::support::sync::rank;
use ferrule_kit::{Result, bail};

use crate::api::{EVENT_DISABLE_TIMING, RawEvent, output};
use crate::clock::{Anchor, elapsed};
use crate::gpu::{Gpu, is_ready};
use crate::stream::Stream;
use crate::sync::{AtomicBool, Mutex};
use crate::tracked_stream::TrackedStream;

/// A driver event, made when it is first recorded.
pub struct LazyEvent {
    gpu: &'static Gpu,
    flags: u32,
    owned: bool,
    raw: Mutex<Option<RawEvent>, rank::BackendEvent>,
    /// It stands for the end of its stream, and has yet to be recorded there. It is cleared under the lock.
    is_due: AtomicBool,
}

impl LazyEvent {
    pub fn new(gpu: &'static Gpu, flags: u32) -> Self {
        Self { gpu, flags, owned: true, raw: Mutex::new(None), is_due: AtomicBool::new(true) }
    }

    pub fn renew(&mut self) {
        *self.is_due.get_mut() = true;
    }

    pub fn is_due(&self) -> bool {
        self.is_due.load(Relaxed)
    }

    /// Its work is complete already, so it need never be recorded.
    pub fn forgo(&self) {
        let _recording = self.raw.lock();
        self.is_due.store(false, Relaxed);
    }

    /// Records it if that is due. Its device must be current.
    ///
    /// A stream calls this before it takes more work, so the lock keeps that work behind the record.
    pub fn record(&self, stream: Stream) -> Result<Option<RawEvent>> {
        let mut slot = self.raw.lock();
        if self.is_due() {
            let raw = self.create(&mut slot)?;
            // SAFETY: the event is ours, and the caller holds the stream's stream.
            unsafe { self.gpu.api.event_record(raw, *stream.lock()) }?;
            self.is_due.store(false, Relaxed);
        }
        Ok(*slot)
    }

    pub fn raw(&self) -> RawEvent {
        self.raw.lock().unwrap_or_default()
    }

    fn create(&self, slot: &mut Option<RawEvent>) -> Result<RawEvent> {
        if let Some(raw) = *slot {
            return Ok(raw);
        }
        // SAFETY: the call writes one handle.
        Ok(*slot.insert(output(|event| unsafe { self.gpu.api.event_create(event, self.flags) })?))
    }
}

impl Drop for LazyEvent {
    fn drop(&mut self) {
        if let Some(raw) = self.raw.get_mut().filter(|_| self.owned) {
            // SAFETY: the event is ours, and the driver allows this while it is pending.
            self.gpu.release(|api| unsafe { api.event_destroy(raw) });
        }
    }
}

/// What a profiled event has beside its own lazy event, which is the end.
#[derive(Clone)]
pub struct Timing {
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

    pub fn import(gpu: &'static Gpu, Native { handle, owned }: Native) -> Self {
        let (raw, is_due) = (Mutex::new((handle != 0).then_some(RawEvent(handle))), AtomicBool::new(false));
        let lazy = LazyEvent { gpu, flags: EVENT_DISABLE_TIMING, owned: owned || handle == 0, raw, is_due };
        Self { place: None, lazy: Arc::new(lazy), timing: None }
    }

    pub fn place(&self) -> Option<(&Arc<TrackedStream>, u64)> {
        self.place.as_ref().map(|(tracked, index)| (tracked, *index))
    }

    pub fn is_known_complete(&self) -> bool {
        self.place().is_some_and(|(tracked, index)| tracked.has_reached(index))
    }

    /// Whether new work on `tracked` comes after this without a wait.
    pub fn precedes(&self, tracked: &TrackedStream) -> bool {
        self.place().is_some_and(|(own, index)| std::ptr::eq(&**own, tracked) || own.has_reached(index))
    }

    /// The driver's event, or none if there is nothing to wait for. It makes the event's device current.
    pub fn recorded(&self) -> Result<Option<RawEvent>> {
        if self.is_known_complete() {
            return Ok(None);
        }
        self.lazy.gpu.enter()?;
        self.lazy.record(self.place().map(|(tracked, _)| tracked.stream).unwrap_or_default())
    }

    fn note_complete(&self) {
        if let Some((tracked, index)) = self.place() {
            tracked.reach(index);
        }
    }
}

impl kit::Object for Event {
    fn native(&self) -> Result<usize> {
        if let Some(raw) = self.recorded()? {
            return Ok(raw.0);
        }
        // An event that was never recorded counts as complete, and so does an earlier record on this stream.
        self.lazy.gpu.enter()?;
        Ok(self.lazy.create(&mut self.lazy.raw.lock())?.0)
    }
}

impl kit::Event for Event {
    fn progress(&self) -> Result<Progress> {
        let Some(raw) = self.recorded()? else { return Ok(Progress::Complete) };
        // SAFETY: the lazy event keeps its driver event.
        if !is_ready(unsafe { self.lazy.gpu.api.event_query(raw) })? {
            return Ok(Progress::Submitted);
        }
        self.note_complete();
        Ok(Progress::Complete)
    }

    fn wait(&self) -> Result {
        if let Some(raw) = self.recorded()? {
            // SAFETY: the lazy event keeps its driver event.
            unsafe { self.lazy.gpu.api.event_synchronize(raw) }?;
            self.note_complete();
        }
        Ok(())
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let Some(Timing { anchor, queued, start }) = &self.timing else {
            bail!(UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE, "the event's queue does not profile");
        };
        let gpu = self.lazy.gpu;
        gpu.enter()?;
        let started = gpu.clock.time_of(gpu, start.raw(), anchor)?;
        let ended = started.saturating_add_signed(elapsed(gpu, start.raw(), self.lazy.raw())?);
        Ok(Timestamps { queued: *queued, submitted: *queued, started, ended })
    }

    fn submitted_at(&self) -> Option<u64> {
        self.timing.as_ref().map(|timing| timing.queued)
    }
}
