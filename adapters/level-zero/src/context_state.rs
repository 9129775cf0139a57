//! The part of a context that its queues, events and images hold on to, and its memory.

use std::collections::HashMap;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{ALLOCATION_ALIGNMENT, Address, MemoryKind};
use ferrule_kit::support::sync::Mutex;
use ferrule_kit::{Result, ensure};
use level_zero_sys::*;

use crate::conv;
use crate::device::Device;
use crate::driver::{Driver, Owned, call, get};
use crate::event_pool::EventPools;
use crate::hardware::{Engine, Hardware, RELAXED_ALLOCATION_LIMITS};
use crate::list::CommandList;

/// How often polling asks the driver whether a device is lost. Asking takes system calls.
const HEALTH_PERIOD: Duration = Duration::from_millis(500);

/// The device, engine and priority that an immediate list was made for.
pub type ListKey = (ze_device_handle_t, Engine, u32);

/// The bindless images that lie over one of the driver's allocations.
#[derive(Default)]
pub struct ImageRefs {
    pub count: usize,
    /// Whether the caller has freed the allocation, so that the last image must.
    pub is_freed: bool,
}

/// The driver's context is the last field, so that it is destroyed after all that was made from it.
pub struct ContextState {
    pub devices: Vec<&'static Device>,
    /// Whether each device reaches the memory of all the others.
    pub is_connected: bool,
    /// Immediate lists that dropped queues left for later ones.
    pub idle_lists: Mutex<Vec<(ListKey, CommandList)>>,
    pub events: Mutex<EventPools>,
    /// The key is the base address of the allocation.
    pub image_refs: Mutex<HashMap<Address, ImageRefs>>,
    last_healthy: Mutex<Instant>,
    pub context: Owned<ze_context_handle_t>,
}

impl ContextState {
    pub fn new(
        devices: &[&'static Device],
        open: impl FnOnce(&Driver) -> Result<Owned<ze_context_handle_t>>,
    ) -> Result<Self> {
        ensure!(!devices.is_empty(), UR_RESULT_ERROR_INVALID_VALUE, "a Level Zero context needs its devices");
        let mut is_connected = true;
        for (device, other) in
            devices.iter().flat_map(|device| devices.iter().map(move |other| (device, other)))
        {
            is_connected &= device.root.reaches(other.root)?;
        }
        let context = open(devices[0].hardware.driver)?;
        let (idle_lists, events, image_refs) = Default::default();
        let (devices, last_healthy) = (devices.into(), Mutex::new(Instant::now()));
        Ok(Self { devices, is_connected, idle_lists, events, image_refs, last_healthy, context })
    }

    pub fn handle(&self) -> ze_context_handle_t {
        self.context.handle()
    }

    pub fn driver(&self) -> &'static Driver {
        self.devices[0].hardware.driver
    }

    /// Fails once a device is lost. Otherwise a caller that only polls would see unfinished work for ever.
    pub fn check_health(&self) -> Result {
        if let Some(mut last) = self.last_healthy.try_lock().filter(|last| last.elapsed() >= HEALTH_PERIOD) {
            // SAFETY: the device is live.
            let check = |device: &&Device| unsafe { call!(zeDeviceGetStatus(device.root.handle)) };
            self.devices.iter().try_for_each(check)?;
            *last = Instant::now();
        }
        Ok(())
    }

    pub fn allocate(&self, kind: MemoryKind, device: Option<&Device>, size: usize) -> Result<Address> {
        let (context, align) = (self.handle(), ALLOCATION_ALIGNMENT);
        let owner = device.map(|device| device.hardware.handle).unwrap_or_default();
        let mut relaxed = ze_relaxed_allocation_limits_exp_desc_t {
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
            ..Default::default()
        };
        // Intel's adapter lets shared memory pass the driver's limit even without the variable.
        let may_be_large = *RELAXED_ALLOCATION_LIMITS || kind == MemoryKind::Shared;
        let is_large = size as u64 > device.unwrap_or(self.devices[0]).hardware.general.maxMemAllocSize;
        let next = if may_be_large && is_large { relaxed.as_next() } else { null_mut() };
        let on_device = &ze_device_mem_alloc_desc_t { pNext: next, ..Default::default() };
        let host_next = if kind == MemoryKind::Host { next } else { null_mut() };
        let on_host = &ze_host_mem_alloc_desc_t { pNext: host_next, ..Default::default() };
        // SAFETY: the descriptors are valid, and the result is writable.
        let allocated = get(|out| unsafe {
            match kind {
                MemoryKind::Host => call!(zeMemAllocHost(context, on_host, size, align, out)),
                MemoryKind::Device => call!(zeMemAllocDevice(context, on_device, size, align, owner, out)),
                MemoryKind::Shared => {
                    call!(zeMemAllocShared(context, on_device, on_host, size, align, owner, out))
                }
            }
        });
        let address = Address::of(allocated.map_err(|error| match error.code() {
            UR_RESULT_ERROR_UNSUPPORTED_SIZE => error.with_code(UR_RESULT_ERROR_INVALID_USM_SIZE),
            _ => error,
        })?);
        if let (MemoryKind::Device, Some(device)) = (kind, device) {
            // SAFETY: the allocation is new, so no work uses it.
            unsafe {
                self.make_resident(device.hardware, address, size).inspect_err(|_| drop(self.free(address)))
            }?;
        }
        Ok(address)
    }

    /// Makes device memory resident for its owner and all peers, because kernels may reach it through pointers
    /// that the driver never sees. The driver also backs the memory only now, so running out shows here and
    /// not at a later launch.
    ///
    /// # Safety
    /// The range must be one allocation of this context.
    unsafe fn make_resident(&self, owner: &Hardware, address: Address, size: usize) -> Result {
        let mut users = vec![owner.handle];
        for device in self.devices.iter().map(|device| device.hardware) {
            if !users.contains(&device.handle) && device.reaches(owner)? {
                users.push(device.handle);
            }
        }
        // SAFETY: the range is one allocation of this context.
        let reside = |device| unsafe {
            call!(zeContextMakeMemoryResident(self.handle(), device, address.as_ptr(), size))
        };
        users.into_iter().try_for_each(reside)
    }

    /// # Safety
    /// The address must come from [`Self::allocate`], and no work may use the memory any more.
    pub unsafe fn free(&self, address: Address) -> Result {
        if let Some(images) = self.image_refs.lock().get_mut(&address) {
            images.is_freed = true;
            return Ok(());
        }
        // SAFETY: the caller vouches for the address.
        unsafe { call!(zeMemFree(self.handle(), address.as_ptr())) }
    }

    /// The kind of USM at an address, and its device, which is null for host memory.
    pub fn locate(&self, address: Address) -> Result<Option<(MemoryKind, ze_device_handle_t)>> {
        let mut device = ze_device_handle_t::default();
        // SAFETY: any address may be asked about, and the results are writable.
        let found = get(|out| unsafe {
            call!(zeMemGetAllocProperties(self.handle(), address.as_ptr(), out, &mut device))
        })?;
        Ok(conv::memory_kind(found.type_).map(|kind| (kind, device)))
    }

    /// The base and size of the driver's allocation around an address of USM.
    pub fn extent(&self, address: Address) -> Result<(Address, usize)> {
        let (mut base, mut size) = (null_mut(), 0);
        // SAFETY: any address may be asked about, and the results are writable.
        unsafe { call!(zeMemGetAddressRange(self.handle(), address.as_ptr(), &mut base, &mut size)) }?;
        Ok((Address::of(base), size))
    }
}
