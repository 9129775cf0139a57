//! The caller's place for a result.

use std::marker::PhantomData;
use std::ptr::NonNull;

use crate::Result;

/// Where a result goes.
pub struct Out<'a, T>(NonNull<T>, PhantomData<&'a mut T>);

impl<T> Out<'_, T> {
    /// # Safety
    /// `pointer` is null, or writable for as long as the result lives.
    #[inline(always)]
    pub unsafe fn new(pointer: *mut T) -> Option<Self> {
        NonNull::new(pointer).map(|pointer| Self(pointer, PhantomData))
    }

    #[inline]
    pub fn set(&self, value: T) -> Result {
        // SAFETY: `new` was given a writable pointer.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}
