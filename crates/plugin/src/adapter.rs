//! The adapter that the plug-in presents.

use std::ffi::c_void;

use ferrule_abi::ferrule_adapter_table_t;
use ferrule_support::BackendName;

/// What the plug-in needs from the adapter that it presents.
pub struct Adapter {
    pub backend: BackendName,
    pub table: &'static ferrule_adapter_table_t,
    /// Sets the pointer that goes first in every handle. It fails if another loader has set one.
    pub attach: fn(dispatch: *const c_void) -> bool,
}
