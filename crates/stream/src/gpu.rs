//! A physical device: what a root device and its sub-devices share.

use ferrule_jit::compiler::Compiler;
use ferrule_kit::abi::UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE;
use ferrule_kit::{Error, Result};
use once_cell::sync::OnceCell;

use crate::api::{Api, DriverResult, RawContext, code, output};
use crate::host_memory;
use crate::vendor::{Attribute, Driver};

pub struct Gpu {
    pub driver: &'static dyn Driver,
    pub api: &'static Api,
    /// The driver's number for it.
    pub device: i32,
    /// Whether kernels can read and write memory from `malloc`, as with HMM or XNACK.
    pub reaches_pageable_memory: bool,
    compiler: std::result::Result<Box<dyn Compiler>, String>,
    context: OnceCell<RawContext>,
}

impl Gpu {
    pub fn new(driver: &'static dyn Driver, ordinal: i32) -> Result<Self> {
        let api = driver.api();
        // SAFETY: the call writes one integer.
        let device = output(|device| unsafe { api.device_get(device, ordinal) })?;
        let gpu = Self {
            driver,
            api,
            device,
            reaches_pageable_memory: false,
            compiler: driver.compiler(device),
            context: OnceCell::new(),
        };
        Ok(Self { reaches_pageable_memory: gpu.has(Attribute::PageableMemoryAccess)?, ..gpu })
    }

    /// The compiler of translated kernels. The error says what to install.
    pub fn compiler(&self) -> Result<&dyn Compiler> {
        self.compiler.as_deref().map_err(|why| Error::new(UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE, why))
    }

    /// The context, which the first call makes.
    #[inline]
    pub fn context(&self) -> Result<RawContext> {
        self.context.get_or_try_init(|| self.open()).copied()
    }

    #[cold]
    fn open(&self) -> Result<RawContext> {
        let context = self.driver.open(self.device)?;
        host_memory::pin_all(self.api, || self.driver.make_current(context))?;
        Ok(context)
    }

    /// Whether this process has a context on it already, from Ferrule or from another library.
    pub fn is_in_use(&self) -> bool {
        self.opened().is_some() || self.driver.is_in_use(self.device)
    }

    /// Whether this is its context. A GPU that is not in use stays so.
    pub fn has_context(&self, context: RawContext) -> Result<bool> {
        let is_free_to_ask = !self.driver.has_contexts() || self.is_in_use();
        let own = || self.opened().map_or_else(|| self.driver.open(self.device), Ok);
        Ok(is_free_to_ask && own()? == context)
    }

    /// The context, if Ferrule has used the device.
    pub fn opened(&self) -> Option<RawContext> {
        self.context.get().copied()
    }

    /// Makes this the calling thread's device. It stays so, as vendor libraries expect.
    #[inline(always)]
    pub fn enter(&self) -> Result<&'static Api> {
        self.driver.make_current(self.context()?)?;
        Ok(self.api)
    }

    /// Destroys a driver object. Nobody could act on a failure, and at exit the driver may be gone.
    pub fn release(&self, destroy: impl FnOnce(&'static Api) -> DriverResult) {
        let _ = destroy(self.enter_to_release());
    }

    /// As [`Self::enter`], but a failure stops nothing: the release would never be tried again.
    pub fn enter_to_release(&self) -> &'static Api {
        self.enter().unwrap_or(self.api)
    }

    /// An attribute, or zero for one that this driver does not know.
    pub fn attribute(&self, attribute: Attribute) -> Result<usize> {
        let Some(number) = self.driver.attribute(attribute) else { return Ok(0) };
        // SAFETY: the call writes one integer.
        match output(|value| unsafe { self.api.device_attribute(value, number, self.device) }) {
            Ok(value) => Ok(value.max(0) as usize),
            Err(failure) if failure.code == code::INVALID_VALUE => Ok(0),
            Err(failure) => Err(failure.into()),
        }
    }

    pub fn has(&self, attribute: Attribute) -> Result<bool> {
        Ok(self.attribute(attribute)? != 0)
    }
}

/// Turns a query's "not ready" into `false`.
pub fn is_ready(query: DriverResult) -> Result<bool> {
    match query {
        Ok(()) => Ok(true),
        Err(failure) if failure.code == code::NOT_READY => Ok(false),
        Err(failure) => Err(failure.into()),
    }
}

/// The outcome of a wait or a query, or `answer` if the driver has shut down and so runs nothing any more.
///
/// Static objects wait for their work after the driver's exit handler, and release nothing if that fails.
pub fn or_after_shutdown<T>(outcome: Result<T>, answer: T) -> Result<T> {
    outcome.or_else(|error| if error.driver_code() == code::DEINITIALIZED { Ok(answer) } else { Err(error) })
}

/// The outcome of a hint. The driver is free to decline one, but a broken device must still show.
pub fn hint(outcome: DriverResult) -> Result {
    match outcome {
        Err(failure) if failure.is_fault() || failure.code == code::OUT_OF_MEMORY => Err(failure.into()),
        _ => Ok(()),
    }
}
