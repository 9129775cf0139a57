//! Bindless images. A handle is a view of an image, which kernels name by its offset in the driver's heap.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{BindlessImages, ImageDesc, ImageHandle, ImageMemory, ImageUse, SamplerDesc};
use ferrule_kit::{Error, Result};
use ferrule_ze::*;

use crate::LevelZero;
use crate::context::Context;
use crate::device::{Device, Hardware};
use crate::driver::{Owned, call, get, ze};
use crate::image::{self, Sampler};

struct Handle {
    _view: Owned<ze_image_handle_t>,
    offset: u64,
}

impl ImageHandle for Handle {
    fn value(&self) -> usize {
        self.offset as usize
    }
}

impl Hardware {
    pub fn has_bindless_images(&self) -> bool {
        self.images.maxImageDims1D > 0
            && self.driver.has(ZE_BINDLESS_IMAGE_EXP_NAME)
            && ze().zeImageGetDeviceOffsetExp.is_some()
    }
}

/// The driver's sampler has one addressing mode for all dimensions.
fn describe_sampler(sampler: &SamplerDesc, image: &ImageDesc) -> Result<ze_sampler_desc_t> {
    let dimensions = match image.kind {
        UR_MEM_TYPE_IMAGE3D => 3,
        UR_MEM_TYPE_IMAGE2D | UR_MEM_TYPE_IMAGE2D_ARRAY => 2,
        _ => 1,
    };
    if sampler.addressing[..dimensions].iter().any(|&mode| mode != sampler.addressing[0]) {
        return Err(Error::unsupported("addressing modes that differ between dimensions"));
    }
    Ok(Sampler::describe(sampler))
}

impl BindlessImages<LevelZero> for Context {
    fn supports(&self, device: &'static Device, desc: &ImageDesc, linear: bool, _: ImageUse) -> bool {
        !linear && image::describe(device, desc).is_ok()
    }

    fn create_handle(
        &self,
        device: &'static Device,
        memory: ImageMemory<LevelZero>,
        desc: &ImageDesc,
        sampler: Option<&SamplerDesc>,
    ) -> Result<Box<dyn ImageHandle>> {
        // The driver would read USM at a row pitch of its own choice, whatever the caller's is.
        let ImageMemory::Image(image) = memory else {
            return Err(Error::unsupported("bindless images over USM"));
        };
        let mut sampler = sampler.map(|sampler| describe_sampler(sampler, desc)).transpose()?;
        let mut bindless =
            ze_image_bindless_exp_desc_t { flags: ZE_IMAGE_BINDLESS_EXP_FLAG_BINDLESS, ..Default::default() };
        if let Some(sampler) = &mut sampler {
            bindless.flags |= ZE_IMAGE_BINDLESS_EXP_FLAG_SAMPLED_IMAGE;
            bindless.pNext = Next::to(sampler);
        }
        let native = ze_image_desc_t { pNext: Next::to(&mut bindless), ..image::describe(device, desc)? };
        let (context, image) = (self.0.handle(), image.image.handle);
        // SAFETY: the chain of descriptors lives until the call returns, and the kit keeps the image for as
        // long as the view.
        let create =
            |out| unsafe { call!(zeImageViewCreateExt?(context, device.root.handle, &native, image, out)) };
        let view = Owned::new(ze().zeImageDestroy, create)?;
        // SAFETY: the view is live, and the result is writable.
        let offset = unsafe {
            // To the driver the handle is just a number among a kernel's arguments, so a launch would not
            // bring the image in.
            call!(zeContextMakeImageResident(context, device.hardware.handle, view.handle))?;
            get(|out| call!(zeImageGetDeviceOffsetExp?(view.handle, out)))?
        };
        Ok(Box::new(Handle { _view: view, offset }))
    }
}
