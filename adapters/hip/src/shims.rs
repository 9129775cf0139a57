//! Functions that stand between the engine and the runtime, where HIP's own does not mean what CUDA's does.
//!
//! Each `unsafe fn` here has the contract of the driver function whose place it takes.

use std::ffi::c_void;
use std::thread;
use std::time::{Duration, Instant};

use ferrule_kit::backend::Address;
use ferrule_stream::api::{
    Api, BoxCopy, BoxSide, Dialect, FillNode, KernelNode, POINTER_RANGE_SIZE, RawContext, RawEvent,
    RawExecutable, RawFunction, RawGraph, RawNode, RawStream, code,
};

use crate::driver::{
    ANY_DIRECTION, Copy3d, FUNCTIONS, Functions, HOST_COHERENT, KernelParams, MemsetParams, Side, hip,
};
use crate::ranges;

/// A wait only yields for this long. Then it sleeps, each time for a small part of what it has waited.
const BUSY_WAIT: Duration = Duration::from_millis(2);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// Puts the shims in the place of the runtime's functions, which it keeps for them.
pub fn install(api: &mut Api, functions: Functions) -> &'static Functions {
    let hip = FUNCTIONS.get_or_init(|| functions);
    api.allocate_host = Some(allocate_host);
    api.pointer_attributes = Some(pointer_attributes);
    api.copy_box = Some(copy_box);
    api.event_synchronize = Some(event_synchronize);
    api.stream_flags = Some(stream_flags);
    api.address_reserve = api.address_reserve.and(Some(ranges::reserve));
    api.address_free = api.address_free.and(Some(ranges::free));
    api.map = api.map.and(Some(ranges::map));
    api.unmap = api.unmap.and(Some(ranges::unmap));
    api.set_access = api.set_access.and(Some(ranges::set_access));
    api.launch_cooperative = api.launch_cooperative.and(Some(launch_cooperative));
    // ROCm has no mipmaps on Linux.
    api.mipmap_create = None;
    api.graph_add_kernel = hip.hipGraphAddKernelNode.and(Some(add_kernel));
    api.graph_add_copy = Some(add_copy);
    api.graph_add_fill = Some(add_fill);
    api.executable_set_kernel = Some(set_kernel);
    hip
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

/// HIP's own wait holds the event's lock, and so blocks every query of it and every command that depends on it.
unsafe extern "C" fn event_synchronize(event: RawEvent) -> i32 {
    let began = Instant::now();
    // SAFETY: the event is the caller's.
    while unsafe { (hip().hipEventQuery)(event) } == code::NOT_READY {
        match began.elapsed() {
            waited if waited < BUSY_WAIT => thread::yield_now(),
            waited => thread::sleep((waited / 64).min(LONGEST_SLEEP)),
        }
    }
    // SAFETY: as above. It returns at once, unless the query failed with the work still running.
    unsafe { (hip().hipEventSynchronize)(event) }
}

/// HIP refuses the null stream.
unsafe extern "C" fn stream_flags(stream: RawStream, flags: *mut u32) -> i32 {
    // SAFETY: the arguments are the caller's.
    unsafe {
        *flags = 0;
        if stream.0 == 0 { 0 } else { (hip().hipStreamGetFlags)(stream, flags) }
    }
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
        let slice = |side: BoxSide, index| {
            let Side { origin: [x, y, z], device, pitch, height, .. } = side.into();
            device + x + (y + (z + index) * height) * pitch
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

fn kernel_params(node: KernelNode) -> KernelParams {
    let KernelNode { function, groups, local, local_bytes, parameters, extra, .. } = node;
    KernelParams { local, extra, function, groups, parameters, local_bytes }
}

unsafe extern "C" fn add_kernel(
    node: *mut RawNode,
    graph: RawGraph,
    after: *const RawNode,
    count: usize,
    kernel: *const KernelNode,
) -> i32 {
    let Some(add) = hip().hipGraphAddKernelNode else { return code::MISSING };
    // SAFETY: the arguments are the caller's. The runtime takes a module's function where it expects a symbol.
    unsafe { add(node, graph, after, count, &kernel_params(*kernel)) }
}

unsafe extern "C" fn set_kernel(executable: RawExecutable, node: RawNode, kernel: *const KernelNode) -> i32 {
    let Some(set) = hip().hipGraphExecKernelNodeSetParams else { return code::MISSING };
    // SAFETY: the arguments are the caller's.
    unsafe { set(executable, node, &kernel_params(*kernel)) }
}

/// Takes a box of one row.
unsafe extern "C" fn add_copy(
    node: *mut RawNode,
    graph: RawGraph,
    after: *const RawNode,
    count: usize,
    copy: *const BoxCopy,
    _: RawContext,
) -> i32 {
    let Some(add) = hip().hipGraphAddMemcpyNode1D else { return code::MISSING };
    // SAFETY: the arguments are the caller's.
    unsafe {
        let BoxCopy { src, dst, extent: [size, 1, 1] } = *copy else { return code::NOT_SUPPORTED };
        add(node, graph, after, count, Side::from(dst).device, Side::from(src).device, size, ANY_DIRECTION)
    }
}

unsafe extern "C" fn add_fill(
    node: *mut RawNode,
    graph: RawGraph,
    after: *const RawNode,
    count: usize,
    fill: *const FillNode,
    _: RawContext,
) -> i32 {
    let Some(add) = hip().hipGraphAddMemsetNode else { return code::MISSING };
    // SAFETY: the arguments are the caller's.
    unsafe {
        let FillNode { start, pitch, value, element, width, height } = *fill;
        add(node, graph, after, count, &MemsetParams { start, element, height, pitch, value, width })
    }
}
