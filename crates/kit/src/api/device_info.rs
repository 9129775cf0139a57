//! Device queries: those that the kit answers, the type of each of the rest, and their defaults.

use std::sync::atomic::Ordering::Relaxed;

use ferrule_abi::*;
use ferrule_support::BackendName;
use ferrule_support::library::has_libsycl;

use crate::Result;
use crate::backend::{Backend, Description, Device as _, Features, Info, Partition};
use crate::boundary::{Reply, take_refused_group_limits};
use crate::model::{Adapter, DeviceRef};

pub fn urDeviceGetInfo<B: Backend>(device: DeviceRef<B>, query: ur_device_info_t, reply: Reply) -> Result {
    let description = device.description();
    match query {
        UR_DEVICE_INFO_PLATFORM => reply.value(device.platform.as_raw()),
        UR_DEVICE_INFO_REFERENCE_COUNT => reply.value(device.references.load(Relaxed)),
        UR_DEVICE_INFO_PARENT_DEVICE => reply.optional_handle(device.parent),
        UR_DEVICE_INFO_COMPOSITE_DEVICE if B::NAME != BackendName::LevelZero => reply.unsupported(query),
        UR_DEVICE_INFO_COMPOSITE_DEVICE => reply.optional_handle(device.composite.get().copied()),
        UR_DEVICE_INFO_COMPONENT_DEVICES => reply.handles(&device.components),
        UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES => reply.value(description.max_item_sizes),
        UR_DEVICE_INFO_MAX_WORK_GROUPS_3D => {
            reply.value(take_refused_group_limits().unwrap_or(description.max_groups))
        }
        // libsycl asks just before it runs a host task, and if told yes runs that inside a native command, where
        // Intel's loader swallows its exception. It sends real native commands whatever the answer.
        UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP if has_libsycl() => {
            // The task may call the driver, and expects its device to be current. A lost device fails there.
            _ = device.raw.make_current();
            reply.flag(false)
        }
        UR_DEVICE_INFO_SUPPORTED_PARTITIONS => reply.list(&description.partitioning.kinds),
        UR_DEVICE_INFO_PARTITION_TYPE => {
            reply.list(&device.made_by.as_ref().map_or_else(Vec::new, properties_of))
        }
        _ => {
            let known = described(description, query)
                .map_or_else(|| device.raw.info(query), |info| Ok(Some(info)))?;
            match (known.or_else(|| default_answer(description, query)), type_of(query)) {
                (None, _) => reply.unsupported(query),
                (Some(Info::Number(free)), _) if query == UR_DEVICE_INFO_GLOBAL_MEM_FREE => {
                    let cached: usize = Adapter::<B>::get()
                        .contexts()
                        .iter()
                        .map(|context| context.heap.idle_bytes_on(device))
                        .sum();
                    reply.value(free + cached as u64)
                }
                (Some(Info::Number(number)), Type::Bool) => reply.flag(number != 0),
                (Some(Info::Number(number)), Type::Wide) => reply.value(number),
                (Some(Info::Number(number)), _) => reply.value(number as u32),
                (Some(Info::Text(text)), _) => reply.text(text),
                (Some(Info::Numbers(numbers)), _) => reply.list(&numbers),
                (Some(Info::Bytes(bytes)), _) => reply.list(&bytes),
            }
        }
    }
}

pub fn ferruleDeviceGetInfo<B: Backend>(
    device: DeviceRef<B>,
    query: ferrule_device_info_t,
    reply: Reply,
) -> Result {
    match query {
        FERRULE_DEVICE_INFO_HOST_TASK_SUPPORT => reply.flag(device.has(Features::HOST_TASKS)),
        FERRULE_DEVICE_INFO_IPC_SUPPORT => reply.flag(device.has(Features::IPC)),
        FERRULE_DEVICE_INFO_HOST_REGISTER_SUPPORT => reply.flag(device.has(Features::HOST_REGISTRATION)),
        FERRULE_DEVICE_INFO_SPIRV_OBSTACLE => reply.text(match device.check_spirv() {
            Ok(()) => String::new(),
            Err(error) => device.raw.spirv_obstacle().unwrap_or_else(|| error.to_string()),
        }),
        FERRULE_DEVICE_INFO_HIDDEN_FROM_SYCL => {
            reply.text(device.platform.hidden_from_sycl.as_deref().unwrap_or(""))
        }
        _ => reply.unsupported(query),
    }
}

fn properties_of(partition: &Partition) -> Vec<ur_device_partition_property_t> {
    let property = |kind: ur_device_partition_t, count: u32| ur_device_partition_property_t {
        r#type: kind.into(),
        value: ur_device_partition_value_t { count },
    };
    match partition {
        Partition::Equally(units) => vec![property(UR_DEVICE_PARTITION_EQUALLY, *units)],
        Partition::ByCounts(counts) => {
            counts.iter().map(|&count| property(UR_DEVICE_PARTITION_BY_COUNTS, count)).collect()
        }
        Partition::ByAffinityDomain(domain) => {
            vec![property(UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, *domain as u32)]
        }
        Partition::ByComputeSlice => vec![property(UR_DEVICE_PARTITION_BY_CSLICE, 0)],
    }
}

/// The answers that follow from the description, or from what the kit does for every backend.
fn described(device: &Description, query: ur_device_info_t) -> Option<Info> {
    let has = |feature| device.features.contains(feature);
    let has_usm =
        device.features.intersects(Features::DEVICE_MEMORY | Features::HOST_MEMORY | Features::SHARED_MEMORY);
    let flag_if =
        |feature, flag: ur_kernel_launch_properties_flag_t| if has(feature) { flag as u32 } else { 0 };
    Some(match query {
        UR_DEVICE_INFO_NAME => device.name.as_str().into(),
        UR_DEVICE_INFO_TYPE => (device.kind as u32).into(),
        UR_DEVICE_INFO_MAX_COMPUTE_UNITS => device.compute_units.into(),
        UR_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS => 3.into(),
        UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE => device.max_group_size.into(),
        UR_DEVICE_INFO_LOCAL_MEM_SIZE => device.local_memory.into(),
        UR_DEVICE_INFO_MAX_PARAMETER_SIZE => device.max_argument_bytes.into(),
        UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE => device.max_allocation.into(),
        UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN => (device.base_alignment * 8).into(),
        UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES => device.queue_indices.into(),
        UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES => device.partitioning.max_sub_devices.into(),
        UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN => device.partitioning.affinity_domains.into(),
        UR_DEVICE_INFO_HOST_UNIFIED_MEMORY => has(Features::HOST_UNIFIED_MEMORY).into(),
        UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT => has(Features::VIRTUAL_MEMORY).into(),
        UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP => has(Features::PEER_ACCESS).into(),
        UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS => has(Features::SPIRV).into(),
        UR_DEVICE_INFO_LINKER_AVAILABLE => has(Features::LINKER).into(),
        UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT => has(Features::DEVICE_GLOBALS).into(),
        UR_DEVICE_INFO_IMAGE_SUPPORT => has(Features::IMAGES).into(),
        UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP => has(Features::BINDLESS_IMAGES).into(),
        UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP => has(Features::TIMESTAMP_RECORDING).into(),
        UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP => has(Features::NATIVE_COMMANDS).into(),
        UR_DEVICE_INFO_USM_HOST_SUPPORT if !has(Features::HOST_MEMORY) => 0.into(),
        UR_DEVICE_INFO_USM_DEVICE_SUPPORT if !has(Features::DEVICE_MEMORY) => 0.into(),
        UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT if !has(Features::SHARED_MEMORY) => 0.into(),
        UR_DEVICE_INFO_USM_POOL_SUPPORT
        | UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP
        | UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP => has_usm.into(),
        UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES => {
            let cooperative =
                flag_if(Features::COOPERATIVE_LAUNCH, UR_KERNEL_LAUNCH_PROPERTIES_FLAG_COOPERATIVE);
            let clusters = flag_if(Features::CLUSTERS, UR_KERNEL_LAUNCH_PROPERTIES_FLAG_CLUSTER_DIMENSION);
            let scratch =
                flag_if(Features::SCRATCH_MEMORY, UR_KERNEL_LAUNCH_PROPERTIES_FLAG_WORK_GROUP_MEMORY);
            (cooperative | clusters | scratch).into()
        }
        UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP => {
            (!UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAGS_MASK).into()
        }
        UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP
        | UR_DEVICE_INFO_COMMAND_BUFFER_EVENT_SUPPORT_EXP
        | UR_DEVICE_INFO_MULTI_DEVICE_COMPILE_SUPPORT_EXP => true.into(),
        UR_DEVICE_INFO_KERNEL_SET_SPECIALIZATION_CONSTANTS
        | UR_DEVICE_INFO_HOST_PIPE_READ_WRITE_SUPPORT
        | UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP
        | UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP
        | UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP => false.into(),
        _ => return None,
    })
}

/// The answer where the backend has none. An optional query has no default.
fn default_answer(device: &Description, query: ur_device_info_t) -> Option<Info> {
    const ORDERS: u32 = UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE as u32
        | UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE as u32
        | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL as u32;
    const SCOPES: u32 = UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM as u32
        | UR_MEMORY_SCOPE_CAPABILITY_FLAG_SUB_GROUP as u32
        | UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP as u32;
    const VECTOR_WIDTHS: std::ops::RangeInclusive<u32> =
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR as u32..=UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF as u32;
    Some(match query {
        UR_DEVICE_INFO_DEVICE_ID
        | UR_DEVICE_INFO_MEMORY_CLOCK_RATE
        | UR_DEVICE_INFO_MEMORY_BUS_WIDTH
        | UR_DEVICE_INFO_MAX_MEMORY_BANDWIDTH
        | UR_DEVICE_INFO_GLOBAL_MEM_FREE
        | UR_DEVICE_INFO_UUID
        | UR_DEVICE_INFO_LUID
        | UR_DEVICE_INFO_NODE_MASK
        | UR_DEVICE_INFO_PCI_ADDRESS
        | UR_DEVICE_INFO_GPU_EU_COUNT
        | UR_DEVICE_INFO_GPU_EU_SIMD_WIDTH
        | UR_DEVICE_INFO_GPU_EU_SLICES
        | UR_DEVICE_INFO_GPU_EU_COUNT_PER_SUBSLICE
        | UR_DEVICE_INFO_GPU_SUBSLICES_PER_SLICE
        | UR_DEVICE_INFO_GPU_HW_THREADS_PER_EU
        | UR_DEVICE_INFO_MAX_REGISTERS_PER_WORK_GROUP
        | UR_DEVICE_INFO_IP_VERSION
        | UR_DEVICE_INFO_CURRENT_CLOCK_THROTTLE_REASONS
        | UR_DEVICE_INFO_FAN_SPEED
        | UR_DEVICE_INFO_MIN_POWER_LIMIT
        | UR_DEVICE_INFO_MAX_POWER_LIMIT
        | UR_DEVICE_INFO_BFLOAT16 => return None,
        UR_DEVICE_INFO_AVAILABLE | UR_DEVICE_INFO_COMPILER_AVAILABLE | UR_DEVICE_INFO_ENDIAN_LITTLE => {
            true.into()
        }
        UR_DEVICE_INFO_NUM_COMPUTE_UNITS => device.compute_units.into(),
        UR_DEVICE_INFO_ADDRESS_BITS => usize::BITS.into(),
        UR_DEVICE_INFO_PROFILE => "FULL_PROFILE".into(),
        UR_DEVICE_INFO_EXECUTION_CAPABILITIES => (UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL as u32).into(),
        UR_DEVICE_INFO_QUEUE_PROPERTIES | UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES => {
            (UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE as u32 | UR_QUEUE_FLAG_PROFILING_ENABLE as u32)
                .into()
        }
        UR_DEVICE_INFO_USM_HOST_SUPPORT
        | UR_DEVICE_INFO_USM_DEVICE_SUPPORT
        | UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT => {
            (UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS as u32).into()
        }
        UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES => {
            (UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED as u32).into()
        }
        UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => {
            (UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED as u32 | ORDERS).into()
        }
        UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES | UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => {
            SCOPES.into()
        }
        UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL => Info::Numbers(vec![1]),
        UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION | UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS => 1.into(),
        _ if VECTOR_WIDTHS.contains(&(query as u32)) => 1.into(),
        _ if type_of(query) == Type::Text => "".into(),
        _ => 0.into(),
    })
}

#[derive(PartialEq)]
enum Type {
    Bool,
    /// `uint64_t` or `size_t`.
    Wide,
    Text,
    /// 32 bits, unless the backend answers with a list.
    Other,
}

fn type_of(query: ur_device_info_t) -> Type {
    match query {
        UR_DEVICE_INFO_IMAGE_SUPPORT
        | UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT
        | UR_DEVICE_INFO_HOST_UNIFIED_MEMORY
        | UR_DEVICE_INFO_ENDIAN_LITTLE
        | UR_DEVICE_INFO_AVAILABLE
        | UR_DEVICE_INFO_COMPILER_AVAILABLE
        | UR_DEVICE_INFO_LINKER_AVAILABLE
        | UR_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC
        | UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | UR_DEVICE_INFO_IMAGE_SRGB
        | UR_DEVICE_INFO_BUILD_ON_SUBDEVICE
        | UR_DEVICE_INFO_ATOMIC_64
        | UR_DEVICE_INFO_KERNEL_SET_SPECIALIZATION_CONSTANTS
        | UR_DEVICE_INFO_ASYNC_BARRIER
        | UR_DEVICE_INFO_MEM_CHANNEL_SUPPORT
        | UR_DEVICE_INFO_HOST_PIPE_READ_WRITE_SUPPORT
        | UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT
        | UR_DEVICE_INFO_ESIMD_SUPPORT
        | UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT
        | UR_DEVICE_INFO_USM_POOL_SUPPORT
        | UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS
        | UR_DEVICE_INFO_USE_NATIVE_ASSERT
        | UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE
        | UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP
        | UR_DEVICE_INFO_COMMAND_BUFFER_EVENT_SUPPORT_EXP
        | UR_DEVICE_INFO_COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_ANISOTROPY_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP
        | UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP
        | UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP
        | UR_DEVICE_INFO_CUBEMAP_SUPPORT_EXP
        | UR_DEVICE_INFO_CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP
        | UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP
        | UR_DEVICE_INFO_IMAGE_ARRAY_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_GATHER_SUPPORT_EXP
        | UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP
        | UR_DEVICE_INFO_LOW_POWER_EVENTS_SUPPORT_EXP
        | UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP
        | UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP
        | UR_DEVICE_INFO_MULTI_DEVICE_COMPILE_SUPPORT_EXP
        | UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP
        | UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP => Type::Bool,
        UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE
        | UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE
        | UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH
        | UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT
        | UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH
        | UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT
        | UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH
        | UR_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE
        | UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE
        | UR_DEVICE_INFO_MAX_PARAMETER_SIZE
        | UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE
        | UR_DEVICE_INFO_GLOBAL_MEM_SIZE
        | UR_DEVICE_INFO_GLOBAL_MEM_FREE
        | UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE
        | UR_DEVICE_INFO_LOCAL_MEM_SIZE
        | UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION
        | UR_DEVICE_INFO_PRINTF_BUFFER_SIZE
        | UR_DEVICE_INFO_MAX_MEMORY_BANDWIDTH
        | UR_DEVICE_INFO_MAX_IMAGE_LINEAR_WIDTH_EXP
        | UR_DEVICE_INFO_MAX_IMAGE_LINEAR_HEIGHT_EXP
        | UR_DEVICE_INFO_MAX_IMAGE_LINEAR_PITCH_EXP => Type::Wide,
        UR_DEVICE_INFO_BUILT_IN_KERNELS
        | UR_DEVICE_INFO_IL_VERSION
        | UR_DEVICE_INFO_NAME
        | UR_DEVICE_INFO_VENDOR
        | UR_DEVICE_INFO_DRIVER_VERSION
        | UR_DEVICE_INFO_PROFILE
        | UR_DEVICE_INFO_VERSION
        | UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION
        | UR_DEVICE_INFO_EXTENSIONS
        | UR_DEVICE_INFO_PCI_ADDRESS => Type::Text,
        _ => Type::Other,
    }
}
