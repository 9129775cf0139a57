//! Images and samplers, bound and bindless.

use std::ffi::c_void;

use strum::FromRepr;

use super::common::{ur_rect_offset_t, ur_rect_region_t, ur_structure_type_t};
use crate::raw::{Raw, c_enums};

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_mem_type_t {
    UR_MEM_TYPE_IMAGE2D = 0,
    UR_MEM_TYPE_IMAGE3D = 1,
    UR_MEM_TYPE_IMAGE2D_ARRAY = 2,
    UR_MEM_TYPE_IMAGE1D = 3,
    UR_MEM_TYPE_IMAGE1D_ARRAY = 4,
    UR_MEM_TYPE_IMAGE_CUBEMAP_EXP = 0x2000,
    UR_MEM_TYPE_IMAGE_GATHER_EXP = 0x2001,
    UR_MEM_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_image_channel_order_t {
    UR_IMAGE_CHANNEL_ORDER_A = 0,
    UR_IMAGE_CHANNEL_ORDER_R = 1,
    UR_IMAGE_CHANNEL_ORDER_RG = 2,
    UR_IMAGE_CHANNEL_ORDER_RA = 3,
    UR_IMAGE_CHANNEL_ORDER_RGB = 4,
    UR_IMAGE_CHANNEL_ORDER_RGBA = 5,
    UR_IMAGE_CHANNEL_ORDER_BGRA = 6,
    UR_IMAGE_CHANNEL_ORDER_ARGB = 7,
    UR_IMAGE_CHANNEL_ORDER_ABGR = 8,
    UR_IMAGE_CHANNEL_ORDER_INTENSITY = 9,
    UR_IMAGE_CHANNEL_ORDER_LUMINANCE = 10,
    UR_IMAGE_CHANNEL_ORDER_RX = 11,
    UR_IMAGE_CHANNEL_ORDER_RGX = 12,
    UR_IMAGE_CHANNEL_ORDER_RGBX = 13,
    UR_IMAGE_CHANNEL_ORDER_SRGBA = 14,
    UR_IMAGE_CHANNEL_ORDER_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_image_channel_type_t {
    UR_IMAGE_CHANNEL_TYPE_SNORM_INT8 = 0,
    UR_IMAGE_CHANNEL_TYPE_SNORM_INT16 = 1,
    UR_IMAGE_CHANNEL_TYPE_UNORM_INT8 = 2,
    UR_IMAGE_CHANNEL_TYPE_UNORM_INT16 = 3,
    UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565 = 4,
    UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555 = 5,
    UR_IMAGE_CHANNEL_TYPE_INT_101010 = 6,
    UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8 = 7,
    UR_IMAGE_CHANNEL_TYPE_SIGNED_INT16 = 8,
    UR_IMAGE_CHANNEL_TYPE_SIGNED_INT32 = 9,
    UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8 = 10,
    UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16 = 11,
    UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32 = 12,
    UR_IMAGE_CHANNEL_TYPE_HALF_FLOAT = 13,
    UR_IMAGE_CHANNEL_TYPE_FLOAT = 14,
    UR_IMAGE_CHANNEL_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_image_info_t {
    UR_IMAGE_INFO_FORMAT = 0,
    UR_IMAGE_INFO_ELEMENT_SIZE = 1,
    UR_IMAGE_INFO_ROW_PITCH = 2,
    UR_IMAGE_INFO_SLICE_PITCH = 3,
    UR_IMAGE_INFO_WIDTH = 4,
    UR_IMAGE_INFO_HEIGHT = 5,
    UR_IMAGE_INFO_DEPTH = 6,
    UR_IMAGE_INFO_ARRAY_SIZE = 7,
    UR_IMAGE_INFO_NUM_MIP_LEVELS = 8,
    UR_IMAGE_INFO_NUM_SAMPLES = 9,
    UR_IMAGE_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_image_format_t {
    pub channelOrder: Raw<ur_image_channel_order_t>,
    pub channelType: Raw<ur_image_channel_type_t>,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_image_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub r#type: Raw<ur_mem_type_t>,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub arraySize: usize,
    pub rowPitch: usize,
    pub slicePitch: usize,
    pub numMipLevel: u32,
    pub numSamples: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_sampler_filter_mode_t {
    UR_SAMPLER_FILTER_MODE_NEAREST = 0,
    UR_SAMPLER_FILTER_MODE_LINEAR = 1,
    UR_SAMPLER_FILTER_MODE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_sampler_addressing_mode_t {
    UR_SAMPLER_ADDRESSING_MODE_NONE = 0,
    UR_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE = 1,
    UR_SAMPLER_ADDRESSING_MODE_CLAMP = 2,
    UR_SAMPLER_ADDRESSING_MODE_REPEAT = 3,
    UR_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT = 4,
    UR_SAMPLER_ADDRESSING_MODE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_sampler_info_t {
    UR_SAMPLER_INFO_REFERENCE_COUNT = 0,
    UR_SAMPLER_INFO_CONTEXT = 1,
    UR_SAMPLER_INFO_NORMALIZED_COORDS = 2,
    UR_SAMPLER_INFO_ADDRESSING_MODE = 3,
    UR_SAMPLER_INFO_FILTER_MODE = 4,
    UR_SAMPLER_INFO_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_sampler_desc_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub normalizedCoords: bool,
    pub addressingMode: Raw<ur_sampler_addressing_mode_t>,
    pub filterMode: Raw<ur_sampler_filter_mode_t>,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_sampler_native_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub isNativeHandleOwned: bool,
}

pub type ur_exp_image_native_handle_t = usize;

pub type ur_exp_image_mem_native_handle_t = usize;

pub type ur_exp_image_copy_flags_t = u32;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_image_copy_flag_t {
    UR_EXP_IMAGE_COPY_FLAG_HOST_TO_DEVICE = 1 << 0,
    UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_HOST = 1 << 1,
    UR_EXP_IMAGE_COPY_FLAG_DEVICE_TO_DEVICE = 1 << 2,
    UR_EXP_IMAGE_COPY_FLAG_HOST_TO_HOST = 1 << 3,
    UR_EXP_IMAGE_COPY_FLAG_FORCE_UINT32 = 0x7fffffff,
}

pub const UR_EXP_IMAGE_COPY_FLAGS_MASK: u32 = 0xfffffff0;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_sampler_cubemap_filter_mode_t {
    UR_EXP_SAMPLER_CUBEMAP_FILTER_MODE_DISJOINTED = 0,
    UR_EXP_SAMPLER_CUBEMAP_FILTER_MODE_SEAMLESS = 1,
    UR_EXP_SAMPLER_CUBEMAP_FILTER_MODE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ur_exp_image_mem_type_t {
    UR_EXP_IMAGE_MEM_TYPE_USM_POINTER = 0,
    UR_EXP_IMAGE_MEM_TYPE_OPAQUE_HANDLE = 1,
    UR_EXP_IMAGE_MEM_TYPE_FORCE_UINT32 = 0x7fffffff,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_sampler_mip_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub minMipmapLevelClamp: f32,
    pub maxMipmapLevelClamp: f32,
    pub maxAnisotropy: f32,
    pub mipFilterMode: Raw<ur_sampler_filter_mode_t>,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_sampler_addr_modes_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub addrModes: [Raw<ur_sampler_addressing_mode_t>; 3],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_sampler_cubemap_properties_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *mut c_void,
    pub cubemapFilterMode: Raw<ur_exp_sampler_cubemap_filter_mode_t>,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ur_exp_image_copy_region_t {
    pub stype: Raw<ur_structure_type_t>,
    pub pNext: *const c_void,
    pub srcOffset: ur_rect_offset_t,
    pub dstOffset: ur_rect_offset_t,
    pub copyExtent: ur_rect_region_t,
}

c_enums!(
    ur_mem_type_t,
    ur_image_channel_order_t,
    ur_image_channel_type_t,
    ur_image_info_t,
    ur_sampler_filter_mode_t,
    ur_sampler_addressing_mode_t,
    ur_sampler_info_t,
    ur_exp_image_copy_flag_t,
    ur_exp_sampler_cubemap_filter_mode_t,
    ur_exp_image_mem_type_t
);
