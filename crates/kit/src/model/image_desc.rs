//! Checking an image's description, and locating its pixels.

use ferrule_abi::*;

use super::rect::{Layout, too_large};
use crate::backend::{Access, Address, ImageDesc, ImageFormat, Pitched};
use crate::{Error, Result, ensure, error};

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
}
