//! The CUDA adapter: the stream engine over NVIDIA's driver, from 12.0 on.

mod binary;
mod device_info;
mod driver;
mod entries;
mod green;
#[cfg(test)]
mod header_test;
mod kernel;
mod nvml;
mod program;
mod repair;

use std::ffi::CStr;
use std::sync::OnceLock;

use ferrule_jit::compiler::{Compiler, Nvrtc};
use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Features, Info, Metadata, Partition};
use ferrule_kit::support::BackendName;
use ferrule_kit::support::library::Library;
use ferrule_kit::support::open_count::OpenCount;
use ferrule_kit::{Result, bail, ensure, error};
use ferrule_stream::api::{
    Api, Dialect, DriverResult, RawContext, RawFunction, RawModule, RawStream, code, output,
};
use ferrule_stream::{
    Attribute, BatchingFacts, ComputePartition, Driver, Engine, Facts, FillModule, RawLaunch, Repair, Vendor,
};

use crate::driver::{DEVICE_CLUSTER_LAUNCH, Functions};

ferrule_kit::export_adapter!(Engine<Cuda>);

const OLDEST_DRIVER: i32 = 12_000;

/// Batching has not been measured on older drivers, whose graphs are slower to launch.
const OLDEST_BATCHING_DRIVER: i32 = 13_000;

/// The frees are here because they wait for all work first, which programs rely on.
const DEVICE_WAITS: &[&str] = &[
    "cuCtxSynchronize",
    "cuCtxRecordEvent",
    "cuCtxWaitEvent",
    "cuDevicePrimaryCtxReset",
    "cuMemFree",
    "cuMemHostUnregister",
    "cuMemUnmap",
    "cuIpcCloseMemHandle",
    "cuArrayDestroy",
    "cuMipmappedArrayDestroy",
    "cuModuleUnload",
    "cuLibraryUnload",
    "cuProfilerSt",
    "cuGetProcAddress",
];

/// NVML calls the first, so it can have no gate. A profiler must see each launch in its own thread.
const SIGNS_OF_USE: &[&str] = &["cuGetExportTable", "cudaDeviceSynchronize", "cuptiSubscribe"];

const FILL_MODULE: &CStr = match CStr::from_bytes_with_nul(concat!(include_str!("fill.ptx"), "\0").as_bytes())
{
    Ok(module) => module,
    Err(_) => panic!("the text has a NUL in it"),
};

#[derive(Clone, Copy)]
pub struct Cuda {
    api: &'static Api,
    functions: &'static Functions,
    facts: &'static Facts,
    /// The driver's major CUDA version.
    release: u32,
}

/// Calls one of [`Functions`], with its result as an [`DriverResult`].
macro_rules! call {
    ($cuda:expr, $name:ident($($argument:expr),*)) => {
        $cuda.api.check(($cuda.functions.$name)($($argument),*), stringify!($name))
    };
    ($cuda:expr, $name:ident?($($argument:expr),*)) => {{
        let code = $cuda.functions.$name.map_or(code::MISSING, |function| function($($argument),*));
        $cuda.api.check(code, stringify!($name))
    }};
}
use call;

impl Vendor for Cuda {
    const NAME: BackendName = BackendName::Cuda;

    fn load() -> Result<&'static dyn Driver> {
        static TABLES: OnceLock<(Api, Functions)> = OnceLock::new();
        static FACTS: OnceLock<Facts> = OnceLock::new();
        static CUDA: OnceLock<Cuda> = OnceLock::new();

        // SAFETY: this is the name of NVIDIA's driver, which both tables describe.
        let opened = unsafe {
            Library::open(&["libcuda.so.1"]).and_then(|library| {
                Ok((library, (Api::load(library, Dialect::Cuda)?, Functions::load(library)?)))
            })
        };
        let (library, tables) = opened.map_err(|why| {
            error!(
                UR_RESULT_ERROR_UNINITIALIZED,
                "{why}. For an NVIDIA GPU, install NVIDIA's driver, 525 or later."
            )
        })?;
        let (api, functions) = TABLES.get_or_init(|| tables);

        // SAFETY: the call writes one integer.
        let version = output(|version| unsafe { api.driver_version(version) })?;
        let name = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        ensure!(
            version >= OLDEST_DRIVER,
            UR_RESULT_ERROR_UNSUPPORTED_VERSION,
            "the driver has {name}, and 12.0 is needed. Install NVIDIA's driver 525 or later."
        );
        let mut opens = OpenCount::of(library);
        let before = opens.own();
        // SAFETY: the call takes no pointer.
        if let Err(failure) = opens.excuse(|| unsafe { api.init(0) }) {
            bail!(UR_RESULT_ERROR_UNINITIALIZED, "{failure}. {NO_DEVICE_ADVICE}");
        }

        // The driver opens itself when it is first initialized. NVIDIA's OpenCL opens it too, and may have done that.
        let companion = Some(("libnvidia-opencl.so", 1 + u32::from(opens.own() == before)));

        let facts = FACTS.get_or_init(|| Facts {
            platform: "NVIDIA CUDA BACKEND",
            vendor: "NVIDIA Corporation",
            vendor_id: 0x10de,
            version: name.clone(),
            driver_version: name,
            target: UR_DEVICE_BINARY_TARGET_NVPTX64,
            no_device_advice: NO_DEVICE_ADVICE,
            max_items: usize::MAX,
            fill_module: FillModule::Image(FILL_MODULE),
            batching: BatchingFacts {
                is_measured: version >= OLDEST_BATCHING_DRIVER,
                library,
                opens,
                companion,
                device_waits: DEVICE_WAITS,
                signs_of_use: SIGNS_OF_USE,
                blocking_variable: "CUDA_LAUNCH_BLOCKING",
            },
        });
        Ok(CUDA.get_or_init(|| Self { api, functions, facts, release: version as u32 / 1000 }))
    }
}

const NO_DEVICE_ADVICE: &str =
    "Check that nvidia-smi lists the GPU, and that CUDA_VISIBLE_DEVICES does not hide it.";

impl Driver for Cuda {
    fn api(&self) -> &'static Api {
        self.api
    }

    fn facts(&self) -> &Facts {
        self.facts
    }

    fn attribute(&self, attribute: Attribute) -> Option<i32> {
        Some(device_info::number_of(attribute))
    }

    fn features(&self, device: i32) -> Features {
        let mut features = Features::IMAGES | Features::BINDLESS_IMAGES;
        features.set(Features::LINKER, self.functions.cuLinkCreate.is_some());
        let has_clusters = self.device_attribute(device, DEVICE_CLUSTER_LAUNCH).is_ok_and(|has| has != 0);
        features.set(Features::CLUSTERS, has_clusters && self.functions.cuLaunchKernelEx.is_some());
        features
    }

    fn info(&self, device: i32, query: ur_device_info_t) -> Result<Option<Info>> {
        self.device_info(device, query)
    }

    /// The primary context, which is the one that vendor libraries use.
    fn open(&self, device: i32) -> Result<RawContext> {
        // SAFETY: the call writes one handle.
        Ok(output(|context| unsafe { call!(self, cuDevicePrimaryCtxRetain(context, device)) })?)
    }

    fn is_in_use(&self, device: i32) -> bool {
        let mut flags = 0;
        // SAFETY: the call writes two integers.
        output(|is_active| unsafe { call!(self, cuDevicePrimaryCtxGetState(device, &mut flags, is_active)) })
            .is_ok_and(|is_active| is_active != 0)
    }

    fn current(&self) -> Option<RawContext> {
        // SAFETY: the call writes one handle.
        output(|current| unsafe { call!(self, cuCtxGetCurrent(current)) })
            .ok()
            .filter(|current| current.0 != 0)
    }

    fn make_current(&self, context: RawContext) -> Result {
        // SAFETY: the first call writes one handle, and the context is never released.
        unsafe {
            if output(|current| call!(self, cuCtxGetCurrent(current)))? != context {
                call!(self, cuCtxSetCurrent(context))?;
            }
        }
        Ok(())
    }

    fn set_peer_access(&self, peer: RawContext, enabled: bool) -> Result {
        // SAFETY: the context is never released.
        Ok(unsafe {
            if enabled {
                call!(self, cuCtxEnablePeerAccess?(peer, 0))
            } else {
                call!(self, cuCtxDisablePeerAccess?(peer))
            }
        }?)
    }

    unsafe fn copy(&self, dst: Address, src: Address, size: usize, stream: RawStream) -> Result {
        // SAFETY: the caller vouches for the ranges and the stream.
        Ok(unsafe { call!(self, cuMemcpyAsync(dst, src, size, stream)) }?)
    }

    fn compiler(&self, device: i32) -> std::result::Result<Box<dyn Compiler>, String> {
        let (major, minor) = self.capability(device).map_err(|why| why.to_string())?;
        Ok(Box::new(Nvrtc::find(self.release, (major * 10 + minor) as u32)?))
    }

    fn check_image(&self, image: &[u8]) -> Result {
        binary::check(image).map(drop)
    }

    fn repair(&self, image: &[u8], metadata: &Metadata) -> Repair {
        repair::repair(image, metadata)
    }

    fn check_suits(&self, device: i32, image: &[u8]) -> Result {
        let (major, minor) = self.capability(device)?;
        binary::check_suits(image, (major * 10 + minor) as usize)
    }

    fn load_module(
        &self,
        image: &[u8],
        options: &str,
        _metadata: &Metadata,
        log: &mut String,
    ) -> Result<RawModule> {
        program::load(self, image, options, log)
    }

    fn link(&self, images: &[&[u8]], options: &str, log: &mut String) -> Result<Vec<u8>> {
        program::link(self, images, options, log)
    }

    unsafe fn kernel_names(&self, module: RawModule, image: &[u8]) -> Result<Vec<String>> {
        // SAFETY: the caller's promise.
        unsafe { program::kernel_names(self, module, image) }
    }

    unsafe fn parameter_sizes(
        &self,
        function: RawFunction,
        name: &CStr,
        image: &[u8],
    ) -> Result<Option<Vec<usize>>> {
        // SAFETY: the caller's promise.
        unsafe { program::parameter_sizes(self, function, name, image) }
    }

    unsafe fn identify(&self, function: RawFunction) -> Result<(String, RawModule)> {
        // SAFETY: the caller vouches for the function, and the call writes one handle.
        let module = output(|module| unsafe { call!(self, cuFuncGetModule?(module, function)) })?;
        // SAFETY: the caller's promise.
        Ok((unsafe { program::name_of(self, function) }?, module))
    }

    unsafe fn context_of(&self, stream: RawStream) -> Result<Option<RawContext>> {
        // SAFETY: the caller vouches for the stream, and the call writes one handle.
        Ok(Some(output(|context| unsafe { call!(self, cuStreamGetCtx?(stream, context)) })?))
    }

    fn has_contexts(&self) -> bool {
        true
    }

    /// `cuLaunchKernelEx` serves plain launches too, as it is a little quicker than `cuLaunchKernel`.
    unsafe fn launch(&self, launch: &RawLaunch, stream: RawStream) -> DriverResult {
        // SAFETY: the caller vouches for the launch.
        unsafe {
            match launch.cluster {
                Some(cluster) => self.launch_clusters(launch, stream, cluster),
                None if launch.cooperative || self.functions.cuLaunchKernelEx.is_none() => {
                    launch.without_clusters(self.api, stream)
                }
                None => self.launch_with(launch, stream, &[]),
            }
        }
    }

    fn smallest_partition(&self, device: i32) -> Option<u32> {
        green::smallest_partition(self, device)
    }

    fn split(&self, device: i32, how: &Partition) -> Result<Vec<Box<dyn ComputePartition>>> {
        green::split_device(self, device, how)
    }
}
