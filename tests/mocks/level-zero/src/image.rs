//! Images and samplers, which are the OpenCL runtime's.

use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys::*;
use opencl_sys::*;

use crate::Driver;
use crate::config::Device;
use crate::failure::{CallResult, Failure, accept_if, require};
use crate::ffi::{Array, chained};
use crate::list::Events;
use crate::opencl::{Cl, Owned, runtime};

#[derive(Clone, Copy)]
pub struct Bindless {
    pub sampler: Option<ze_sampler_desc_t>,
    pub is_resident: bool,
}

impl Bindless {
    /// # Safety
    /// The pointers among the arguments must be those of the current API call.
    pub unsafe fn of(desc: &ze_image_desc_t) -> CallResult<Option<Self>> {
        let flags = chained::<ze_image_bindless_exp_desc_t>(desc.pNext).map_or(0, |desc| desc.flags);
        let sampler = chained::<ze_sampler_desc_t>(desc.pNext).copied();
        let is_sampled = flags & ZE_IMAGE_BINDLESS_EXP_FLAG_SAMPLED_IMAGE != 0;
        require!(
            is_sampled == sampler.is_some(),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the flag goes with a sampler"
        );
        Ok((flags & ZE_IMAGE_BINDLESS_EXP_FLAG_BINDLESS != 0).then_some(Self { sampler, is_resident: false }))
    }
}

/// Where an image over USM lies.
#[derive(Clone, Copy)]
pub struct UsmLayout {
    pub context: ze_context_handle_t,
    /// The base address of the allocation.
    pub base: usize,
    pub start: usize,
    pub pitch: usize,
}

#[derive(Clone)]
pub enum Storage {
    /// An image's views share this.
    Opaque(Arc<Owned>),
    Usm(UsmLayout),
}

#[derive(Clone)]
pub struct Image {
    pub storage: Storage,
    pub device: Device,
    pub desc: ze_image_desc_t,
    pub bindless: Option<Bindless>,
}

impl Image {
    pub fn opaque(&self) -> CallResult<Cl> {
        let Storage::Opaque(image) = &self.storage else {
            let why = "here an image over USM serves only as a bindless handle";
            return Err(Failure::Refused(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, why.into()));
        };
        Ok(image.0)
    }
}

pub struct Sampler(pub Owned);

/// OpenCL's form of it, and the bytes of a pixel.
fn format(format: &ze_image_format_t) -> Option<(cl_image_format, usize)> {
    const R: u32 = ZE_IMAGE_FORMAT_SWIZZLE_R;
    const G: u32 = ZE_IMAGE_FORMAT_SWIZZLE_G;
    const B: u32 = ZE_IMAGE_FORMAT_SWIZZLE_B;
    const A: u32 = ZE_IMAGE_FORMAT_SWIZZLE_A;
    const ZERO: u32 = ZE_IMAGE_FORMAT_SWIZZLE_0;
    const ONE: u32 = ZE_IMAGE_FORMAT_SWIZZLE_1;
    let (channels, bits) = match format.layout {
        ZE_IMAGE_FORMAT_LAYOUT_8 => (1, 8),
        ZE_IMAGE_FORMAT_LAYOUT_16 => (1, 16),
        ZE_IMAGE_FORMAT_LAYOUT_32 => (1, 32),
        ZE_IMAGE_FORMAT_LAYOUT_8_8 => (2, 8),
        ZE_IMAGE_FORMAT_LAYOUT_16_16 => (2, 16),
        ZE_IMAGE_FORMAT_LAYOUT_32_32 => (2, 32),
        ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 => (4, 8),
        ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 => (4, 16),
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 => (4, 32),
        _ => return None,
    };
    let image_channel_order = match (channels, [format.x, format.y, format.z, format.w]) {
        (1, [R, ZERO, ZERO, ONE]) => CL_R,
        (2, [R, G, ZERO, ONE]) => CL_RG,
        (4, [R, G, B, A]) => CL_RGBA,
        (4, [B, G, R, A]) => CL_BGRA,
        _ => return None,
    };
    let image_channel_data_type = match (format.type_, bits) {
        (ZE_IMAGE_FORMAT_TYPE_UINT, 8) => CL_UNSIGNED_INT8,
        (ZE_IMAGE_FORMAT_TYPE_UINT, 16) => CL_UNSIGNED_INT16,
        (ZE_IMAGE_FORMAT_TYPE_UINT, 32) => CL_UNSIGNED_INT32,
        (ZE_IMAGE_FORMAT_TYPE_SINT, 8) => CL_SIGNED_INT8,
        (ZE_IMAGE_FORMAT_TYPE_SINT, 16) => CL_SIGNED_INT16,
        (ZE_IMAGE_FORMAT_TYPE_SINT, 32) => CL_SIGNED_INT32,
        (ZE_IMAGE_FORMAT_TYPE_UNORM, 8) => CL_UNORM_INT8,
        (ZE_IMAGE_FORMAT_TYPE_UNORM, 16) => CL_UNORM_INT16,
        (ZE_IMAGE_FORMAT_TYPE_SNORM, 8) => CL_SNORM_INT8,
        (ZE_IMAGE_FORMAT_TYPE_SNORM, 16) => CL_SNORM_INT16,
        (ZE_IMAGE_FORMAT_TYPE_FLOAT, 16) => CL_HALF_FLOAT,
        (ZE_IMAGE_FORMAT_TYPE_FLOAT, 32) => CL_FLOAT,
        _ => return None,
    };
    Some((cl_image_format { image_channel_order, image_channel_data_type }, channels * bits / 8))
}

/// A region's origin and extent.
fn corners(region: &ze_image_region_t) -> ([usize; 3], [usize; 3]) {
    let widen = |numbers: [u32; 3]| numbers.map(|number| number as usize);
    (
        widen([region.originX, region.originY, region.originZ]),
        widen([region.width, region.height, region.depth]),
    )
}

impl Driver {
    pub unsafe fn zeImageCreate(
        &mut self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: &ze_image_desc_t,
        out: &mut ze_image_handle_t,
    ) -> CallResult {
        let (runtime, device, code) =
            (runtime()?, Device::of(device)?, ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT);
        let (format, pixel_bytes) =
            format(&desc.format).ok_or(Failure::Refused(code, "no such format".into()))?;
        require!(desc.miplevels == 0, ZE_RESULT_ERROR_INVALID_ARGUMENT, "`miplevels` must be 0");
        let bindless = Bindless::of(desc)?;
        let image_in = |storage| Image { storage, device, desc: *desc, bindless };
        if let Some(over) = chained::<ze_image_pitched_exp_desc_t>(desc.pNext) {
            let rows = self.rows(context, device, desc, over.ptr.expose_provenance(), pixel_bytes)?;
            *out = self.create(|driver| &mut driver.images, context, image_in(Storage::Usm(rows)));
            return Ok(());
        }
        let image_desc = cl_image_desc {
            image_type: match desc.type_ {
                ZE_IMAGE_TYPE_1D => CL_MEM_OBJECT_IMAGE1D,
                ZE_IMAGE_TYPE_1DARRAY => CL_MEM_OBJECT_IMAGE1D_ARRAY,
                ZE_IMAGE_TYPE_2D => CL_MEM_OBJECT_IMAGE2D,
                ZE_IMAGE_TYPE_2DARRAY => CL_MEM_OBJECT_IMAGE2D_ARRAY,
                _ => CL_MEM_OBJECT_IMAGE3D,
            },
            image_width: desc.width as usize,
            image_height: desc.height as usize,
            image_depth: desc.depth as usize,
            image_array_size: desc.arraylevels as usize,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        };
        let flags =
            if desc.flags & ZE_IMAGE_FLAG_KERNEL_WRITE != 0 { CL_MEM_READ_WRITE } else { CL_MEM_READ_ONLY };
        let mut status = CL_SUCCESS;
        // SAFETY: the descriptors are valid, and there is no host memory.
        let image = unsafe {
            (runtime.cl.clCreateImage)(runtime.context, flags, &format, &image_desc, 0, &mut status)
        };
        accept_if!(status != CL_IMAGE_FORMAT_NOT_SUPPORTED, code, "the runtime lacks the format");
        accept_if!(
            status == CL_SUCCESS,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "the runtime answered {status}"
        );
        let image = Arc::new(Owned(image, runtime.cl.clReleaseMemObject));
        let image = image_in(Storage::Opaque(image));
        *out = self.create(|driver| &mut driver.images, context, image);
        Ok(())
    }

    pub fn zeImageDestroy(&mut self, image: ze_image_handle_t) -> CallResult {
        self.destroy(|driver| &mut driver.images, image).map(drop)
    }

    pub fn zeSamplerCreate(
        &mut self,
        context: ze_context_handle_t,
        _: ze_device_handle_t,
        desc: &ze_sampler_desc_t,
        out: &mut ze_sampler_handle_t,
    ) -> CallResult {
        let addressing = match desc.addressMode {
            ZE_SAMPLER_ADDRESS_MODE_REPEAT => CL_ADDRESS_REPEAT,
            ZE_SAMPLER_ADDRESS_MODE_CLAMP => CL_ADDRESS_CLAMP_TO_EDGE,
            ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER => CL_ADDRESS_CLAMP,
            ZE_SAMPLER_ADDRESS_MODE_MIRROR => CL_ADDRESS_MIRRORED_REPEAT,
            _ => CL_ADDRESS_NONE,
        };
        let filter = if desc.filterMode == ZE_SAMPLER_FILTER_MODE_LINEAR {
            CL_FILTER_LINEAR
        } else {
            CL_FILTER_NEAREST
        };
        let (runtime, normalized) = (runtime()?, desc.isNormalized.into());
        // SAFETY: the context lives for ever.
        let sampler = unsafe {
            (runtime.cl.clCreateSampler)(runtime.context, normalized, addressing, filter, null_mut())
        };
        accept_if!(sampler != 0, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the runtime has no such sampler");
        *out = self.create(
            |driver| &mut driver.samplers,
            context,
            Sampler(Owned(sampler, runtime.cl.clReleaseSampler)),
        );
        Ok(())
    }

    pub fn zeSamplerDestroy(&mut self, sampler: ze_sampler_handle_t) -> CallResult {
        self.destroy(|driver| &mut driver.samplers, sampler).map(drop)
    }

    fn image_for(&self, list: ze_command_list_handle_t, image: ze_image_handle_t) -> CallResult<(Cl, u32)> {
        let (image, device) = (self.images.get(image)?, self.engine(list)?.device);
        require!(
            image.device.contains(device),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the image is not for {device}"
        );
        Ok((image.opaque()?, image.desc.type_))
    }

    /// # Safety
    /// The pointers among the arguments must be those of the current API call.
    unsafe fn transfer(
        &mut self,
        list: ze_command_list_handle_t,
        (handle, region): (ze_image_handle_t, &ze_image_region_t),
        (address, row, slice): (usize, u32, u32),
        to_image: bool,
        events: Events,
    ) -> CallResult {
        let (runtime, (image, kind), (origin, extent)) =
            (runtime()?, self.image_for(list, handle)?, corners(region));
        let code = ZE_RESULT_ERROR_INVALID_ARGUMENT;
        require!(row == 0 || kind != ZE_IMAGE_TYPE_1D, code, "a 1D image has no row pitch");
        require!(
            slice == 0 || ![ZE_IMAGE_TYPE_1D, ZE_IMAGE_TYPE_2D].contains(&kind),
            code,
            "it has no slice pitch"
        );
        let (row, slice) = (row as usize, slice as usize);
        let copy = if to_image { runtime.cl.clEnqueueWriteImage } else { runtime.cl.clEnqueueReadImage };
        let work = move || {
            // SAFETY: the caller keeps the image and the memory valid until the copy is done.
            runtime.run(|queue| unsafe {
                copy(queue, image, 0, origin.as_ptr(), extent.as_ptr(), row, slice, address, 0, 0, 0)
            })
        };
        self.append(list, Some(Box::new(work)), vec![handle.0, address], events)
    }

    pub unsafe fn zeCommandListAppendImageCopyToMemoryExt(
        &mut self,
        list: ze_command_list_handle_t,
        dst: usize,
        src: ze_image_handle_t,
        region: &ze_image_region_t,
        row_pitch: u32,
        slice_pitch: u32,
        signal: ze_event_handle_t,
        count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        self.transfer(list, (src, region), (dst, row_pitch, slice_pitch), false, (signal, count, waits))
    }

    pub unsafe fn zeCommandListAppendImageCopyFromMemoryExt(
        &mut self,
        list: ze_command_list_handle_t,
        dst: ze_image_handle_t,
        src: usize,
        region: &ze_image_region_t,
        row_pitch: u32,
        slice_pitch: u32,
        signal: ze_event_handle_t,
        count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        self.transfer(list, (dst, region), (src, row_pitch, slice_pitch), true, (signal, count, waits))
    }

    pub unsafe fn zeCommandListAppendImageCopyRegion(
        &mut self,
        list: ze_command_list_handle_t,
        dst: ze_image_handle_t,
        src: ze_image_handle_t,
        to: &ze_image_region_t,
        from: &ze_image_region_t,
        signal: ze_event_handle_t,
        count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        let (runtime, touches) = (runtime()?, vec![dst.0, src.0]);
        let ((dst, _), (src, _)) = (self.image_for(list, dst)?, self.image_for(list, src)?);
        let ((to, extent), (from, from_extent)) = (corners(to), corners(from));
        require!(extent == from_extent, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the regions differ in size");
        let copy = runtime.cl.clEnqueueCopyImage;
        let work = move || {
            // SAFETY: the caller keeps the images valid until the copy is done.
            runtime.run(|queue| unsafe {
                copy(queue, src, dst, from.as_ptr(), to.as_ptr(), extent.as_ptr(), 0, 0, 0)
            })
        };
        self.append(list, Some(Box::new(work)), touches, (signal, count, waits))
    }
}
