//! Ends a forked child before an OpenCL driver's destructors, which wait for threads that the child never had.

use std::ffi::{c_int, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

const NO_STATUS: i32 = i32::MIN;

/// What a forked child has passed to `exit`.
static CHILD_STATUS: AtomicI32 = AtomicI32::new(NO_STATUS);

/// Makes any child of this process skip the destructors of the driver that this library has loaded.
///
/// The library must stay loaded.
pub fn skip_driver_destructors() {
    extern "C" fn note_status(status: c_int, parent: *mut c_void) {
        if parent.addr() != std::process::id() as usize {
            CHILD_STATUS.store(status, Relaxed);
        }
    }
    // SAFETY: the handler reads its data as a number.
    unsafe { crate::on_exit(note_status, without_provenance_mut(std::process::id() as usize)) };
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
