//! What CUDA and HIP do differently, beyond the names in [`Api`].

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;

use ferrule_jit::compiler::Compiler;
use ferrule_kit::abi::{ur_device_info_t, ur_usm_advice_flag_t};
use ferrule_kit::backend::{Address, Features, Info, Metadata, Partition};
use ferrule_kit::support::BackendName;
use ferrule_kit::support::library::Library;
use ferrule_kit::support::open_count::OpenCount;
use ferrule_kit::{Error, Result};

use crate::api::{Api, DriverResult, RawContext, RawFunction, RawModule, RawStream};

/// Names an adapter: `export_adapter!(Engine<Vendor>)`.
pub trait Vendor: 'static {
    const NAME: BackendName;

    /// Opens and starts the driver, once. The error says why there is none, and what to do about it.
    fn load() -> Result<&'static dyn Driver>;
}

/// The backend over one vendor's driver.
pub struct Engine<V>(PhantomData<V>);

/// The constant facts about a driver.
pub struct Facts {
    pub platform: &'static str,
    pub vendor: &'static str,
    pub vendor_id: u32,
    /// The platform's version, such as `CUDA 12.8`.
    pub version: String,
    pub driver_version: String,
    /// The target of the images that it loads.
    pub target: &'static CStr,
    /// What to do when the driver starts but has no device.
    pub no_device_advice: &'static str,
    /// The most work-items along one axis of a launch.
    pub max_items: usize,
    pub fill_module: FillModule,
    pub batching: BatchingFacts,
}

/// A module with the entry that [`crate::FILL_KERNEL`] describes.
#[derive(Clone, Copy)]
pub enum FillModule {
    /// One that the driver loads as it is.
    Image(&'static CStr),
    /// C++ for [`Driver::compiler`].
    Source(&'static str),
}

/// What it takes to hold launches back on a driver without anybody being able to tell.
pub struct BatchingFacts {
    /// Whether it has been measured to pay on this version, and so is on by default.
    pub is_measured: bool,
    pub library: Library,
    pub opens: OpenCount,
    /// A library of the vendor's that opens the driver but never waits for our work: the beginning of its file's
    /// name, and how many opens it accounts for.
    pub companion: Option<(&'static str, u32)>,
    /// The beginnings of the names of the functions that wait for the whole device, or that look others up.
    /// Each has at most six parameters, all integers or pointers.
    pub device_waits: &'static [&'static str],
    /// The beginnings of other symbols that show a user of the driver. They get no gate.
    pub signs_of_use: &'static [&'static str],
    /// The driver's variable that makes each launch wait for its kernel.
    pub blocking_variable: &'static str,
}

/// A device attribute that the engine reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    ComputeUnits,
    WarpSize,
    MaxGroupSize,
    MaxItemsX,
    MaxItemsY,
    MaxItemsZ,
    MaxGroupsX,
    MaxGroupsY,
    MaxGroupsZ,
    MaxThreadsPerUnit,
    RegistersPerGroup,
    /// Local memory that a launch gets without asking.
    LocalMemory,
    /// Local memory that a launch gets once its function has opted in.
    LocalMemoryOptIn,
    ConstantMemory,
    CacheSize,
    ClockKilohertz,
    MemoryClockKilohertz,
    MemoryBusWidth,
    ErrorCorrection,
    Integrated,
    ComputeMajor,
    ComputeMinor,
    ManagedMemory,
    ConcurrentManagedAccess,
    PageableMemoryAccess,
    ReadOnlyRegistration,
    HostNativeAtomics,
    CooperativeLaunch,
    VirtualMemory,
    Image1dWidth,
    Image2dWidth,
    Image2dHeight,
    Image3dWidth,
    Image3dHeight,
    Image3dDepth,
    ImageLayers,
    LinearImageWidth,
    LinearImageHeight,
    LinearImagePitch,
    ImagePitchAlignment,
}

/// What is wrong with an image as its compiler made it.
#[derive(Debug, Default)]
pub struct Repair {
    /// What to load in its place.
    pub image: Option<Vec<u8>>,
    /// The kernels that cannot be mended, each with the reason why it must not run.
    pub defects: HashMap<String, String>,
}

/// A launch, as the driver takes it.
#[derive(Clone, Copy, Debug)]
pub struct RawLaunch {
    pub function: RawFunction,
    pub groups: [u32; 3],
    pub local: [u32; 3],
    pub local_bytes: u32,
    pub cooperative: bool,
    /// Groups in each cluster. It is set only on a device with `CLUSTERS`.
    pub cluster: Option<[u32; 3]>,
    pub parameters: *mut *mut c_void,
}

impl RawLaunch {
    /// Launches through the functions that both drivers have.
    ///
    /// # Safety
    /// As for [`Api::launch`].
    pub unsafe fn without_clusters(&self, api: &'static Api, stream: RawStream) -> DriverResult {
        let Self { function, groups: [gx, gy, gz], local: [x, y, z], local_bytes, parameters, .. } = *self;
        // SAFETY: as the caller promises.
        unsafe {
            if self.cooperative {
                api.launch_cooperative(function, gx, gy, gz, x, y, z, local_bytes, stream, parameters)
            } else {
                api.launch(
                    function,
                    gx,
                    gy,
                    gz,
                    x,
                    y,
                    z,
                    local_bytes,
                    stream,
                    parameters,
                    std::ptr::null_mut(),
                )
            }
        }
    }
}

/// Some of a device's compute units. It lives for ever, and the engine never calls it twice at once.
pub trait ComputePartition: Send + Sync {
    fn compute_units(&self) -> u32;

    /// A non-blocking stream whose work runs on these units alone.
    fn create_stream(&self, priority: i32) -> Result<RawStream>;

    fn split(&self, how: &Partition) -> Result<Vec<Box<dyn ComputePartition>>>;
}

/// A `device` is the driver's number for one. Methods without it run with the right device current.
pub trait Driver: Sync {
    fn api(&self) -> &'static Api;

    fn facts(&self) -> &Facts;

    /// The driver's number for an attribute. One that it lacks counts as zero.
    fn attribute(&self, attribute: Attribute) -> Option<i32>;

    /// What the device has of `IMAGES`, `BINDLESS_IMAGES`, `CLUSTERS` and `LINKER`. The engine knows the rest.
    fn features(&self, device: i32) -> Features;

    /// Answers a query before the engine does. `VERSION` and `EXTENSIONS` are the driver's alone.
    fn info(&self, device: i32, query: ur_device_info_t) -> Result<Option<Info>>;

    /// Starts using a device, for good. It is called on first need, and again only after a failure.
    fn open(&self, device: i32) -> Result<RawContext>;

    /// Whether another library of this process uses the device, so that opening it costs nothing.
    fn is_in_use(&self, _device: i32) -> bool {
        false
    }

    /// This thread's current device, if it has one.
    fn current(&self) -> Option<RawContext> {
        None
    }

    /// Makes the device this thread's current one. It is on the path of every launch.
    fn make_current(&self, context: RawContext) -> Result;

    /// Lets the current device reach the memory of `peer`, or stops that.
    fn set_peer_access(&self, peer: RawContext, enabled: bool) -> Result;

    /// Copies between any two kinds of memory.
    ///
    /// # Safety
    /// Both ranges and the stream must be valid until the copy is complete.
    unsafe fn copy(&self, dst: Address, src: Address, size: usize, stream: RawStream) -> Result;

    /// The compiler of kernels that are translated from SPIR-V, or what to install. It must not use the device.
    fn compiler(&self, device: i32) -> std::result::Result<Box<dyn Compiler>, String>;

    /// An image without the compression that the driver cannot be trusted to undo.
    fn unpack<'a>(&self, image: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(image.into())
    }

    /// Refuses what is plainly no image for this driver, without using a device.
    fn check_image(&self, _image: &[u8]) -> Result {
        Ok(())
    }

    /// Looks for the known mistakes of compilers in an image that is about to be loaded.
    fn repair(&self, _image: &[u8], _metadata: &Metadata) -> Repair {
        Repair::default()
    }

    /// Says why an image is for another model of GPU, if it is. It must not open the device.
    fn check_suits(&self, device: i32, image: &[u8]) -> Result;

    /// Whether an image must go through [`Self::link`] even when it is alone.
    fn is_relocatable(&self, _image: &[u8]) -> Result<bool> {
        Ok(false)
    }

    /// Loads an image, which a NUL follows and which outlives the module. The driver takes no length, so check
    /// first that the image's headers stay within it.
    fn load_module(
        &self,
        image: &[u8],
        options: &str,
        metadata: &Metadata,
        log: &mut String,
    ) -> Result<RawModule>;

    /// Links several images, each followed by a NUL, into one.
    fn link(&self, _images: &[&[u8]], _options: &str, _log: &mut String) -> Result<Vec<u8>> {
        Err(Error::unsupported("linking several programs"))
    }

    /// The names of a module's entries. `image` is empty for an imported module.
    ///
    /// # Safety
    /// The module must be loaded.
    unsafe fn kernel_names(&self, module: RawModule, image: &[u8]) -> Result<Vec<String>>;

    /// The size of each parameter that the caller sets, if the driver or the image tells.
    ///
    /// # Safety
    /// The function's module must be loaded.
    unsafe fn parameter_sizes(
        &self,
        function: RawFunction,
        name: &CStr,
        image: &[u8],
    ) -> Result<Option<Vec<usize>>>;

    /// The name and the module of a function that the caller brings.
    ///
    /// # Safety
    /// The function's module must be loaded.
    unsafe fn identify(&self, _function: RawFunction) -> Result<(String, RawModule)> {
        Err(Error::unsupported("importing a kernel"))
    }

    /// The context of a stream that the caller brings, where the driver tells.
    ///
    /// # Safety
    /// The stream must be alive.
    unsafe fn context_of(&self, _stream: RawStream) -> Result<Option<RawContext>> {
        Ok(None)
    }

    /// Whether [`Self::open`] gives a context that callers can use.
    fn has_contexts(&self) -> bool {
        false
    }

    /// The advice that only this driver takes: each flag, and the driver's number for it.
    fn own_advice(&self) -> &[(ur_usm_advice_flag_t, i32)] {
        &[]
    }

    /// Whether a sampler can have another addressing mode on each axis.
    fn addresses_each_axis(&self) -> bool {
        true
    }

    /// Whether a graph can hold a copy of rows and slices.
    fn has_box_nodes(&self) -> bool {
        true
    }

    /// How many groups may rely on each other, of the `resident` that run together.
    fn cooperative_groups(&self, resident: u32) -> u32 {
        resident
    }

    /// # Safety
    /// As for [`Api::launch`].
    unsafe fn launch(&self, launch: &RawLaunch, stream: RawStream) -> DriverResult {
        // SAFETY: as the caller promises.
        unsafe { launch.without_clusters(self.api(), stream) }
    }

    /// The fewest compute units that a sub-device can have, if the device can be split.
    fn smallest_partition(&self, _device: i32) -> Option<u32> {
        None
    }

    /// Splits a whole device equally or by counts, exactly as asked.
    fn split(&self, _device: i32, _how: &Partition) -> Result<Vec<Box<dyn ComputePartition>>> {
        Err(Error::unsupported("partitioning"))
    }
}
