//! Checked copies, fills and hints that own what they use, to be run now or recorded for later.

use std::sync::Arc;

use ferrule_abi::*;
use smallvec::SmallVec;

use super::context::Context;
use super::device::DeviceRef;
use super::enqueue::Enqueue;
use super::handle::{Handle, Ref};
use super::memory::Memory;
use super::queue::Queue;
use super::recorded_launch::RecordedLaunch;
use super::rect::{Layout, too_large};
use super::submission::Submission;
use super::timeline::Retiring;
use crate::backend::{Access, Address, Backend, Command, Fill, Pitched, Place};
use crate::{Result, ensure};

/// What the caller added to a command buffer through its native handle.
pub type ForeignGraph<B> = Arc<Retiring<B, <B as Backend>::Graph>>;

/// Where an operation reads or writes.
pub enum Operand<B: Backend> {
    Address(Address),
    Buffer(Ref<Memory<B>>, usize),
    /// The kit's own bytes.
    Bytes(Arc<Retiring<B, Vec<u8>>>),
}

impl<B: Backend> Operand<B> {
    /// `size` bytes of host memory or USM.
    pub fn memory(context: &Context<B>, address: Address, size: usize) -> Result<Self> {
        context.heap.check_range(address, size).map(|()| Self::Address(address))
    }

    /// `size` bytes of a buffer.
    pub fn buffer(
        context: &Handle<Context<B>>,
        buffer: &Handle<Memory<B>>,
        offset: usize,
        size: usize,
    ) -> Result<Self> {
        ensure!(
            *buffer.context == *context,
            UR_RESULT_ERROR_INVALID_CONTEXT,
            "the buffer is another context's"
        );
        buffer.range(offset, size).map(|_| Self::Buffer(buffer.share(), offset))
    }

    pub fn shifted(&self, by: usize) -> Self {
        match self {
            Self::Address(address) => Self::Address(*address + by),
            Self::Buffer(buffer, offset) => Self::Buffer(buffer.clone(), offset + by),
            Self::Bytes(bytes) => Self::Bytes(bytes.clone()),
        }
    }

    pub fn place(&self, device: DeviceRef<B>) -> Result<Place<'_, B>> {
        match self {
            Self::Address(address) => Ok(Place::Address(*address)),
            Self::Buffer(buffer, offset) => buffer.place(device, *offset),
            Self::Bytes(bytes) => Ok(Place::Address(Address::of(bytes.as_ptr()))),
        }
    }

    fn acquire(&self, submission: &mut Submission<B>, access: Access) -> Result {
        if let Self::Buffer(buffer, _) = self { buffer.acquire(submission, access) } else { Ok(()) }
    }
}

/// One end of a copy, before it is checked.
pub enum Endpoint<'a, B: Backend> {
    Memory(Address),
    Buffer(&'a Handle<Memory<B>>),
}

impl<B: Backend> Endpoint<'_, B> {
    pub fn operand(&self, context: &Handle<Context<B>>, offset: usize, size: usize) -> Result<Operand<B>> {
        match *self {
            Self::Memory(Address(start)) => {
                Operand::memory(context, Address(start.checked_add(offset).ok_or_else(too_large)?), size)
            }
            Self::Buffer(buffer) => Operand::buffer(context, buffer, offset, size),
        }
    }
}

/// The geometry of a rectangular copy, with its two sides in the order of the call's parameters.
pub struct RectCopy {
    pub sides: [Layout; 2],
    pub extent: [usize; 3],
}

impl RectCopy {
    /// A copy from `first` to `second`.
    pub fn forward<B: Backend>(
        self,
        context: &Handle<Context<B>>,
        first: Endpoint<B>,
        second: Endpoint<B>,
    ) -> Result<Operation<B>> {
        Operation::copy_rect(context, (second, self.sides[1]), (first, self.sides[0]), self.extent)
    }

    /// A copy from `second` to `first`.
    pub fn backward<B: Backend>(
        self,
        context: &Handle<Context<B>>,
        first: Endpoint<B>,
        second: Endpoint<B>,
    ) -> Result<Operation<B>> {
        Operation::copy_rect(context, (first, self.sides[0]), (second, self.sides[1]), self.extent)
    }
}

pub enum Operation<B: Backend> {
    Copy {
        dst: Operand<B>,
        src: Operand<B>,
        size: usize,
    },
    CopyRect {
        dst: Pitched<Operand<B>>,
        src: Pitched<Operand<B>>,
        extent: [usize; 3],
    },
    Fill {
        dst: Operand<B>,
        pattern: SmallVec<[u8; 16]>,
        width: usize,
        height: usize,
        pitch: usize,
    },
    Prefetch {
        address: Address,
        size: usize,
    },
    Advise {
        address: Address,
        size: usize,
        advice: ur_usm_advice_flags_t,
    },
    Launch(Box<RecordedLaunch<B>>),
    /// What the caller added to a command buffer through its native handle.
    Foreign(ForeignGraph<B>),
    Nothing,
}

/// Operations that run one after another. There is at least one.
pub type Operations<B> = SmallVec<[Operation<B>; 1]>;

impl<B: Backend> From<Operation<B>> for Operations<B> {
    fn from(operation: Operation<B>) -> Self {
        Self::from_buf([operation])
    }
}

impl<B: Backend> Operation<B> {
    pub fn copy(
        context: &Handle<Context<B>>,
        dst: (Endpoint<B>, usize),
        src: (Endpoint<B>, usize),
        size: usize,
    ) -> Result<Self> {
        let (dst, src) = (dst.0.operand(context, dst.1, size)?, src.0.operand(context, src.1, size)?);
        Ok(if size == 0 { Self::Nothing } else { Self::Copy { dst, src, size } })
    }

    pub fn copy_rect(
        context: &Handle<Context<B>>,
        dst: (Endpoint<B>, Layout),
        src: (Endpoint<B>, Layout),
        extent: [usize; 3],
    ) -> Result<Self> {
        let side = |(end, layout): (Endpoint<B>, Layout)| -> Result<_> {
            let (found, span) = layout.locate(extent)?;
            let operand = end.operand(context, found.start, span)?;
            Ok((found.map(|_| operand), span))
        };
        let ((dst, dst_span), (src, src_span)) = (side(dst)?, side(src)?);
        // A box has no more bytes than it spans, so this does not wrap.
        let size = extent.iter().product();
        let is_contiguous = dst_span == size && src_span == size;
        Ok(if is_contiguous {
            Self::Copy { dst: dst.start, src: src.start, size }
        } else {
            Self::CopyRect { dst, src, extent }
        })
    }

    /// Brings the buffers that it uses to the submission's device.
    pub fn acquire(&self, submission: &mut Submission<B>) -> Result {
        match self {
            Self::Copy { dst, src, .. }
            | Self::CopyRect { dst: Pitched { start: dst, .. }, src: Pitched { start: src, .. }, .. } => {
                src.acquire(submission, Access::Read)?;
                dst.acquire(submission, Access::Write)
            }
            Self::Fill { dst, .. } => dst.acquire(submission, Access::Write),
            Self::Launch(launch) => launch.acquire(submission),
            Self::Prefetch { .. } | Self::Advise { .. } | Self::Foreign(_) | Self::Nothing => Ok(()),
        }
    }

    pub fn command<'a>(&'a self, device: DeviceRef<B>) -> Result<Command<'a, B>> {
        let pitched = |side: &'a Pitched<Operand<B>>| {
            side.start.place(device).map(|start| Pitched {
                start,
                row_pitch: side.row_pitch,
                slice_pitch: side.slice_pitch,
            })
        };
        Ok(match self {
            Self::Copy { dst, src, size } => {
                Command::Copy { dst: dst.place(device)?, src: src.place(device)?, size: *size }
            }
            Self::CopyRect { dst, src, extent } => {
                Command::CopyRect { dst: pitched(dst)?, src: pitched(src)?, extent: *extent }
            }
            &Self::Fill { ref dst, ref pattern, width, height, pitch } => {
                Command::Fill { dst: dst.place(device)?, fill: Fill { pattern, width, height, pitch } }
            }
            &Self::Prefetch { address, size } => Command::Prefetch { address, size },
            &Self::Advise { address, size, advice } => Command::Advise { address, size, advice },
            Self::Launch(launch) => launch.command(device)?,
            Self::Foreign(graph) => Command::Graph(&***graph),
            Self::Nothing => Command::Nothing,
        })
    }

    pub fn step(&self, submission: &mut Submission<B>) -> Result {
        self.acquire(submission)?;
        submission.step(&self.command(submission.device())?)
    }
}

impl<'a, B: Backend> Enqueue<'a, B> {
    /// Submits operations one after another.
    pub fn run(
        self,
        queue: &'a Handle<Queue<B>>,
        kind: ur_command_t,
        blocking: bool,
        operations: impl Into<Operations<B>>,
    ) -> Result {
        let operations = operations.into();
        let (mut submission, completion) = self.on(queue, kind, blocking)?;
        let (last, earlier) = operations.split_last().unwrap_or((&Operation::Nothing, &[]));
        earlier.iter().try_for_each(|operation| operation.step(&mut submission))?;
        last.acquire(&mut submission)?;
        submission.finish(&last.command(queue.device())?, completion)
    }
}
