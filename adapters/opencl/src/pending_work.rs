//! The work that a queue may still have. OpenCL has no query for that, so we track it.

use ferrule_kit::backend::{Event as _, Progress};
use ferrule_kit::{Error, Result};

use crate::event::Event;

#[derive(Default)]
pub struct PendingWork {
    events: Vec<Event>,
    /// The length at which complete events are next dropped. It doubles, so each event has a constant cost.
    limit: usize,
    /// How many commands had no event.
    without_event: u64,
    /// How many of those are known to be complete, or to precede one of `events`.
    covered: u64,
    /// Why a command failed, until a wait for the queue has reported it.
    pub failure: Option<Error>,
}

impl PendingWork {
    pub fn add(&mut self, event: Option<Event>) {
        let Some(event) = event else {
            self.without_event += 1;
            return;
        };
        if self.events.len() >= self.limit {
            self.events.retain(|event| is_pending(event, &mut self.failure));
            self.limit = (2 * self.events.len()).max(32);
        }
        self.events.push(event);
    }

    /// Take this before a wait or a marker, and pass it to [`Self::cover`] afterwards.
    pub fn submission_index(&self) -> u64 {
        self.without_event
    }

    pub fn cover(&mut self, index: u64) {
        self.covered = self.covered.max(index);
    }

    /// Whether the completion of the events means that every command is complete.
    pub fn is_covered(&self) -> bool {
        self.covered == self.without_event
    }

    /// Whether all the events are complete.
    pub fn is_complete(&mut self) -> Result<bool> {
        while self.events.pop_if(|event| !is_pending(event, &mut self.failure)).is_some() {}
        self.failure.clone().map_or(Ok(self.events.is_empty()), Err)
    }
}

fn is_pending(event: &Event, failure: &mut Option<Error>) -> bool {
    match event.progress() {
        Ok(progress) => progress != Progress::Complete,
        Err(error) => {
            failure.get_or_insert(error);
            false
        }
    }
}
