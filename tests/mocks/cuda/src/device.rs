//! Devices and contexts.

use mock_core::gpu::ffi::Out;
use mock_core::gpu::{Error, Handle, Result, Shape, array};

use crate::{GPU, LEDGER};

/// The compute capability, such as 90.
pub fn architecture() -> u32 {
    LEDGER.knobs.get("ARCH").unwrap_or(90)
}

fn attribute(shape: &Shape, device: usize, attribute: i32) -> Result<usize> {
    Ok(match attribute {
        1 => Shape::THREADS_PER_BLOCK as usize,
        2..=4 => shape.max_block[attribute as usize - 2] as usize,
        5..=7 => Shape::MAX_GRID[attribute as usize - 5] as usize,
        8 => shape.shared_per_block as usize,
        // Constant memory, and registers for a block and for a multiprocessor.
        9 | 12 | 82 => 65536,
        10 => shape.warp as usize,
        11 => Shape::MAX_PITCH,
        // The clocks of the cores and of the memory, in kilohertz, then the bus width and the cache.
        13 => 1_980_000,
        36 => 2_619_000,
        37 => 5120,
        38 => 50 << 20,
        14 | 30 => array::TEXTURE_ALIGNMENT,
        16 => shape.units as usize,
        21 | 55 => array::MAX_1D,
        22 | 56 | 70 => array::MAX_2D[0],
        23 | 57 | 71 => array::MAX_2D[1],
        24..=26 | 58..=60 => array::MAX_3D,
        // Layered, gathered, cube and mipmapped images.
        27 | 28 | 42 | 45 | 46 | 52 | 53 | 61 | 63 | 64 | 66 | 67 | 73 | 74 | 77 => 2 * array::MAX_3D,
        29 | 43 | 54 | 62 | 65 | 68 => array::MAX_LAYERS,
        33 => shape.first_bus + device,
        39 => Shape::THREADS_PER_UNIT as usize,
        51 => array::TEXTURE_PITCH_ALIGNMENT,
        69 => array::MAX_LINEAR,
        72 => (2 << 20) - array::TEXTURE_PITCH_ALIGNMENT,
        75 => architecture() as usize / 10,
        76 => architecture() as usize % 10,
        81 => shape.shared_per_unit as usize,
        97 => shape.shared_opt_in as usize,
        106 => shape.blocks_per_unit as usize,
        111 => shape.shared_reserved as usize,
        139 => 0x2330_10de,
        88 => shape.pageable_access.into(),
        120 => (architecture() >= 90).into(),
        // What it can do: overlap, map, correct errors, share addresses, manage, cooperate, register.
        15 | 19 | 31 | 32 | 40 | 41 | 78..=80 | 83 | 89..=91 | 95 | 99 | 102 | 113 => 1,
        _ if (1..=143).contains(&attribute) => 0,
        _ => return Err(Error::INVALID_VALUE),
    })
}

/// It works before `cuInit`, and when that has failed.
#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<u32>) -> i32 {
    Error::code(version.set(LEDGER.knobs.version().unwrap_or(12080)))
}

mock_core::exports! { |call|
    Does cuDeviceGetAttribute(value: Out<i32>, which: i32, device: i32) {
        value.set(attribute(call.shape, call.device(device)?, which)? as i32)
    }
    Does cuDeviceGetP2PAttribute(value: Out<i32>, which: i32, from: i32, to: i32) {
        Error::INVALID_DEVICE.unless(from != to)?;
        Error::INVALID_VALUE.unless((1..=4).contains(&which))?;
        value.set(call.can_access_peer(call.device(from)?, call.device(to)?).into())
    }
    Makes cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) {
        let device = call.device(device)?;
        context.set(call.retain_primary(device))
    }
    Ends cuDevicePrimaryCtxRelease_v2(device: i32) { call.release_primary(call.device(device)?) }
    Does cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) {
        flags.set(0).and(active.set(call.primary(call.device(device)?).is_some().into()))
    }
    Does cuCtxGetCurrent(context: Out<Handle>) { context.set(call.top_context()) }
    Does cuCtxSetCurrent(context: Handle) { call.set_context(context) }
    Does cuCtxPushCurrent_v2(context: Handle) { call.push_context(context) }
    Ends cuCtxPopCurrent_v2(context: Out<Handle>) { call.pop_context().map(|popped| context.offer(popped)) }
    Does cuCtxGetDevice(device: Out<i32>) { device.set(call.current()? as i32) }
    Does cuCtxEnablePeerAccess(peer: Handle, flags: u32) { call.enable_peer(call.context_device(peer)?, flags) }
    Does cuCtxDisablePeerAccess(peer: Handle) { call.disable_peer(call.context_device(peer)?) }
    Makes cuStreamCreate(stream: Out<Handle>, flags: u32) {
        let context = call.context()?;
        stream.set(call.create_stream(context, flags)?)
    }
    Does cuStreamGetCtx(stream: Handle, context: Out<Handle>) { context.set(call.stream_context(stream)?) }
}
