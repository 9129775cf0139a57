//! What every adapter shares. A backend implements [`backend::Backend`] and calls [`export_adapter!`].
//!
//! A call passes through the modules in this order:
//!
//! - `boundary` turns C arguments into Rust values, and errors and panics into result codes. It is the
//!   only code that touches the caller's pointers.
//! - `api` has one safe function for each entry point, under its C name.
//! - `model` has the objects behind the handles, and all that works alike on every backend.
//! - [`backend`] is what is left for a driver to do.

mod api;
pub mod backend;
mod boundary;
mod error;
mod host;
pub mod limits;
mod model;

#[doc(hidden)]
pub use boundary::export;
pub use error::{Error, Result};
pub use host::{host_clock, log, no_thread};
pub use {ferrule_abi as abi, ferrule_plugin as plugin, ferrule_support as support};

/// The names that `boundary`, `api` and `model` share. Where a backend trait and a model object have one
/// name, it means the object.
mod prelude {
    pub use std::ffi::{CStr, CString, c_char, c_void};
    pub use std::sync::{Arc, OnceLock, Weak};

    pub use ferrule_abi::*;
    pub use parking_lot::Mutex;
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
