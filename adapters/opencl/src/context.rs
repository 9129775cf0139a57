//! Contexts, and the creation of every object that belongs to one.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, Access, Address, Build, ForeignAllocation, HostData, ImageDesc, ImportedModule, MemoryKind, Native,
    Node, Object, QueueOptions, SamplerDesc,
};
use ferrule_kit::{Result, ensure};
use opencl_sys::*;

use crate::buffer::Buffer;
use crate::context_state::ContextState;
use crate::device::Device;
use crate::event::{self, Event};
use crate::graph::Graph;
use crate::handle::{Handle, Kind, Query};
use crate::image::{self, Image};
use crate::kernel::Kernel;
use crate::program::Program;
use crate::queue::Queue;
use crate::{OpenCl, memory};

pub struct Context(pub ContextState);

impl Context {
    /// Passes an object that is to be imported only if it is this context's. A refused one stays the caller's.
    ///
    /// # Safety
    /// `object` must be null or a live one of that kind.
    unsafe fn own(&self, kind: Kind, context_query: cl_uint, object: Native) -> Result<Native> {
        // SAFETY: as the caller promises.
        let borrowed = unsafe { Handle::import(kind, Native { owned: false, ..object }) }?;
        let owner: cl_context = borrowed.get(context_query)?;
        ensure!(owner == self.0.raw(), UR_RESULT_ERROR_INVALID_CONTEXT, "the {kind:?} is another context's");
        Ok(object)
    }
}

impl Object for Context {
    fn native(&self) -> Result<usize> {
        self.0.handle().native()
    }
}

impl backend::Context<OpenCl> for Context {
    fn create_queue(&self, device: &'static Device, options: QueueOptions) -> Result<Queue> {
        Queue::create(&self.0, device, options)
    }

    fn create_queue_on_device(
        &self,
        device: &'static Device,
        options: QueueOptions,
        is_default: bool,
    ) -> Result<Queue> {
        Queue::create_on_device(&self.0, device, options, is_default)
    }

    unsafe fn import_queue(
        &self,
        queue: Native,
        _device: Option<&'static Device>,
        _immediate: bool,
        _wanted: QueueOptions,
    ) -> Result<(Queue, usize, QueueOptions)> {
        // SAFETY: the caller's promise.
        unsafe { Queue::import(&self.0, self.own(Kind::Queue, CL_QUEUE_CONTEXT, queue)?) }
    }

    unsafe fn import_event(&self, event: Native) -> Result<Event> {
        if event.handle != 0 {
            // SAFETY: the caller's promise.
            return unsafe { Handle::import(Kind::Event, self.own(Kind::Event, CL_EVENT_CONTEXT, event)?) }
                .map(Event::from);
        }
        let complete = event::user_event(&self.0)?;
        event::set_status(&complete, CL_COMPLETE)?;
        Ok(complete.into())
    }

    fn allocate(&self, kind: MemoryKind, device: Option<&'static Device>, size: usize) -> Result<Address> {
        memory::allocate(&self.0, kind, device, size)
    }

    unsafe fn free(&self, _kind: MemoryKind, _device: Option<&'static Device>, address: Address) -> Result {
        // SAFETY: the caller's promise.
        unsafe { memory::free(&self.0, address) }
    }

    fn foreign_allocation(&self, address: Address) -> Result<Option<ForeignAllocation>> {
        memory::foreign_allocation(&self.0, address)
    }

    unsafe fn create_buffer(&self, size: usize, access: Access, host: HostData) -> Result<Buffer> {
        // SAFETY: the caller's promise.
        unsafe { Buffer::create(&self.0, size, access, host) }
    }

    unsafe fn import_buffer(&self, buffer: Native) -> Result<(Buffer, usize)> {
        // SAFETY: the caller's promise.
        unsafe { Buffer::import(self.own(Kind::Memory, CL_MEM_CONTEXT, buffer)?) }
    }

    fn build(&self, build: &Build<OpenCl>, log: &mut String) -> Result<Program> {
        Program::build(&self.0, build, log)
    }

    unsafe fn import_module(&self, module: Native) -> Result<ImportedModule<OpenCl>> {
        // SAFETY: the caller's promise.
        unsafe { Program::import(&self.0, self.own(Kind::Program, CL_PROGRAM_CONTEXT, module)?) }
    }

    unsafe fn import_kernel(&self, kernel: Native) -> Result<(Kernel, String, Option<usize>)> {
        // SAFETY: the caller's promise.
        let handle =
            unsafe { Handle::import(Kind::Kernel, self.own(Kind::Kernel, CL_KERNEL_CONTEXT, kernel)?) }?;
        let (name, program) = (handle.text(CL_KERNEL_FUNCTION_NAME)?, handle.get(CL_KERNEL_PROGRAM)?);
        Ok((Kernel::new(&self.0, handle), name, Some(program)))
    }

    unsafe fn create_image(
        &self,
        device: &'static Device,
        desc: &ImageDesc,
        host: HostData,
    ) -> Result<Image> {
        image::check_size(device, desc)?;
        // SAFETY: the caller's promise.
        unsafe { Image::create(&self.0, desc, host) }
    }

    unsafe fn import_image(&self, image: Native, desc: &ImageDesc) -> Result<Image> {
        // SAFETY: the caller's promise.
        unsafe { Image::import(self.own(Kind::Memory, CL_MEM_CONTEXT, image)?, desc) }
    }

    fn create_sampler(&self, _device: &'static Device, desc: &SamplerDesc) -> Result<Handle> {
        image::create_sampler(&self.0, desc)
    }

    unsafe fn import_sampler(&self, sampler: Native) -> Result<(Handle, SamplerDesc)> {
        // SAFETY: the caller's promise.
        unsafe { image::import_sampler(self.own(Kind::Sampler, CL_SAMPLER_CONTEXT, sampler)?) }
    }

    fn create_graph(&self, device: &'static Device, nodes: &[Node<OpenCl>]) -> Result<Option<Graph>> {
        Graph::record(&self.0, device, nodes)
    }

    fn create_open_graph(&self, device: &'static Device) -> Result<Graph> {
        Graph::open(&self.0, device)
    }
}
