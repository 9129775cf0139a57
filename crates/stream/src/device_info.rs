//! The device queries that CUDA and HIP answer alike.

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::{Features, Info};

use crate::api::output;
use crate::device::{Device, text};
use crate::vendor::Attribute;
use crate::vendor::Attribute::{
    CacheSize, ClockKilohertz, ComputeMajor, ComputeMinor, ConcurrentManagedAccess, ConstantMemory,
    ErrorCorrection, HostNativeAtomics, Image1dWidth, Image2dHeight, Image2dWidth, Image3dDepth,
    Image3dHeight, Image3dWidth, ImageLayers, ImagePitchAlignment, LinearImageHeight, LinearImagePitch,
    LinearImageWidth, ManagedMemory, MemoryBusWidth, MemoryClockKilohertz, PageableMemoryAccess,
    RegistersPerGroup, WarpSize,
};

macro_rules! flags {
    ($($flag:ident)|+) => { 0 $(| $flag as u32)+ };
}

const USM_ACCESS: u32 = flags!(UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS);
const USM_ATOMIC: u32 = flags!(UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS);
const USM_CONCURRENT: u32 = flags!(UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS);
const USM_ATOMIC_CONCURRENT: u32 = flags!(UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS);

const IEEE_754: u32 = flags!(
    UR_DEVICE_FP_CAPABILITY_FLAG_DENORM
        | UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN
        | UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST
        | UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO
        | UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF
        | UR_DEVICE_FP_CAPABILITY_FLAG_FMA
);

/// Every memory order, and every scope.
const ALL_ORDERS: u32 = !UR_MEMORY_ORDER_CAPABILITY_FLAGS_MASK;
const ALL_SCOPES: u32 = !UR_MEMORY_SCOPE_CAPABILITY_FLAGS_MASK;

/// Images and samplers are plain parameters, so these are far from any limit of the hardware.
const IMAGE_ARGUMENTS: u32 = 128;

/// The attribute that answers a query as it is.
fn attribute_for(query: ur_device_info_t) -> Option<Attribute> {
    Some(match query {
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE => CacheSize,
        UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE => ConstantMemory,
        UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT => ErrorCorrection,
        UR_DEVICE_INFO_MEMORY_BUS_WIDTH => MemoryBusWidth,
        UR_DEVICE_INFO_MAX_REGISTERS_PER_WORK_GROUP => RegistersPerGroup,
        UR_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE => Image1dWidth,
        UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH => Image2dWidth,
        UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT => Image2dHeight,
        UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH => Image3dWidth,
        UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT => Image3dHeight,
        UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH => Image3dDepth,
        UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE => ImageLayers,
        UR_DEVICE_INFO_IMAGE_PITCH_ALIGN_EXP => ImagePitchAlignment,
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_WIDTH_EXP => LinearImageWidth,
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_HEIGHT_EXP => LinearImageHeight,
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_PITCH_EXP => LinearImagePitch,
        _ => return None,
    })
}

impl Device {
    pub fn shared_info(&self, query: ur_device_info_t) -> Result<Option<Info>> {
        let (gpu, api, facts) = (self.gpu, self.gpu.api, self.gpu.driver.facts());
        if let Some(attribute) = attribute_for(query) {
            return Ok(Some(gpu.attribute(attribute)?.into()));
        }
        let has_images = self.description.features.contains(Features::IMAGES);
        let is_bindless = self.description.features.contains(Features::BINDLESS_IMAGES);
        Ok(Some(match query {
            UR_DEVICE_INFO_IL_VERSION if gpu.compiler().is_ok() => ferrule_jit::IL_VERSIONS.into(),
            UR_DEVICE_INFO_VENDOR => facts.vendor.into(),
            UR_DEVICE_INFO_VENDOR_ID => facts.vendor_id.into(),
            UR_DEVICE_INFO_DRIVER_VERSION => facts.driver_version.as_str().into(),
            UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION => {
                format!("{}.{}", gpu.attribute(ComputeMajor)?, gpu.attribute(ComputeMinor)?).into()
            }
            UR_DEVICE_INFO_UUID if api.device_uuid.is_some() => {
                // SAFETY: the call writes 16 bytes.
                Info::Bytes(output(|uuid| unsafe { api.device_uuid(uuid, gpu.device) })?.to_vec())
            }
            UR_DEVICE_INFO_PCI_ADDRESS => {
                // SAFETY: the call writes at most `length` bytes.
                let address =
                    text(|address, length| unsafe { api.device_pci_address(address, length, gpu.device) });
                address?.to_lowercase().into()
            }

            UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY => (gpu.attribute(ClockKilohertz)? / 1000).into(),
            UR_DEVICE_INFO_MEMORY_CLOCK_RATE => (gpu.attribute(MemoryClockKilohertz)? / 1000).into(),
            // Two transfers in each clock, in bytes a second.
            UR_DEVICE_INFO_MAX_MEMORY_BANDWIDTH => {
                (gpu.attribute(MemoryClockKilohertz)? * 2000 * gpu.attribute(MemoryBusWidth)? / 8).into()
            }
            UR_DEVICE_INFO_GLOBAL_MEM_SIZE => self.description.max_allocation.into(),
            UR_DEVICE_INFO_GLOBAL_MEM_FREE => {
                let (api, mut total) = (gpu.enter()?, 0);
                // SAFETY: the call writes two sizes.
                output(|free| unsafe { api.memory_info(free, &mut total) })?.into()
            }
            UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE => (UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE as u32).into(),
            UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE => 128.into(),
            UR_DEVICE_INFO_LOCAL_MEM_TYPE => (UR_DEVICE_LOCAL_MEM_TYPE_LOCAL as u32).into(),
            UR_DEVICE_INFO_PRINTF_BUFFER_SIZE => (1 << 20).into(),
            UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION => 500.into(),

            UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL => Info::Numbers(vec![gpu.attribute(WarpSize)? as u32]),
            UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS => {
                self.description.max_group_size.div_ceil(gpu.attribute(WarpSize)?.max(1)).into()
            }
            UR_DEVICE_INFO_SINGLE_FP_CONFIG => {
                (IEEE_754 | UR_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT as u32).into()
            }
            UR_DEVICE_INFO_DOUBLE_FP_CONFIG | UR_DEVICE_INFO_HALF_FP_CONFIG => IEEE_754.into(),
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE
            | UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE
            | UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF
            | UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => 1.into(),
            UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES
            | UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => ALL_ORDERS.into(),
            UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES
            | UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => ALL_SCOPES.into(),
            UR_DEVICE_INFO_ATOMIC_64 | UR_DEVICE_INFO_USE_NATIVE_ASSERT => true.into(),

            UR_DEVICE_INFO_USM_DEVICE_SUPPORT => {
                (USM_ACCESS | USM_ATOMIC | USM_CONCURRENT | USM_ATOMIC_CONCURRENT).into()
            }
            UR_DEVICE_INFO_USM_HOST_SUPPORT => self.host_access()?.into(),
            UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT if gpu.has(PageableMemoryAccess)? => {
                self.host_access()?.into()
            }
            UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT | UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT
                if gpu.has(ManagedMemory)? =>
            {
                let concurrent = if gpu.has(ConcurrentManagedAccess)? {
                    USM_CONCURRENT | USM_ATOMIC_CONCURRENT
                } else {
                    0
                };
                (USM_ACCESS | USM_ATOMIC | concurrent).into()
            }

            UR_DEVICE_INFO_MAX_READ_IMAGE_ARGS
            | UR_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS
            | UR_DEVICE_INFO_MAX_READ_WRITE_IMAGE_ARGS
            | UR_DEVICE_INFO_MAX_SAMPLERS
                if has_images =>
            {
                IMAGE_ARGUMENTS.into()
            }
            UR_DEVICE_INFO_MIPMAP_MAX_ANISOTROPY_EXP if is_bindless => {
                Info::Bytes(16f32.to_ne_bytes().to_vec())
            }
            UR_DEVICE_INFO_BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP => {
                (is_bindless && gpu.driver.addresses_each_axis()).into()
            }
            UR_DEVICE_INFO_BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP
            | UR_DEVICE_INFO_BINDLESS_IMAGES_1D_USM_SUPPORT_EXP
            | UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP
            | UR_DEVICE_INFO_MIPMAP_SUPPORT_EXP
            | UR_DEVICE_INFO_MIPMAP_ANISOTROPY_SUPPORT_EXP
            | UR_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP
            | UR_DEVICE_INFO_CUBEMAP_SUPPORT_EXP
            | UR_DEVICE_INFO_CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP
            | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP
            | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP
            | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP
            | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP
            | UR_DEVICE_INFO_IMAGE_ARRAY_SUPPORT_EXP
            | UR_DEVICE_INFO_BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP
            | UR_DEVICE_INFO_BINDLESS_IMAGES_GATHER_SUPPORT_EXP => is_bindless.into(),
            _ => return Ok(None),
        }))
    }

    /// What kernels can do with the host's memory. Atomics need a bus that carries them.
    fn host_access(&self) -> Result<u32> {
        let atomics = if self.gpu.has(HostNativeAtomics)? { USM_ATOMIC | USM_ATOMIC_CONCURRENT } else { 0 };
        Ok(USM_ACCESS | USM_CONCURRENT | atomics)
    }
}
