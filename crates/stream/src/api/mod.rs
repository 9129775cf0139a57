//! The functions that the CUDA driver and the HIP runtime both have, with the same parameters.

#[macro_use]
mod types;

mod conv;
mod teardown;

use std::ffi::{c_char, c_void};

use conv::Wording;
pub use conv::{DriverResult, Failure, code};
use ferrule_kit::backend::{Address, IpcHandle};
use ferrule_kit::support::library::Library;
use teardown::is_torn_down;
pub use teardown::stop_calls_at_exit;
pub use types::{
    ACCESS_NONE, ACCESS_READ, ACCESS_READ_WRITE, ADDRESS_BORDER, ADDRESS_CLAMP, ADDRESS_MIRROR, ADDRESS_WRAP,
    ADVISE_SET_ACCESSED_BY, ADVISE_SET_PREFERRED, ADVISE_SET_READ_MOSTLY, ADVISE_UNSET_ACCESSED_BY,
    ADVISE_UNSET_PREFERRED, ADVISE_UNSET_READ_MOSTLY, ALLOCATION_PINNED, ARRAY_CUBE_MAP, ARRAY_GATHER,
    ARRAY_LAYERED, ARRAY_SURFACE, ATTACH_GLOBAL, AccessDesc, ArrayDesc, BoxCopy, BoxSide, CAPTURE_RELAXED,
    CONSTANTS, DEVICE_CPU, Dialect, EVENT_DISABLE_TIMING, FILTER_LINEAR, FILTER_POINT, FORMAT_FLOAT,
    FORMAT_HALF, FORMAT_I8, FORMAT_I16, FORMAT_I32, FORMAT_U8, FORMAT_U16, FORMAT_U32,
    FUNCTION_MAX_DYNAMIC_SHARED, FUNCTION_MAX_THREADS, FUNCTION_PRIVATE_BYTES, FUNCTION_REGISTERS,
    FUNCTION_SHARED_BYTES, FUNCTION_SHARED_CARVEOUT, FillNode, HOST_ALLOC_PORTABLE, HOST_REGISTER_PORTABLE,
    HOST_REGISTER_READ_ONLY, HostFunction, IPC_LAZY_PEER_ACCESS, KernelNode, LOCATION_DEVICE, Location,
    MEMORY_DEVICE, MEMORY_HOST, POINTER_DEVICE, POINTER_IS_MANAGED, POINTER_MEMORY_TYPE, POINTER_ON_DEVICE,
    POINTER_RANGE_SIZE, POINTER_RANGE_START, PhysicalProperties, RESOURCE_ARRAY, RESOURCE_LINEAR,
    RESOURCE_MIPMAP, RESOURCE_PITCHED, RawArray, RawContext, RawEvent, RawExecutable, RawFunction, RawGraph,
    RawModule, RawNode, RawStream, ResourceDesc, STREAM_NON_BLOCKING, TEXTURE_NORMALIZED,
    TEXTURE_READ_AS_INTEGER, TEXTURE_SEAMLESS_CUBE_MAP, TEXTURE_SRGB, TextureDesc,
};

/// Declares each function once, with its CUDA and its HIP symbol. An empty symbol means that there is none.
///
/// `relaxed` marks a call that would spoil another library's stream capture, even one on another thread.
macro_rules! shared_functions {
    ($($need:ident { $(fn $name:ident($($arg:ident: $type:ty),*) = $cuda:literal | $hip:literal $(, $mode:ident)?;)* })*) => {
        /// One driver's functions. A call to an optional one that it lacks fails as unsupported.
        pub struct Api {
            dialect: Dialect,
            wording: Wording,
            $($(pub $name: Option<unsafe extern "C" fn($($type),*) -> i32>,)*)*
        }

        #[allow(clippy::too_many_arguments, reason = "the driver's declarations")]
        impl Api {
            /// The symbols of one dialect and their parameter types, for checks against headers.
            pub fn signatures(dialect: Dialect) -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
                const ALL: &[([&str; 2], &[&str])] = &[$($(([$cuda, $hip], &[$(stringify!($type)),*]),)*)*];
                ALL.iter()
                    .map(move |&(symbols, parameters)| (symbols[dialect as usize], parameters))
                    .filter(|(symbol, _)| !symbol.is_empty())
            }

            #[cfg(test)]
            pub const EMPTY: Self = Self { dialect: Dialect::Cuda, wording: Wording::NONE, $($($name: None,)*)* };

            /// Looks the functions up. The error names a required one that is missing.
            ///
            /// # Safety
            /// The library must be the driver of that dialect.
            pub unsafe fn load(library: Library, dialect: Dialect) -> Result<Self, String> {
                let api = Self {
                    dialect,
                    wording: Wording::NONE,
                    $($($name: {
                        let symbol = [$cuda, $hip][dialect as usize];
                        // SAFETY: the caller vouches that the declared type is the symbol's.
                        let function = unsafe { library.function(symbol) };
                        if function.is_none() && stringify!($need) == "required" {
                            return Err(format!("the driver lacks {symbol}"));
                        }
                        function
                    },)*)*
                };
                Ok(Self { wording: Wording { name: api.error_name, text: api.error_text }, ..api })
            }

            $($(
                #[doc = concat!("`", $cuda, "`.\n\n# Safety\nAs the driver documents it.")]
                #[inline]
                pub unsafe fn $name(&'static self, $($arg: $type),*) -> DriverResult {
                    $(let _mode = self.$mode();)?
                    // SAFETY: the caller vouches for the arguments.
                    let call = || self.$name.map_or(code::MISSING, |function| unsafe { function($($arg),*) });
                    self.call(if self.dialect == Dialect::Cuda { $cuda } else { $hip }, call)
                }
            )*)*
        }
    };
}

shared_functions! {
    required {
        fn init(flags: u32) = "cuInit" | "hipInit";
        fn driver_version(version: *mut i32) = "cuDriverGetVersion" | "hipDriverGetVersion";
        fn error_name(code: i32, name: *mut *const c_char) = "cuGetErrorName" | "hipDrvGetErrorName";
        fn error_text(code: i32, text: *mut *const c_char) = "cuGetErrorString" | "hipDrvGetErrorString";

        fn device_count(count: *mut i32) = "cuDeviceGetCount" | "hipGetDeviceCount";
        fn device_get(device: *mut i32, ordinal: i32) = "cuDeviceGet" | "hipDeviceGet";
        fn device_name(name: *mut c_char, length: i32, device: i32) = "cuDeviceGetName" | "hipDeviceGetName";
        fn device_memory(bytes: *mut usize, device: i32) = "cuDeviceTotalMem_v2" | "hipDeviceTotalMem";
        fn device_attribute(value: *mut i32, attribute: i32, device: i32)
            = "cuDeviceGetAttribute" | "hipDeviceGetAttribute";
        fn device_pci_address(address: *mut c_char, length: i32, device: i32)
            = "cuDeviceGetPCIBusId" | "hipDeviceGetPCIBusId";

        fn stream_priorities(least: *mut i32, greatest: *mut i32)
            = "cuCtxGetStreamPriorityRange" | "hipDeviceGetStreamPriorityRange";
        fn stream_create(stream: *mut RawStream, flags: u32, priority: i32)
            = "cuStreamCreateWithPriority" | "hipStreamCreateWithPriority", relaxed;
        fn stream_destroy(stream: RawStream) = "cuStreamDestroy_v2" | "hipStreamDestroy", relaxed;
        fn stream_flags(stream: RawStream, flags: *mut u32) = "cuStreamGetFlags" | "hipStreamGetFlags";
        fn stream_query(stream: RawStream) = "cuStreamQuery" | "hipStreamQuery", relaxed;
        fn stream_synchronize(stream: RawStream) = "cuStreamSynchronize" | "hipStreamSynchronize", relaxed;
        fn stream_wait_event(stream: RawStream, event: RawEvent, flags: u32)
            = "cuStreamWaitEvent" | "hipStreamWaitEvent";

        fn event_create(event: *mut RawEvent, flags: u32) = "cuEventCreate" | "hipEventCreateWithFlags";
        fn event_destroy(event: RawEvent) = "cuEventDestroy_v2" | "hipEventDestroy";
        fn event_record(event: RawEvent, stream: RawStream) = "cuEventRecord" | "hipEventRecord";
        fn event_query(event: RawEvent) = "cuEventQuery" | "hipEventQuery", relaxed;
        fn event_synchronize(event: RawEvent) = "cuEventSynchronize" | "hipEventSynchronize", relaxed;
        fn event_elapsed(milliseconds: *mut f32, start: RawEvent, end: RawEvent)
            = "cuEventElapsedTime" | "hipEventElapsedTime", relaxed;

        fn memory_info(free: *mut usize, total: *mut usize) = "cuMemGetInfo_v2" | "hipMemGetInfo", relaxed;
        fn allocate_device(address: *mut Address, size: usize) = "cuMemAlloc_v2" | "hipMalloc", relaxed;
        fn allocate_managed(address: *mut Address, size: usize, flags: u32)
            = "cuMemAllocManaged" | "hipMallocManaged", relaxed;
        fn allocate_host(address: *mut Address, size: usize, flags: u32) = "cuMemHostAlloc" | "hipHostMalloc", relaxed;
        fn free(address: Address) = "cuMemFree_v2" | "hipFree", relaxed;
        fn free_host(address: Address) = "cuMemFreeHost" | "hipHostFree", relaxed;
        fn pointer_attributes(count: u32, attributes: *mut i32, values: *mut *mut c_void, address: Address)
            = "cuPointerGetAttributes" | "hipDrvPointerGetAttributes";
        fn copy_box(copy: *const BoxCopy, stream: RawStream) = "cuMemcpy3DAsync_v2" | "hipDrvMemcpy3DAsync";
        fn set_8(address: Address, value: u8, count: usize, stream: RawStream)
            = "cuMemsetD8Async" | "hipMemsetD8Async";
        fn set_16(address: Address, value: u16, count: usize, stream: RawStream)
            = "cuMemsetD16Async" | "hipMemsetD16Async";
        fn set_32(address: Address, value: u32, count: usize, stream: RawStream)
            = "cuMemsetD32Async" | "hipMemsetD32Async";

        fn module_load(module: *mut RawModule, image: *const c_void, count: u32, options: *mut i32,
            values: *mut usize) = "cuModuleLoadDataEx" | "hipModuleLoadDataEx", relaxed;
        fn module_unload(module: RawModule) = "cuModuleUnload" | "hipModuleUnload", relaxed;
        fn module_function(function: *mut RawFunction, module: RawModule, name: *const c_char)
            = "cuModuleGetFunction" | "hipModuleGetFunction", relaxed;
        fn module_global(address: *mut Address, size: *mut usize, module: RawModule, name: *const c_char)
            = "cuModuleGetGlobal_v2" | "hipModuleGetGlobal";
        fn function_attribute(value: *mut i32, attribute: i32, function: RawFunction)
            = "cuFuncGetAttribute" | "hipFuncGetAttribute";
        fn occupancy(groups: *mut i32, function: RawFunction, group_size: i32, local_bytes: usize)
            = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
            | "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor";
        fn launch(function: RawFunction, groups_x: u32, groups_y: u32, groups_z: u32, local_x: u32,
            local_y: u32, local_z: u32, local_bytes: u32, stream: RawStream, parameters: *mut *mut c_void,
            extra: *mut *mut c_void) = "cuLaunchKernel" | "hipModuleLaunchKernel";
    }
    optional {
        fn take_last_error() = "" | "hipGetLastError";
        fn device_uuid(uuid: *mut [u8; 16], device: i32) = "cuDeviceGetUuid_v2" | "hipDeviceGetUuid";
        fn peer_attribute(value: *mut i32, attribute: i32, from: i32, to: i32)
            = "cuDeviceGetP2PAttribute" | "hipDeviceGetP2PAttribute";

        fn function_set_attribute(function: RawFunction, attribute: i32, value: i32) = "cuFuncSetAttribute" | "";
        fn launch_cooperative(function: RawFunction, groups_x: u32, groups_y: u32, groups_z: u32,
            local_x: u32, local_y: u32, local_z: u32, local_bytes: u32, stream: RawStream,
            parameters: *mut *mut c_void) = "cuLaunchCooperativeKernel" | "hipModuleLaunchCooperativeKernel";
        fn launch_host(stream: RawStream, function: HostFunction, data: *mut c_void)
            = "cuLaunchHostFunc" | "hipLaunchHostFunc";

        fn host_register(address: Address, size: usize, flags: u32) = "cuMemHostRegister_v2" | "hipHostRegister", relaxed;
        fn host_unregister(address: Address) = "cuMemHostUnregister" | "hipHostUnregister", relaxed;
        fn ipc_export(handle: *mut IpcHandle, address: Address) = "cuIpcGetMemHandle" | "hipIpcGetMemHandle", relaxed;
        fn ipc_open(address: *mut Address, handle: IpcHandle, flags: u32)
            = "cuIpcOpenMemHandle_v2" | "hipIpcOpenMemHandle", relaxed;
        fn ipc_close(address: Address) = "cuIpcCloseMemHandle" | "hipIpcCloseMemHandle", relaxed;
        fn prefetch(address: Address, size: usize, device: i32, stream: RawStream)
            = "cuMemPrefetchAsync" | "hipMemPrefetchAsync";
        fn advise(address: Address, size: usize, advice: i32, device: i32) = "cuMemAdvise" | "hipMemAdvise", relaxed;

        fn capture_status(stream: RawStream, status: *mut i32) = "cuStreamIsCapturing" | "hipStreamIsCapturing";
        fn exchange_capture_mode(mode: *mut i32)
            = "cuThreadExchangeStreamCaptureMode" | "hipThreadExchangeStreamCaptureMode";
        fn graph_create(graph: *mut RawGraph, flags: u32) = "cuGraphCreate" | "hipGraphCreate";
        fn graph_destroy(graph: RawGraph) = "cuGraphDestroy" | "hipGraphDestroy";
        fn graph_add_empty(node: *mut RawNode, graph: RawGraph, after: *const RawNode, count: usize)
            = "cuGraphAddEmptyNode" | "hipGraphAddEmptyNode";
        fn graph_add_kernel(node: *mut RawNode, graph: RawGraph, after: *const RawNode, count: usize,
            kernel: *const KernelNode) = "cuGraphAddKernelNode_v2" | "";
        fn graph_add_copy(node: *mut RawNode, graph: RawGraph, after: *const RawNode, count: usize,
            copy: *const BoxCopy, context: RawContext) = "cuGraphAddMemcpyNode" | "";
        fn graph_add_fill(node: *mut RawNode, graph: RawGraph, after: *const RawNode, count: usize,
            fill: *const FillNode, context: RawContext) = "cuGraphAddMemsetNode" | "";
        fn graph_add_child(node: *mut RawNode, graph: RawGraph, after: *const RawNode, count: usize,
            child: RawGraph) = "cuGraphAddChildGraphNode" | "hipGraphAddChildGraphNode";
        fn graph_instantiate(executable: *mut RawExecutable, graph: RawGraph, flags: u64)
            = "cuGraphInstantiateWithFlags" | "hipGraphInstantiateWithFlags", relaxed;
        fn graph_launch(executable: RawExecutable, stream: RawStream) = "cuGraphLaunch" | "hipGraphLaunch";
        fn executable_set_kernel(executable: RawExecutable, node: RawNode, kernel: *const KernelNode)
            = "cuGraphExecKernelNodeSetParams_v2" | "";
        fn executable_destroy(executable: RawExecutable) = "cuGraphExecDestroy" | "hipGraphExecDestroy", relaxed;

        fn array_create(array: *mut RawArray, desc: *const ArrayDesc) = "cuArray3DCreate_v2" | "hipArray3DCreate", relaxed;
        fn array_destroy(array: RawArray) = "cuArrayDestroy" | "hipArrayDestroy", relaxed;
        fn mipmap_create(mipmap: *mut RawArray, desc: *const ArrayDesc, levels: u32)
            = "cuMipmappedArrayCreate" | "hipMipmappedArrayCreate", relaxed;
        fn mipmap_level(array: *mut RawArray, mipmap: RawArray, level: u32)
            = "cuMipmappedArrayGetLevel" | "hipMipmappedArrayGetLevel";
        fn mipmap_destroy(mipmap: RawArray) = "cuMipmappedArrayDestroy" | "hipMipmappedArrayDestroy", relaxed;
        fn surface_create(surface: *mut u64, resource: *const ResourceDesc)
            = "cuSurfObjectCreate" | "hipCreateSurfaceObject", relaxed;
        fn surface_destroy(surface: u64) = "cuSurfObjectDestroy" | "hipDestroySurfaceObject", relaxed;
        fn texture_create(texture: *mut u64, resource: *const ResourceDesc, sampling: *const TextureDesc,
            view: *const c_void) = "cuTexObjectCreate" | "hipTexObjectCreate", relaxed;
        fn texture_destroy(texture: u64) = "cuTexObjectDestroy" | "hipTexObjectDestroy", relaxed;

        fn granularity(bytes: *mut usize, properties: *const PhysicalProperties, recommended: i32)
            = "cuMemGetAllocationGranularity" | "hipMemGetAllocationGranularity";
        fn address_reserve(start: *mut Address, size: usize, alignment: usize, wanted: Address, flags: u64)
            = "cuMemAddressReserve" | "hipMemAddressReserve";
        fn address_free(start: Address, size: usize) = "cuMemAddressFree" | "hipMemAddressFree";
        fn physical_create(memory: *mut u64, size: usize, properties: *const PhysicalProperties, flags: u64)
            = "cuMemCreate" | "hipMemCreate", relaxed;
        fn physical_release(memory: u64) = "cuMemRelease" | "hipMemRelease", relaxed;
        fn map(start: Address, size: usize, offset: usize, memory: u64, flags: u64) = "cuMemMap" | "hipMemMap", relaxed;
        fn unmap(start: Address, size: usize) = "cuMemUnmap" | "hipMemUnmap", relaxed;
        fn set_access(start: Address, size: usize, access: *const AccessDesc, count: usize)
            = "cuMemSetAccess" | "hipMemSetAccess", relaxed;
        fn get_access(flags: *mut u64, location: *const Location, start: Address)
            = "cuMemGetAccess" | "hipMemGetAccess";
    }
}

impl Api {
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Lets this thread make any call while streams are being captured, until the result is dropped.
    #[inline]
    fn relaxed(&self) -> CaptureMode {
        let exchange = self.exchange_capture_mode.filter(|_| !is_torn_down());
        let mut mode = CaptureMode { exchange, other: CAPTURE_RELAXED };
        mode.exchange();
        mode
    }

    /// Makes a call of `function`, unless the driver is [gone](stop_calls_at_exit).
    #[inline(always)]
    pub fn call(&'static self, function: &'static str, call: impl FnOnce() -> i32) -> DriverResult {
        if is_torn_down() {
            return Err(Failure { wording: &self.wording, code: code::DEINITIALIZED, function });
        }
        self.check(call(), function)
    }

    /// Turns the result code of `function` into a result.
    #[inline]
    pub fn check(&'static self, code: i32, function: &'static str) -> DriverResult {
        if code == 0 {
            return Ok(());
        }
        self.forget(code);
        Err(Failure { wording: &self.wording, code, function })
    }

    /// HIP 7 keeps a failure until somebody takes it, and the program would take ours for its own.
    #[cold]
    fn forget(&self, code: i32) {
        if let Some(take) = self.take_last_error.filter(|_| ![code::NOT_READY, code::MISSING].contains(&code))
        {
            // SAFETY: the call has no arguments.
            unsafe { take() };
        }
    }
}

/// Gives the thread its capture mode back when it is dropped.
struct CaptureMode {
    exchange: Option<unsafe extern "C" fn(*mut i32) -> i32>,
    other: i32,
}

impl CaptureMode {
    #[inline]
    fn exchange(&mut self) {
        // SAFETY: the call reads and writes one integer.
        self.exchange = self.exchange.filter(|exchange| unsafe { exchange(&mut self.other) } == 0);
    }
}

impl Drop for CaptureMode {
    #[inline]
    fn drop(&mut self) {
        self.exchange();
    }
}

/// Makes a call that writes its result through a pointer, and gives that result.
#[inline]
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> DriverResult) -> DriverResult<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}
