//! Gets a forked child past a driver's exit handlers and destructors, which may never return.
//!
//! They wait for threads that the child never had, or for a lock that one of those held, as TBB does under
//! Intel's CPU driver. A handler cannot be removed, but `exit`, called again, goes on with the next one.
//! Handlers run last to first, so the driver's are bracketed and the program's get all the time they need.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering::Relaxed};

use crate::on_exit;

/// The driver's handlers take milliseconds when they return at all.
const PATIENCE: libc::timespec = libc::timespec { tv_sec: 5, tv_nsec: 0 };

const NO_STATUS: i32 = i32::MIN;

/// What a forked child has passed to `exit`.
static CHILD_STATUS: AtomicI32 = AtomicI32::new(NO_STATUS);
static TIMER: OnceLock<AtomicPtr<c_void>> = OnceLock::new();

/// Call this before the driver is loaded, from a library that stays loaded.
pub fn before_driver() {
    // SAFETY: the handler takes no data.
    unsafe { on_exit(stop_timer, null_mut()) };
}

/// Call this once the driver has registered its handlers, from the same library.
pub fn after_driver() {
    // SAFETY: the handler reads its data as a number.
    unsafe { on_exit(start_timer, without_provenance_mut(std::process::id() as usize)) };
}

extern "C" fn start_timer(status: c_int, parent: *mut c_void) {
    if parent.addr() == std::process::id() as usize || TIMER.get().is_some() {
        return;
    }
    CHILD_STATUS.store(status, Relaxed);
    // Programs count their signals up from the first, and valgrind keeps the last.
    let signal = libc::SIGRTMAX() - 1;
    // SAFETY: zeroes are valid for these C structs, and every pointer is to a local or may be null.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = exit_again as extern "C" fn(c_int) as usize;
        // The next handler runs inside the signal's, and may be stuck as well.
        action.sa_flags = libc::SA_NODEFER;
        let mut signals = zeroed();
        libc::sigaddset(&raw mut signals, signal);
        let mut event: libc::sigevent = zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as c_int;
        event.sigev_signo = signal;
        let mut timer = null_mut();
        if libc::sigaction(signal, &raw const action, null_mut()) == 0
            && libc::timer_create(libc::CLOCK_MONOTONIC, &raw mut event, &raw mut timer) == 0
        {
            _ = TIMER.set(AtomicPtr::new(timer));
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const signals, null_mut());
            let period = libc::itimerspec { it_value: PATIENCE, it_interval: PATIENCE };
            libc::timer_settime(timer, 0, &raw const period, null_mut());
        }
    }
}

extern "C" fn exit_again(_: c_int) {
    // SAFETY: this thread is inside `exit`, which glibc lets it enter again. What it leaves was stuck.
    unsafe { libc::exit(CHILD_STATUS.load(Relaxed)) }
}

extern "C" fn stop_timer(_: c_int, _: *mut c_void) {
    if let Some(timer) = TIMER.get() {
        // SAFETY: `start_timer` made it, and this handler runs once.
        unsafe { libc::timer_delete(timer.load(Relaxed)) };
    }
}

/// A library's destructor runs after all exit handlers and the program's own destructors, and before
/// those of the libraries that it loaded. So a child that ends here skips little but the driver's.
#[used]
#[unsafe(link_section = ".fini_array")]
static END_FORKED_CHILD: extern "C" fn() = {
    extern "C" fn end_forked_child() {
        let status = CHILD_STATUS.load(Relaxed);
        if status != NO_STATUS {
            // SAFETY: a null stream means all of them, and this is what `exit` would have ended with.
            unsafe {
                libc::fflush(null_mut());
                libc::_exit(status);
            }
        }
    }
    end_forked_child
};
