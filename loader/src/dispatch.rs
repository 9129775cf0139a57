//! From a handle to its adapter: the handle's first word points to the adapter's table.

#![allow(non_snake_case, reason = "these are the C names")]

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use ferrule_abi::*;

use crate::{api, reply};

pub type Table = ferrule_adapter_table_t;

/// [`DIRECT`] wrapped in the layers, or null when they are off.
static LAYERS: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

#[inline]
pub fn layers() -> Option<&'static Table> {
    // SAFETY: only `set_layers` stores here, and it stores a static reference or null.
    unsafe { LAYERS.load(Ordering::Acquire).as_ref() }
}

pub fn set_layers(layers: Option<&'static Table>) {
    LAYERS.store(layers.map_or(ptr::null(), ptr::from_ref).cast_mut(), Ordering::Release);
}

/// The way in that the exports take. Handles that the loader gives out come through it, so that the
/// layers know them.
pub fn front() -> &'static Table {
    layers().unwrap_or(&DIRECT)
}

/// # Safety
/// `handle` must be a live handle that an adapter made.
#[inline]
pub unsafe fn table_of<T>(handle: *mut T) -> *const Table {
    // SAFETY: adapters put the pointer that we gave them first in every handle.
    unsafe { *handle.cast() }
}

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
        reply::guarded(|| api::$name($($arg),*))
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
