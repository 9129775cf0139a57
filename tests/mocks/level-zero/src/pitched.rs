//! Images over USM. As on Intel's driver, the caller has no say in their row pitch.

use level_zero_sys::*;

use crate::Driver;
use crate::config::{CONFIG, Device};
use crate::failure::{CallResult, Failure, require};
use crate::image::{Bindless, Image, Storage, UsmLayout};

pub const MAX_SIDE: usize = 16384;
pub const MAX_PITCH: usize = 256 << 10;
pub const ALIGNMENT: usize = 64;

/// Whether it is a driver that reports the alignment, and finds an image inside an allocation.
pub fn is_recent() -> bool {
    CONFIG.since(14)
}

/// It depends on the pixel size too, so that no caller gets by with an alignment in bytes.
fn row_pitch(width: usize, height: usize, pixel_bytes: usize) -> CallResult<usize> {
    let fits = [width, height].iter().all(|side| (1..=MAX_SIDE).contains(side));
    require!(fits, ZE_RESULT_ERROR_INVALID_ARGUMENT, "no image in USM is {width} by {height}");
    Ok((width.next_multiple_of(16) * pixel_bytes).next_multiple_of(ALIGNMENT))
}

impl Driver {
    pub fn zeMemGetPitchFor2dImage(
        &mut self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        width: usize,
        height: usize,
        element_size: u32,
        out: &mut usize,
    ) -> CallResult {
        self.contexts.get(context)?;
        Device::of(device)?;
        let is_pixel = [1, 2, 4, 8, 16].contains(&element_size);
        require!(is_pixel, ZE_RESULT_ERROR_INVALID_ARGUMENT, "no pixel has {element_size} bytes");
        *out = row_pitch(width, height, element_size as usize)?;
        Ok(())
    }

    pub fn zeImageGetMemoryPropertiesExp(
        &mut self,
        image: ze_image_handle_t,
        out: &mut ze_image_memory_properties_exp_t,
    ) -> CallResult {
        let Image { storage: Storage::Usm(rows), desc, .. } = self.images.get(image)? else {
            return Err(Failure::Refused(
                ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                "the layout is OpenCL's".into(),
            ));
        };
        let size = rows.pitch as u64 * u64::from(desc.height);
        (out.rowPitch, out.slicePitch, out.size) = (rows.pitch as u64, size, size);
        Ok(())
    }

    /// Where a new image lies. A launch checks its end, as a caller may make one only to learn its pitch.
    ///
    /// # Safety
    /// The pointers among the arguments must be those of the current API call.
    pub unsafe fn rows(
        &self,
        context: ze_context_handle_t,
        device: Device,
        desc: &ze_image_desc_t,
        start: usize,
        pixel_bytes: usize,
    ) -> CallResult<UsmLayout> {
        let code = ZE_RESULT_ERROR_INVALID_ARGUMENT;
        require!(Bindless::of(desc)?.is_some(), code, "an image over USM must be bindless");
        let is_flat = desc.type_ == ZE_IMAGE_TYPE_2D || (desc.type_, desc.height) == (ZE_IMAGE_TYPE_1D, 1);
        require!(is_flat, code, "an image over USM is 1D or 2D");
        let found = self.allocation(start).filter(|(_, held)| held.context == context && held.is_on(device));
        let Some((base, _)) = found else {
            return Err(Failure::Misused(code, format!("{start:#x} is not device memory of {device}")));
        };
        require!(start == base || is_recent(), code, "the image would start at {base:#x}, not {start:#x}");
        require!(start.is_multiple_of(ALIGNMENT), code, "{start:#x} is not aligned for an image");
        let width = desc.width as usize;
        let pitch = row_pitch(width, desc.height as usize, pixel_bytes)?;
        self.require_reach(context, device, start..start + width * pixel_bytes)?;
        Ok(UsmLayout { context, base, start, pitch })
    }

    /// Intel's driver follows an image's pointer to its allocation, even to destroy it.
    pub fn require_no_image_over(&self, base: usize) -> CallResult {
        let mut images = self.images.objects.values().map(|(_, image)| &image.storage);
        let is_covered = images.any(|storage| matches!(storage, Storage::Usm(rows) if rows.base == base));
        require!(!is_covered, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "an image lies over {base:#x}");
        Ok(())
    }
}
