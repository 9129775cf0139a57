//! Handles and structs.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use crate::*;

pub type ze_result_t = u32;
pub type ze_api_version_t = u32;
pub type ze_memory_advice_t = u32;
pub type ze_memory_access_attribute_t = u32;

macro_rules! handles {
    ($($name:ident)*) => {$(
        /// A pointer that only the driver follows. Zero is null.
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub usize);

        impl From<usize> for $name {
            fn from(handle: usize) -> Self {
                Self(handle)
            }
        }

        impl From<$name> for usize {
            fn from(handle: $name) -> Self {
                handle.0
            }
        }
    )*};
}

handles! {
    ze_driver_handle_t ze_device_handle_t ze_context_handle_t ze_command_list_handle_t
    ze_event_pool_handle_t ze_event_handle_t ze_module_handle_t ze_module_build_log_handle_t
    ze_kernel_handle_t ze_image_handle_t ze_sampler_handle_t ze_physical_mem_handle_t
    ze_command_queue_handle_t ze_fence_handle_t
}

/// A struct's name, size and alignment, and each field's name and offset.
pub type Layout = (&'static str, usize, usize, &'static [(&'static str, usize)]);

/// `name: STYPE { .. }` starts with `stype` and `pNext`. The default value has that `stype`, and zeros.
macro_rules! structs {
    ($($name:ident $(: $stype:ident)? { $($field:ident: $type:ty),* $(,)? })*) => {
        $(structs!(@declare $name $($stype)? { $($field: $type),* });)*

        /// The layout of every struct.
        pub const LAYOUTS: &[Layout] = &[$((
            stringify!($name),
            size_of::<$name>(),
            align_of::<$name>(),
            &[$((stringify!($field), offset_of!($name, $field))),*],
        )),*];
    };
    (@declare $name:ident { $($field:ident: $type:ty),* }) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name { $(pub $field: $type),* }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the fields are numbers and raw pointers, for which zero is valid.
                unsafe { std::mem::zeroed() }
            }
        }
    };
    (@declare $name:ident $stype:ident { $($field:ident: $type:ty),* }) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name { pub stype: u32, pub pNext: Next, $(pub $field: $type),* }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the fields are numbers and raw pointers, for which zero is valid.
                Self { stype: $stype, ..unsafe { std::mem::zeroed() } }
            }
        }
    };
}

/// The address of the next struct in a chain, or zero. As a number it lets properties cross threads.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Next(pub usize);

impl Next {
    pub fn to<T>(extension: &mut T) -> Self {
        Self(std::ptr::from_mut(extension).expose_provenance())
    }
}

structs! {
    ze_init_driver_type_desc_t: ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC { flags: u32 }
    ze_driver_properties_t: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES { uuid: [u8; 16], driverVersion: u32 }
    ze_driver_extension_properties_t { name: [u8; 256], version: u32 }

    // With this `stype`, `timerResolution` is in ticks a second, and not rounded to nanoseconds a tick.
    ze_device_properties_t: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 {
        r#type: u32,
        vendorId: u32,
        deviceId: u32,
        flags: u32,
        subdeviceId: u32,
        coreClockRate: u32,
        maxMemAllocSize: u64,
        maxHardwareContexts: u32,
        maxCommandQueuePriority: u32,
        numThreadsPerEU: u32,
        physicalEUSimdWidth: u32,
        numEUsPerSubslice: u32,
        numSubslicesPerSlice: u32,
        numSlices: u32,
        timerResolution: u64,
        timestampValidBits: u32,
        kernelTimestampValidBits: u32,
        uuid: [u8; 16],
        name: [u8; 256],
    }
    ze_eu_count_ext_t: ZE_STRUCTURE_TYPE_EU_COUNT_EXT { numTotalEUs: u32 }
    ze_device_ip_version_ext_t: ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT { ipVersion: u32 }
    ze_device_usablemem_size_ext_properties_t: ZE_STRUCTURE_TYPE_DEVICE_USABLEMEM_SIZE_EXT_PROPERTIES {
        currUsableMemSize: u64,
    }
    ze_device_compute_properties_t: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES {
        maxTotalGroupSize: u32,
        maxGroupSizeX: u32,
        maxGroupSizeY: u32,
        maxGroupSizeZ: u32,
        maxGroupCountX: u32,
        maxGroupCountY: u32,
        maxGroupCountZ: u32,
        maxSharedLocalMemory: u32,
        numSubGroupSizes: u32,
        subGroupSizes: [u32; 8],
    }
    ze_device_module_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES {
        spirvVersionSupported: u32,
        flags: u32,
        fp16flags: u32,
        fp32flags: u32,
        fp64flags: u32,
        maxArgumentsSize: u32,
        printfBufferSize: u32,
        nativeKernelSupported: [u8; 16],
    }
    ze_command_queue_group_properties_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES {
        flags: u32,
        maxMemoryFillPatternSize: usize,
        numQueues: u32,
    }
    ze_device_memory_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES {
        flags: u32,
        maxClockRate: u32,
        maxBusWidth: u32,
        totalSize: u64,
        name: [u8; 256],
    }
    ze_device_memory_access_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES {
        hostAllocCapabilities: u32,
        deviceAllocCapabilities: u32,
        sharedSingleDeviceAllocCapabilities: u32,
        sharedCrossDeviceAllocCapabilities: u32,
        sharedSystemAllocCapabilities: u32,
    }
    ze_device_cache_properties_t: ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES { flags: u32, cacheSize: usize }
    ze_device_image_properties_t: ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES {
        maxImageDims1D: u32,
        maxImageDims2D: u32,
        maxImageDims3D: u32,
        maxImageBufferSize: u64,
        maxImageArraySlices: u32,
        maxSamplers: u32,
        maxReadImageArgs: u32,
        maxWriteImageArgs: u32,
    }
    ze_device_p2p_properties_t: ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES { flags: u32 }
    ze_pci_address_ext_t { domain: u32, bus: u32, device: u32, function: u32 }
    ze_pci_speed_ext_t { genVersion: i32, width: i32, maxBandwidth: i64 }
    ze_pci_ext_properties_t: ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES {
        address: ze_pci_address_ext_t,
        maxSpeed: ze_pci_speed_ext_t,
    }

    ze_context_desc_t: ZE_STRUCTURE_TYPE_CONTEXT_DESC { flags: u32 }
    ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC {
        ordinal: u32,
        index: u32,
        flags: u32,
        mode: u32,
        priority: u32,
    }
    ze_command_list_desc_t: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC { commandQueueGroupOrdinal: u32, flags: u32 }
    ze_copy_region_t { originX: u32, originY: u32, originZ: u32, width: u32, height: u32, depth: u32 }
    ze_group_count_t { groupCountX: u32, groupCountY: u32, groupCountZ: u32 }

    ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC { flags: u32, count: u32 }
    ze_event_desc_t: ZE_STRUCTURE_TYPE_EVENT_DESC { index: u32, signal: u32, wait: u32 }
    ze_kernel_timestamp_data_t { kernelStart: u64, kernelEnd: u64 }
    ze_kernel_timestamp_result_t { global: ze_kernel_timestamp_data_t, context: ze_kernel_timestamp_data_t }

    ze_device_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC { flags: u32, ordinal: u32 }
    ze_host_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC { flags: u32 }
    ze_memory_allocation_properties_t: ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES {
        r#type: u32,
        id: u64,
        pageSize: u64,
    }
    ze_physical_mem_desc_t: ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC { flags: u32, size: usize }

    ze_image_format_t { layout: u32, r#type: u32, x: u32, y: u32, z: u32, w: u32 }
    ze_image_desc_t: ZE_STRUCTURE_TYPE_IMAGE_DESC {
        flags: u32,
        r#type: u32,
        format: ze_image_format_t,
        width: u64,
        height: u32,
        depth: u32,
        arraylevels: u32,
        miplevels: u32,
    }
    ze_image_bindless_exp_desc_t: ZE_STRUCTURE_TYPE_BINDLESS_IMAGE_EXP_DESC { flags: u32 }
    ze_image_pitched_exp_desc_t: ZE_STRUCTURE_TYPE_PITCHED_IMAGE_EXP_DESC { ptr: *mut c_void }
    ze_image_memory_properties_exp_t: ZE_STRUCTURE_TYPE_IMAGE_MEMORY_EXP_PROPERTIES {
        size: u64,
        rowPitch: u64,
        slicePitch: u64,
    }
    ze_device_pitched_alloc_exp_properties_t: ZE_STRUCTURE_TYPE_PITCHED_ALLOC_DEVICE_EXP_PROPERTIES {
        maxImageLinearWidth: usize,
        maxImageLinearHeight: usize,
    }
    ze_pitched_alloc_2dimage_linear_pitch_exp_info_t:
        ZE_STRUCTURE_TYPE_PITCHED_ALLOC_2DIMAGE_LINEAR_PITCH_EXP_INFO
    {
        pitchAlign: usize,
        maxSupportedPitch: usize,
    }
    ze_image_region_t { originX: u32, originY: u32, originZ: u32, width: u32, height: u32, depth: u32 }
    ze_sampler_desc_t: ZE_STRUCTURE_TYPE_SAMPLER_DESC { addressMode: u32, filterMode: u32, isNormalized: u8 }

    ze_module_constants_t { numConstants: u32, pConstantIds: *const u32, pConstantValues: *const *const c_void }
    ze_module_desc_t: ZE_STRUCTURE_TYPE_MODULE_DESC {
        format: u32,
        inputSize: usize,
        pInputModule: *const u8,
        pBuildFlags: *const c_char,
        pConstants: *const ze_module_constants_t,
    }
    ze_module_program_exp_desc_t: ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC {
        count: u32,
        inputSizes: *const usize,
        pInputModules: *const *const u8,
        pBuildFlags: *const *const c_char,
        pConstants: *const *const ze_module_constants_t,
    }
    ze_module_properties_t: ZE_STRUCTURE_TYPE_MODULE_PROPERTIES { flags: u32 }
    ze_kernel_desc_t: ZE_STRUCTURE_TYPE_KERNEL_DESC { flags: u32, pKernelName: *const c_char }
    ze_kernel_properties_t: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES {
        numKernelArgs: u32,
        requiredGroupSizeX: u32,
        requiredGroupSizeY: u32,
        requiredGroupSizeZ: u32,
        requiredNumSubGroups: u32,
        requiredSubgroupSize: u32,
        maxSubgroupSize: u32,
        maxNumSubgroups: u32,
        localMemSize: u32,
        privateMemSize: u32,
        spillMemSize: u32,
        uuid: [u8; 32],
    }
    ze_kernel_max_group_size_properties_ext_t: ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES {
        maxGroupSize: u32,
    }
}
