//! Contexts, and the creation of every object that belongs to one.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, Address, BindlessImages, Build, ForeignAllocation, HostData, ImageDesc, ImportedModule, MemoryKind,
    Native, Node, Object, QueueOptions, SamplerDesc, VirtualMemory,
};
use ferrule_kit::{Result, ensure};
use level_zero_sys::*;

use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::{Driver, Owned, call, check, ze};
use crate::event::Event;
use crate::graph::Graph;
use crate::image::{Image, Sampler};
use crate::kernel::Kernel;
use crate::program::Module;
use crate::queue::Queue;
use crate::{LevelZero, pitched};

pub struct Context(Arc<ContextState>);

impl Context {
    pub fn new(devices: &[&'static Device]) -> Result<Self> {
        let create = |driver: &Driver| {
            let desc = ze_context_desc_t::default();
            // SAFETY: the descriptor is valid, and the result is writable.
            unsafe {
                Owned::new(ze().zeContextDestroy, |out| call!(zeContextCreate(driver.handle, &desc, out)))
            }
        };
        Ok(Self(Arc::new(ContextState::new(devices, create)?)))
    }

    /// # Safety
    /// `native` must be a live context of the devices' driver.
    pub unsafe fn import(native: Native, devices: &[&'static Device]) -> Result<Self> {
        // SAFETY: the caller vouches for the context.
        let import = |_: &Driver| Ok(unsafe { Owned::import(ze().zeContextDestroy, native) });
        Ok(Self(Arc::new(ContextState::new(devices, import)?)))
    }
}

/// Intel's functions that pin ordinary host memory. They are found by name, and `ze_api.h` lacks them.
type ImportPointer = unsafe extern "C" fn(ze_driver_handle_t, *mut c_void, usize) -> ze_result_t;
type ReleasePointer = unsafe extern "C" fn(ze_driver_handle_t, *mut c_void) -> ze_result_t;

impl Object for Context {
    fn native(&self) -> Result<usize> {
        Ok(self.0.handle().0)
    }
}

impl backend::Context<LevelZero> for Context {
    fn create_queue(&self, device: &'static Device, options: QueueOptions) -> Result<Queue> {
        Queue::new(&self.0, device, options)
    }

    unsafe fn import_queue(
        &self,
        queue: Native,
        device: Option<&'static Device>,
        immediate: bool,
        wanted: QueueOptions,
    ) -> Result<(Queue, usize, QueueOptions)> {
        let known = device.is_some() || self.0.devices.len() == 1;
        ensure!(known, UR_RESULT_ERROR_INVALID_DEVICE, "in a context of several devices, name the queue's");
        let device = device.unwrap_or(self.0.devices[0]);
        // SAFETY: the caller's promise.
        let queue = unsafe { Queue::import(&self.0, device, queue, immediate, wanted) }?;
        Ok((queue, device.hardware.handle.0, wanted))
    }

    unsafe fn import_event(&self, event: Native) -> Result<Event> {
        // SAFETY: the caller's promise.
        unsafe { Event::import(&self.0, event) }
    }

    fn allocate(&self, kind: MemoryKind, device: Option<&'static Device>, size: usize) -> Result<Address> {
        self.0.allocate(kind, device, size)
    }

    unsafe fn free(&self, _: MemoryKind, _: Option<&'static Device>, address: Address) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.0.free(address) }
    }

    fn foreign_allocation(&self, address: Address) -> Result<Option<ForeignAllocation>> {
        let Some((kind, device)) = self.0.locate(address)? else { return Ok(None) };
        let (base, size) = self.0.extent(address)?;
        let device = Some(device.0).filter(|&device| device != 0);
        Ok(Some(ForeignAllocation { kind, base, size, device }))
    }

    unsafe fn register_host_memory(&self, address: Address, size: usize) -> Result {
        let (driver, name) = (self.0.driver(), c"zexDriverImportExternalPointer");
        // SAFETY: the type is that function's, and the range is the caller's memory.
        unsafe {
            let Some(import) = driver.function::<ImportPointer>(name) else { return Ok(()) };
            check(&name.to_string_lossy(), import(driver.handle, address.as_ptr(), size))
        }
    }

    unsafe fn unregister_host_memory(&self, address: Address) -> Result {
        let (driver, name) = (self.0.driver(), c"zexDriverReleaseImportedPointer");
        // SAFETY: the type is that function's, and the driver only looks the address up.
        unsafe {
            let Some(release) = driver.function::<ReleasePointer>(name) else {
                return Ok(());
            };
            check(&name.to_string_lossy(), release(driver.handle, address.as_ptr()))
        }
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory<LevelZero>> {
        Ok(&self.0)
    }

    fn build(&self, build: &Build<LevelZero>, log: &mut String) -> Result<Module> {
        Module::build(&self.0.context, build, log)
    }

    unsafe fn import_module(&self, module: Native) -> Result<ImportedModule<LevelZero>> {
        // SAFETY: the caller's promise.
        Ok(unsafe { Module::import(module) })
    }

    unsafe fn import_kernel(&self, kernel: Native) -> Result<(Kernel, String, Option<usize>)> {
        // SAFETY: the caller's promise.
        let (kernel, name) = unsafe { Kernel::import(kernel) }?;
        Ok((kernel, name, None))
    }

    unsafe fn create_image(&self, device: &'static Device, desc: &ImageDesc, _: HostData) -> Result<Image> {
        Image::new(&self.0.context, device, desc)
    }

    unsafe fn import_image(&self, image: Native, desc: &ImageDesc) -> Result<Image> {
        // SAFETY: the caller's promise.
        Ok(unsafe { Image::import(image, desc) })
    }

    fn create_sampler(&self, device: &'static Device, desc: &SamplerDesc) -> Result<Sampler> {
        Sampler::new(&self.0.context, device, desc)
    }

    fn bindless_images(&self) -> Result<&dyn BindlessImages<LevelZero>> {
        Ok(&self.0)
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
