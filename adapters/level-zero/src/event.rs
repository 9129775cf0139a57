//! Events. The driver's are made in pools, and used again once nothing refers to them.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self, Native, Object, Progress, Timestamps};
use ferrule_kit::{Result, bail};
use level_zero_sys::*;

use crate::clock::Clock;
use crate::context::Shared;
use crate::driver::{Owned, call, get, is_ready, ze};

const EVENTS_PER_POOL: u32 = 256;

/// A context's events. Those with timestamps cost more to signal, so they have pools of their own.
#[derive(Default)]
pub struct EventPools {
    plain: Stock,
    timed: Stock,
    /// Imports that were released before their work was done.
    unfinished: Vec<Owned<ze_event_handle_t>>,
}

/// Events go before their pools.
#[derive(Default)]
struct Stock {
    unused: Vec<ze_event_handle_t>,
    events: Vec<Owned<ze_event_handle_t>>,
    pools: Vec<Owned<ze_event_pool_handle_t>>,
}

impl EventPools {
    fn stock(&mut self, timed: bool) -> &mut Stock {
        if timed { &mut self.timed } else { &mut self.plain }
    }
}

impl Stock {
    fn take(&mut self, context: ze_context_handle_t, timed: bool) -> Result<ze_event_handle_t> {
        if let Some(&event) = self.unused.last() {
            // SAFETY: no command refers to an unused event.
            unsafe { call!(zeEventHostReset(event)) }?;
            self.unused.pop();
            return Ok(event);
        }
        let made = self.events.len() as u32;
        if made == self.pools.len() as u32 * EVENTS_PER_POOL {
            let flags =
                ZE_EVENT_POOL_FLAG_HOST_VISIBLE | if timed { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
            let desc = ze_event_pool_desc_t { flags, count: EVENTS_PER_POOL, ..Default::default() };
            // SAFETY: the descriptor is valid, and with no devices the pool serves all.
            let create = |out| unsafe { call!(zeEventPoolCreate(context, &desc, 0, null_mut(), out)) };
            self.pools.push(Owned::new(ze().zeEventPoolDestroy, create)?);
        }
        let pool = self.pools[(made / EVENTS_PER_POOL) as usize].handle;
        let desc = ze_event_desc_t {
            index: made % EVENTS_PER_POOL,
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            ..Default::default()
        };
        // SAFETY: the place in the pool is free, and `self` is locked.
        let event = Owned::new(ze().zeEventDestroy, |out| unsafe { call!(zeEventCreate(pool, &desc, out)) })?;
        Ok(self.events.push_mut(event).handle)
    }
}

/// A driver's event. Each command that signals it or waits for it holds a reference until it is done:
/// an event that is reset under a waiting command hangs the device.
pub struct Signal {
    pub handle: ze_event_handle_t,
    seen: AtomicBool,
    waited: AtomicBool,
    origin: Origin,
    context: Arc<Shared>,
}

enum Origin {
    Pool { timed: bool },
    Caller(Option<Owned<ze_event_handle_t>>),
}

impl Signal {
    pub fn new(context: &Arc<Shared>, timed: bool) -> Result<Arc<Self>> {
        let handle = context.events.lock().stock(timed).take(context.handle(), timed)?;
        Ok(Self::wrap(context, handle, Origin::Pool { timed }))
    }

    fn wrap(context: &Arc<Shared>, handle: ze_event_handle_t, origin: Origin) -> Arc<Self> {
        let (seen, waited) = Default::default();
        Arc::new(Self { handle, seen, waited, origin, context: context.clone() })
    }

    /// Whether it is known to be set, without asking the driver.
    pub fn was_seen(&self) -> bool {
        self.seen.load(Ordering::Acquire)
    }

    pub fn is_set(&self) -> Result<bool> {
        // SAFETY: the event lives as long as `self`.
        let status = || unsafe { (ze().zeEventQueryStatus)(self.handle) };
        if !self.was_seen() && is_ready("zeEventQueryStatus", status())? {
            self.seen.store(true, Ordering::Release);
        }
        Ok(self.was_seen())
    }

    /// It also returns when the device is lost. The driver prints a kernel's output at a wait and not at
    /// a query, so the first wait reaches it even if the event is known to be set.
    pub fn wait(&self) -> Result {
        if !self.waited.load(Ordering::Acquire) {
            // SAFETY: the event lives as long as `self`.
            unsafe { call!(zeEventHostSynchronize(self.handle, u64::MAX)) }?;
            self.waited.store(true, Ordering::Release);
            self.seen.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn times(&self) -> Result<ze_kernel_timestamp_data_t> {
        // SAFETY: the event lives as long as `self`, and the result is writable.
        Ok(get(|out| unsafe { call!(zeEventQueryKernelTimestamp(self.handle, out)) })?.global)
    }

    pub fn set(&self) -> Result {
        // SAFETY: the event lives as long as `self`.
        unsafe { call!(zeEventHostSignal(self.handle)) }
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        match self.origin {
            Origin::Pool { timed } => self.context.events.lock().stock(timed).unused.push(self.handle),
            Origin::Caller(ref mut event) => {
                if let Some(event) = event.take().filter(|_| !self.is_set().unwrap_or(true)) {
                    self.context.events.lock().unfinished.push(event);
                }
            }
        }
    }
}

pub struct Event {
    pub signal: Arc<Signal>,
    /// Marks the start of a graph or a host task, whose own signal may tell only when it ended.
    pub start: Option<Arc<Signal>>,
    /// The lane that runs its command. Later commands of that lane need not wait for it.
    pub lane: Option<u64>,
    /// For an event with timestamps, its device's clock and the tick at which it was submitted.
    pub submitted: Option<(&'static Clock, u64)>,
}

impl Event {
    pub fn import(context: &Arc<Shared>, native: Native) -> Result<Self> {
        let signal = if native.handle == 0 {
            let signal = Signal::new(context, false)?;
            signal.set()?;
            signal
        } else {
            let owned = native.owned.then(|| Owned::import(ze().zeEventDestroy, native));
            Signal::wrap(context, native.handle.into(), Origin::Caller(owned))
        };
        Ok(Self { signal, start: None, lane: None, submitted: None })
    }
}

impl Object for Event {
    fn native(&self) -> Result<usize> {
        Ok(self.signal.handle.0)
    }
}

impl backend::Event for Event {
    fn progress(&self) -> Result<Progress> {
        if self.signal.is_set()? {
            return Ok(Progress::Complete);
        }
        self.signal.context.check_health().map(|()| Progress::Submitted)
    }

    fn wait(&self) -> Result {
        self.signal.wait()
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let Some((clock, submitted)) = self.submitted else {
            bail!(UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE, "the event was made without timestamps");
        };
        let last = self.signal.times()?;
        let first = self.start.as_deref().map_or(Ok(last), Signal::times)?;
        let (started, ended) =
            clock.span(submitted, ze_kernel_timestamp_data_t { kernelEnd: last.kernelEnd, ..first });
        let [submitted, started, ended] = [submitted, started, ended].map(|ticks| clock.nanoseconds(ticks));
        Ok(Timestamps { queued: submitted, submitted, started, ended })
    }

    fn submitted_at(&self) -> Option<u64> {
        self.submitted.map(|(clock, ticks)| clock.nanoseconds(ticks))
    }
}
