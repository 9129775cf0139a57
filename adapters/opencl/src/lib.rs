//! The OpenCL adapter. It reaches every installed driver through the ICD loader, `libOpenCL.so.1`.

#[macro_use]
mod driver;

mod backlog;
mod buffer;
mod context;
mod conv;
mod device;
mod device_info;
mod event;
mod graph;
mod handle;
mod host_task;
mod image;
mod kernel;
mod memory;
mod platform;
mod program;
mod queue;
mod transfer;

use std::ffi::CStr;

use self::prelude::*;

/// What nearly every module needs.
mod prelude {
    pub use std::ffi::c_void;
    pub use std::ptr::{null, null_mut};

    pub use ferrule_kit::abi::*;
    pub use ferrule_kit::backend::{self, Access, Address, Native, Object};
    pub use ferrule_kit::{Error, Result, ensure};
    pub use opencl_sys::*;

    pub use crate::OpenCl;
    pub use crate::context::Context;
    pub use crate::device::Device;
    pub use crate::handle::{Handle, Kind, Query};
}

pub struct OpenCl;

impl backend::Backend for OpenCl {
    const NAME: ferrule_kit::support::BackendName = ferrule_kit::support::BackendName::OpenCl;
    const OBJECTS_SPAN_DEVICES: bool = true;
    const WAITS_AT_EXIT: bool = true;

    type Device = Device;
    type Context = Context;
    type Queue = queue::Queue;
    type Event = event::Event;
    type Module = program::Program;
    type Kernel = kernel::Kernel;
    type Buffer = buffer::Buffer;
    type Image = image::Image;
    type Sampler = Handle;
    type Graph = graph::Graph;
    type PhysicalMemory = backend::Unsupported;

    fn discover() -> Result<Vec<backend::Platform<Self>>> {
        platform::discover()
    }

    fn create_context(devices: &[&'static Device]) -> Result<Context> {
        Context::create(devices)
    }

    fn devices_of_context(context: usize) -> Result<Vec<usize>> {
        Handle::import(Kind::Context, Native { handle: context, owned: false })?.list(CL_CONTEXT_DEVICES)
    }

    fn import_context(context: Native, devices: &[&'static Device]) -> Result<Context> {
        Ok(Context::new(Handle::import(Kind::Context, context)?, devices))
    }

    fn optimization_option(level: u8) -> &'static CStr {
        if level == 0 { c"-cl-opt-disable" } else { c"" }
    }
}

ferrule_kit::export_adapter!(OpenCl);
