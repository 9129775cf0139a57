//! The conversions that C makes without being asked.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use ferrule_abi::*;

/// Something that can be the argument of a parameter of type `T`.
pub trait Pass<T> {
    fn pass(self) -> T;
}

/// A null pointer or handle of any type.
#[derive(Clone, Copy)]
pub struct Null;

macro_rules! passes {
    ($([$($generic:tt)*] $from:ty => $to:ty, |$value:tt| $convert:expr;)+) => {$(
        impl<$($generic)*> $crate::api::Pass<$to> for $from {
            fn pass(self) -> $to {
                let $value = self;
                $convert
            }
        }
    )+};
}
pub(super) use passes;

passes! {
    [T] T => T, |value| value;
    [E: CEnum] E => Raw<E>, |member| member.into();
    [T] Null => *mut T, |_| ptr::null_mut();
    [T] Null => *const T, |_| ptr::null();
    [T] &T => *const T, |value| value;
    [T] &Cell<T> => *mut T, |out| out.as_ptr();
    [T, const N: usize] &[T; N] => *const T, |list| list.as_ptr();
    // Some lists that are only read are not declared const.
    [T, const N: usize] &[T; N] => *mut T, |list| list.as_ptr().cast_mut();
    [] *mut c_void => *const c_void, |address| address;
    [] &CStr => *const c_char, |text| text.as_ptr();
    [] [u64; 3] => ur_rect_offset_t, |[x, y, z]| ur_rect_offset_t { x, y, z };
    [] [u64; 3] => ur_rect_region_t, |[width, height, depth]| ur_rect_region_t { width, height, depth };
    [] ur_mem_flag_t => u32, |flag| flag as u32;
    [] ur_map_flag_t => u32, |flag| flag as u32;
    [] ur_usm_advice_flag_t => u32, |flag| flag as u32;
    [] ur_virtual_mem_access_flag_t => u32, |flag| flag as u32;
    [] ur_exp_image_copy_flag_t => u32, |flag| flag as u32;
}

/// Host memory for the runtime to read.
pub fn source<T>(items: &[T]) -> *mut c_void {
    items.as_ptr().cast_mut().cast()
}

/// Host memory for the runtime to write.
pub fn target<T>(items: &mut [T]) -> *mut c_void {
    items.as_mut_ptr().cast()
}

/// Any object, as the user data of a callback or as a chained struct.
pub fn opaque<T>(object: &T) -> *mut c_void {
    ptr::from_ref(object).cast_mut().cast()
}

/// A place for a call to write a result to.
pub fn slot<T: Default>() -> Cell<T> {
    Cell::default()
}
