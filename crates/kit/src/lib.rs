//! What every adapter shares. A backend implements [`backend::Backend`] and calls [`export_adapter!`].
//!
//! Each of these modules imports only from those after it:
//!
//! - `export` builds the table of C functions.
//! - `api` has one safe function for each entry point, under its C name.
//! - `boundary` turns C arguments into Rust values, and errors and panics into result codes.
//! - `model` has the objects behind the handles, and all that works alike on every backend.
//! - [`backend`] is what is left for a driver to do.
//!
//! Only `boundary` reads the caller's structs, arrays and strings. The memory that a command works on is
//! another matter: it travels as a [`backend::Address`], and the backend or its driver reads and writes it.
//! Nothing can check such an address, or a driver's handle that the caller brings. So the backend's methods
//! that trust one are `unsafe`, and the kit calls them on the promise that the C caller makes. That promise is
//! the contract of the exported functions, which are the only way into `api` and `model`.

mod api;
pub mod backend;
mod boundary;
mod error;
#[doc(hidden)]
pub mod export;
mod host;
#[cfg(test)]
mod interleavings;
pub mod limits;
mod model;
mod sync;

pub use error::{Error, Result};
pub use ferrule_abi as abi;
pub use ferrule_plugin as plugin;
pub use ferrule_support as support;
pub use host::{host_clock, host_copy, host_vector, log, no_thread};
