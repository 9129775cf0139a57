//! Living in somebody else's process: forks, exits, faults and long runs.

use ferrule_abi::*;
use ferrule_kernels::host_kernels::{EMPTY, FAULT};

use super::case::Case;
use super::features::Feature;
use super::graph::{GRAPHS, PLAIN, graph};
use super::helpers::cases;
use super::usm::kinds;
use crate::api::{
    Call, OUT_OF_ORDER, Target, Test, call, query, slot, urEventWait, urQueueFinish, urUSMDeviceAlloc, value,
};
use crate::progress::report_progress;

pub const CASES: &[Case] = cases![
    survives_a_fork,
    ends_with_work_in_flight.last(),
    keeps_its_memory_level.harsh(),
    survives_a_kernels_fault.needs(&CONTAINED_FAULTS).harsh().last(),
];

/// Elsewhere a kernel's stray write is the host's, or the driver answers it by aborting the process.
static CONTAINED_FAULTS: Feature =
    Feature::new("contained kernel faults", |t| t.target == Target::Nvptx, |_| ());

/// Runs `child` in a forked process, and gives the wait status with which that ends.
fn in_a_fork(child: impl FnOnce() -> i32) -> i32 {
    let mut status = 0;
    // SAFETY: the child has only this thread, and ends in `exit`. That it can is what is being tested.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(20);
                libc::exit(child());
            }
            child => assert_eq!(libc::waitpid(child, &raw mut status, 0), child),
        }
    }
    status
}

fn survives_a_fork(t: &Test) {
    let (queue, out) = (t.queue(), slot());
    t.check_usable(&queue);
    let allocate = t.at(call!(urUSMDeviceAlloc { size: 64, ppMem: &out }));
    assert_eq!(
        in_a_fork(|| (allocate.status() == Status::SUCCESS).into()),
        0,
        "a child that allocates gets an error"
    );
    assert_eq!(in_a_fork(|| 0), 0, "a child that only exits does so quietly");
    t.check_usable(&queue);
}

/// The releases come in libsycl's order, the context's first, and nothing is waited for.
fn ends_with_work_in_flight(t: &Test) {
    let own = t.afresh();
    let (queue, buffer) = (own.queue_with(OUT_OF_ORDER), own.buffer(&[0_u32]));
    let launch = own.slow_write(&buffer, 7);
    let event = queue.submit(&launch, &[&queue.submit(&launch, &[])]);
    drop((own, event, queue, buffer, launch));
}

/// The process's resident memory and, up to a constant, a GPU's used memory, in bytes.
fn memory_in_use(t: &Test) -> [i64; 2] {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    let resident: i64 = pages.split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap();
    let is_gpu = t.info::<Raw<ur_device_type_t>>(UR_DEVICE_INFO_TYPE) == UR_DEVICE_TYPE_GPU;
    let free = query(t.device, UR_DEVICE_INFO_GLOBAL_MEM_FREE).try_bytes().ok().filter(|_| is_gpu);
    [resident * 4096, -free.map_or(0, |bytes| bytemuck::pod_read_unaligned::<i64>(&bytes))]
}

/// For each of `--graphs`: 100,000 launches with dropped events, 1,000 command buffers and 10,000 allocations.
fn keeps_its_memory_level(t: &Test) {
    let (queue, launch, kinds, has_graphs) =
        (t.queue(), t.launch(&EMPTY, &[], &[1]), kinds(t), GRAPHS.is_in(t));
    let (rounds, mut rng) =
        (t.settings.graphs.saturating_mul(100), fastrand::Rng::with_seed(t.settings.seed));
    let mut warm = [0; 2];
    for round in 0..rounds {
        (0..1000).for_each(|_| drop(queue.submit(&launch, &[])));
        for _ in (0..10).filter(|_| has_graphs) {
            let graph = graph(t, PLAIN);
            graph.append(launch.node(), &[]);
            graph.finalize();
            queue.push(&graph);
        }
        let burst = |index: usize| t.allocate::<u8>(kinds[index % kinds.len()], 1 << rng.u32(..18));
        drop((0..100).map(burst).collect::<Vec<_>>());
        queue.finish();
        report_progress();
        if round == rounds / 4 {
            warm = memory_in_use(t);
        }
    }
    let growth: Vec<_> = memory_in_use(t).iter().zip(warm).map(|(end, warm)| end - warm).collect();
    assert!(growth.iter().all(|bytes| *bytes < 16 << 20), "host and device memory grew by {growth:?} bytes");
}

fn survives_a_kernels_fault(t: &Test) {
    let (queue, memory) = (t.queue(), t.zeros::<u32>(1));
    let fault = queue.submit(&t.launch(&FAULT, &[value(8_u64)], &[1]), &[]);
    call!(urEventWait { numEvents: 1, phEventWaitList: &fault.0 }).fails_with_words();
    urQueueFinish { hQueue: queue.0 }.fails_with_words();
    drop((fault, memory, queue));
}
