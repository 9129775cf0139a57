//! The answers to info queries and listings.

use std::ffi::c_void;
use std::fmt::Debug;

use ferrule_abi::*;

use super::from_raw::{FromRaw, Names};
use super::values::{null_pointer, parameter_error};
use crate::model::{Handle, Handled, Out};
use crate::{Result, bail, ensure};

/// The size, value and size-out parameters of an info query.
pub struct Reply<'a> {
    capacity: usize,
    value: *mut u8,
    size: Option<Out<'a, usize>>,
}

impl FromRaw<(usize, *mut c_void, *mut usize)> for Reply<'_> {
    unsafe fn from_raw(
        (capacity, value, size): (usize, *mut c_void, *mut usize),
        names: Names,
    ) -> Result<Self> {
        // SAFETY: as the caller promises.
        Ok(Self { capacity, value: value.cast(), size: unsafe { FromRaw::from_raw(size, names) }? })
    }
}

/// A query with no size parameter, whose caller must know the answer's type.
impl FromRaw<(*mut c_void, *mut usize)> for Reply<'_> {
    unsafe fn from_raw((value, size): (*mut c_void, *mut usize), names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { Self::from_raw((usize::MAX, value, size), names) }
    }
}

impl Reply<'_> {
    pub fn value<T: Copy>(self, value: T) -> Result {
        self.list(&[value])
    }

    pub fn flag(self, value: bool) -> Result {
        self.value(ur_bool_t::from(value))
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Result {
        self.list(&[text.as_ref(), &[0]].concat())
    }

    pub fn handles<T: Handled>(self, handles: &[&Handle<T>]) -> Result {
        self.list(&handles.iter().map(|handle| handle.as_raw()).collect::<Vec<_>>())
    }

    pub fn optional_handle<T: Handled>(self, handle: Option<&Handle<T>>) -> Result {
        self.value(handle.map_or(std::ptr::null_mut(), Handle::as_raw))
    }

    pub fn list<T: Copy>(self, items: &[T]) -> Result {
        if self.has_room(size_of_val(items))? {
            // SAFETY: the caller's buffer is writable and large enough.
            unsafe { self.value.copy_from(items.as_ptr().cast(), size_of_val(items)) };
        }
        Ok(())
    }

    /// Copies each of `blobs` to where the caller's array of pointers says. A null pointer skips one.
    pub fn scatter(self, blobs: &[Vec<u8>]) -> Result {
        if !self.has_room(blobs.len() * size_of::<*mut u8>())? {
            return Ok(());
        }
        for (index, blob) in blobs.iter().enumerate() {
            // SAFETY: the array has a pointer for each blob, to as many bytes as the size query gave.
            unsafe {
                let target = self.value.cast::<*mut u8>().add(index).read_unaligned();
                if !target.is_null() {
                    target.copy_from(blob.as_ptr(), blob.len());
                }
            }
        }
        Ok(())
    }

    pub fn has_empty_buffer(&self) -> bool {
        self.capacity == 0 && !self.value.is_null()
    }

    pub fn unsupported(self, query: impl Debug) -> Result {
        bail!(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "{query:?} has no answer here")
    }

    /// Reports the answer's size, and says whether its bytes are wanted too.
    fn has_room(&self, size: usize) -> Result<bool> {
        if self.value.is_null() {
            // An empty `std::vector` has a null pointer, which is enough for an empty answer.
            let asks = self.size.is_some() || (size == 0 && self.capacity == 0);
            ensure!(asks, UR_RESULT_ERROR_INVALID_NULL_POINTER, "pPropValue and pPropSizeRet are both null");
        } else {
            let capacity = self.capacity;
            ensure!(
                capacity >= size,
                UR_RESULT_ERROR_INVALID_SIZE,
                "propSize is {capacity}; the answer needs {size}"
            );
        }
        if let Some(out) = &self.size {
            out.set(size)?;
        }
        Ok(!self.value.is_null())
    }
}

/// The capacity, array and count-out parameters of a call that lists handles.
pub struct Listing<'a, T> {
    capacity: usize,
    items: *mut *mut T,
    count: Option<Out<'a, u32>>,
    names: Names,
}

impl<T> FromRaw<(u32, *mut *mut T, *mut u32)> for Listing<'_, T> {
    unsafe fn from_raw((capacity, items, count): (u32, *mut *mut T, *mut u32), names: Names) -> Result<Self> {
        if capacity > 0 && items.is_null() && count.is_null() {
            return Err(null_pointer(&names[1..]));
        }
        // SAFETY: as the caller promises.
        let count = unsafe { FromRaw::from_raw(count, names) }?;
        Ok(Self { capacity: capacity as usize, items, count, names })
    }
}

impl<T> Listing<'_, T> {
    /// Refuses an array with no capacity.
    pub fn strict(self) -> Result<Self> {
        if self.capacity == 0 && !self.items.is_null() {
            return Err(parameter_error(
                UR_RESULT_ERROR_INVALID_SIZE,
                self.names,
                "is zero, but an array was given",
            ));
        }
        Ok(self)
    }

    pub fn asks_for_nothing(&self) -> bool {
        self.items.is_null() && self.count.is_none()
    }

    /// Lists as many as fit, and returns those.
    pub fn fill<'l, 'h, H: Handled<Opaque = T>>(
        self,
        handles: &'l [&'h Handle<H>],
    ) -> Result<&'l [&'h Handle<H>]> {
        if let Some(count) = &self.count {
            count.set(handles.len() as u32)?;
        }
        let written = if self.items.is_null() { &[] } else { &handles[..handles.len().min(self.capacity)] };
        for (index, handle) in written.iter().enumerate() {
            // SAFETY: the index is below the capacity of the caller's array.
            unsafe { self.items.add(index).write(handle.as_raw()) };
        }
        Ok(written)
    }
}
