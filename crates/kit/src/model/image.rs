//! Images that are memory objects, and samplers.

use crate::prelude::*;

fn invalid(message: std::fmt::Arguments) -> Error {
    Error::new(UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR, message)
}

impl ImageDesc {
    /// A bindless image's unused dimensions are zero, whatever its type says.
    pub(crate) fn new(
        desc: &ur_image_desc_t,
        format: ImageFormat,
        access: Access,
        bindless: bool,
    ) -> Result<Self> {
        let kind = desc
            .r#type
            .get()
            .ok_or_else(|| invalid(format_args!("{:?} is not a type of image", desc.r#type)))?;
        let (width, height, depth, layers) = (desc.width, desc.height, desc.depth, desc.arraySize);
        let extent = match kind {
            UR_MEM_TYPE_IMAGE1D => [width, 1, 1],
            UR_MEM_TYPE_IMAGE1D_ARRAY => [width, layers, 1],
            UR_MEM_TYPE_IMAGE2D | UR_MEM_TYPE_IMAGE_GATHER_EXP => [width, height, 1],
            UR_MEM_TYPE_IMAGE3D => [width, height, depth],
            _ => [width, height, layers],
        };
        let extent = if bindless { [width, extent[1].max(1), extent[2].max(1)] } else { extent };
        let oversized = || error!(UR_RESULT_ERROR_INVALID_IMAGE_SIZE, "an image cannot be {extent:?} pixels");
        let row =
            width.checked_mul(format.pixel_bytes()).filter(|_| !extent.contains(&0)).ok_or_else(oversized)?;
        let is_row_array = kind == UR_MEM_TYPE_IMAGE1D_ARRAY;
        let layout = Layout {
            origin: [0; 3],
            row_pitch: if is_row_array && desc.slicePitch != 0 { desc.slicePitch } else { desc.rowPitch },
            slice_pitch: if extent[2] > 1 { desc.slicePitch } else { 0 },
        };
        let (Pitched { row_pitch, slice_pitch, .. }, _) = layout
            .locate([row, extent[1], extent[2]])
            .map_err(|error| error.with_code(UR_RESULT_ERROR_INVALID_IMAGE_SIZE))?;
        Ok(Self {
            kind,
            format,
            extent,
            mip_levels: desc.numMipLevel.max(1),
            row_pitch,
            slice_pitch,
            access,
            bindless,
        })
    }

    /// The description of a memory object, which has no mipmaps, samples or bindless-only types.
    pub(crate) fn bound(desc: &ur_image_desc_t, format: ImageFormat, access: Access) -> Result<Self> {
        if desc.r#type.0 > UR_MEM_TYPE_IMAGE1D_ARRAY as u32 || desc.numMipLevel != 0 || desc.numSamples != 0 {
            return Err(invalid(format_args!(
                "an image memory object is a plain image or array, without mipmaps or samples"
            )));
        }
        Self::new(desc, format, access, false)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.extent.iter().product::<usize>() * self.format.pixel_bytes()
    }

    pub(crate) fn check_region(&self, origin: [usize; 3], extent: [usize; 3]) -> Result {
        let fits = (0..3)
            .all(|axis| origin[axis].checked_add(extent[axis]).is_some_and(|end| end <= self.extent[axis]));
        ensure!(
            fits,
            UR_RESULT_ERROR_INVALID_SIZE,
            "{extent:?} pixels at {origin:?} are not inside an image of {:?}",
            self.extent
        );
        Ok(())
    }

    /// Where `extent` pixels of this format lie in linear memory, and how many bytes they span.
    pub(crate) fn linear(
        &self,
        address: Address,
        mut layout: Layout,
        extent: [usize; 3],
    ) -> Result<(Pitched<Address>, usize)> {
        if self.kind == UR_MEM_TYPE_IMAGE1D_ARRAY && layout.slice_pitch != 0 {
            layout.row_pitch = layout.slice_pitch;
        }
        if self.extent[2] == 1 {
            layout.slice_pitch = 0;
        }
        let bytes = |pixels: usize| pixels.checked_mul(self.format.pixel_bytes()).ok_or_else(too_large);
        layout.origin[0] = bytes(layout.origin[0])?;
        let (found, span) = layout.locate([bytes(extent[0])?, extent[1], extent[2]])?;
        Ok((found.map(|offset| address + offset), span))
    }

    pub(crate) fn answer(&self, query: ur_image_info_t, reply: Reply) -> Result {
        let [width, height, depth] = self.extent;
        let (height, depth, layers) = match self.kind {
            UR_MEM_TYPE_IMAGE1D => (0, 0, 0),
            UR_MEM_TYPE_IMAGE1D_ARRAY => (0, 0, height),
            UR_MEM_TYPE_IMAGE2D | UR_MEM_TYPE_IMAGE_GATHER_EXP => (height, 0, 0),
            UR_MEM_TYPE_IMAGE3D => (height, depth, 0),
            _ => (height, 0, depth),
        };
        match query {
            UR_IMAGE_INFO_FORMAT => reply.value(ur_image_format_t {
                channelOrder: self.format.order.into(),
                channelType: self.format.channel.into(),
            }),
            UR_IMAGE_INFO_ELEMENT_SIZE => reply.value(self.format.pixel_bytes()),
            UR_IMAGE_INFO_ROW_PITCH => reply.value(self.row_pitch),
            UR_IMAGE_INFO_SLICE_PITCH if self.kind == UR_MEM_TYPE_IMAGE1D_ARRAY => {
                reply.value(self.row_pitch)
            }
            UR_IMAGE_INFO_SLICE_PITCH => reply.value(if depth + layers > 0 { self.slice_pitch } else { 0 }),
            UR_IMAGE_INFO_WIDTH => reply.value(width),
            UR_IMAGE_INFO_HEIGHT => reply.value(height),
            UR_IMAGE_INFO_DEPTH => reply.value(depth),
            UR_IMAGE_INFO_ARRAY_SIZE => reply.value(layers),
            UR_IMAGE_INFO_NUM_MIP_LEVELS => {
                reply.value(if self.mip_levels > 1 { self.mip_levels } else { 0 })
            }
            _ => reply.value(0u32),
        }
    }
}

pub struct Image<B: Backend> {
    pub desc: ImageDesc,
    current: Mutex<Placed<B>>,
}

/// The driver's image, and the device that it is on.
type Placed<B> = (Retiring<B, Arc<<B as Backend>::Image>>, DeviceRef<B>);

impl<B: Backend> Image<B> {
    pub fn create(context: &Context<B>, desc: ImageDesc, host: HostData) -> Result<Self> {
        let device = context.device_with(Features::IMAGES, "images")?;
        Ok(Self::wrap(context, make_image(context, device, &desc, host)?, desc, device))
    }

    pub fn wrap(context: &Context<B>, raw: B::Image, desc: ImageDesc, device: DeviceRef<B>) -> Self {
        Self { desc, current: Mutex::new((Retiring::new(Arc::new(raw), context), device)) }
    }

    /// The driver's image for `device`. Moving it to another device is rare, and goes through the host.
    pub fn on(&self, context: &Context<B>, device: DeviceRef<B>) -> Result<Arc<B::Image>> {
        device.require(Features::IMAGES, "images")?;
        let mut current = self.current.lock();
        let (image, home) = &*current;
        if !B::OBJECTS_SPAN_DEVICES && !home.is_kin(device) {
            context.timeline.now().wait()?;
            let mut pixels = host_vector(self.desc.slice_pitch * self.desc.extent[2])?;
            let address = Address::of(pixels.as_mut_ptr());
            let (dst, src) =
                (whole(&self.desc, address), ImagePlace::Image { image: &***image, origin: [0; 3] });
            context.run_now(home, |chain| {
                chain.step(&Command::CopyImage { dst, src, extent: self.desc.extent })
            })?;
            let moved = make_image(
                context,
                device,
                &self.desc,
                HostData { address: Some(address), ..HostData::default() },
            )?;
            *current = (Retiring::new(Arc::new(moved), context), device);
        }
        Ok(Arc::clone(&current.0))
    }

    pub fn native(&self) -> Result<usize> {
        self.current.lock().0.native()
    }
}

fn whole<B: Backend>(desc: &ImageDesc, start: Address) -> ImagePlace<'static, B> {
    ImagePlace::Linear(Pitched { start, row_pitch: desc.row_pitch, slice_pitch: desc.slice_pitch })
}

pub fn make_image<B: Backend>(
    context: &Context<B>,
    device: DeviceRef<B>,
    desc: &ImageDesc,
    host: HostData,
) -> Result<B::Image> {
    let for_driver = if B::OBJECTS_SPAN_DEVICES { host } else { HostData::default() };
    let image = Adapter::<B>::with_memory_back(|| context.raw.create_image(&device.raw, desc, for_driver))?;
    if let (Some(address), false) = (host.address, B::OBJECTS_SPAN_DEVICES) {
        let dst = ImagePlace::Image { image: &image, origin: [0; 3] };
        context.run_now(device, |chain| {
            chain.step(&Command::CopyImage { dst, src: whole(desc, address), extent: desc.extent })
        })?;
    }
    Ok(image)
}

pub struct Sampler<B: Backend> {
    pub desc: SamplerDesc,
    raw: Retiring<B, PerDevice<B, B::Sampler>>,
    pub context: Ref<Context<B>>,
}

impl<B: Backend> Sampler<B> {
    /// A sampler that starts with the driver's object from `make`.
    pub fn new(
        context: &Handle<Context<B>>,
        make: impl FnOnce(DeviceRef<B>) -> Result<(B::Sampler, SamplerDesc)>,
    ) -> Result<Ref<Self>> {
        let device = context.device_with(Features::IMAGES, "samplers")?;
        let (first, desc) = make(device)?;
        let raw = Retiring::new(PerDevice::default(), context);
        raw.get_or_make(device, || Ok(first))?;
        Ok(Handle::new(Self { desc, raw, context: context.share() }))
    }

    /// The driver's sampler for `device`, or with `None` the first one.
    pub fn on(&self, device: Option<DeviceRef<B>>) -> Result<Arc<B::Sampler>> {
        let own = device.filter(|_| !B::OBJECTS_SPAN_DEVICES);
        let device = own.map_or_else(|| self.context.device_with(Features::IMAGES, "samplers"), Ok)?;
        self.raw.get_or_make(device, || self.context.raw.create_sampler(&device.raw, &self.desc))
    }
}
