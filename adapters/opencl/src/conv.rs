//! OpenCL's errors and enums in the runtime's terms.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Access, HostData, ImageFormat};
use ferrule_kit::{Error, Result};
use opencl_sys::*;

/// What NVIDIA's driver answers once a kernel has faulted.
const NV_KERNEL_ILLEGAL_ACCESS: cl_int = -9999;

#[inline]
pub fn check(status: cl_int, function: &str) -> Result {
    if status == CL_SUCCESS { Ok(()) } else { Err(failure(status, function)) }
}

/// The error for `what`, a function or a command that ended with `status`.
#[cold]
pub fn failure(status: cl_int, what: &str) -> Error {
    macro_rules! table {
        ($($($name:ident)|+ => $code:ident,)*) => {
            match status {
                $($($name => (stringify!($name), $code),)+)*
                _ => ("an error of the driver's own", UR_RESULT_ERROR_ADAPTER_SPECIFIC),
            }
        };
    }
    let (name, code) = table! {
        CL_DEVICE_NOT_FOUND => UR_RESULT_ERROR_DEVICE_NOT_FOUND,
        CL_DEVICE_NOT_AVAILABLE | CL_CONTEXT_TERMINATED_KHR => UR_RESULT_ERROR_DEVICE_LOST,
        NV_KERNEL_ILLEGAL_ACCESS => UR_RESULT_ERROR_DEVICE_LOST,
        CL_COMPILER_NOT_AVAILABLE | CL_LINKER_NOT_AVAILABLE => UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE,
        CL_MEM_OBJECT_ALLOCATION_FAILURE => UR_RESULT_ERROR_MEM_OBJECT_ALLOCATION_FAILURE,
        CL_OUT_OF_RESOURCES => UR_RESULT_ERROR_OUT_OF_RESOURCES,
        CL_OUT_OF_HOST_MEMORY => UR_RESULT_ERROR_OUT_OF_HOST_MEMORY,
        CL_PROFILING_INFO_NOT_AVAILABLE => UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE,
        CL_MEM_COPY_OVERLAP => UR_RESULT_ERROR_OVERLAPPING_REGIONS,
        CL_IMAGE_FORMAT_MISMATCH => UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        CL_INVALID_IMAGE_DESCRIPTOR => UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        CL_IMAGE_FORMAT_NOT_SUPPORTED => UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR => UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
        CL_BUILD_PROGRAM_FAILURE | CL_COMPILE_PROGRAM_FAILURE => UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE,
        CL_INVALID_BUILD_OPTIONS | CL_INVALID_COMPILER_OPTIONS => UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE,
        CL_LINK_PROGRAM_FAILURE | CL_INVALID_LINKER_OPTIONS => UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
        CL_MAP_FAILURE => UR_RESULT_ERROR_OUT_OF_RESOURCES,
        CL_MISALIGNED_SUB_BUFFER_OFFSET => UR_RESULT_ERROR_MISALIGNED_SUB_BUFFER_OFFSET,
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => UR_RESULT_ERROR_IN_EVENT_LIST_EXEC_STATUS,
        CL_DEVICE_PARTITION_FAILED => UR_RESULT_ERROR_DEVICE_PARTITION_FAILED,
        CL_INVALID_DEVICE_PARTITION_COUNT => UR_RESULT_ERROR_INVALID_DEVICE_PARTITION_COUNT,
        CL_INVALID_VALUE | CL_INVALID_PROPERTY | CL_INVALID_DEVICE_TYPE => UR_RESULT_ERROR_INVALID_VALUE,
        CL_INVALID_GLOBAL_OFFSET | CL_INVALID_GLOBAL_WORK_SIZE => UR_RESULT_ERROR_INVALID_VALUE,
        CL_INVALID_PLATFORM | CL_PLATFORM_NOT_FOUND_KHR => UR_RESULT_ERROR_INVALID_PLATFORM,
        CL_INVALID_DEVICE => UR_RESULT_ERROR_INVALID_DEVICE,
        CL_INVALID_CONTEXT => UR_RESULT_ERROR_INVALID_CONTEXT,
        CL_INVALID_QUEUE_PROPERTIES => UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES,
        CL_INVALID_COMMAND_QUEUE | CL_INCOMPATIBLE_COMMAND_QUEUE_KHR => UR_RESULT_ERROR_INVALID_QUEUE,
        CL_INVALID_HOST_PTR => UR_RESULT_ERROR_INVALID_HOST_PTR,
        CL_INVALID_MEM_OBJECT => UR_RESULT_ERROR_INVALID_MEM_OBJECT,
        CL_INVALID_IMAGE_SIZE => UR_RESULT_ERROR_INVALID_IMAGE_SIZE,
        CL_INVALID_SAMPLER => UR_RESULT_ERROR_INVALID_SAMPLER,
        CL_INVALID_BINARY => UR_RESULT_ERROR_INVALID_BINARY,
        CL_INVALID_PROGRAM => UR_RESULT_ERROR_INVALID_PROGRAM,
        CL_INVALID_PROGRAM_EXECUTABLE => UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE,
        CL_INVALID_KERNEL_NAME => UR_RESULT_ERROR_INVALID_KERNEL_NAME,
        CL_INVALID_KERNEL | CL_INVALID_KERNEL_DEFINITION => UR_RESULT_ERROR_INVALID_KERNEL,
        CL_INVALID_ARG_INDEX => UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
        CL_INVALID_ARG_VALUE => UR_RESULT_ERROR_INVALID_ARGUMENT,
        CL_INVALID_ARG_SIZE => UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
        CL_INVALID_KERNEL_ARGS => UR_RESULT_ERROR_INVALID_KERNEL_ARGS,
        CL_INVALID_WORK_DIMENSION => UR_RESULT_ERROR_INVALID_WORK_DIMENSION,
        CL_INVALID_WORK_GROUP_SIZE => UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
        CL_INVALID_WORK_ITEM_SIZE => UR_RESULT_ERROR_INVALID_WORK_ITEM_SIZE,
        CL_INVALID_EVENT_WAIT_LIST => UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST,
        CL_INVALID_EVENT => UR_RESULT_ERROR_INVALID_EVENT,
        CL_INVALID_OPERATION => UR_RESULT_ERROR_INVALID_OPERATION,
        CL_INVALID_BUFFER_SIZE => UR_RESULT_ERROR_INVALID_BUFFER_SIZE,
        CL_INVALID_SPEC_ID => UR_RESULT_ERROR_INVALID_SPEC_ID,
        CL_INVALID_COMMAND_BUFFER_KHR => UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_EXP,
    };
    Error::driver(code, status, format_args!("{what} failed with {name} ({status})"))
}

pub fn device_type(bits: cl_device_type) -> ur_device_type_t {
    if bits & CL_DEVICE_TYPE_CPU != 0 {
        UR_DEVICE_TYPE_CPU
    } else if bits & CL_DEVICE_TYPE_GPU != 0 {
        UR_DEVICE_TYPE_GPU
    } else if bits & CL_DEVICE_TYPE_ACCELERATOR != 0 {
        UR_DEVICE_TYPE_FPGA
    } else {
        UR_DEVICE_TYPE_MCA
    }
}

pub fn memory_flags(access: Access, host: HostData) -> cl_mem_flags {
    let access = match access {
        Access::Read => CL_MEM_READ_ONLY,
        Access::Write => CL_MEM_WRITE_ONLY,
        Access::ReadWrite => CL_MEM_READ_WRITE,
    };
    let allocate = if host.allocate { CL_MEM_ALLOC_HOST_PTR } else { 0 };
    match host.address {
        Some(_) if host.keep => access | CL_MEM_USE_HOST_PTR,
        Some(_) => access | allocate | CL_MEM_COPY_HOST_PTR,
        None => access | allocate,
    }
}

pub fn map_flags(access: Access) -> cl_map_flags {
    match access {
        Access::Read => CL_MAP_READ,
        Access::Write => CL_MAP_WRITE_INVALIDATE_REGION,
        Access::ReadWrite => CL_MAP_READ | CL_MAP_WRITE,
    }
}

pub fn image_format(format: ImageFormat) -> cl_image_format {
    let image_channel_order = match format.order {
        UR_IMAGE_CHANNEL_ORDER_ABGR => CL_ABGR,
        UR_IMAGE_CHANNEL_ORDER_A => CL_A,
        UR_IMAGE_CHANNEL_ORDER_R => CL_R,
        UR_IMAGE_CHANNEL_ORDER_RG => CL_RG,
        UR_IMAGE_CHANNEL_ORDER_RA => CL_RA,
        UR_IMAGE_CHANNEL_ORDER_RGB => CL_RGB,
        UR_IMAGE_CHANNEL_ORDER_BGRA => CL_BGRA,
        UR_IMAGE_CHANNEL_ORDER_ARGB => CL_ARGB,
        UR_IMAGE_CHANNEL_ORDER_INTENSITY => CL_INTENSITY,
        UR_IMAGE_CHANNEL_ORDER_LUMINANCE => CL_LUMINANCE,
        UR_IMAGE_CHANNEL_ORDER_RX => CL_Rx,
        UR_IMAGE_CHANNEL_ORDER_RGX => CL_RGx,
        UR_IMAGE_CHANNEL_ORDER_RGBX => CL_RGBx,
        UR_IMAGE_CHANNEL_ORDER_SRGBA => CL_sRGBA,
        _ => CL_RGBA,
    };
    // The two lists of channel types have the same order.
    cl_image_format { image_channel_order, image_channel_data_type: CL_SNORM_INT8 + format.channel as u32 }
}

/// OpenCL's number for an addressing mode. The two lists have the same order, as those of filters do.
pub fn addressing_mode(mode: ur_sampler_addressing_mode_t) -> cl_addressing_mode {
    CL_ADDRESS_NONE + mode as u32
}

pub fn filter_mode(mode: ur_sampler_filter_mode_t) -> cl_filter_mode {
    CL_FILTER_NEAREST + mode as u32
}

/// The member of one of those lists that OpenCL calls `number`, where it calls the first one `first`.
pub fn member<E: CEnum>(number: cl_uint, first: cl_uint) -> Result<E> {
    E::from_number(number.wrapping_sub(first)).ok_or_else(|| {
        ferrule_kit::error!(
            UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION,
            "OpenCL's {number:#x} has no counterpart"
        )
    })
}

/// The runtime's flags for those of OpenCL that are set in `bits`.
pub fn flags<F: CEnum>(bits: cl_bitfield, pairs: &[(cl_bitfield, F)]) -> u32 {
    pairs.iter().filter(|(bit, _)| bits & bit != 0).fold(0, |flags, (_, flag)| flags | flag.number())
}
