//! Bindless images: the driver's surface and texture objects.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    BindlessImages, ImageDesc, ImageFormat, ImageHandle, ImageMemory, ImageUse, SamplerDesc,
};
use ferrule_kit::{Error, Result};

use crate::api::{
    ADDRESS_BORDER, ADDRESS_CLAMP, ADDRESS_MIRROR, ADDRESS_WRAP, FILTER_LINEAR, FILTER_POINT, RESOURCE_ARRAY,
    RESOURCE_LINEAR, RESOURCE_MIPMAP, RESOURCE_PITCHED, ResourceDesc, TEXTURE_NORMALIZED,
    TEXTURE_READ_AS_INTEGER, TEXTURE_SEAMLESS_CUBE_MAP, TextureDesc, output,
};
use crate::context::Context;
use crate::device::Device;
use crate::gpu::Gpu;
use crate::image::{array_desc, driver_format};
use crate::vendor::{Attribute, Engine, Vendor};

struct Handle {
    gpu: &'static Gpu,
    value: u64,
    is_texture: bool,
}

impl ImageHandle for Handle {
    fn value(&self) -> usize {
        self.value as usize
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and no work uses it.
        self.gpu.release(|api| unsafe {
            if self.is_texture { api.texture_destroy(self.value) } else { api.surface_destroy(self.value) }
        });
    }
}

fn resource_desc<V: Vendor>(memory: &ImageMemory<Engine<V>>, desc: &ImageDesc) -> Result<ResourceDesc> {
    let (format, channels) = driver_format(desc.format, true)?;
    let [width, height, _] = desc.extent;
    Ok(match (memory, desc.kind) {
        (ImageMemory::Image(image), _) => {
            let kind = if image.desc.mip_levels == 1 { RESOURCE_ARRAY } else { RESOURCE_MIPMAP };
            ResourceDesc { kind, memory: image.memory.0, ..ResourceDesc::default() }
        }
        (ImageMemory::Linear(address), UR_MEM_TYPE_IMAGE1D) => {
            let width = width.saturating_mul(desc.format.pixel_bytes());
            ResourceDesc {
                kind: RESOURCE_LINEAR,
                memory: address.0,
                format,
                channels,
                width,
                ..ResourceDesc::default()
            }
        }
        (ImageMemory::Linear(address), UR_MEM_TYPE_IMAGE2D) => {
            let (kind, pitch) = (RESOURCE_PITCHED, desc.row_pitch);
            ResourceDesc {
                kind,
                memory: address.0,
                format,
                channels,
                width,
                height,
                pitch,
                ..ResourceDesc::default()
            }
        }
        (ImageMemory::Linear(_), _) => return Err(Error::unsupported("images of this kind in USM")),
    })
}

fn texture_desc(sampler: &SamplerDesc, format: ImageFormat) -> TextureDesc {
    let filter = |filter| if filter == UR_SAMPLER_FILTER_MODE_LINEAR { FILTER_LINEAR } else { FILTER_POINT };
    let addressing = sampler.addressing.map(|mode| match mode {
        UR_SAMPLER_ADDRESSING_MODE_CLAMP => ADDRESS_BORDER,
        UR_SAMPLER_ADDRESSING_MODE_REPEAT => ADDRESS_WRAP,
        UR_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT => ADDRESS_MIRROR,
        _ => ADDRESS_CLAMP,
    });
    let becomes_fraction = matches!(
        format.channel,
        UR_IMAGE_CHANNEL_TYPE_UNORM_INT8
            | UR_IMAGE_CHANNEL_TYPE_UNORM_INT16
            | UR_IMAGE_CHANNEL_TYPE_SNORM_INT8
            | UR_IMAGE_CHANNEL_TYPE_SNORM_INT16
    );
    let flags = [
        (!becomes_fraction, TEXTURE_READ_AS_INTEGER),
        (sampler.normalized, TEXTURE_NORMALIZED),
        (sampler.seamless_cube_map, TEXTURE_SEAMLESS_CUBE_MAP),
    ];
    let flags = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).sum();
    let plain = TextureDesc { addressing, filter: filter(sampler.filter), flags, ..TextureDesc::default() };
    sampler.mip.map_or(plain, |mip| TextureDesc {
        mip_filter: filter(mip.filter),
        min_level: mip.min_level,
        max_level: mip.max_level,
        max_anisotropy: mip.max_anisotropy as u32,
        ..plain
    })
}

/// Whether the axes that the image has are addressed in different ways.
fn modes_differ(sampler: &SamplerDesc, desc: &ImageDesc) -> bool {
    let [x, y, z] = texture_desc(sampler, desc.format).addressing;
    match desc.kind {
        UR_MEM_TYPE_IMAGE1D | UR_MEM_TYPE_IMAGE1D_ARRAY => false,
        UR_MEM_TYPE_IMAGE3D => x != y || x != z,
        _ => x != y,
    }
}

impl<V: Vendor> BindlessImages<Engine<V>> for Context {
    fn supports(&self, device: &'static Device, desc: &ImageDesc, linear: bool, usage: ImageUse) -> bool {
        if !linear {
            let has_surface = desc.mip_levels == 1 && desc.kind != UR_MEM_TYPE_IMAGE_GATHER_EXP;
            return array_desc(device.gpu, desc).is_ok() && (usage != ImageUse::Unsampled || has_surface);
        }
        let fits = |size, limit| device.gpu.attribute(limit).is_ok_and(|most| size <= most);
        usage != ImageUse::Unsampled
            && desc.mip_levels == 1
            && matches!(desc.kind, UR_MEM_TYPE_IMAGE1D | UR_MEM_TYPE_IMAGE2D)
            && driver_format(desc.format, true).is_ok()
            && fits(desc.extent[0], Attribute::LinearImageWidth)
            && fits(desc.extent[1], Attribute::LinearImageHeight)
    }

    unsafe fn create_handle(
        &self,
        device: &'static Device,
        memory: ImageMemory<Engine<V>>,
        desc: &ImageDesc,
        sampler: Option<&SamplerDesc>,
    ) -> Result<Box<dyn ImageHandle>> {
        let value = match (sampler, &memory) {
            (Some(sampler), _) if !device.gpu.driver.addresses_each_axis() && modes_differ(sampler, desc) => {
                return Err(Error::unsupported("another addressing mode on each axis"));
            }
            (Some(sampler), _) => {
                let (resource, api) = (resource_desc(&memory, desc)?, device.gpu.enter()?);
                let sampling = texture_desc(sampler, desc.format);
                // SAFETY: the driver checks the memory, and the call writes one handle.
                output(|texture| unsafe {
                    api.texture_create(texture, &resource, &sampling, std::ptr::null())
                })?
            }
            (None, ImageMemory::Image(image)) => image.create_surface()?,
            (None, ImageMemory::Linear(_)) => return Err(Error::unsupported("unsampled images in USM")),
        };
        Ok(Box::new(Handle { gpu: device.gpu, value, is_texture: sampler.is_some() }))
    }
}
