//! Allocating and freeing USM, at once and in queue order.

use std::ffi::c_void;

use ferrule_abi::*;

use crate::backend::{Address, Backend, Command, Context as _, Features, MemoryKind};
use crate::boundary::Reply;
use crate::model::{
    Alignment, Context, DeviceRef, Enqueue, Flags, Handle, Out, Pool, Queue, Request, TrackedQueue, WaitList,
    not_allocated,
};
use crate::{Result, ensure};

/// Checks that the memory exists where it is wanted, and allocates it.
fn allocate<B: Backend>(
    context: &Handle<Context<B>>,
    request: Request<B>,
    ordered_on: Option<&TrackedQueue<B>>,
) -> Result<*mut c_void> {
    let (feature, what) = match request.kind {
        MemoryKind::Host => (Features::HOST_MEMORY, "host USM"),
        MemoryKind::Device => (Features::DEVICE_MEMORY, "device USM"),
        MemoryKind::Shared => (Features::SHARED_MEMORY, "shared USM"),
    };
    match request.device {
        Some(device) => context.check_device(device).and_then(|()| device.require(feature, what))?,
        None => _ = context.device_with(feature, what)?,
    }
    context.allocate(&request, ordered_on).map(Address::as_ptr)
}

fn allocate_now<B: Backend>(
    context: &Handle<Context<B>>,
    (kind, device): (MemoryKind, Option<DeviceRef<B>>),
    align: Alignment,
    pool: Option<&Handle<Pool<B>>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result {
    // libsycl returns whatever is here, whether or not the call succeeds.
    out.set(std::ptr::null_mut())?;
    let pool = pool.map(|pool| pool.account_in(context)).transpose()?;
    out.set(allocate(context, Request { kind, device, size, align, pool }, None)?)
}

pub fn urUSMHostAlloc<B: Backend>(
    context: &Handle<Context<B>>,
    align: Alignment,
    pool: Option<&Handle<Pool<B>>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result {
    allocate_now(context, (MemoryKind::Host, None), align, pool, size, out)
}

pub fn urUSMDeviceAlloc<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    align: Alignment,
    pool: Option<&Handle<Pool<B>>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result {
    allocate_now(context, (MemoryKind::Device, Some(device)), align, pool, size, out)
}

pub fn urUSMSharedAlloc<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    align: Alignment,
    pool: Option<&Handle<Pool<B>>>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result {
    allocate_now(context, (MemoryKind::Shared, Some(device)), align, pool, size, out)
}

pub fn urUSMPitchedAllocExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    Alignment(align): Alignment,
    pool: Option<&Handle<Pool<B>>>,
    width: usize,
    height: usize,
    element_size: usize,
    out: Out<*mut c_void>,
    pitch_out: Out<usize>,
) -> Result {
    /// What textures need of their first byte and their rows, on every GPU that has them.
    const TEXTURE_ALIGNMENT: usize = 512;
    out.set(std::ptr::null_mut())?;
    context.check_device(device)?;
    let dictated = context.raw.image_row_pitch(&device.raw, width, height, element_size)?;
    let pitch = dictated.or(width.checked_next_multiple_of(TEXTURE_ALIGNMENT)).unwrap_or(usize::MAX);
    urUSMDeviceAlloc(
        context,
        device,
        Alignment(align.max(TEXTURE_ALIGNMENT)),
        pool,
        pitch.saturating_mul(height),
        out,
    )?;
    pitch_out.set(pitch)
}

pub fn urUSMFree<B: Backend>(context: &Handle<Context<B>>, address: Address) -> Result {
    context.heap.free(address)
}

/// Memory that is free now is free in queue order too, so only the event waits.
fn allocate_in_order<B: Backend>(
    (kind, command): (MemoryKind, ur_command_t),
    queue: &Handle<Queue<B>>,
    pool: Option<&Handle<Pool<B>>>,
    size: usize,
    enqueue: Enqueue<B>,
    out: Out<*mut c_void>,
) -> Result {
    let context = &queue.context;
    let pool = match (pool, kind) {
        (Some(pool), _) => Some(pool.account_in(context)?.clone()),
        (None, MemoryKind::Device) => {
            Some(context.with_device_pools(queue.device(), |pools| pools.current.account.clone())?)
        }
        (None, _) => None,
    };
    let device = (kind != MemoryKind::Host).then(|| queue.device());
    let memory = allocate(
        context,
        Request { kind, device, size, align: Alignment::ANY, pool: pool.as_ref() },
        Some(&queue.tracked),
    )?;
    let submitted = enqueue.submit(queue, command, false, &Command::Nothing);
    submitted.inspect_err(|_| _ = context.heap.free_later(Address::of(memory)))?;
    out.set(memory)
}

macro_rules! allocations_in_order {
    ($($name:ident: $kind:ident, $command:ident;)+) => {$(
        pub fn $name<B: Backend>(
            queue: &Handle<Queue<B>>,
            pool: Option<&Handle<Pool<B>>>,
            size: usize,
            _: Flags<UR_EXP_ASYNC_USM_ALLOC_FLAGS_MASK>,
            after: WaitList<B>,
            out: Out<*mut c_void>,
            event: Option<Out<ur_event_handle_t>>,
        ) -> Result {
            allocate_in_order((MemoryKind::$kind, $command), queue, pool, size, Enqueue { after, event }, out)
        }
    )+};
}

allocations_in_order! {
    urEnqueueUSMDeviceAllocExp: Device, UR_COMMAND_ENQUEUE_USM_DEVICE_ALLOC_EXP;
    urEnqueueUSMSharedAllocExp: Shared, UR_COMMAND_ENQUEUE_USM_SHARED_ALLOC_EXP;
    urEnqueueUSMHostAllocExp: Host, UR_COMMAND_ENQUEUE_USM_HOST_ALLOC_EXP;
}

/// The block stays parked until the queue's work, and so the wait list, is over.
pub fn urEnqueueUSMFreeExp<B: Backend>(
    queue: &Handle<Queue<B>>,
    _: Option<&Handle<Pool<B>>>,
    address: Address,
    enqueue: Enqueue<B>,
) -> Result {
    let context = &queue.context;
    if context.heap.find(address).flatten().is_none_or(|allocation| allocation.base != address) {
        return Err(not_allocated(address));
    }
    enqueue.submit(queue, UR_COMMAND_ENQUEUE_USM_FREE_EXP, false, &Command::Nothing)?;
    context.heap.free_in_order(address, &queue.tracked)
}

pub fn urUSMGetMemAllocInfo<B: Backend>(
    context: &Handle<Context<B>>,
    address: Address,
    query: ur_usm_alloc_info_t,
    reply: Reply,
) -> Result {
    let Some(allocation) = context.find_own_allocation(address)? else {
        ensure!(
            query == UR_USM_ALLOC_INFO_TYPE,
            UR_RESULT_ERROR_INVALID_VALUE,
            "{address} is not USM of this context"
        );
        return reply.value(UR_USM_TYPE_UNKNOWN);
    };
    match query {
        UR_USM_ALLOC_INFO_TYPE => reply.value(match allocation.kind {
            MemoryKind::Host => UR_USM_TYPE_HOST,
            MemoryKind::Device => UR_USM_TYPE_DEVICE,
            MemoryKind::Shared => UR_USM_TYPE_SHARED,
        }),
        UR_USM_ALLOC_INFO_BASE_PTR => reply.value(allocation.base),
        UR_USM_ALLOC_INFO_SIZE => reply.value(allocation.size),
        UR_USM_ALLOC_INFO_DEVICE => reply.optional_handle(allocation.device),
        UR_USM_ALLOC_INFO_POOL => {
            reply.value(allocation.pool.map_or(std::ptr::null_mut(), |pool| pool.handle()))
        }
        _ => reply.unsupported(query),
    }
}

pub fn urUSMImportExp<B: Backend>(context: &Handle<Context<B>>, address: Address, size: usize) -> Result {
    ensure!(size > 0, UR_RESULT_ERROR_INVALID_SIZE, "size is zero");
    context.heap.check_range(address, size)?;
    // SAFETY: the C API requires that the memory outlasts its import.
    unsafe { context.raw.register_host_memory(address, size) }
}

pub fn urUSMReleaseExp<B: Backend>(context: &Handle<Context<B>>, address: Address) -> Result {
    // Registered memory stays pinned, whatever hints are given about it.
    if context.attachments.find(address).is_some() {
        return Ok(());
    }
    context.timeline.now().wait()?;
    // SAFETY: the C API requires that the memory is no longer in use.
    unsafe { context.raw.unregister_host_memory(address) }
}
