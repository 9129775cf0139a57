//! Runs SPIR-V where a driver cannot: the compilers for translated kernels, and the cache of their output.

pub mod cache;
mod cached;
pub mod compiler;
pub mod host;

pub use cached::{Code, compile};
