//! The adapter table, and the functions that export it.

use std::ffi::{c_char, c_void};

use ferrule_abi::*;

use crate::backend::Backend;
use crate::boundary::{FromRaw, guarded};
use crate::model::{Out, attach};
use crate::{api, ensure};

/// One slot of the table. What Ferrule leaves out stays empty, and so answers "unsupported".
macro_rules! slot {
    (urEnqueueReadHostPipe $parameters:tt) => { None };
    (urEnqueueWriteHostPipe $parameters:tt) => { None };
    (urBindlessImagesImportExternalMemoryExp $parameters:tt) => { None };
    (urBindlessImagesMapExternalArrayExp $parameters:tt) => { None };
    (urBindlessImagesMapExternalLinearMemoryExp $parameters:tt) => { None };
    (urBindlessImagesReleaseExternalMemoryExp $parameters:tt) => { None };
    (urBindlessImagesFreeMappedLinearMemoryExp $parameters:tt) => { None };
    (urBindlessImagesImportExternalSemaphoreExp $parameters:tt) => { None };
    (urBindlessImagesReleaseExternalSemaphoreExp $parameters:tt) => { None };
    (urBindlessImagesWaitExternalSemaphoreExp $parameters:tt) => { None };
    (urBindlessImagesSignalExternalSemaphoreExp $parameters:tt) => { None };
    (urMemoryExportAllocExportableMemoryExp $parameters:tt) => { None };
    (urMemoryExportFreeExportableMemoryExp $parameters:tt) => { None };
    (urMemoryExportExportMemoryHandleExp $parameters:tt) => { None };
    ($name:ident($($($arg:ident: $ty:ty)|+),*)) => {{
        unsafe extern "C" fn $name<B: Backend>($($($arg: $ty),+),*) -> Status {
            guarded(stringify!($name), move || {
                api::$name::<B>($(
                    // SAFETY: the C API makes the caller pass valid pointers, or null.
                    unsafe { FromRaw::from_raw(($($arg),+), &[$(stringify!($arg)),+]) }?
                ),*)
            })
        }
        Some($name::<B>)
    }};
}

macro_rules! table {
    ($(fn $name:ident $parameters:tt via $via:tt;)*) => {
        /// The entry points of the backend `B`.
        #[allow(non_snake_case, unused_parens, clippy::double_parens, reason = "made from the C list")]
        pub const fn table<B: Backend>() -> ferrule_adapter_table_t {
            ferrule_adapter_table_t { $($name: slot!($name $parameters),)* ..ferrule_adapter_table_t::EMPTY }
        }
    };
}

adapter_entries!(table);

/// The adapter as Intel's loader gets it.
pub const fn plugin<B: Backend>(table: &'static ferrule_adapter_table_t) -> ferrule_plugin::Adapter {
    ferrule_plugin::Adapter { backend: B::NAME, table, attach }
}

/// Hands `table` to Ferrule's loader.
///
/// # Safety
/// `out` is null or writable.
pub unsafe fn get_adapter(
    table: &'static ferrule_adapter_table_t,
    dispatch: *const c_void,
    out: *mut *const ferrule_adapter_table_t,
) -> Status {
    guarded("ferruleGetAdapter", || {
        // SAFETY: as the caller promises.
        let out: Out<_> = unsafe { FromRaw::from_raw(out, &["ppTable"]) }?;
        ensure!(
            attach(dispatch),
            UR_RESULT_ERROR_INVALID_OPERATION,
            "another loader already has this adapter"
        );
        out.set(table)
    })
}

/// Makes this library the adapter of a [`Backend`], for Ferrule's loader and for Intel's.
#[macro_export]
macro_rules! export_adapter {
    ($backend:ty) => {
        static TABLE: $crate::abi::ferrule_adapter_table_t = $crate::export::table::<$backend>();
        static PLUGIN: $crate::plugin::Adapter = $crate::export::plugin::<$backend>(&TABLE);

        /// # Safety
        /// `table` is null or writable.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn ferruleGetAdapter(
            _loader_version: u32,
            dispatch: *const ::std::ffi::c_void,
            table: *mut *const $crate::abi::ferrule_adapter_table_t,
        ) -> $crate::abi::Status {
            // SAFETY: as the caller promises.
            unsafe { $crate::export::get_adapter(PLUGIN.table, dispatch, table) }
        }

        $crate::plugin::export_getters!(&PLUGIN);
    };
}
