//! The tables through which the loader finds the entry points.

use level_zero_sys::*;

use crate::config::CONFIG;
use crate::{LEDGER, entry};

/// Each entry is its slot in `ze_ddi.h`, and the minor API version that added it if that is after 1.3.
macro_rules! tables {
    ($($getter:ident { $($slot:literal $function:ident $(since $minor:literal)?),* $(,)? })*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(loader: ze_api_version_t, table: *mut *const ()) -> ze_result_t {
            let hidden = LEDGER.knobs.list("HIDE");
            $(if loader.min(CONFIG.version) >= version(1, [$($minor,)? 0][0])
                && !hidden.iter().any(|name| name == stringify!($function))
            {
                // SAFETY: the table of a loader of this version has this slot.
                unsafe { table.add($slot).write(entry::$function as *const ()) };
            })*
            ZE_RESULT_SUCCESS
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable {
        0 zeInit, 1 zeInitDrivers since 10,
    }
    zeGetDriverProcAddrTable {
        0 zeDriverGet, 1 zeDriverGetApiVersion, 2 zeDriverGetProperties, 4 zeDriverGetExtensionProperties,
        5 zeDriverGetExtensionFunctionAddress, 6 zeDriverGetLastErrorDescription since 6,
    }
    zeGetDeviceProcAddrTable {
        0 zeDeviceGet, 1 zeDeviceGetSubDevices, 2 zeDeviceGetProperties, 3 zeDeviceGetComputeProperties,
        4 zeDeviceGetModuleProperties, 5 zeDeviceGetCommandQueueGroupProperties,
        6 zeDeviceGetMemoryProperties, 7 zeDeviceGetMemoryAccessProperties, 8 zeDeviceGetCacheProperties,
        9 zeDeviceGetImageProperties, 11 zeDeviceGetP2PProperties, 12 zeDeviceCanAccessPeer,
        13 zeDeviceGetStatus, 14 zeDeviceGetGlobalTimestamps, 17 zeDevicePciGetPropertiesExt,
        18 zeDeviceGetRootDevice since 7,
    }
    zeGetContextProcAddrTable {
        0 zeContextCreate, 1 zeContextDestroy, 4 zeContextMakeMemoryResident, 6 zeContextMakeImageResident,
    }
    zeGetCommandQueueProcAddrTable {
        0 zeCommandQueueCreate, 1 zeCommandQueueDestroy, 2 zeCommandQueueExecuteCommandLists,
        3 zeCommandQueueSynchronize, 4 zeCommandQueueGetOrdinal since 9,
    }
    zeGetCommandListProcAddrTable {
        0 zeCommandListCreate, 1 zeCommandListCreateImmediate, 2 zeCommandListDestroy, 3 zeCommandListClose,
        6 zeCommandListAppendBarrier, 8 zeCommandListAppendMemoryCopy, 9 zeCommandListAppendMemoryFill,
        10 zeCommandListAppendMemoryCopyRegion, 13 zeCommandListAppendImageCopyRegion,
        16 zeCommandListAppendMemoryPrefetch, 17 zeCommandListAppendMemAdvise,
        22 zeCommandListAppendLaunchKernel, 23 zeCommandListAppendLaunchCooperativeKernel,
        26 zeCommandListAppendImageCopyToMemoryExt, 27 zeCommandListAppendImageCopyFromMemoryExt,
        28 zeCommandListHostSynchronize since 6,
    }
    zeGetCommandListExpProcAddrTable {
        1 zeCommandListImmediateAppendCommandListsExp since 9,
    }
    zeGetImageProcAddrTable {
        1 zeImageCreate, 2 zeImageDestroy, 4 zeImageViewCreateExt since 5,
    }
    zeGetImageExpProcAddrTable {
        0 zeImageGetMemoryPropertiesExp, 2 zeImageGetDeviceOffsetExp since 9,
    }
    zeGetMemProcAddrTable {
        0 zeMemAllocShared, 1 zeMemAllocDevice, 2 zeMemAllocHost, 3 zeMemFree, 4 zeMemGetAllocProperties,
        5 zeMemGetAddressRange, 11 zeMemGetPitchFor2dImage since 9,
    }
    zeGetEventPoolProcAddrTable {
        0 zeEventPoolCreate, 1 zeEventPoolDestroy,
    }
    zeGetEventProcAddrTable {
        0 zeEventCreate, 1 zeEventDestroy, 2 zeEventHostSignal, 3 zeEventHostSynchronize,
        4 zeEventQueryStatus, 5 zeEventHostReset, 6 zeEventQueryKernelTimestamp,
    }
    zeGetModuleProcAddrTable {
        0 zeModuleCreate, 1 zeModuleDestroy, 2 zeModuleDynamicLink, 3 zeModuleGetNativeBinary,
        4 zeModuleGetGlobalPointer, 5 zeModuleGetKernelNames, 6 zeModuleGetProperties,
        7 zeModuleGetFunctionPointer,
    }
    zeGetModuleBuildLogProcAddrTable {
        0 zeModuleBuildLogDestroy, 1 zeModuleBuildLogGetString,
    }
    zeGetKernelProcAddrTable {
        0 zeKernelCreate, 1 zeKernelDestroy, 2 zeKernelSetCacheConfig, 3 zeKernelSetGroupSize,
        5 zeKernelSuggestMaxCooperativeGroupCount, 6 zeKernelSetArgumentValue, 7 zeKernelSetIndirectAccess,
        9 zeKernelGetSourceAttributes, 10 zeKernelGetProperties, 11 zeKernelGetName,
    }
    zeGetKernelExpProcAddrTable {
        0 zeKernelSetGlobalOffsetExp,
    }
    zeGetSamplerProcAddrTable {
        0 zeSamplerCreate, 1 zeSamplerDestroy,
    }
    zeGetPhysicalMemProcAddrTable {
        0 zePhysicalMemCreate, 1 zePhysicalMemDestroy,
    }
    zeGetVirtualMemProcAddrTable {
        0 zeVirtualMemReserve, 1 zeVirtualMemFree, 2 zeVirtualMemQueryPageSize, 3 zeVirtualMemMap,
        4 zeVirtualMemUnmap, 5 zeVirtualMemSetAccessAttribute, 6 zeVirtualMemGetAccessAttribute,
    }
}
