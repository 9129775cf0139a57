//! Command lists and command queues.

use std::sync::Arc;

use level_zero_sys::*;

use crate::config::{CONFIG, Device};
use crate::failure::{CallResult, require};
use crate::ffi::Array;
use crate::scheduler::{Command, Pending, Work};
use crate::{Driver, LEDGER, event};

/// The last three arguments of most commands.
pub type Events = (ze_event_handle_t, u32, Array<ze_event_handle_t>);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Kind {
    Immediate,
    Open,
    Closed,
    Queue,
}

/// Where a list's commands run.
#[derive(Clone, Copy)]
pub struct Engine {
    pub context: ze_context_handle_t,
    pub device: Device,
    pub ordinal: u32,
    pub index: u32,
    /// Its queue group's.
    pub flags: u32,
}

impl std::fmt::Display for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "device={} engine={}.{}", self.device, self.ordinal, self.index)
    }
}

pub struct List {
    kind: Kind,
    pub engine: Engine,
    pub in_order: bool,
    recorded: Vec<Arc<Command>>,
    pub pending: Pending,
    /// How many buffers for fill patterns it has, and how many were used since it was last synchronized.
    patterns: (usize, usize),
}

impl List {
    pub fn is_immediate(&self) -> bool {
        self.kind == Kind::Immediate
    }

    pub fn take_pattern_buffer(&mut self) {
        let (made, used) = self.patterns;
        self.patterns = (made.max(used + 1), used + 1);
        // It goes with the list, so only its making is of interest.
        if used == made {
            LEDGER.created("fill_pattern");
            LEDGER.destroyed("fill_pattern");
        }
    }
}

impl Driver {
    fn create_list(
        &mut self,
        kind: Kind,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        (ordinal, index): (u32, u32),
        in_order: bool,
    ) -> CallResult<ze_command_list_handle_t> {
        self.contexts.get(context)?;
        let device = Device::of(device)?;
        let (flags, engines) = device.groups().get(ordinal as usize).copied().unwrap_or_default();
        require!(
            index < engines,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{device} has no engine {ordinal}.{index}"
        );
        require!(
            !in_order || CONFIG.since(7) || (CONFIG.since(6) && CONFIG.build >= 32149),
            ZE_RESULT_ERROR_INVALID_ENUMERATION,
            "the driver has no in-order lists"
        );
        let engine = Engine { context, device, ordinal, index, flags };
        let list = List {
            kind,
            engine,
            in_order,
            recorded: Vec::new(),
            pending: Pending::default(),
            patterns: (0, 0),
        };
        Ok(self.create(|driver| &mut driver.lists, context, list))
    }

    fn list_of(&mut self, handle: ze_command_list_handle_t, kinds: &[Kind]) -> CallResult<&mut List> {
        let list = self.lists.get_mut(handle)?;
        let kind = list.kind;
        require!(
            kinds.contains(&kind),
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "{kind:?} is not {kinds:?}"
        );
        Ok(list)
    }

    pub fn engine(&self, list: ze_command_list_handle_t) -> CallResult<Engine> {
        Ok(self.lists.get(list)?.engine)
    }

    /// # Safety
    /// The pointers among the arguments must be those of the current API call.
    pub unsafe fn append(
        &mut self,
        list: ze_command_list_handle_t,
        work: Option<Work>,
        touches: Vec<usize>,
        (signal, count, waits): Events,
    ) -> CallResult {
        let signal = Some(signal).filter(|event| event.0 != 0);
        self.push(list, Command { work, waits: waits.read(count as usize), signal, touches })
    }

    pub fn push(&mut self, handle: ze_command_list_handle_t, command: Command) -> CallResult {
        let code = ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
        let context = self.engine(handle)?.context;
        for &event in command.waits.iter().chain(&command.signal) {
            require!(self.events.get(event)?.context == context, code, "an event is of another context");
        }
        if let Some(event) = command.signal {
            let event = self.events.get(event)?;
            require!(!event.signalled && event.source.is_none(), code, "the event to signal was not reset");
        }
        let list = self.list_of(handle, &[Kind::Immediate, Kind::Open])?;
        if list.kind == Kind::Open {
            list.recorded.push(Arc::new(command));
        } else {
            if let Some(event) = command.signal {
                self.events.get_mut(event)?.remembered_list = Some(handle);
            }
            self.enqueue(handle, Arc::new(command));
        }
        Ok(())
    }

    /// Runs closed lists. Each is in use until the barrier that follows it, and cannot be run again before that.
    fn execute(&mut self, on: ze_command_list_handle_t, lists: Vec<ze_command_list_handle_t>) -> CallResult {
        let engine = self.engine(on)?;
        for handle in lists {
            self.require_unused(handle.0..handle.0 + 1)?;
            let list = self.list_of(handle, &[Kind::Closed])?;
            let made_for = list.engine;
            let fits = (made_for.context, made_for.ordinal) == (engine.context, engine.ordinal)
                && made_for.device.contains(engine.device);
            require!(fits, ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE, "the list was made for other engines");
            list.recorded.clone().into_iter().for_each(|command| self.enqueue(on, command));
            self.enqueue(
                on,
                Arc::new(Command { work: None, waits: Vec::new(), signal: None, touches: vec![handle.0] }),
            );
        }
        Ok(())
    }

    fn synchronize(&mut self, list: ze_command_list_handle_t, kind: Kind, timeout: u64) -> CallResult {
        let pending = &mut self.list_of(list, &[kind])?.pending;
        if timeout > 0 {
            pending.start_until(u64::MAX);
        }
        if pending.is_empty() { Ok(()) } else { Err(event::unfinished(timeout)) }
    }

    pub fn zeCommandListCreate(
        &mut self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: &ze_command_list_desc_t,
        out: &mut ze_command_list_handle_t,
    ) -> CallResult {
        let in_order = desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0;
        *out = self.create_list(Kind::Open, context, device, (desc.commandQueueGroupOrdinal, 0), in_order)?;
        Ok(())
    }

    pub fn zeCommandListCreateImmediate(
        &mut self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: &ze_command_queue_desc_t,
        out: &mut ze_command_list_handle_t,
    ) -> CallResult {
        let in_order = desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0;
        *out = self.create_list(Kind::Immediate, context, device, (desc.ordinal, desc.index), in_order)?;
        Ok(())
    }

    pub fn zeCommandListClose(&mut self, list: ze_command_list_handle_t) -> CallResult {
        self.list_of(list, &[Kind::Open])?.kind = Kind::Closed;
        Ok(())
    }

    pub fn zeCommandListDestroy(&mut self, list: ze_command_list_handle_t) -> CallResult {
        let is_remembered =
            self.events.objects.values().any(|(_, event)| event.remembered_list == Some(list));
        let code = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
        require!(self.lost || !is_remembered, code, "the host has not seen one of its events complete");
        let idle = self.lists.get(list)?.pending.is_empty() || self.lost;
        require!(idle, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "it has unfinished work");
        self.destroy(|driver| &mut driver.lists, list).map(drop)
    }

    pub fn zeCommandListHostSynchronize(
        &mut self,
        list: ze_command_list_handle_t,
        timeout: u64,
    ) -> CallResult {
        self.synchronize(list, Kind::Immediate, timeout)?;
        self.lists.get_mut(list)?.patterns.1 = 0;
        Ok(())
    }

    pub unsafe fn zeCommandListImmediateAppendCommandListsExp(
        &mut self,
        list: ze_command_list_handle_t,
        count: u32,
        lists: Array<ze_command_list_handle_t>,
        signal: ze_event_handle_t,
        wait_count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        self.list_of(list, &[Kind::Immediate])?;
        self.append(list, None, Vec::new(), (Default::default(), wait_count, waits))?;
        self.execute(list, lists.read(count as usize))?;
        let signal = Some(signal).filter(|event| event.0 != 0);
        self.push(list, Command { work: None, waits: Vec::new(), signal, touches: Vec::new() })
    }

    pub fn zeCommandQueueCreate(
        &mut self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: &ze_command_queue_desc_t,
        out: &mut ze_command_queue_handle_t,
    ) -> CallResult {
        out.0 = self.create_list(Kind::Queue, context, device, (desc.ordinal, desc.index), false)?.0;
        Ok(())
    }

    pub fn zeCommandQueueDestroy(&mut self, queue: ze_command_queue_handle_t) -> CallResult {
        self.list_of(queue.0.into(), &[Kind::Queue])?;
        self.zeCommandListDestroy(queue.0.into())
    }

    pub fn zeCommandQueueGetOrdinal(
        &mut self,
        queue: ze_command_queue_handle_t,
        out: &mut u32,
    ) -> CallResult {
        *out = self.list_of(queue.0.into(), &[Kind::Queue])?.engine.ordinal;
        Ok(())
    }

    pub unsafe fn zeCommandQueueExecuteCommandLists(
        &mut self,
        queue: ze_command_queue_handle_t,
        count: u32,
        lists: Array<ze_command_list_handle_t>,
        _: ze_fence_handle_t,
    ) -> CallResult {
        self.list_of(queue.0.into(), &[Kind::Queue])?;
        self.execute(queue.0.into(), lists.read(count as usize))
    }

    pub fn zeCommandQueueSynchronize(
        &mut self,
        queue: ze_command_queue_handle_t,
        timeout: u64,
    ) -> CallResult {
        self.synchronize(queue.0.into(), Kind::Queue, timeout)
    }
}
