//! USM: from `cl_intel_unified_shared_memory`, or from SVM where that is missing.

use std::ptr::{null, null_mut};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{ALLOCATION_ALIGNMENT, Address, ForeignAllocation, MemoryKind};
use ferrule_kit::{Result, ensure, error};
use opencl_sys::*;

use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::{call, create};
use crate::handle::{Query, query_with};

fn out_of_memory(kind: MemoryKind) -> ur_result_t {
    match kind {
        MemoryKind::Host => UR_RESULT_ERROR_OUT_OF_HOST_MEMORY,
        MemoryKind::Device | MemoryKind::Shared => UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
    }
}

pub fn allocate(
    context: &ContextState,
    kind: MemoryKind,
    device: Option<&Device>,
    size: usize,
) -> Result<Address> {
    let (raw, functions) = (context.raw(), context.functions);
    if let Some(svm) = &context.svm {
        let start = svm.allocate(context.handle(), kind, size)?;
        return start.ok_or_else(|| error!(out_of_memory(kind), "clSVMAlloc could not get {size} bytes"));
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
        _ if error.is_out_of_memory() => error.with_code(out_of_memory(kind)),
        _ => error,
    })?;
    ensure!(!start.is_null(), out_of_memory(kind), "the driver could not get {size} bytes");
    Ok(Address::of(start))
}

/// # Safety
/// The address must come from [`allocate`], and no work may use the memory any more.
pub unsafe fn free(context: &ContextState, address: Address) -> Result {
    let functions = context.functions;
    // SAFETY: the caller vouches for the address.
    unsafe {
        match &context.svm {
            Some(svm) => svm.free(context.handle(), address),
            None => call!(functions.clMemFreeINTEL(context.raw(), address.as_ptr())),
        }
    }
}

/// SVM has no query for this, so with SVM every foreign address counts as ordinary memory.
pub fn foreign_allocation(context: &ContextState, address: Address) -> Result<Option<ForeignAllocation>> {
    let functions = context.functions;
    if context.svm.is_some() {
        return Ok(None);
    }
    // SAFETY: the driver only looks the address up, and the query supplies the outputs.
    let allocation = query_with(|name, size, out, size_out| unsafe {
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
