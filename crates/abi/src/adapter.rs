//! The contract between the loader and an adapter, declared in `ferrule_adapter.h`.

use std::ffi::{CStr, c_char, c_void};

use crate::ext::*;
use crate::raw::Raw;
use crate::status::Status;
use crate::types::*;

/// The version of the adapter table. It is frozen: later releases only append entries.
pub const FERRULE_ADAPTER_VERSION: u32 = 1;

/// The name under which an adapter exports its [`ferrule_get_adapter_t`].
pub const FERRULE_GET_ADAPTER: &CStr = c"ferruleGetAdapter";

/// The one function that an adapter exports. It must not start the driver.
///
/// `loaderVersion` is the loader's `FERRULE_ADAPTER_VERSION`. The adapter puts `pDispatch` first in
/// every handle that it makes, and points `*ppTable` at a table that lives as long as the library.
pub type ferrule_get_adapter_t = Option<
    unsafe extern "C" fn(
        loaderVersion: u32,
        pDispatch: *const c_void,
        ppTable: *mut *const ferrule_adapter_table_t,
    ) -> Status,
>;

macro_rules! table {
    ($(fn $name:ident($($($arg:ident: $ty:ty)|+),*) via $via:tt;)*) => {
        /// An adapter's entry points. Entries are only ever appended, and one that is null or lies
        /// beyond `size` answers `UR_RESULT_ERROR_UNSUPPORTED_FEATURE`.
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct ferrule_adapter_table_t {
            /// The adapter's `FERRULE_ADAPTER_VERSION`.
            pub version: u32,
            /// The size of this struct in the adapter, in bytes.
            pub size: u32,
            $(pub $name: Option<unsafe extern "C" fn($($($arg: $ty),+),*) -> Status>,)*
        }

        impl ferrule_adapter_table_t {
            /// A table that supports nothing.
            pub const EMPTY: Self = Self {
                version: FERRULE_ADAPTER_VERSION,
                size: size_of::<Self>() as u32,
                $($name: None,)*
            };

            $(
                /// Calls this entry, if the table has it.
                ///
                /// # Safety
                /// The arguments must be as the C API requires.
                #[inline]
                #[allow(clippy::too_many_arguments, reason = "the C signature")]
                pub unsafe fn $name(&self, $($($arg: $ty),+),*) -> Status {
                    match self.$name {
                        // SAFETY: the caller's promise is the entry's requirement.
                        Some(entry) => unsafe { entry($($($arg),+),*) },
                        None => UR_RESULT_ERROR_UNSUPPORTED_FEATURE.into(),
                    }
                }
            )*
        }
    };
}

crate::adapter_entries!(table);
