//! The functions, as one list for the adapter's table and the mock's entry points.

use std::ffi::{c_char, c_void};

use crate::*;

/// Gives the list to a macro that takes what `driver_table!` takes. The required ones are in API 1.3.
#[macro_export]
macro_rules! ze_functions {
    ($($consumer:ident)::+ { $($head:tt)* }) => {
        $($consumer)::+! { $($head)* {
            required {
                fn zeInit(flags: u32) -> ze_result_t;
                fn zeDriverGet(count: *mut u32, drivers: *mut ze_driver_handle_t) -> ze_result_t;
                fn zeDriverGetApiVersion(
                    driver: ze_driver_handle_t, version: *mut ze_api_version_t,
                ) -> ze_result_t;
                fn zeDriverGetProperties(
                    driver: ze_driver_handle_t, properties: *mut ze_driver_properties_t,
                ) -> ze_result_t;
                fn zeDriverGetExtensionProperties(
                    driver: ze_driver_handle_t, count: *mut u32,
                    properties: *mut ze_driver_extension_properties_t,
                ) -> ze_result_t;
                fn zeDriverGetExtensionFunctionAddress(
                    driver: ze_driver_handle_t, name: *const c_char, function_address: *mut *mut c_void,
                ) -> ze_result_t;

                fn zeDeviceGet(
                    driver: ze_driver_handle_t, count: *mut u32, devices: *mut ze_device_handle_t,
                ) -> ze_result_t;
                fn zeDeviceGetSubDevices(
                    device: ze_device_handle_t, count: *mut u32, subdevices: *mut ze_device_handle_t,
                ) -> ze_result_t;
                fn zeDeviceGetStatus(device: ze_device_handle_t) -> ze_result_t;
                fn zeDeviceGetProperties(
                    device: ze_device_handle_t, properties: *mut ze_device_properties_t,
                ) -> ze_result_t;
                fn zeDeviceGetComputeProperties(
                    device: ze_device_handle_t, properties: *mut ze_device_compute_properties_t,
                ) -> ze_result_t;
                fn zeDeviceGetModuleProperties(
                    device: ze_device_handle_t, properties: *mut ze_device_module_properties_t,
                ) -> ze_result_t;
                fn zeDeviceGetCommandQueueGroupProperties(
                    device: ze_device_handle_t, count: *mut u32,
                    properties: *mut ze_command_queue_group_properties_t,
                ) -> ze_result_t;
                fn zeDeviceGetMemoryProperties(
                    device: ze_device_handle_t, count: *mut u32,
                    properties: *mut ze_device_memory_properties_t,
                ) -> ze_result_t;
                fn zeDeviceGetMemoryAccessProperties(
                    device: ze_device_handle_t, properties: *mut ze_device_memory_access_properties_t,
                ) -> ze_result_t;
                fn zeDeviceGetCacheProperties(
                    device: ze_device_handle_t, count: *mut u32,
                    properties: *mut ze_device_cache_properties_t,
                ) -> ze_result_t;
                fn zeDeviceGetImageProperties(
                    device: ze_device_handle_t, properties: *mut ze_device_image_properties_t,
                ) -> ze_result_t;
                fn zeDeviceGetP2PProperties(
                    device: ze_device_handle_t, peer_device: ze_device_handle_t,
                    properties: *mut ze_device_p2p_properties_t,
                ) -> ze_result_t;
                fn zeDeviceCanAccessPeer(
                    device: ze_device_handle_t, peer_device: ze_device_handle_t, value: *mut u8,
                ) -> ze_result_t;
                fn zeDeviceGetGlobalTimestamps(
                    device: ze_device_handle_t, host_timestamp: *mut u64, device_timestamp: *mut u64,
                ) -> ze_result_t;
                fn zeDevicePciGetPropertiesExt(
                    device: ze_device_handle_t, properties: *mut ze_pci_ext_properties_t,
                ) -> ze_result_t;

                fn zeContextCreate(
                    driver: ze_driver_handle_t, desc: *const ze_context_desc_t,
                    context: *mut ze_context_handle_t,
                ) -> ze_result_t;
                fn zeContextDestroy(context: ze_context_handle_t) -> ze_result_t;
                fn zeContextMakeMemoryResident(
                    context: ze_context_handle_t, device: ze_device_handle_t, address: *mut c_void,
                    size: usize,
                ) -> ze_result_t;
                fn zeMemAllocShared(
                    context: ze_context_handle_t, device_desc: *const ze_device_mem_alloc_desc_t,
                    host_desc: *const ze_host_mem_alloc_desc_t, size: usize, alignment: usize,
                    device: ze_device_handle_t, address: *mut *mut c_void,
                ) -> ze_result_t;
                fn zeMemAllocDevice(
                    context: ze_context_handle_t, device_desc: *const ze_device_mem_alloc_desc_t, size: usize,
                    alignment: usize, device: ze_device_handle_t, address: *mut *mut c_void,
                ) -> ze_result_t;
                fn zeMemAllocHost(
                    context: ze_context_handle_t, host_desc: *const ze_host_mem_alloc_desc_t, size: usize,
                    alignment: usize, address: *mut *mut c_void,
                ) -> ze_result_t;
                fn zeMemFree(context: ze_context_handle_t, address: *mut c_void) -> ze_result_t;
                fn zeMemGetAllocProperties(
                    context: ze_context_handle_t, address: *const c_void,
                    properties: *mut ze_memory_allocation_properties_t, device: *mut ze_device_handle_t,
                ) -> ze_result_t;
                fn zeMemGetAddressRange(
                    context: ze_context_handle_t, address: *const c_void, base: *mut *mut c_void,
                    size: *mut usize,
                ) -> ze_result_t;

                fn zeVirtualMemReserve(
                    context: ze_context_handle_t, start: *const c_void, size: usize,
                    address: *mut *mut c_void,
                ) -> ze_result_t;
                fn zeVirtualMemFree(
                    context: ze_context_handle_t, address: *const c_void, size: usize,
                ) -> ze_result_t;
                fn zeVirtualMemQueryPageSize(
                    context: ze_context_handle_t, device: ze_device_handle_t, size: usize,
                    pagesize: *mut usize,
                ) -> ze_result_t;
                fn zeVirtualMemMap(
                    context: ze_context_handle_t, address: *const c_void, size: usize,
                    physical_memory: ze_physical_mem_handle_t, offset: usize,
                    access: ze_memory_access_attribute_t,
                ) -> ze_result_t;
                fn zeVirtualMemUnmap(
                    context: ze_context_handle_t, address: *const c_void, size: usize,
                ) -> ze_result_t;
                fn zeVirtualMemSetAccessAttribute(
                    context: ze_context_handle_t, address: *const c_void, size: usize,
                    access: ze_memory_access_attribute_t,
                ) -> ze_result_t;
                fn zeVirtualMemGetAccessAttribute(
                    context: ze_context_handle_t, address: *const c_void, size: usize,
                    access: *mut ze_memory_access_attribute_t, out_size: *mut usize,
                ) -> ze_result_t;
                fn zePhysicalMemCreate(
                    context: ze_context_handle_t, device: ze_device_handle_t,
                    desc: *mut ze_physical_mem_desc_t, physical_memory: *mut ze_physical_mem_handle_t,
                ) -> ze_result_t;
                fn zePhysicalMemDestroy(
                    context: ze_context_handle_t, physical_memory: ze_physical_mem_handle_t,
                ) -> ze_result_t;

                fn zeImageCreate(
                    context: ze_context_handle_t, device: ze_device_handle_t, desc: *const ze_image_desc_t,
                    image: *mut ze_image_handle_t,
                ) -> ze_result_t;
                fn zeImageDestroy(image: ze_image_handle_t) -> ze_result_t;
                fn zeContextMakeImageResident(
                    context: ze_context_handle_t, device: ze_device_handle_t, image: ze_image_handle_t,
                ) -> ze_result_t;
                fn zeSamplerCreate(
                    context: ze_context_handle_t, device: ze_device_handle_t, desc: *const ze_sampler_desc_t,
                    sampler: *mut ze_sampler_handle_t,
                ) -> ze_result_t;
                fn zeSamplerDestroy(sampler: ze_sampler_handle_t) -> ze_result_t;

                fn zeEventPoolCreate(
                    context: ze_context_handle_t, desc: *const ze_event_pool_desc_t, num_devices: u32,
                    devices: *mut ze_device_handle_t, event_pool: *mut ze_event_pool_handle_t,
                ) -> ze_result_t;
                fn zeEventPoolDestroy(event_pool: ze_event_pool_handle_t) -> ze_result_t;
                fn zeEventCreate(
                    event_pool: ze_event_pool_handle_t, desc: *const ze_event_desc_t,
                    event: *mut ze_event_handle_t,
                ) -> ze_result_t;
                fn zeEventDestroy(event: ze_event_handle_t) -> ze_result_t;
                fn zeEventHostSignal(event: ze_event_handle_t) -> ze_result_t;
                fn zeEventHostSynchronize(event: ze_event_handle_t, timeout: u64) -> ze_result_t;
                fn zeEventQueryStatus(event: ze_event_handle_t) -> ze_result_t;
                fn zeEventHostReset(event: ze_event_handle_t) -> ze_result_t;
                fn zeEventQueryKernelTimestamp(
                    event: ze_event_handle_t, dst: *mut ze_kernel_timestamp_result_t,
                ) -> ze_result_t;

                fn zeModuleCreate(
                    context: ze_context_handle_t, device: ze_device_handle_t, desc: *const ze_module_desc_t,
                    module: *mut ze_module_handle_t, build_log: *mut ze_module_build_log_handle_t,
                ) -> ze_result_t;
                fn zeModuleDestroy(module: ze_module_handle_t) -> ze_result_t;
                fn zeModuleGetProperties(
                    module: ze_module_handle_t, properties: *mut ze_module_properties_t,
                ) -> ze_result_t;
                fn zeModuleDynamicLink(
                    num_modules: u32, modules: *mut ze_module_handle_t,
                    link_log: *mut ze_module_build_log_handle_t,
                ) -> ze_result_t;
                fn zeModuleGetNativeBinary(
                    module: ze_module_handle_t, size: *mut usize, module_native_binary: *mut u8,
                ) -> ze_result_t;
                fn zeModuleGetGlobalPointer(
                    module: ze_module_handle_t, global_name: *const c_char, size: *mut usize,
                    address: *mut *mut c_void,
                ) -> ze_result_t;
                fn zeModuleGetKernelNames(
                    module: ze_module_handle_t, count: *mut u32, names: *mut *const c_char,
                ) -> ze_result_t;
                fn zeModuleGetFunctionPointer(
                    module: ze_module_handle_t, function_name: *const c_char, function: *mut *mut c_void,
                ) -> ze_result_t;
                fn zeModuleBuildLogDestroy(log: ze_module_build_log_handle_t) -> ze_result_t;
                fn zeModuleBuildLogGetString(
                    log: ze_module_build_log_handle_t, size: *mut usize, build_log: *mut c_char,
                ) -> ze_result_t;

                fn zeKernelCreate(
                    module: ze_module_handle_t, desc: *const ze_kernel_desc_t,
                    kernel: *mut ze_kernel_handle_t,
                ) -> ze_result_t;
                fn zeKernelDestroy(kernel: ze_kernel_handle_t) -> ze_result_t;
                fn zeKernelSetCacheConfig(kernel: ze_kernel_handle_t, flags: u32) -> ze_result_t;
                fn zeKernelSetGroupSize(
                    kernel: ze_kernel_handle_t, group_size_x: u32, group_size_y: u32, group_size_z: u32,
                ) -> ze_result_t;
                fn zeKernelSuggestMaxCooperativeGroupCount(
                    kernel: ze_kernel_handle_t, total_group_count: *mut u32,
                ) -> ze_result_t;
                fn zeKernelSetArgumentValue(
                    kernel: ze_kernel_handle_t, arg_index: u32, arg_size: usize, arg_value: *const c_void,
                ) -> ze_result_t;
                fn zeKernelSetIndirectAccess(kernel: ze_kernel_handle_t, flags: u32) -> ze_result_t;
                fn zeKernelGetSourceAttributes(
                    kernel: ze_kernel_handle_t, size: *mut u32, string: *mut *mut c_char,
                ) -> ze_result_t;
                fn zeKernelGetProperties(
                    kernel: ze_kernel_handle_t, properties: *mut ze_kernel_properties_t,
                ) -> ze_result_t;
                fn zeKernelGetName(
                    kernel: ze_kernel_handle_t, size: *mut usize, name: *mut c_char,
                ) -> ze_result_t;

                fn zeCommandQueueDestroy(queue: ze_command_queue_handle_t) -> ze_result_t;
                fn zeCommandQueueExecuteCommandLists(
                    queue: ze_command_queue_handle_t, num_command_lists: u32,
                    command_lists: *mut ze_command_list_handle_t, fence: ze_fence_handle_t,
                ) -> ze_result_t;
                fn zeCommandQueueSynchronize(queue: ze_command_queue_handle_t, timeout: u64) -> ze_result_t;

                fn zeCommandListCreate(
                    context: ze_context_handle_t, device: ze_device_handle_t,
                    desc: *const ze_command_list_desc_t, list: *mut ze_command_list_handle_t,
                ) -> ze_result_t;
                fn zeCommandListCreateImmediate(
                    context: ze_context_handle_t, device: ze_device_handle_t,
                    desc: *const ze_command_queue_desc_t, list: *mut ze_command_list_handle_t,
                ) -> ze_result_t;
                fn zeCommandListDestroy(list: ze_command_list_handle_t) -> ze_result_t;
                fn zeCommandListClose(list: ze_command_list_handle_t) -> ze_result_t;
                fn zeCommandListAppendBarrier(
                    list: ze_command_list_handle_t, signal: ze_event_handle_t, wait_count: u32,
                    waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
                fn zeCommandListAppendMemoryCopy(
                    list: ze_command_list_handle_t, dst: *mut c_void, src: *const c_void, size: usize,
                    signal: ze_event_handle_t, wait_count: u32, waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
                fn zeCommandListAppendMemoryFill(
                    list: ze_command_list_handle_t, address: *mut c_void, pattern: *const c_void,
                    pattern_size: usize, size: usize, signal: ze_event_handle_t, wait_count: u32,
                    waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
                fn zeCommandListAppendMemoryCopyRegion(
                    list: ze_command_list_handle_t, dst: *mut c_void, dst_region: *const ze_copy_region_t,
                    dst_pitch: u32, dst_slice_pitch: u32, src: *const c_void,
                    src_region: *const ze_copy_region_t, src_pitch: u32, src_slice_pitch: u32,
                    signal: ze_event_handle_t, wait_count: u32, waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
                fn zeCommandListAppendImageCopyRegion(
                    list: ze_command_list_handle_t, dst_image: ze_image_handle_t,
                    src_image: ze_image_handle_t, dst_region: *const ze_image_region_t,
                    src_region: *const ze_image_region_t, signal: ze_event_handle_t, wait_count: u32,
                    waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
                fn zeCommandListAppendImageCopyToMemoryExt(
                    list: ze_command_list_handle_t, dst: *mut c_void, src_image: ze_image_handle_t,
                    src_region: *const ze_image_region_t, dest_row_pitch: u32, dest_slice_pitch: u32,
                    signal: ze_event_handle_t, wait_count: u32, waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
                fn zeCommandListAppendImageCopyFromMemoryExt(
                    list: ze_command_list_handle_t, dst_image: ze_image_handle_t, src: *const c_void,
                    dst_region: *const ze_image_region_t, src_row_pitch: u32, src_slice_pitch: u32,
                    signal: ze_event_handle_t, wait_count: u32, waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
                fn zeCommandListAppendMemoryPrefetch(
                    list: ze_command_list_handle_t, address: *const c_void, size: usize,
                ) -> ze_result_t;
                fn zeCommandListAppendMemAdvise(
                    list: ze_command_list_handle_t, device: ze_device_handle_t, address: *const c_void,
                    size: usize, advice: ze_memory_advice_t,
                ) -> ze_result_t;
                fn zeCommandListAppendLaunchKernel(
                    list: ze_command_list_handle_t, kernel: ze_kernel_handle_t,
                    groups: *const ze_group_count_t, signal: ze_event_handle_t, wait_count: u32,
                    waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
                fn zeCommandListAppendLaunchCooperativeKernel(
                    list: ze_command_list_handle_t, kernel: ze_kernel_handle_t,
                    groups: *const ze_group_count_t, signal: ze_event_handle_t, wait_count: u32,
                    waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
            }
            optional {
                fn zeInitDrivers(
                    count: *mut u32, drivers: *mut ze_driver_handle_t, desc: *mut ze_init_driver_type_desc_t,
                ) -> ze_result_t;
                fn zeDriverGetLastErrorDescription(
                    driver: ze_driver_handle_t, string: *mut *const c_char,
                ) -> ze_result_t;
                fn zeDeviceGetRootDevice(
                    device: ze_device_handle_t, root_device: *mut ze_device_handle_t,
                ) -> ze_result_t;
                fn zeKernelSetGlobalOffsetExp(
                    kernel: ze_kernel_handle_t, offset_x: u32, offset_y: u32, offset_z: u32,
                ) -> ze_result_t;
                fn zeImageViewCreateExt(
                    context: ze_context_handle_t, device: ze_device_handle_t, desc: *const ze_image_desc_t,
                    image: ze_image_handle_t, view: *mut ze_image_handle_t,
                ) -> ze_result_t;
                fn zeImageGetDeviceOffsetExp(image: ze_image_handle_t, offset: *mut u64) -> ze_result_t;
                fn zeImageGetMemoryPropertiesExp(
                    image: ze_image_handle_t, properties: *mut ze_image_memory_properties_exp_t,
                ) -> ze_result_t;
                fn zeMemGetPitchFor2dImage(
                    context: ze_context_handle_t, device: ze_device_handle_t, width: usize, height: usize,
                    element_size: u32, row_pitch: *mut usize,
                ) -> ze_result_t;
                fn zeCommandQueueGetOrdinal(
                    queue: ze_command_queue_handle_t, ordinal: *mut u32,
                ) -> ze_result_t;
                fn zeCommandListHostSynchronize(list: ze_command_list_handle_t, timeout: u64) -> ze_result_t;
                fn zeCommandListImmediateAppendCommandListsExp(
                    list: ze_command_list_handle_t, num_command_lists: u32,
                    command_lists: *mut ze_command_list_handle_t, signal: ze_event_handle_t, wait_count: u32,
                    waits: *mut ze_event_handle_t,
                ) -> ze_result_t;
            }
        } }
    };
}

ze_functions!(ferrule_support::driver_table {
    /// The Level Zero loader's functions.
    pub struct Ze
});

/// Intel's extension that pins ordinary host memory. It is found by name, and is in no public header.
pub type zexDriverImportExternalPointer =
    unsafe extern "C" fn(driver: ze_driver_handle_t, address: *mut c_void, size: usize) -> ze_result_t;
pub type zexDriverReleaseImportedPointer =
    unsafe extern "C" fn(driver: ze_driver_handle_t, address: *mut c_void) -> ze_result_t;
