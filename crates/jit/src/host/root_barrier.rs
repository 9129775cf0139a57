//! The barrier between the groups of a cooperative launch.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Unlike the standard library's, it stops waiting for a group that has ended or failed.
pub struct RootBarrier {
    state: Mutex<State>,
    opened: Condvar,
}

struct State {
    running: u64,
    waiting: u64,
    generation: u64,
}

impl RootBarrier {
    pub fn new(groups: u64) -> Self {
        Self {
            state: Mutex::new(State { running: groups, waiting: 0, generation: 0 }),
            opened: Condvar::new(),
        }
    }

    pub fn wait(&self) {
        let mut state = self.lock();
        let generation = state.generation;
        state.waiting += 1;
        self.open_if_full(&mut state);
        drop(self.opened.wait_while(state, |state| state.generation == generation));
    }

    pub fn leave(&self) {
        let mut state = self.lock();
        state.running = state.running.saturating_sub(1);
        self.open_if_full(&mut state);
    }

    fn open_if_full(&self, state: &mut State) {
        if state.waiting >= state.running {
            (state.waiting, state.generation) = (0, state.generation + 1);
            self.opened.notify_all();
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
