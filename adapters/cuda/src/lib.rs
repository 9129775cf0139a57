//! The CUDA adapter.

pub mod driver;
