//! The device queries that depend on the chip or on NVIDIA's libraries.

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::Info;
use ferrule_stream::Attribute;
use ferrule_stream::api::output;

use crate::driver::DEVICE_PCI_ID;
use crate::{Cuda, nvml};

/// Gives each attribute its number, and its name in `cuda.h` after `CU_DEVICE_ATTRIBUTE_`.
macro_rules! attributes {
    ($($attribute:ident = $number:literal, $name:ident;)+) => {
        pub fn number_of(attribute: Attribute) -> i32 {
            match attribute {
                $(Attribute::$attribute => $number,)+
            }
        }

        #[cfg(test)]
        pub const CONSTANTS: &[(&str, i64)] = &[$((concat!("CU_DEVICE_ATTRIBUTE_", stringify!($name)), $number)),+];
    };
}

attributes! {
    ComputeUnits = 16, MULTIPROCESSOR_COUNT;
    WarpSize = 10, WARP_SIZE;
    MaxGroupSize = 1, MAX_THREADS_PER_BLOCK;
    MaxItemsX = 2, MAX_BLOCK_DIM_X;
    MaxItemsY = 3, MAX_BLOCK_DIM_Y;
    MaxItemsZ = 4, MAX_BLOCK_DIM_Z;
    MaxGroupsX = 5, MAX_GRID_DIM_X;
    MaxGroupsY = 6, MAX_GRID_DIM_Y;
    MaxGroupsZ = 7, MAX_GRID_DIM_Z;
    MaxThreadsPerUnit = 39, MAX_THREADS_PER_MULTIPROCESSOR;
    RegistersPerGroup = 12, MAX_REGISTERS_PER_BLOCK;
    LocalMemory = 8, MAX_SHARED_MEMORY_PER_BLOCK;
    LocalMemoryOptIn = 97, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    ConstantMemory = 9, TOTAL_CONSTANT_MEMORY;
    CacheSize = 38, L2_CACHE_SIZE;
    ClockKilohertz = 13, CLOCK_RATE;
    MemoryClockKilohertz = 36, MEMORY_CLOCK_RATE;
    MemoryBusWidth = 37, GLOBAL_MEMORY_BUS_WIDTH;
    ErrorCorrection = 32, ECC_ENABLED;
    Integrated = 18, INTEGRATED;
    ComputeMajor = 75, COMPUTE_CAPABILITY_MAJOR;
    ComputeMinor = 76, COMPUTE_CAPABILITY_MINOR;
    ManagedMemory = 83, MANAGED_MEMORY;
    ConcurrentManagedAccess = 89, CONCURRENT_MANAGED_ACCESS;
    PageableMemoryAccess = 88, PAGEABLE_MEMORY_ACCESS;
    ReadOnlyRegistration = 113, READ_ONLY_HOST_REGISTER_SUPPORTED;
    HostNativeAtomics = 86, HOST_NATIVE_ATOMIC_SUPPORTED;
    CooperativeLaunch = 95, COOPERATIVE_LAUNCH;
    VirtualMemory = 102, VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
    Image1dWidth = 55, MAXIMUM_SURFACE1D_WIDTH;
    Image2dWidth = 56, MAXIMUM_SURFACE2D_WIDTH;
    Image2dHeight = 57, MAXIMUM_SURFACE2D_HEIGHT;
    Image3dWidth = 58, MAXIMUM_SURFACE3D_WIDTH;
    Image3dHeight = 59, MAXIMUM_SURFACE3D_HEIGHT;
    Image3dDepth = 60, MAXIMUM_SURFACE3D_DEPTH;
    ImageLayers = 65, MAXIMUM_SURFACE2D_LAYERED_LAYERS;
    LinearImageWidth = 70, MAXIMUM_TEXTURE2D_LINEAR_WIDTH;
    LinearImageHeight = 71, MAXIMUM_TEXTURE2D_LINEAR_HEIGHT;
    LinearImagePitch = 72, MAXIMUM_TEXTURE2D_LINEAR_PITCH;
    ImagePitchAlignment = 51, TEXTURE_PITCH_ALIGNMENT;
}

impl Cuda {
    pub(crate) fn device_attribute(&self, device: i32, number: i32) -> Result<i32> {
        // SAFETY: the call writes one integer.
        Ok(output(|value| unsafe { self.api.device_attribute(value, number, device) })?)
    }

    /// The major and minor compute capability.
    pub(crate) fn capability(&self, device: i32) -> Result<(i32, i32)> {
        let part = |attribute| self.device_attribute(device, number_of(attribute));
        Ok((part(Attribute::ComputeMajor)?, part(Attribute::ComputeMinor)?))
    }

    pub(crate) fn device_info(&self, device: i32, query: ur_device_info_t) -> Result<Option<Info>> {
        let is_at_least = |capability| self.capability(device).map(|own| own >= capability);
        Ok(Some(match query {
            // libsycl tells the architecture from this.
            UR_DEVICE_INFO_VERSION => {
                self.capability(device).map(|(major, minor)| format!("{major}.{minor}"))?.into()
            }
            UR_DEVICE_INFO_DEVICE_ID => self.device_attribute(device, DEVICE_PCI_ID)?.into(),
            UR_DEVICE_INFO_EXTENSIONS if is_at_least((5, 3))? => "cl_khr_fp64 cl_khr_fp16".into(),
            UR_DEVICE_INFO_EXTENSIONS => "cl_khr_fp64".into(),
            UR_DEVICE_INFO_HALF_FP_CONFIG if !is_at_least((5, 3))? => 0.into(),
            UR_DEVICE_INFO_ATOMIC_64 => is_at_least((6, 0))?.into(),
            UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES if !is_at_least((7, 0))? => {
                (UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED as u32).into()
            }
            UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES if !is_at_least((6, 0))? => {
                (UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM as u32 - 1).into()
            }
            UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => is_at_least((7, 0))?.into(),
            UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE | UR_DEVICE_INFO_ASYNC_BARRIER => {
                is_at_least((8, 0))?.into()
            }
            UR_DEVICE_INFO_FAN_SPEED
            | UR_DEVICE_INFO_MIN_POWER_LIMIT
            | UR_DEVICE_INFO_MAX_POWER_LIMIT
            | UR_DEVICE_INFO_CURRENT_CLOCK_THROTTLE_REASONS => {
                let mut address = [0; 32];
                // SAFETY: the call writes at most 31 bytes, which leaves a NUL.
                unsafe { self.api.device_pci_address(address.as_mut_ptr(), 31, device) }?;
                return Ok(nvml::info(&address, query));
            }
            _ => return Ok(None),
        }))
    }
}
