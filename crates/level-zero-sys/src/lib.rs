//! The part of the Level Zero API that Ferrule uses, under its C names.
//!
//! `cargo xtask bindings` writes `generated/` with bindgen. It takes the names that the adapter and the mock
//! driver mention, so to use a new one, write the code and run that command.
//!
//! The functions are not linked. [`ze_functions!`] hands their declarations to another macro, from which the
//! adapter makes its table of function pointers and the mock makes its entry points.

#![allow(non_camel_case_types, non_snake_case, reason = "the driver's names")]

mod generated {
    include!("generated/types.rs");
    include!("generated/functions.rs");
}
mod handles;
mod structure_types;

pub use generated::*;
pub use handles::*;
pub use structure_types::Structure;

/// A version in the form that drivers report.
pub const fn version(major: u32, minor: u32) -> u32 {
    major << 16 | minor
}

impl Default for ze_driver_extension_properties_t {
    fn default() -> Self {
        Self { name: [0; _], version: 0 }
    }
}
