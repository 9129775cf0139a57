//! Queues, and the commands that only order other work.

use ferrule_abi::*;
use ferrule_support::BackendName;

use crate::backend::{
    Access, Backend, Command, Context as _, DefaultStream, Features, HostTask, Priority, Queue as _,
    QueueOptions,
};
use crate::boundary::{ImmediateFlag, NativeCommand, QueueImport, QueueProperties, Reply, null_pointer};
use crate::model::{
    Context, DeviceRef, Enqueue, Flags, Handle, Memory, Out, Queue, Ref, retry_after_trim, warn_on_first_use,
};
use crate::{Result, ensure};

counted!(Queue: urQueueRetain, urQueueRelease);

fn options_of(QueueProperties { flags, index }: QueueProperties) -> Result<QueueOptions> {
    for pair in [
        [UR_QUEUE_FLAG_PRIORITY_LOW, UR_QUEUE_FLAG_PRIORITY_HIGH],
        [UR_QUEUE_FLAG_SUBMISSION_BATCHED, UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE],
    ] {
        ensure!(
            !pair.iter().all(|&flag| flags.has(flag)),
            UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES,
            "a queue cannot have both of {pair:?}"
        );
    }

    Ok(QueueOptions {
        out_of_order: flags.has(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE),
        profiling: flags.has(UR_QUEUE_FLAG_PROFILING_ENABLE),
        priority: match (flags.has(UR_QUEUE_FLAG_PRIORITY_LOW), flags.has(UR_QUEUE_FLAG_PRIORITY_HIGH)) {
            (true, _) => Priority::Low,
            (_, true) => Priority::High,
            _ => Priority::Normal,
        },
        index,
        default_stream: match (
            flags.has(UR_QUEUE_FLAG_USE_DEFAULT_STREAM),
            flags.has(UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM),
        ) {
            (true, _) => DefaultStream::Used,
            (_, true) => DefaultStream::Synchronized,
            _ => DefaultStream::Independent,
        },
    })
}

pub fn urQueueCreate<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    properties: QueueProperties,
    out: Out<ur_queue_handle_t>,
) -> Result {
    context.check_device(device)?;
    let (flags, engines) = (properties.flags, device.description().queue_indices);
    let options = options_of(properties)?;
    if let Some(index) = options.index {
        ensure!(
            index < engines,
            UR_RESULT_ERROR_INVALID_VALUE,
            "the compute index is {index}, but the device has {engines}"
        );
    }
    let is_default = flags.has(UR_QUEUE_FLAG_ON_DEVICE_DEFAULT);
    let raw = if flags.has(UR_QUEUE_FLAG_ON_DEVICE) || is_default {
        context.raw.create_queue_on_device(&device.raw, options, is_default)?
    } else {
        retry_after_trim(|| context.raw.create_queue(&device.raw, options))?
    };
    warn_on_first_use(device);
    out.set(Queue::new(context, device, raw, options, flags).into_raw())
}

pub fn urQueueGetInfo<B: Backend>(queue: &Handle<Queue<B>>, query: ur_queue_info_t, reply: Reply) -> Result {
    match query {
        UR_QUEUE_INFO_CONTEXT => reply.value(queue.context.as_raw()),
        UR_QUEUE_INFO_DEVICE => reply.value(queue.device().as_raw()),
        UR_QUEUE_INFO_FLAGS => reply.value(queue.flags.0),
        UR_QUEUE_INFO_REFERENCE_COUNT => reply.value(queue.reference_count()),
        UR_QUEUE_INFO_SIZE if queue.flags.has(UR_QUEUE_FLAG_ON_DEVICE) => {
            reply.value(queue.tracked.raw.size_on_device()?)
        }
        UR_QUEUE_INFO_DEVICE_DEFAULT if queue.flags.has(UR_QUEUE_FLAG_ON_DEVICE_DEFAULT) => {
            reply.value(queue.as_raw())
        }
        UR_QUEUE_INFO_EMPTY => reply.flag(queue.tracked.raw.is_idle()?),
        _ => reply.unsupported(query),
    }
}

pub fn urQueueGetNativeHandle<B: Backend>(
    queue: &Handle<Queue<B>>,
    mark: ImmediateFlag,
    out: Out<ur_native_handle_t>,
) -> Result {
    out.set(queue.tracked.export()?)?;
    // Other backends define no native data, so the pointer may be to anything.
    let mark = mark.0.filter(|_| B::NAME == BackendName::LevelZero);
    mark.map_or(Ok(()), |mark| mark.set(queue.tracked.raw.is_immediate().into()))
}

pub fn urQueueCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    context: &Handle<Context<B>>,
    device: Option<DeviceRef<B>>,
    import: QueueImport,
    out: Out<ur_queue_handle_t>,
) -> Result {
    let queue = import_queue(native, context, device, import)?;
    queue.tracked.export()?;
    out.set(queue.into_raw())
}

pub(super) fn import_queue<B: Backend>(
    native: ur_native_handle_t,
    context: &Handle<Context<B>>,
    device: Option<DeviceRef<B>>,
    QueueImport { owned, mut flags, immediate }: QueueImport,
) -> Result<Ref<Queue<B>>> {
    let wanted = options_of(QueueProperties { flags, index: None })?;
    // SAFETY: the C API requires a valid native handle.
    let (raw, native_device, options) = unsafe {
        context.raw.import_queue(owned.of(native), device.map(|device| &device.raw), immediate, wanted)
    }?;
    let device = device.map_or_else(|| context.device_by_native(native_device), Ok)?;
    context.check_device(device)?;
    for (flag, is_set) in [
        (UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE, options.out_of_order),
        (UR_QUEUE_FLAG_PROFILING_ENABLE, options.profiling),
    ] {
        flags.0 = if is_set { flags.0 | flag as u32 } else { flags.0 & !(flag as u32) };
    }
    Ok(Queue::new(context, device, raw, options, flags))
}

pub fn urQueueFinish<B: Backend>(queue: &Handle<Queue<B>>) -> Result {
    queue.finish()
}

pub fn urQueueFlush<B: Backend>(queue: &Handle<Queue<B>>) -> Result {
    queue.tracked.raw.flush()
}

pub fn urEnqueueEventsWait<B: Backend>(queue: &Handle<Queue<B>>, enqueue: Enqueue<B>) -> Result {
    enqueue.submit(queue, UR_COMMAND_EVENTS_WAIT, false, &Command::Marker)
}

pub fn urEnqueueEventsWaitWithBarrier<B: Backend>(queue: &Handle<Queue<B>>, enqueue: Enqueue<B>) -> Result {
    enqueue.submit(queue, UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, false, &Command::Barrier)
}

/// The one flag asks for events that save power, which is a hint.
pub fn urEnqueueEventsWaitWithBarrierExt<B: Backend>(
    queue: &Handle<Queue<B>>,
    _: Flags<UR_EXP_ENQUEUE_EXT_FLAGS_MASK>,
    enqueue: Enqueue<B>,
) -> Result {
    urEnqueueEventsWaitWithBarrier(queue, enqueue)
}

pub fn urEnqueueTimestampRecordingExp<B: Backend>(
    queue: &Handle<Queue<B>>,
    blocking: bool,
    enqueue: Enqueue<B>,
) -> Result {
    if enqueue.event.is_none() {
        return Err(null_pointer(&["phEvent"]));
    }
    queue.device().require(Features::TIMESTAMP_RECORDING, "recording a timestamp")?;
    enqueue.submit(queue, UR_COMMAND_TIMESTAMP_RECORDING_EXP, blocking, &Command::Timestamp)
}

pub fn ferruleEnqueueHostTask<B: Backend>(
    queue: &Handle<Queue<B>>,
    task: HostTask,
    enqueue: Enqueue<B>,
) -> Result {
    queue.device().require(Features::HOST_TASKS, "host tasks")?;
    enqueue.submit(queue, UR_COMMAND_ENQUEUE_NATIVE_EXP, false, &Command::HostTask(task))
}

pub fn urEnqueueNativeCommandExp<B: Backend>(
    queue: &Handle<Queue<B>>,
    command: NativeCommand,
    buffers: Vec<&Handle<Memory<B>>>,
    _: Flags<UR_EXP_ENQUEUE_NATIVE_COMMAND_FLAGS_MASK>,
    enqueue: Enqueue<B>,
) -> Result {
    queue.device().require(Features::NATIVE_COMMANDS, "native commands")?;
    let (mut submission, completion) = enqueue.on(queue, UR_COMMAND_ENQUEUE_NATIVE_EXP, false)?;
    for buffer in buffers {
        queue.check_context(&buffer.context, "buffer")?;
        buffer.acquire(&mut submission, Access::ReadWrite)?;
    }
    submission.finish_with_native(completion, || command.call(queue))
}
