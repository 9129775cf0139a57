//! A driver's stream, with the rule that one thread at a time may call on a sub-device.

use std::ops::Deref;

use ferrule_kit::Result;
use parking_lot::{Mutex, MutexGuard};

use crate::Share;
use crate::api::*;
use crate::event::Mark;
use crate::gpu::Gpu;

/// The driver has no lock of its own around a share.
pub type LockedShare = Mutex<Box<dyn Share>>;

#[derive(Clone, Copy, Default)]
pub struct Stream {
    raw: RawStream,
    share: Option<&'static LockedShare>,
}

/// A stream's handle, for one driver call. Nothing else is locked under it, so it cannot deadlock.
pub struct Turn {
    raw: RawStream,
    _share: Option<MutexGuard<'static, Box<dyn Share>>>,
}

impl Deref for Turn {
    type Target = RawStream;

    #[inline(always)]
    fn deref(&self) -> &RawStream {
        &self.raw
    }
}

impl Stream {
    pub fn new(raw: RawStream, share: Option<&'static LockedShare>) -> Self {
        Self { raw, share }
    }

    #[inline(always)]
    pub fn turn(self) -> Turn {
        Turn { raw: self.raw, _share: self.share.map(Mutex::lock) }
    }

    /// Waits for the stream's work. Its device must be current.
    pub fn finish(self, gpu: &'static Gpu) -> Result {
        if self.share.is_none() {
            // SAFETY: the caller holds the stream.
            return Ok(unsafe { gpu.api.stream_synchronize(self.raw) }?);
        }
        // An event belongs to the whole device, so a wait for one keeps no other thread from the share.
        let end = Mark::new(gpu, EVENT_DISABLE_TIMING);
        end.record(self)?;
        // SAFETY: the mark keeps the event.
        Ok(unsafe { gpu.api.event_synchronize(end.raw()) }?)
    }
}
