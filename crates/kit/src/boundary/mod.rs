//! From C to Rust and back.
//!
//! An entry's parameters become the arguments of the `api` function of the same name through
//! [`FromRaw`], which that function's own signature selects.

mod callbacks;
mod descriptors;
mod from_raw;
mod guard;
mod handle;
mod launch;
mod order;
mod program;
mod reply;
mod values;

pub use callbacks::*;
pub use descriptors::*;
pub use from_raw::*;
pub use guard::*;
pub use launch::*;
pub use order::*;
pub use program::*;
pub use reply::*;
pub use values::*;
