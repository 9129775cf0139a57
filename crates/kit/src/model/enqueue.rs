//! The two ends of an enqueue call: its wait list, and the event that it returns.

use std::cell::Cell;
use std::sync::Arc;

use ferrule_abi::*;
use ferrule_support::sync::Mutex;

use super::handle::{Handle, Ref};
use super::out::Out;
use super::queue::{Event, Queue};
use super::submission::Submission;
use super::timeline::missing_event;
use super::work::{EventRange, Work};
use crate::Result;
use crate::backend::{Access, Address, Backend, Command, Event as _, NativeEvents, Order, Queue as _};

/// A longer wait list is waited for in parts, so that no record of it, ours or a driver's, grows with its length.
const LONGEST_WAIT: usize = 4096;

/// Events that a command waits for.
pub struct WaitList<'a, B: Backend>(pub &'a [&'a Handle<Event<B>>]);

/// The wait list and the event of an enqueue call.
pub struct Enqueue<'a, B: Backend> {
    pub after: WaitList<'a, B>,
    pub event: Option<Out<'a, ur_event_handle_t>>,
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
    ) -> Result<(Submission<'a, B>, Completion<'a, B>)> {
        let mut submission = Submission::on(&queue.tracked);
        self.after.0.iter().try_for_each(|event| submission.follow(event))?;
        Ok((submission, Completion { queue, command, blocking, event: self.event }))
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
            let (submission, completion) = self.on(queue, kind, blocking)?;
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
    /// Makes the next command wait for `event`.
    #[inline]
    fn follow(&mut self, event: &'a Event<B>) -> Result {
        if self.borrowed.len() + self.after.len() >= LONGEST_WAIT {
            self.step(&Command::Marker)?;
        }
        match &event.work {
            // Drivers cannot wait across contexts, so the host does.
            work if !self.tracked.is_in(&event.context().timeline) => work.wait()?,
            Work::Own(raw) => self.borrowed.push(raw),
            Work::Shared(range) => self.after.extend(range.lock().as_ref().map(|range| range.last.clone())),
        }
        Ok(())
    }

    /// Makes the next command wait for `events` too.
    pub fn wait_for(&mut self, events: &[Ref<Event<B>>]) -> Result {
        self.step(&Command::Nothing)?;
        let mut waiting = Submission::on(self.tracked);
        waiting.after = std::mem::take(&mut self.after);
        events.iter().try_for_each(|event| waiting.follow(event))?;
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

    /// Ends with `command`, which puts the caller's own work on the native queue.
    pub fn finish_with_native(mut self, completion: Completion<B>, command: impl Fn() -> Result) -> Result {
        let (tracked, wants_event) = (self.tracked, completion.wants_event());
        let wants_start = wants_event && tracked.options.profiling && self.first.is_none();
        // A command that fails may have put some work there, which the queue must track all the same.
        let outcome = Cell::new(Ok(()));
        let command = || outcome.set(command());
        let NativeEvents { start, end } = self.with_waits(|after| {
            tracked.run_native(Order { after, wants_event, blocking: false }, wants_start, &command)
        })?;
        outcome.into_inner()?;
        self.first = self.first.take().or(start.map(Arc::new));
        self.conclude(end, completion)
    }

    /// Ends with an event from [`step_with_event`](Self::step_with_event).
    pub fn finish_at(self, last: Arc<B::Event>, completion: Completion<B>) -> Result {
        completion.deliver(Work::Shared(Mutex::new(Some(EventRange { first: self.first, last }))))
    }

    #[inline(always)]
    fn conclude(mut self, event: Option<B::Event>, completion: Completion<B>) -> Result {
        self.sub_buffer_turn = None;
        if !completion.wants_event() {
            return Ok(());
        }
        let event = event.ok_or_else(missing_event)?;
        if completion.blocking {
            self.tracked.after_wait(event.wait())?;
        }
        if self.first.is_some() {
            self.finish_at(Arc::new(event), completion)
        } else {
            completion.deliver(Work::Own(event))
        }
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
