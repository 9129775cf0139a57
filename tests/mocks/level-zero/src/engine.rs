//! Runs commands, as late as it may: when something waits for them, or else after a delay.
//!
//! So a command that lacks a dependency runs before the work that it should have waited for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use level_zero_sys::*;
use parking_lot::{Condvar, MutexGuard};

use crate::list::Command;
use crate::shape::{SHAPE, ticks};
use crate::{DRIVER, Driver, LEDGER};

/// Notified when work is added, wanted or finished.
pub static PROGRESS: Condvar = Condvar::new();

const DELAY: Duration = Duration::from_millis(3);
const IDLE: Duration = Duration::from_millis(100);

/// The unfinished commands of an immediate list or a command queue.
#[derive(Default)]
pub struct Backlog {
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

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && !self.running
    }

    pub fn hurry(&mut self, number: u64) {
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
        let Ok(backlog) = self.lists.get_mut(list).map(|list| &mut list.backlog) else { return };
        backlog.newest += 1;
        if let Some(Ok(event)) = command.signal.map(|event| self.events.get_mut(event)) {
            event.source = Some((list, backlog.newest));
        }
        backlog.waiting.push_back(Queued { command, number: backlog.newest, due: Instant::now() + DELAY });
        if !std::mem::replace(&mut backlog.has_thread, true) {
            std::thread::spawn(move || serve(list));
        } else if backlog.waiting.len() == 1 {
            PROGRESS.notify_all();
        }
    }

    pub fn hurry_event(&mut self, event: ze_event_handle_t) {
        if let Ok(Some((list, number))) = self.events.get(event).map(|event| event.source)
            && let Ok(list) = self.lists.get_mut(list)
        {
            list.backlog.hurry(number);
        }
    }

    /// Drops all work that has not started. Its events are never signalled.
    pub fn lose(&mut self) {
        self.lost = true;
        self.in_use.clear();
        self.lists.objects.values_mut().for_each(|(_, list)| list.backlog.waiting.clear());
        PROGRESS.notify_all();
    }

    /// The command to run now, or else when to look again.
    fn next_command(&mut self, handle: ze_command_list_handle_t) -> Result<Arc<Command>, Instant> {
        let now = Instant::now();
        let list = self.lists.get(handle).map_err(|_| now)?;
        let waiting = &list.backlog.waiting;
        let first = waiting.front().ok_or(now + IDLE)?;
        if first.number > list.backlog.wanted && now < first.due {
            return Err(first.due);
        }
        // Without the in-order flag, the commands between two barriers run backwards.
        let unordered =
            waiting.iter().take_while(|queued| !list.in_order && !queued.command.is_barrier()).count();
        let is_pending =
            |event: &ze_event_handle_t| self.events.get(*event).is_ok_and(|event| !event.signalled);
        match (0..unordered.max(1)).rfind(|&index| !waiting[index].command.waits.iter().any(is_pending)) {
            Some(index) => {
                let backlog = &mut self.lists.get_mut(handle).map_err(|_| now)?.backlog;
                backlog.running = true;
                Ok(backlog.waiting.remove(index).expect("the index is in the backlog").command)
            }
            None => {
                first.command.waits.clone().into_iter().for_each(|event| self.hurry_event(event));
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
            list.backlog.running = false;
        }
        PROGRESS.notify_all();
    }
}

/// A device that was reset touches no memory. A command cannot be cut short here, so a loss shows after it.
pub fn await_reset(driver: &mut MutexGuard<Driver>) {
    while driver.lost && driver.lists.objects.values().any(|(_, list)| list.backlog.running) {
        PROGRESS.wait(driver);
    }
}

/// A list's thread, which ends when the list has been idle for a while.
fn serve(list: ze_command_list_handle_t) {
    let mut driver = DRIVER.lock();
    while driver.lists.get(list).is_ok() {
        match driver.next_command(list) {
            Ok(command) => {
                let kernelStart = ticks(SHAPE.kernel_timestamp_bits);
                if let Some(work) = &command.work
                    && let Err(error) = MutexGuard::unlocked(&mut driver, work)
                {
                    LEDGER.violation(format_args!("a command failed: {error}"));
                    driver.lose();
                }
                let kernelEnd = ticks(SHAPE.kernel_timestamp_bits);
                driver.finish(list, &command, ze_kernel_timestamp_data_t { kernelStart, kernelEnd });
            }
            Err(until) => {
                if PROGRESS.wait_until(&mut driver, until).timed_out()
                    && let Ok(list) = driver.lists.get_mut(list)
                    && list.backlog.is_empty()
                {
                    list.backlog.has_thread = false;
                    return;
                }
            }
        }
    }
}
