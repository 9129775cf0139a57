//! The exported functions.

#![allow(non_snake_case, reason = "these are the C names")]

use std::ffi::{c_char, c_void};

use ferrule_abi::*;
use ferrule_support::fork;

use crate::{api, dispatch, native_command, reply, table};

/// A version script alone leaves a Rust library's symbols unversioned, and the directive works only
/// in the module that defines the function.
macro_rules! export {
    ($abi:literal fn $name:ident($($arg:ident: $ty:ty),*) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern $abi fn $name($($arg: $ty),*) -> Status $body

        std::arch::global_asm!(concat!(
            ".symver ", stringify!($name), ", ", stringify!($name), "@@@LIBUR_LOADER_0.12"
        ));
    };
}

/// An entry that calls the caller's own code may unwind, with that code's exception.
macro_rules! forward {
    ($name:ident as urEnqueueNativeCommandExp $parameters:tt) => { forward!(unwinding $name $parameters); };
    ($name:ident as urCommandBufferAppendNativeCommandExp $parameters:tt) => { forward!(unwinding $name $parameters); };
    (unwinding $name:ident($($arg:ident: $ty:ty),*)) => {
        export!("C-unwind" fn $name($($arg: $ty),*) {
            // SAFETY: the C caller's arguments are passed on as they are.
            unsafe { native_command::$name($($arg),*) }
        });
    };
    ($name:ident as $other:ident($($arg:ident: $ty:ty),*)) => {
        export!("C" fn $name($($arg: $ty),*) {
            // SAFETY: the C caller's arguments are passed on as they are.
            unsafe {
                match table::layers() {
                    None => dispatch::$name($($arg),*),
                    Some(layers) => layers.$name($($arg),*),
                }
            }
        });
    };
}

macro_rules! forward_to_adapters {
    ($(fn $name:ident($($($arg:ident: $ty:ty)|+),*) via $via:tt;)*) => {$(
        forward!($name as $name($($($arg: $ty),+),*));
    )*};
}

macro_rules! serve_here {
    ($(fn $name:ident($($($arg:ident: $ty:ty)|+),*);)*) => {$(
        export!("C" fn $name($($($arg: $ty),+),*) {
            // In a forked child that cannot use the runtime, a release succeeds and does nothing.
            if fork::is_forked() && matches!(stringify!($name), "urLoaderTearDown" | "urLoaderConfigRelease") {
                return Status::SUCCESS;
            }
            reply::guarded(|| {
                let _call = reply::unless_forked()?;
                // SAFETY: the C caller's arguments are passed on as they are.
                #[allow(unused_unsafe, reason = "an entry with no pointers is safe")]
                unsafe { api::$name($($($arg),+),*) }
            })
        });
    )*};
}

adapter_entries!(forward_to_adapters);
loader_entries!(serve_here);
