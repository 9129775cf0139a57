//! What a queue may still be working on. OpenCL has no way to ask, so we keep count.

use ferrule_kit::backend::{Event as _, Progress};

use crate::event::Event;
use crate::prelude::*;

#[derive(Default)]
pub struct Backlog {
    events: Vec<Event>,
    /// The length at which complete events are next dropped. Doubling it keeps the cost per event level.
    limit: usize,
    /// How many commands had no event, and how many of those are known to precede one that has.
    unseen: u64,
    covered: u64,
    /// Why a command failed, until a wait for the queue has reported it.
    pub failure: Option<Error>,
}

impl Backlog {
    pub fn add(&mut self, event: Option<Event>) {
        let Some(event) = event else {
            self.unseen += 1;
            return;
        };
        if self.events.len() >= self.limit {
            self.events.retain(|event| is_pending(event, &mut self.failure));
            self.limit = (2 * self.events.len()).max(32);
        }
        self.events.push(event);
    }

    /// A mark to take before a wait or a marker, and to give to [`Self::cover`] after it.
    pub fn mark(&self) -> u64 {
        self.unseen
    }

    pub fn cover(&mut self, mark: u64) {
        self.covered = self.covered.max(mark);
    }

    /// Whether every command is one that an event speaks for.
    pub fn is_covered(&self) -> bool {
        self.covered == self.unseen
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
