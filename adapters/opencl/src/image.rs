//! Images and samplers.

use std::ptr::null_mut;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, Address, HostData, ImageDesc, ImagePlace, Native, Object, Pitched, SamplerDesc,
};
use ferrule_kit::{Error, Result, ensure};
use opencl_sys::*;

use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::{call, create};
use crate::enqueue::EnqueueArgs;
use crate::handle::{Handle, Kind, Query};
use crate::{OpenCl, conv};

pub struct Image {
    handle: Handle,
    kind: ur_mem_type_t,
}

impl Image {
    /// # Safety
    /// Host data must have the shape described, and must outlive an image that uses it in place.
    pub unsafe fn create(context: &ContextState, desc: &ImageDesc, host: HostData) -> Result<Self> {
        let [width, height, depth] = desc.extent;
        let (image_type, image_height, image_depth, image_array_size) = match desc.kind {
            UR_MEM_TYPE_IMAGE1D => (CL_MEM_OBJECT_IMAGE1D, 0, 0, 0),
            UR_MEM_TYPE_IMAGE1D_ARRAY => (CL_MEM_OBJECT_IMAGE1D_ARRAY, 0, 0, height),
            UR_MEM_TYPE_IMAGE2D => (CL_MEM_OBJECT_IMAGE2D, height, 0, 0),
            UR_MEM_TYPE_IMAGE2D_ARRAY => (CL_MEM_OBJECT_IMAGE2D_ARRAY, height, 0, depth),
            UR_MEM_TYPE_IMAGE3D => (CL_MEM_OBJECT_IMAGE3D, height, depth, 0),
            _ => return Err(Error::unsupported("cube maps and gathered images")),
        };
        let data = host.address.map(|start| Pitched {
            start,
            row_pitch: desc.row_pitch,
            slice_pitch: desc.slice_pitch,
        });
        let (image_row_pitch, image_slice_pitch) = data.map_or((0, 0), |data| pitches(desc.kind, &data));
        let shape = cl_image_desc {
            image_type,
            image_width: width,
            image_height,
            image_depth,
            image_array_size,
            image_row_pitch,
            image_slice_pitch,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        };
        let (flags, format) = (conv::memory_flags(desc.access, host), conv::image_format(desc.format));
        let data = host.address.unwrap_or_default().as_ptr();
        // SAFETY: the context is live, and host data has the shape described.
        let created = unsafe { create!(clCreateImage(context.raw(), flags, &format, &shape, data)) };
        let raw = created.map_err(|error| match error.driver_code() {
            // The code means that no device has images, but PoCL also gives it for a format that it lacks.
            CL_INVALID_OPERATION => error.with_code(UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT),
            _ => error,
        })?;
        // SAFETY: the driver has just returned this reference.
        Ok(Self { handle: unsafe { Handle::new(Kind::Memory, raw) }, kind: desc.kind })
    }

    /// # Safety
    /// `image` must be a live image that `desc` describes.
    pub unsafe fn import(image: Native, desc: &ImageDesc) -> Result<Self> {
        // SAFETY: the caller vouches for the image.
        Ok(Self { handle: unsafe { Handle::import(Kind::Memory, image) }?, kind: desc.kind })
    }

    pub fn raw(&self) -> cl_mem {
        self.handle.raw()
    }
}

impl Object for Image {
    fn native(&self) -> Result<usize> {
        self.handle.native()
    }
}

impl backend::Image for Image {}

/// The driver should check this itself, but NVIDIA's accepts widths far past its limit.
pub fn check_size(device: &Device, desc: &ImageDesc) -> Result {
    let limits: &[cl_uint] = match desc.kind {
        UR_MEM_TYPE_IMAGE3D => {
            &[CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH]
        }
        UR_MEM_TYPE_IMAGE1D_ARRAY => &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE],
        _ => &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE],
    };
    for (&size, &limit) in desc.extent.iter().zip(limits) {
        let most: usize = device.id.get(limit)?;
        ensure!(
            size <= most,
            UR_RESULT_ERROR_INVALID_IMAGE_SIZE,
            "an image's side of {size} is past the device's {most}"
        );
    }
    Ok(())
}

/// OpenCL calls the layers of any array slices, and wants no slice pitch for an image without them.
fn pitches(kind: ur_mem_type_t, memory: &Pitched<Address>) -> (usize, usize) {
    match kind {
        UR_MEM_TYPE_IMAGE1D | UR_MEM_TYPE_IMAGE2D => (memory.row_pitch, 0),
        UR_MEM_TYPE_IMAGE1D_ARRAY => (memory.row_pitch, memory.row_pitch),
        _ => (memory.row_pitch, memory.slice_pitch),
    }
}

/// # Safety
/// The region must lie inside both sides, which must live until it is copied.
pub unsafe fn copy(
    args: EnqueueArgs,
    dst: &ImagePlace<OpenCl>,
    src: &ImagePlace<OpenCl>,
    extent: &[usize; 3],
) -> Result {
    let (queue, blocking, count, after, event) = args.raw();
    let region = extent.as_ptr();
    // SAFETY: the caller vouches for both sides.
    unsafe {
        match (dst, src) {
            (
                ImagePlace::Image { image: dst, origin: to },
                ImagePlace::Image { image: src, origin: from },
            ) => {
                let (to, from) = (to.as_ptr(), from.as_ptr());
                call!(clEnqueueCopyImage(queue, src.raw(), dst.raw(), from, to, region, count, after, event))
            }
            (ImagePlace::Image { image, origin }, ImagePlace::Linear(memory)) => {
                let ((row, slice), data) = (pitches(image.kind, memory), memory.start.as_ptr());
                let (image, to) = (image.raw(), origin.as_ptr());
                call!(clEnqueueWriteImage(
                    queue, image, blocking, to, region, row, slice, data, count, after, event
                ))
            }
            (ImagePlace::Linear(memory), ImagePlace::Image { image, origin }) => {
                let ((row, slice), data) = (pitches(image.kind, memory), memory.start.as_ptr());
                let (image, from) = (image.raw(), origin.as_ptr());
                call!(clEnqueueReadImage(
                    queue, image, blocking, from, region, row, slice, data, count, after, event
                ))
            }
            (ImagePlace::Linear(_), ImagePlace::Linear(_)) => Err(Error::unsupported("images in USM")),
        }
    }
}

pub fn create_sampler(context: &ContextState, desc: &SamplerDesc) -> Result<Handle> {
    let (addressing, filter) = (conv::addressing_mode(desc.addressing[0]), conv::filter_mode(desc.filter));
    // SAFETY: the context is live.
    let raw = unsafe { create!(clCreateSampler(context.raw(), desc.normalized.into(), addressing, filter)) }?;
    // SAFETY: the driver has just returned this reference.
    Ok(unsafe { Handle::new(Kind::Sampler, raw) })
}

/// # Safety
/// `sampler` must be a live sampler.
pub unsafe fn import_sampler(sampler: Native) -> Result<(Handle, SamplerDesc)> {
    // SAFETY: the caller vouches for the sampler.
    let handle = unsafe { Handle::import(Kind::Sampler, sampler) }?;
    let desc = SamplerDesc {
        normalized: handle.get::<cl_bool>(CL_SAMPLER_NORMALIZED_COORDS)? != 0,
        addressing: [conv::member(handle.get(CL_SAMPLER_ADDRESSING_MODE)?, CL_ADDRESS_NONE)?; 3],
        filter: conv::member(handle.get(CL_SAMPLER_FILTER_MODE)?, CL_FILTER_NEAREST)?,
        mip: None,
        seamless_cube_map: false,
    };
    Ok((handle, desc))
}
