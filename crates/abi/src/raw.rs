//! Enum values as C may pass them.

use std::fmt;
use std::marker::PhantomData;

/// The member that pads each C enum to 32 bits. It is never a valid value.
const FORCE_UINT32: u32 = 0x7fff_ffff;

/// An enum of the C ABI.
pub trait CEnum: Copy + fmt::Debug {
    /// The member with this number.
    fn from_number(number: u32) -> Option<Self>;

    fn number(self) -> u32;
}

/// A value of C's `enum E`, which may be any number. The headers show it as `E`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Raw<E>(pub u32, PhantomData<E>);

impl<E: CEnum> Raw<E> {
    pub const fn new(number: u32) -> Self {
        Self(number, PhantomData)
    }

    /// The member that this value names, if there is one.
    #[inline]
    pub fn get(self) -> Option<E> {
        E::from_number(self.0).filter(|_| self.0 != FORCE_UINT32)
    }
}

impl<E: CEnum> Default for Raw<E> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<E: CEnum> From<E> for Raw<E> {
    #[inline]
    fn from(member: E) -> Self {
        Self::new(member.number())
    }
}

impl<E: CEnum> PartialEq<E> for Raw<E> {
    #[inline]
    fn eq(&self, member: &E) -> bool {
        self.0 == member.number()
    }
}

impl<E: CEnum> fmt::Debug for Raw<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.get() {
            Some(member) => member.fmt(f),
            None => write!(f, "{:#x}", self.0),
        }
    }
}

/// Makes each enum a [`CEnum`] and puts its members in the enclosing scope, as C does.
macro_rules! c_enums {
    ($($name:ident),+ $(,)?) => {$(
        pub use $name::*;

        impl $crate::raw::CEnum for $name {
            #[inline]
            fn from_number(number: u32) -> Option<Self> {
                Self::from_repr(number as usize)
            }

            #[inline]
            fn number(self) -> u32 {
                self as u32
            }
        }
    )+};
}

/// Gives each union what the structs around it derive.
macro_rules! c_unions {
    ($($name:ident),+ $(,)?) => {$(
        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the members are numbers and raw pointers, for which zero is valid.
                unsafe { std::mem::zeroed() }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

pub(crate) use c_enums;
pub(crate) use c_unions;
