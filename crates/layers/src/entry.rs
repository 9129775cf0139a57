//! What each parameter means, derived from its name and type in the list of entry points.

use std::sync::LazyLock;

use ferrule_abi::*;

use crate::enums::{self, Enum};

macro_rules! signatures {
    ($(fn $name:ident($($($arg:ident: $ty:ty)|+),*) via $via:tt;)*) => {
        /// The entries, each ending in a semicolon. One string needs no relocation, so costs no load time.
        const SIGNATURES: &str =
            concat!($(stringify!($name), $($(",", stringify!($arg), ":", stringify!($ty),)+)* ";",)*);
    };
}

adapter_entries!(signatures);

/// The entries, in table order.
pub static ENTRIES: LazyLock<Vec<Entry>> =
    LazyLock::new(|| SIGNATURES.split_terminator(';').map(Entry::parse).collect());

pub struct Entry {
    pub name: &'static str,
    pub params: Vec<Param>,
}

pub struct Param {
    pub name: &'static str,
    pub role: Role,
    pub may_be_null: bool,
}

#[derive(Clone, Copy)]
pub enum Role {
    Number,
    Bool,
    Enum(&'static Enum),
    /// With the bits that must be clear.
    Flags(u32),
    /// The address of three 64-bit numbers.
    Triple,
    Text,
    /// A driver's handle, which Ferrule knows nothing of.
    Native,
    Pointer,
    /// One size for each of the launch's dimensions.
    Range,
    /// Where the call puts a number of this many bytes.
    NumberOut(usize),
    /// Where the call puts an address.
    PointerOut,
    Handle(&'static Kind),
    /// As many handles as the parameter before says.
    Handles(&'static Kind),
    HandleOut(&'static Kind),
    /// Room for as many handles as the parameter before says. The one after gets their number.
    HandlesOut(&'static Kind),
}

/// A type of handle.
#[derive(Debug, PartialEq, Eq)]
pub struct Kind {
    c_name: &'static str,
    pub noun: &'static str,
    /// The result of a call that is given a bad one.
    pub invalid: ur_result_t,
    /// Whether it dies with the caller's last reference. The others belong to the runtime.
    pub is_counted: bool,
}

macro_rules! kinds {
    ($($kind:ident: $ty:ty, $noun:literal, $invalid:ident, $is_counted:literal;)*) => {
        $(pub const $kind: &Kind =
            &Kind { c_name: stringify!($ty), noun: $noun, invalid: $invalid, is_counted: $is_counted };)*
        const KINDS: &[&Kind] = &[$($kind),*];
    };
}

kinds! {
    ADAPTER: ur_adapter_handle_t, "adapter", UR_RESULT_ERROR_INVALID_ARGUMENT, false;
    PLATFORM: ur_platform_handle_t, "platform", UR_RESULT_ERROR_INVALID_PLATFORM, false;
    DEVICE: ur_device_handle_t, "device", UR_RESULT_ERROR_INVALID_DEVICE, false;
    CONTEXT: ur_context_handle_t, "context", UR_RESULT_ERROR_INVALID_CONTEXT, true;
    QUEUE: ur_queue_handle_t, "queue", UR_RESULT_ERROR_INVALID_QUEUE, true;
    EVENT: ur_event_handle_t, "event", UR_RESULT_ERROR_INVALID_EVENT, true;
    PROGRAM: ur_program_handle_t, "program", UR_RESULT_ERROR_INVALID_PROGRAM, true;
    KERNEL: ur_kernel_handle_t, "kernel", UR_RESULT_ERROR_INVALID_KERNEL, true;
    SAMPLER: ur_sampler_handle_t, "sampler", UR_RESULT_ERROR_INVALID_SAMPLER, true;
    MEMORY: ur_mem_handle_t, "memory object", UR_RESULT_ERROR_INVALID_MEM_OBJECT, true;
    PHYSICAL: ur_physical_mem_handle_t, "physical memory object", UR_RESULT_ERROR_INVALID_MEM_OBJECT, true;
    POOL: ur_usm_pool_handle_t, "USM pool", UR_RESULT_ERROR_INVALID_ARGUMENT, true;
    EXTERNAL: ur_exp_external_mem_handle_t, "external memory object", UR_RESULT_ERROR_INVALID_ARGUMENT, true;
    SEMAPHORE: ur_exp_external_semaphore_handle_t, "semaphore", UR_RESULT_ERROR_INVALID_ARGUMENT, true;
    COMMAND_BUFFER: ur_exp_command_buffer_handle_t, "command buffer",
        UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_EXP, true;
    COMMAND: ur_exp_command_buffer_command_handle_t, "command",
        UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP, false;
}

/// The parameters that may be null in every function.
const NULLABLE: &str = "data hChildCommandBuffer launchPropList pArgs pData pDeviceTimestamp pGlobalVariableSizeRet
    pGlobalWorkOffset pHost pHostTimestamp pNumAdapters pNumDevices pNumDevicesRet pNumPlatforms pOptions
    pPropSizeRet pSyncPoint pSyncPointWaitList pUSMDesc pUserData phCommand phKernelAlternatives phMemList pool";

fn may_be_null(function: &str, param: &str) -> bool {
    let is = |functions: &[&str]| functions.contains(&function);
    match param {
        "hArgValue" => is(&["urKernelSetArgMemObj"]),
        "hDevice" => {
            is(&["urMemGetNativeHandle", "urVirtualMemGranularityGetInfo", "urQueueCreateWithNativeHandle"])
        }
        "hProgram" => is(&["urKernelCreateWithNativeHandle"]),
        "pArgValue" => is(&["urKernelSetArgPointer"]),
        "pDesc" => is(&["urQueueGetNativeHandle"]),
        "pLocalWorkSize" => !is(&["urKernelSuggestMaxCooperativeGroupCount"]),
        "pPool" => function.starts_with("urEnqueue"),
        "pProperties" => !is(&["urDevicePartition"]),
        "pPropValue" => !is(&["urKernelSetExecInfo", "urUSMPoolSetInfoExp"]),
        "pStart" => is(&["urVirtualMemReserve"]),
        "phDevices" => is(&["urContextCreateWithNativeHandle"]),
        "phEvent" => !is(&["urEventCreateWithNativeHandle", "urEnqueueTimestampRecordingExp"]),
        "phEventWaitList" => !is(&["urEventWait"]),
        _ => NULLABLE.split_whitespace().any(|name| name == param),
    }
}

impl Entry {
    fn parse(signature: &'static str) -> Self {
        let name = signature.split(',').next().unwrap_or_default();
        let declared: Vec<_> = signature.split(',').filter_map(|param| param.split_once(':')).collect();
        let params = declared.iter().enumerate().map(|(index, &(param, ty))| {
            let follows_count = index > 0 && declared[index - 1].1 == "u32";
            let precedes_count = declared.get(index + 1).is_some_and(|(next, _)| next.starts_with("pNum"));
            let role = match Role::of(param, ty) {
                Role::HandleOut(kind) if precedes_count => Role::HandlesOut(kind),
                Role::HandleOut(kind) if follows_count => Role::Handles(kind),
                role => role,
            };
            Param {
                name: param,
                role,
                may_be_null: matches!(role, Role::HandlesOut(_)) || may_be_null(name, param),
            }
        });
        Self { name, params: params.collect() }
    }

    /// The place of the first of `names` that is a parameter.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|&name| self.params.iter().position(|param| param.name == name))
    }
}

impl Role {
    fn of(name: &str, ty: &str) -> Self {
        let kind = |ty: &str| KINDS.iter().copied().find(|kind| kind.c_name == ty);
        // The compiler is free in how it spaces the text of a type.
        let ty = &ty.split_whitespace().collect::<String>()[..];
        if let Some(pointee) = ty.strip_prefix("*const").or_else(|| ty.strip_prefix("*mut")) {
            return match pointee {
                "c_char" => Self::Text,
                "usize" if name.contains("Work") => Self::Range,
                "u32" => Self::NumberOut(4),
                "u64" | "usize" if name != "pLengths" => Self::NumberOut(8),
                "*mutc_void" | "ur_native_handle_t" => Self::PointerOut,
                _ => kind(pointee).map_or(Self::Pointer, Self::HandleOut),
            };
        }
        match ty {
            "u32" | "u64" | "usize" => Self::Number,
            "bool" => Self::Bool,
            "ur_rect_offset_t" | "ur_rect_region_t" => Self::Triple,
            _ if ty.ends_with("native_handle_t") => Self::Native,
            // What is left over is a callback.
            _ => (kind(ty).map(Self::Handle))
                .or_else(|| enums::named(ty).map(Self::Enum))
                .or_else(|| enums::flags_mask(ty).map(Self::Flags))
                .unwrap_or(Self::Pointer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::MAX_PARAMS;

    /// A new entry whose type the layers do not know would pass for a pointer that must not be null.
    #[test]
    fn every_parameter_is_understood() {
        assert_eq!(ENTRIES.len(), size_of::<crate::Table>() / size_of::<usize>() - 1);
        for (entry, signature) in ENTRIES.iter().zip(SIGNATURES.split_terminator(';')) {
            assert!(entry.params.len() <= MAX_PARAMS, "{}", entry.name);
            for (param, declared) in entry.params.iter().zip(signature.split(',').skip(1)) {
                let is_pointer = declared.contains('*') || param.name.starts_with("pfn");
                assert!(is_pointer || !matches!(param.role, Role::Pointer), "{}: {declared}", entry.name);
                let is_written = matches!(param.role, Role::HandleOut(_) | Role::NumberOut(_));
                assert!(!is_written || declared.contains("mut"), "{}: {declared}", entry.name);
            }
        }
    }
}
