//! The drivers' result codes, which CUDA and HIP number alike.

use std::ffi::{CStr, c_char};
use std::fmt;

use ferrule_kit::Error;
use ferrule_kit::abi::*;

use super::{Api, output};

pub mod code {
    /// Ours: the driver lacks the function.
    pub const MISSING: i32 = -1;
    pub const INVALID_VALUE: i32 = 1;
    pub const OUT_OF_MEMORY: i32 = 2;
    pub const NOT_INITIALIZED: i32 = 3;
    pub const DEINITIALIZED: i32 = 4;
    pub const DEVICE_UNAVAILABLE: i32 = 46;
    pub const NO_DEVICE: i32 = 100;
    pub const INVALID_DEVICE: i32 = 101;
    pub const INVALID_IMAGE: i32 = 200;
    pub const INVALID_CONTEXT: i32 = 201;
    pub const NO_BINARY_FOR_GPU: i32 = 209;
    pub const ECC_UNCORRECTABLE: i32 = 214;
    pub const PEER_ACCESS_UNSUPPORTED: i32 = 217;
    pub const INVALID_PTX: i32 = 218;
    pub const UNSUPPORTED_PTX_VERSION: i32 = 222;
    pub const INVALID_SOURCE: i32 = 300;
    pub const INVALID_HANDLE: i32 = 400;
    pub const NOT_FOUND: i32 = 500;
    pub const NOT_READY: i32 = 600;
    pub const ILLEGAL_ADDRESS: i32 = 700;
    pub const LAUNCH_OUT_OF_RESOURCES: i32 = 701;
    pub const LAUNCH_TIMEOUT: i32 = 702;
    pub const PEER_ACCESS_ALREADY_ENABLED: i32 = 704;
    pub const PEER_ACCESS_NOT_ENABLED: i32 = 705;
    pub const ASSERT: i32 = 710;
    pub const HARDWARE_STACK_ERROR: i32 = 714;
    pub const LAUNCH_FAILED: i32 = 719;
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: i32 = 720;
    pub const NOT_SUPPORTED: i32 = 801;
    pub const INVALID_CLUSTER_SIZE: i32 = 912;
}

/// A driver call that did not succeed. It costs nothing until it becomes an [`Error`].
#[derive(Clone, Copy)]
pub struct Failure {
    pub(super) api: &'static Api,
    pub(super) function: &'static str,
    pub code: i32,
}

impl Failure {
    /// Whether a kernel has faulted, after which the driver fails every call on that device.
    pub fn is_fault(self) -> bool {
        use code::*;
        matches!(
            self.code,
            ILLEGAL_ADDRESS | LAUNCH_TIMEOUT | ASSERT | ECC_UNCORRECTABLE | HARDWARE_STACK_ERROR
                ..=LAUNCH_FAILED
        )
    }

    fn result(self) -> ur_result_t {
        use code::*;
        match self.code {
            _ if self.is_fault() => UR_RESULT_ERROR_DEVICE_LOST,
            MISSING | NOT_SUPPORTED | PEER_ACCESS_UNSUPPORTED => UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            INVALID_VALUE | INVALID_HANDLE | NOT_FOUND => UR_RESULT_ERROR_INVALID_VALUE,
            OUT_OF_MEMORY => UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            NOT_INITIALIZED | DEINITIALIZED => UR_RESULT_ERROR_UNINITIALIZED,
            DEVICE_UNAVAILABLE => UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE,
            NO_DEVICE => UR_RESULT_ERROR_DEVICE_NOT_FOUND,
            INVALID_DEVICE => UR_RESULT_ERROR_INVALID_DEVICE,
            INVALID_CONTEXT => UR_RESULT_ERROR_INVALID_CONTEXT,
            INVALID_IMAGE | NO_BINARY_FOR_GPU | INVALID_SOURCE => UR_RESULT_ERROR_INVALID_BINARY,
            INVALID_PTX | UNSUPPORTED_PTX_VERSION => UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE,
            LAUNCH_OUT_OF_RESOURCES | COOPERATIVE_LAUNCH_TOO_LARGE => UR_RESULT_ERROR_OUT_OF_RESOURCES,
            INVALID_CLUSTER_SIZE => UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
            PEER_ACCESS_ALREADY_ENABLED | PEER_ACCESS_NOT_ENABLED => UR_RESULT_ERROR_INVALID_OPERATION,
            _ => UR_RESULT_ERROR_ADAPTER_SPECIFIC,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { api, function, code } = *self;
        if code == code::MISSING {
            return write!(f, "the driver lacks {function}; a newer one is needed for this");
        }
        // SAFETY: both calls write one pointer, to a string that the driver keeps.
        let words = unsafe {
            let text = |pointer: *const c_char| (!pointer.is_null()).then(|| CStr::from_ptr(pointer));
            let name = output(|name| api.error_name(code, name)).ok().and_then(text);
            name.zip(output(|words| api.error_text(code, words)).ok().and_then(text))
        };
        match words {
            Some((name, text)) => {
                write!(f, "{function}: {} ({})", text.to_string_lossy(), name.to_string_lossy())?
            }
            None => write!(f, "{function}: error {code}")?,
        }
        if self.is_fault() {
            f.write_str("; a kernel has faulted, and this process cannot use the device again")?;
        }
        Ok(())
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(failure: Failure) -> Self {
        Self::driver(failure.result(), failure.code, failure)
    }
}
