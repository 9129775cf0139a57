//! A backend that does nothing, so that all that is measured through it is the loader and the kit.
//!
//! It hands out addresses with no memory behind them, and its work is complete only after a wait.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_kit::backend::{
    ALLOCATION_ALIGNMENT, Address, Backend, Build, Command, Context, Description, Device, Event, Features,
    Kernel, KernelLimits, MemoryKind, Module, Object, Order, Platform, Progress, Queue, QueueOptions,
    Timestamps, Unsupported,
};
use ferrule_kit::support::BackendName;
use ferrule_kit::{Error, Result};

/// The backend, and each of its objects but the device.
struct Idle;

struct IdleDevice(Description);

impl Backend for Idle {
    const NAME: BackendName = BackendName::NativeCpu;

    type Device = IdleDevice;
    type Context = Self;
    type Queue = Self;
    type Event = Self;
    type Module = Self;
    type Kernel = Self;
    type Buffer = Unsupported;
    type Image = Unsupported;
    type Sampler = Unsupported;
    type Graph = Unsupported;
    type PhysicalMemory = Unsupported;

    fn discover() -> Result<Vec<Platform<Self>>> {
        let description = Description { features: Features::DEVICE_MEMORY, ..Description::unlimited("idle") };
        Ok(vec![Platform::new("idle", "Ferrule", "1", vec![IdleDevice(description)])])
    }

    fn create_context(_devices: &[&'static IdleDevice]) -> Result<Self> {
        Ok(Self)
    }
}

impl Object for Idle {}
impl Object for IdleDevice {}

impl Device<Idle> for IdleDevice {
    fn description(&self) -> &Description {
        &self.0
    }
}

impl Context<Idle> for Idle {
    fn create_queue(&self, _device: &'static IdleDevice, _options: QueueOptions) -> Result<Self> {
        Ok(Self)
    }

    fn allocate(
        &self,
        _kind: MemoryKind,
        _device: Option<&'static IdleDevice>,
        size: usize,
    ) -> Result<Address> {
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 20);
        Ok(Address(NEXT.fetch_add(size.next_multiple_of(ALLOCATION_ALIGNMENT), Relaxed)))
    }

    unsafe fn free(
        &self,
        _kind: MemoryKind,
        _device: Option<&'static IdleDevice>,
        _address: Address,
    ) -> Result {
        Ok(())
    }

    fn build(&self, _build: &Build<Idle>, _log: &mut String) -> Result<Self> {
        Ok(Self)
    }
}

impl Queue<Idle> for Idle {
    unsafe fn submit(&self, command: &Command<Idle>, order: Order<Idle>) -> Result<Option<Self>> {
        // A real backend reads the command, so the kit must not get away without making it.
        std::hint::black_box((command, order.after));
        Ok(order.wants_event.then_some(Self))
    }

    fn finish(&self) -> Result {
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(false)
    }
}

impl Event for Idle {
    fn progress(&self) -> Result<Progress> {
        Ok(Progress::Submitted)
    }

    fn wait(&self) -> Result {
        Ok(())
    }

    fn timestamps(&self) -> Result<Timestamps> {
        Err(Error::unsupported("profiling"))
    }
}

impl Module<Idle> for Idle {
    fn kernel(&self, _name: &CStr) -> Result<Self> {
        Ok(Self)
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl Kernel<Idle> for Idle {
    fn limits(&self, _device: &'static IdleDevice) -> Result<KernelLimits> {
        Ok(KernelLimits { argument_count: Some(1), max_group_size: 1024, ..KernelLimits::default() })
    }
}

ferrule_kit::export_adapter!(Idle);
