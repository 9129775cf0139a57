//! A result code together with its cause in words.

use std::fmt;

use ferrule_abi::*;

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Why a call failed. Boxed, so that success fits in a register.
#[derive(Clone, Debug)]
pub struct Error(Box<Cause>);

#[derive(Clone, Debug)]
struct Cause {
    code: ur_result_t,
    message: String,
    driver_code: i32,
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
        Self(Box::new(Cause { code, message: message.to_string(), driver_code }))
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
