//! Changing the launches of a finalized command buffer.

use ferrule_abi::*;
use ferrule_kernels::host_kernels::{EMPTY, MIX, REVERSE};

use super::case::Case;
use super::features::Feature;
use super::graph::{PLAIN, UPDATABLE, append_between_events, creation, graph};
use super::helpers::cases;
use super::launch::{check_ids, ids};
use crate::api::codes::{
    INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP, INVALID_OPERATION, INVALID_SIZE, INVALID_VALUE,
    INVALID_WORK_DIMENSION, INVALID_WORK_GROUP_SIZE, UNSUPPORTED_FEATURE,
};
use crate::api::{
    Arg, Call, Graph, Owned, Test, call, counting, made, marker, opaque, refuses, slot, source,
    urCommandBufferAppendKernelLaunchExp, urCommandBufferUpdateKernelLaunchExp,
    urCommandBufferUpdateSignalEventExp, urCommandBufferUpdateWaitEventsExp, word,
};

pub const CASES: &[Case] = cases![
    changes_arguments.needs(&UPDATE),
    changes_local_memory_and_group_size.needs(&UPDATE),
    changes_range_and_offset.needs(&UPDATE),
    changes_the_kernel.needs(&UPDATE),
    changes_events.needs(&UPDATE),
    leaves_a_submitted_run_alone.needs(&UPDATE),
    refuses_bad_arguments.needs(&UPDATE),
];

static UPDATE: Feature = Feature::new(
    "command buffer update",
    |t| t.info::<u32>(UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP) != 0,
    |t| creation(t, &UPDATABLE, &slot()).unsupported(),
);

type Update = ur_exp_command_buffer_update_kernel_launch_desc_t;
type NewMemory = ur_exp_command_buffer_update_memobj_arg_desc_t;
type NewPointer = ur_exp_command_buffer_update_pointer_arg_desc_t;
type NewValue = ur_exp_command_buffer_update_value_arg_desc_t;
type Capability = ur_device_command_buffer_update_capability_flag_t;

const ARGUMENTS: Capability = UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_ARGUMENTS;
const LOCAL_SIZE: Capability = UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_LOCAL_WORK_SIZE;
const GLOBAL_SIZE: Capability = UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_GLOBAL_WORK_SIZE;
const OFFSET: Capability = UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_GLOBAL_WORK_OFFSET;

fn can(t: &Test, needs: &[Capability]) -> bool {
    needs.iter().all(|need| t.says_flag(UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP, *need))
}

/// A finalized graph of one launch, and an update that changes nothing of it.
fn recorded(t: &Test, launch: urCommandBufferAppendKernelLaunchExp) -> (Graph, Update) {
    let graph = graph(t, UPDATABLE);
    let command =
        made(|out| call!(urCommandBufferAppendKernelLaunchExp { phCommand: out, ..graph.on(launch) }));
    graph.finalize();
    let stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_KERNEL_LAUNCH_DESC.into();
    (graph, Update { stype, hCommand: command, newWorkDim: launch.workDim, ..Update::default() })
}

fn updating(graph: &Graph, update: &Update) -> urCommandBufferUpdateKernelLaunchExp {
    graph.on(call!(urCommandBufferUpdateKernelLaunchExp { numKernelUpdates: 1, pUpdateKernelLaunch: update }))
}

/// Makes an update with new arguments, which must work exactly if the device has what it needs.
#[track_caller]
fn apply(t: &Test, graph: &Graph, update: Update, args: &[(u32, Arg)], needs: &[Capability]) -> bool {
    let (mut memories, mut pointers, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for &(index, ref arg) in args {
        match arg {
            Arg::Memory(memory) => {
                memories.push(call!(NewMemory { argIndex: index, hNewMemObjArg: *memory }))
            }
            // This takes the address of the pointer.
            Arg::Pointer(pointer) => {
                pointers.push(call!(NewPointer { argIndex: index, pNewPointerArg: opaque(pointer) }))
            }
            Arg::Value(bytes) => values.push(call!(NewValue {
                argIndex: index,
                argSize: bytes.len(),
                pNewValueArg: source(bytes)
            })),
            Arg::Local(size) => values.push(call!(NewValue { argIndex: index, argSize: *size })),
            Arg::Sampler(_) => unreachable!("an update has no way to name a sampler"),
        }
    }
    let update = Update {
        numNewMemObjArgs: memories.len() as u32,
        numNewPointerArgs: pointers.len() as u32,
        numNewValueArgs: values.len() as u32,
        pNewMemObjArgList: memories.as_ptr(),
        pNewPointerArgList: pointers.as_ptr(),
        pNewValueArgList: values.as_ptr(),
        ..update
    };
    let can = can(t, needs);
    updating(graph, &update).fails(if can { UR_RESULT_SUCCESS } else { UNSUPPORTED_FEATURE });
    can
}

fn changes_arguments(t: &Test) {
    let (queue, first, second, buffer) =
        (t.queue(), t.zeros::<u32>(4), t.zeros::<u32>(4), t.buffer(&[2_u32; 4]));
    let (graph, update) = recorded(t, t.mix(&first, &t.buffer(&[1_u32; 4]), 0, 4).node());
    queue.run(&graph);
    if apply(t, &graph, update, &[(0, (&second).into()), (1, (&buffer).into()), (2, word(100))], &[ARGUMENTS])
    {
        queue.push(&graph);
        assert_eq!((queue.read(&first), queue.read(&second)), (vec![3; 4], vec![106; 4]));
        // What an update does not name stays as the last one left it.
        apply(t, &graph, update, &[(2, word(200))], &[ARGUMENTS]);
        queue.push(&graph);
        assert_eq!(queue.read(&second), [206; 4]);
    }
}

fn changes_local_memory_and_group_size(t: &Test) {
    let (queue, data) = (t.queue(), t.upload(&counting(0, 64)));
    let launch = t.launch(&REVERSE, &[(&data).into(), Arg::Local(8)], &[64]).groups_of(&[2]);
    let (graph, update) = recorded(t, launch.node());
    let update = call!(Update { pNewGlobalWorkSize: &[64_usize], pNewLocalWorkSize: &[64_usize], ..update });
    if apply(t, &graph, update, &[(1, Arg::Local(256))], &[ARGUMENTS, GLOBAL_SIZE, LOCAL_SIZE]) {
        queue.push(&graph);
        assert_eq!(queue.read(&data), (0..64).rev().collect::<Vec<_>>());
    }
}

fn changes_range_and_offset(t: &Test) {
    let (queue, (launch, out)) = (t.queue(), ids(t, &[8, 8]));
    let (graph, update) = recorded(t, launch.groups_of(&[2, 2]).node());
    // On CUDA and HIP, an offset that comes or goes changes the entry that runs.
    for [global, local, offset] in
        [[[4_usize, 6], [4, 3], [0, 0]], [[8, 2], [2, 1], [5, 9]], [[6, 6], [3, 2], [0, 0]]]
    {
        let update = call!(Update {
            pNewGlobalWorkSize: &global,
            pNewLocalWorkSize: &local,
            pNewGlobalWorkOffset: &offset,
            ..update
        });
        if apply(t, &graph, update, &[], &[GLOBAL_SIZE, LOCAL_SIZE, OFFSET]) {
            queue.push(&graph);
            check_ids(&queue.read(&out), &global, &local, &offset);
        }
    }
}

fn changes_the_kernel(t: &Test) {
    let (queue, data, other, stranger) = (t.queue(), t.zeros::<u32>(4), t.kernel(&MIX), t.kernel(&EMPTY));
    let (launch, others) = (t.iota(&data, 1, 4), [other.0]);
    let node = call!(urCommandBufferAppendKernelLaunchExp {
        numKernelAlternatives: 1,
        phKernelAlternatives: &others,
        ..launch.node()
    });
    let (graph, update) = recorded(t, node);
    queue.run(&graph);
    let args = [(0, (&data).into()), (1, (&data).into()), (2, word(0))];
    let needs = [ARGUMENTS, UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_HANDLE];
    if apply(t, &graph, Update { hNewKernel: other.0, ..update }, &args, &needs) {
        updating(&graph, &Update { hNewKernel: stranger.0, ..update }).fails(INVALID_VALUE);
        queue.push(&graph);
        assert_eq!(queue.read(&data), [3, 6, 9, 12]);
    }
}

fn changes_events(t: &Test) {
    let (writer, queue, graph, data) = (t.queue(), t.queue(), graph(t, UPDATABLE), t.zeros::<u32>(2));
    let (command, signal) = (slot(), slot());
    if !can(t, &[UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_EVENTS]) {
        let (_graph, update) = recorded(t, t.launch(&EMPTY, &[], &[1]).node());
        call!(urCommandBufferUpdateSignalEventExp { hCommand: update.hCommand, phSignalEvent: &signal })
            .unsupported();
        call!(urCommandBufferUpdateWaitEventsExp { hCommand: update.hCommand }).unsupported();
        return;
    }
    let _first_signal = append_between_events(&graph, &data, &writer.submit(marker(), &[]), command.as_ptr());
    let new_signal =
        call!(urCommandBufferUpdateSignalEventExp { hCommand: command.get(), phSignalEvent: &signal });
    new_signal.fails(INVALID_OPERATION);
    graph.finalize();
    queue.run(&graph);

    let slow = writer.submit(&t.slow_write(&data, 7), &[]);
    let new_waits = call!(urCommandBufferUpdateWaitEventsExp { hCommand: command.get() }).strict();
    call!(urCommandBufferUpdateWaitEventsExp {
        numEventsInWaitList: 1,
        phEventWaitList: &slow.0,
        ..new_waits
    })
    .ok();
    new_signal.strict().ok();
    queue.push(&graph);
    Owned(signal.get()).wait();
    assert_eq!(t.read(&data), [7, 7]);
}

fn leaves_a_submitted_run_alone(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(4));
    let (graph, update) = recorded(t, t.iota(Arg::Pointer(out.at(1)), 1, 1).node());
    queue.push(&t.slow_write(&out, 0));
    queue.push(&graph);
    for index in 2..4 {
        if !apply(
            t,
            &graph,
            update,
            &[(0, Arg::Pointer(out.at(index))), (1, word(index as u32))],
            &[ARGUMENTS],
        ) {
            return;
        }
        queue.push(&graph);
    }
    assert_eq!(queue.read(&out), [0, 1, 2, 3]);
}

fn refuses_bad_arguments(t: &Test) {
    let (queue, out) = (t.queue(), t.zeros::<u32>(8));
    let launch = t.iota(&out, 1, 8);
    let ((recorded, update), (_other, foreign)) = (recorded(t, launch.node()), recorded(t, launch.node()));
    let call = updating(&recorded, &update).strict();
    refuses!(call, INVALID_SIZE, numKernelUpdates = 0);
    updating(&recorded, &foreign).fails(INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP);
    updating(&recorded, &Update { newWorkDim: 0, ..update }).fails(INVALID_WORK_DIMENSION);
    updating(&recorded, &Update { newWorkDim: 2, ..update }).fails(INVALID_VALUE);
    let (unfinished, fixed) = (graph(t, UPDATABLE), graph(t, PLAIN));
    fixed.finalize();
    updating(&unfinished, &update).fails(INVALID_OPERATION);
    updating(&fixed, &update).fails(INVALID_OPERATION);
    if can(t, &[GLOBAL_SIZE, LOCAL_SIZE]) {
        // Of two updates, the good one must not be made either.
        let good = call!(Update { pNewGlobalWorkSize: &[4_usize], pNewLocalWorkSize: &[2_usize], ..update });
        let both = [good, call!(Update { pNewLocalWorkSize: &[3_usize], ..good })];
        refuses!(call, INVALID_WORK_GROUP_SIZE, numKernelUpdates = 2, pUpdateKernelLaunch = &both);
    }
    queue.push(&recorded);
    assert_eq!(queue.read(&out), counting(1, 8));
}
