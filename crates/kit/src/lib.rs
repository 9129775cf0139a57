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
//! Nothing can check such an address, so the kit relies on the promise that the C caller makes.

mod api;
pub mod backend;
mod boundary;
mod error;
#[doc(hidden)]
pub mod export;
mod fork;
mod host;
#[cfg(test)]
mod interleavings;
pub mod limits;
mod model;
mod sync;

pub use error::{Error, Result};
pub use host::{host_clock, log, no_thread};
pub use {ferrule_abi as abi, ferrule_plugin as plugin, ferrule_support as support};

/// The names that `boundary`, `api` and `model` share. Where a backend trait and a model object have one
/// name, it means the object.
mod prelude {
    pub use std::ffi::{CStr, CString, c_char, c_void};
    pub use std::sync::{Arc, OnceLock, Weak};

    pub use crate::fork::{is_forked, watch_for_fork};
    pub use crate::host::host_vector;
    pub use ferrule_abi::*;
    pub use ferrule_support::sync::{Mutex, MutexGuard, rank};
    pub use smallvec::SmallVec;

    pub use crate::backend::*;
    pub use crate::backend::{
        Buffer as _, Context as _, Device as _, Event as _, Image as _, Kernel as _, Queue as _,
    };
    pub use crate::boundary::*;
    pub use crate::model::*;
    pub use crate::model::{Buffer, Context, Device, Event, Image, Kernel, Platform, Queue};
    pub use crate::{Error, Result, bail, ensure, error, limits};
}
