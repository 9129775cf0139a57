//! Events.

use crate::prelude::*;

pub struct Event<B: Backend> {
    pub work: Work<B>,
    pub command: ur_command_t,
    pub origin: Origin<B>,
}

pub enum Origin<B: Backend> {
    Queue(Ref<Queue<B>>),
    /// An imported event, or one that a command buffer signals.
    Context(Ref<Context<B>>),
}

pub enum Work<B: Backend> {
    /// One command, which is nearly always the case.
    Own(B::Event),
    /// Several commands, or those of a command buffer's latest run. With none yet it is complete.
    Shared(Mutex<Option<Span<B>>>),
}

/// Commands that run one after another.
pub struct Span<B: Backend> {
    /// Kept only for its timestamps.
    pub first: Option<Arc<B::Event>>,
    pub last: Arc<B::Event>,
}

impl<B: Backend> Event<B> {
    #[inline]
    pub fn context(&self) -> &Handle<Context<B>> {
        match &self.origin {
            Origin::Queue(queue) => &queue.context,
            Origin::Context(context) => context,
        }
    }

    pub fn queue(&self) -> Option<&Handle<Queue<B>>> {
        match &self.origin {
            Origin::Queue(queue) => Some(queue),
            Origin::Context(_) => None,
        }
    }

    /// Calls `ask` with the driver's event for the end of the work, if there has been any work.
    #[inline]
    pub fn with_end<T>(&self, ask: impl FnOnce(&B::Event) -> Result<T>) -> Option<Result<T>> {
        match &self.work {
            Work::Own(event) => Some(ask(event)),
            Work::Shared(span) => {
                let last = span.lock().as_ref().map(|span| span.last.clone());
                last.map(|event| ask(&event))
            }
        }
    }

    pub fn progress(&self) -> Result<Progress> {
        self.with_end(B::Event::progress).unwrap_or(Ok(Progress::Complete))
    }

    #[inline]
    pub fn wait(&self) -> Result {
        self.with_end(B::Event::wait).unwrap_or(Ok(()))
    }

    /// One of its times, waiting for the work if the answer needs that.
    pub fn timestamp(&self, which: ur_profiling_info_t) -> Result<u64> {
        let is_timed = self.queue().is_none_or(|queue| queue.track.options.profiling);
        ensure!(
            is_timed || self.command == UR_COMMAND_TIMESTAMP_RECORDING_EXP,
            UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE,
            "the event's queue was made without UR_QUEUE_FLAG_PROFILING_ENABLE"
        );
        let first = match &self.work {
            Work::Own(_) => None,
            Work::Shared(span) => span.lock().as_ref().and_then(|span| span.first.clone()),
        };
        let time = self.with_end(|last| timestamp_of(first.as_deref(), last, which));
        time.unwrap_or_else(|| {
            Err(error!(UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE, "the command has never run"))
        })
    }

    /// Drops a reference, and keeps the handle's memory for the queue's next event.
    #[inline]
    pub fn release(event: Ref<Self>) {
        if let Some((vacant, event)) = Vacant::vacate(event)
            && let Origin::Queue(queue) = &event.origin
        {
            queue.keep_spare(vacant);
        }
    }
}

fn timestamp_of<E: crate::backend::Event>(
    first: Option<&E>,
    last: &E,
    which: ur_profiling_info_t,
) -> Result<u64> {
    let early = first.unwrap_or(last).submitted_at();
    if let (Some(time), UR_PROFILING_INFO_COMMAND_QUEUED | UR_PROFILING_INFO_COMMAND_SUBMIT) = (early, which)
    {
        return Ok(time);
    }
    last.wait()?;
    let end = last.timestamps()?;
    let start = first.map_or(Ok(end), E::timestamps)?;
    let submitted = early.unwrap_or(start.submitted.max(start.queued));
    let started = start.started.max(submitted);
    Ok(match which {
        UR_PROFILING_INFO_COMMAND_QUEUED => start.queued,
        UR_PROFILING_INFO_COMMAND_SUBMIT => submitted,
        UR_PROFILING_INFO_COMMAND_START => started,
        _ => end.ended.max(started),
    })
}
