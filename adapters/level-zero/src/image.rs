//! Images and samplers.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self, Access, ImageDesc, ImagePlace, Native, Object, SamplerDesc};
use ferrule_kit::{Error, Result, ensure, error};
use level_zero_sys::*;

use crate::device::Device;
use crate::driver::{Owned, call, ze};
use crate::list::{CommandList, EventArgs};
use crate::{LevelZero, conv};

pub struct Image {
    pub image: Owned<ze_image_handle_t>,
    kind: ur_mem_type_t,
}

/// Describes an image to the driver, or refuses one that the device cannot have.
pub fn describe(device: &Device, desc: &ImageDesc) -> Result<ze_image_desc_t> {
    if desc.mip_levels > 1 {
        return Err(Error::unsupported("mipmaps"));
    }
    let max = &device.hardware.images;
    let (type_, limits, layers) = match desc.kind {
        UR_MEM_TYPE_IMAGE1D => (ZE_IMAGE_TYPE_1D, [max.maxImageDims1D, 1, 1], 0),
        UR_MEM_TYPE_IMAGE1D_ARRAY => {
            (ZE_IMAGE_TYPE_1DARRAY, [max.maxImageDims1D, max.maxImageArraySlices, 1], desc.extent[1])
        }
        UR_MEM_TYPE_IMAGE2D => (ZE_IMAGE_TYPE_2D, [max.maxImageDims2D, max.maxImageDims2D, 1], 0),
        UR_MEM_TYPE_IMAGE2D_ARRAY => (
            ZE_IMAGE_TYPE_2DARRAY,
            [max.maxImageDims2D, max.maxImageDims2D, max.maxImageArraySlices],
            desc.extent[2],
        ),
        UR_MEM_TYPE_IMAGE3D => (ZE_IMAGE_TYPE_3D, [max.maxImageDims3D; 3], 0),
        _ => return Err(Error::unsupported("this type of image")),
    };
    let fits = desc.extent.iter().zip(limits).all(|(&size, limit)| size <= limit as usize);
    ensure!(
        fits,
        UR_RESULT_ERROR_INVALID_IMAGE_SIZE,
        "an image of {:?} is larger than {limits:?}",
        desc.extent
    );
    let [width, height, depth] = desc.extent.map(|size| size as u32);
    Ok(ze_image_desc_t {
        flags: if desc.access == Access::Read { 0 } else { ZE_IMAGE_FLAG_KERNEL_WRITE },
        type_,
        format: conv::image_format(desc.format)?,
        width: width.into(),
        height: if type_ == ZE_IMAGE_TYPE_1DARRAY { 1 } else { height },
        depth: if type_ == ZE_IMAGE_TYPE_3D { depth } else { 1 },
        arraylevels: layers as u32,
        ..Default::default()
    })
}

impl Image {
    pub fn new(context: &Owned<ze_context_handle_t>, device: &Device, desc: &ImageDesc) -> Result<Self> {
        let mut bindless =
            ze_image_bindless_exp_desc_t { flags: ZE_IMAGE_BINDLESS_EXP_FLAG_BINDLESS, ..Default::default() };
        let mut native = describe(device, desc)?;
        if desc.bindless {
            native.pNext = bindless.as_next();
        }
        // SAFETY: the descriptor is valid, and the result is writable.
        let image = unsafe {
            Owned::new(ze().zeImageDestroy, |out| {
                call!(zeImageCreate(context.handle(), device.root.handle, &native, out))
            })
        }?;
        Ok(Self { image, kind: desc.kind })
    }

    /// # Safety
    /// `native` must be a live image that `desc` describes.
    pub unsafe fn import(native: Native, desc: &ImageDesc) -> Self {
        // SAFETY: the caller vouches for the image.
        Self { image: unsafe { Owned::import(ze().zeImageDestroy, native) }, kind: desc.kind }
    }

    /// The pitches of linear memory as the driver wants them: zero for a dimension that the image lacks.
    fn pitches(&self, row: usize, slice: usize) -> Result<[u32; 2]> {
        let pitches = match self.kind {
            UR_MEM_TYPE_IMAGE1D => [0, 0],
            UR_MEM_TYPE_IMAGE2D => [row, 0],
            // The layers are rows in the region, but the specification spaces them by the slice pitch.
            UR_MEM_TYPE_IMAGE1D_ARRAY => [row, row],
            _ => [row, slice],
        };
        conv::narrow(pitches)
            .ok_or_else(|| error!(UR_RESULT_ERROR_INVALID_SIZE, "pitches of {pitches:?} are past 32 bits"))
    }
}

impl Object for Image {
    fn native(&self) -> Result<usize> {
        Ok(self.image.handle().0)
    }
}

impl backend::Image for Image {}

/// # Safety
/// Both sides and the events must live until the copy is done.
pub unsafe fn copy(
    list: &mut CommandList,
    dst: &ImagePlace<LevelZero>,
    src: &ImagePlace<LevelZero>,
    extent: [usize; 3],
    events: EventArgs,
) -> Result {
    // The region lies inside an image, whose sizes fit.
    let region = |origin: &[usize; 3]| {
        let ([x, y, z], [width, height, depth]) =
            (origin.map(|at| at as u32), extent.map(|size| size as u32));
        ze_image_region_t { originX: x, originY: y, originZ: z, width, height, depth }
    };
    let (list, (signal, count, waits)) = (list.handle(), events.raw());
    match (dst, src) {
        (ImagePlace::Image { image: dst, origin: to }, ImagePlace::Image { image: src, origin: from }) => {
            let (dst, src, to, from) = (dst.image.handle(), src.image.handle(), &region(to), &region(from));
            // SAFETY: the caller keeps both images until the copy is done.
            unsafe {
                call!(zeCommandListAppendImageCopyRegion(list, dst, src, to, from, signal, count, waits))
            }
        }
        (ImagePlace::Image { image, origin }, ImagePlace::Linear(memory)) => {
            let [row, slice] = image.pitches(memory.row_pitch, memory.slice_pitch)?;
            let (dst, src, to) = (image.image.handle(), memory.start.as_ptr(), &region(origin));
            // SAFETY: the caller keeps the image and the memory until the copy is done.
            unsafe {
                call!(zeCommandListAppendImageCopyFromMemoryExt(
                    list, dst, src, to, row, slice, signal, count, waits
                ))
            }
        }
        (ImagePlace::Linear(memory), ImagePlace::Image { image, origin }) => {
            let [row, slice] = image.pitches(memory.row_pitch, memory.slice_pitch)?;
            let (dst, src, from) = (memory.start.as_ptr(), image.image.handle(), &region(origin));
            // SAFETY: the caller keeps the image and the memory until the copy is done.
            unsafe {
                call!(zeCommandListAppendImageCopyToMemoryExt(
                    list, dst, src, from, row, slice, signal, count, waits
                ))
            }
        }
        (ImagePlace::Linear(_), ImagePlace::Linear(_)) => Err(Error::unsupported("images in linear memory")),
    }
}

pub struct Sampler(pub Owned<ze_sampler_handle_t>);

impl Sampler {
    pub fn describe(desc: &SamplerDesc) -> ze_sampler_desc_t {
        let linear = desc.filter == UR_SAMPLER_FILTER_MODE_LINEAR;
        ze_sampler_desc_t {
            addressMode: conv::addressing(desc.addressing[0]),
            filterMode: if linear { ZE_SAMPLER_FILTER_MODE_LINEAR } else { ZE_SAMPLER_FILTER_MODE_NEAREST },
            isNormalized: desc.normalized.into(),
            ..Default::default()
        }
    }

    pub fn new(context: &Owned<ze_context_handle_t>, device: &Device, desc: &SamplerDesc) -> Result<Self> {
        let native = Self::describe(desc);
        // SAFETY: the descriptor is valid, and the result is writable.
        unsafe {
            Owned::new(ze().zeSamplerDestroy, |out| {
                call!(zeSamplerCreate(context.handle(), device.root.handle, &native, out))
            })
        }
        .map(Self)
    }
}

impl Object for Sampler {
    fn native(&self) -> Result<usize> {
        Ok(self.0.handle().0)
    }
}
