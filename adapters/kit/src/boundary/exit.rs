//! The end of the process, for a driver whose own destructor waits for its queues.
//!
//! By then the driver's threads may be gone, and a forked child never had them, so that wait can last for ever.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use ferrule_support::{forked_exit, on_exit};

use super::guard::is_forked;
use crate::prelude::*;

const NO_STATUS: i32 = i32::MIN;

/// What a forked child has passed to `exit`.
static CHILD_STATUS: AtomicI32 = AtomicI32::new(NO_STATUS);

/// Makes the exit wait for all work, ahead of the handlers that the driver has registered so far.
pub fn finish_work_at_exit<B: Backend>() {
    extern "C" fn exiting<B: Backend>(status: i32, _: *mut c_void) {
        if is_forked() {
            return CHILD_STATUS.store(status, Relaxed);
        }
        let contexts = || Adapter::<B>::get().contexts();
        _ = catch_unwind(|| contexts().iter().for_each(|context| _ = context.timeline.now().wait()));
    }
    forked_exit::after_driver();
    // SAFETY: an adapter is never unloaded, and the handler takes no data.
    unsafe { on_exit(exiting::<B>, std::ptr::null_mut()) };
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
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status);
            }
        }
    }
    end_forked_child
};
