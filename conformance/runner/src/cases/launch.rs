//! The shape of a launch: ranges, offsets, group sizes, local memory and properties.

use ferrule_abi::*;
use ferrule_kernels::host_kernels::{
    BOUNDED_SIZE, CLUSTER_SIZE, EMPTY, IDS_1D, IDS_2D, IDS_3D, IOTA, LOCAL_LAYOUT, REQUIRED_SIZE, REVERSE,
    SCRATCH,
};

use super::case::Case;
use super::features::{Feature, SPIRV};
use super::helpers::{assert_same, cases};
use super::kernel::{group_info, largest_group};
use crate::api::codes::{
    INVALID_ENUMERATION, INVALID_NULL_POINTER, INVALID_WORK_DIMENSION, INVALID_WORK_GROUP_SIZE,
};
use crate::api::{
    Arg, Call, Launch, Target, Test, Usm, call, counting, fill, refuses, urKernelGetSuggestedLocalWorkSize,
    urKernelSetArgLocal, word,
};

pub const CASES: &[Case] = cases![
    gives_each_item_its_ids,
    adds_the_offset,
    forgets_the_offset_of_the_last_launch,
    never_cuts_an_offset_short,
    picks_a_group_size,
    suggests_a_group_size,
    runs_the_largest_group,
    runs_many_groups,
    of_nothing_still_waits,
    refuses_bad_arguments,
    keeps_to_a_required_group_size,
    keeps_to_a_maximum_group_size.needs(&MAXIMUM_SIZES),
    gives_each_group_local_memory,
    lays_local_arguments_out,
    gives_all_the_local_memory_and_no_more,
    gives_scratch_memory_as_an_argument.needs(&SPIRV),
    gives_scratch_memory.needs(&SCRATCH_PROPERTY),
    forms_clusters.needs(&CLUSTERS),
    ignores_properties_that_are_off,
];

/// With SPIR-V the compiler states them through an extension that only FPGA drivers have.
static MAXIMUM_SIZES: Feature =
    Feature::new("kernels with a maximum work-group size", |t| t.target != Target::Spirv, |_| ());

static SCRATCH_PROPERTY: Feature = Feature::new(
    "scratch memory as a launch property",
    |t| {
        t.says_flag(
            UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES,
            UR_KERNEL_LAUNCH_PROPERTIES_FLAG_WORK_GROUP_MEMORY,
        )
    },
    |t| t.queue().on(&with_scratch(t.launch(&EMPTY, &[], &[1]), 64)).unsupported(),
);

static CLUSTERS: Feature = Feature::new(
    "clusters",
    |t| {
        t.says_flag(
            UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES,
            UR_KERNEL_LAUNCH_PROPERTIES_FLAG_CLUSTER_DIMENSION,
        )
    },
    |t| t.queue().on(&in_clusters(t.launch(&EMPTY, &[], &[2]).groups_of(&[1]), [2, 1, 1])).unsupported(),
);

/// Global id, local id, group id, global size, local size and offset.
pub type Record = [[usize; 3]; 6];

fn padded(sizes: &[usize], padding: usize) -> [usize; 3] {
    std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(padding))
}

/// A launch that records each item's ids, and where it records them.
pub fn ids(t: &Test, global: &[usize]) -> (Launch, Usm<Record>) {
    let out = t.zeros(global.iter().product());
    (t.launch([&IDS_1D, &IDS_2D, &IDS_3D][global.len() - 1], &[(&out).into()], global), out)
}

#[track_caller]
pub fn check_ids(records: &[Record], global: &[usize], local: &[usize], offset: &[usize]) {
    let (global, local, offset) = (padded(global, 1), padded(local, 1), padded(offset, 0));
    let record = |index: usize| {
        let at = [index % global[0], index / global[0] % global[1], index / global[0] / global[1]];
        let each = |value: &dyn Fn(usize) -> usize| [0, 1, 2].map(value);
        [
            each(&|d| at[d] + offset[d]),
            each(&|d| at[d] % local[d]),
            each(&|d| at[d] / local[d]),
            global,
            local,
            offset,
        ]
    };
    let wanted: Vec<_> = (0..global.iter().product()).map(record).collect();
    assert_same(
        &records[..wanted.len()],
        &wanted,
        "global id, local id, group, global size, local size, offset",
    );
}

const RANGES: [(&[usize], &[usize]); 3] = [(&[96], &[32]), (&[12, 10], &[4, 5]), (&[8, 6, 4], &[4, 3, 2])];

fn gives_each_item_its_ids(t: &Test) {
    for (global, local) in RANGES {
        let (launch, out) = ids(t, global);
        t.queue().run(&launch.groups_of(local));
        check_ids(&t.read(&out), global, local, &[]);
    }
}

fn adds_the_offset(t: &Test) {
    for (global, local) in RANGES {
        for offset in [[5, 70, 900], [0, 0, 3], [1 << 20, 0, 0]] {
            let ((launch, out), offset) = (ids(t, global), &offset[..global.len()]);
            t.queue().run(&launch.groups_of(local).offset(offset));
            check_ids(&t.read(&out), global, local, offset);
        }
    }
}

fn forgets_the_offset_of_the_last_launch(t: &Test) {
    let (queue, launch) = (t.queue(), t.launch(&IDS_2D, &[], &[4, 4]).groups_of(&[2, 2]));
    let offsets = [None, Some([3, 9]), Some([0, 0]), Some([7, 1]), None];
    let outs = offsets.map(|_| t.zeros::<Record>(16));
    for (offset, out) in offsets.iter().zip(&outs) {
        launch.kernel.set(0, &out.into());
        queue.push(&offset.iter().fold(launch.clone(), |launch, offset| launch.offset(offset)));
    }
    for (offset, out) in offsets.iter().zip(&outs) {
        check_ids(&queue.read(out), &[4, 4], &[2, 2], &offset.unwrap_or_default());
    }
}

fn never_cuts_an_offset_short(t: &Test) {
    const FAR: usize = (1 << 32) + 6;
    let (queue, (launch, out)) = (t.queue(), ids(t, &[4]));
    let far = launch.groups_of(&[2]).offset(&[FAR]);
    if queue.on(&far).status() == Status::SUCCESS {
        check_ids(&queue.read(&out), &[4], &[2], &[FAR]);
    } else {
        queue.on(&far).fails_with_words();
    }
    queue.on(&far.offset(&[usize::MAX - 1])).fails_with_words();
}

fn picks_a_group_size(t: &Test) {
    for global in [&[1][..], &[1031], &[2048], &[7, 13], &[64, 33], &[3, 5, 130]] {
        let (launch, out) = ids(t, global);
        t.queue().run(&launch);
        let records = t.read(&out);
        // A record that was never written must fail the comparison below, and not a division.
        let local = records[0][4].map(|size| size.max(1));
        assert!(
            global.iter().zip(local).all(|(size, local)| size.is_multiple_of(local)),
            "{local:?} for {global:?}"
        );
        check_ids(&records, global, &local, &[]);
    }
}

fn suggests_a_group_size(t: &Test) {
    let queue = t.queue();
    for global in [&[1031][..], &[2048], &[64, 33], &[3, 5, 130]] {
        let ((launch, out), mut local) = (ids(t, global), vec![0; global.len()]);
        let suggest = call!(urKernelGetSuggestedLocalWorkSize {
            hKernel: &launch.kernel,
            hQueue: &queue,
            numWorkDim: global.len() as u32,
            pGlobalWorkOffset: &[0_usize; 3],
            pGlobalWorkSize: global.as_ptr(),
            pSuggestedLocalWorkSize: local.as_mut_ptr(),
        });
        refuses!(suggest.strict(), INVALID_WORK_DIMENSION, numWorkDim = 0);
        suggest.ok();
        queue.push(&launch.groups_of(&local));
        check_ids(&queue.read(&out), global, &local, &[]);
    }
}

fn runs_the_largest_group(t: &Test) {
    let (queue, size) = (t.queue(), largest_group(t, &t.kernel(&IOTA)));
    let out = t.zeros::<u32>(4 * size);
    let launch = t.iota(&out, 1, 2 * size);
    queue.push(&launch.clone().groups_of(&[size]));
    queue.on(&launch.over(&[2 * size + 2]).groups_of(&[size + 1])).fails(INVALID_WORK_GROUP_SIZE);
    assert_same(&queue.read(&out), &[counting(1, 2 * size), vec![0; 2 * size]].concat(), "the output");
}

/// More than fit in 16 bits, which is some drivers' limit in the other dimensions.
fn runs_many_groups(t: &Test) {
    const GROUPS: usize = 66_000;
    let (queue, out) = (t.queue(), t.zeros::<u32>(GROUPS));
    queue.push(&t.iota(&out, 1, GROUPS).groups_of(&[1]));
    assert_same(&queue.read(&out), &counting(1, GROUPS), "the output");
}

fn of_nothing_still_waits(t: &Test) {
    let (writer, queue, out) = (t.queue(), t.queue(), t.zeros::<u32>(2));
    let nothing = t.iota(Arg::Pointer(out.at(1)), 5, 0);
    queue.submit(&nothing, &[&writer.submit(&t.slow_write(&out, 7), &[])]).wait();
    assert_eq!(t.read(&out), [7, 0]);
}

fn refuses_bad_arguments(t: &Test) {
    let (queue, launch) = (t.queue(), t.launch(&EMPTY, &[], &[64, 64, 64]));
    let call = queue.on(&launch).strict();
    refuses!(call, INVALID_WORK_DIMENSION, workDim = 0);
    refuses!(call, INVALID_WORK_DIMENSION, workDim = 4, pGlobalWorkSize = &[1_usize; 4]);
    for local in [[3_usize, 1, 1], [2, 0, 2], [64; 3]] {
        refuses!(call, INVALID_WORK_GROUP_SIZE, pLocalWorkSize = &local);
    }
    refuses!(call, INVALID_NULL_POINTER, numPropsInLaunchPropList = 1);
    let unknown = ur_kernel_launch_property_t { id: Raw::new(99), ..Default::default() };
    refuses!(call, INVALID_ENUMERATION, numPropsInLaunchPropList = 1, launchPropList = &unknown);
    // The product of these wraps round to nothing.
    let vast = [1 << 32, 1 << 32, 1];
    for local in [[1; 3], vast] {
        queue.on(&launch.clone().over(&vast).groups_of(&local)).fails_with_words();
    }
    t.check_usable(&queue);
}

fn keeps_to_a_required_group_size(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(128));
    let launch = t.launch(&REQUIRED_SIZE, &[(&out).into()], &[16, 8]);
    group_info(t, &launch.kernel, UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE).is([8_usize, 2, 1]);
    for wrong in [[2, 8], [16, 2], [8, 1]] {
        queue.on(&launch.clone().groups_of(&wrong)).fails(INVALID_WORK_GROUP_SIZE);
    }
    for launch in [launch.clone().groups_of(&[8, 2]), launch] {
        queue.push(fill(&out, &[0_u32], out.bytes()));
        queue.push(&launch);
        assert_eq!(queue.read(&out), [16; 128]);
    }
}

fn keeps_to_a_maximum_group_size(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(512));
    let launch = t.launch(&BOUNDED_SIZE, &[(&out).into()], &[64, 8]);
    queue.push(&launch.clone().groups_of(&[16, 2]));
    assert_same(&queue.read(&out), &[32; 512], "the group sizes");
    group_info(t, &launch.kernel, UR_KERNEL_GROUP_INFO_COMPILE_MAX_WORK_GROUP_SIZE).is([16_usize, 4, 1]);
    group_info(t, &launch.kernel, UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE).is(32_usize);
    for wrong in [[32, 1], [1, 8], [16, 4]] {
        queue.on(&launch.clone().groups_of(&wrong)).fails(INVALID_WORK_GROUP_SIZE);
    }
    queue.push(&launch);
    assert!(queue.read(&out).iter().all(|size| (1..=32).contains(size)));
}

fn gives_each_group_local_memory(t: &Test) {
    let mut wanted = counting(0, 4096);
    let (queue, data) = (t.queue(), t.upload(&wanted));
    let launch = t.launch(&REVERSE, &[(&data).into()], &[4096]);
    // The argument grows and shrinks.
    for size in [16, 128, 32] {
        launch.kernel.set(1, &Arg::Local(4 * size));
        queue.push(&launch.clone().groups_of(&[size]));
        wanted.chunks_mut(size).for_each(<[u32]>::reverse);
    }
    assert_same(&queue.read(&data), &wanted, "the data");
}

fn local_layout(t: &Test, out: &Usm, sizes: [usize; 3]) -> Launch {
    let args = [&[out.into()][..], &sizes.map(Arg::Local), &sizes.map(|size| word(size as u32))].concat();
    t.launch(&LOCAL_LAYOUT, &args, &[2 * out.len]).groups_of(&[2])
}

fn lays_local_arguments_out(t: &Test) {
    // libsycl passes an empty array as one byte.
    for sizes in [[3, 1, 32], [1, 1, 96], [33, 7, 64], [128, 100, 4096]] {
        let (queue, out) = (t.queue(), t.zeros::<u32>(8));
        queue.push(&local_layout(t, &out, sizes));
        assert_eq!(queue.read(&out), [1; 8], "with {sizes:?} bytes; 2 means misaligned, and 4 overlapping");
    }
}

fn gives_all_the_local_memory_and_no_more(t: &Test) {
    let all = t.info::<u64>(UR_DEVICE_INFO_LOCAL_MEM_SIZE) as usize;
    let (queue, out) = (t.queue(), t.zeros::<u32>(1));
    queue.push(&local_layout(t, &out, [128, 128, all - 256]));
    assert_eq!(queue.read(&out), [1], "with {all} bytes");
    let launch = local_layout(t, &out, [128, 128, 128]);
    for too_much in [all, usize::MAX - 127] {
        let set = call!(urKernelSetArgLocal { hKernel: &launch.kernel, argIndex: 3, argSize: too_much });
        if set.status() == Status::SUCCESS {
            queue.on(&launch).fails_with_words();
        }
    }
    t.check_usable(&queue);
}

fn with_scratch(launch: Launch, bytes: usize) -> Launch {
    launch.property(UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY, |value| value.workgroup_mem_size = bytes)
}

fn check_scratch(t: &Test, give_scratch: impl Fn(Launch) -> Launch) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(40));
    let launch = t.launch(&SCRATCH, &[(&out).into(), Arg::Local(64)], &[32]).groups_of(&[16]).offset(&[8]);
    queue.push(&give_scratch(launch));
    let group: Vec<_> = (0..16).rev().map(|opposite| 1001 * opposite).collect();
    assert_eq!(queue.read(&out), [vec![0; 8], group.repeat(2)].concat());
}

fn gives_scratch_memory_as_an_argument(t: &Test) {
    check_scratch_argument(&t.with_spirv());
}

fn check_scratch_argument(t: &Test) {
    check_scratch(t, |launch| {
        launch.kernel.set(2, &Arg::Local(64));
        launch
    });
}

fn gives_scratch_memory(t: &Test) {
    // In SPIR-V, scratch memory is a parameter.
    if t.target != Target::Spirv {
        check_scratch(t, |launch| with_scratch(launch, 64));
    }
    // libsycl does this instead, if the program was also built for SPIR-V.
    check_scratch_argument(t);
    t.queue().on(&with_scratch(t.launch(&EMPTY, &[], &[1]), usize::MAX)).fails_with_words();
}

fn in_clusters(launch: Launch, size: [u32; 3]) -> Launch {
    launch.property(UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION, |value| value.clusterDim = size)
}

fn forms_clusters(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(3));
    let launch = t.launch(&CLUSTER_SIZE, &[(&out).into()], &[8, 8]).groups_of(&[2, 2]);
    // Unlike the ranges, the cluster's size comes in SYCL's order.
    queue.push(&in_clusters(launch.clone(), [4, 2, 1]));
    assert_eq!(queue.read(&out), [2, 4, 1]);
    queue.on(&in_clusters(launch.clone(), [3, 1, 1])).fails_with_words();
    queue.push(&launch);
    assert_eq!(queue.read(&out), [1, 1, 1]);
}

fn ignores_properties_that_are_off(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(8192));
    let launch = t.iota(&out, 1, 8192).groups_of(&[1]).property(UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE, |_| ());
    queue.push(&launch.property(UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, |value| value.cooperative = 0));
    assert_same(&queue.read(&out), &counting(1, 8192), "the output");
}
