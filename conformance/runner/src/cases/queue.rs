//! Making queues, and waiting for them.

use ferrule_abi::*;
use ferrule_kernels::programs;

use super::case::Case;
use super::helpers::{assert_same, at_once, cases, eventually};
use crate::api::codes::{INVALID_ENUMERATION, INVALID_QUEUE_PROPERTIES, INVALID_VALUE};
use crate::api::{
    Arg, Call, IN_ORDER, OUT_OF_ORDER, Owned, PROFILING, Test, UNKNOWN_FLAG, call, copy, counting, opaque,
    query, refuses, slot, urQueueCreate, urQueueFlush,
};

pub const CASES: &[Case] = cases![
    describes_itself,
    works_with_any_flag,
    refuses_bad_arguments,
    runs_on_each_compute_index,
    finishes_all_its_work,
    makes_progress_after_a_flush,
    runs_its_work_after_its_release,
    survives_a_race_for_its_first_use,
];

fn describes_itself(t: &Test) {
    let queue = t.queue_with(OUT_OF_ORDER | PROFILING);
    query(&queue, UR_QUEUE_INFO_CONTEXT).strict().is(t.context.0);
    query(&queue, UR_QUEUE_INFO_DEVICE).is(t.device);
    query(&queue, UR_QUEUE_INFO_FLAGS).is(OUT_OF_ORDER | PROFILING);
    query(&queue, UR_QUEUE_INFO_EMPTY).is::<ur_bool_t>(1);
    queue.counts_references();
}

fn works_with_any_flag(t: &Test) {
    for flag in [
        UR_QUEUE_FLAG_PROFILING_ENABLE,
        UR_QUEUE_FLAG_DISCARD_EVENTS,
        UR_QUEUE_FLAG_PRIORITY_LOW,
        UR_QUEUE_FLAG_PRIORITY_HIGH,
        UR_QUEUE_FLAG_SUBMISSION_BATCHED,
        UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE,
        UR_QUEUE_FLAG_USE_DEFAULT_STREAM,
        UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM,
        UR_QUEUE_FLAG_LOW_POWER_EVENTS_SUPPORT_EXP,
    ] {
        t.check_usable(&t.queue_with(flag as u32));
        t.check_usable(&t.queue_with(flag as u32 | OUT_OF_ORDER));
    }
}

fn refuses_bad_arguments(t: &Test) {
    let out = slot();
    let create = t.at(call!(urQueueCreate { phQueue: &out })).strict();
    let with = |flags: u32| call!(ur_queue_properties_t { flags });
    refuses!(create, INVALID_ENUMERATION, pProperties = &with(UNKNOWN_FLAG));
    for (one, other) in [
        (UR_QUEUE_FLAG_PRIORITY_LOW, UR_QUEUE_FLAG_PRIORITY_HIGH),
        (UR_QUEUE_FLAG_SUBMISSION_BATCHED, UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE),
    ] {
        refuses!(create, INVALID_QUEUE_PROPERTIES, pProperties = &with(one as u32 | other as u32));
    }
}

fn runs_on_each_compute_index(t: &Test) {
    let count: u32 = t.info(UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES);
    for at in 0..=count {
        let stype = UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES;
        let index = call!(ur_queue_index_properties_t { stype, computeIndex: at });
        let (properties, out) = (call!(ur_queue_properties_t { pNext: opaque(&index) }), slot());
        let create = t.at(call!(urQueueCreate { pProperties: &properties, phQueue: &out }));
        if at < count {
            create.ok();
            t.check_usable(&Owned(out.get()));
        } else {
            create.fails([INVALID_VALUE, INVALID_QUEUE_PROPERTIES]);
        }
    }
}

fn finishes_all_its_work(t: &Test) {
    for flags in [IN_ORDER, OUT_OF_ORDER] {
        let (queue, out) = (t.queue_with(flags), t.zeros::<u32>(3));
        (0..3).for_each(|index| queue.push(&t.slow_write(Arg::Pointer(out.at(index)), 7)));
        queue.finish();
        query(&queue, UR_QUEUE_INFO_EMPTY).is::<ur_bool_t>(1);
        assert_eq!(t.read(&out), [7; 3]);
    }
}

fn makes_progress_after_a_flush(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(1));
    queue.push(&t.slow_write(&out, 7));
    urQueueFlush { hQueue: queue.0 }.ok();
    eventually("the end of the work", || query(&queue, UR_QUEUE_INFO_EMPTY).value::<ur_bool_t>() != 0);
    assert_eq!(t.read(&out), [7]);
}

fn runs_its_work_after_its_release(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(2));
    drop(queue.submit(&t.slow_write(&out, 7), &[]));
    let last = queue.submit(copy(out.at(1), &out, 4), &[]);
    drop(queue);
    last.wait();
    assert_eq!(t.read(&out), [7, 7]);
}

fn survives_a_race_for_its_first_use(t: &Test) {
    const THREADS: usize = 100;
    // Otherwise each thread would build the program for itself.
    t.program(&programs::BASIC);
    for flags in [IN_ORDER, OUT_OF_ORDER] {
        let (out, queue) = (t.zeros::<u32>(THREADS), t.queue_with(flags));
        at_once(THREADS, |index| {
            let launch = t.iota(Arg::Pointer(out.at(index)), index as u32 + 1, 1);
            queue.submit(&launch, &[]).wait();
        });
        assert_same(&t.read(&out), &counting(1, THREADS), flags);
    }
}
