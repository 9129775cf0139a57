//! A mock OpenCL driver: a layer that the ICD loader puts over a real one (`OPENCL_LAYERS`).
//!
//! The real driver does the work. The layer adds what Intel's GPU driver has and a CPU runtime lacks
//! ([`families`]), a platform without SPIR-V ([`platforms`]), two root devices ([`roots`]), and the
//! shared knobs ([`watch`]). With `WATCH_ONLY=1` it adds nothing, and only watches the calls.

mod families;
mod platforms;
mod roots;
mod watch;

use std::ffi::c_void;
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100};
use opencl_sys::*;

mock_core::ledger!(static LEDGER = "OPENCL");

static REAL: OnceLock<cl_icd_dispatch> = OnceLock::new();
static OURS: OnceLock<cl_icd_dispatch> = OnceLock::new();

const ENTRIES: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();

/// The real driver's function.
macro_rules! real {
    ($name:ident) => {
        $crate::REAL.wait().$name.expect(stringify!($name))
    };
}
use real;

/// Answers a `clGet*Info` with `value`.
///
/// # Safety
/// `out` is null or has room for `size` bytes, and `size_out` is null or writable.
unsafe fn reply<T>(value: &[T], size: usize, out: *mut c_void, size_out: *mut usize) -> cl_int {
    if !out.is_null() && size < size_of_val(value) {
        return CL_INVALID_VALUE;
    }
    // SAFETY: as the caller promises.
    unsafe {
        if !out.is_null() {
            out.copy_from(value.as_ptr().cast(), size_of_val(value));
        }
        if let Some(size_out) = size_out.as_mut() {
            *size_out = size_of_val(value);
        }
    }
    CL_SUCCESS
}

/// # Safety
/// As `cl_loader_layers` specifies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetLayerInfo(
    name: cl_uint,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    match name {
        // SAFETY: as the caller promises.
        CL_LAYER_API_VERSION => unsafe { reply(&[CL_LAYER_API_VERSION_100], size, out, size_out) },
        _ => CL_INVALID_VALUE,
    }
}

/// # Safety
/// As `cl_loader_layers` specifies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    real: *const cl_icd_dispatch,
    entries_out: *mut cl_uint,
    ours: *mut *const cl_icd_dispatch,
) -> cl_int {
    let entries = ENTRIES.min(entries as usize);
    // SAFETY: zeroes make an empty table, the loader's has that many entries, and the outputs are writable.
    unsafe {
        let mut table: cl_icd_dispatch = std::mem::zeroed();
        (&raw mut table).cast::<usize>().copy_from(real.cast(), entries);
        REAL.get_or_init(|| table);
        *ours = OURS.get_or_init(|| {
            if !LEDGER.knobs.flag("WATCH_ONLY") {
                platforms::install(&mut table);
                families::install(&mut table);
            }
            watch::install(&mut table);
            table
        });
        *entries_out = entries as cl_uint;
    }
    CL_SUCCESS
}
