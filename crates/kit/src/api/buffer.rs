//! Buffers and their mappings.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule_abi::*;

use crate::backend::{Access, Address, Backend, Command, Context as _, Object as _};
use crate::boundary::{IsOwned, Reply};
use crate::model::{
    Buffer, Contents, Context, DeviceRef, Enqueue, Flags, Handle, Memory, MemoryFlags, Out, Queue, UsmBuffer,
    retry_after_trim,
};
use crate::{Result, bail, ensure};

counted!(Memory: urMemRetain, urMemRelease);

pub fn urMemBufferCreate<B: Backend>(
    context: &Handle<Context<B>>,
    flags: MemoryFlags,
    size: usize,
    host: Option<Address>,
    out: Out<ur_mem_handle_t>,
) -> Result {
    let largest = context.max_allocation();
    ensure!(
        (1..=largest).contains(&size),
        UR_RESULT_ERROR_INVALID_BUFFER_SIZE,
        "a buffer has 1 to {largest} bytes here, not {size}"
    );
    let host = flags.host_data(host)?;
    let buffer = if B::OBJECTS_SPAN_DEVICES {
        // SAFETY: the C API requires host memory that covers the buffer.
        Buffer::Driver(Arc::new(retry_after_trim(|| unsafe {
            context.raw.create_buffer(size, flags.access(), host)
        })?))
    } else {
        Buffer::Usm(Arc::new(UsmBuffer::new(context, size, host)?), 0)
    };
    out.set(Memory::new(context, Contents::Buffer(buffer), size, flags.access()).into_raw())
}

pub fn urMemBufferPartition<B: Backend>(
    buffer: &Handle<Memory<B>>,
    flags: MemoryFlags,
    _: ur_buffer_create_type_t,
    region: ur_buffer_region_t,
    out: Out<ur_mem_handle_t>,
) -> Result {
    out.set(buffer.sub_buffer(region, flags)?.into_raw())
}

pub fn urMemGetInfo<B: Backend>(memory: &Handle<Memory<B>>, query: ur_mem_info_t, reply: Reply) -> Result {
    match query {
        UR_MEM_INFO_SIZE => reply.value(memory.size),
        UR_MEM_INFO_CONTEXT => reply.value(memory.context.as_raw()),
        UR_MEM_INFO_REFERENCE_COUNT => reply.value(memory.reference_count()),
        _ => reply.unsupported(query),
    }
}

pub fn urMemGetNativeHandle<B: Backend>(
    memory: &Handle<Memory<B>>,
    device: Option<DeviceRef<B>>,
    out: Out<ur_native_handle_t>,
) -> Result {
    let context = &memory.context;
    out.set(match &memory.contents {
        Contents::Image(image) => image.native()?,
        Contents::Buffer(Buffer::Driver(buffer)) => buffer.native()?,
        Contents::Buffer(Buffer::Usm(usm, origin)) => {
            let only = context.has_one_memory.then_some(context.devices[0]);
            let Some(device) = device.or(only) else {
                bail!(
                    UR_RESULT_ERROR_INVALID_NULL_HANDLE,
                    "hDevice is null, and the buffer has an address on each device"
                );
            };
            context.check_device(device)?;
            // The caller may read and write through the pointer.
            if !context.has_one_memory {
                context.run_now(device, |submission| {
                    usm.acquire(submission, Access::ReadWrite)?;
                    // A migration that another command started may still be under way.
                    submission.step(&Command::Marker)
                })?;
            }
            usm.address(device)?.0 + origin
        }
    })
}

pub fn urMemBufferCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    context: &Handle<Context<B>>,
    owned: IsOwned,
    out: Out<ur_mem_handle_t>,
) -> Result {
    let (size, buffer) = if B::OBJECTS_SPAN_DEVICES {
        // SAFETY: the C API requires a valid native handle.
        let (buffer, size) = unsafe { context.raw.import_buffer(owned.of(native)) }?;
        (size, Buffer::Driver(Arc::new(buffer)))
    } else {
        let usm = UsmBuffer::import(context, owned.of(native))?;
        (usm.size(), Buffer::Usm(Arc::new(usm), 0))
    };
    out.set(Memory::new(context, Contents::Buffer(buffer), size, Access::ReadWrite).into_raw())
}

pub fn urEnqueueMemBufferMap<B: Backend>(
    queue: &Handle<Queue<B>>,
    buffer: &Handle<Memory<B>>,
    blocking: bool,
    flags: Flags<UR_MAP_FLAGS_MASK>,
    offset: usize,
    size: usize,
    enqueue: Enqueue<B>,
    out: Out<*mut c_void>,
) -> Result {
    queue.check_context(&buffer.context, "buffer")?;
    let range = buffer.range(offset, size)?;
    ensure!(size > 0, UR_RESULT_ERROR_INVALID_SIZE, "a mapping cannot be empty");
    let access = match (
        flags.has(UR_MAP_FLAG_READ),
        flags.has(UR_MAP_FLAG_WRITE),
        flags.has(UR_MAP_FLAG_WRITE_INVALIDATE_REGION),
    ) {
        (true, false, false) => Access::Read,
        (false, _, true) => Access::Write,
        _ => Access::ReadWrite,
    };
    let (submission, completion) = enqueue.on(queue, UR_COMMAND_MEM_BUFFER_MAP, blocking)?;
    let address = match buffer.buffer()? {
        Buffer::Driver(buffer) => submission.finish_with_map(buffer, range, access, completion)?,
        Buffer::Usm(usm, origin) => {
            usm.map(submission, origin + range.start..origin + range.end, access, |submission, last| {
                submission.finish(last, completion)
            })?
        }
    };
    out.set(address.as_ptr())
}

pub fn urEnqueueMemUnmap<B: Backend>(
    queue: &Handle<Queue<B>>,
    buffer: &Handle<Memory<B>>,
    address: Address,
    enqueue: Enqueue<B>,
) -> Result {
    queue.check_context(&buffer.context, "buffer")?;
    let (submission, completion) = enqueue.on(queue, UR_COMMAND_MEM_UNMAP, false)?;
    match buffer.buffer()? {
        Buffer::Driver(buffer) => submission.finish(&Command::Unmap { buffer, address }, completion),
        Buffer::Usm(usm, _) => {
            usm.unmap(submission, address, |submission, last| submission.finish(last, completion))
        }
    }
}
