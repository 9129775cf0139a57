//! Images that are memory objects, and samplers.

use std::sync::Arc;

use ferrule_support::sync::{Mutex, rank};

use super::context::Context;
use super::device::{DeviceRef, PerDevice};
use super::handle::{Handle, Ref};
use super::timeline::Retiring;
use super::upkeep::retry_after_trim;
use crate::Result;
use crate::backend::{
    Address, Backend, Command, Context as _, Features, HostData, ImageDesc, ImagePlace, Object as _, Pitched,
    SamplerDesc,
};
use crate::host::host_vector;

pub struct Image<B: Backend> {
    pub desc: ImageDesc,
    current: Mutex<Placed<B>, rank::Residency>,
}

/// The driver's image, and the device that it is on.
type Placed<B> = (Retiring<B, Arc<<B as Backend>::Image>>, DeviceRef<B>);

impl<B: Backend> Image<B> {
    pub fn create(context: &Context<B>, desc: ImageDesc, host: HostData) -> Result<Self> {
        let device = context.device_with(Features::IMAGES, "images")?;
        Ok(Self::wrap(context, make_image(context, device, &desc, host)?, desc, device))
    }

    pub fn wrap(context: &Context<B>, raw: B::Image, desc: ImageDesc, device: DeviceRef<B>) -> Self {
        Self { desc, current: Mutex::new((Retiring::new(Arc::new(raw), &context.timeline), device)) }
    }

    /// The driver's image for `device`. Moving it to another device is rare, and goes through the host.
    pub fn on(&self, context: &Context<B>, device: DeviceRef<B>) -> Result<Arc<B::Image>> {
        device.require(Features::IMAGES, "images")?;
        let mut current = self.current.lock();
        let (image, home) = &*current;
        if !B::OBJECTS_SPAN_DEVICES && !home.same_root(device) {
            context.timeline.now().wait()?;
            let mut pixels = host_vector(self.desc.slice_pitch * self.desc.extent[2])?;
            let address = Address::of(pixels.as_mut_ptr());
            let (dst, src) =
                (whole(&self.desc, address), ImagePlace::Image { image: &***image, origin: [0; 3] });
            context.run_now(home, |submission| {
                submission.step(&Command::CopyImage { dst, src, extent: self.desc.extent })
            })?;
            let moved = make_image(
                context,
                device,
                &self.desc,
                HostData { address: Some(address), ..HostData::default() },
            )?;
            *current = (Retiring::new(Arc::new(moved), &context.timeline), device);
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
    // SAFETY: the C API requires host memory that covers the image.
    let image = retry_after_trim(|| unsafe { context.raw.create_image(&device.raw, desc, for_driver) })?;
    if let (Some(address), false) = (host.address, B::OBJECTS_SPAN_DEVICES) {
        let dst = ImagePlace::Image { image: &image, origin: [0; 3] };
        context.run_now(device, |submission| {
            submission.step(&Command::CopyImage { dst, src: whole(desc, address), extent: desc.extent })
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
        let raw = Retiring::new(PerDevice::default(), &context.timeline);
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
