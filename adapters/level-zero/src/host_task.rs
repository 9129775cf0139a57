//! The thread that runs a queue's host tasks.

use std::sync::{Arc, mpsc};
use std::thread::{Builder, JoinHandle};

use ferrule_kit::backend::HostTask;
use ferrule_kit::support::log::Level;
use ferrule_kit::{Result, no_thread};

use crate::driver::persist;
use crate::event::Signal;

/// A task, the signal that it waits for, and the one that it sets.
type Job = (HostTask, Arc<Signal>, Arc<Signal>);

/// `None` only while it is dropped.
pub struct HostThread(Option<(mpsc::Sender<Job>, JoinHandle<()>)>);

impl HostThread {
    pub fn start() -> Result<Self> {
        let (jobs, received) = mpsc::channel();
        let thread =
            Builder::new().name("ferrule-host".into()).spawn(move || received.into_iter().for_each(serve));
        Ok(Self(Some((jobs, thread.map_err(no_thread)?))))
    }

    pub fn run(&self, task: HostTask, turn: Arc<Signal>, done: Arc<Signal>) {
        if let Some((jobs, _)) = &self.0 {
            jobs.send((task, turn, done)).expect("the thread serves until it is dropped");
        }
    }
}

fn serve((task, turn, done): Job) {
    let ran = persist(|| turn.wait()).map(|()| task.run());
    // If the device is lost, so is the task, and waiting for its event says so.
    if let Err(why) = ran.and(persist(|| done.set())) {
        ferrule_kit::log(Level::Error, format_args!("a host task failed: {why}"));
    }
}

impl Drop for HostThread {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.0.take() {
            drop(jobs);
            drop(thread.join());
        }
    }
}
