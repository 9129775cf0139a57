//! Result codes. CUDA and HIP give these the same numbers.

use std::ffi::CStr;

use super::vendor::Vendor;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Error(pub i32);

pub type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! errors {
    ($($name:ident = $code:literal, $hip:literal, $text:literal;)*) => {
        impl Error {
            $(pub const $name: Self = Self($code);)*

            pub fn name(self, vendor: Vendor) -> Result<&'static CStr> {
                let (cuda, hip) = match self.0 {
                    0 => ("CUDA_SUCCESS\0", c"hipSuccess"),
                    $($code => (concat!("CUDA_ERROR_", stringify!($name), "\0"), $hip),)*
                    _ => return Err(Self::INVALID_VALUE),
                };
                Ok(if vendor == Vendor::Amd { hip } else { CStr::from_bytes_with_nul(cuda.as_bytes()).expect("it ends in NUL") })
            }

            pub fn text(self) -> Result<&'static CStr> {
                match self.0 {
                    0 => Ok(c"no error"),
                    $($code => Ok($text),)*
                    _ => Err(Self::INVALID_VALUE),
                }
            }
        }
    };
}

errors! {
    INVALID_VALUE = 1, c"hipErrorInvalidValue", c"invalid argument";
    OUT_OF_MEMORY = 2, c"hipErrorOutOfMemory", c"out of memory";
    NOT_INITIALIZED = 3, c"hipErrorNotInitialized", c"initialization error";
    DEINITIALIZED = 4, c"hipErrorDeinitialized", c"driver shutting down";
    INVALID_CONFIGURATION = 9, c"hipErrorInvalidConfiguration", c"invalid configuration argument";
    NO_DEVICE = 100, c"hipErrorNoDevice", c"no device is detected";
    INVALID_DEVICE = 101, c"hipErrorInvalidDevice", c"invalid device ordinal";
    INVALID_IMAGE = 200, c"hipErrorInvalidImage", c"device kernel image is invalid";
    INVALID_CONTEXT = 201, c"hipErrorInvalidContext", c"invalid device context";
    NO_BINARY_FOR_GPU = 209, c"hipErrorNoBinaryForGpu", c"no kernel image is available for execution on the device";
    PEER_ACCESS_UNSUPPORTED = 217, c"hipErrorPeerAccessUnsupported", c"peer access is not supported between these two devices";
    INVALID_PTX = 218, c"hipErrorInvalidKernelFile", c"a JIT compilation failed";
    INVALID_HANDLE = 400, c"hipErrorInvalidHandle", c"invalid resource handle";
    ILLEGAL_STATE = 401, c"hipErrorIllegalState", c"the operation cannot be performed in the present state";
    NOT_FOUND = 500, c"hipErrorNotFound", c"named symbol not found";
    NOT_READY = 600, c"hipErrorNotReady", c"device not ready";
    ILLEGAL_ADDRESS = 700, c"hipErrorIllegalAddress", c"an illegal memory access was encountered";
    LAUNCH_OUT_OF_RESOURCES = 701, c"hipErrorLaunchOutOfResources", c"too many resources requested for launch";
    PEER_ACCESS_ALREADY_ENABLED = 704, c"hipErrorPeerAccessAlreadyEnabled", c"peer access is already enabled";
    PEER_ACCESS_NOT_ENABLED = 705, c"hipErrorPeerAccessNotEnabled", c"peer access has not been enabled";
    CONTEXT_IS_DESTROYED = 709, c"hipErrorContextIsDestroyed", c"context is destroyed";
    ASSERT = 710, c"hipErrorAssert", c"device-side assert triggered";
    HOST_MEMORY_ALREADY_REGISTERED = 712, c"hipErrorHostMemoryAlreadyRegistered", c"part or all of the requested memory range is already mapped";
    HOST_MEMORY_NOT_REGISTERED = 713, c"hipErrorHostMemoryNotRegistered", c"pointer does not correspond to a registered memory region";
    LAUNCH_FAILED = 719, c"hipErrorLaunchFailure", c"unspecified launch failure";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, c"hipErrorCooperativeLaunchTooLarge", c"too many blocks in cooperative launch";
    NOT_PERMITTED = 800, c"hipErrorNotPermitted", c"operation not permitted";
    NOT_SUPPORTED = 801, c"hipErrorNotSupported", c"operation not supported";
    SYSTEM_DRIVER_MISMATCH = 803, c"hipErrorUnknown", c"system has unsupported display driver / cuda driver combination";
    STREAM_CAPTURE_UNSUPPORTED = 900, c"hipErrorStreamCaptureUnsupported", c"operation not permitted when stream is capturing";
    INVALID_CLUSTER_SIZE = 912, c"hipErrorUnknown", c"a kernel launch error has occurred due to cluster misconfiguration";
    INVALID_RESOURCE_TYPE = 914, c"hipErrorUnknown", c"one or more resources passed in are not valid resource types";
    INVALID_RESOURCE_CONFIGURATION = 915, c"hipErrorUnknown", c"one or more resources are insufficient or non-applicable";
    UNKNOWN = 999, c"hipErrorUnknown", c"unknown error";
}

impl Error {
    pub fn unless(self, holds: bool) -> Result {
        if holds { Ok(()) } else { Err(self) }
    }

    /// A result as an export returns it.
    pub fn code(result: Result) -> i32 {
        if let Some(error) = result.err().filter(|error| *error != Self::NOT_READY) {
            LAST.set(error.0);
        }
        result.map_or_else(|error| error.0, |()| 0)
    }

    /// This thread's last failure, which stays until it is taken, as in HIP 7.
    pub fn take_last() -> i32 {
        LAST.take()
    }
}

thread_local! {
    static LAST: std::cell::Cell<i32> = const { std::cell::Cell::new(0) };
}
