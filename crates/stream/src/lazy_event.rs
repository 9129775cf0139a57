//! The driver's events, each made only when it is first recorded.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use ferrule_kit::Result;
use ferrule_kit::backend::Native;
use once_cell::sync::OnceCell;

use crate::api::{EVENT_DISABLE_TIMING, RawEvent, RawStream, output};
use crate::gpu::{Gpu, is_ready};
use crate::stream::Stream;
use crate::sync::AtomicBool;

/// How many driver events a pool keeps for reuse.
const KEPT_EVENTS: usize = 256;

pub struct LazyEvent {
    pub gpu: &'static Gpu,
    flags: u32,
    owned: bool,
    raw: OnceCell<RawEvent>,
    /// It has yet to be recorded, at the end of its stream or by a held call. Only a thread that holds the
    /// stream, or makes its held calls, clears this.
    is_due: AtomicBool,
}

impl LazyEvent {
    pub fn new(gpu: &'static Gpu, flags: u32) -> Self {
        Self { gpu, flags, owned: true, raw: OnceCell::new(), is_due: AtomicBool::new(true) }
    }

    /// The caller's event. A null handle gives one that is complete.
    ///
    /// # Safety
    /// The [`Native`] must be a valid event, or null.
    pub unsafe fn import(gpu: &'static Gpu, Native { handle, owned }: Native) -> Self {
        let raw = if handle == 0 { OnceCell::new() } else { RawEvent(handle).into() };
        let owned = owned || handle == 0;
        Self { gpu, flags: EVENT_DISABLE_TIMING, owned, raw, is_due: AtomicBool::new(false) }
    }

    pub fn renew(&mut self) {
        *self.is_due.get_mut() = true;
    }

    pub fn is_due(&self) -> bool {
        self.is_due.load(Acquire)
    }

    /// Its work is complete already, so it need never be recorded.
    pub fn forgo(&self) {
        self.is_due.store(false, Release);
    }

    /// Records it, if that is due. Its device must be current.
    pub fn record(&self, stream: &Stream) -> Result {
        if self.is_due() {
            let raw = self.create()?;
            // SAFETY: both the event and the stream are alive.
            unsafe { self.gpu.api.event_record(raw, *stream.handle()) }?;
            self.is_due.store(false, Release);
        }
        Ok(())
    }

    /// The driver's event, if there is one yet.
    pub fn get(&self) -> Option<RawEvent> {
        self.raw.get().copied()
    }

    /// The driver's event, once it has been recorded.
    pub fn raw(&self) -> RawEvent {
        self.get().unwrap_or_default()
    }

    /// The driver's event, made now if need be. Its device must be current.
    pub fn create(&self) -> Result<RawEvent> {
        // SAFETY: the call writes one handle.
        let create = || output(|event| unsafe { self.gpu.api.event_create(event, self.flags) });
        Ok(*self.raw.get_or_try_init(create)?)
    }

    /// Whether it has been recorded, and the work before it is complete. Its device must be current.
    pub fn is_complete(&self) -> Result<bool> {
        if self.is_due() {
            return Ok(false);
        }
        // SAFETY: the event lives as long as `self`.
        self.get().map_or(Ok(true), |raw| is_ready(unsafe { self.gpu.api.event_query(raw) }))
    }

    /// Waits for its last record.
    pub fn wait(&self) -> Result {
        // SAFETY: the event lives as long as `self`.
        Ok(self.get().map_or(Ok(()), |raw| unsafe { self.gpu.api.event_synchronize(raw) })?)
    }
}

impl Drop for LazyEvent {
    fn drop(&mut self) {
        if let Some(raw) = self.get().filter(|_| self.owned) {
            // SAFETY: the event is ours, and the driver allows this while it is pending.
            self.gpu.release(|api| unsafe { api.event_destroy(raw) });
        }
    }
}

/// Lazy events that were handed out, oldest first. One is free once nothing else holds it.
#[derive(Default)]
pub struct EventPool(VecDeque<Arc<LazyEvent>>);

impl EventPool {
    #[inline(never)]
    pub fn take(&mut self, gpu: &'static Gpu, flags: u32) -> Arc<LazyEvent> {
        if let Some(mut oldest) = self.0.pop_front() {
            if let Some(free) = Arc::get_mut(&mut oldest) {
                free.renew();
                return oldest;
            }
            self.0.push_back(oldest);
        }
        Arc::new(LazyEvent::new(gpu, flags))
    }

    /// Says whether it had room. An event then stays until it is free.
    pub fn keep(&mut self, lazy: Arc<LazyEvent>) -> bool {
        let has_room = self.0.len() < KEPT_EVENTS;
        self.0.extend(has_room.then_some(lazy));
        has_room
    }
}

/// The end of a stream's work so far. Waiting for it keeps no other thread from the stream.
pub enum StreamEnd {
    Stream(&'static Gpu, RawStream),
    Event(LazyEvent),
}

impl StreamEnd {
    /// The stream's device must be current.
    pub fn of(stream: &Stream) -> Result<Self> {
        if !stream.is_of_partition() {
            return Ok(Self::Stream(stream.gpu, *stream.handle()));
        }
        // An event belongs to the whole device, so waiting for one needs no lock on the partition.
        let end = LazyEvent::new(stream.gpu, EVENT_DISABLE_TIMING);
        end.record(stream).map(|()| Self::Event(end))
    }

    /// # Safety
    /// The stream must still be alive.
    pub unsafe fn wait(self) -> Result {
        match self {
            // SAFETY: the caller keeps the stream.
            Self::Stream(gpu, raw) => Ok(unsafe { gpu.api.stream_synchronize(raw) }?),
            Self::Event(end) => end.wait(),
        }
    }
}

/// Waits for a stream's work. Its device must be current.
pub fn finish(stream: &Stream) -> Result {
    // SAFETY: the stream is borrowed for the whole wait.
    unsafe { StreamEnd::of(stream)?.wait() }
}
