//! Queues, events and graphs.

use std::ops::Range;

use super::command::Command;
use super::{Access, Address, Backend, Object};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueOptions {
    pub out_of_order: bool,
    pub profiling: bool,
    pub priority: Priority,
    /// The compute engine, below [`Description::queue_indices`].
    pub index: Option<u32>,
    pub default_stream: DefaultStream,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

/// How a queue relates to the default stream of CUDA and HIP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DefaultStream {
    #[default]
    Independent,
    Synchronized,
    Used,
}

/// Where a command stands among other work.
pub struct Order<'a, B: Backend> {
    /// It starts after these, which may come from any queue of the context.
    pub after: &'a [&'a B::Event],
    /// Whether `submit` must return an event.
    pub wants_event: bool,
    /// The kit will wait for the event at once, so the work may as well be done before returning.
    pub blocking: bool,
}

/// Its native handle is always the same one. From the first time that it is asked for, what the caller
/// submits to it runs after the queue's earlier barriers, and markers, barriers and `finish` cover it.
pub trait Queue<B: Backend>: Object {
    /// Hands a command to the driver, which starts it without a flush. After an error the queue is
    /// still usable.
    ///
    /// # Safety
    /// The memory at each address of the command, and all that a kernel reaches, stays valid for the
    /// command's use until the command is complete.
    unsafe fn submit(&self, command: &Command<B>, order: Order<B>) -> Result<Option<B::Event>>;

    /// Waits for everything submitted so far.
    fn finish(&self) -> Result;

    /// Whether everything submitted so far is complete. It does not block.
    fn is_idle(&self) -> Result<bool>;

    /// An event for everything submitted so far, which the kit wants for its own housekeeping. It gives
    /// `None` rather than wait for another thread's submission, or disturb a capture of the native queue.
    fn try_mark(&self) -> Result<Option<B::Event>> {
        // SAFETY: a marker touches no memory.
        unsafe { self.submit(&Command::Marker, Order { after: &[], wants_event: true, blocking: false }) }
    }

    fn flush(&self) -> Result {
        Ok(())
    }

    /// The size of a queue from [`Context::create_queue_on_device`], in bytes.
    fn size_on_device(&self) -> Result<u32> {
        Err(Error::unsupported("queues on the device"))
    }

    /// Whether the native handle is a Level Zero immediate command list.
    fn is_immediate(&self) -> bool {
        false
    }

    /// Maps part of a driver's buffer, until [`Command::Unmap`].
    fn map(
        &self,
        _buffer: &B::Buffer,
        _range: Range<usize>,
        _access: Access,
        _order: Order<B>,
    ) -> Result<(Address, Option<B::Event>)> {
        Err(Error::unsupported("buffers of the driver's own"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Submitted,
    Running,
    Complete,
}

/// Nanoseconds on [`Device::clock`]. The kit irons out any disorder that two clocks leave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timestamps {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

pub trait Event: Object {
    /// How far the work is, or why it failed. It does not block.
    fn progress(&self) -> Result<Progress>;

    /// Waits for this work, and for none that was submitted after it.
    fn wait(&self) -> Result;

    /// The times of complete work from a profiling queue or a [`Command::Timestamp`].
    fn timestamps(&self) -> Result<Timestamps>;

    /// The native handle of the queue that an imported event belongs to, if the driver can tell.
    fn native_queue(&self) -> Option<usize> {
        None
    }

    /// When it was queued and submitted, if that is known before the work is complete.
    fn submitted_at(&self) -> Option<u64> {
        None
    }
}

/// One command of a graph. Markers, which only join others, are among them.
pub struct Node<'a, B: Backend> {
    pub command: Command<'a, B>,
    /// The indices of the earlier nodes that it waits for.
    pub after: &'a [usize],
}

/// The kit never lets two runs of one graph overlap, and does not update and submit it at once.
pub trait Graph<B: Backend>: Object {
    /// Takes over the launches `changed` of `nodes`, without touching runs that are already submitted.
    /// With `false` the kit makes a new graph instead.
    fn update(&self, _nodes: &[Node<B>], _changed: &[usize]) -> Result<bool> {
        Ok(false)
    }
}
