//! What a backend implements. The kit has checked every argument that can be checked.
//!
//! Every backend's folder has the same shape: `lib.rs` ([`Backend`] and the export), `driver` (the driver's
//! functions), `conv.rs` (errors and enums), `device.rs` and `device_info.rs`, `context.rs`, `queue.rs`,
//! `event.rs`, `program.rs`, `kernel.rs`, and as needed `image.rs`, `graph.rs` and `virtual_memory.rs`.
//! `native-cpu` has no driver. For CUDA and HIP that folder is `stream`, and theirs hold what differs.
//!
//! The kit promises:
//! - Devices live for ever. A context outlives all that was made from it, a queue its events (unless
//!   the queue has finished), a module its kernels, and a buffer its sub-buffers.
//! - A queue has finished before it is dropped. USM, modules, kernels, images, samplers and graphs go
//!   only once no work can use them. An event or a driver's buffer may be dropped with work pending.
//! - Objects in one call belong to one context, offsets lie inside their buffers and images, no size
//!   is zero, and a method that belongs to a [`Features`] flag is called only with that flag set.
//! - After a fork, the child calls nothing.
//!
//! In return every method may be called from any thread, and a `Drop` ignores driver errors: at exit
//! the driver may be gone.

mod command;
mod context;
mod device;
mod image;
mod memory;
mod program;
mod queue;
mod unsupported;

use std::ffi::CStr;

pub use command::{Argument, Command, Fill, Geometry, HostTask, ImagePlace, Launch, Pitched, Place};
pub use context::Context;
pub use device::{Description, Device, Features, Info, Partition, Partitioning, Peer, Platform};
use ferrule_support::BackendName;
pub use image::{
    BindlessImages, Image, ImageDesc, ImageFormat, ImageHandle, ImageMemory, ImageUse, MipSampling,
    SamplerDesc,
};
pub use memory::{
    ALLOCATION_ALIGNMENT, Access, Buffer, ForeignAllocation, HostData, IpcHandle, MemoryKind, Sharing,
    VirtualMemory,
};
pub use program::{
    Build, ImportedModule, Input, Kernel, KernelLimits, KernelMetadata, KernelSetting, Metadata, Module,
    SpecializationConstant, SpirvCode, Stage,
};
pub use queue::{
    DefaultStream, Event, Graph, LateError, NativeEvents, Node, Order, Priority, Progress, Queue,
    QueueOptions, Timestamps,
};
pub use unsupported::Unsupported;

use crate::{Error, Result};

/// One driver API. A type that it has no use for is [`Unsupported`].
pub trait Backend: Sized + 'static {
    const NAME: BackendName;

    /// Whether the driver's buffers, images and modules each serve all devices of a context, as
    /// OpenCL's do. Otherwise the kit builds buffers over USM, keeps a module for each device, and
    /// moves contents between devices itself.
    const OBJECTS_SPAN_DEVICES: bool = false;

    /// Whether the driver waits for unfinished work while the process exits, and may hang or crash in that.
    const WAITS_AT_EXIT: bool = false;

    /// Whether a platform that is hidden from SYCL is still shown to a program that has no other device.
    const IS_LAST_RESORT: bool = false;

    type Device: Device<Self>;
    type Context: Context<Self>;
    type Queue: Queue<Self>;
    type Event: Event;
    type Module: Module<Self>;
    type Kernel: Kernel<Self>;
    /// Used only with [`Self::OBJECTS_SPAN_DEVICES`].
    type Buffer: Buffer;
    type Image: Image;
    type Sampler: Object;
    type Graph: Graph<Self>;
    type PhysicalMemory: Send + Sync + 'static;

    /// Loads the driver and lists its devices, without making a context. It is called once.
    ///
    /// The error is what `ferrule ls` shows: say why there is no device, and what to do about it.
    fn discover() -> Result<Vec<Platform<Self>>>;

    fn create_context(devices: &[&'static Self::Device]) -> Result<Self::Context>;

    /// The native handles of a foreign context's devices, for an import that names none.
    ///
    /// # Safety
    /// The handle must be a live context of the driver.
    unsafe fn devices_of_context(_context: usize) -> Result<Vec<usize>> {
        Err(Error::unsupported("importing a context without its devices"))
    }

    /// # Safety
    /// The [`Native`] must be a valid context.
    unsafe fn import_context(_context: Native, _devices: &[&'static Self::Device]) -> Result<Self::Context> {
        Err(Error::unsupported("importing a context"))
    }

    /// Runs `housekeeping`, which may reach any device, and leaves the thread's current device as it was.
    fn keeping_current<T>(housekeeping: impl FnOnce() -> T) -> T {
        housekeeping()
    }

    /// The build option that stands for the compiler's `-O<level>`.
    fn optimization_option(_level: u8) -> &'static CStr {
        c""
    }

    /// The build option that stands for `-ftarget-compile-fast` or `-foffload-fp32-prec-{div,sqrt}`.
    fn frontend_option(_option: &CStr) -> &'static CStr {
        c""
    }
}

/// A driver object that may have a handle to export.
pub trait Object: Send + Sync + 'static {
    /// The driver's own handle. Exporting it adds no reference.
    fn native(&self) -> Result<usize> {
        Err(Error::unsupported("a native handle for this kind of object"))
    }
}

/// A driver's handle that the caller brings.
///
/// It is valid if it is a live object of this driver. If `owned`, nobody else may release that reference.
/// Otherwise the object must outlive the one that is made from it.
#[derive(Clone, Copy, Debug)]
pub struct Native {
    pub handle: usize,
    /// Whether releasing the driver's object is now up to us.
    pub owned: bool,
}

/// An address in the process's or a device's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Address(pub usize);

impl Address {
    pub const NULL: Self = Self(0);

    pub fn of<T: ?Sized>(pointer: *const T) -> Self {
        Self(pointer.cast::<u8>().expose_provenance())
    }

    pub fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

impl std::ops::Add<usize> for Address {
    type Output = Self;

    fn add(self, offset: usize) -> Self {
        Self(self.0.wrapping_add(offset))
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}
