//! A driver's stream, with the rule that one thread at a time may call on a sub-device.

use std::ops::Deref;

use ferrule_kit::Result;
use ferrule_kit::support::sync::{Mutex, MutexGuard};

use crate::ComputePartition;
use crate::api::{EVENT_DISABLE_TIMING, RawStream};
use crate::event::LazyEvent;
use crate::gpu::Gpu;

/// The driver has no lock of its own around a partition.
pub type LockedPartition = Mutex<Box<dyn ComputePartition>>;

#[derive(Clone, Copy, Default)]
pub struct Stream {
    raw: RawStream,
    partition: Option<&'static LockedPartition>,
}

/// A stream's handle, for one driver call. Nothing else is locked under it, so it cannot deadlock.
pub struct StreamGuard {
    raw: RawStream,
    _partition: Option<MutexGuard<'static, Box<dyn ComputePartition>>>,
}

impl Deref for StreamGuard {
    type Target = RawStream;

    #[inline(always)]
    fn deref(&self) -> &RawStream {
        &self.raw
    }
}

impl Stream {
    pub fn new(raw: RawStream, partition: Option<&'static LockedPartition>) -> Self {
        Self { raw, partition }
    }

    #[inline(always)]
    pub fn lock(self) -> StreamGuard {
        StreamGuard { raw: self.raw, _partition: self.partition.map(Mutex::lock) }
    }

    /// Waits for the stream's work. Its device must be current.
    pub fn finish(self, gpu: &'static Gpu) -> Result {
        if self.partition.is_none() {
            // SAFETY: the caller holds the stream.
            return Ok(unsafe { gpu.api.stream_synchronize(self.raw) }?);
        }
        // An event belongs to the whole device, so a wait for one keeps no other thread from the partition.
        let end = LazyEvent::new(gpu, EVENT_DISABLE_TIMING);
        end.record(self)?;
        // SAFETY: the lazy event keeps its driver event.
        Ok(unsafe { gpu.api.event_synchronize(end.raw()) }?)
    }
}
