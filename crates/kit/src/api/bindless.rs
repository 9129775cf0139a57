//! Bindless images.

use std::sync::Arc;

use ferrule_abi::*;

use super::image::image_info;
use crate::backend::{
    Access, Address, Backend, Command, Context as _, Features, HostData, ImageDesc, ImageFormat, ImageMemory,
    ImagePlace, ImageUse, Place, SamplerDesc,
};
use crate::boundary::Reply;
use crate::model::{
    BindlessMemory, Context, DeviceRef, Enqueue, Flags, Handle, Layout, Out, Queue, Retiring, extent_of,
    make_image, origin_of,
};
use crate::{Result, bail, ensure};

fn check<B: Backend>(context: &Context<B>, device: DeviceRef<B>) -> Result {
    context.check_device(device)?;
    device.require(Features::BINDLESS_IMAGES, "bindless images")
}

fn describe(desc: &ur_image_desc_t, format: ImageFormat) -> Result<ImageDesc> {
    ImageDesc::new(desc, format, Access::ReadWrite, true)
}

pub fn urBindlessImagesImageAllocateExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    format: ImageFormat,
    desc: ur_image_desc_t,
    out: Out<ur_exp_image_mem_native_handle_t>,
) -> Result {
    check(context, device)?;
    let desc = describe(&desc, format)?;
    let raw = make_image(context, device, &desc, HostData::default())?;
    out.set(context.bindless.add(Retiring::new(raw, &context.timeline), desc))
}

pub fn urBindlessImagesImageFreeExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    memory: usize,
) -> Result {
    check(context, device)?;
    context.bindless.free(memory)
}

pub use urBindlessImagesImageFreeExp as urBindlessImagesMipmapFreeExp;

pub fn urBindlessImagesMipmapGetLevelExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    mipmap: usize,
    level: u32,
    out: Out<ur_exp_image_mem_native_handle_t>,
) -> Result {
    check(context, device)?;
    out.set(context.bindless.mip_level(&context.timeline, mipmap, level)?)
}

pub fn urBindlessImagesImageGetInfoExp<B: Backend>(
    context: &Handle<Context<B>>,
    memory: usize,
    query: ur_image_info_t,
    reply: Reply,
) -> Result {
    context.device_with(Features::BINDLESS_IMAGES, "bindless images")?;
    image_info(&context.bindless.get(memory)?.desc, query, reply)
}

fn create_handle<B: Backend>(
    context: &Context<B>,
    device: DeviceRef<B>,
    key: usize,
    desc: &ImageDesc,
    sampler: Option<&SamplerDesc>,
) -> Result<usize> {
    let memory = context.bindless.find(key);
    let source = match &memory {
        Some(memory) => ImageMemory::Image(&*memory.raw),
        None if context.find_allocation(Address(key))?.is_some() => {
            let layout = Layout { origin: [0; 3], row_pitch: desc.row_pitch, slice_pitch: desc.slice_pitch };
            context.heap.check_range(Address(key), desc.linear(Address(key), layout, desc.extent)?.1)?;
            ImageMemory::Linear(Address(key))
        }
        None => {
            bail!(UR_RESULT_ERROR_INVALID_VALUE, "{key:#x} is neither image memory nor USM of this context")
        }
    };
    // SAFETY: the C API requires memory that covers the image and outlives the handle.
    let raw = unsafe { context.raw.bindless_images()?.create_handle(&device.raw, source, desc, sampler) }?;
    Ok(context.bindless.add_handle(device, Retiring::new(raw, &context.timeline), memory, sampler.is_some()))
}

pub fn urBindlessImagesUnsampledImageCreateExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    memory: usize,
    format: ImageFormat,
    desc: ur_image_desc_t,
    out: Out<ur_exp_image_native_handle_t>,
) -> Result {
    check(context, device)?;
    out.set(create_handle(context, device, memory, &describe(&desc, format)?, None)?)
}

pub fn urBindlessImagesSampledImageCreateExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    memory: usize,
    format: ImageFormat,
    desc: ur_image_desc_t,
    sampler: SamplerDesc,
    out: Out<ur_exp_image_native_handle_t>,
) -> Result {
    check(context, device)?;
    out.set(create_handle(context, device, memory, &describe(&desc, format)?, Some(&sampler))?)
}

pub fn urBindlessImagesUnsampledImageHandleDestroyExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    handle: usize,
) -> Result {
    check(context, device)?;
    context.bindless.destroy_handle(device, handle, false)
}

pub fn urBindlessImagesSampledImageHandleDestroyExp<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    handle: usize,
) -> Result {
    check(context, device)?;
    context.bindless.destroy_handle(device, handle, true)
}

/// One side of a copy: image memory, or else host memory or USM laid out as `desc` says.
fn side<'a, B: Backend>(
    context: &Context<B>,
    (address, memory): (Address, &'a Option<Arc<BindlessMemory<B>>>),
    desc: &ImageDesc,
    origin: ur_rect_offset_t,
    extent: [usize; 3],
) -> Result<ImagePlace<'a, B>> {
    let origin = origin_of(origin);
    if let Some(memory) = memory {
        memory.desc.check_region(origin, extent)?;
        return Ok(ImagePlace::Image { image: &memory.raw, origin });
    }
    let slice_pitch = if desc.extent[2] > 1 { desc.slice_pitch } else { 0 };
    let (pixels, span) =
        desc.linear(address, Layout { origin, row_pitch: desc.row_pitch, slice_pitch }, extent)?;
    context.heap.check_range(pixels.start, span)?;
    Ok(ImagePlace::Linear(pixels))
}

pub fn urBindlessImagesImageCopyExp<B: Backend>(
    queue: &Handle<Queue<B>>,
    src: Address,
    dst: Address,
    src_desc: ur_image_desc_t,
    dst_desc: ur_image_desc_t,
    src_format: ImageFormat,
    dst_format: ImageFormat,
    region: ur_exp_image_copy_region_t,
    _: Flags<UR_EXP_IMAGE_COPY_FLAGS_MASK>,
    enqueue: Enqueue<B>,
) -> Result {
    let context = &queue.context;
    check(context, queue.device())?;
    let pixel_bytes = src_format.pixel_bytes();
    ensure!(
        pixel_bytes == dst_format.pixel_bytes(),
        UR_RESULT_ERROR_INVALID_ARGUMENT,
        "the two formats differ in pixel size"
    );
    // A dimension that the image lacks may be zero.
    let ur_rect_region_t { width, height, depth } = region.copyExtent;
    let extent = extent_of(ur_rect_region_t { width, height: height.max(1), depth: depth.max(1) })?;
    let (src_memory, dst_memory) = (context.bindless.find(src.0), context.bindless.find(dst.0));
    let src = side(context, (src, &src_memory), &describe(&src_desc, src_format)?, region.srcOffset, extent)?;
    let dst = side(context, (dst, &dst_memory), &describe(&dst_desc, dst_format)?, region.dstOffset, extent)?;
    let copy = match (dst, src) {
        (ImagePlace::Linear(dst), ImagePlace::Linear(src)) => Command::CopyRect {
            dst: dst.map(Place::Address),
            src: src.map(Place::Address),
            extent: [extent[0] * pixel_bytes, extent[1], extent[2]],
        },
        (dst, src) => Command::CopyImage { dst, src, extent },
    };
    enqueue.submit(queue, UR_COMMAND_MEM_IMAGE_COPY, false, &copy)
}

macro_rules! support_queries {
    ($($name:ident: $usage:ident;)+) => {$(
        pub fn $name<B: Backend>(
            context: &Handle<Context<B>>,
            device: DeviceRef<B>,
            desc: ur_image_desc_t,
            format: ImageFormat,
            memory: ur_exp_image_mem_type_t,
            out: Out<ur_bool_t>,
        ) -> Result {
            check(context, device)?;
            let (driver, is_linear) = (context.raw.bindless_images()?, memory == UR_EXP_IMAGE_MEM_TYPE_USM_POINTER);
            let works = |desc: ImageDesc| driver.supports(&device.raw, &desc, is_linear, ImageUse::$usage);
            out.set(describe(&desc, format).is_ok_and(works).into())
        }
    )+};
}

support_queries! {
    urBindlessImagesGetImageMemoryHandleTypeSupportExp: Storage;
    urBindlessImagesGetImageUnsampledHandleSupportExp: Unsampled;
    urBindlessImagesGetImageSampledHandleSupportExp: Sampled;
}

/// Ferrule imports no external memory.
pub fn urBindlessImagesSupportsImportingHandleTypeExp<B: Backend>(
    _: DeviceRef<B>,
    _: ur_exp_external_mem_type_t,
    out: Out<ur_bool_t>,
) -> Result {
    out.set(false.into())
}
