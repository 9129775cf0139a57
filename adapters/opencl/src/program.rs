//! Programs.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, Address, Build, ImportedModule, Input, Native, Object, SpecializationConstant, Stage,
};
use ferrule_kit::{Error, Result, ensure};
use opencl_sys::*;

use crate::context_state::{ContextState, distinct, distinct_ids};
use crate::device::Device;
use crate::driver::{call, create, function};
use crate::handle::{Handle, Kind, Query, query_with};
use crate::kernel::Kernel;
use crate::{OpenCl, conv};

pub struct Program {
    handle: Handle,
    context: ContextState,
}

impl Program {
    pub fn build(context: &ContextState, build: &Build<OpenCl>, log: &mut String) -> Result<Self> {
        let wrap = |handle| Self { handle, context: context.clone() };
        let (program, outcome) = match build.input {
            Input::Objects(objects) => {
                let (handle, outcome) = link(context, build.devices, build.options, objects)?;
                (wrap(handle), outcome)
            }
            Input::Spirv(code) => {
                wrap(from_spirv(context, build.devices[0], code.main(), build.constants)?).advance(build)
            }
            Input::Binaries(binaries) => {
                wrap(from_binaries(context, build.devices, binaries)?).advance(build)
            }
            Input::Imported(program) => wrap(program.handle.share()?).advance(build),
        };
        for device in distinct(build.devices) {
            *log += &program.build_info(&device.id).text(CL_PROGRAM_BUILD_LOG).unwrap_or_default();
        }
        outcome.map(|()| program)
    }

    /// Takes the program to the stage that the build asks for. The program is returned after a failure too, for its log.
    fn advance(self, build: &Build<OpenCl>) -> (Self, Result) {
        let ids = distinct_ids(build.devices);
        let (raw, count, options) = (self.handle.raw(), ids.len() as u32, build.options.as_ptr());
        let outcome = self.stage(&build.devices[0].id).and_then(|stage| match (build.output, &build.input) {
            // The caller may have kernels from it, and then it cannot be built again.
            (_, Input::Imported(_)) if stage == Stage::Executable => Ok(()),
            // SAFETY: the program and the devices are live, and the options are a C string.
            (Stage::Executable, _) => unsafe {
                call!(clBuildProgram(raw, count, ids.as_ptr(), options, None, null_mut()))
            },
            // A binary is compiled already.
            _ if stage != Stage::Source => Ok(()),
            // SAFETY: as above.
            _ => unsafe {
                call!(clCompileProgram(
                    raw,
                    count,
                    ids.as_ptr(),
                    options,
                    0,
                    null(),
                    null_mut(),
                    None,
                    null_mut()
                ))
            },
        });
        (self, outcome)
    }

    /// # Safety
    /// `program` must be a live program of this context.
    pub unsafe fn import(context: &ContextState, program: Native) -> Result<ImportedModule<OpenCl>> {
        // SAFETY: the caller vouches for the program.
        let handle = unsafe { Handle::import(Kind::Program, program) }?;
        let module = Self { handle, context: context.clone() };
        let mut stages = Vec::new();
        for id in module.devices()? {
            // SAFETY: the program keeps its devices alive.
            let device = unsafe { Handle::retain(Kind::Device, id.0) }?;
            stages.push((module.stage(&device)?, id.0));
        }
        // It may have been built for only some of its devices.
        let stage = stages.iter().map(|&(stage, _)| stage).max().unwrap_or(Stage::Source);
        let devices = stages.into_iter().filter(|&(own, _)| own == stage).map(|(_, id)| id).collect();
        Ok(ImportedModule { module, stage, devices })
    }

    fn devices(&self) -> Result<Vec<Address>> {
        self.handle.list(CL_PROGRAM_DEVICES)
    }

    fn build_info(&self, device: &Handle) -> impl Query {
        // SAFETY: the program and its devices are live, and the query supplies the outputs.
        query_with(move |name, size, out, size_out| unsafe {
            call!(clGetProgramBuildInfo(self.handle.raw(), device.raw(), name, size, out, size_out))
        })
    }

    fn stage(&self, device: &Handle) -> Result<Stage> {
        Ok(match self.build_info(device).get(CL_PROGRAM_BINARY_TYPE)? {
            CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT => Stage::Object,
            CL_PROGRAM_BINARY_TYPE_LIBRARY => Stage::Library,
            CL_PROGRAM_BINARY_TYPE_EXECUTABLE => Stage::Executable,
            _ => Stage::Source,
        })
    }
}

fn from_spirv(
    context: &ContextState,
    device: &Device,
    code: &[u8],
    constants: &[SpecializationConstant],
) -> Result<Handle> {
    let functions = context.functions;
    let (raw, start) = (context.raw(), code.as_ptr().cast());
    // SAFETY: the context is live, and the driver copies the code.
    let program = unsafe {
        if device.version >= (2, 1) {
            create!(clCreateProgramWithIL(raw, start, code.len()))
        } else {
            create!(functions.clCreateProgramWithILKHR(raw, start, code.len()))
        }
    };
    let program = program.map_err(|error| match error.driver_code() {
        CL_INVALID_VALUE => error.with_code(UR_RESULT_ERROR_INVALID_BINARY),
        _ => error,
    })?;
    // SAFETY: the driver has just returned this reference.
    let program = unsafe { Handle::new(Kind::Program, program) };
    for SpecializationConstant { id, value } in constants {
        if device.version < (2, 2) {
            return Err(Error::unsupported("specialization constants"));
        }
        // SAFETY: the program is live, and the driver copies the value.
        unsafe {
            call!(clSetProgramSpecializationConstant(program.raw(), *id, value.len(), value.as_ptr().cast()))
        }?;
    }
    Ok(program)
}

fn from_binaries(context: &ContextState, devices: &[&Device], binaries: &[&[u8]]) -> Result<Handle> {
    let ids = distinct_ids(devices);
    let binary_of = |&id| devices.iter().zip(binaries).find(|(device, _)| device.id.raw() == id);
    let (mut starts, sizes): (Vec<_>, Vec<_>) =
        ids.iter().filter_map(binary_of).map(|(_, binary)| (binary.as_ptr(), binary.len())).unzip();
    let (count, starts) = (sizes.len() as u32, starts.as_mut_ptr());
    // SAFETY: the three lists have one length, and the driver copies the binaries.
    let raw = unsafe {
        create!(clCreateProgramWithBinary(
            context.raw(),
            count,
            ids.as_ptr(),
            sizes.as_ptr(),
            starts,
            null_mut()
        ))
    }?;
    // SAFETY: the driver has just returned this reference.
    Ok(unsafe { Handle::new(Kind::Program, raw) })
}

/// A link that fails may still give a program, which holds the log.
fn link(
    context: &ContextState,
    devices: &[&Device],
    options: &CStr,
    objects: &[&Program],
) -> Result<(Handle, Result)> {
    let ids = distinct_ids(devices);
    let objects: Vec<_> = objects.iter().map(|object| object.handle.raw()).collect();
    let mut status = CL_SUCCESS;
    // SAFETY: the context, the devices and the programs are live, and the options are a C string.
    let raw = unsafe {
        function!(clLinkProgram)?(
            context.raw(),
            ids.len() as u32,
            ids.as_ptr(),
            options.as_ptr(),
            objects.len() as u32,
            objects.as_ptr(),
            None,
            null_mut(),
            &mut status,
        )
    };
    let outcome = conv::check(status, "clLinkProgram").map_err(|error| match status {
        CL_INVALID_BINARY | CL_INVALID_OPERATION => error.with_code(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE),
        _ => error,
    });
    match outcome {
        Err(error) if raw.is_null() => Err(error),
        // SAFETY: the driver has just returned the program.
        outcome => Ok((unsafe { Handle::new(Kind::Program, raw) }, outcome)),
    }
}

impl Object for Program {
    fn native(&self) -> Result<usize> {
        self.handle.native()
    }
}

impl backend::Module<OpenCl> for Program {
    fn kernel(&self, name: &CStr) -> Result<Kernel> {
        // SAFETY: the program is live.
        let found = unsafe { create!(clCreateKernel(self.handle.raw(), name.as_ptr())) };
        let raw = unless_missing(found, UR_RESULT_ERROR_INVALID_KERNEL_NAME, "kernel", name)?;
        // SAFETY: the driver has just returned this reference.
        Ok(Kernel::new(&self.context, unsafe { Handle::new(Kind::Kernel, raw) }))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.handle.text(CL_PROGRAM_KERNEL_NAMES)?.split_terminator(';').map(String::from).collect())
    }

    fn binary(&self, device: &'static Device) -> Result<Vec<u8>> {
        // The driver gives all the devices' binaries at once, and some drivers skip none.
        let sizes = self.handle.list::<usize>(CL_PROGRAM_BINARY_SIZES)?;
        let mut binaries = sizes.into_iter().map(ferrule_kit::host_vector).collect::<Result<Vec<_>>>()?;
        let mut starts: Vec<_> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
        // SAFETY: each pointer has room for its device's binary.
        unsafe {
            self.handle.ask(
                CL_PROGRAM_BINARIES,
                size_of_val(&starts[..]),
                starts.as_mut_ptr().cast(),
                null_mut(),
            )
        }?;
        Ok(binaries.into_iter().nth(device.position_in(&self.devices()?)).unwrap_or_default())
    }

    fn global(&self, device: &'static Device, symbol: &CStr) -> Result<(Address, usize)> {
        let functions = self.context.functions;
        let (device, program, name) = (device.id.raw(), self.handle.raw(), symbol.as_ptr());
        let (mut address, mut size) = (Address::NULL, 0);
        // SAFETY: the device and the program are live, and the outputs are writable.
        let found = unsafe {
            call!(functions.clGetDeviceGlobalVariablePointerINTEL(
                device,
                program,
                name,
                &mut size,
                &mut address
            ))
        };
        unless_missing(found, UR_RESULT_ERROR_INVALID_VALUE, "device global", symbol)?;
        Ok((address, size))
    }

    fn function_pointer(&self, device: &'static Device, name: &CStr) -> Result<Address> {
        let functions = self.context.functions;
        let is_kernel = self.kernel_names()?.iter().any(|kernel| kernel.as_bytes() == name.to_bytes());
        // Intel's CPU runtime aborts on a name that it lacks, and only its kernels can be listed.
        ensure!(
            is_kernel || device.description.kind == UR_DEVICE_TYPE_GPU,
            UR_RESULT_ERROR_INVALID_KERNEL_NAME,
            "the program has no kernel {name:?}"
        );
        let (device, program, mut address) = (device.id.raw(), self.handle.raw(), Address::NULL);
        // SAFETY: the device and the program are live, and the output is writable.
        let found = unsafe {
            call!(functions.clGetDeviceFunctionPointerINTEL(device, program, name.as_ptr(), &mut address,))
        };
        let code = if is_kernel {
            UR_RESULT_ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE
        } else {
            UR_RESULT_ERROR_INVALID_KERNEL_NAME
        };
        unless_missing(found, code, "callable function", name).map(|()| address)
    }
}

/// Names the symbol in the error of a look-up that did not find it.
fn unless_missing<T>(found: Result<T>, code: ur_result_t, what: &str, symbol: &CStr) -> Result<T> {
    match found {
        Err(error)
            if matches!(
                error.driver_code(),
                CL_INVALID_KERNEL_NAME | CL_INVALID_ARG_VALUE | CL_INVALID_VALUE
            ) =>
        {
            Err(Error::driver(
                code,
                error.driver_code(),
                format_args!("the program has no {what} {symbol:?}: {error}"),
            ))
        }
        found => found,
    }
}
