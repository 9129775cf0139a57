//! Queues. Each has a compute stream, and gets a stream on the copy engine at its first large transfer.

use std::sync::Arc;

use ferrule_kit::Result;
use ferrule_kit::backend::{self, Command, HostTask, MemoryKind, Native, Object, Order, QueueOptions};
use ferrule_kit::support::sync::{Mutex, rank};
use smallvec::SmallVec;

use crate::command_stream::CommandStream;
use crate::context_state::ContextState;
use crate::device::Device;
use crate::event::{DriverEvent, Event};
use crate::event_pool::EventKind;
use crate::hardware::Engine;
use crate::host_staged_copy::HostStagedCopy;
use crate::host_task::HostThread;
use crate::{LevelZero, conv};

/// Smaller copies stay on the compute engine. We assume that switching engines would cost them more.
const COPY_ENGINE_BYTES: usize = 1 << 20;

type WaitList = SmallVec<[Arc<DriverEvent>; 4]>;

pub struct Queue {
    streams: Mutex<Streams, rank::BackendQueue>,
    device: &'static Device,
    options: QueueOptions,
    context: Arc<ContextState>,
}

struct Streams {
    compute: CommandStream,
    copy: Option<CommandStream>,
    /// Whether the copy stream has work that no command of the compute stream waits for.
    copy_is_ahead: bool,
    /// Whether the compute stream has work that the copy stream's next command must wait for.
    copy_must_follow: bool,
    /// This is dropped after the streams, whose work may still wait for a host task.
    host: Option<HostThread>,
}

impl Streams {
    fn each(&mut self) -> impl Iterator<Item = &mut CommandStream> {
        [&mut self.compute].into_iter().chain(&mut self.copy)
    }

    /// Submits to the compute stream. With `after_copies`, the command also follows the copy stream's work.
    ///
    /// # Safety
    /// As for [`CommandStream::submit`].
    unsafe fn submit(
        &mut self,
        command: &Command<LevelZero>,
        mut after: WaitList,
        signal: Option<Arc<DriverEvent>>,
        after_copies: bool,
    ) -> Result {
        if let Some(copy) = self.copy.as_mut().filter(|_| after_copies && self.copy_is_ahead) {
            after.extend(copy.tail()?);
        }
        // SAFETY: the caller vouches for the command.
        unsafe { self.compute.submit(command, &after, signal) }?;
        self.copy_is_ahead &= !after_copies;
        Ok(())
    }

    fn barrier(&mut self, after: WaitList, signal: Option<Arc<DriverEvent>>, after_copies: bool) -> Result {
        // SAFETY: a barrier uses no memory.
        unsafe { self.submit(&Command::Barrier, after, signal, after_copies) }
    }
}

/// The events that a command must wait for, less those that are complete or come earlier in its stream.
fn waits(order: &Order<LevelZero>, stream: &CommandStream) -> WaitList {
    let needed = order
        .after
        .iter()
        .filter(|event| event.stream != Some(stream.id) && !event.signal.is_known_complete());
    needed.map(|event| event.signal.clone()).collect()
}

impl Queue {
    pub fn new(context: &Arc<ContextState>, device: &'static Device, options: QueueOptions) -> Result<Self> {
        let engine = Engine { index: device.engine.index + options.index.unwrap_or(0), ..device.engine };
        let compute = CommandStream::new(context, device.hardware, engine, conv::priority(options.priority))?;
        Ok(Self::with(context, device, options, compute))
    }

    /// # Safety
    /// As for [`CommandStream::import`].
    pub unsafe fn import(
        context: &Arc<ContextState>,
        device: &'static Device,
        native: Native,
        immediate: bool,
        options: QueueOptions,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        let compute = unsafe { CommandStream::import(context, device, native, immediate) }?;
        Ok(Self::with(context, device, options, compute))
    }

    fn with(
        context: &Arc<ContextState>,
        device: &'static Device,
        options: QueueOptions,
        compute: CommandStream,
    ) -> Self {
        let streams =
            Streams { compute, copy: None, copy_is_ahead: false, copy_must_follow: false, host: None };
        Self { streams: Mutex::new(streams), device, options, context: context.clone() }
    }

    /// The copy engine, for a large copy between the host and device memory. Compute engines are faster
    /// within a device.
    fn copy_engine_for(&self, command: &Command<LevelZero>) -> Result<Option<Engine>> {
        let Command::Copy { dst, src, size: COPY_ENGINE_BYTES.. } = command else { return Ok(None) };
        let Some(engine) = self.device.hardware.copy_engine() else { return Ok(None) };
        let kind = |address| {
            self.context.locate(address).map(|found| found.map_or(MemoryKind::Host, |(kind, _)| kind))
        };
        let kinds = [kind(dst.address())?, kind(src.address())?];
        Ok((kinds.contains(&MemoryKind::Host) && kinds.contains(&MemoryKind::Device)).then_some(engine))
    }

    /// Submits to the copy stream, and returns its id.
    ///
    /// # Safety
    /// As for [`CommandStream::submit`].
    unsafe fn submit_copy(
        &self,
        streams: &mut Streams,
        engine: Engine,
        command: &Command<LevelZero>,
        order: &Order<LevelZero>,
        signal: Option<Arc<DriverEvent>>,
    ) -> Result<u64> {
        let priority = conv::priority(self.options.priority);
        let copy = match &mut streams.copy {
            Some(copy) => copy,
            empty => empty.insert(CommandStream::new(&self.context, self.device.hardware, engine, priority)?),
        };
        let mut after = waits(order, copy);
        if streams.copy_must_follow {
            after.extend(streams.compute.tail()?);
        }
        // SAFETY: the caller vouches for the command.
        unsafe { copy.submit(command, &after, signal) }?;
        (streams.copy_is_ahead, streams.copy_must_follow) = (true, false);
        Ok(copy.id)
    }

    /// Submits to the compute stream, and returns its id.
    ///
    /// # Safety
    /// As for [`CommandStream::submit`].
    unsafe fn submit_compute(
        &self,
        streams: &mut Streams,
        command: &Command<LevelZero>,
        order: &Order<LevelZero>,
        signal: Option<Arc<DriverEvent>>,
    ) -> Result<u64> {
        let is_barrier = !self.options.out_of_order || matches!(command, Command::Barrier);
        let after_copies =
            is_barrier || (matches!(command, Command::Marker | Command::Timestamp) && order.after.is_empty());
        let after = waits(order, &streams.compute);
        match command {
            Command::HostTask(task) => self.submit_host_task(streams, *task, after, signal, after_copies)?,
            // SAFETY: the caller vouches for the command.
            _ => unsafe { streams.submit(command, after, signal, after_copies) }?,
        }
        streams.copy_must_follow |= is_barrier;
        Ok(streams.compute.id)
    }

    /// The stream signals that the task may start, and then waits until the host says that it is done.
    fn submit_host_task(
        &self,
        streams: &mut Streams,
        task: HostTask,
        after: WaitList,
        signal: Option<Arc<DriverEvent>>,
        after_copies: bool,
    ) -> Result {
        let ready = DriverEvent::new(&self.context, EventKind::Plain)?;
        let done = DriverEvent::new(&self.context, EventKind::HostSignalled)?;
        streams.barrier(after, Some(ready.clone()), after_copies)?;
        let host = match &mut streams.host {
            Some(host) => host,
            none => none.insert(HostThread::start()?),
        };
        // The thread has the task first, as an immediate list may carry out the wait before it returns.
        host.run(task, ready, done.clone());
        let compute = &mut streams.compute;
        compute.barrier(std::slice::from_ref(&done), signal.clone()).or_else(|_| {
            // The task cannot be taken back, so the host keeps the order instead.
            done.wait()?;
            compute.barrier(&[], signal)
        })
    }

    /// Submits a command whose memory this queue's device reaches.
    ///
    /// # Safety
    /// As for [`CommandStream::submit`].
    unsafe fn submit_direct(
        &self,
        command: &Command<LevelZero>,
        order: Order<LevelZero>,
    ) -> Result<Option<Event>> {
        let timed = order.wants_event && (self.options.profiling || matches!(command, Command::Timestamp));
        let kind = if timed { EventKind::Timed } else { EventKind::Plain };
        let graph = if let Command::Graph(graph) = command { Some(graph) } else { None };
        graph.map_or(Ok(()), |graph| graph.wait_for_last_run())?;
        let needs_event = order.wants_event || graph.is_some();
        let signal = needs_event.then(|| DriverEvent::new(&self.context, kind)).transpose()?;
        let clock = &self.device.hardware.clock;
        let submitted = timed.then(|| clock.now()).transpose()?.map(|now| (clock, now));
        let copy_engine = self.copy_engine_for(command)?;
        let is_long = matches!(command, Command::Graph(_) | Command::HostTask(_));
        let start =
            (timed && is_long).then(|| DriverEvent::new(&self.context, EventKind::Timed)).transpose()?;
        let streams = &mut *self.streams.lock();
        // SAFETY: the caller vouches for the command.
        let stream = unsafe {
            if start.is_some() {
                self.submit_compute(streams, &Command::Marker, &order, start.clone())?;
            }
            // A caller who has the compute list expects all of the queue's work there.
            match copy_engine.filter(|_| !streams.compute.is_exported()) {
                Some(engine) => self.submit_copy(streams, engine, command, &order, signal.clone())?,
                None => self.submit_compute(streams, command, &order, signal.clone())?,
            }
        };
        if let Some(graph) = graph {
            graph.set_last_run(signal.clone());
        }
        Ok(signal.filter(|_| order.wants_event).map(|signal| Event {
            signal,
            start,
            stream: Some(stream),
            submitted,
        }))
    }
}

impl Object for Queue {
    fn native(&self) -> Result<usize> {
        let mut streams = self.streams.lock();
        if streams.copy_is_ahead || streams.compute.needs_barriers() {
            streams.barrier(WaitList::new(), None, true)?;
        }
        Ok(streams.compute.export())
    }
}

impl backend::Queue<LevelZero> for Queue {
    unsafe fn submit(&self, command: &Command<LevelZero>, order: Order<LevelZero>) -> Result<Option<Event>> {
        // SAFETY: the caller vouches for the command.
        unsafe {
            let Some(mut copy) = HostStagedCopy::if_needed(&self.context, self.device, command)? else {
                return self.submit_direct(command, order);
            };
            let before = self.submit_direct(&Command::Marker, Order { wants_event: true, ..order })?;
            let done = Event::from(copy.submit(before.expect("an event was asked for").signal)?);
            let event = self.submit_direct(&Command::Marker, Order { after: &[&done], ..order })?;
            self.streams.lock().compute.keep_alive(copy);
            Ok(event)
        }
    }

    fn finish(&self) -> Result {
        let tails =
            self.streams.lock().each().map(CommandStream::tail).collect::<Result<SmallVec<[_; 2]>>>()?;
        tails.iter().flatten().try_for_each(|tail| tail.wait())?;
        self.streams.lock().each().try_for_each(CommandStream::after_finish)
    }

    fn is_idle(&self) -> Result<bool> {
        // A submission may wait for a host task while it has the lock.
        let Some(mut streams) = self.streams.try_lock() else { return Ok(false) };
        for stream in streams.each() {
            if !stream.is_idle()? {
                return self.context.check_health().map(|()| false);
            }
        }
        Ok(true)
    }

    fn try_mark(&self) -> Result<Option<Vec<Event>>> {
        let Some(mut streams) = self.streams.try_lock() else { return Ok(None) };
        let signal = DriverEvent::new(&self.context, EventKind::Plain)?;
        streams.barrier(WaitList::new(), Some(signal.clone()), true)?;
        Ok(Some(vec![Event { stream: Some(streams.compute.id), ..signal.into() }]))
    }

    fn is_immediate(&self) -> bool {
        self.streams.lock().compute.is_immediate()
    }
}
