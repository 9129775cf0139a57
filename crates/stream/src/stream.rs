//! A driver's stream. A queue's streams lie behind locks, so only a `StreamGuard` lends one out.

use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use ferrule_kit::Result;
use ferrule_kit::support::sync::{Mutex, MutexGuard};

use crate::api::{RawEvent, RawStream, code, output};
use crate::gpu::{Gpu, is_ready};
use crate::vendor::{ComputePartition, RawLaunch};

/// The driver has no lock of its own around a partition.
pub type LockedPartition = Mutex<Box<dyn ComputePartition>>;

/// Its methods need its device to be current.
pub struct Stream {
    pub gpu: &'static Gpu,
    /// Tells it from every other stream that there has been, which its handle does not.
    pub id: usize,
    /// How many fewer launches the driver has had than there were commands, thanks to a batch's graphs.
    pub launches_saved: AtomicU64,
    raw: RawStream,
    partition: Option<&'static LockedPartition>,
    owned: bool,
}

/// A stream's handle, for one driver call. Nothing else is locked under it, so it cannot deadlock.
pub struct StreamHandle<'a> {
    raw: &'a RawStream,
    _partition: Option<MutexGuard<'static, Box<dyn ComputePartition>>>,
}

impl Deref for StreamHandle<'_> {
    type Target = RawStream;

    #[inline(always)]
    fn deref(&self) -> &RawStream {
        self.raw
    }
}

impl Stream {
    /// # Safety
    /// `raw` must be a stream of that GPU and partition that outlives this value. With `owned`, nothing else
    /// may destroy it.
    pub unsafe fn new(
        gpu: &'static Gpu,
        raw: RawStream,
        partition: Option<&'static LockedPartition>,
        owned: bool,
    ) -> Self {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(1);
        Self {
            gpu,
            id: NEXT_ID.fetch_add(1, Relaxed),
            launches_saved: AtomicU64::new(0),
            raw,
            partition,
            owned,
        }
    }

    #[inline(always)]
    pub fn handle(&self) -> StreamHandle<'_> {
        StreamHandle { raw: &self.raw, _partition: self.partition.map(Mutex::lock) }
    }

    pub fn is_of_partition(&self) -> bool {
        self.partition.is_some()
    }

    /// # Safety
    /// Each of the kernel's parameters must have a value that is long enough.
    #[inline(always)]
    pub unsafe fn launch(&self, launch: &RawLaunch) -> Result {
        // SAFETY: the caller vouches for the parameters, which the driver copies during the call.
        Ok(unsafe { self.gpu.driver.launch(launch, *self.handle()) }?)
    }

    /// Makes later work wait for the event's last record.
    ///
    /// # Safety
    /// The event must be alive.
    pub unsafe fn wait_for(&self, event: RawEvent) -> Result {
        // SAFETY: the stream is alive, and the caller keeps the event.
        Ok(unsafe { self.gpu.api.stream_wait_event(*self.handle(), event, 0) }?)
    }

    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        is_ready(unsafe { self.gpu.api.stream_query(*self.handle()) })
    }

    /// Whether somebody is capturing the stream into a graph, which a query or a wait would spoil.
    pub fn is_being_captured(&self) -> Result<bool> {
        // SAFETY: the stream is alive, and the call writes one integer.
        match output(|status| unsafe { self.gpu.api.capture_status(*self.handle(), status) }) {
            Err(failure) if failure.code == code::MISSING => Ok(false),
            Err(failure) if code::CAPTURE.contains(&failure.code) => Ok(true),
            status => Ok(status? != 0),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the stream is ours, and the driver lets its work finish.
            self.gpu.release(|api| unsafe { api.stream_destroy(*self.handle()) });
        }
    }
}
