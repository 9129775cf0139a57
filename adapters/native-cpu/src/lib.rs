//! The host CPU adapter. It needs no driver: kernels are SPIR-V, which the system's C++ compiler
//! builds, or functions in the caller's own process.

mod context;
mod cpus;
mod device;
mod device_info;
mod event;
mod kernel;
mod program;
mod queue;
mod table;
mod translated;
mod virtual_memory;

use ferrule_kit::Result;
use ferrule_kit::backend::{Backend, Platform, Unsupported};
use ferrule_kit::support::{BackendName, Choice};

struct NativeCpu;

impl Backend for NativeCpu {
    const NAME: BackendName = BackendName::NativeCpu;
    const IS_LAST_RESORT: bool = true;

    type Device = device::Device;
    type Context = context::Context;
    type Queue = queue::Queue;
    type Event = event::Event;
    type Module = program::Module;
    type Kernel = kernel::Kernel;
    type Buffer = Unsupported;
    type Image = Unsupported;
    type Sampler = Unsupported;
    type Graph = Unsupported;
    type PhysicalMemory = std::fs::File;

    fn discover() -> Result<Vec<Platform<Self>>> {
        let device = device::Device::new(cpus::usable()?, false);
        let mut platform =
            Platform::new("SYCL_NATIVE_CPU", "Ferrule", env!("CARGO_PKG_VERSION"), vec![device]);
        platform.hidden_from_sycl = (!Choice::from_env().names(Self::NAME)).then(|| {
            "it is kept for programs that have no other device; name it in SYCL_BE, SYCL_PREFERRED_BE or \
             ONEAPI_DEVICE_SELECTOR to use it"
                .into()
        });
        Ok(vec![platform])
    }

    fn create_context(_devices: &[&'static device::Device]) -> Result<context::Context> {
        Ok(context::Context::default())
    }
}

ferrule_kit::export_adapter!(NativeCpu);
