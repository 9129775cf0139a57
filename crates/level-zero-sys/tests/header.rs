//! Compares the declarations with `ze_api.h`: Debian's, or the one in the folder `ZE_INCLUDE`.

use std::io::Write;
use std::path::PathBuf;

use level_zero_sys::*;
use vendor_header::Header;
use xtask::software::LEVEL_ZERO_HEADERS;

/// What Debian 12's header, of API 1.4, lacks.
const NEWER_THAN_1_4: &[&str] = &[
    "ZE_BFLOAT16_CONVERSIONS_EXT_NAME",
    "ZE_BINDLESS_IMAGE_EXP_NAME",
    "ZE_COMMAND_LIST_FLAG_IN_ORDER",
    "ZE_COMMAND_QUEUE_FLAG_IN_ORDER",
    "ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME",
    "ZE_IMAGE_BINDLESS_EXP_FLAG_BINDLESS",
    "ZE_IMAGE_BINDLESS_EXP_FLAG_SAMPLED_IMAGE",
    "ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME",
    "ZE_INIT_DRIVER_TYPE_FLAG_GPU",
    "ZE_STRUCTURE_TYPE_BINDLESS_IMAGE_EXP_DESC",
    "ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT",
    "ZE_STRUCTURE_TYPE_DEVICE_USABLEMEM_SIZE_EXT_PROPERTIES",
    "ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC",
    "ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES",
    "ZE_STRUCTURE_TYPE_PITCHED_ALLOC_2DIMAGE_LINEAR_PITCH_EXP_INFO",
    "ZE_STRUCTURE_TYPE_PITCHED_ALLOC_DEVICE_EXP_PROPERTIES",
    "ZE_STRUCTURE_TYPE_PITCHED_IMAGE_EXP_DESC",
    "currUsableMemSize",
    "ipVersion",
    "maxGroupSize",
    "maxImageLinearHeight",
    "maxImageLinearWidth",
    "maxSupportedPitch",
    "pitchAlign",
    "zeCommandListHostSynchronize",
    "zeCommandListImmediateAppendCommandListsExp",
    "zeCommandQueueGetOrdinal",
    "zeDeviceGetRootDevice",
    "zeDriverGetLastErrorDescription",
    "zeImageGetDeviceOffsetExp",
    "zeImageViewCreateExt",
    "zeInitDrivers",
    "zeMemGetPitchFor2dImage",
    "ze_device_ip_version_ext_t",
    "ze_device_pitched_alloc_exp_properties_t",
    "ze_device_usablemem_size_ext_properties_t",
    "ze_image_bindless_exp_desc_t",
    "ze_image_pitched_exp_desc_t",
    "ze_init_driver_type_desc_t",
    "ze_kernel_max_group_size_properties_ext_t",
    "ze_pitched_alloc_2dimage_linear_pitch_exp_info_t",
];

#[test]
fn declarations_match_the_header() {
    let debian = || LEVEL_ZERO_HEADERS.prefix().unwrap().join("usr/include/level_zero");
    let folder = std::env::var_os("ZE_INCLUDE").map_or_else(debian, PathBuf::from);
    let mut header = Header::new(&["ze_api.h"]);
    header.include_folder(&folder).functions(Ze::SIGNATURES);
    for &(name, value) in CONSTANTS {
        header.constant(name, value.into());
    }
    for &(name, size, align, fields) in LAYOUTS {
        header.size(name, size, align);
        fields.iter().for_each(|&(field, offset)| header.offset(name, field, offset));
    }
    let mut checked = header.check().unwrap();

    let text = std::fs::read_to_string(folder.join("ze_api.h")).unwrap();
    for &(name, value) in EXTENSIONS {
        match text.lines().find_map(|line| line.strip_prefix(&format!("#define {name} "))) {
            Some(theirs) => assert_eq!(theirs.trim(), format!("{value:?}")),
            None => checked.absent.push(name.into()),
        }
    }
    // Written past the test runner's capture, so that a passing run shows it too.
    writeln!(std::io::stderr(), "{} claims hold. Not checked: {:?}", checked.count, checked.absent).unwrap();
    checked.absent.retain(|name| !NEWER_THAN_1_4.contains(&name.as_str()));
    assert!(checked.absent.is_empty(), "the header lacks {:?}", checked.absent);
}
