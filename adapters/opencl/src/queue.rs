//! Queues.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ferrule_kit::backend::{Command, Order, Priority, QueueOptions};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backlog::Backlog;
use crate::buffer::Buffer;
use crate::event::Event;
use crate::handle::if_known;
use crate::prelude::*;
use crate::{conv, host_task, image, transfer};

/// How long an empty queue may take to complete a marker before it counts as busy.
const MARKER_GRACE: Duration = Duration::from_micros(200);

pub struct Queue {
    pub handle: Handle,
    pub context: Context,
    options: QueueOptions,
    backlog: Mutex<Backlog>,
    /// The caller has the native handle, and so may submit work that the backlog does not know of.
    shared: AtomicBool,
    /// A profiling queue, for timestamps on one that does not profile.
    timer: OnceLock<Handle>,
}

/// The arguments that every `clEnqueue*` has in common.
#[derive(Clone, Copy)]
pub struct Slot {
    pub queue: cl_command_queue,
    pub blocking: cl_bool,
    pub count: cl_uint,
    pub after: *const cl_event,
    pub event: *mut cl_event,
}

/// Enqueues one command of the driver's, and gives its event if that is wanted.
#[inline]
fn enqueue(
    queue: &Handle,
    after: &[cl_event],
    wants_event: bool,
    command: impl FnOnce(Slot) -> Result,
) -> Result<Option<Handle>> {
    let mut event = null_mut();
    command(Slot {
        queue: queue.raw(),
        blocking: CL_FALSE,
        count: after.len() as cl_uint,
        after: if after.is_empty() { null() } else { after.as_ptr() },
        event: if wants_event { &raw mut event } else { null_mut() },
    })?;
    Ok(wants_event.then(|| Handle::new(Kind::Event, event)))
}

/// As [`enqueue`], for a step that a later one waits for.
pub fn step(queue: &Handle, after: &[cl_event], command: impl FnOnce(Slot) -> Result) -> Result<Handle> {
    Ok(enqueue(queue, after, true, command)?.expect("an event was asked for"))
}

/// An event that follows `after` or, with none, all earlier work of the queue.
pub fn marker(queue: &Handle, after: &[cl_event]) -> Result<Handle> {
    step(queue, after, mark)
}

fn mark(Slot { queue, count, after, event, .. }: Slot) -> Result {
    // SAFETY: a slot's queue and events are live.
    unsafe { call!(clEnqueueMarkerWithWaitList(queue, count, after, event)) }
}

fn bar(Slot { queue, count, after, event, .. }: Slot) -> Result {
    // SAFETY: a slot's queue and events are live.
    unsafe { call!(clEnqueueBarrierWithWaitList(queue, count, after, event)) }
}

pub fn flush(queue: &Handle) -> Result {
    // SAFETY: the queue is live.
    unsafe { call!(clFlush(queue.raw())) }
}

fn flags(options: QueueOptions) -> cl_command_queue_properties {
    let order = if options.out_of_order { CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE } else { 0 };
    order | if options.profiling { CL_QUEUE_PROFILING_ENABLE } else { 0 }
}

impl Queue {
    pub fn create(context: &Context, device: &Device, mut options: QueueOptions) -> Result<Self> {
        // Running in order is one of the orders that an out-of-order queue allows.
        options.out_of_order &= device.queue_properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        Ok(Self::new(Self::create_raw(context, device, options)?, context, options, false))
    }

    pub fn create_raw(context: &Context, device: &Device, options: QueueOptions) -> Result<Handle> {
        let flags = flags(options);
        let mut properties = vec![CL_QUEUE_PROPERTIES.into(), flags];
        if let Some((family, index)) = device.engine(options.index) {
            properties.extend([CL_QUEUE_FAMILY_INTEL, family.into(), CL_QUEUE_INDEX_INTEL, index.into()]);
        } else if options.priority != Priority::Normal && device.offers("cl_khr_priority_hints") {
            let high = options.priority == Priority::High;
            let priority = if high { CL_QUEUE_PRIORITY_HIGH_KHR } else { CL_QUEUE_PRIORITY_LOW_KHR };
            properties.extend([CL_QUEUE_PRIORITY_KHR, priority.into()]);
        }
        properties.push(0);
        let (context, id) = (context.raw(), device.id.raw());
        // SAFETY: the context and the device are live, and the properties end in zero.
        let raw = unsafe {
            // The older call serves every version of OpenCL.
            if properties.len() == 3 {
                create!(clCreateCommandQueue(context, id, flags))
            } else {
                create!(clCreateCommandQueueWithProperties(context, id, properties.as_ptr()))
            }
        }?;
        Ok(Handle::new(Kind::Queue, raw))
    }

    pub fn create_on_device(
        context: &Context,
        device: &Device,
        options: QueueOptions,
        is_default: bool,
    ) -> Result<Self> {
        if if_known(device.id.get::<u64>(CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES))?.unwrap_or(0) == 0 {
            return Err(Error::unsupported("queues on the device"));
        }
        let place = CL_QUEUE_ON_DEVICE | if is_default { CL_QUEUE_ON_DEVICE_DEFAULT } else { 0 };
        let properties = [CL_QUEUE_PROPERTIES.into(), flags(options) | place, 0];
        // SAFETY: the context and the device are live, and the properties end in zero.
        let raw = unsafe {
            create!(clCreateCommandQueueWithProperties(context.raw(), device.id.raw(), properties.as_ptr()))
        }?;
        Ok(Self::new(Handle::new(Kind::Queue, raw), context, options, false))
    }

    pub fn import(context: &Context, queue: Native) -> Result<(Self, usize, QueueOptions)> {
        let handle = Handle::import(Kind::Queue, queue)?;
        let flags: cl_command_queue_properties = handle.get(CL_QUEUE_PROPERTIES)?;
        let options = QueueOptions {
            out_of_order: flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
            profiling: flags & CL_QUEUE_PROFILING_ENABLE != 0,
            ..QueueOptions::default()
        };
        let device = handle.get(CL_QUEUE_DEVICE)?;
        Ok((Self::new(handle, context, options, true), device, options))
    }

    fn new(handle: Handle, context: &Context, options: QueueOptions, shared: bool) -> Self {
        let (context, backlog) = (context.clone(), Mutex::default());
        Self { handle, context, options, backlog, shared: shared.into(), timer: OnceLock::new() }
    }

    /// Enqueues what is a single command for the driver.
    fn single(&self, command: &Command<OpenCl>, slot: Slot) -> Result {
        match *command {
            Command::Launch(ref launch) => launch.kernel.enqueue(slot, launch),
            Command::Copy { dst, src, size } => transfer::copy(&self.context, slot, dst, src, size),
            Command::CopyRect { dst, src, ref extent } => transfer::copy_rect(slot, dst, src, extent),
            Command::Fill { dst, fill } => transfer::fill(&self.context, slot, dst, fill),
            Command::CopyImage { ref dst, ref src, ref extent } => image::copy(slot, dst, src, extent),
            Command::Unmap { buffer, address } => transfer::unmap(slot, buffer, address),
            // These are hints, so one that the driver turns down leaves only its place in the order.
            Command::Prefetch { address, size } => transfer::prefetch(&self.context, slot, address, size)
                .or_else(|error| if error.is_out_of_memory() { Err(error) } else { mark(slot) }),
            Command::Barrier => {
                // With a wait list, OpenCL's barrier waits for that alone.
                if self.options.out_of_order && slot.count > 0 {
                    bar(Slot { count: 0, after: null(), event: null_mut(), ..slot })?;
                }
                bar(slot)
            }
            _ => mark(slot),
        }
    }

    /// Runs a command on another queue, in its place among this one's.
    fn detour(
        &self,
        other: &Handle,
        after: &[cl_event],
        command: impl FnOnce(Slot) -> Result,
    ) -> Result<[Handle; 3]> {
        let before = marker(&self.handle, after)?;
        flush(&self.handle)?;
        let work = step(other, &[before.raw()], command)?;
        let back = flush(other).and_then(|()| marker(&self.handle, &[work.raw()])).inspect_err(|_| {
            // Nothing on this queue stands for the work, so it must be over before its objects go.
            // SAFETY: the event is live.
            let _ = unsafe { call!(clWaitForEvents(1, &work.raw())) };
        })?;
        Ok([before, work, back])
    }

    fn timer(&self) -> Result<&Handle> {
        if let Some(timer) = self.timer.get() {
            return Ok(timer);
        }
        let device = self.handle.get::<Address>(CL_QUEUE_DEVICE)?.as_ptr();
        // SAFETY: the queue keeps its context and its device alive.
        let raw =
            unsafe { create!(clCreateCommandQueue(self.context.raw(), device, CL_QUEUE_PROFILING_ENABLE)) }?;
        let timer = Handle::new(Kind::Queue, raw);
        Ok(self.timer.get_or_init(|| timer))
    }

    /// Starts the work just enqueued, and notes it. It is too late to refuse the work, so an error waits
    /// for the next `finish`.
    fn submitted(&self, event: Option<Event>) -> Option<Event> {
        let failure = flush(&self.handle).err();
        let mut backlog = self.backlog.lock();
        backlog.add(event.clone());
        if failure.is_some() {
            backlog.failure = failure;
        }
        event
    }
}

fn wait_list(order: &Order<OpenCl>) -> SmallVec<[cl_event; 8]> {
    order.after.iter().map(|event| event.raw()).collect()
}

impl Object for Queue {
    fn native(&self) -> Result<usize> {
        self.shared.store(true, Relaxed);
        self.handle.native()
    }
}

impl backend::Queue<OpenCl> for Queue {
    unsafe fn submit(&self, command: &Command<OpenCl>, order: Order<OpenCl>) -> Result<Option<Event>> {
        let after = &wait_list(&order)[..];
        let event = match *command {
            Command::CopyRect { dst, src, extent } if transfer::goes_by_rows(dst, src) => {
                Some(transfer::copy_rows(self, after, dst, src, extent)?)
            }
            Command::Timestamp if !self.options.profiling => {
                let [_, timestamp, back] = self.detour(self.timer()?, after, mark)?;
                self.backlog.lock().add(Some(back.into()));
                Some(timestamp.into())
            }
            Command::HostTask(task) => Some(host_task::enqueue(self, after, task)?),
            Command::Graph(graph) => {
                let [before, _, back] = self.detour(&graph.queue, after, |slot| graph.enqueue(slot))?;
                Some(Event::spanning(Some(before), back))
            }
            _ => {
                let single = |slot| self.single(command, Slot { blocking: order.blocking.into(), ..slot });
                enqueue(&self.handle, after, order.wants_event, single)?.map(Event::from)
            }
        };
        Ok(self.submitted(event).filter(|_| order.wants_event))
    }

    fn finish(&self) -> Result {
        let mark = self.backlog.lock().mark();
        // SAFETY: the queue is live.
        unsafe { call!(clFinish(self.handle.raw())) }?;
        let mut backlog = self.backlog.lock();
        backlog.cover(mark);
        // `clFinish` succeeds even if a command failed.
        backlog.is_complete().map(drop).inspect_err(|_| backlog.failure = None)
    }

    fn is_idle(&self) -> Result<bool> {
        let mut backlog = self.backlog.lock();
        if !backlog.is_complete()? {
            return Ok(false);
        }
        if backlog.is_covered() && !self.shared.load(Relaxed) {
            return Ok(true);
        }
        let mark = backlog.mark();
        backlog.add(Some(marker(&self.handle, &[])?.into()));
        backlog.cover(mark);
        drop(backlog);
        flush(&self.handle)?;
        let start = Instant::now();
        while !self.backlog.lock().is_complete()? {
            if start.elapsed() > MARKER_GRACE {
                return Ok(false);
            }
            std::thread::yield_now();
        }
        Ok(true)
    }

    fn flush(&self) -> Result {
        flush(&self.handle)
    }

    fn size_on_device(&self) -> Result<u32> {
        self.handle.get(CL_QUEUE_SIZE)
    }

    fn map(
        &self,
        buffer: &Buffer,
        range: Range<usize>,
        access: Access,
        order: Order<OpenCl>,
    ) -> Result<(Address, Option<Event>)> {
        let (buffer, flags, blocking) = (buffer.raw(), conv::map_flags(access), order.blocking.into());
        let (start, size, mut address) = (range.start, range.len(), null_mut());
        let event = enqueue(&self.handle, &wait_list(&order), order.wants_event, |slot| {
            let Slot { queue, count, after, event, .. } = slot;
            // SAFETY: the buffer is live, and the range lies inside it.
            address = unsafe {
                create!(clEnqueueMapBuffer(queue, buffer, blocking, flags, start, size, count, after, event))
            }?;
            Ok(())
        })?;
        Ok((Address::of(address), self.submitted(event.map(Event::from))))
    }
}
