//! From a handle to its adapter: the handle's first word points to the adapter's table.

#![allow(non_snake_case, reason = "these are the C names")]

use std::ffi::{c_char, c_void};

use ferrule_abi::*;

use crate::table::{Table, table_of};
use crate::{reply, routing};

macro_rules! route {
    ($name:ident($($arg:ident),*) via [$handle:ident]) => {
        if $handle.is_null() {
            UR_RESULT_ERROR_INVALID_NULL_HANDLE.into()
        } else {
            (*table_of($handle)).$name($($arg),*)
        }
    };
    // With no handle or with a list of them, a call may concern several adapters.
    ($name:ident($($arg:ident),*) via $several:tt) => {
        reply::guarded(|| routing::$name($($arg),*))
    };
}

macro_rules! dispatchers {
    ($(fn $name:ident($($($arg:ident: $ty:ty)|+),*) via $via:tt;)*) => {
        $(
            #[inline]
            pub unsafe extern "C" fn $name($($($arg: $ty),+),*) -> Status {
                // SAFETY: the caller's handles are live, and the other arguments are passed on as they are.
                unsafe { route!($name($($($arg),+),*) via $via) }
            }
        )*

        /// Sends each call to its adapter, past the layers.
        pub static DIRECT: Table = Table { $($name: Some($name),)* ..Table::EMPTY };
    };
}

adapter_entries!(dispatchers);
