//! The HIP adapter: the stream engine on ROCm 6 or 7.

mod binary;
mod compressed;
mod device_info;
mod driver;
#[cfg(test)]
mod header_test;
mod linker;
mod ranges;
mod rocm;
mod shims;
#[cfg(test)]
mod translated_test;

use std::borrow::Cow;
use std::ffi::CStr;
use std::ptr::null_mut;

use ferrule_jit::compiler::{Compiler, Hiprtc};
use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Features, Info, Metadata};
use ferrule_kit::support::open_count::OpenCount;
use ferrule_kit::support::{BackendName, env, library};
use ferrule_kit::{Result, ensure, error};
use ferrule_stream::api::{
    Api, Dialect, RawContext, RawFunction, RawModule, RawStream, code, output, stop_calls_at_exit,
};
use ferrule_stream::{Attribute, BatchingFacts, Driver, Engine, Facts, FillModule, Vendor};

use crate::binary::CodeObject;
use crate::device_info::{ATTRIBUTES, architecture};
use crate::driver::{
    ADVISE_SET_COARSE_GRAIN, ADVISE_UNSET_COARSE_GRAIN, ANY_DIRECTION, DEVICE_IMAGES, Functions,
};
use crate::rocm::open_library;

ferrule_kit::export_adapter!(Engine<Hip>);

const FILL_SOURCE: &str = include_str!("fill.hip");
const SONAMES: [&CStr; 2] = [c"libamdhip64.so.7", c"libamdhip64.so.6"];
const NO_DEVICE_ADVICE: &str = "Check that rocminfo lists the GPU, that this user may open /dev/kfd \
    (the group render), and that HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES do not hide it.";

pub struct Hip {
    api: &'static Api,
    hip: &'static Functions,
    facts: Facts,
    /// The major version of ROCm.
    release: u32,
    limits_cooperation: bool,
    copies_images: bool,
    newest_code_version: u8,
}

/// The frees are here because they wait for all work first, which programs rely on.
const DEVICE_WAITS: &[&str] = &[
    "hipDeviceSynchronize",
    "hipDeviceReset",
    "hipFree",
    "hipHostFree",
    "hipHostUnregister",
    "hipMemUnmap",
    "hipIpcCloseMemHandle",
    "hipModuleUnload",
    "hipGetProcAddress",
];

impl Vendor for Hip {
    const NAME: BackendName = BackendName::Hip;

    fn load() -> Result<&'static dyn Driver> {
        let missing = |why| {
            error!(
                UR_RESULT_ERROR_UNINITIALIZED,
                "{why}. For an AMD GPU, install ROCm 6 or 7, or set ROCM_PATH."
            )
        };
        let library = open_library(SONAMES).map_err(missing)?;
        // SAFETY: both tables describe the HIP runtime.
        let (mut api, functions) = unsafe {
            (Api::load(library, Dialect::Hip).map_err(missing)?, Functions::load(library).map_err(missing)?)
        };
        let hip = shims::install(&mut api, functions);
        let api: &'static Api = Box::leak(Box::new(api));
        // SAFETY: starting takes no pointer, and the version is one `int`.
        let number = unsafe { api.init(0).and_then(|()| output(|version| api.driver_version(version))) };
        let number = number
            .map_err(|failure| error!(UR_RESULT_ERROR_DEVICE_NOT_FOUND, "{failure}. {NO_DEVICE_ADVICE}"))?;
        stop_calls_at_exit();
        let version = format!("HIP {}.{}", number / 10_000_000, number / 100_000 % 100);
        let facts = Facts {
            platform: "AMD HIP BACKEND",
            vendor: "AMD Corporation",
            vendor_id: 0x1002,
            driver_version: format!("{version}.{}", number % 100_000),
            version,
            target: UR_DEVICE_BINARY_TARGET_AMDGCN,
            no_device_advice: NO_DEVICE_ADVICE,
            max_items: u32::MAX as usize,
            fill_module: FillModule::Source(FILL_SOURCE),
            batching: BatchingFacts {
                is_measured: false,
                library,
                opens: OpenCount::of(library),
                companion: None,
                device_waits: DEVICE_WAITS,
                signs_of_use: &[],
                blocking_variable: "HIP_LAUNCH_BLOCKING",
            },
        };
        let limits_cooperation = library::has_libsycl() && !env::flag("FERRULE_HIP_COOPERATIVE_GROUPS");
        // ROCm 6.0 copies to or from an image at the start of an allocation, whatever address it is given.
        let copies_images = number >= 60_100_000;
        Ok(Box::leak(Box::new(Self {
            api,
            hip,
            facts,
            release: number as u32 / 10_000_000,
            limits_cooperation,
            copies_images,
            newest_code_version: if number >= 60_300_000 { u8::MAX } else { 5 },
        })))
    }
}

/// HIP has no contexts, only a current device. This stands for one, and is never null.
fn context(device: i32) -> RawContext {
    RawContext(device as usize + 1)
}

fn device(context: RawContext) -> i32 {
    context.0 as i32 - 1
}

impl Hip {
    fn current_device(&self) -> Result<i32> {
        // SAFETY: it writes one `int`.
        Ok(output(|device| self.api.call("hipGetDevice", || unsafe { (self.hip.hipGetDevice)(device) }))?)
    }

    fn code<'a>(&self, image: &'a [u8]) -> Result<CodeObject<'a>> {
        self.code_for(self.current_device()?, image)
    }

    fn code_for<'a>(&self, device: i32, image: &'a [u8]) -> Result<CodeObject<'a>> {
        let code = CodeObject::select(image, &architecture(self.api, device)?)?;
        ensure!(
            code.version <= self.newest_code_version,
            UR_RESULT_ERROR_INVALID_BINARY,
            "the code object has version {}, which {} cannot load; install ROCm 6.3 or later, or compile with \
             -mcode-object-version=5",
            code.version,
            self.facts.version
        );
        Ok(code)
    }
}

impl Driver for Hip {
    fn api(&self) -> &'static Api {
        self.api
    }

    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn attribute(&self, attribute: Attribute) -> Option<i32> {
        ATTRIBUTES.iter().find(|(ours, ..)| *ours == attribute).map(|&(_, number, _)| number)
    }

    fn features(&self, device: i32) -> Features {
        // SAFETY: it writes one `int`.
        match output(|value| unsafe { self.api.device_attribute(value, DEVICE_IMAGES, device) }) {
            Ok(1..) if self.copies_images => Features::LINKER | Features::BINDLESS_IMAGES,
            _ => Features::LINKER,
        }
    }

    fn info(&self, device: i32, query: ur_device_info_t) -> Result<Option<Info>> {
        device_info::answer(self.api, device, query)
    }

    fn open(&self, device: i32) -> Result<RawContext> {
        Ok(context(device))
    }

    /// A program chooses its GPU by making it current.
    fn is_in_use(&self, device: i32) -> bool {
        self.current_device().is_ok_and(|current| current == device)
    }

    fn current(&self) -> Option<RawContext> {
        self.current_device().ok().map(context)
    }

    fn make_current(&self, context: RawContext) -> Result {
        // Setting the device also sets the thread's NUMA policy, which takes a system call.
        if self.current_device()? != device(context) {
            // SAFETY: it takes no pointer.
            self.api.call("hipSetDevice", || unsafe { (self.hip.hipSetDevice)(device(context)) })?;
        }
        Ok(())
    }

    fn set_peer_access(&self, peer: RawContext, enabled: bool) -> Result {
        let (Some(enable), Some(disable)) =
            (self.hip.hipDeviceEnablePeerAccess, self.hip.hipDeviceDisablePeerAccess)
        else {
            return Ok(self.api.check(code::MISSING, "hipDeviceEnablePeerAccess")?);
        };
        // SAFETY: neither takes a pointer.
        Ok(unsafe {
            if enabled {
                self.api.call("hipDeviceEnablePeerAccess", || enable(device(peer), 0))
            } else {
                self.api.call("hipDeviceDisablePeerAccess", || disable(device(peer)))
            }
        }?)
    }

    unsafe fn copy(&self, dst: Address, src: Address, size: usize, stream: RawStream) -> Result {
        // SAFETY: the caller vouches for the ranges and the stream.
        let copy = || unsafe { (self.hip.hipMemcpyAsync)(dst, src, size, ANY_DIRECTION, stream) };
        Ok(self.api.call("hipMemcpyAsync", copy)?)
    }

    fn compiler(&self, device: i32) -> std::result::Result<Box<dyn Compiler>, String> {
        let target = architecture(self.api, device).map_err(|why| why.to_string())?;
        Ok(Box::new(Hiprtc::find(self.release, &target)?))
    }

    fn unpack<'a>(&self, image: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        compressed::unpack(image)
    }

    fn check_image(&self, image: &[u8]) -> Result {
        binary::entries(&compressed::unpack(image)?).map(drop)
    }

    fn check_suits(&self, device: i32, image: &[u8]) -> Result {
        self.code_for(device, &compressed::unpack(image)?).map(drop)
    }

    fn is_relocatable(&self, image: &[u8]) -> Result<bool> {
        Ok(self.code(image)?.is_relocatable)
    }

    /// Nothing is compiled, so there are no options.
    fn load_module(&self, image: &[u8], _: &str, _: &Metadata, _: &mut String) -> Result<RawModule> {
        // Given a bundle, the runtime would read only 4096 bytes of its header.
        let code = self.code(image)?.bytes.as_ptr().cast();
        // SAFETY: the code object's headers stay within it.
        Ok(output(|module| unsafe { self.api.module_load(module, code, 0, null_mut(), null_mut()) })?)
    }

    fn link(&self, images: &[&[u8]], _: &str, log: &mut String) -> Result<Vec<u8>> {
        let device = architecture(self.api, self.current_device()?)?;
        let objects = images.iter().map(|image| {
            let code = self.code(image)?;
            ensure!(
                code.is_relocatable,
                UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
                "a finished AMD GPU code object cannot be linked with another; build the sources into one program"
            );
            Ok(code.bytes)
        });
        linker::link(&objects.collect::<Result<Vec<_>>>()?, &device, log)
    }

    unsafe fn kernel_names(&self, _: RawModule, image: &[u8]) -> Result<Vec<String>> {
        ensure!(
            !image.is_empty(),
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "HIP cannot list the kernels of an imported module"
        );
        Ok(self.code(image)?.kernel_names())
    }

    unsafe fn parameter_sizes(
        &self,
        _: RawFunction,
        name: &CStr,
        image: &[u8],
    ) -> Result<Option<Vec<usize>>> {
        if image.is_empty() { Ok(None) } else { Ok(self.code(image)?.parameter_sizes(name.to_bytes())) }
    }

    fn own_advice(&self) -> &[(ur_usm_advice_flag_t, i32)] {
        &[
            (UR_USM_ADVICE_FLAG_DEFAULT, ADVISE_UNSET_COARSE_GRAIN),
            (UR_USM_ADVICE_FLAG_SET_NON_COHERENT_MEMORY, ADVISE_SET_COARSE_GRAIN),
            (UR_USM_ADVICE_FLAG_CLEAR_NON_COHERENT_MEMORY, ADVISE_UNSET_COARSE_GRAIN),
        ]
    }

    /// The runtime applies the first axis's mode to all.
    fn addresses_each_axis(&self) -> bool {
        false
    }

    fn has_box_nodes(&self) -> bool {
        false
    }

    /// SYCL's root barrier is not grid-wide on AMD GPUs, so it is right for one group only.
    fn cooperative_groups(&self, resident: u32) -> u32 {
        if self.limits_cooperation { resident.min(1) } else { resident }
    }

    unsafe fn context_of(&self, stream: RawStream) -> Result<Option<RawContext>> {
        let Some(query) = self.hip.hipStreamGetDevice else { return Ok(None) };
        let mut device = 0;
        // SAFETY: it writes one `int`, and the runtime looks the stream up before it uses it.
        self.api.call("hipStreamGetDevice", || unsafe { query(stream, &mut device) })?;
        Ok(Some(context(device)))
    }
}
