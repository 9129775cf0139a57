//! The end of the process, for a driver whose own destructor waits for its queues.
//!
//! By then the driver's threads may be gone, so that wait can last for ever.

use std::panic::catch_unwind;

use ferrule_support::{forked_exit, on_exit};

use super::guard::is_forked;
use crate::prelude::*;

/// Makes the exit wait for all work, ahead of the handlers that the driver has registered so far.
pub fn finish_work_at_exit<B: Backend>() {
    extern "C" fn exiting<B: Backend>(_: i32, _: *mut c_void) {
        if is_forked() {
            return;
        }
        let contexts = || Adapter::<B>::get().contexts();
        _ = catch_unwind(|| contexts().iter().for_each(|context| _ = context.timeline.now().wait()));
    }
    forked_exit::after_driver();
    // SAFETY: an adapter is never unloaded, and the handler takes no data.
    unsafe { on_exit(exiting::<B>, std::ptr::null_mut()) };
}
