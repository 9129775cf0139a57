//! One queue's commands in flight, and their place in the trace.

use std::collections::VecDeque;
use std::sync::Arc;

use ferrule_abi::*;
use ferrule_support::query;
use ferrule_support::sync::{Mutex, rank};

use super::clock::TimeSpan;
use super::file::with_trace;
use crate::call::Value;
use crate::next;
use crate::selection::Layers;
use crate::summary::{SHARED, Section};

/// Tracks pose as threads, with numbers above any real thread's.
const FIRST_TRACK: u32 = 1 << 30;

/// The most commands of one queue that are shown side by side.
const ROWS: u32 = 64;

pub struct QueueTrack {
    number: u32,
    device_name: String,
    /// The flags in which the queue differs from what the caller asked for.
    pub changed_flags: u32,
    /// It is never held over a call to the adapter, which may run the caller's callbacks.
    state: Mutex<TrackState, rank::QueueTrack>,
}

struct TrackState {
    /// The host's clock minus the device's.
    clock_offset: i128,
    /// When each row's last command ended. Slices of one row must not overlap.
    rows: Vec<u64>,
    in_flight: VecDeque<TimedCommand>,
}

/// A kernel or a copy that has been enqueued.
pub struct TimedCommand {
    pub event: OwnedEvent,
    pub name: Arc<str>,
    pub arguments: Vec<(&'static str, Value)>,
    pub called_at: u64,
}

/// A command's timestamps, on the device's clock.
struct DeviceTimes {
    queued: u64,
    start: u64,
    end: u64,
}

impl QueueTrack {
    pub fn new(device_name: String, changed_flags: u32) -> Arc<Self> {
        let state =
            Mutex::new(TrackState { clock_offset: i128::MIN, rows: Vec::new(), in_flight: VecDeque::new() });
        Arc::new(Self { number: (SHARED.number_a_queue)(), device_name, changed_flags, state })
    }

    pub fn push(&self, command: TimedCommand) {
        self.state.lock().in_flight.push_back(command);
    }

    pub fn is_idle(&self) -> bool {
        self.state.lock().in_flight.is_empty()
    }

    /// Records the commands that have ended, up to the first that has not.
    pub fn collect(&self, layers: Layers) {
        while let Some(command) = self.pop() {
            if !command.event.has_ended() {
                return self.state.lock().in_flight.push_front(command);
            }
            if let Ok(times) = command.event.times() {
                self.record(layers, &command, times);
            }
        }
    }

    /// Releases the events of the commands that have not ended.
    pub fn abandon(&self) {
        while self.pop().is_some() {}
    }

    fn pop(&self) -> Option<TimedCommand> {
        self.state.lock().in_flight.pop_front()
    }

    fn record(&self, layers: Layers, command: &TimedCommand, times: DeviceTimes) {
        let TrackState { clock_offset, rows, .. } = &mut *self.state.lock();
        // No command is queued before it is called for, so each gives a lower bound on the offset.
        *clock_offset = (*clock_offset).max(i128::from(command.called_at) - i128::from(times.queued));
        let start = u64::try_from(i128::from(times.start) + *clock_offset).unwrap_or(command.called_at);
        let span = TimeSpan { start, length: times.end.saturating_sub(times.start) };

        if layers.summary {
            SHARED.add(Section::Device, &command.name, span.length);
        }
        with_trace(layers, |trace| {
            let free = rows.iter().position(|&busy_until| busy_until <= span.start);
            let row = free.unwrap_or(rows.len().min(ROWS as usize - 1));
            let thread = FIRST_TRACK + self.number.wrapping_mul(ROWS) % FIRST_TRACK + row as u32;
            if row == rows.len() {
                rows.push(0);
                let overlap = if row > 0 { format!(", lane {}", row + 1) } else { String::new() };
                trace.name_track(thread, format!("queue {} on {}{overlap}", self.number, self.device_name));
            }
            rows[row] = span.start.saturating_add(span.length);
            trace.slice(thread, "device", &command.name, span, &command.arguments);
        });
    }
}

/// A reference to an event that the layers hold for themselves.
pub struct OwnedEvent(ur_event_handle_t);

// SAFETY: the API lets any thread use any handle.
unsafe impl Send for OwnedEvent {}

impl OwnedEvent {
    /// # Safety
    /// `event` must be live, and the caller gives up one reference to it.
    pub unsafe fn new(event: ur_event_handle_t) -> Self {
        Self(event)
    }

    /// An event that has failed, or cannot be asked, counts as ended.
    fn has_ended(&self) -> bool {
        let name = UR_EVENT_INFO_COMMAND_EXECUTION_STATUS.into();
        // SAFETY: we hold a reference to the event, and `query` supplies the outputs.
        let status = query::value::<Raw<ur_event_status_t>>(|n, out, size| unsafe {
            next::table().urEventGetInfo(self.0, name, n, out, size)
        });
        let pending = [UR_EVENT_STATUS_QUEUED, UR_EVENT_STATUS_SUBMITTED, UR_EVENT_STATUS_RUNNING];
        !status.ok().and_then(Raw::get).is_some_and(|status| pending.contains(&status))
    }

    fn times(&self) -> Result<DeviceTimes, Status> {
        let time = |name: ur_profiling_info_t| {
            // SAFETY: we hold a reference to the event, and `query` supplies the outputs.
            query::value::<u64>(|n, out, size| unsafe {
                next::table().urEventGetProfilingInfo(self.0, name.into(), n, out, size)
            })
        };
        let (start, end) = (time(UR_PROFILING_INFO_COMMAND_START)?, time(UR_PROFILING_INFO_COMMAND_END)?);
        Ok(DeviceTimes { queued: time(UR_PROFILING_INFO_COMMAND_QUEUED).unwrap_or(start), start, end })
    }
}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        // SAFETY: this value holds a reference.
        unsafe { next::table().urEventRelease(self.0) };
    }
}
