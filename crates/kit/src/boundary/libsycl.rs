//! The result codes that libsycl gets in place of the specified ones.
//!
//! libsycl does not show an adapter's message. It guesses a cause from the code, and some guesses do harm.
//! This is what it does after a launch, in oneAPI 2025.3 to 2026.2:
//!
//! | Code | libsycl |
//! |---|---|
//! | `INVALID_WORK_GROUP_SIZE` | Checks the limits that it knows, else blames non-uniform groups; `errc::nd_range` |
//! | `INVALID_VALUE` | Divides by the group size, even if that is 0, to check the group count; `errc::nd_range` |
//! | `INVALID_WORK_ITEM_SIZE` | Checks the group's sides, and else carries on as if the kernel had run |
//! | `OUT_OF_RESOURCES` | On CUDA, checks the registers and throws `errc::nd_range`; else `errc::runtime` |
//! | `MEM_OBJECT_ALLOCATION_FAILURE` | `errc::memory_allocation` |
//! | `ADAPTER_SPECIFIC` | `errc::runtime`, with the code and the message of `urAdapterGetLastError` |
//!
//! After other calls the `errc` depends on the call alone, and `ADAPTER_SPECIFIC` adds the message there too.
//! A failed build shows its log, and a failed USM allocation gives a null pointer.

use std::cell::Cell;

use ferrule_abi::*;
use ferrule_support::library::has_libsycl;

use crate::Error;
use crate::error::RangeFault;

/// The entry points whose failure libsycl turns into an exception.
const THROWING: [&str; 19] = [
    "urEnqueue",
    "ferruleEnqueue",
    "urCommandBuffer",
    "urBindlessImages",
    "urContextCreate",
    "urDevicePartition",
    "urEventCreate",
    "urEventWait",
    "urKernelCreate",
    "urKernelSetArg",
    "urMemBuffer",
    "urMemImageCreate",
    "urPhysicalMemCreate",
    "urProgramCreate",
    "urQueueCreate",
    "urQueueFinish",
    "urSamplerCreate",
    "urUSMFree",
    "urVirtualMem",
];

thread_local! {
    static REFUSED_GROUP_LIMITS: Cell<Option<[usize; 3]>> = const { Cell::new(None) };
}

/// How a failure is put to libsycl.
pub struct Report {
    pub code: ur_result_t,
    /// Whether the exception will say less than the message, which must then be printed.
    pub is_vague: bool,
}

/// Gives `None` for any other caller, and where libsycl is best served by the specified code.
pub fn report(entry: &str, error: &Error) -> Option<Report> {
    if entry.contains("KernelLaunch") && !entry.contains("Update") {
        return has_libsycl().then(|| report_launch(error));
    }
    let is_acted_on = match error.code() {
        UR_RESULT_ERROR_UNSUPPORTED_FEATURE
        | UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION
        | UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES
        | UR_RESULT_ERROR_MISALIGNED_SUB_BUFFER_OFFSET
        | UR_RESULT_ERROR_INVALID_KERNEL_NAME
        | UR_RESULT_ERROR_IN_EVENT_LIST_EXEC_STATUS
        | UR_RESULT_ERROR_UNKNOWN => true,
        // It empties its caches and tries again.
        _ => error.is_out_of_memory() && (entry.starts_with("urProgram") || entry.starts_with("urKernel")),
    };
    let is_thrown = THROWING.iter().any(|start| entry.starts_with(start)) && !entry.contains("Info");
    // The scheduler keeps only the code of a command that is not a launch.
    let is_scheduled = ["urEnqueue", "urCommandBuffer", "urMem"].iter().any(|start| entry.starts_with(start));
    let report = in_our_words(error);
    (is_thrown && !is_acted_on && has_libsycl())
        .then_some(Report { is_vague: report.is_vague || is_scheduled, ..report })
}

fn report_launch(error: &Error) -> Report {
    let vague = |code| Report { code, is_vague: true };
    match (error.range_fault(), error.code()) {
        (Some(RangeFault::Registers), _) => vague(UR_RESULT_ERROR_OUT_OF_RESOURCES),
        (Some(RangeFault::GroupSize), _) => vague(UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE),
        (Some(RangeFault::GroupCount(limits)), _) => {
            REFUSED_GROUP_LIMITS.set(Some(limits));
            vague(UR_RESULT_ERROR_INVALID_VALUE)
        }
        (Some(RangeFault::NoGroupSize), _) => in_our_words(error),
        (
            None,
            code @ (UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE
            | UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT
            | UR_RESULT_ERROR_INVALID_IMAGE_SIZE
            | UR_RESULT_ERROR_MISALIGNED_SUB_BUFFER_OFFSET),
        ) => Report { code, is_vague: error.driver_code() != 0 },
        (
            None,
            UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
            | UR_RESULT_ERROR_OUT_OF_HOST_MEMORY
            | UR_RESULT_ERROR_MEM_OBJECT_ALLOCATION_FAILURE,
        ) => vague(UR_RESULT_ERROR_MEM_OBJECT_ALLOCATION_FAILURE),
        (None, _) => in_our_words(error),
    }
}

/// A lost device may first show in a destructor, where libsycl drops the exception.
fn in_our_words(error: &Error) -> Report {
    Report { code: UR_RESULT_ERROR_ADAPTER_SPECIFIC, is_vague: error.code() == UR_RESULT_ERROR_DEVICE_LOST }
}

/// The limits that this thread's last launch broke. libsycl asks for the device's at once, to word its exception.
pub fn take_refused_group_limits() -> Option<[usize; 3]> {
    REFUSED_GROUP_LIMITS.take()
}
