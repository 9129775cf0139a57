//! Queues. An in-order queue is one stream; an out-of-order queue spreads independent work over several.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self as kit, Command, DefaultStream, Order, QueueOptions};
use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Result, ensure};
use once_cell::sync::OnceCell;
use smallvec::SmallVec;

use crate::api::{RawStream, STREAM_NON_BLOCKING, output};
use crate::device::Device;
use crate::event::Event;
use crate::stream::Stream;
use crate::tracked_stream::{Issued, Report, TrackedStream};
use crate::{Engine, Vendor, command, kernel};

/// As many as the driver has hardware queues by default.
const STREAMS: usize = 8;

pub struct Queue {
    device: &'static Device,
    options: QueueOptions,
    /// Each is taken on first need. The first has the barriers, and is the native handle.
    streams: [OnceCell<Arc<TrackedStream>>; STREAMS],
    /// Where [`kit::Queue::try_mark`] joins the streams. It never gets work.
    spare: OnceCell<Arc<TrackedStream>>,
    /// Whether it uses more streams than the first.
    spreads: bool,
    next: AtomicUsize,
    /// The last barrier, until it is known to be complete.
    barrier: Mutex<Option<Event>, rank::BackendQueue>,
}

impl Queue {
    pub fn new(device: &'static Device, options: QueueOptions) -> Result<Self> {
        ensure!(
            device.is_whole() || options.default_stream == DefaultStream::Independent,
            UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES,
            "the default stream belongs to the whole device, not to a sub-device"
        );
        Ok(Self {
            device,
            options,
            streams: Default::default(),
            spare: OnceCell::new(),
            spreads: options.out_of_order && options.default_stream != DefaultStream::Used,
            next: AtomicUsize::new(0),
            barrier: Mutex::new(None),
        })
    }

    pub fn import(
        device: &'static Device,
        stream: RawStream,
        owned: bool,
        profiling: bool,
    ) -> Result<(Self, QueueOptions)> {
        let api = device.gpu.enter()?;
        // SAFETY: the caller vouches for the stream, and the call writes one integer.
        let flags = output(|flags| unsafe { api.stream_flags(*device.stream(stream).lock(), flags) })?;
        let default_stream = match (stream.0, flags & STREAM_NON_BLOCKING) {
            (0, _) => DefaultStream::Used,
            (_, 0) => DefaultStream::Synchronized,
            _ => DefaultStream::Independent,
        };
        let options = QueueOptions { default_stream, profiling, ..QueueOptions::default() };
        let mut queue = Self::new(device, options)?;
        queue.streams[0] =
            TrackedStream::exposed(device.gpu, device.stream(stream), owned && stream.0 != 0).into();
        Ok((queue, options))
    }

    #[inline]
    fn tracked(&self, index: usize) -> Result<&Arc<TrackedStream>> {
        let (device, priority) = (self.device, self.options.priority);
        self.streams[index].get_or_try_init(|| match self.options.default_stream {
            DefaultStream::Independent => device.take_stream(priority),
            DefaultStream::Synchronized => {
                Ok(TrackedStream::exposed(device.gpu, device.create_stream(0, priority)?, true))
            }
            DefaultStream::Used => Ok(TrackedStream::exposed(device.gpu, Stream::default(), false)),
        })
    }

    fn streams_in_use(&self) -> impl Iterator<Item = &Arc<TrackedStream>> {
        self.streams.iter().filter_map(OnceCell::get)
    }

    /// The stream that ends with one of `after`, so that a chain needs no waits; else an idle one; else each in turn.
    fn choose_stream(&self, after: &[&Event]) -> Result<&Arc<TrackedStream>> {
        let ends = after
            .iter()
            .filter_map(|event| event.place())
            .filter(|(tracked, index)| tracked.last_index() == *index);
        if let Some(chain) =
            ends.filter_map(|(end, _)| self.streams_in_use().find(|own| Arc::ptr_eq(own, end))).next()
        {
            return Ok(chain);
        }
        let idle = self
            .streams
            .iter()
            .position(|tracked| tracked.get().is_none_or(|tracked| !tracked.may_be_busy()));
        self.tracked(idle.unwrap_or_else(|| self.next.fetch_add(1, Relaxed) % STREAMS))
    }

    #[inline(never)]
    fn submit_any<V: Vendor>(
        &self,
        command: &Command<Engine<V>>,
        order: Order<Engine<V>>,
    ) -> Result<Option<Event>> {
        let after = order.after;
        let is_marker = matches!(command, Command::Marker | Command::Barrier | Command::Timestamp);
        let report =
            match (order.wants_event, self.options.profiling || matches!(command, Command::Timestamp)) {
                (false, _) => Report::Nothing,
                (true, false) => Report::Completion,
                (true, true) if is_marker => Report::Instant,
                (true, true) => Report::Span,
            };
        match command {
            Command::Barrier if self.spreads => self.raise_barrier(after, report),
            _ if is_marker && (after.is_empty() || !self.spreads) => self.join(after, report),
            _ => self.route(after, report, |stream| command::issue(self.device, command, stream)),
        }
    }

    /// Submits to the stream that suits the command, behind the last barrier.
    #[inline(never)]
    fn route(
        &self,
        after: &[&Event],
        report: Report,
        issue: impl FnOnce(Stream) -> Result<Issued>,
    ) -> Result<Option<Event>> {
        let (tracked, barrier) = if self.spreads {
            let mut barrier = self.barrier.lock();
            barrier.take_if(|barrier| barrier.is_known_complete());
            (self.choose_stream(after)?, barrier.clone())
        } else {
            (self.tracked(0)?, None)
        };
        tracked.submit(after.iter().copied().chain(&barrier), report, issue)
    }

    /// An event on the first stream, after `after` and all earlier work of the queue.
    fn join(&self, after: &[&Event], report: Report) -> Result<Option<Event>> {
        let first = self.tracked(0)?;
        let others = self.streams_in_use().skip(1).filter(|tracked| tracked.may_be_busy());
        let ends: SmallVec<[Event; STREAMS]> = others.map(TrackedStream::fence).collect::<Result<_>>()?;
        let after = after.iter().copied().chain(&ends);
        match (report, after.clone().all(|event| event.precedes(first))) {
            (Report::Nothing, true) => Ok(None),
            (Report::Completion, true) => first.fence().map(Some),
            _ => first.submit(after, report, |_| Ok(Issued::Pending)),
        }
    }

    fn raise_barrier(&self, after: &[&Event], report: Report) -> Result<Option<Event>> {
        let mut barrier = self.barrier.lock();
        *barrier = self.join(after, if report == Report::Nothing { Report::Completion } else { report })?;
        Ok(barrier.clone().filter(|_| report != Report::Nothing))
    }
}

impl kit::Object for Queue {
    fn native(&self) -> Result<usize> {
        Ok(self.tracked(0)?.expose()?.0)
    }
}

impl<V: Vendor> kit::Queue<Engine<V>> for Queue {
    #[inline(always)]
    unsafe fn submit(&self, command: &Command<Engine<V>>, order: Order<Engine<V>>) -> Result<Option<Event>> {
        // The driver's launch leaves little of our code in the cache, so the usual one runs through little.
        let (Command::Launch(launch), false) = (command, self.options.profiling) else {
            return self.submit_any(command, order);
        };
        let report = if order.wants_event { Report::Completion } else { Report::Nothing };
        let issue = |stream| kernel::launch(self.device, launch, stream).map(|()| Issued::Pending);
        if self.spreads || !order.after.is_empty() {
            return self.route(order.after, report, issue);
        }
        self.tracked(0)?.submit([], report, issue)
    }

    fn try_mark(&self) -> Result<Option<Event>> {
        let first = self.tracked(0)?;
        let mut ends = SmallVec::<[Event; STREAMS]>::new();
        for tracked in
            self.streams_in_use().filter(|tracked| Arc::ptr_eq(tracked, first) || tracked.may_be_busy())
        {
            let Some(end) = tracked.try_fence()? else { return Ok(None) };
            ends.push(end);
        }
        if ends.len() == 1 {
            return Ok(ends.pop());
        }
        // Joining them on one of the queue's own streams would hold up its later work.
        let tracked = self.spare.get_or_try_init(|| self.device.take_stream(self.options.priority))?;
        tracked.submit(&ends, Report::Completion, |_| Ok(Issued::Pending))
    }

    fn finish(&self) -> Result {
        // Every stream is waited for, even after one has failed.
        self.streams_in_use().map(|tracked| tracked.finish()).fold(Ok(()), Result::and)
    }

    fn is_idle(&self) -> Result<bool> {
        self.streams_in_use().try_fold(true, |idle, tracked| Ok(idle && tracked.is_idle()?))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        for tracked in self.streams.iter_mut().chain([&mut self.spare]).filter_map(OnceCell::take) {
            self.device.keep_stream(self.options.priority, tracked);
        }
    }
}
