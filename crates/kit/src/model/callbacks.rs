//! Event callbacks. No driver's own are used, since those may not call back into the driver.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ferrule_support::sync::rank;

use crate::Result;
use crate::sync::{AtomicBool, Mutex, ReentrantMutex, thread};

const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// A context's callbacks that are still to run. A thread watches them while there are any, and every
/// host wait delivers those that it made due before it returns.
pub struct Callbacks {
    pending: Mutex<Vec<Box<dyn PendingCallback>>, rank::PendingCallbacks>,
    is_watched: AtomicBool,
    /// Held while callbacks run. They may wait for events themselves.
    delivering: ReentrantMutex<(), rank::CallbackDelivery>,
}

/// A callback together with the event that it waits for.
pub trait PendingCallback: Send {
    fn is_due(&self) -> bool;
    fn run(self: Box<Self>);
}

impl Default for Callbacks {
    fn default() -> Self {
        Self {
            pending: Mutex::default(),
            is_watched: AtomicBool::new(false),
            delivering: ReentrantMutex::new(()),
        }
    }
}

impl Callbacks {
    pub fn add(self: &Arc<Self>, new: Box<dyn PendingCallback>) -> Result {
        if new.is_due() {
            new.run();
            return Ok(());
        }
        let mut pending = self.pending.lock();
        if !self.is_watched.load(SeqCst) {
            let callbacks = self.clone();
            let thread =
                thread::Builder::new().name("ferrule-events".into()).spawn(move || callbacks.watch());
            thread.map_err(crate::no_thread)?;
            self.is_watched.store(true, SeqCst);
        }
        pending.push(new);
        Ok(())
    }

    #[inline]
    pub fn deliver(&self) {
        if self.is_watched.load(SeqCst) {
            self.deliver_due();
        }
    }

    fn deliver_due(&self) {
        let _delivering = self.delivering.lock();
        let due: Vec<_> = self.pending.lock().extract_if(.., |pending| pending.is_due()).collect();
        due.into_iter().for_each(PendingCallback::run);
    }

    fn watch(&self) {
        loop {
            thread::sleep(POLL_INTERVAL);
            // Held until the flag is down: with another thread's callbacks still running, it must stay up.
            let _delivering = self.delivering.lock();
            self.deliver_due();
            let pending = self.pending.lock();
            if pending.is_empty() {
                return self.is_watched.store(false, SeqCst);
            }
        }
    }
}
