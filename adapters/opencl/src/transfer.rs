//! Copies and fills of buffers and USM.
//!
//! The unsafe functions share one contract: each range lies inside memory that lives until the work is done.

use ferrule_kit::Result;
use ferrule_kit::backend::{self, Address, Command, Fill, Pitched};

use crate::OpenCl;
use crate::buffer::Buffer;
use crate::context_state::ContextState;
use crate::driver::call;
use crate::enqueue::{EnqueueArgs, enqueue_with_event};
use crate::event::Event;
use crate::handle::Handle;

type Place<'a> = backend::Place<'a, OpenCl>;

/// # Safety
/// See the module's contract.
pub unsafe fn copy(context: &ContextState, args: EnqueueArgs, dst: Place, src: Place, size: usize) -> Result {
    let functions = context.functions;
    let (queue, blocking, count, after, event) = args.raw();
    // SAFETY: the caller vouches for the ranges.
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

/// Enqueues a copy or a fill, and returns its event.
///
/// # Safety
/// See the module's contract.
pub unsafe fn enqueue(
    context: &ContextState,
    queue: &Handle,
    after: &[&Handle],
    command: &Command<OpenCl>,
) -> Result<Event> {
    // SAFETY: the caller vouches for the ranges.
    unsafe {
        let single = |args: EnqueueArgs| match *command {
            Command::Copy { dst, src, size } => copy(context, args, dst, src, size),
            Command::CopyRect { dst, src, ref extent } => copy_rect(args, dst, src, extent),
            Command::Fill { dst, fill: pattern } => fill(context, args, dst, pattern),
            _ => unreachable!("the command is a copy or a fill"),
        };
        match *command {
            Command::CopyRect { dst, src, extent } if goes_by_rows(dst, src) => {
                copy_rows(context, queue, after, dst, src, extent)
            }
            _ => enqueue_with_event(queue, after, single).map(Event::from),
        }
    }
}

/// Whether the driver lacks a call for this box: it has one only if a side is a buffer.
pub fn goes_by_rows(dst: Pitched<Place>, src: Pitched<Place>) -> bool {
    matches!((dst.start, src.start), (Place::Address(_), Place::Address(_)))
}

/// Copies a box of USM, each row after the one before.
///
/// # Safety
/// See the module's contract.
pub unsafe fn copy_rows(
    context: &ContextState,
    queue: &Handle,
    after: &[&Handle],
    dst: Pitched<Place>,
    src: Pitched<Place>,
    extent: [usize; 3],
) -> Result<Event> {
    let row = |after: &[&Handle], (to, from)| {
        let (dst, src) = (advanced(dst.start, to), advanced(src.start, from));
        // SAFETY: each row lies inside the boxes that the caller vouches for.
        enqueue_with_event(queue, after, |args| unsafe { copy(context, args, dst, src, extent[0]) })
    };
    let first = row(after, (0, 0))?;
    let mut last = first.share()?;
    for offsets in dst.rows(extent).zip(src.rows(extent)).skip(1) {
        last = row(&[&last], offsets)?;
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

/// # Safety
/// See the module's contract.
#[rustfmt::skip]
pub unsafe fn copy_rect(args: EnqueueArgs, dst: Pitched<Place>, src: Pitched<Place>, extent: &[usize; 3]) -> Result {
    let (queue, blocking, count, after, event) = args.raw();
    let origins = (origin(&dst), origin(&src));
    let (to, from, region) = (origins.0.as_ptr(), origins.1.as_ptr(), extent.as_ptr());
    // SAFETY: the caller vouches for the ranges.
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

/// # Safety
/// See the module's contract.
pub unsafe fn fill(context: &ContextState, args: EnqueueArgs, dst: Place, fill: Fill) -> Result {
    let functions = context.functions;
    let (queue, _, count, after, event) = args.raw();
    let (pattern, period, size) = (fill.pattern.as_ptr().cast(), fill.pattern.len(), fill.width);
    // SAFETY: the caller vouches for the ranges. The driver copies the pattern before it returns.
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

/// # Safety
/// The address must be that of a mapping of this buffer.
pub unsafe fn unmap(args: EnqueueArgs, buffer: &Buffer, address: Address) -> Result {
    let (queue, _, count, after, event) = args.raw();
    // SAFETY: the caller vouches for the address.
    unsafe { call!(clEnqueueUnmapMemObject(queue, buffer.raw(), address.as_ptr(), count, after, event)) }
}

/// # Safety
/// See the module's contract.
pub unsafe fn prefetch(context: &ContextState, args: EnqueueArgs, start: Address, size: usize) -> Result {
    let functions = context.functions;
    let (queue, _, count, after, event) = args.raw();
    // SAFETY: the caller vouches for the ranges.
    unsafe { call!(functions.clEnqueueMigrateMemINTEL(queue, start.as_ptr(), size, 0, count, after, event)) }
}
