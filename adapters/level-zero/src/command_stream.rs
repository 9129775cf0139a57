//! A command stream runs commands in order on one engine, and keeps their events alive until they are done.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferrule_kit::Result;
use ferrule_kit::backend::{Command, Native};
use level_zero_sys::*;
use smallvec::SmallVec;

use crate::context_state::{ContextState, ListKey};
use crate::device::Device;
use crate::driver::{Owned, call, get, is_ready, retry, ze};
use crate::event::DriverEvent;
use crate::event_pool::EventKind;
use crate::hardware::{Engine, Hardware};
use crate::list::{CommandList, EventArgs};
use crate::{LevelZero, command};

/// Once this many objects wait for a later event to release them, the stream adds an event of its own.
const MAX_UNTRACKED: usize = 32;

/// How many immediate lists a context keeps for later queues. The driver is slow to make one.
const MAX_IDLE_LISTS: usize = 16;

enum Target {
    Immediate(CommandList),
    /// The caller's command queue, which takes each command in a list of its own.
    Queue {
        queue: Owned<ze_command_queue_handle_t>,
        ordinal: u32,
    },
}

/// What must outlive a command.
#[expect(dead_code, reason = "they are only kept alive")]
enum KeepAlive {
    Event(Arc<DriverEvent>),
    Other(Box<dyn Send>),
}

pub struct CommandStream {
    pub id: u64,
    /// This is `None` only during `drop`.
    target: Option<Target>,
    /// The key under which a later stream may reuse the list. It is `None` once the caller has the handle.
    key: Option<ListKey>,
    /// Each event that is not known to be complete, with the objects that the commands up to it need.
    pending: VecDeque<(Arc<DriverEvent>, Vec<KeepAlive>)>,
    /// The objects that the commands after the last event need.
    keep_alive: Vec<KeepAlive>,
    /// Whether any command follows the last event.
    has_unsignalled: bool,
    hardware: &'static Hardware,
    context: Arc<ContextState>,
}

impl CommandStream {
    pub fn new(
        context: &Arc<ContextState>,
        hardware: &'static Hardware,
        engine: Engine,
        priority: u32,
    ) -> Result<Self> {
        let key = (hardware.handle, engine, priority);
        let idle = context.idle_lists.lock().extract_if(.., |(idle, _)| *idle == key).next();
        let list = match idle {
            Some((_, list)) => list,
            None => CommandList::immediate(&context.context, hardware, engine, priority)?,
        };
        Ok(Self::with(context, hardware, Target::Immediate(list), Some(key)))
    }

    /// # Safety
    /// `native` must be a live immediate list or command queue of this device, as `immediate` says.
    pub unsafe fn import(
        context: &Arc<ContextState>,
        device: &Device,
        native: Native,
        immediate: bool,
    ) -> Result<Self> {
        let hardware = device.hardware;
        let target = if immediate {
            // SAFETY: the caller vouches for the handle.
            let list = unsafe { Owned::import(ze().zeCommandListDestroy, native) };
            Target::Immediate(CommandList::new(list, hardware, device.engine.ordinal, false))
        } else {
            let ordinal = if hardware.driver.since(9) && ze().zeCommandQueueGetOrdinal.is_some() {
                // SAFETY: the caller vouches for the handle.
                get(|out| unsafe { call!(zeCommandQueueGetOrdinal?(native.handle.into(), out)) })?
            } else {
                device.engine.ordinal
            };
            // SAFETY: the caller vouches for the handle.
            Target::Queue { queue: unsafe { Owned::import(ze().zeCommandQueueDestroy, native) }, ordinal }
        };
        Ok(Self::with(context, hardware, target, None))
    }

    fn with(
        context: &Arc<ContextState>,
        hardware: &'static Hardware,
        target: Target,
        key: Option<ListKey>,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            target: Some(target),
            key,
            pending: VecDeque::new(),
            keep_alive: Vec::new(),
            has_unsignalled: false,
            hardware,
            context: context.clone(),
        }
    }

    fn target(&mut self) -> &mut Target {
        self.target.as_mut().expect("the stream is not being dropped")
    }

    /// The driver's handle. From now on the caller may add work that the stream does not see.
    pub fn export(&mut self) -> usize {
        self.key = None;
        match self.target() {
            Target::Immediate(list) => list.handle().0,
            Target::Queue { queue, .. } => queue.handle().0,
        }
    }

    pub fn is_exported(&self) -> bool {
        self.key.is_none()
    }

    pub fn is_immediate(&self) -> bool {
        matches!(self.target, Some(Target::Immediate(_)))
    }

    /// Whether a command that the caller appends could overtake earlier work.
    pub fn needs_barriers(&self) -> bool {
        matches!(&self.target, Some(Target::Immediate(list)) if !list.is_in_order())
    }

    /// Keeps an object until the stream's next command is done.
    pub fn keep_alive(&mut self, object: impl Send + 'static) {
        self.keep_alive.push(KeepAlive::Other(Box::new(object)));
    }

    /// # Safety
    /// The command's memory and objects must live until it is done. The stream keeps the events itself.
    pub unsafe fn submit(
        &mut self,
        command: &Command<LevelZero>,
        after: &[Arc<DriverEvent>],
        signal: Option<Arc<DriverEvent>>,
    ) -> Result {
        // With no event to wait for, the driver may read ordinary host memory during the append itself,
        // before the stream's earlier commands have written it.
        if let (Command::Copy { src, .. }, []) = (command, after)
            && self.context.locate(src.address())?.is_none()
            && let Some(tail) = self.tail()?
        {
            // SAFETY: the caller vouches for the command.
            return unsafe { self.submit(command, &[tail], signal) };
        }
        let signal = match signal {
            None if self.keep_alive.len() + after.len() >= MAX_UNTRACKED => {
                Some(DriverEvent::new(&self.context, EventKind::Plain)?)
            }
            signal => signal,
        };
        let waits: SmallVec<[_; 8]> = after.iter().map(|signal| signal.handle()).collect();
        // Even an append that fails may have got some of its steps in.
        self.keep_alive.extend(after.iter().cloned().map(KeepAlive::Event));
        self.has_unsignalled = true;
        let events = EventArgs {
            signal: signal.as_ref().map(|signal| signal.handle()).unwrap_or_default(),
            waits: &waits,
        };
        // SAFETY: the stream now holds the events, and the caller vouches for the command.
        let used_list = unsafe {
            match (self.target(), command) {
                (Target::Immediate(list), Command::Graph(graph)) => {
                    list.run(graph.closed()?, events).map(|()| None)
                }
                (Target::Immediate(list), _) => command::append(list, command, events).map(|()| None),
                (Target::Queue { queue, ordinal }, _) => {
                    let (queue, ordinal) = (queue.handle(), *ordinal);
                    self.execute(queue, ordinal, command, events).map(Some)
                }
            }
        }?;
        if let Some(signal) = signal {
            self.retire();
            self.pending.push_back((signal, std::mem::take(&mut self.keep_alive)));
            self.has_unsignalled = false;
        }
        // The driver still uses a list just after its last event, so the list is kept until the next one.
        self.keep_alive.extend(used_list.map(|list| KeepAlive::Other(Box::new(list))));
        Ok(())
    }

    /// Submits a barrier that waits for `after` and then signals `signal`.
    pub fn barrier(&mut self, after: &[Arc<DriverEvent>], signal: Option<Arc<DriverEvent>>) -> Result {
        // SAFETY: a barrier uses no memory.
        unsafe { self.submit(&Command::Barrier, after, signal) }
    }

    /// Runs a command on the caller's command queue, and returns the list that it made for that.
    ///
    /// # Safety
    /// `queue` must be this stream's. The command's objects and the events must live until it is done.
    unsafe fn execute(
        &mut self,
        queue: ze_command_queue_handle_t,
        ordinal: u32,
        command: &Command<LevelZero>,
        events: EventArgs,
    ) -> Result<CommandList> {
        // SAFETY: each list is closed and kept until it has run, and the caller vouches for the rest.
        unsafe {
            let run =
                |mut list| call!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, Default::default()));
            if let Command::Graph(graph) = command {
                let before = self.execute(queue, ordinal, &Command::Barrier, events.waits_only())?;
                self.keep_alive(before);
                run(graph.closed()?)?;
                return self.execute(queue, ordinal, &Command::Barrier, events.signal_only());
            }
            let mut list = CommandList::regular(&self.context.context, self.hardware, ordinal, false)?;
            command::append(&mut list, command, events)?;
            list.close()?;
            run(list.handle())?;
            Ok(list)
        }
    }

    /// Releases the objects of the commands that have finished.
    fn retire(&mut self) {
        while self.pending.pop_front_if(|(signal, _)| signal.query().unwrap_or(false)).is_some() {}
    }

    /// An event that completes with all the work so far, or `None` if that work is known to be done.
    pub fn tail(&mut self) -> Result<Option<Arc<DriverEvent>>> {
        if self.has_unsignalled || self.is_exported() {
            self.barrier(&[], Some(DriverEvent::new(&self.context, EventKind::Plain)?))?;
        }
        Ok(self.pending.back().map(|(signal, _)| signal.clone()).filter(|signal| !signal.is_known_complete()))
    }

    /// Asks the driver whether all work is done, the caller's own included. Before API 1.6 it cannot tell.
    fn synchronize(&mut self, timeout: u64) -> Option<Result<bool>> {
        let of_list = ze().zeCommandListHostSynchronize.filter(|_| self.hardware.driver.since(6));
        // SAFETY: the target lives as long as `self`.
        Some(unsafe {
            match self.target() {
                Target::Immediate(list) => {
                    is_ready("zeCommandListHostSynchronize", of_list?(list.handle(), timeout))
                }
                Target::Queue { queue, .. } => is_ready(
                    "zeCommandQueueSynchronize",
                    (ze().zeCommandQueueSynchronize)(queue.handle(), timeout),
                ),
            }
        })
    }

    /// Synchronizes the list after a wait for its tail. Only then does the driver print the output of kernels
    /// that have no event, and take back the memory of fill patterns.
    pub fn after_finish(&mut self) -> Result {
        self.retire();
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
        self.pending.back().map_or(Ok(true), |(signal, _)| signal.query())
    }
}

impl Drop for CommandStream {
    fn drop(&mut self) {
        let drained = retry(|| match self.synchronize(u64::MAX) {
            Some(idle) => idle.map(drop),
            None => self.tail()?.map_or(Ok(()), |tail| tail.wait()),
        });
        // Intel's driver writes to an event's list when the event is first found complete, reset or destroyed,
        // even if the list is gone by then.
        self.pending.iter().for_each(|(signal, _)| _ = retry(|| signal.query().map(drop)));
        if let (Ok(()), Some(key), Some(Target::Immediate(list))) = (drained, self.key, self.target.take()) {
            let mut idle = self.context.idle_lists.lock();
            if idle.len() < MAX_IDLE_LISTS {
                idle.push((key, list));
            }
        }
    }
}
