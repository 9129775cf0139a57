//! The handles, structs and constants of the shared functions. Each names its counterpart in `cuda.h`.

use std::ffi::c_void;

use ferrule_kit::backend::Address;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),+ $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub usize);
    )+};
}

handles! {
    /// `CUcontext`, or whatever stands for a device's state where there are no contexts.
    RawContext,
    /// `CUstream`.
    RawStream,
    /// `CUevent`.
    RawEvent,
    /// `CUmodule`.
    RawModule,
    /// `CUfunction`.
    RawFunction,
    /// `CUgraph`.
    RawGraph,
    /// `CUgraphNode`.
    RawNode,
    /// `CUgraphExec`.
    RawExecutable,
    /// `CUarray` or `CUmipmappedArray`.
    RawArray,
}

/// `CUhostFn`.
pub type HostFunction = unsafe extern "C" fn(*mut c_void);

/// `CUDA_MEMCPY3D`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct BoxCopy {
    pub src: BoxSide,
    pub dst: BoxSide,
    /// Bytes, rows and slices.
    pub extent: [usize; 3],
}

/// The source's or the destination's fields of a [`BoxCopy`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct BoxSide {
    /// Bytes, rows and slices.
    pub origin: [usize; 3],
    pub level: usize,
    pub memory_type: u32,
    pub host: Address,
    pub device: Address,
    pub array: RawArray,
    pub reserved: usize,
    pub pitch: usize,
    pub height: usize,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct KernelNode {
    pub function: RawFunction,
    pub groups: [u32; 3],
    pub local: [u32; 3],
    pub local_bytes: u32,
    pub parameters: *mut *mut c_void,
    pub extra: *mut *mut c_void,
    pub library_kernel: usize,
    pub context: RawContext,
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct FillNode {
    pub start: Address,
    pub pitch: usize,
    pub value: u32,
    /// The bytes in an element, of which a row has `width`.
    pub element: u32,
    pub width: usize,
    pub height: usize,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ArrayDesc {
    pub extent: [usize; 3],
    pub format: u32,
    pub channels: u32,
    pub flags: u32,
}

/// `CUDA_RESOURCE_DESC`, with its union laid out as the pitched member, of which the others are prefixes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ResourceDesc {
    pub kind: u32,
    /// An array, a mipmap or an address.
    pub memory: usize,
    pub format: u32,
    pub channels: u32,
    /// In bytes for linear memory, and in pixels for pitched memory.
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub reserved: [u32; 22],
    pub flags: u32,
}

/// `CUDA_TEXTURE_DESC`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TextureDesc {
    pub addressing: [u32; 3],
    pub filter: u32,
    pub flags: u32,
    pub max_anisotropy: u32,
    pub mip_filter: u32,
    pub level_bias: f32,
    pub min_level: f32,
    pub max_level: f32,
    pub border: [f32; 4],
    pub reserved: [i32; 12],
}

/// `CUmemLocation`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Location {
    pub kind: u32,
    pub device: i32,
}

/// `CUmemAllocationProp`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct PhysicalProperties {
    pub kind: u32,
    pub handle_types: u32,
    pub location: Location,
    pub win32_metadata: usize,
    pub flags: [u8; 8],
}

/// `CUmemAccessDesc`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct AccessDesc {
    pub location: Location,
    pub flags: u32,
}

/// Declares constants, and lists them with their names in `cuda.h` for a check against that header.
#[macro_export]
macro_rules! constants {
    ($($name:ident: $type:ty = $value:literal, $cuda:ident;)+) => {
        $(pub const $name: $type = $value;)+
        #[allow(dead_code, reason = "only tests read it")]
        pub const CONSTANTS: &[(&str, i64)] = &[$((stringify!($cuda), $value)),+];
    };
}

constants! {
    STREAM_NON_BLOCKING: u32 = 1, CU_STREAM_NON_BLOCKING;
    EVENT_DISABLE_TIMING: u32 = 2, CU_EVENT_DISABLE_TIMING;
    HOST_ALLOC_PORTABLE: u32 = 1, CU_MEMHOSTALLOC_PORTABLE;
    HOST_REGISTER_PORTABLE: u32 = 1, CU_MEMHOSTREGISTER_PORTABLE;
    HOST_REGISTER_READ_ONLY: u32 = 8, CU_MEMHOSTREGISTER_READ_ONLY;
    IPC_LAZY_PEER_ACCESS: u32 = 1, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
    ATTACH_GLOBAL: u32 = 1, CU_MEM_ATTACH_GLOBAL;
    DEVICE_CPU: i32 = -1, CU_DEVICE_CPU;

    MEMORY_HOST: u32 = 1, CU_MEMORYTYPE_HOST;
    MEMORY_DEVICE: u32 = 2, CU_MEMORYTYPE_DEVICE;
    POINTER_MEMORY_TYPE: i32 = 2, CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    POINTER_ON_DEVICE: i32 = 3, CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
    POINTER_IS_MANAGED: i32 = 8, CU_POINTER_ATTRIBUTE_IS_MANAGED;
    POINTER_DEVICE: i32 = 9, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    POINTER_RANGE_START: i32 = 11, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR;
    POINTER_RANGE_SIZE: i32 = 12, CU_POINTER_ATTRIBUTE_RANGE_SIZE;

    ADVISE_SET_READ_MOSTLY: i32 = 1, CU_MEM_ADVISE_SET_READ_MOSTLY;
    ADVISE_UNSET_READ_MOSTLY: i32 = 2, CU_MEM_ADVISE_UNSET_READ_MOSTLY;
    ADVISE_SET_PREFERRED: i32 = 3, CU_MEM_ADVISE_SET_PREFERRED_LOCATION;
    ADVISE_UNSET_PREFERRED: i32 = 4, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION;
    ADVISE_SET_ACCESSED_BY: i32 = 5, CU_MEM_ADVISE_SET_ACCESSED_BY;
    ADVISE_UNSET_ACCESSED_BY: i32 = 6, CU_MEM_ADVISE_UNSET_ACCESSED_BY;

    FUNCTION_MAX_THREADS: i32 = 0, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    FUNCTION_SHARED_BYTES: i32 = 1, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES;
    FUNCTION_PRIVATE_BYTES: i32 = 3, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
    FUNCTION_REGISTERS: i32 = 4, CU_FUNC_ATTRIBUTE_NUM_REGS;
    FUNCTION_MAX_DYNAMIC_SHARED: i32 = 8, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    FUNCTION_SHARED_CARVEOUT: i32 = 9, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;

    CAPTURE_RELAXED: i32 = 2, CU_STREAM_CAPTURE_MODE_RELAXED;

    FORMAT_U8: u32 = 0x01, CU_AD_FORMAT_UNSIGNED_INT8;
    FORMAT_U16: u32 = 0x02, CU_AD_FORMAT_UNSIGNED_INT16;
    FORMAT_U32: u32 = 0x03, CU_AD_FORMAT_UNSIGNED_INT32;
    FORMAT_I8: u32 = 0x08, CU_AD_FORMAT_SIGNED_INT8;
    FORMAT_I16: u32 = 0x09, CU_AD_FORMAT_SIGNED_INT16;
    FORMAT_I32: u32 = 0x0a, CU_AD_FORMAT_SIGNED_INT32;
    FORMAT_HALF: u32 = 0x10, CU_AD_FORMAT_HALF;
    FORMAT_FLOAT: u32 = 0x20, CU_AD_FORMAT_FLOAT;
    ARRAY_LAYERED: u32 = 1, CUDA_ARRAY3D_LAYERED;
    ARRAY_SURFACE: u32 = 2, CUDA_ARRAY3D_SURFACE_LDST;
    ARRAY_CUBE_MAP: u32 = 4, CUDA_ARRAY3D_CUBEMAP;
    ARRAY_GATHER: u32 = 8, CUDA_ARRAY3D_TEXTURE_GATHER;
    RESOURCE_ARRAY: u32 = 0, CU_RESOURCE_TYPE_ARRAY;
    RESOURCE_MIPMAP: u32 = 1, CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    RESOURCE_LINEAR: u32 = 2, CU_RESOURCE_TYPE_LINEAR;
    RESOURCE_PITCHED: u32 = 3, CU_RESOURCE_TYPE_PITCH2D;
    ADDRESS_WRAP: u32 = 0, CU_TR_ADDRESS_MODE_WRAP;
    ADDRESS_CLAMP: u32 = 1, CU_TR_ADDRESS_MODE_CLAMP;
    ADDRESS_MIRROR: u32 = 2, CU_TR_ADDRESS_MODE_MIRROR;
    ADDRESS_BORDER: u32 = 3, CU_TR_ADDRESS_MODE_BORDER;
    FILTER_POINT: u32 = 0, CU_TR_FILTER_MODE_POINT;
    FILTER_LINEAR: u32 = 1, CU_TR_FILTER_MODE_LINEAR;
    TEXTURE_READ_AS_INTEGER: u32 = 0x01, CU_TRSF_READ_AS_INTEGER;
    TEXTURE_NORMALIZED: u32 = 0x02, CU_TRSF_NORMALIZED_COORDINATES;
    TEXTURE_SRGB: u32 = 0x10, CU_TRSF_SRGB;
    TEXTURE_SEAMLESS_CUBE_MAP: u32 = 0x40, CU_TRSF_SEAMLESS_CUBEMAP;

    ALLOCATION_PINNED: u32 = 1, CU_MEM_ALLOCATION_TYPE_PINNED;
    LOCATION_DEVICE: u32 = 1, CU_MEM_LOCATION_TYPE_DEVICE;
    ACCESS_NONE: u32 = 0, CU_MEM_ACCESS_FLAGS_PROT_NONE;
    ACCESS_READ: u32 = 1, CU_MEM_ACCESS_FLAGS_PROT_READ;
    ACCESS_READ_WRITE: u32 = 3, CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}

/// Whose names and numbers to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Cuda,
    Hip,
}

/// The constants that the two number differently.
impl Dialect {
    pub const fn memory_array(self) -> u32 {
        [3, 10][self as usize]
    }

    pub const fn memory_unified(self) -> u32 {
        [4, 11][self as usize]
    }

    pub const fn peer_access(self) -> i32 {
        [2, 1][self as usize]
    }

    pub const fn peer_atomics(self) -> i32 {
        [3, 2][self as usize]
    }
}
