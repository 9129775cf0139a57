//! The drivers' result codes, which CUDA and HIP number alike.

use std::ffi::{CStr, c_char};
use std::fmt;

use ferrule_kit::Error;
use ferrule_kit::abi::*;

pub mod code {
    /// Ours: the driver lacks the function.
    pub const MISSING: i32 = -1;
    /// A capture met a call that it cannot hold, perhaps on another thread.
    pub const CAPTURE: std::ops::RangeInclusive<i32> = 900..=908;

    constants! {
        INVALID_VALUE: i32 = 1, CUDA_ERROR_INVALID_VALUE;
        OUT_OF_MEMORY: i32 = 2, CUDA_ERROR_OUT_OF_MEMORY;
        NOT_INITIALIZED: i32 = 3, CUDA_ERROR_NOT_INITIALIZED;
        DEINITIALIZED: i32 = 4, CUDA_ERROR_DEINITIALIZED;
        DEVICE_UNAVAILABLE: i32 = 46, CUDA_ERROR_DEVICE_UNAVAILABLE;
        NO_DEVICE: i32 = 100, CUDA_ERROR_NO_DEVICE;
        INVALID_DEVICE: i32 = 101, CUDA_ERROR_INVALID_DEVICE;
        INVALID_IMAGE: i32 = 200, CUDA_ERROR_INVALID_IMAGE;
        INVALID_CONTEXT: i32 = 201, CUDA_ERROR_INVALID_CONTEXT;
        NO_BINARY_FOR_GPU: i32 = 209, CUDA_ERROR_NO_BINARY_FOR_GPU;
        ECC_UNCORRECTABLE: i32 = 214, CUDA_ERROR_ECC_UNCORRECTABLE;
        PEER_ACCESS_UNSUPPORTED: i32 = 217, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
        INVALID_PTX: i32 = 218, CUDA_ERROR_INVALID_PTX;
        UNSUPPORTED_PTX_VERSION: i32 = 222, CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
        INVALID_SOURCE: i32 = 300, CUDA_ERROR_INVALID_SOURCE;
        INVALID_HANDLE: i32 = 400, CUDA_ERROR_INVALID_HANDLE;
        NOT_FOUND: i32 = 500, CUDA_ERROR_NOT_FOUND;
        NOT_READY: i32 = 600, CUDA_ERROR_NOT_READY;
        ILLEGAL_ADDRESS: i32 = 700, CUDA_ERROR_ILLEGAL_ADDRESS;
        LAUNCH_OUT_OF_RESOURCES: i32 = 701, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
        LAUNCH_TIMEOUT: i32 = 702, CUDA_ERROR_LAUNCH_TIMEOUT;
        PEER_ACCESS_ALREADY_ENABLED: i32 = 704, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
        PEER_ACCESS_NOT_ENABLED: i32 = 705, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
        ASSERT: i32 = 710, CUDA_ERROR_ASSERT;
        ALREADY_REGISTERED: i32 = 712, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
        HARDWARE_STACK_ERROR: i32 = 714, CUDA_ERROR_HARDWARE_STACK_ERROR;
        LAUNCH_FAILED: i32 = 719, CUDA_ERROR_LAUNCH_FAILED;
        COOPERATIVE_LAUNCH_TOO_LARGE: i32 = 720, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
        NOT_SUPPORTED: i32 = 801, CUDA_ERROR_NOT_SUPPORTED;
        INVALID_CLUSTER_SIZE: i32 = 912, CUDA_ERROR_INVALID_CLUSTER_SIZE;
    }
}

pub type DriverResult<T = ()> = Result<T, Failure>;

type Lookup = unsafe extern "C" fn(code: i32, words: *mut *const c_char) -> i32;

/// The driver's functions that name and explain a code.
pub(super) struct Wording {
    pub name: Option<Lookup>,
    pub text: Option<Lookup>,
}

impl Wording {
    pub const NONE: Self = Self { name: None, text: None };

    fn of(&self, code: i32) -> Option<(&'static CStr, &'static CStr)> {
        let look_up = |lookup: Option<Lookup>| {
            let mut words = std::ptr::null();
            // SAFETY: the call writes one pointer, to a string that the driver keeps.
            unsafe { (lookup?(code, &mut words) == 0 && !words.is_null()).then(|| CStr::from_ptr(words)) }
        };
        look_up(self.name).zip(look_up(self.text))
    }
}

/// A driver call that did not succeed. It costs nothing until it becomes an [`Error`].
#[derive(Clone, Copy)]
pub struct Failure {
    pub(super) wording: &'static Wording,
    pub(super) function: &'static str,
    pub code: i32,
}

impl Failure {
    /// Whether a kernel has faulted, after which the driver fails every call on that device.
    pub fn is_fault(self) -> bool {
        use code::{
            ASSERT, ECC_UNCORRECTABLE, HARDWARE_STACK_ERROR, ILLEGAL_ADDRESS, LAUNCH_FAILED, LAUNCH_TIMEOUT,
        };
        matches!(
            self.code,
            ILLEGAL_ADDRESS | LAUNCH_TIMEOUT | ASSERT | ECC_UNCORRECTABLE | HARDWARE_STACK_ERROR
                ..=LAUNCH_FAILED
        )
    }

    fn result(self) -> ur_result_t {
        use code::{
            ALREADY_REGISTERED, COOPERATIVE_LAUNCH_TOO_LARGE, DEINITIALIZED, DEVICE_UNAVAILABLE,
            INVALID_CLUSTER_SIZE, INVALID_CONTEXT, INVALID_DEVICE, INVALID_HANDLE, INVALID_IMAGE,
            INVALID_PTX, INVALID_SOURCE, INVALID_VALUE, LAUNCH_OUT_OF_RESOURCES, MISSING, NO_BINARY_FOR_GPU,
            NO_DEVICE, NOT_FOUND, NOT_INITIALIZED, NOT_SUPPORTED, OUT_OF_MEMORY, PEER_ACCESS_ALREADY_ENABLED,
            PEER_ACCESS_NOT_ENABLED, PEER_ACCESS_UNSUPPORTED, UNSUPPORTED_PTX_VERSION,
        };
        match self.code {
            _ if self.is_fault() => UR_RESULT_ERROR_DEVICE_LOST,
            MISSING | NOT_SUPPORTED | PEER_ACCESS_UNSUPPORTED => UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            INVALID_VALUE | INVALID_HANDLE | NOT_FOUND | ALREADY_REGISTERED => UR_RESULT_ERROR_INVALID_VALUE,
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
        let Self { wording, function, code } = *self;
        if code == code::MISSING {
            return write!(f, "the driver lacks {function}; a newer one is needed for this");
        }
        if code == code::DEINITIALIZED {
            return write!(f, "{function}: the driver has shut down, as the process is exiting");
        }
        match wording.of(code) {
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
