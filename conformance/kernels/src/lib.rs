//! The test kernels: their images as the real compiler made them, and a host twin of each.
//!
//! `sycl/kernels.hpp` is the source, and `cargo xtask kernels` regenerates `images/` from it.

mod machine;
pub mod programs;
mod twin;
pub mod twins;

pub use machine::{Machine, on_machine};
pub use programs::{Image, Metadata, Program};
pub use twin::{Entry, Granularity, Param, State, Twin};

/// The symbol of the device global in the program `globals`, which is four `u32`.
pub const GLOBAL_SYMBOL: &str = "totals";

/// The twin of the entry with this name, or of its `_with_offset` variant.
pub fn find(entry: &str) -> Option<&'static Twin> {
    let name = entry.strip_suffix("_with_offset").unwrap_or(entry);
    let mut twins = programs::ALL.iter().flat_map(|program| program.kernels);
    twins.find(|twin| twin.name.to_bytes() == name.as_bytes()).copied()
}
