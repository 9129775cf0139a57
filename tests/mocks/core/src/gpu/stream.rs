//! Streams and events.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::MutexGuard;

use super::graph::Capture;
use super::schedule::Work;
use super::{Call, Error, Handle, Result, Vendor};

const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
/// The null stream, the legacy stream and the per-thread stream, all served as the first.
const LAST_DEFAULT_STREAM: Handle = Handle(2);

pub(super) struct Stream {
    pub context: Handle,
    flags: u32,
    last: u64,
    /// The graph that takes its work while it is captured.
    pub capture: Option<Capture>,
}

pub(super) struct Event {
    context: Handle,
    timed: bool,
    record: u64,
    /// Where it was last recorded.
    stream: Handle,
    time: Option<Arc<OnceLock<Duration>>>,
    /// A thread has begun to wait for this record.
    awaited: bool,
}

impl Call {
    pub fn create_stream(&mut self, context: Handle, flags: u32) -> Result<Handle> {
        self.healthy(self.context_device(context)?)?;
        Error::INVALID_VALUE.unless(flags <= NON_BLOCKING)?;
        Ok(self.streams.insert(Stream { context, flags, last: 0, capture: None }))
    }

    /// Its work still runs.
    pub fn destroy_stream(&mut self, stream: Handle) -> Result {
        let context = self.streams.remove(stream)?.context;
        self.healthy(self.context_device(context)?)
    }

    pub fn stream_context(&mut self, stream: Handle) -> Result<Handle> {
        if stream <= LAST_DEFAULT_STREAM { self.context() } else { Ok(self.streams.get(stream)?.context) }
    }

    /// The stream's device, if it still works.
    pub fn stream_device(&mut self, stream: Handle) -> Result<usize> {
        let context = self.stream_context(stream)?;
        let device = self.context_device(context)?;
        self.healthy(device).map(|()| device)
    }

    pub fn stream_flags(&self, stream: Handle) -> Result<u32> {
        Error::INVALID_VALUE.unless(stream != Handle::NULL || self.shape.vendor != Vendor::Amd)?;
        if stream <= LAST_DEFAULT_STREAM { Ok(0) } else { Ok(self.streams.get(stream)?.flags) }
    }

    /// What new work in the stream must follow. The null stream and blocking streams wait for each other.
    pub(super) fn stream_tail(&mut self, stream: Handle) -> Result<Vec<u64>> {
        Error::STREAM_CAPTURE_UNSUPPORTED.unless(self.capture_of(stream).is_none())?;
        let context = self.stream_context(stream)?;
        let null_stream = self.contexts.get(context)?.null_stream;
        if stream <= LAST_DEFAULT_STREAM {
            let blocking =
                self.streams.iter().filter(|(_, other)| other.context == context && other.flags == 0);
            return Ok(blocking.map(|(_, other)| other.last).chain([null_stream]).collect());
        }
        let stream = self.streams.get(stream)?;
        Ok(if stream.flags == 0 { vec![stream.last, null_stream] } else { vec![stream.last] })
    }

    /// Queues work behind the stream's own and behind `after`. A captured stream gives 0.
    pub(super) fn submit(&mut self, stream: Handle, work: Work, after: &[u64]) -> Result<u64> {
        let context = self.stream_context(stream)?;
        self.check_alone(context)?;
        let device = self.stream_device(stream)?;
        if self.capture_of(stream).is_some() {
            return self.capture(stream, device, work).map(|()| 0);
        }
        let after = [&self.stream_tail(stream)?, after].concat();
        let id = self.schedule(device, work, &after);
        if stream <= LAST_DEFAULT_STREAM {
            self.contexts.get_mut(context)?.null_stream = id;
        } else {
            self.streams.get_mut(stream)?.last = id;
        }
        self.limit_backlog();
        Ok(id)
    }

    /// A green context has no lock of its own. This leaves a gap in which a second thread is caught.
    fn check_alone(&mut self, context: Handle) -> Result {
        if self.contexts.get(context)?.green {
            if std::mem::replace(&mut self.contexts.get_mut(context)?.busy, true) {
                self.violation(Error::UNKNOWN, "two threads use one green context at once");
            }
            MutexGuard::unlocked(&mut self.state, std::thread::yield_now);
            self.contexts.get_mut(context)?.busy = false;
        }
        Ok(())
    }

    pub fn synchronize_stream(&mut self, stream: Handle) -> Result {
        let context = self.stream_context(stream)?;
        let device = self.context_device(context)?;
        self.stream_tail(stream)?.into_iter().for_each(|id| self.wait(id));
        self.healthy(device)
    }

    pub fn query_stream(&mut self, stream: Handle) -> Result {
        self.stream_device(stream)?;
        self.stream_tail(stream)?.into_iter().try_for_each(|id| self.poll(id))
    }

    pub fn synchronize_device(&mut self) -> Result {
        let context = self.context()?;
        let device = self.context_device(context)?;
        self.drain(device);
        self.healthy(device)
    }

    pub fn call_host(
        &mut self,
        stream: Handle,
        function: Option<extern "C" fn(usize)>,
        data: usize,
    ) -> Result {
        let function = function.ok_or(Error::INVALID_VALUE)?;
        self.enqueue(stream, Work::Host(function, data))
    }

    pub(super) fn enqueue(&mut self, stream: Handle, work: Work) -> Result {
        self.submit(stream, work, &[]).map(drop)
    }

    pub fn create_event(&mut self, flags: u32) -> Result<Handle> {
        self.current()?;
        let timed = flags & DISABLE_TIMING == 0;
        Error::INVALID_VALUE.unless(flags < 8 && !(timed && flags & INTERPROCESS != 0))?;
        let context = self.context()?;
        Ok(self.events.insert(Event {
            context,
            timed,
            record: 0,
            stream: Handle::NULL,
            time: None,
            awaited: false,
        }))
    }

    pub fn destroy_event(&mut self, event: Handle) -> Result {
        let context = self.events.remove(event)?.context;
        self.healthy(self.context_device(context)?)
    }

    fn event_device(&self, event: Handle) -> Result<usize> {
        self.context_device(self.events.get(event)?.context)
    }

    pub fn record_event(&mut self, event: Handle, stream: Handle) -> Result {
        if self.event_device(event)? != self.stream_device(stream)? {
            return Err(
                self.violation(Error::INVALID_HANDLE, "the event and the stream are of different devices")
            );
        }
        Error::STREAM_CAPTURE_UNSUPPORTED.unless(self.capture_of(stream).is_none())?;
        let time = Arc::new(OnceLock::new());
        let record = self.submit(stream, Work::Stamp(time.clone()), &[])?;
        let event = self.events.get_mut(event)?;
        (event.record, event.stream, event.time, event.awaited) = (record, stream, Some(time), false);
        Ok(())
    }

    /// The work that an event stands for. HIP first looks at the stream that it was recorded in.
    fn recorded_work(&self, event: Handle) -> Result<u64> {
        let &Event { record, stream, awaited, .. } = self.events.get(event)?;
        if self.shape.vendor == Vendor::Amd && awaited && !self.schedule.is_done(record) {
            self.violation(
                Error::NOT_READY,
                "it would block, as another thread's wait holds the event's lock",
            );
        }
        let usable = stream <= LAST_DEFAULT_STREAM
            || (self.streams.contains(stream) && self.capture_of(stream).is_none());
        if self.shape.vendor == Vendor::Amd && !usable {
            self.violation(Error::INVALID_HANDLE, "the event's stream is destroyed or is being captured");
        }
        Ok(record)
    }

    pub fn wait_event(&mut self, stream: Handle, event: Handle, flags: u32) -> Result {
        Error::INVALID_VALUE.unless(flags == 0)?;
        let record = self.recorded_work(event)?;
        self.submit(stream, Work::Nothing, &[record]).map(drop)
    }

    pub fn query_event(&mut self, event: Handle) -> Result {
        self.healthy(self.event_device(event)?)?;
        self.poll(self.recorded_work(event)?)
    }

    pub fn synchronize_event(&mut self, event: Handle) -> Result {
        let device = self.event_device(event)?;
        let record = self.recorded_work(event)?;
        self.events.get_mut(event)?.awaited = true;
        self.wait(record);
        self.healthy(device)
    }

    /// Milliseconds in an `f32`, as the real drivers give them, so a long time has a coarse resolution.
    pub fn elapsed(&self, start: Handle, end: Handle) -> Result<f32> {
        self.healthy(self.event_device(start)?)?;
        Error::INVALID_HANDLE.unless(self.event_device(start)? == self.event_device(end)?)?;
        let time = |event| {
            let event = self.events.get(event)?;
            let time = event.time.as_ref().filter(|_| event.timed).ok_or(Error::INVALID_HANDLE)?;
            time.get().map(Duration::as_secs_f64).ok_or(Error::NOT_READY)
        };
        Ok(((time(end)? - time(start)?) * 1e3) as f32)
    }
}
