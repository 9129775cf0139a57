//! The result of a call.

use crate::raw::Raw;
use crate::types::{UR_RESULT_SUCCESS, ur_result_t};

/// What every entry point returns.
pub type Status = Raw<ur_result_t>;

impl Status {
    pub const SUCCESS: Self = Self::new(UR_RESULT_SUCCESS as u32);

    /// This status in a form that works with `?`.
    #[inline]
    pub fn into_result(self) -> Result<(), Self> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }
}
