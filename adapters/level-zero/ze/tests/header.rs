//! Compares the declarations with `ze_api.h`, through the C++ compiler.
//!
//! `ZE_API_HEADER` names the header, which is Debian's by default. What is newer than the header cannot be
//! checked: it is listed, and must be known to be that new.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Command;

use ferrule_ze::*;

/// What Debian 12's header, of API 1.4, lacks.
const NEWER_THAN_1_4: &[&str] = &[
    "ZE_BFLOAT16_CONVERSIONS_EXT_NAME",
    "ZE_COMMAND_LIST_FLAG_IN_ORDER",
    "ZE_COMMAND_QUEUE_FLAG_IN_ORDER",
    "ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME",
    "ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME",
    "ZE_INIT_DRIVER_TYPE_FLAG_GPU",
    "ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT",
    "ZE_STRUCTURE_TYPE_DEVICE_USABLEMEM_SIZE_EXT_PROPERTIES",
    "ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC",
    "ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES",
    "zeCommandListHostSynchronize",
    "zeCommandListImmediateAppendCommandListsExp",
    "zeCommandQueueGetOrdinal",
    "zeDeviceGetRootDevice",
    "zeDriverGetLastErrorDescription",
    "zeInitDrivers",
    "ze_device_ip_version_ext_t",
    "ze_device_usablemem_size_ext_properties_t",
    "ze_init_driver_type_desc_t",
    "ze_kernel_max_group_size_properties_ext_t",
];

fn c_type(rust: &str) -> String {
    let pointee = |prefix| rust.trim().strip_prefix('*')?.trim().strip_prefix(prefix);
    match (pointee("const"), pointee("mut"), rust.trim()) {
        (Some(pointee), ..) => format!("{} const*", c_type(pointee)),
        (_, Some(pointee), _) => format!("{}*", c_type(pointee)),
        (.., "usize") => "size_t".into(),
        (.., integer @ ("u8" | "u32" | "u64")) => format!("uint{}_t", &integer[1..]),
        (.., name) => name.trim_start_matches("c_").into(),
    }
}

/// Each claim as the name that it is about and a C++ condition.
fn claims() -> Vec<(&'static str, String)> {
    let mut claims = Vec::new();
    claims.extend(CONSTANTS.iter().map(|&(name, value)| (name, format!("uint32_t({name}) == {value}u"))));
    claims.extend(EXTENSIONS.iter().map(|&(name, text)| (name, format!("string_view({name}) == {text:?}"))));
    for &(name, size, fields) in LAYOUTS {
        claims.push((name, format!("sizeof({name}) == {size}")));
        for (field, offset, size) in fields {
            let field = field.trim_start_matches("r#");
            claims.push((name, format!("offsetof({name}, {field}) == {offset}")));
            claims.push((name, format!("sizeof({name}::{field}) == {size}")));
        }
    }
    for &(name, parameters, result) in Ze::SIGNATURES {
        let parameters = parameters.iter().map(|rust| c_type(rust)).collect::<Vec<_>>().join(", ");
        claims.push((name, format!("is_same_v<decltype({name}), {}({parameters})>", c_type(result))));
    }
    claims
}

#[test]
fn declarations_match_the_header() {
    let header = std::env::var("ZE_API_HEADER").unwrap_or("/usr/include/level_zero/ze_api.h".into());
    let text = std::fs::read_to_string(&header)
        .unwrap_or_else(|error| panic!("{header}: {error}; install libze-dev, or set ZE_API_HEADER"));
    let words: HashSet<_> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    let (checked, unchecked): (Vec<_>, Vec<_>) =
        claims().into_iter().partition(|(name, _)| words.contains(name));

    let mut source = String::from("#include <string_view>\n#include <type_traits>\nusing namespace std;\n");
    for (_, condition) in &checked {
        writeln!(source, "static_assert({condition});").unwrap();
    }
    let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let mut compiler = Command::new("c++");
    let output =
        compiler.args(["-std=c++17", "-fsyntax-only", "-include", &header]).arg(file.path()).output();
    let output = output.expect("c++ runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let unchecked: BTreeSet<_> = unchecked.iter().map(|&(name, _)| name).collect();
    // Written past the test runner's capture, so that a passing run shows it too.
    writeln!(std::io::stderr(), "{header}: {} claims hold; not in it: {unchecked:?}", checked.len()).unwrap();
    let misspelt: Vec<_> = unchecked.iter().filter(|name| !NEWER_THAN_1_4.contains(name)).collect();
    assert!(misspelt.is_empty(), "the header lacks {misspelt:?}");
}
