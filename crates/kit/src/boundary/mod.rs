//! From C to Rust and back.
//!
//! An entry's parameters become the arguments of the `api` function of the same name through
//! [`FromRaw`], which that function's own signature selects.

mod callbacks;
mod descriptors;
mod exit;
pub mod export;
mod guard;
mod handle;
mod launch;
mod order;
mod program;
mod reply;
mod values;

pub use callbacks::*;
pub use descriptors::*;
pub use exit::finish_work_at_exit;
pub use guard::{last_error, note_error, watch_for_fork};
pub use handle::*;
pub use launch::*;
pub use order::*;
pub use program::*;
pub use reply::*;
pub use values::*;

/// The C names of the parameters that a value is made from, for messages.
pub type Names = &'static [&'static str];

/// A checked Rust value made from the C parameter, or tuple of parameters, `R`.
pub trait FromRaw<R>: Sized {
    /// # Safety
    /// Each pointer in `raw` is null or valid as the C API specifies, for as long as the result lives.
    unsafe fn from_raw(raw: R, names: Names) -> crate::Result<Self>;
}
