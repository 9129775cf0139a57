//! Host code in queue order: a marker's callback starts it, and a user event holds back what follows.

use std::sync::Arc;

use ferrule_kit::backend::HostTask;

use crate::event::{self, Event};
use crate::prelude::*;
use crate::queue::{Queue, marker};

struct Pending {
    task: HostTask,
    done: Handle,
}

impl Pending {
    fn run(&self) {
        self.task.run();
        self.settle(CL_COMPLETE);
    }

    fn settle(&self, status: cl_int) {
        // Nobody is there to take an error, and the queue would wait for ever, so try twice.
        let set = || event::set_status(&self.done, status);
        if let Err(error) = set().or_else(|_| set()) {
            ferrule_kit::log(ferrule_kit::support::log::Level::Error, error);
        }
    }
}

pub fn enqueue(queue: &Queue, after: &[cl_event], task: HostTask) -> Result<Event> {
    let ready = marker(&queue.handle, after)?;
    let pending = Arc::new(Pending { task, done: event::user_event(&queue.context)? });
    let finished = marker(&queue.handle, &[pending.done.raw()])?;
    let data = Arc::into_raw(pending.clone()).cast_mut();
    // SAFETY: the event is live, and `start` takes over the reference in `data`.
    let set = unsafe { call!(clSetEventCallback(ready.raw(), CL_COMPLETE, Some(start), data.cast())) };
    if let Err(error) = set {
        // SAFETY: there will be no callback to take the reference.
        unsafe { Arc::decrement_strong_count(data) };
        pending.settle(CL_COMPLETE);
        return Err(error);
    }
    Ok(Event::spanning(Some(ready), finished))
}

/// A task may take long, so it gets a thread of its own and leaves the driver's to other queues.
unsafe extern "C" fn start(_ready: cl_event, status: cl_int, data: *mut c_void) {
    // SAFETY: `enqueue` made this reference, and the driver calls back once.
    let pending = unsafe { Arc::from_raw(data.cast::<Pending>().cast_const()) };
    if status < 0 {
        return pending.settle(status);
    }
    let moved = pending.clone();
    if std::thread::Builder::new().name("ferrule-task".into()).spawn(move || moved.run()).is_err() {
        pending.run();
    }
}
