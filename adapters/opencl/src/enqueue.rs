//! The driver's queues, and the arguments that every `clEnqueue*` call has in common.

use std::cell::Cell;
use std::ptr::{null, null_mut};

use ferrule_kit::Result;
use ferrule_kit::backend::{Priority, QueueOptions};
use opencl_sys::*;
use smallvec::SmallVec;

use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::{call, create};
use crate::handle::{Handle, Kind};

pub fn queue_flags(options: QueueOptions) -> cl_command_queue_properties {
    let order = if options.out_of_order { CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE } else { 0 };
    order | if options.profiling { CL_QUEUE_PROFILING_ENABLE } else { 0 }
}

pub fn create_queue(context: &ContextState, device: &Device, options: QueueOptions) -> Result<Handle> {
    let flags = queue_flags(options);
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
    // SAFETY: the driver has just returned this reference.
    Ok(unsafe { Handle::new(Kind::Queue, raw) })
}

/// A live queue, the events that a command waits for, and the place for its own event.
#[derive(Clone, Copy)]
pub struct EnqueueArgs<'a> {
    queue: &'a Handle,
    blocking: bool,
    after: &'a [cl_event],
    event: Option<&'a Cell<cl_event>>,
}

impl EnqueueArgs<'_> {
    /// The queue, the blocking flag, and the last three arguments of the call.
    #[inline]
    pub fn raw(self) -> (cl_command_queue, cl_bool, cl_uint, *const cl_event, *mut cl_event) {
        let after = if self.after.is_empty() { null() } else { self.after.as_ptr() };
        let event = self.event.map_or(null_mut(), Cell::as_ptr);
        (self.queue.raw(), self.blocking.into(), self.after.len() as cl_uint, after, event)
    }

    pub fn blocking(self, blocking: bool) -> Self {
        Self { blocking, ..self }
    }

    pub fn marker(self) -> Result {
        let (queue, _, count, after, event) = self.raw();
        // SAFETY: the queue and the events are live.
        unsafe { call!(clEnqueueMarkerWithWaitList(queue, count, after, event)) }
    }

    pub fn barrier(self) -> Result {
        let (queue, _, count, after, event) = self.raw();
        // SAFETY: the queue and the events are live.
        unsafe { call!(clEnqueueBarrierWithWaitList(queue, count, after, event)) }
    }
}

/// Enqueues one command of the driver's, and gives its event if that is wanted.
#[inline]
pub fn enqueue(
    queue: &Handle,
    after: &[&Handle],
    wants_event: bool,
    command: impl FnOnce(EnqueueArgs) -> Result,
) -> Result<Option<Handle>> {
    let after: SmallVec<[cl_event; 8]> = after.iter().map(|event| event.raw()).collect();
    let event = Cell::new(null_mut());
    command(EnqueueArgs { queue, blocking: false, after: &after, event: wants_event.then_some(&event) })?;
    // SAFETY: only a driver call writes the place, and it writes a new reference.
    Ok((!event.get().is_null()).then(|| unsafe { Handle::new(Kind::Event, event.get()) }))
}

pub fn enqueue_with_event(
    queue: &Handle,
    after: &[&Handle],
    command: impl FnOnce(EnqueueArgs) -> Result,
) -> Result<Handle> {
    Ok(enqueue(queue, after, true, command)?.expect("an event was asked for"))
}

/// An event that follows `after` or, if that is empty, all earlier work of the queue.
pub fn marker(queue: &Handle, after: &[&Handle]) -> Result<Handle> {
    enqueue_with_event(queue, after, |args| args.marker())
}

pub fn flush(queue: &Handle) -> Result {
    // SAFETY: the queue is live.
    unsafe { call!(clFlush(queue.raw())) }
}
