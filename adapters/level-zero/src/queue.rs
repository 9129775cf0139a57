//! Queues. Each has a compute lane, and a lane on the copy engine from its first large transfer on.

use std::sync::Arc;

use ferrule_kit::Result;
use ferrule_kit::backend::{self, Command, HostTask, MemoryKind, Native, Object, Order, QueueOptions};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::context::Shared;
use crate::device::{Device, Engine};
use crate::event::{Event, Signal};
use crate::host_task::HostThread;
use crate::lane::{Held, Lane};
use crate::{LevelZero, conv, relay};

/// Below this, crossing to the copy engine and back is taken to cost more than it gains.
const COPY_ENGINE_BYTES: usize = 1 << 20;

type Signals = SmallVec<[Arc<Signal>; 4]>;

pub struct Queue {
    lanes: Mutex<Lanes>,
    pub device: &'static Device,
    options: QueueOptions,
    pub context: Arc<Shared>,
}

struct Lanes {
    compute: Lane,
    copy: Option<Lane>,
    /// Whether the copy lane has work that no command of the compute lane waits for.
    copy_is_ahead: bool,
    /// Whether the compute lane has work that the copy lane's next command must wait for.
    copy_must_follow: bool,
    /// It goes after the lanes, whose work may still wait for it.
    host: Option<HostThread>,
}

impl Lanes {
    fn each(&mut self) -> impl Iterator<Item = &mut Lane> {
        [&mut self.compute].into_iter().chain(&mut self.copy)
    }

    /// Submits to the compute lane. With `joins`, the command also follows the copy lane's work.
    fn submit(
        &mut self,
        command: &Command<LevelZero>,
        mut after: Signals,
        signal: Option<Arc<Signal>>,
        joins: bool,
    ) -> Result {
        if let Some(copy) = self.copy.as_mut().filter(|_| joins && self.copy_is_ahead) {
            after.extend(copy.tail()?);
        }
        self.compute.submit(command, &after, signal)?;
        self.copy_is_ahead &= !joins;
        Ok(())
    }
}

/// The events that a lane's own order does not already give.
fn waits(order: &Order<LevelZero>, lane: &Lane) -> Signals {
    let needed = order.after.iter().filter(|event| event.lane != Some(lane.id) && !event.signal.was_seen());
    needed.map(|event| event.signal.clone()).collect()
}

impl Queue {
    pub fn new(context: &Arc<Shared>, device: &'static Device, options: QueueOptions) -> Result<Self> {
        let engine = Engine { index: device.engine.index + options.index.unwrap_or(0), ..device.engine };
        let compute = Lane::new(context, device.hardware, engine, conv::priority(options.priority))?;
        Ok(Self::with(context, device, options, compute))
    }

    pub fn import(
        context: &Arc<Shared>,
        device: &'static Device,
        native: Native,
        immediate: bool,
        options: QueueOptions,
    ) -> Result<Self> {
        Ok(Self::with(context, device, options, Lane::import(context, device, native, immediate)?))
    }

    fn with(context: &Arc<Shared>, device: &'static Device, options: QueueOptions, compute: Lane) -> Self {
        let lanes = Lanes { compute, copy: None, copy_is_ahead: false, copy_must_follow: false, host: None };
        Self { lanes: Mutex::new(lanes), device, options, context: context.clone() }
    }

    /// Keeps something until the compute lane's next command is done.
    pub fn hold(&self, what: impl Send + 'static) {
        self.lanes.lock().compute.held.push(Held::Other(Box::new(what)));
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

    fn submit_copy(
        &self,
        lanes: &mut Lanes,
        engine: Engine,
        command: &Command<LevelZero>,
        order: &Order<LevelZero>,
        signal: Option<Arc<Signal>>,
    ) -> Result<u64> {
        let priority = conv::priority(self.options.priority);
        let copy = match &mut lanes.copy {
            Some(copy) => copy,
            empty => empty.insert(Lane::new(&self.context, self.device.hardware, engine, priority)?),
        };
        let mut after = waits(order, copy);
        if lanes.copy_must_follow {
            after.extend(lanes.compute.tail()?);
        }
        copy.submit(command, &after, signal)?;
        (lanes.copy_is_ahead, lanes.copy_must_follow) = (true, false);
        Ok(copy.id)
    }

    fn submit_compute(
        &self,
        lanes: &mut Lanes,
        command: &Command<LevelZero>,
        order: &Order<LevelZero>,
        signal: Option<Arc<Signal>>,
    ) -> Result<u64> {
        let is_barrier = !self.options.out_of_order || matches!(command, Command::Barrier);
        let joins =
            is_barrier || (matches!(command, Command::Marker | Command::Timestamp) && order.after.is_empty());
        let after = waits(order, &lanes.compute);
        match command {
            Command::HostTask(task) => self.submit_host_task(lanes, *task, after, signal, joins)?,
            _ => lanes.submit(command, after, signal, joins)?,
        }
        lanes.copy_must_follow |= is_barrier;
        Ok(lanes.compute.id)
    }

    /// The lane signals that the task's turn has come, and then waits until the host says that it is done.
    fn submit_host_task(
        &self,
        lanes: &mut Lanes,
        task: HostTask,
        after: Signals,
        signal: Option<Arc<Signal>>,
        joins: bool,
    ) -> Result {
        let (turn, done) = (Signal::new(&self.context, false)?, Signal::new(&self.context, false)?);
        lanes.submit(&Command::Barrier, after, Some(turn.clone()), joins)?;
        let host = match &mut lanes.host {
            Some(host) => host,
            none => none.insert(HostThread::start()?),
        };
        // The thread has the task first, as an immediate list may carry out the wait before it returns.
        host.run(task, turn, done.clone());
        let compute = &mut lanes.compute;
        compute.submit(&Command::Barrier, std::slice::from_ref(&done), signal.clone()).or_else(|_| {
            // The task cannot be taken back, so the host keeps the order instead.
            done.wait()?;
            compute.submit(&Command::Barrier, &[], signal)
        })
    }

    /// Submits a command whose memory this queue's device reaches.
    pub fn submit_here(
        &self,
        command: &Command<LevelZero>,
        order: Order<LevelZero>,
    ) -> Result<Option<Event>> {
        let timed = order.wants_event && (self.options.profiling || matches!(command, Command::Timestamp));
        let signal = order.wants_event.then(|| Signal::new(&self.context, timed)).transpose()?;
        let clock = &self.device.hardware.clock;
        let submitted = timed.then(|| clock.now()).transpose()?.map(|now| (clock, now));
        let copy_engine = self.copy_engine_for(command)?;
        let is_long = matches!(command, Command::Graph(_) | Command::HostTask(_));
        let start = (timed && is_long).then(|| Signal::new(&self.context, true)).transpose()?;
        let lanes = &mut *self.lanes.lock();
        if start.is_some() {
            self.submit_compute(lanes, &Command::Marker, &order, start.clone())?;
        }
        // A caller who has the compute list expects all of the queue's work there.
        let lane = match copy_engine.filter(|_| !lanes.compute.is_exported()) {
            Some(engine) => self.submit_copy(lanes, engine, command, &order, signal.clone())?,
            None => self.submit_compute(lanes, command, &order, signal.clone())?,
        };
        Ok(signal.map(|signal| Event { signal, start, lane: Some(lane), submitted }))
    }
}

impl Object for Queue {
    fn native(&self) -> Result<usize> {
        let mut lanes = self.lanes.lock();
        if lanes.copy_is_ahead {
            lanes.submit(&Command::Barrier, Signals::new(), None, true)?;
        }
        Ok(lanes.compute.export())
    }
}

impl backend::Queue<LevelZero> for Queue {
    unsafe fn submit(&self, command: &Command<LevelZero>, order: Order<LevelZero>) -> Result<Option<Event>> {
        if self.context.is_connected {
            self.submit_here(command, order)
        } else {
            relay::submit(self, command, order)
        }
    }

    fn finish(&self) -> Result {
        let tails = self.lanes.lock().each().map(Lane::tail).collect::<Result<SmallVec<[_; 2]>>>()?;
        tails.iter().flatten().try_for_each(|tail| tail.wait())?;
        self.lanes.lock().each().try_for_each(Lane::tidy)
    }

    fn is_idle(&self) -> Result<bool> {
        // A submission may wait for a host task while it has the lock.
        let Some(mut lanes) = self.lanes.try_lock() else { return Ok(false) };
        for lane in lanes.each() {
            if !lane.is_idle()? {
                return self.context.check_health().map(|()| false);
            }
        }
        Ok(true)
    }

    fn try_mark(&self) -> Result<Option<Event>> {
        let Some(mut lanes) = self.lanes.try_lock() else { return Ok(None) };
        let signal = Signal::new(&self.context, false)?;
        lanes.submit(&Command::Marker, Signals::new(), Some(signal.clone()), true)?;
        Ok(Some(Event { signal, start: None, lane: Some(lanes.compute.id), submitted: None }))
    }

    fn is_immediate(&self) -> bool {
        self.lanes.lock().compute.is_immediate()
    }
}
