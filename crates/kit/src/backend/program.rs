//! Modules and kernels. A module never changes: each build step makes a new one.

use std::ffi::CStr;
use std::sync::Arc;

use ferrule_abi::*;
use ferrule_spirv::BufferedConstant;

use super::{Address, Backend, Object};
use crate::{Error, Result};

pub struct Build<'a, B: Backend> {
    /// Exactly one, unless [`Backend::OBJECTS_SPAN_DEVICES`].
    pub devices: &'a [&'static B::Device],
    pub input: Input<'a, B>,
    /// [`Stage::Object`] or [`Stage::Executable`].
    pub output: Stage,
    pub options: &'a CStr,
    pub metadata: &'a Metadata,
    pub constants: &'a [SpecializationConstant],
}

pub enum Input<'a, B: Backend> {
    Spirv(&'a SpirvCode),
    /// One for each device. The bytes are the kit's copy, aligned to 16 and followed by a NUL.
    Binaries(&'a [&'a [u8]]),
    /// Objects to link.
    Objects(&'a [&'a B::Module]),
    /// An imported module that may still need building.
    Imported(&'a B::Module),
}

/// A program's SPIR-V. It is one module and nothing else, unless it came from an alias image, which only
/// backends that translate SPIR-V are given.
#[derive(Clone, Debug, Default)]
pub struct SpirvCode {
    /// The first has the kernels, and the others have what it imports.
    pub modules: Vec<Arc<Vec<u8>>>,
    /// The specialization constants that kernels read from a buffer, which follows their own arguments.
    pub constant_buffer: Vec<BufferedConstant>,
    /// That buffer is instead the last of each kernel's own parameters.
    pub constant_buffer_is_declared: bool,
}

impl SpirvCode {
    /// The module with the kernels. The kit has checked its header and its instructions' lengths.
    pub fn main(&self) -> &[u8] {
        self.modules.first().map_or(&[], |module| module)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Source,
    Object,
    Library,
    Executable,
}

#[derive(Clone, Debug)]
pub struct SpecializationConstant {
    pub id: u32,
    pub value: Vec<u8>,
}

/// What the compiler says of a program's symbols. The kit itself applies the group sizes, and maps the
/// names of device globals.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub kernels: std::collections::HashMap<String, KernelMetadata>,
    /// The symbol in the module for each device global's id.
    pub globals: std::collections::HashMap<String, String>,
    /// HIP's flag for relocatable code, which must be linked before it can be loaded.
    pub needs_finalization: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelMetadata {
    pub required_group_size: Option<[usize; 3]>,
    pub max_group_sizes: Option<[usize; 3]>,
    pub max_linear_group_size: Option<usize>,
    pub required_sub_group_size: Option<u32>,
    /// A native CPU entry that is called once for each work-group, not for each work-item.
    pub per_work_group: bool,
}

pub struct ImportedModule<B: Backend> {
    pub module: B::Module,
    pub stage: Stage,
    /// The native handles of its devices. Empty means all of the context's.
    pub devices: Vec<usize>,
}

pub trait Module<B: Backend>: Object {
    fn kernel(&self, name: &CStr) -> Result<B::Kernel>;

    fn kernel_names(&self) -> Result<Vec<String>>;

    /// What `Input::Binaries` would take to make this module again.
    fn binary(&self, _device: &'static B::Device) -> Result<Vec<u8>> {
        Err(Error::unsupported("saving a program's binary"))
    }

    /// The address and size of a device global.
    fn global(&self, _device: &'static B::Device, _symbol: &CStr) -> Result<(Address, usize)> {
        Err(Error::unsupported("device globals"))
    }

    fn function_pointer(&self, _device: &'static B::Device, _name: &CStr) -> Result<Address> {
        Err(Error::unsupported("pointers to device functions"))
    }
}

/// What a kernel needs and allows on one device. The kit asks once.
#[derive(Clone, Debug, Default)]
pub struct KernelLimits {
    /// Parameters that the caller sets, where the driver or the image tells.
    pub argument_count: Option<u32>,
    /// The caller may set one argument more, which the kernel does not get.
    pub ignores_surplus_argument: bool,
    /// The device's limit on the count of work-groups does not apply.
    pub runs_any_range: bool,
    pub max_group_size: usize,
    /// The size to aim for when the caller gives none. Zero leaves it to the kit.
    pub best_group_size: usize,
    pub preferred_multiple: usize,
    pub max_sub_group_size: u32,
    pub static_local_bytes: usize,
    pub private_bytes: usize,
    pub registers: Option<u32>,
    /// The registers that a work-group can have, where libsycl can explain a shortage of them: on CUDA.
    pub registers_per_group: Option<usize>,
    /// Why the kernel must not run, if its compiler is known to have got it wrong.
    pub defect: Option<String>,
    pub spill_bytes: Option<u32>,
    /// What the image itself declares. Program metadata takes precedence.
    pub declared: KernelMetadata,
    pub required_sub_group_count: u32,
    pub attributes: String,
}

/// A hint that holds for a kernel's later launches.
#[derive(Clone, Copy, Debug)]
pub enum KernelSetting<'a> {
    /// It may reach USM that is not among its arguments.
    IndirectAccess(bool),
    Reaches(&'a [Address]),
    Cache(ur_kernel_cache_config_t),
}

/// Several threads may launch one kernel at once, each with its own arguments. A `device` is one that
/// the module was built for, or shares its root with one.
pub trait Kernel<B: Backend>: Object {
    fn limits(&self, device: &'static B::Device) -> Result<KernelLimits>;

    /// How many groups of this size are sure to run together, with or without an offset. It is asked
    /// with [`Features::COOPERATIVE_LAUNCH`], and only of a group that fits the kernel's limits.
    fn max_cooperative_groups(
        &self,
        _device: &'static B::Device,
        _local: [usize; 3],
        _local_bytes: usize,
    ) -> Result<u32> {
        Ok(1)
    }

    fn configure(&self, _setting: KernelSetting) -> Result {
        Ok(())
    }
}
