//! The faults that one argument shows by itself. The adapter finds those that need more knowledge.

use ferrule_abi::*;

use super::fault::Fault;
use crate::call::Call;
use crate::entry::Role;

pub fn check(call: &Call) -> Result<(), Fault> {
    let faults = call.params().filter_map(|(index, param)| {
        let (name, word) = (param.name, call.word(index));
        let (code, reason) = match param.role {
            Role::Enum(known) if !(known.has)(word as u32) => (
                UR_RESULT_ERROR_INVALID_ENUMERATION,
                format!("{name} is {word:#x}, which is no {}", known.c_name),
            ),
            Role::Flags(mask) if word as u32 & mask != 0 => (
                UR_RESULT_ERROR_INVALID_ENUMERATION,
                format!("{name} has unknown bits {:#x}", word as u32 & mask),
            ),
            Role::Number | Role::Bool | Role::Enum(_) | Role::Flags(_) | Role::Native => return None,
            _ if word != 0 || param.may_be_null => return None,
            Role::Handle(_) => (UR_RESULT_ERROR_INVALID_NULL_HANDLE, format!("{name} is null")),
            _ => (UR_RESULT_ERROR_INVALID_NULL_POINTER, format!("{name} is null")),
        };
        Some(Fault { code, reason })
    });
    // With several faults, the result is the first in the specification's order.
    faults.min_by_key(|fault| fault.code as u32).map_or(Ok(()), Err)
}
