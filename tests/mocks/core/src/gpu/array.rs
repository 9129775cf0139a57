//! Arrays, mipmaps, and the texture and surface objects that view them.

use super::handles::Table;
use super::memory::Kind;
use super::texel::{FILTER_LINEAR, READ_AS_INTEGER, View};
pub use super::texel::{Format, Sampling};
use super::{Call, Error, Handle, Result, Vendor};
use crate::Ledger;

pub const MAX_1D: usize = 131_072;
pub const MAX_2D: [usize; 2] = [131_072, 65_536];
pub const MAX_3D: usize = 16_384;
pub const MAX_LAYERS: usize = 2048;
pub const MAX_LINEAR: usize = 1 << 28;
pub const TEXTURE_ALIGNMENT: usize = 512;
pub const TEXTURE_PITCH_ALIGNMENT: usize = 32;

const LAYERED: u32 = 1;
const SURFACE: u32 = 2;
const CUBEMAP: u32 = 4;
const GATHER: u32 = 8;

/// `CUDA_ARRAY3D_DESCRIPTOR` and `HIP_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor {
    pub size: [usize; 3],
    pub format: Format,
    pub flags: u32,
}

/// `CUDA_RESOURCE_DESC` and `HIP_RESOURCE_DESC`, with its union read as the largest member.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Resource {
    kind: u32,
    /// An array, a mipmap or an address.
    source: usize,
    format: Format,
    /// In bytes for linear memory.
    width: usize,
    height: usize,
    pitch: usize,
}

type Object = (Resource, Sampling);

struct Array {
    descriptor: Descriptor,
    address: usize,
    is_level: bool,
}

pub(super) struct Images {
    arrays: Table<Array>,
    mipmaps: Table<Vec<Handle>>,
    textures: Table<Object>,
    surfaces: Table<Object>,
}

impl Images {
    pub fn new(ledger: &'static Ledger) -> Self {
        Self {
            arrays: Table::new("array", ledger),
            mipmaps: Table::new("mipmap", ledger),
            textures: Table::new("texture", ledger),
            surfaces: Table::new("surface", ledger),
        }
    }
}

impl Format {
    fn element(self) -> Result<usize> {
        let channel = match self.kind {
            0x01 | 0x08 | 0xc0..=0xc2 | 0xc6..=0xc8 => 1,
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => 2,
            0x03 | 0x0a | 0x20 => 4,
            _ => return Err(Error::INVALID_VALUE),
        };
        // The normalised formats name their channel count themselves.
        let agrees = self.kind < 0xc0 || self.channels == 1 << ((self.kind - 0xc0) % 3);
        Error::INVALID_VALUE.unless(agrees && [1, 2, 4].contains(&self.channels))?;
        Ok(channel * self.channels as usize)
    }
}

impl Descriptor {
    fn is_valid(&self) -> bool {
        let [width, height, depth] = self.size;
        let fits = match (self.flags & (LAYERED | CUBEMAP), height, depth) {
            (0, 0, 0) => width <= MAX_1D,
            (0, _, 0) => width <= MAX_2D[0] && height <= MAX_2D[1],
            (0, 1.., _) => width.max(height).max(depth) <= MAX_3D,
            (LAYERED, _, 1..=MAX_LAYERS) => width.max(height) <= 2 * MAX_3D,
            (CUBEMAP, _, 6) => width == height,
            (3.., _, 6..=MAX_LAYERS) if self.flags & LAYERED != 0 => width == height && depth % 6 == 0,
            _ => false,
        };
        fits && width > 0 && self.flags <= LAYERED | SURFACE | CUBEMAP | GATHER
    }

    fn level(mut self, level: u32) -> Self {
        let shrinking = if self.flags & (LAYERED | CUBEMAP) == 0 { 3 } else { 2 };
        for length in self.size.iter_mut().take(shrinking).filter(|length| **length > 0) {
            *length = (*length >> level).max(1);
        }
        self
    }
}

impl Call {
    pub fn create_array(&mut self, descriptor: Descriptor) -> Result<Handle> {
        let cuda_only = descriptor.flags & CUBEMAP != 0 || descriptor.format.kind >= 0xc0;
        Error::INVALID_VALUE.unless(!cuda_only || self.shape.vendor == Vendor::Nvidia)?;
        Error::INVALID_VALUE.unless(descriptor.is_valid())?;
        let elements =
            descriptor.size.iter().fold(1, |product: usize, length| product.saturating_mul(*length.max(&1)));
        let address = self.allocate(Kind::Internal, elements.saturating_mul(descriptor.format.element()?))?;
        Ok(self.images.arrays.insert(Array { descriptor, address, is_level: false }))
    }

    pub fn destroy_array(&mut self, array: Handle) -> Result {
        if self.images.arrays.get(array)?.is_level {
            return Err(self.violation(Error::INVALID_VALUE, "the array belongs to a mipmap"));
        }
        self.drop_array(array)
    }

    fn drop_array(&mut self, array: Handle) -> Result {
        let address = self.images.arrays.remove(array)?.address;
        self.free(address, &[Kind::Internal])
    }

    fn array_descriptor(&self, array: Handle) -> Result<Descriptor> {
        Ok(self.images.arrays.get(array)?.descriptor)
    }

    /// The address, the size of an element, and the elements along each axis.
    pub(super) fn array_storage(&self, array: Handle) -> Result<(usize, usize, [usize; 3])> {
        let Array { descriptor, address, .. } = self.images.arrays.get(array)?;
        Ok((*address, descriptor.format.element()?, descriptor.size.map(|length| length.max(1))))
    }

    pub fn create_mipmap(&mut self, descriptor: Descriptor, count: u32) -> Result<Handle> {
        Error::INVALID_VALUE.unless(descriptor.is_valid())?;
        let most = 1 + descriptor.size.iter().max().map_or(0, |longest| longest.ilog2());
        let mut levels = Vec::new();
        for level in 0..count.clamp(1, most) {
            let made = self.create_array(descriptor.level(level));
            let array = made.inspect_err(|_| levels.iter().for_each(|&array| _ = self.drop_array(array)))?;
            self.images.arrays.get_mut(array)?.is_level = true;
            levels.push(array);
        }
        Ok(self.images.mipmaps.insert(levels))
    }

    pub fn mipmap_level(&self, mipmap: Handle, level: u32) -> Result<Handle> {
        self.images.mipmaps.get(mipmap)?.get(level as usize).copied().ok_or(Error::INVALID_VALUE)
    }

    pub fn destroy_mipmap(&mut self, mipmap: Handle) -> Result {
        let levels = self.images.mipmaps.remove(mipmap)?;
        let results: Vec<Result> = levels.into_iter().map(|array| self.drop_array(array)).collect();
        results.into_iter().collect()
    }

    pub fn create_texture(&mut self, resource: &Resource, sampling: &Sampling) -> Result<Handle> {
        let device = self.current()?;
        let &Resource { kind, source, format, width, height, pitch } = resource;
        let memory = |size| {
            Error::INVALID_VALUE.unless(source.is_multiple_of(TEXTURE_ALIGNMENT))?;
            self.locate(device, source, size, false)?.map(|_| format).ok_or(Error::INVALID_VALUE)
        };
        let format = match kind {
            0 => self.array_descriptor(Handle(source))?.format,
            1 => self.array_descriptor(self.mipmap_level(Handle(source), 0)?)?.format,
            2 if (1..=MAX_LINEAR).contains(&(width / format.element()?)) => memory(width)?,
            3 if (1..=MAX_2D[0]).contains(&width) && (1..=MAX_2D[1]).contains(&height) => {
                let row = width * format.element()?;
                Error::INVALID_VALUE.unless(pitch >= row && pitch.is_multiple_of(TEXTURE_PITCH_ALIGNMENT))?;
                memory(pitch.saturating_mul(height - 1).saturating_add(row))?
            }
            _ => return Err(Error::INVALID_VALUE),
        };
        // Only what is read as floats can be filtered, and 32-bit integers never are.
        let whole_numbers = [0x03, 0x0a].contains(&format.kind)
            || (format.kind < 0x10 && sampling.flags & READ_AS_INTEGER != 0);
        Error::INVALID_VALUE
            .unless(sampling.filter == 0 || (sampling.filter == FILTER_LINEAR && !whole_numbers))?;
        Error::INVALID_VALUE.unless(sampling.address_modes.iter().all(|&mode| mode <= 3))?;
        let mut sampling = *sampling;
        if self.shape.vendor == Vendor::Amd {
            // ROCm reads only the first axis's mode.
            sampling.address_modes = [sampling.address_modes[0]; 3];
        }
        Ok(self.images.textures.insert((*resource, sampling)))
    }

    pub fn destroy_texture(&mut self, texture: Handle) -> Result {
        self.images.textures.remove(texture).map(drop)
    }

    pub fn create_surface(&mut self, resource: &Resource) -> Result<Handle> {
        self.current()?;
        Error::INVALID_VALUE.unless(resource.kind == 0)?;
        self.array_descriptor(Handle(resource.source))?;
        Ok(self.images.surfaces.insert((*resource, Sampling::default())))
    }

    pub fn destroy_surface(&mut self, surface: Handle) -> Result {
        self.images.surfaces.remove(surface).map(drop)
    }

    /// What a kernel sees through a handle, if it is a texture's or a surface's. A mipmap shows its first level.
    pub(super) fn view(&self, handle: Handle) -> Result<Option<View>> {
        let is_surface = self.images.surfaces.contains(handle);
        let objects = if is_surface { &self.images.surfaces } else { &self.images.textures };
        if !objects.contains(handle) {
            return Ok(None);
        }
        let &(Resource { kind, source, format, width, height, pitch }, sampling) = objects.get(handle)?;
        let (address, format, size, pitch) = match kind {
            0 | 1 => {
                let array = if kind == 0 { Handle(source) } else { self.mipmap_level(Handle(source), 0)? };
                let (address, element, [width, height, _]) = self.array_storage(array)?;
                (address, self.array_descriptor(array)?.format, [width, height], width * element)
            }
            2 => (source, format, [width / format.element()?, 1], 0),
            _ => (source, format, [width, height], pitch),
        };
        Ok(Some(View { address, format, element: format.element()?, size, pitch, sampling, is_surface }))
    }
}
