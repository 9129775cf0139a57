//! Bindless images. A handle is a view of an image or an image over USM, which kernels name by its offset
//! in the driver's heap.

use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{BindlessImages, ImageDesc, ImageHandle, ImageMemory, ImageUse, SamplerDesc};
use ferrule_kit::{Error, Result};
use level_zero_sys::*;

use crate::LevelZero;
use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::{Owned, call, get, ze};
use crate::image::{self, Sampler};
use crate::pitched::{self, AllocationRef};

struct BindlessImage {
    image: Owned<ze_image_handle_t>,
    /// This is dropped after the image.
    _allocation: Option<AllocationRef>,
    offset: u64,
}

impl ImageHandle for BindlessImage {
    fn value(&self) -> usize {
        self.offset as usize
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

impl BindlessImages<LevelZero> for Arc<ContextState> {
    fn supports(&self, device: &'static Device, desc: &ImageDesc, linear: bool, _: ImageUse) -> bool {
        // The pitch does not count, as callers ask before they allocate.
        if linear { pitched::describe(device, desc) } else { image::describe(device, desc) }.is_ok()
    }

    unsafe fn create_handle(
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
            bindless.pNext = sampler.as_next();
        }
        let (context, root, chain) = (self.handle(), device.root.handle, bindless.as_next());
        let (image, allocation) = match memory {
            ImageMemory::Image(image) => {
                let native = ze_image_desc_t { pNext: chain, ..image::describe(device, desc)? };
                let image = image.image.handle();
                // SAFETY: the chain of descriptors lives until the call returns, and the kit keeps the image
                // for as long as the view.
                let view = unsafe {
                    Owned::new(ze().zeImageDestroy, |out| {
                        call!(zeImageViewCreateExt?(context, root, &native, image, out))
                    })
                }?;
                (view, None)
            }
            ImageMemory::Linear(start) => {
                let mut over =
                    ze_image_pitched_exp_desc_t { pNext: chain, ptr: start.as_ptr(), ..Default::default() };
                let native = ze_image_desc_t { pNext: over.as_next(), ..pitched::describe(device, desc)? };
                let allocation = AllocationRef::new(self, device, start, desc)?;
                // SAFETY: the chain of descriptors outlives the call, and the memory outlives the image.
                let image = unsafe {
                    Owned::new(ze().zeImageDestroy, |out| call!(zeImageCreate(context, root, &native, out)))
                }?;
                pitched::check_pitch(&image, desc)?;
                (image, Some(allocation))
            }
        };
        let mut handle = BindlessImage { image, _allocation: allocation, offset: 0 };
        // SAFETY: the image is live, and the result is writable.
        handle.offset = unsafe {
            // To the driver the handle is just a number among a kernel's arguments, so a launch would not
            // bring the image in.
            call!(zeContextMakeImageResident(context, device.hardware.handle, handle.image.handle()))?;
            get(|out| call!(zeImageGetDeviceOffsetExp?(handle.image.handle(), out)))?
        };
        Ok(Box::new(handle))
    }
}
