//! The driver's events, and the events that the kit gets.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self, Native, Object, Progress, Timestamps};
use ferrule_kit::{Result, bail};
use level_zero_sys::*;

use crate::clock::Clock;
use crate::context_state::ContextState;
use crate::driver::{Owned, call, get, is_ready, ze};
use crate::event_pool::EventKind;

/// A `ze_event_handle_t`. Each command that signals it or waits for it holds a reference until it is done,
/// because resetting an event that a command still waits for hangs the device.
pub struct DriverEvent {
    handle: ze_event_handle_t,
    known_complete: AtomicBool,
    waited: AtomicBool,
    origin: Origin,
    context: Arc<ContextState>,
}

enum Origin {
    Pool(EventKind),
    Caller(Option<Owned<ze_event_handle_t>>),
}

impl DriverEvent {
    pub fn new(context: &Arc<ContextState>, kind: EventKind) -> Result<Arc<Self>> {
        let handle = context.events.lock().take(&context.context, kind)?;
        Ok(Self::with_origin(context, handle, Origin::Pool(kind)))
    }

    fn with_origin(context: &Arc<ContextState>, handle: ze_event_handle_t, origin: Origin) -> Arc<Self> {
        let (known_complete, waited) = Default::default();
        Arc::new(Self { handle, known_complete, waited, origin, context: context.clone() })
    }

    pub fn handle(&self) -> ze_event_handle_t {
        self.handle
    }

    /// Whether an earlier query or wait found it complete. This does not ask the driver.
    pub fn is_known_complete(&self) -> bool {
        self.known_complete.load(Ordering::Acquire)
    }

    pub fn query(&self) -> Result<bool> {
        // SAFETY: the event lives as long as `self`.
        let status = || unsafe { (ze().zeEventQueryStatus)(self.handle) };
        if !self.is_known_complete() && is_ready("zeEventQueryStatus", status())? {
            self.known_complete.store(true, Ordering::Release);
        }
        Ok(self.is_known_complete())
    }

    /// Waits until the event completes or the device is lost. The driver prints a kernel's output at a wait
    /// and not at a query, so the first wait calls the driver even if the event is known to be complete.
    pub fn wait(&self) -> Result {
        if !self.waited.load(Ordering::Acquire) {
            // SAFETY: the event lives as long as `self`.
            unsafe { call!(zeEventHostSynchronize(self.handle, u64::MAX)) }?;
            self.waited.store(true, Ordering::Release);
            self.known_complete.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn times(&self) -> Result<ze_kernel_timestamp_data_t> {
        // SAFETY: the event lives as long as `self`, and the result is writable.
        Ok(get(|out| unsafe { call!(zeEventQueryKernelTimestamp(self.handle, out)) })?.global)
    }

    pub fn signal_from_host(&self) -> Result {
        // SAFETY: the event lives as long as `self`.
        unsafe { call!(zeEventHostSignal(self.handle)) }
    }
}

impl Drop for DriverEvent {
    fn drop(&mut self) {
        match self.origin {
            // SAFETY: the event came from this pool, and no command holds it any more.
            Origin::Pool(kind) => unsafe { self.context.events.lock().recycle(self.handle, kind) },
            Origin::Caller(ref mut event) => {
                if let Some(event) = event.take().filter(|_| !self.query().unwrap_or(true)) {
                    self.context.events.lock().keep(event);
                }
            }
        }
    }
}

pub struct Event {
    pub signal: Arc<DriverEvent>,
    /// Marks the start of a graph or a host task, whose own signal may tell only when it ended.
    pub start: Option<Arc<DriverEvent>>,
    /// The id of the stream that runs its command. Later commands of that stream need not wait for it.
    pub stream: Option<u64>,
    /// For an event with timestamps, its device's clock and the tick at which it was submitted.
    pub submitted: Option<(&'static Clock, u64)>,
}

impl Event {
    /// # Safety
    /// `native` must be null or a live event of this context.
    pub unsafe fn import(context: &Arc<ContextState>, native: Native) -> Result<Self> {
        let signal = if native.handle == 0 {
            let signal = DriverEvent::new(context, EventKind::HostSignalled)?;
            signal.signal_from_host()?;
            signal
        } else {
            // SAFETY: the caller vouches for the event.
            let owned = native.owned.then(|| unsafe { Owned::import(ze().zeEventDestroy, native) });
            DriverEvent::with_origin(context, native.handle.into(), Origin::Caller(owned))
        };
        Ok(signal.into())
    }
}

impl From<Arc<DriverEvent>> for Event {
    fn from(signal: Arc<DriverEvent>) -> Self {
        Self { signal, start: None, stream: None, submitted: None }
    }
}

impl Object for Event {
    fn native(&self) -> Result<usize> {
        Ok(self.signal.handle.0)
    }
}

impl backend::Event for Event {
    fn progress(&self) -> Result<Progress> {
        if self.signal.query()? {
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
        let first = self.start.as_deref().map_or(Ok(last), DriverEvent::times)?;
        let (started, ended) =
            clock.span(submitted, ze_kernel_timestamp_data_t { kernelEnd: last.kernelEnd, ..first });
        let [submitted, started, ended] = [submitted, started, ended].map(|ticks| clock.nanoseconds(ticks));
        Ok(Timestamps { queued: submitted, submitted, started, ended })
    }

    fn submitted_at(&self) -> Option<u64> {
        self.submitted.map(|(clock, ticks)| clock.nanoseconds(ticks))
    }
}
