//! The thread that runs a queue's host tasks.

use std::sync::{Arc, mpsc};
use std::thread::{Builder, JoinHandle};

use ferrule_kit::backend::HostTask;
use ferrule_kit::support::log::Level;
use ferrule_kit::{Result, no_thread};

use crate::driver::retry;
use crate::event::DriverEvent;

/// A task, the event that it waits for, and the event that it signals.
type Job = (HostTask, Arc<DriverEvent>, Arc<DriverEvent>);

/// The field is `None` only during `drop`.
pub struct HostThread(Option<(mpsc::Sender<Job>, JoinHandle<()>)>);

impl HostThread {
    pub fn start() -> Result<Self> {
        let (jobs, received) = mpsc::channel();
        let thread =
            Builder::new().name("ferrule-host".into()).spawn(move || received.into_iter().for_each(serve));
        Ok(Self(Some((jobs, thread.map_err(no_thread)?))))
    }

    pub fn run(&self, task: HostTask, ready: Arc<DriverEvent>, done: Arc<DriverEvent>) {
        if let Some((jobs, _)) = &self.0 {
            jobs.send((task, ready, done)).expect("the thread serves until it is dropped");
        }
    }
}

fn serve((task, ready, done): Job) {
    let ran = retry(|| ready.wait()).map(|()| task.run());
    // If the device is lost, so is the task, and waiting for its event says so.
    if let Err(why) = ran.and(retry(|| done.signal_from_host())) {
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
