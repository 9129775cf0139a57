//! Modules, which are OpenCL programs, and their build logs.

use std::ffi::{CStr, CString, c_char};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;

use ferrule_kernels::HostKernel;
use level_zero_sys::*;
use opencl_sys::*;

use crate::config::Device;
use crate::failure::{CallResult, accept_if, require};
use crate::ffi::{Array, FromC, chained, with_nul};
use crate::opencl::{self, NO_OPTIONS, Owned, Runtime, info, number, runtime, text};
use crate::{Driver, LEDGER, bindless};

/// Starts a native binary, so that no foreign one reaches the runtime. A hash of the rest follows.
const MAGIC: &[u8] = b"ze mock\0";

pub struct Module {
    pub context: ze_context_handle_t,
    pub device: Device,
    /// It is null if the kernels run through their host kernels.
    pub program: Owned,
    pub host_kernels: &'static [&'static HostKernel],
    names: Vec<CString>,
}

/// SPIR-V, with its specialization constants.
type Source = (*const u8, usize, *const ze_module_constants_t);

/// # Safety
/// The pointers among the arguments must be those of the current API call.
unsafe fn items<T: Copy>(array: *const T, count: u32) -> Vec<T> {
    Array::from_c(array).read(count as usize)
}

/// Intel's driver gives its compiler all of the options as one text, with nothing put between them.
///
/// # Safety
/// The pointers among the arguments must be those of the current API call.
unsafe fn log_options(desc: &ze_module_desc_t, parts: &ze_module_program_exp_desc_t) {
    let of_parts = items(parts.pBuildFlags, if parts.pBuildFlags.is_null() { 0 } else { parts.count });
    let given = [desc.pBuildFlags].into_iter().chain(of_parts).filter(|options| !options.is_null());
    // SAFETY: options are C strings.
    let joined: String = given.map(|options| unsafe { CStr::from_ptr(options) }.to_string_lossy()).collect();
    LEDGER.log_launch(|| format!("link {joined}"));
}

fn hash(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes)
}

fn seal(binary: &[u8]) -> Vec<u8> {
    [MAGIC, &hash(binary).to_le_bytes()].concat()
}

/// Where the compiled form of a module is kept. Compiling takes most of the time of a test.
///
/// # Safety
/// The pointers among the arguments must be those of the current API call.
unsafe fn cache_file(desc: &ze_module_desc_t) -> Option<PathBuf> {
    let folder = LEDGER.knobs.get::<PathBuf>("MODULE_CACHE")?;
    let is_plain = desc.format == ZE_MODULE_FORMAT_IL_SPIRV && desc.pConstants.is_null();
    is_plain.then(|| folder.join(hash(&items(desc.pInputModule, desc.inputSize as u32)).to_string()))
}

impl Runtime {
    /// # Safety
    /// The pointers among the arguments must be those of the current API call.
    unsafe fn load(&self, (il, size, constants): Source) -> CallResult<Owned> {
        // SAFETY: the caller passed `size` bytes.
        let program = unsafe { (self.cl.clCreateProgramWithIL)(self.context, il, size, null_mut()) };
        accept_if!(program != 0, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "the module is not SPIR-V");
        // SAFETY: the constants are null or valid.
        if let Some(constants) = unsafe { constants.as_ref() } {
            let ids = items(constants.pConstantIds, constants.numConstants);
            for (id, value) in ids.into_iter().zip(items(constants.pConstantValues, constants.numConstants)) {
                // SAFETY: the runtime reads the value only at the size that the module declares.
                let set =
                    |size| unsafe { (self.cl.clSetProgramSpecializationConstant)(program, id, size, value) };
                let _known = [1, 2, 4, 8].into_iter().any(|size| set(size) == CL_SUCCESS);
            }
        }
        Ok(Owned(program, self.cl.clReleaseProgram))
    }

    fn load_native(&self, binary: &[u8]) -> CallResult<Owned> {
        let (head, binary) = binary.split_at_checked(MAGIC.len() + 8).unwrap_or_default();
        accept_if!(
            head == seal(binary),
            ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
            "the binary is not this driver's"
        );
        let (size, start) = (binary.len(), binary.as_ptr());
        // SAFETY: there is one binary for the one device.
        let program = unsafe {
            (self.cl.clCreateProgramWithBinary)(
                self.context,
                1,
                &self.device,
                &size,
                &start,
                null_mut(),
                null_mut(),
            )
        };
        Ok(Owned(program, self.cl.clReleaseProgram))
    }

    /// Passes on the outcome of a build step, and adds its log.
    fn built(&self, program: &Owned, status: i32, log: &mut String) -> CallResult {
        // SAFETY: `info` passes matching buffers.
        *log += &text(&info(|room, out, size| unsafe {
            (self.cl.clGetProgramBuildInfo)(program.0, self.device, CL_PROGRAM_BUILD_LOG, room, out, size)
        }));
        accept_if!(
            status == CL_SUCCESS,
            ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
            "the compiler answered {status}"
        );
        Ok(())
    }

    /// # Safety
    /// The pointers among the arguments must be those of the current API call.
    unsafe fn link(&self, desc: &ze_module_program_exp_desc_t, log: &mut String) -> CallResult<Owned> {
        let mut objects = Vec::new();
        let (sizes, modules) = (items(desc.inputSizes, desc.count), items(desc.pInputModules, desc.count));
        let constants = items(desc.pConstants, if desc.pConstants.is_null() { 0 } else { desc.count });
        for (index, (il, size)) in modules.into_iter().zip(sizes).enumerate() {
            let object = self.load((il, size, constants.get(index).copied().unwrap_or_default()))?;
            // SAFETY: the program is live, and everything optional is left out.
            let status = unsafe { (self.cl.clCompileProgram)(object.0, 0, 0, NO_OPTIONS, 0, 0, 0, 0, 0) };
            self.built(&object, status, log)?;
            objects.push(object);
        }
        let (inputs, mut status) = (objects.iter().map(|object| object.0).collect::<Vec<_>>(), 0);
        // SAFETY: there are `count` live inputs.
        let linked = unsafe {
            (self.cl.clLinkProgram)(
                self.context,
                0,
                0,
                NO_OPTIONS,
                desc.count,
                inputs.as_ptr(),
                0,
                0,
                &mut status,
            )
        };
        let linked = Owned(linked, self.cl.clReleaseProgram);
        self.built(&linked, status, log)?;
        Ok(linked)
    }

    /// # Safety
    /// The pointers among the arguments must be those of the current API call.
    unsafe fn build(&self, desc: &ze_module_desc_t, log: &mut String) -> CallResult<Owned> {
        if let Some(parts) = chained::<ze_module_program_exp_desc_t>(desc.pNext) {
            log_options(desc, parts);
            return self.link(parts, log);
        }
        if !desc.pBuildFlags.is_null() {
            LEDGER.log_launch(|| format!("build {}", CStr::from_ptr(desc.pBuildFlags).to_string_lossy()));
        }
        let file = cache_file(desc);
        // A file that another process is still writing fails its seal.
        let cached = file.as_ref().and_then(|file| self.load_native(&fs::read(file).ok()?).ok());
        let to_write = file.filter(|_| cached.is_none());
        let program = if let Some(cached) = cached {
            cached
        } else if desc.format == ZE_MODULE_FORMAT_NATIVE {
            require!(desc.pConstants.is_null(), ZE_RESULT_ERROR_INVALID_ARGUMENT, "constants need SPIR-V");
            self.load_native(&items(desc.pInputModule, desc.inputSize as u32))?
        } else {
            self.load((desc.pInputModule, desc.inputSize, desc.pConstants))?
        };
        // SAFETY: the program is live, and everything optional is left out.
        let status = unsafe { (self.cl.clBuildProgram)(program.0, 0, 0, NO_OPTIONS, 0, 0) };
        self.built(&program, status, log)?;
        if let Some(file) = to_write {
            drop(fs::write(file, self.sealed_binary(&program)));
        }
        Ok(program)
    }

    fn sealed_binary(&self, program: &Owned) -> Vec<u8> {
        let binary = self.binary(program);
        [seal(&binary), binary].concat()
    }

    fn binary(&self, program: &Owned) -> Vec<u8> {
        let mut binary = vec![0u8; number(&self.program_info(program, CL_PROGRAM_BINARY_SIZES))];
        let mut start = binary.as_mut_ptr();
        // SAFETY: the query takes one pointer for each device, with the room that the runtime asked for.
        unsafe {
            (self.cl.clGetProgramInfo)(program.0, CL_PROGRAM_BINARIES, 8, (&raw mut start).cast(), null_mut())
        };
        binary
    }

    fn program_info(&self, program: &Owned, query: u32) -> Vec<u8> {
        // SAFETY: `info` passes matching buffers.
        info(|room, out, size| unsafe { (self.cl.clGetProgramInfo)(program.0, query, room, out, size) })
    }
}

impl Driver {
    pub unsafe fn zeModuleCreate(
        &mut self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: &ze_module_desc_t,
        out: &mut ze_module_handle_t,
        build_log: Option<&mut ze_module_build_log_handle_t>,
    ) -> CallResult {
        static COMPILER_LOADED: AtomicBool = AtomicBool::new(false);
        self.contexts.get(context)?;
        let (device, runtime, mut log) = (Device::of(device)?, runtime()?, String::new());
        let host_kernels = bindless::host_kernels_of(&items(desc.pInputModule, desc.inputSize as u32));
        let program = if host_kernels.is_empty() {
            runtime.build(desc, &mut log)
        } else {
            Ok(Owned(0, runtime.cl.clReleaseProgram))
        };
        if host_kernels.is_empty() {
            opencl::stop_at_exit(&COMPILER_LOADED);
        }
        if let Some(build_log) = build_log {
            *build_log = self.create(|driver| &mut driver.logs, 0usize, log);
        }
        let program = program?;
        let names = text(&runtime.program_info(&program, CL_PROGRAM_KERNEL_NAMES));
        let names = names.split_terminator(';').filter_map(|name| CString::new(name).ok());
        let names = names.chain(host_kernels.iter().map(|host_kernel| host_kernel.name.into()));
        // Intel's compiler adds this kernel to hold the symbols of a module that has globals or exports.
        let names = names.chain([c"Intel_Symbol_Table_Void_Program".into()]).collect();
        *out = self.create(
            |driver| &mut driver.modules,
            context,
            Module { context, device, program, host_kernels, names },
        );
        Ok(())
    }

    pub fn zeModuleDestroy(&mut self, module: ze_module_handle_t) -> CallResult {
        self.destroy(|driver| &mut driver.modules, module).map(drop)
    }

    /// The runtime refuses to build a program that lacks a symbol, so no module has imports.
    pub fn zeModuleGetProperties(
        &mut self,
        module: ze_module_handle_t,
        out: &mut ze_module_properties_t,
    ) -> CallResult {
        out.flags = 0;
        self.modules.get(module).map(drop)
    }

    pub unsafe fn zeModuleDynamicLink(
        &mut self,
        count: u32,
        modules: Array<ze_module_handle_t>,
        log: &mut ze_module_build_log_handle_t,
    ) -> CallResult {
        *log = self.create(|driver| &mut driver.logs, 0usize, String::new());
        modules.read(count as usize).into_iter().try_for_each(|module| self.modules.get(module).map(drop))
    }

    pub unsafe fn zeModuleGetNativeBinary(
        &mut self,
        module: ze_module_handle_t,
        size: &mut usize,
        out: Array<u8>,
    ) -> CallResult {
        let (runtime, program) = (runtime()?, &self.modules.get(module)?.program);
        out.reply(size, &runtime.sealed_binary(program))
    }

    pub fn zeModuleGetGlobalPointer(
        &mut self,
        module: ze_module_handle_t,
        name: &CStr,
        size: &mut usize,
        out: &mut usize,
    ) -> CallResult {
        let (runtime, program) = (runtime()?, &self.modules.get(module)?.program);
        // SAFETY: the program is built, and the results are writable.
        let status = unsafe { (runtime.get_global)(runtime.device, program.0, name.as_ptr(), size, out) };
        // This is what Intel's driver answers unless the module was built with -ze-take-global-address.
        accept_if!(
            status == CL_SUCCESS,
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "the module has no global {name:?}"
        );
        Ok(())
    }

    pub fn zeModuleGetFunctionPointer(
        &mut self,
        module: ze_module_handle_t,
        name: &CStr,
        out: &mut usize,
    ) -> CallResult {
        let (runtime, program) = (runtime()?, &self.modules.get(module)?.program);
        // The runtime aborts when it is asked for a symbol that it lacks.
        let symbol = [b"\0", name.to_bytes_with_nul()].concat();
        let is_named = runtime.binary(program).windows(symbol.len()).any(|bytes| bytes == symbol);
        // SAFETY: the program is built, and the result is writable.
        let mut look_up = || unsafe { (runtime.get_function)(runtime.device, program.0, name.as_ptr(), out) };
        let found = is_named && look_up() == CL_SUCCESS;
        accept_if!(found, ZE_RESULT_ERROR_INVALID_FUNCTION_NAME, "the module has no function {name:?}");
        Ok(())
    }

    pub unsafe fn zeModuleGetKernelNames(
        &mut self,
        module: ze_module_handle_t,
        count: &mut u32,
        out: Array<*const c_char>,
    ) -> CallResult {
        out.reply(
            count,
            &self.modules.get(module)?.names.iter().map(|name| name.as_ptr()).collect::<Vec<_>>(),
        )
    }

    pub unsafe fn zeModuleBuildLogGetString(
        &mut self,
        log: ze_module_build_log_handle_t,
        size: &mut usize,
        out: Array<u8>,
    ) -> CallResult {
        out.reply(size, &with_nul(self.logs.get(log)?))
    }

    pub fn zeModuleBuildLogDestroy(&mut self, log: ze_module_build_log_handle_t) -> CallResult {
        self.destroy(|driver| &mut driver.logs, log).map(drop)
    }
}
