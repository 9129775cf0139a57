//! IPC handles, and ordinary memory that is registered for kernels.

use ferrule_kit::Result;
use ferrule_kit::backend::{Address, IpcHandle, Sharing};
use ferrule_kit::support::sync::Mutex;

use crate::api::{HOST_REGISTER_READ_ONLY, IPC_LAZY_PEER_ACCESS, POINTER_RANGE_START, output};
use crate::context::Context;
use crate::device::Device;
use crate::host_memory::{self, Pin};
use crate::pointer::pointer_attributes;
use crate::vendor::{Attribute, Engine, Vendor};

struct Mapping {
    gpu: i32,
    handle: IpcHandle,
    start: Address,
    users: usize,
}

/// Small allocations share a slab and so a handle, and only CUDA promises that one can be opened twice.
static MAPPINGS: Mutex<Vec<Mapping>> = Mutex::new(Vec::new());

impl<V: Vendor> Sharing<Engine<V>> for Context {
    fn export(&self, device: &'static Device, address: Address) -> Result<(IpcHandle, Address)> {
        let api = device.gpu.enter()?;
        let [start] = pointer_attributes(api, address, [POINTER_RANGE_START])?.map(Address);
        let mut handle = IpcHandle([0; _]);
        // SAFETY: the call writes one handle, and the driver checks the address.
        unsafe { api.ipc_export(&mut handle, start) }?;
        Ok((handle, start))
    }

    fn open(&self, device: &'static Device, handle: IpcHandle) -> Result<Address> {
        let (api, gpu) = (device.gpu.enter()?, device.gpu.device);
        let mut mappings = MAPPINGS.lock();
        if let Some(mapping) =
            mappings.iter_mut().find(|mapping| (mapping.gpu, mapping.handle) == (gpu, handle))
        {
            mapping.users += 1;
            return Ok(mapping.start);
        }
        // SAFETY: the call writes one address, and the driver checks the handle.
        let start = output(|start| unsafe { api.ipc_open(start, handle, IPC_LAZY_PEER_ACCESS) })?;
        mappings.push(Mapping { gpu, handle, start, users: 1 });
        Ok(start)
    }

    unsafe fn close(&self, device: &'static Device, start: Address) -> Result {
        let (api, gpu) = (device.gpu.enter_to_release(), device.gpu.device);
        let mut mappings = MAPPINGS.lock();
        if let Some(index) = mappings.iter().position(|mapping| (mapping.gpu, mapping.start) == (gpu, start))
        {
            mappings[index].users -= 1;
            if mappings[index].users == 0 {
                mappings.swap_remove(index);
                // SAFETY: `open` mapped it, and no work uses it.
                unsafe { api.ipc_close(start) }?;
            }
        }
        Ok(())
    }

    unsafe fn register(&self, start: Address, size: usize, is_read_only: bool) -> Result {
        let gpu = self.any_gpu();
        let tells_driver = is_read_only && gpu.has(Attribute::ReadOnlyRegistration)?;
        let flags = if tells_driver { HOST_REGISTER_READ_ONLY } else { 0 };
        if self.awaits_a_choice() && host_memory::pin_later(start, size, Pin::Required(flags)) {
            return Ok(());
        }
        // SAFETY: the caller keeps the memory.
        unsafe { host_memory::pin(gpu.enter()?, start, size, flags) }
    }

    unsafe fn unregister(&self, start: Address) -> Result {
        if !host_memory::forget(start) {
            // SAFETY: `register` pinned it, and no work uses it.
            unsafe { self.any_gpu().enter_to_release().host_unregister(start) }?;
        }
        Ok(())
    }
}
