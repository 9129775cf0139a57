//! One kernel of a SPIR-V program: compiling it, and matching a launch's arguments to its parameters.

use std::ffi::c_void;
use std::ptr::from_ref;
use std::sync::Arc;

use ferrule_kit::abi::{
    UR_RESULT_ERROR_INVALID_BINARY, UR_RESULT_ERROR_INVALID_KERNEL_ARGS,
    UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, UR_RESULT_ERROR_INVALID_KERNEL_NAME,
    UR_RESULT_ERROR_INVALID_VALUE, UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE,
    UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
};
use ferrule_kit::backend::{Address, Argument, Backend, Geometry, KernelLimits, KernelMetadata};
use ferrule_kit::{Error, Result, error, log};
use ferrule_spirv::{self as spirv, Dispatch, Module, Options, Parameter, Translation, Variant};
use ferrule_support::log::Level;

use crate::cached;
use crate::compiler::Compiler;

/// Code written for Intel's GPUs may read a little past its local memory, which elsewhere would be a fault.
pub const SPARE_LOCAL_BYTES: usize = 4096;

/// A kernel that has yet to be compiled.
pub struct Kernel {
    module: Arc<Module>,
    options: Options,
    name: String,
    declared: KernelMetadata,
    parameter_count: usize,
    constant_buffer_is_declared: bool,
}

/// One variant of a kernel, as the compiler gave it.
pub struct Compiled {
    pub code: Vec<u8>,
    pub translation: Translation,
}

/// What a launch must bring. All variants of a kernel have the same.
pub struct Signature {
    name: String,
    /// Each parameter but the hidden one, with the index of the argument that fills it.
    parameters: Vec<(Parameter, usize)>,
    argument_count: u32,
    has_constant_buffer: bool,
    sub_group_size: u32,
    local_bytes: usize,
    declared: KernelMetadata,
}

/// The translator's error, under the code that the API has for it.
pub(crate) fn refusal(error: spirv::Error) -> Error {
    let code = match error {
        spirv::Error::Invalid(_) => UR_RESULT_ERROR_INVALID_BINARY,
        spirv::Error::Link(_) | spirv::Error::Unresolved { .. } => UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
        spirv::Error::NoKernel(_) => UR_RESULT_ERROR_INVALID_KERNEL_NAME,
        spirv::Error::Unsupported { .. } => UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
    };
    Error::new(code, error)
}

impl Kernel {
    pub(crate) fn new(
        module: Arc<Module>,
        description: &spirv::Kernel,
        options: Options,
        constant_buffer_is_declared: bool,
    ) -> Self {
        let widen = |sizes: [u32; 3]| sizes.map(|size| size as usize);
        let declared = KernelMetadata {
            required_group_size: description.group_size.map(widen),
            max_group_sizes: description.max_group_size.map(widen),
            required_sub_group_size: description.sub_group_size,
            ..KernelMetadata::default()
        };
        let (name, parameter_count) = (description.name.clone(), description.parameters.len());
        Self { module, options, name, declared, parameter_count, constant_buffer_is_declared }
    }

    pub fn required_sub_group_size(&self) -> Option<u32> {
        self.declared.required_sub_group_size
    }

    /// A kernel that requires another size will be refused.
    pub fn with_sub_group_size(mut self, size: u32) -> Self {
        self.options.sub_group_size = size;
        self
    }

    pub fn compile(&self, compiler: &dyn Compiler, variant: Variant) -> Result<Compiled> {
        let compile = || {
            let options = Options { variant, ..self.options.clone() };
            let translation = self.module.translate(&self.name, &options).map_err(refusal)?;
            let code = cached::compile(compiler, &self.name, &translation.source).map_err(|messages| {
                error!(UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, "{:?} did not compile: {messages}", self.name)
            })?;
            Ok(Compiled { code, translation })
        };
        // The program's build is over, so there is no build log, and libsycl shows only warnings.
        compile().inspect_err(|error: &Error| log(Level::Warning, error))
    }

    pub fn signature(&self, translation: &Translation) -> Signature {
        // The parameter after the kernel's own is the buffer of constants, which may be one of its own as well.
        let last = (translation.parameters.len()).min(if self.constant_buffer_is_declared {
            self.parameter_count
        } else {
            usize::MAX
        });
        let parameters = (translation.parameters.iter().enumerate())
            .map(|(index, &parameter)| (parameter, index.min(last.saturating_sub(1))))
            .collect();
        Signature {
            name: self.name.clone(),
            parameters,
            argument_count: last as u32,
            has_constant_buffer: !self.options.constant_buffer.is_empty(),
            sub_group_size: self.options.sub_group_size,
            local_bytes: translation.local_bytes as usize,
            declared: self.declared,
        }
    }
}

impl Signature {
    /// Adds what the module says to what the device does.
    pub fn limits(&self, of_device: KernelLimits) -> KernelLimits {
        KernelLimits {
            argument_count: Some(self.argument_count),
            ignores_surplus_argument: self.has_constant_buffer,
            runs_any_range: true,
            max_sub_group_size: self.sub_group_size,
            preferred_multiple: self.sub_group_size as usize,
            static_local_bytes: of_device.static_local_bytes.max(self.local_bytes),
            declared: self.declared,
            ..of_device
        }
    }

    pub fn declares_local_memory(&self) -> bool {
        self.local_bytes > 0
    }

    /// The size of each parameter, the hidden one last.
    pub fn sizes(&self) -> Vec<usize> {
        let visible = self.parameters.iter().map(|(parameter, _)| parameter.size() as usize);
        visible.chain([size_of::<spirv::Hidden>()]).collect()
    }

    /// Tells where the value of each parameter but the hidden one is.
    #[inline(always)]
    pub fn list<B: Backend>(&self, arguments: &[Argument<B>], mut add: impl FnMut(*const c_void)) -> Result {
        for &(parameter, index) in &self.parameters {
            let size = parameter.size() as usize;
            add(match (arguments.get(index), parameter) {
                // The parameter has 32 bits, which are the first of a little-endian number.
                (Some(Argument::Local { offset, .. }), Parameter::Local) => from_ref(offset).cast(),
                (Some(Argument::Local { .. }), _) | (_, Parameter::Local) => {
                    return Err(self.wrong_kind(index));
                }
                (Some(Argument::Pointer(address)), _) if size <= size_of::<usize>() => {
                    from_ref(address).cast()
                }
                (Some(Argument::Value(bytes)), _) if size <= bytes.len() => bytes.as_ptr().cast(),
                (Some(Argument::Value(_) | Argument::Pointer(_)), _) => {
                    return Err(self.too_short(index, size));
                }
                _ => return Err(self.wrong_kind(index)),
            });
        }
        Ok(())
    }

    /// Lays a launch's work-groups over a grid of at most `max_grid`.
    #[inline(always)]
    pub fn dispatch(&self, geometry: &Geometry, max_grid: [u32; 3], globals: Address) -> Result<Dispatch> {
        let [offset, groups] = [geometry.offset, geometry.groups].map(|sizes| sizes.map(|size| size as u64));
        let dispatch = Dispatch::new(offset, groups, geometry.local.map(|size| size as u32), max_grid);
        let mut dispatch = dispatch.ok_or_else(|| self.too_many_groups(geometry))?;
        (dispatch.hidden.globals, dispatch.hidden.dimensions) =
            (globals.0 as u64, geometry.dimensions.into());
        Ok(dispatch)
    }

    #[cold]
    fn wrong_kind(&self, index: usize) -> Error {
        let code = UR_RESULT_ERROR_INVALID_KERNEL_ARGS;
        error!(code, "argument {index} of {} is not of the kind that its parameter takes", self.name)
    }

    #[cold]
    fn too_short(&self, index: usize, size: usize) -> Error {
        let code = UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        error!(code, "argument {index} of {} has fewer than the {size} bytes of its parameter", self.name)
    }

    #[cold]
    fn too_many_groups(&self, Geometry { groups, .. }: &Geometry) -> Error {
        error!(
            UR_RESULT_ERROR_INVALID_VALUE,
            "{groups:?} work-groups of {} are more than a launch holds", self.name
        )
    }
}
