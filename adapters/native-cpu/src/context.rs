//! Contexts. Every kind of USM is ordinary host memory.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, ALLOCATION_ALIGNMENT, Address, Build, MemoryKind, Object, QueueOptions, VirtualMemory,
};
use ferrule_kit::{Result, ensure};

use crate::NativeCpu;
use crate::device::Device;
use crate::program::Module;
use crate::queue::Queue;
use crate::virtual_memory::AddressSpace;

#[derive(Default)]
pub struct Context {
    address_space: AddressSpace,
}

impl Object for Context {}

impl backend::Context<NativeCpu> for Context {
    fn create_queue(&self, device: &'static Device, options: QueueOptions) -> Result<Queue> {
        Queue::new(device, options)
    }

    fn allocate(&self, _kind: MemoryKind, _device: Option<&'static Device>, size: usize) -> Result<Address> {
        let mut memory = std::ptr::null_mut();
        // SAFETY: the alignment is a power of two and a multiple of a pointer's size.
        let failed = unsafe { libc::posix_memalign(&mut memory, ALLOCATION_ALIGNMENT, size) } != 0;
        ensure!(!failed, UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the host has no room for {size} bytes");
        Ok(Address::of(memory))
    }

    unsafe fn free(&self, _kind: MemoryKind, _device: Option<&'static Device>, address: Address) -> Result {
        // SAFETY: the caller's promise.
        unsafe { libc::free(address.as_ptr()) };
        Ok(())
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory<NativeCpu>> {
        Ok(&self.address_space)
    }

    fn build(&self, build: &Build<NativeCpu>, _log: &mut String) -> Result<Module> {
        Module::new(build)
    }
}
