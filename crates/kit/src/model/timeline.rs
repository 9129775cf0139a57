//! Knowing when earlier work is over, so that what it may touch can be reused or destroyed.
//!
//! Any kernel may reach any USM, so the question is about all of a context's queues. A submission costs
//! one store. The driver is asked only when something is waiting to be reused.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicBool, AtomicU64, Mutex};
use crate::prelude::*;

/// A driver's queue, with a count of how far its work has come.
pub struct Track<B: Backend> {
    /// A marker in flight, and the count that it stands for.
    probe: Mutex<Option<(u64, B::Event)>>,
    pub raw: B::Queue,
    pub device: DeviceRef<B>,
    pub options: QueueOptions,
    timeline: Weak<Timeline<B>>,
    /// Set after the driver has new work. A plain store is all that a submission pays.
    has_news: AtomicBool,
    /// Goes up by one for whoever finds news, so a count stands for work that can be waited for.
    count: Mutex<u64>,
    /// The work up to this count is known to be complete.
    settled: AtomicU64,
    /// The caller has the native queue, and may submit work that is never counted.
    exported: AtomicBool,
    /// A failure that the driver told to one of the kit's own waits, and may not tell again.
    unreported: Mutex<Option<Error>>,
}

impl<B: Backend> Track<B> {
    #[inline(always)]
    pub fn submit(&self, command: &Command<B>, order: Order<B>) -> Result<Option<B::Event>> {
        let Order { after, wants_event, blocking } = order;
        let outcome = self.raw.submit(command, order);
        self.note_submission();
        outcome.or_else(|error| self.submit_again(error, command, Order { after, wants_event, blocking }))
    }

    /// A driver may allocate at a first launch, and the pools may be holding what it needs.
    #[cold]
    #[inline(never)]
    fn submit_again(&self, error: Error, command: &Command<B>, order: Order<B>) -> Result<Option<B::Event>> {
        if !error.is_out_of_memory()
            || !matches!(command, Command::Launch(_))
            || !Adapter::<B>::get().empty_caches()
        {
            return Err(error);
        }
        let outcome = self.raw.submit(command, order);
        self.note_submission();
        outcome
    }

    #[inline(always)]
    pub fn note_submission(&self) {
        self.has_news.store(true, Release);
    }

    /// The count that stands for all work so far.
    fn count(&self) -> u64 {
        let mut count = self.count.lock();
        *count += u64::from(self.has_news.swap(false, Acquire));
        *count
    }

    /// An event for all that has been submitted so far.
    pub fn mark(&self) -> Result<B::Event> {
        let event =
            self.raw.submit(&Command::Marker, Order { after: &[], wants_event: true, blocking: false })?;
        event.ok_or_else(missing_event)
    }

    pub fn finish(&self) -> Result {
        let outcome = self.drain();
        self.unreported.lock().take().map_or(outcome, Err)
    }

    fn drain(&self) -> Result {
        let ticket = self.count();
        self.raw.finish()?;
        self.settled.fetch_max(ticket, Release);
        Ok(())
    }

    pub fn is_in(&self, context: &Context<B>) -> bool {
        self.timeline.as_ptr() == Arc::as_ptr(&context.timeline)
    }

    /// The native handle.
    pub fn export(&self) -> Result<usize> {
        self.raw.native().inspect(|_| self.exported.store(true, Relaxed))
    }

    /// The count, unless all work so far is known to be complete.
    fn ticket(&self) -> Option<u64> {
        if self.exported.load(Relaxed) {
            self.note_submission();
        }
        Some(self.count()).filter(|&ticket| ticket > self.settled.load(Acquire))
    }

    /// Whether the work up to `ticket` is over. If it is not, a marker will tell later, even
    /// on a queue that is never idle.
    fn has_passed(&self, ticket: u64) -> bool {
        self.settled.load(Acquire) >= ticket || B::keeping_current(|| self.poll(ticket))
    }

    fn poll(&self, ticket: u64) -> bool {
        // Whoever holds the lock is already asking, or waiting.
        let Some(mut probe) = self.probe.try_lock() else { return false };
        if let Some((count, marker)) = &*probe {
            match marker.progress() {
                Ok(Progress::Complete) => _ = self.settled.fetch_max(*count, Release),
                Ok(_) => return false,
                Err(_) => {}
            }
            *probe = None;
        }
        if self.settled.load(Acquire) < ticket {
            let now = self.count();
            if self.raw.is_idle().unwrap_or(false) {
                self.settled.fetch_max(now, Release);
            } else {
                *probe = self.raw.try_mark().ok().flatten().map(|marker| (now, marker));
            }
        }
        self.settled.load(Acquire) >= ticket
    }

    fn wait_for(&self, ticket: u64) -> Result {
        if self.has_passed(ticket) {
            return Ok(());
        }
        let probe = self.probe.lock();
        let marker = probe.as_ref().filter(|(count, _)| *count >= ticket);
        if marker.is_none_or(|(_, marker)| marker.wait().is_err())
            && let Err(error) = self.drain()
        {
            // The work itself may have failed, and is then over. If only the wait did, it still runs.
            if error.code() != UR_RESULT_ERROR_DEVICE_LOST && !self.raw.is_idle().unwrap_or(false) {
                return Err(error);
            }
            *self.unreported.lock() = Some(error);
        }
        self.settled.fetch_max(ticket, Release);
        Ok(())
    }
}

pub fn missing_event() -> Error {
    error!(UR_RESULT_ERROR_UNKNOWN, "the backend made no event for a command that needs one")
}

/// A moment in the work of all of a context's queues.
pub struct Fence<B: Backend>(SmallVec<[(Weak<Track<B>>, u64); 2]>);

impl<B: Backend> Fence<B> {
    /// Whether no work at all was pending.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_passed(&self) -> bool {
        self.tracks().all(|(track, ticket)| track.has_passed(ticket))
    }

    /// After an error, the work may still be running.
    pub fn wait(&self) -> Result {
        ensure!(
            self.is_empty() || !HostTask::is_running(),
            UR_RESULT_ERROR_INVALID_OPERATION,
            "a host task cannot wait for the work of its own context"
        );
        B::keeping_current(|| self.tracks().try_for_each(|(track, ticket)| track.wait_for(ticket)))
    }

    /// Whether all the pending work is that of `track`.
    pub fn is_only_on(&self, track: &Arc<Track<B>>) -> bool {
        self.tracks().all(|(pending, _)| Arc::ptr_eq(&pending, track))
    }

    /// A track that is gone has finished.
    fn tracks(&self) -> impl Iterator<Item = (Arc<Track<B>>, u64)> {
        self.0.iter().filter_map(|(track, ticket)| Some((track.upgrade()?, *ticket)))
    }
}

/// A context's queues, and the driver objects that wait for them before they are destroyed.
pub struct Timeline<B: Backend> {
    tracks: Mutex<Vec<Arc<Track<B>>>>,
    retired: Mutex<VecDeque<Retired<B>>>,
    collecting: Mutex<()>,
}

type Retired<B> = (Fence<B>, Box<dyn Send>);

impl<B: Backend> Default for Timeline<B> {
    fn default() -> Self {
        Self { tracks: Mutex::default(), retired: Mutex::default(), collecting: Mutex::default() }
    }
}

impl<B: Backend> Timeline<B> {
    pub fn open(
        self: &Arc<Self>,
        raw: B::Queue,
        device: DeviceRef<B>,
        options: QueueOptions,
    ) -> Arc<Track<B>> {
        let track = Arc::new(Track {
            probe: Mutex::new(None),
            raw,
            device,
            options,
            timeline: Arc::downgrade(self),
            has_news: AtomicBool::new(false),
            count: Mutex::new(0),
            settled: AtomicU64::new(0),
            exported: AtomicBool::new(false),
            unreported: Mutex::new(None),
        });
        self.tracks.lock().push(track.clone());
        track
    }

    /// Waits for the track's work, and forgets it.
    pub fn close(&self, track: &Arc<Track<B>>) {
        // Nobody is left to hear of a failure, but a wait that failed deserves a second try.
        if track.ticket().is_some() && track.drain().is_err() {
            _ = track.drain();
        }
        self.tracks.lock().retain(|open| !Arc::ptr_eq(open, track));
    }

    /// Closes every track and destroys everything that was retired.
    pub fn close_all(&self) {
        let tracks = self.tracks.lock().clone();
        tracks.iter().for_each(|track| self.close(track));
        self.retired.lock().clear();
    }

    pub fn now(&self) -> Fence<B> {
        let tracks = self.tracks.lock();
        Fence(
            tracks
                .iter()
                .filter_map(|track| Some((track.ticket()?, track)))
                .map(|(ticket, track)| (Arc::downgrade(track), ticket))
                .collect(),
        )
    }

    /// Destroys the retired objects whose work is over. They go in order, so parents outlive children.
    pub fn collect(&self) {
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
    pub fn new(object: T, context: &Context<B>) -> Self {
        Self { object: Some(Box::new(object)), timeline: context.timeline.clone() }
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
