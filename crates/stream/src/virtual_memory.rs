//! Address ranges, and the physical memory that is mapped into them.

use ferrule_kit::Result;
use ferrule_kit::backend::{Access, Address, VirtualMemory};

use crate::api::{
    ACCESS_NONE, ACCESS_READ, ACCESS_READ_WRITE, ALLOCATION_PINNED, AccessDesc, LOCATION_DEVICE, Location,
    PhysicalProperties, output,
};
use crate::context::Context;
use crate::device::Device;
use crate::gpu::Gpu;
use crate::vendor::{Engine, Vendor};

pub struct PhysicalMemory {
    gpu: &'static Gpu,
    handle: u64,
}

impl Drop for PhysicalMemory {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and the driver keeps the memory while it is mapped.
        self.gpu.release(|api| unsafe { api.physical_release(self.handle) });
    }
}

fn location(gpu: &Gpu) -> Location {
    Location { kind: LOCATION_DEVICE, device: gpu.device }
}

fn properties(gpu: &Gpu) -> PhysicalProperties {
    PhysicalProperties { kind: ALLOCATION_PINNED, location: location(gpu), ..PhysicalProperties::default() }
}

impl Context {
    /// Gives every device of the context this access.
    ///
    /// # Safety
    /// As for [`VirtualMemory::set_access`].
    unsafe fn set_access_of_all(&self, start: Address, size: usize, access: Option<Access>) -> Result {
        let flags = match access {
            None => ACCESS_NONE,
            Some(Access::Read) => ACCESS_READ,
            Some(Access::Write | Access::ReadWrite) => ACCESS_READ_WRITE,
        };
        let mut descs: Vec<_> =
            self.devices.iter().map(|device| AccessDesc { location: location(device.gpu), flags }).collect();
        descs.sort_by_key(|desc| desc.location.device);
        descs.dedup_by_key(|desc| desc.location.device);
        // SAFETY: the driver checks the range, and reads as many descriptions as it is told.
        Ok(unsafe { self.any_gpu().enter()?.set_access(start, size, descs.as_ptr(), descs.len()) }?)
    }
}

impl<V: Vendor> VirtualMemory<Engine<V>> for Context {
    fn granularity(&self, device: &'static Device, _size: usize) -> Result<(usize, usize)> {
        let (api, properties) = (device.gpu.enter()?, properties(device.gpu));
        // SAFETY: the call writes one size.
        let ask = |recommended| output(|bytes| unsafe { api.granularity(bytes, &properties, recommended) });
        Ok((ask(0)?, ask(1)?))
    }

    fn reserve(&self, wanted: Address, size: usize) -> Result<Address> {
        let api = self.any_gpu().enter()?;
        // SAFETY: the call writes one address.
        Ok(output(|start| unsafe { api.address_reserve(start, size, 0, wanted, 0) })?)
    }

    unsafe fn release(&self, start: Address, size: usize) -> Result {
        // SAFETY: the driver checks the range.
        Ok(unsafe { self.any_gpu().enter_to_release().address_free(start, size) }?)
    }

    fn create_physical(&self, device: &'static Device, size: usize) -> Result<PhysicalMemory> {
        let (gpu, api) = (device.gpu, device.gpu.enter()?);
        // SAFETY: the call writes one handle.
        let handle = output(|memory| unsafe { api.physical_create(memory, size, &properties(gpu), 0) })?;
        Ok(PhysicalMemory { gpu, handle })
    }

    unsafe fn map(
        &self,
        start: Address,
        size: usize,
        memory: &PhysicalMemory,
        offset: usize,
        access: Option<Access>,
    ) -> Result {
        // SAFETY: the driver checks the range, and the memory is alive.
        unsafe { memory.gpu.enter()?.map(start, size, offset, memory.handle, 0) }?;
        if access.is_none() {
            return Ok(());
        }
        // SAFETY: the range was mapped just now, and nobody can have used it.
        unsafe {
            self.set_access_of_all(start, size, access)
                .inspect_err(|_| memory.gpu.release(|api| api.unmap(start, size)))
        }
    }

    unsafe fn unmap(&self, start: Address, size: usize) -> Result {
        // SAFETY: the driver checks the range.
        Ok(unsafe { self.any_gpu().enter_to_release().unmap(start, size) }?)
    }

    unsafe fn set_access(&self, start: Address, size: usize, access: Option<Access>) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.set_access_of_all(start, size, access) }
    }

    fn access(&self, start: Address, _size: usize) -> Result<Option<Access>> {
        let api = self.any_gpu().enter()?;
        // SAFETY: the driver checks the address, and the call writes one number.
        Ok(match output(|flags| unsafe { api.get_access(flags, &location(self.any_gpu()), start) })? as u32 {
            ACCESS_NONE => None,
            ACCESS_READ => Some(Access::Read),
            _ => Some(Access::ReadWrite),
        })
    }
}
