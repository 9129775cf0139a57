//! What Ferrule knows of each oneAPI release, checked against the headers in that release's package.

mod oneapi;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ferrule_abi::*;
use ferrule_releases::types::*;
use ferrule_releases::{RELEASES, Release, Version};
use ferrule_tests::{installed, software};
use vendor_header::{Header, constants, layout};

/// Each release after the first, with the folder of its headers.
fn later_releases() -> Vec<(&'static Release, PathBuf)> {
    assert_eq!(RELEASES.len(), 1 + oneapi::LATER_RELEASES.len(), "a release has no package to check it with");
    let found = RELEASES[1..].iter().zip(oneapi::LATER_RELEASES).map(|(release, (name, software))| {
        let prefix = installed(software);
        assert_eq!(release.version.to_string(), name);
        assert_eq!(Version::of_file(&prefix.join("lib/libsycl.so.9")), Ok(release.version));
        (release, prefix.join("include/unified-runtime"))
    });
    found.collect()
}

/// A header's code on one line, without comments and directives.
fn code(header: &Path) -> String {
    let text = std::fs::read_to_string(header).unwrap().replace("\\\n", "");
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split("//").next().unwrap().split_whitespace());
    words.collect::<Vec<_>>().join(" ").replace("( ", "(")
}

/// The text between `open` and `close` in each declaration that starts with `keyword`, by name.
fn declarations(code: &str, keyword: &str, open: char, close: char) -> BTreeMap<String, String> {
    let found = code.split(keyword).skip(1).filter_map(|rest| {
        let (name, rest) = rest.split_once(open).filter(|(name, _)| !name.contains([';', '*']))?;
        Some((name.trim().to_owned(), rest.split_once(close)?.0.trim().to_owned()))
    });
    found.collect()
}

fn functions(code: &str) -> BTreeMap<String, String> {
    declarations(code, "UR_APIEXPORT ur_result_t UR_APICALL ", '(', ')')
}

fn structs(code: &str) -> BTreeMap<String, String> {
    declarations(code, "typedef struct ", '{', '}')
}

/// The type and name of each member of a struct.
fn members(body: &str) -> impl Iterator<Item = (&str, &str)> {
    body.split(';').filter_map(|member| member.trim().rsplit_once(' '))
}

/// The value of each member of each enum, as written.
fn enum_members(code: &str) -> BTreeMap<String, String> {
    let enums = declarations(code, "typedef enum ", '{', '}');
    let members = enums.values().flat_map(|body| body.split(',')).filter_map(|member| member.split_once('='));
    members.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect()
}

#[test]
fn the_first_release_follows_its_list_of_functions() {
    let prefix = installed(software::ONEAPI);
    assert_eq!(Version::of_file(&prefix.join("lib/libur_loader.so.0")), Ok(RELEASES[0].version));
    let list = code(&prefix.join("include/ur_api_funcs.def"));
    let theirs = list.split("_UR_API(").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    let theirs: Vec<_> = theirs.filter(|name| !name.starts_with("urLoader")).collect();
    let ours = RELEASES[0].groups().into_iter().flat_map(|group| group.functions);
    assert_eq!(ours.filter(|&name| name != "unnamed").collect::<Vec<_>>(), theirs);
}

#[test]
fn each_table_has_its_headers_groups_and_slots() {
    for (release, include) in later_releases() {
        let structs = structs(&code(&include.join("ur_ddi.h")));
        let function = |(ty, _): (&str, &str)| format!("ur{}", &ty["ur_pfn".len()..ty.len() - "_t".len()]);
        let theirs = members(&structs["ur_dditable_t"])
            .map(|(ty, name)| (name, members(&structs[ty]).map(function).collect::<Vec<_>>().join(" ")));
        let ours = release.groups().into_iter().map(|group| (group.name, group.functions.join(" ")));
        assert_eq!(ours.collect::<Vec<_>>(), theirs.collect::<Vec<_>>(), "{}", release.version);
    }
}

/// A function, struct or value that changed its meaning would otherwise reach the adapter unnoticed.
#[test]
fn whatever_a_release_has_changed_is_translated() {
    let first = code(&installed(software::ONEAPI).join("include/ur_api.h"));
    let mut previous = functions(&first);
    let mut previous_release = &RELEASES[0];
    for (release, include) in later_releases() {
        let (version, code) = (release.version, code(&include.join("ur_api.h")));
        let current = functions(&code);
        assert!(current.len() > 200, "{version}'s header was not understood");
        for (name, parameters) in &current {
            if previous.get(name).is_some_and(|before| before != parameters) {
                let (before, now) = (previous_release.translation(name), release.translation(name));
                assert_ne!(before, now, "{version} changed {name}");
            }
        }
        (previous, previous_release) = (current, release);

        let current = structs(&code);
        for (name, body) in structs(&first).iter().filter(|(name, _)| !name.ends_with("_params_t")) {
            assert_eq!(current.get(name).unwrap_or(body), body, "{version} changed {name}");
        }

        let before = enum_members(&first);
        for (name, value) in enum_members(&code).iter().filter(|(name, _)| !name.starts_with("UR_FUNCTION_"))
        {
            assert_eq!(before.get(name).unwrap_or(value), value, "{version} renumbered {name}");
            if let Some(query) = name.strip_prefix("UR_DEVICE_INFO_") {
                let number =
                    value.strip_prefix("0x").map_or(value.parse(), |hex| u32::from_str_radix(hex, 16));
                let known = release.device_query(number.unwrap()).map(|known| known.0);
                assert_eq!(known, (!before.contains_key(name)).then_some(query), "{version}");
            }
        }
    }
}

#[test]
fn the_types_that_translations_read_have_their_headers_layout() {
    for (release, include) in later_releases() {
        let mut header = Header::new(&["ur_api.h"]);
        header.include_folder(&include).include_folder(include.parent().unwrap());
        let aliases = [
            ("ferrule_kernel_arg_t", "ur_exp_kernel_arg_properties_t"),
            ("ferrule_kernel_arg_memory_t", "ur_exp_kernel_arg_mem_obj_tuple_t"),
            ("kind", "type"),
            ("access", "flags"),
            ("FERRULE_KERNEL_ARG_VALUE", "UR_EXP_KERNEL_ARG_TYPE_VALUE"),
            ("FERRULE_KERNEL_ARG_POINTER", "UR_EXP_KERNEL_ARG_TYPE_POINTER"),
            ("FERRULE_KERNEL_ARG_MEMORY", "UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ"),
            ("FERRULE_KERNEL_ARG_LOCAL", "UR_EXP_KERNEL_ARG_TYPE_LOCAL"),
            ("FERRULE_KERNEL_ARG_SAMPLER", "UR_EXP_KERNEL_ARG_TYPE_SAMPLER"),
        ];
        for (ours, theirs) in aliases {
            header.alias(ours, theirs);
        }
        layout!(
            header,
            ferrule_kernel_arg_t { kind, index, size, value },
            ferrule_kernel_arg_memory_t { hMem, access },
            ur_kernel_launch_ext_properties_t { stype, pNext, flags },
            ur_kernel_launch_cluster_property_t { stype, pNext, clusterDim },
            ur_kernel_launch_workgroup_property_t { stype, pNext, workgroup_mem_size },
        );
        constants!(
            header,
            FERRULE_KERNEL_ARG_VALUE,
            FERRULE_KERNEL_ARG_POINTER,
            FERRULE_KERNEL_ARG_MEMORY,
            FERRULE_KERNEL_ARG_LOCAL,
            FERRULE_KERNEL_ARG_SAMPLER,
            UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY,
            UR_STRUCTURE_TYPE_KERNEL_LAUNCH_WORKGROUP_PROPERTY,
            UR_KERNEL_LAUNCH_FLAG_COOPERATIVE,
            UR_KERNEL_LAUNCH_FLAG_OPPORTUNISTIC_QUEUE_SERIALIZE,
            UR_KERNEL_LAUNCH_FLAGS_MASK,
            UR_USM_MIGRATION_FLAG_DEVICE_TO_HOST,
            UR_DEVICE_TYPE_CUSTOM,
        );
        if release.translation("urUSMHostAllocRegisterExp").is_some() {
            header.alias("FERRULE_REGISTER_READ_ONLY", "UR_EXP_USM_HOST_ALLOC_REGISTER_FLAG_READ_ONLY");
            layout!(header, ur_exp_usm_host_alloc_register_properties_t { flags });
            constants!(header, FERRULE_REGISTER_READ_ONLY);
        }
        let checked = header.check().unwrap_or_else(|error| panic!("{}: {error:#}", release.version));
        assert_eq!(checked.absent, [""; 0], "{}", release.version);
    }
}
