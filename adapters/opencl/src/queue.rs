//! Queues.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ferrule_kit::backend::{self, Access, Address, Command, Native, Object, Order, QueueOptions};
use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Error, Result};
use opencl_sys::*;
use smallvec::SmallVec;

use crate::buffer::Buffer;
use crate::context_state::ContextState;
use crate::cross_device::CrossDevice;
use crate::device::Device;
use crate::driver::{call, create};
use crate::enqueue::{EnqueueArgs, create_queue, enqueue, enqueue_with_event, flush, marker, queue_flags};
use crate::event::Event;
use crate::handle::{Handle, Kind, Query, if_known};
use crate::pending_work::PendingWork;
use crate::{OpenCl, conv, host_task, image, transfer};

/// How long an empty queue may take to complete a marker before it counts as busy.
const MARKER_GRACE: Duration = Duration::from_micros(200);

pub struct Queue {
    handle: Handle,
    context: ContextState,
    options: QueueOptions,
    pending: Mutex<PendingWork, rank::BackendQueue>,
    /// Whether the caller has the native handle, and so may submit work that `pending` does not know of.
    exported: AtomicBool,
    /// A profiling queue, for timestamps on one that does not profile.
    profiling_queue: OnceLock<Handle>,
    cross_device: Option<CrossDevice>,
}

impl Queue {
    pub fn create(context: &ContextState, device: &Device, mut options: QueueOptions) -> Result<Self> {
        // Running in order is one of the orders that an out-of-order queue allows.
        options.out_of_order &= device.queue_properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        Self::new(create_queue(context, device, options)?, context, options, false)
    }

    pub fn create_on_device(
        context: &ContextState,
        device: &Device,
        options: QueueOptions,
        is_default: bool,
    ) -> Result<Self> {
        if if_known(device.id.get::<u64>(CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES))?.unwrap_or(0) == 0 {
            return Err(Error::unsupported("queues on the device"));
        }
        let place = CL_QUEUE_ON_DEVICE | if is_default { CL_QUEUE_ON_DEVICE_DEFAULT } else { 0 };
        let properties = [CL_QUEUE_PROPERTIES.into(), queue_flags(options) | place, 0];
        // SAFETY: the context and the device are live, and the properties end in zero.
        let raw = unsafe {
            create!(clCreateCommandQueueWithProperties(context.raw(), device.id.raw(), properties.as_ptr()))
        }?;
        // SAFETY: the driver has just returned this reference.
        Self::new(unsafe { Handle::new(Kind::Queue, raw) }, context, options, false)
    }

    /// # Safety
    /// `queue` must be a live queue of this context.
    pub unsafe fn import(context: &ContextState, queue: Native) -> Result<(Self, usize, QueueOptions)> {
        // SAFETY: the caller vouches for the queue.
        let handle = unsafe { Handle::import(Kind::Queue, queue) }?;
        let flags: cl_command_queue_properties = handle.get(CL_QUEUE_PROPERTIES)?;
        let options = QueueOptions {
            out_of_order: flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
            profiling: flags & CL_QUEUE_PROFILING_ENABLE != 0,
            ..QueueOptions::default()
        };
        let device = handle.get(CL_QUEUE_DEVICE)?;
        Ok((Self::new(handle, context, options, true)?, device, options))
    }

    fn new(handle: Handle, context: &ContextState, options: QueueOptions, exported: bool) -> Result<Self> {
        Ok(Self {
            cross_device: context.has_remote_usm.then(|| CrossDevice::new(context, &handle)).transpose()?,
            handle,
            context: context.clone(),
            options,
            pending: Mutex::default(),
            exported: exported.into(),
            profiling_queue: OnceLock::new(),
        })
    }

    /// Enqueues a command that is one command for the driver too.
    ///
    /// # Safety
    /// The command's memory and objects must live until it is done.
    unsafe fn enqueue_single(&self, command: &Command<OpenCl>, args: EnqueueArgs) -> Result {
        // SAFETY: the caller vouches for the command.
        unsafe {
            match *command {
                Command::Launch(ref launch) => launch.kernel.enqueue(args, launch),
                Command::Copy { dst, src, size } => transfer::copy(&self.context, args, dst, src, size),
                Command::CopyRect { dst, src, ref extent } => transfer::copy_rect(args, dst, src, extent),
                Command::Fill { dst, fill } => transfer::fill(&self.context, args, dst, fill),
                Command::CopyImage { ref dst, ref src, ref extent } => image::copy(args, dst, src, extent),
                Command::Unmap { buffer, address } => transfer::unmap(args, buffer, address),
                // A prefetch is a hint, so one that the driver refuses becomes a marker.
                Command::Prefetch { address, size } => transfer::prefetch(&self.context, args, address, size)
                    .or_else(|error| if error.is_out_of_memory() { Err(error) } else { args.marker() }),
                Command::Barrier => args.barrier(),
                _ => args.marker(),
            }
        }
    }

    /// Runs work on other queues, in its place among this one's commands. `work` gets the event that it must
    /// wait for, and flushes what it enqueues. The results are the work's own event and this queue's.
    fn run_elsewhere(
        &self,
        after: &[&Handle],
        work: impl FnOnce(&Handle) -> Result<Event>,
    ) -> Result<[Event; 2]> {
        let before = marker(&self.handle, after)?;
        flush(&self.handle)?;
        let work = work(&before)?;
        // If nothing on this queue waits for the work, it must finish before its objects are freed.
        let back =
            marker(&self.handle, &[work.handle()]).inspect_err(|_| drop(backend::Event::wait(&work)))?;
        Ok([work, Event::spanning(Some(before), back)])
    }

    /// Runs one command on another queue, as [`Self::run_elsewhere`] does.
    fn run_on(
        &self,
        other: &Handle,
        after: &[&Handle],
        command: impl FnOnce(EnqueueArgs) -> Result,
    ) -> Result<[Event; 2]> {
        self.run_elsewhere(after, |before| {
            let work = Event::from(enqueue_with_event(other, &[before], command)?);
            flush(other).inspect_err(|_| drop(backend::Event::wait(&work))).map(|()| work)
        })
    }

    fn profiling_queue(&self) -> Result<&Handle> {
        if let Some(profiling_queue) = self.profiling_queue.get() {
            return Ok(profiling_queue);
        }
        let device = self.handle.get::<Address>(CL_QUEUE_DEVICE)?.as_ptr();
        // SAFETY: the queue keeps its context and its device alive.
        let raw =
            unsafe { create!(clCreateCommandQueue(self.context.raw(), device, CL_QUEUE_PROFILING_ENABLE)) }?;
        // SAFETY: the driver has just returned this reference.
        let profiling_queue = unsafe { Handle::new(Kind::Queue, raw) };
        Ok(self.profiling_queue.get_or_init(|| profiling_queue))
    }

    /// Flushes and records the work just enqueued. It is too late to refuse the work, so the next `finish`
    /// reports any error.
    fn start(&self, event: Option<Event>) -> Option<Event> {
        let failure = flush(&self.handle).err();
        let mut pending = self.pending.lock();
        pending.add(event.clone());
        if failure.is_some() {
            pending.failure = failure;
        }
        event
    }
}

fn wait_list<'a>(order: &Order<'a, OpenCl>) -> SmallVec<[&'a Handle; 8]> {
    order.after.iter().map(|event| event.handle()).collect()
}

impl Object for Queue {
    fn native(&self) -> Result<usize> {
        self.exported.store(true, Relaxed);
        self.handle.native()
    }
}

impl backend::Queue<OpenCl> for Queue {
    unsafe fn submit(&self, command: &Command<OpenCl>, order: Order<OpenCl>) -> Result<Option<Event>> {
        let after = &wait_list(&order)[..];
        if let Some(cross_device) = &self.cross_device
            && let Some(route) = cross_device.route(command)?
        {
            // SAFETY: the kit keeps a command's memory until it is done.
            let work = |before: &Handle| unsafe { cross_device.enqueue(&route, command, before) };
            let [_, event] = self.run_elsewhere(after, work)?;
            return Ok(self.start(Some(event)).filter(|_| order.wants_event));
        }
        let event = match *command {
            // A barrier with a wait list waits for that list alone, and PoCL does not order it after an
            // earlier barrier. So the list also gets a marker for all earlier work.
            Command::Barrier if self.options.out_of_order && !after.is_empty() => {
                let earlier = marker(&self.handle, &[])?;
                let after = [after, &[&earlier]].concat();
                enqueue(&self.handle, &after, order.wants_event, |args| args.barrier())?.map(Event::from)
            }
            Command::CopyRect { dst, src, extent } if transfer::goes_by_rows(dst, src) => {
                // SAFETY: the kit keeps both sides until the copy is done.
                Some(unsafe { transfer::copy_rows(&self.context, &self.handle, after, dst, src, extent) }?)
            }
            Command::Timestamp if !self.options.profiling => {
                let [timestamp, back] = self.run_on(self.profiling_queue()?, after, |args| args.marker())?;
                self.pending.lock().add(Some(back));
                Some(timestamp)
            }
            Command::HostTask(task) => Some(host_task::enqueue(&self.context, &self.handle, after, task)?),
            Command::Graph(graph) => {
                let [_, event] = self.run_on(&graph.queue, after, |args| graph.enqueue(args))?;
                Some(event)
            }
            _ => {
                enqueue(&self.handle, after, order.wants_event, |args| {
                    // SAFETY: the kit keeps a command's memory and objects until it is done.
                    unsafe { self.enqueue_single(command, args.blocking(order.blocking)) }
                })?
                .map(Event::from)
            }
        };
        Ok(self.start(event).filter(|_| order.wants_event))
    }

    fn finish(&self) -> Result {
        let index = self.pending.lock().submission_index();
        // SAFETY: the queue is live.
        unsafe { call!(clFinish(self.handle.raw())) }?;
        self.cross_device.iter().for_each(CrossDevice::free_finished_staging);
        let mut pending = self.pending.lock();
        pending.cover(index);
        // `clFinish` succeeds even if a command failed.
        pending.is_complete().map(drop).inspect_err(|_| pending.failure = None)
    }

    fn is_idle(&self) -> Result<bool> {
        let mut pending = self.pending.lock();
        if !pending.is_complete()? {
            return Ok(false);
        }
        if pending.is_covered() && !self.exported.load(Relaxed) {
            return Ok(true);
        }
        let index = pending.submission_index();
        pending.add(Some(marker(&self.handle, &[])?.into()));
        pending.cover(index);
        drop(pending);
        flush(&self.handle)?;
        let start = Instant::now();
        while !self.pending.lock().is_complete()? {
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
        let event = enqueue(&self.handle, &wait_list(&order), order.wants_event, |args| {
            let (queue, _, count, after, event) = args.raw();
            // SAFETY: the buffer is live, and the range lies inside it.
            address = unsafe {
                create!(clEnqueueMapBuffer(queue, buffer, blocking, flags, start, size, count, after, event))
            }?;
            Ok(())
        })?;
        Ok((Address::of(address), self.start(event.map(Event::from))))
    }
}
