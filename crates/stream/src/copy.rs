//! Copies of bytes and of boxes.

use ferrule_kit::Result;
use ferrule_kit::backend::{Address, MemoryKind, Pitched};

use crate::api::{BoxCopy, BoxSide, MEMORY_DEVICE, MEMORY_HOST};
use crate::gpu::Gpu;
use crate::pointer::kind_of;
use crate::staging::{self, StagingPool};
use crate::submit::Issued;
use crate::tracked_stream::StreamGuard;

/// The widest pitch that the drivers take.
pub const MAX_PITCH: usize = i32::MAX as usize;

/// # Safety
/// Both ranges must be valid until the copy is complete.
pub unsafe fn bytes(
    staging: &StagingPool,
    dst: Address,
    src: Address,
    size: usize,
    stream: &StreamGuard,
) -> Result<Issued> {
    let gpu = stream.gpu;
    // Staging waits for the stream, which would spoil the capture of its owner.
    // SAFETY: the caller keeps both ranges, and the driver has said which kind of memory each is.
    unsafe {
        let is_done = match kind_of(gpu.api, src)? {
            Some(MemoryKind::Device) if staging::suits_download(size) && kind_of(gpu.api, dst)?.is_none() => {
                !stream.is_in_capture()? && staging.download(dst, src, size, stream)?
            }
            None => {
                stream.await_host_writers()?;
                staging::suits_upload(size)
                    && kind_of(gpu.api, dst)? == Some(MemoryKind::Device)
                    && !stream.is_in_capture()?
                    && staging.upload(dst, src, size, stream)?
            }
            _ => false,
        };
        if is_done {
            return Ok(Issued::Complete);
        }
        gpu.driver.copy(dst, src, size, *stream.handle())?;
    }
    Ok(Issued::Pending)
}

/// # Safety
/// Both boxes must be valid until the copy is complete.
pub unsafe fn rectangle(
    staging: &StagingPool,
    dst: Pitched<Address>,
    src: Pitched<Address>,
    extent: [usize; 3],
    stream: &StreamGuard,
) -> Result {
    if dst.row_pitch.max(src.row_pitch) > MAX_PITCH {
        let mut rows = dst.rows(extent).zip(src.rows(extent));
        // SAFETY: each row lies in its box.
        return rows.try_for_each(|(to, from)| unsafe {
            bytes(staging, dst.start + to, src.start + from, extent[0], stream).map(drop)
        });
    }
    let gpu = stream.gpu;
    let copy = BoxCopy { src: source_side(src, extent, stream)?, dst: side(gpu, dst, extent)?.0, extent };
    // SAFETY: the caller keeps both boxes.
    Ok(unsafe { gpu.api.copy_box(&copy, *stream.handle()) }?)
}

/// A plain copy, described as a box of one row.
pub fn line(gpu: &Gpu, dst: Address, src: Address, size: usize) -> Result<BoxCopy> {
    let extent = [size, 1, 1];
    let side = |start| side(gpu, Pitched { start, row_pitch: size, slice_pitch: size }, extent);
    Ok(BoxCopy { src: side(src)?.0, dst: side(dst)?.0, extent })
}

/// A box that a copy on `stream` is about to read.
pub fn source_side(memory: Pitched<Address>, extent: [usize; 3], stream: &StreamGuard) -> Result<BoxSide> {
    let (side, kind) = side(stream.gpu, memory, extent)?;
    if kind.is_none() {
        stream.await_host_writers()?;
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
