//! Reserved address ranges, and the physical memory that is mapped into them.

use std::sync::Arc;

use ferrule_kit::Result;
use ferrule_kit::backend::{Access, Address, VirtualMemory};
use level_zero_sys::*;

use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::{call, get, ze};
use crate::{LevelZero, conv};

pub struct PhysicalMemory {
    context: ze_context_handle_t,
    handle: ze_physical_mem_handle_t,
}

impl Drop for PhysicalMemory {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and its context outlives it.
        unsafe { (ze().zePhysicalMemDestroy)(self.context, self.handle) };
    }
}

impl VirtualMemory<LevelZero> for Arc<ContextState> {
    fn granularity(&self, device: &'static Device, size: usize) -> Result<(usize, usize)> {
        let (context, device) = (self.handle(), device.hardware.handle);
        // SAFETY: the result is writable.
        let page = get(|out| unsafe { call!(zeVirtualMemQueryPageSize(context, device, size.max(1), out)) })?;
        // The page size depends on the size, and a range of that size must be aligned to it.
        Ok((page, page))
    }

    fn reserve(&self, wanted: Address, size: usize) -> Result<Address> {
        // SAFETY: the wanted address is only a hint, and the result is writable.
        let start =
            get(|out| unsafe { call!(zeVirtualMemReserve(self.handle(), wanted.as_ptr(), size, out)) })?;
        Ok(Address::of(start))
    }

    unsafe fn release(&self, start: Address, size: usize) -> Result {
        // SAFETY: the driver checks the range against its reservations.
        unsafe { call!(zeVirtualMemFree(self.handle(), start.as_ptr(), size)) }
    }

    fn create_physical(&self, device: &'static Device, size: usize) -> Result<PhysicalMemory> {
        let (context, mut desc) = (self.handle(), ze_physical_mem_desc_t { size, ..Default::default() });
        // SAFETY: the descriptor is valid, and the result is writable.
        let handle = get(|out| unsafe {
            call!(zePhysicalMemCreate(context, device.hardware.handle, &mut desc, out))
        })?;
        Ok(PhysicalMemory { context, handle })
    }

    unsafe fn map(
        &self,
        start: Address,
        size: usize,
        memory: &PhysicalMemory,
        offset: usize,
        access: Option<Access>,
    ) -> Result {
        let (start, access) = (start.as_ptr(), conv::access(access));
        // SAFETY: the driver checks the range against its reservations.
        unsafe { call!(zeVirtualMemMap(self.handle(), start, size, memory.handle, offset, access)) }
    }

    unsafe fn unmap(&self, start: Address, size: usize) -> Result {
        // SAFETY: the driver checks the range against its reservations.
        unsafe { call!(zeVirtualMemUnmap(self.handle(), start.as_ptr(), size)) }
    }

    unsafe fn set_access(&self, start: Address, size: usize, access: Option<Access>) -> Result {
        // SAFETY: the driver checks the range against its reservations.
        unsafe {
            call!(zeVirtualMemSetAccessAttribute(self.handle(), start.as_ptr(), size, conv::access(access)))
        }
    }

    fn access(&self, start: Address, size: usize) -> Result<Option<Access>> {
        let (context, mut alike) = (self.handle(), 0);
        // SAFETY: the driver checks the range against its reservations, and the results are writable.
        let access = get(|out| unsafe {
            call!(zeVirtualMemGetAccessAttribute(context, start.as_ptr(), size, out, &mut alike))
        })?;
        Ok([Access::Read, Access::ReadWrite].into_iter().find(|&known| conv::access(Some(known)) == access))
    }
}
