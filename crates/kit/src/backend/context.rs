//! Contexts, which make every other object.

use super::command::Command;
use super::{
    Access, Address, Backend, BindlessImages, Build, ForeignAllocation, HostData, ImageDesc, ImportedModule,
    MemoryKind, Native, Node, Object, QueueOptions, SamplerDesc, Sharing, VirtualMemory,
};
use crate::{Error, Result};

pub trait Context<B: Backend>: Object {
    fn create_queue(&self, device: &'static B::Device, options: QueueOptions) -> Result<B::Queue>;

    /// A queue that kernels submit to, and the host never does.
    fn create_queue_on_device(
        &self,
        _device: &'static B::Device,
        _options: QueueOptions,
        _is_default: bool,
    ) -> Result<B::Queue> {
        Err(Error::unsupported("queues on the device"))
    }

    /// Wraps a driver's queue. `immediate` says that it is a Level Zero immediate command list. The
    /// result has the native handle of the queue's device, and its options: the driver's where its queues
    /// have any, and else those `wanted`.
    ///
    /// # Safety
    /// The [`Native`] must be a valid queue.
    unsafe fn import_queue(
        &self,
        _queue: Native,
        _device: Option<&'static B::Device>,
        _immediate: bool,
        _wanted: QueueOptions,
    ) -> Result<(B::Queue, usize, QueueOptions)> {
        Err(Error::unsupported("importing a queue"))
    }

    /// Wraps a driver's event. A null handle asks for a new event that is already complete.
    ///
    /// # Safety
    /// The [`Native`] must be a valid event, or null.
    unsafe fn import_event(&self, _event: Native) -> Result<B::Event> {
        Err(Error::unsupported("importing an event"))
    }

    /// Gets memory from the driver for the kit's pools. `device` is `None` for host memory.
    fn allocate(&self, kind: MemoryKind, device: Option<&'static B::Device>, size: usize) -> Result<Address>;

    /// # Safety
    /// `address` must be from [`Self::allocate`] with the same kind and device, and nothing may use it again.
    unsafe fn free(&self, kind: MemoryKind, device: Option<&'static B::Device>, address: Address) -> Result;

    /// What the driver knows of an address that is in none of the kit's pools.
    fn foreign_allocation(&self, _address: Address) -> Result<Option<ForeignAllocation>> {
        Ok(None)
    }

    /// Prepares ordinary host memory for quick copies. It is a hint.
    ///
    /// # Safety
    /// The memory must stay allocated until it is unregistered.
    unsafe fn register_host_memory(&self, _address: Address, _size: usize) -> Result {
        Ok(())
    }

    /// # Safety
    /// No work may be using the memory.
    unsafe fn unregister_host_memory(&self, _address: Address) -> Result {
        Ok(())
    }

    fn sharing(&self) -> Result<&dyn Sharing<B>> {
        Err(Error::unsupported("sharing memory"))
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory<B>> {
        Err(Error::unsupported("virtual memory"))
    }

    /// # Safety
    /// The [`HostData`] must be valid for the size.
    unsafe fn create_buffer(&self, _size: usize, _access: Access, _host: HostData) -> Result<B::Buffer> {
        Err(Error::unsupported("buffers of the driver's own"))
    }

    /// Wraps a driver's buffer, and gives its size.
    ///
    /// # Safety
    /// The [`Native`] must be a valid buffer.
    unsafe fn import_buffer(&self, _buffer: Native) -> Result<(B::Buffer, usize)> {
        Err(Error::unsupported("buffers of the driver's own"))
    }

    /// Makes a module. Text added to `log` is the build log, whatever the outcome.
    fn build(&self, build: &Build<B>, log: &mut String) -> Result<B::Module>;

    /// # Safety
    /// The [`Native`] must be a valid module.
    unsafe fn import_module(&self, _module: Native) -> Result<ImportedModule<B>> {
        Err(Error::unsupported("importing a program"))
    }

    /// Wraps a driver's kernel. The result has its name, and the native handle of its module if the
    /// driver can tell.
    ///
    /// # Safety
    /// The [`Native`] must be a valid kernel.
    unsafe fn import_kernel(&self, _kernel: Native) -> Result<(B::Kernel, String, Option<usize>)> {
        Err(Error::unsupported("importing a kernel"))
    }

    /// Makes an image, refusing a format that kernels could not read and a size that is too large.
    /// `host` is set only with [`Backend::OBJECTS_SPAN_DEVICES`]; otherwise the kit copies it in.
    ///
    /// # Safety
    /// The [`HostData`] must be valid for the description.
    unsafe fn create_image(
        &self,
        _device: &'static B::Device,
        _desc: &ImageDesc,
        _host: HostData,
    ) -> Result<B::Image> {
        Err(Error::unsupported("images"))
    }

    /// # Safety
    /// The [`Native`] must be a valid image.
    unsafe fn import_image(&self, _image: Native, _desc: &ImageDesc) -> Result<B::Image> {
        Err(Error::unsupported("importing an image"))
    }

    fn create_sampler(&self, _device: &'static B::Device, _desc: &SamplerDesc) -> Result<B::Sampler> {
        Err(Error::unsupported("samplers"))
    }

    /// # Safety
    /// The [`Native`] must be a valid sampler.
    unsafe fn import_sampler(&self, _sampler: Native) -> Result<(B::Sampler, SamplerDesc)> {
        Err(Error::unsupported("importing a sampler"))
    }

    fn bindless_images(&self) -> Result<&dyn BindlessImages<B>> {
        Err(Error::unsupported("bindless images"))
    }

    /// The row pitch that the driver dictates for an image in USM, whose rows have `row_bytes` of pixels.
    /// With `None` the kit picks one. The sizes are the caller's, unchecked.
    fn image_row_pitch(
        &self,
        _device: &'static B::Device,
        _row_bytes: usize,
        _height: usize,
        _pixel_bytes: usize,
    ) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Whether a graph can hold this command. The kit submits any other by itself, between two graphs.
    fn can_record(&self, _device: &'static B::Device, _command: &Command<B>) -> Result<bool> {
        Ok(true)
    }

    /// Records commands in the driver's own form. With `None` the kit replays them one by one.
    fn create_graph(&self, _device: &'static B::Device, _nodes: &[Node<B>]) -> Result<Option<B::Graph>> {
        Ok(None)
    }

    /// An empty graph that the caller fills through its native handle. It later comes as a
    /// [`Command::Graph`], to a queue or inside another graph.
    fn create_open_graph(&self, _device: &'static B::Device) -> Result<B::Graph> {
        Err(Error::unsupported("a native handle for command buffers"))
    }
}
