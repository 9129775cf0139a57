//! From one enqueue call to the driver's queue.
//!
//! Most calls are a single command. Some need several, in order: a buffer's migration before a launch, a
//! fill made of copies, a replayed command buffer. A [`Submission`] is either.

use std::sync::Arc;

use ferrule_abi::*;
use ferrule_support::sync::Mutex;
use smallvec::SmallVec;

use super::context::Context;
use super::device::DeviceRef;
use super::handle::{Handle, Ref};
use super::out::Out;
use super::queue::{Event, Queue};
use super::timeline::{TrackedQueue, missing_event};
use super::work::{EventRange, Work};
use crate::Result;
use crate::backend::{Access, Address, Backend, Command, Event as _, Order, Queue as _};

/// Events that a command waits for.
pub struct WaitList<'a, B: Backend>(pub &'a [&'a Handle<Event<B>>]);

/// The wait list and the event of an enqueue call.
pub struct Enqueue<'a, B: Backend> {
    pub after: WaitList<'a, B>,
    pub event: Option<Out<'a, ur_event_handle_t>>,
}

pub struct Submission<'a, B: Backend> {
    pub tracked: &'a Arc<TrackedQueue<B>>,
    /// The caller's wait list, until a command has waited for it.
    wait_list: &'a [&'a Handle<Event<B>>],
    /// What else the next command waits for.
    after: Vec<Arc<B::Event>>,
    /// The first step, if it has timestamps.
    first: Option<Arc<B::Event>>,
}

/// What the caller wants from the last command.
pub struct Completion<'a, B: Backend> {
    queue: &'a Handle<Queue<B>>,
    command: ur_command_t,
    blocking: bool,
    event: Option<Out<'a, ur_event_handle_t>>,
}

impl<'a, B: Backend> Enqueue<'a, B> {
    #[inline(always)]
    pub fn on(
        self,
        queue: &'a Handle<Queue<B>>,
        command: ur_command_t,
        blocking: bool,
    ) -> (Submission<'a, B>, Completion<'a, B>) {
        let submission = Submission { wait_list: self.after.0, ..Submission::on(&queue.tracked) };
        (submission, Completion { queue, command, blocking, event: self.event })
    }

    /// Submits one command that needs no preparation. With nothing to wait for, it needs no submission either.
    #[inline(always)]
    pub fn submit(
        self,
        queue: &'a Handle<Queue<B>>,
        kind: ur_command_t,
        blocking: bool,
        command: &Command<B>,
    ) -> Result {
        if blocking || !self.after.0.is_empty() {
            let (submission, completion) = self.on(queue, kind, blocking);
            return submission.finish(command, completion);
        }
        let event = queue
            .tracked
            .submit(command, Order { after: &[], wants_event: self.event.is_some(), blocking })?;
        let Some(out) = self.event else { return Ok(()) };
        out.set(queue.new_event(Work::Own(event.ok_or_else(missing_event)?), kind).into_raw())
    }
}

impl<'a, B: Backend> Submission<'a, B> {
    #[inline(always)]
    pub fn on(tracked: &'a Arc<TrackedQueue<B>>) -> Self {
        Self { tracked, wait_list: &[], after: Vec::new(), first: None }
    }

    pub fn device(&self) -> DeviceRef<B> {
        self.tracked.device
    }

    pub fn also_after(&mut self, event: Arc<B::Event>) {
        self.after.push(event);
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

    /// Makes the next command wait for `events` too.
    pub fn wait_for(&mut self, events: &[Ref<Event<B>>]) -> Result {
        self.step(&Command::Marker)?;
        let events: Vec<_> = events.iter().map(Arc::as_ref).collect();
        let mut waiting = Submission {
            wait_list: &events,
            after: std::mem::take(&mut self.after),
            ..Submission::on(self.tracked)
        };
        self.after.push(waiting.step_with_event(&Command::Marker)?);
        Ok(())
    }

    /// Submits the last command.
    #[inline(never)]
    pub fn finish(mut self, command: &Command<B>, completion: Completion<B>) -> Result {
        let event = self.submit(command, completion.wants_event(), completion.blocking)?;
        self.conclude(event, completion)
    }

    /// Ends with a mapping of a driver's buffer.
    pub fn finish_with_map(
        mut self,
        buffer: &B::Buffer,
        range: std::ops::Range<usize>,
        access: Access,
        completion: Completion<B>,
    ) -> Result<Address> {
        let (tracked, wants_event, blocking) = (self.tracked, completion.wants_event(), completion.blocking);
        let mapped = self.with_waits(|after| {
            tracked.raw.map(buffer, range, access, Order { after, wants_event, blocking })
        });
        tracked.note_submission();
        let (address, event) = mapped?;
        self.conclude(event, completion).map(|()| address)
    }

    /// Ends with an event from [`step_with_event`](Self::step_with_event).
    pub fn finish_at(self, last: Arc<B::Event>, completion: Completion<B>) -> Result {
        completion.deliver(Work::Shared(Mutex::new(Some(EventRange { first: self.first, last }))))
    }

    #[inline(always)]
    fn conclude(self, event: Option<B::Event>, completion: Completion<B>) -> Result {
        if !completion.wants_event() {
            return Ok(());
        }
        let event = event.ok_or_else(missing_event)?;
        if completion.blocking {
            event.wait()?;
        }
        if self.first.is_some() {
            self.finish_at(Arc::new(event), completion)
        } else {
            completion.deliver(Work::Own(event))
        }
    }

    #[inline(always)]
    fn submit(
        &mut self,
        command: &Command<B>,
        wants_event: bool,
        blocking: bool,
    ) -> Result<Option<B::Event>> {
        let tracked = self.tracked;
        if self.wait_list.is_empty() && self.after.is_empty() {
            return tracked.submit(command, Order { after: &[], wants_event, blocking });
        }
        self.with_waits(|after| tracked.submit(command, Order { after, wants_event, blocking }))
    }

    /// Calls `submit` with the driver's events for all that the next command waits for.
    #[inline(never)]
    fn with_waits<T>(&mut self, submit: impl FnOnce(&[&B::Event]) -> Result<T>) -> Result<T> {
        let mut shared = std::mem::take(&mut self.after);
        let mut waits = SmallVec::<[&B::Event; 16]>::new();
        for event in std::mem::take(&mut self.wait_list) {
            match &event.work {
                // Drivers cannot wait across contexts, so the host does.
                _ if !self.tracked.is_in(&event.context().timeline) => event.work.wait()?,
                Work::Own(raw) => waits.push(raw),
                Work::Shared(span) => shared.extend(span.lock().as_ref().map(|span| span.last.clone())),
            }
        }
        waits.extend(shared.iter().map(Arc::as_ref));
        submit(&waits)
    }
}

impl<B: Backend> Completion<'_, B> {
    #[inline(always)]
    fn wants_event(&self) -> bool {
        self.blocking || self.event.is_some()
    }

    #[inline(always)]
    fn deliver(self, work: Work<B>) -> Result {
        match self.event {
            Some(out) => out.set(self.queue.new_event(work, self.command).into_raw()),
            None => Ok(()),
        }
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
