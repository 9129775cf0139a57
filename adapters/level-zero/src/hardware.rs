//! What the driver says of a card or a tile.

use std::ptr::null_mut;
use std::sync::LazyLock;

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::support::env;
use level_zero_sys::*;

use crate::clock::Clock;
use crate::driver::{Driver, call, get, get_all, ze};

/// Whether one allocation may exceed the driver's `maxMemAllocSize`, which is 4 GiB on many GPUs. Kernels
/// then need 64-bit offsets, which are slower.
pub static RELAXED_ALLOCATION_LIMITS: LazyLock<bool> =
    LazyLock::new(|| env::flag("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS"));

/// The limits of images over USM. The width and height are in pixels, and the others are in bytes.
#[derive(Clone, Copy, Default)]
pub struct PitchedLimits {
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub alignment: usize,
}

/// One engine of a queue group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Engine {
    pub ordinal: u32,
    pub index: u32,
}

/// A card or a tile. The compute slices of a tile share this.
pub struct Hardware {
    pub driver: &'static Driver,
    pub handle: ze_device_handle_t,
    pub general: ze_device_properties_t,
    pub ip_version: u32,
    /// How many execution units work, or 0 if the driver does not say. `general` counts fused-off ones too.
    working_units: u32,
    pub compute: ze_device_compute_properties_t,
    pub module: ze_device_module_properties_t,
    pub memory_access: ze_device_memory_access_properties_t,
    pub images: ze_device_image_properties_t,
    pub pitched: PitchedLimits,
    pub groups: Vec<ze_command_queue_group_properties_t>,
    pub tiles: Vec<ze_device_handle_t>,
    pub max_allocation: u64,
    pub clock: Clock,
}

impl Hardware {
    /// The result is never freed, because devices live for ever.
    ///
    /// # Safety
    /// `handle` must be one of this driver's devices.
    pub unsafe fn query(driver: &'static Driver, handle: ze_device_handle_t) -> Result<&'static Self> {
        let mut units = ze_eu_count_ext_t::default();
        let mut ip = ze_device_ip_version_ext_t { pNext: units.as_next(), ..Default::default() };
        let mut general = ze_device_properties_t { pNext: ip.as_next(), ..Default::default() };
        let mut pitch = ze_pitched_alloc_2dimage_linear_pitch_exp_info_t::default();
        let mut linear =
            ze_device_pitched_alloc_exp_properties_t { pNext: pitch.as_next(), ..Default::default() };
        let mut images = ze_device_image_properties_t::default();
        if driver.has(ZE_BINDLESS_IMAGE_EXP_NAME) {
            images.pNext = linear.as_next();
        }
        // SAFETY: the device is live, and each result is writable and has its `stype`.
        let mut hardware = unsafe {
            call!(zeDeviceGetProperties(handle, &mut general))?;
            call!(zeDeviceGetImageProperties(handle, &mut images))?;
            Self {
                driver,
                handle,
                general: ze_device_properties_t { pNext: null_mut(), ..general },
                ip_version: ip.ipVersion,
                working_units: units.numTotalEUs,
                compute: get(|out| call!(zeDeviceGetComputeProperties(handle, out)))?,
                module: get(|out| call!(zeDeviceGetModuleProperties(handle, out)))?,
                memory_access: get(|out| call!(zeDeviceGetMemoryAccessProperties(handle, out)))?,
                images: ze_device_image_properties_t { pNext: null_mut(), ..images },
                pitched: PitchedLimits {
                    width: linear.maxImageLinearWidth,
                    height: linear.maxImageLinearHeight,
                    pitch: pitch.maxSupportedPitch,
                    alignment: pitch.pitchAlign,
                },
                groups: get_all(|count, out| {
                    call!(zeDeviceGetCommandQueueGroupProperties(handle, count, out))
                })?,
                tiles: get_all(|count, out| call!(zeDeviceGetSubDevices(handle, count, out)))?,
                max_allocation: general.maxMemAllocSize,
                clock: Clock::new(handle, &general),
            }
        };
        if *RELAXED_ALLOCATION_LIMITS {
            hardware.max_allocation = hardware.total_memory()?;
        }
        Ok(Box::leak(Box::new(hardware)))
    }

    pub fn memories(&self) -> Result<Vec<ze_device_memory_properties_t>> {
        // SAFETY: `get_all` supplies the array.
        get_all(|count, out| unsafe { call!(zeDeviceGetMemoryProperties(self.handle, count, out)) })
    }

    pub fn total_memory(&self) -> Result<u64> {
        Ok(self.memories()?.iter().map(|memory| memory.totalSize).sum())
    }

    /// The card above a tile, if the driver shows one.
    pub fn card(&self) -> Result<Option<ze_device_handle_t>> {
        // SAFETY: the result is writable.
        match get(|out| unsafe { call!(zeDeviceGetRootDevice?(self.handle, out)) }) {
            Ok(card) => Ok(Some(card).filter(|card| card.0 != 0)),
            Err(error) if !self.driver.since(7) || error.code() == UR_RESULT_ERROR_UNSUPPORTED_FEATURE => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub fn compute_groups(&self) -> impl Iterator<Item = (u32, &ze_command_queue_group_properties_t)> {
        (0..)
            .zip(&self.groups)
            .filter(|(_, group)| group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0)
    }

    pub fn is_integrated(&self) -> bool {
        self.general.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0
    }

    /// The first engine that only copies. An integrated GPU's is slower than its compute engines.
    pub fn copy_engine(&self) -> Option<Engine> {
        let kinds = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        let copies = |group: &ze_command_queue_group_properties_t| {
            group.flags & kinds == ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY
        };
        let ordinal = self.groups.iter().position(copies)? as u32;
        (!self.is_integrated()).then_some(Engine { ordinal, index: 0 })
    }

    /// The engine of each compute slice. Only Ponte Vecchio gives each engine execution units of its own.
    pub fn slices(&self) -> Vec<Engine> {
        let is_sliced = matches!(self.general.deviceId & 0xff0, 0xbd0 | 0xb60) && self.tiles.len() < 2;
        let groups = self.compute_groups().filter(|(_, group)| is_sliced && group.numQueues > 1);
        groups
            .flat_map(|(ordinal, group)| (0..group.numQueues).map(move |index| Engine { ordinal, index }))
            .collect()
    }

    pub fn is_cooperative(&self, ordinal: u32) -> bool {
        let flags = self.groups.get(ordinal as usize).map_or(0, |group| group.flags);
        flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS != 0
    }

    pub fn subslices(&self) -> u32 {
        self.execution_units() / self.general.numEUsPerSubslice.max(1)
    }

    pub fn execution_units(&self) -> u32 {
        match self.working_units {
            0 => self.general.numSlices * self.general.numSubslicesPerSlice * self.general.numEUsPerSubslice,
            working => working,
        }
    }

    /// How many compute engines share the execution units.
    pub fn compute_engines(&self) -> u32 {
        self.compute_groups().map(|(_, group)| group.numQueues).max().unwrap_or(1).max(1)
    }

    /// Whether `other` is this or one of its tiles.
    pub fn contains(&self, other: ze_device_handle_t) -> bool {
        other == self.handle || self.tiles.contains(&other)
    }

    /// Whether this device can access the memory of `other`.
    pub fn reaches(&self, other: &Self) -> Result<bool> {
        // SAFETY: `other` is a device of the driver.
        unsafe { self.reaches_handle(other.handle) }
    }

    /// # Safety
    /// `other` must be one of the driver's devices.
    pub unsafe fn reaches_handle(&self, other: ze_device_handle_t) -> Result<bool> {
        // SAFETY: both devices are live, and the result is writable.
        let ask = || get(|out| unsafe { call!(zeDeviceCanAccessPeer(self.handle, other, out)) });
        Ok(other == self.handle || ask()? != 0)
    }

    pub fn has_bindless_images(&self) -> bool {
        self.images.maxImageDims1D > 0
            && self.driver.has(ZE_BINDLESS_IMAGE_EXP_NAME)
            && ze().zeImageGetDeviceOffsetExp.is_some()
    }

    /// `None` unless the driver can put an image anywhere in an allocation, which pooled USM needs. Older
    /// drivers start it at the allocation's base. Every release that reports an alignment has that mended.
    pub fn pitched_limits(&self) -> Option<PitchedLimits> {
        let has_functions =
            ze().zeMemGetPitchFor2dImage.is_some() && ze().zeImageGetMemoryPropertiesExp.is_some();
        (self.has_bindless_images() && has_functions && self.pitched.alignment > 0).then_some(self.pitched)
    }
}
