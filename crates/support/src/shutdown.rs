//! Gets one of Ferrule's own threads out of the driver at exit, before the driver's exit handlers run.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use crate::fork::is_forked;
use crate::on_exit;

/// How long an exit waits. A kernel that never ends can keep a thread in the driver for good.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Shutdown {
    registered: Once,
    has_begun: AtomicBool,
    try_stop: fn() -> bool,
}

impl Shutdown {
    /// An exit calls `try_stop` until that says that the thread will stay out of the driver.
    pub const fn new(try_stop: fn() -> bool) -> Self {
        Self { registered: Once::new(), has_begun: AtomicBool::new(false), try_stop }
    }

    /// Must come after the driver has started, since exit handlers run in reverse order.
    pub fn register(&'static self) {
        let data = std::ptr::from_ref(self).cast_mut().cast();
        // SAFETY: an adapter is never unloaded, so the handler and its data stay.
        self.registered.call_once(|| _ = unsafe { on_exit(Self::run, data) });
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun.load(SeqCst)
    }

    extern "C" fn run(_: c_int, data: *mut c_void) {
        // SAFETY: `register` has passed a static reference.
        let shutdown = unsafe { &*data.cast::<Self>() };
        shutdown.has_begun.store(true, SeqCst);
        let began = Instant::now();
        // A forked child has none of the threads.
        while !is_forked() && !(shutdown.try_stop)() && began.elapsed() < PATIENCE {
            thread::sleep(Duration::from_micros(50));
        }
    }
}
