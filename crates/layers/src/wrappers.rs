//! The table of wrappers. Each packs its arguments into words, and [`intercept`] runs them through the layers.

#![allow(non_snake_case, reason = "these are the C names")]

use std::ffi::{c_char, c_void};
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ferrule_abi::*;

use crate::call::Call;
use crate::next::Table;
use crate::selection::Layers;
use crate::tracing::TimeSpan;
use crate::{active, tracing, validation};

/// Runs one call through the layers.
///
/// # Safety
/// The call's arguments must be as the C API requires, but for the faults that validation catches.
unsafe fn intercept(call: Call) -> Status {
    let layers = active::layers();
    // SAFETY: the caller's promise.
    let through_layers = AssertUnwindSafe(|| unsafe {
        if layers == Layers::NONE {
            return call.forward();
        }
        tracing::before(layers, &call);
        let mut span = TimeSpan::starting_now();
        let status = validation::around(layers, call, &mut |call| tracing::forward(layers, call, &mut span));
        tracing::after(layers, &call, status, &span);
        status
    });
    catch_unwind(through_layers).unwrap_or(UR_RESULT_ERROR_UNKNOWN.into())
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
    unsafe { intercept(Call::new(index, words, forward)) }
}

macro_rules! wrappers {
    ($(fn $name:ident($($($arg:ident: $ty:ty)|+),*) via $via:tt;)*) => {
        $(
            unsafe extern "C" fn $name($($($arg: $ty),+),*) -> Status {
                unsafe fn forward(next: &Table, mut words: *const usize) -> Status {
                    // SAFETY: these are the words packed below, or replacements of the same types.
                    unsafe { next.$name($($(unpack::<$ty>(&mut words)),+),*) }
                }
                // SAFETY: the arguments are this entry's.
                unsafe { enter(offset_of!(Table, $name), &[$($(pack(&$arg)),+),*], forward) }
            }
        )*

        pub static WRAPPERS: Table = Table { $($name: Some($name),)* ..Table::EMPTY };
    };
}

adapter_entries!(wrappers);
