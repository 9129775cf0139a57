//! Address ranges and the physical memory behind them.

use std::ffi::c_void;

use ferrule_abi::*;

use crate::backend::{Access, Address, Backend, Context as _, Features, VirtualMemory};
use crate::boundary::Reply;
use crate::model::{Context, DeviceRef, Flags, Handle, Out, PhysicalMemory, retry_after_trim};
use crate::{Result, ensure};

type AccessFlags = Flags<UR_VIRTUAL_MEM_ACCESS_FLAGS_MASK>;

counted!(PhysicalMemory: urPhysicalMemRetain, urPhysicalMemRelease);

fn driver<B: Backend>(context: &Context<B>) -> Result<&dyn VirtualMemory<B>> {
    context.device_with(Features::VIRTUAL_MEMORY, "virtual memory")?;
    context.raw.virtual_memory()
}

fn access_of(flags: AccessFlags) -> Option<Access> {
    let read = flags.has(UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY).then_some(Access::Read);
    flags.has(UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE).then_some(Access::ReadWrite).or(read)
}

pub fn urVirtualMemGranularityGetInfo<B: Backend>(
    context: &Handle<Context<B>>,
    device: Option<DeviceRef<B>>,
    size: usize,
    query: ur_virtual_mem_granularity_info_t,
    reply: Reply,
) -> Result {
    let driver = driver(context)?;
    // With no device, the answer suits them all. Granularities are powers of two.
    let mut largest = 1;
    for device in device.as_ref().map_or(&context.devices[..], std::slice::from_ref) {
        let (least, recommended) = driver.granularity(&device.raw, size)?;
        largest =
            largest.max(if query == UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM { least } else { recommended });
    }
    reply.value(largest)
}

pub fn urVirtualMemReserve<B: Backend>(
    context: &Handle<Context<B>>,
    wanted: Option<Address>,
    size: usize,
    out: Out<*mut c_void>,
) -> Result {
    let driver = driver(context)?;
    ensure!(size > 0, UR_RESULT_ERROR_INVALID_SIZE, "size is zero");
    out.set(driver.reserve(wanted.unwrap_or_default(), size)?.as_ptr())
}

pub fn urVirtualMemFree<B: Backend>(context: &Handle<Context<B>>, start: Address, size: usize) -> Result {
    // SAFETY: the C API requires that the range is no longer in use.
    unsafe { driver(context)?.release(start, size) }
}

pub fn urVirtualMemMap<B: Backend>(
    context: &Handle<Context<B>>,
    start: Address,
    size: usize,
    memory: &Handle<PhysicalMemory<B>>,
    offset: usize,
    flags: AccessFlags,
) -> Result {
    ensure!(
        *memory.context == *context,
        UR_RESULT_ERROR_INVALID_CONTEXT,
        "the physical memory is another context's"
    );
    ensure!(
        size > 0 && offset.checked_add(size).is_some_and(|end| end <= memory.size),
        UR_RESULT_ERROR_INVALID_SIZE,
        "{size} bytes at offset {offset} are not inside physical memory of {}",
        memory.size
    );
    // SAFETY: the C API requires a reserved range that is not in use.
    unsafe { driver(context)?.map(start, size, &memory.raw, offset, access_of(flags)) }
}

/// Earlier work may still touch the range.
pub fn urVirtualMemUnmap<B: Backend>(context: &Handle<Context<B>>, start: Address, size: usize) -> Result {
    let driver = driver(context)?;
    context.timeline.now().wait()?;
    // SAFETY: earlier work is over, and the C API forbids later use.
    unsafe { driver.unmap(start, size) }
}

pub fn urVirtualMemSetAccess<B: Backend>(
    context: &Handle<Context<B>>,
    start: Address,
    size: usize,
    flags: AccessFlags,
) -> Result {
    // SAFETY: the C API requires a mapped range, which is used only as the flags allow.
    unsafe { driver(context)?.set_access(start, size, access_of(flags)) }
}

pub fn urVirtualMemGetInfo<B: Backend>(
    context: &Handle<Context<B>>,
    start: Address,
    size: usize,
    _: ur_virtual_mem_info_t,
    reply: Reply,
) -> Result {
    reply.value(match driver(context)?.access(start, size)? {
        None => UR_VIRTUAL_MEM_ACCESS_FLAG_NONE,
        Some(Access::Read) => UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY,
        Some(_) => UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE,
    })
}

pub fn urPhysicalMemCreate<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    size: usize,
    Flags(flags): Flags<UR_PHYSICAL_MEM_FLAGS_MASK>,
    out: Out<ur_physical_mem_handle_t>,
) -> Result {
    context.check_device(device)?;
    let driver = driver(context)?;
    let (least, _) = driver.granularity(&device.raw, size)?;
    ensure!(
        size > 0 && size.is_multiple_of(least),
        UR_RESULT_ERROR_INVALID_SIZE,
        "{size} bytes are not a multiple of {least}"
    );
    let raw = retry_after_trim(|| driver.create_physical(&device.raw, size))?;
    out.set(Handle::new(PhysicalMemory { raw, size, flags, device, context: context.share() }).into_raw())
}

pub fn urPhysicalMemGetInfo<B: Backend>(
    memory: &Handle<PhysicalMemory<B>>,
    query: ur_physical_mem_info_t,
    reply: Reply,
) -> Result {
    match query {
        UR_PHYSICAL_MEM_INFO_CONTEXT => reply.value(memory.context.as_raw()),
        UR_PHYSICAL_MEM_INFO_DEVICE => reply.value(memory.device.as_raw()),
        UR_PHYSICAL_MEM_INFO_SIZE => reply.value(memory.size),
        UR_PHYSICAL_MEM_INFO_PROPERTIES => reply.value(ur_physical_mem_properties_t {
            stype: UR_STRUCTURE_TYPE_PHYSICAL_MEM_PROPERTIES.into(),
            pNext: std::ptr::null_mut(),
            flags: memory.flags,
        }),
        UR_PHYSICAL_MEM_INFO_REFERENCE_COUNT => reply.value(memory.reference_count()),
        _ => reply.unsupported(query),
    }
}
