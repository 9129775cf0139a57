//! Queues, events and graphs.

use std::ops::Range;
use std::sync::Arc;

use ferrule_support::sync::Mutex;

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

/// The events on either side of a native command, as far as they were asked for.
pub struct NativeEvents<B: Backend> {
    pub start: Option<B::Event>,
    pub end: Option<B::Event>,
}

/// A queue's first failure that showed only after its call had returned. The caller's next wait for the
/// queue, or for one of its commands, reports it.
#[derive(Clone, Default)]
pub struct LateError(Arc<Mutex<Option<Error>>>);

impl LateError {
    pub fn note(&self, error: Error) {
        self.0.lock().get_or_insert(error);
    }

    pub(crate) fn take(&self) -> Option<Error> {
        self.0.lock().take()
    }
}

/// Outside a native command, its native handle is always the same one. From the first time that it is asked for, what the caller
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

    /// Takes the place for failures that it finds too late to return. This comes before any other call.
    fn report_late_errors_to(&mut self, _holder: LateError) {}

    /// Calls `command` with a native handle. The work that it submits there takes its place like a command.
    /// With `wants_start`, an event with timestamps marks where that work begins.
    fn run_native(
        &self,
        order: Order<B>,
        wants_start: bool,
        command: &mut dyn FnMut(usize),
    ) -> Result<NativeEvents<B>> {
        let handle = self.native()?;
        let (before, after) = (Order { wants_event: wants_start, ..order }, Order { after: &[], ..order });
        // SAFETY: barriers and markers touch no memory.
        unsafe {
            let must_wait = wants_start || !before.after.is_empty();
            let start = if must_wait { self.submit(&Command::Barrier, before)? } else { None };
            command(handle);
            Ok(NativeEvents { start, end: self.submit(&Command::Marker, after)? })
        }
    }

    /// Events that together stand for everything submitted so far, for the kit's own housekeeping. It gives
    /// `None` rather than wait for another thread's submission, or disturb a capture of the native queue.
    fn try_mark(&self) -> Result<Option<Vec<B::Event>>> {
        let order = Order { after: &[], wants_event: true, blocking: false };
        // SAFETY: a marker touches no memory.
        Ok(unsafe { self.submit(&Command::Marker, order) }?.map(|event| vec![event]))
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
    /// Whether submitting it now would block until its last run ends. The kit then replays its commands.
    fn is_busy(&self) -> bool {
        false
    }

    /// Makes the node `index` this launch, without touching runs that are already submitted. With `false` the
    /// kit makes a new graph instead.
    fn update(&self, _index: usize, _launch: &Command<B>) -> Result<bool> {
        Ok(false)
    }
}
