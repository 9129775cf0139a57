//! Bindless images. A handle is a view of an image or an image over USM, which kernels name by its offset
//! in the driver's heap.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{BindlessImages, ImageDesc, ImageHandle, ImageMemory, ImageUse, SamplerDesc};
use ferrule_kit::{Error, Result};
use level_zero_sys::*;

use crate::LevelZero;
use crate::context::Context;
use crate::device::{Device, Hardware};
use crate::driver::{Owned, call, get, ze};
use crate::image::{self, Sampler};
use crate::pitched::{self, Pin};

struct Handle {
    image: Owned<ze_image_handle_t>,
    /// It goes after the image.
    _pin: Option<Pin>,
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
        // The pitch does not count, as callers ask before they allocate.
        if linear { pitched::describe(device, desc) } else { image::describe(device, desc) }.is_ok()
    }

    fn create_handle(
        &self,
        device: &'static Device,
        memory: ImageMemory<LevelZero>,
        desc: &ImageDesc,
        sampler: Option<&SamplerDesc>,
    ) -> Result<Box<dyn ImageHandle>> {
        let mut sampler = sampler.map(|sampler| describe_sampler(sampler, desc)).transpose()?;
        let mut bindless =
            ze_image_bindless_exp_desc_t { flags: ZE_IMAGE_BINDLESS_EXP_FLAG_BINDLESS, ..Default::default() };
        if let Some(sampler) = &mut sampler {
            bindless.flags |= ZE_IMAGE_BINDLESS_EXP_FLAG_SAMPLED_IMAGE;
            bindless.pNext = Next::to(sampler);
        }
        let (context, root, chain) = (self.0.handle(), device.root.handle, Next::to(&mut bindless));
        let (image, pin) = match memory {
            ImageMemory::Image(image) => {
                let native = ze_image_desc_t { pNext: chain, ..image::describe(device, desc)? };
                let image = image.image.handle;
                // SAFETY: the chain of descriptors lives until the call returns, and the kit keeps the image
                // for as long as the view.
                let create =
                    |out| unsafe { call!(zeImageViewCreateExt?(context, root, &native, image, out)) };
                (Owned::new(ze().zeImageDestroy, create)?, None)
            }
            ImageMemory::Linear(start) => {
                let mut over =
                    ze_image_pitched_exp_desc_t { pNext: chain, ptr: start.as_ptr(), ..Default::default() };
                let native =
                    ze_image_desc_t { pNext: Next::to(&mut over), ..pitched::describe(device, desc)? };
                let pin = Pin::new(&self.0, device, start, desc)?;
                // SAFETY: the chain of descriptors outlives the call, and the pin keeps the memory.
                let create = |out| unsafe { call!(zeImageCreate(context, root, &native, out)) };
                let image = Owned::new(ze().zeImageDestroy, create)?;
                pitched::check_pitch(image.handle, desc)?;
                (image, Some(pin))
            }
        };
        let mut handle = Handle { image, _pin: pin, offset: 0 };
        // SAFETY: the image is live, and the result is writable.
        handle.offset = unsafe {
            // To the driver the handle is just a number among a kernel's arguments, so a launch would not
            // bring the image in.
            call!(zeContextMakeImageResident(context, device.hardware.handle, handle.image.handle))?;
            get(|out| call!(zeImageGetDeviceOffsetExp?(handle.image.handle, out)))?
        };
        Ok(Box::new(handle))
    }
}
