//! The OpenCL adapter. It reaches every installed driver through the ICD loader, `libOpenCL.so.1`.

mod buffer;
mod context;
mod context_state;
mod conv;
mod cross_device;
mod device;
mod device_info;
mod driver;
mod enqueue;
mod event;
mod extensions;
mod graph;
mod handle;
mod host_task;
mod image;
mod kernel;
mod memory;
mod partition;
mod pending_work;
mod platform;
mod program;
mod queue;
mod svm;
mod transfer;
mod usm_support;

use std::ffi::CStr;

use ferrule_kit::Result;
use ferrule_kit::backend::{self, Native};
use ferrule_kit::support::BackendName;
use opencl_sys::CL_CONTEXT_DEVICES;

use crate::context_state::ContextState;
use crate::device::Device;
use crate::handle::{Handle, Kind, Query};

pub struct OpenCl;

impl backend::Backend for OpenCl {
    const NAME: BackendName = BackendName::OpenCl;
    const OBJECTS_SPAN_DEVICES: bool = true;
    const WAITS_AT_EXIT: bool = true;

    type Device = Device;
    type Context = context::Context;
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

    fn create_context(devices: &[&'static Device]) -> Result<Self::Context> {
        ContextState::create(devices).map(context::Context)
    }

    unsafe fn devices_of_context(context: usize) -> Result<Vec<usize>> {
        // SAFETY: the caller's promise.
        unsafe { Handle::retain(Kind::Context, context) }?.list(CL_CONTEXT_DEVICES)
    }

    unsafe fn import_context(context: Native, devices: &[&'static Device]) -> Result<Self::Context> {
        // SAFETY: the caller's promise.
        let handle = unsafe { Handle::import(Kind::Context, context) }?;
        Ok(context::Context(ContextState::new(handle, devices)))
    }

    fn optimization_option(level: u8) -> &'static CStr {
        if level == 0 { c"-cl-opt-disable" } else { c"" }
    }
}

ferrule_kit::export_adapter!(OpenCl);
