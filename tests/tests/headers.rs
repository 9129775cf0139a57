//! The C headers are current, stand alone, and say what Intel's says.

use std::fs;
use std::process::Command;

use ferrule_abi::*;
use ferrule_tests::{Run, facts, installed, paths, software};

#[test]
fn the_checked_in_headers_are_current() {
    for (path, text) in xtask::headers::generate().unwrap() {
        let is_current = fs::read_to_string(&path).is_ok_and(|found| found == text);
        assert!(is_current, "{} is stale: run `cargo xtask headers`", path.display());
    }
}

#[test]
fn each_header_compiles_alone_as_c99_and_cxx17() {
    let headers = paths::entries(&paths::root().join("include")).unwrap();
    assert_eq!(headers.len(), 3);
    for header in headers {
        for (compiler, language) in [("cc", ["-std=c99", "-xc"]), ("c++", ["-std=c++17", "-xc++"])] {
            let strict = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"];
            Command::new(compiler).args(language).args(strict).arg(&header).succeeds();
        }
    }
}

#[test]
fn sycl_hpp_compiles_against_our_ur_api_h() {
    let oneapi = installed(software::ONEAPI);
    let ours = paths::root().join("include");
    let mut compile = Command::new(oneapi.join("bin/icpx"));
    compile
        .args(["-fsyntax-only", "-w", "-H", "-xc++", "-I"])
        .arg(&ours)
        .arg("-I")
        .arg(oneapi.join("include"));
    let included = compile.arg(oneapi.join("include/sycl/sycl.hpp")).succeeds().stderr;
    let mut copies = included.lines().filter(|line| line.ends_with("/ur_api.h")).peekable();
    assert!(copies.peek().is_some(), "sycl.hpp did not include ur_api.h");
    assert!(copies.all(|line| line.contains(ours.to_str().unwrap())), "sycl.hpp included Intel's ur_api.h");
}

#[test]
fn every_size_offset_constant_and_signature_is_intels() {
    let mut intels = facts::of(&installed(software::ONEAPI).join("include"), "ur_api.h");
    intels.retain(|name, _| !name.contains("_params_t"));
    let ours = facts::of(&paths::root().join("include"), "ur_api.h");
    println!("compared {} facts", intels.len());
    for kind in ["urQueueCreate", "UR_QUEUE_FLAGS_MASK", "sizeof ur_image_desc_t", "ur_image_desc_t.width"] {
        assert!(intels.contains_key(kind), "{kind} was not read");
    }
    assert_eq!(facts::differences(&intels, &ours), [""; 0]);
    assert_eq!(facts::differences(&ours, &intels), [""; 0]);
}

#[test]
fn the_function_like_macros_give_what_intels_give() {
    let checks = "#include <stdbool.h>
        #include <ur_api.h>
        _Static_assert(UR_MAKE_VERSION(3, 0x10007) == 0x30007 && UR_BIT(5) == 32, \"\");
        _Static_assert(UR_MAJOR_VERSION(0x30007) == 3 && UR_MINOR_VERSION(0x30007) == 7, \"\");
        UR_APIEXPORT UR_DLLEXPORT ur_result_t UR_APICALL declared(void);";
    let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    fs::write(&source, checks).unwrap();
    for prefix in [installed(software::ONEAPI), paths::root().to_owned()] {
        Command::new("cc")
            .args(["-fsyntax-only", "-I"])
            .arg(prefix.join("include"))
            .arg(source.path())
            .succeeds();
    }
}

#[test]
fn the_adapter_table_in_c_is_the_one_in_rust() {
    let header = facts::of(&paths::root().join("include"), "ferrule_adapter.h");
    assert_eq!(header["sizeof ferrule_adapter_table_t"], size_of::<ferrule_adapter_table_t>().to_string());
    macro_rules! check_slots {
        ($(fn $name:ident $parameters:tt via $via:tt;)*) => {
            let slots = [$((stringify!($name), std::mem::offset_of!(ferrule_adapter_table_t, $name))),*];
            for (name, offset) in slots {
                let slot = &header[&format!("ferrule_adapter_table_t.{name}")];
                assert_eq!(slot, &format!("P{} at {offset}", header[name]), "{name}");
            }
        };
    }
    adapter_entries!(check_slots);
}
