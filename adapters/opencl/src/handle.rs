//! References to the driver's objects, and the queries that they answer.

use std::ffi::c_void;
use std::ptr::null_mut;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Native, Object};
use ferrule_kit::support::query::until_nul;
use ferrule_kit::{Result, ensure};
use opencl_sys::*;

use crate::driver::call;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Platform,
    Device,
    Context,
    Queue,
    Memory,
    Sampler,
    Program,
    Kernel,
    Event,
}

/// One reference to a live object of the driver's.
#[derive(Debug)]
pub struct Handle {
    raw: Address,
    kind: Kind,
}

impl Handle {
    /// Takes over a reference that the driver has just returned.
    ///
    /// # Safety
    /// `raw` must be a live object of this kind, and the reference must be the caller's to give.
    pub unsafe fn new(kind: Kind, raw: *mut c_void) -> Self {
        Self { raw: Address::of(raw), kind }
    }

    /// Takes over the caller's reference if it is given to us, and otherwise adds one of our own.
    ///
    /// # Safety
    /// `native` must be null or a live object of this kind.
    pub unsafe fn import(kind: Kind, native: Native) -> Result<Self> {
        ensure!(native.handle != 0, UR_RESULT_ERROR_INVALID_NULL_HANDLE, "the native handle is null");
        let raw = Address(native.handle).as_ptr();
        if !native.owned {
            // SAFETY: the caller vouches for the object.
            unsafe {
                match kind {
                    Kind::Platform => Ok(()),
                    Kind::Device => call!(clRetainDevice(raw)),
                    Kind::Context => call!(clRetainContext(raw)),
                    Kind::Queue => call!(clRetainCommandQueue(raw)),
                    Kind::Memory => call!(clRetainMemObject(raw)),
                    Kind::Sampler => call!(clRetainSampler(raw)),
                    Kind::Program => call!(clRetainProgram(raw)),
                    Kind::Kernel => call!(clRetainKernel(raw)),
                    Kind::Event => call!(clRetainEvent(raw)),
                }
            }?;
        }
        Ok(Self { raw: Address::of(raw), kind })
    }

    /// Adds a reference to an object.
    ///
    /// # Safety
    /// As for [`Self::import`].
    pub unsafe fn retain(kind: Kind, handle: usize) -> Result<Self> {
        // SAFETY: the caller vouches for the object.
        unsafe { Self::import(kind, Native { handle, owned: false }) }
    }

    /// Another reference to the same object.
    pub fn share(&self) -> Result<Self> {
        // SAFETY: `self` keeps the object alive.
        unsafe { Self::retain(self.kind, self.raw.0) }
    }

    #[inline]
    pub fn raw(&self) -> *mut c_void {
        self.raw.as_ptr()
    }
}

impl Object for Handle {
    fn native(&self) -> Result<usize> {
        Ok(self.raw.0)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let raw = self.raw();
        // SAFETY: this is our reference, and its last use.
        let _ = unsafe {
            match self.kind {
                Kind::Platform => Ok(()),
                Kind::Device => call!(clReleaseDevice(raw)),
                Kind::Context => call!(clReleaseContext(raw)),
                Kind::Queue => call!(clReleaseCommandQueue(raw)),
                Kind::Memory => call!(clReleaseMemObject(raw)),
                Kind::Sampler => call!(clReleaseSampler(raw)),
                Kind::Program => call!(clReleaseProgram(raw)),
                Kind::Kernel => call!(clReleaseKernel(raw)),
                Kind::Event => call!(clReleaseEvent(raw)),
            }
        };
    }
}

/// Something that answers in the manner of `clGet*Info`. The types asked for are plain C data.
pub trait Query {
    /// # Safety
    /// `out` has room for `size` bytes, and `size_out` is null or writable.
    unsafe fn ask(&self, name: cl_uint, size: usize, out: *mut c_void, size_out: *mut usize) -> Result;

    /// An answer that is one value. A narrower number is widened.
    fn get<T: Copy>(&self, name: cl_uint) -> Result<T> {
        // SAFETY: any bytes are a valid `T`, and the size is its own.
        unsafe {
            let mut value: T = std::mem::zeroed();
            self.ask(name, size_of::<T>(), (&raw mut value).cast(), null_mut())?;
            Ok(value)
        }
    }

    fn list<T: Copy>(&self, name: cl_uint) -> Result<Vec<T>> {
        let mut size = 0;
        // SAFETY: any bytes are a valid `T`, and the list has room for the size that the driver gave.
        unsafe {
            self.ask(name, 0, null_mut(), &mut size)?;
            let mut items = vec![std::mem::zeroed::<T>(); size.div_ceil(size_of::<T>())];
            if size > 0 {
                self.ask(name, size, items.as_mut_ptr().cast(), null_mut())?;
            }
            Ok(items)
        }
    }

    fn text(&self, name: cl_uint) -> Result<String> {
        self.list::<u8>(name).map(until_nul)
    }
}

impl Query for Handle {
    unsafe fn ask(&self, name: cl_uint, size: usize, out: *mut c_void, size_out: *mut usize) -> Result {
        let raw = self.raw();
        // SAFETY: the object is live, and the caller vouches for the outputs.
        unsafe {
            match self.kind {
                Kind::Platform => call!(clGetPlatformInfo(raw, name, size, out, size_out)),
                Kind::Device => call!(clGetDeviceInfo(raw, name, size, out, size_out)),
                Kind::Context => call!(clGetContextInfo(raw, name, size, out, size_out)),
                Kind::Queue => call!(clGetCommandQueueInfo(raw, name, size, out, size_out)),
                Kind::Memory => call!(clGetMemObjectInfo(raw, name, size, out, size_out)),
                Kind::Sampler => call!(clGetSamplerInfo(raw, name, size, out, size_out)),
                Kind::Program => call!(clGetProgramInfo(raw, name, size, out, size_out)),
                Kind::Kernel => call!(clGetKernelInfo(raw, name, size, out, size_out)),
                Kind::Event => call!(clGetEventInfo(raw, name, size, out, size_out)),
            }
        }
    }
}

/// A closure that makes a query with further arguments, such as a device.
pub struct QueryWith<F>(F);

pub fn query_with<F: Fn(cl_uint, usize, *mut c_void, *mut usize) -> Result>(ask: F) -> QueryWith<F> {
    QueryWith(ask)
}

impl<F: Fn(cl_uint, usize, *mut c_void, *mut usize) -> Result> Query for QueryWith<F> {
    unsafe fn ask(&self, name: cl_uint, size: usize, out: *mut c_void, size_out: *mut usize) -> Result {
        self.0(name, size, out, size_out)
    }
}

/// Gives `None` if the driver does not know the query, such as one from a later version of OpenCL.
pub fn if_known<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Ok(value) => Ok(Some(value)),
        Err(error)
            if matches!(error.driver_code(), CL_INVALID_VALUE | CL_INVALID_OPERATION)
                || error.code() == UR_RESULT_ERROR_UNSUPPORTED_FEATURE =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// The objects from a call that takes a capacity, an array and a place for the count.
///
/// # Safety
/// `list` must write references to objects of this kind, as `clGetDeviceIDs` does.
pub unsafe fn list_objects(
    kind: Kind,
    list: impl Fn(cl_uint, *mut *mut c_void, *mut cl_uint) -> Result,
) -> Result<Vec<Handle>> {
    let mut count = 0;
    list(0, null_mut(), &mut count)?;
    let mut objects = vec![null_mut(); count as usize];
    if count > 0 {
        list(count, objects.as_mut_ptr(), null_mut())?;
    }
    // SAFETY: the caller vouches for the objects.
    Ok(objects.into_iter().map(|raw| unsafe { Handle::new(kind, raw) }).collect())
}
