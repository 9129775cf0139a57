//! Commands, and the queues and graphs that take them.

use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;
use ferrule_abi::*;

use super::call::{Call, call, made};
use super::entries::{
    Entry, urCommandBufferFinalizeExp, urEnqueueCommandBufferExp, urEnqueueEventsWait,
    urEnqueueEventsWaitWithBarrier, urEnqueueMemBufferFill, urEnqueueMemBufferRead, urEnqueueMemBufferWrite,
    urEnqueueUSMFill, urEnqueueUSMMemcpy, urEventWait, urQueueFinish,
};
use super::handle::{Event, Graph, Mem, Owned, Queue, query};
use super::pass::{Pass, source, target};

pub const IN_ORDER: u32 = 0;
pub const OUT_OF_ORDER: u32 = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE as u32;
pub const PROFILING: u32 = UR_QUEUE_FLAG_PROFILING_ENABLE as u32;

/// An enqueue call that lacks only its queue, wait list and event.
pub trait Command {
    type Call: Call;

    fn call(&self) -> Self::Call;
}

impl<C: Call> Command for C {
    type Call = C;

    fn call(&self) -> C {
        *self
    }
}

pub fn copy(to: impl Pass<*mut c_void>, from: impl Pass<*const c_void>, size: usize) -> urEnqueueUSMMemcpy {
    urEnqueueUSMMemcpy { pDst: to.pass(), pSrc: from.pass(), size, ..Default::default() }
}

pub fn fill<T>(memory: impl Pass<*mut c_void>, pattern: &[T], size: usize) -> urEnqueueUSMFill {
    call!(urEnqueueUSMFill {
        pMem: memory,
        pPattern: source(pattern),
        patternSize: size_of_val(pattern),
        size
    })
}

pub fn fill_buffer<T>(buffer: &Mem, pattern: &[T], offset: usize, size: usize) -> urEnqueueMemBufferFill {
    let fill = call!(urEnqueueMemBufferFill { hBuffer: buffer, offset, size });
    call!(urEnqueueMemBufferFill { pPattern: source(pattern), patternSize: size_of_val(pattern), ..fill })
}

pub fn write_buffer<T>(buffer: &Mem, offset: usize, items: &[T]) -> urEnqueueMemBufferWrite {
    call!(urEnqueueMemBufferWrite { hBuffer: buffer, offset, size: size_of_val(items), pSrc: source(items) })
}

pub fn read_buffer<T>(buffer: &Mem, offset: usize, items: &mut [T]) -> urEnqueueMemBufferRead {
    call!(urEnqueueMemBufferRead { hBuffer: buffer, offset, size: size_of_val(items), pDst: target(items) })
}

pub fn marker() -> urEnqueueEventsWait {
    Default::default()
}

pub fn barrier() -> urEnqueueEventsWaitWithBarrier {
    Default::default()
}

/// The count and pointer of a list, which is null if it is empty.
fn count_and_list<T>(items: &[T]) -> (u32, *const T) {
    (items.len() as u32, if items.is_empty() { ptr::null() } else { items.as_ptr() })
}

impl Queue {
    /// The call that would put a command on this queue.
    pub fn on<C: Command>(&self, command: C) -> C::Call {
        command.call().with("hQueue", self.0)
    }

    /// Submits a command with no wait list and no event.
    #[track_caller]
    pub fn push(&self, command: impl Command) {
        self.on(command).ok();
    }

    #[track_caller]
    pub fn submit(&self, command: impl Command, after: &[&Event]) -> Event {
        let after: Vec<_> = after.iter().map(|event| event.0).collect();
        let mut call = self.on(command);
        if !after.is_empty() {
            call =
                call.with("numEventsInWaitList", after.len() as u32).with("phEventWaitList", after.as_ptr());
        }
        let event: ur_event_handle_t = made(|event| call.with("phEvent", event.as_ptr()));
        assert!(!event.is_null(), "{} gave no event", call.name());
        Owned(event)
    }

    #[track_caller]
    pub fn finish(&self) {
        urQueueFinish { hQueue: self.0 }.ok();
    }

    /// Submits a command, and waits for the whole queue.
    #[track_caller]
    pub fn run(&self, command: impl Command) {
        self.push(command);
        self.finish();
    }

    /// Reads with a blocking copy, which on an out-of-order queue waits for nothing.
    #[track_caller]
    pub fn read_at<T: Pod>(&self, address: *mut c_void, len: usize) -> Vec<T> {
        let mut items = vec![T::zeroed(); len];
        self.push(urEnqueueUSMMemcpy {
            blocking: true,
            ..copy(target(&mut items), address, len * size_of::<T>())
        });
        items
    }

    #[track_caller]
    pub fn read_buffer<T: Pod>(&self, buffer: &Mem) -> Vec<T> {
        let size: usize = query(buffer, UR_MEM_INFO_SIZE).value();
        let mut items = vec![T::zeroed(); size / size_of::<T>()];
        self.push(urEnqueueMemBufferRead { blockingRead: true, ..read_buffer(buffer, 0, &mut items) });
        items
    }
}

impl Event {
    #[track_caller]
    pub fn wait(&self) {
        call!(urEventWait { numEvents: 1, phEventWaitList: &self.0 }).ok();
    }

    pub fn is_complete(&self) -> bool {
        let status: Raw<ur_event_status_t> = query(self, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS).value();
        status == UR_EVENT_STATUS_COMPLETE
    }
}

pub type SyncPoint = ur_exp_command_buffer_sync_point_t;

impl Graph {
    /// The call that would append a command to this graph.
    pub fn on<C: Call>(&self, append: C) -> C {
        append.with("hCommandBuffer", self.0)
    }

    #[track_caller]
    pub fn append(&self, append: impl Call, after: &[SyncPoint]) -> SyncPoint {
        let (count, list) = count_and_list(after);
        let call = self.on(append).with("numSyncPointsInWaitList", count).with("pSyncPointWaitList", list);
        made(|point| call.with("pSyncPoint", point.as_ptr()))
    }

    #[track_caller]
    pub fn finalize(&self) {
        urCommandBufferFinalizeExp { hCommandBuffer: self.0 }.ok();
    }
}

impl Command for &Graph {
    type Call = urEnqueueCommandBufferExp;

    fn call(&self) -> Self::Call {
        self.on(Default::default())
    }
}
