//! Appends each kind of command to a command list.
//!
//! The functions here share one contract: the list's device can reach the command's memory, and that memory,
//! the command's objects and the events all live until the command is done.

use ferrule_kit::backend::{Address, Command, Pitched};
use ferrule_kit::{Error, Result};
use level_zero_sys::*;

use crate::driver::call;
use crate::list::{CommandList, EventArgs};
use crate::{LevelZero, conv, image};

/// # Safety
/// See the module's contract.
pub unsafe fn append(list: &mut CommandList, command: &Command<LevelZero>, events: EventArgs) -> Result {
    let (handle, device, (signal, count, waits)) = (list.handle(), list.device(), events.raw());
    // SAFETY: the caller keeps everything alive, and the driver copies a fill's pattern at once.
    unsafe {
        if !list.is_in_order() {
            list.barrier(EventArgs::default())?;
        }
        match command {
            Command::Launch(launch) => launch.kernel.launch(list, launch, events),
            Command::Copy { dst, src, size } => copy(list, dst.address(), src.address(), *size, events),
            Command::CopyRect { dst, src, extent } => {
                let (dst, src) = (dst.map(|place| place.address()), src.map(|place| place.address()));
                copy_rect(list, dst, src, *extent, events)
            }
            Command::Fill { dst, fill } => {
                let (dst, size) = (dst.address().as_ptr(), fill.width * fill.height);
                let (pattern, period) = (fill.pattern.as_ptr().cast(), fill.pattern.len());
                call!(zeCommandListAppendMemoryFill(handle, dst, pattern, period, size, signal, count, waits))
            }
            Command::CopyImage { dst, src, extent } => image::copy(list, dst, src, *extent, events),
            &Command::Prefetch { address, size } => between_barriers(list, events, |_| {
                call!(zeCommandListAppendMemoryPrefetch(handle, address.as_ptr(), size))
            }),
            &Command::Advise { address, size, advice } => between_barriers(list, events, |_| {
                conv::advice(advice).try_for_each(|advice| {
                    call!(zeCommandListAppendMemAdvise(handle, device, address.as_ptr(), size, advice))
                })
            }),
            Command::Nothing | Command::Marker | Command::Barrier | Command::Timestamp => {
                list.barrier(events)
            }
            Command::Graph(_) | Command::HostTask(_) => {
                Err(Error::unsupported("graphs and host tasks in command lists"))
            }
            Command::Unmap { buffer, .. } => match **buffer {},
        }
    }
}

/// Gives events to commands that take none, or to several commands as a whole.
///
/// # Safety
/// See the module's contract.
unsafe fn between_barriers(
    list: &mut CommandList,
    events: EventArgs,
    commands: impl FnOnce(&mut CommandList) -> Result,
) -> Result {
    // SAFETY: the caller keeps the events alive.
    unsafe {
        if !events.waits.is_empty() {
            list.barrier(events.waits_only())?;
        }
        commands(list)?;
        if events.signal.0 != 0 {
            list.barrier(events.signal_only())?;
        }
    }
    Ok(())
}

/// # Safety
/// See the module's contract.
unsafe fn copy(list: &mut CommandList, dst: Address, src: Address, size: usize, events: EventArgs) -> Result {
    let (list, dst, src, (signal, count, waits)) = (list.handle(), dst.as_ptr(), src.as_ptr(), events.raw());
    // SAFETY: the caller keeps both sides valid until the copy is done.
    unsafe { call!(zeCommandListAppendMemoryCopy(list, dst, src, size, signal, count, waits)) }
}

/// # Safety
/// See the module's contract.
unsafe fn copy_rect(
    list: &mut CommandList,
    dst: Pitched<Address>,
    src: Pitched<Address>,
    extent: [usize; 3],
    events: EventArgs,
) -> Result {
    let [width, height, depth] = extent;
    let numbers = [width, height, depth, dst.row_pitch, dst.slice_pitch, src.row_pitch, src.slice_pitch];
    let Some([width, height, depth, dst_row, dst_slice, src_row, src_slice]) = conv::narrow(numbers) else {
        // SAFETY: each row lies inside the two regions, which the caller keeps valid.
        return unsafe {
            between_barriers(list, events, |list| {
                dst.rows(extent).zip(src.rows(extent)).try_for_each(|(to, from)| {
                    copy(list, dst.start + to, src.start + from, width, EventArgs::default())
                })
            })
        };
    };
    let region = &ze_copy_region_t { width, height, depth, ..Default::default() };
    let (list, dst, src, (signal, count, waits)) =
        (list.handle(), dst.start.as_ptr(), src.start.as_ptr(), events.raw());
    // SAFETY: the caller keeps both sides valid until the copy is done.
    unsafe {
        call!(zeCommandListAppendMemoryCopyRegion(
            list, dst, region, dst_row, dst_slice, src, region, src_row, src_slice, signal, count, waits
        ))
    }
}
