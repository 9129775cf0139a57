//! The C API, in a form that keeps cases short. Any surprise is a panic, which fails the case.

mod call;
pub mod codes;
mod command;
mod entries;
mod handle;
mod launch;
mod memory;
mod pass;
mod strict;
mod test;

pub use call::{Call, explain_errors_with, last_error, made, take_calls};
pub(crate) use call::{call, refuses};
pub use command::*;
pub use entries::*;
pub use handle::*;
pub use launch::*;
pub use memory::*;
pub use pass::*;
pub use strict::UNKNOWN_FLAG;
pub use test::*;
