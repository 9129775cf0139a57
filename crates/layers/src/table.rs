//! The table of wrappers. Each only packs its arguments into words, and later unpacks them.

#![allow(non_snake_case, reason = "these are the C names")]

use std::ffi::{c_char, c_void};
use std::mem::offset_of;
use std::sync::atomic::{AtomicPtr, Ordering};

use ferrule_abi::*;

use crate::Table;
use crate::call::Call;

static NEXT: AtomicPtr<Table> = AtomicPtr::new(std::ptr::null_mut());

/// The wrappers, which will call `next`.
pub fn around(next: &'static Table) -> &'static Table {
    NEXT.store(std::ptr::from_ref(next).cast_mut(), Ordering::Release);
    &WRAPPERS
}

pub fn is_wrapped() -> bool {
    !NEXT.load(Ordering::Acquire).is_null()
}

/// The table under the layers, through which they also make their own calls.
pub fn next() -> &'static Table {
    // SAFETY: only `around` stores here, and it stores a static reference.
    unsafe { NEXT.load(Ordering::Acquire).as_ref() }.unwrap_or(&Table::EMPTY)
}

/// An argument as a word: its bits, or its address if it is larger.
#[inline]
fn pack<T: Copy>(argument: &T) -> usize {
    if size_of::<T>() > size_of::<usize>() {
        return std::ptr::from_ref(argument).expose_provenance();
    }
    let mut word = 0_usize;
    // SAFETY: it fits, and such arguments are numbers and pointers, which have no padding.
    unsafe { (&raw mut word).cast::<T>().write(*argument) };
    usize::from_le(word)
}

/// Takes the next argument.
///
/// # Safety
/// `words` must point to a word that `pack` made of a `T` that is still alive.
#[inline]
unsafe fn unpack<T: Copy>(words: &mut *const usize) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        let word = words.read();
        *words = words.add(1);
        if size_of::<T>() > size_of::<usize>() {
            return *std::ptr::with_exposed_provenance(word);
        }
        std::mem::transmute_copy(&word.to_le())
    }
}

/// # Safety
/// `words` must be the arguments of the entry at `offset` in the table, which `forward` calls.
#[inline(never)]
unsafe fn enter(
    offset: usize,
    words: &[usize],
    forward: unsafe fn(&Table, *const usize) -> Status,
) -> Status {
    let index = (offset - offset_of!(Table, urAdapterGet)) / size_of::<usize>();
    // SAFETY: the caller's promise.
    unsafe { crate::intercept(Call::new(index, words, forward)) }
}

macro_rules! wrappers {
    ($(fn $name:ident($($($arg:ident: $ty:ty)|+),*) via $via:tt;)*) => {
        $(
            unsafe extern "C" fn $name($($($arg: $ty),+),*) -> Status {
                unsafe fn forward(next: &Table, mut words: *const usize) -> Status {
                    // SAFETY: these are the words packed below, or mocks of the same types.
                    unsafe { next.$name($($(unpack::<$ty>(&mut words)),+),*) }
                }
                // SAFETY: the arguments are this entry's.
                unsafe { enter(offset_of!(Table, $name), &[$($(pack(&$arg)),+),*], forward) }
            }
        )*

        static WRAPPERS: Table = Table { $($name: Some($name),)* ..Table::EMPTY };
    };
}

adapter_entries!(wrappers);
