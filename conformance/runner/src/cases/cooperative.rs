//! Cooperative launch. The suggested group count is a promise that so many groups run together.

use std::cell::Cell;

use ferrule_abi::*;
use ferrule_kernels::host_kernels::{MEET, ROOT_BARRIER};

use super::case::Case;
use super::features::Feature;
use super::helpers::{assert_same, at_once, cases};
use super::kernel::largest_group;
use crate::api::codes::INVALID_WORK_DIMENSION;
use crate::api::{
    Arg, Call, Kernel, Launch, Queue, Target, Test, Usm, call, made, refuses, slot,
    urKernelSuggestMaxCooperativeGroupCount, word,
};

pub const CASES: &[Case] = cases![
    suggested_groups_all_meet.needs(&COOPERATIVE),
    suggestion_holds_with_an_offset.needs(&COOPERATIVE),
    suggestion_falls_with_local_memory.needs(&COOPERATIVE),
    root_barrier_spans_the_launch.needs(&COOPERATIVE),
    two_queues_do_not_starve_each_other.needs(&COOPERATIVE),
    suggestion_refuses_bad_arguments.needs(&COOPERATIVE),
];

pub static COOPERATIVE: Feature = Feature::new(
    "cooperative launch",
    |t| t.says_flag(UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES, UR_KERNEL_LAUNCH_PROPERTIES_FLAG_COOPERATIVE),
    // One group needs nothing of the device, so it may still be offered.
    |t| {
        let (kernel, count) = (t.kernel(&MEET), slot());
        if suggest(t, &kernel, &16, 4, &count).ok_if_supported() {
            assert_eq!(check_promise(t, 16, 4, 0), 1);
        } else {
            t.queue().on(&Meeting::new(t, 2, 16, 4, 0).launch).unsupported();
        }
    },
);

fn suggest(
    t: &Test,
    kernel: &Kernel,
    size: &usize,
    local_bytes: usize,
    out: &Cell<u32>,
) -> urKernelSuggestMaxCooperativeGroupCount {
    call!(urKernelSuggestMaxCooperativeGroupCount {
        hKernel: kernel,
        hDevice: t.device,
        workDim: 1,
        pLocalWorkSize: size,
        dynamicSharedMemorySize: local_bytes,
        pGroupCountRet: out,
    })
}

fn limit(t: &Test, kernel: &Kernel, size: usize, local_bytes: usize) -> usize {
    let count = made(|out| suggest(t, kernel, &size, local_bytes, out));
    assert!(count > 0, "no group of {size} with {local_bytes} local bytes is promised");
    count as usize
}

/// Groups that wait for each other, for a few seconds at most.
struct Meeting {
    launch: Launch,
    met: Usm,
    _arrived: Usm,
    wanted: Vec<u32>,
}

impl Meeting {
    fn new(t: &Test, groups: usize, size: usize, local_bytes: usize, offset: usize) -> Self {
        // SPIR-V may run on a CPU, where a look at the counter takes a nanosecond and not a microsecond.
        let patience = if t.target == Target::Spirv { 1_000_000_000 } else { 5_000_000 };
        let (arrived, met) = (t.zeros(1), t.zeros(groups));
        let args = [(&arrived).into(), (&met).into(), word(patience), Arg::Local(local_bytes)];
        let launch =
            t.launch(&MEET, &args, &[groups * size]).groups_of(&[size]).offset(&[offset]).cooperative();
        let wanted = (0..groups).map(|group| (offset + group * size + 1) as u32).collect();
        Self { launch, met, _arrived: arrived, wanted }
    }

    #[track_caller]
    fn check(&self, queue: &Queue) {
        assert_same(
            &queue.read(&self.met),
            &self.wanted,
            "each group's first id plus 1, or 0 if others never came",
        );
    }
}

/// Launches as many groups as are promised, and then one more. Gives the count.
pub fn check_promise(t: &Test, size: usize, local_bytes: usize, offset: usize) -> usize {
    let (queue, groups) = (t.queue(), limit(t, &t.kernel(&MEET), size, local_bytes));
    let meeting = Meeting::new(t, groups, size, local_bytes, offset);
    queue.push(&meeting.launch);
    meeting.check(&queue);

    let crowd = Meeting::new(t, groups + 1, size, local_bytes, offset);
    let words = queue.on(&crowd.launch).fails_with_words();
    let numbers: Vec<usize> =
        words.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok()).collect();
    assert!(
        numbers.contains(&groups) && numbers.contains(&(groups + 1)),
        "{words:?} lacks {groups} or one more"
    );
    assert!(queue.read(&crowd.met).iter().all(|met| *met == 0), "a refused launch ran");
    groups
}

fn suggested_groups_all_meet(t: &Test) {
    for size in [largest_group(t, &t.kernel(&MEET)), 96, 1] {
        check_promise(t, size, 4, 0);
    }
}

/// On CUDA and HIP that is another entry, which needs its own leave to use much local memory.
fn suggestion_holds_with_an_offset(t: &Test) {
    for local_bytes in [4, t.info::<u64>(UR_DEVICE_INFO_LOCAL_MEM_SIZE) as usize] {
        check_promise(t, 128, local_bytes, 1000);
    }
}

fn suggestion_falls_with_local_memory(t: &Test) {
    let all = t.info::<u64>(UR_DEVICE_INFO_LOCAL_MEM_SIZE) as usize;
    let counts = [all, all / 4, all / 8, 4].map(|local_bytes| check_promise(t, 64, local_bytes, 0));
    assert!(counts.is_sorted(), "with less and less local memory, the counts are {counts:?}");
    if matches!(t.target, Target::Nvptx | Target::Amdgcn) {
        assert!(counts[0] < counts[3], "local memory makes no difference to {counts:?}");
    }
}

fn root_barrier_spans_the_launch(t: &Test) {
    const SIZE: usize = 64;
    // On AMDGCN the compiler makes only a work-group barrier of it.
    let groups = if t.target == Target::Amdgcn { 1 } else { limit(t, &t.kernel(&ROOT_BARRIER), SIZE, 0) };
    let items = groups * SIZE;
    let (queue, [out, staging, arrived]) = (t.queue(), [items, items, 1].map(|len| t.zeros::<u32>(len)));
    let launch = t.launch(&ROOT_BARRIER, &[&out, &staging, &arrived].map(Arg::from), &[items]);
    queue.push(&launch.groups_of(&[SIZE]).cooperative());
    assert_same(&queue.read(&out), &(1..=items as u32).rev().collect::<Vec<_>>(), groups);
}

/// If each launch got half of the device, neither could end.
fn two_queues_do_not_starve_each_other(t: &Test) {
    let groups = limit(t, &t.kernel(&MEET), 256, 4);
    at_once(2, |_| {
        let queue = t.queue();
        let meetings = [(); 3].map(|()| Meeting::new(t, groups, 256, 4, 0));
        meetings.iter().for_each(|meeting| queue.push(&meeting.launch));
        meetings.iter().for_each(|meeting| meeting.check(&queue));
    });
}

fn suggestion_refuses_bad_arguments(t: &Test) {
    let (kernel, count) = (t.kernel(&MEET), slot());
    let call = suggest(t, &kernel, &16, 4, &count).strict();
    refuses!(call, INVALID_WORK_DIMENSION, workDim = 0);
    refuses!(call, INVALID_WORK_DIMENSION, workDim = 4, pLocalWorkSize = &[1_usize; 4]);
    // A group that cannot run at all is either an error or promised no times.
    for (size, local_bytes) in [(1 << 30, 4), (16, 1 << 40)] {
        suggest(t, &kernel, &size, local_bytes, &count).status();
        assert_eq!(count.get(), 0);
    }
}
