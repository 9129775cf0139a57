//! Events: their state, callbacks and times.

use std::ffi::c_void;
use std::sync::Mutex;
use std::time::Duration;

use ferrule_abi::*;

use super::case::Case;
use super::device::clocks;
use super::features::Feature;
use super::helpers::{at_once, cases, eventually};
use crate::api::codes::{INVALID_VALUE, PROFILING_INFO_NOT_AVAILABLE, UNSUPPORTED_ENUMERATION};
use crate::api::{
    Arg, Call, Event, IN_ORDER, OUT_OF_ORDER, PROFILING, Queue, Test, barrier, call, copy, fill, fill_buffer,
    marker, opaque, query, read_buffer, refuses, slot, target, urEnqueueTimestampRecordingExp,
    urEventSetCallback, urEventWait, urQueueFlush, write_buffer,
};
use crate::progress::report_progress;

pub const CASES: &[Case] = cases![
    describes_its_command,
    is_complete_only_after_its_work,
    can_be_waited_for_by_many,
    stays_complete_when_others_come_and_go,
    calls_back,
    has_times_in_order,
    keeps_its_resolution_after_ten_seconds.harsh(),
    has_no_times_without_profiling,
    records_a_timestamp.needs(&TIMESTAMPS),
];

static TIMESTAMPS: Feature = Feature::new(
    "timestamp recording",
    |t| t.says(UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP),
    |t| t.queue().on(call!(urEnqueueTimestampRecordingExp { phEvent: &slot() })).unsupported(),
);

fn describes_its_command(t: &Test) {
    let (queue, data, buffer) = (t.queue(), t.zeros::<u32>(2), t.buffer(&[0_u32]));
    let mut seen = [0_u32];
    for (event, command) in [
        (queue.submit(&t.iota(&data, 0, 2), &[]), UR_COMMAND_KERNEL_LAUNCH),
        (queue.submit(marker(), &[]), UR_COMMAND_EVENTS_WAIT),
        (queue.submit(barrier(), &[]), UR_COMMAND_EVENTS_WAIT_WITH_BARRIER),
        (queue.submit(fill(&data, &[1_u8], 4), &[]), UR_COMMAND_USM_FILL),
        (queue.submit(copy(&data, data.at(1), 4), &[]), UR_COMMAND_USM_MEMCPY),
        (queue.submit(write_buffer(&buffer, 0, &[1_u32]), &[]), UR_COMMAND_MEM_BUFFER_WRITE),
        (queue.submit(fill_buffer(&buffer, &[1_u8], 0, 4), &[]), UR_COMMAND_MEM_BUFFER_FILL),
        (queue.submit(read_buffer(&buffer, 0, &mut seen), &[]), UR_COMMAND_MEM_BUFFER_READ),
    ] {
        query(&event, UR_EVENT_INFO_COMMAND_TYPE).is_member(command);
        query(&event, UR_EVENT_INFO_COMMAND_QUEUE).strict().is(queue.0);
        query(&event, UR_EVENT_INFO_CONTEXT).is(t.context.0);
        queue.finish();
        assert!(event.is_complete(), "{command:?}");
        event.counts_references();
    }
}

fn is_complete_only_after_its_work(t: &Test) {
    let (queue, data) = (t.queue(), t.zeros::<u32>(1));
    let event = queue.submit(&t.slow_write(&data, 7), &[]);
    urQueueFlush { hQueue: queue.0 }.ok();
    eventually("the event's completion", || event.is_complete());
    assert_eq!(t.read(&data), [7]);
}

fn can_be_waited_for_by_many(t: &Test) {
    let (queues, data) = ([t.queue(), t.queue()], t.zeros::<u32>(2));
    let events =
        [0, 1].map(|index| queues[index].submit(&t.slow_write(Arg::Pointer(data.at(index)), 7), &[]));
    at_once(4, |_| {
        call!(urEventWait { numEvents: 2, phEventWaitList: &events.each_ref().map(|event| event.0) }).ok();
        assert_eq!(t.read(&data), [7, 7]);
    });
    let wait = call!(urEventWait { numEvents: 1, phEventWaitList: &events[0].0 }).strict();
    refuses!(wait, INVALID_VALUE, numEvents = 0);
}

/// A pool must not hand out an event that somebody still holds.
fn stays_complete_when_others_come_and_go(t: &Test) {
    let (queue, data) = (t.queue(), t.zeros::<u32>(1));
    let kept = queue.submit(fill(&data, &[1_u32], 4), &[]).clone();
    kept.wait();
    (0..300).for_each(|_| drop(queue.submit(marker(), &[])));
    queue.push(&t.slow_write(&data, 7));
    let pending: Vec<_> = (0..300).map(|_| queue.submit(marker(), &[])).collect();
    assert!(pending.iter().all(|event| event.0 != kept.0), "a live event's handle was given out again");
    assert!(kept.is_complete());
    pending[299].wait();
    assert_eq!(t.read(&data), [7]);
}

fn calls_back(t: &Test) {
    type Heard = Mutex<Vec<(usize, Raw<ur_execution_info_t>)>>;
    unsafe extern "C" fn note(event: ur_event_handle_t, state: Raw<ur_execution_info_t>, heard: *mut c_void) {
        // SAFETY: the user data is the list below.
        unsafe { &*heard.cast::<Heard>() }.lock().unwrap().push((event.addr(), state));
    }
    let (queue, data, heard) = (t.queue(), t.zeros::<u32>(1), Heard::default());
    let on = |event: &Event, state: ur_execution_info_t| {
        let set = call!(urEventSetCallback { hEvent: event, execStatus: state, pUserData: opaque(&heard) });
        urEventSetCallback { pfnNotify: Some(note), ..set }
    };
    let has_heard = |count| eventually("a callback", || heard.lock().unwrap().len() >= count);

    // The callback comes although the event is released and nobody waits.
    let event = queue.submit(&t.slow_write(&data, 7), &[]);
    let handle = event.0.addr();
    on(&event, UR_EXECUTION_INFO_COMPLETE).strict().ok();
    on(&event, UR_EXECUTION_INFO_QUEUED).fails(UNSUPPORTED_ENUMERATION);
    urQueueFlush { hQueue: queue.0 }.ok();
    drop(event);
    has_heard(1);
    assert_eq!(t.read(&data), [7], "the callback came before the work was done");
    assert_eq!(*heard.lock().unwrap(), [(handle, UR_EXECUTION_INFO_COMPLETE.into())]);

    let done = queue.submit(marker(), &[]);
    done.wait();
    for state in [UR_EXECUTION_INFO_SUBMITTED, UR_EXECUTION_INFO_RUNNING, UR_EXECUTION_INFO_COMPLETE] {
        on(&done, state).ok();
    }
    has_heard(4);
    assert_eq!(heard.lock().unwrap().len(), 4);
}

/// When a complete command was queued, submitted, started and ended.
#[track_caller]
pub fn times_of(event: &Event) -> [u64; 4] {
    let times = [
        UR_PROFILING_INFO_COMMAND_QUEUED,
        UR_PROFILING_INFO_COMMAND_SUBMIT,
        UR_PROFILING_INFO_COMMAND_START,
        UR_PROFILING_INFO_COMMAND_END,
    ];
    let times = times.map(|time| query(event, time).value::<u64>());
    assert!(times[0] > 0 && times.is_sorted(), "queued, submitted, started, ended: {times:?}");
    times
}

/// Profiles a slow kernel and a quick one, and checks their times against the device's clock.
fn check_times(t: &Test, queue: &Queue) {
    // The device's clock is often the host's plus an offset, which is measured with some error.
    const SLACK: u64 = 200_000_000;
    let data = t.zeros::<u32>(64);
    let (slow, quick) = (t.slow_write(&data, 7), t.iota(&data, 0, 64));
    let [before, _] = clocks(t);
    let slow = queue.submit(&slow, &[]);
    let quick = queue.submit(&quick, &[&slow]);
    quick.wait();
    let [after, _] = clocks(t);
    let ([queued, _, start, end], [_, _, next_start, next_end]) = (times_of(&slow), times_of(&quick));
    assert!(end - start > 1_000_000, "millions of dependent steps took {} ns", end - start);
    assert!(start.midpoint(end) < next_start, "the second kernel started at {next_start}, before {end}");
    assert!(next_start < next_end, "a short kernel took no time");
    assert!(
        before < queued + SLACK && next_end < after + SLACK,
        "{queued}..{next_end} is not in {before}..{after}"
    );
    query(&slow, UR_PROFILING_INFO_COMMAND_END).strict().is(end);
}

fn has_times_in_order(t: &Test) {
    for flags in [IN_ORDER, OUT_OF_ORDER] {
        let (queue, data) = (t.queue_with(flags | PROFILING), t.zeros::<u32>(2));
        check_times(t, &queue);
        let others = [queue.submit(fill(&data, &[1_u8, 2, 3], 6), &[]), queue.submit(barrier(), &[])];
        queue.finish();
        others.iter().for_each(|event| _ = times_of(event));
    }
}

fn keeps_its_resolution_after_ten_seconds(t: &Test) {
    let queue = t.queue_with(PROFILING);
    check_times(t, &queue);
    for _ in 0..20 {
        std::thread::sleep(Duration::from_millis(500));
        report_progress();
    }
    check_times(t, &queue);
}

fn has_no_times_without_profiling(t: &Test) {
    let event = t.queue().submit(marker(), &[]);
    event.wait();
    let end = query(&event, UR_PROFILING_INFO_COMMAND_END);
    refuses!(end, PROFILING_INFO_NOT_AVAILABLE, propSize = 8, pPropValue = target(&mut [0_u64]));
}

fn records_a_timestamp(t: &Test) {
    let (queue, data) = (t.queue(), t.zeros::<u32>(1));
    let (record, slow) = (urEnqueueTimestampRecordingExp::default(), t.slow_write(&data, 7));
    queue.on(call!(urEnqueueTimestampRecordingExp { phEvent: &slot() })).strict();
    let before = queue.submit(record, &[]);
    queue.push(&slow);
    let after = queue.submit(urEnqueueTimestampRecordingExp { blocking: true, ..record }, &[]);
    assert_eq!(t.read(&data), [7], "a blocking recording returned early");
    let (before, after) = (times_of(&before)[3], times_of(&after)[3]);
    assert!(before + 1_000_000 < after, "the slow kernel ran between {before} and {after}");
}
