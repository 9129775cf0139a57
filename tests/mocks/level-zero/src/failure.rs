//! How a method of the driver refuses a call.

use level_zero_sys::*;

/// Why a call does not succeed.
pub enum Failure {
    /// An answer that a correct caller may get.
    Refused(ze_result_t, String),
    /// The caller broke a rule of the specification.
    Misused(ze_result_t, String),
    /// The call must be tried again once some work has finished.
    Wait,
}

pub type CallResult<T = ()> = Result<T, Failure>;

/// Refuses the call unless the condition holds.
macro_rules! accept_if {
    ($condition:expr, $code:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::failure::Failure::Refused($code, format!($($message)+)));
        }
    };
}

/// Refuses the call, as a violation, unless the condition holds.
macro_rules! require {
    ($condition:expr, $code:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::failure::Failure::Misused($code, format!($($message)+)));
        }
    };
}
pub(crate) use {accept_if, require};
