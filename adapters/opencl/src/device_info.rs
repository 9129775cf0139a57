//! Answers the kit's questions about a device.

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::{self, Description, Features, Fill, Info, Partition, QueueOptions};
use opencl_sys::*;

use crate::context_state::ContextState;
use crate::conv::flags;
use crate::device::{Device, INTEL};
use crate::driver::call;
use crate::enqueue::{create_queue, marker};
use crate::event::Event;
use crate::handle::{Query, if_known};
use crate::{OpenCl, partition};

/// From this many bytes on, a CPU device fills memory faster by copies.
const LONG_FILL: usize = 128 << 10;

impl backend::Device<OpenCl> for Device {
    fn description(&self) -> &Description {
        &self.description
    }

    fn info(&self, query: ur_device_info_t) -> Result<Option<Info>> {
        Ok(if_known(answer(self, query))?.flatten())
    }

    fn clock(&self) -> Result<u64> {
        let (mut device, mut host) = (0, 0);
        // Before 2.1 the function's args may lie past the end of the driver's table.
        if self.version >= (2, 1) {
            // SAFETY: the device is live, and both outputs are writable.
            let read = unsafe { call!(clGetDeviceAndHostTimer(self.id.raw(), &mut device, &mut host)) };
            if if_known(read)?.is_some() {
                return Ok(device);
            }
        }
        clock_by_command(self)
    }

    fn can_fill(&self, start: usize, fill: &Fill) -> bool {
        let period = fill.pattern.len();
        // CPU drivers write a pattern once for each repeat, which for a long fill is far slower than copies.
        let is_slow = self.description.kind == UR_DEVICE_TYPE_CPU && period > 1 && fill.width >= LONG_FILL;
        !is_slow
            && fill.height == 1
            && period.is_power_of_two()
            && period <= 128
            && start.is_multiple_of(period)
    }

    fn partition(&'static self, how: &Partition) -> Result<Vec<Self>> {
        partition::split(self, how)
    }

    unsafe fn adopt(&'static self, native: usize) -> Result<Option<Self>> {
        // SAFETY: the caller's promise.
        unsafe { partition::adopt(self, native) }
    }
}

/// The time at which an empty command ends, for drivers that have no timer to read.
fn clock_by_command(device: &Device) -> Result<u64> {
    let context = ContextState::create(&[device])?;
    let queue = create_queue(&context, device, QueueOptions { profiling: true, ..Default::default() })?;
    let event = Event::from(marker(&queue, &[])?);
    backend::Event::wait(&event)?;
    Ok(backend::Event::timestamps(&event)?.ended)
}

fn answer(device: &Device, query: ur_device_info_t) -> Result<Option<Info>> {
    let id = &device.id;
    if let Some(name) = same_number(query) {
        return id.get::<u64>(name).map(|number| Some(number.into()));
    }
    let number = |name| id.get::<u64>(name);
    let text = |name| id.text(name).map(Info::Text);
    let is_intel = device.vendor == INTEL;
    let is_intel_gpu = is_intel && device.description.kind == UR_DEVICE_TYPE_GPU;
    Ok(Some(match query {
        UR_DEVICE_INFO_VENDOR => text(CL_DEVICE_VENDOR)?,
        UR_DEVICE_INFO_DRIVER_VERSION => text(CL_DRIVER_VERSION)?,
        UR_DEVICE_INFO_PROFILE => text(CL_DEVICE_PROFILE)?,
        UR_DEVICE_INFO_VERSION => text(CL_DEVICE_VERSION)?,
        UR_DEVICE_INFO_IL_VERSION => text(CL_DEVICE_IL_VERSION)?,
        UR_DEVICE_INFO_BUILT_IN_KERNELS => text(CL_DEVICE_BUILT_IN_KERNELS)?,
        UR_DEVICE_INFO_EXTENSIONS => device.extensions.as_str().into(),
        UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION => format!("{}.{}", device.version.0, device.version.1).into(),

        UR_DEVICE_INFO_SINGLE_FP_CONFIG => floating_point(number(CL_DEVICE_SINGLE_FP_CONFIG)?),
        UR_DEVICE_INFO_DOUBLE_FP_CONFIG => floating_point(number(CL_DEVICE_DOUBLE_FP_CONFIG)?),
        UR_DEVICE_INFO_HALF_FP_CONFIG if device.offers("cl_khr_fp16") => {
            floating_point(number(CL_DEVICE_HALF_FP_CONFIG)?)
        }
        // Out-of-order execution and profiling are the two lowest bits in both APIs.
        UR_DEVICE_INFO_QUEUE_PROPERTIES | UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES => {
            (device.queue_properties & 0b11).into()
        }
        UR_DEVICE_INFO_QUEUE_ON_DEVICE_PROPERTIES => {
            (number(CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES)? & 0b11).into()
        }

        UR_DEVICE_INFO_USM_HOST_SUPPORT => device.usm.host.into(),
        UR_DEVICE_INFO_USM_DEVICE_SUPPORT => device.usm.device.into(),
        UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT => device.usm.shared.into(),
        UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT => device.usm.cross_device.into(),
        UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT => device.usm.system.into(),

        UR_DEVICE_INFO_ATOMIC_64 => (device.offers("cl_khr_int64_base_atomics")
            && device.offers("cl_khr_int64_extended_atomics"))
        .into(),
        UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES => orders(atomics(device, false)?),
        UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES => scopes(atomics(device, false)?),
        UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => orders(atomics(device, true)?),
        UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => scopes(atomics(device, true)?),

        UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL => {
            let sizes = if_known(id.list::<usize>(CL_DEVICE_SUB_GROUP_SIZES_INTEL))?.unwrap_or(vec![1]);
            // PoCL lists zero among them.
            Info::Numbers(sizes.into_iter().filter(|&size| size > 0).map(|size| size as u32).collect())
        }
        UR_DEVICE_INFO_GPU_EU_COUNT if is_intel_gpu => device.description.compute_units.into(),
        // These are Xe cores, where `MAX_COMPUTE_UNITS` counts their execution units.
        UR_DEVICE_INFO_NUM_COMPUTE_UNITS
            if device.offers("cl_intel_device_attribute_query") && is_intel_gpu =>
        {
            (u64::from(device.description.compute_units)
                / number(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL)?.max(1))
            .into()
        }
        UR_DEVICE_INFO_ESIMD_SUPPORT => is_intel_gpu.into(),
        // OpenCL 2 requires it. Since 3.0 only a context can tell, and Intel's drivers have kept it.
        UR_DEVICE_INFO_IMAGE_SRGB => {
            (device.has(Features::IMAGES) && (device.version.0 == 2 || is_intel)).into()
        }
        UR_DEVICE_INFO_USE_NATIVE_ASSERT => device.offers("cl_intel_devicelib_assert").into(),
        UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE => device.offers("cl_intel_bfloat16_conversions").into(),
        UR_DEVICE_INFO_2D_BLOCK_ARRAY_CAPABILITIES_EXP if device.offers("cl_intel_subgroup_2d_block_io") => {
            (!UR_EXP_DEVICE_2D_BLOCK_ARRAY_CAPABILITY_FLAGS_MASK).into()
        }
        // A build for a device serves its sub-devices only on some drivers.
        UR_DEVICE_INFO_BUILD_ON_SUBDEVICE => true.into(),

        UR_DEVICE_INFO_UUID if device.offers("cl_khr_device_uuid") => {
            Info::Bytes(id.list(CL_DEVICE_UUID_KHR)?)
        }
        UR_DEVICE_INFO_LUID if has_luid(device)? => Info::Bytes(id.list(CL_DEVICE_LUID_KHR)?),
        UR_DEVICE_INFO_NODE_MASK if has_luid(device)? => number(CL_DEVICE_NODE_MASK_KHR)?.into(),
        UR_DEVICE_INFO_PCI_ADDRESS if device.offers("cl_khr_pci_bus_info") => {
            let [domain, bus, args, function] = id.get::<[cl_uint; 4]>(CL_DEVICE_PCI_BUS_INFO_KHR)?;
            format!("{domain:04x}:{bus:02x}:{args:02x}.{function:x}").into()
        }
        UR_DEVICE_INFO_GLOBAL_MEM_FREE if device.offers("cl_amd_device_attribute_query") => {
            let kibibytes = id.list::<usize>(CL_DEVICE_GLOBAL_FREE_MEMORY_AMD)?;
            return Ok(kibibytes.first().map(|free| free.saturating_mul(1024).into()));
        }
        _ => return Ok(None),
    }))
}

/// OpenCL's name for a query whose answer is the same number in both APIs.
fn same_number(query: ur_device_info_t) -> Option<cl_device_info> {
    Some(match query {
        UR_DEVICE_INFO_VENDOR_ID => CL_DEVICE_VENDOR_ID,
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR => CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR,
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_SHORT => CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT,
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_INT => CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT,
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG => CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG,
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT => CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT,
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE => CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE,
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF => CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF,
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR => CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR,
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT => CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT,
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT => CL_DEVICE_NATIVE_VECTOR_WIDTH_INT,
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG => CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG,
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT => CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT,
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE => CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE,
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF,
        UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY => CL_DEVICE_MAX_CLOCK_FREQUENCY,
        UR_DEVICE_INFO_ADDRESS_BITS => CL_DEVICE_ADDRESS_BITS,
        UR_DEVICE_INFO_MAX_READ_IMAGE_ARGS => CL_DEVICE_MAX_READ_IMAGE_ARGS,
        UR_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS => CL_DEVICE_MAX_WRITE_IMAGE_ARGS,
        UR_DEVICE_INFO_MAX_READ_WRITE_IMAGE_ARGS => CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS,
        UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH => CL_DEVICE_IMAGE2D_MAX_WIDTH,
        UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT => CL_DEVICE_IMAGE2D_MAX_HEIGHT,
        UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH => CL_DEVICE_IMAGE3D_MAX_WIDTH,
        UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT => CL_DEVICE_IMAGE3D_MAX_HEIGHT,
        UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH => CL_DEVICE_IMAGE3D_MAX_DEPTH,
        UR_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE => CL_DEVICE_IMAGE_MAX_BUFFER_SIZE,
        UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE => CL_DEVICE_IMAGE_MAX_ARRAY_SIZE,
        UR_DEVICE_INFO_MAX_SAMPLERS => CL_DEVICE_MAX_SAMPLERS,
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE => CL_DEVICE_GLOBAL_MEM_CACHE_TYPE,
        UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE => CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE,
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE => CL_DEVICE_GLOBAL_MEM_CACHE_SIZE,
        UR_DEVICE_INFO_GLOBAL_MEM_SIZE => CL_DEVICE_GLOBAL_MEM_SIZE,
        UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE => CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE,
        UR_DEVICE_INFO_MAX_CONSTANT_ARGS => CL_DEVICE_MAX_CONSTANT_ARGS,
        UR_DEVICE_INFO_LOCAL_MEM_TYPE => CL_DEVICE_LOCAL_MEM_TYPE,
        UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT => CL_DEVICE_ERROR_CORRECTION_SUPPORT,
        UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION => CL_DEVICE_PROFILING_TIMER_RESOLUTION,
        UR_DEVICE_INFO_ENDIAN_LITTLE => CL_DEVICE_ENDIAN_LITTLE,
        UR_DEVICE_INFO_AVAILABLE => CL_DEVICE_AVAILABLE,
        UR_DEVICE_INFO_COMPILER_AVAILABLE => CL_DEVICE_COMPILER_AVAILABLE,
        UR_DEVICE_INFO_EXECUTION_CAPABILITIES => CL_DEVICE_EXECUTION_CAPABILITIES,
        UR_DEVICE_INFO_PRINTF_BUFFER_SIZE => CL_DEVICE_PRINTF_BUFFER_SIZE,
        UR_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC => CL_DEVICE_PREFERRED_INTEROP_USER_SYNC,
        UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS => CL_DEVICE_MAX_NUM_SUB_GROUPS,
        UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => {
            CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        }
        UR_DEVICE_INFO_DEVICE_ID => CL_DEVICE_ID_INTEL,
        UR_DEVICE_INFO_IP_VERSION => CL_DEVICE_IP_VERSION_INTEL,
        UR_DEVICE_INFO_GPU_EU_SLICES => CL_DEVICE_NUM_SLICES_INTEL,
        UR_DEVICE_INFO_GPU_SUBSLICES_PER_SLICE => CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL,
        UR_DEVICE_INFO_GPU_EU_COUNT_PER_SUBSLICE => CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL,
        UR_DEVICE_INFO_GPU_HW_THREADS_PER_EU => CL_DEVICE_NUM_THREADS_PER_EU_INTEL,
        UR_DEVICE_INFO_MAX_REGISTERS_PER_WORK_GROUP => CL_DEVICE_REGISTERS_PER_BLOCK_NV,
        _ => return None,
    })
}

fn has_luid(device: &Device) -> Result<bool> {
    Ok(device.offers("cl_khr_device_uuid") && device.id.get::<cl_bool>(CL_DEVICE_LUID_VALID_KHR)? != 0)
}

fn floating_point(bits: cl_device_fp_config) -> Info {
    let pairs = [
        (CL_FP_DENORM, UR_DEVICE_FP_CAPABILITY_FLAG_DENORM),
        (CL_FP_INF_NAN, UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN),
        (CL_FP_ROUND_TO_NEAREST, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST),
        (CL_FP_ROUND_TO_ZERO, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO),
        (CL_FP_ROUND_TO_INF, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF),
        (CL_FP_FMA, UR_DEVICE_FP_CAPABILITY_FLAG_FMA),
        (CL_FP_SOFT_FLOAT, UR_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT),
        (CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, UR_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT),
    ];
    flags(bits, &pairs).into()
}

/// What atomic operations or fences can do. Before 3.0 there is no query, and the version settles it.
fn atomics(device: &Device, fences: bool) -> Result<cl_device_atomic_capabilities> {
    let least = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
    match device.version.0 {
        3.. if fences => device.id.get(CL_DEVICE_ATOMIC_FENCE_CAPABILITIES),
        3.. => device.id.get(CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES),
        2 => Ok(!0),
        _ if fences => Ok(least | CL_DEVICE_ATOMIC_ORDER_ACQ_REL),
        _ => Ok(least),
    }
}

fn orders(bits: cl_device_atomic_capabilities) -> Info {
    let pairs = [
        (CL_DEVICE_ATOMIC_ORDER_RELAXED, UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED),
        (CL_DEVICE_ATOMIC_ORDER_ACQ_REL, UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE),
        (CL_DEVICE_ATOMIC_ORDER_ACQ_REL, UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE),
        (CL_DEVICE_ATOMIC_ORDER_ACQ_REL, UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL),
        (CL_DEVICE_ATOMIC_ORDER_SEQ_CST, UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST),
    ];
    flags(bits, &pairs).into()
}

fn scopes(bits: cl_device_atomic_capabilities) -> Info {
    // What holds for a work-group holds for any part of one.
    let pairs = [
        (CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP, UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM),
        (CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP, UR_MEMORY_SCOPE_CAPABILITY_FLAG_SUB_GROUP),
        (CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP, UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP),
        (CL_DEVICE_ATOMIC_SCOPE_DEVICE, UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE),
        (CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES, UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM),
    ];
    flags(bits, &pairs).into()
}
