//! Whether holding its launches makes a thread faster, found by timing both ways in turn.
//!
//! A thread that polls for each kernel, or puts a copy between any two, launches as often as one that is busy with
//! the next submission. But only the latter gains, and nothing but the clock tells them apart.

use std::time::Duration;

/// The launches in a turn of the slower way.
const SHORT_TURN: u32 = 64;

/// A long turn is judged by this many of its last launches, since the program may have moved on to another loop.
const WINDOW: u32 = 4 * SHORT_TURN;

/// Each win makes the faster way's turn four times as long, up to this many times.
const GREATEST_LEAD: i32 = 3;

/// No thread makes the driver's launches this quickly, so there is no need to try.
const UNBEATABLE_GAP: Duration = Duration::from_micros(3);

#[derive(Clone, Copy)]
pub struct Trial {
    /// Whether the launches of the current turn should be held.
    pub holds: bool,
    /// How many turns in a row holding has won, or if it is negative, lost.
    lead: i32,
    /// The launches of the turn, and the time of those in its current window.
    launches: u32,
    elapsed: Duration,
    /// The mean gap in the last window of the previous turn.
    rival: Option<Duration>,
}

impl Trial {
    pub const fn new() -> Self {
        Self { holds: true, lead: 1, launches: 0, elapsed: Duration::ZERO, rival: None }
    }

    /// Counts a launch that the next one has followed after `gap`.
    #[inline]
    pub fn note(&mut self, was_held: bool, gap: Duration) {
        if was_held == self.holds {
            self.launches += 1;
            self.elapsed += gap;
            if self.launches.is_multiple_of(SHORT_TURN) {
                self.judge();
            }
        }
    }

    #[cold]
    fn judge(&mut self) {
        let in_window = (self.launches - 1) % WINDOW + 1;
        let gap = self.elapsed / in_window;
        let own_lead = if self.holds { self.lead } else { -self.lead };
        if self.holds && gap < UNBEATABLE_GAP {
            *self = Self::new();
        } else if self.launches >= SHORT_TURN << (2 * own_lead.max(0)) {
            let has_holding_won = self.rival.map(|rival| if self.holds { gap < rival } else { rival < gap });
            let lead = match has_holding_won {
                Some(true) => (self.lead + 1).clamp(1, GREATEST_LEAD),
                Some(false) => (self.lead - 1).clamp(-GREATEST_LEAD, -1),
                None => self.lead,
            };
            self.end_turn(lead, gap);
        } else if in_window == WINDOW && self.rival.is_some_and(|rival| rival < gap) {
            // The rival's time may be from another loop, so this is no defeat yet.
            self.end_turn(self.lead, gap);
        } else if in_window == WINDOW {
            self.elapsed = Duration::ZERO;
        }
    }

    fn end_turn(&mut self, lead: i32, gap: Duration) {
        *self = Self { holds: !self.holds, lead, rival: Some(gap), ..Self::new() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `launches` are held, if each way takes these microseconds.
    fn count_held(trial: &mut Trial, launches: usize, held: u64, direct: u64) -> usize {
        let launch = |_: &_| {
            let holds = trial.holds;
            trial.note(holds, Duration::from_micros(if holds { held } else { direct }));
            holds
        };
        (0..launches).filter(launch).count()
    }

    /// The same as a percentage, for a long loop.
    fn share_held(trial: &mut Trial, held: u64, direct: u64) -> usize {
        count_held(trial, 20_000, held, direct) / 200
    }

    #[test]
    fn the_faster_way_gets_nearly_all_launches() {
        assert_eq!(share_held(&mut Trial::new(), 2, 6), 100);
        assert!(share_held(&mut Trial::new(), 9, 12) >= 97);
        assert!(share_held(&mut Trial::new(), 12, 9) <= 3);
    }

    #[test]
    fn a_long_turn_ends_soon_after_it_has_become_the_slower_way() {
        for earlier_launches in (5000..10_000).step_by(100) {
            let mut trial = Trial::new();
            count_held(&mut trial, earlier_launches, 5, 8);
            assert!(count_held(&mut trial, 5000, 10, 8) <= 1000);
        }
    }

    #[test]
    fn it_follows_a_program_from_phase_to_phase() {
        let mut trial = Trial::new();
        for _ in 0..3 {
            assert!(share_held(&mut trial, 12, 9) <= 25);
            assert!(share_held(&mut trial, 9, 12) >= 70);
            assert!(share_held(&mut trial, 12, 9) <= 30);
            assert!(share_held(&mut trial, 2, 6) >= 75);
        }
    }
}
