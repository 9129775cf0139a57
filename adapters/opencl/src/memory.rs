//! USM: from `cl_intel_unified_shared_memory`, or from SVM where that is missing.

use std::collections::BTreeSet;

use ferrule_kit::backend::{ALLOCATION_ALIGNMENT, Features, ForeignAllocation, MemoryKind};
use parking_lot::Mutex;

use crate::driver::Extensions;
use crate::handle::{asking, if_known};
use crate::prelude::*;

/// What a device can do with each kind of memory, as `ur_device_usm_access_capability_flags_t`.
#[derive(Clone, Copy, Default)]
pub struct Usm {
    pub from_intel: bool,
    pub host: u32,
    pub device: u32,
    pub shared: u32,
    pub cross_device: u32,
    pub system: u32,
}

impl Usm {
    pub fn of(id: &Handle, functions: &Extensions, lists_intel: bool) -> Result<Self> {
        if lists_intel && functions.clDeviceMemAllocINTEL.is_some() {
            // The extension's bits are the runtime's.
            let access = |name| id.get::<u64>(name).map(|bits| bits as u32 & 0b1111);
            return Ok(Self {
                from_intel: true,
                host: access(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL)?,
                device: access(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL)?,
                shared: access(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL)?,
                cross_device: access(CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL)?,
                system: access(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL)?,
            });
        }
        let svm = if_known(id.get::<u64>(CL_DEVICE_SVM_CAPABILITIES))?.unwrap_or(0);
        let given = |bit, access| if svm & bit != 0 { access } else { 0 };
        let alone = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS as u32
            | UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS as u32;
        let together = alone
            | UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS as u32
            | given(
                CL_DEVICE_SVM_ATOMICS,
                UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS as u32,
            );
        // The host must map coarse-grained memory to touch it, so that can only be device memory.
        let fine = given(CL_DEVICE_SVM_FINE_GRAIN_BUFFER, together);
        Ok(Self {
            from_intel: false,
            host: fine,
            device: given(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, alone),
            shared: fine,
            cross_device: fine,
            system: given(CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, together),
        })
    }

    pub fn features(self) -> Features {
        let mut features = Features::empty();
        features.set(Features::HOST_MEMORY, self.host != 0);
        features.set(Features::DEVICE_MEMORY, self.device != 0);
        features.set(Features::SHARED_MEMORY, self.shared != 0);
        features
    }
}

/// A context's SVM. A kernel may reach only what it was told of, so every allocation is listed.
pub struct Svm {
    fine_grained: cl_svm_mem_flags,
    pub live: Mutex<Allocations>,
}

#[derive(Default)]
pub struct Allocations {
    pub addresses: BTreeSet<Address>,
    /// Rises with each change to `addresses`.
    pub generation: u64,
}

impl Svm {
    pub fn new(devices: &[&Device]) -> Self {
        let concurrent = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS as u32;
        let atomics = devices.iter().all(|device| device.usm.shared & concurrent != 0);
        let fine_grained = CL_MEM_SVM_FINE_GRAIN_BUFFER | if atomics { CL_MEM_SVM_ATOMICS } else { 0 };
        Self { fine_grained, live: Mutex::default() }
    }

    fn allocate(&self, context: cl_context, kind: MemoryKind, size: usize) -> Result<Address> {
        let flags = CL_MEM_READ_WRITE | if kind == MemoryKind::Device { 0 } else { self.fine_grained };
        // SAFETY: the context is live.
        let start = unsafe { function!(clSVMAlloc)?(context, flags, size, ALLOCATION_ALIGNMENT as u32) };
        ensure!(!start.is_null(), out_of(kind), "clSVMAlloc could not get {size} bytes");
        let mut live = self.live.lock();
        live.addresses.insert(Address::of(start));
        live.generation += 1;
        Ok(Address::of(start))
    }

    fn free(&self, context: cl_context, address: Address) -> Result {
        let mut live = self.live.lock();
        live.addresses.remove(&address);
        live.generation += 1;
        // SAFETY: the kit frees what it allocated, once no work can use it.
        unsafe { function!(clSVMFree)?(context, address.as_ptr()) };
        Ok(())
    }
}

fn out_of(kind: MemoryKind) -> ur_result_t {
    match kind {
        MemoryKind::Host => UR_RESULT_ERROR_OUT_OF_HOST_MEMORY,
        MemoryKind::Device | MemoryKind::Shared => UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
    }
}

pub fn allocate(
    context: &Context,
    kind: MemoryKind,
    device: Option<&Device>,
    size: usize,
) -> Result<Address> {
    let (raw, functions) = (context.raw(), context.functions);
    if let Some(svm) = &context.svm {
        return svm.allocate(raw, kind, size);
    }
    let (device, align) = (device.map_or(null_mut(), |device| device.id.raw()), ALLOCATION_ALIGNMENT as u32);
    // SAFETY: the context and the device are live.
    let start = unsafe {
        match kind {
            MemoryKind::Host => create!(functions.clHostMemAllocINTEL(raw, null(), size, align)),
            MemoryKind::Device => {
                create!(functions.clDeviceMemAllocINTEL(raw, device, null(), size, align))
            }
            MemoryKind::Shared => {
                create!(functions.clSharedMemAllocINTEL(raw, device, null(), size, align))
            }
        }
    };
    let start = start.map_err(|error| match error.driver_code() {
        CL_INVALID_BUFFER_SIZE => error.with_code(UR_RESULT_ERROR_INVALID_USM_SIZE),
        _ if error.is_out_of_memory() => error.with_code(out_of(kind)),
        _ => error,
    })?;
    ensure!(!start.is_null(), out_of(kind), "the driver could not get {size} bytes");
    Ok(Address::of(start))
}

pub fn free(context: &Context, address: Address) -> Result {
    let functions = context.functions;
    match &context.svm {
        Some(svm) => svm.free(context.raw(), address),
        // SAFETY: the kit frees an allocation once no work can use it.
        None => unsafe { call!(functions.clMemFreeINTEL(context.raw(), address.as_ptr())) },
    }
}

/// SVM has no query for this, so there every foreign address is ordinary memory.
pub fn foreign_allocation(context: &Context, address: Address) -> Result<Option<ForeignAllocation>> {
    let functions = context.functions;
    if context.svm.is_some() {
        return Ok(None);
    }
    // SAFETY: the driver only looks the address up, and the query supplies the outputs.
    let allocation = asking(|name, size, out, size_out| unsafe {
        call!(functions.clGetMemAllocInfoINTEL(context.raw(), address.as_ptr(), name, size, out, size_out))
    });
    let kind = match allocation.get(CL_MEM_ALLOC_TYPE_INTEL)? {
        CL_MEM_TYPE_HOST_INTEL => MemoryKind::Host,
        CL_MEM_TYPE_DEVICE_INTEL => MemoryKind::Device,
        CL_MEM_TYPE_SHARED_INTEL => MemoryKind::Shared,
        _ => return Ok(None),
    };
    Ok(Some(ForeignAllocation {
        kind,
        base: allocation.get(CL_MEM_ALLOC_BASE_PTR_INTEL)?,
        size: allocation.get(CL_MEM_ALLOC_SIZE_INTEL)?,
        device: Some(allocation.get(CL_MEM_ALLOC_DEVICE_INTEL)?).filter(|&device| device != 0),
    }))
}
