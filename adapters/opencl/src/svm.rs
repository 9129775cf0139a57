//! OpenCL's shared virtual memory, which serves as USM on drivers without Intel's extension.

use std::collections::BTreeSet;

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::{ALLOCATION_ALIGNMENT, Address, MemoryKind};
use ferrule_kit::support::sync::Mutex;
use opencl_sys::*;

use crate::device::Device;
use crate::driver::function;
use crate::handle::Handle;

/// A context's SVM. A kernel may reach only what it was told of, so every allocation is listed.
pub struct Svm {
    fine_grained: cl_svm_mem_flags,
    pub live: Mutex<Allocations>,
}

#[derive(Default)]
pub struct Allocations {
    pub addresses: BTreeSet<Address>,
    /// This is incremented at each change to `addresses`.
    pub generation: u64,
}

impl Svm {
    pub fn new(devices: &[&Device]) -> Self {
        let concurrent = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS as u32;
        let atomics = devices.iter().all(|device| device.usm.shared & concurrent != 0);
        let fine_grained = CL_MEM_SVM_FINE_GRAIN_BUFFER | if atomics { CL_MEM_SVM_ATOMICS } else { 0 };
        Self { fine_grained, live: Mutex::default() }
    }

    /// Gives `None` if the driver is out of memory.
    pub fn allocate(&self, context: &Handle, kind: MemoryKind, size: usize) -> Result<Option<Address>> {
        let flags = CL_MEM_READ_WRITE | if kind == MemoryKind::Device { 0 } else { self.fine_grained };
        // SAFETY: the context is live.
        let start =
            unsafe { function!(clSVMAlloc)?(context.raw(), flags, size, ALLOCATION_ALIGNMENT as u32) };
        if start.is_null() {
            return Ok(None);
        }
        let mut live = self.live.lock();
        live.addresses.insert(Address::of(start));
        live.generation += 1;
        Ok(Some(Address::of(start)))
    }

    /// # Safety
    /// The address must come from [`Self::allocate`], and no work may use the memory any more.
    pub unsafe fn free(&self, context: &Handle, address: Address) -> Result {
        let mut live = self.live.lock();
        live.addresses.remove(&address);
        live.generation += 1;
        // SAFETY: the caller vouches for the address.
        unsafe { function!(clSVMFree)?(context.raw(), address.as_ptr()) };
        Ok(())
    }
}
