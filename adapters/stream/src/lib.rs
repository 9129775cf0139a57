//! One engine for CUDA and HIP. An adapter implements [`Driver`] and [`Vendor`].

pub mod api;
mod driver;

pub use driver::*;

/// The entry of [`Facts::fill_module`]. Its parameters are `u64` address, pitch in bytes, words in a row and
/// rows; `u32` bytes in a word (1, 4 or 16) and words in the pattern; and the pattern, in 512 bytes aligned
/// to 16. Word `i` of each row becomes word `i % period` of the pattern.
pub const FILL_KERNEL: &std::ffi::CStr = c"ferrule_fill";
