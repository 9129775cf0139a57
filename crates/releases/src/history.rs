//! The releases, oldest first. `tests/tests/release_headers.rs` checks each against its headers.

use ferrule_abi::*;

use crate::Answer::{False, Ferrule, IsIntegratedGpu, MaxWorkGroups, SameAs, Unsupported};
use crate::Edit::{After, Before, Remove};
use crate::Translation::{
    AppendDirectedPrefetch, BuildWithFlags, CompileWithFlags, DeviceGetWithCustom, DeviceInfo,
    DirectedPrefetch, HostTask, ImageCopyWithTypes, IpcGet, IpcOpen, IpcPut, Launch, LaunchWithArgs,
    LinkWithFlags, RegisterWithProperties, Renamed, SuggestedSizeWithArgs,
};
use crate::{DeviceQuery, Release, Version};

pub const RELEASES: &[Release] = &[RELEASE_2025_3, RELEASE_2026_0, RELEASE_2026_1, RELEASE_2026_2];

/// The adapter table's own order, in groups.
const RELEASE_2025_3: Release = Release {
    version: Version { year: 2025, update: 3 },
    edits: &[
        Before("urAdapterGet", "Adapter:"),
        Before("urPlatformGet", "Platform:"),
        Before("urContextCreate", "Context:"),
        Before("urEventGetInfo", "Event:"),
        Before("urProgramCreateWithIL", "Program:"),
        Before("urProgramBuildExp", "ProgramExp:"),
        Before("urKernelCreate", "Kernel:"),
        Before("urQueueGetInfo", "Queue:"),
        Before("urSamplerCreate", "Sampler:"),
        Before("urMemImageCreate", "Mem:"),
        Before("urPhysicalMemCreate", "PhysicalMem:"),
        Before("urEnqueueKernelLaunch", "Enqueue:"),
        Before("urEnqueueUSMDeviceAllocExp", "EnqueueExp:"),
        // The binaries have this slot, though no header names it.
        Before("urEnqueueNativeCommandExp", "unnamed"),
        Before("urUSMHostAlloc", "USM:"),
        Before("urUSMPoolCreateExp", "USMExp:"),
        Before("urBindlessImagesUnsampledImageHandleDestroyExp", "BindlessImagesExp:"),
        Before("urCommandBufferCreateExp", "CommandBufferExp:"),
        Before("urMemoryExportAllocExportableMemoryExp", "MemoryExportExp:"),
        Before("urUsmP2PEnablePeerAccessExp", "UsmP2PExp:"),
        Before("urVirtualMemGranularityGetInfo", "VirtualMem:"),
        Before("urDeviceGet", "Device:"),
    ],
    translations: &[],
    device_queries: &[],
};

const RELEASE_2026_0: Release = Release {
    version: Version { year: 2026, update: 0 },
    edits: &[
        Before("urProgramBuildExp", "urProgramDynamicLinkExp"),
        After(
            "urQueueFlush",
            "QueueExp: urQueueBeginGraphCaptureExp urQueueBeginCaptureIntoGraphExp urQueueEndGraphCaptureExp
             urQueueIsGraphCaptureEnabledExp",
        ),
        Before("urEnqueueUSMDeviceAllocExp", "urEnqueueKernelLaunchWithArgsExp"),
        Remove("unnamed"),
        Before("urEnqueueNativeCommandExp", "urEnqueueHostTaskExp"),
        After("urEnqueueNativeCommandExp", "urEnqueueGraphExp"),
        After(
            "urCommandBufferGetNativeHandleExp",
            "GraphExp: urGraphCreateExp urGraphInstantiateGraphExp urGraphDestroyExp
             urGraphExecutableGraphDestroyExp urGraphIsEmptyExp urGraphDumpContentsExp
             IPCExp: urIPCGetMemHandleExp urIPCPutMemHandleExp urIPCOpenMemHandleExp urIPCCloseMemHandleExp",
        ),
        After("urDeviceGetGlobalTimestamps", "DeviceExp: urDeviceWaitExp"),
    ],
    translations: &[
        ("urEnqueueKernelLaunch", Launch),
        ("urEnqueueKernelLaunchWithArgsExp", LaunchWithArgs),
        ("urEnqueueHostTaskExp", HostTask),
        ("urProgramBuildExp", BuildWithFlags),
        ("urProgramCompileExp", CompileWithFlags),
        ("urProgramLinkExp", LinkWithFlags),
        ("urBindlessImagesImageCopyExp", ImageCopyWithTypes),
        ("urEnqueueUSMPrefetch", DirectedPrefetch),
        ("urCommandBufferAppendUSMPrefetchExp", AppendDirectedPrefetch),
        ("urDeviceGet", DeviceGetWithCustom),
        ("urDeviceGetInfo", DeviceInfo),
        ("urIPCGetMemHandleExp", IpcGet),
        ("urIPCPutMemHandleExp", IpcPut),
        ("urIPCOpenMemHandleExp", IpcOpen),
        ("urIPCCloseMemHandleExp", Renamed("ferruleIpcCloseHandle")),
    ],
    device_queries: &[
        DeviceQuery("IPC_MEMORY_SUPPORT_EXP", 0x2023, Ferrule(FERRULE_DEVICE_INFO_IPC_SUPPORT)),
        DeviceQuery("CLOCK_SUB_GROUP_SUPPORT_EXP", 0x2060, False),
        DeviceQuery("CLOCK_WORK_GROUP_SUPPORT_EXP", 0x2061, False),
        DeviceQuery("CLOCK_DEVICE_SUPPORT_EXP", 0x2062, False),
        DeviceQuery("IS_INTEGRATED_GPU", 0x2070, IsIntegratedGpu),
        DeviceQuery("GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP", 0x2080, False),
        DeviceQuery("DEVICE_WAIT_SUPPORT_EXP", 0x6002, False),
        DeviceQuery("DYNAMIC_LINK_SUPPORT_EXP", 0x6003, False),
        DeviceQuery("ENQUEUE_HOST_TASK_SUPPORT_EXP", 0x9000, Ferrule(FERRULE_DEVICE_INFO_HOST_TASK_SUPPORT)),
    ],
};

const RELEASE_2026_1: Release = Release {
    version: Version { year: 2026, update: 1 },
    edits: &[
        After("urQueueIsGraphCaptureEnabledExp", "urQueueGetGraphExp"),
        After("urGraphIsEmptyExp", "urGraphGetIdExp urGraphSetDestructionCallbackExp"),
        After("urGraphDumpContentsExp", "urGraphGetNativeHandleExp urGraphExecutableGraphGetNativeHandleExp"),
    ],
    translations: &[],
    device_queries: &[
        DeviceQuery("XE_STACK_COUNT", 133, Unsupported),
        DeviceQuery("XE_REGIONS_PER_STACK", 134, Unsupported),
        DeviceQuery("XE_CLUSTERS_PER_REGION", 135, Unsupported),
        DeviceQuery("XE_CORES_PER_CLUSTER", 136, Unsupported),
        DeviceQuery("EUS_PER_XE_CORE", 137, Unsupported),
        DeviceQuery("MAX_LANES_PER_HW_THREAD", 138, Unsupported),
    ],
};

const RELEASE_2026_2: Release = Release {
    version: Version { year: 2026, update: 2 },
    edits: &[
        Remove(
            "urEnqueueKernelLaunch urKernelSetArgValue urKernelSetArgLocal urKernelSetArgPointer
             urKernelSetArgSampler urKernelSetArgMemObj urEnqueueCommandBufferExp",
        ),
        After("urEnqueueTimestampRecordingExp", "urEnqueueCommandBufferExp"),
        After("urEventSetCallback", "EventExp: urEventCreateExp"),
        After("urKernelGetSuggestedLocalWorkSize", "urKernelGetSuggestedLocalWorkSizeWithArgs"),
        After("urUSMContextMemcpyExp", "urUSMHostAllocUnregisterExp urUSMHostAllocRegisterExp"),
        After("urCommandBufferAppendKernelLaunchExp", "urCommandBufferAppendKernelLaunchWithArgsExp"),
        After(
            "urIPCCloseMemHandleExp",
            "urIPCGetPhysMemHandleExp urIPCPutPhysMemHandleExp urIPCOpenPhysMemHandleExp
             urIPCClosePhysMemHandleExp urIPCGetEventHandleExp urIPCPutEventHandleExp urIPCOpenEventHandleExp",
        ),
    ],
    translations: &[
        ("urKernelGetSuggestedLocalWorkSizeWithArgs", SuggestedSizeWithArgs),
        ("urUSMHostAllocRegisterExp", RegisterWithProperties),
        ("urUSMHostAllocUnregisterExp", Renamed("ferruleUnregisterHostMemory")),
        (
            "urCommandBufferAppendKernelLaunchWithArgsExp",
            Renamed("ferruleCommandBufferAppendKernelLaunchWithArgs"),
        ),
    ],
    device_queries: &[
        DeviceQuery("PREFERRED_VECTOR_WIDTH_LONG_LONG", 131, SameAs(UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG)),
        DeviceQuery("NATIVE_VECTOR_WIDTH_LONG_LONG", 132, SameAs(UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG)),
        DeviceQuery("MAX_WORK_GROUPS", 133, MaxWorkGroups),
        DeviceQuery("XE_STACK_COUNT", 134, Unsupported),
        DeviceQuery("XE_REGIONS_PER_STACK", 135, Unsupported),
        DeviceQuery("XE_CLUSTERS_PER_REGION", 136, Unsupported),
        DeviceQuery("XE_CORES_PER_CLUSTER", 137, Unsupported),
        DeviceQuery("EUS_PER_XE_CORE", 138, Unsupported),
        DeviceQuery("MAX_LANES_PER_HW_THREAD", 139, Unsupported),
        DeviceQuery("IPC_PHYSICAL_MEMORY_SUPPORT_EXP", 0x2024, False),
        DeviceQuery("REUSABLE_EVENTS_SUPPORT_EXP", 0x2025, False),
        DeviceQuery("IPC_EVENT_SUPPORT_EXP", 0x2026, False),
        DeviceQuery("USM_HOST_ALLOC_REGISTER_SUPPORT_EXP", 0x2090, Ferrule(FERRULE_DEVICE_INFO_HOST_REGISTER_SUPPORT)),
        DeviceQuery("PER_EVENT_PROFILING_SUPPORT_EXP", 0x20a0, False),
    ],
};
