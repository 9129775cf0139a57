//! Copies and fills of USM that lies on another root device of the context.
//!
//! Intel's GPU driver aborts when a queue is given such memory. So the command runs on the device that owns
//! the memory, and a copy between two owners goes through the host.

use std::collections::BTreeMap;
use std::sync::Arc;

use ferrule_kit::Result;
use ferrule_kit::backend::{self, Address, Command, MemoryKind, Pitched, Place, Progress};
use ferrule_kit::support::sync::{Mutex, rank};
use opencl_sys::*;

use crate::context_state::ContextState;
use crate::driver::{call, create};
use crate::enqueue::flush;
use crate::event::Event;
use crate::handle::{Handle, Kind, Query};
use crate::{OpenCl, memory, transfer};

/// What a queue keeps if its context has several root devices.
pub struct CrossDevice {
    context: ContextState,
    /// The root of the queue's own device.
    root: usize,
    /// A queue on each device that has been needed, by the device's handle.
    queues: Mutex<BTreeMap<usize, Arc<Handle>>, rank::BackendCache>,
    staging: Mutex<Vec<Staging>>,
}

/// The devices that must read and write a command's memory. They are the same unless both sides have owners.
pub struct Route {
    reader: usize,
    writer: usize,
}

/// Host memory that a copy passes through.
struct Staging {
    address: Address,
    /// The last command that uses the memory.
    user: Option<Event>,
    context: ContextState,
}

impl Drop for Staging {
    fn drop(&mut self) {
        drop(self.user.as_ref().map(backend::Event::wait));
        // SAFETY: the memory is ours, and its last user has ended.
        drop(unsafe { memory::free(&self.context, self.address) });
    }
}

/// # Safety
/// `device` must be a live device.
unsafe fn root_of(mut device: usize) -> Result<usize> {
    loop {
        let mut parent = 0_usize;
        let (raw, out) = (Address(device).as_ptr(), (&raw mut parent).cast());
        // SAFETY: a live device keeps its ancestors alive, and the answer is one handle.
        unsafe {
            call!(clGetDeviceInfo(
                raw,
                CL_DEVICE_PARENT_DEVICE,
                size_of::<usize>(),
                out,
                std::ptr::null_mut()
            ))
        }?;
        if parent == 0 {
            return Ok(device);
        }
        device = parent;
    }
}

impl CrossDevice {
    pub fn new(context: &ContextState, queue: &Handle) -> Result<Self> {
        // SAFETY: the queue keeps its device alive.
        let root = unsafe { root_of(queue.get(CL_QUEUE_DEVICE)?) }?;
        Ok(Self { context: context.clone(), root, queues: Mutex::default(), staging: Mutex::default() })
    }

    /// The device that owns a place's memory, and that device's root.
    fn owner(&self, place: Place<OpenCl>) -> Result<Option<(usize, usize)>> {
        let Place::Address(address) = place else { return Ok(None) };
        let device = memory::foreign_allocation(&self.context, address)?.and_then(|found| found.device);
        // SAFETY: the driver has just named the device.
        device.map(|device| Ok((device, unsafe { root_of(device) }?))).transpose()
    }

    /// Gives `None` if the queue's own device can run the command.
    pub fn route(&self, command: &Command<OpenCl>) -> Result<Option<Route>> {
        let (dst, src) = match *command {
            Command::Copy { dst, src, .. } => (dst, src),
            Command::CopyRect { dst, src, .. } => (dst.start, src.start),
            Command::Fill { dst, .. } => (dst, dst),
            _ => return Ok(None),
        };
        let (dst, src) = (self.owner(dst)?, self.owner(src)?);
        let Some(((writer, writer_root), (reader, reader_root))) = dst.or(src).zip(src.or(dst)) else {
            return Ok(None);
        };
        Ok(match (writer_root == reader_root, writer_root == self.root) {
            (true, true) => None,
            (true, false) => Some(Route { reader: writer, writer }),
            (false, _) => Some(Route { reader, writer }),
        })
    }

    /// Runs a command on its route, and returns the event of its end.
    ///
    /// # Safety
    /// The route must be the command's, and the command's memory must live until it is done.
    pub unsafe fn enqueue(&self, route: &Route, command: &Command<OpenCl>, after: &Handle) -> Result<Event> {
        let run = |device, command: &Command<OpenCl>, after: &Handle, user: &mut Option<Event>| {
            // SAFETY: the driver named the route's devices, and the caller vouches for the memory.
            let (queue, event) = unsafe {
                let queue = self.queue_on(device)?;
                let event = transfer::enqueue(&self.context, &queue, &[after], command)?;
                (queue, event)
            };
            *user = Some(event.clone());
            flush(&queue).inspect_err(|_| drop(backend::Event::wait(&event))).map(|()| event)
        };
        let (dst, src, extent) = match *command {
            _ if route.reader == route.writer => return run(route.writer, command, after, &mut None),
            Command::Copy { dst, src, size } => {
                (packed(dst, [size, 1, 1]), packed(src, [size, 1, 1]), [size, 1, 1])
            }
            Command::CopyRect { dst, src, extent } => (dst, src, extent),
            _ => unreachable!("only a copy has two owners"),
        };
        self.free_finished_staging();
        let address = memory::allocate(&self.context, MemoryKind::Host, None, extent.iter().product())?;
        let mut staging = Staging { address, user: None, context: self.context.clone() };
        let middle = packed(Place::Address(address), extent);
        let read =
            run(route.reader, &Command::CopyRect { dst: middle, src, extent }, after, &mut staging.user)?;
        let write = Command::CopyRect { dst, src: middle, extent };
        let written = run(route.writer, &write, read.handle(), &mut staging.user)?;
        self.staging.lock().push(staging);
        Ok(written)
    }

    pub fn free_finished_staging(&self) {
        let mut all = std::mem::take(&mut *self.staging.lock());
        let is_pending =
            |user: &Event| backend::Event::progress(user).is_ok_and(|now| now != Progress::Complete);
        all.retain(|staging| staging.user.as_ref().is_some_and(is_pending));
        self.staging.lock().append(&mut all);
    }

    /// # Safety
    /// `device` must be a live device of the context.
    unsafe fn queue_on(&self, device: usize) -> Result<Arc<Handle>> {
        let mut queues = self.queues.lock();
        if let Some(queue) = queues.get(&device) {
            return Ok(queue.clone());
        }
        // SAFETY: the caller vouches for the device, and the driver returns a new reference.
        let queue = unsafe {
            let raw = create!(clCreateCommandQueue(self.context.raw(), Address(device).as_ptr(), 0))?;
            Handle::new(Kind::Queue, raw)
        };
        Ok(queues.entry(device).or_insert(Arc::new(queue)).clone())
    }
}

fn packed<T>(start: T, [width, height, _]: [usize; 3]) -> Pitched<T> {
    Pitched { start, row_pitch: width, slice_pitch: width * height }
}
