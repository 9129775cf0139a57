//! The HIP adapter, on its mock and on the real ROCm library.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use ferrule_tests::{
    Backend, Part, Program, Run, Target, build, command, conformance, ferrule, ferrule_run, installed, paths,
    software, staged,
};
use mock_core::Report;

fn amd_launches() -> Command {
    let program = Program::sycl("tests/programs/amd_launches.cpp", &[Target::Amdgcn, Target::Gfx942]);
    ferrule_run(&[Backend::Hip], build(program.flags(["-Wno-deprecated-declarations"])))
}

#[test]
fn a_sycl_program_for_gfx90a_reaches_the_driver_with_and_without_an_offset() {
    let folder = tempfile::tempdir().unwrap();
    let [log, report] = ["log", "report"].map(|name| folder.path().join(name));
    amd_launches().env("MOCK_LAUNCH_LOG", &log).env("MOCK_REPORT", &report).succeeds();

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

/// The program launches kernels by name and builds a kernel bundle, for which libsycl chooses images differently.
#[test]
fn each_device_gets_its_image_of_a_program_for_two() {
    for architecture in ["gfx90a", "gfx942:sramecc+:xnack-"] {
        breaks_no_rule(amd_launches().env("MOCK_ARCH", architecture));
    }
    assert_eq!(hip_calls("choose_an_image").current_dir(paths::root()).succeeds().stdout, "1");
}

#[test]
fn code_that_is_too_new_for_rocm_6_2_is_refused_with_both_remedies() {
    let image = paths::root().join("conformance/kernels/images/globals.hipfb");
    let refused = hip_calls("link").arg(image).env("MOCK_VERSION", "60241134").fails();
    let remedies = ["ROCm 6.3", "-mcode-object-version=5"];
    assert!(remedies.iter().all(|remedy| refused.stdout.contains(remedy)), "{refused}");
}

/// The file that stands for ROCm 7 loads, but has none of its functions.
#[test]
fn the_users_rocm_6_wins_over_a_later_rocm_7() {
    let (six, seven) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    symlink(staged(Part::MockCuda), seven.path().join("libamdhip64.so.7")).unwrap();
    let path = std::env::join_paths([&Part::MockHip.folder(), seven.path()]).unwrap();
    hip_calls("null_stream").env("LD_LIBRARY_PATH", path).succeeds();

    symlink(Part::MockHip.folder(), six.path().join("lib")).unwrap();
    hip_calls("null_stream").env_remove("LD_LIBRARY_PATH").env("ROCM_PATH", six.path()).succeeds();
}

#[test]
fn non_coherent_advice_makes_memory_coarse_grained() {
    breaks_no_rule(&mut hip_calls("coarse_grain"));
}

#[test]
fn an_addressing_mode_for_each_axis_is_neither_claimed_nor_taken() {
    breaks_no_rule(&mut hip_calls("mode_for_each_axis"));
}

/// `hipFree` waits for every stream, and so for the task that calls it.
#[test]
fn a_free_in_a_host_task_does_not_call_the_runtime() {
    breaks_no_rule(&mut hip_calls("free_in_a_host_task"));
    breaks_no_rule(hip_calls("free_in_a_host_task").env("FERRULE_POOL_LIMIT", "0"));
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

/// One has wavefronts of 32 and takes generic code, and the other has no images.
#[test]
fn conformance_passes_on_other_architectures() {
    for architecture in ["gfx1100", "gfx942:sramecc+:xnack-"] {
        let mut suite = conformance(&[Backend::Hip]);
        suite.env("MOCK_ARCH", architecture).env("ONEAPI_DEVICE_SELECTOR", "hip:0");
        breaks_no_rule(suite.args(["--quiet", "--graphs", "1"]));
    }
}

#[test]
fn a_device_names_the_code_that_it_lacks() {
    let mut suite = conformance(&[Backend::Hip]);
    let refused = suite.arg("launch::gives_each_item_its_ids").env("MOCK_ARCH", "gfx906").fails();
    assert!(refused.stdout.contains("\"gfx90a\"") && refused.stdout.contains("amd_gpu_gfx906"), "{refused}");
}

fn hip_calls(case: &str) -> Command {
    let mut run =
        command(&[Backend::Hip], build(Program::c("tests/programs/hip_calls.c").flags(["-pthread"])));
    run.arg(case);
    run
}

#[track_caller]
fn breaks_no_rule(run: &mut Command) {
    let finished = run.succeeds();
    assert!(!finished.stderr.contains("violation"), "{finished}");
}

#[test]
fn rectangles_are_copied_in_spite_of_the_mistakes_of_rocm_6_0_and_6_1() {
    for version in ["60032831", "60140093"] {
        breaks_no_rule(hip_calls("rectangle").env("MOCK_VERSION", version));
    }
}

#[test]
fn images_are_offered_from_rocm_6_1() {
    hip_calls("no_images").env("MOCK_VERSION", "60032831").succeeds();
    let offered = hip_calls("no_images").env("MOCK_VERSION", "60140093").fails();
    assert!(offered.stderr.contains("not so: !has"), "{offered}");
}

#[test]
fn the_null_stream_can_be_imported() {
    breaks_no_rule(&mut hip_calls("null_stream"));
}

#[test]
fn a_wait_does_not_hold_up_a_query_of_its_event() {
    breaks_no_rule(&mut hip_calls("query_during_a_wait"));
}

#[test]
fn a_wrong_virtual_range_never_reaches_the_runtime() {
    breaks_no_rule(&mut hip_calls("wrong_ranges"));
}

/// The linker is ROCm's real one. Only the runtime is a mock.
#[test]
fn relocatable_code_is_linked() {
    let folder = tempfile::tempdir().unwrap();
    let sources = [
        ("alone", "kernel void entry(global int *out) { *out = 1; }"),
        ("caller", "int triple(int); kernel void entry(global int *out, int x) { *out = triple(x); }"),
        ("callee", "int triple(int x) { return 3 * x; }"),
    ];
    for (name, source) in sources {
        let file = folder.path().join(name).with_extension("cl");
        fs::write(&file, source).unwrap();
        let mut clang = Command::new(installed(software::ONEAPI).join("bin/compiler/clang"));
        clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O1", "-c"]);
        clang.arg(file).current_dir(&folder).succeeds();
    }
    let link = |files: &[&str], rocm| {
        let mut link = hip_calls("link");
        link.args(files).current_dir(&folder).env("ROCM_PATH", rocm).env("MOCK_ANY_KERNEL", "1");
        link
    };
    let rocm = installed(software::ROCM_RUNTIME);
    let alone = link(&["alone.o"], &*rocm).succeeds();
    assert_eq!((alone.stdout.as_str(), alone.stderr.as_str()), ("1 arguments\n", ""));
    assert_eq!(link(&["caller.o", "callee.o"], &rocm).succeeds().stdout, "2 arguments\n");

    let finished = paths::root().join("conformance/kernels/images/globals.hipfb");
    for (mut refused, reason) in [
        (link(&["caller.o"], &rocm), "triple"),
        (link(&["alone.o", finished.to_str().unwrap()], &rocm), "finished AMD GPU code object"),
    ] {
        let refused = refused.fails();
        assert!(refused.stdout.contains(reason), "{refused}");
    }
}

#[test]
fn a_virtual_range_grows_by_unequal_steps_on_rocm_7() {
    breaks_no_rule(hip_calls("growing_range").env("MOCK_VERSION", "70051831"));
}

#[test]
fn a_failed_call_of_ours_is_not_left_as_the_programs_last_error() {
    hip_calls("last_error").current_dir(paths::root()).succeeds();
}
