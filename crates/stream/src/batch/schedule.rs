//! When a worker makes held calls: once a run is long enough, at a pause, and before any call is late.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::issuer::Extent;
use super::setting::Setting;

/// What a worker remembers from one look at its batch to the next. Positions count the batch's calls.
pub struct Schedule {
    /// With no new launch for this long, the burst is over and every call is made.
    pause: Duration,
    /// When calls have waited this long for a run to grow, they are made as they are.
    deadline: Duration,
    /// With nothing to do for this long, the watch ends.
    pub linger: Duration,

    /// The position of the newest launch, and when it was first seen.
    added: u64,
    added_at: Instant,
    /// When calls were last made, or none was waiting.
    served_at: Instant,
    /// When a launch last came or a call last returned.
    busy_at: Instant,
    /// The position that the worker's last turn reached.
    made: u64,
    /// The position at which the next run may be long enough.
    next_run: u64,
}

impl Schedule {
    pub fn new(setting: Setting, added: u64, now: Instant) -> Self {
        let micros = if setting == Setting::Always { [2000, 20_000, 20_000] } else { [4, 30, 300] };
        let [pause, deadline, linger] = micros.map(Duration::from_micros);
        Self {
            pause,
            deadline,
            linger,
            added,
            added_at: now,
            served_at: now,
            busy_at: now,
            made: 0,
            next_run: 0,
        }
    }

    pub fn is_over(&self, now: Instant) -> bool {
        now - self.busy_at >= self.linger
    }

    /// Says which calls to make, given how far launches have been added and calls have been made.
    pub fn look(&mut self, added: u64, made: u64, now: Instant) -> Option<Extent> {
        if added != self.added {
            (self.added, self.added_at, self.busy_at) = (added, now, now);
        }
        let is_due = now - self.added_at >= self.pause || now - self.served_at >= self.deadline;
        let is_called_for = if made >= added {
            self.served_at = now;
            // The issuer must hear of a pause, or it would let the next launch wait for a run to grow.
            is_due && self.next_run > made + 1
        } else {
            // Another thread's flush has made `next_run` stale.
            is_due || added >= self.next_run || made != self.made
        };
        is_called_for.then_some(if is_due { Extent::UpTo(added) } else { Extent::WholeRuns })
    }

    /// Notes a turn at making calls: the positions that it went over, and when it began and ended.
    pub fn note_turn(&mut self, made: Range<u64>, time: Range<Instant>, next_run: u64) {
        (self.made, self.next_run) = (made.end, next_run);
        if !made.is_empty() {
            // What is left was added after the turn began, or is the short end of what came before.
            self.served_at = time.start;
            // A slow call holds the submitting thread back, so its time is no sign that the burst is over.
            self.busy_at = time.end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A schedule that has made 16 launches and wants 16 more, and its clock in microseconds.
    fn in_a_burst() -> (Schedule, impl Fn(u64) -> Instant) {
        let start = Instant::now();
        let mut schedule = Schedule::new(Setting::On, 16, start);
        schedule.note_turn(0..16, start..start, 32);
        (schedule, move |micros| start + Duration::from_micros(micros))
    }

    #[test]
    fn a_run_is_left_to_grow_until_it_is_long_enough() {
        let (mut schedule, at) = in_a_burst();
        assert_eq!(schedule.look(31, 16, at(1)), None);
        assert_eq!(schedule.look(32, 16, at(2)), Some(Extent::WholeRuns));
    }

    #[test]
    fn a_pause_has_every_call_made() {
        let (mut schedule, at) = in_a_burst();
        assert_eq!(schedule.look(20, 16, at(1)), None);
        assert_eq!(schedule.look(20, 16, at(5)), Some(Extent::UpTo(20)));
    }

    #[test]
    fn launches_that_keep_coming_slowly_do_not_wait_past_the_deadline() {
        let (mut schedule, at) = in_a_burst();
        let first_turn = (1..16).find_map(|launch| schedule.look(16 + launch, 16, at(3 * launch)));
        assert_eq!(first_turn, Some(Extent::UpTo(26)));
    }

    #[test]
    fn a_slow_call_does_not_end_the_watch() {
        let (mut schedule, at) = in_a_burst();
        schedule.note_turn(16..32, at(1)..at(1000), 48);
        assert!(!schedule.is_over(at(1001)) && schedule.is_over(at(1300)));
    }
}
