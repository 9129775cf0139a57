//! Command buffers from `cl_khr_command_buffer`. What they cannot hold, the kit replays.

use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self, Address, Command, Node, Object, Place, QueueOptions};
use ferrule_kit::{Error, Result};
use opencl_sys::*;

use crate::OpenCl;
use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::{call, create};
use crate::enqueue::{EnqueueArgs, create_queue};
use crate::extensions::Extensions;
use crate::handle::{Handle, if_known};
use crate::kernel::NdRange;

/// A command buffer runs only on queues like the one that it was made for, so it has one of its own.
/// That queue is in order, which satisfies every dependency among the commands.
pub struct Graph {
    raw: Address,
    pub queue: Handle,
    functions: &'static Extensions,
    finalized: OnceLock<Result>,
}

impl Graph {
    pub fn open(context: &ContextState, device: &Device) -> Result<Self> {
        let flags = device.command_buffers.ok_or_else(|| Error::unsupported("cl_khr_command_buffer"))?;
        let queue = create_queue(context, device, QueueOptions::default())?;
        let (functions, properties) = (context.functions, [CL_COMMAND_BUFFER_FLAGS_KHR, flags, 0]);
        // SAFETY: the queue is live, and the properties end in zero.
        let raw =
            unsafe { create!(functions.clCreateCommandBufferKHR(1, &queue.raw(), properties.as_ptr())) }?;
        Ok(Self { raw: Address::of(raw), queue, functions, finalized: OnceLock::new() })
    }

    pub fn record(context: &ContextState, device: &Device, nodes: &[Node<OpenCl>]) -> Result<Option<Self>> {
        let commands = || nodes.iter().map(|node| &node.command).filter(|command| !is_join(command));
        let fits = |command: &Command<OpenCl>| match command {
            // A recording would keep a list of SVM allocations that later ones are missing from.
            Command::Launch(_) => context.svm.is_none(),
            Command::Copy { dst: Place::Buffer(..), src: Place::Buffer(..), .. }
            | Command::Fill { dst: Place::Buffer(..), .. } => true,
            _ => false,
        };
        // A CPU has little launch cost to save, and Intel's runtime for it leaks with each command buffer.
        let is_worth_it = device.command_buffers.is_some() && device.description.kind != UR_DEVICE_TYPE_CPU;
        if !is_worth_it || commands().next().is_none() || !commands().all(fits) {
            return Ok(None);
        }
        let graph = Self::open(context, device)?;
        let mut previous = None;
        let recorded = commands().try_for_each(|command| graph.append(command, &mut previous));
        // The driver may refuse a command that a queue takes, such as a kernel that prints.
        Ok(if_known(recorded.and_then(|()| graph.finalize()))?.map(|()| graph))
    }

    /// Adds a command after the `previous` one, and makes it the previous one.
    #[rustfmt::skip]
    fn append(&self, command: &Command<OpenCl>, previous: &mut Option<cl_sync_point_khr>) -> Result {
        let (raw, functions, mut point) = (self.raw.as_ptr(), self.functions, 0);
        let (count, after) = previous.as_ref().map_or((0, null()), |point| (1, std::ptr::from_ref(point)));
        // SAFETY: the kit has checked the command, and keeps its objects for as long as the graph.
        unsafe {
            match *command {
                Command::Launch(ref launch) => launch.kernel.with_arguments(launch, |kernel, range| {
                    let NdRange { dimensions, offset, global, local } = range;
                    call!(functions.clCommandNDRangeKernelKHR(
                        raw, null_mut(), null(), kernel, dimensions, offset, global, local,
                        count, after, &mut point, null_mut(),
                    ))
                }),
                Command::Copy { dst: Place::Buffer(dst, to), src: Place::Buffer(src, from), size } => {
                    call!(functions.clCommandCopyBufferKHR(
                        raw, null_mut(), null(), src.raw(), dst.raw(), from, to, size,
                        count, after, &mut point, null_mut(),
                    ))
                }
                Command::Fill { dst: Place::Buffer(dst, start), fill } => {
                    let (pattern, period) = (fill.pattern.as_ptr().cast(), fill.pattern.len());
                    call!(functions.clCommandFillBufferKHR(
                        raw, null_mut(), null(), dst.raw(), pattern, period, start, fill.width,
                        count, after, &mut point, null_mut(),
                    ))
                }
                _ => Err(Error::unsupported("this command in a command buffer")),
            }
        }?;
        *previous = Some(point);
        Ok(())
    }

    fn finalize(&self) -> Result {
        let functions = self.functions;
        // SAFETY: the command buffer is live.
        let finalize = || unsafe { call!(functions.clFinalizeCommandBufferKHR(self.raw.as_ptr())) };
        self.finalized.get_or_init(finalize).clone()
    }

    /// Enqueues it on its own queue. One that the caller filled is closed by its first run.
    pub fn enqueue(&self, args: EnqueueArgs) -> Result {
        let (_, _, count, after, event) = args.raw();
        let functions = self.functions;
        self.finalize()?;
        // SAFETY: the command buffer and the events are live.
        unsafe {
            call!(functions.clEnqueueCommandBufferKHR(0, null_mut(), self.raw.as_ptr(), count, after, event))
        }
    }
}

/// Whether a command only orders others, or is a hint.
fn is_join(command: &Command<OpenCl>) -> bool {
    matches!(
        command,
        Command::Nothing
            | Command::Marker
            | Command::Barrier
            | Command::Prefetch { .. }
            | Command::Advise { .. }
    )
}

impl Object for Graph {
    fn native(&self) -> Result<usize> {
        Ok(self.raw.0)
    }
}

impl backend::Graph<OpenCl> for Graph {}

impl Drop for Graph {
    fn drop(&mut self) {
        let functions = self.functions;
        // SAFETY: this is our reference, and its last use.
        let _ = unsafe { call!(functions.clReleaseCommandBufferKHR(self.raw.as_ptr())) };
    }
}
