//! Copies through the host, for devices of one context that cannot reach each other's memory.

use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Command, MemoryKind, Pitched, Place, Priority};
use ferrule_kit::{Result, bail};

use crate::command_stream::CommandStream;
use crate::context_state::ContextState;
use crate::device::Device;
use crate::event::DriverEvent;
use crate::event_pool::EventKind;
use crate::{LevelZero, conv};

/// A copy in two halves: one device writes a staging buffer, and another reads it.
///
/// Dropping it waits for both halves, and then frees the buffer.
pub struct HostStagedCopy {
    dst: Pitched<Address>,
    src: Pitched<Address>,
    extent: [usize; 3],
    /// The device that reads the source, and the device that writes the destination.
    devices: [&'static Device; 2],
    streams: Vec<CommandStream>,
    staging: Address,
    context: Arc<ContextState>,
}

fn packed<T>(start: T, [width, height, _]: [usize; 3]) -> Pitched<T> {
    Pitched { start, row_pitch: width, slice_pitch: width * height }
}

/// Returns `preferred` if it reaches the address, and otherwise another device of the context that does.
fn device_for(
    context: &ContextState,
    preferred: &'static Device,
    address: Address,
) -> Result<&'static Device> {
    let Some((MemoryKind::Device, owner)) = context.locate(address)? else { return Ok(preferred) };
    for &device in [&preferred].into_iter().chain(&context.devices) {
        // SAFETY: the driver has just named the owner.
        if unsafe { device.hardware.reaches_handle(owner) }? {
            return Ok(device);
        }
    }
    bail!(UR_RESULT_ERROR_INVALID_DEVICE, "no device of the context reaches the memory at {address}")
}

impl HostStagedCopy {
    /// Prepares the copy if the command is one that `device` cannot do alone.
    pub fn if_needed(
        context: &Arc<ContextState>,
        device: &'static Device,
        command: &Command<LevelZero>,
    ) -> Result<Option<Self>> {
        let (dst, src, extent) = match *command {
            _ if context.is_connected => return Ok(None),
            Command::Copy { dst, src, size } => {
                (packed(dst, [size, 1, 1]), packed(src, [size, 1, 1]), [size, 1, 1])
            }
            Command::CopyRect { dst, src, extent } => (dst, src, extent),
            _ => return Ok(None),
        };
        let (dst, src) = (dst.map(|place| place.address()), src.map(|place| place.address()));
        let devices = [device_for(context, device, src.start)?, device_for(context, device, dst.start)?];
        if devices.iter().all(|&needed| std::ptr::eq(needed, device)) {
            return Ok(None);
        }
        let staging = context.allocate(MemoryKind::Host, None, extent.iter().product())?;
        Ok(Some(Self { dst, src, extent, devices, streams: Vec::new(), staging, context: context.clone() }))
    }

    /// Submits both halves to run after an event, and returns the event of the second half.
    ///
    /// # Safety
    /// The source and the destination must live until the copy is done.
    pub unsafe fn submit(&mut self, mut after: Arc<DriverEvent>) -> Result<Arc<DriverEvent>> {
        let (extent, priority) = (self.extent, conv::priority(Priority::Normal));
        let staging = packed(self.staging, extent);
        for (device, (dst, src)) in self.devices.into_iter().zip([(staging, self.src), (self.dst, staging)]) {
            let stream = CommandStream::new(&self.context, device.hardware, device.engine, priority)?;
            let done = DriverEvent::new(&self.context, EventKind::Plain)?;
            let half =
                Command::CopyRect { dst: dst.map(Place::Address), src: src.map(Place::Address), extent };
            // SAFETY: the staging buffer outlives the stream, and the caller vouches for the other side.
            unsafe { self.streams.push_mut(stream).submit(&half, &[after], Some(done.clone())) }?;
            after = done;
        }
        Ok(after)
    }
}

impl Drop for HostStagedCopy {
    fn drop(&mut self) {
        // A stream waits for its work when it is dropped.
        self.streams.clear();
        // SAFETY: the buffer is ours, and only those streams used it.
        drop(unsafe { self.context.free(self.staging) });
    }
}
