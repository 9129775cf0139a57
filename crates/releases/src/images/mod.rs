//! The device images of a SYCL program, as libsycl knows them.
//!
//! libsycl hands SPIR-V only to OpenCL and Level Zero. To get it to another backend, Ferrule registers an
//! *alias* of each SPIR-V image: a second description of the same bytes, which calls them native code for that
//! backend. When libsycl passes those bytes to `urProgramCreateWithBinary`, [`aliased`] knows them by their address.

mod alias;
mod coverage;
mod descriptor;
mod linking;
mod object;
mod registry;

pub use coverage::{any_kernel_runs, every_kernel_runs};
pub use descriptor::Image;
pub use linking::Aliased;
pub use registry::{Devices, aliased, register_aliases, takes_demoted};
