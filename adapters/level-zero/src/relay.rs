//! Copies through the host, for devices of one context that cannot reach each other's memory.

use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Command, MemoryKind, Order, Pitched, Place, QueueOptions};
use ferrule_kit::{Result, bail};

use crate::LevelZero;
use crate::context::Shared;
use crate::device::Device;
use crate::event::Event;
use crate::queue::Queue;

struct Staging(Address, Arc<Shared>);

impl Drop for Staging {
    fn drop(&mut self) {
        drop(self.1.free(self.0));
    }
}

/// The queue's device if that reaches the address, or else another of the context.
fn device_for(queue: &Queue, address: Address) -> Result<&'static Device> {
    let Some((MemoryKind::Device, owner)) = queue.context.locate(address)? else { return Ok(queue.device) };
    for &device in [&queue.device].into_iter().chain(&queue.context.devices) {
        if device.hardware.reaches(owner)? {
            return Ok(device);
        }
    }
    bail!(UR_RESULT_ERROR_INVALID_DEVICE, "no device of the context reaches the memory at {address}")
}

pub fn submit(queue: &Queue, command: &Command<LevelZero>, order: Order<LevelZero>) -> Result<Option<Event>> {
    let packed = |start, [width, height, _]: [usize; 3]| Pitched {
        start,
        row_pitch: width,
        slice_pitch: width * height,
    };
    let (dst, src, extent) = match *command {
        Command::Copy { dst, src, size } => {
            (packed(dst, [size, 1, 1]), packed(src, [size, 1, 1]), [size, 1, 1])
        }
        Command::CopyRect { dst, src, extent } => (dst, src, extent),
        _ => return queue.submit_here(command, order),
    };
    let devices = [device_for(queue, src.start.address())?, device_for(queue, dst.start.address())?];
    if devices.iter().all(|&device| std::ptr::eq(device, queue.device)) {
        return queue.submit_here(command, order);
    }

    let context = &queue.context;
    let staging =
        Staging(context.allocate(MemoryKind::Host, None, extent.iter().product())?, context.clone());
    let middle = packed(Place::Address(staging.0), extent);
    // The helpers go before the staging memory, and a queue that is dropped waits for its work.
    let mut helpers = Vec::new();
    let mut last = queue.submit_here(&Command::Marker, Order { wants_event: true, ..order })?;
    for (device, (dst, src)) in devices.into_iter().zip([(middle, src), (dst, middle)]) {
        let helper = helpers.push_mut(Queue::new(context, device, QueueOptions::default())?);
        let after = Order { after: &Vec::from_iter(&last), wants_event: true, blocking: false };
        last = helper.submit_here(&Command::CopyRect { dst, src, extent }, after)?;
    }
    let event = queue.submit_here(&Command::Marker, Order { after: &Vec::from_iter(&last), ..order })?;
    queue.hold((helpers, staging));
    Ok(event)
}
