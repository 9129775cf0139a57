//! Kernel objects and their arguments.

use ferrule_abi::*;
use ferrule_kernels::host_kernels::{ADDRESS, INDIRECT, IOTA, MEET, MIX, REVERSE, SPECIALIZED, TILE, VALUES};
use ferrule_kernels::programs;

use super::case::Case;
use super::helpers::{assert_same, at_once, cases};
use super::program::{answer, answer_of_1234};
use crate::api::codes::{
    INVALID_ENUMERATION, INVALID_KERNEL_ARGS, INVALID_KERNEL_ARGUMENT_INDEX, INVALID_KERNEL_ARGUMENT_SIZE,
    INVALID_KERNEL_NAME,
};
use crate::api::{
    Arg, Call, Kernel, Launch, Null, Pass, Target, Test, UNKNOWN_FLAG, call, carried, counting, query,
    refuses, slot, source, urKernelCreate, urKernelGetGroupInfo, urKernelGetSubGroupInfo,
    urKernelSetArgLocal, urKernelSetArgMemObj, urKernelSetArgPointer, urKernelSetArgValue,
    urKernelSetExecInfo, urKernelSetSpecializationConstants, value, word,
};

pub const CASES: &[Case] = cases![
    describes_itself,
    describes_its_groups,
    creation_refuses_bad_arguments,
    takes_values_of_each_size,
    takes_pointers_and_null,
    takes_an_accessor,
    setting_an_argument_refuses_bad_arguments,
    needs_all_its_arguments,
    keeps_the_arguments_of_each_launch,
    reaches_memory_indirectly,
    takes_specialization_constants_or_says_so,
    is_shared_by_threads_that_carry_their_arguments,
    carried_arguments_are_checked,
];

pub fn group_info(t: &Test, kernel: &Kernel, property: ur_kernel_group_info_t) -> urKernelGetGroupInfo {
    call!(urKernelGetGroupInfo { hKernel: kernel, hDevice: t.device, propName: property })
}

pub fn largest_group(t: &Test, kernel: &Kernel) -> usize {
    group_info(t, kernel, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE).value()
}

fn describes_itself(t: &Test) {
    let kernel = t.kernel(&MIX);
    assert_eq!(query(&kernel, UR_KERNEL_INFO_FUNCTION_NAME).strict().text(), MIX.name.to_str().unwrap());
    query(&kernel, UR_KERNEL_INFO_CONTEXT).is(t.context.0);
    query(&kernel, UR_KERNEL_INFO_PROGRAM).is(t.program(&programs::BASIC).0);
    query(&kernel, UR_KERNEL_INFO_ATTRIBUTES).text();
    kernel.counts_references();
    // A native CPU binary does not say how many there are, nor does an old CUDA driver.
    if t.target == Target::Spirv {
        query(&kernel, UR_KERNEL_INFO_NUM_ARGS).is(3_u32);
    }
}

fn describes_its_groups(t: &Test) {
    let kernel = t.kernel(&IOTA);
    let largest: usize = group_info(t, &kernel, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE).strict().value();
    assert!((1..=t.info(UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE)).contains(&largest));
    let multiple: usize =
        group_info(t, &kernel, UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE).value();
    assert!((1..=largest).contains(&multiple));
    group_info(t, &kernel, UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE).is([0_usize; 3]);
    group_info(t, &kernel, UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE).is(0_usize);
    group_info(t, &kernel, UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE).value::<usize>();

    let ask = |property: ur_kernel_sub_group_info_t| {
        call!(urKernelGetSubGroupInfo { hKernel: &kernel, hDevice: t.device, propName: property })
    };
    assert!(ask(UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE).strict().value::<u32>() > 0);
    assert!(ask(UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS).value::<u32>() > 0);
    ask(UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS).is(0_u32);
    ask(UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL).value::<u32>();
}

fn creation_refuses_bad_arguments(t: &Test) {
    let (program, out) = (t.program(&programs::BASIC), slot());
    let create =
        call!(urKernelCreate { hProgram: &program, pKernelName: IOTA.name, phKernel: &out }).strict();
    for name in [c"", c"_ZTS4Iot", c"_ZTS4Iota2"] {
        refuses!(create, INVALID_KERNEL_NAME, pKernelName = name);
    }
}

fn takes_values_of_each_size(t: &Test) {
    const WIDE: u64 = 0x0123_4567_89ab_cdef;
    let (queue, out, five) = (t.queue(), t.zeros::<u64>(10), [1_u32, 2, 3, 4, 5]);
    let args = [(&out).into(), value(0xfe_u8), value(WIDE), value(0xbeef_u16), value(five), value(1.5_f32)];
    // In any order.
    let kernel = t.kernel(&VALUES);
    [5, 2, 0, 4, 1, 3].into_iter().for_each(|index| kernel.set(index, &args[index as usize]));
    queue.push(&Launch::new(kernel, &[], &[1]));
    assert_eq!(queue.read(&out), [0xfe, WIDE, 0xbeef, 1, 2, 3, 4, 5, 1.5_f32.to_bits().into(), 1]);
}

fn takes_pointers_and_null(t: &Test) {
    let (queue, out, memory) = (t.queue(), t.zeros::<usize>(1), t.zeros::<u32>(8));
    let (launch, inside) = (t.launch(&ADDRESS, &[(&out).into()], &[1]), memory.at(3));
    for null in [Arg::Pointer(Null.pass()), Arg::Memory(Null.pass())] {
        for (arg, wanted) in [(Arg::Pointer(inside), inside.addr()), (null, 0)] {
            launch.kernel.set(1, &arg);
            queue.push(&launch);
            assert_eq!(queue.read(&out), [wanted]);
        }
    }
}

fn takes_an_accessor(t: &Test) {
    let (queue, buffer) = (t.queue(), t.buffer(&[9_u32; 12]));
    let args = [(&buffer).into(), value([2_u64, 2]), value([3_u64, 4]), value([1_u64, 2])];
    queue.push(&t.launch(&TILE, &args, &[2, 2]));
    assert_eq!(queue.read_buffer::<u32>(&buffer), [9, 9, 9, 9, 9, 9, 0, 1, 9, 9, 2, 3]);
}

fn setting_an_argument_refuses_bad_arguments(t: &Test) {
    const FAR: u32 = u32::MAX - 1;
    let (kernel, memory, buffer) = (t.kernel(&MEET), t.zeros::<u32>(1), t.buffer(&[0_u32]));
    let value =
        call!(urKernelSetArgValue { hKernel: &kernel, argIndex: 2, argSize: 4, pArgValue: source(&[1_u32]) });
    refuses!(value.strict(), INVALID_KERNEL_ARGUMENT_INDEX, argIndex = FAR);
    refuses!(value, INVALID_KERNEL_ARGUMENT_SIZE, argSize = 0);
    let local = call!(urKernelSetArgLocal { hKernel: &kernel, argIndex: 3, argSize: 4 });
    refuses!(local.strict(), INVALID_KERNEL_ARGUMENT_INDEX, argIndex = FAR);
    let pointer = call!(urKernelSetArgPointer { hKernel: &kernel, pArgValue: &memory });
    refuses!(pointer.strict(), INVALID_KERNEL_ARGUMENT_INDEX, argIndex = FAR);
    let object = call!(urKernelSetArgMemObj { hKernel: &kernel, hArgValue: &buffer });
    refuses!(object.strict(), INVALID_KERNEL_ARGUMENT_INDEX, argIndex = FAR);
    let bad_access = call!(ur_kernel_arg_mem_obj_properties_t { memoryAccess: UNKNOWN_FLAG });
    refuses!(object, INVALID_ENUMERATION, pProperties = &bad_access);
}

fn needs_all_its_arguments(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(1));
    let launch = t.launch(&MIX, &[(&out).into()], &[1]);
    launch.kernel.set(2, &word(5));
    queue.on(&launch).fails([INVALID_KERNEL_ARGS, INVALID_KERNEL_ARGUMENT_INDEX]);
    launch.kernel.set(1, &(&out).into());
    queue.push(&launch);
    assert_eq!(queue.read(&out), [5]);
}

fn keeps_the_arguments_of_each_launch(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(21));
    let launch = t.iota(&out, 0, 1);
    queue.push(&t.slow_write(&out, 100));
    for index in 1..=20 {
        launch.kernel.set(0, &Arg::Pointer(out.at(index)));
        launch.kernel.set(1, &word(100 + index as u32));
        queue.push(&launch);
    }
    drop(launch);
    assert_eq!(queue.read(&out), counting(100, 21));
}

fn reaches_memory_indirectly(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(8));
    let table = t.upload(&[out.at(0).addr()]);
    let launch = t.launch(&INDIRECT, &[(&table).into(), word(7)], &[8]);
    let set = |property: ur_kernel_exec_info_t, value: &[u8]| {
        let set = call!(urKernelSetExecInfo { hKernel: &launch.kernel, propName: property });
        call!(urKernelSetExecInfo { propSize: value.len(), pPropValue: source(value), ..set }).strict().ok();
    };
    set(UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, &[1]);
    set(UR_KERNEL_EXEC_INFO_USM_PTRS, bytemuck::bytes_of(&out.at(0).addr()));
    set(UR_KERNEL_EXEC_INFO_CACHE_CONFIG, bytemuck::bytes_of(&(UR_KERNEL_CACHE_CONFIG_DEFAULT as u32)));
    queue.push(&launch);
    assert_eq!(queue.read(&out), [7; 8]);
}

fn takes_specialization_constants_or_says_so(t: &Test) {
    let (kernel, constant) = (t.kernel(&SPECIALIZED), answer_of_1234());
    let set =
        call!(urKernelSetSpecializationConstants { hKernel: &kernel, count: 1, pSpecConstants: &constant });
    let can = t.says(UR_DEVICE_INFO_KERNEL_SET_SPECIALIZATION_CONSTANTS);
    assert_eq!(set.ok_if_supported(), can);
    assert_eq!(answer(t, kernel), if can { 1234 } else { 42 });
}

fn is_shared_by_threads_that_carry_their_arguments(t: &Test) {
    const THREADS: usize = 4;
    const EACH: usize = 256;
    let (kernel, out) = (t.kernel(&IOTA), t.zeros::<u32>(THREADS * EACH));
    at_once(THREADS, |thread| {
        // Each thread has its own group size and offsets too, since some drivers keep those on the kernel.
        let (queue, size) = (t.queue(), 1 << thread);
        for offset in (0..EACH).step_by(8) {
            let launch = Launch::new(kernel.clone(), &[], &[8]).groups_of(&[size]).offset(&[offset]);
            let args = [Arg::Pointer(out.at(thread * EACH)), word((thread * EACH) as u32)];
            queue.push(launch.carrying(&carried(&args)));
        }
        queue.finish();
    });
    assert_same(&t.read(&out), &counting(0, THREADS * EACH), "the output");
}

fn carried_arguments_are_checked(t: &Test) {
    let (queue, buffer) = (t.queue(), t.buffer(&counting(0, 4)));
    let (launch, args) = (t.launch(&REVERSE, &[], &[4]), [(&buffer).into(), Arg::Local(16)]);
    let good = carried(&args);
    queue.on(launch.carrying(&good)).strict();
    for (bad, code) in [
        (ferrule_kernel_arg_t { kind: Raw::new(99), ..good[1] }, INVALID_ENUMERATION),
        (ferrule_kernel_arg_t { index: u32::MAX, ..good[1] }, INVALID_KERNEL_ARGUMENT_INDEX),
    ] {
        queue.on(launch.carrying(&[good[0], bad])).fails(code);
    }
    queue.push(launch.groups_of(&[4]).carrying(&[good[1], good[0]]));
    assert_eq!(queue.read_buffer::<u32>(&buffer), [3, 2, 1, 0]);
}
