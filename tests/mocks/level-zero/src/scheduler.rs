//! Runs each command as late as it may, which is when something waits for it or after a short delay.
//!
//! That way a command that lacks a dependency runs before the work that it should have waited for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use level_zero_sys::*;
use parking_lot::{Condvar, MutexGuard};

use crate::config::{CONFIG, ticks};
use crate::{DRIVER, Driver, LEDGER};

/// Notified when work is added, wanted or finished.
pub static PROGRESS: Condvar = Condvar::new();

const DELAY: Duration = Duration::from_millis(3);
const IDLE: Duration = Duration::from_millis(100);

pub type Work = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

pub struct Command {
    /// A barrier has none.
    pub work: Option<Work>,
    pub waits: Vec<ze_event_handle_t>,
    pub signal: Option<ze_event_handle_t>,
    /// The handles and addresses that must stay valid, besides the events.
    pub touches: Vec<usize>,
}

impl Command {
    pub fn is_barrier(&self) -> bool {
        self.work.is_none()
    }

    pub fn uses(&self) -> impl Iterator<Item = usize> {
        self.waits.iter().chain(&self.signal).map(|event| event.0).chain(self.touches.iter().copied())
    }
}

/// The unfinished commands of an immediate list or a command queue.
#[derive(Default)]
pub struct Pending {
    waiting: VecDeque<Queued>,
    running: bool,
    has_thread: bool,
    /// The number of the newest command, and of the newest that something waits for.
    newest: u64,
    wanted: u64,
}

struct Queued {
    command: Arc<Command>,
    number: u64,
    due: Instant,
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && !self.running
    }

    pub fn start_until(&mut self, number: u64) {
        if self.wanted < number.min(self.newest) {
            self.wanted = number.min(self.newest);
            PROGRESS.notify_all();
        }
    }
}

impl Driver {
    pub fn enqueue(&mut self, list: ze_command_list_handle_t, command: Arc<Command>) {
        for key in command.uses() {
            *self.in_use.entry(key).or_default() += 1;
        }
        let Ok(target) = self.lists.get_mut(list) else { return };
        let (has_counter, pending) = (target.in_order && target.is_immediate(), &mut target.pending);
        pending.newest += 1;
        if let Some(Ok(event)) = command.signal.map(|event| self.events.get_mut(event)) {
            (event.source, event.is_counter_based) = (Some((list, pending.newest)), has_counter);
        }
        pending.waiting.push_back(Queued { command, number: pending.newest, due: Instant::now() + DELAY });
        if !std::mem::replace(&mut pending.has_thread, true) {
            std::thread::spawn(move || serve(list));
        } else if pending.waiting.len() == 1 {
            PROGRESS.notify_all();
        }
    }

    pub fn start_for(&mut self, event: ze_event_handle_t) {
        if let Ok(Some((list, number))) = self.events.get(event).map(|event| event.source)
            && let Ok(list) = self.lists.get_mut(list)
        {
            list.pending.start_until(number);
        }
    }

    /// Drops all work that has not started. Its events are never signalled.
    pub fn lose(&mut self) {
        self.lost = true;
        self.in_use.clear();
        self.lists.objects.values_mut().for_each(|(_, list)| list.pending.waiting.clear());
        PROGRESS.notify_all();
    }

    /// The command to run now, or else when to look again.
    fn next_command(&mut self, handle: ze_command_list_handle_t) -> Result<Arc<Command>, Instant> {
        let now = Instant::now();
        let list = self.lists.get(handle).map_err(|_| now)?;
        let waiting = &list.pending.waiting;
        let first = waiting.front().ok_or(now + IDLE)?;
        if first.number > list.pending.wanted && now < first.due {
            return Err(first.due);
        }
        // Without the in-order flag, the commands between two barriers run backwards.
        let unordered =
            waiting.iter().take_while(|queued| !list.in_order && !queued.command.is_barrier()).count();
        let is_pending =
            |event: &ze_event_handle_t| self.events.get(*event).is_ok_and(|event| !event.is_complete());
        match (0..unordered.max(1)).rfind(|&index| !waiting[index].command.waits.iter().any(is_pending)) {
            Some(index) => {
                let pending = &mut self.lists.get_mut(handle).map_err(|_| now)?.pending;
                pending.running = true;
                Ok(pending.waiting.remove(index).expect("the index is in the pending").command)
            }
            None => {
                first.command.waits.clone().into_iter().for_each(|event| self.start_for(event));
                Err(now + IDLE)
            }
        }
    }

    fn finish(
        &mut self,
        list: ze_command_list_handle_t,
        command: &Command,
        times: ze_kernel_timestamp_data_t,
    ) {
        for key in command.uses() {
            if self.in_use.get_mut(&key).is_some_and(|count| std::mem::replace(count, *count - 1) == 1) {
                self.in_use.remove(&key);
            }
        }
        if let Some(Ok(event)) = command.signal.map(|event| self.events.get_mut(event)) {
            (event.signalled, event.source, event.times) = (true, None, times);
        }
        if let Ok(list) = self.lists.get_mut(list) {
            list.pending.running = false;
        }
        PROGRESS.notify_all();
    }
}

/// A device that was reset touches no memory. A command cannot be cut short here, so a loss shows after it.
pub fn await_reset(driver: &mut MutexGuard<Driver>) {
    while driver.lost && driver.lists.objects.values().any(|(_, list)| list.pending.running) {
        PROGRESS.wait(driver);
    }
}

/// A list's thread, which ends when the list has been idle for a while.
fn serve(list: ze_command_list_handle_t) {
    let mut driver = DRIVER.lock();
    while driver.lists.get(list).is_ok() {
        match driver.next_command(list) {
            Ok(command) => {
                let kernelStart = ticks(CONFIG.kernel_timestamp_bits);
                if let Some(work) = &command.work
                    && let Err(error) = MutexGuard::unlocked(&mut driver, work)
                {
                    LEDGER.violation(format_args!("a command failed: {error}"));
                    driver.lose();
                }
                let kernelEnd = ticks(CONFIG.kernel_timestamp_bits);
                driver.finish(list, &command, ze_kernel_timestamp_data_t { kernelStart, kernelEnd });
            }
            Err(until) => {
                if PROGRESS.wait_until(&mut driver, until).timed_out()
                    && let Ok(list) = driver.lists.get_mut(list)
                    && list.pending.is_empty()
                {
                    list.pending.has_thread = false;
                    return;
                }
            }
        }
    }
}
