//! Functions that stand between the engine and the runtime, where HIP's own does not mean what CUDA's does.

use std::ffi::c_void;
use std::sync::OnceLock;

use ferrule_kit::backend::Address;
use ferrule_stream::api::*;

use crate::driver::*;

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

/// Puts the shims in the place of the runtime's functions, which it keeps for them.
pub fn install(api: &mut Api, functions: Functions) -> &'static Functions {
    let hip = FUNCTIONS.get_or_init(|| functions);
    api.allocate_host = Some(allocate_host);
    api.pointer_attributes = Some(pointer_attributes);
    api.copy_box = Some(copy_box);
    api.launch_cooperative = api.launch_cooperative.and(Some(launch_cooperative));
    // ROCm has no mipmaps on Linux, and without that query the shims cannot tell a capture.
    api.mipmap_create = None;
    api.capture_begin = hip.hipStreamIsCapturing.and(api.capture_begin);
    hip
}

fn hip() -> &'static Functions {
    FUNCTIONS.get().expect("only `install` hands out the shims")
}

/// Some calls ignore a capture and run at once, so they must not reach the runtime then.
unsafe fn is_captured(stream: RawStream) -> bool {
    let mut status = 0;
    // SAFETY: the caller vouches for the stream.
    hip().hipStreamIsCapturing.is_some_and(|query| unsafe { query(stream, &mut status) } == 0 && status != 0)
}

/// With the portable flag alone, a running kernel and the host would not see each other's writes.
unsafe extern "C" fn allocate_host(address: *mut Address, size: usize, flags: u32) -> i32 {
    // SAFETY: the arguments are the caller's.
    unsafe { (hip().hipHostMalloc)(address, size, flags | HOST_COHERENT) }
}

/// HIP cuts the size of an allocation to 32 bits.
unsafe extern "C" fn pointer_attributes(
    count: u32,
    attributes: *mut i32,
    values: *mut *mut c_void,
    address: Address,
) -> i32 {
    // SAFETY: the caller passes `count` attributes, each with a place of the type that CUDA writes.
    unsafe {
        let code = (hip().hipDrvPointerGetAttributes)(count, attributes, values, address);
        let size = (0..count as usize).find(|&index| *attributes.add(index) == POINTER_RANGE_SIZE);
        match size.filter(|_| code == 0) {
            Some(index) => {
                match (hip().hipMemGetAddressRange)(&mut Address(0), (*values.add(index)).cast(), address) {
                    code::NOT_FOUND => 0,
                    code => code,
                }
            }
            None => code,
        }
    }
}

unsafe extern "C" fn copy_box(copy: *const BoxCopy, stream: RawStream) -> i32 {
    // SAFETY: the caller passes a valid copy and stream. The runtime writes to its description, so it gets our own.
    unsafe {
        let BoxCopy { src, dst, extent } = *copy;
        if !is_captured(stream) {
            return (hip().hipDrvMemcpy3DAsync)(
                &mut Copy3d { src: src.into(), dst: dst.into(), extent },
                stream,
            );
        }
        if [src, dst].iter().any(|side| side.memory_type == Dialect::Hip.memory_array()) {
            return code::NOT_SUPPORTED;
        }
        let slice = |BoxSide { origin: [x, y, z], memory_type, host, device, pitch, height, .. }, index| {
            (if memory_type == MEMORY_HOST { host } else { device }) + x + (y + (z + index) * height) * pitch
        };
        let [width, rows, slices] = extent;
        let [to_pitch, from_pitch] = [dst.pitch.max(width), src.pitch.max(width)];
        let copy = |index| {
            (hip().hipMemcpy2DAsync)(
                slice(dst, index),
                to_pitch,
                slice(src, index),
                from_pitch,
                width,
                rows,
                ANY_DIRECTION,
                stream,
            )
        };
        (0..slices).map(copy).find(|&code| code != 0).unwrap_or(0)
    }
}

#[allow(clippy::too_many_arguments, reason = "the driver's declaration")]
unsafe extern "C" fn launch_cooperative(
    function: RawFunction,
    groups_x: u32,
    groups_y: u32,
    groups_z: u32,
    x: u32,
    y: u32,
    z: u32,
    local_bytes: u32,
    stream: RawStream,
    parameters: *mut *mut c_void,
) -> i32 {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let launch = hip().hipModuleLaunchCooperativeKernel.filter(|_| !is_captured(stream));
        launch.map_or(code::NOT_SUPPORTED, |launch| {
            launch(function, groups_x, groups_y, groups_z, x, y, z, local_bytes, stream, parameters)
        })
    }
}
