//! Making, building and linking programs.

use std::cell::Cell;
use std::ffi::CStr;

use ferrule_abi::*;
use ferrule_kernels::host_kernels::{ADD_TO_GLOBAL, CALL_LINKED, IOTA, SPECIALIZED};
use ferrule_kernels::{Image, programs};

use super::case::Case;
use super::features::{Feature, SPIRV};
use super::helpers::{assert_same, cases, noise};
use crate::api::codes::{
    FUNCTION_ADDRESS_NOT_AVAILABLE, INVALID_BINARY, INVALID_KERNEL_NAME, INVALID_NATIVE_BINARY,
    INVALID_NULL_POINTER, INVALID_PROGRAM_EXECUTABLE, INVALID_SIZE, INVALID_SPEC_ID, INVALID_VALUE,
    PROGRAM_BUILD_FAILURE, PROGRAM_LINK_FAILURE, UNSUPPORTED_ENUMERATION, UNSUPPORTED_FEATURE,
};
use crate::api::{
    Call, Kernel, Launch, Owned, Program, TARGETS, Target, Test, call, last_error, query, refuses, slot,
    source, target, urEnqueueDeviceGlobalVariableRead, urEnqueueDeviceGlobalVariableWrite, urKernelCreate,
    urProgramBuild, urProgramBuildExp, urProgramCompile, urProgramCompileExp, urProgramCreateWithBinary,
    urProgramCreateWithIL, urProgramGetBuildInfo, urProgramGetFunctionPointer,
    urProgramGetGlobalVariablePointer, urProgramGetInfo, urProgramLink, urProgramLinkExp,
    urProgramSetSpecializationConstants, word,
};

pub const CASES: &[Case] = cases![
    describes_itself,
    reports_on_its_build,
    creation_refuses_bad_arguments,
    keeps_its_spirv.needs(&SPIRV),
    refuses_a_foreign_image,
    refuses_a_damaged_image,
    can_be_saved_and_reloaded,
    compiles_and_links.needs(&LINKER),
    links_a_call_to_another_program.needs(&SPIRV),
    builds_for_chosen_devices.needs(&BUILD_FOR_DEVICES),
    takes_specialization_constants.needs(&SPECIALIZATION),
    has_function_pointers_or_says_so,
    has_device_globals.needs(&DEVICE_GLOBALS),
    device_globals_refuse_bad_arguments.needs(&DEVICE_GLOBALS),
];

static LINKER: Feature = Feature::new(
    "compile and link",
    |t| t.says(UR_DEVICE_INFO_LINKER_AVAILABLE),
    |t| {
        let object = t.load(&programs::FEATURES);
        if t.at(call!(urProgramCompile { hProgram: &object })).ok_if_supported() {
            link(t, &[object.0], &slot()).unsupported();
        }
    },
);

static BUILD_FOR_DEVICES: Feature = Feature::new(
    "builds for chosen devices",
    |t| t.says(UR_DEVICE_INFO_MULTI_DEVICE_COMPILE_SUPPORT_EXP),
    |t| {
        call!(urProgramBuildExp {
            hProgram: &t.load(&programs::FEATURES),
            numDevices: 1,
            phDevices: &[t.device]
        })
        .unsupported()
    },
);

static SPECIALIZATION: Feature = Feature::new(
    "specialization constants",
    |t| t.says(UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS),
    |t| specialize(&t.load(&programs::FEATURES), &answer_of_1234()).unsupported(),
);

static DEVICE_GLOBALS: Feature = Feature::new(
    "device globals",
    |t| t.says(UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT),
    |t| t.queue().on(write_global(&t.program(&programs::BASIC), 0, &[1])).unsupported(),
);

fn build_info(t: &Test, program: &Program, property: ur_program_build_info_t) -> urProgramGetBuildInfo {
    call!(urProgramGetBuildInfo { hProgram: program, hDevice: t.device, propName: property })
}

/// What the specialized kernel writes, which is 42 by default. Its program is quick to build.
pub fn answer(t: &Test, kernel: Kernel) -> u32 {
    let (out, emulated) = (t.zeros::<u32>(1), t.upload(&[42_u32]));
    t.queue().run(&Launch::new(kernel, &[(&out).into(), (&emulated).into()], &[1]));
    t.read(&out)[0]
}

#[track_caller]
fn check_runs(t: &Test, program: &Program) {
    assert_eq!(answer(t, program.kernel(&SPECIALIZED)), 42);
}

fn describes_itself(t: &Test) {
    let program = t.program(&programs::BASIC);
    query(&program, UR_PROGRAM_INFO_CONTEXT).strict().is(t.context.0);
    query(&program, UR_PROGRAM_INFO_NUM_DEVICES).is(1_u32);
    query(&program, UR_PROGRAM_INFO_DEVICES).is(t.device);
    program.counts_references();

    let names = query(&program, UR_PROGRAM_INFO_KERNEL_NAMES);
    // An old CUDA driver has no way to list them.
    if names.try_bytes() != Err(UNSUPPORTED_ENUMERATION.into()) {
        let names = names.text();
        let mut names: Vec<_> = names.split(';').collect();
        query(&program, UR_PROGRAM_INFO_NUM_KERNELS).is(names.len());
        let mut wanted: Vec<_> =
            programs::BASIC.kernels.iter().map(|host_kernel| host_kernel.name.to_str().unwrap()).collect();
        names.sort_unstable();
        wanted.sort_unstable();
        assert_eq!(names, wanted);
    }
}

fn reports_on_its_build(t: &Test) {
    let program = t.load(&programs::FEATURES);
    let status = build_info(t, &program, UR_PROGRAM_BUILD_INFO_STATUS);
    status.strict().is_member(UR_PROGRAM_BUILD_STATUS_NONE);
    let too_early = call!(urKernelCreate { hProgram: &program, pKernelName: SPECIALIZED.name });
    refuses!(too_early, INVALID_PROGRAM_EXECUTABLE, phKernel = &slot());

    // libsycl passes on the flag that named the architecture.
    let options = match t.target {
        Target::Nvptx => c"--cuda-gpu-arch=sm_70",
        Target::Amdgcn => c"--offload-arch=gfx90a",
        _ => c"",
    };
    t.at(call!(urProgramBuild { hProgram: &program, pOptions: options })).strict().ok();
    status.is_member(UR_PROGRAM_BUILD_STATUS_SUCCESS);
    assert_eq!(build_info(t, &program, UR_PROGRAM_BUILD_INFO_OPTIONS).text(), options.to_str().unwrap());
    build_info(t, &program, UR_PROGRAM_BUILD_INFO_BINARY_TYPE).is_member(UR_PROGRAM_BINARY_TYPE_EXECUTABLE);
    build_info(t, &program, UR_PROGRAM_BUILD_INFO_LOG).text();
    check_runs(t, &program);
}

fn creation_refuses_bad_arguments(t: &Test) {
    let image = t.image(&programs::BASIC);
    let (devices, lengths, images, out) = ([t.device], [image.len()], [image.as_ptr()], slot());
    let create = t.at(call!(urProgramCreateWithBinary {
        numDevices: 1,
        phDevices: &devices,
        pLengths: &lengths,
        ppBinaries: &images,
        phProgram: &out,
    }));
    refuses!(create.strict(), INVALID_SIZE, numDevices = 0);
    refuses!(create, INVALID_NULL_POINTER, pProperties = &call!(ur_program_properties_t { count: 1 }));
}

fn keeps_its_spirv(t: &Test) {
    let t = &t.with_spirv();
    let image = t.image(&programs::BASIC);
    assert_same(&query(&t.load(&programs::BASIC), UR_PROGRAM_INFO_IL).list(), image, "the SPIR-V");
    let out = slot();
    let create =
        t.at(call!(urProgramCreateWithIL { pIL: source(image), length: image.len(), phProgram: &out }));
    refuses!(create.strict(), INVALID_SIZE, length = 0);
    refuses!(create, INVALID_BINARY, pIL = source(&noise(400)), length = 400);
    refuses!(create, INVALID_BINARY, length = 22);
}

/// An image may be refused when the program is made, or when it is built.
#[track_caller]
fn check_refused(t: &Test, image: &[u8], what: &str) {
    let (status, log) = match t.try_load_binary(&programs::BASIC, image) {
        Err(status) => (status, last_error()),
        Ok(program) => {
            let status = t.at(call!(urProgramBuild { hProgram: &program })).status();
            (status, last_error() + &build_info(t, &program, UR_PROGRAM_BUILD_INFO_LOG).text())
        }
    };
    let codes = [INVALID_BINARY, INVALID_NATIVE_BINARY, PROGRAM_BUILD_FAILURE];
    assert!(codes.iter().any(|code| status == *code), "{what} gave {status:?}: {log}");
    assert_ne!(log, "", "{what} was refused without a word");
}

fn refuses_a_foreign_image(t: &Test) {
    // Only the device's own kind of image shows which are foreign: NVIDIA's OpenCL picks none, yet loads PTX.
    t.image(&programs::BASIC);
    for (target, name) in
        TARGETS.into_iter().filter(|(target, _)| ![t.target, t.preferred, Target::NativeCpu].contains(target))
    {
        check_refused(t, target.image(&programs::BASIC).unwrap(), &format!("an image for {name:?}"));
    }
    t.check_usable(&t.queue());
}

fn refuses_a_damaged_image(t: &Test) {
    check_refused(t, &noise(4096), "noise");
    check_refused(t, b"x", "one byte");
    if t.target == Target::Nvptx {
        let ptx = programs::BASIC.image(Image::Ptx).unwrap();
        check_refused(t, &ptx[..ptx.len() / 2], "half of the PTX");
    }
    if matches!(t.target, Target::Nvptx | Target::Amdgcn) {
        let image = t.image(&programs::BASIC);
        check_refused(t, &image[..image.len() / 2], "half of an image");
    }
    t.check_usable(&t.queue());
}

fn can_be_saved_and_reloaded(t: &Test) {
    let program = t.program(&programs::FEATURES);
    let sizes = query(&program, UR_PROGRAM_INFO_BINARY_SIZES);
    // A table of this process's functions is no use to another, so it need not be given out.
    if t.target == Target::NativeCpu && sizes.try_bytes().is_err() {
        return;
    }
    let mut binary = vec![0_u8; sizes.value()];
    let binaries = query(&program, UR_PROGRAM_INFO_BINARIES);
    call!(urProgramGetInfo { propSize: 8, pPropValue: source(&[target(&mut binary)]), ..binaries }).ok();
    let reloaded = t.try_load_binary(&programs::FEATURES, &binary).expect("urProgramCreateWithBinary");
    binary.fill(0);
    check_runs(t, &t.build(reloaded));
}

fn compiled(t: &Test, program: &ferrule_kernels::Program) -> Program {
    let object = t.load(program);
    t.at(call!(urProgramCompile { hProgram: &object })).strict().ok();
    object
}

fn link(t: &Test, objects: &[ur_program_handle_t], out: &Cell<ur_program_handle_t>) -> urProgramLink {
    t.at(call!(urProgramLink { count: objects.len() as u32, phPrograms: objects.as_ptr(), phProgram: out }))
}

fn compiles_and_links(t: &Test) {
    let object = compiled(t, &programs::FEATURES);
    build_info(t, &object, UR_PROGRAM_BUILD_INFO_BINARY_TYPE)
        .is_member(UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
    t.afresh().at(call!(urProgramCompile { hProgram: &object })).fails_with_words();
    let (objects, out) = ([object.0], slot());
    refuses!(link(t, &objects, &out).strict(), INVALID_SIZE, count = 0);
    let linked = Program::new(|out| link(t, &objects, out));
    drop(object);
    check_runs(t, &linked);
}

fn links_a_call_to_another_program(t: &Test) {
    let t = &t.with_spirv();
    let (caller, callee, out) =
        (compiled(t, &programs::CALLER), compiled(t, &programs::CALLEE), t.zeros::<u32>(4));
    let both = [caller.0, callee.0];
    let linked = Program::new(|out| link(t, &both, out));
    t.queue().run(&Launch::new(linked.kernel(&CALL_LINKED), &[(&out).into()], &[4]));
    assert_eq!(t.read(&out), [0, 3, 6, 9]);

    // A failed link may still give a program, for the sake of its log.
    let failed = slot();
    link(t, &[caller.0], &failed).fails(PROGRAM_LINK_FAILURE);
    let mut words = last_error();
    if !failed.get().is_null() {
        words += &build_info(t, &Owned(failed.get()), UR_PROGRAM_BUILD_INFO_LOG).text();
    }
    assert!(words.contains("triple"), "nothing names the missing function: {words}");
}

fn builds_for_chosen_devices(t: &Test) {
    let (program, devices) = (t.load(&programs::FEATURES), [t.device]);
    call!(urProgramBuildExp { hProgram: &program, numDevices: 1, phDevices: &devices }).strict().ok();
    check_runs(t, &program);
    if LINKER.is_in(t) {
        let object = t.load(&programs::FEATURES);
        call!(urProgramCompileExp { hProgram: &object, numDevices: 1, phDevices: &devices }).strict().ok();
        let link = t.at(call!(urProgramLinkExp {
            numDevices: 1,
            phDevices: &devices,
            count: 1,
            phPrograms: &object.0
        }));
        check_runs(t, &Program::new(|out| call!(urProgramLinkExp { phProgram: out, ..link }).strict()));
    }
}

type Constant = ur_specialization_constant_info_t;

pub fn answer_of_1234() -> Constant {
    Constant { id: 0, size: 4, pValue: source(&[1234_u32]) }
}

fn specialize(program: &Program, constant: &Constant) -> urProgramSetSpecializationConstants {
    call!(urProgramSetSpecializationConstants { hProgram: program, count: 1, pSpecConstants: constant })
}

fn takes_specialization_constants(t: &Test) {
    let t = &t.with_spirv();
    let (program, constant) = (t.load(&programs::FEATURES), answer_of_1234());
    refuses!(specialize(&program, &constant).strict(), INVALID_SIZE, count = 0);
    specialize(&program, &Constant { id: 999, ..constant }).fails(INVALID_SPEC_ID);
    specialize(&program, &Constant { size: 2, ..constant }).fails(INVALID_VALUE);
    specialize(&program, &Constant { pValue: std::ptr::null(), ..constant }).fails(INVALID_VALUE);
    specialize(&program, &constant).ok();
    assert_eq!(answer(t, t.build(program).kernel(&SPECIALIZED)), 1234);
    check_runs(t, &t.program(&programs::FEATURES));
}

fn has_function_pointers_or_says_so(t: &Test) {
    let (program, pointer) = (t.program(&programs::BASIC), slot());
    let get = call!(urProgramGetFunctionPointer {
        hDevice: t.device,
        hProgram: &program,
        ppFunctionPointer: &pointer
    });
    let known = call!(urProgramGetFunctionPointer { pFunctionName: IOTA.name, ..get }).strict();
    match known.status().into_result() {
        Ok(()) => assert!(!pointer.get().is_null()),
        Err(_) => known.fails([FUNCTION_ADDRESS_NOT_AVAILABLE, UNSUPPORTED_FEATURE]),
    }
    refuses!(get, [INVALID_KERNEL_NAME, UNSUPPORTED_FEATURE], pFunctionName = c"no_such_function");
}

/// The compiler's id for the global `totals`.
const TOTALS: &CStr = c"_Z6totals";

fn write_global(program: &Program, offset: usize, words: &[u32]) -> urEnqueueDeviceGlobalVariableWrite {
    let write = call!(urEnqueueDeviceGlobalVariableWrite { hProgram: program, name: TOTALS, offset });
    call!(urEnqueueDeviceGlobalVariableWrite { count: size_of_val(words), pSrc: source(words), ..write })
}

fn read_global(program: &Program, offset: usize, words: &mut [u32]) -> urEnqueueDeviceGlobalVariableRead {
    let read = call!(urEnqueueDeviceGlobalVariableRead {
        hProgram: program,
        name: TOTALS,
        blockingRead: true,
        offset
    });
    call!(urEnqueueDeviceGlobalVariableRead { count: size_of_val(words), pDst: target(words), ..read })
}

/// A table of host functions has no variables.
fn with_globals(t: &Test) -> Test {
    if t.target == Target::NativeCpu { t.with_spirv() } else { t.on(t.device, t.context.clone()) }
}

fn has_device_globals(t: &Test) {
    let t = &with_globals(t);
    let (queue, program, other) =
        (t.queue(), t.program(&programs::GLOBALS), t.build(t.load(&programs::GLOBALS)));
    queue.push(write_global(&program, 0, &[1, 2, 3, 4]));
    queue.push(write_global(&other, 0, &[9; 4]));
    queue.push(write_global(&program, 8, &[30]));
    queue.push(&Launch::new(program.kernel(&ADD_TO_GLOBAL), &[word(100)], &[4]));
    let mut words = [0; 3];
    queue.push(read_global(&program, 4, &mut words));
    assert_eq!(words, [102, 130, 104]);
    queue.push(read_global(&other, 0, &mut words));
    assert_eq!(words, [9; 3], "each program has its own");

    let (size, address) = (slot(), slot());
    let get = call!(urProgramGetGlobalVariablePointer {
        hDevice: t.device,
        hProgram: &program,
        pGlobalVariableName: TOTALS,
        pGlobalVariableSizeRet: &size,
        ppGlobalVariablePointerRet: &address,
    });
    get.strict().ok();
    assert_eq!((size.get(), queue.read_at::<u32>(address.get(), 4)), (16, vec![101, 102, 130, 104]));
    refuses!(get, INVALID_VALUE, pGlobalVariableName = c"no_such_global");
}

fn device_globals_refuse_bad_arguments(t: &Test) {
    let t = &with_globals(t);
    let (queue, program, mut words) = (t.queue(), t.program(&programs::GLOBALS), [0; 4]);
    let write = queue.on(write_global(&program, 0, &[1; 4])).strict();
    let read = queue.on(read_global(&program, 0, &mut words)).strict();
    for offset in [4, usize::MAX - 3] {
        refuses!(write, [INVALID_VALUE, INVALID_SIZE], offset = offset);
        refuses!(read, [INVALID_VALUE, INVALID_SIZE], offset = offset);
    }
    refuses!(write, INVALID_VALUE, name = c"no_such_global");
    refuses!(read, INVALID_VALUE, name = c"no_such_global");
}
