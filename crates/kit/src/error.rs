//! A result code together with its cause in words.

use std::fmt;

use ferrule_abi::*;
use ferrule_support::exception::Exception;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a call failed. Boxed, so that success fits in a register.
#[derive(Clone, Debug)]
pub struct Error(Box<Cause>);

#[derive(Clone, Debug)]
struct Cause {
    code: ur_result_t,
    message: String,
    driver_code: i32,
    range_fault: Option<RangeFault>,
}

/// What is wrong with a launch's range, where the specified code alone would mislead libsycl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RangeFault {
    /// The work-group needs more registers than the device has.
    Registers,
    /// The work-group has more items than the kernel can have.
    GroupSize,
    /// There are more work-groups of the caller's size than these limits.
    GroupCount([usize; 3]),
    /// The caller gave no group size, and none fits.
    NoGroupSize,
}

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new(code: ur_result_t, message: impl fmt::Display) -> Self {
        Self::driver(code, 0, message)
    }

    /// A failure that the driver reported as `driver_code`.
    #[cold]
    #[inline(never)]
    pub fn driver(code: ur_result_t, driver_code: i32, message: impl fmt::Display) -> Self {
        Self(Box::new(Cause { code, message: message.to_string(), driver_code, range_fault: None }))
    }

    /// The device cannot do `what`.
    #[cold]
    #[inline(never)]
    pub fn unsupported(what: &str) -> Self {
        Self::new(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, format_args!("this device does not support {what}"))
    }

    /// The same cause under another code, for a caller that knows better what failed.
    pub fn with_code(mut self, code: ur_result_t) -> Self {
        self.0.code = code;
        self
    }

    /// A native command's exception. Ferrule's loader catches that first, but Intel's would swallow it.
    pub(crate) fn thrown(exception: Exception) -> Self {
        Self::new(
            UR_RESULT_ERROR_INVALID_OPERATION,
            format_args!("a native command threw: {}", exception.describe()),
        )
    }

    pub(crate) fn with_range_fault(mut self, fault: Option<RangeFault>) -> Self {
        self.0.range_fault = fault;
        self
    }

    pub(crate) fn range_fault(&self) -> Option<RangeFault> {
        self.0.range_fault
    }

    pub fn code(&self) -> ur_result_t {
        self.0.code
    }

    pub fn driver_code(&self) -> i32 {
        self.0.driver_code
    }

    pub fn is_out_of_memory(&self) -> bool {
        matches!(
            self.code(),
            UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
                | UR_RESULT_ERROR_OUT_OF_HOST_MEMORY
                | UR_RESULT_ERROR_OUT_OF_RESOURCES
                | UR_RESULT_ERROR_MEM_OBJECT_ALLOCATION_FAILURE
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] with a code and a formatted message.
#[macro_export]
macro_rules! error {
    ($code:expr, $($message:tt)+) => {
        $crate::Error::new($code, format_args!($($message)+))
    };
}

/// Returns an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::bail!($($error)+);
        }
    };
}
