//! Each platform's extension functions.

use std::ffi::{CString, c_char, c_void};
use std::mem::transmute;
use std::ptr::null_mut;

use ferrule_kit::Result;
use ferrule_kit::backend::Address;
use ferrule_kit::support::query::until_nul;
use opencl_sys::*;

use crate::driver::function;
use crate::handle::{Handle, Query, if_known};

// Intel's drivers have these two, but no extension or header declares them.
type GetGlobalVariablePointer =
    Option<unsafe extern "C" fn(cl_device_id, cl_program, *const c_char, *mut usize, *mut Address) -> cl_int>;
type GetFunctionPointer =
    Option<unsafe extern "C" fn(cl_device_id, cl_program, *const c_char, *mut Address) -> cl_int>;

macro_rules! extensions {
    ($($name:ident: $type:ty,)*) => {
        /// One platform's extension functions.
        #[allow(non_snake_case, reason = "the driver's names")]
        pub struct Extensions {
            $(pub $name: $type,)*
        }

        impl Extensions {
            pub fn of(platform: &Handle) -> Self {
                // SAFETY: each field has the type of its function, and null is `None`.
                unsafe {
                    Self { $($name: transmute::<*mut c_void, $type>(find(platform, stringify!($name))),)* }
                }
            }
        }
    };
}

extensions! {
    clHostMemAllocINTEL: clHostMemAllocINTEL_t,
    clDeviceMemAllocINTEL: clDeviceMemAllocINTEL_t,
    clSharedMemAllocINTEL: clSharedMemAllocINTEL_t,
    clMemFreeINTEL: clMemFreeINTEL_t,
    clGetMemAllocInfoINTEL: clGetMemAllocInfoINTEL_t,
    clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t,
    clEnqueueMemcpyINTEL: clEnqueueMemcpyINTEL_t,
    clEnqueueMemFillINTEL: clEnqueueMemFillINTEL_t,
    clEnqueueMigrateMemINTEL: clEnqueueMigrateMemINTEL_t,
    clGetDeviceGlobalVariablePointerINTEL: GetGlobalVariablePointer,
    clGetDeviceFunctionPointerINTEL: GetFunctionPointer,
    clCreateProgramWithILKHR: clCreateProgramWithILKHR_t,
    clCreateCommandBufferKHR: clCreateCommandBufferKHR_t,
    clFinalizeCommandBufferKHR: clFinalizeCommandBufferKHR_t,
    clReleaseCommandBufferKHR: clReleaseCommandBufferKHR_t,
    clEnqueueCommandBufferKHR: clEnqueueCommandBufferKHR_t,
    clCommandNDRangeKernelKHR: clCommandNDRangeKernelKHR_t,
    clCommandCopyBufferKHR: clCommandCopyBufferKHR_t,
    clCommandFillBufferKHR: clCommandFillBufferKHR_t,
}

fn find(platform: &Handle, name: &str) -> *mut c_void {
    let (Ok(find), Ok(name)) = (function!(clGetExtensionFunctionAddressForPlatform), CString::new(name))
    else {
        return null_mut();
    };
    // SAFETY: the platform is the loader's own.
    unsafe { find(platform.raw(), name.as_ptr()) }
}

// The extension is provisional. Its functions have had today's parameters since 0.9.5, and since 0.9.8
// a command buffer needs no flag to be enqueued again while it is pending.
const OLDEST: cl_version = make_version(0, 9, 5);
const ALWAYS_REUSABLE: cl_version = make_version(0, 9, 8);
const SIMULTANEOUS_USE_CAPABILITY: cl_device_command_buffer_capabilities_khr = 1 << 2;

/// The flags to make a command buffer with on a device that lists the extension, if we can use them.
pub fn command_buffer_flags(
    device: &Handle,
    functions: &Extensions,
) -> Result<Option<cl_command_buffer_flags_khr>> {
    let listed =
        if_known(device.list::<cl_name_version>(CL_DEVICE_EXTENSIONS_WITH_VERSION))?.unwrap_or_default();
    let ours = listed.iter().find(|extension| until_nul(extension.name) == "cl_khr_command_buffer");
    let version = ours.map_or(0, |extension| extension.version);
    if version < OLDEST
        || functions.clCreateCommandBufferKHR.is_none()
        || device.get::<u64>(CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR)? != 0
    {
        return Ok(None);
    }
    if version >= ALWAYS_REUSABLE {
        return Ok(Some(0));
    }
    let capabilities: u64 = device.get(CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR)?;
    Ok((capabilities & SIMULTANEOUS_USE_CAPABILITY != 0).then_some(CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR))
}
