//! Command buffers, which SYCL calls graphs.

use std::cell::Cell;
use std::ffi::c_void;

use ferrule_abi::*;
use ferrule_kernels::host_kernels::{EMPTY, IOTA, REVERSE};

use super::case::Case;
use super::event::times_of;
use super::features::{Feature, SHARED_USM};
use super::helpers::{assert_same, cases, noise};
use super::rect::{SHAPES, SIZE, shaped};
use crate::api::codes::{
    INVALID_COMMAND_BUFFER_SYNC_POINT_EXP, INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP,
    INVALID_OPERATION, INVALID_SIZE, INVALID_VALUE, INVALID_WORK_DIMENSION, INVALID_WORK_GROUP_SIZE,
    UNSUPPORTED_FEATURE,
};
use crate::api::{
    Arg, Call, Event, Graph, IN_ORDER, Null, OUT_OF_ORDER, PROFILING, Pass, Test, Usm, call, carried, copy,
    counting, ferruleCommandBufferAppendKernelLaunchWithArgs, peek, poke, query, refuses, slot, source,
    target, urCommandBufferAppendMemBufferCopyExp, urCommandBufferAppendMemBufferCopyRectExp,
    urCommandBufferAppendMemBufferFillExp, urCommandBufferAppendMemBufferReadExp,
    urCommandBufferAppendMemBufferReadRectExp, urCommandBufferAppendMemBufferWriteExp,
    urCommandBufferAppendMemBufferWriteRectExp, urCommandBufferAppendUSMAdviseExp,
    urCommandBufferAppendUSMFillExp, urCommandBufferAppendUSMMemcpyExp, urCommandBufferAppendUSMPrefetchExp,
    urCommandBufferCreateExp, urCommandBufferFinalizeExp, word,
};

pub const CASES: &[Case] = cases![
    describes_itself.needs(&GRAPHS),
    runs_only_when_submitted_and_each_time.needs(&GRAPHS),
    honours_its_sync_points.needs(&GRAPHS),
    keeps_its_order_if_asked.needs(&GRAPHS),
    stands_in_the_order_of_queues.needs(&GRAPHS),
    keeps_what_it_recorded.needs(&GRAPHS),
    records_buffer_commands.needs(&GRAPHS),
    records_rectangular_commands.needs(&GRAPHS),
    records_hints.needs(&GRAPHS),
    records_a_launch_that_carries_its_arguments.needs(&GRAPHS),
    refuses_bad_arguments.needs(&GRAPHS),
    can_be_profiled.needs(&GRAPHS),
    waits_for_and_signals_events.needs(&EVENTS),
];

pub static GRAPHS: Feature = Feature::new(
    "command buffers",
    |t| t.says(UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP),
    |t| creation(t, &PLAIN, &slot()).unsupported(),
);

static EVENTS: Feature = Feature::new(
    "events in command buffers",
    |t| t.says(UR_DEVICE_INFO_COMMAND_BUFFER_EVENT_SUPPORT_EXP),
    |t| {
        if GRAPHS.is_in(t) {
            let (graph, launch) = (graph(t, PLAIN), t.launch(&EMPTY, &[], &[1]));
            refuses!(graph.on(launch.node()), UNSUPPORTED_FEATURE, phEvent = &slot());
        }
    },
);

type Desc = ur_exp_command_buffer_desc_t;

pub const PLAIN: Desc = Desc {
    stype: Raw::new(UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC as u32),
    pNext: std::ptr::null(),
    isUpdatable: 0,
    isInOrder: 0,
    enableProfiling: 0,
};
pub const UPDATABLE: Desc = Desc { isUpdatable: 1, ..PLAIN };
pub const ORDERED: Desc = Desc { isInOrder: 1, ..PLAIN };

pub fn creation(
    t: &Test,
    desc: &Desc,
    out: &Cell<ur_exp_command_buffer_handle_t>,
) -> urCommandBufferCreateExp {
    t.at(call!(urCommandBufferCreateExp { pCommandBufferDesc: desc, phCommandBuffer: out }))
}

pub fn graph(t: &Test, desc: Desc) -> Graph {
    Graph::new(|out| creation(t, &desc, out))
}

pub fn copy_node(to: *mut c_void, from: *mut c_void, size: usize) -> urCommandBufferAppendUSMMemcpyExp {
    call!(urCommandBufferAppendUSMMemcpyExp { pDst: to, pSrc: from, size })
}

fn fill_node<T>(memory: *mut c_void, pattern: &[T], size: usize) -> urCommandBufferAppendUSMFillExp {
    call!(urCommandBufferAppendUSMFillExp {
        pMemory: memory,
        pPattern: source(pattern),
        patternSize: size_of_val(pattern),
        size
    })
}

fn describes_itself(t: &Test) {
    let graph = graph(t, ORDERED);
    let desc: Desc = query(&graph, UR_EXP_COMMAND_BUFFER_INFO_DESCRIPTOR).strict().value();
    assert_eq!((desc.isUpdatable, desc.isInOrder, desc.enableProfiling), (0, 1, 0));
    graph.counts_references();
    graph.finalize();
    t.queue().submit(&graph, &[]).wait();
}

fn runs_only_when_submitted_and_each_time(t: &Test) {
    let (queue, graph, data) = (t.queue(), graph(t, PLAIN), t.zeros::<u32>(1));
    graph.append(t.mix(&data, &data, 1, 1).node(), &[]);
    graph.finalize();
    assert_eq!(queue.read(&data), [0]);
    (0..4).for_each(|_| queue.push(&graph));
    assert_eq!(queue.read(&data), [40]);
}

fn honours_its_sync_points(t: &Test) {
    for flags in [IN_ORDER, OUT_OF_ORDER] {
        let (queue, graph, data) = (t.queue_with(flags), graph(t, PLAIN), t.zeros::<u32>(5));
        let at = |index| Arg::Pointer(data.at(index));
        let slow = graph.append(t.slow_write(&data, 7).node(), &[]);
        let left = graph.append(copy_node(data.at(1), data.at(0), 4), &[slow]);
        let right = graph.append(t.mix(at(2), at(0), 0, 1).node(), &[slow]);
        let both = graph.append(t.mix(at(3), at(1), 0, 2).node(), &[left, right]);
        graph.append(fill_node(data.at(0), &[1_u8, 0, 0], 3), &[both]);
        graph.finalize();
        queue.submit(&graph, &[]).wait();
        assert_eq!(t.read(&data), [1, 7, 21, 21, 63]);
    }
}

fn keeps_its_order_if_asked(t: &Test) {
    let (graph, data, mut on_host) = (graph(t, ORDERED), t.zeros::<u32>(2), [0_u32; 2]);
    graph.on(t.slow_write(&data, 7).node()).ok();
    graph.on(copy_node(data.at(1), data.at(0), 4)).strict().ok();
    graph.on(fill_node(data.at(0), &[5_u32], 4)).strict().ok();
    graph.on(copy_node(target(&mut on_host), data.at(0), 8)).ok();
    graph.finalize();
    t.queue_with(OUT_OF_ORDER).run(&graph);
    assert_eq!(on_host, [5, 7]);
}

fn stands_in_the_order_of_queues(t: &Test) {
    let (first, second, graph, data) = (t.queue(), t.queue(), graph(t, ORDERED), t.zeros::<u32>(3));
    graph.append(t.mix(&data, &data, 0, 1).node(), &[]);
    graph.append(t.slow_write(Arg::Pointer(data.at(1)), 5).node(), &[]);
    graph.finalize();
    let ran = second.submit(&graph, &[&first.submit(&t.slow_write(&data, 7), &[])]);
    query(&ran, UR_EVENT_INFO_COMMAND_TYPE).is_member(UR_COMMAND_ENQUEUE_COMMAND_BUFFER_EXP);
    second.push(copy(data.at(2), data.at(1), 4));
    // Two runs of one graph never overlap, even with nothing else to order them.
    first.run(&graph);
    assert_eq!(second.read(&data), [63, 5, 5]);
}

fn keeps_what_it_recorded(t: &Test) {
    let (queue, graph, out, buffer) =
        (t.queue(), graph(t, ORDERED), t.zeros::<u32>(8), t.buffer(&counting(0, 8)));
    let launch = t.launch(&REVERSE, &[(&buffer).into(), Arg::Local(16)], &[4]).groups_of(&[4]).offset(&[4]);
    graph.append(launch.node(), &[]);
    launch.kernel.set(0, &(&out).into());
    graph.append(t.slow_write(&buffer, 9).node(), &[]);
    graph.append(t.mix(&out, &buffer, 0, 8).node(), &[]);
    drop((launch, buffer));
    graph.finalize();
    queue.push(&graph);
    drop(graph);
    assert_eq!(queue.read(&out), [27, 3, 6, 9, 21, 18, 15, 12]);
}

fn records_buffer_commands(t: &Test) {
    let (queue, graph, first, second) =
        (t.queue(), graph(t, ORDERED), t.buffer(&[0_u32; 4]), t.buffer(&[9_u32; 4]));
    let (mut input, mut output) = ([0_u32; 2], [0_u32; 3]);
    let (input, output, five) = (target(&mut input), target(&mut output), source(&[5_u32]));
    let write =
        call!(urCommandBufferAppendMemBufferWriteExp { hBuffer: &first, offset: 4, size: 8, pSrc: input });
    let fill = call!(urCommandBufferAppendMemBufferFillExp {
        hBuffer: &first,
        pPattern: five,
        patternSize: 4,
        offset: 12,
        size: 4
    });
    let copy = call!(urCommandBufferAppendMemBufferCopyExp {
        hSrcMem: &first,
        hDstMem: &second,
        srcOffset: 8,
        dstOffset: 4,
        size: 8
    });
    let read =
        call!(urCommandBufferAppendMemBufferReadExp { hBuffer: &second, offset: 4, size: 12, pDst: output });
    refuses!(graph.on(write), INVALID_SIZE, offset = 12);
    refuses!(graph.on(fill), INVALID_SIZE, offset = 16);
    refuses!(graph.on(copy), INVALID_SIZE, dstOffset = 12);
    refuses!(graph.on(read), INVALID_SIZE, offset = 8);
    graph.on(write).strict().ok();
    graph.on(fill).strict().ok();
    graph.on(copy).strict().ok();
    graph.on(read).strict().ok();
    graph.finalize();
    // Host memory is read at each run, not when it is recorded.
    for value in [1_u32, 2] {
        // SAFETY: both are host memory of these sizes, and `run` waits for the graph.
        unsafe {
            poke(input, &[0, value]);
            queue.run(&graph);
            assert_eq!(peek::<u32>(output, 3), [value, 5, 9]);
        }
    }
}

fn records_rectangular_commands(t: &Test) {
    let (queue, graph, shape, data, mut read) =
        (t.queue(), graph(t, PLAIN), SHAPES[0], noise(SIZE), [9_u8; SIZE]);
    let (from, written, copied) = (t.buffer(&data), t.buffer(&read), t.buffer(&read));
    let write = shaped!(
        shape,
        urCommandBufferAppendMemBufferWriteRectExp {
            from: [hostOffset, hostRowPitch, hostSlicePitch],
            to: [bufferOffset, bufferRowPitch, bufferSlicePitch],
            hBuffer: &written,
            pSrc: source(&data),
        }
    );
    let copy = shaped!(
        shape,
        urCommandBufferAppendMemBufferCopyRectExp {
            from: [srcOrigin, srcRowPitch, srcSlicePitch],
            to: [dstOrigin, dstRowPitch, dstSlicePitch],
            hSrcMem: &from,
            hDstMem: &copied,
        }
    );
    let read_back = shaped!(
        shape,
        urCommandBufferAppendMemBufferReadRectExp {
            from: [bufferOffset, bufferRowPitch, bufferSlicePitch],
            to: [hostOffset, hostRowPitch, hostSlicePitch],
            hBuffer: &from,
            pDst: target(&mut read),
        }
    );
    graph.on(write).strict().ok();
    graph.on(copy).strict().ok();
    graph.on(read_back).strict().ok();
    graph.finalize();
    queue.run(&graph);
    assert_same(&read, &shape.result(), "the read");
    assert_same(&queue.read_buffer(&written), &shape.result(), "the write");
    assert_same(&queue.read_buffer(&copied), &shape.result(), "the copy");
}

fn records_hints(t: &Test) {
    let kind = if SHARED_USM.is_in(t) { UR_USM_TYPE_SHARED } else { UR_USM_TYPE_DEVICE };
    let (graph, data, advice) = (graph(t, PLAIN), t.allocate::<u32>(kind, 2), UR_USM_ADVICE_FLAG_DEFAULT);
    let prefetch = graph.on(call!(urCommandBufferAppendUSMPrefetchExp { pMemory: &data, size: 8 }));
    let advise = graph.on(call!(urCommandBufferAppendUSMAdviseExp { pMemory: &data, size: 8, advice }));
    refuses!(prefetch.strict(), INVALID_SIZE, size = 0);
    refuses!(advise.strict(), INVALID_SIZE, size = 0);
    // The order passes through them.
    let slow = graph.append(t.slow_write(&data, 7).node(), &[]);
    let hinted = graph.append(advise, &[graph.append(prefetch, &[slow])]);
    graph.append(copy_node(data.at(1), data.at(0), 4), &[hinted]);
    graph.finalize();
    t.queue_with(OUT_OF_ORDER).run(&graph);
    assert_eq!(t.read(&data), [7, 7]);
}

fn records_a_launch_that_carries_its_arguments(t: &Test) {
    let (queue, graph, out, kernel) = (t.queue(), graph(t, PLAIN), t.zeros::<u32>(6), t.kernel(&IOTA));
    let args = [(&out).into(), word(10)];
    let args = carried(&args);
    let append = call!(ferruleCommandBufferAppendKernelLaunchWithArgs {
        hKernel: &kernel,
        workDim: 1,
        pGlobalWorkOffset: &[2_usize],
        pGlobalWorkSize: &[4_usize],
        numArgs: 2,
        pArgs: args.as_ptr(),
    });
    graph.on(append).strict().ok();
    graph.finalize();
    queue.push(&graph);
    assert_eq!(queue.read(&out), [0, 0, 12, 13, 14, 15]);
}

fn refuses_bad_arguments(t: &Test) {
    creation(t, &PLAIN, &slot()).strict();
    let (queue, graph, out) = (t.queue(), graph(t, PLAIN), t.zeros::<u32>(8));
    let launch = t.iota(&out, 1, 8);
    let append = graph.on(launch.node()).strict();
    refuses!(append, INVALID_WORK_DIMENSION, workDim = 0);
    refuses!(append, INVALID_WORK_GROUP_SIZE, pLocalWorkSize = &[3_usize]);
    refuses!(append, INVALID_VALUE, numKernelAlternatives = 1);
    refuses!(append, INVALID_OPERATION, phCommand = &slot());
    let unknown_point =
        [INVALID_COMMAND_BUFFER_SYNC_POINT_EXP, INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP];
    refuses!(append, unknown_point, numSyncPointsInWaitList = 1, pSyncPointWaitList = &[1000_u32]);
    graph.on(copy_node(out.at(0), out.at(4), 0)).fails(INVALID_SIZE);
    graph.on(fill_node(out.at(0), &[1_u32], 6)).fails(INVALID_SIZE);
    append.ok();
    queue.on(&graph).fails_with_words();

    graph.finalize();
    urCommandBufferFinalizeExp { hCommandBuffer: graph.0 }.fails(INVALID_OPERATION);
    append.fails_with_words();
    queue.on(&graph).strict().ok();
    assert_eq!(queue.read(&out), counting(1, 8));
}

fn can_be_profiled(t: &Test) {
    let (queue, graph, data) =
        (t.queue_with(PROFILING), graph(t, Desc { enableProfiling: 1, ..PLAIN }), t.zeros::<u32>(1));
    graph.append(t.slow_write(&data, 7).node(), &[]);
    graph.finalize();
    let event = queue.submit(&graph, &[]);
    event.wait();
    let [_, _, start, end] = times_of(&event);
    assert!(end - start > 1_000_000, "a slow kernel took {} ns", end - start);
}

/// Appends a copy of the first word to the second, which waits for `after` and signals an event.
pub fn append_between_events(
    graph: &Graph,
    data: &Usm,
    after: &Event,
    command: *mut ur_exp_command_buffer_command_handle_t,
) -> Event {
    let copy = graph.on(copy_node(data.at(1), data.at(0), 4));
    let copy = call!(urCommandBufferAppendUSMMemcpyExp {
        numEventsInWaitList: 1,
        phEventWaitList: &after.0,
        phCommand: command,
        ..copy
    });
    Event::new(|out| copy.with("phEvent", out.as_ptr()))
}

fn waits_for_and_signals_events(t: &Test) {
    let (writer, queue, reader, graph, data) =
        (t.queue(), t.queue(), t.queue(), graph(t, PLAIN), t.zeros::<u32>(3));
    let copied =
        append_between_events(&graph, &data, &writer.submit(&t.slow_write(&data, 7), &[]), Null.pass());
    graph.finalize();
    queue.push(&graph);
    reader.submit(copy(data.at(2), data.at(1), 4), &[&copied]);
    assert_eq!(reader.read(&data), [7; 3]);
    queue.finish();
    assert!(copied.is_complete());
}
