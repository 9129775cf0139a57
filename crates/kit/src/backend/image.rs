//! Images and samplers, bound and bindless.

use ferrule_abi::*;

use super::{Access, Address, Backend, Object};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    pub order: ur_image_channel_order_t,
    pub channel: ur_image_channel_type_t,
}

impl ImageFormat {
    pub fn channels(self) -> usize {
        match self.order {
            UR_IMAGE_CHANNEL_ORDER_A
            | UR_IMAGE_CHANNEL_ORDER_R
            | UR_IMAGE_CHANNEL_ORDER_INTENSITY
            | UR_IMAGE_CHANNEL_ORDER_LUMINANCE => 1,
            UR_IMAGE_CHANNEL_ORDER_RG | UR_IMAGE_CHANNEL_ORDER_RA | UR_IMAGE_CHANNEL_ORDER_RX => 2,
            UR_IMAGE_CHANNEL_ORDER_RGB | UR_IMAGE_CHANNEL_ORDER_RGX => 3,
            _ => 4,
        }
    }

    pub fn pixel_bytes(self) -> usize {
        match self.channel {
            // These pack all channels into one number.
            UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565 | UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555 => 2,
            UR_IMAGE_CHANNEL_TYPE_INT_101010 => 4,
            UR_IMAGE_CHANNEL_TYPE_SNORM_INT8
            | UR_IMAGE_CHANNEL_TYPE_UNORM_INT8
            | UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8
            | UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 => self.channels(),
            UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32
            | UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32
            | UR_IMAGE_CHANNEL_TYPE_FLOAT => 4 * self.channels(),
            _ => 2 * self.channels(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageDesc {
    pub kind: ur_mem_type_t,
    pub format: ImageFormat,
    /// Width, height and depth, each at least 1. The layers of an array or the faces of a cube map are
    /// the dimension after the image's last.
    pub extent: [usize; 3],
    /// At least 1.
    pub mip_levels: u32,
    /// Of the host data or the USM behind it. Never zero.
    pub row_pitch: usize,
    pub slice_pitch: usize,
    pub access: Access,
    pub bindless: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SamplerDesc {
    pub normalized: bool,
    pub addressing: [ur_sampler_addressing_mode_t; 3],
    pub filter: ur_sampler_filter_mode_t,
    pub mip: Option<MipSampling>,
    pub seamless_cube_map: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MipSampling {
    pub filter: ur_sampler_filter_mode_t,
    pub min_level: f32,
    pub max_level: f32,
    pub max_anisotropy: f32,
}

pub trait Image: Object + Sized {
    /// One level of a mipmap, as an image that this one outlives.
    fn mip_level(&self, _level: u32) -> Result<Self> {
        Err(Error::unsupported("mipmaps"))
    }
}

/// The memory that a bindless handle reads.
pub enum ImageMemory<'a, B: Backend> {
    Image(&'a B::Image),
    Linear(Address),
}

/// A handle that kernels take by value. Dropping it destroys the handle.
pub trait ImageHandle: Send + Sync {
    fn value(&self) -> usize;
}

/// What [`BindlessImages::supports`] is asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageUse {
    Storage,
    Unsampled,
    Sampled,
}

pub trait BindlessImages<B: Backend> {
    /// Whether such an image works, in USM if `linear` and else from [`Context::create_image`].
    fn supports(&self, device: &'static B::Device, desc: &ImageDesc, linear: bool, usage: ImageUse) -> bool;

    /// # Safety
    /// The memory must cover `desc`, and outlive the handle.
    unsafe fn create_handle(
        &self,
        device: &'static B::Device,
        memory: ImageMemory<B>,
        desc: &ImageDesc,
        sampler: Option<&SamplerDesc>,
    ) -> Result<Box<dyn ImageHandle>>;
}
