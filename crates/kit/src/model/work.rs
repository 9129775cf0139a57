//! The work that an event stands for.

use std::sync::Arc;

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, rank};

use crate::backend::{Backend, Event as _, Progress};
use crate::{Result, error};

pub enum Work<B: Backend> {
    /// One command, which is nearly always the case.
    Own(B::Event),
    /// Several commands, or those of a command buffer's latest run. With none yet it is complete.
    Shared(Mutex<Option<EventRange<B>>, rank::EventRange>),
}

/// Commands that run one after another.
pub struct EventRange<B: Backend> {
    /// Kept only for its timestamps.
    pub first: Option<Arc<B::Event>>,
    pub last: Arc<B::Event>,
}

impl<B: Backend> Work<B> {
    /// Calls `ask` with the driver's event for the end of the work, if there has been any work.
    #[inline]
    pub fn with_end<T>(&self, ask: impl FnOnce(&B::Event) -> Result<T>) -> Option<Result<T>> {
        match self {
            Self::Own(event) => Some(ask(event)),
            Self::Shared(span) => {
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
        let first = match self {
            Self::Own(_) => None,
            Self::Shared(span) => span.lock().as_ref().and_then(|span| span.first.clone()),
        };
        let time = self.with_end(|last| timestamp_of(first.as_deref(), last, which));
        time.unwrap_or_else(|| {
            Err(error!(UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE, "the command has never run"))
        })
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
