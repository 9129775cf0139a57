//! The tables that calls go through: each adapter's, and that of the layers.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use ferrule_abi::ferrule_adapter_table_t;

pub type Table = ferrule_adapter_table_t;

/// The table of the layers, or null when they are off.
static LAYERS: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

#[inline]
pub fn layers() -> Option<&'static Table> {
    // SAFETY: only `set_layers` stores here, and it stores a static reference or null.
    unsafe { LAYERS.load(Ordering::Acquire).as_ref() }
}

pub fn set_layers(layers: Option<&'static Table>) {
    LAYERS.store(layers.map_or(ptr::null(), ptr::from_ref).cast_mut(), Ordering::Release);
}

/// The table of the adapter that made `handle`.
///
/// # Safety
/// `handle` must be a live handle that an adapter made.
#[inline]
pub unsafe fn table_of<T>(handle: *mut T) -> *const Table {
    // SAFETY: adapters put the pointer that we gave them first in every handle.
    unsafe { *handle.cast() }
}
