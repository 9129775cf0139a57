//! The table under the layers.

use std::sync::atomic::{AtomicPtr, Ordering};

pub type Table = ferrule_abi::ferrule_adapter_table_t;

static NEXT: AtomicPtr<Table> = AtomicPtr::new(std::ptr::null_mut());

pub fn set(table: &'static Table) {
    NEXT.store(std::ptr::from_ref(table).cast_mut(), Ordering::Release);
}

pub fn is_set() -> bool {
    !NEXT.load(Ordering::Acquire).is_null()
}

/// The table to which the layers pass each call, and through which they make their own.
pub fn table() -> &'static Table {
    // SAFETY: only `set` stores here, and it stores a static reference.
    unsafe { NEXT.load(Ordering::Acquire).as_ref() }.unwrap_or(&Table::EMPTY)
}
