//! Knowing when earlier work is over, so that what it may touch can be reused or destroyed.
//!
//! Any kernel may reach any USM, so the question is about all of a context's queues. A submission costs
//! one store, and an idle queue costs nothing. The driver is asked only when something is waiting to be reused.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, Weak};

use ferrule_abi::*;
use ferrule_support::sync::rank;
use smallvec::SmallVec;

use super::device::DeviceRef;
use super::upkeep;
use crate::backend::{
    Backend, Command, Event as _, HostTask, LateError, NativeEvents, Object as _, Order, Progress,
    Queue as _, QueueOptions,
};
use crate::sync::{AtomicBool, AtomicU64, Mutex};
use crate::{Error, Result, ensure, error};

thread_local! {
    /// While this thread runs a native command: the id of its queue, and the native handle that it has been lent.
    static LENT: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// An epoch, and the markers in flight that end it.
type Probe<B> = (u64, Vec<Arc<<B as Backend>::Event>>);

/// A driver's queue, and how far its work has come.
pub struct TrackedQueue<B: Backend> {
    probe: Mutex<Option<Probe<B>>, rank::QueueProbe>,
    pub raw: B::Queue,
    pub device: DeviceRef<B>,
    pub options: QueueOptions,
    timeline: Weak<Timeline<B>>,
    this: Weak<Self>,
    /// Whether it is among the timeline's active queues. It changes only under that list's lock.
    is_active: AtomicBool,
    /// Set after each submission. This store is all that a launch pays for the tracking.
    dirty: AtomicBool,
    /// Incremented when a reader clears `dirty`. All work submitted before then belongs to this epoch.
    epoch: Mutex<u64>,
    /// The work up to this epoch is known to be complete.
    completed: AtomicU64,
    /// How many callers have the native queue, and may submit work that is never seen here. An export counts
    /// for good.
    borrowers: AtomicU64,
    late_error: LateError,
}

impl<B: Backend> TrackedQueue<B> {
    #[inline(always)]
    pub fn submit(&self, command: &Command<B>, order: Order<B>) -> Result<Option<B::Event>> {
        let Order { after, wants_event, blocking } = order;
        self.submit_once(command, order)
            .or_else(|error| self.submit_again(error, command, Order { after, wants_event, blocking }))
    }

    #[inline(always)]
    fn submit_once(&self, command: &Command<B>, order: Order<B>) -> Result<Option<B::Event>> {
        // SAFETY: the kit makes commands only of its own memory, which it retires behind this queue's work,
        // and of addresses that the C API makes the caller keep valid.
        let outcome = unsafe { self.raw.submit(command, order) };
        self.note_submission();
        outcome
    }

    /// A driver may allocate at a first launch, and the pools may be holding what it needs.
    #[cold]
    #[inline(never)]
    fn submit_again(&self, error: Error, command: &Command<B>, order: Order<B>) -> Result<Option<B::Event>> {
        if !error.is_out_of_memory() || !matches!(command, Command::Launch(_)) || !upkeep::empty_caches() {
            return Err(error);
        }
        self.submit_once(command, order)
    }

    #[inline(always)]
    pub fn note_submission(&self) {
        // The timeline clears `is_active` and then reads `dirty`, so one of the two sees the other.
        self.dirty.store(true, SeqCst);
        if !self.is_active.load(SeqCst) {
            self.activate();
        }
    }

    #[cold]
    fn activate(&self) {
        let Some(timeline) = self.timeline.upgrade() else { return };
        let mut active = timeline.active.lock();
        if !self.is_active.swap(true, SeqCst) {
            active.extend(self.this.upgrade());
        }
    }

    #[cfg(test)]
    pub fn is_active(&self) -> bool {
        self.is_active.load(SeqCst)
    }

    /// Tells it from every other queue that exists.
    pub fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Runs `command`, in which [`Self::export`] gives the native handle that its work belongs on.
    pub fn run_native(
        &self,
        order: Order<B>,
        wants_start: bool,
        command: &dyn Fn(),
    ) -> Result<NativeEvents<B>> {
        self.borrowers.fetch_add(1, Relaxed);
        self.note_submission();
        let events = self.raw.run_native(order, wants_start, &mut |handle| {
            let outer = LENT.replace((self.id(), handle));
            command();
            LENT.set(outer);
        });
        self.note_submission();
        self.borrowers.fetch_sub(1, Release);
        events
    }

    /// The epoch that covers all work so far.
    fn current_epoch(&self) -> u64 {
        let mut epoch = self.epoch.lock();
        *epoch += u64::from(self.dirty.swap(false, SeqCst));
        *epoch
    }

    /// An event for all that has been submitted so far.
    pub fn mark(&self) -> Result<B::Event> {
        let order = Order { after: &[], wants_event: true, blocking: false };
        // SAFETY: a marker touches no memory.
        let event = unsafe { self.raw.submit(&Command::Marker, order) }?;
        event.ok_or_else(missing_event)
    }

    pub fn finish(&self) -> Result {
        self.after_wait(self.drain())
    }

    /// The outcome of a caller's wait for some of its work, or else the failure of an earlier command.
    #[inline]
    pub fn after_wait(&self, outcome: Result) -> Result {
        self.late_error.take().map_or(outcome, Err)
    }

    fn drain(&self) -> Result {
        let epoch = self.current_epoch();
        self.raw.finish()?;
        self.completed.fetch_max(epoch, Release);
        Ok(())
    }

    pub fn is_in(&self, timeline: &Arc<Timeline<B>>) -> bool {
        self.timeline.as_ptr() == Arc::as_ptr(timeline)
    }

    /// The native handle.
    pub fn export(&self) -> Result<usize> {
        let (borrower, lent) = LENT.get();
        if borrower == self.id() {
            return Ok(lent);
        }
        let handle = self.raw.native()?;
        self.borrowers.fetch_add(1, Relaxed);
        self.note_submission();
        Ok(handle)
    }

    /// The current epoch, unless all work so far is known to be complete.
    fn pending_epoch(&self) -> Option<u64> {
        if self.borrowers.load(Acquire) > 0 {
            self.dirty.store(true, SeqCst);
        }
        Some(self.current_epoch()).filter(|&epoch| epoch > self.completed.load(Acquire))
    }

    /// Whether the work up to `epoch` is over. If it is not, a marker will tell later, even
    /// on a queue that is never idle. A host task must not ask the driver.
    fn has_passed(&self, epoch: u64) -> bool {
        self.completed.load(Acquire) >= epoch
            || !HostTask::is_running() && B::keeping_current(|| self.poll(epoch))
    }

    fn poll(&self, epoch: u64) -> bool {
        let mut probe = self.probe.lock();
        if let Some((marked, markers)) = &mut *probe {
            loop {
                match markers.last().map(|marker| marker.progress()) {
                    Some(Ok(Progress::Complete)) => _ = markers.pop(),
                    Some(Ok(_)) => return false,
                    Some(Err(_)) => break,
                    None => {
                        self.completed.fetch_max(*marked, Release);
                        break;
                    }
                }
            }
            *probe = None;
        }
        if self.completed.load(Acquire) < epoch {
            let now = self.current_epoch();
            if self.raw.is_idle().unwrap_or(false) {
                self.completed.fetch_max(now, Release);
            } else {
                let markers = self.raw.try_mark().ok().flatten();
                *probe = markers.map(|markers| (now, markers.into_iter().map(Arc::new).collect()));
            }
        }
        self.completed.load(Acquire) >= epoch
    }

    fn wait_for(&self, epoch: u64) -> Result {
        if self.has_passed(epoch) {
            return Ok(());
        }
        let probe = self.probe.lock().clone().filter(|(marked, _)| *marked >= epoch);
        if probe.is_none_or(|(_, markers)| markers.iter().any(|marker| marker.wait().is_err()))
            && let Err(error) = self.drain()
        {
            // The work itself may have failed, and is then over. If only the wait did, it still runs.
            if error.code() != UR_RESULT_ERROR_DEVICE_LOST && !self.raw.is_idle().unwrap_or(false) {
                return Err(error);
            }
            self.late_error.note(error);
        }
        self.completed.fetch_max(epoch, Release);
        Ok(())
    }
}

pub fn missing_event() -> Error {
    error!(UR_RESULT_ERROR_UNKNOWN, "the backend made no event for a command that needs one")
}

/// A moment in the work of some queues.
pub struct Fence<B: Backend>(SmallVec<[(Weak<TrackedQueue<B>>, u64); 2]>);

impl<B: Backend> Fence<B> {
    /// The present moment of one queue.
    pub fn of(tracked: &Arc<TrackedQueue<B>>) -> Self {
        Self(tracked.pending_epoch().map(|epoch| (Arc::downgrade(tracked), epoch)).into_iter().collect())
    }

    /// Whether no work at all was pending.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_passed(&self) -> bool {
        self.queues().all(|(tracked, epoch)| tracked.has_passed(epoch))
    }

    /// After an error, the work may still be running.
    pub fn wait(&self) -> Result {
        ensure!(
            self.is_empty() || !HostTask::is_running(),
            UR_RESULT_ERROR_INVALID_OPERATION,
            "a host task cannot wait for the work of its own context"
        );
        B::keeping_current(|| self.queues().try_for_each(|(tracked, epoch)| tracked.wait_for(epoch)))
    }

    /// Whether all the pending work is that of `tracked`.
    pub fn is_only_on(&self, tracked: &TrackedQueue<B>) -> bool {
        self.0
            .iter()
            .all(|(pending, _)| pending.strong_count() == 0 || std::ptr::eq(pending.as_ptr(), tracked))
    }

    /// A queue that is gone has finished.
    fn queues(&self) -> impl Iterator<Item = (Arc<TrackedQueue<B>>, u64)> {
        self.0.iter().filter_map(|(tracked, epoch)| Some((tracked.upgrade()?, *epoch)))
    }
}

/// A context's queues, and the driver objects that wait for them before they are destroyed.
pub struct Timeline<B: Backend> {
    /// The queues that may have work. One that is found idle leaves the list until its next submission.
    active: Mutex<Vec<Arc<TrackedQueue<B>>>, rank::Queues>,
    retired: Mutex<VecDeque<Retired<B>>, rank::Retired>,
    collecting: Mutex<(), rank::Collection>,
}

type Retired<B> = (Fence<B>, Box<dyn Send>);

impl<B: Backend> Default for Timeline<B> {
    fn default() -> Self {
        Self { active: Mutex::default(), retired: Mutex::default(), collecting: Mutex::default() }
    }
}

impl<B: Backend> Timeline<B> {
    pub fn open(
        self: &Arc<Self>,
        mut raw: B::Queue,
        device: DeviceRef<B>,
        options: QueueOptions,
    ) -> Arc<TrackedQueue<B>> {
        let late_error = LateError::default();
        raw.report_late_errors_to(late_error.clone());
        Arc::new_cyclic(|this| TrackedQueue {
            this: this.clone(),
            is_active: AtomicBool::new(false),
            probe: Mutex::new(None),
            raw,
            device,
            options,
            timeline: Arc::downgrade(self),
            dirty: AtomicBool::new(false),
            epoch: Mutex::new(0),
            completed: AtomicU64::new(0),
            borrowers: AtomicU64::new(0),
            late_error,
        })
    }

    /// Waits for the queue's work, and forgets it.
    pub fn close(&self, tracked: &Arc<TrackedQueue<B>>) {
        // Nobody is left to hear of a failure, but a wait that failed deserves a second try.
        if tracked.pending_epoch().is_some() && tracked.drain().is_err() {
            _ = tracked.drain();
        }
        let mut active = self.active.lock();
        if let Some(index) = active.iter().rposition(|open| Arc::ptr_eq(open, tracked)) {
            active.swap_remove(index);
        }
    }

    /// Closes every queue and destroys everything that was retired.
    pub fn close_all(&self) {
        let queues = self.active.lock().clone();
        queues.iter().for_each(|tracked| self.close(tracked));
        self.retired.lock().clear();
    }

    pub fn now(&self) -> Fence<B> {
        let mut pending = SmallVec::new();
        self.active.lock().retain(|tracked| {
            let epoch = tracked.pending_epoch().or_else(|| {
                tracked.is_active.store(false, SeqCst);
                tracked.pending_epoch().inspect(|_| tracked.is_active.store(true, SeqCst))
            });
            pending.extend(epoch.map(|epoch| (Arc::downgrade(tracked), epoch)));
            epoch.is_some()
        });
        Fence(pending)
    }

    /// Destroys the retired objects whose work is over. They go in order, so parents outlive children.
    pub fn collect(&self) {
        // A driver waits for the device before it destroys, and so for a host task that is running.
        if HostTask::is_running() {
            return;
        }
        // Destroying can take long, and is no reason for another thread to wait.
        let Some(_collecting) = self.collecting.try_lock() else { return };
        let next = || self.retired.lock().pop_front_if(|(fence, _)| fence.has_passed());
        while let Some((_, object)) = next() {
            B::keeping_current(|| drop(object));
        }
    }

    fn retire(&self, object: Box<dyn Send>) {
        let fence = self.now();
        self.retired.lock().push_back((fence, object));
        self.collect();
    }
}

/// An object that, once dropped, lives on until the work submitted before then is over.
pub struct Retiring<B: Backend, T: Send + 'static> {
    object: Option<Box<T>>,
    timeline: Arc<Timeline<B>>,
}

impl<B: Backend, T: Send> Retiring<B, T> {
    pub fn new(object: T, timeline: &Arc<Timeline<B>>) -> Self {
        Self { object: Some(Box::new(object)), timeline: timeline.clone() }
    }
}

impl<B: Backend, T: Send> Deref for Retiring<B, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.object.as_deref().expect("taken only by the drop")
    }
}

impl<B: Backend, T: Send> Drop for Retiring<B, T> {
    fn drop(&mut self) {
        if let Some(object) = self.object.take() {
            self.timeline.retire(object);
        }
    }
}
