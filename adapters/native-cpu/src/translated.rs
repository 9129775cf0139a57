//! Programs made from SPIR-V. Each of their kernels is compiled into a shared library of its own.

use std::ffi::CStr;
use std::ptr::from_ref;
use std::sync::{Arc, LazyLock};

use ferrule_jit::compiler::Cxx;
use ferrule_jit::{self as jit, GroupSize, Range, Signature, Variant, host, with_memory_file};
use ferrule_kit::abi::{
    UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE, UR_RESULT_ERROR_IN_EVENT_LIST_EXEC_STATUS,
    UR_RESULT_ERROR_INVALID_OPERATION, UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, UR_RESULT_ERROR_OUT_OF_RESOURCES,
    UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE,
};
use ferrule_kit::backend::{ALLOCATION_ALIGNMENT, Address, KernelLimits, Launch};
use ferrule_kit::{Error, Result, ensure, error};

use crate::NativeCpu;

/// The sizes that a kernel may require.
pub const SUB_GROUP_SIZES: [u32; 7] = [1, 2, 4, 8, 16, 32, 64];

/// Code written for GPUs often keeps one value for each sub-group, with room for as many as a GPU has.
const USUAL_SUB_GROUP_SIZE: u32 = 32;

/// The compiler, or what to install.
pub static COMPILER: LazyLock<std::result::Result<Cxx, String>> = LazyLock::new(Cxx::find);

pub struct Program {
    pub code: jit::Program<Arc<Kernel>>,
    globals: Address,
    _storage: Vec<u8>,
}

pub struct Kernel {
    code: host::Kernel,
    signature: Signature,
    globals: Address,
}

impl Program {
    pub fn new(code: jit::Program<Arc<Kernel>>) -> Result<Self> {
        let mut storage = Vec::<u8>::new();
        storage
            .try_reserve_exact(code.globals().size as usize + ALLOCATION_ALIGNMENT)
            .map_err(|why| Error::new(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, why))?;
        let padding = storage.as_ptr().align_offset(ALLOCATION_ALIGNMENT);
        storage.resize(padding, 0);
        storage.extend(code.globals().image((storage.as_ptr().addr() + padding) as u64));
        Ok(Self { code, globals: Address::of(storage.as_mut_ptr()) + padding, _storage: storage })
    }

    pub fn kernel(&self, name: &CStr) -> Result<Arc<Kernel>> {
        self.code.kernel(name, |source| {
            let compiler =
                COMPILER.as_ref().map_err(|why| Error::new(UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE, why))?;
            let size = source.required_sub_group_size().filter(|size| SUB_GROUP_SIZES.contains(size));
            let source = source.with_sub_group_size(size.unwrap_or(USUAL_SUB_GROUP_SIZE));
            let compiled = source.compile(compiler, Variant { group: GroupSize::Any, range: Range::Wide })?;
            // SAFETY: the library is this translation, compiled for the host.
            let load = |path: &_| unsafe { host::Kernel::load(path, &compiled.translation.entry) };
            let code = with_memory_file(&compiled.code, load)
                .map_err(|why| error!(UR_RESULT_ERROR_OUT_OF_RESOURCES, "{name:?} cannot be loaded: {why}"))?
                .map_err(failure)?;
            Ok(Arc::new(Kernel {
                code,
                signature: source.signature(&compiled.translation),
                globals: self.globals,
            }))
        })
    }

    pub fn global(&self, name: &CStr) -> Result<(Address, usize)> {
        let (offset, size) = self.code.global(name)?;
        Ok((self.globals + offset, size))
    }
}

impl Kernel {
    pub fn limits(&self, of_device: KernelLimits) -> KernelLimits {
        self.signature.limits(of_device)
    }

    /// A launch that owns its arguments.
    pub fn prepare(&self, launch: &Launch<NativeCpu>) -> Result<host::Launch> {
        ensure!(
            launch.cooperative || launch.geometry.groups == [1; 3] || !self.code.uses_root_barrier(),
            UR_RESULT_ERROR_INVALID_OPERATION,
            "a kernel with a root-group barrier needs a cooperative launch, which `use_root_sync` asks for"
        );
        let dispatch = self.signature.dispatch(launch.geometry, host::MAX_GRID, self.globals)?;
        let mut parameters = Vec::with_capacity(launch.arguments.len() + 2);
        self.signature.list(launch.arguments, |value| parameters.push(value))?;
        parameters.push(from_ref(&dispatch.hidden).cast());
        let group_size = launch.geometry.local.map(|size| size as u32);
        // SAFETY: each parameter has a value that is long enough, and the caller vouches for what they point to.
        unsafe { self.code.launch(dispatch.grid, group_size, launch.local_bytes, &parameters) }
            .map_err(failure)
    }
}

pub fn failure(error: host::Error) -> Error {
    let code = match error {
        host::Error::Load(_) => UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE,
        host::Error::Resources(_) => UR_RESULT_ERROR_OUT_OF_RESOURCES,
        host::Error::Assert(_) | host::Error::Trap(_) => UR_RESULT_ERROR_IN_EVENT_LIST_EXEC_STATUS,
    };
    Error::new(code, error)
}
