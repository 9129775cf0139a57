//! Command lists, and how each command is appended to one.

use std::ptr::null_mut;

use ferrule_kit::backend::{Address, Command, Pitched};
use ferrule_kit::{Error, Result};
use level_zero_sys::*;

use crate::device::{Engine, Hardware};
use crate::driver::{Owned, call, ze};
use crate::{LevelZero, conv, image};

/// What a command waits for, and what it signals.
#[derive(Clone, Copy, Default)]
pub struct Events<'a> {
    pub signal: ze_event_handle_t,
    pub waits: &'a [ze_event_handle_t],
}

impl Events<'_> {
    /// The last three arguments of an append. The driver only reads the array.
    pub fn raw(self) -> (ze_event_handle_t, u32, *mut ze_event_handle_t) {
        let waits = if self.waits.is_empty() { null_mut() } else { self.waits.as_ptr().cast_mut() };
        (self.signal, self.waits.len() as u32, waits)
    }
}

/// Its commands run one after the other. Appending takes `&mut`, as the driver allows one thread at a time.
pub struct List {
    list: Owned<ze_command_list_handle_t>,
    device: ze_device_handle_t,
    /// Whether the driver keeps the order, or barriers must.
    in_order: bool,
    pub is_cooperative: bool,
}

impl List {
    pub fn immediate(
        context: ze_context_handle_t,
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
        let create = |out| unsafe { call!(zeCommandListCreateImmediate(context, on.handle, &desc, out)) };
        Ok(Self::new(Owned::new(ze().zeCommandListDestroy, create)?, on, engine.ordinal, in_order))
    }

    /// A list that is filled, closed, and then run from elsewhere.
    pub fn regular(
        context: ze_context_handle_t,
        on: &Hardware,
        ordinal: u32,
        in_order: bool,
    ) -> Result<Self> {
        let in_order = in_order && on.driver.has_in_order_lists();
        let flags = if in_order { ZE_COMMAND_LIST_FLAG_IN_ORDER } else { 0 };
        let desc = ze_command_list_desc_t { commandQueueGroupOrdinal: ordinal, flags, ..Default::default() };
        // SAFETY: the device has this queue group, and the result is writable.
        let create = |out| unsafe { call!(zeCommandListCreate(context, on.handle, &desc, out)) };
        Ok(Self::new(Owned::new(ze().zeCommandListDestroy, create)?, on, ordinal, in_order))
    }

    pub fn new(list: Owned<ze_command_list_handle_t>, on: &Hardware, ordinal: u32, in_order: bool) -> Self {
        Self { list, device: on.handle, in_order, is_cooperative: on.is_cooperative(ordinal) }
    }

    pub fn handle(&self) -> ze_command_list_handle_t {
        self.list.handle
    }

    pub fn close(&mut self) -> Result {
        // SAFETY: the list is a regular one, and still open.
        unsafe { call!(zeCommandListClose(self.handle())) }
    }

    pub fn append(&mut self, command: &Command<LevelZero>, events: Events) -> Result {
        if !self.in_order {
            self.barrier(Events::default())?;
        }
        let (list, device, (signal, count, waits)) = (self.handle(), self.device, events.raw());
        match command {
            Command::Launch(launch) => launch.kernel.launch(self, launch, events),
            Command::Copy { dst, src, size } => self.copy(dst.address(), src.address(), *size, events),
            Command::CopyRect { dst, src, extent } => self.copy_box(
                dst.map(|place| place.address()),
                src.map(|place| place.address()),
                *extent,
                events,
            ),
            Command::Fill { dst, fill } => {
                let (dst, pattern, size) = (dst.address().as_ptr(), fill.pattern, fill.width * fill.height);
                let (pattern, period) = (pattern.as_ptr().cast(), pattern.len());
                // SAFETY: the kit keeps the range valid, and the driver copies the pattern now.
                unsafe {
                    call!(zeCommandListAppendMemoryFill(
                        list, dst, pattern, period, size, signal, count, waits
                    ))
                }
            }
            Command::CopyImage { dst, src, extent } => image::copy(self, dst, src, *extent, events),
            &Command::Prefetch { address, size } => self.bracket(events, |_| {
                // SAFETY: the kit keeps the range valid.
                unsafe { call!(zeCommandListAppendMemoryPrefetch(list, address.as_ptr(), size)) }
            }),
            &Command::Advise { address, size, advice } => self.bracket(events, |_| {
                // SAFETY: the kit keeps the range valid.
                let advise = |advice| unsafe {
                    call!(zeCommandListAppendMemAdvise(list, device, address.as_ptr(), size, advice))
                };
                conv::advice(advice).try_for_each(advise)
            }),
            Command::Marker | Command::Barrier | Command::Timestamp => self.barrier(events),
            Command::Graph(graph) => {
                let mut recorded = graph.closed()?;
                // SAFETY: only immediate lists are given graphs, and the kit keeps the graph until it has run.
                unsafe {
                    call!(zeCommandListImmediateAppendCommandListsExp?(
                        list,
                        1,
                        &mut recorded,
                        signal,
                        count,
                        waits
                    ))
                }
            }
            Command::HostTask(_) => Err(Error::unsupported("host tasks in command lists")),
            Command::Unmap { buffer, .. } => match **buffer {},
        }
    }

    fn barrier(&mut self, events: Events) -> Result {
        let (signal, count, waits) = events.raw();
        // SAFETY: the lane keeps the events until the command is done.
        unsafe { call!(zeCommandListAppendBarrier(self.handle(), signal, count, waits)) }
    }

    /// Gives events to commands that take none, or to several as one.
    fn bracket(&mut self, events: Events, commands: impl FnOnce(&mut Self) -> Result) -> Result {
        if !events.waits.is_empty() {
            self.barrier(Events { waits: events.waits, ..Default::default() })?;
        }
        commands(self)?;
        if events.signal.0 != 0 {
            self.barrier(Events { signal: events.signal, ..Default::default() })?;
        }
        Ok(())
    }

    fn copy(&mut self, dst: Address, src: Address, size: usize, events: Events) -> Result {
        let (signal, count, waits) = events.raw();
        // SAFETY: the kit keeps both sides valid until the copy is done.
        unsafe {
            call!(zeCommandListAppendMemoryCopy(
                self.handle(),
                dst.as_ptr(),
                src.as_ptr(),
                size,
                signal,
                count,
                waits
            ))
        }
    }

    fn copy_box(
        &mut self,
        dst: Pitched<Address>,
        src: Pitched<Address>,
        extent: [usize; 3],
        events: Events,
    ) -> Result {
        let [width, height, depth] = extent;
        let numbers = [width, height, depth, dst.row_pitch, dst.slice_pitch, src.row_pitch, src.slice_pitch];
        let Some([width, height, depth, dst_row, dst_slice, src_row, src_slice]) = conv::narrow(numbers)
        else {
            return self.bracket(events, |list| {
                let mut rows = dst.rows(extent).zip(src.rows(extent));
                rows.try_for_each(|(to, from)| {
                    list.copy(dst.start + to, src.start + from, width, Events::default())
                })
            });
        };
        let region = &ze_copy_region_t { width, height, depth, ..Default::default() };
        let (list, dst, src, (signal, count, waits)) =
            (self.handle(), dst.start.as_ptr(), src.start.as_ptr(), events.raw());
        // SAFETY: the kit keeps both sides valid until the copy is done.
        unsafe {
            call!(zeCommandListAppendMemoryCopyRegion(
                list, dst, region, dst_row, dst_slice, src, region, src_row, src_slice, signal, count, waits
            ))
        }
    }
}
