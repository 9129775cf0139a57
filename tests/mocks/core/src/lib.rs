//! What the mock drivers share. They are test tools, and no evidence about hardware.
//!
//! Every mock has a [`Ledger`], which reads the [`Knobs`] and writes the [`Report`].
//! The CUDA and HIP mocks also share their whole machine, [`gpu`].

pub mod gpu;
mod hide;
pub mod knobs;
pub mod ledger;
pub mod report;

pub use knobs::Knobs;
pub use ledger::{Fault, Ledger};
pub use report::Report;
