//! A C caller's pointers, and the macro that declares exports.
//!
//! Only C makes the pointer types here, so the driver's own contract vouches for what they point to.

use std::ffi::{CStr, c_char};

use super::{Error, Result};

/// Declares exports that run on the `GPU` in scope. Each starts with its [`Role`](super::Role).
#[macro_export]
macro_rules! exports {
    (|$call:ident| $($role:ident $name:ident $(| $hip:ident)? ($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        const _: () = {
            #[unsafe(export_name = symbol!($name $($hip)?))]
            extern "C" fn export($($argument: $type),*) -> i32 {
                let (name, role) = (symbol!($name $($hip)?), $crate::gpu::Role::$role);
                $crate::gpu::Error::code(GPU.enter(name, role, |#[allow(unused_variables)] $call| $body))
            }
        };
    )*};
}

#[repr(transparent)]
pub struct In<T>(*const T);

#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<T> {}

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(&self) -> Result<&T> {
        // SAFETY: see the module's comment.
        unsafe { self.0.as_ref() }.ok_or(Error::INVALID_VALUE)
    }

    /// `length` is what the caller gave, or what the data itself says.
    pub fn slice(&self, length: usize) -> Result<&[T]> {
        if length == 0 {
            return Ok(&[]);
        }
        self.get()?;
        // SAFETY: see the module's comment.
        Ok(unsafe { std::slice::from_raw_parts(self.0, length) })
    }
}

impl In<u8> {
    pub fn c_str(&self) -> Result<&CStr> {
        self.get()?;
        // SAFETY: see the module's comment.
        Ok(unsafe { CStr::from_ptr(self.0.cast::<c_char>()) })
    }
}

impl<T> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// An element of the array that this points to.
    pub fn at(self, index: usize) -> Self {
        Self(self.0.wrapping_add(index))
    }

    /// For a `void *` whose type depends on another argument.
    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn get(self) -> Result<T> {
        Error::INVALID_VALUE.unless(!self.is_null())?;
        // SAFETY: see the module's comment.
        Ok(unsafe { self.0.read_unaligned() })
    }

    pub fn set(self, value: T) -> Result {
        self.set_at(0, value)
    }

    pub fn set_at(self, index: usize, value: T) -> Result {
        Error::INVALID_VALUE.unless(!self.is_null())?;
        // SAFETY: see the module's comment.
        unsafe { self.0.add(index).write_unaligned(value) };
        Ok(())
    }

    /// For a result that the caller may decline.
    pub fn offer(self, value: T) {
        let _ = self.set(value);
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits, with a NUL, and gives the length written.
    pub fn set_text(self, capacity: usize, text: &str) -> Result<usize> {
        let length = text.len().min(capacity.checked_sub(1).ok_or(Error::INVALID_VALUE)?);
        let bytes = text.bytes().take(length).chain([0]);
        bytes.enumerate().try_for_each(|(index, byte)| self.set_at(index, byte)).map(|()| length)
    }
}
