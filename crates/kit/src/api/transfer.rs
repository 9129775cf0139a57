//! Copies, fills and hints on a queue. Command buffers share the checks.

use std::ffi::CStr;

use ferrule_abi::*;
use ferrule_support::library::has_libsycl;

use crate::backend::{Address, Backend, MemoryKind};
use crate::boundary::Pattern;
use crate::host::host_vector;
use crate::model::{
    Context, DeviceRef, Endpoint, Enqueue, Flags, Handle, Layout, Memory, Operand, Operation, Operations,
    Out, Program, Queue, RectCopy, WaitList, check_fill_size, fill_operations,
};
use crate::{Result, ensure};

pub(super) fn usm_copy<B: Backend>(
    context: &Handle<Context<B>>,
    dst: Address,
    src: Address,
    size: usize,
) -> Result<Operation<B>> {
    ensure!(size > 0, UR_RESULT_ERROR_INVALID_SIZE, "size is zero");
    Operation::copy(context, (Endpoint::Memory(dst), 0), (Endpoint::Memory(src), 0), size)
}

pub(super) fn linear_fill<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    (dst, offset): (Endpoint<B>, usize),
    Pattern(pattern): Pattern,
    size: usize,
) -> Result<Operations<B>> {
    check_fill_size(pattern, size)?;
    fill_operations(context, device, dst.operand(context, offset, size)?, pattern, [size, 1], size)
}

/// Only shared memory moves, so for other memory a hint is just an event.
pub(super) fn hint<B: Backend>(
    context: &Context<B>,
    address: Address,
    size: usize,
    hint: Operation<B>,
) -> Result<Operation<B>> {
    if size == 0 {
        // SYCL allows an empty hint, and libsycl passes it on.
        ensure!(has_libsycl(), UR_RESULT_ERROR_INVALID_SIZE, "size is zero");
        return Ok(Operation::Nothing);
    }
    context.heap.check_range(address, size)?;
    let is_shared =
        context.find_allocation(address)?.is_some_and(|allocation| allocation.kind == MemoryKind::Shared);
    if is_shared
        && matches!(hint, Operation::Advise { advice, .. } if advice > UR_USM_ADVICE_FLAG_DEFAULT as u32)
    {
        context.heap.note_advice(address);
    }
    Ok(if is_shared { hint } else { Operation::Nothing })
}

fn check_power_of_two(Pattern(pattern): &Pattern) -> Result {
    let length = pattern.len();
    ensure!(
        length.is_power_of_two(),
        UR_RESULT_ERROR_INVALID_SIZE,
        "this call's pattern has a power of two bytes, not {length}"
    );
    Ok(())
}

pub fn urEnqueueUSMMemcpy<B: Backend>(
    queue: &Handle<Queue<B>>,
    blocking: bool,
    dst: Address,
    src: Address,
    size: usize,
    enqueue: Enqueue<B>,
) -> Result {
    enqueue.run(queue, UR_COMMAND_USM_MEMCPY, blocking, usm_copy(&queue.context, dst, src, size)?)
}

pub fn urUSMContextMemcpyExp<B: Backend>(
    context: &Handle<Context<B>>,
    dst: Address,
    src: Address,
    size: usize,
) -> Result {
    let copy = usm_copy(context, dst, src, size)?;
    let owner = |address| context.find_allocation(address).map(|allocation| allocation?.device);
    let device = owner(dst)?.or(owner(src)?).unwrap_or(context.devices[0]);
    context.run_now(device, |submission| copy.step(submission))
}

pub fn urEnqueueUSMMemcpy2D<B: Backend>(
    queue: &Handle<Queue<B>>,
    blocking: bool,
    dst: Address,
    dst_pitch: usize,
    src: Address,
    src_pitch: usize,
    width: usize,
    height: usize,
    enqueue: Enqueue<B>,
) -> Result {
    ensure!(
        ![dst_pitch, src_pitch, width, height].contains(&0),
        UR_RESULT_ERROR_INVALID_SIZE,
        "a pitch, the width or the height is zero"
    );
    let (dst, src) =
        ((Endpoint::Memory(dst), Layout::rows(dst_pitch)), (Endpoint::Memory(src), Layout::rows(src_pitch)));
    enqueue.run(
        queue,
        UR_COMMAND_USM_MEMCPY_2D,
        blocking,
        Operation::copy_rect(&queue.context, dst, src, [width, height, 1])?,
    )
}

pub fn urEnqueueUSMFill<B: Backend>(
    queue: &Handle<Queue<B>>,
    dst: Address,
    pattern: Pattern,
    size: usize,
    enqueue: Enqueue<B>,
) -> Result {
    let fill = linear_fill(&queue.context, queue.device(), (Endpoint::Memory(dst), 0), pattern, size)?;
    enqueue.run(queue, UR_COMMAND_USM_FILL, false, fill)
}

pub fn urEnqueueUSMFill2D<B: Backend>(
    queue: &Handle<Queue<B>>,
    dst: Address,
    pitch: usize,
    pattern: Pattern,
    width: usize,
    height: usize,
    enqueue: Enqueue<B>,
) -> Result {
    ensure!(
        ![pitch, width, height].contains(&0),
        UR_RESULT_ERROR_INVALID_SIZE,
        "the pitch, the width or the height is zero"
    );
    let (_, span) = Layout::rows(pitch).locate([width, height, 1])?;
    check_power_of_two(&pattern)?;
    check_fill_size(pattern.0, width * height)?;
    let dst = Operand::memory(&queue.context, dst, span)?;
    let fill = fill_operations(&queue.context, queue.device(), dst, pattern.0, [width, height], pitch)?;
    enqueue.run(queue, UR_COMMAND_USM_FILL_2D, false, fill)
}

pub fn urEnqueueUSMPrefetch<B: Backend>(
    queue: &Handle<Queue<B>>,
    address: Address,
    size: usize,
    _: Flags<UR_USM_MIGRATION_FLAGS_MASK>,
    enqueue: Enqueue<B>,
) -> Result {
    enqueue.run(
        queue,
        UR_COMMAND_USM_PREFETCH,
        false,
        hint(&queue.context, address, size, Operation::Prefetch { address, size })?,
    )
}

pub fn urEnqueueUSMAdvise<B: Backend>(
    queue: &Handle<Queue<B>>,
    address: Address,
    size: usize,
    Flags(advice): Flags<UR_USM_ADVICE_FLAGS_MASK>,
    event: Option<Out<ur_event_handle_t>>,
) -> Result {
    let advise = hint(&queue.context, address, size, Operation::Advise { address, size, advice })?;
    Enqueue { after: WaitList(&[]), event }.run(queue, UR_COMMAND_USM_ADVISE, false, advise)
}

pub fn urEnqueueMemBufferRead<B: Backend>(
    queue: &Handle<Queue<B>>,
    buffer: &Handle<Memory<B>>,
    blocking: bool,
    offset: usize,
    size: usize,
    dst: Address,
    enqueue: Enqueue<B>,
) -> Result {
    let copy = Operation::copy(
        &queue.context,
        (Endpoint::Memory(dst), 0),
        (Endpoint::Buffer(buffer), offset),
        size,
    )?;
    enqueue.run(queue, UR_COMMAND_MEM_BUFFER_READ, blocking, copy)
}

pub fn urEnqueueMemBufferWrite<B: Backend>(
    queue: &Handle<Queue<B>>,
    buffer: &Handle<Memory<B>>,
    blocking: bool,
    offset: usize,
    size: usize,
    src: Address,
    enqueue: Enqueue<B>,
) -> Result {
    let copy = Operation::copy(
        &queue.context,
        (Endpoint::Buffer(buffer), offset),
        (Endpoint::Memory(src), 0),
        size,
    )?;
    enqueue.run(queue, UR_COMMAND_MEM_BUFFER_WRITE, blocking, copy)
}

pub fn urEnqueueMemBufferCopy<B: Backend>(
    queue: &Handle<Queue<B>>,
    src: &Handle<Memory<B>>,
    dst: &Handle<Memory<B>>,
    src_offset: usize,
    dst_offset: usize,
    size: usize,
    enqueue: Enqueue<B>,
) -> Result {
    let copy = if src.context == dst.context {
        Operation::copy(
            &queue.context,
            (Endpoint::Buffer(dst), dst_offset),
            (Endpoint::Buffer(src), src_offset),
            size,
        )?
    } else {
        src.range(src_offset, size).and(dst.range(dst_offset, size))?;
        enqueue.after.0.iter().try_for_each(|event| event.work.wait())?;
        queue.finish()?;
        copy_between_contexts((dst, dst_offset), (src, src_offset), size)?;
        Operation::Nothing
    };
    enqueue.run(queue, UR_COMMAND_MEM_BUFFER_COPY, false, copy)
}

/// No driver's queue reaches both buffers, so the bytes pass through the host before this returns.
fn copy_between_contexts<B: Backend>(
    (dst, dst_offset): (&Handle<Memory<B>>, usize),
    (src, src_offset): (&Handle<Memory<B>>, usize),
    size: usize,
) -> Result {
    let mut bytes = host_vector(size)?;
    let host = Address::of(bytes.as_mut_ptr());
    let read = Operation::copy(
        &src.context,
        (Endpoint::Memory(host), 0),
        (Endpoint::Buffer(src), src_offset),
        size,
    )?;
    let write = Operation::copy(
        &dst.context,
        (Endpoint::Buffer(dst), dst_offset),
        (Endpoint::Memory(host), 0),
        size,
    )?;
    [(&src.context, read), (&dst.context, write)].iter().try_for_each(|(context, copy)| {
        context.run_now(context.devices[0], |submission| copy.step(submission))
    })
}

pub fn urEnqueueMemBufferReadRect<B: Backend>(
    queue: &Handle<Queue<B>>,
    buffer: &Handle<Memory<B>>,
    blocking: bool,
    rect: RectCopy,
    host: Address,
    enqueue: Enqueue<B>,
) -> Result {
    enqueue.run(
        queue,
        UR_COMMAND_MEM_BUFFER_READ_RECT,
        blocking,
        rect.forward(&queue.context, Endpoint::Buffer(buffer), Endpoint::Memory(host))?,
    )
}

pub fn urEnqueueMemBufferWriteRect<B: Backend>(
    queue: &Handle<Queue<B>>,
    buffer: &Handle<Memory<B>>,
    blocking: bool,
    rect: RectCopy,
    host: Address,
    enqueue: Enqueue<B>,
) -> Result {
    enqueue.run(
        queue,
        UR_COMMAND_MEM_BUFFER_WRITE_RECT,
        blocking,
        rect.backward(&queue.context, Endpoint::Buffer(buffer), Endpoint::Memory(host))?,
    )
}

pub fn urEnqueueMemBufferCopyRect<B: Backend>(
    queue: &Handle<Queue<B>>,
    src: &Handle<Memory<B>>,
    dst: &Handle<Memory<B>>,
    rect: RectCopy,
    enqueue: Enqueue<B>,
) -> Result {
    enqueue.run(
        queue,
        UR_COMMAND_MEM_BUFFER_COPY_RECT,
        false,
        rect.forward(&queue.context, Endpoint::Buffer(src), Endpoint::Buffer(dst))?,
    )
}

pub fn urEnqueueMemBufferFill<B: Backend>(
    queue: &Handle<Queue<B>>,
    buffer: &Handle<Memory<B>>,
    pattern: Pattern,
    offset: usize,
    size: usize,
    enqueue: Enqueue<B>,
) -> Result {
    check_power_of_two(&pattern)?;
    ensure!(
        offset.is_multiple_of(pattern.0.len()),
        UR_RESULT_ERROR_INVALID_SIZE,
        "the offset {offset} is not a whole number of patterns"
    );
    let fill =
        linear_fill(&queue.context, queue.device(), (Endpoint::Buffer(buffer), offset), pattern, size)?;
    enqueue.run(queue, UR_COMMAND_MEM_BUFFER_FILL, false, fill)
}

/// The address of `size` bytes at `offset` in a device global.
fn in_global<B: Backend>(
    queue: &Handle<Queue<B>>,
    program: &Program<B>,
    name: &CStr,
    offset: usize,
    size: usize,
) -> Result<Address> {
    queue.check_context(&program.context, "program")?;
    let (start, length) = program.global(queue.device(), name)?;
    ensure!(
        offset.checked_add(size).is_some_and(|end| end <= length),
        UR_RESULT_ERROR_INVALID_VALUE,
        "{size} bytes at offset {offset} are not inside {name:?}, which has {length}"
    );
    Ok(start + offset)
}

pub fn urEnqueueDeviceGlobalVariableWrite<B: Backend>(
    queue: &Handle<Queue<B>>,
    program: &Handle<Program<B>>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    src: Address,
    enqueue: Enqueue<B>,
) -> Result {
    let dst = in_global(queue, program, name, offset, size)?;
    let copy = Operation::copy(&queue.context, (Endpoint::Memory(dst), 0), (Endpoint::Memory(src), 0), size)?;
    enqueue.run(queue, UR_COMMAND_DEVICE_GLOBAL_VARIABLE_WRITE, blocking, copy)
}

pub fn urEnqueueDeviceGlobalVariableRead<B: Backend>(
    queue: &Handle<Queue<B>>,
    program: &Handle<Program<B>>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    dst: Address,
    enqueue: Enqueue<B>,
) -> Result {
    let src = in_global(queue, program, name, offset, size)?;
    let copy = Operation::copy(&queue.context, (Endpoint::Memory(dst), 0), (Endpoint::Memory(src), 0), size)?;
    enqueue.run(queue, UR_COMMAND_DEVICE_GLOBAL_VARIABLE_READ, blocking, copy)
}
