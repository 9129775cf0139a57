//! One entry of a module that the driver has loaded.

use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicUsize};

use ferrule_kit::Result;
use ferrule_kit::backend::KernelLimits;
use smallvec::SmallVec;

use crate::api::{
    Dialect, FUNCTION_MAX_DYNAMIC_SHARED, FUNCTION_MAX_THREADS, FUNCTION_PRIVATE_BYTES, FUNCTION_REGISTERS,
    FUNCTION_SHARED_BYTES, FUNCTION_SHARED_CARVEOUT, RawFunction, RawModule, code, output,
};
use crate::batch::forget_functions;
use crate::gpu::{Gpu, hint};
use crate::vendor::Attribute;

/// Small enough to fill a compute unit whatever the registers, and large enough to hide a group's start.
const BEST_GROUP_SIZE: usize = 256;

/// Parameters that a launch lists without allocating.
pub const INLINE_PARAMETERS: usize = 128;

pub type Parameters = SmallVec<[*mut c_void; INLINE_PARAMETERS]>;

/// Where the driver finds a parameter. It only reads there.
pub fn place<T: ?Sized>(value: &T) -> *mut c_void {
    from_ref(value).cast_mut().cast()
}

pub struct Function {
    gpu: &'static Gpu,
    pub raw: RawFunction,
    /// The dynamic local memory that a launch is known to be allowed.
    allowed_bytes: AtomicUsize,
    /// What [`Self::set_carveout`] was given last.
    carveout: AtomicI32,
}

impl Function {
    /// # Safety
    /// The function's module must outlive the result.
    pub unsafe fn new(gpu: &'static Gpu, raw: RawFunction) -> Self {
        Self { gpu, raw, allowed_bytes: AtomicUsize::new(0), carveout: AtomicI32::new(-1) }
    }

    /// The entry `name`, if the module has it. The device must be current.
    ///
    /// # Safety
    /// The module must outlive the result.
    pub unsafe fn find(gpu: &'static Gpu, module: RawModule, name: &CStr) -> Result<Option<Self>> {
        // SAFETY: the caller keeps the module, and the call writes one handle.
        match output(|function| unsafe { gpu.api.module_function(function, module, name.as_ptr()) }) {
            Err(failure) if failure.code == code::NOT_FOUND || name.is_empty() => Ok(None),
            // SAFETY: the caller's promise.
            found => Ok(Some(unsafe { Self::new(gpu, found?) })),
        }
    }

    fn attribute(&self, attribute: i32) -> Result<usize> {
        // SAFETY: the function is loaded, and the call writes one integer.
        let value = output(|value| unsafe { self.gpu.api.function_attribute(value, attribute, self.raw) })?;
        Ok(value.max(0) as usize)
    }

    /// All that the driver knows.
    pub fn limits(&self) -> Result<KernelLimits> {
        self.gpu.enter()?;
        let (max_group_size, warp) =
            (self.attribute(FUNCTION_MAX_THREADS)?, self.gpu.attribute(Attribute::WarpSize)?);
        Ok(KernelLimits {
            max_group_size,
            best_group_size: BEST_GROUP_SIZE.min(max_group_size),
            preferred_multiple: warp,
            max_sub_group_size: warp as u32,
            static_local_bytes: self.attribute(FUNCTION_SHARED_BYTES)?,
            private_bytes: self.attribute(FUNCTION_PRIVATE_BYTES)?,
            registers: Some(self.attribute(FUNCTION_REGISTERS)? as u32),
            ..KernelLimits::default()
        })
    }

    /// The function, made ready for launches with `bytes` of dynamic local memory. The device has `most` in all.
    #[inline]
    pub fn for_local_bytes(&self, bytes: usize, most: usize) -> Result<RawFunction> {
        if bytes > self.allowed_bytes.load(Acquire) {
            self.allow(bytes, most)?;
        }
        Ok(self.raw)
    }

    /// Opts in to all that the device has, so that threads with different needs cannot undo each other.
    #[cold]
    fn allow(&self, bytes: usize, most: usize) -> Result {
        let api = self.gpu.enter()?;
        let fixed = self.attribute(FUNCTION_SHARED_BYTES)?;
        let mut allowed = self.gpu.attribute(Attribute::LocalMemory)?.saturating_sub(fixed);
        if bytes > allowed {
            allowed = most.saturating_sub(fixed);
            // SAFETY: the function is loaded.
            unsafe { api.function_set_attribute(self.raw, FUNCTION_MAX_DYNAMIC_SHARED, allowed as i32) }?;
        }
        self.allowed_bytes.fetch_max(allowed, Release);
        Ok(())
    }

    /// How many such groups one compute unit runs together. `most` is as for [`Self::for_local_bytes`].
    pub fn occupancy(&self, group_size: usize, local_bytes: usize, most: usize) -> Result<u32> {
        let (api, raw) = (self.gpu.enter()?, self.for_local_bytes(local_bytes, most)?);
        // SAFETY: the function is loaded, and the call writes one integer.
        Ok(output(|groups| unsafe { api.occupancy(groups, raw, group_size as i32, local_bytes) })? as u32)
    }

    /// Asks for this share of the first-level cache as local memory, or with -1 for the driver's choice.
    pub fn set_carveout(&self, percent: i32) -> Result {
        let api = self.gpu.enter()?;
        // SAFETY: the function is loaded.
        hint(unsafe { api.function_set_attribute(self.raw, FUNCTION_SHARED_CARVEOUT, percent) })?;
        // libsycl repeats the setting before each launch, and a batch's graphs are stale only after a change.
        if self.carveout.swap(percent, Relaxed) != percent {
            forget_functions();
        }
        Ok(())
    }
}

/// A module of Ferrule's own making, and its one entry.
pub struct Standalone {
    pub function: Function,
    module: RawModule,
    /// HIP keeps a pointer to the image, where CUDA makes a copy.
    _image: Option<Vec<u8>>,
}

impl Standalone {
    /// # Safety
    /// `image` must be whole, and end with a NUL if it is text. The driver takes no length.
    pub unsafe fn load(gpu: &'static Gpu, image: &[u8], entry: &CStr) -> Result<Self> {
        let kept = (gpu.api.dialect() == Dialect::Hip).then(|| ferrule_kit::host_copy(image)).transpose()?;
        let (api, image) = (gpu.enter()?, kept.as_deref().unwrap_or(image).as_ptr().cast());
        // SAFETY: the caller vouches for the image, and the first two calls each write one handle.
        unsafe {
            let module = output(|module| api.module_load(module, image, 0, null_mut(), null_mut()))?;
            let raw = output(|function| api.module_function(function, module, entry.as_ptr()))
                .inspect_err(|_| gpu.release(|api| api.module_unload(module)))?;
            Ok(Self { function: Function::new(gpu, raw), module, _image: kept })
        }
    }
}

impl Drop for Standalone {
    fn drop(&mut self) {
        forget_functions();
        // SAFETY: the module is ours, and no work uses it.
        self.function.gpu.release(|api| unsafe { api.module_unload(self.module) });
    }
}
