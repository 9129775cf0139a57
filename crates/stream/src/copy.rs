//! Copies, and what kind of memory an address is.

use std::ffi::c_void;

use ferrule_kit::Result;
use ferrule_kit::backend::{Address, MemoryKind, Pitched};

use crate::api::{
    Api, BoxCopy, BoxSide, MEMORY_DEVICE, MEMORY_HOST, POINTER_IS_MANAGED, POINTER_MEMORY_TYPE, code,
};
use crate::command::host_tasks_are_pending;
use crate::gpu::Gpu;
use crate::staging;
use crate::stream::Stream;
use crate::tracked_stream::Issued;

/// The widest pitch that the drivers take.
const MAX_PITCH: usize = i32::MAX as usize;

/// Attributes of an address. For one that the driver does not know, they are zero.
pub fn pointer_attributes<const N: usize>(
    api: &'static Api,
    address: Address,
    mut attributes: [i32; N],
) -> Result<[usize; N]> {
    let mut values = [0usize; N];
    let mut places = values.each_mut().map(|value| std::ptr::from_mut(value).cast::<c_void>());
    // SAFETY: no attribute that is asked for is wider than its place.
    match unsafe { api.pointer_attributes(N as u32, attributes.as_mut_ptr(), places.as_mut_ptr(), address) } {
        Err(failure) if failure.code == code::INVALID_VALUE => Ok([0; N]),
        outcome => Ok(outcome.map(|()| values)?),
    }
}

/// The kind of memory at an address, or `None` for ordinary, pageable memory.
pub fn kind_of(api: &'static Api, address: Address) -> Result<Option<MemoryKind>> {
    let [memory_type, is_managed] =
        pointer_attributes(api, address, [POINTER_MEMORY_TYPE, POINTER_IS_MANAGED])?;
    Ok(match memory_type as u32 {
        _ if is_managed != 0 => Some(MemoryKind::Shared),
        MEMORY_HOST => Some(MemoryKind::Host),
        MEMORY_DEVICE => Some(MemoryKind::Device),
        _ => None,
    })
}

pub fn bytes(gpu: &'static Gpu, dst: Address, src: Address, size: usize, stream: Stream) -> Result<Issued> {
    let from = kind_of(gpu.api, src)?;
    let is_done = match from {
        Some(MemoryKind::Device) if staging::suits_download(size) && kind_of(gpu.api, dst)?.is_none() => {
            staging::download(gpu, dst, src, size, stream)?
        }
        None => {
            await_writers(gpu, stream)?;
            staging::suits_upload(size)
                && kind_of(gpu.api, dst)? == Some(MemoryKind::Device)
                && staging::upload(gpu, dst, src, size, stream)?
        }
        _ => false,
    };
    if is_done {
        return Ok(Issued::Complete);
    }
    // SAFETY: the kit's caller keeps both ranges until the copy is complete.
    unsafe { gpu.driver.copy(dst, src, size, *stream.lock()) }?;
    Ok(Issued::Pending)
}

/// A pageable source is read during the call, so earlier work that may write it has to be over by then.
fn await_writers(gpu: &'static Gpu, stream: Stream) -> Result {
    if host_tasks_are_pending() {
        stream.finish(gpu)?;
    }
    Ok(())
}

pub fn rectangle(
    gpu: &'static Gpu,
    dst: Pitched<Address>,
    src: Pitched<Address>,
    extent: [usize; 3],
    stream: Stream,
) -> Result {
    if dst.row_pitch.max(src.row_pitch) > MAX_PITCH {
        let mut rows = dst.rows(extent).zip(src.rows(extent));
        return rows.try_for_each(|(to, from)| {
            bytes(gpu, dst.start + to, src.start + from, extent[0], stream).map(drop)
        });
    }
    let copy =
        BoxCopy { src: source_side(gpu, src, extent, stream)?, dst: side(gpu, dst, extent)?.0, extent };
    // SAFETY: the kit's caller keeps both boxes until the copy is complete.
    Ok(unsafe { gpu.api.copy_box(&copy, *stream.lock()) }?)
}

/// A box that a copy on `stream` is about to read.
pub fn source_side(
    gpu: &'static Gpu,
    memory: Pitched<Address>,
    extent: [usize; 3],
    stream: Stream,
) -> Result<BoxSide> {
    let (side, kind) = side(gpu, memory, extent)?;
    if kind.is_none() {
        await_writers(gpu, stream)?;
    }
    Ok(side)
}

pub fn side(
    gpu: &Gpu,
    memory: Pitched<Address>,
    extent: [usize; 3],
) -> Result<(BoxSide, Option<MemoryKind>)> {
    let height = (memory.slice_pitch / memory.row_pitch).max(extent[1]);
    let layout = BoxSide { pitch: memory.row_pitch, height, ..BoxSide::default() };
    let kind = kind_of(gpu.api, memory.start)?;
    let side = match kind {
        None | Some(MemoryKind::Host) => BoxSide { memory_type: MEMORY_HOST, host: memory.start, ..layout },
        Some(MemoryKind::Device) => BoxSide { memory_type: MEMORY_DEVICE, device: memory.start, ..layout },
        Some(MemoryKind::Shared) => {
            BoxSide { memory_type: gpu.api.dialect().memory_unified(), device: memory.start, ..layout }
        }
    };
    Ok((side, kind))
}
