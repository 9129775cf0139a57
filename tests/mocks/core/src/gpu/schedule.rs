//! Runs queued work as late, and in as awkward an order, as its dependencies allow.
//!
//! Nothing starts until the host waits or a delay has passed. Then the *newest* ready work goes first,
//! so a reader that lacks a dependency overtakes its writer. Work runs one piece at a time, but a piece
//! that takes long lets another start beside it, as streams do on a GPU.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::{Call, Error, Gpu, Result};
use crate::Knobs;

/// How long one piece of work keeps the device to itself.
const TURN: Duration = Duration::from_millis(5);
/// After this many pieces, the oldest goes first, so that a busy stream starves no other.
const FAIRNESS: u64 = 256;
/// A caller that is this far ahead is held back, as by a full launch queue.
const BACKLOG: usize = 2048;
const POLLS: u64 = 8;

thread_local! {
    static DEVICE_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn on_device_thread() -> bool {
    DEVICE_THREAD.get()
}

#[derive(Clone)]
pub(super) enum Work {
    Nothing,
    /// A copy, a fill or a kernel. It gets the number of its device.
    OnDevice(Arc<DeviceWork>),
    Host(extern "C" fn(usize), usize),
    Stamp(Arc<OnceLock<Duration>>),
}

type DeviceWork = dyn Fn(&mut Call, usize) -> Result + Send + Sync;

impl Work {
    pub fn on_device(work: impl Fn(&mut Call, usize) -> Result + Send + Sync + 'static) -> Self {
        Self::OnDevice(Arc::new(work))
    }
}

struct Piece {
    device: usize,
    work: Work,
    queued: Instant,
    unmet: usize,
    dependents: Vec<u64>,
}

/// Pieces are numbered from 1 in the order queued. One that is not here has finished.
#[derive(Default)]
pub(super) struct Schedule {
    pieces: BTreeMap<u64, Piece>,
    ready: BTreeSet<u64>,
    running: BTreeMap<u64, Instant>,
    /// The pieces that threads wait for, once for each thread.
    awaited: Vec<u64>,
    last: u64,
    started: u64,
    polls: u64,
    delay: Duration,
    stamped: BTreeSet<usize>,
    /// Workers that sleep until they are woken, and workers that will look again by themselves.
    idle: usize,
    watching: usize,
}

enum Next {
    Run(u64),
    NotBefore(Instant),
    Nothing,
}

impl Schedule {
    pub fn new(knobs: Knobs) -> Self {
        Self { delay: Duration::from_millis(knobs.get("DELAY").unwrap_or(3)), ..Self::default() }
    }

    pub fn is_done(&self, id: u64) -> bool {
        !self.pieces.contains_key(&id)
    }

    fn next(&self) -> Next {
        let (Some(&oldest), Some(&newest)) = (self.ready.first(), self.ready.last()) else {
            return Next::Nothing;
        };
        let turn_ends = self.running.values().max().map(|&start| start + TURN);
        let due = self.awaited.is_empty().then(|| self.pieces[&oldest].queued + self.delay);
        match turn_ends.max(due) {
            Some(time) if time > Instant::now() => Next::NotBefore(time),
            _ => Next::Run(if self.started % FAIRNESS == FAIRNESS - 1 { oldest } else { newest }),
        }
    }

    /// Whether a thread was waiting for it.
    fn finish(&mut self, id: u64) -> bool {
        self.running.remove(&id);
        for dependent in self.pieces.remove(&id).expect("it was running").dependents {
            let piece = self.pieces.get_mut(&dependent).expect("it waits");
            piece.unmet -= 1;
            if piece.unmet == 0 {
                self.ready.insert(dependent);
            }
        }
        let waiters = self.awaited.len();
        self.awaited.retain(|&awaited| awaited != id);
        self.awaited.len() < waiters
    }
}

impl Call {
    pub(super) fn schedule(&mut self, device: usize, work: Work, after: &[u64]) -> u64 {
        let schedule = &mut self.schedule;
        schedule.last += 1;
        schedule.polls = 0;
        let id = schedule.last;
        let mut unmet = 0;
        for earlier in after {
            if let Some(piece) = schedule.pieces.get_mut(earlier) {
                piece.dependents.push(id);
                unmet += 1;
            }
        }
        schedule
            .pieces
            .insert(id, Piece { device, work, queued: Instant::now(), unmet, dependents: Vec::new() });
        if unmet == 0 {
            schedule.ready.insert(id);
            self.keep_watch();
        }
        id
    }

    pub(super) fn wait(&mut self, id: u64) {
        if !self.schedule.is_done(id) {
            self.schedule.awaited.push(id);
            self.gpu.work_queued.notify_one();
        }
        while !self.schedule.is_done(id) {
            self.gpu.work_done.wait(&mut self.state);
        }
    }

    /// A caller that keeps asking, and queues nothing in between, is waiting.
    pub(super) fn poll(&mut self, id: u64) -> Result {
        if self.schedule.is_done(id) {
            return Ok(());
        }
        self.schedule.polls += 1;
        if self.schedule.polls >= POLLS && !self.schedule.awaited.contains(&id) {
            self.schedule.awaited.push(id);
            self.gpu.work_queued.notify_one();
        }
        // A spinning caller must not keep the device from the lock or from the processor.
        MutexGuard::unlocked(&mut self.state, std::thread::yield_now);
        Err(Error::NOT_READY)
    }

    /// Waits for all that is queued on the device.
    pub(super) fn drain(&mut self, device: usize) {
        let pieces = self.schedule.pieces.iter().rev();
        let ids: Vec<u64> = pieces.filter(|(_, piece)| piece.device == device).map(|(id, _)| *id).collect();
        ids.into_iter().for_each(|id| self.wait(id));
    }

    /// Lets the device catch up, unless it is stuck behind something that the caller must release.
    pub(super) fn limit_backlog(&mut self) {
        let mut started = None;
        while self.schedule.pieces.len() >= BACKLOG
            && (started.is_some() || self.schedule.last.is_multiple_of(64))
            && (self.schedule.running.is_empty() || started != Some(self.schedule.started))
        {
            started = Some(self.schedule.started);
            self.gpu.work_done.wait_for(&mut self.state, Duration::from_millis(1));
        }
    }

    pub(super) fn hide_device_memory(&mut self) {
        if self.schedule.running.is_empty() {
            self.memory.arena.close();
        }
    }

    /// Sees to it that some worker will come for the work that is ready.
    fn keep_watch(&mut self) {
        if self.schedule.watching > 0 || self.schedule.ready.is_empty() {
            return;
        }
        if self.schedule.idle == 0 {
            let gpu = self.gpu;
            self.schedule.idle += 1;
            std::thread::spawn(move || gpu.serve());
        }
        self.gpu.work_queued.notify_one();
    }

    fn run(&mut self, id: u64) {
        self.schedule.ready.remove(&id);
        self.schedule.running.insert(id, Instant::now());
        self.schedule.started += 1;
        self.keep_watch();
        let piece = &self.schedule.pieces[&id];
        let (device, work) = (piece.device, piece.work.clone());
        if self.healthy(device).is_ok()
            && let Err(error) = self.perform(device, &work)
        {
            self.devices[device].fault = Some(error);
        }
        if self.schedule.finish(id) {
            self.gpu.work_done.notify_all();
        }
    }

    fn perform(&mut self, device: usize, work: &Work) -> Result {
        let gpu = self.gpu;
        match work {
            Work::Nothing => {}
            Work::Stamp(time) => _ = time.set(self.clock(device)),
            Work::Host(function, data) => MutexGuard::unlocked(&mut self.state, || {
                let _alone = gpu.host_thread.lock();
                function(*data);
            }),
            Work::OnDevice(work) => work(self, device)?,
        }
        Ok(())
    }

    /// Only differences of this clock can be seen, so `CLOCK_OFFSET` passes after a device's first stamp.
    fn clock(&mut self, device: usize) -> Duration {
        let first = self.schedule.stamped.insert(device);
        self.ledger.clock() - if first { self.ledger.clock_offset() } else { Duration::ZERO }
    }

    pub(super) fn on_device_memory<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.memory.arena.open();
        MutexGuard::unlocked(&mut self.state, work)
    }
}

impl Gpu {
    fn serve(&'static self) {
        DEVICE_THREAD.set(true);
        super::set_up_thread();
        let mut call = self.lock("queued work");
        call.schedule.idle -= 1;
        loop {
            match call.schedule.next() {
                Next::Run(id) => call.run(id),
                Next::NotBefore(time) => {
                    call.hide_device_memory();
                    call.schedule.watching += 1;
                    self.work_queued.wait_until(&mut call.state, time);
                    call.schedule.watching -= 1;
                }
                Next::Nothing => {
                    call.hide_device_memory();
                    call.schedule.idle += 1;
                    self.work_queued.wait(&mut call.state);
                    call.schedule.idle -= 1;
                }
            }
        }
    }
}
