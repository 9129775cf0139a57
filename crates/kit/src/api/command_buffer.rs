//! Command buffers.

use ferrule_abi::*;

use super::transfer::{hint, linear_fill, usm_copy};
use crate::backend::{Address, Backend, HostTask, Object as _};
use crate::boundary::{Alternatives, LaunchArgs, Pattern, Reply};
use crate::model::{
    Append, Arguments, CommandBuffer, CommandUpdate, Context, DeviceRef, Endpoint, Enqueue, Flags, Handle,
    Kernel, Memory, Operation, Out, Queue, RecordedCommand, RecordedLaunch, RectCopy, Ref, SyncPoints,
    WaitList, WorkRange,
};
use crate::{Error, Result, ensure, error};

type Commands<B> = Handle<CommandBuffer<B>>;

counted!(CommandBuffer: urCommandBufferRetainExp, urCommandBufferReleaseExp);

pub fn urCommandBufferCreateExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    desc: ur_exp_command_buffer_desc_t,
    out: Out<ur_exp_command_buffer_handle_t>,
) -> Result {
    context.check_device(device)?;
    out.set(CommandBuffer::new(context, device, desc).into_raw())
}

pub fn urCommandBufferFinalizeExp<B: Backend>(commands: &Commands<B>) -> Result {
    commands.finalize()
}

pub fn urEnqueueCommandBufferExp<B: Backend>(
    queue: &Handle<Queue<B>>,
    commands: &Commands<B>,
    enqueue: Enqueue<B>,
) -> Result {
    queue.check_context(&commands.context, "command buffer")?;
    let (submission, completion) = enqueue.on(queue, UR_COMMAND_ENQUEUE_COMMAND_BUFFER_EXP, false)?;
    commands.run(submission, completion)
}

pub fn urCommandBufferGetInfoExp<B: Backend>(
    commands: &Commands<B>,
    query: ur_exp_command_buffer_info_t,
    reply: Reply,
) -> Result {
    match query {
        UR_EXP_COMMAND_BUFFER_INFO_REFERENCE_COUNT => reply.value(commands.reference_count()),
        UR_EXP_COMMAND_BUFFER_INFO_DESCRIPTOR => reply.value(ur_exp_command_buffer_desc_t {
            stype: UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC.into(),
            pNext: std::ptr::null(),
            isUpdatable: commands.is_updatable.into(),
            isInOrder: commands.is_in_order.into(),
            enableProfiling: commands.has_profiling.into(),
        }),
        _ => reply.unsupported(query),
    }
}

fn append_launch<B: Backend>(
    commands: &Commands<B>,
    kernel: &Handle<Kernel<B>>,
    arguments: Arguments<B>,
    range: WorkRange,
    Alternatives(alternatives): Alternatives<B>,
    append: Append<B>,
) -> Result {
    ensure!(
        !alternatives.contains(&kernel),
        UR_RESULT_ERROR_INVALID_VALUE,
        "hKernel is among its own alternatives"
    );
    ensure!(
        commands.is_updatable || append.command.is_none(),
        UR_RESULT_ERROR_INVALID_OPERATION,
        "a launch has a handle only in a command buffer that was made updatable"
    );
    let choices = alternatives.into_iter().chain([kernel]).map(Handle::share).collect();
    let launch =
        RecordedLaunch::new(&commands.context, commands.device, kernel.share(), choices, arguments, range)?;
    commands.append(UR_COMMAND_KERNEL_LAUNCH, Operation::Launch(Box::new(launch)), append)
}

pub fn urCommandBufferAppendKernelLaunchExp<B: Backend>(
    commands: &Commands<B>,
    kernel: &Handle<Kernel<B>>,
    range: WorkRange,
    alternatives: Alternatives<B>,
    append: Append<B>,
) -> Result {
    let arguments = kernel.arguments.lock().clone();
    append_launch(commands, kernel, arguments, range, alternatives, append)
}

pub fn ferruleCommandBufferAppendKernelLaunchWithArgs<B: Backend>(
    commands: &Commands<B>,
    kernel: &Handle<Kernel<B>>,
    range: WorkRange,
    args: LaunchArgs,
    alternatives: Alternatives<B>,
    append: Append<B>,
) -> Result {
    let mut arguments = Arguments::default();
    arguments.replace(&kernel.signature, args.iter())?;
    append_launch(commands, kernel, arguments, range, alternatives, append)
}

pub fn urCommandBufferAppendUSMMemcpyExp<B: Backend>(
    commands: &Commands<B>,
    dst: Address,
    src: Address,
    size: usize,
    append: Append<B>,
) -> Result {
    commands.append(UR_COMMAND_USM_MEMCPY, usm_copy(&commands.context, dst, src, size)?, append)
}

pub fn urCommandBufferAppendUSMFillExp<B: Backend>(
    commands: &Commands<B>,
    dst: Address,
    pattern: Pattern,
    size: usize,
    append: Append<B>,
) -> Result {
    commands.append(
        UR_COMMAND_USM_FILL,
        linear_fill(&commands.context, commands.device, (Endpoint::Memory(dst), 0), pattern, size)?,
        append,
    )
}

pub fn urCommandBufferAppendUSMPrefetchExp<B: Backend>(
    commands: &Commands<B>,
    address: Address,
    size: usize,
    _: Flags<UR_USM_MIGRATION_FLAGS_MASK>,
    append: Append<B>,
) -> Result {
    commands.append(
        UR_COMMAND_USM_PREFETCH,
        hint(&commands.context, address, size, Operation::Prefetch { address, size })?,
        append,
    )
}

pub fn urCommandBufferAppendUSMAdviseExp<B: Backend>(
    commands: &Commands<B>,
    address: Address,
    size: usize,
    Flags(advice): Flags<UR_USM_ADVICE_FLAGS_MASK>,
    append: Append<B>,
) -> Result {
    commands.append(
        UR_COMMAND_USM_ADVISE,
        hint(&commands.context, address, size, Operation::Advise { address, size, advice })?,
        append,
    )
}

pub fn urCommandBufferAppendMemBufferCopyExp<B: Backend>(
    commands: &Commands<B>,
    src: &Handle<Memory<B>>,
    dst: &Handle<Memory<B>>,
    src_offset: usize,
    dst_offset: usize,
    size: usize,
    append: Append<B>,
) -> Result {
    let copy = Operation::copy(
        &commands.context,
        (Endpoint::Buffer(dst), dst_offset),
        (Endpoint::Buffer(src), src_offset),
        size,
    )?;
    commands.append(UR_COMMAND_MEM_BUFFER_COPY, copy, append)
}

pub fn urCommandBufferAppendMemBufferWriteExp<B: Backend>(
    commands: &Commands<B>,
    buffer: &Handle<Memory<B>>,
    offset: usize,
    size: usize,
    src: Address,
    append: Append<B>,
) -> Result {
    let copy = Operation::copy(
        &commands.context,
        (Endpoint::Buffer(buffer), offset),
        (Endpoint::Memory(src), 0),
        size,
    )?;
    commands.append(UR_COMMAND_MEM_BUFFER_WRITE, copy, append)
}

pub fn urCommandBufferAppendMemBufferReadExp<B: Backend>(
    commands: &Commands<B>,
    buffer: &Handle<Memory<B>>,
    offset: usize,
    size: usize,
    dst: Address,
    append: Append<B>,
) -> Result {
    let copy = Operation::copy(
        &commands.context,
        (Endpoint::Memory(dst), 0),
        (Endpoint::Buffer(buffer), offset),
        size,
    )?;
    commands.append(UR_COMMAND_MEM_BUFFER_READ, copy, append)
}

pub fn urCommandBufferAppendMemBufferCopyRectExp<B: Backend>(
    commands: &Commands<B>,
    src: &Handle<Memory<B>>,
    dst: &Handle<Memory<B>>,
    rect: RectCopy,
    append: Append<B>,
) -> Result {
    commands.append(
        UR_COMMAND_MEM_BUFFER_COPY_RECT,
        rect.forward(&commands.context, Endpoint::Buffer(src), Endpoint::Buffer(dst))?,
        append,
    )
}

pub fn urCommandBufferAppendMemBufferWriteRectExp<B: Backend>(
    commands: &Commands<B>,
    buffer: &Handle<Memory<B>>,
    rect: RectCopy,
    host: Address,
    append: Append<B>,
) -> Result {
    commands.append(
        UR_COMMAND_MEM_BUFFER_WRITE_RECT,
        rect.backward(&commands.context, Endpoint::Buffer(buffer), Endpoint::Memory(host))?,
        append,
    )
}

pub fn urCommandBufferAppendMemBufferReadRectExp<B: Backend>(
    commands: &Commands<B>,
    buffer: &Handle<Memory<B>>,
    rect: RectCopy,
    host: Address,
    append: Append<B>,
) -> Result {
    commands.append(
        UR_COMMAND_MEM_BUFFER_READ_RECT,
        rect.forward(&commands.context, Endpoint::Buffer(buffer), Endpoint::Memory(host))?,
        append,
    )
}

pub fn urCommandBufferAppendMemBufferFillExp<B: Backend>(
    commands: &Commands<B>,
    buffer: &Handle<Memory<B>>,
    pattern: Pattern,
    offset: usize,
    size: usize,
    append: Append<B>,
) -> Result {
    let fill =
        linear_fill(&commands.context, commands.device, (Endpoint::Buffer(buffer), offset), pattern, size)?;
    commands.append(UR_COMMAND_MEM_BUFFER_FILL, fill, append)
}

pub fn urCommandBufferGetNativeHandleExp<B: Backend>(
    commands: &Commands<B>,
    out: Out<ur_native_handle_t>,
) -> Result {
    out.set(commands.foreign()?.native()?)
}

/// The caller's function adds its work to the native graph of `child`, which becomes one command here.
pub fn urCommandBufferAppendNativeCommandExp<B: Backend>(
    commands: &Commands<B>,
    command: HostTask,
    child: Option<&Commands<B>>,
    points: SyncPoints,
    point: Option<Out<ur_exp_command_buffer_sync_point_t>>,
) -> Result {
    let graph = child.unwrap_or(commands).foreign()?;
    let called = command.call();
    // The next native command starts from an empty graph.
    child.unwrap_or(commands).forget_foreign();
    called.map_err(Error::thrown)?;
    let append =
        Append { points, events: Enqueue { after: WaitList(&[]), event: None }, point, command: None };
    commands.append(UR_COMMAND_ENQUEUE_NATIVE_EXP, Operation::Foreign(graph), append)
}

pub fn urCommandBufferUpdateKernelLaunchExp<B: Backend>(
    commands: &Commands<B>,
    updates: Vec<CommandUpdate<B>>,
) -> Result {
    commands.update(updates)
}

fn buffer_of<B: Backend>(command: &RecordedCommand<B>) -> Result<Ref<CommandBuffer<B>>> {
    command.buffer.upgrade().ok_or_else(|| {
        error!(UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP, "the command buffer is gone")
    })
}

pub fn urCommandBufferUpdateSignalEventExp<B: Backend>(
    command: &Handle<RecordedCommand<B>>,
    out: Out<ur_event_handle_t>,
) -> Result {
    out.set(buffer_of(command)?.replace_signal(command)?.into_raw())
}

pub fn urCommandBufferUpdateWaitEventsExp<B: Backend>(
    command: &Handle<RecordedCommand<B>>,
    events: WaitList<B>,
) -> Result {
    buffer_of(command)?.replace_waits(command, events)
}
