//! Runs SPIR-V where a driver cannot.
//!
//! A backend keeps a [`Program`], which hands it each [`Kernel`] when that is first needed. The kernel is
//! translated to C++, and its code then comes from the [`cache`] or from a [`compiler`]. [`host`] runs such
//! code on the CPU.

pub mod cache;
mod cached;
pub mod compiler;
pub mod host;
mod kernel;
mod memory_file;
mod program;

pub use cached::compile;
pub use ferrule_spirv::{Dispatch, GroupSize, Range, Variant};
pub use kernel::{Compiled, Kernel, SPARE_LOCAL_BYTES, Signature};
pub use memory_file::with_memory_file;
pub use program::{Program, is_saved_program};

/// The answer to `UR_DEVICE_INFO_IL_VERSION`.
pub const IL_VERSIONS: &str = "SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4 SPIR-V_1.5 SPIR-V_1.6";
