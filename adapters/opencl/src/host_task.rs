//! Host code in queue order: a marker's callback starts it, and a user event holds back what follows.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule_kit::Result;
use ferrule_kit::backend::HostTask;
use opencl_sys::*;

use crate::context_state::ContextState;
use crate::driver::call;
use crate::enqueue::marker;
use crate::event::{self, Event};
use crate::handle::Handle;

struct PendingTask {
    task: HostTask,
    done: Handle,
}

impl PendingTask {
    fn run(&self) {
        self.task.run();
        self.finish(CL_COMPLETE);
    }

    fn finish(&self, status: cl_int) {
        // No caller can take an error here, and the queue would wait for ever, so this tries twice.
        let set = || event::set_status(&self.done, status);
        if let Err(error) = set().or_else(|_| set()) {
            ferrule_kit::log(ferrule_kit::support::log::Level::Error, error);
        }
    }
}

pub fn enqueue(context: &ContextState, queue: &Handle, after: &[&Handle], task: HostTask) -> Result<Event> {
    let ready = marker(queue, after)?;
    let pending = Arc::new(PendingTask { task, done: event::user_event(context)? });
    let finished = marker(queue, &[&pending.done])?;
    let data = Arc::into_raw(pending.clone()).cast_mut();
    // SAFETY: the event is live, and `start` takes over the reference in `data`.
    let set = unsafe { call!(clSetEventCallback(ready.raw(), CL_COMPLETE, Some(start), data.cast())) };
    if let Err(error) = set {
        // SAFETY: there will be no callback to take the reference.
        unsafe { Arc::decrement_strong_count(data) };
        pending.finish(CL_COMPLETE);
        return Err(error);
    }
    Ok(Event::spanning(Some(ready), finished))
}

/// A task may take long, so it gets a thread of its own and leaves the driver's to other queues.
///
/// # Safety
/// `data` must be a reference from `Arc::into_raw`, which this takes over.
unsafe extern "C" fn start(_ready: cl_event, status: cl_int, data: *mut c_void) {
    // SAFETY: `enqueue` made this reference, and the driver calls back once.
    let pending = unsafe { Arc::from_raw(data.cast::<PendingTask>().cast_const()) };
    if status < 0 {
        return pending.finish(status);
    }
    let moved = pending.clone();
    if std::thread::Builder::new().name("ferrule-task".into()).spawn(move || moved.run()).is_err() {
        pending.run();
    }
}
