//! Images that are memory objects, and samplers.

use std::sync::Arc;

use ferrule_abi::*;

use crate::backend::{
    Access, Address, Backend, Command, Context as _, Features, ImageDesc, ImageFormat, ImagePlace,
    Object as _, SamplerDesc,
};
use crate::boundary::{IsOwned, Reply};
use crate::model::{
    Contents, Context, Enqueue, Handle, Image, Layout, Memory, MemoryFlags, Out, Queue, Sampler, extent_of,
    origin_of,
};
use crate::{Result, ensure};

counted!(Sampler: urSamplerRetain, urSamplerRelease);

pub fn urMemImageCreate<B: Backend>(
    context: &Handle<Context<B>>,
    flags: MemoryFlags,
    format: ImageFormat,
    desc: ur_image_desc_t,
    host: Option<Address>,
    out: Out<ur_mem_handle_t>,
) -> Result {
    ensure!(
        host.is_some() || (desc.rowPitch, desc.slicePitch) == (0, 0),
        UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "an image has pitches only with host data"
    );
    let (desc, host) = (ImageDesc::bound(&desc, format, flags.access())?, flags.host_data(host)?);
    let image = Image::create(context, desc, host)?;
    out.set(Memory::new(context, Contents::Image(image), desc.bytes(), desc.access).into_raw())
}

pub fn urMemImageCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    context: &Handle<Context<B>>,
    format: ImageFormat,
    desc: ur_image_desc_t,
    owned: IsOwned,
    out: Out<ur_mem_handle_t>,
) -> Result {
    let device = context.device_with(Features::IMAGES, "images")?;
    let desc = ImageDesc::bound(&desc, format, Access::ReadWrite)?;
    // SAFETY: the C API requires a valid native handle.
    let image =
        Image::wrap(context, unsafe { context.raw.import_image(owned.of(native), &desc) }?, desc, device);
    out.set(Memory::new(context, Contents::Image(image), desc.bytes(), desc.access).into_raw())
}

pub fn urMemImageGetInfo<B: Backend>(
    memory: &Handle<Memory<B>>,
    query: ur_image_info_t,
    reply: Reply,
) -> Result {
    image_info(&memory.image()?.desc, query, reply)
}

/// A checked region of an image on a queue's device.
struct Region<B: Backend> {
    raw: Arc<B::Image>,
    desc: ImageDesc,
    origin: [usize; 3],
    extent: [usize; 3],
}

impl<B: Backend> Region<B> {
    fn new(
        queue: &Handle<Queue<B>>,
        memory: &Memory<B>,
        origin: ur_rect_offset_t,
        region: ur_rect_region_t,
    ) -> Result<Self> {
        queue.check_context(&memory.context, "image")?;
        let (image, origin, extent) = (memory.image()?, origin_of(origin), extent_of(region)?);
        image.desc.check_region(origin, extent)?;
        Ok(Self { raw: image.on(&queue.context, queue.device())?, desc: image.desc, origin, extent })
    }

    fn place(&self) -> ImagePlace<'_, B> {
        ImagePlace::Image { image: &self.raw, origin: self.origin }
    }

    /// The same pixels in the caller's memory.
    fn in_memory(&self, address: Address, row_pitch: usize, slice_pitch: usize) -> Result<ImagePlace<'_, B>> {
        let (pixels, _) =
            self.desc.linear(address, Layout { origin: [0; 3], row_pitch, slice_pitch }, self.extent)?;
        Ok(ImagePlace::Linear(pixels))
    }
}

pub fn urEnqueueMemImageRead<B: Backend>(
    queue: &Handle<Queue<B>>,
    image: &Handle<Memory<B>>,
    blocking: bool,
    origin: ur_rect_offset_t,
    region: ur_rect_region_t,
    row_pitch: usize,
    slice_pitch: usize,
    dst: Address,
    enqueue: Enqueue<B>,
) -> Result {
    let src = Region::new(queue, image, origin, region)?;
    let copy = Command::CopyImage {
        dst: src.in_memory(dst, row_pitch, slice_pitch)?,
        src: src.place(),
        extent: src.extent,
    };
    enqueue.submit(queue, UR_COMMAND_MEM_IMAGE_READ, blocking, &copy)
}

pub fn urEnqueueMemImageWrite<B: Backend>(
    queue: &Handle<Queue<B>>,
    image: &Handle<Memory<B>>,
    blocking: bool,
    origin: ur_rect_offset_t,
    region: ur_rect_region_t,
    row_pitch: usize,
    slice_pitch: usize,
    src: Address,
    enqueue: Enqueue<B>,
) -> Result {
    let dst = Region::new(queue, image, origin, region)?;
    let copy = Command::CopyImage {
        dst: dst.place(),
        src: dst.in_memory(src, row_pitch, slice_pitch)?,
        extent: dst.extent,
    };
    enqueue.submit(queue, UR_COMMAND_MEM_IMAGE_WRITE, blocking, &copy)
}

pub fn urEnqueueMemImageCopy<B: Backend>(
    queue: &Handle<Queue<B>>,
    src: &Handle<Memory<B>>,
    dst: &Handle<Memory<B>>,
    src_origin: ur_rect_offset_t,
    dst_origin: ur_rect_offset_t,
    region: ur_rect_region_t,
    enqueue: Enqueue<B>,
) -> Result {
    let (src, dst) =
        (Region::new(queue, src, src_origin, region)?, Region::new(queue, dst, dst_origin, region)?);
    ensure!(
        src.desc.format == dst.desc.format,
        UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "the two images differ in format"
    );
    enqueue.submit(
        queue,
        UR_COMMAND_MEM_IMAGE_COPY,
        false,
        &Command::CopyImage { dst: dst.place(), src: src.place(), extent: src.extent },
    )
}

pub fn urSamplerCreate<B: Backend>(
    context: &Handle<Context<B>>,
    desc: SamplerDesc,
    out: Out<ur_sampler_handle_t>,
) -> Result {
    out.set(
        Sampler::new(context, |device| Ok((context.raw.create_sampler(&device.raw, &desc)?, desc)))?
            .into_raw(),
    )
}

pub fn urSamplerGetInfo<B: Backend>(
    sampler: &Handle<Sampler<B>>,
    query: ur_sampler_info_t,
    reply: Reply,
) -> Result {
    match query {
        UR_SAMPLER_INFO_REFERENCE_COUNT => reply.value(sampler.reference_count()),
        UR_SAMPLER_INFO_CONTEXT => reply.value(sampler.context.as_raw()),
        UR_SAMPLER_INFO_NORMALIZED_COORDS => reply.flag(sampler.desc.normalized),
        UR_SAMPLER_INFO_ADDRESSING_MODE => reply.value(sampler.desc.addressing[0]),
        UR_SAMPLER_INFO_FILTER_MODE => reply.value(sampler.desc.filter),
        _ => reply.unsupported(query),
    }
}

pub fn urSamplerGetNativeHandle<B: Backend>(
    sampler: &Handle<Sampler<B>>,
    out: Out<ur_native_handle_t>,
) -> Result {
    out.set(sampler.on(None)?.native()?)
}

pub fn urSamplerCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    context: &Handle<Context<B>>,
    owned: IsOwned,
    out: Out<ur_sampler_handle_t>,
) -> Result {
    // SAFETY: the C API requires a valid native handle.
    out.set(Sampler::new(context, |_| unsafe { context.raw.import_sampler(owned.of(native)) })?.into_raw())
}

pub fn image_info(desc: &ImageDesc, query: ur_image_info_t, reply: Reply) -> Result {
    let [width, height, depth] = desc.extent;
    let (height, depth, layers) = match desc.kind {
        UR_MEM_TYPE_IMAGE1D => (0, 0, 0),
        UR_MEM_TYPE_IMAGE1D_ARRAY => (0, 0, height),
        UR_MEM_TYPE_IMAGE2D | UR_MEM_TYPE_IMAGE_GATHER_EXP => (height, 0, 0),
        UR_MEM_TYPE_IMAGE3D => (height, depth, 0),
        _ => (height, 0, depth),
    };
    match query {
        UR_IMAGE_INFO_FORMAT => reply.value(ur_image_format_t {
            channelOrder: desc.format.order.into(),
            channelType: desc.format.channel.into(),
        }),
        UR_IMAGE_INFO_ELEMENT_SIZE => reply.value(desc.format.pixel_bytes()),
        UR_IMAGE_INFO_ROW_PITCH => reply.value(desc.row_pitch),
        UR_IMAGE_INFO_SLICE_PITCH if desc.kind == UR_MEM_TYPE_IMAGE1D_ARRAY => reply.value(desc.row_pitch),
        UR_IMAGE_INFO_SLICE_PITCH => reply.value(if depth + layers > 0 { desc.slice_pitch } else { 0 }),
        UR_IMAGE_INFO_WIDTH => reply.value(width),
        UR_IMAGE_INFO_HEIGHT => reply.value(height),
        UR_IMAGE_INFO_DEPTH => reply.value(depth),
        UR_IMAGE_INFO_ARRAY_SIZE => reply.value(layers),
        UR_IMAGE_INFO_NUM_MIP_LEVELS => reply.value(if desc.mip_levels > 1 { desc.mip_levels } else { 0 }),
        _ => reply.value(0u32),
    }
}
