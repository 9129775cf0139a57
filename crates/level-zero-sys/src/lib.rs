//! The part of the Level Zero API that Ferrule uses, under its C names.
//!
//! The adapter calls it and the mock driver implements it. `tests/header.rs` compares it with
//! `ze_api.h`.

#![allow(non_camel_case_types, non_snake_case, reason = "the driver's names")]

mod constants;
mod functions;
mod types;

pub use constants::*;
pub use functions::*;
pub use types::*;

/// A version in the form that drivers report.
pub const fn version(major: u32, minor: u32) -> u32 {
    major << 16 | minor
}
