//! The machine behind the CUDA and HIP mocks: all of their behaviour, under neither's names.
//!
//! An export takes the one lock and gets a [`Call`], whose methods are spread over the modules here.

mod arena;
pub mod array;
mod context;
pub mod copy;
mod error;
mod exports;
pub mod ffi;
mod graph;
mod handles;
mod host_kernels;
pub mod ipc;
pub mod launch;
pub mod memory;
pub mod module;
mod schedule;
mod shape;
mod stream;
mod texel;
mod vendor;
mod virtual_memory;

use std::cell::Cell;
use std::fmt::Display;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use error::{Error, Result};
pub use graph::exchange_capture_mode;
pub use handles::Handle;
use handles::Table;
use parking_lot::{Condvar, Mutex, MutexGuard};
pub use shape::Shape;
pub use vendor::Vendor;
pub use virtual_memory::{Access, Location, Properties};

use crate::{Fault, Ledger};

static FORKED: AtomicBool = AtomicBool::new(false);
static SHUT_DOWN: AtomicBool = AtomicBool::new(false);

pub struct Gpu {
    pub ledger: &'static Ledger,
    shape: LazyLock<Shape>,
    state: Mutex<Option<State>>,
    work_queued: Condvar,
    work_done: Condvar,
    /// The real drivers run all host functions on one thread, so one that blocks holds up the rest.
    host_thread: Mutex<()>,
}

pub struct State {
    devices: Vec<context::Device>,
    contexts: Table<context::Context>,
    streams: Table<stream::Stream>,
    events: Table<stream::Event>,
    modules: Table<module::Module>,
    functions: Table<module::Function>,
    graphs: graph::Graphs,
    images: array::Images,
    memory: memory::Memory,
    imports: ipc::Imports,
    mappings: virtual_memory::Mappings,
    schedule: schedule::Schedule,
}

/// What an injected fault does to a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It fails for lack of memory.
    Makes,
    /// It fails and does nothing.
    Does,
    /// A release or a wait: it takes effect and then fails, so that any leak is the caller's own.
    Ends,
}

/// One driver call in progress.
pub struct Call {
    pub shape: &'static Shape,
    pub ledger: &'static Ledger,
    gpu: &'static Gpu,
    name: &'static str,
    /// Whether an injected fault will fail the call after it has taken effect.
    doomed: bool,
    state: MutexGuard<'static, Option<State>>,
}

impl Gpu {
    pub const fn new(ledger: &'static Ledger, shape: fn() -> Shape) -> Self {
        Self {
            ledger,
            shape: LazyLock::new(shape),
            state: Mutex::new(None),
            work_queued: Condvar::new(),
            work_done: Condvar::new(),
            host_thread: Mutex::new(()),
        }
    }

    pub fn vendor(&self) -> Vendor {
        self.shape.vendor
    }

    /// The body of `cuInit` and `hipInit`.
    pub fn init(&'static self, name: &'static str, flags: u32) -> Result {
        extern "C" fn forked() {
            FORKED.store(true, Ordering::Relaxed);
        }
        extern "C" fn shut_down() {
            SHUT_DOWN.store(true, Ordering::Relaxed);
        }
        self.check_caller(name)?;
        if self.ledger.call(name) == Some(Fault::Injected) || self.ledger.knobs.fail_init() {
            return Err(self.shape.init_failure);
        }
        Error::INVALID_VALUE.unless(flags == 0)?;
        Error::NO_DEVICE.unless(self.shape.devices > 0)?;
        self.state.lock().get_or_insert_with(|| {
            // SAFETY: both handlers only set a flag.
            unsafe {
                libc::pthread_atfork(None, None, Some(forked));
                if self.vendor() == Vendor::Amd || self.ledger.knobs.flag("EXIT_EARLY") {
                    libc::atexit(shut_down);
                }
            }
            if name == "cuInit" {
                // SAFETY: with RTLD_NOLOAD no code runs. NVIDIA's driver opens itself here too.
                unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
            }
            State::new(&self.shape, self.ledger)
        });
        Ok(())
    }

    /// The body of every other export.
    pub fn enter(
        &'static self,
        name: &'static str,
        role: Role,
        body: impl FnOnce(&mut Call) -> Result,
    ) -> Result {
        self.check_caller(name)?;
        set_up_thread();
        let fault = self.ledger.call(name);
        let mut call = self.lock(name);
        Error::NOT_INITIALIZED.unless(call.state.is_some())?;
        if fault == Some(Fault::Lost) {
            call.devices.iter_mut().for_each(|device| device.fault = Some(Error::LAUNCH_FAILED));
        }
        call.spare_captures()?;
        call.doomed = fault == Some(Fault::Injected);
        let result = match (fault, role) {
            (Some(Fault::Injected), Role::Makes) => Err(Error::OUT_OF_MEMORY),
            (Some(Fault::Injected), Role::Does) => Err(Error::UNKNOWN),
            (Some(Fault::Injected), Role::Ends) => body(&mut call).and(Err(Error::UNKNOWN)),
            _ => body(&mut call),
        };
        call.hide_device_memory();
        if let Some(error) = result.err().filter(|&error| self.shape.is_checked && error != Error::NOT_READY)
        {
            call.violation(error, format_args!("a checker would report the error {}", error.0));
        }
        result
    }

    fn lock(&'static self, name: &'static str) -> Call {
        Call {
            shape: &self.shape,
            ledger: self.ledger,
            gpu: self,
            name,
            doomed: false,
            state: self.state.lock(),
        }
    }

    fn check_caller(&self, name: &str) -> Result {
        Error::NOT_INITIALIZED.unless(!FORKED.load(Ordering::Relaxed))?;
        if SHUT_DOWN.load(Ordering::Relaxed) {
            // ROCm deletes its devices in a static destructor, and no call checks for that.
            if self.vendor() == Vendor::Amd {
                self.ledger.violation(format_args!("{name}: called after the runtime's teardown"));
            }
            return Err(Error::DEINITIALIZED);
        }
        if schedule::on_device_thread() {
            self.ledger.violation(format_args!("{name}: called from a host function"));
            return Err(Error::NOT_PERMITTED);
        }
        Ok(())
    }
}

impl State {
    fn new(shape: &Shape, ledger: &'static Ledger) -> Self {
        Self {
            devices: (0..shape.devices).map(|_| context::Device::default()).collect(),
            contexts: Table::new("context", ledger),
            streams: Table::new("stream", ledger),
            events: Table::new("event", ledger),
            modules: Table::new("module", ledger),
            functions: Table::uncounted("function", ledger),
            graphs: graph::Graphs::new(ledger),
            images: array::Images::new(ledger),
            memory: memory::Memory::new(shape),
            imports: ipc::Imports::default(),
            mappings: virtual_memory::Mappings::new(ledger),
            schedule: schedule::Schedule::new(ledger.knobs),
        }
    }
}

impl Call {
    /// Reports a use that the real driver leaves undefined, and gives back the error to return.
    pub fn violation(&self, error: Error, what: impl Display) -> Error {
        self.ledger.violation(format_args!("{}: {what}", self.name));
        error
    }
}

impl Deref for Call {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_ref().expect("the driver has started")
    }
}

impl DerefMut for Call {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect("the driver has started")
    }
}

/// A thread's first wait for a lock enters the dynamic linker. A driver does so in a thread's first call at most.
fn set_up_thread() {
    thread_local!(static IS_SET_UP: Cell<bool> = const { Cell::new(false) });
    if !IS_SET_UP.replace(true) {
        Condvar::new().wait_for(&mut Mutex::new(()).lock(), Duration::ZERO);
    }
}
