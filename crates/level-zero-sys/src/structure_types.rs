//! The `stype` of each struct that has one. The header states them only in comments.

use std::ffi::c_void;

use crate::generated::*;

/// A struct that starts with `stype` and `pNext`. Its default value has the right `stype`, and zeros.
pub trait Structure: Default {
    const TYPE: ze_structure_type_t;

    /// The pointer to put in another struct's `pNext`.
    fn as_next(&mut self) -> *mut c_void {
        std::ptr::from_mut(self).cast()
    }
}

macro_rules! structure_types {
    ($($name:ident = $stype:ident;)*) => {$(
        impl Structure for $name {
            const TYPE: ze_structure_type_t = $stype;
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the fields are numbers and raw pointers, for which zero is valid.
                Self { stype: $stype, ..unsafe { std::mem::zeroed() } }
            }
        }

        // SAFETY: the struct is plain data, and only unsafe code can follow its pointers.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}
    )*};
}

structure_types! {
    ze_init_driver_type_desc_t = ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC;
    ze_driver_properties_t = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES;
    // With this `stype`, `timerResolution` is in ticks a second, and is not rounded to nanoseconds.
    ze_device_properties_t = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    ze_eu_count_ext_t = ZE_STRUCTURE_TYPE_EU_COUNT_EXT;
    ze_device_ip_version_ext_t = ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT;
    ze_device_usablemem_size_ext_properties_t = ZE_STRUCTURE_TYPE_DEVICE_USABLEMEM_SIZE_EXT_PROPERTIES;
    ze_device_compute_properties_t = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES;
    ze_device_module_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES;
    ze_command_queue_group_properties_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
    ze_device_memory_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES;
    ze_device_memory_access_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES;
    ze_device_cache_properties_t = ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES;
    ze_device_cache_line_size_ext_t = ZE_STRUCTURE_TYPE_DEVICE_CACHELINE_SIZE_EXT;
    ze_device_memory_ext_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES;
    ze_device_image_properties_t = ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES;
    ze_device_p2p_properties_t = ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES;
    ze_pci_ext_properties_t = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES;
    ze_context_desc_t = ZE_STRUCTURE_TYPE_CONTEXT_DESC;
    ze_command_queue_desc_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC;
    ze_command_list_desc_t = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC;
    ze_event_pool_desc_t = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC;
    ze_event_desc_t = ZE_STRUCTURE_TYPE_EVENT_DESC;
    ze_device_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC;
    ze_host_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC;
    ze_memory_allocation_properties_t = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES;
    ze_relaxed_allocation_limits_exp_desc_t = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC;
    ze_physical_mem_desc_t = ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC;
    ze_image_desc_t = ZE_STRUCTURE_TYPE_IMAGE_DESC;
    ze_image_bindless_exp_desc_t = ZE_STRUCTURE_TYPE_BINDLESS_IMAGE_EXP_DESC;
    ze_image_pitched_exp_desc_t = ZE_STRUCTURE_TYPE_PITCHED_IMAGE_EXP_DESC;
    ze_image_memory_properties_exp_t = ZE_STRUCTURE_TYPE_IMAGE_MEMORY_EXP_PROPERTIES;
    ze_device_pitched_alloc_exp_properties_t = ZE_STRUCTURE_TYPE_PITCHED_ALLOC_DEVICE_EXP_PROPERTIES;
    ze_pitched_alloc_2dimage_linear_pitch_exp_info_t =
        ZE_STRUCTURE_TYPE_PITCHED_ALLOC_2DIMAGE_LINEAR_PITCH_EXP_INFO;
    ze_sampler_desc_t = ZE_STRUCTURE_TYPE_SAMPLER_DESC;
    ze_module_desc_t = ZE_STRUCTURE_TYPE_MODULE_DESC;
    ze_module_program_exp_desc_t = ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC;
    ze_module_properties_t = ZE_STRUCTURE_TYPE_MODULE_PROPERTIES;
    ze_kernel_desc_t = ZE_STRUCTURE_TYPE_KERNEL_DESC;
    ze_kernel_properties_t = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES;
    ze_kernel_max_group_size_properties_ext_t = ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES;
}
