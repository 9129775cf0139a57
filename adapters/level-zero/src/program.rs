//! Modules. The driver has no separate compile step, so an object is its input, kept until it is linked.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, Address, Build, ImportedModule, Input, Native, Object, SpecializationConstant, Stage,
};
use ferrule_kit::{Result, bail, ensure, error};
use level_zero_sys::*;

use crate::LevelZero;
use crate::device::Device;
use crate::driver::{Owned, call, get, get_all, text, ze};
use crate::hardware::{Hardware, RELAXED_ALLOCATION_LIMITS};
use crate::kernel::{Kernel, SharedModule};

/// Intel's compiler adds a kernel of this name to hold a module's symbols. It is not the program's.
const SYMBOL_TABLE: &CStr = c"Intel_Symbol_Table_Void_Program";

const SPIRV_MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();

#[derive(Clone)]
pub enum Module {
    Object(Vec<ModuleInput>),
    Executable(SharedModule),
}

/// SPIR-V or a native binary, and how to build it.
#[derive(Clone)]
pub struct ModuleInput {
    code: Arc<[u8]>,
    options: CString,
    constants: Vec<SpecializationConstant>,
}

impl ModuleInput {
    fn is_spirv(&self) -> bool {
        self.code.starts_with(&SPIRV_MAGIC)
    }
}

/// Specialization constants as the driver takes them.
struct Constants {
    ids: Vec<u32>,
    values: Vec<*const c_void>,
    /// The driver reads as many bytes as the module declares, up to 8, whatever the caller gave.
    _storage: Vec<Vec<u8>>,
}

impl Constants {
    fn of(input: &ModuleInput) -> Self {
        let storage: Vec<_> =
            input.constants.iter().map(|constant| [&constant.value[..], &[0; 8]].concat()).collect();
        Self {
            ids: input.constants.iter().map(|constant| constant.id).collect(),
            values: storage.iter().map(|value| value.as_ptr().cast()).collect(),
            _storage: storage,
        }
    }

    fn raw(&self) -> ze_module_constants_t {
        ze_module_constants_t {
            numConstants: self.ids.len() as u32,
            pConstantIds: self.ids.as_ptr(),
            pConstantValues: self.values.as_ptr().cast_mut(),
        }
    }
}

/// Runs a step that writes a build log even if it fails, and adds the text to `log`.
///
/// # Safety
/// `step` must write nothing, or the handle of a new build log.
unsafe fn with_log(
    log: &mut String,
    step: impl FnOnce(*mut ze_module_build_log_handle_t) -> Result,
) -> Result {
    let mut handle = ze_module_build_log_handle_t::default();
    let outcome = step(&mut handle);
    if handle.0 != 0 {
        // SAFETY: the log is ours, and `get_all` supplies the array.
        unsafe {
            let bytes = get_all(|size, out| call!(zeModuleBuildLogGetString(handle, size, out)));
            *log += &text(&bytes.unwrap_or_default());
            (ze().zeModuleBuildLogDestroy)(handle);
        }
    }
    outcome
}

fn create(
    context: &Owned<ze_context_handle_t>,
    on: &Hardware,
    inputs: &[ModuleInput],
    log: &mut String,
) -> Result<Owned<ze_module_handle_t>> {
    let all_spirv = inputs.iter().all(ModuleInput::is_spirv);
    if inputs.len() > 1 {
        ensure!(
            all_spirv,
            UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
            "Level Zero links only SPIR-V, not native binaries"
        );
        let can_link = on.driver.has(ZE_MODULE_PROGRAM_EXP_NAME);
        ensure!(
            can_link,
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "the driver lacks {}",
            ZE_MODULE_PROGRAM_EXP_NAME.to_string_lossy()
        );
    }
    let sizes: Vec<_> = inputs.iter().map(|input| input.code.len()).collect();
    let codes: Vec<_> = inputs.iter().map(|input| input.code.as_ptr()).collect();
    let options: Vec<_> = inputs.iter().map(|input| input.options.as_ptr()).collect();
    let constants: Vec<_> = inputs.iter().map(Constants::of).collect();
    let raw: Vec<_> = constants.iter().map(Constants::raw).collect();
    let pointers: Vec<_> =
        raw.iter().map(|raw| if all_spirv && raw.numConstants > 0 { raw } else { null() }).collect();
    let mut several = ze_module_program_exp_desc_t {
        count: inputs.len() as u32,
        inputSizes: sizes.as_ptr(),
        pInputModules: codes.as_ptr().cast_mut(),
        pBuildFlags: options.as_ptr().cast_mut(),
        pConstants: pointers.as_ptr().cast_mut(),
        ..Default::default()
    };
    let desc = ze_module_desc_t {
        pNext: if inputs.len() > 1 { several.as_next() } else { null_mut() },
        format: if all_spirv { ZE_MODULE_FORMAT_IL_SPIRV } else { ZE_MODULE_FORMAT_NATIVE },
        inputSize: sizes[0],
        pInputModule: codes[0],
        pBuildFlags: if inputs.len() > 1 { c"".as_ptr() } else { options[0] },
        pConstants: pointers[0],
        ..Default::default()
    };
    // SAFETY: all that the descriptors point to lives until the call returns.
    unsafe {
        Owned::new(ze().zeModuleDestroy, |out| {
            with_log(log, |log| call!(zeModuleCreate(context.handle(), on.handle, &desc, out, log)))
        })
    }
}

/// The driver builds a module that lacks symbols, and names them only when it is asked to link it.
fn require_no_imports(module: &Owned<ze_module_handle_t>, log: &mut String) -> Result {
    let mut module = module.handle();
    // SAFETY: the module is live, and the results are writable.
    unsafe {
        if get(|out| call!(zeModuleGetProperties(module, out)))?.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS != 0
        {
            with_log(log, |log| call!(zeModuleDynamicLink(1, &mut module, log)))?;
        }
    }
    Ok(())
}

impl Module {
    pub fn build(
        context: &Owned<ze_context_handle_t>,
        build: &Build<LevelZero>,
        log: &mut String,
    ) -> Result<Self> {
        let mut options = build.options.to_bytes().to_vec();
        if *RELAXED_ALLOCATION_LIMITS {
            options.extend(b" -ze-opt-greater-than-4GB-buffer-required");
        }
        let options = CString::new(options).expect("neither part has a NUL");
        let input = |code: &[u8]| ModuleInput {
            code: code.into(),
            options: options.clone(),
            constants: build.constants.into(),
        };
        let (inputs, failure) = match build.input {
            Input::Imported(module) | Input::Objects(&[module @ Self::Executable(_)]) => {
                return Ok(module.clone());
            }
            Input::Spirv(code) => (vec![input(code.main())], UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE),
            Input::Binaries(codes) => (vec![input(codes[0])], UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE),
            Input::Objects(objects) => {
                (Self::inputs(objects, build.options)?, UR_RESULT_ERROR_PROGRAM_LINK_FAILURE)
            }
        };
        if build.output != Stage::Executable {
            return Ok(Self::Object(inputs));
        }
        let built = create(context, build.devices[0].root, &inputs, log)
            .and_then(|module| require_no_imports(&module, log).map(|()| module));
        built.map(|module| Self::Executable(Arc::new(module))).map_err(|error| match error.code() {
            UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE | UR_RESULT_ERROR_PROGRAM_LINK_FAILURE => {
                error.with_code(failure)
            }
            _ => error,
        })
    }

    /// The inputs of all the objects, with the link options after each one's own. The driver joins the
    /// inputs' options with nothing between them, so each starts with a space.
    fn inputs(objects: &[&Self], link_options: &CStr) -> Result<Vec<ModuleInput>> {
        let mut all = Vec::new();
        for object in objects {
            let Self::Object(inputs) = object else {
                bail!(UR_RESULT_ERROR_INVALID_OPERATION, "a program that is already built cannot be linked");
            };
            all.extend(inputs.iter().map(|input| {
                let options = [b" ", input.options.to_bytes(), b" ", link_options.to_bytes()].concat();
                ModuleInput {
                    options: CString::new(options).expect("neither part has a NUL"),
                    ..input.clone()
                }
            }));
        }
        Ok(all)
    }

    /// # Safety
    /// `native` must be a live module.
    pub unsafe fn import(native: Native) -> ImportedModule<LevelZero> {
        // SAFETY: the caller vouches for the module.
        let module = Self::Executable(Arc::new(unsafe { Owned::import(ze().zeModuleDestroy, native) }));
        ImportedModule { module, stage: Stage::Executable, devices: Vec::new() }
    }

    fn executable(&self) -> Result<&SharedModule> {
        match self {
            Self::Executable(module) => Ok(module),
            Self::Object(_) => {
                bail!(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not linked yet")
            }
        }
    }
}

impl Object for Module {
    fn native(&self) -> Result<usize> {
        Ok(self.executable()?.handle().0)
    }
}

impl backend::Module<LevelZero> for Module {
    fn kernel(&self, name: &CStr) -> Result<Kernel> {
        Kernel::new(self.executable()?, name)
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let module = self.executable()?.handle();
        // SAFETY: `get_all` supplies the array, and the names are C strings that live as long as the module.
        unsafe {
            let names = get_all(|count, out| call!(zeModuleGetKernelNames(module, count, out)))?;
            let names =
                names.into_iter().map(|name| CStr::from_ptr(name)).filter(|&name| name != SYMBOL_TABLE);
            Ok(names.map(|name| name.to_string_lossy().into_owned()).collect())
        }
    }

    fn binary(&self, _: &'static Device) -> Result<Vec<u8>> {
        if let Self::Object(inputs) = self
            && let [input] = &inputs[..]
        {
            return ferrule_kit::host_copy(&input.code);
        }
        let module = self.executable()?.handle();
        // SAFETY: `get_all` supplies the array.
        get_all(|size, out| unsafe { call!(zeModuleGetNativeBinary(module, size, out)) })
    }

    fn global(&self, _: &'static Device, symbol: &CStr) -> Result<(Address, usize)> {
        let (module, mut size, mut address) = (self.executable()?.handle(), 0, null_mut());
        // SAFETY: the name is a C string, and the results are writable.
        let found =
            unsafe { call!(zeModuleGetGlobalPointer(module, symbol.as_ptr(), &mut size, &mut address)) };
        // Intel's driver blames a missing build option for any name that it does not find.
        found.map_err(|error| match error.code() {
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE | UR_RESULT_ERROR_INVALID_VALUE => {
                error!(UR_RESULT_ERROR_INVALID_VALUE, "the program has no device global {symbol:?}")
            }
            _ => error,
        })?;
        Ok((Address::of(address), size))
    }

    fn function_pointer(&self, _: &'static Device, name: &CStr) -> Result<Address> {
        let module = self.executable()?.handle();
        // SAFETY: the name is a C string, and the result is writable.
        match get(|out| unsafe { call!(zeModuleGetFunctionPointer(module, name.as_ptr(), out)) }) {
            Ok(function) => Ok(Address::of(function)),
            // The driver has one answer for a kernel, which has no address, and for an unknown name.
            Err(error) if error.code() == UR_RESULT_ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE => {
                let is_kernel =
                    self.kernel_names()?.iter().any(|kernel| kernel.as_bytes() == name.to_bytes());
                Err(if is_kernel { error } else { error.with_code(UR_RESULT_ERROR_INVALID_KERNEL_NAME) })
            }
            Err(error) => Err(error),
        }
    }
}
