//! The test kernels: their images as the real compiler made them, and a host kernel of each.
//!
//! `sycl/kernels.hpp` is the source, and `cargo xtask kernels` regenerates `images/` from it.

mod host_kernel;
pub mod host_kernels;
mod machine;
pub mod programs;

pub use host_kernel::{Entry, Granularity, HostKernel, Param, State};
pub use machine::{Machine, on_machine};
pub use programs::{Image, Metadata, Program};

/// The host kernel of the entry with this name, or of its `_with_offset` variant.
pub fn find(entry: &str) -> Option<&'static HostKernel> {
    let name = entry.strip_suffix("_with_offset").unwrap_or(entry);
    let mut host_kernels = programs::ALL.iter().flat_map(|program| program.kernels);
    host_kernels.find(|host_kernel| host_kernel.name.to_bytes() == name.as_bytes()).copied()
}
