//! Devices, of which one is current to each thread.

use mock_core::gpu::ffi::Out;
use mock_core::gpu::{Error, Handle, Result, Shape, array};

use crate::{GPU, LEDGER};

/// Of `hipDeviceProp_tR0600`, and of its `gcnArchName`.
const PROPERTIES_SIZE: usize = 1472;
const ARCHITECTURE_AT: usize = 1160;

/// The processor with its features.
pub fn architecture() -> String {
    LEDGER.knobs.get("ARCH").unwrap_or_else(|| "gfx90a:sramecc+:xnack-".into())
}

pub fn version() -> u32 {
    LEDGER.knobs.version().unwrap_or(60_342_134)
}

pub fn wavefront() -> u32 {
    if architecture().starts_with("gfx1") { 32 } else { 64 }
}

/// The MI300 and later have no texture units.
pub fn has_images() -> bool {
    !["gfx94", "gfx95"].iter().any(|family| architecture().starts_with(family))
}

fn attribute(shape: &Shape, device: usize, attribute: i32) -> Result<usize> {
    Ok(match attribute {
        // Error correction, overlap, mapping, managed memory, cooperation, host atomics, virtual memory.
        0 | 2..=4 | 8..=10 | 15 | 24 | 78 | 85 | 89 | 90 => 1,
        65 => shape.pageable_access.into(),
        // It is not integrated.
        6 | 16 | 18 | 61 | 68 | 69 => 0,
        // The clock, the cache, the bus width and the memory's clock.
        5 => 1_700_000,
        19 => 8 << 20,
        59 => 4096,
        60 => 1_600_000,
        23 => 9,
        26..=28 => shape.max_block[attribute as usize - 26] as usize,
        29..=31 => Shape::MAX_GRID[attribute as usize - 29] as usize,
        39 | 43 | 44 | 49..=51 => array::MAX_3D / 2,
        41 => array::MAX_LINEAR,
        56 => Shape::THREADS_PER_BLOCK as usize,
        57 => Shape::THREADS_PER_UNIT as usize,
        // The longest pitch, and constant memory.
        58 | 83 => Shape::MAX_PITCH,
        63 => shape.units as usize,
        67 => shape.first_bus + device,
        71 | 72 => 65536,
        74..=76 => shape.shared_per_block as usize,
        79 | 81 | 82 => 256,
        87 => shape.warp as usize,
        10014 => has_images().into(),
        _ => return Err(Error::INVALID_VALUE),
    })
}

/// It works when `hipInit` has failed, too.
#[unsafe(no_mangle)]
extern "C" fn hipDriverGetVersion(number: Out<u32>) -> i32 {
    Error::code(number.set(version()))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetLastError() -> i32 {
    Error::take_last()
}

mock_core::exports! { |call|
    Does hipDeviceGetAttribute(value: Out<i32>, which: i32, device: i32) {
        value.set(attribute(call.shape, call.device(device)?, which)? as i32)
    }
    Does hipGetDevicePropertiesR0600(properties: Out<[u8; PROPERTIES_SIZE]>, device: i32) {
        call.device(device)?;
        properties.set([0; PROPERTIES_SIZE])?;
        properties.cast::<u8>().at(ARCHITECTURE_AT).set_text(256, &architecture()).map(drop)
    }
    Does hipDeviceGetP2PAttribute(value: Out<i32>, which: i32, from: i32, to: i32) {
        Error::INVALID_DEVICE.unless(from != to)?;
        Error::INVALID_VALUE.unless((0..=3).contains(&which))?;
        value.set(call.can_access_peer(call.device(from)?, call.device(to)?).into())
    }
    Does hipGetDevice(device: Out<i32>) { device.set(call.selected_device() as i32) }
    Does hipSetDevice(device: i32) { call.device(device).map(|device| call.set_device(device)) }
    Does hipStreamGetDevice(stream: Handle, device: Out<i32>) {
        device.set(call.stream_device(stream)? as i32)
    }
    Does hipDeviceEnablePeerAccess(peer: i32, flags: u32) {
        Error::INVALID_DEVICE.unless(call.can_access_peer(call.selected_device(), call.device(peer)?))?;
        call.enable_peer(call.device(peer)?, flags)
    }
    Does hipDeviceDisablePeerAccess(peer: i32) {
        Error::INVALID_DEVICE.unless(call.can_access_peer(call.selected_device(), call.device(peer)?))?;
        call.disable_peer(call.device(peer)?)
    }
}
