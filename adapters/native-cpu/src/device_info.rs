//! What the host says of its processor and memory.

use std::ffi::c_int;
use std::fs::File;
use std::io::{BufRead, BufReader};

use ferrule_kit::abi::*;
use ferrule_kit::backend::Info;

pub const MAX_GROUP_SIZE: usize = 2048;

/// The allowlist in Intel's `sycl.conf` hides a native CPU device with any other vendor.
const VENDOR_ID: u32 = 0x8086;

pub fn answer(query: ur_device_info_t) -> Option<Info> {
    // Each mask has the bits that are not flags, and the host has every capability.
    const FLOATING_POINT: u32 =
        !UR_DEVICE_FP_CAPABILITY_FLAGS_MASK & !(UR_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT as u32);
    Some(match query {
        UR_DEVICE_INFO_VENDOR_ID => VENDOR_ID.into(),
        UR_DEVICE_INFO_VENDOR => cpu_field("vendor_id")?.into(),
        UR_DEVICE_INFO_VERSION | UR_DEVICE_INFO_DRIVER_VERSION | UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION => {
            env!("CARGO_PKG_VERSION").into()
        }
        UR_DEVICE_INFO_EXTENSIONS => "cl_khr_fp64".into(),
        UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY => (cpu_field("cpu MHz")?.parse::<f64>().ok()? as u32).into(),
        UR_DEVICE_INFO_SINGLE_FP_CONFIG | UR_DEVICE_INFO_DOUBLE_FP_CONFIG => FLOATING_POINT.into(),
        UR_DEVICE_INFO_GLOBAL_MEM_SIZE | UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE => {
            memory_bytes(libc::_SC_PHYS_PAGES).into()
        }
        UR_DEVICE_INFO_GLOBAL_MEM_FREE => memory_bytes(libc::_SC_AVPHYS_PAGES).into(),
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE => (UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE as u32).into(),
        UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE => system_value(libc::_SC_LEVEL1_DCACHE_LINESIZE).into(),
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE => {
            system_value(libc::_SC_LEVEL3_CACHE_SIZE).max(system_value(libc::_SC_LEVEL2_CACHE_SIZE)).into()
        }
        UR_DEVICE_INFO_MAX_CONSTANT_ARGS => ferrule_kit::limits::ARGUMENT_COUNT.into(),
        UR_DEVICE_INFO_LOCAL_MEM_TYPE => (UR_DEVICE_LOCAL_MEM_TYPE_GLOBAL as u32).into(),
        UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS => MAX_GROUP_SIZE.into(),
        UR_DEVICE_INFO_USM_HOST_SUPPORT
        | UR_DEVICE_INFO_USM_DEVICE_SUPPORT
        | UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT
        | UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT
        | UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT => (!UR_DEVICE_USM_ACCESS_CAPABILITY_FLAGS_MASK).into(),
        UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES | UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => {
            (!UR_MEMORY_ORDER_CAPABILITY_FLAGS_MASK).into()
        }
        UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES | UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => {
            (!UR_MEMORY_SCOPE_CAPABILITY_FLAGS_MASK).into()
        }
        UR_DEVICE_INFO_ATOMIC_64 | UR_DEVICE_INFO_USE_NATIVE_ASSERT => true.into(),
        _ => return None,
    })
}

/// A field of the first processor in `/proc/cpuinfo`.
pub fn cpu_field(name: &str) -> Option<String> {
    let lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).find_map(|line| {
        let (key, value) = line.split_once(':')?;
        (key.trim() == name).then(|| value.trim().into())
    })
}

/// A value of `sysconf`, or zero where the system does not know it.
pub fn system_value(name: c_int) -> usize {
    // SAFETY: `sysconf` takes any name.
    unsafe { libc::sysconf(name) }.try_into().unwrap_or(0)
}

pub fn memory_bytes(pages: c_int) -> usize {
    system_value(pages) * system_value(libc::_SC_PAGESIZE)
}
