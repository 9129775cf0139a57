//! The device queries that the kit does not answer from a device's description.

use std::ptr::null_mut;

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::Info;
use level_zero_sys::*;

use crate::conv::{flags, float_capabilities, memory_capabilities};
use crate::driver::{call, get, get_all};
use crate::hardware::Hardware;

const INTEL: u32 = 0x8086;

/// The OpenCL extensions whose features every Intel GPU has.
pub const COMMON_EXTENSIONS: &str = "cl_khr_il_program cl_khr_subgroups cl_intel_subgroups cl_intel_subgroups_short cl_intel_required_subgroup_size";

pub fn answer(hardware: &Hardware, query: ur_device_info_t) -> Result<Option<Info>> {
    let Hardware { general, compute, module, memory_access: access, images, driver, .. } = hardware;
    let if_has = |flag, value: u32| if module.flags & flag != 0 { value } else { 0 };
    let sub_group_sizes = || compute.subGroupSizes.iter().take(compute.numSubGroupSizes as usize).copied();
    let pitched = || hardware.pitched_limits().unwrap_or_default();
    Ok(Some(match query {
        UR_DEVICE_INFO_VENDOR_ID => general.vendorId.into(),
        UR_DEVICE_INFO_VENDOR if general.vendorId == INTEL => "Intel(R) Corporation".into(),
        UR_DEVICE_INFO_DEVICE_ID => general.deviceId.into(),
        UR_DEVICE_INFO_UUID => Info::Bytes(general.uuid.id.into()),
        UR_DEVICE_INFO_PCI_ADDRESS => return pci_address(hardware),
        UR_DEVICE_INFO_IP_VERSION => hardware.ip_version.into(),
        UR_DEVICE_INFO_VERSION => {
            let ip = hardware.ip_version;
            format!("{}.{}.{}", ip >> 22, ip >> 14 & 0xff, ip & 0x3f).into()
        }
        UR_DEVICE_INFO_DRIVER_VERSION | UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION => {
            driver.version_text()?.into()
        }
        UR_DEVICE_INFO_IL_VERSION => format!("SPIR-V_1.{}", module.spirvVersionSupported & 0xffff).into(),
        UR_DEVICE_INFO_EXTENSIONS => extensions(hardware).into(),
        UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY => general.coreClockRate.into(),
        UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION => hardware.clock.nanoseconds(1).max(1).into(),
        UR_DEVICE_INFO_PRINTF_BUFFER_SIZE => module.printfBufferSize.into(),
        UR_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC => true.into(),
        UR_DEVICE_INFO_2D_BLOCK_ARRAY_CAPABILITIES_EXP => block_array_capabilities(hardware)?.into(),
        UR_DEVICE_INFO_USE_NATIVE_ASSERT => false.into(),
        UR_DEVICE_INFO_ESIMD_SUPPORT => (general.vendorId == INTEL).into(),

        UR_DEVICE_INFO_GPU_EU_COUNT => hardware.execution_units().into(),
        UR_DEVICE_INFO_GPU_EU_SIMD_WIDTH => general.physicalEUSimdWidth.into(),
        UR_DEVICE_INFO_GPU_EU_SLICES => general.numSlices.into(),
        UR_DEVICE_INFO_GPU_SUBSLICES_PER_SLICE => general.numSubslicesPerSlice.into(),
        UR_DEVICE_INFO_GPU_EU_COUNT_PER_SUBSLICE => general.numEUsPerSubslice.into(),
        UR_DEVICE_INFO_GPU_HW_THREADS_PER_EU => general.numThreadsPerEU.into(),
        UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL => Info::Numbers(sub_group_sizes().collect()),
        UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS => {
            (compute.maxTotalGroupSize / sub_group_sizes().min().unwrap_or(1).max(1)).into()
        }

        UR_DEVICE_INFO_SINGLE_FP_CONFIG => float_capabilities(module.fp32flags).into(),
        UR_DEVICE_INFO_HALF_FP_CONFIG => {
            if_has(ZE_DEVICE_MODULE_FLAG_FP16, float_capabilities(module.fp16flags)).into()
        }
        UR_DEVICE_INFO_DOUBLE_FP_CONFIG => {
            if_has(ZE_DEVICE_MODULE_FLAG_FP64, float_capabilities(module.fp64flags)).into()
        }
        UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE => driver.has(ZE_BFLOAT16_CONVERSIONS_EXT_NAME).into(),
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR | UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR => 16.into(),
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_SHORT | UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT => 8.into(),
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_INT | UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT => 4.into(),
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF | UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => {
            if_has(ZE_DEVICE_MODULE_FLAG_FP16, 8).into()
        }
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE | UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE => {
            if_has(ZE_DEVICE_MODULE_FLAG_FP64, 1).into()
        }
        UR_DEVICE_INFO_ATOMIC_64 => if_has(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS, 1).into(),
        UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES | UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => {
            (!UR_MEMORY_ORDER_CAPABILITY_FLAGS_MASK).into()
        }
        UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES | UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => {
            (!UR_MEMORY_SCOPE_CAPABILITY_FLAGS_MASK).into()
        }

        UR_DEVICE_INFO_USM_HOST_SUPPORT => memory_capabilities(access.hostAllocCapabilities).into(),
        UR_DEVICE_INFO_USM_DEVICE_SUPPORT => memory_capabilities(access.deviceAllocCapabilities).into(),
        UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT => {
            memory_capabilities(access.sharedSingleDeviceAllocCapabilities).into()
        }
        UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT => {
            memory_capabilities(access.sharedCrossDeviceAllocCapabilities).into()
        }
        UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT => {
            memory_capabilities(access.sharedSystemAllocCapabilities).into()
        }
        UR_DEVICE_INFO_GLOBAL_MEM_SIZE => hardware.total_memory()?.into(),
        UR_DEVICE_INFO_MAX_MEMORY_BANDWIDTH => return Ok(bandwidth(hardware)?.map(Info::from)),
        UR_DEVICE_INFO_GLOBAL_MEM_FREE if driver.has(ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME) => {
            free_memory(hardware)?.into()
        }
        UR_DEVICE_INFO_MEMORY_CLOCK_RATE => {
            return Ok(hardware.memories()?.iter().map(|memory| memory.maxClockRate).min().map(Info::from));
        }
        UR_DEVICE_INFO_MEMORY_BUS_WIDTH => {
            return Ok(hardware.memories()?.iter().map(|memory| memory.maxBusWidth).min().map(Info::from));
        }
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE => (UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE as u32).into(),
        UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE => cache_line(hardware)?.into(),
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE => {
            // SAFETY: `get_all` supplies the array.
            let caches = get_all(|count, out| unsafe {
                call!(zeDeviceGetCacheProperties(hardware.handle, count, out))
            })?;
            caches.iter().map(|cache| cache.cacheSize).max().unwrap_or(0).into()
        }
        UR_DEVICE_INFO_LOCAL_MEM_TYPE => (UR_DEVICE_LOCAL_MEM_TYPE_LOCAL as u32).into(),
        UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE => general.maxMemAllocSize.into(),
        // Level Zero has no constant memory, and so no limit. This is the number that Intel's adapter gives.
        UR_DEVICE_INFO_MAX_CONSTANT_ARGS => 64.into(),
        UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT => (general.flags & ZE_DEVICE_PROPERTY_FLAG_ECC != 0).into(),

        UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH | UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT => images.maxImageDims2D.into(),
        UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH
        | UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT
        | UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH => images.maxImageDims3D.into(),
        UR_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE => images.maxImageBufferSize.into(),
        UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE => images.maxImageArraySlices.into(),
        UR_DEVICE_INFO_MAX_SAMPLERS => images.maxSamplers.into(),
        UR_DEVICE_INFO_MAX_READ_IMAGE_ARGS => images.maxReadImageArgs.into(),
        UR_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS => images.maxWriteImageArgs.into(),
        UR_DEVICE_INFO_IMAGE_ARRAY_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP => hardware.has_bindless_images().into(),
        UR_DEVICE_INFO_BINDLESS_IMAGES_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP => {
            hardware.pitched_limits().is_some().into()
        }
        UR_DEVICE_INFO_IMAGE_PITCH_ALIGN_EXP => pitched().alignment.into(),
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_WIDTH_EXP => pitched().width.into(),
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_HEIGHT_EXP => pitched().height.into(),
        UR_DEVICE_INFO_MAX_IMAGE_LINEAR_PITCH_EXP => pitched().pitch.into(),
        _ => return Ok(None),
    }))
}

/// libsycl picks its device libraries, and answers some aspects, by these OpenCL names.
fn extensions(hardware: &Hardware) -> String {
    let has = |flag| hardware.module.flags & flag != 0;
    let extensions = [
        (COMMON_EXTENSIONS, true),
        ("cl_khr_fp16", has(ZE_DEVICE_MODULE_FLAG_FP16)),
        ("cl_khr_fp64", has(ZE_DEVICE_MODULE_FLAG_FP64)),
        ("cl_khr_int64_base_atomics cl_khr_int64_extended_atomics", has(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS)),
        ("cl_khr_3d_image_writes", hardware.images.maxImageDims3D > 0),
        ("cl_intel_bfloat16_conversions", hardware.driver.has(ZE_BFLOAT16_CONVERSIONS_EXT_NAME)),
    ];
    extensions.iter().filter(|(_, present)| *present).map(|(names, _)| *names).collect::<Vec<_>>().join(" ")
}

fn pci_address(hardware: &Hardware) -> Result<Option<Info>> {
    // SAFETY: the result is writable.
    match get(|out| unsafe { call!(zeDevicePciGetPropertiesExt(hardware.handle, out)) })
        .map(|pci| pci.address)
    {
        Ok(at) => {
            Ok(Some(format!("{:04x}:{:02x}:{:02x}.{:x}", at.domain, at.bus, at.device, at.function).into()))
        }
        // The driver answers UNINITIALIZED for a device whose address it does not know.
        Err(error)
            if matches!(
                error.code(),
                UR_RESULT_ERROR_UNSUPPORTED_FEATURE | UR_RESULT_ERROR_UNINITIALIZED
            ) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn cache_line(hardware: &Hardware) -> Result<usize> {
    let mut line = ze_device_cache_line_size_ext_t { cacheLineSize: 64, ..Default::default() };
    if hardware.driver.has(ZE_CACHELINE_SIZE_EXT_NAME) {
        let mut cache = ze_device_cache_properties_t { pNext: line.as_next(), ..Default::default() };
        // SAFETY: there is room for one cache, and both structs are writable.
        unsafe { call!(zeDeviceGetCacheProperties(hardware.handle, &mut 1, &mut cache)) }?;
    }
    Ok(line.cacheLineSize)
}

/// The bandwidth of the device's first memory in bytes a second, if the driver knows it.
fn bandwidth(hardware: &Hardware) -> Result<Option<u64>> {
    let mut details = ze_device_memory_ext_properties_t::default();
    if hardware.driver.has(ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME) {
        let mut memory = ze_device_memory_properties_t { pNext: details.as_next(), ..Default::default() };
        // SAFETY: there is room for one memory, and both structs are writable.
        unsafe { call!(zeDeviceGetMemoryProperties(hardware.handle, &mut 1, &mut memory)) }?;
    }
    let bytes_per_nanosecond = u64::from(details.readBandwidth.max(details.writeBandwidth));
    let is_known = details.bandwidthUnit == ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC && bytes_per_nanosecond > 0;
    Ok(is_known.then_some(bytes_per_nanosecond * 1_000_000_000))
}

/// Whether ESIMD kernels can load and store 2D blocks. The extension is Intel's own, so `ze_api.h` lacks it.
fn block_array_capabilities(hardware: &Hardware) -> Result<u32> {
    const STYPE: ze_structure_type_t = 0x3_0007;
    const STORES: u32 = 1 << 0;
    const LOADS: u32 = 1 << 1;
    #[repr(C)]
    struct BlockArrayProperties {
        base: ze_base_properties_t,
        flags: u32,
    }
    let mut blocks =
        BlockArrayProperties { base: ze_base_properties_t { stype: STYPE, pNext: null_mut() }, flags: 0 };
    if hardware.driver.has(c"ZE_intel_experimental_device_block_array_properties") {
        let mut general = ze_device_properties_t { pNext: (&raw mut blocks).cast(), ..Default::default() };
        // SAFETY: both structs are writable.
        unsafe { call!(zeDeviceGetProperties(hardware.handle, &mut general)) }?;
    }
    let pairs = [
        (LOADS, UR_EXP_DEVICE_2D_BLOCK_ARRAY_CAPABILITY_FLAG_LOAD as u32),
        (STORES, UR_EXP_DEVICE_2D_BLOCK_ARRAY_CAPABILITY_FLAG_STORE as u32),
    ];
    Ok(flags(blocks.flags, &pairs))
}

fn free_memory(hardware: &Hardware) -> Result<u64> {
    let mut usable = ze_device_usablemem_size_ext_properties_t::default();
    let mut general = ze_device_properties_t { pNext: usable.as_next(), ..Default::default() };
    // SAFETY: both structs are writable.
    unsafe { call!(zeDeviceGetProperties(hardware.handle, &mut general)) }?;
    Ok(usable.currUsableMemSize)
}
