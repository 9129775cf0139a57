//! Queues and their events.

use std::sync::Arc;

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, rank};

use super::arguments::Arguments;
use super::context::Context;
use super::device::DeviceRef;
use super::flags::QueueFlags;
use super::handle::{Handle, Ref, Vacant};
use super::timeline::TrackedQueue;
use super::work::Work;
use crate::backend::{Backend, QueueOptions};
use crate::{Result, ensure};

/// How many released events' handles a queue keeps for reuse.
const SPARE_EVENTS: usize = 1024;

pub struct Queue<B: Backend> {
    pub tracked: Arc<TrackedQueue<B>>,
    pub flags: QueueFlags,
    /// Where a launch that carries its arguments lays them out, so that it need not allocate.
    pub scratch_arguments: Mutex<Arguments<B>, rank::Arguments>,
    spare_events: Mutex<Vec<Vacant<Event<B>>>>,
    pub context: Ref<Context<B>>,
}

impl<B: Backend> Queue<B> {
    pub fn new(
        context: &Handle<Context<B>>,
        device: DeviceRef<B>,
        raw: B::Queue,
        options: QueueOptions,
        flags: QueueFlags,
    ) -> Ref<Self> {
        Handle::new(Self {
            tracked: context.timeline.open(raw, device, options),
            flags,
            scratch_arguments: Mutex::default(),
            spare_events: Mutex::default(),
            context: context.share(),
        })
    }

    #[inline]
    pub fn device(&self) -> DeviceRef<B> {
        self.tracked.device
    }

    pub fn finish(&self) -> Result {
        let outcome = self.tracked.finish();
        self.context.callbacks.deliver();
        self.context.collect_garbage();
        outcome
    }

    /// Checks that `what`, which belongs to `context`, may be used on this queue.
    #[inline]
    pub fn check_context(&self, context: &Handle<Context<B>>, what: &str) -> Result {
        ensure!(
            *self.context == *context,
            UR_RESULT_ERROR_INVALID_CONTEXT,
            "the {what} and the queue have different contexts"
        );
        Ok(())
    }

    #[inline]
    pub fn keep_spare(&self, vacant: Vacant<Event<B>>) {
        let mut spares = self.spare_events.lock();
        if spares.len() < SPARE_EVENTS {
            spares.push(vacant);
        }
    }
}

impl<B: Backend> Handle<Queue<B>> {
    #[inline(always)]
    pub fn new_event(&self, work: Work<B>, command: ur_command_t) -> Ref<Event<B>> {
        let spare = self.spare_events.lock().pop();
        let event = Event { work, command, parent: EventParent::Queue(self.share()) };
        match spare {
            Some(vacant) => vacant.occupy(event),
            None => Handle::new(event),
        }
    }
}

impl<B: Backend> Drop for Queue<B> {
    fn drop(&mut self) {
        self.context.timeline.close(&self.tracked);
    }
}

pub struct Event<B: Backend> {
    pub work: Work<B>,
    pub command: ur_command_t,
    pub parent: EventParent<B>,
}

pub enum EventParent<B: Backend> {
    Queue(Ref<Queue<B>>),
    /// An imported event, or one that a command buffer signals.
    Context(Ref<Context<B>>),
}

impl<B: Backend> Event<B> {
    #[inline]
    pub fn context(&self) -> &Handle<Context<B>> {
        match &self.parent {
            EventParent::Queue(queue) => &queue.context,
            EventParent::Context(context) => context,
        }
    }

    pub fn queue(&self) -> Option<&Handle<Queue<B>>> {
        match &self.parent {
            EventParent::Queue(queue) => Some(queue),
            EventParent::Context(_) => None,
        }
    }

    #[inline]
    pub fn wait(&self) -> Result {
        let outcome = self.work.wait();
        match self.queue() {
            Some(queue) => queue.tracked.after_wait(outcome),
            None => outcome,
        }
    }

    /// One of its times, waiting for the work if the answer needs that.
    pub fn timestamp(&self, which: ur_profiling_info_t) -> Result<u64> {
        let is_timed = self.queue().is_none_or(|queue| queue.tracked.options.profiling);
        ensure!(
            is_timed || self.command == UR_COMMAND_TIMESTAMP_RECORDING_EXP,
            UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE,
            "the event's queue was made without UR_QUEUE_FLAG_PROFILING_ENABLE"
        );
        self.work.timestamp(which)
    }

    /// Drops a reference, and keeps the handle's memory for the queue's next event.
    #[inline]
    pub fn release(event: Ref<Self>) {
        if let Some((vacant, event)) = Vacant::vacate(event)
            && let EventParent::Queue(queue) = &event.parent
        {
            queue.keep_spare(vacant);
        }
    }
}
