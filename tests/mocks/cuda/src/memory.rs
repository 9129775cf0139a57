//! Pointers, copies and images.

use mock_core::gpu::array::{Descriptor, Resource, Sampling};
use mock_core::gpu::copy::{Fill, Operand, Place};
use mock_core::gpu::ffi::{In, Out};
use mock_core::gpu::memory::{Allocation, Kind};
use mock_core::gpu::{Call, Error, Handle, Result};

use crate::GPU;

/// `CUDA_MEMCPY3D`.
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
    reserved: usize,
    pitch: usize,
    height: usize,
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
struct FillNode {
    address: usize,
    pitch: usize,
    value: u32,
    element: u32,
    width: usize,
    height: usize,
}

impl Side {
    fn operand(&self) -> Result<Operand> {
        Error::INVALID_VALUE.unless(self.level == 0 && self.reserved == 0)?;
        let place = match self.memory_type {
            1 => Place::Host(self.host),
            2 => Place::Device(self.device),
            3 => Place::Array(self.array),
            4 => Place::Unified(self.device),
            _ => return Err(Error::INVALID_VALUE),
        };
        Ok(Operand { place, origin: self.origin, pitch: self.pitch, height: self.height })
    }
}

/// An unknown pointer has zero for everything but its device, which is -2.
fn describe(call: &Call, address: usize, attribute: i32, value: Out<usize>) -> Result {
    let memory = call.find(address);
    let fact = |read: &dyn Fn(Allocation) -> usize| memory.map_or(0, read);
    let small = value.cast::<i32>();
    match attribute {
        1 => value.set(fact(&|memory| call.primary(memory.device).unwrap_or_default().0)),
        2 => small.set(fact(&|memory| if memory.kind.is_host() { 1 } else { 2 }) as i32),
        3 => value.set(fact(&|_| address)),
        7 => value.set(fact(&|memory| memory.id.0)),
        8 => small.set(fact(&|memory| (memory.kind == Kind::Managed).into()) as i32),
        9 => small.set(memory.map_or(-2, |memory| memory.device as i32)),
        11 => value.set(fact(&|memory| memory.base)),
        12 => value.set(fact(&|memory| memory.size)),
        _ => Err(Error::INVALID_VALUE),
    }
}

mock_core::exports! { |call|
    Makes cuMemHostAlloc(address: Out<usize>, size: usize, flags: u32) {
        Error::INVALID_VALUE.unless(flags < 8)?;
        address.set(call.allocate(Kind::Pinned, size)?)
    }
    Does cuPointerGetAttribute(value: Out<usize>, attribute: i32, address: usize) {
        call.find(address).ok_or(Error::INVALID_VALUE)?;
        describe(call, address, attribute, value)
    }
    Does cuPointerGetAttributes(count: u32, attributes: In<i32>, values: In<Out<usize>>, address: usize) {
        let mut pairs = attributes.slice(count as usize)?.iter().zip(values.slice(count as usize)?);
        pairs.try_for_each(|(&attribute, &value)| describe(call, address, attribute, value))
    }
    Does cuMemcpyAsync(to: usize, from: usize, size: usize, stream: Handle) {
        call.copy_linear(stream, Place::Unified(to), Place::Unified(from), size)
    }
    Does cuMemcpyHtoDAsync_v2(to: usize, from: usize, size: usize, stream: Handle) {
        call.copy_linear(stream, Place::Device(to), Place::Host(from), size)
    }
    Does cuMemcpyDtoHAsync_v2(to: usize, from: usize, size: usize, stream: Handle) {
        call.copy_linear(stream, Place::Host(to), Place::Device(from), size)
    }
    Does cuMemcpy3DAsync_v2(copy: In<BoxCopy>, stream: Handle) {
        let BoxCopy { from, to, extent } = copy.get()?;
        call.copy(stream, to.operand()?, from.operand()?, *extent)
    }
    Makes cuGraphAddMemcpyNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, copy: In<BoxCopy>, context: Handle) {
        Error::INVALID_CONTEXT.unless(context == call.context()?)?;
        let BoxCopy { from, to, extent } = copy.get()?;
        node.set(call.add_copy(graph, after.slice(count)?, to.operand()?, from.operand()?, *extent)?)
    }
    Makes cuGraphAddMemsetNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, fill: In<FillNode>, context: Handle) {
        Error::INVALID_CONTEXT.unless(context == call.context()?)?;
        let &FillNode { address, value, element, width, height, .. } = fill.get()?;
        Error::NOT_SUPPORTED.unless(height == 1)?;
        node.set(call.add_fill(graph, after.slice(count)?, Fill { address, value, element: element as usize, count: width })?)
    }

    Makes cuMipmappedArrayCreate(mipmap: Out<Handle>, descriptor: In<Descriptor>, levels: u32) {
        mipmap.set(call.create_mipmap(*descriptor.get()?, levels)?)
    }
    Does cuMipmappedArrayGetLevel(array: Out<Handle>, mipmap: Handle, level: u32) {
        array.set(call.mipmap_level(mipmap, level)?)
    }
    Ends cuMipmappedArrayDestroy(mipmap: Handle) { call.destroy_mipmap(mipmap) }
    Does cuTexObjectCreate(texture: Out<Handle>, resource: In<Resource>, sampling: In<Sampling>, view: usize) {
        Error::NOT_SUPPORTED.unless(view == 0)?;
        texture.set(call.create_texture(resource.get()?, sampling.get()?)?)
    }
    Ends cuTexObjectDestroy(texture: Handle) { call.destroy_texture(texture) }
    Does cuSurfObjectCreate(surface: Out<Handle>, resource: In<Resource>) {
        surface.set(call.create_surface(resource.get()?)?)
    }
    Ends cuSurfObjectDestroy(surface: Handle) { call.destroy_surface(surface) }
}
