//! Contexts, and the way to everything that is made in one.

use std::sync::Arc;

use ferrule_kit::backend::{
    Build, ForeignAllocation, HostData, ImageDesc, ImportedModule, MemoryKind, Node, QueueOptions,
    SamplerDesc,
};

use crate::buffer::Buffer;
use crate::driver::Extensions;
use crate::event::{self, Event};
use crate::graph::Graph;
use crate::image::{self, Image};
use crate::kernel::Kernel;
use crate::memory::{self, Svm};
use crate::prelude::*;
use crate::program::Program;
use crate::queue::Queue;

#[derive(Clone)]
pub struct Context {
    handle: Arc<Handle>,
    pub functions: &'static Extensions,
    /// Stands in for Intel's USM where that is missing.
    pub svm: Option<Arc<Svm>>,
}

impl Context {
    pub fn create(devices: &[&Device]) -> Result<Self> {
        let ids = distinct_ids(devices);
        let platform = devices[0].id.get(CL_DEVICE_PLATFORM)?;
        let properties = [CL_CONTEXT_PLATFORM, platform, 0];
        // SAFETY: the properties end in zero, and the devices are live.
        let raw = unsafe {
            create!(clCreateContext(properties.as_ptr(), ids.len() as u32, ids.as_ptr(), None, null_mut()))
        }?;
        Ok(Self::new(Handle::new(Kind::Context, raw), devices))
    }

    pub fn new(handle: Handle, devices: &[&Device]) -> Self {
        let from_intel = devices.iter().any(|device| device.usm.from_intel);
        let svm = (!from_intel).then(|| Arc::new(Svm::new(devices)));
        Self { handle: Arc::new(handle), functions: devices[0].functions, svm }
    }

    pub fn raw(&self) -> cl_context {
        self.handle.raw()
    }
}

/// The driver's handles of some devices, each once: compute slices share their parent's.
pub fn distinct_ids(devices: &[&Device]) -> Vec<cl_device_id> {
    let mut ids = Vec::new();
    for id in devices.iter().map(|device| device.id.raw()) {
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    ids
}

impl Object for Context {
    fn native(&self) -> Result<usize> {
        self.handle.native()
    }
}

impl backend::Context<OpenCl> for Context {
    fn create_queue(&self, device: &'static Device, options: QueueOptions) -> Result<Queue> {
        Queue::create(self, device, options)
    }

    fn create_queue_on_device(
        &self,
        device: &'static Device,
        options: QueueOptions,
        is_default: bool,
    ) -> Result<Queue> {
        Queue::create_on_device(self, device, options, is_default)
    }

    fn import_queue(
        &self,
        queue: Native,
        _device: Option<&'static Device>,
        _immediate: bool,
        _wanted: QueueOptions,
    ) -> Result<(Queue, usize, QueueOptions)> {
        Queue::import(self, queue)
    }

    fn import_event(&self, event: Native) -> Result<Event> {
        if event.handle != 0 {
            return Handle::import(Kind::Event, event).map(Event::from);
        }
        let complete = event::user_event(self)?;
        event::set_status(&complete, CL_COMPLETE)?;
        Ok(complete.into())
    }

    fn allocate(&self, kind: MemoryKind, device: Option<&'static Device>, size: usize) -> Result<Address> {
        memory::allocate(self, kind, device, size)
    }

    fn free(&self, _kind: MemoryKind, _device: Option<&'static Device>, address: Address) -> Result {
        memory::free(self, address)
    }

    fn foreign_allocation(&self, address: Address) -> Result<Option<ForeignAllocation>> {
        memory::foreign_allocation(self, address)
    }

    fn create_buffer(&self, size: usize, access: Access, host: HostData) -> Result<Buffer> {
        Buffer::create(self, size, access, host)
    }

    fn import_buffer(&self, buffer: Native) -> Result<(Buffer, usize)> {
        Buffer::import(buffer)
    }

    fn build(&self, build: &Build<OpenCl>, log: &mut String) -> Result<Program> {
        Program::build(self, build, log)
    }

    fn import_module(&self, module: Native) -> Result<ImportedModule<OpenCl>> {
        Program::import(self, module)
    }

    fn import_kernel(&self, kernel: Native) -> Result<(Kernel, String, Option<usize>)> {
        let handle = Handle::import(Kind::Kernel, kernel)?;
        let (name, program) = (handle.text(CL_KERNEL_FUNCTION_NAME)?, handle.get(CL_KERNEL_PROGRAM)?);
        Ok((Kernel::new(self, handle), name, Some(program)))
    }

    fn create_image(&self, device: &'static Device, desc: &ImageDesc, host: HostData) -> Result<Image> {
        image::check_size(device, desc)?;
        Image::create(self, desc, host)
    }

    fn import_image(&self, image: Native, desc: &ImageDesc) -> Result<Image> {
        Image::import(image, desc)
    }

    fn create_sampler(&self, _device: &'static Device, desc: &SamplerDesc) -> Result<Handle> {
        image::create_sampler(self, desc)
    }

    fn import_sampler(&self, sampler: Native) -> Result<(Handle, SamplerDesc)> {
        image::import_sampler(sampler)
    }

    fn create_graph(&self, device: &'static Device, nodes: &[Node<OpenCl>]) -> Result<Option<Graph>> {
        Graph::record(self, device, nodes)
    }

    fn create_open_graph(&self, device: &'static Device) -> Result<Graph> {
        Graph::open(self, device)
    }
}
