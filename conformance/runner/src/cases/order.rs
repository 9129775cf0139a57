//! The order of commands. In each case a slow kernel writes 7, and what must come later has to see it.

use std::ffi::c_void;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use ferrule_abi::*;
use ferrule_kernels::host_kernels::SLOW_WRITE;

use super::case::Case;
use super::features::Feature;
use super::helpers::{assert_same, cases, eventually};
use crate::api::codes::{INVALID_ENUMERATION, INVALID_EVENT_WAIT_LIST, UNSUPPORTED_FEATURE};
use crate::api::{
    Arg, Call, IN_ORDER, OUT_OF_ORDER, SLOW, Test, UNKNOWN_FLAG, barrier, call, copy, ferruleEnqueueHostTask,
    fill, fill_buffer, marker, opaque, query, read_buffer, refuses, target,
    urEnqueueEventsWaitWithBarrierExt, urEnqueueMemBufferCopy, word, write_buffer,
};

pub const CASES: &[Case] = cases![
    in_order_queue_keeps_its_order,
    usm_commands_honour_their_wait_list,
    buffer_commands_honour_their_wait_list,
    long_wait_list_is_honoured,
    marker_waits_for_everything_earlier,
    barrier_holds_back_later_work,
    barrier_waits_for_another_queue,
    extended_barrier_holds_back_later_work,
    markers_and_barriers_refuse_bad_arguments,
    host_task_runs_in_its_place.needs(&HOST_TASKS),
    waiting_ignores_later_work.needs(&HOST_TASKS),
];

static HOST_TASKS: Feature = Feature::new(
    "host tasks",
    |t| match query(t.device, FERRULE_DEVICE_INFO_HOST_TASK_SUPPORT).try_bytes() {
        // An adapter that has none of Ferrule's additions lacks the query too.
        Err(status) if status == UNSUPPORTED_FEATURE => false,
        answer => answer.expect("the host task query") != [0],
    },
    |t| t.queue().on(host_task(&|| ())).unsupported(),
);

fn in_order_queue_keeps_its_order(t: &Test) {
    let (queue, data) = (t.queue(), t.zeros::<u32>(3));
    queue.push(&t.slow_write(&data, 7));
    queue.push(copy(data.at(1), &data, 4));
    queue.push(&t.mix(Arg::Pointer(data.at(2)), Arg::Pointer(data.at(1)), 1, 1));
    queue.push(fill(&data, &[5_u32], 4));
    assert_eq!(queue.read(&data), [5, 7, 22]);
}

fn usm_commands_honour_their_wait_list(t: &Test) {
    let one = t.queue_with(OUT_OF_ORDER);
    // On each pair, nothing but a wait list orders two commands.
    for [first, second] in [[t.queue(), t.queue()], [one.clone(), one]] {
        let (data, mut on_host) = (t.zeros::<u32>(2), [0_u32]);
        let slow = |value| first.submit(&t.slow_write(&data, value), &[]);

        second.submit(&t.mix(Arg::Pointer(data.at(1)), &data, 1, 1), &[&slow(7)]).wait();
        assert_eq!(t.read(&data)[1], 22, "the launch");
        second.submit(copy(data.at(1), &data, 4), &[&slow(8)]).wait();
        assert_eq!(t.read(&data)[1], 8, "the copy");
        second.submit(copy(target(&mut on_host), &data, 4), &[&slow(9)]).wait();
        assert_eq!(on_host, [9], "the copy to the host");
        second.submit(fill(&data, &[5_u32], 4), &[&slow(10)]).wait();
        first.finish();
        assert_eq!(t.read(&data)[0], 5, "the fill");
    }
}

fn buffer_commands_honour_their_wait_list(t: &Test) {
    let (first, second, buffer, other) = (t.queue(), t.queue(), t.buffer(&[0_u32]), t.buffer(&[0_u32]));
    let slow = |value| first.submit(&t.slow_write(&buffer, value), &[]);

    let mut seen = [0_u32];
    second.submit(read_buffer(&buffer, 0, &mut seen), &[&slow(7)]).wait();
    assert_eq!(seen, [7], "the read");
    second.submit(
        call!(urEnqueueMemBufferCopy { hBufferSrc: &buffer, hBufferDst: &other, size: 4 }),
        &[&slow(8)],
    );
    assert_eq!(second.read_buffer::<u32>(&other), [8], "the copy");
    second.submit(write_buffer(&buffer, 0, &[5_u32]), &[&slow(9)]).wait();
    assert_eq!(first.read_buffer::<u32>(&buffer), [5], "the write");
    second.submit(fill_buffer(&buffer, &[6_u32], 0, 4), &[&slow(10)]).wait();
    assert_eq!(first.read_buffer::<u32>(&buffer), [6], "the fill");
}

fn long_wait_list_is_honoured(t: &Test) {
    let (queue, reader, data) = (t.queue_with(OUT_OF_ORDER), t.queue(), t.zeros::<u32>(201));
    let mut events: Vec<_> =
        (1..=200).map(|index| queue.submit(fill(data.at(index), &[7_u32], 4), &[])).collect();
    events.insert(100, queue.submit(&t.slow_write(&data, 7), &[]));
    reader.submit(marker(), &events.iter().collect::<Vec<_>>());
    assert_same(&reader.read(&data), &[7; 201], "the data");
}

fn marker_waits_for_everything_earlier(t: &Test) {
    let (queue, data) = (t.queue_with(OUT_OF_ORDER), t.zeros::<u32>(9));
    queue.push(&t.slow_write(&data, 7));
    (1..9).for_each(|index| queue.push(fill(data.at(index), &[7_u32], 4)));
    queue.submit(marker(), &[]).wait();
    assert_eq!(t.read(&data), [7; 9]);
}

fn check_barrier(t: &Test, barrier: impl Call, rounds: usize) {
    let queue = t.queue_with(OUT_OF_ORDER);
    let (written, seen) = (t.zeros::<u32>(rounds), t.zeros::<u32>(2 * rounds));
    for round in 0..rounds {
        let place = Arg::Pointer(written.at(round));
        queue.push(&t.launch(&SLOW_WRITE, &[place.clone(), word(7), word(SLOW / 20)], &[1]));
        queue.push(barrier);
        queue.push(copy(seen.at(2 * round), written.at(round), 4));
        queue.push(&t.mix(Arg::Pointer(seen.at(2 * round + 1)), place, 0, 1));
    }
    queue.finish();
    assert_same(&t.read(&seen), &[7, 21].repeat(rounds), "what the readers saw");
}

/// More rounds than a queue has streams, so that each stream has its turn after a barrier.
fn barrier_holds_back_later_work(t: &Test) {
    check_barrier(t, barrier(), 140);
}

fn extended_barrier_holds_back_later_work(t: &Test) {
    let flags = UR_EXP_ENQUEUE_EXT_FLAG_LOW_POWER_EVENTS_SUPPORT as u32;
    let properties = call!(ur_exp_enqueue_ext_properties_t { flags });
    check_barrier(t, call!(urEnqueueEventsWaitWithBarrierExt { pProperties: &properties }), 10);
}

fn barrier_waits_for_another_queue(t: &Test) {
    for flags in [IN_ORDER, OUT_OF_ORDER] {
        let (writer, queue, data) = (t.queue(), t.queue_with(flags), t.zeros::<u32>(9));
        queue.submit(barrier(), &[&writer.submit(&t.slow_write(&data, 7), &[])]);
        (1..9).for_each(|index| queue.push(copy(data.at(index), &data, 4)));
        queue.finish();
        assert_eq!(t.read(&data), [7; 9]);
    }
}

fn markers_and_barriers_refuse_bad_arguments(t: &Test) {
    let queue = t.queue();
    queue.on(barrier()).strict().ok();
    let null_event: [ur_event_handle_t; 1] = [std::ptr::null_mut()];
    refuses!(
        queue.on(marker()).strict(),
        INVALID_EVENT_WAIT_LIST,
        numEventsInWaitList = 1,
        phEventWaitList = &null_event
    );
    let extended = queue.on(urEnqueueEventsWaitWithBarrierExt::default()).strict();
    refuses!(
        extended,
        INVALID_ENUMERATION,
        pProperties = &call!(ur_exp_enqueue_ext_properties_t { flags: UNKNOWN_FLAG })
    );
    t.check_usable(&queue);
}

/// A command that calls `task`, which must outlive it.
fn host_task<F: Fn() + Sync>(task: &F) -> ferruleEnqueueHostTask {
    unsafe extern "C" fn run<F: Fn()>(task: *mut c_void) {
        // SAFETY: the user data is the closure.
        unsafe { (*task.cast::<F>())() }
    }
    ferruleEnqueueHostTask { pfnTask: Some(run::<F>), pUserData: opaque(task), ..Default::default() }
}

fn host_task_runs_in_its_place(t: &Test) {
    for flags in [IN_ORDER, OUT_OF_ORDER] {
        let (queue, data, on_host) = (t.queue_with(flags), t.zeros::<u32>(1), AtomicU32::new(0));
        let has_run = AtomicBool::new(false);
        let task = || {
            std::thread::sleep(Duration::from_millis(10));
            on_host.fetch_add(100, SeqCst);
            has_run.store(true, SeqCst);
        };
        queue.on(host_task(&task)).strict();
        let slow = queue.submit(&t.slow_write(&data, 7), &[]);
        let read = queue.submit(copy(opaque(&on_host), &data, 4), &[&slow]);
        let ran = queue.submit(host_task(&task), &[&read]);
        queue.submit(copy(&data, opaque(&on_host), 4), &[&ran]);
        queue.finish();
        assert_eq!((on_host.load(SeqCst), t.read(&data)[0]), (107, 107));
        // A driver that executes nothing does not wait for the task, which borrows from this frame.
        eventually("the task", || has_run.load(SeqCst));
    }
}

fn waiting_ignores_later_work(t: &Test) {
    for flags in [IN_ORDER, OUT_OF_ORDER] {
        let (queue, data) = (t.queue_with(flags), t.zeros::<u32>(1));
        let (is_open, opened, gave_up) = (Mutex::new(false), Condvar::new(), AtomicU32::new(0));
        let has_run = AtomicBool::new(false);
        let gate = || {
            let waited =
                opened.wait_timeout_while(is_open.lock().unwrap(), Duration::from_secs(10), |open| !*open);
            gave_up.store(waited.unwrap().1.timed_out().into(), SeqCst);
            has_run.store(true, SeqCst);
        };
        let early = queue.submit(&t.slow_write(&data, 7), &[]);
        let late = queue.submit(host_task(&gate), &[&early]);
        early.wait();
        let late_was_complete = late.is_complete();
        *is_open.lock().unwrap() = true;
        opened.notify_all();
        late.wait();
        assert!(has_run.load(SeqCst), "the wait ended before the host task");
        eventually("the task", || has_run.load(SeqCst));
        assert_eq!(gave_up.load(SeqCst), 0, "a call waited for the host task");
        assert!(!late_was_complete, "the host task's event was complete before the task");
    }
}
