//! Events.

use ferrule_abi::*;

use super::queue::import_queue;
use crate::backend::{Backend, Context as _, Event as _, Object as _, Progress};
use crate::boundary::{Awaited, EventCallback, IsOwned, QueueImport, Reply, note_error};
use crate::model::{Context, Event, EventParent, Flags, Handle, Out, PendingCallback, Ref, Work};
use crate::{Result, ensure, error};

#[inline]
pub fn urEventRetain<B: Backend>(event: &Handle<Event<B>>) -> Result {
    event.retain()
}

#[inline]
pub fn urEventRelease<B: Backend>(event: Ref<Event<B>>) -> Result {
    Event::release(event);
    Ok(())
}

/// Waits for all of them, even after one has failed.
pub fn urEventWait<B: Backend>(Awaited(events): Awaited<B>) -> Result {
    let mut outcome = Ok(());
    for event in events {
        outcome = outcome.and(event.wait());
        event.context().callbacks.deliver();
        event.context().heap.after_wait();
    }
    outcome
}

pub fn urEventGetInfo<B: Backend>(event: &Handle<Event<B>>, query: ur_event_info_t, reply: Reply) -> Result {
    match query {
        UR_EVENT_INFO_COMMAND_QUEUE => reply.optional_handle(event.queue()),
        UR_EVENT_INFO_CONTEXT => reply.value(event.context().as_raw()),
        UR_EVENT_INFO_COMMAND_TYPE => reply.value(event.command),
        UR_EVENT_INFO_COMMAND_EXECUTION_STATUS => {
            reply.value(match event.work.progress().inspect_err(note_error) {
                Ok(Progress::Submitted) => UR_EVENT_STATUS_SUBMITTED,
                Ok(Progress::Running) => UR_EVENT_STATUS_RUNNING,
                Ok(Progress::Complete) => UR_EVENT_STATUS_COMPLETE,
                Err(_) => UR_EVENT_STATUS_ERROR,
            })
        }
        UR_EVENT_INFO_REFERENCE_COUNT => reply.value(event.reference_count()),
        _ => reply.unsupported(query),
    }
}

pub fn urEventGetProfilingInfo<B: Backend>(
    event: &Handle<Event<B>>,
    query: ur_profiling_info_t,
    reply: Reply,
) -> Result {
    // A recorded timestamp is one moment, not a stretch of work.
    let query = match (event.command, query) {
        (UR_COMMAND_TIMESTAMP_RECORDING_EXP, UR_PROFILING_INFO_COMMAND_QUEUED) => {
            UR_PROFILING_INFO_COMMAND_SUBMIT
        }
        (UR_COMMAND_TIMESTAMP_RECORDING_EXP, UR_PROFILING_INFO_COMMAND_START) => {
            UR_PROFILING_INFO_COMMAND_END
        }
        _ => query,
    };
    // Unlike other queries, this one calls a size of zero an invalid value.
    ensure!(!reply.has_empty_buffer(), UR_RESULT_ERROR_INVALID_VALUE, "propSize is zero");
    reply.value(event.timestamp(query)?)
}

pub fn urEventGetNativeHandle<B: Backend>(event: &Handle<Event<B>>, out: Out<ur_native_handle_t>) -> Result {
    let never_run = || Err(error!(UR_RESULT_ERROR_INVALID_EVENT, "the event's command has never run"));
    out.set(event.work.with_end(B::Event::native).unwrap_or_else(never_run)?)
}

pub fn urEventCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    context: &Handle<Context<B>>,
    owned: IsOwned,
    out: Out<ur_event_handle_t>,
) -> Result {
    // SAFETY: the C API requires a valid native handle.
    let raw = unsafe { context.raw.import_event(owned.of(native)) }?;
    let borrowed = QueueImport { owned: IsOwned(false), flags: Flags(0), immediate: true };
    let parent = match raw.native_queue() {
        Some(queue) => EventParent::Queue(import_queue(queue, context, None, borrowed)?),
        None => EventParent::Context(context.share()),
    };
    out.set(Handle::new(Event { work: Work::Own(raw), command: UR_COMMAND_EVENTS_WAIT, parent }).into_raw())
}

pub fn urEventSetCallback<B: Backend>(
    event: &Handle<Event<B>>,
    state: ur_execution_info_t,
    callback: EventCallback,
) -> Result {
    ensure!(
        state != UR_EXECUTION_INFO_QUEUED,
        UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION,
        "an event is queued from the start"
    );
    event.context().callbacks.add(Box::new(Pending { event: event.share(), state, callback }))
}

struct Pending<B: Backend> {
    event: Ref<Event<B>>,
    state: ur_execution_info_t,
    callback: EventCallback,
}

impl<B: Backend> PendingCallback for Pending<B> {
    /// Work that failed will get no further, so that makes every callback due.
    fn is_due(&self) -> bool {
        let needed = match self.state {
            UR_EXECUTION_INFO_SUBMITTED => Progress::Submitted,
            UR_EXECUTION_INFO_RUNNING => Progress::Running,
            _ => Progress::Complete,
        };
        self.event.work.progress().unwrap_or(Progress::Complete) >= needed
    }

    fn run(self: Box<Self>) {
        self.callback.call(&self.event, self.state);
    }
}
