//! Images and samplers.
//!
//! A kernel takes a bound image as a surface and samples it in software, as the sampler's bits say. A bindless
//! handle is a surface or, with a sampler, a texture.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self as kit, ImageDesc, ImageFormat, ImagePlace, Native, Pitched, SamplerDesc};
use ferrule_kit::{Error, Result, bail, ensure};

use crate::api::{
    ARRAY_CUBE_MAP, ARRAY_GATHER, ARRAY_LAYERED, ARRAY_SURFACE, ArrayDesc, BoxCopy, BoxSide, FORMAT_FLOAT,
    FORMAT_HALF, FORMAT_I8, FORMAT_I16, FORMAT_I32, FORMAT_U8, FORMAT_U16, FORMAT_U32, RESOURCE_ARRAY,
    RawArray, ResourceDesc, code, output,
};
use crate::copy;
use crate::gpu::Gpu;
use crate::tracked_stream::StreamGuard;
use crate::vendor::{Attribute, Engine, Vendor};

pub struct Image {
    gpu: &'static Gpu,
    pub desc: ImageDesc,
    /// An array or, with several levels, a mipmap.
    pub memory: RawArray,
    owned: bool,
    /// What a kernel takes for a bound image, and zero for a bindless one.
    pub surface: u64,
}

/// The driver's format and number of channels.
pub fn driver_format(format: ImageFormat, bindless: bool) -> Result<(u32, u32)> {
    let element = match format.channel {
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 | UR_IMAGE_CHANNEL_TYPE_UNORM_INT8 => Some(FORMAT_U8),
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16 | UR_IMAGE_CHANNEL_TYPE_UNORM_INT16 => Some(FORMAT_U16),
        UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 => Some(FORMAT_U32),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8 | UR_IMAGE_CHANNEL_TYPE_SNORM_INT8 => Some(FORMAT_I8),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT16 | UR_IMAGE_CHANNEL_TYPE_SNORM_INT16 => Some(FORMAT_I16),
        UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32 => Some(FORMAT_I32),
        UR_IMAGE_CHANNEL_TYPE_HALF_FLOAT => Some(FORMAT_HALF),
        UR_IMAGE_CHANNEL_TYPE_FLOAT => Some(FORMAT_FLOAT),
        _ => None,
    };
    let is_readable = match format.order {
        // The compiler loads a bound image's pixel as four 32-bit words, and converts nothing.
        UR_IMAGE_CHANNEL_ORDER_RGBA => bindless || format.pixel_bytes() == 16,
        UR_IMAGE_CHANNEL_ORDER_R | UR_IMAGE_CHANNEL_ORDER_RG => bindless,
        _ => false,
    };
    match element {
        Some(element) if is_readable => Ok((element, format.channels() as u32)),
        _ => bail!(
            UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
            "kernels cannot read {:?} with {:?}; bound images take RGBA with 32-bit channels, and bindless ones \
             R, RG or RGBA",
            format.order,
            format.channel
        ),
    }
}

pub fn array_desc(gpu: &Gpu, desc: &ImageDesc) -> Result<ArrayDesc> {
    use Attribute::{
        Image1dWidth, Image2dHeight, Image2dWidth, Image3dDepth, Image3dHeight, Image3dWidth, ImageLayers,
    };
    let [width, height, depth] = desc.extent;
    let (extent, flags, limits): (_, _, &[_]) = match desc.kind {
        UR_MEM_TYPE_IMAGE1D => ([width, 0, 0], ARRAY_SURFACE, &[Image1dWidth]),
        UR_MEM_TYPE_IMAGE1D_ARRAY => {
            ([width, 0, height], ARRAY_SURFACE | ARRAY_LAYERED, &[Image1dWidth, ImageLayers])
        }
        UR_MEM_TYPE_IMAGE2D => ([width, height, 0], ARRAY_SURFACE, &[Image2dWidth, Image2dHeight]),
        UR_MEM_TYPE_IMAGE2D_ARRAY => {
            (desc.extent, ARRAY_SURFACE | ARRAY_LAYERED, &[Image2dWidth, Image2dHeight, ImageLayers])
        }
        UR_MEM_TYPE_IMAGE_CUBEMAP_EXP => {
            (desc.extent, ARRAY_SURFACE | ARRAY_CUBE_MAP, &[Image2dWidth, Image2dHeight])
        }
        UR_MEM_TYPE_IMAGE_GATHER_EXP => ([width, height, 0], ARRAY_GATHER, &[Image2dWidth, Image2dHeight]),
        _ => ([width, height, depth], ARRAY_SURFACE, &[Image3dWidth, Image3dHeight, Image3dDepth]),
    };
    let (format, channels) = driver_format(desc.format, desc.bindless)?;
    for (&size, &limit) in desc.extent.iter().zip(limits) {
        let most = gpu.attribute(limit)?;
        ensure!(
            size <= most,
            UR_RESULT_ERROR_INVALID_IMAGE_SIZE,
            "{size} is past the device's {limit:?} of {most}"
        );
    }
    Ok(ArrayDesc { extent, format, channels, flags })
}

impl Image {
    pub fn new(gpu: &'static Gpu, desc: &ImageDesc) -> Result<Self> {
        let (array, api) = (array_desc(gpu, desc)?, gpu.enter()?);
        // SAFETY: each call writes one handle.
        let memory = output(|memory| unsafe {
            match desc.mip_levels {
                1 => api.array_create(memory, &array),
                levels => api.mipmap_create(memory, &array, levels),
            }
        });
        let memory = memory.map_err(|failure| match failure.code {
            code::INVALID_VALUE => Error::from(failure).with_code(UR_RESULT_ERROR_INVALID_IMAGE_SIZE),
            _ => failure.into(),
        })?;
        // SAFETY: it was made just now, for this description.
        unsafe { Self::import(gpu, Native { handle: memory.0, owned: true }, desc) }
    }

    /// # Safety
    /// The [`Native`] must be a valid array or mipmap that fits the description.
    pub unsafe fn import(gpu: &'static Gpu, array: Native, desc: &ImageDesc) -> Result<Self> {
        let mut image =
            Self { gpu, desc: *desc, memory: RawArray(array.handle), owned: array.owned, surface: 0 };
        driver_format(desc.format, desc.bindless)?;
        if !desc.bindless {
            image.surface = image.create_surface()?;
        }
        Ok(image)
    }

    /// The array of one level.
    fn array(&self, level: u32) -> Result<RawArray> {
        if self.desc.mip_levels == 1 {
            return Ok(self.memory);
        }
        // SAFETY: the mipmap is alive, and the call writes one handle, which the mipmap owns.
        Ok(output(|array| unsafe { self.gpu.api.mipmap_level(array, self.memory, level) })?)
    }

    pub fn create_surface(&self) -> Result<u64> {
        let api = self.gpu.enter()?;
        let resource =
            ResourceDesc { kind: RESOURCE_ARRAY, memory: self.array(0)?.0, ..ResourceDesc::default() };
        // SAFETY: the array is alive, and the call writes one handle.
        Ok(output(|surface| unsafe { api.surface_create(surface, &resource) })?)
    }

    fn side(&self, [x, y, z]: [usize; 3]) -> Result<BoxSide> {
        let x = x * self.desc.format.pixel_bytes();
        let origin = if self.desc.kind == UR_MEM_TYPE_IMAGE1D_ARRAY { [x, 0, y] } else { [x, y, z] };
        let memory_type = self.gpu.api.dialect().memory_array();
        Ok(BoxSide { origin, memory_type, array: self.array(0)?, ..BoxSide::default() })
    }
}

impl kit::Object for Image {
    fn native(&self) -> Result<usize> {
        Ok(self.memory.0)
    }
}

impl kit::Image for Image {
    fn mip_level(&self, level: u32) -> Result<Self> {
        self.gpu.enter()?;
        let extent = self.desc.extent.map(|size| size.checked_shr(level).unwrap_or(0).max(1));
        let desc = ImageDesc { extent, mip_levels: 1, ..self.desc };
        // SAFETY: the kit keeps a mipmap for as long as its levels.
        unsafe { Self::import(self.gpu, Native { handle: self.array(level)?.0, owned: false }, &desc) }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        if self.surface != 0 {
            // SAFETY: the surface is ours, and no work uses it.
            self.gpu.release(|api| unsafe { api.surface_destroy(self.surface) });
        }
        if self.owned {
            // SAFETY: the memory is ours, and no work uses it.
            self.gpu.release(|api| unsafe {
                if self.desc.mip_levels == 1 {
                    api.array_destroy(self.memory)
                } else {
                    api.mipmap_destroy(self.memory)
                }
            });
        }
    }
}

/// # Safety
/// Linear memory must be valid until the copy is complete.
pub unsafe fn copy<V: Vendor>(
    gpu: &'static Gpu,
    dst: &ImagePlace<Engine<V>>,
    src: &ImagePlace<Engine<V>>,
    [width, height, depth]: [usize; 3],
    stream: &StreamGuard,
) -> Result {
    let mut images = [dst, src].into_iter().filter_map(|place| match place {
        ImagePlace::Image { image, .. } => Some(&image.desc),
        ImagePlace::Linear(_) => None,
    });
    let row_bytes = width * images.clone().next().map_or(1, |desc| desc.format.pixel_bytes());
    // The driver counts a one-dimensional array's layers as slices, where the other side has rows.
    let rows_at_once = if images.any(|desc| desc.kind == UR_MEM_TYPE_IMAGE1D_ARRAY) { 1 } else { height };
    let extent = [row_bytes, rows_at_once, depth];

    for row in (0..height).step_by(rows_at_once) {
        let side = |place: &ImagePlace<Engine<V>>, is_source| match *place {
            ImagePlace::Image { image, origin: [x, y, z] } => image.side([x, y + row, z]),
            ImagePlace::Linear(memory) => {
                let memory = Pitched { start: memory.start + row * memory.row_pitch, ..memory };
                if is_source {
                    copy::source_side(memory, extent, stream)
                } else {
                    Ok(copy::side(gpu, memory, extent)?.0)
                }
            }
        };
        let copy = BoxCopy { src: side(src, true)?, dst: side(dst, false)?, extent };
        // SAFETY: the kit keeps the images, and its caller the memory, until the copy is complete.
        unsafe { gpu.api.copy_box(&copy, *stream.handle()) }?;
    }
    Ok(())
}

pub struct Sampler {
    /// What a kernel takes: normalized coordinates, the linear filter, then the addressing mode.
    pub bits: u64,
}

impl Sampler {
    pub fn new(desc: &SamplerDesc) -> Self {
        // The compiler's repeating modes scale coordinates by themselves, and would do so twice with the bit.
        let addressing = desc.addressing[0];
        let repeats = matches!(
            addressing,
            UR_SAMPLER_ADDRESSING_MODE_REPEAT | UR_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT
        );
        Self {
            bits: u64::from(desc.normalized && !repeats)
                | (desc.filter as u64) << 1
                | (addressing as u64) << 2,
        }
    }
}

impl kit::Object for Sampler {}
