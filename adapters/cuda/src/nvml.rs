//! Power, fans and throttling, which only the driver's management library knows. It is loaded on first need.

use std::ffi::c_char;
use std::sync::OnceLock;

use ferrule_kit::abi::*;
use ferrule_kit::backend::Info;
use ferrule_kit::support::library::Library;

ferrule_kit::support::driver_table! {
    struct Nvml {
        required {
            fn nvmlInit() -> i32 = "nvmlInit_v2";
            fn nvmlDeviceGetHandleByPciBusId(address: *const c_char, device: *mut usize) -> i32
                = "nvmlDeviceGetHandleByPciBusId_v2";
        }
        optional {
            fn nvmlDeviceGetFanSpeed(device: usize, percent: *mut u32) -> i32;
            fn nvmlDeviceGetPowerManagementLimitConstraints(device: usize, least: *mut u32, most: *mut u32) -> i32;
            fn nvmlDeviceGetCurrentClocksThrottleReasons(device: usize, reasons: *mut u64) -> i32;
        }
    }
}

/// The library's bits for each reason.
const THROTTLE_REASONS: [(u64, ur_device_throttle_reasons_flag_t); 5] = [
    (0x02, UR_DEVICE_THROTTLE_REASONS_FLAG_SW_RANGE),
    (0x04, UR_DEVICE_THROTTLE_REASONS_FLAG_POWER_CAP),
    (0x20 | 0x40, UR_DEVICE_THROTTLE_REASONS_FLAG_THERMAL_LIMIT),
    (0x80, UR_DEVICE_THROTTLE_REASONS_FLAG_PSU_ALERT),
    (0x08 | 0x10 | 0x100, UR_DEVICE_THROTTLE_REASONS_FLAG_OTHER),
];

fn library() -> Option<&'static Nvml> {
    static NVML: OnceLock<Option<Nvml>> = OnceLock::new();
    // SAFETY: this is the name of the library that the table describes.
    let load = || unsafe {
        let nvml = Nvml::load(Library::open(&["libnvidia-ml.so.1"]).ok()?).ok()?;
        ((nvml.nvmlInit)() == 0).then_some(nvml)
    };
    NVML.get_or_init(load).as_ref()
}

/// Answers for the GPU at a PCI address, which a NUL ends, if the library is there and the GPU has the sensor.
pub fn info(address: &[c_char; 32], query: ur_device_info_t) -> Option<Info> {
    let (nvml, mut device) = (library()?, 0);
    let succeeds = |code| (code == 0).then_some(());
    let (mut first, mut second, mut reasons) = (0, 0, 0);
    // SAFETY: each call writes the numbers that it is given places for.
    unsafe {
        succeeds((nvml.nvmlDeviceGetHandleByPciBusId)(address.as_ptr(), &mut device))?;
        succeeds(match query {
            UR_DEVICE_INFO_FAN_SPEED => nvml.nvmlDeviceGetFanSpeed?(device, &mut first),
            UR_DEVICE_INFO_CURRENT_CLOCK_THROTTLE_REASONS => {
                nvml.nvmlDeviceGetCurrentClocksThrottleReasons?(device, &mut reasons)
            }
            _ => nvml.nvmlDeviceGetPowerManagementLimitConstraints?(device, &mut first, &mut second),
        })?;
    }
    Some(match query {
        UR_DEVICE_INFO_CURRENT_CLOCK_THROTTLE_REASONS => {
            let present = THROTTLE_REASONS.into_iter().filter(|(bits, _)| reasons & bits != 0);
            present.map(|(_, reason)| reason as u32).sum::<u32>().into()
        }
        UR_DEVICE_INFO_MAX_POWER_LIMIT => second.into(),
        _ => first.into(),
    })
}
