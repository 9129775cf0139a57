//! The Level Zero adapter, for Intel's GPUs.
//!
//! A command goes from `queue` to a `command_stream`, which holds on to its events, and then to `command`,
//! which appends it to one of the driver's command lists.

mod bindless;
mod clock;
mod command;
mod command_stream;
mod context;
mod context_state;
mod conv;
mod device;
mod device_info;
mod driver;
mod event;
mod event_pool;
mod graph;
mod hardware;
mod host_staged_copy;
mod host_task;
mod image;
mod kernel;
mod list;
mod pitched;
mod program;
mod queue;
mod virtual_memory;

use std::ffi::CStr;

use ferrule_kit::Result;
use ferrule_kit::backend::{Backend, Native, Platform, Unsupported};
use ferrule_kit::support::BackendName;

pub struct LevelZero;

impl Backend for LevelZero {
    const NAME: BackendName = BackendName::LevelZero;

    type Device = device::Device;
    type Context = context::Context;
    type Queue = queue::Queue;
    type Event = event::Event;
    type Module = program::Module;
    type Kernel = kernel::Kernel;
    type Buffer = Unsupported;
    type Image = image::Image;
    type Sampler = image::Sampler;
    type Graph = graph::Graph;
    type PhysicalMemory = virtual_memory::PhysicalMemory;

    fn discover() -> Result<Vec<Platform<Self>>> {
        device::discover()
    }

    fn create_context(devices: &[&'static Self::Device]) -> Result<Self::Context> {
        context::Context::new(devices)
    }

    unsafe fn import_context(context: Native, devices: &[&'static Self::Device]) -> Result<Self::Context> {
        // SAFETY: the caller's promise.
        unsafe { context::Context::import(context, devices) }
    }

    fn optimization_option(level: u8) -> &'static CStr {
        if level == 0 { c"-ze-opt-disable" } else { c"-ze-opt-level=2" }
    }

    fn frontend_option(option: &CStr) -> &'static CStr {
        match option.to_bytes() {
            b"-ftarget-compile-fast" => c"-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'",
            _ => c"-ze-fp32-correctly-rounded-divide-sqrt",
        }
    }
}

ferrule_kit::export_adapter!(LevelZero);
