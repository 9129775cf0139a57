//! Host, device and shared allocations.

use std::ffi::c_void;
use std::ops::Range;

use level_zero_sys::*;

use crate::config::{CONFIG, Device};
use crate::failure::{CallResult, Failure, accept_if, require};
use crate::ffi::chained;
use crate::{Driver, LEDGER};

pub const PAGE: usize = 4096;

/// New memory holds this, so that nobody gets away with expecting zeros.
const POISON: u8 = 0xa5;

pub struct Allocation {
    pub context: ze_context_handle_t,
    kind: u32,
    device: Option<Device>,
    size: usize,
    /// The other cards that it was made resident for.
    resident: Vec<usize>,
}

impl Allocation {
    /// Whether it is device memory of this device or one of its tiles.
    pub fn is_on(&self, device: Device) -> bool {
        self.kind == ZE_MEMORY_TYPE_DEVICE && self.device.is_some_and(|owner| device.contains(owner))
    }

    fn kind_name(&self) -> &'static str {
        match self.kind {
            ZE_MEMORY_TYPE_HOST => "host",
            ZE_MEMORY_TYPE_DEVICE => "device",
            _ => "shared",
        }
    }
}

/// Maps new private pages.
pub fn map_pages(size: usize, protection: i32) -> CallResult<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the kernel picks an unused range.
    let address = unsafe { libc::mmap(std::ptr::null_mut(), size, protection, flags, -1, 0) };
    accept_if!(address != libc::MAP_FAILED, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "no room for {size} bytes");
    Ok(address.expose_provenance())
}

pub fn pointer<T>(address: usize) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address)
}

impl Driver {
    pub fn allocation(&self, address: usize) -> Option<(usize, &Allocation)> {
        let (&base, allocation) = self.allocations.range(..=address).next_back()?;
        (address - base < allocation.size).then_some((base, allocation))
    }

    pub fn free_memory(&self, device: Device) -> usize {
        let held =
            self.allocations.values().filter(|held| held.device.is_some_and(|on| on.card == device.card));
        let free =
            (CONFIG.tile_memory * CONFIG.tiles.max(1)).saturating_sub(held.map(|held| held.size).sum());
        free.min(CONFIG.tile_memory * device.size())
    }

    /// Checks that a command on `device` may touch these bytes. Ordinary host memory always passes.
    pub fn require_reach(
        &self,
        context: ze_context_handle_t,
        device: Device,
        bytes: Range<usize>,
    ) -> CallResult {
        let Some((base, allocation)) = self.allocation(bytes.start) else { return Ok(()) };
        let code = ZE_RESULT_ERROR_INVALID_ARGUMENT;
        require!(allocation.context == context, code, "{base:#x} belongs to another context");
        require!(bytes.end <= base + allocation.size, code, "{bytes:#x?} ends past its allocation");
        if let Some(owner) = allocation.device.filter(|_| allocation.kind == ZE_MEMORY_TYPE_DEVICE) {
            require!(device.reaches(owner), code, "device {device} cannot reach the memory of {owner}");
            let resident = owner.card == device.card || allocation.resident.contains(&device.card);
            require!(resident, code, "the memory of device {owner} is not resident for {device}");
        }
        Ok(())
    }

    /// # Safety
    /// `next` must be the `pNext` of the descriptor of the current API call.
    unsafe fn allocate(
        &mut self,
        context: ze_context_handle_t,
        kind: u32,
        device: Option<Device>,
        (size, alignment): (usize, usize),
        next: *const c_void,
    ) -> CallResult<usize> {
        self.contexts.get(context)?;
        let relaxed = chained::<ze_relaxed_allocation_limits_exp_desc_t>(next);
        let is_relaxed =
            relaxed.is_some_and(|desc| desc.flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE != 0);
        accept_if!(
            is_relaxed || size <= CONFIG.tile_memory / 4,
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            "{size} bytes are too many"
        );
        accept_if!(alignment <= PAGE, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, "{alignment} is over a page");
        let fits = device.is_none_or(|device| size <= self.free_memory(device));
        accept_if!(fits, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "{size} bytes are not free");
        let address = map_pages(size, libc::PROT_READ | libc::PROT_WRITE)?;
        // SAFETY: the pages were just mapped.
        unsafe { pointer::<u8>(address).write_bytes(POISON, size.min(64 << 10)) };
        let allocation = Allocation { context, kind, device, size, resident: Vec::new() };
        LEDGER.allocated(allocation.kind_name(), size);
        self.allocations.insert(address, allocation);
        Ok(address)
    }

    pub unsafe fn zeMemAllocHost(
        &mut self,
        context: ze_context_handle_t,
        desc: &ze_host_mem_alloc_desc_t,
        size: usize,
        alignment: usize,
        out: &mut usize,
    ) -> CallResult {
        *out = self.allocate(context, ZE_MEMORY_TYPE_HOST, None, (size, alignment), desc.pNext)?;
        Ok(())
    }

    pub unsafe fn zeMemAllocDevice(
        &mut self,
        context: ze_context_handle_t,
        desc: &ze_device_mem_alloc_desc_t,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        out: &mut usize,
    ) -> CallResult {
        *out = self.allocate(
            context,
            ZE_MEMORY_TYPE_DEVICE,
            Some(Device::of(device)?),
            (size, alignment),
            desc.pNext,
        )?;
        Ok(())
    }

    pub unsafe fn zeMemAllocShared(
        &mut self,
        context: ze_context_handle_t,
        desc: &ze_device_mem_alloc_desc_t,
        _: &ze_host_mem_alloc_desc_t,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        out: &mut usize,
    ) -> CallResult {
        let device = (device.0 != 0).then(|| Device::of(device)).transpose()?;
        *out = self.allocate(context, ZE_MEMORY_TYPE_SHARED, device, (size, alignment), desc.pNext)?;
        Ok(())
    }

    pub fn zeMemFree(&mut self, context: ze_context_handle_t, address: usize) -> CallResult {
        let size =
            self.allocations.get(&address).filter(|held| held.context == context).map_or(0, |held| held.size);
        require!(size > 0, ZE_RESULT_ERROR_INVALID_ARGUMENT, "{address:#x} is no allocation of this context");
        self.require_unused(address..address + size)?;
        self.require_no_image_over(address)?;
        let allocation = self.allocations.remove(&address).expect("it was just found");
        LEDGER.freed(allocation.kind_name(), size);
        // SAFETY: the pages are this allocation's, and no command uses them.
        unsafe { libc::munmap(pointer(address), size) };
        Ok(())
    }

    pub fn zeMemGetAllocProperties(
        &mut self,
        context: ze_context_handle_t,
        address: usize,
        out: &mut ze_memory_allocation_properties_t,
        device: Option<&mut ze_device_handle_t>,
    ) -> CallResult {
        self.contexts.get(context)?;
        out.type_ = ZE_MEMORY_TYPE_UNKNOWN;
        if let Some((base, allocation)) = self.allocation(address).filter(|(_, held)| held.context == context)
        {
            (out.type_, out.id, out.pageSize) = (allocation.kind, base as u64, PAGE as u64);
            if let Some(device) = device {
                *device = allocation.device.map(Device::handle).unwrap_or_default();
            }
        }
        Ok(())
    }

    pub fn zeMemGetAddressRange(
        &mut self,
        _: ze_context_handle_t,
        address: usize,
        base: &mut usize,
        size: &mut usize,
    ) -> CallResult {
        (*base, *size) =
            self.allocation(address).map_or((0, 0), |(base, allocation)| (base, allocation.size));
        accept_if!(*size > 0, ZE_RESULT_ERROR_UNKNOWN, "{address:#x} is in no allocation");
        Ok(())
    }

    pub fn zeContextMakeMemoryResident(
        &mut self,
        _: ze_context_handle_t,
        device: ze_device_handle_t,
        address: usize,
        _: usize,
    ) -> CallResult {
        let (device, code) = (Device::of(device)?, ZE_RESULT_ERROR_INVALID_ARGUMENT);
        let Some(allocation) = self.allocations.get_mut(&address) else {
            return Err(Failure::Misused(code, format!("{address:#x} is no allocation")));
        };
        require!(
            allocation.device.is_none_or(|owner| device.reaches(owner)),
            code,
            "{device} cannot reach it"
        );
        allocation.resident.push(device.card);
        Ok(())
    }

    pub fn zexDriverImportExternalPointer(
        &mut self,
        _: ze_driver_handle_t,
        address: usize,
        _: usize,
    ) -> CallResult {
        accept_if!(self.pinned.insert(address), ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "it is imported");
        LEDGER.created("imported_pointer");
        Ok(())
    }

    pub fn zexDriverReleaseImportedPointer(&mut self, _: ze_driver_handle_t, address: usize) -> CallResult {
        accept_if!(self.pinned.remove(&address), ZE_RESULT_ERROR_INVALID_ARGUMENT, "it is not imported");
        LEDGER.destroyed("imported_pointer");
        Ok(())
    }
}
