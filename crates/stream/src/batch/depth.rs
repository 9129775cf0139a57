//! How far the device is behind on a stream, so that no launch is held which the driver has no room for.
//!
//! The driver queues 1,021 launches for a stream, a graph counting as one, and then blocks. Held launches would wait
//! for as long as kernels run, and nothing is gained by that. So near this depth they go to the driver directly.

use std::sync::Arc;

use crate::api::EVENT_DISABLE_TIMING;
use crate::gpu::Gpu;
use crate::lazy_event::LazyEvent;

/// It leaves room for the calls that are held when a checkpoint is set, which count as single launches.
const GREATEST_DEPTH: u64 = 900;

/// A position counts a stream's commands, with those of a graph as one. That is about how the driver's queue fills.
#[derive(Default)]
pub struct Depth {
    /// A position that the device has passed.
    passed: u64,
    /// An event at a later one.
    checkpoint: Option<(u64, Arc<LazyEvent>)>,
}

impl Depth {
    /// With fewer commands pending than this, there is no need to [`Self::update`].
    pub const SHALLOW: u64 = GREATEST_DEPTH / 2;

    /// Notes that the stream ends at `end`, with at most `pending` commands that are not complete. It may give an
    /// event, which the caller must record there.
    pub fn update(&mut self, gpu: &'static Gpu, end: u64, pending: u64) -> Option<Arc<LazyEvent>> {
        self.passed = self.passed.max(end.saturating_sub(pending));
        let (passed, is_full) = (self.passed, !self.has_room(end));
        let is_passed = |(position, event): &mut (u64, Arc<LazyEvent>)| {
            // After an error, the launch that follows reports it.
            *position <= passed || is_full && gpu.enter().and_then(|_| event.is_complete()).unwrap_or(false)
        };
        if let Some((position, _)) = self.checkpoint.take_if(is_passed) {
            self.passed = passed.max(position);
        }
        if self.checkpoint.is_some() || end < self.passed + Self::SHALLOW {
            return None;
        }
        let event = Arc::new(LazyEvent::new(gpu, EVENT_DISABLE_TIMING));
        self.checkpoint = Some((end, event.clone()));
        Some(event)
    }

    pub fn has_room(&self, end: u64) -> bool {
        end < self.passed + GREATEST_DEPTH
    }
}
