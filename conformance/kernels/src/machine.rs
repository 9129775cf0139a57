//! What a host kernel gets from the device that it stands in for, beyond its arguments.

use std::cell::Cell;
use std::ptr::NonNull;

/// A mock driver implements this. The defaults describe the host, which `native_cpu` runs on.
pub trait Machine {
    /// The multiprocessor that runs this group.
    fn multiprocessor(&self) -> u32 {
        // SAFETY: it has no requirements.
        unsafe { libc::sched_getcpu() as u32 }
    }

    /// The start of this group's dynamic local memory. With none, the host kernel takes its scratch
    /// memory from one more local argument, as SPIR-V does.
    fn scratch(&self) -> Option<NonNull<u8>> {
        None
    }

    /// The running module's variable with this symbol.
    fn global(&self, _symbol: &str) -> Option<NonNull<u8>> {
        None
    }

    /// The launch's cluster size, x first.
    fn cluster_size(&self) -> [u32; 3] {
        [1; 3]
    }

    /// The kernel has reached a root barrier, which traps unless the launch is cooperative.
    fn root_barrier(&self) {}

    /// The kernel has touched `address`, at which nothing is mapped.
    fn fault(&self, _address: u64) {}

    /// The texel of an image argument, as the bits of four 32-bit channels of the kernel's type.
    fn read_image(&self, _image: u64, _at: [i32; 2]) -> [u32; 4] {
        [0; 4]
    }

    /// An image argument read through a sampler argument.
    fn sample_image(&self, _image: u64, _sampler: u32, _at: [f32; 2]) -> [f32; 4] {
        [0.0; 4]
    }

    /// The texel of an unsampled bindless image with four float channels.
    fn fetch_bindless(&self, _handle: u64, _at: [i32; 2]) -> [f32; 4] {
        [0.0; 4]
    }

    /// A sampled bindless image, read through its sampler.
    fn sample_bindless(&self, _handle: u64, _at: [f32; 2]) -> [f32; 4] {
        [0.0; 4]
    }
}

struct Host;

impl Machine for Host {}

thread_local! {
    static CURRENT: Cell<*const dyn Machine> = const { Cell::new(&Host) };
}

/// Makes `machine` the one that host kernels see while `run` calls them on this thread.
pub fn on_machine<R>(machine: &dyn Machine, run: impl FnOnce() -> R) -> R {
    struct Restore(*const dyn Machine);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    // SAFETY: only the lifetime changes, and the pointer is taken out again before the borrow ends.
    let machine = unsafe { std::mem::transmute::<&dyn Machine, *const dyn Machine>(machine) };
    let _restore = Restore(CURRENT.replace(machine));
    run()
}

pub(crate) fn ask<R>(question: impl FnOnce(&dyn Machine) -> R) -> R {
    // SAFETY: it is the static host, or `on_machine` is further up this stack and holds the borrow.
    question(unsafe { &*CURRENT.get() })
}
