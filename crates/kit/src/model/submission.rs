//! From one enqueue call to the driver's queue.
//!
//! Most calls are a single command. Some need several, in order: a buffer's migration before a launch, a
//! fill made of copies, a replayed command buffer. A [`Submission`] is either.

use std::sync::Arc;

use ferrule_support::sync::{ReentrantMutex, ReentrantMutexGuard, rank};
use smallvec::SmallVec;

use super::context::Context;
use super::device::DeviceRef;
use super::timeline::{TrackedQueue, missing_event};
use crate::Result;
use crate::backend::{Backend, Command, Order};

pub struct Submission<'a, B: Backend> {
    pub tracked: &'a Arc<TrackedQueue<B>>,
    /// The events of the caller's wait list, until a command has waited for them. A kernel with buffers has many.
    pub(super) borrowed: SmallVec<[&'a B::Event; 16]>,
    /// What else the next command waits for.
    pub(super) after: Vec<Arc<B::Event>>,
    /// The first step, if it has timestamps.
    pub(super) first: Option<Arc<B::Event>>,
    pub(super) sub_buffer_turn: Option<ReentrantMutexGuard<'static, (), rank::SubBufferTurn>>,
}

impl<'a, B: Backend> Submission<'a, B> {
    #[inline(always)]
    pub fn on(tracked: &'a Arc<TrackedQueue<B>>) -> Self {
        Self { tracked, borrowed: SmallVec::new(), after: Vec::new(), first: None, sub_buffer_turn: None }
    }

    pub fn device(&self) -> DeviceRef<B> {
        self.tracked.device
    }

    pub fn also_after(&mut self, event: Arc<B::Event>) {
        self.after.push(event);
    }

    /// Keeps other threads from moving any buffer that has sub-buffers until the last command is submitted.
    ///
    /// A buffer moves as a whole, after the writes that are on its queues. A write that had claimed it but was
    /// not submitted yet would be left behind. All buffers share the lock, as a command may use several.
    pub fn take_sub_buffer_turn(&mut self) {
        static TURN: ReentrantMutex<(), rank::SubBufferTurn> = ReentrantMutex::new(());
        self.sub_buffer_turn.get_or_insert_with(|| TURN.lock());
    }

    /// Submits a command that the next one follows.
    pub fn step(&mut self, command: &Command<B>) -> Result {
        let options = self.tracked.options;
        if options.out_of_order || (options.profiling && self.first.is_none()) {
            self.step_with_event(command).map(drop)
        } else {
            self.submit(command, false, false).map(drop)
        }
    }

    /// A [`step`](Self::step) whose event others need.
    pub fn step_with_event(&mut self, command: &Command<B>) -> Result<Arc<B::Event>> {
        let event = Arc::new(self.submit(command, true, false)?.ok_or_else(missing_event)?);
        if self.tracked.options.profiling {
            self.first.get_or_insert_with(|| event.clone());
        }
        if self.tracked.options.out_of_order {
            self.after.push(event.clone());
        }
        Ok(event)
    }

    #[inline(always)]
    pub(super) fn submit(
        &mut self,
        command: &Command<B>,
        wants_event: bool,
        blocking: bool,
    ) -> Result<Option<B::Event>> {
        let tracked = self.tracked;
        if self.borrowed.is_empty() && self.after.is_empty() {
            return tracked.submit(command, Order { after: &[], wants_event, blocking });
        }
        self.with_waits(|after| tracked.submit(command, Order { after, wants_event, blocking }))
    }

    /// Calls `submit` with the driver's events for all that the next command waits for.
    #[inline(never)]
    pub(super) fn with_waits<T>(&mut self, submit: impl FnOnce(&[&B::Event]) -> Result<T>) -> Result<T> {
        let shared = std::mem::take(&mut self.after);
        let mut waits: SmallVec<[&B::Event; 16]> = SmallVec::new();
        self.borrowed.drain(..).for_each(|event| waits.push(event));
        waits.extend(shared.iter().map(Arc::as_ref));
        submit(&waits)
    }
}

impl<B: Backend> Context<B> {
    /// Does `work` on `device` and waits for it, apart from the caller's queues.
    pub fn run_now<T>(
        &self,
        device: DeviceRef<B>,
        work: impl FnOnce(&mut Submission<B>) -> Result<T>,
    ) -> Result<T> {
        let tracked = self.service_queue(device)?;
        let done = work(&mut Submission::on(&tracked));
        let finished = tracked.finish();
        done.and_then(|value| finished.map(|()| value))
    }
}
