//! From one enqueue call to the driver's queue.
//!
//! Most calls are a single command. Some need several, in order: a buffer's migration before a launch, a
//! fill made of copies, a replayed command buffer. A [`Chain`] is either.

use crate::prelude::*;

pub struct Chain<'a, B: Backend> {
    pub track: &'a Arc<Track<B>>,
    /// The caller's wait list, until a command has waited for it.
    given: &'a [&'a Handle<Event<B>>],
    /// What else the next command waits for.
    after: Vec<Arc<B::Event>>,
    /// The first step, if it has timestamps.
    first: Option<Arc<B::Event>>,
}

/// What the caller wants from the last command.
pub struct Outcome<'a, B: Backend> {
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
    ) -> (Chain<'a, B>, Outcome<'a, B>) {
        let chain = Chain { given: self.after.0, ..Chain::on_track(&queue.track) };
        (chain, Outcome { queue, command, blocking, event: self.event })
    }

    /// Submits operations one after another.
    pub fn run(
        self,
        queue: &'a Handle<Queue<B>>,
        kind: ur_command_t,
        blocking: bool,
        operations: impl Into<Operations<B>>,
    ) -> Result {
        let operations = operations.into();
        let (mut chain, outcome) = self.on(queue, kind, blocking);
        let (last, earlier) = operations.split_last().unwrap_or((&Operation::Nothing, &[]));
        earlier.iter().try_for_each(|operation| operation.step(&mut chain))?;
        last.acquire(&mut chain)?;
        chain.finish(&last.command(queue.device())?, outcome)
    }

    /// Submits one command that needs no preparation. With nothing to wait for, it needs no chain either.
    #[inline(always)]
    pub fn submit(
        self,
        queue: &'a Handle<Queue<B>>,
        kind: ur_command_t,
        blocking: bool,
        command: &Command<B>,
    ) -> Result {
        if blocking || !self.after.0.is_empty() {
            let (chain, outcome) = self.on(queue, kind, blocking);
            return chain.finish(command, outcome);
        }
        let event =
            queue.track.submit(command, Order { after: &[], wants_event: self.event.is_some(), blocking })?;
        let Some(out) = self.event else { return Ok(()) };
        out.set(queue.new_event(Work::Own(event.ok_or_else(missing_event)?), kind).into_raw())
    }
}

impl<'a, B: Backend> Chain<'a, B> {
    #[inline(always)]
    pub fn on_track(track: &'a Arc<Track<B>>) -> Self {
        Self { track, given: &[], after: Vec::new(), first: None }
    }

    pub fn device(&self) -> DeviceRef<B> {
        self.track.device
    }

    pub fn also_after(&mut self, event: Arc<B::Event>) {
        self.after.push(event);
    }

    /// Submits a command that the next one follows.
    pub fn step(&mut self, command: &Command<B>) -> Result {
        let options = self.track.options;
        if options.out_of_order || (options.profiling && self.first.is_none()) {
            self.marked_step(command).map(drop)
        } else {
            self.submit(command, false, false).map(drop)
        }
    }

    /// A [`step`](Self::step) whose event others need.
    pub fn marked_step(&mut self, command: &Command<B>) -> Result<Arc<B::Event>> {
        let event = Arc::new(self.submit(command, true, false)?.ok_or_else(missing_event)?);
        if self.track.options.profiling {
            self.first.get_or_insert_with(|| event.clone());
        }
        if self.track.options.out_of_order {
            self.after.push(event.clone());
        }
        Ok(event)
    }

    /// Makes the next command wait for `events` too.
    pub fn wait_for(&mut self, events: &[Ref<Event<B>>]) -> Result {
        self.step(&Command::Marker)?;
        let events: Vec<_> = events.iter().map(Arc::as_ref).collect();
        let mut waiting =
            Chain { given: &events, after: std::mem::take(&mut self.after), ..Chain::on_track(self.track) };
        self.after.push(waiting.marked_step(&Command::Marker)?);
        Ok(())
    }

    /// Submits the last command.
    #[inline(never)]
    pub fn finish(mut self, command: &Command<B>, outcome: Outcome<B>) -> Result {
        let event = self.submit(command, outcome.wants_event(), outcome.blocking)?;
        self.conclude(event, outcome)
    }

    /// Ends with a mapping of a driver's buffer.
    pub fn finish_with_map(
        mut self,
        buffer: &B::Buffer,
        range: std::ops::Range<usize>,
        access: Access,
        outcome: Outcome<B>,
    ) -> Result<Address> {
        let (track, wants_event, blocking) = (self.track, outcome.wants_event(), outcome.blocking);
        let mapped = self
            .with_waits(|after| track.raw.map(buffer, range, access, Order { after, wants_event, blocking }));
        track.note_submission();
        let (address, event) = mapped?;
        self.conclude(event, outcome).map(|()| address)
    }

    /// Ends with an event from [`marked_step`](Self::marked_step).
    pub fn finish_at(self, last: Arc<B::Event>, outcome: Outcome<B>) -> Result {
        outcome.deliver(Work::Shared(Mutex::new(Some(Span { first: self.first, last }))))
    }

    #[inline(always)]
    fn conclude(self, event: Option<B::Event>, outcome: Outcome<B>) -> Result {
        if !outcome.wants_event() {
            return Ok(());
        }
        let event = event.ok_or_else(missing_event)?;
        if outcome.blocking {
            event.wait()?;
        }
        if self.first.is_some() {
            self.finish_at(Arc::new(event), outcome)
        } else {
            outcome.deliver(Work::Own(event))
        }
    }

    #[inline(always)]
    fn submit(
        &mut self,
        command: &Command<B>,
        wants_event: bool,
        blocking: bool,
    ) -> Result<Option<B::Event>> {
        let track = self.track;
        if self.given.is_empty() && self.after.is_empty() {
            return track.submit(command, Order { after: &[], wants_event, blocking });
        }
        self.with_waits(|after| track.submit(command, Order { after, wants_event, blocking }))
    }

    /// Calls `submit` with the driver's events for all that the next command waits for.
    #[inline(never)]
    fn with_waits<T>(&mut self, submit: impl FnOnce(&[&B::Event]) -> Result<T>) -> Result<T> {
        let mut shared = std::mem::take(&mut self.after);
        let mut waits = SmallVec::<[&B::Event; 16]>::new();
        for event in std::mem::take(&mut self.given) {
            match &event.work {
                // Drivers cannot wait across contexts, so the host does.
                _ if !self.track.is_in(event.context()) => event.wait()?,
                Work::Own(raw) => waits.push(raw),
                Work::Shared(span) => shared.extend(span.lock().as_ref().map(|span| span.last.clone())),
            }
        }
        waits.extend(shared.iter().map(Arc::as_ref));
        submit(&waits)
    }
}

impl<B: Backend> Outcome<'_, B> {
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
