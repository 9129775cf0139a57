//! A physical device: what a root device and its sub-devices share. Each part is made on first need.

use ferrule_kit::Result;
use once_cell::sync::OnceCell;

use crate::api::{Api, DriverResult, RawContext, RawFunction, code, output};
use crate::clock::Clock;
use crate::staging::StagingPool;
use crate::{Attribute, Driver};

pub struct Gpu {
    pub driver: &'static dyn Driver,
    pub api: &'static Api,
    /// The driver's number for it.
    pub device: i32,
    context: OnceCell<RawContext>,
    pub clock: Clock,
    pub staging: StagingPool,
    pub fill_kernel: OnceCell<RawFunction>,
}

impl Gpu {
    pub fn new(driver: &'static dyn Driver, ordinal: i32) -> Result<Self> {
        let api = driver.api();
        Ok(Self {
            driver,
            api,
            // SAFETY: the call writes one integer.
            device: output(|device| unsafe { api.device_get(device, ordinal) })?,
            context: OnceCell::new(),
            clock: Clock::default(),
            staging: StagingPool::default(),
            fill_kernel: OnceCell::new(),
        })
    }

    #[inline]
    pub fn context(&self) -> Result<RawContext> {
        self.context.get_or_try_init(|| self.driver.open(self.device)).copied()
    }

    /// The context, if the device is already in use.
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
