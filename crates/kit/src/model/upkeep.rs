//! What concerns the memory caches of all contexts together, and the thread that gives their memory back.
//!
//! The thread exists only while a cache has something that will have to go. It also takes the frees that
//! callers must not wait for: a driver's free waits for all work on the device.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use ferrule_support::shutdown::Shutdown;
use ferrule_support::sync::Mutex;

use crate::Result;
use crate::backend::Address;

/// How soon a cache needs the thread again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Never,
    /// It has memory that will expire.
    Later,
    /// It has memory that must go as soon as some work is over.
    Soon,
}

/// One context's cache.
pub trait Cache: Send + Sync {
    /// Gives back what is due. It may wait for the device.
    fn tidy(&self);

    fn need(&self) -> Need;

    /// Waits for pending work, gives everything back, and says whether there was anything.
    fn empty(&self) -> bool;

    fn has_pending_work(&self) -> bool;

    /// Whether the address is this context's and no other's.
    fn owns(&self, address: Address) -> bool;
}

static CACHES: Mutex<Vec<Weak<dyn Cache>>> = Mutex::new(Vec::new());
static THREAD: Mutex<Option<Thread>> = Mutex::new(None);
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static IS_TIDYING: AtomicBool = AtomicBool::new(false);
static SHUTDOWN: Shutdown = Shutdown::new(|| !IS_TIDYING.load(SeqCst));

pub fn register(cache: Weak<dyn Cache>) {
    let mut caches = CACHES.lock();
    caches.retain(|cache| cache.strong_count() > 0);
    caches.push(cache);
}

pub fn caches() -> Vec<Arc<dyn Cache>> {
    CACHES.lock().iter().filter_map(Weak::upgrade).collect()
}

/// Gives all that the contexts cache back to the driver, and says whether there was any.
pub fn empty_caches() -> bool {
    caches().iter().filter(|cache| cache.empty()).count() > 0
}

/// Calls `attempt`, and once more if it ran out of memory, after every context has emptied its cache.
pub fn retry_after_trim<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    match attempt() {
        Err(error) if error.is_out_of_memory() => {
            empty_caches();
            attempt()
        }
        outcome => outcome,
    }
}

/// Sees to it that the thread comes by in time.
#[inline]
pub fn request(need: Need) {
    // The model checks have their own thread for this, as no other may touch their locks.
    if need == Need::Never || cfg!(test) {
        return;
    }
    if !IS_RUNNING.load(SeqCst) && !IS_RUNNING.swap(true, SeqCst) {
        start();
    }
    if need == Need::Soon {
        THREAD.lock().iter().for_each(Thread::unpark);
    }
}

#[cold]
fn start() {
    SHUTDOWN.register();
    let mut thread = THREAD.lock();
    match thread::Builder::new().name("ferrule-memory".into()).spawn(serve) {
        Ok(started) => *thread = Some(started.thread().clone()),
        // The next free tries again.
        Err(_) => IS_RUNNING.store(false, SeqCst),
    }
}

fn serve() {
    loop {
        let mut need = round(|cache| cache.need());
        if need == Need::Never {
            IS_RUNNING.store(false, SeqCst);
            // A request that came just before has found the thread running.
            need = round(|cache| cache.need());
            if need == Need::Never || IS_RUNNING.swap(true, SeqCst) {
                return;
            }
        }
        thread::park_timeout(Duration::from_millis(if need == Need::Soon { 20 } else { 250 }));
        round(|cache| {
            cache.tidy();
            Need::Never
        });
    }
}

/// Visits every cache, unless the process is exiting, and gives the greatest need.
fn round(visit: impl Fn(&dyn Cache) -> Need) -> Need {
    IS_TIDYING.store(true, SeqCst);
    let visit_all = || caches().iter().map(|cache| visit(&**cache)).max();
    let need = (!SHUTDOWN.has_begun()).then(|| catch_unwind(AssertUnwindSafe(visit_all)).ok()?).flatten();
    IS_TIDYING.store(false, SeqCst);
    need.unwrap_or(Need::Never)
}
