//! Images over device USM. The driver takes only their address, and picks the row pitch itself.

use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, ImageDesc, MemoryKind};
use ferrule_kit::{Error, Result, ensure};
use level_zero_sys::*;

use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::{Owned, call, get};
use crate::image;

/// The driver's pitch, or `None` where no image has these sizes.
pub fn row_pitch(
    context: &ContextState,
    device: &Device,
    row_bytes: usize,
    height: usize,
    pixel_bytes: usize,
) -> Result<Option<usize>> {
    let (Some(max), 1 | 2 | 4 | 8 | 16) = (device.hardware.pitched_limits(), pixel_bytes) else {
        return Ok(None);
    };
    let width = row_bytes.div_ceil(pixel_bytes);
    if !(1..=max.width).contains(&width) || !(1..=max.height).contains(&height) {
        return Ok(None);
    }
    let (context, device, pixel_bytes) = (context.handle(), device.root.handle, pixel_bytes as u32);
    // SAFETY: the result is writable.
    get(|out| unsafe { call!(zeMemGetPitchFor2dImage?(context, device, width, height, pixel_bytes, out)) })
        .map(Some)
}

/// Describes an image over USM to the driver, or refuses one that the device cannot have at any pitch.
pub fn describe(device: &Device, desc: &ImageDesc) -> Result<ze_image_desc_t> {
    let Some(max) = device.hardware.pitched_limits() else {
        return Err(Error::unsupported("bindless images over USM on this driver"));
    };
    if !matches!(desc.kind, UR_MEM_TYPE_IMAGE1D | UR_MEM_TYPE_IMAGE2D) {
        return Err(Error::unsupported("images of this kind in USM"));
    }
    let [width, height, _] = desc.extent;
    ensure!(
        width <= max.width && height <= max.height && width * desc.format.pixel_bytes() <= max.pitch,
        UR_RESULT_ERROR_INVALID_IMAGE_SIZE,
        "an image of {width} by {height} is too large for USM"
    );
    image::describe(device, desc)
}

/// Refuses a new image if the driver would read its rows at another pitch than `desc` gives.
pub fn check_pitch(image: &Owned<ze_image_handle_t>, desc: &ImageDesc) -> Result {
    if desc.kind == UR_MEM_TYPE_IMAGE1D {
        return Ok(());
    }
    // SAFETY: the image is live, and the result is writable.
    let pitch = get(|out| unsafe { call!(zeImageGetMemoryPropertiesExp?(image.handle(), out)) })?.rowPitch;
    ensure!(
        pitch == desc.row_pitch as u64,
        UR_RESULT_ERROR_INVALID_IMAGE_SIZE,
        "the driver reads this image at a row pitch of {pitch}, not {}. Take the pitch from a pitched \
         allocation with the image's width and pixel size",
        desc.row_pitch
    );
    Ok(())
}

/// Delays the free of the allocation under an image, because the driver reads it to destroy the image.
pub struct AllocationRef {
    context: Arc<ContextState>,
    base: Address,
}

impl AllocationRef {
    /// Refuses memory that cannot hold the image. The driver checks only that it is USM.
    pub fn new(
        context: &Arc<ContextState>,
        device: &Device,
        start: Address,
        desc: &ImageDesc,
    ) -> Result<Self> {
        let Some((MemoryKind::Device, owner)) = context.locate(start)? else {
            return Err(Error::unsupported("bindless images over host or shared USM"));
        };
        ensure!(device.root.contains(owner), UR_RESULT_ERROR_INVALID_DEVICE, "{start} is on another device");
        let alignment = device.hardware.pitched.alignment;
        ensure!(
            start.0.is_multiple_of(alignment),
            UR_RESULT_ERROR_INVALID_VALUE,
            "an image starts at a multiple of {alignment}, not at {start}"
        );
        let ([width, height, _], (base, size)) = (desc.extent, context.extent(start)?);
        let (span, room) =
            (desc.row_pitch * (height - 1) + width * desc.format.pixel_bytes(), base.0 + size - start.0);
        ensure!(
            span <= room,
            UR_RESULT_ERROR_INVALID_IMAGE_SIZE,
            "the image spans {span} bytes, and {room} are allocated at {start}"
        );
        context.image_refs.lock().entry(base).or_default().count += 1;
        Ok(Self { context: context.clone(), base })
    }
}

impl Drop for AllocationRef {
    fn drop(&mut self) {
        let mut all = self.context.image_refs.lock();
        let image_refs = all.get_mut(&self.base).expect("this reference is counted");
        image_refs.count -= 1;
        let is_due =
            image_refs.count == 0 && all.remove(&self.base).is_some_and(|image_refs| image_refs.is_freed);
        drop(all);
        if is_due {
            // SAFETY: the kit has freed the allocation, and this was the last image over it.
            drop(unsafe { self.context.free(self.base) });
        }
    }
}
