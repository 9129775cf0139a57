//! Events.

use std::sync::Arc;

use ferrule_kit::Result;
use ferrule_kit::backend::{self, Object, Progress, Timestamps};
use opencl_sys::*;

use crate::context_state::ContextState;
use crate::conv;
use crate::driver::{call, create};
use crate::handle::{Handle, Kind, Query, query_with};

#[derive(Clone)]
pub struct Event(Arc<EventRange>);

/// Work that may have taken several of the driver's commands.
struct EventRange {
    /// The first command, which gives the start time. It is `None` if there was only one.
    first: Option<Handle>,
    last: Handle,
}

impl From<Handle> for Event {
    fn from(last: Handle) -> Self {
        Self::spanning(None, last)
    }
}

impl Event {
    pub fn spanning(first: Option<Handle>, last: Handle) -> Self {
        Self(Arc::new(EventRange { first, last }))
    }

    #[inline]
    pub fn handle(&self) -> &Handle {
        &self.0.last
    }
}

/// An event that stays pending until [`set_status`].
pub fn user_event(context: &ContextState) -> Result<Handle> {
    // SAFETY: the context is live.
    unsafe { create!(clCreateUserEvent(context.raw())).map(|raw| Handle::new(Kind::Event, raw)) }
}

pub fn set_status(user_event: &Handle, status: cl_int) -> Result {
    // SAFETY: the event is live.
    unsafe { call!(clSetUserEventStatus(user_event.raw(), status)) }
}

fn time(event: &Handle, name: cl_profiling_info) -> Result<u64> {
    // SAFETY: the event is live, and the query supplies the outputs.
    query_with(|name, size, out, size_out| unsafe {
        call!(clGetEventProfilingInfo(event.raw(), name, size, out, size_out))
    })
    .get(name)
}

impl Object for Event {
    fn native(&self) -> Result<usize> {
        self.0.last.native()
    }
}

impl backend::Event for Event {
    fn progress(&self) -> Result<Progress> {
        match self.0.last.get(CL_EVENT_COMMAND_EXECUTION_STATUS)? {
            CL_COMPLETE => Ok(Progress::Complete),
            CL_RUNNING => Ok(Progress::Running),
            status if status > 0 => Ok(Progress::Submitted),
            status => Err(conv::failure(status, "an OpenCL command")),
        }
    }

    fn wait(&self) -> Result {
        // SAFETY: the event is live.
        let waited = unsafe { call!(clWaitForEvents(1, &self.handle().raw())) };
        // The wait says only that the command failed. The event says why.
        waited.map_err(|error| self.progress().err().unwrap_or(error))
    }

    fn native_queue(&self) -> Option<usize> {
        self.0.last.get(CL_EVENT_COMMAND_QUEUE).ok().filter(|&queue| queue != 0)
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let EventRange { first, last } = &*self.0;
        let first = first.as_ref().unwrap_or(last);
        // Intel's CPU runtime leaves a marker's earlier times at zero.
        let or_later = |name, later| time(first, name).map(|time| if time == 0 { later } else { time });
        let ended = time(last, CL_PROFILING_COMMAND_END)?;
        let started = or_later(CL_PROFILING_COMMAND_START, ended)?;
        let submitted = or_later(CL_PROFILING_COMMAND_SUBMIT, started)?;
        Ok(Timestamps {
            queued: or_later(CL_PROFILING_COMMAND_QUEUED, submitted)?,
            submitted,
            started,
            ended,
        })
    }
}
