//! The device queries that depend on the chip, or that HIP answers otherwise than CUDA.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::Info;
use ferrule_stream::Attribute;
use ferrule_stream::api::Api;

use crate::driver::{Properties, hip};

macro_rules! attributes {
    ($($ours:ident = $number:literal, $theirs:ident;)+) => {
        /// Each attribute that the runtime answers, with its number and its name less `hipDeviceAttribute`.
        pub const ATTRIBUTES: &[(Attribute, i32, &str)] = &[$((Attribute::$ours, $number, stringify!($theirs))),+];
    };
}

attributes! {
    ComputeUnits = 63, MultiprocessorCount;
    WarpSize = 87, WarpSize;
    MaxGroupSize = 56, MaxThreadsPerBlock;
    MaxItemsX = 26, MaxBlockDimX;
    MaxItemsY = 27, MaxBlockDimY;
    MaxItemsZ = 28, MaxBlockDimZ;
    MaxGroupsX = 29, MaxGridDimX;
    MaxGroupsY = 30, MaxGridDimY;
    MaxGroupsZ = 31, MaxGridDimZ;
    MaxThreadsPerUnit = 57, MaxThreadsPerMultiProcessor;
    RegistersPerGroup = 71, MaxRegistersPerBlock;
    LocalMemory = 74, MaxSharedMemoryPerBlock;
    LocalMemoryOptIn = 74, MaxSharedMemoryPerBlock;
    ConstantMemory = 83, TotalConstantMemory;
    CacheSize = 19, L2CacheSize;
    ClockKilohertz = 5, ClockRate;
    MemoryClockKilohertz = 60, MemoryClockRate;
    MemoryBusWidth = 59, MemoryBusWidth;
    ErrorCorrection = 0, EccEnabled;
    Integrated = 16, Integrated;
    ComputeMajor = 23, ComputeCapabilityMajor;
    ComputeMinor = 61, ComputeCapabilityMinor;
    ManagedMemory = 24, ManagedMemory;
    ConcurrentManagedAccess = 9, ConcurrentManagedAccess;
    PageableMemoryAccess = 65, PageableMemoryAccess;
    HostNativeAtomics = 15, HostNativeAtomicSupported;
    CooperativeLaunch = 10, CooperativeLaunch;
    VirtualMemory = 89, VirtualMemoryManagementSupported;
    Image1dWidth = 39, MaxTexture1DWidth;
    Image2dWidth = 43, MaxTexture2DWidth;
    Image2dHeight = 44, MaxTexture2DHeight;
    Image3dWidth = 49, MaxTexture3DWidth;
    Image3dHeight = 50, MaxTexture3DHeight;
    Image3dDepth = 51, MaxTexture3DDepth;
    LinearImageWidth = 43, MaxTexture2DWidth;
    LinearImageHeight = 44, MaxTexture2DHeight;
    LinearImagePitch = 58, MaxPitch;
    ImagePitchAlignment = 82, TexturePitchAlignment;
}

/// The processor and its features, such as `gfx90a:sramecc+:xnack-`.
pub fn architecture(api: &'static Api, device: i32) -> Result<String> {
    let mut properties = MaybeUninit::<Properties>::zeroed();
    // SAFETY: the struct is plain bytes, of the size that this version of the function writes.
    let name = unsafe {
        let query = || (hip().hipGetDeviceProperties)(properties.as_mut_ptr(), device);
        api.call("hipGetDeviceProperties", query)?;
        properties.assume_init().architecture
    };
    Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
}

pub fn answer(api: &'static Api, device: i32, query: ur_device_info_t) -> Result<Option<Info>> {
    Ok(match query {
        // libsycl knows the architecture only without its features.
        UR_DEVICE_INFO_VERSION => architecture(api, device)?.split(':').next().map(Info::from),
        UR_DEVICE_INFO_EXTENSIONS => Some("cl_khr_fp64 cl_khr_fp16".into()),
        UR_DEVICE_INFO_MIPMAP_MAX_ANISOTROPY_EXP => Some(Info::Bytes(0f32.to_ne_bytes().to_vec())),
        UR_DEVICE_INFO_MIPMAP_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_ANISOTROPY_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP
        | UR_DEVICE_INFO_CUBEMAP_SUPPORT_EXP
        | UR_DEVICE_INFO_CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP
        | UR_DEVICE_INFO_IMAGE_ARRAY_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_GATHER_SUPPORT_EXP => Some(false.into()),
        _ => None,
    })
}
