//! Turns the raw arguments of a call into Rust values.

use std::ffi::{CStr, c_char, c_void};

use level_zero_sys::*;

use crate::failure::CallResult;

/// Turns a C argument into what a method of [`Driver`] takes. The validation layer has checked for null.
pub trait FromC<C> {
    /// # Safety
    /// A pointer must be what the specification asks for, until the call returns.
    unsafe fn from_c(argument: C) -> Self;
}

/// An array in the caller's memory, whose length is another argument.
pub struct Array<T>(*mut T);

macro_rules! from_c {
    ($($(<$t:ident>)? |$argument:ident: $c:ty| -> $rust:ty $body:block)*) => {$(
        impl$(<$t>)? FromC<$c> for $rust {
            #[allow(unused_unsafe, reason = "some conversions follow no pointer")]
            unsafe fn from_c($argument: $c) -> Self {
                // SAFETY: the caller vouches for the pointer.
                unsafe { $body }
            }
        }
    )*};
}

from_c! {
    <T> |value: T| -> T { value }
    <T> |pointer: *const T| -> &T { &*pointer }
    <T> |pointer: *mut T| -> &mut T { &mut *pointer }
    <T> |pointer: *mut T| -> Option<&mut T> { pointer.as_mut() }
    <T> |pointer: *mut T| -> Array<T> { Array(pointer) }
    <T> |pointer: *const T| -> Array<T> { Array(pointer.cast_mut()) }
    |text: *const c_char| -> &CStr { CStr::from_ptr(text) }
    |address: *const c_void| -> usize { address.expose_provenance() }
    |address: *mut c_void| -> usize { address.expose_provenance() }
    |out: *mut *mut c_void| -> &mut usize { &mut *out.cast() }
    |bytes: *const c_void| -> Array<u8> { Array(bytes.cast_mut().cast()) }
    |text: *mut c_char| -> Array<u8> { Array(text.cast()) }
}

impl<T: Copy> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// # Safety
    /// `length` must be the one that the caller passed with the array.
    pub unsafe fn read(&self, length: usize) -> Vec<T> {
        // SAFETY: the array has this length.
        (0..length).map(|index| unsafe { self.0.add(index).read_unaligned() }).collect()
    }

    /// Answers in the API's two steps: the count when the caller has no room, else as many items as fit.
    ///
    /// # Safety
    /// `count` must be the one that the caller passed with the array.
    pub unsafe fn reply<N>(&self, count: &mut N, items: &[T]) -> CallResult
    where
        N: Copy + TryFrom<usize> + TryInto<usize>,
    {
        let room = (*count).try_into().ok().filter(|&room| room > 0 && !self.is_null());
        let length = room.map_or(items.len(), |room| room.min(items.len()));
        if room.is_some() {
            // SAFETY: the caller has room for `count` items.
            unsafe { self.0.copy_from(items.as_ptr(), length) };
        }
        *count = N::try_from(length).ok().expect("the count fits");
        Ok(())
    }
}

/// The struct of this type in a chain.
///
/// # Safety
/// `next` must be the `pNext` of a struct that the caller passed to the current call.
pub unsafe fn chained<'a, T: Structure>(mut next: *const c_void) -> Option<&'a mut T> {
    // SAFETY: every struct of a chain starts with `stype` and `pNext`, and `stype` gives its type.
    unsafe {
        while let Some(link) = next.cast::<ze_base_desc_t>().as_ref() {
            if link.stype == T::TYPE {
                return next.cast::<T>().cast_mut().as_mut();
            }
            next = link.pNext;
        }
    }
    None
}

/// Text with its NUL, as the API counts it.
pub fn with_nul(text: &str) -> Vec<u8> {
    text.bytes().chain([0]).collect()
}
