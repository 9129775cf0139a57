//! The five real adapters in one process.

mod mock_adapter;

use std::process::Command;

use ferrule_tests::{Backend, Program, Run, build, ferrule, paths};
use mock_adapter::{Listing, SYCL_CLIENT, assert_has, lines};

const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";

fn ls() -> Command {
    let mut ls = ferrule(&Backend::ALL);
    ls.args(["ls", "--json"]);
    ls
}

fn relay(options: &[&str]) -> Command {
    let mut relay = ferrule(&Backend::ALL);
    relay.arg("run").args(options).arg(build(Program::c("tests/programs/relay.c")));
    relay.current_dir(paths::root()).env(SELECTOR, "*:0");
    relay
}

#[test]
fn one_process_uses_all_five_backends_together() {
    for options in [&[][..], &["--validate"]] {
        let run = relay(options).succeeds();
        assert_eq!(lines(&run.stdout), ["level_zero:0", "cuda:0", "hip:0", "opencl:0", "native_cpu:0"]);
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn broken_backends_do_not_hide_the_rest() {
    let breakage = [
        ("MOCK_CUDA_FAIL_INIT", "1"),
        ("OCL_ICD_VENDORS", "/no/such/directory"),
        ("MOCK_LEVEL_ZERO_FAIL_INIT", "1"),
    ];
    assert_eq!(lines(&relay(&[]).envs(breakage).succeeds().stdout), ["hip:0", "native_cpu:0"]);
    let listing = Listing::of(ls().envs(breakage));
    for (backend, named) in [("level_zero", "Level Zero"), ("cuda", "cuInit"), ("opencl", "OpenCL")] {
        assert_eq!(listing.backend(backend).0, "no_device");
        assert_has(listing.backend(backend).1, named);
    }
}

#[test]
fn each_index_selects_the_device_of_the_full_listing() {
    let identities = |listing: Listing| {
        let devices = listing.0["devices"].as_array().unwrap().iter();
        devices
            .map(|device| format!("{} {} {}", device["selector"], device["name"], device["uuid"]))
            .collect::<Vec<_>>()
    };
    let mut all = identities(Listing::of(&mut ls()));
    let by_index = |index| identities(Listing::of(ls().env(SELECTOR, format!("*:{index}"))));
    let mut one_by_one: Vec<_> =
        (0..).map(by_index).take_while(|devices| !devices.is_empty()).flatten().collect();
    all.sort();
    one_by_one.sort();
    assert_eq!(one_by_one, all);
}

#[test]
fn libsycl_shows_the_devices_that_ls_does_not_mark_either_way_in() {
    let listing = Listing::of(&mut ls());
    let unmarked =
        listing.0["devices"].as_array().unwrap().iter().filter(|device| device["hidden_from_sycl"].is_null());
    let names: Vec<_> = unmarked.map(|device| device["name"].as_str().unwrap()).collect();
    assert!(
        names.len() >= 4 && names.len() < listing.selectors().len(),
        "only native_cpu is marked: {names:?}"
    );
    for mode in ["loader", "adapters"] {
        let shown = ferrule(&Backend::ALL).args(["run", "--as", mode]).arg(&*SYCL_CLIENT).succeeds().stderr;
        assert_eq!(shown.lines().map(str::trim).collect::<Vec<_>>(), names, "as {mode}");
    }
}
