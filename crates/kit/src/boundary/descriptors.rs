//! Property structs and their `pNext` chains.
//!
//! The first struct's `stype` is never read, because libsycl often leaves it zero.

use std::ffi::{CStr, c_void};

use ferrule_abi::*;

use super::from_raw::{FromRaw, Names};
use super::values::{array, member, required};
use crate::backend::{ImageFormat, MipSampling, Native, Partition, SamplerDesc};
use crate::host::host_list;
use crate::model::{Alignment, Flags, Out, PoolSettings, QueueFlags};
use crate::{Error, Result, bail, ensure, limits};

/// The struct tagged `tag` in the chain that starts at `next`.
///
/// # Safety
/// `next` is null or starts a chain of structs that live for `'a`, and `T` is the type of `tag`.
unsafe fn chained<'a, T>(mut next: *const c_void, tag: ur_structure_type_t) -> Result<Option<&'a T>> {
    for _ in 0..limits::CHAIN_LENGTH {
        // SAFETY: every struct in a chain starts as `ur_base_desc_t` does.
        let Some(base) = (unsafe { next.cast::<ur_base_desc_t>().as_ref() }) else { return Ok(None) };
        if base.stype == tag {
            // SAFETY: the tag says that it is a `T`.
            return Ok(Some(unsafe { &*next.cast() }));
        }
        next = base.pNext;
    }
    bail!(UR_RESULT_ERROR_INVALID_VALUE, "a pNext chain is longer than {} structs", limits::CHAIN_LENGTH)
}

/// Whether we are to release an imported native object.
pub struct IsOwned(pub bool);

impl IsOwned {
    pub fn of(self, handle: ur_native_handle_t) -> Native {
        Native { handle, owned: self.0 }
    }
}

macro_rules! owned {
    ($($properties:ident),+) => {$(
        impl FromRaw<*const $properties> for IsOwned {
            unsafe fn from_raw(raw: *const $properties, _: Names) -> Result<Self> {
                // SAFETY: as the caller promises.
                Ok(Self(unsafe { raw.as_ref() }.is_some_and(|properties| properties.isNativeHandleOwned)))
            }
        }
    )+};
}
owned!(
    ur_context_native_properties_t,
    ur_mem_native_properties_t,
    ur_sampler_native_properties_t,
    ur_program_native_properties_t,
    ur_kernel_native_properties_t,
    ur_event_native_properties_t
);

/// Structs that hold nothing but flags.
macro_rules! flags_of {
    ($($properties:ident.$field:ident: $mask:ident),+) => {$(
        impl FromRaw<*const $properties> for Flags<$mask> {
            #[inline]
            unsafe fn from_raw(raw: *const $properties, names: Names) -> Result<Self> {
                // SAFETY: as the caller promises.
                Self::new(unsafe { raw.as_ref() }.map_or(0, |properties| properties.$field), names[0])
            }
        }
    )+};
}
flags_of!(
    ur_context_properties_t.flags: UR_CONTEXT_FLAGS_MASK,
    ur_physical_mem_properties_t.flags: UR_PHYSICAL_MEM_FLAGS_MASK,
    ur_kernel_arg_mem_obj_properties_t.memoryAccess: UR_MEM_FLAGS_MASK,
    ur_exp_async_usm_alloc_properties_t.flags: UR_EXP_ASYNC_USM_ALLOC_FLAGS_MASK,
    ur_exp_enqueue_ext_properties_t.flags: UR_EXP_ENQUEUE_EXT_FLAGS_MASK,
    ur_exp_enqueue_native_command_properties_t.flags: UR_EXP_ENQUEUE_NATIVE_COMMAND_FLAGS_MASK
);

/// Structs with no pointer that is followed, which the API functions read for themselves.
macro_rules! copied {
    ($($pointer:ty => $target:ident),+) => {$(
        impl FromRaw<$pointer> for $target {
            unsafe fn from_raw(raw: $pointer, names: Names) -> Result<Self> {
                // SAFETY: as the caller promises.
                unsafe { required(raw, names) }.copied()
            }
        }
    )+};
}
copied!(
    *const ur_buffer_region_t => ur_buffer_region_t,
    *const ferrule_ipc_handle_t => ferrule_ipc_handle_t,
    *const ur_image_desc_t => ur_image_desc_t,
    *const ur_exp_command_buffer_desc_t => ur_exp_command_buffer_desc_t,
    *mut ur_exp_image_copy_region_t => ur_exp_image_copy_region_t
);

impl FromRaw<*const ur_device_partition_properties_t> for Partition {
    unsafe fn from_raw(raw: *const ur_device_partition_properties_t, names: Names) -> Result<Self> {
        const LIST: Names = &["pProperties->pProperties"];
        // SAFETY: as the caller promises.
        let list = unsafe {
            let properties = required(raw, names)?;
            required(properties.pProperties, LIST)?;
            array(properties.pProperties, properties.PropCount, limits::LIST_LENGTH, LIST)?
        };
        // SAFETY: every member of the union is one `u32`.
        let value = |property: &ur_device_partition_property_t| unsafe { property.value.count };
        let Some(first) = list.first() else { bail!(UR_RESULT_ERROR_INVALID_VALUE, "PropCount is zero") };
        let kind = member(first.r#type, "the partition type")?;
        let one_kind = list.iter().all(|property| property.r#type == kind);
        Ok(match (kind, list.len(), value(first)) {
            (UR_DEVICE_PARTITION_BY_COUNTS, ..) if one_kind => {
                Self::ByCounts(host_list(list.iter().map(value).map(Ok))?)
            }
            (UR_DEVICE_PARTITION_EQUALLY, 1, units) => Self::Equally(units),
            (UR_DEVICE_PARTITION_BY_CSLICE, 1, 0) => Self::ByComputeSlice,
            (UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, 1, domain) => Self::ByAffinityDomain(
                member(Raw::new(domain), "the affinity domain")
                    .map_err(|error| error.with_code(UR_RESULT_ERROR_INVALID_VALUE))?,
            ),
            _ => bail!(UR_RESULT_ERROR_INVALID_VALUE, "the properties are not one request of {kind:?}"),
        })
    }
}

/// One of the images that a program has for a kernel.
pub struct Offer<'a> {
    pub target: &'a CStr,
    /// Only AMD's images come with their bytes, since one target stands for all architectures.
    pub image: Option<&'a [u8]>,
}

pub struct Offers<'a>(pub Vec<Offer<'a>>);

impl FromRaw<(*const ur_device_binary_t, u32)> for Offers<'_> {
    unsafe fn from_raw((binaries, count): (*const ur_device_binary_t, u32), names: Names) -> Result<Self> {
        /// What `pNext` points to. It has no `stype`.
        #[repr(C)]
        struct Bytes(*const u8, usize);

        // SAFETY: as the caller promises, for the array, each string and each image.
        unsafe {
            required(binaries, names)?;
            ensure!(count > 0, UR_RESULT_ERROR_INVALID_SIZE, "NumBinaries is zero");
            let binaries = array(binaries, count as usize, limits::LIST_LENGTH, names)?;
            let offer = |binary: &ur_device_binary_t| {
                let target = FromRaw::from_raw(binary.pDeviceTargetSpec, &["pDeviceTargetSpec"])?;
                let is_amds =
                    [UR_DEVICE_BINARY_TARGET_AMDGCN, UR_DEVICE_BINARY_TARGET_UNKNOWN].contains(&target);
                let bytes = is_amds.then(|| binary.pNext.cast::<Bytes>().as_ref()).flatten();
                let image =
                    bytes.and_then(|&Bytes(start, size)| array(start, size, limits::IMAGE_BYTES, names).ok());
                Ok(Offer { target, image })
            };
            host_list(binaries.iter().map(offer)).map(Self)
        }
    }
}

pub struct QueueProperties {
    pub flags: QueueFlags,
    pub index: Option<u32>,
}

impl FromRaw<*const ur_queue_properties_t> for QueueProperties {
    unsafe fn from_raw(raw: *const ur_queue_properties_t, names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        let (properties, index) = unsafe {
            let properties = raw.as_ref().copied().unwrap_or_default();
            let tag = UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES;
            (properties, chained::<ur_queue_index_properties_t>(properties.pNext, tag)?)
        };
        Ok(Self {
            flags: Flags::new(properties.flags, names[0])?,
            index: index.map(|index| index.computeIndex),
        })
    }
}

pub struct QueueImport {
    pub owned: IsOwned,
    pub flags: QueueFlags,
    pub immediate: bool,
}

impl FromRaw<*const ur_queue_native_properties_t> for QueueImport {
    unsafe fn from_raw(raw: *const ur_queue_native_properties_t, names: Names) -> Result<Self> {
        // SAFETY: as the caller promises. Level Zero's native data is one `int32_t`.
        unsafe {
            let native = raw.as_ref().copied().unwrap_or_default();
            let properties =
                chained::<ur_queue_properties_t>(native.pNext, UR_STRUCTURE_TYPE_QUEUE_PROPERTIES)?;
            let desc = chained::<ur_queue_native_desc_t>(native.pNext, UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC)?;
            Ok(Self {
                owned: IsOwned(native.isNativeHandleOwned),
                flags: Flags::new(properties.map_or(0, |properties| properties.flags), names[0])?,
                immediate: desc.and_then(|desc| desc.pNativeData.cast::<i32>().as_ref()) != Some(&0),
            })
        }
    }
}

/// Where an exported queue's "immediate command list" flag goes.
pub struct ImmediateFlag<'a>(pub Option<Out<'a, i32>>);

impl FromRaw<*mut ur_queue_native_desc_t> for ImmediateFlag<'_> {
    unsafe fn from_raw(raw: *mut ur_queue_native_desc_t, names: Names) -> Result<Self> {
        // SAFETY: as the caller promises. Level Zero's native data is one `int32_t`.
        unsafe {
            let flag = raw.as_ref().map_or(std::ptr::null_mut(), |desc| desc.pNativeData.cast::<i32>());
            FromRaw::from_raw(flag, names).map(Self)
        }
    }
}

impl FromRaw<*const ur_usm_desc_t> for Alignment {
    #[inline]
    unsafe fn from_raw(raw: *const ur_usm_desc_t, _: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        let Some(desc) = (unsafe { raw.as_ref() }) else { return Ok(Self::ANY) };
        Flags::<UR_USM_ADVICE_FLAGS_MASK>::new(desc.hints, "pUSMDesc->hints")?;
        let align = desc.align.max(1);
        ensure!(
            align.is_power_of_two(),
            UR_RESULT_ERROR_INVALID_VALUE,
            "the alignment {align} is no power of two"
        );
        Ok(Self(align as usize))
    }
}

impl FromRaw<*mut ur_usm_pool_desc_t> for PoolSettings {
    unsafe fn from_raw(raw: *mut ur_usm_pool_desc_t, names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        let (desc, limits, buffer) = unsafe {
            let desc = required(raw, names)?;
            let limits =
                chained::<ur_usm_pool_limits_desc_t>(desc.pNext, UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC)?;
            (
                desc,
                limits,
                chained::<ur_usm_pool_buffer_desc_t>(desc.pNext, UR_STRUCTURE_TYPE_USM_POOL_BUFFER_DESC)?,
            )
        };
        let flags = Flags::<UR_USM_POOL_FLAGS_MASK>::new(desc.flags, "pPoolDesc->flags")?;
        if buffer.is_some() {
            return Err(Error::unsupported("a pool over the caller's own memory"));
        }
        let max_poolable = limits.map(|limits| limits.maxPoolableSize).filter(|&size| size > 0);
        let min_slab = limits.map_or(0, |limits| limits.minDriverAllocSize);
        let zeroed = flags.has(UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK);
        // libsycl gives a native pool's maximum size and release threshold in the same two fields.
        Ok(if flags.has(UR_USM_POOL_FLAG_USE_NATIVE_MEMORY_POOL_EXP) {
            Self { zeroed, max_size: max_poolable, release_threshold: min_slab, ..Self::default() }
        } else {
            Self { zeroed, max_poolable, min_slab, ..Self::default() }
        })
    }
}

impl FromRaw<*const ur_image_format_t> for ImageFormat {
    unsafe fn from_raw(raw: *const ur_image_format_t, names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        let format = unsafe { required(raw, names) }?;
        let invalid = |error: Error| error.with_code(UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR);
        Ok(Self {
            order: member(format.channelOrder, "channelOrder").map_err(invalid)?,
            channel: member(format.channelType, "channelType").map_err(invalid)?,
        })
    }
}

impl FromRaw<*const ur_sampler_desc_t> for SamplerDesc {
    unsafe fn from_raw(raw: *const ur_sampler_desc_t, names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        let desc = unsafe { required(raw, names) }?;
        // SAFETY: as the caller promises, and each tag is its type's.
        let (mip, modes, cube) = unsafe {
            (
                chained::<ur_exp_sampler_mip_properties_t>(
                    desc.pNext,
                    UR_STRUCTURE_TYPE_EXP_SAMPLER_MIP_PROPERTIES,
                )?,
                chained::<ur_exp_sampler_addr_modes_t>(desc.pNext, UR_STRUCTURE_TYPE_EXP_SAMPLER_ADDR_MODES)?,
                chained::<ur_exp_sampler_cubemap_properties_t>(
                    desc.pNext,
                    UR_STRUCTURE_TYPE_EXP_SAMPLER_CUBEMAP_PROPERTIES,
                )?,
            )
        };
        let modes = modes.map_or([desc.addressingMode; 3], |modes| modes.addrModes);
        let [x, y, z] = modes.map(|mode| member(mode, "addressingMode"));
        let mip = mip.map(|mip| {
            member(mip.mipFilterMode, "mipFilterMode").map(|filter| MipSampling {
                filter,
                min_level: mip.minMipmapLevelClamp,
                max_level: mip.maxMipmapLevelClamp,
                max_anisotropy: mip.maxAnisotropy,
            })
        });
        Ok(Self {
            normalized: desc.normalizedCoords,
            addressing: [x?, y?, z?],
            filter: member(desc.filterMode, "filterMode")?,
            mip: mip.transpose()?,
            seamless_cube_map: cube
                .is_some_and(|cube| cube.cubemapFilterMode == UR_EXP_SAMPLER_CUBEMAP_FILTER_MODE_SEAMLESS),
        })
    }
}
