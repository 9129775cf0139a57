//! The ICD loader's functions, and the macros that call a driver. The types are `opencl-sys`'s.

use std::ffi::c_void;
use std::sync::OnceLock;

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::support::library::Library;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

/// The driver's function of this name, or an error if it has none.
macro_rules! function {
    ($name:ident) => {
        $crate::driver::present($crate::driver::core().and_then(|core| core.$name), stringify!($name))
    };
    ($extensions:expr, $name:ident) => {
        $crate::driver::present($extensions.$name, stringify!($name))
    };
}

/// Calls a function that returns a status: `call!(clFinish(queue))`, or `call!(functions.clFooINTEL())`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::function!($name).and_then(|call| $crate::conv::check(call($($argument),*), stringify!($name)))
    };
    ($extensions:ident.$name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::function!($extensions, $name)
            .and_then(|call| $crate::conv::check(call($($argument),*), stringify!($name)))
    };
}

/// As [`call!`], for a function that returns an object and takes the place for its status last.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::create!(@ $crate::driver::function!($name), $name($($argument),*))
    };
    (@ $function:expr, $name:ident($($argument:expr),*)) => {
        $function.and_then(|call| {
            let mut status = opencl_sys::CL_SUCCESS;
            let object = call($($argument,)* &mut status);
            $crate::conv::check(status, stringify!($name)).map(|()| object)
        })
    };
    ($extensions:ident.$name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::create!(@ $crate::driver::function!($extensions, $name), $name($($argument),*))
    };
}

pub(crate) use {call, create, function};

#[inline]
pub fn present<F>(function: Option<F>, name: &str) -> Result<F> {
    function.ok_or_else(|| {
        ferrule_kit::error!(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "the OpenCL driver lacks {name}")
    })
}

static CORE: OnceLock<cl_icd_dispatch> = OnceLock::new();

/// The ICD loader's functions, once [`load`] has found them.
#[inline]
pub fn core() -> Option<&'static cl_icd_dispatch> {
    CORE.get()
}

/// Opens the ICD loader. A function that it lacks fails only the calls that need it.
pub fn load() -> Result {
    // SAFETY: this is the name of the ICD loader, which is meant to be loaded.
    let library = unsafe { Library::open(&["libOpenCL.so.1"]) }.map_err(|why| {
        ferrule_kit::error!(
            UR_RESULT_ERROR_UNINITIALIZED,
            "there is no OpenCL loader ({why}); install one, such as ocl-icd, or put oneAPI's lib \
             folder on LD_LIBRARY_PATH"
        )
    })?;
    macro_rules! resolve {
        ($($name:ident)*) => {
            // SAFETY: zeroes make a table of `None`, and each field has the type of its function.
            unsafe {
                cl_icd_dispatch { $($name: library.function(stringify!($name)),)* ..std::mem::zeroed() }
            }
        };
    }
    CORE.get_or_init(|| {
        resolve! {
            clGetPlatformIDs clGetPlatformInfo clGetExtensionFunctionAddressForPlatform
            clGetDeviceIDs clGetDeviceInfo clCreateSubDevices clRetainDevice clReleaseDevice
            clGetDeviceAndHostTimer
            clCreateContext clRetainContext clReleaseContext clGetContextInfo
            clCreateCommandQueue clCreateCommandQueueWithProperties clRetainCommandQueue
            clReleaseCommandQueue clGetCommandQueueInfo clFlush clFinish
            clCreateBuffer clCreateSubBuffer clCreateImage clRetainMemObject clReleaseMemObject
            clGetMemObjectInfo
            clCreateSampler clRetainSampler clReleaseSampler clGetSamplerInfo
            clSVMAlloc clSVMFree
            clCreateProgramWithIL clCreateProgramWithBinary clSetProgramSpecializationConstant
            clBuildProgram clCompileProgram clLinkProgram clRetainProgram clReleaseProgram
            clGetProgramInfo clGetProgramBuildInfo
            clCreateKernel clRetainKernel clReleaseKernel clSetKernelArg clSetKernelArgSVMPointer
            clSetKernelExecInfo clGetKernelInfo clGetKernelWorkGroupInfo clGetKernelSubGroupInfo
            clCreateUserEvent clSetUserEventStatus clSetEventCallback clWaitForEvents clRetainEvent
            clReleaseEvent clGetEventInfo clGetEventProfilingInfo
            clEnqueueNDRangeKernel clEnqueueMarkerWithWaitList
            clEnqueueBarrierWithWaitList
            clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueCopyBuffer clEnqueueFillBuffer
            clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect
            clEnqueueMapBuffer clEnqueueUnmapMemObject
            clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage
            clEnqueueSVMMemcpy clEnqueueSVMMemFill
        }
    });
    Ok(())
}

/// libsycl calls these for `get_native` and `make_*`, and looks them up through this library's handle.
/// Exporting them spares us a link to `libOpenCL.so.1`, which may not be installed.
macro_rules! forward {
    ($($name:ident)*) => {$(
        /// # Safety
        /// As for the OpenCL function of this name.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(object: *mut c_void) -> cl_int {
            // SAFETY: as the caller promises.
            core().and_then(|core| core.$name).map_or(CL_INVALID_OPERATION, |call| unsafe { call(object) })
        }
    )*};
}

forward! {
    clRetainDevice clRetainContext clRetainCommandQueue clRetainProgram clRetainKernel clRetainMemObject
    clRetainEvent
}
