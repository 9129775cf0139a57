//! Host memory that is asked for before the process has chosen among its GPUs.
//!
//! The driver pins memory only through a GPU's context, and making one on the wrong GPU costs time and hundreds
//! of megabytes there. So such memory is ordinary at first, and is pinned when the first GPU is opened.

use std::alloc::{Layout, alloc, dealloc};
use std::collections::BTreeMap;

use ferrule_kit::abi::*;
use ferrule_kit::backend::Address;
use ferrule_kit::support::sync::Mutex;
use ferrule_kit::{Error, Result, error};

use crate::api::{Api, HOST_REGISTER_PORTABLE, POINTER_ON_DEVICE, code};
use crate::pointer::pointer_attributes;

const PAGE: usize = 4096;

/// Why memory is pinned.
#[derive(Clone, Copy)]
pub enum Pin {
    /// For quicker copies. The driver may decline.
    Hint,
    /// Kernels will use it. The driver gets these further flags.
    Required(u32),
}

struct Range {
    size: usize,
    pin: Pin,
    /// Its layout, if the memory is ours.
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
    early.ranges.insert(
        address,
        Range { size: layout.size(), pin: Pin::Required(0), layout: Some(layout), is_pinned: false },
    );
    Ok(Some(address))
}

/// Notes the caller's memory for pinning. With `false` a GPU is open by now.
pub fn pin_later(address: Address, size: usize, pin: Pin) -> bool {
    let mut early = EARLY.lock();
    if !early.is_any_gpu_open {
        let new = Range { size, pin, layout: None, is_pinned: false };
        match pin {
            Pin::Hint => _ = early.ranges.entry(address).or_insert(new),
            Pin::Required(_) => _ = early.ranges.insert(address, new),
        }
    }
    !early.is_any_gpu_open
}

/// Pins memory for kernels, which get the host's address for it.
///
/// # Safety
/// The memory must stay allocated until it is unregistered.
pub unsafe fn pin(api: &'static Api, address: Address, size: usize, flags: u32) -> Result {
    // SAFETY: the driver checks the range.
    unsafe { api.host_register(address, size, HOST_REGISTER_PORTABLE | flags) }.map_err(|failure| {
        let is_short = failure.code == code::OUT_OF_MEMORY;
        let error = Error::from(failure);
        if is_short { error.with_code(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY) } else { error }
    })?;
    let refusal = match pointer_attributes(api, address, [POINTER_ON_DEVICE]) {
        Ok([on_device]) if on_device == address.0 => return Ok(()),
        Ok(_) => Error::unsupported("registered memory at the host's own address"),
        Err(error) => error,
    };
    // SAFETY: it was registered just now.
    _ = unsafe { api.host_unregister(address) };
    Err(refusal)
}

/// Pins all that has waited for a GPU. `enter` makes the new GPU current.
pub fn pin_all(api: &'static Api, enter: impl Fn() -> Result) -> Result {
    let mut early = EARLY.lock();
    for (&address, range) in early.ranges.iter_mut().filter(|(_, range)| !range.is_pinned) {
        enter()?;
        range.is_pinned = match range.pin {
            // SAFETY: the driver checks the range.
            Pin::Hint => unsafe { api.host_register(address, range.size, HOST_REGISTER_PORTABLE) }.is_ok(),
            // SAFETY: whoever frees or forgets a range that is pinned unregisters it.
            Pin::Required(flags) => unsafe { pin(api, address, range.size, flags) }.map(|()| true)?,
        };
    }
    early.ranges.retain(|_, range| range.layout.is_some());
    early.is_any_gpu_open = true;
    Ok(())
}

/// Forgets a range from [`pin_later`], and says whether it was still waiting.
pub fn forget(address: Address) -> bool {
    let mut early = EARLY.lock();
    early.ranges.get(&address).is_some_and(|range| range.layout.is_none())
        && early.ranges.remove(&address).is_some_and(|range| !range.is_pinned)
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
