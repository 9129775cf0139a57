//! The C API, in a form that keeps cases short. Any surprise is a panic, which fails the case.

mod call;
pub mod codes;
mod command;
mod entries;
mod handle;
mod launch;
mod memory;
mod pass;
mod skip;
mod strict;
mod test;

pub use call::{Call, explain_errors_with, last_error, made, take_calls};
pub(crate) use call::{call, refuses};
pub use command::{
    Command, IN_ORDER, OUT_OF_ORDER, PROFILING, barrier, copy, fill, fill_buffer, marker, read_buffer,
    write_buffer,
};
pub use entries::{
    Entry, Param, adapter_calls, ferruleCommandBufferAppendKernelLaunchWithArgs, ferruleDeviceGetInfo,
    ferruleEnqueueHostTask, ferruleIpcCloseHandle, ferruleIpcGetHandle, ferruleIpcOpenHandle,
    ferruleLoaderGetBackends, ferruleRegisterHostMemory, ferruleTopologyGetBus, ferruleTopologyGetBusCount,
    ferruleTopologyGetContext, ferruleTopologyGetDescription, ferruleTopologyGetDevice,
    ferruleTopologyGetDeviceCount, ferruleTopologyGetFirstDeviceOnBus, ferruleTopologyGetNearbyCpus,
    ferruleUnregisterHostMemory, loader_calls, open_loader, urAdapterGet, urAdapterGetLastError,
    urAdapterSetLoggerCallback, urAdapterSetLoggerCallbackLevel, urBindlessImagesFreeMappedLinearMemoryExp,
    urBindlessImagesGetImageMemoryHandleTypeSupportExp, urBindlessImagesGetImageSampledHandleSupportExp,
    urBindlessImagesGetImageUnsampledHandleSupportExp, urBindlessImagesImageAllocateExp,
    urBindlessImagesImageCopyExp, urBindlessImagesImageFreeExp, urBindlessImagesImageGetInfoExp,
    urBindlessImagesImportExternalMemoryExp, urBindlessImagesImportExternalSemaphoreExp,
    urBindlessImagesMapExternalArrayExp, urBindlessImagesMapExternalLinearMemoryExp,
    urBindlessImagesMipmapFreeExp, urBindlessImagesMipmapGetLevelExp,
    urBindlessImagesReleaseExternalMemoryExp, urBindlessImagesReleaseExternalSemaphoreExp,
    urBindlessImagesSampledImageCreateExp, urBindlessImagesSampledImageHandleDestroyExp,
    urBindlessImagesSignalExternalSemaphoreExp, urBindlessImagesSupportsImportingHandleTypeExp,
    urBindlessImagesUnsampledImageCreateExp, urBindlessImagesUnsampledImageHandleDestroyExp,
    urBindlessImagesWaitExternalSemaphoreExp, urCommandBufferAppendKernelLaunchExp,
    urCommandBufferAppendMemBufferCopyExp, urCommandBufferAppendMemBufferCopyRectExp,
    urCommandBufferAppendMemBufferFillExp, urCommandBufferAppendMemBufferReadExp,
    urCommandBufferAppendMemBufferReadRectExp, urCommandBufferAppendMemBufferWriteExp,
    urCommandBufferAppendMemBufferWriteRectExp, urCommandBufferAppendNativeCommandExp,
    urCommandBufferAppendUSMAdviseExp, urCommandBufferAppendUSMFillExp, urCommandBufferAppendUSMMemcpyExp,
    urCommandBufferAppendUSMPrefetchExp, urCommandBufferCreateExp, urCommandBufferFinalizeExp,
    urCommandBufferGetNativeHandleExp, urCommandBufferUpdateKernelLaunchExp,
    urCommandBufferUpdateSignalEventExp, urCommandBufferUpdateWaitEventsExp, urContextCreate,
    urContextCreateWithNativeHandle, urContextGetNativeHandle, urContextSetExtendedDeleter,
    urDeviceCreateWithNativeHandle, urDeviceGet, urDeviceGetGlobalTimestamps, urDeviceGetNativeHandle,
    urDeviceGetSelected, urDevicePartition, urDeviceSelectBinary, urEnqueueDeviceGlobalVariableRead,
    urEnqueueDeviceGlobalVariableWrite, urEnqueueEventsWaitWithBarrierExt, urEnqueueMemBufferCopy,
    urEnqueueMemBufferCopyRect, urEnqueueMemBufferMap, urEnqueueMemBufferReadRect, urEnqueueMemBufferWrite,
    urEnqueueMemBufferWriteRect, urEnqueueMemImageCopy, urEnqueueMemImageRead, urEnqueueMemImageWrite,
    urEnqueueMemUnmap, urEnqueueNativeCommandExp, urEnqueueReadHostPipe, urEnqueueTimestampRecordingExp,
    urEnqueueUSMAdvise, urEnqueueUSMDeviceAllocExp, urEnqueueUSMFill2D, urEnqueueUSMFreeExp,
    urEnqueueUSMHostAllocExp, urEnqueueUSMMemcpy2D, urEnqueueUSMPrefetch, urEnqueueUSMSharedAllocExp,
    urEnqueueWriteHostPipe, urEventCreateWithNativeHandle, urEventGetNativeHandle, urEventSetCallback,
    urEventWait, urKernelCreate, urKernelCreateWithNativeHandle, urKernelGetGroupInfo,
    urKernelGetNativeHandle, urKernelGetSubGroupInfo, urKernelGetSuggestedLocalWorkSize, urKernelSetArgLocal,
    urKernelSetArgMemObj, urKernelSetArgPointer, urKernelSetArgSampler, urKernelSetArgValue,
    urKernelSetExecInfo, urKernelSetSpecializationConstants, urKernelSuggestMaxCooperativeGroupCount,
    urLoaderConfigCreate, urLoaderConfigEnableLayer, urLoaderConfigSetCodeLocationCallback,
    urLoaderConfigSetMockingEnabled, urLoaderInit, urLoaderTearDown, urMemBufferCreate,
    urMemBufferCreateWithNativeHandle, urMemBufferPartition, urMemGetNativeHandle, urMemImageCreate,
    urMemImageCreateWithNativeHandle, urMemoryExportAllocExportableMemoryExp,
    urMemoryExportExportMemoryHandleExp, urMemoryExportFreeExportableMemoryExp, urPhysicalMemCreate,
    urPlatformCreateWithNativeHandle, urPlatformGet, urPlatformGetApiVersion, urPlatformGetBackendOption,
    urPlatformGetNativeHandle, urProgramBuild, urProgramBuildExp, urProgramCompile, urProgramCompileExp,
    urProgramCreateWithBinary, urProgramCreateWithIL, urProgramCreateWithNativeHandle, urProgramGetBuildInfo,
    urProgramGetFunctionPointer, urProgramGetGlobalVariablePointer, urProgramGetInfo,
    urProgramGetNativeHandle, urProgramLink, urProgramLinkExp, urProgramSetSpecializationConstants,
    urQueueCreate, urQueueCreateWithNativeHandle, urQueueFinish, urQueueFlush, urQueueGetNativeHandle,
    urSamplerCreate, urSamplerCreateWithNativeHandle, urSamplerGetNativeHandle, urUSMContextMemcpyExp,
    urUSMDeviceAlloc, urUSMFree, urUSMGetMemAllocInfo, urUSMHostAlloc, urUSMImportExp, urUSMPitchedAllocExp,
    urUSMPoolCreate, urUSMPoolCreateExp, urUSMPoolDestroyExp, urUSMPoolGetDefaultDevicePoolExp,
    urUSMPoolGetDevicePoolExp, urUSMPoolGetInfoExp, urUSMPoolSetDevicePoolExp, urUSMPoolSetInfoExp,
    urUSMPoolTrimToExp, urUSMReleaseExp, urUSMSharedAlloc, urUsmP2PDisablePeerAccessExp,
    urUsmP2PEnablePeerAccessExp, urUsmP2PPeerAccessGetInfoExp, urVirtualMemFree, urVirtualMemGetInfo,
    urVirtualMemGranularityGetInfo, urVirtualMemMap, urVirtualMemReserve, urVirtualMemSetAccess,
    urVirtualMemUnmap,
};
pub use handle::{
    Adapter, Config, Context, Device, Event, Graph, Handle, Kernel, Mem, Owned, PhysicalMem, Pool, Program,
    Queue, Sampler, adapters, backends, description, devices, listed, ordinal_of, platforms, query,
    selected_devices, text_in,
};
pub use launch::{Arg, Launch, SLOW, carried, counting, value, word};
pub use memory::{Usm, peek, poke};
pub use pass::{Null, Pass, opaque, slot, source, target};
pub use skip::Skip;
pub use strict::UNKNOWN_FLAG;
pub use test::{Settings, TARGETS, Target, Test, context_of};
