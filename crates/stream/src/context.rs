//! Contexts. The driver's state belongs to each device, so a context is only a list of them.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self as kit, Address, BindlessImages, Build, ForeignAllocation, HostData, ImageDesc, ImportedModule,
    MemoryKind, Native, Node, QueueOptions, SamplerDesc, Stage, VirtualMemory,
};
use ferrule_kit::{Error, Result, bail, ensure};

use crate::api::{
    ATTACH_GLOBAL, DriverResult, HOST_ALLOC_PORTABLE, HOST_REGISTER_PORTABLE, POINTER_DEVICE,
    POINTER_RANGE_SIZE, POINTER_RANGE_START, RawFunction, RawStream, code, output,
};
use crate::device::Device;
use crate::event::Event;
use crate::gpu::Gpu;
use crate::graph::Graph;
use crate::image::{Image, Sampler};
use crate::kernel::Kernel;
use crate::program::Module;
use crate::queue::Queue;
use crate::{Engine, Vendor, copy};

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

    /// For what belongs to no device, such as host memory, it is one that is in use already.
    fn gpu_of(&self, device: Option<&'static Device>) -> &'static Gpu {
        let in_use = || self.devices.iter().copied().find(|device| device.gpu.opened().is_some());
        device.or_else(in_use).map_or(self.first(), |device| device.gpu)
    }

    /// The device that an imported stream belongs to.
    fn owner_of(&self, stream: RawStream) -> Result<&'static Device> {
        self.first().enter()?;
        let Some(context) = self.first().driver.context_of(stream)? else { return Ok(self.devices[0]) };
        for device in &self.devices {
            if device.gpu.context()? == context {
                return Ok(device);
            }
        }
        bail!(
            UR_RESULT_ERROR_INVALID_QUEUE,
            "the stream is not in the primary context of any of these devices"
        )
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

    fn import_queue(
        &self,
        queue: Native,
        device: Option<&'static Device>,
        _immediate: bool,
        wanted: QueueOptions,
    ) -> Result<(Queue, usize, QueueOptions)> {
        let stream = RawStream(queue.handle);
        let device = device.map_or_else(|| self.owner_of(stream), Ok)?;
        let (queue, options) = Queue::import(device, stream, queue.owned, wanted.profiling)?;
        Ok((queue, device.gpu.device as usize, options))
    }

    fn import_event(&self, event: Native) -> Result<Event> {
        Ok(Event::import(self.first(), event))
    }

    fn allocate(&self, kind: MemoryKind, device: Option<&'static Device>, size: usize) -> Result<Address> {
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

    fn free(&self, kind: MemoryKind, device: Option<&'static Device>, address: Address) -> Result {
        let api = self.gpu_of(device).enter_to_release();
        // SAFETY: the address came from `allocate`, and no work uses it.
        Ok(unsafe { if kind == MemoryKind::Host { api.free_host(address) } else { api.free(address) } }?)
    }

    fn foreign_allocation(&self, address: Address) -> Result<Option<ForeignAllocation>> {
        let api = self.gpu_of(None).enter()?;
        let Some(kind) = copy::kind_of(api, address)? else { return Ok(None) };
        let [base, size, device] = copy::pointer_attributes(
            api,
            address,
            [POINTER_RANGE_START, POINTER_RANGE_SIZE, POINTER_DEVICE],
        )?;
        let device = (kind != MemoryKind::Host).then_some(device);
        Ok(Some(ForeignAllocation { kind, base: Address(base), size, device }))
    }

    fn register_host_memory(&self, address: Address, size: usize) -> Result {
        let api = self.gpu_of(None).enter()?;
        // SAFETY: the driver checks the range.
        hint(unsafe { api.host_register(address, size, HOST_REGISTER_PORTABLE) })
    }

    fn unregister_host_memory(&self, address: Address) -> Result {
        let api = self.gpu_of(None).enter_to_release();
        // SAFETY: the driver checks the address.
        hint(unsafe { api.host_unregister(address) })
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory<Engine<V>>> {
        Ok(self)
    }

    fn build(&self, build: &Build<Engine<V>>, log: &mut String) -> Result<Module> {
        Module::build(build, log)
    }

    fn import_module(&self, module: Native) -> Result<ImportedModule<Engine<V>>> {
        let gpu = self.first();
        let devices = vec![gpu.device as usize];
        Ok(ImportedModule { module: Module::import(gpu, module), stage: Stage::Executable, devices })
    }

    fn import_kernel(&self, kernel: Native) -> Result<(Kernel, String, Option<usize>)> {
        let gpu = self.first();
        gpu.enter()?;
        let (name, module) = gpu.driver.identify(RawFunction(kernel.handle))?;
        let kernel = Kernel::new(gpu, module, RawFunction(kernel.handle), &name, &[])?;
        Ok((kernel, name, Some(module.0)))
    }

    fn create_image(&self, device: &'static Device, desc: &ImageDesc, _host: HostData) -> Result<Image> {
        Image::new(device.gpu, desc)
    }

    fn import_image(&self, image: Native, desc: &ImageDesc) -> Result<Image> {
        Image::import(self.first(), image, desc)
    }

    fn create_sampler(&self, _device: &'static Device, desc: &SamplerDesc) -> Result<Sampler> {
        Ok(Sampler::new(desc))
    }

    fn bindless_images(&self) -> Result<&dyn BindlessImages<Engine<V>>> {
        Ok(self)
    }

    fn create_graph(&self, device: &'static Device, nodes: &[Node<Engine<V>>]) -> Result<Option<Graph>> {
        Graph::new(device, nodes)
    }

    fn create_open_graph(&self, device: &'static Device) -> Result<Graph> {
        Graph::open(device)
    }
}

/// The outcome of a hint. The driver is free to decline one, but a broken device must still show.
pub fn hint(outcome: DriverResult) -> Result {
    match outcome {
        Err(failure) if failure.is_fault() || failure.code == code::OUT_OF_MEMORY => Err(failure.into()),
        _ => Ok(()),
    }
}
