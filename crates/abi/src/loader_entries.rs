//! The entry points that the loader serves itself.

/// Calls the macro `$consumer` with every entry that is not in the adapter table.
///
/// The form is that of [`adapter_entries!`](crate::adapter_entries), without `via`.
#[macro_export]
macro_rules! loader_entries {
    ($consumer:path) => {
        $consumer! {
            fn urLoaderConfigCreate(phLoaderConfig: *mut ur_loader_config_handle_t);
            fn urLoaderConfigRetain(hLoaderConfig: ur_loader_config_handle_t);
            fn urLoaderConfigRelease(hLoaderConfig: ur_loader_config_handle_t);
            fn urLoaderConfigGetInfo(
                hLoaderConfig: ur_loader_config_handle_t, propName: Raw<ur_loader_config_info_t>,
                propSize: usize | pPropValue: *mut c_void | pPropSizeRet: *mut usize
            );
            fn urLoaderConfigEnableLayer(hLoaderConfig: ur_loader_config_handle_t, pLayerName: *const c_char);
            fn urLoaderConfigSetCodeLocationCallback(
                hLoaderConfig: ur_loader_config_handle_t,
                pfnCodeloc: ur_code_location_callback_t | pUserData: *mut c_void
            );
            fn urLoaderConfigSetMockingEnabled(hLoaderConfig: ur_loader_config_handle_t, enable: ur_bool_t);
            fn urLoaderInit(device_flags: ur_device_init_flags_t, hLoaderConfig: ur_loader_config_handle_t);
            fn urLoaderTearDown();
            fn urDeviceGetSelected(
                hPlatform: ur_platform_handle_t, DeviceType: Raw<ur_device_type_t>,
                NumEntries: u32 | phDevices: *mut ur_device_handle_t | pNumDevices: *mut u32
            );
            fn ferruleLoaderGetBackends(
                NumEntries: u32 | pBackends: *mut ferrule_backend_status_t | pNumBackends: *mut u32
            );
            fn ferruleTopologyGetDeviceCount(pCount: *mut u32);
            fn ferruleTopologyGetDevice(ordinal: u32, phDevice: *mut ur_device_handle_t);
            fn ferruleTopologyGetDescription(ordinal: u32, pDescription: *mut ferrule_device_description_t);
            fn ferruleTopologyGetBusCount(pCount: *mut u32);
            fn ferruleTopologyGetBus(ordinal: u32, pBus: *mut u32);
            fn ferruleTopologyGetFirstDeviceOnBus(bus: u32, pOrdinal: *mut u32);
            fn ferruleTopologyGetNearbyCpus(ordinal: u32, NumEntries: u32 | pCpus: *mut u32 | pNumCpus: *mut u32);
            fn ferruleTopologyGetContext(ordinal: u32, phContext: *mut ur_context_handle_t);
        }
    };
}
