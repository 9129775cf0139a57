//! The C ABI of Ferrule: types, the list of entry points and the adapter table. It has no logic.

#![allow(non_camel_case_types, non_snake_case, reason = "these are the C names")]

mod adapter;
pub mod entries;
mod ext;
mod loader_entries;
mod loader_ext;
mod raw;
mod status;
mod types;

pub use adapter::*;
pub use ext::*;
pub use loader_ext::*;
pub use raw::{CEnum, Raw};
pub use status::Status;
pub use types::*;
