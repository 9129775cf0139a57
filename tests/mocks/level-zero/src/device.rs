//! The driver's and the devices' properties.

use std::ffi::{CStr, c_char};

use level_zero_sys::*;

use crate::config::{CONFIG, Device, Hierarchy, LOCAL_MEMORY, MAX_GROUP_SIZE, TICKS_PER_SECOND, ticks};
use crate::failure::{CallResult, accept_if};
use crate::ffi::{Array, chained};
use crate::{Driver, LEDGER, pitched};

fn name(text: &CStr) -> [c_char; 256] {
    std::array::from_fn(|at| text.to_bytes().get(at).map_or(0, |&byte| byte as c_char))
}

fn handles(devices: Vec<Device>) -> Vec<ze_device_handle_t> {
    devices.into_iter().map(Device::handle).collect()
}

/// The longest fill pattern of a queue group.
pub fn max_pattern(flags: u32) -> usize {
    if flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0 { 128 } else { 4 }
}

impl Driver {
    pub fn zeInit(&mut self, _: u32) -> CallResult {
        let starts = !LEDGER.knobs.fail_init() && CONFIG.cards > 0;
        accept_if!(starts, ZE_RESULT_ERROR_UNINITIALIZED, "no GPU");
        Ok(())
    }

    pub unsafe fn zeDriverGet(&mut self, count: &mut u32, drivers: Array<ze_driver_handle_t>) -> CallResult {
        drivers.reply(count, &[ze_driver_handle_t(1)])
    }

    pub unsafe fn zeInitDrivers(
        &mut self,
        count: &mut u32,
        drivers: Array<ze_driver_handle_t>,
        _: &mut ze_init_driver_type_desc_t,
    ) -> CallResult {
        self.zeInit(0)?;
        self.zeDriverGet(count, drivers)
    }

    pub fn zeDriverGetApiVersion(&mut self, _: ze_driver_handle_t, version: &mut u32) -> CallResult {
        *version = CONFIG.version;
        Ok(())
    }

    pub fn zeDriverGetProperties(
        &mut self,
        _: ze_driver_handle_t,
        out: &mut ze_driver_properties_t,
    ) -> CallResult {
        out.driverVersion = 0x0103_0000 + CONFIG.build;
        Ok(())
    }

    pub unsafe fn zeDriverGetExtensionProperties(
        &mut self,
        _: ze_driver_handle_t,
        count: &mut u32,
        out: Array<ze_driver_extension_properties_t>,
    ) -> CallResult {
        let hidden = LEDGER.knobs.list("HIDE");
        let extensions = [
            (ZE_MODULE_PROGRAM_EXP_NAME, 0),
            (ZE_GLOBAL_OFFSET_EXP_NAME, 1),
            (ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME, 9),
            (ZE_BINDLESS_IMAGE_EXP_NAME, 9),
            (ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME, 14),
        ];
        let extensions = extensions
            .iter()
            .filter(|&&(text, minor)| {
                CONFIG.since(minor) && !hidden.iter().any(|name| name.as_bytes() == text.to_bytes())
            })
            .map(|(text, _)| ze_driver_extension_properties_t { name: name(text), version: version(1, 0) });
        out.reply(count, &extensions.collect::<Vec<_>>())
    }

    pub unsafe fn zeDeviceGet(
        &mut self,
        _: ze_driver_handle_t,
        count: &mut u32,
        out: Array<ze_device_handle_t>,
    ) -> CallResult {
        out.reply(count, &handles(CONFIG.roots()))
    }

    pub unsafe fn zeDeviceGetSubDevices(
        &mut self,
        device: ze_device_handle_t,
        count: &mut u32,
        out: Array<ze_device_handle_t>,
    ) -> CallResult {
        out.reply(count, &handles(Device::of(device)?.tiles()))
    }

    pub fn zeDeviceGetRootDevice(
        &mut self,
        device: ze_device_handle_t,
        root: &mut ze_device_handle_t,
    ) -> CallResult {
        let device = Device::of(device)?;
        let has_root = device.tile.is_some() && CONFIG.hierarchy != Hierarchy::Flat;
        *root = if has_root { Device { tile: None, ..device }.handle() } else { Default::default() };
        Ok(())
    }

    pub fn zeDeviceGetStatus(&mut self, device: ze_device_handle_t) -> CallResult {
        Device::of(device).map(drop)
    }

    pub unsafe fn zeDeviceGetProperties(
        &mut self,
        handle: ze_device_handle_t,
        out: &mut ze_device_properties_t,
    ) -> CallResult {
        let device = Device::of(handle)?;
        let is_sub_device = device.tile.is_some() && CONFIG.hierarchy != Hierarchy::Flat;
        let integrated = if CONFIG.is_integrated { ZE_DEVICE_PROPERTY_FLAG_INTEGRATED } else { 0 };
        let in_hertz = out.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        *out = ze_device_properties_t {
            type_: ZE_DEVICE_TYPE_GPU,
            vendorId: 0x8086,
            deviceId: CONFIG.device_id,
            flags: integrated | if is_sub_device { ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE } else { 0 },
            subdeviceId: device.tile.unwrap_or(0) as u32,
            coreClockRate: 1600,
            maxMemAllocSize: CONFIG.tile_memory as u64 / 4,
            maxHardwareContexts: 1 << 16,
            numThreadsPerEU: 8,
            physicalEUSimdWidth: 16,
            numEUsPerSubslice: 8,
            numSubslicesPerSlice: device.subslices() + CONFIG.fused_subslices * device.size() as u32,
            numSlices: 1,
            timerResolution: if in_hertz { TICKS_PER_SECOND } else { 1_000_000_000 / TICKS_PER_SECOND },
            timestampValidBits: CONFIG.timestamp_bits,
            kernelTimestampValidBits: CONFIG.kernel_timestamp_bits,
            uuid: ze_device_uuid_t { id: ((handle.0 as u128) << 64 | 0x8086).to_le_bytes() },
            name: name(c"Level Zero mock"),
            ..*out
        };
        if let Some(ip) = chained::<ze_device_ip_version_ext_t>(out.pNext) {
            ip.ipVersion = 0x030f_0007;
        }
        if let Some(units) = chained::<ze_eu_count_ext_t>(out.pNext) {
            units.numTotalEUs = device.subslices() * out.numEUsPerSubslice;
        }
        if let Some(usable) = chained::<ze_device_usablemem_size_ext_properties_t>(out.pNext) {
            usable.currUsableMemSize = self.free_memory(device) as u64;
        }
        Ok(())
    }

    pub fn zeDeviceGetComputeProperties(
        &mut self,
        _: ze_device_handle_t,
        out: &mut ze_device_compute_properties_t,
    ) -> CallResult {
        *out = ze_device_compute_properties_t {
            maxTotalGroupSize: MAX_GROUP_SIZE,
            maxGroupSizeX: MAX_GROUP_SIZE,
            maxGroupSizeY: MAX_GROUP_SIZE,
            maxGroupSizeZ: MAX_GROUP_SIZE,
            maxGroupCountX: u32::MAX,
            maxGroupCountY: u32::MAX,
            maxGroupCountZ: u32::MAX,
            maxSharedLocalMemory: LOCAL_MEMORY,
            numSubGroupSizes: 3,
            subGroupSizes: [8, 16, 32, 0, 0, 0, 0, 0],
            ..*out
        };
        Ok(())
    }

    pub fn zeDeviceGetModuleProperties(
        &mut self,
        _: ze_device_handle_t,
        out: &mut ze_device_module_properties_t,
    ) -> CallResult {
        let float = ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
        *out = ze_device_module_properties_t {
            spirvVersionSupported: version(1, 4),
            flags: ZE_DEVICE_MODULE_FLAG_FP16
                | ZE_DEVICE_MODULE_FLAG_FP64
                | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
            fp16flags: float,
            fp32flags: float,
            fp64flags: float
                | ZE_DEVICE_FP_FLAG_FMA
                | ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO
                | ZE_DEVICE_FP_FLAG_ROUND_TO_INF,
            maxArgumentsSize: 2048,
            printfBufferSize: 1 << 20,
            ..*out
        };
        Ok(())
    }

    pub unsafe fn zeDeviceGetCommandQueueGroupProperties(
        &mut self,
        device: ze_device_handle_t,
        count: &mut u32,
        out: Array<ze_command_queue_group_properties_t>,
    ) -> CallResult {
        let groups = Device::of(device)?.groups().into_iter().map(|(flags, numQueues)| {
            let maxMemoryFillPatternSize = max_pattern(flags);
            ze_command_queue_group_properties_t {
                flags,
                numQueues,
                maxMemoryFillPatternSize,
                ..Default::default()
            }
        });
        out.reply(count, &groups.collect::<Vec<_>>())
    }

    pub unsafe fn zeDeviceGetMemoryProperties(
        &mut self,
        device: ze_device_handle_t,
        count: &mut u32,
        out: Array<ze_device_memory_properties_t>,
    ) -> CallResult {
        let memory = ze_device_memory_properties_t {
            maxClockRate: 3200,
            maxBusWidth: 64,
            totalSize: CONFIG.tile_memory as u64,
            name: name(c"HBM"),
            ..Default::default()
        };
        out.reply(count, &vec![memory; Device::of(device)?.size()])
    }

    pub fn zeDeviceGetMemoryAccessProperties(
        &mut self,
        _: ze_device_handle_t,
        out: &mut ze_device_memory_access_properties_t,
    ) -> CallResult {
        out.hostAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
        out.deviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
        out.sharedSingleDeviceAllocCapabilities = out.deviceAllocCapabilities;
        (out.sharedCrossDeviceAllocCapabilities, out.sharedSystemAllocCapabilities) = (0, 0);
        Ok(())
    }

    pub unsafe fn zeDeviceGetCacheProperties(
        &mut self,
        _: ze_device_handle_t,
        count: &mut u32,
        out: Array<ze_device_cache_properties_t>,
    ) -> CallResult {
        out.reply(count, &[ze_device_cache_properties_t { cacheSize: 4 << 20, ..Default::default() }])
    }

    pub unsafe fn zeDeviceGetImageProperties(
        &mut self,
        _: ze_device_handle_t,
        out: &mut ze_device_image_properties_t,
    ) -> CallResult {
        *out = ze_device_image_properties_t {
            maxImageDims1D: 16384,
            maxImageDims2D: 16384,
            maxImageDims3D: 2048,
            maxImageBufferSize: 1 << 20,
            maxImageArraySlices: 2048,
            maxSamplers: 16,
            maxReadImageArgs: 128,
            maxWriteImageArgs: 128,
            ..*out
        };
        if let Some(linear) = chained::<ze_device_pitched_alloc_exp_properties_t>(out.pNext) {
            (linear.maxImageLinearWidth, linear.maxImageLinearHeight) =
                (pitched::MAX_SIDE, pitched::MAX_SIDE);
            let pitch = chained::<ze_pitched_alloc_2dimage_linear_pitch_exp_info_t>(linear.pNext);
            if let Some(pitch) = pitch.filter(|_| pitched::is_recent()) {
                (pitch.pitchAlign, pitch.maxSupportedPitch) = (pitched::ALIGNMENT, pitched::MAX_PITCH);
            }
        }
        Ok(())
    }

    pub fn zeDeviceGetP2PProperties(
        &mut self,
        device: ze_device_handle_t,
        peer: ze_device_handle_t,
        out: &mut ze_device_p2p_properties_t,
    ) -> CallResult {
        let all = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
        out.flags = if Device::of(device)?.reaches(Device::of(peer)?) { all } else { 0 };
        Ok(())
    }

    pub fn zeDeviceCanAccessPeer(
        &mut self,
        device: ze_device_handle_t,
        peer: ze_device_handle_t,
        out: &mut u8,
    ) -> CallResult {
        *out = Device::of(device)?.reaches(Device::of(peer)?).into();
        Ok(())
    }

    pub fn zeDeviceGetGlobalTimestamps(
        &mut self,
        _: ze_device_handle_t,
        host: &mut u64,
        device: &mut u64,
    ) -> CallResult {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is writable.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
        *host = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
        *device = ticks(CONFIG.timestamp_bits);
        Ok(())
    }

    pub fn zeDevicePciGetPropertiesExt(
        &mut self,
        device: ze_device_handle_t,
        out: &mut ze_pci_ext_properties_t,
    ) -> CallResult {
        out.address =
            ze_pci_address_ext_t { bus: 0x29 + Device::of(device)?.card as u32, ..Default::default() };
        Ok(())
    }
}
