//! The runtime's functions that CUDA lacks, or has in another form. The rest are in [`ferrule_stream::api`].

use std::ffi::c_void;
use std::sync::OnceLock;

use ferrule_kit::backend::Address;
use ferrule_stream::api::{
    AccessDesc, BoxSide, Dialect, Location, MEMORY_DEVICE, MEMORY_HOST, RawArray, RawEvent, RawExecutable,
    RawFunction, RawGraph, RawNode, RawStream,
};

ferrule_kit::support::driver_table! {
    pub struct Functions {
        required {
            // The plain name has the layout of ROCm 5.
            fn hipGetDeviceProperties(properties: *mut Properties, device: i32) -> i32 = "hipGetDevicePropertiesR0600";
            fn hipGetDevice(device: *mut i32) -> i32;
            fn hipSetDevice(device: i32) -> i32;
            fn hipHostMalloc(address: *mut Address, size: usize, flags: u32) -> i32;
            fn hipEventQuery(event: RawEvent) -> i32;
            fn hipEventSynchronize(event: RawEvent) -> i32;
            fn hipStreamGetFlags(stream: RawStream, flags: *mut u32) -> i32;
            fn hipMemGetAddressRange(start: *mut Address, size: *mut usize, address: Address) -> i32;
            fn hipDrvPointerGetAttributes(count: u32, attributes: *mut i32, values: *mut *mut c_void, address: Address) -> i32;
            fn hipMemcpyAsync(dst: Address, src: Address, size: usize, direction: u32, stream: RawStream) -> i32;
            fn hipMemcpy2DAsync(
                dst: Address,
                dst_pitch: usize,
                src: Address,
                src_pitch: usize,
                width: usize,
                height: usize,
                direction: u32,
                stream: RawStream,
            ) -> i32;
            fn hipDrvMemcpy3DAsync(copy: *mut Copy3d, stream: RawStream) -> i32;
        }
        optional {
            fn hipStreamIsCapturing(stream: RawStream, status: *mut i32) -> i32;
            fn hipGraphAddKernelNode(
                node: *mut RawNode, graph: RawGraph, after: *const RawNode, count: usize, kernel: *const KernelParams,
            ) -> i32;
            fn hipGraphAddMemcpyNode1D(
                node: *mut RawNode, graph: RawGraph, after: *const RawNode, count: usize,
                dst: Address, src: Address, size: usize, direction: u32,
            ) -> i32;
            fn hipGraphAddMemsetNode(
                node: *mut RawNode, graph: RawGraph, after: *const RawNode, count: usize, fill: *const MemsetParams,
            ) -> i32;
            fn hipGraphExecKernelNodeSetParams(executable: RawExecutable, node: RawNode, kernel: *const KernelParams) -> i32;
            fn hipStreamGetDevice(stream: RawStream, device: *mut i32) -> i32;
            fn hipModuleLaunchCooperativeKernel(
                function: RawFunction,
                groups_x: u32, groups_y: u32, groups_z: u32,
                local_x: u32, local_y: u32, local_z: u32,
                local_bytes: u32,
                stream: RawStream,
                parameters: *mut *mut c_void,
            ) -> i32;
            fn hipDeviceEnablePeerAccess(peer: i32, flags: u32) -> i32;
            fn hipDeviceDisablePeerAccess(peer: i32) -> i32;
            fn hipMemAddressReserve(start: *mut Address, size: usize, alignment: usize, wanted: Address, flags: u64) -> i32;
            fn hipMemAddressFree(start: Address, size: usize) -> i32;
            fn hipMemMap(start: Address, size: usize, offset: usize, memory: u64, flags: u64) -> i32;
            fn hipMemUnmap(start: Address, size: usize) -> i32;
            fn hipMemSetAccess(start: Address, size: usize, grants: *const AccessDesc, count: usize) -> i32;
            fn hipMemGetAccess(flags: *mut u64, location: *const Location, start: Address) -> i32;
            fn hipGetLastError() -> i32;
        }
    }
}

/// `hipDeviceProp_tR0600`, of which only `gcnArchName` is no attribute too.
#[repr(C, align(8))]
pub struct Properties {
    pub before: [u8; 1160],
    pub architecture: [u8; 256],
    pub after: [u8; 56],
}

/// `hipKernelNodeParams`.
#[repr(C)]
pub struct KernelParams {
    pub local: [u32; 3],
    pub extra: *mut *mut c_void,
    pub function: RawFunction,
    pub groups: [u32; 3],
    pub parameters: *mut *mut c_void,
    pub local_bytes: u32,
}

/// `hipMemsetParams`.
#[repr(C)]
pub struct MemsetParams {
    pub start: Address,
    pub element: u32,
    pub height: usize,
    pub pitch: usize,
    pub value: u32,
    pub width: usize,
}

/// `HIP_MEMCPY3D`. It is a [`BoxCopy`] without the reserved fields.
#[repr(C)]
pub struct Copy3d {
    pub src: Side,
    pub dst: Side,
    pub extent: [usize; 3],
}

#[repr(C)]
pub struct Side {
    pub origin: [usize; 3],
    pub level: usize,
    pub memory_type: u32,
    pub host: Address,
    pub device: Address,
    pub array: RawArray,
    pub pitch: usize,
    pub height: usize,
}

impl From<BoxSide> for Side {
    fn from(BoxSide { origin, level, memory_type, host, device, array, pitch, height, .. }: BoxSide) -> Self {
        // ROCm 6.0 adds a unified pointer's offset in its allocation twice.
        let memory_type =
            if memory_type == Dialect::Hip.memory_unified() { MEMORY_DEVICE } else { memory_type };
        // ROCm 6.1 takes a pinned destination from the device's field.
        let device = if memory_type == MEMORY_HOST { host } else { device };
        Self { origin, level, memory_type, host, device, array, pitch, height }
    }
}

ferrule_stream::constants! {
    ANY_DIRECTION: u32 = 4, hipMemcpyDefault;
    HOST_COHERENT: u32 = 0x4000_0000, hipHostMallocCoherent;
    ADVISE_SET_COARSE_GRAIN: i32 = 100, hipMemAdviseSetCoarseGrain;
    ADVISE_UNSET_COARSE_GRAIN: i32 = 101, hipMemAdviseUnsetCoarseGrain;
    DEVICE_IMAGES: i32 = 10014, hipDeviceAttributeImageSupport;
}

/// The runtime's own functions, kept for the shims that take their place.
pub static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

pub fn hip() -> &'static Functions {
    FUNCTIONS.get().expect("they are set before any shim is handed out")
}
