//! Green contexts, with the silent rounding of an H200.

use std::ops::Range;
use std::sync::Mutex;

use mock_core::gpu::ffi::{In, Out};
use mock_core::gpu::{Error, Handle, Result};

use crate::GPU;

const MULTIPROCESSORS: i32 = 1;
const IGNORE_COSCHEDULING: u32 = 1;
const DEFAULT_STREAM: u32 = 1;
const NON_BLOCKING: u32 = 1;

/// A descriptor is an index into this, from 1. The driver has no call that destroys one.
static DESCRIPTORS: Mutex<Vec<(usize, Range<u32>)>> = Mutex::new(Vec::new());

/// `CUdevResource`. The three fields after its type lie in the part that is the driver's own.
#[repr(C)]
struct Resource {
    kind: i32,
    device: u32,
    first: u32,
    is_split: u32,
    padding: [u32; 20],
    units: u32,
    oversize: [u32; 11],
}

impl Resource {
    fn new(device: usize, units: Range<u32>, is_split: bool) -> Self {
        Self {
            kind: if units.is_empty() { 0 } else { MULTIPROCESSORS },
            device: device as u32,
            first: units.start,
            is_split: is_split.into(),
            padding: [0; 20],
            units: units.len() as u32,
            oversize: [0; 11],
        }
    }

    fn units(&self) -> Result<Range<u32>> {
        Error::INVALID_RESOURCE_TYPE.unless(self.kind == MULTIPROCESSORS)?;
        Ok(self.first..self.first + self.units)
    }
}

fn split(
    groups: Out<Resource>,
    count: Out<u32>,
    input: &Resource,
    rest: Out<Resource>,
    flags: u32,
    least: u32,
) -> Result {
    let (device, units) = (input.device as usize, input.units()?);
    Error::INVALID_VALUE.unless(flags < 4)?;
    Error::INVALID_RESOURCE_CONFIGURATION.unless(input.is_split == 0 && least <= input.units)?;
    let size =
        least.max(1).next_multiple_of(if flags & IGNORE_COSCHEDULING == 0 { 8 } else { 2 }).min(input.units);
    let possible = input.units / size;
    if groups.is_null() {
        return count.set(possible);
    }
    let made = possible.min(count.get()?);
    for index in 0..made {
        let first = units.start + index * size;
        groups.set_at(index as usize, Resource::new(device, first..first + size, true))?;
    }
    rest.offer(Resource::new(device, units.start + made * size..units.end, true));
    count.set(made)
}

/// Real resources need not be neighbours. Here they must, as a share is one range.
fn describe(resources: &[Resource]) -> Result<usize> {
    let first = resources.first().ok_or(Error::INVALID_VALUE)?;
    let mut units = first.units()?;
    for next in &resources[1..] {
        Error::INVALID_RESOURCE_CONFIGURATION
            .unless(next.device == first.device && next.first == units.end)?;
        units.end = next.units()?.end;
    }
    let mut descriptors = DESCRIPTORS.lock().or(Err(Error::UNKNOWN))?;
    descriptors.push((first.device as usize, units));
    Ok(descriptors.len())
}

mock_core::exports! { |call|
    Does cuDeviceGetDevResource(device: i32, resource: Out<Resource>, kind: i32) {
        Error::INVALID_RESOURCE_TYPE.unless(kind == MULTIPROCESSORS)?;
        resource.set(Resource::new(call.device(device)?, 0..call.shape.units, false))
    }
    Does cuGreenCtxGetDevResource(green: Handle, resource: Out<Resource>, kind: i32) {
        Error::INVALID_RESOURCE_TYPE.unless(kind == MULTIPROCESSORS)?;
        resource.set(Resource::new(call.context_device(green)?, call.context_units(green)?, false))
    }
    Does cuDevSmResourceSplitByCount(
        groups: Out<Resource>, count: Out<u32>, input: In<Resource>, rest: Out<Resource>, flags: u32, least: u32,
    ) {
        split(groups, count, input.get()?, rest, flags, least)
    }
    Makes cuDevResourceGenerateDesc(descriptor: Out<usize>, resources: In<Resource>, count: u32) {
        descriptor.set(describe(resources.slice(count as usize)?)?)
    }
    Makes cuGreenCtxCreate(green: Out<Handle>, descriptor: usize, device: i32, flags: u32) {
        let described = DESCRIPTORS.lock().or(Err(Error::UNKNOWN))?.get(descriptor.wrapping_sub(1)).cloned();
        let (owner, units) = described.ok_or(Error::INVALID_VALUE)?;
        Error::INVALID_VALUE.unless(flags == DEFAULT_STREAM && owner == call.device(device)?)?;
        green.set(call.create_green(owner, units)?)
    }
    Ends cuGreenCtxDestroy(green: Handle) { call.destroy_green(green) }
    Does cuCtxFromGreenCtx(context: Out<Handle>, green: Handle) {
        call.context_device(green).and_then(|_| context.set(green))
    }
    Makes cuGreenCtxStreamCreate(stream: Out<Handle>, green: Handle, flags: u32, _priority: i32) {
        Error::INVALID_VALUE.unless(flags == NON_BLOCKING)?;
        stream.set(call.create_stream(green, flags)?)
    }
}
