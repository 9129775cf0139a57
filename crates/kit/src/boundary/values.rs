//! Numbers, enums, flags, strings, arrays and plain pointers.

use std::ffi::{CStr, c_char, c_void};

use ferrule_abi::*;

use super::from_raw::{FromRaw, Names};
use crate::backend::Address;
use crate::model::{Flags, Layout, Out, RectCopy, extent_of};
use crate::{Error, Result, ensure, error, limits};

/// An error about the first of `names`.
#[cold]
#[inline(never)]
pub fn parameter_error(code: ur_result_t, names: Names, fault: &str) -> Error {
    error!(code, "{} {fault}", names[0])
}

pub fn null_pointer(names: Names) -> Error {
    parameter_error(UR_RESULT_ERROR_INVALID_NULL_POINTER, names, "is null")
}

macro_rules! unchanged {
    ($($ty:ty),+) => {$(
        impl FromRaw<$ty> for $ty {
            #[inline(always)]
            unsafe fn from_raw(raw: $ty, _: Names) -> Result<Self> {
                Ok(raw)
            }
        }
    )+};
}
unchanged!(bool, u32, u64, usize, ur_rect_offset_t, ur_rect_region_t);

/// A parameter that has no meaning here.
pub struct Ignored;

impl<R> FromRaw<R> for Ignored {
    #[inline(always)]
    unsafe fn from_raw(_: R, _: Names) -> Result<Self> {
        Ok(Self)
    }
}

/// The member that `raw` names.
#[inline]
pub fn member<E: CEnum>(raw: Raw<E>, name: &str) -> Result<E> {
    raw.get().ok_or_else(|| {
        error!(UR_RESULT_ERROR_INVALID_ENUMERATION, "{name} has the unknown value {:#x}", raw.0)
    })
}

impl<E: CEnum> FromRaw<Raw<E>> for E {
    #[inline]
    unsafe fn from_raw(raw: Raw<E>, names: Names) -> Result<Self> {
        member(raw, names[0])
    }
}

impl<const MASK: u32> FromRaw<u32> for Flags<MASK> {
    unsafe fn from_raw(raw: u32, names: Names) -> Result<Self> {
        Self::new(raw, names[0])
    }
}

macro_rules! addresses {
    ($($pointer:ty),+) => {$(
        impl FromRaw<$pointer> for Option<Address> {
            #[inline(always)]
            unsafe fn from_raw(raw: $pointer, _: Names) -> Result<Self> {
                Ok((!raw.is_null()).then(|| Address::of(raw)))
            }
        }

        impl FromRaw<$pointer> for Address {
            #[inline(always)]
            unsafe fn from_raw(raw: $pointer, names: Names) -> Result<Self> {
                if raw.is_null() { Err(null_pointer(names)) } else { Ok(Address::of(raw)) }
            }
        }
    )+};
}
addresses!(*const c_void, *mut c_void);

impl FromRaw<*const c_char> for Option<&CStr> {
    unsafe fn from_raw(raw: *const c_char, _: Names) -> Result<Self> {
        // SAFETY: the caller passes a terminated string.
        Ok((!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }))
    }
}

impl FromRaw<*const c_char> for &CStr {
    unsafe fn from_raw(raw: *const c_char, names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { Option::from_raw(raw, names) }?.ok_or_else(|| null_pointer(names))
    }
}

/// # Safety
/// `pointer` is null or valid for `'a`.
pub unsafe fn required<'a, T>(pointer: *const T, names: Names) -> Result<&'a T> {
    // SAFETY: as the caller promises.
    unsafe { pointer.as_ref() }.ok_or_else(|| null_pointer(names))
}

/// The `length` items at `pointer`, which may be null only if there are none.
///
/// # Safety
/// `pointer` is null or valid for that many items and for `'a`.
#[inline]
pub unsafe fn array<'a, T>(pointer: *const T, length: usize, limit: usize, names: Names) -> Result<&'a [T]> {
    if length == 0 {
        return Ok(&[]);
    }
    if pointer.is_null() {
        return Err(null_pointer(names));
    }
    ensure!(
        length <= limit,
        UR_RESULT_ERROR_INVALID_SIZE,
        "{} has length {length}; the limit is {limit}",
        names[0]
    );
    // SAFETY: as the caller promises, and the limit keeps the size in range.
    Ok(unsafe { std::slice::from_raw_parts(pointer, length) })
}

impl<T> FromRaw<(u32, *const T)> for &[T] {
    #[inline]
    unsafe fn from_raw((count, items): (u32, *const T), names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { array(items, count as usize, limits::LIST_LENGTH, &names[1..]) }
    }
}

/// The bytes that a fill repeats. There is at least one.
pub struct Pattern<'a>(pub &'a [u8]);

impl FromRaw<(*const c_void, usize)> for Pattern<'_> {
    unsafe fn from_raw((bytes, size): (*const c_void, usize), _: Names) -> Result<Self> {
        const NAME: Names = &["pPattern"];
        if bytes.is_null() {
            return Err(null_pointer(NAME));
        }
        ensure!(size > 0, UR_RESULT_ERROR_INVALID_SIZE, "patternSize is zero");
        // SAFETY: as the caller promises.
        unsafe { array(bytes.cast(), size, limits::VALUE_BYTES, NAME) }.map(Self)
    }
}

impl FromRaw<(usize, *const c_void)> for Pattern<'_> {
    unsafe fn from_raw((size, bytes): (usize, *const c_void), names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { Self::from_raw((bytes, size), names) }
    }
}

impl FromRaw<(ur_rect_offset_t, ur_rect_offset_t, ur_rect_region_t, usize, usize, usize, usize)>
    for RectCopy
{
    unsafe fn from_raw(
        raw: (ur_rect_offset_t, ur_rect_offset_t, ur_rect_region_t, usize, usize, usize, usize),
        _: Names,
    ) -> Result<Self> {
        let (first, second, region, first_row, first_slice, second_row, second_slice) = raw;
        let sides =
            [Layout::new(first, first_row, first_slice), Layout::new(second, second_row, second_slice)];
        Ok(Self { sides, extent: extent_of(region)? })
    }
}

/// The number that a `Set` call takes by pointer and size.
pub struct Setting(pub usize);

impl FromRaw<(*mut c_void, usize)> for Setting {
    unsafe fn from_raw((value, size): (*mut c_void, usize), names: Names) -> Result<Self> {
        if value.is_null() {
            return Err(null_pointer(names));
        }
        ensure!(size >= size_of::<usize>(), UR_RESULT_ERROR_INVALID_SIZE, "{} must hold a size_t", names[0]);
        // SAFETY: the caller's value has the bytes that are read.
        Ok(Self(unsafe { value.cast::<usize>().read_unaligned() }))
    }
}

impl<T> FromRaw<*mut T> for Option<Out<'_, T>> {
    #[inline(always)]
    unsafe fn from_raw(raw: *mut T, _: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        Ok(unsafe { Out::new(raw) })
    }
}

impl<T> FromRaw<*mut T> for Out<'_, T> {
    #[inline(always)]
    unsafe fn from_raw(raw: *mut T, names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { Option::from_raw(raw, names) }?.ok_or_else(|| null_pointer(names))
    }
}

impl FromRaw<*const ur_buffer_properties_t> for Option<Address> {
    unsafe fn from_raw(raw: *const ur_buffer_properties_t, _: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        let host = unsafe { raw.as_ref() }.map(|properties| properties.pHost);
        Ok(host.filter(|host| !host.is_null()).map(|host| Address::of(host)))
    }
}
