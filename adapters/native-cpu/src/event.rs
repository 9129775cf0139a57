//! Events.

use std::sync::Arc;

use ferrule_kit::backend::{self, Object, Progress, Timestamps};
use ferrule_kit::{Result, host_clock};
use parking_lot::{Condvar, Mutex};

#[derive(Clone)]
pub struct Event(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    ended: Condvar,
    is_timed: bool,
}

struct State {
    progress: Result<Progress>,
    times: Timestamps,
}

impl Event {
    pub fn new(is_timed: bool) -> Self {
        let now = if is_timed { host_clock() } else { 0 };
        let times = Timestamps { queued: now, submitted: now, ..Timestamps::default() };
        Self(Arc::new(Shared {
            state: Mutex::new(State { progress: Ok(Progress::Submitted), times }),
            ended: Condvar::new(),
            is_timed,
        }))
    }

    /// Runs the work that this event stands for.
    pub fn run(&self, work: impl FnOnce() -> Result) {
        let now = || if self.0.is_timed { host_clock() } else { 0 };
        self.0.state.lock().progress = Ok(Progress::Running);
        let (started, outcome) = (now(), work());
        let mut state = self.0.state.lock();
        state.times = Timestamps { started, ended: now(), ..state.times };
        state.progress = outcome.map(|()| Progress::Complete);
        self.0.ended.notify_all();
    }
}

impl Object for Event {}

impl backend::Event for Event {
    fn progress(&self) -> Result<Progress> {
        self.0.state.lock().progress.clone()
    }

    fn wait(&self) -> Result {
        let mut state = self.0.state.lock();
        self.0.ended.wait_while(&mut state, |state| {
            matches!(state.progress, Ok(Progress::Submitted | Progress::Running))
        });
        state.progress.clone().map(drop)
    }

    fn timestamps(&self) -> Result<Timestamps> {
        Ok(self.0.state.lock().times)
    }

    fn submitted_at(&self) -> Option<u64> {
        Some(self.0.state.lock().times.submitted)
    }
}
