//! Queues. An in-order queue is one lane; an out-of-order queue spreads independent work over several.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self as kit, Command, DefaultStream, Order, QueueOptions};
use ferrule_kit::{Result, ensure};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::api::*;
use crate::device::Device;
use crate::event::Event;
use crate::lane::{Issued, Lane, Report};
use crate::stream::Stream;
use crate::{Engine, Vendor, command, kernel};

/// As many as the driver has hardware queues by default.
const LANES: usize = 8;

pub struct Queue {
    device: &'static Device,
    options: QueueOptions,
    /// Each is taken on first need. The first has the barriers, and is the native handle.
    lanes: [OnceCell<Arc<Lane>>; LANES],
    /// Where [`kit::Queue::try_mark`] joins the lanes. It never gets work.
    spare: OnceCell<Arc<Lane>>,
    /// Whether it uses more lanes than the first.
    spreads: bool,
    turn: AtomicUsize,
    /// The last barrier, until it is known to be complete.
    barrier: Mutex<Option<Event>>,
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
            lanes: Default::default(),
            spare: OnceCell::new(),
            spreads: options.out_of_order && options.default_stream != DefaultStream::Used,
            turn: AtomicUsize::new(0),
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
        let flags = output(|flags| unsafe { api.stream_flags(*device.stream(stream).turn(), flags) })?;
        let default_stream = match (stream.0, flags & STREAM_NON_BLOCKING) {
            (0, _) => DefaultStream::Used,
            (_, 0) => DefaultStream::Synchronized,
            _ => DefaultStream::Independent,
        };
        let options = QueueOptions { default_stream, profiling, ..QueueOptions::default() };
        let mut queue = Self::new(device, options)?;
        queue.lanes[0] = Lane::exposed(device.gpu, device.stream(stream), owned && stream.0 != 0).into();
        Ok((queue, options))
    }

    #[inline]
    fn lane(&self, index: usize) -> Result<&Arc<Lane>> {
        let (device, priority) = (self.device, self.options.priority);
        self.lanes[index].get_or_try_init(|| match self.options.default_stream {
            DefaultStream::Independent => device.take_lane(priority),
            DefaultStream::Synchronized => {
                Ok(Lane::exposed(device.gpu, device.create_stream(0, priority)?, true))
            }
            DefaultStream::Used => Ok(Lane::exposed(device.gpu, Stream::default(), false)),
        })
    }

    fn lanes_in_use(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.lanes.iter().filter_map(OnceCell::get)
    }

    /// The lane that ends with one of `after`, so that a chain needs no waits; else an idle one; else each in turn.
    fn choose_lane(&self, after: &[&Event]) -> Result<&Arc<Lane>> {
        let ends = after
            .iter()
            .filter_map(|event| event.place())
            .filter(|(lane, ticket)| lane.last_ticket() == *ticket);
        if let Some(chain) =
            ends.filter_map(|(end, _)| self.lanes_in_use().find(|own| Arc::ptr_eq(own, end))).next()
        {
            return Ok(chain);
        }
        let idle = self.lanes.iter().position(|lane| lane.get().is_none_or(|lane| !lane.may_be_busy()));
        self.lane(idle.unwrap_or_else(|| self.turn.fetch_add(1, Relaxed) % LANES))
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

    /// Submits to the lane that suits the command, behind the last barrier.
    #[inline(never)]
    fn route(
        &self,
        after: &[&Event],
        report: Report,
        issue: impl FnOnce(Stream) -> Result<Issued>,
    ) -> Result<Option<Event>> {
        let (lane, barrier) = if self.spreads {
            let mut barrier = self.barrier.lock();
            barrier.take_if(|barrier| barrier.is_known_complete());
            (self.choose_lane(after)?, barrier.clone())
        } else {
            (self.lane(0)?, None)
        };
        lane.submit(after.iter().copied().chain(&barrier), report, issue)
    }

    /// An event on the first lane, after `after` and all earlier work of the queue.
    fn join(&self, after: &[&Event], report: Report) -> Result<Option<Event>> {
        let first = self.lane(0)?;
        let others = self.lanes_in_use().skip(1).filter(|lane| lane.may_be_busy());
        let ends: SmallVec<[Event; LANES]> = others.map(Lane::fence).collect::<Result<_>>()?;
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
        Ok(self.lane(0)?.expose()?.0)
    }
}

impl<V: Vendor> kit::Queue<Engine<V>> for Queue {
    #[inline(always)]
    fn submit(&self, command: &Command<Engine<V>>, order: Order<Engine<V>>) -> Result<Option<Event>> {
        // The driver's launch leaves little of our code in the cache, so the usual one runs through little.
        let (Command::Launch(launch), false) = (command, self.options.profiling) else {
            return self.submit_any(command, order);
        };
        let report = if order.wants_event { Report::Completion } else { Report::Nothing };
        let issue = |stream| kernel::launch(self.device, launch, stream).map(|()| Issued::Pending);
        if self.spreads || !order.after.is_empty() {
            return self.route(order.after, report, issue);
        }
        self.lane(0)?.submit([], report, issue)
    }

    fn try_mark(&self) -> Result<Option<Event>> {
        let first = self.lane(0)?;
        let mut ends = SmallVec::<[Event; LANES]>::new();
        for lane in self.lanes_in_use().filter(|lane| Arc::ptr_eq(lane, first) || lane.may_be_busy()) {
            let Some(end) = lane.try_fence()? else { return Ok(None) };
            ends.push(end);
        }
        if ends.len() == 1 {
            return Ok(ends.pop());
        }
        // Joining them on one of the queue's own lanes would hold up its later work.
        let lane = self.spare.get_or_try_init(|| self.device.take_lane(self.options.priority))?;
        lane.submit(&ends, Report::Completion, |_| Ok(Issued::Pending))
    }

    fn finish(&self) -> Result {
        // Every lane is waited for, even after one has failed.
        self.lanes_in_use().map(|lane| lane.finish()).fold(Ok(()), Result::and)
    }

    fn is_idle(&self) -> Result<bool> {
        self.lanes_in_use().try_fold(true, |idle, lane| Ok(idle && lane.is_idle()?))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        for lane in self.lanes.iter_mut().chain([&mut self.spare]).filter_map(OnceCell::take) {
            self.device.keep_lane(self.options.priority, lane);
        }
    }
}
