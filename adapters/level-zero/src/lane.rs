//! A lane: commands that run in order on one engine, and what they keep alive until they are done.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferrule_kit::Result;
use ferrule_kit::backend::{Command, Native};
use level_zero_sys::*;
use smallvec::SmallVec;

use crate::LevelZero;
use crate::command::{Events, List};
use crate::context::Shared;
use crate::device::{Device, Engine, Hardware};
use crate::driver::{Owned, call, get, is_ready, persist, ze};
use crate::event::Signal;

/// A lane that holds this much since its last signal adds one, so as to learn when to let go.
const MAX_HELD: usize = 32;

/// How many immediate lists a context keeps for later queues. The driver is slow to make one.
const MAX_IDLE_LISTS: usize = 16;

/// A list's device, engine and priority.
type Purpose = (ze_device_handle_t, Engine, u32);
pub type IdleLists = Vec<(Purpose, List)>;

enum Sink {
    Immediate(List),
    /// The caller's command queue, which takes each command in a list of its own.
    Queue {
        queue: Owned<ze_command_queue_handle_t>,
        ordinal: u32,
    },
}

/// What must outlive a command.
#[expect(dead_code, reason = "they are held, not read")]
pub enum Held {
    Signal(Arc<Signal>),
    Other(Box<dyn Send>),
}

pub struct Lane {
    pub id: u64,
    /// `None` only while the lane is dropped.
    sink: Option<Sink>,
    /// What the list could serve again, unless the caller has seen it.
    purpose: Option<Purpose>,
    /// Each signal that is not known to be set, and what the commands up to it hold.
    pending: VecDeque<(Arc<Signal>, Vec<Held>)>,
    /// What the commands after the last signal hold.
    pub held: Vec<Held>,
    /// Whether there are such commands.
    has_unsignalled: bool,
    hardware: &'static Hardware,
    context: Arc<Shared>,
}

impl Lane {
    pub fn new(
        context: &Arc<Shared>,
        hardware: &'static Hardware,
        engine: Engine,
        priority: u32,
    ) -> Result<Self> {
        let purpose = (hardware.handle, engine, priority);
        let idle = context.idle_lists.lock().extract_if(.., |(idle, _)| *idle == purpose).next();
        let list = match idle {
            Some((_, list)) => list,
            None => List::immediate(context.handle(), hardware, engine, priority)?,
        };
        Ok(Self::with(context, hardware, Sink::Immediate(list), Some(purpose)))
    }

    pub fn import(context: &Arc<Shared>, device: &Device, native: Native, immediate: bool) -> Result<Self> {
        let hardware = device.hardware;
        let sink = if immediate {
            let list = Owned::import(ze().zeCommandListDestroy, native);
            Sink::Immediate(List::new(list, hardware, device.engine.ordinal, false))
        } else {
            let ordinal = if hardware.driver.since(9) && ze().zeCommandQueueGetOrdinal.is_some() {
                // SAFETY: the caller vouches for the handle.
                get(|out| unsafe { call!(zeCommandQueueGetOrdinal?(native.handle.into(), out)) })?
            } else {
                device.engine.ordinal
            };
            Sink::Queue { queue: Owned::import(ze().zeCommandQueueDestroy, native), ordinal }
        };
        Ok(Self::with(context, hardware, sink, None))
    }

    fn with(
        context: &Arc<Shared>,
        hardware: &'static Hardware,
        sink: Sink,
        purpose: Option<Purpose>,
    ) -> Self {
        static LANES: AtomicU64 = AtomicU64::new(0);
        Self {
            id: LANES.fetch_add(1, Ordering::Relaxed),
            sink: Some(sink),
            purpose,
            pending: VecDeque::new(),
            held: Vec::new(),
            has_unsignalled: false,
            hardware,
            context: context.clone(),
        }
    }

    fn sink(&mut self) -> &mut Sink {
        self.sink.as_mut().expect("the lane is not being dropped")
    }

    /// The driver's handle. From now on the caller may add work that the lane does not see.
    pub fn export(&mut self) -> usize {
        self.purpose = None;
        match self.sink() {
            Sink::Immediate(list) => list.handle().0,
            Sink::Queue { queue, .. } => queue.handle.0,
        }
    }

    pub fn is_exported(&self) -> bool {
        self.purpose.is_none()
    }

    pub fn is_immediate(&self) -> bool {
        matches!(self.sink, Some(Sink::Immediate(_)))
    }

    pub fn submit(
        &mut self,
        command: &Command<LevelZero>,
        after: &[Arc<Signal>],
        signal: Option<Arc<Signal>>,
    ) -> Result {
        // With no event to wait for, the driver may read ordinary host memory during the append itself,
        // before the lane's earlier commands have written it.
        if let (Command::Copy { src, .. }, []) = (command, after)
            && self.context.locate(src.address())?.is_none()
            && let Some(tail) = self.tail()?
        {
            return self.submit(command, &[tail], signal);
        }
        let signal = match signal {
            None if self.held.len() + after.len() >= MAX_HELD => Some(Signal::new(&self.context, false)?),
            signal => signal,
        };
        let waits: SmallVec<[_; 8]> = after.iter().map(|signal| signal.handle).collect();
        // Even an append that fails may have got some of its steps in.
        self.held.extend(after.iter().cloned().map(Held::Signal));
        self.has_unsignalled = true;
        let events =
            Events { signal: signal.as_ref().map(|signal| signal.handle).unwrap_or_default(), waits: &waits };
        let spent = match self.sink() {
            Sink::Immediate(list) => list.append(command, events).map(|()| None),
            &mut Sink::Queue { queue: Owned { handle, .. }, ordinal } => {
                self.execute(handle, ordinal, command, events).map(Some)
            }
        }?;
        if let Some(signal) = signal {
            self.let_go();
            self.pending.push_back((signal, std::mem::take(&mut self.held)));
            self.has_unsignalled = false;
        }
        // A list is still in use just after its last signal, so it waits for the next.
        self.held.extend(spent.map(|list| Held::Other(Box::new(list))));
        Ok(())
    }

    fn execute(
        &mut self,
        queue: ze_command_queue_handle_t,
        ordinal: u32,
        command: &Command<LevelZero>,
        events: Events,
    ) -> Result<List> {
        // SAFETY: the list is closed, and is held until it has run.
        let run = |mut list| unsafe {
            call!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, Default::default()))
        };
        if let Command::Graph(graph) = command {
            let before = self.execute(
                queue,
                ordinal,
                &Command::Barrier,
                Events { waits: events.waits, ..Default::default() },
            )?;
            self.held.push(Held::Other(Box::new(before)));
            run(graph.closed()?)?;
            return self.execute(queue, ordinal, &Command::Barrier, Events { waits: &[], ..events });
        }
        let mut list = List::regular(self.context.handle(), self.hardware, ordinal, false)?;
        list.append(command, events)?;
        list.close()?;
        run(list.handle())?;
        Ok(list)
    }

    /// Drops what finished commands held.
    fn let_go(&mut self) {
        while self.pending.pop_front_if(|(signal, _)| signal.is_set().unwrap_or(false)).is_some() {}
    }

    /// A signal that is set once all work so far is done, unless that is known already.
    pub fn tail(&mut self) -> Result<Option<Arc<Signal>>> {
        if self.has_unsignalled || self.is_exported() {
            self.submit(&Command::Barrier, &[], Some(Signal::new(&self.context, false)?))?;
        }
        Ok(self.pending.back().map(|(signal, _)| signal.clone()).filter(|signal| !signal.was_seen()))
    }

    /// Asks the driver whether all work is done, the caller's own included. Before API 1.6 it cannot tell.
    fn synchronize(&mut self, timeout: u64) -> Option<Result<bool>> {
        let of_list = ze().zeCommandListHostSynchronize.filter(|_| self.hardware.driver.since(6));
        // SAFETY: the sink lives as long as `self`.
        Some(unsafe {
            match self.sink() {
                Sink::Immediate(list) => {
                    is_ready("zeCommandListHostSynchronize", of_list?(list.handle(), timeout))
                }
                Sink::Queue { queue, .. } => is_ready(
                    "zeCommandQueueSynchronize",
                    (ze().zeCommandQueueSynchronize)(queue.handle, timeout),
                ),
            }
        })
    }

    /// Follows a wait for the tail. Only when it is asked about the list does the driver print the output of
    /// kernels that have no event, and take back the memory of fill patterns.
    pub fn tidy(&mut self) -> Result {
        self.let_go();
        let has_later_work = self.has_unsignalled || !self.pending.is_empty();
        self.synchronize(if has_later_work { 0 } else { u64::MAX }).transpose().map(drop)
    }

    pub fn is_idle(&mut self) -> Result<bool> {
        if let Some(idle) = self.synchronize(0) {
            return idle;
        }
        if self.has_unsignalled {
            self.tail()?;
        }
        self.pending.back().map_or(Ok(true), |(signal, _)| signal.is_set())
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        let drained = persist(|| match self.synchronize(u64::MAX) {
            Some(idle) => idle.map(drop),
            None => self.tail()?.map_or(Ok(()), |tail| tail.wait()),
        });
        if let (Ok(()), Some(purpose), Some(Sink::Immediate(list))) =
            (drained, self.purpose, self.sink.take())
        {
            let mut idle = self.context.idle_lists.lock();
            if idle.len() < MAX_IDLE_LISTS {
                idle.push((purpose, list));
            }
        }
    }
}
