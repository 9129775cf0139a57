//! Copies and fills of buffers and USM.
//!
//! The kit has checked every range here against its memory, and keeps that until the work is complete.

use ferrule_kit::backend::{Fill, Pitched};

use crate::buffer::Buffer;
use crate::event::Event;
use crate::prelude::*;
use crate::queue::{Queue, Slot, step};

type Place<'a> = backend::Place<'a, OpenCl>;

pub fn copy(context: &Context, slot: Slot, dst: Place, src: Place, size: usize) -> Result {
    let functions = context.functions;
    let Slot { queue, blocking, count, after, event } = slot;
    // SAFETY: see the module's note.
    unsafe {
        match (dst, src) {
            (Place::Address(dst), Place::Address(src)) => {
                let (dst, src) = (dst.as_ptr(), src.as_ptr());
                match context.svm {
                    Some(_) => {
                        call!(clEnqueueSVMMemcpy(queue, blocking, dst, src, size, count, after, event))
                    }
                    None => {
                        call!(
                            functions
                                .clEnqueueMemcpyINTEL(queue, blocking, dst, src, size, count, after, event)
                        )
                    }
                }
            }
            (Place::Address(dst), Place::Buffer(src, from)) => {
                call!(clEnqueueReadBuffer(
                    queue,
                    src.raw(),
                    blocking,
                    from,
                    size,
                    dst.as_ptr(),
                    count,
                    after,
                    event
                ))
            }
            (Place::Buffer(dst, to), Place::Address(src)) => {
                call!(clEnqueueWriteBuffer(
                    queue,
                    dst.raw(),
                    blocking,
                    to,
                    size,
                    src.as_ptr(),
                    count,
                    after,
                    event
                ))
            }
            (Place::Buffer(dst, to), Place::Buffer(src, from)) => {
                call!(clEnqueueCopyBuffer(queue, src.raw(), dst.raw(), from, to, size, count, after, event))
            }
        }
    }
}

/// Whether the driver lacks a call for this box: it has one only if a side is a buffer.
pub fn goes_by_rows(dst: Pitched<Place>, src: Pitched<Place>) -> bool {
    matches!((dst.start, src.start), (Place::Address(_), Place::Address(_)))
}

/// Copies a box of USM, each row after the one before.
pub fn copy_rows(
    queue: &Queue,
    after: &[cl_event],
    dst: Pitched<Place>,
    src: Pitched<Place>,
    extent: [usize; 3],
) -> Result<Event> {
    let row = |after: &[cl_event], (to, from)| {
        let (dst, src) = (advanced(dst.start, to), advanced(src.start, from));
        step(&queue.handle, after, |slot| copy(&queue.context, slot, dst, src, extent[0]))
    };
    let first = row(after, (0, 0))?;
    let mut last = first.share()?;
    for offsets in dst.rows(extent).zip(src.rows(extent)).skip(1) {
        last = row(&[last.raw()], offsets)?;
    }
    Ok(Event::spanning(Some(first), last))
}

fn advanced(place: Place, bytes: usize) -> Place {
    match place {
        Place::Address(address) => Place::Address(address + bytes),
        Place::Buffer(buffer, offset) => Place::Buffer(buffer, offset + bytes),
    }
}

/// A box's first byte in OpenCL's terms: bytes, rows and slices from the start of its memory.
fn origin(side: &Pitched<Place>) -> [usize; 3] {
    let Place::Buffer(_, offset) = side.start else { return [0; 3] };
    let in_slice = offset % side.slice_pitch;
    [in_slice % side.row_pitch, in_slice / side.row_pitch, offset / side.slice_pitch]
}

#[rustfmt::skip]
pub fn copy_rect(slot: Slot, dst: Pitched<Place>, src: Pitched<Place>, extent: &[usize; 3]) -> Result {
    let Slot { queue, blocking, count, after, event } = slot;
    let origins = (origin(&dst), origin(&src));
    let (to, from, region) = (origins.0.as_ptr(), origins.1.as_ptr(), extent.as_ptr());
    // SAFETY: see the module's note.
    unsafe {
        match (dst.start, src.start) {
            (Place::Buffer(target, _), Place::Buffer(source, _)) => call!(clEnqueueCopyBufferRect(
                queue, source.raw(), target.raw(), from, to, region,
                src.row_pitch, src.slice_pitch, dst.row_pitch, dst.slice_pitch, count, after, event,
            )),
            (Place::Address(target), Place::Buffer(source, _)) => call!(clEnqueueReadBufferRect(
                queue, source.raw(), blocking, from, to, region,
                src.row_pitch, src.slice_pitch, dst.row_pitch, dst.slice_pitch, target.as_ptr(),
                count, after, event,
            )),
            (Place::Buffer(target, _), Place::Address(source)) => call!(clEnqueueWriteBufferRect(
                queue, target.raw(), blocking, to, from, region,
                dst.row_pitch, dst.slice_pitch, src.row_pitch, src.slice_pitch, source.as_ptr(),
                count, after, event,
            )),
            (Place::Address(_), Place::Address(_)) => unreachable!("such a box goes by rows"),
        }
    }
}

pub fn fill(context: &Context, slot: Slot, dst: Place, fill: Fill) -> Result {
    let functions = context.functions;
    let Slot { queue, count, after, event, .. } = slot;
    let (pattern, period, size) = (fill.pattern.as_ptr().cast(), fill.pattern.len(), fill.width);
    // SAFETY: see the module's note. The driver copies the pattern before it returns.
    unsafe {
        match (dst, &context.svm) {
            (Place::Buffer(buffer, start), _) => {
                call!(clEnqueueFillBuffer(
                    queue,
                    buffer.raw(),
                    pattern,
                    period,
                    start,
                    size,
                    count,
                    after,
                    event
                ))
            }
            (Place::Address(start), Some(_)) => {
                call!(clEnqueueSVMMemFill(queue, start.as_ptr(), pattern, period, size, count, after, event))
            }
            (Place::Address(start), None) => {
                call!(functions.clEnqueueMemFillINTEL(
                    queue,
                    start.as_ptr(),
                    pattern,
                    period,
                    size,
                    count,
                    after,
                    event
                ))
            }
        }
    }
}

pub fn unmap(Slot { queue, count, after, event, .. }: Slot, buffer: &Buffer, address: Address) -> Result {
    // SAFETY: the address is that of a mapping of this buffer.
    unsafe { call!(clEnqueueUnmapMemObject(queue, buffer.raw(), address.as_ptr(), count, after, event)) }
}

pub fn prefetch(context: &Context, slot: Slot, start: Address, size: usize) -> Result {
    let functions = context.functions;
    let Slot { queue, count, after, event, .. } = slot;
    // SAFETY: see the module's note.
    unsafe { call!(functions.clEnqueueMigrateMemINTEL(queue, start.as_ptr(), size, 0, count, after, event)) }
}
