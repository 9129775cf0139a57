//! Listing devices, and asking about them.

use ferrule_abi::*;

use super::case::Case;
use super::helpers::cases;
use crate::api::codes::{
    INVALID_BINARY, INVALID_ENUMERATION, INVALID_NULL_POINTER, INVALID_SIZE, UNSUPPORTED_ENUMERATION,
};
use crate::api::{
    Call, Device, Handle, Null, TARGETS, Test, call, devices, ferruleDeviceGetInfo, query, refuses,
    selected_devices, slot, urDeviceGet, urDeviceGetGlobalTimestamps, urDeviceGetSelected,
    urDeviceSelectBinary,
};

pub const CASES: &[Case] = cases![
    is_listed_by_type,
    survives_its_releases,
    answers_every_query,
    has_limits_that_agree,
    says_whether_sycl_sees_it,
    knows_its_components,
    picks_its_image,
    has_a_clock,
];

fn root_of(device: ur_device_handle_t) -> ur_device_handle_t {
    let parent: ur_device_handle_t = query(device, UR_DEVICE_INFO_PARENT_DEVICE).value();
    if parent.is_null() { device } else { root_of(parent) }
}

fn is_listed_by_type(t: &Test) {
    let (root, kind) = (root_of(t.device), t.info::<Raw<ur_device_type_t>>(UR_DEVICE_INFO_TYPE));
    let all = devices(t.platform, UR_DEVICE_TYPE_ALL);
    assert_eq!(all.iter().filter(|device| **device == root).count(), 1);
    for asked in [UR_DEVICE_TYPE_GPU, UR_DEVICE_TYPE_CPU, UR_DEVICE_TYPE_FPGA] {
        assert_eq!(devices(t.platform, asked).contains(&root), kind == asked, "{asked:?}");
    }
    assert!(selected_devices(t.platform).contains(&t.device));

    let count = slot();
    let get =
        call!(urDeviceGet { hPlatform: t.platform, DeviceType: UR_DEVICE_TYPE_ALL, pNumDevices: &count });
    refuses!(get, INVALID_ENUMERATION, DeviceType = Raw::new(99));
    refuses!(get, INVALID_SIZE, phDevices = &slot());
    refuses!(get, INVALID_NULL_POINTER, NumEntries = 1, pNumDevices = Null);
    let selected = call!(urDeviceGetSelected { hPlatform: t.platform, pNumDevices: &count });
    refuses!(selected, INVALID_ENUMERATION, DeviceType = Raw::new(99));
}

/// libsycl releases what `urDeviceGet` gives it, each time that it lists devices.
fn survives_its_releases(t: &Test) {
    let first = devices(t.platform, UR_DEVICE_TYPE_ALL);
    for _ in 0..20 {
        let again = devices(t.platform, UR_DEVICE_TYPE_ALL);
        assert_eq!(again, first);
        again.into_iter().for_each(Handle::release);
    }
    assert!(Device::retained(t.device).0.references() > 0);
    t.check_usable(&t.queue());
}

enum Shape {
    Bytes(usize),
    ListOf(usize),
    Text,
}

/// The form of a query's answer. The names say enough to tell most of them apart.
fn shape_of(name: &str) -> Shape {
    let has = |parts: &str| parts.split_whitespace().any(|part| name.contains(part));
    let is = |names: &str| names.split_whitespace().any(|whole| name == whole);
    match name {
        "MAX_WORK_ITEM_SIZES" | "MAX_WORK_GROUPS_3D" => Shape::Bytes(24),
        "PARTITION_TYPE" | "COMPONENT_DEVICES" => Shape::ListOf(8),
        "SUPPORTED_PARTITIONS" | "SUB_GROUP_SIZES_INTEL" => Shape::ListOf(4),
        "UUID" | "LUID" => Shape::ListOf(1),
        _ if is("BUILT_IN_KERNELS IL_VERSION NAME VENDOR DRIVER_VERSION PROFILE VERSION")
            || is("BACKEND_RUNTIME_VERSION EXTENSIONS PCI_ADDRESS") =>
        {
            Shape::Text
        }
        _ if is("USM_HOST_SUPPORT USM_DEVICE_SUPPORT GLOBAL_MEM_CACHELINE_SIZE")
            || name.ends_with("SHARED_SUPPORT") =>
        {
            Shape::Bytes(4)
        }
        _ if has("SUPPORT AVAILABLE SPECIALIZATION BFLOAT16 FORWARD_PROGRESS MEMORY_EXPORT")
            || is(
                "HOST_UNIFIED_MEMORY ENDIAN_LITTLE PREFERRED_INTEROP_USER_SYNC IMAGE_SRGB BUILD_ON_SUBDEVICE",
            )
            || is("ATOMIC_64 ASYNC_BARRIER USE_NATIVE_ASSERT") =>
        {
            Shape::Bytes(1)
        }
        _ if has("_SIZE D_MAX_ IMAGE_LINEAR")
            || is(
                "PROFILING_TIMER_RESOLUTION GLOBAL_MEM_FREE MAX_MEMORY_BANDWIDTH PLATFORM PARENT_DEVICE",
            )
            || is("COMPOSITE_DEVICE") =>
        {
            Shape::Bytes(8)
        }
        _ => Shape::Bytes(4),
    }
}

fn is_optional(name: &str) -> bool {
    const OPTIONAL: &str = "DEVICE_ID MEMORY_CLOCK_RATE MEMORY_BUS_WIDTH MAX_REGISTERS_PER_WORK_GROUP IP_VERSION \
        NODE_MASK GLOBAL_MEM_FREE MAX_MEMORY_BANDWIDTH UUID LUID PCI_ADDRESS COMPONENT_DEVICES COMPOSITE_DEVICE \
        CURRENT_CLOCK_THROTTLE_REASONS FAN_SPEED MIN_POWER_LIMIT MAX_POWER_LIMIT BFLOAT16";
    name.starts_with("GPU_") || OPTIONAL.split_whitespace().any(|optional| optional == name)
}

fn answers_every_query(t: &Test) {
    query(t.device, UR_DEVICE_INFO_NAME).strict();
    let mut wrong = Vec::new();
    for property in (0..0x10000).filter_map(ur_device_info_t::from_number) {
        let name = format!("{property:?}").replace("UR_DEVICE_INFO_", "");
        let answer = query(t.device, property).try_bytes();
        let is_right = match (&answer, shape_of(&name)) {
            (Err(status), _) => *status == UNSUPPORTED_ENUMERATION && is_optional(&name),
            (Ok(bytes), Shape::Bytes(1)) => matches!(bytes[..], [0 | 1]),
            (Ok(bytes), Shape::Bytes(size)) => bytes.len() == size,
            (Ok(bytes), Shape::ListOf(size)) => bytes.len().is_multiple_of(size),
            (Ok(bytes), Shape::Text) => std::ffi::CStr::from_bytes_with_nul(bytes).is_ok(),
        };
        if !is_right {
            wrong.push(format!("{name}: {answer:?}"));
        }
    }
    assert!(wrong.is_empty(), "these answers have the wrong form:\n{}", wrong.join("\n"));
}

fn has_limits_that_agree(t: &Test) {
    let group: usize = t.info(UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE);
    let items: [usize; 3] = t.info(UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES);
    assert!(items.iter().all(|size| (1..=group).contains(size)), "{items:?} in groups of {group}");
    assert_eq!(t.info::<u32>(UR_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS), 3);
    assert!(t.info::<u32>(UR_DEVICE_INFO_MAX_COMPUTE_UNITS) > 0);
    assert!(t.info::<u32>(UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES) > 0);
    assert!(t.info::<u32>(UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN).is_power_of_two());
    let memory: u64 = t.info(UR_DEVICE_INFO_GLOBAL_MEM_SIZE);
    assert!((1..=memory).contains(&t.info::<u64>(UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE)));
    assert!(t.info::<u64>(UR_DEVICE_INFO_LOCAL_MEM_SIZE) >= 32 << 10);
    assert!(t.info::<usize>(UR_DEVICE_INFO_MAX_PARAMETER_SIZE) >= 1024);
    let sub_groups = query(t.device, UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL).list::<u32>();
    assert!(!sub_groups.is_empty() && !sub_groups.contains(&0), "sub-group sizes {sub_groups:?}");
    assert!(t.says(UR_DEVICE_INFO_AVAILABLE));
    assert_ne!(query(t.device, UR_DEVICE_INFO_NAME).text(), "");
}

fn says_whether_sycl_sees_it(t: &Test) {
    let hidden = query(t.device, FERRULE_DEVICE_INFO_HIDDEN_FROM_SYCL);
    if call!(ferruleDeviceGetInfo { pPropSizeRet: &slot(), ..hidden }).ok_if_supported() {
        hidden.strict().text();
    }
}

fn knows_its_components(t: &Test) {
    let composite = query(t.device, UR_DEVICE_INFO_COMPOSITE_DEVICE);
    if composite.try_bytes().is_ok_and(|bytes| bytes != [0; 8]) {
        let card: ur_device_handle_t = composite.value();
        assert!(
            query(card, UR_DEVICE_INFO_COMPONENT_DEVICES).list::<ur_device_handle_t>().contains(&t.device)
        );
        assert!(!devices(t.platform, UR_DEVICE_TYPE_ALL).contains(&card), "a composite device is not listed");
    }
    let components = query(t.device, UR_DEVICE_INFO_COMPONENT_DEVICES).try_bytes();
    assert!(components.unwrap_or_default().is_empty(), "a listed device has no components");
}

fn picks_its_image(t: &Test) {
    let binary = |name: &std::ffi::CStr| call!(ur_device_binary_t { pDeviceTargetSpec: name });
    let (own, foreign): (Vec<_>, Vec<_>) =
        TARGETS.into_iter().partition(|(target, _)| *target == t.preferred);
    let mut foreign: Vec<_> = foreign.into_iter().map(|(_, name)| binary(name)).collect();
    foreign.push(binary(c"riscv64"));
    let selected = slot();
    let select = |binaries: &[ur_device_binary_t]| {
        let select = call!(urDeviceSelectBinary { hDevice: t.device, pSelectedBinary: &selected });
        urDeviceSelectBinary { pBinaries: binaries.as_ptr(), NumBinaries: binaries.len() as u32, ..select }
    };
    for (_, name) in own {
        for place in 0..=foreign.len() {
            let mut binaries = foreign.clone();
            binaries.insert(place, binary(name));
            select(&binaries).strict().ok();
            assert_eq!(selected.get(), place as u32);
        }
    }
    select(&foreign).fails(INVALID_BINARY);
    refuses!(select(&foreign), INVALID_SIZE, NumBinaries = 0);
}

/// Now on the device's clock, and on the host's.
pub fn clocks(t: &Test) -> [u64; 2] {
    let [device, host] = [slot(), slot()];
    call!(urDeviceGetGlobalTimestamps {
        hDevice: t.device,
        pDeviceTimestamp: &device,
        pHostTimestamp: &host
    })
    .ok();
    [device.get(), host.get()]
}

fn has_a_clock(t: &Test) {
    // The first reading may have to start something.
    clocks(t);
    let start = std::time::Instant::now();
    let before = clocks(t);
    std::thread::sleep(std::time::Duration::from_millis(20));
    let after = clocks(t);
    let at_most = start.elapsed().as_nanos() as u64;
    for (before, after) in before.into_iter().zip(after) {
        let ticks = after.wrapping_sub(before);
        assert!((10_000_000..2 * at_most).contains(&ticks), "{ticks} ticks in at most {at_most} ns");
    }
    call!(urDeviceGetGlobalTimestamps { hDevice: t.device, pHostTimestamp: &slot() }).strict().ok();
    call!(urDeviceGetGlobalTimestamps { hDevice: t.device, pDeviceTimestamp: &slot() }).ok();
}
