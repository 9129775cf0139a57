//! What the driver knows of an address.

use std::ffi::c_void;

use ferrule_kit::Result;
use ferrule_kit::backend::{Address, MemoryKind};

use crate::api::{Api, MEMORY_DEVICE, MEMORY_HOST, POINTER_IS_MANAGED, POINTER_MEMORY_TYPE, code};

/// Attributes of an address. For one that the driver does not know, they are zero.
pub fn pointer_attributes<const N: usize>(
    api: &'static Api,
    address: Address,
    mut attributes: [i32; N],
) -> Result<[usize; N]> {
    let mut values = [0usize; N];
    let mut places = values.each_mut().map(|value| std::ptr::from_mut(value).cast::<c_void>());
    // SAFETY: no attribute that is asked for is wider than its place.
    match unsafe { api.pointer_attributes(N as u32, attributes.as_mut_ptr(), places.as_mut_ptr(), address) } {
        Err(failure) if failure.code == code::INVALID_VALUE => Ok([0; N]),
        outcome => Ok(outcome.map(|()| values)?),
    }
}

/// The kind of memory at an address, or `None` for ordinary, pageable memory.
pub fn kind_of(api: &'static Api, address: Address) -> Result<Option<MemoryKind>> {
    let [memory_type, is_managed] =
        pointer_attributes(api, address, [POINTER_MEMORY_TYPE, POINTER_IS_MANAGED])?;
    Ok(match memory_type as u32 {
        _ if is_managed != 0 => Some(MemoryKind::Shared),
        MEMORY_HOST => Some(MemoryKind::Host),
        MEMORY_DEVICE => Some(MemoryKind::Device),
        _ => None,
    })
}
