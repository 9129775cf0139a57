//! Host memory that is asked for before the process has chosen among its GPUs.
//!
//! The driver pins memory only through a GPU's context, and making one on the wrong GPU costs time and hundreds
//! of megabytes there. So such memory is ordinary at first, and is pinned when the first GPU is opened.

use std::alloc::{Layout, alloc, dealloc};
use std::collections::BTreeMap;

use ferrule_kit::abi::*;
use ferrule_kit::backend::Address;
use ferrule_kit::support::sync::Mutex;
use ferrule_kit::{Result, error};

use crate::api::{Api, HOST_REGISTER_PORTABLE};

const PAGE: usize = 4096;

struct Range {
    size: usize,
    /// Its layout, if the memory is ours. Otherwise the caller has only hinted that it be pinned.
    layout: Option<Layout>,
    is_pinned: bool,
}

struct Early {
    ranges: BTreeMap<Address, Range>,
    is_any_gpu_open: bool,
}

static EARLY: Mutex<Early> = Mutex::new(Early { ranges: BTreeMap::new(), is_any_gpu_open: false });

/// With `None` a GPU is open by now, and the driver can do it.
pub fn allocate(size: usize) -> Result<Option<Address>> {
    let mut early = EARLY.lock();
    if early.is_any_gpu_open {
        return Ok(None);
    }
    let no_memory = || error!(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the host has no room for {size} bytes");
    let layout = Layout::from_size_align(size.max(1), PAGE).map_err(|_| no_memory())?.pad_to_align();
    // SAFETY: the size is not zero.
    let address = Some(Address::of(unsafe { alloc(layout) })).filter(|&address| address != Address::NULL);
    let address = address.ok_or_else(no_memory)?;
    early.ranges.insert(address, Range { size: layout.size(), layout: Some(layout), is_pinned: false });
    Ok(Some(address))
}

/// Notes the caller's memory for pinning. With `false` a GPU is open by now.
pub fn pin_later(address: Address, size: usize) -> bool {
    let mut early = EARLY.lock();
    if !early.is_any_gpu_open {
        early.ranges.entry(address).or_insert(Range { size, layout: None, is_pinned: false });
    }
    !early.is_any_gpu_open
}

/// Pins all that has waited for a GPU. `enter` makes the new GPU current.
pub fn pin_all(api: &'static Api, enter: impl Fn() -> Result) -> Result {
    let mut early = EARLY.lock();
    for (&address, range) in early.ranges.iter_mut().filter(|(_, range)| !range.is_pinned) {
        enter()?;
        // SAFETY: the driver checks the range.
        match unsafe { api.host_register(address, range.size, HOST_REGISTER_PORTABLE) } {
            Err(failure) if range.layout.is_some() => return Err(failure.into()),
            outcome => range.is_pinned = outcome.is_ok(),
        }
    }
    early.ranges.retain(|_, range| range.layout.is_some());
    early.is_any_gpu_open = true;
    Ok(())
}

/// Forgets a range from [`pin_later`] that still waits, and says whether there was one.
pub fn forget(address: Address) -> bool {
    let mut early = EARLY.lock();
    early.ranges.get(&address).is_some_and(|range| range.layout.is_none())
        && early.ranges.remove(&address).is_some()
}

/// Frees memory from [`allocate`], after `unpin` if it has been pinned. For other memory it gives `None`.
///
/// # Safety
/// Nothing may use the memory any more.
pub unsafe fn free(address: Address, unpin: impl FnOnce() -> Result) -> Option<Result> {
    let Range { layout, is_pinned, .. } = EARLY.lock().ranges.remove(&address)?;
    let outcome = if is_pinned { unpin() } else { Ok(()) };
    // SAFETY: `allocate` got the memory with this layout.
    layout.inspect(|&layout| unsafe { dealloc(address.as_ptr(), layout) });
    Some(outcome)
}
