//! Translates SPIR-V kernels to C++.
//!
//! ```text
//! bytes ── read ──▶ Module ── link ──▶ Module ── reach ──▶ one kernel's part ── write ──▶ C++
//! ```
//!
//! The text that comes out is the same for NVRTC, hipRTC and the host's compiler. What differs between
//! them is in the headers of `prelude/`, which the text begins with.

#![forbid(unsafe_code)]

mod error;
mod ir;
mod kernel;
mod launch;
mod options;
mod passes;
mod read;
mod write;

use std::collections::BTreeMap;

pub use error::{Error, Result};
pub use kernel::{Kernel, Parameter};
pub use launch::{Dispatch, GroupSize, Hidden, Range, Variant};
pub use options::{BufferedConstant, FloatOptions, Options};
pub use passes::globals::{Global, Globals};
pub use read::{is_spirv, refused_capability};
pub use write::{HIPRTC_FLAGS, HOST_FLAGS, NVRTC_FLAGS, Translation};

/// A SPIR-V module, or several that were linked.
///
/// A feature that cannot be translated is no error here. It is one for the kernels that reach it.
#[derive(Clone, Debug)]
pub struct Module(ir::Module);

impl Module {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::parse_specialized(bytes, &BTreeMap::new())
    }

    /// `values` has the little-endian bytes of specialization constants, by their ids.
    pub fn parse_specialized(bytes: &[u8], values: &BTreeMap<u32, Vec<u8>>) -> Result<Self> {
        let mut module = read::module(bytes, values)?;
        for blocks in module.functions.values_mut().flat_map(|function| &mut function.blocks) {
            passes::sums::reorder(blocks);
            passes::roots::classify(blocks);
            passes::divisions::share(blocks);
        }
        Ok(Self(module))
    }

    /// Resolves each module's imports from the others. Those that none of them exports stay open.
    pub fn link(modules: impl IntoIterator<Item = Self>) -> Result<Self> {
        passes::link::link(modules.into_iter().map(|module| module.0)).map(Self)
    }

    /// The symbols that are still open. Those that the translator implements itself are left out.
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.0.symbols().filter(|(_, symbol)| symbol.imported).map(|(_, symbol)| &*symbol.name)
    }

    pub fn exports(&self) -> impl Iterator<Item = &str> {
        self.0.symbols().filter(|(_, symbol)| !symbol.imported).map(|(_, symbol)| &*symbol.name)
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.0.kernels
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels().iter().find(|kernel| kernel.name == name)
    }

    /// The block of device memory that this module's kernels share.
    pub fn globals(&self) -> Result<Globals> {
        Globals::of(&self.0)
    }

    pub fn translate(&self, kernel: &str, options: &Options) -> Result<Translation> {
        let found = self.kernel(kernel).ok_or_else(|| Error::NoKernel(kernel.to_owned()))?;
        passes::reach::reach(&self.0, found)
            .and_then(|reached| write::kernel(&self.0, found, &reached, options))
            .map_err(|fault| fault.in_kernel(kernel))
    }
}
