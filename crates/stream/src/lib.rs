//! One engine for CUDA and HIP. An adapter implements [`Driver`] and [`Vendor`], and exports an [`Engine`].
//!
//! A launch is prepared in `kernel.rs`. `queue.rs` picks its stream, `submit.rs` orders it there, and the guard
//! of `tracked_stream.rs` lets it reach the driver. Other commands take the last step through `command.rs`.
//! In a burst of launches, `batch` holds the driver calls back and makes them as graphs.

pub mod api;
mod batch;
mod bindless;
mod clock;
mod command;
mod context;
mod copy;
mod device;
mod device_info;
mod driver_graph;
mod event;
mod fill;
mod function;
mod gpu;
mod graph;
mod host_memory;
mod image;
#[cfg(test)]
mod interleavings;
mod kernel;
mod lazy_event;
mod native;
mod pointer;
mod program;
mod queue;
mod sharing;
mod staging;
mod stream;
mod stream_set;
mod submit;
mod sync;
mod tracked_stream;
mod translated;
mod vendor;
mod virtual_memory;

use std::sync::OnceLock;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Backend, Native, Platform, Unsupported};
use ferrule_kit::support::BackendName;
use ferrule_kit::{Result, ensure};
pub use fill::FILL_KERNEL;
pub use native::OFFSET_SUFFIX;
pub use vendor::{
    Attribute, BatchingFacts, ComputePartition, Driver, Engine, Facts, FillModule, RawLaunch, Repair, Vendor,
};

use crate::api::{RawContext, output};
use crate::context::Context;
use crate::device::Device;
use crate::gpu::Gpu;

static GPUS: OnceLock<Vec<Gpu>> = OnceLock::new();

impl<V: Vendor> Backend for Engine<V> {
    const NAME: BackendName = V::NAME;

    type Device = Device;
    type Context = Context;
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
        let driver = V::load()?;
        let facts = driver.facts();
        // SAFETY: the call writes one integer.
        let count = output(|count| unsafe { driver.api().device_count(count) })?;
        ensure!(
            count > 0,
            UR_RESULT_ERROR_DEVICE_NOT_FOUND,
            "the driver has no device. {}",
            facts.no_device_advice
        );

        batch::prepare(driver);
        let gpus = (0..count).map(|ordinal| Gpu::new(driver, ordinal)).collect::<Result<_>>()?;
        let devices = GPUS.get_or_init(|| gpus).iter().map(Device::whole).collect::<Result<_>>()?;
        Ok(vec![Platform::new(facts.platform, facts.vendor, &facts.version, devices)])
    }

    fn create_context(devices: &[&'static Device]) -> Result<Context> {
        Ok(Context::new(devices))
    }

    fn keeping_current<T>(housekeeping: impl FnOnce() -> T) -> T {
        let Some([Gpu { driver, .. }, _, ..]) = GPUS.get().map(Vec::as_slice) else { return housekeeping() };
        let (current, outcome) = (driver.current(), housekeeping());
        // Our own next call sets the device anyway, and reports it if that fails.
        let _ = current.map(|current| driver.make_current(current));
        outcome
    }

    unsafe fn devices_of_context(context: usize) -> Result<Vec<usize>> {
        let is_owner = |gpu: &&Gpu| gpu.has_context(RawContext(context)).unwrap_or(false);
        let owner = GPUS.get().into_iter().flatten().find(is_owner);
        let devices: Vec<_> = owner.iter().map(|gpu| gpu.device as usize).collect();
        ensure!(
            !devices.is_empty(),
            UR_RESULT_ERROR_INVALID_CONTEXT,
            "name the device of the imported context"
        );
        Ok(devices)
    }

    unsafe fn import_context(context: Native, devices: &[&'static Device]) -> Result<Context> {
        Context::import(context, devices)
    }
}
