//! Contexts. The driver's state belongs to each device, so a context is only a list of them.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self as kit, Address, BindlessImages, Build, Command, ForeignAllocation, HostData, ImageDesc,
    ImportedModule, MemoryKind, Native, Node, QueueOptions, SamplerDesc, Sharing, Stage, VirtualMemory,
};
use ferrule_kit::{Error, Result, ensure, error};

use crate::api::{
    ATTACH_GLOBAL, HOST_ALLOC_PORTABLE, HOST_REGISTER_PORTABLE, POINTER_DEVICE, POINTER_RANGE_SIZE,
    POINTER_RANGE_START, RawContext, RawFunction, RawStream, code, output,
};
use crate::device::Device;
use crate::event::Event;
use crate::gpu::{Gpu, hint};
use crate::graph::{self, Graph};
use crate::host_memory::Pin;
use crate::image::{Image, Sampler};
use crate::kernel::Kernel;
use crate::pointer::{kind_of, pointer_attributes};
use crate::program::Module;
use crate::queue::Queue;
use crate::vendor::{Engine, Vendor};
use crate::{host_memory, native};

pub struct Context {
    pub devices: Vec<&'static Device>,
}

impl Context {
    pub fn new(devices: &[&'static Device]) -> Self {
        Self { devices: devices.to_vec() }
    }

    pub fn import(context: Native, devices: &[&'static Device]) -> Result<Self> {
        let imported = Self::new(devices);
        ensure!(
            kit::Object::native(&imported)? == context.handle,
            UR_RESULT_ERROR_INVALID_CONTEXT,
            "only the primary context of its first device can be imported"
        );
        Ok(imported)
    }

    /// The device that stands for the context in native handles.
    pub fn first(&self) -> &'static Gpu {
        self.devices[0].gpu
    }

    /// The first of its GPUs that the process uses already, by preference one that Ferrule does.
    fn gpu_in_use(&self) -> Option<&'static Gpu> {
        let gpus = || self.devices.iter().map(|device| device.gpu);
        gpus().find(|gpu| gpu.opened().is_some()).or_else(|| gpus().find(|gpu| gpu.is_in_use()))
    }

    /// The GPU through which to handle what belongs to no device, such as host memory.
    pub fn any_gpu(&self) -> &'static Gpu {
        self.gpu_in_use().unwrap_or(self.first())
    }

    /// Whether opening one of its GPUs now could be opening one that the process will never use.
    pub fn awaits_a_choice(&self) -> bool {
        let first = self.first();
        first.driver.has_contexts()
            && self.devices.iter().any(|device| device.gpu.device != first.device)
            && self.gpu_in_use().is_none()
    }

    fn device_with_context(&self, context: RawContext) -> Result<Option<&'static Device>> {
        for device in &self.devices {
            if device.gpu.has_context(context)? {
                return Ok(Some(device));
            }
        }
        Ok(None)
    }

    /// The GPU of an object that the caller brings. The drivers cannot tell, so it is the one that the caller
    /// has current, and else one that is in use.
    fn callers_gpu(&self) -> Result<&'static Gpu> {
        let current = self.first().driver.current();
        let device = current.map(|current| self.device_with_context(current)).transpose()?.flatten();
        Ok(device.map_or_else(|| self.any_gpu(), |device| device.gpu))
    }

    /// The device that an imported stream belongs to.
    ///
    /// # Safety
    /// The stream must be alive.
    unsafe fn owner_of(&self, stream: RawStream) -> Result<&'static Device> {
        let gpu = self.callers_gpu()?;
        gpu.enter()?;
        // SAFETY: the caller's promise.
        let context = unsafe { gpu.driver.context_of(stream) }?.map_or_else(|| gpu.context(), Ok)?;
        self.device_with_context(context)?.ok_or_else(|| {
            error!(
                UR_RESULT_ERROR_INVALID_QUEUE,
                "the stream is not in the primary context of any of these devices"
            )
        })
    }

    fn gpu_of(&self, device: Option<&'static Device>) -> &'static Gpu {
        device.map_or_else(|| self.any_gpu(), |device| device.gpu)
    }
}

impl kit::Object for Context {
    fn native(&self) -> Result<usize> {
        if !self.first().driver.has_contexts() {
            return Err(Error::unsupported("a native handle for contexts"));
        }
        Ok(self.first().context()?.0)
    }
}

impl<V: Vendor> kit::Context<Engine<V>> for Context {
    fn create_queue(&self, device: &'static Device, options: QueueOptions) -> Result<Queue> {
        Queue::new(device, options)
    }

    unsafe fn import_queue(
        &self,
        queue: Native,
        device: Option<&'static Device>,
        _immediate: bool,
        wanted: QueueOptions,
    ) -> Result<(Queue, usize, QueueOptions)> {
        let stream = RawStream(queue.handle);
        // SAFETY: the caller's promise.
        let device = device.map_or_else(|| unsafe { self.owner_of(stream) }, Ok)?;
        // SAFETY: the caller's promise.
        let (queue, options) = unsafe { Queue::import(device, stream, queue.owned, wanted.profiling) }?;
        Ok((queue, device.gpu.device as usize, options))
    }

    unsafe fn import_event(&self, event: Native) -> Result<Event> {
        // SAFETY: the caller's promise.
        Ok(unsafe { Event::import(self.callers_gpu()?, event) })
    }

    fn allocate(&self, kind: MemoryKind, device: Option<&'static Device>, size: usize) -> Result<Address> {
        if kind == MemoryKind::Host
            && self.awaits_a_choice()
            && let Some(address) = host_memory::allocate(size)?
        {
            return Ok(address);
        }
        let api = self.gpu_of(device).enter()?;
        // SAFETY: each call writes one address.
        let allocated = output(|address| unsafe {
            match kind {
                MemoryKind::Host => api.allocate_host(address, size, HOST_ALLOC_PORTABLE),
                MemoryKind::Device => api.allocate_device(address, size),
                MemoryKind::Shared => api.allocate_managed(address, size, ATTACH_GLOBAL),
            }
        });
        allocated.map_err(|failure| match (kind, failure.code) {
            (MemoryKind::Host, code::OUT_OF_MEMORY) => {
                Error::from(failure).with_code(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY)
            }
            _ => failure.into(),
        })
    }

    unsafe fn free(&self, kind: MemoryKind, device: Option<&'static Device>, address: Address) -> Result {
        let api = || self.gpu_of(device).enter_to_release();
        // SAFETY: the address came from `allocate`, and no work uses it.
        unsafe {
            if kind != MemoryKind::Host {
                return Ok(api().free(address)?);
            }
            let freed = host_memory::free(address, || Ok(api().host_unregister(address)?));
            freed.unwrap_or_else(|| Ok(api().free_host(address)?))
        }
    }

    fn foreign_allocation(&self, address: Address) -> Result<Option<ForeignAllocation>> {
        if self.awaits_a_choice() {
            return Ok(None);
        }
        let api = self.any_gpu().enter()?;
        let Some(kind) = kind_of(api, address)? else { return Ok(None) };
        let [base, size, device] =
            pointer_attributes(api, address, [POINTER_RANGE_START, POINTER_RANGE_SIZE, POINTER_DEVICE])?;
        let device = (kind != MemoryKind::Host).then_some(device);
        Ok(Some(ForeignAllocation { kind, base: Address(base), size, device }))
    }

    unsafe fn register_host_memory(&self, address: Address, size: usize) -> Result {
        if self.awaits_a_choice() && host_memory::pin_later(address, size, Pin::Hint) {
            return Ok(());
        }
        let api = self.any_gpu().enter()?;
        // SAFETY: the driver checks the range.
        hint(unsafe { api.host_register(address, size, HOST_REGISTER_PORTABLE) })
    }

    unsafe fn unregister_host_memory(&self, address: Address) -> Result {
        if host_memory::forget(address) {
            return Ok(());
        }
        let api = self.any_gpu().enter_to_release();
        // SAFETY: the driver checks the address.
        hint(unsafe { api.host_unregister(address) })
    }

    fn sharing(&self) -> Result<&dyn Sharing<Engine<V>>> {
        Ok(self)
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory<Engine<V>>> {
        Ok(self)
    }

    fn build(&self, build: &Build<Engine<V>>, log: &mut String) -> Result<Module> {
        Module::build(build, log)
    }

    unsafe fn import_module(&self, module: Native) -> Result<ImportedModule<Engine<V>>> {
        let gpu = self.callers_gpu()?;
        let devices = vec![gpu.device as usize];
        Ok(ImportedModule {
            // SAFETY: the caller's promise.
            module: Module::Native(unsafe { native::Module::import(gpu, module) }),
            stage: Stage::Executable,
            devices,
        })
    }

    unsafe fn import_kernel(&self, kernel: Native) -> Result<(Kernel, String, Option<usize>)> {
        let gpu = self.callers_gpu()?;
        gpu.enter()?;
        // SAFETY: the caller's promise.
        let (name, module) = unsafe { gpu.driver.identify(RawFunction(kernel.handle)) }?;
        // SAFETY: the caller's promise.
        let kernel = Kernel::Native(unsafe {
            native::Kernel::new(gpu, module, RawFunction(kernel.handle), &name, &[])
        }?);
        Ok((kernel, name, Some(module.0)))
    }

    unsafe fn create_image(
        &self,
        device: &'static Device,
        desc: &ImageDesc,
        _host: HostData,
    ) -> Result<Image> {
        Image::new(device.gpu, desc)
    }

    unsafe fn import_image(&self, image: Native, desc: &ImageDesc) -> Result<Image> {
        // SAFETY: the caller's promise.
        unsafe { Image::import(self.callers_gpu()?, image, desc) }
    }

    fn create_sampler(&self, _device: &'static Device, desc: &SamplerDesc) -> Result<Sampler> {
        Ok(Sampler::new(desc))
    }

    fn bindless_images(&self) -> Result<&dyn BindlessImages<Engine<V>>> {
        Ok(self)
    }

    fn can_record(&self, device: &'static Device, command: &Command<Engine<V>>) -> Result<bool> {
        graph::can_hold(device, command)
    }

    fn create_graph(&self, device: &'static Device, nodes: &[Node<Engine<V>>]) -> Result<Option<Graph>> {
        Graph::of(device, nodes).map(Some)
    }

    fn create_open_graph(&self, device: &'static Device) -> Result<Graph> {
        Graph::new(device)
    }
}
