//! An adapter as a plug-in to Intel's loader.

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

/// Exports the getters that Intel's loader calls, for an expression of type `&'static Adapter`.
#[macro_export]
macro_rules! export_getters {
    ($adapter:expr) => {};
}
