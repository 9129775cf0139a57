//! A device's clock, in nanoseconds.
//!
//! The driver gives only the time between two events, in milliseconds as an `f32`, which after a day moves
//! in steps of 8 ms. So events are measured from an anchor: an event of known time, renewed every second.

use std::sync::Arc;

use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Result, host_clock};

use crate::api::{STREAM_NON_BLOCKING, output};
use crate::gpu::Gpu;
use crate::lazy_event::LazyEvent;
use crate::stream::Stream;

const ANCHOR_LIFE: u64 = 1_000_000_000;

/// Within this distance of its anchor a time is as fine as the device's timer.
const ANCHOR_REACH: i64 = 4_000_000_000;

/// How long a new anchor may take. Streams share hardware queues, so it could be behind other work.
const PATIENCE: u64 = 5_000_000;

/// One moment on both clocks.
pub struct Anchor {
    lazy: LazyEvent,
    device: u64,
    host: u64,
}

#[derive(Default)]
pub struct Clock(Mutex<State, rank::DeviceClock>);

#[derive(Default)]
struct State {
    stream: Option<Stream>,
    anchor: Option<Arc<Anchor>>,
    /// The host time at which to renew the anchor.
    due: u64,
    /// The clocks drift apart, which must not make a reading go back.
    latest: u64,
}

impl Clock {
    /// The time, asked of the device.
    pub fn read(&self, gpu: &'static Gpu) -> Result<u64> {
        gpu.enter()?;
        self.0.lock().due = 0;
        Ok(self.now(gpu)?.1)
    }

    /// A recent anchor, and the time as the host's clock carries it on from there.
    pub fn now(&self, gpu: &'static Gpu) -> Result<(Arc<Anchor>, u64)> {
        let state = &mut *self.0.lock();
        let anchor = match &state.anchor {
            Some(anchor) if host_clock() < state.due => anchor.clone(),
            _ => state.renew(gpu)?,
        };
        state.latest = state.latest.max(anchor.device + (host_clock() - anchor.host));
        Ok((anchor, state.latest))
    }

    /// The time of a complete event that was recorded while `anchor` was recent.
    pub fn time_of(&self, gpu: &'static Gpu, event: &LazyEvent, anchor: &Anchor) -> Result<u64> {
        let mut nearest = (elapsed(gpu, &anchor.lazy, event)?, anchor.device);
        if nearest.0 > ANCHOR_REACH {
            // The work waited long for its turn, so the present may be nearer.
            let newest = self.now(gpu)?.0;
            let mut later = (elapsed(gpu, &newest.lazy, event)?, newest.device);
            if later.0 > ANCHOR_REACH {
                let fresh = self.0.lock().renew(gpu)?;
                later = (elapsed(gpu, &fresh.lazy, event)?, fresh.device);
            }
            nearest = std::cmp::min_by_key(nearest, later, |(distance, _)| distance.abs());
        }
        Ok(nearest.1.saturating_add_signed(nearest.0))
    }
}

impl State {
    /// Takes a new anchor, or keeps the old one for another while if the device is too slow to give it.
    fn renew(&mut self, gpu: &'static Gpu) -> Result<Arc<Anchor>> {
        let api = gpu.api;
        let stream = match &mut self.stream {
            Some(stream) => stream,
            // SAFETY: the call writes the handle of a new stream.
            none => none.insert(unsafe {
                Stream::new(
                    gpu,
                    output(|stream| api.stream_create(stream, STREAM_NON_BLOCKING, 0))?,
                    None,
                    true,
                )
            }),
        };
        let (lazy, asked) = (LazyEvent::new(gpu, 0), host_clock());
        lazy.record(stream)?;
        self.due = asked + ANCHOR_LIFE;
        // The event comes after `earliest` and before `host`.
        let (mut earliest, mut host) = (asked, host_clock());
        while !lazy.is_complete()? {
            (earliest, host) = (host, host_clock());
            match &self.anchor {
                Some(old) if host - asked > PATIENCE => return Ok(old.clone()),
                _ => std::hint::spin_loop(),
            }
        }
        host = host_clock();
        // Each anchor is measured from the last, so that times on either side of it stay in order. A slow clock
        // catches up with the host's, by which libsycl times submissions, or kernels would start before theirs.
        let device = match &self.anchor {
            Some(old) => old.device.saturating_add_signed(elapsed(gpu, &old.lazy, &lazy)?).max(earliest),
            None => host,
        };
        Ok(self.anchor.insert(Arc::new(Anchor { lazy, device, host })).clone())
    }
}

/// The nanoseconds from one complete event to another.
pub fn elapsed(gpu: &Gpu, from: &LazyEvent, to: &LazyEvent) -> Result<i64> {
    // SAFETY: the call writes one number, and the lazy events keep the events.
    let milliseconds = output(|time| unsafe { gpu.api.event_elapsed(time, from.raw(), to.raw()) })?;
    Ok((f64::from(milliseconds) * 1e6).round() as i64)
}
