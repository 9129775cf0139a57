//! Pointers, copies and images.

use mock_core::gpu::array::{Resource, Sampling};
use mock_core::gpu::copy::{Operand, Place};
use mock_core::gpu::ffi::{In, Out};
use mock_core::gpu::memory::{Allocation, Kind};
use mock_core::gpu::{Call, Error, Handle, Result};

use crate::GPU;
use crate::device::{has_images, version};

/// `hipMemcpyDefault`, with which the runtime finds the direction itself.
pub const ANY_DIRECTION: u32 = 4;
/// Mapped, for the user's NUMA policy, and coherent. Any of them makes host memory coherent, as no flag does.
const COHERENT: u32 = 2 | 1 << 29 | 1 << 30;

/// `hipMemRangeAttributeCoherencyMode`.
const COHERENCY_MODE: i32 = 100;

/// `HIP_MEMCPY3D`. Unlike CUDA's, it has no reserved fields.
#[repr(C)]
struct BoxCopy {
    from: Side,
    to: Side,
    extent: [usize; 3],
}

#[repr(C)]
struct Side {
    origin: [usize; 3],
    level: usize,
    memory_type: u32,
    host: usize,
    device: usize,
    array: Handle,
    pitch: usize,
    height: usize,
}

impl Side {
    /// With the mistakes of ROCm 6.0 and 6.1, where `VERSION` is one of those.
    fn operand(&self, call: &Call, is_destination: bool) -> Result<Operand> {
        let release = version() / 100_000;
        let place = match self.memory_type {
            1 if release == 601 && is_destination && call.find(self.host).is_some() => {
                Place::Device(self.device)
            }
            11 if release == 600 => {
                let shared = call.find(self.device).filter(|memory| memory.kind != Kind::Device);
                Place::Unified(self.device + shared.map_or(0, |memory| self.device - memory.base))
            }
            1 => Place::Host(self.host),
            2 => Place::Device(self.device),
            10 => Place::Array(self.array),
            11 => Place::Unified(self.device),
            _ => return Err(Error::INVALID_VALUE),
        };
        Ok(Operand { place, origin: self.origin, pitch: self.pitch, height: self.height })
    }
}

/// Managed memory counts as host memory, a truth value is one byte, and a size is cut to 32 bits.
fn describe(memory: Option<Allocation>, address: usize, attribute: i32, value: Out<u32>) {
    let fact = |read: fn(Allocation) -> usize| memory.map_or(0, read);
    match attribute {
        2 => value.offer(fact(|memory| {
            if matches!(memory.kind, Kind::Device | Kind::Internal | Kind::Mapped) { 2 } else { 1 }
        }) as u32),
        3 => value.cast().offer(memory.map_or(0, |_| address)),
        8 => value.cast().offer(memory.is_some_and(|memory| memory.kind == Kind::Managed)),
        9 => value.cast().offer(memory.map_or(-2, |memory| memory.device as i32)),
        11 => value.cast().offer(fact(|memory| memory.base)),
        12 => value.offer(fact(|memory| memory.size) as u32),
        _ => {}
    }
}

mock_core::exports! { |call|
    Makes hipHostMalloc(address: Out<usize>, size: usize, flags: u32) {
        if flags != 0 && flags & COHERENT == 0 {
            call.violation(Error::INVALID_VALUE, "with these flags the memory is not coherent");
        }
        address.set(call.allocate(Kind::Pinned, size)?)
    }
    Does hipDrvPointerGetAttributes(count: u32, attributes: In<i32>, values: In<Out<u32>>, address: usize) {
        Error::INVALID_VALUE.unless(count > 0 && address != 0)?;
        let pairs = attributes.slice(count as usize)?.iter().zip(values.slice(count as usize)?);
        pairs.for_each(|(&attribute, &value)| describe(call.find(address), address, attribute, value));
        Ok(())
    }
    Does hipMemRangeGetAttribute(value: Out<u32>, _size: usize, attribute: i32, address: usize, _count: usize) {
        Error::NOT_SUPPORTED.unless(attribute == COHERENCY_MODE)?;
        value.set(call.find(address).ok_or(Error::INVALID_VALUE)?.is_coarse_grained.into())
    }
    Does hipMemcpyAsync(to: usize, from: usize, size: usize, direction: u32, stream: Handle) {
        Error::NOT_SUPPORTED.unless(direction == ANY_DIRECTION)?;
        call.copy_linear(stream, Place::Unified(to), Place::Unified(from), size)
    }
    Does hipMemcpy2DAsync(
        to: usize, to_pitch: usize, from: usize, from_pitch: usize, width: usize, height: usize,
        direction: u32, stream: Handle,
    ) {
        Error::NOT_SUPPORTED.unless(direction == ANY_DIRECTION)?;
        Error::INVALID_VALUE.unless(width <= to_pitch.min(from_pitch))?;
        let operand = |address, pitch| Operand { pitch, ..Place::Unified(address).into() };
        call.copy(stream, operand(to, to_pitch), operand(from, from_pitch), [width, height, 1])
    }
    Does hipDrvMemcpy3DAsync(copy: In<BoxCopy>, stream: Handle) {
        call.refuse_hip_capture(stream)?;
        let BoxCopy { from, to, extent } = copy.get()?;
        call.copy(stream, to.operand(call, true)?, from.operand(call, false)?, *extent)
    }

    Makes hipTexObjectCreate(texture: Out<Handle>, resource: In<Resource>, sampling: In<Sampling>, view: usize) {
        Error::NOT_SUPPORTED.unless(has_images() && view == 0)?;
        texture.set(call.create_texture(resource.get()?, sampling.get()?)?)
    }
    Ends hipTexObjectDestroy(texture: Handle) { call.destroy_texture(texture) }
    Makes hipCreateSurfaceObject(surface: Out<Handle>, resource: In<Resource>) {
        Error::NOT_SUPPORTED.unless(has_images())?;
        surface.set(call.create_surface(resource.get()?)?)
    }
    Ends hipDestroySurfaceObject(surface: Handle) { call.destroy_surface(surface) }
}
