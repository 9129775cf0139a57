//! Queues. An in-order queue is one stream. An out-of-order queue spreads independent work over a set of them.

use std::iter::empty;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self as kit, Command, DefaultStream, LateError, Launch, NativeEvents, Order, QueueOptions,
};
use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Result, ensure};
use smallvec::SmallVec;

use crate::api::{RawStream, STREAM_NON_BLOCKING, output};
use crate::batch::{self, Batch, HeldLaunch};
use crate::device::Device;
use crate::event::Event;
use crate::gpu::or_after_shutdown;
use crate::stream_set::{Claim, Purpose, StreamSet};
use crate::submit::{Issued, Report, issue_launch};
use crate::tracked_stream::{StreamGuard, TrackedStream};
use crate::vendor::{Engine, Vendor};
use crate::{command, kernel};

pub struct Queue {
    device: &'static Device,
    options: QueueOptions,
    streams: Streams,
    late_error: LateError,
    /// A caller has had the native handle, so no further launch is held.
    is_exported: AtomicBool,
}

enum Streams {
    One(Arc<TrackedStream>),
    Many(Box<Mutex<OutOfOrder, rank::BackendQueue>>),
}

#[derive(Default)]
struct OutOfOrder {
    set: StreamSet,
    /// The stream behind the native handle. From its export on, it takes the barriers and native commands.
    exported: Option<Arc<TrackedStream>>,
    /// The last barrier, until it is known to be complete.
    barrier: Option<Event>,
}

type StreamList = SmallVec<[Arc<TrackedStream>; 8]>;

impl OutOfOrder {
    fn busy(&mut self) -> StreamList {
        self.set.busy().chain(&self.exported).cloned().collect()
    }

    fn pending_barrier(&mut self) -> Option<Event> {
        self.barrier.take_if(|barrier| barrier.is_known_complete());
        self.barrier.clone()
    }
}

fn fences(streams: &[Arc<TrackedStream>]) -> Result<Vec<Event>> {
    streams.iter().map(TrackedStream::fence).collect()
}

impl Queue {
    pub fn new(device: &'static Device, options: QueueOptions) -> Result<Self> {
        ensure!(
            device.is_whole() || options.default_stream == DefaultStream::Independent,
            UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES,
            "the default stream belongs to the whole device, not to a sub-device"
        );
        device.start()?;
        let streams = if options.out_of_order && options.default_stream != DefaultStream::Used {
            Streams::Many(Box::default())
        } else {
            Streams::One(device.take_stream(options)?)
        };
        Ok(Self::with(device, options, streams))
    }

    fn with(device: &'static Device, options: QueueOptions, streams: Streams) -> Self {
        Self { device, options, streams, late_error: LateError::default(), is_exported: false.into() }
    }

    /// # Safety
    /// `raw` must be a stream of `device` that outlives the queue.
    pub unsafe fn import(
        device: &'static Device,
        raw: RawStream,
        owned: bool,
        profiling: bool,
    ) -> Result<(Self, QueueOptions)> {
        device.start()?;
        // SAFETY: the caller vouches for the stream, and the call writes one integer.
        let flags = output(|flags| unsafe { device.gpu.api.stream_flags(raw, flags) })?;
        let default_stream = match (raw.0, flags & STREAM_NON_BLOCKING) {
            (0, _) => DefaultStream::Used,
            (_, 0) => DefaultStream::Synchronized,
            _ => DefaultStream::Independent,
        };
        let options = QueueOptions { default_stream, profiling, ..QueueOptions::default() };
        // SAFETY: the caller vouches for the stream.
        let stream = TrackedStream::shared(unsafe { device.stream(raw, owned && raw.0 != 0) });
        Ok((Self::with(device, options, Streams::One(stream)), options))
    }

    fn busy_streams(&self) -> StreamList {
        match &self.streams {
            Streams::One(stream) => [stream.clone()].into_iter().collect(),
            Streams::Many(many) => many.lock().busy(),
        }
    }

    fn claim<'a>(
        &self,
        many: &mut OutOfOrder,
        purpose: Purpose,
        after: impl Iterator<Item = &'a Event>,
    ) -> Result<Claim> {
        many.set.claim(purpose, after, || self.device.take_stream(self.options))
    }

    /// Calls `submit` with the stream that suits a command, and with the barrier that it must also wait for.
    #[inline(always)]
    fn route<'a, T>(
        &self,
        purpose: Purpose,
        after: impl Iterator<Item = &'a Event>,
        submit: impl FnOnce(&Arc<TrackedStream>, Option<&Event>) -> Result<T>,
    ) -> Result<T> {
        let (claim, barrier);
        let (stream, barrier) = match &self.streams {
            Streams::One(stream) => (stream, None),
            Streams::Many(many) => {
                let many = &mut *many.lock();
                barrier = many.pending_barrier();
                claim = self.claim(many, purpose, after.map(|event| -> &Event { event }).chain(&barrier))?;
                (&*claim, barrier.as_ref())
            }
        };
        submit(stream, barrier)
    }

    #[inline(never)]
    fn submit_work(
        &self,
        purpose: Purpose,
        after: &[&Event],
        report: Report,
        issue: impl FnOnce(&StreamGuard) -> Result<Issued>,
    ) -> Result<Option<Event>> {
        let after = after.iter().copied();
        self.route(purpose, after.clone(), |stream, barrier| {
            stream.submit(after.chain(barrier), report, issue)
        })
    }

    /// Gives the launch to `batch` if nobody could tell, and otherwise to the driver.
    #[inline(never)]
    fn submit_in_burst<V: Vendor>(
        &self,
        launch: &Launch<Engine<V>>,
        after: &[&Event],
        report: Report,
        batch: &'static Batch,
    ) -> Result<Option<Event>> {
        // A graph would run on the whole device, and the owner of an imported event may record it again.
        let may_hold = self.device.is_whole()
            && !self.is_exported.load(Relaxed)
            && matches!(report, Report::Nothing | Report::Completion)
            && after.iter().all(|event| event.place().is_some());
        kernel::prepare(self.device, launch, |raw| {
            let is_plain = may_hold && !raw.cooperative && raw.cluster.is_none();
            let sizes = kernel::parameter_sizes(launch.kernel, raw).filter(|_| is_plain);
            let Some((sizes, values)) = sizes.and_then(|sizes| Some((sizes, batch.admit(raw)?))) else {
                // SAFETY: a prepared launch has all its parameters.
                let event = self.submit_work(Purpose::Kernels, after, report, |stream| unsafe {
                    issue_launch(stream, raw)
                })?;
                is_plain.then(|| batch.note_accepted(raw));
                return Ok(event);
            };
            // SAFETY: the same holds here, and these are the parameters' sizes.
            let (held, after) = (unsafe { HeldLaunch::copy(raw, sizes, values) }, after.iter().copied());
            self.route(Purpose::Kernels, after.clone(), |stream, barrier| {
                stream.submit_held(after.chain(barrier), report, (batch, &self.late_error), held)
            })
        })
    }

    fn submit_marker(&self, after: &[&Event], report: Report) -> Result<Option<Event>> {
        let after = after.iter().copied();
        self.route(Purpose::Kernels, after.clone(), |stream, barrier| {
            stream.submit_marker(after.chain(barrier), report)
        })
    }

    /// The queue stays locked throughout, so that of two barriers the later one covers the earlier.
    fn submit_barrier(
        &self,
        many: &mut OutOfOrder,
        after: &[&Event],
        report: Report,
    ) -> Result<Option<Event>> {
        let ends = fences(&many.busy())?;
        let after = after.iter().copied().chain(&ends);
        let exported = many.exported.clone();
        let claim;
        let stream = match &exported {
            Some(exported) => exported,
            None => {
                claim = self.claim(many, Purpose::Kernels, after.clone())?;
                &claim
            }
        };
        let is_wanted = !matches!(report, Report::Nothing);
        many.barrier = stream.submit_marker(after, if is_wanted { report } else { Report::Completion })?;
        Ok(many.barrier.clone().filter(|_| is_wanted))
    }

    fn report(&self, wants_event: bool, is_timed: bool, takes_time: bool) -> Report {
        match (wants_event, is_timed || self.options.profiling) {
            (false, _) => Report::Nothing,
            (true, false) => Report::Completion,
            (true, true) if takes_time => Report::Span(self.device.clock),
            (true, true) => Report::Instant(self.device.clock),
        }
    }

    #[inline(never)]
    fn submit_any<V: Vendor>(
        &self,
        command: &Command<Engine<V>>,
        Order { after, wants_event, .. }: Order<Engine<V>>,
    ) -> Result<Option<Event>> {
        use Command::{Barrier, Copy, CopyImage, CopyRect, Marker, Nothing, Prefetch, Timestamp};
        let is_marker = matches!(command, Nothing | Marker | Barrier | Timestamp);
        let report = self.report(wants_event, matches!(command, Timestamp), !is_marker);
        // SAFETY: the kit's caller keeps what the command uses.
        let issue = |stream: &StreamGuard| unsafe { command::issue(self.device, command, stream) };
        match (command, &self.streams) {
            (Barrier, Streams::Many(many)) => self.submit_barrier(&mut many.lock(), after, report),
            (Marker | Timestamp, Streams::Many(_)) if after.is_empty() => {
                let ends = fences(&self.busy_streams())?;
                self.submit_marker(&Vec::from_iter(&ends), report)
            }
            _ if is_marker => self.submit_marker(after, report),
            (Copy { .. } | CopyRect { .. } | CopyImage { .. } | Prefetch { .. }, _) => {
                self.submit_work(Purpose::Copies, after, report, issue)
            }
            _ => self.submit_work(Purpose::Kernels, after, report, issue),
        }
    }
}

impl kit::Object for Queue {
    fn native(&self) -> Result<usize> {
        self.is_exported.store(true, Relaxed);
        let many = match &self.streams {
            Streams::One(stream) => return Ok(stream.export()?.0),
            Streams::Many(many) => &mut *many.lock(),
        };
        if let Some(exported) = &many.exported {
            return Ok(exported.export()?.0);
        }
        let stream = self.device.take_stream(self.options)?;
        stream.submit_marker(many.pending_barrier().iter(), Report::Nothing)?;
        let raw = stream.export()?;
        many.exported = Some(stream);
        Ok(raw.0)
    }
}

impl<V: Vendor> kit::Queue<Engine<V>> for Queue {
    #[inline(always)]
    unsafe fn submit(&self, command: &Command<Engine<V>>, order: Order<Engine<V>>) -> Result<Option<Event>> {
        // The driver's launch leaves little of our code in the cache, so a launch runs through little.
        let Command::Launch(launch) = command else { return self.submit_any(command, order) };
        let report = self.report(order.wants_event, false, true);
        if let Some(batch) = batch::batch_for_launch(self.device.gpu.driver) {
            return self.submit_in_burst(launch, order.after, report, batch);
        }
        kernel::prepare(self.device, launch, |launch| {
            // SAFETY: a prepared launch has all its parameters.
            let issue = |stream: &StreamGuard| unsafe { issue_launch(stream, launch) };
            match &self.streams {
                Streams::One(stream) if order.after.is_empty() => stream.submit(empty(), report, issue),
                _ => self.submit_work(Purpose::Kernels, order.after, report, issue),
            }
        })
    }

    fn run_native(
        &self,
        order: Order<Engine<V>>,
        wants_start: bool,
        command: &mut dyn FnMut(usize),
    ) -> Result<NativeEvents<Engine<V>>> {
        let after = order.after.iter().copied();
        let mut run = |stream: &Arc<TrackedStream>, barrier: Option<&Event>| {
            let start =
                stream.submit_marker(after.clone().chain(barrier), self.report(wants_start, true, false))?;
            // The stream is not locked meanwhile, as the command may take long and may call the runtime.
            stream.lend().map(|loan| command(loan.raw.0))?;
            let end = stream.submit(empty(), self.report(order.wants_event, false, false), |stream| {
                stream.locked.note_device_code();
                Ok(Issued::Pending)
            })?;
            Ok(NativeEvents { start, end })
        };
        // A library that has been given a queue's stream may go on using it without asking again.
        let kept = match &self.streams {
            Streams::One(stream) => Some(stream.clone()),
            Streams::Many(many) => many.lock().exported.clone(),
        };
        let Some(stream) = kept else { return self.route(Purpose::Kernels, after.clone(), run) };
        stream.share();
        run(&stream, None)
    }

    fn report_late_errors_to(&mut self, holder: LateError) {
        self.late_error = holder;
    }

    fn flush(&self) -> Result {
        self.busy_streams().iter().try_for_each(|stream| stream.flush())
    }

    fn try_mark(&self) -> Result<Option<Vec<Event>>> {
        self.busy_streams().iter().map(TrackedStream::try_fence).collect()
    }

    fn finish(&self) -> Result {
        let outcome = match &self.streams {
            Streams::One(stream) => stream.finish(),
            // Every stream is waited for, even after one has failed.
            Streams::Many(_) => {
                self.busy_streams().iter().map(|stream| stream.finish()).fold(Ok(()), Result::and)
            }
        };
        or_after_shutdown(outcome, ())
    }

    fn is_idle(&self) -> Result<bool> {
        let is_idle = self.busy_streams().iter().try_fold(true, |idle, stream| Ok(idle && stream.is_idle()?));
        or_after_shutdown(is_idle, true)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let keep = |stream: &Arc<TrackedStream>| self.device.keep_stream(self.options.priority, stream);
        match &mut self.streams {
            Streams::One(stream) => keep(stream),
            Streams::Many(many) => many.get_mut().set.all().for_each(keep),
        }
    }
}
