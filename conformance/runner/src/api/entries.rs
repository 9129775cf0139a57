//! One struct for each entry point, whose fields are its arguments. They default to zero and null.

#![allow(non_camel_case_types, non_snake_case, reason = "these are the C names")]

use std::any::Any;
use std::env;
use std::ffi::{c_char, c_void};
use std::fmt::Debug;
use std::sync::{LazyLock, OnceLock};

use ferrule_abi::*;
use ferrule_support::library::Library;

static LOADER: OnceLock<Library> = OnceLock::new();

/// Opens the loader of this install by its full path, since a search would find oneAPI's first.
pub fn open_loader() -> Result<(), String> {
    let program = env::current_exe().map_err(|error| error.to_string())?;
    // SAFETY: it is the library that was shipped with this program.
    let loader = unsafe { Library::open_file(&program.with_file_name("../lib/libur_loader.so.0")) }?;
    LOADER.get_or_init(|| loader);
    Ok(())
}

pub trait Value: Any + Debug {}

impl<T: Any + Debug> Value for T {}

/// One argument of a call.
pub struct Param<'a> {
    pub name: &'static str,
    /// As the list of entry points spells it.
    pub type_name: &'static str,
    pub value: &'a mut dyn Value,
}

pub trait Entry {
    fn name(&self) -> &'static str;

    fn params(&mut self) -> Vec<Param<'_>>;

    /// # Safety
    /// The arguments must be valid, or invalid in a way that the API promises to refuse.
    unsafe fn invoke(&self) -> Status;
}

macro_rules! entries {
    ($all:ident; $(fn $name:ident($($($arg:ident: $type:ty)|+),*) $(via $via:tt)?;)*) => {
        $(
            #[derive(Clone, Copy, Default)]
            pub struct $name {
                $($(pub $arg: $type,)+)*
            }

            impl Entry for $name {
                fn name(&self) -> &'static str {
                    stringify!($name)
                }

                fn params(&mut self) -> Vec<Param<'_>> {
                    Vec::from([$($(
                        Param { name: stringify!($arg), type_name: stringify!($type), value: &mut self.$arg },
                    )+)*])
                }

                unsafe fn invoke(&self) -> Status {
                    static ADDRESS: LazyLock<usize> = LazyLock::new(|| address_of(stringify!($name)));
                    type Function = unsafe extern "C" fn($($($type,)+)*) -> Status;
                    // SAFETY: the list of entry points gives the type, and the caller vouches for the rest.
                    unsafe { std::mem::transmute::<usize, Function>(*ADDRESS)($($(self.$arg,)+)*) }
                }
            }
        )*

        /// Each entry point of this list, with no argument set.
        pub fn $all() -> Vec<Box<dyn Entry>> {
            vec![$(Box::new($name::default())),*]
        }
    };
}

fn address_of(name: &str) -> usize {
    // SAFETY: an address has the size of a function pointer.
    let address = LOADER.get().and_then(|loader| unsafe { loader.function(name) });
    address.unwrap_or_else(|| panic!("the loader does not export {name}"))
}

macro_rules! of_adapters {
    ($($list:tt)*) => { entries!(adapter_calls; $($list)*); };
}
macro_rules! of_the_loader {
    ($($list:tt)*) => { entries!(loader_calls; $($list)*); };
}

ferrule_abi::adapter_entries!(of_adapters);
ferrule_abi::loader_entries!(of_the_loader);
