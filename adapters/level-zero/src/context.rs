//! Contexts, and the memory that they hand out.

use std::collections::HashMap;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, ALLOCATION_ALIGNMENT, Address, BindlessImages, Build, ForeignAllocation, HostData, ImageDesc,
    ImportedModule, MemoryKind, Native, Node, Object, QueueOptions, SamplerDesc, VirtualMemory,
};
use ferrule_kit::{Result, ensure};
use level_zero_sys::*;
use parking_lot::Mutex;

use crate::device::Device;
use crate::driver::{Driver, Owned, call, check, get, ze};
use crate::event::{Event, EventPools};
use crate::graph::Graph;
use crate::image::{Image, Sampler};
use crate::kernel::Kernel;
use crate::lane::IdleLists;
use crate::pitched::{self, Pins};
use crate::program::Module;
use crate::queue::Queue;
use crate::{LevelZero, conv};

/// How long polling goes on before the driver is asked about the devices, which takes system calls.
const HEALTH_PERIOD: Duration = Duration::from_millis(500);

pub struct Context(pub Arc<Shared>);

/// What a context's queues and events hold on to. The driver's context goes last.
pub struct Shared {
    pub devices: Vec<&'static Device>,
    /// Whether each device reaches the memory of all the others.
    pub is_connected: bool,
    pub idle_lists: Mutex<IdleLists>,
    pub events: Mutex<EventPools>,
    /// By the base of the allocation.
    pub pins: Mutex<HashMap<Address, Pins>>,
    last_healthy: Mutex<Instant>,
    context: Owned<ze_context_handle_t>,
}

impl Context {
    pub fn new(native: Option<Native>, devices: &[&'static Device]) -> Result<Self> {
        ensure!(!devices.is_empty(), UR_RESULT_ERROR_INVALID_VALUE, "a Level Zero context needs its devices");
        let mut is_connected = true;
        for (device, other) in
            devices.iter().flat_map(|device| devices.iter().map(move |other| (device, other)))
        {
            is_connected &= device.root.reaches(other.root.handle)?;
        }
        let (driver, desc) = (devices[0].hardware.driver.handle, ze_context_desc_t::default());
        let context = match native {
            Some(native) => Owned::import(ze().zeContextDestroy, native),
            // SAFETY: the descriptor is valid, and the result is writable.
            None => Owned::new(ze().zeContextDestroy, |out| unsafe {
                call!(zeContextCreate(driver, &desc, out))
            })?,
        };
        let (idle_lists, events, pins) = Default::default();
        let (devices, last_healthy) = (devices.into(), Mutex::new(Instant::now()));
        Ok(Self(Arc::new(Shared { devices, is_connected, idle_lists, events, pins, last_healthy, context })))
    }
}

impl Shared {
    pub fn handle(&self) -> ze_context_handle_t {
        self.context.handle
    }

    fn driver(&self) -> &'static Driver {
        self.devices[0].hardware.driver
    }

    /// Fails once a device is lost. To one who only polls, its work would look unfinished for ever.
    pub fn check_health(&self) -> Result {
        if let Some(mut last) = self.last_healthy.try_lock().filter(|last| last.elapsed() >= HEALTH_PERIOD) {
            // SAFETY: the handle is a device's.
            let check = |device: &&Device| unsafe { call!(zeDeviceGetStatus(device.root.handle)) };
            self.devices.iter().try_for_each(check)?;
            *last = Instant::now();
        }
        Ok(())
    }

    pub fn allocate(&self, kind: MemoryKind, device: Option<&Device>, size: usize) -> Result<Address> {
        let (context, align) = (self.handle(), ALLOCATION_ALIGNMENT);
        let owner = device.map(|device| device.hardware.handle).unwrap_or_default();
        let (on_device, on_host) =
            (&ze_device_mem_alloc_desc_t::default(), &ze_host_mem_alloc_desc_t::default());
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
        if kind == MemoryKind::Device {
            self.make_resident(owner, address, size).inspect_err(|_| drop(self.free(address)))?;
        }
        Ok(address)
    }

    /// Peers may reach the memory through pointers that the driver never sees. And the driver backs an
    /// allocation only now, so that running out shows here and not at some later launch.
    fn make_resident(&self, owner: ze_device_handle_t, address: Address, size: usize) -> Result {
        let mut users = vec![owner];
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

    pub fn free(&self, address: Address) -> Result {
        if let Some(pins) = self.pins.lock().get_mut(&address) {
            pins.is_freed = true;
            return Ok(());
        }
        // SAFETY: the address is from `allocate`, and no work uses it any more.
        unsafe { call!(zeMemFree(self.handle(), address.as_ptr())) }
    }

    /// The kind of USM at an address, and its device, which is null for host memory.
    pub fn locate(&self, address: Address) -> Result<Option<(MemoryKind, ze_device_handle_t)>> {
        let mut device = ze_device_handle_t::default();
        // SAFETY: any address may be asked about, and the results are writable.
        let found = get(|out| unsafe {
            call!(zeMemGetAllocProperties(self.handle(), address.as_ptr(), out, &mut device))
        })?;
        Ok(conv::memory_kind(found.r#type).map(|kind| (kind, device)))
    }

    /// The base and size of the driver's allocation around an address of USM.
    pub fn extent(&self, address: Address) -> Result<(Address, usize)> {
        let (mut base, mut size) = (null_mut(), 0);
        // SAFETY: any address may be asked about, and the results are writable.
        unsafe { call!(zeMemGetAddressRange(self.handle(), address.as_ptr(), &mut base, &mut size)) }?;
        Ok((Address::of(base), size))
    }
}

impl Object for Context {
    fn native(&self) -> Result<usize> {
        Ok(self.0.handle().0)
    }
}

impl backend::Context<LevelZero> for Context {
    fn create_queue(&self, device: &'static Device, options: QueueOptions) -> Result<Queue> {
        Queue::new(&self.0, device, options)
    }

    fn import_queue(
        &self,
        queue: Native,
        device: Option<&'static Device>,
        immediate: bool,
        wanted: QueueOptions,
    ) -> Result<(Queue, usize, QueueOptions)> {
        let known = device.is_some() || self.0.devices.len() == 1;
        ensure!(known, UR_RESULT_ERROR_INVALID_DEVICE, "in a context of several devices, name the queue's");
        let device = device.unwrap_or(self.0.devices[0]);
        Ok((Queue::import(&self.0, device, queue, immediate, wanted)?, device.hardware.handle.0, wanted))
    }

    fn import_event(&self, event: Native) -> Result<Event> {
        Event::import(&self.0, event)
    }

    fn allocate(&self, kind: MemoryKind, device: Option<&'static Device>, size: usize) -> Result<Address> {
        self.0.allocate(kind, device, size)
    }

    fn free(&self, _: MemoryKind, _: Option<&'static Device>, address: Address) -> Result {
        self.0.free(address)
    }

    fn foreign_allocation(&self, address: Address) -> Result<Option<ForeignAllocation>> {
        let Some((kind, device)) = self.0.locate(address)? else { return Ok(None) };
        let (base, size) = self.0.extent(address)?;
        let device = Some(device.0).filter(|&device| device != 0);
        Ok(Some(ForeignAllocation { kind, base, size, device }))
    }

    fn register_host_memory(&self, address: Address, size: usize) -> Result {
        let (driver, name) = (self.0.driver(), c"zexDriverImportExternalPointer");
        // SAFETY: the type is that function's, and the range is the caller's memory.
        unsafe {
            let Some(import) = driver.function::<zexDriverImportExternalPointer>(name) else { return Ok(()) };
            check(&name.to_string_lossy(), import(driver.handle, address.as_ptr(), size))
        }
    }

    fn unregister_host_memory(&self, address: Address) -> Result {
        let (driver, name) = (self.0.driver(), c"zexDriverReleaseImportedPointer");
        // SAFETY: the type is that function's, and the driver only looks the address up.
        unsafe {
            let Some(release) = driver.function::<zexDriverReleaseImportedPointer>(name) else {
                return Ok(());
            };
            check(&name.to_string_lossy(), release(driver.handle, address.as_ptr()))
        }
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory<LevelZero>> {
        Ok(self)
    }

    fn build(&self, build: &Build<LevelZero>, log: &mut String) -> Result<Module> {
        Module::build(self.0.handle(), build, log)
    }

    fn import_module(&self, module: Native) -> Result<ImportedModule<LevelZero>> {
        Ok(Module::import(module))
    }

    fn import_kernel(&self, kernel: Native) -> Result<(Kernel, String, Option<usize>)> {
        let (kernel, name) = Kernel::import(kernel)?;
        Ok((kernel, name, None))
    }

    fn create_image(&self, device: &'static Device, desc: &ImageDesc, _: HostData) -> Result<Image> {
        Image::new(self.0.handle(), device, desc)
    }

    fn import_image(&self, image: Native, desc: &ImageDesc) -> Result<Image> {
        Ok(Image::import(image, desc))
    }

    fn create_sampler(&self, device: &'static Device, desc: &SamplerDesc) -> Result<Sampler> {
        Sampler::new(self.0.handle(), device, desc)
    }

    fn bindless_images(&self) -> Result<&dyn BindlessImages<LevelZero>> {
        Ok(self)
    }

    fn image_row_pitch(
        &self,
        device: &'static Device,
        row_bytes: usize,
        height: usize,
        pixel_bytes: usize,
    ) -> Result<Option<usize>> {
        pitched::row_pitch(&self.0, device, row_bytes, height, pixel_bytes)
    }

    fn create_graph(&self, device: &'static Device, nodes: &[Node<LevelZero>]) -> Result<Option<Graph>> {
        Graph::record(&self.0, device, nodes)
    }

    fn create_open_graph(&self, device: &'static Device) -> Result<Graph> {
        Graph::open(&self.0, device)
    }
}
