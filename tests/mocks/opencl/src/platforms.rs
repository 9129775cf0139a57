//! The list of platforms and devices.
//!
//! `PLAIN_PLATFORM=1` lists one more platform, first, whose device has no SPIR-V, as NVIDIA's has none.
//! It answers queries with the real one's answers, and runs nothing.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::{LEDGER, families, real, reply, roots};

const PLAIN_NAME: &[u8] = b"Plain OpenCL\0";

/// Stands for both the plain platform and its device. The loader reads no table from a handle that a
/// layer keeps to itself.
static PLAIN: u8 = 0;

fn plain() -> *mut c_void {
    (&raw const PLAIN).cast_mut().cast()
}

pub fn install(table: &mut cl_icd_dispatch) {
    table.clGetPlatformIDs = Some(get_platforms);
    table.clGetPlatformInfo = Some(platform_info);
    table.clGetDeviceIDs = Some(get_devices);
    table.clGetDeviceInfo = Some(device_info);
    table.clReleaseDevice = Some(release_device);
    table.clGetExtensionFunctionAddressForPlatform = Some(extension_function);
}

fn real_platform() -> cl_platform_id {
    let mut platform = null_mut();
    // SAFETY: there is room for one.
    unsafe { real!(clGetPlatformIDs)(1, &mut platform, null_mut()) };
    platform
}

fn real_device() -> cl_device_id {
    let mut device = null_mut();
    // SAFETY: there is room for one.
    unsafe { real!(clGetDeviceIDs)(real_platform(), CL_DEVICE_TYPE_ALL, 1, &mut device, null_mut()) };
    device
}

/// # Safety
/// `out` is null or has room for `room` items, and `count` is null or writable.
unsafe fn list(items: &[*mut c_void], room: cl_uint, out: *mut *mut c_void, count: *mut cl_uint) -> cl_int {
    // SAFETY: the application passes what OpenCL specifies.
    unsafe {
        if let Some(count) = count.as_mut() {
            *count = items.len() as cl_uint;
        }
        reply(&items[..items.len().min(room as usize)], usize::MAX, out.cast(), null_mut())
    }
}

unsafe extern "C" fn get_platforms(room: cl_uint, out: *mut cl_platform_id, count: *mut cl_uint) -> cl_int {
    // SAFETY: the application passes what OpenCL specifies.
    unsafe {
        if LEDGER.knobs.fail_init() {
            CL_PLATFORM_NOT_FOUND_KHR
        } else if LEDGER.knobs.flag("PLAIN_PLATFORM") {
            list(&[plain(), real_platform()], room, out, count)
        } else {
            real!(clGetPlatformIDs)(room, out, count)
        }
    }
}

unsafe extern "C" fn platform_info(
    platform: cl_platform_id,
    name: cl_platform_info,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: the application passes what OpenCL specifies.
    unsafe {
        match name {
            _ if platform != plain() => real!(clGetPlatformInfo)(platform, name, size, out, size_out),
            CL_PLATFORM_NAME => reply(PLAIN_NAME, size, out, size_out),
            _ => real!(clGetPlatformInfo)(real_platform(), name, size, out, size_out),
        }
    }
}

unsafe extern "C" fn get_devices(
    platform: cl_platform_id,
    kind: cl_device_type,
    room: cl_uint,
    out: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    // SAFETY: the application passes what OpenCL specifies.
    unsafe {
        if LEDGER.knobs.devices() == Some(0) {
            CL_DEVICE_NOT_FOUND
        } else if platform == plain() {
            list(&[plain()], room, out, count)
        } else if let Some(roots) = roots::split(real_device()) {
            list(&roots, room, out, count)
        } else {
            real!(clGetDeviceIDs)(platform, kind, room, out, count)
        }
    }
}

unsafe extern "C" fn device_info(
    device: cl_device_id,
    name: cl_device_info,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: the application passes what OpenCL specifies.
    unsafe {
        match name {
            CL_DEVICE_PARENT_DEVICE if roots::is_root(device) => reply(&[0_usize], size, out, size_out),
            _ if device != plain() => families::device_info(device, name, size, out, size_out),
            CL_DEVICE_NAME => reply(PLAIN_NAME, size, out, size_out),
            CL_DEVICE_IL_VERSION | CL_DEVICE_EXTENSIONS => reply(b"\0", size, out, size_out),
            _ => real!(clGetDeviceInfo)(real_device(), name, size, out, size_out),
        }
    }
}

unsafe extern "C" fn release_device(device: cl_device_id) -> cl_int {
    if device == plain() || roots::is_root(device) {
        return CL_SUCCESS;
    }
    // SAFETY: the application passes what OpenCL specifies.
    unsafe { real!(clReleaseDevice)(device) }
}

unsafe extern "C" fn extension_function(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
    if platform == plain() {
        return null_mut();
    }
    // SAFETY: the application passes what OpenCL specifies.
    unsafe { real!(clGetExtensionFunctionAddressForPlatform)(platform, name) }
}
