//! Rules of the specification that adapters need not insist on.
//!
//! libsycl breaks some of them, harmlessly and through no fault of its user, so they are not applied
//! in a process that has it.

use ferrule_abi::*;

use super::fault::Fault;
use super::usm::UsmRecords;
use crate::call::Call;

/// The arrays that must be null when the count before them is 0.
const ARRAYS: [(&str, ur_result_t); 3] = [
    ("phEventWaitList", UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST),
    ("pSyncPointWaitList", UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP),
    ("phKernelAlternatives", UR_RESULT_ERROR_INVALID_VALUE),
];

/// The queries that the specification lets give a size with no place for the value.
const MAY_SIZE_A_NULL_VALUE: &str = "urEventGetProfilingInfo urKernelGetGroupInfo urKernelGetSubGroupInfo
    urPhysicalMemGetInfo urProgramGetBuildInfo urUSMGetMemAllocInfo urVirtualMemGetInfo";

pub fn check(call: &Call, allocations: &UsmRecords) -> Result<(), Fault> {
    let function = call.entry.name;
    let refuse = |code, reason: &str| Err(Fault { code, reason: reason.to_owned() });

    for (array, code) in ARRAYS {
        let index = call.entry.find(&[array]).filter(|_| function != "urEventWait");
        if index.is_some_and(|index| call.word(index) != 0 && call.word(index - 1) == 0) {
            return refuse(code, &format!("{array} is not null, but its count is 0"));
        }
    }
    if let (Some(0), Some(1..)) = (call.named(&["pPropValue"]), call.named(&["propSize"]))
        && !MAY_SIZE_A_NULL_VALUE.split_whitespace().any(|name| name == function)
    {
        return refuse(UR_RESULT_ERROR_INVALID_NULL_POINTER, "pPropValue is null, but propSize is not 0");
    }
    if function.ends_with("2D") {
        let height = call.named(&["height"]).unwrap_or(0);
        for (pointer, pitch) in [("pMem", "pitch"), ("pDst", "dstPitch"), ("pSrc", "srcPitch")] {
            let allocation = call.named(&[pointer]).and_then(|address| allocations.locate(address));
            if let (Some((_, bytes)), Some(row)) = (allocation, call.named(&[pitch]))
                && row.saturating_mul(height) > bytes
            {
                let reason = format!("{pointer} has {bytes} bytes, fewer than {pitch} times height");
                return refuse(UR_RESULT_ERROR_INVALID_SIZE, &reason);
            }
        }
    }

    // SAFETY: each parameter's type.
    unsafe {
        if let (Some(index), "urMemImageCreate") = (call.entry.find(&["pImageDesc"]), function)
            && let [image] = call.items::<ur_image_desc_t>(index, 1)
            && image.stype != UR_STRUCTURE_TYPE_IMAGE_DESC
        {
            return refuse(UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR, "pImageDesc has the wrong stype");
        }
        if let (Some(index), "urProgramCreateWithIL" | "urProgramCreateWithBinary") =
            (call.entry.find(&["pProperties"]), function)
            && let [properties] = call.items::<ur_program_properties_t>(index, 1)
            && properties.count == 0
            && !properties.pMetadatas.is_null()
        {
            return refuse(UR_RESULT_ERROR_INVALID_SIZE, "pProperties has metadata, but a count of 0");
        }
    }
    Ok(())
}
