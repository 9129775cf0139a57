//! The HIP adapter, on its stand-in and on the real ROCm library.

use std::fs;

use ferrule_tests::*;
use stand_in_core::Report;

fn amd_launches() -> std::process::Command {
    let program = Program::sycl("tests/programs/amd_launches.cpp", &[Target::Amdgcn]);
    ferrule_run(&[Backend::Hip], build(program.flags(["-Wno-deprecated-declarations"])))
}

#[test]
fn a_sycl_program_for_gfx90a_reaches_the_driver_with_and_without_an_offset() {
    let folder = tempfile::tempdir().unwrap();
    let [log, report] = ["log", "report"].map(|name| folder.path().join(name));
    amd_launches().env("STAND_IN_LAUNCH_LOG", &log).env("STAND_IN_REPORT", &report).succeeds();

    let log = fs::read_to_string(log).unwrap();
    let launches: Vec<_> = log.lines().map(|line| line.split(" cooperative").next().unwrap()).collect();
    let plain = "_ZTS4Iota device=0 grid=[2, 1, 1] block=[8, 1, 1] offset=[0, 0, 0] shared=0";
    let expected = [
        plain,
        "_ZTS4Iota_with_offset device=0 grid=[2, 1, 1] block=[8, 1, 1] offset=[24, 0, 0] shared=0",
        plain,
        "_ZTS7Reverse device=0 grid=[2, 1, 1] block=[8, 1, 1] offset=[0, 0, 0] shared=32",
        "_ZTS4Tile device=0 grid=[2, 2, 1] block=[2, 1, 1] offset=[0, 0, 0] shared=0",
    ];
    assert_eq!(launches, expected);
    assert_eq!(Report::read(report).unwrap().violations, [""; 0]);
}

#[test]
fn sycl_is_told_one_cooperative_group_unless_the_variable_asks_for_all() {
    assert_eq!(amd_launches().succeeds().stdout, "1 groups\n");
    // 16 compute units, each of which holds 32 wavefronts.
    assert_eq!(amd_launches().env("FERRULE_HIP_COOPERATIVE_GROUPS", "1").succeeds().stdout, "512 groups\n");
}

#[test]
fn the_real_runtime_without_a_gpu_is_reported_in_its_own_words() {
    let mut ls = ferrule(&[Backend::Hip]);
    ls.arg("ls").env_remove("LD_LIBRARY_PATH").env("ROCM_PATH", installed(software::ROCM_RUNTIME));
    let listing = ls.env("HIP_VISIBLE_DEVICES", "-1").succeeds();
    let line = listing.stdout.lines().find(|line| line.starts_with("hip: no device"));
    assert!(
        line.is_some_and(|line| line.contains("hipErrorNoDevice") && line.contains("rocminfo")),
        "{listing}"
    );
}

#[test]
fn conformance_passes_and_breaks_no_rule_of_the_runtime() {
    let run = conformance(&[Backend::Hip]).arg("--quiet").env("ONEAPI_DEVICE_SELECTOR", "hip:1").succeeds();
    assert!(!run.stderr.contains("violation"), "{run}");
}

/// One has wavefronts of 32, and the other no images.
#[test]
fn other_architectures_describe_themselves_and_name_the_code_that_they_lack() {
    for (architecture, flag) in [("gfx1100", "amd_gpu_gfx1100"), ("gfx942:sramecc+:xnack-", "amd_gpu_gfx942")]
    {
        let on_it = |case| {
            let mut suite = conformance(&[Backend::Hip]);
            suite.arg(case).env("STAND_IN_ARCH", architecture).env("STAND_IN_DEVICES", "1");
            suite
        };
        on_it("device::has_limits_that_agree").arg("device::answers_every_query").succeeds();
        let refused = on_it("launch::gives_each_item_its_ids").fails();
        assert!(refused.stdout.contains("[\"gfx90a\"]") && refused.stdout.contains(flag), "{refused}");
    }
}
