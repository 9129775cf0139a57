//! The driver's command lists.

use std::ptr::null_mut;

use ferrule_kit::Result;
use level_zero_sys::*;

use crate::driver::{Owned, call, ze};
use crate::hardware::{Engine, Hardware};

/// What a command waits for, and what it signals.
#[derive(Clone, Copy, Default)]
pub struct EventArgs<'a> {
    pub signal: ze_event_handle_t,
    pub waits: &'a [ze_event_handle_t],
}

impl EventArgs<'_> {
    pub fn waits_only(self) -> Self {
        Self { signal: Default::default(), ..self }
    }

    pub fn signal_only(self) -> Self {
        Self { waits: &[], ..self }
    }

    /// The last three arguments of an append. The driver only reads the array.
    pub fn raw(self) -> (ze_event_handle_t, u32, *mut ze_event_handle_t) {
        let waits = if self.waits.is_empty() { null_mut() } else { self.waits.as_ptr().cast_mut() };
        (self.signal, self.waits.len() as u32, waits)
    }
}

/// A list whose commands run in order. Appending takes `&mut`, as the driver allows one thread at a time.
pub struct CommandList {
    list: Owned<ze_command_list_handle_t>,
    device: ze_device_handle_t,
    /// Whether the driver keeps the order. If it does not, each command follows a barrier.
    in_order: bool,
    pub is_cooperative: bool,
}

impl CommandList {
    pub fn immediate(
        context: &Owned<ze_context_handle_t>,
        on: &Hardware,
        engine: Engine,
        priority: u32,
    ) -> Result<Self> {
        let in_order = on.driver.has_in_order_lists();
        let desc = ze_command_queue_desc_t {
            ordinal: engine.ordinal,
            index: engine.index,
            flags: if in_order { ZE_COMMAND_QUEUE_FLAG_IN_ORDER } else { 0 },
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            priority,
            ..Default::default()
        };
        // SAFETY: the device has this engine, and the result is writable.
        let list = unsafe {
            Owned::new(ze().zeCommandListDestroy, |out| {
                call!(zeCommandListCreateImmediate(context.handle(), on.handle, &desc, out))
            })
        }?;
        Ok(Self::new(list, on, engine.ordinal, in_order))
    }

    /// A list that is filled, closed, and then run from elsewhere.
    pub fn regular(
        context: &Owned<ze_context_handle_t>,
        on: &Hardware,
        ordinal: u32,
        in_order: bool,
    ) -> Result<Self> {
        let in_order = in_order && on.driver.has_in_order_lists();
        let flags = if in_order { ZE_COMMAND_LIST_FLAG_IN_ORDER } else { 0 };
        let desc = ze_command_list_desc_t { commandQueueGroupOrdinal: ordinal, flags, ..Default::default() };
        // SAFETY: the device has this queue group, and the result is writable.
        let list = unsafe {
            Owned::new(ze().zeCommandListDestroy, |out| {
                call!(zeCommandListCreate(context.handle(), on.handle, &desc, out))
            })
        }?;
        Ok(Self::new(list, on, ordinal, in_order))
    }

    pub fn new(list: Owned<ze_command_list_handle_t>, on: &Hardware, ordinal: u32, in_order: bool) -> Self {
        Self { list, device: on.handle, in_order, is_cooperative: on.is_cooperative(ordinal) }
    }

    pub fn handle(&self) -> ze_command_list_handle_t {
        self.list.handle()
    }

    pub fn device(&self) -> ze_device_handle_t {
        self.device
    }

    pub fn is_in_order(&self) -> bool {
        self.in_order
    }

    pub fn close(&mut self) -> Result {
        // SAFETY: the list is a regular one, and still open.
        unsafe { call!(zeCommandListClose(self.handle())) }
    }

    /// # Safety
    /// The events must live until the barrier is done.
    pub unsafe fn barrier(&mut self, events: EventArgs) -> Result {
        let (signal, count, waits) = events.raw();
        // SAFETY: the caller keeps the events alive.
        unsafe { call!(zeCommandListAppendBarrier(self.handle(), signal, count, waits)) }
    }

    /// Runs a closed regular list as the next command of this immediate list.
    ///
    /// # Safety
    /// `other` and the events must live until the run is done.
    pub unsafe fn run(&mut self, mut other: ze_command_list_handle_t, events: EventArgs) -> Result {
        let (list, (signal, count, waits)) = (self.handle(), events.raw());
        // SAFETY: the caller keeps the other list and the events alive.
        unsafe {
            if !self.in_order {
                self.barrier(EventArgs::default())?;
            }
            call!(zeCommandListImmediateAppendCommandListsExp?(list, 1, &mut other, signal, count, waits))
        }
    }
}
