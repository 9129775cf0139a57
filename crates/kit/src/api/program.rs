//! Programs.

use std::ffi::{CStr, c_void};

use ferrule_abi::*;

use crate::backend::{
    Backend, Device as _, Features, Metadata, Module as _, SpecializationConstant, SpirvCode, Stage,
};
use crate::boundary::{Binaries, ImageBytes, IsOwned, Reply};
use crate::host::host_copy;
use crate::model::{Context, DeviceRef, Handle, Out, OwnedImage, Program, Source, aliased_code};
use crate::{Result, ensure};

counted!(Program: urProgramRetain, urProgramRelease);

pub fn urProgramCreateWithIL<B: Backend>(
    context: &Handle<Context<B>>,
    ImageBytes(bytes): ImageBytes,
    metadata: Metadata,
    out: Out<ur_program_handle_t>,
) -> Result {
    let code = SpirvCode { modules: vec![host_copy(bytes)?.into()], ..SpirvCode::default() };
    let program = Program::from_spirv(context, context.devices.clone(), code, metadata)?;
    program.note_origin(bytes);
    out.set(program.into_raw())
}

pub fn urProgramCreateWithBinary<B: Backend>(
    context: &Handle<Context<B>>,
    Binaries(binaries): Binaries<B>,
    metadata: Metadata,
    out: Out<ur_program_handle_t>,
) -> Result {
    // libsycl gives each device the same image.
    let (first, ImageBytes(bytes)) = binaries[0];
    if let Some(code) = aliased_code(first, bytes)? {
        let devices = binaries.iter().map(|&(device, _)| context.check_device(device).map(|()| device));
        let program = Program::from_spirv(context, devices.collect::<Result<_>>()?, code, metadata)?;
        program.note_origin(bytes);
        return out.set(program.into_raw());
    }
    let checked = binaries.into_iter().map(|(device, ImageBytes(bytes))| {
        context.check_device(device)?;
        device.raw.check_binary(bytes)?;
        Ok((device, OwnedImage::new(bytes)?))
    });
    let (devices, images) = checked.collect::<Result<_>>()?;
    let program = Program::new(context, devices, Source::Binaries(images), metadata);
    program.note_origin(bytes);
    out.set(program.into_raw())
}

fn check_owner<B: Backend>(context: &Handle<Context<B>>, program: &Program<B>) -> Result {
    ensure!(
        *program.context == *context,
        UR_RESULT_ERROR_INVALID_CONTEXT,
        "the program is another context's"
    );
    Ok(())
}

fn check_some_device<B: Backend>(devices: &[DeviceRef<B>]) -> Result {
    ensure!(!devices.is_empty(), UR_RESULT_ERROR_INVALID_SIZE, "numDevices is zero");
    Ok(())
}

pub fn urProgramBuild<B: Backend>(
    context: &Handle<Context<B>>,
    program: &Handle<Program<B>>,
    options: Option<&CStr>,
) -> Result {
    check_owner(context, program)?;
    urProgramBuildExp(program, program.devices.clone(), options)
}

pub fn urProgramBuildExp<B: Backend>(
    program: &Handle<Program<B>>,
    devices: Vec<DeviceRef<B>>,
    options: Option<&CStr>,
) -> Result {
    check_some_device(&devices)?;
    program.build(&devices, Stage::Executable, options.unwrap_or_default())
}

pub fn urProgramCompile<B: Backend>(
    context: &Handle<Context<B>>,
    program: &Handle<Program<B>>,
    options: Option<&CStr>,
) -> Result {
    check_owner(context, program)?;
    urProgramCompileExp(program, program.devices.clone(), options)
}

pub fn urProgramCompileExp<B: Backend>(
    program: &Handle<Program<B>>,
    devices: Vec<DeviceRef<B>>,
    options: Option<&CStr>,
) -> Result {
    check_some_device(&devices)?;
    devices.iter().try_for_each(|device| device.require(Features::LINKER, "compiling apart from linking"))?;
    program.build(&devices, Stage::Object, options.unwrap_or_default())
}

pub fn urProgramLink<B: Backend>(
    context: &Handle<Context<B>>,
    inputs: Vec<&Handle<Program<B>>>,
    options: Option<&CStr>,
    out: Out<ur_program_handle_t>,
) -> Result {
    let devices = inputs.first().map_or(&context.devices, |first| &first.devices);
    urProgramLinkExp(context, devices.clone(), inputs, options, out)
}

/// A link that fails still gives a program, for the sake of its log.
pub fn urProgramLinkExp<B: Backend>(
    context: &Handle<Context<B>>,
    devices: Vec<DeviceRef<B>>,
    inputs: Vec<&Handle<Program<B>>>,
    options: Option<&CStr>,
    out: Out<ur_program_handle_t>,
) -> Result {
    out.set(std::ptr::null_mut())?;
    ensure!(!inputs.is_empty(), UR_RESULT_ERROR_INVALID_SIZE, "count is zero");
    check_some_device(&devices)?;
    for device in &devices {
        context.check_device(device)?;
        device.require(Features::LINKER, "linking")?;
    }
    let mut metadata = Metadata::default();
    for input in &inputs {
        check_owner(context, input)?;
        metadata.merge(&input.metadata);
    }
    let program = Program::new(context, devices, Source::Linked, metadata);
    let outcome = program.link(&inputs, options.unwrap_or_default());
    if outcome.as_ref().err().is_none_or(|error| error.code() == UR_RESULT_ERROR_PROGRAM_LINK_FAILURE) {
        out.set(program.into_raw())?;
    }
    outcome
}

pub fn urProgramSetSpecializationConstants<B: Backend>(
    program: &Handle<Program<B>>,
    constants: Vec<SpecializationConstant>,
) -> Result {
    program.set_constants(constants)
}

pub fn urProgramGetFunctionPointer<B: Backend>(
    device: DeviceRef<B>,
    program: &Handle<Program<B>>,
    name: &CStr,
    out: Out<*mut c_void>,
) -> Result {
    out.set(std::ptr::null_mut())?;
    out.set(program.executable(device)?.function_pointer(&device.raw, name)?.as_ptr())
}

pub fn urProgramGetGlobalVariablePointer<B: Backend>(
    device: DeviceRef<B>,
    program: &Handle<Program<B>>,
    name: &CStr,
    size_out: Option<Out<usize>>,
    out: Out<*mut c_void>,
) -> Result {
    let (address, size) = program.global(device, name)?;
    size_out.map_or(Ok(()), |out| out.set(size))?;
    out.set(address.as_ptr())
}

pub fn urProgramGetInfo<B: Backend>(
    program: &Handle<Program<B>>,
    query: ur_program_info_t,
    reply: Reply,
) -> Result {
    let binary = |device: &DeviceRef<B>| match program.module(device, Stage::Object) {
        Some(module) => module.binary(&device.raw),
        None => host_copy(program.given_binary(device).unwrap_or_default()),
    };
    let binaries = || program.devices.iter().map(binary).collect::<Result<Vec<_>>>();
    let kernel_names = || program.executables()?[0].1.kernel_names();
    match query {
        UR_PROGRAM_INFO_REFERENCE_COUNT => reply.value(program.reference_count()),
        UR_PROGRAM_INFO_CONTEXT => reply.value(program.context.as_raw()),
        UR_PROGRAM_INFO_NUM_DEVICES => reply.value(program.devices.len() as u32),
        UR_PROGRAM_INFO_DEVICES => reply.handles(&program.devices),
        UR_PROGRAM_INFO_IL => {
            ensure!(!reply.has_empty_buffer(), UR_RESULT_ERROR_INVALID_SIZE, "propSize is zero");
            reply.list(if let Source::Spirv { code, .. } = &program.source { code.main() } else { &[] })
        }
        UR_PROGRAM_INFO_BINARY_SIZES => reply.list(&binaries()?.iter().map(Vec::len).collect::<Vec<_>>()),
        UR_PROGRAM_INFO_BINARIES => reply.scatter(&binaries()?),
        UR_PROGRAM_INFO_NUM_KERNELS => reply.value(kernel_names()?.len()),
        UR_PROGRAM_INFO_KERNEL_NAMES => reply.text(kernel_names()?.join(";")),
        _ => reply.unsupported(query),
    }
}

pub fn urProgramGetBuildInfo<B: Backend>(
    program: &Handle<Program<B>>,
    device: DeviceRef<B>,
    query: ur_program_build_info_t,
    reply: Reply,
) -> Result {
    program.context.check_device(device)?;
    program.with_build(device, |build| match query {
        UR_PROGRAM_BUILD_INFO_STATUS => {
            reply.value(build.map_or(UR_PROGRAM_BUILD_STATUS_NONE, |build| build.status))
        }
        UR_PROGRAM_BUILD_INFO_OPTIONS => reply.text(build.map_or(&b""[..], |build| build.options.as_bytes())),
        UR_PROGRAM_BUILD_INFO_LOG => reply.text(build.map_or("", |build| &build.log)),
        UR_PROGRAM_BUILD_INFO_BINARY_TYPE => {
            reply.value(match build.map_or(Stage::Source, |build| build.stage) {
                Stage::Source => UR_PROGRAM_BINARY_TYPE_NONE,
                Stage::Object => UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                Stage::Library => UR_PROGRAM_BINARY_TYPE_LIBRARY,
                Stage::Executable => UR_PROGRAM_BINARY_TYPE_EXECUTABLE,
            })
        }
        _ => reply.unsupported(query),
    })
}

pub fn urProgramGetNativeHandle<B: Backend>(
    program: &Handle<Program<B>>,
    out: Out<ur_native_handle_t>,
) -> Result {
    out.set(program.native()?)
}

pub fn urProgramCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    context: &Handle<Context<B>>,
    owned: IsOwned,
    out: Out<ur_program_handle_t>,
) -> Result {
    out.set(Program::import(context, owned.of(native))?.into_raw())
}
