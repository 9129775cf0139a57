//! SYCL programs on the OpenCL adapter: on Intel's CPU runtime, and on the mock over it.

use std::path::{Path, PathBuf};
use std::process::Command;

use ferrule_tests::{
    Backend, Program, Run, Software, Target, build, conformance, ferrule, ferrule_run, installed, software,
};
use mock_core::Report;
use serde_json::Value;
use tempfile::NamedTempFile;

/// The checks of `opencl.cpp` that need no more than USM and SPIR-V.
const PORTABLE: [&str; 6] = ["indirect", "copy_2d", "long_fill", "threads", "graph", "timestamps"];

fn features() -> PathBuf {
    build(Program::sycl("tests/programs/sycl_features.cpp", &[Target::Spir64]))
}

fn program() -> Program {
    Program::sycl("tests/programs/opencl.cpp", &[Target::Spir64]).flags(["-lOpenCL"])
}

fn checks(backend: Backend, names: &[&str]) -> Command {
    let mut command = ferrule_run(&[backend], build(program()));
    command.args(names);
    command
}

/// Runs a command to success, and gives what the mock saw.
fn report(command: &mut Command) -> Report {
    let file = NamedTempFile::new().unwrap();
    command.env("MOCK_REPORT", file.path()).succeeds();
    Report::read(file.path()).unwrap()
}

/// The engine of each launch that a check makes on a device with three.
fn engines(check: &str) -> Vec<String> {
    let log = NamedTempFile::new().unwrap();
    let mut command = checks(Backend::OpenClMock, &[check]);
    command.env("MOCK_ENGINES", "3").env("MOCK_LAUNCH_LOG", log.path()).succeeds();
    let launches = std::fs::read_to_string(log.path()).unwrap();
    launches.lines().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect()
}

#[test]
fn the_headline_features_work() {
    let output = ferrule_run(&[Backend::OpenCl], features()).succeeds();
    assert_eq!(output.stdout.lines().filter(|line| line.ends_with(" ok")).count(), 6, "{output}");
}

#[test]
fn ordinary_programs_work() {
    checks(Backend::OpenCl, &PORTABLE).arg("globals_and_constants").succeeds();
}

#[test]
fn native_handles_go_both_ways() {
    checks(Backend::OpenCl, &["interop", "native_command"]).succeeds();
}

#[test]
fn svm_stands_in_for_missing_usm() {
    let mut command = checks(Backend::OpenClMock, &PORTABLE);
    let report = report(command.env("MOCK_HIDE", "clDeviceMemAllocINTEL"));
    assert!(report.calls["clSVMAlloc"] > 0 && report.calls["clSetKernelExecInfo"] > 0, "{report}");
    assert!(!report.calls.keys().any(|name| name.ends_with("INTEL")), "{report}");
}

#[test]
fn graphs_are_the_drivers_where_it_has_them() {
    let graph = |hidden| {
        let mut command = checks(Backend::OpenClMock, &["graph"]);
        report(command.env("MOCK_AS_GPU", "1").env("MOCK_HIDE", hidden))
    };
    let native = graph("");
    assert_eq!(native.calls.get("clEnqueueCommandBufferKHR"), Some(&3), "{native}");

    let replayed = graph("clCreateCommandBufferKHR");
    assert_eq!(replayed.calls.get("clEnqueueNDRangeKernel"), Some(&6), "{replayed}");
}

#[test]
fn each_compute_slice_has_its_own_engine() {
    assert_eq!(engines("slices"), ["family=1 index=0", "family=1 index=1", "family=1 index=2"]);
}

#[test]
fn the_queue_index_picks_an_engine() {
    assert_eq!(
        engines("queue_index"),
        ["family=1 index=2", "family=1 index=1", "family=1 index=0", "any engine"]
    );
}

#[test]
fn a_device_with_one_engine_has_no_slices() {
    let output = checks(Backend::OpenClMock, &["slices"]).env("MOCK_ENGINES", "1").fails();
    assert!(output.stdout.contains("does not support"), "{output}");
}

#[test]
fn a_platform_without_spirv_is_listed_last_and_hidden_from_sycl() {
    let listing = ferrule(&[Backend::OpenClMock]).arg("ls").env("MOCK_PLAIN_PLATFORM", "1").succeeds();
    let line = listing.stdout.lines().find(|line| line.contains("Plain OpenCL"));
    assert!(line.is_some_and(|line| line.contains("opencl:1")), "{listing}");
    assert!(listing.stdout.contains("cannot take SPIR-V"), "{listing}");

    let mut sycl = checks(Backend::OpenClMock, &["platforms"]);
    let seen = sycl.env("MOCK_PLAIN_PLATFORM", "1").env("SYCL_DEVICE_ALLOWLIST", "").succeeds();
    assert_eq!(seen.stdout, "platform: Intel(R) OpenCL\nplatforms ok\n");
}

#[test]
fn the_listing_says_why_there_is_no_device() {
    for (knob, value, reason) in [("FAIL_INIT", "1", "OCL_ICD_VENDORS"), ("DEVICES", "0", "has no device")] {
        let listing = ferrule(&[Backend::OpenClMock]).arg("ls").env(format!("MOCK_{knob}"), value).finish();
        assert!(listing.stdout.contains(reason), "{listing}");
    }
}

#[test]
fn listing_makes_no_context() {
    let report = report(ferrule(&[Backend::OpenClMock]).arg("ls"));
    assert!(report.total_calls() > 0 && report.contexts_created() == 0, "{report}");
}

#[test]
fn a_lost_device_is_reported_in_the_drivers_words() {
    let mut command = checks(Backend::OpenClMock, &["queue_index"]);
    command.env("MOCK_FAIL_ONLY", "clEnqueueNDRangeKernel").env("MOCK_LOSE_AT", "2");
    let output = command.env("UR_LOG_OPENCL", "level:error").fails();
    assert!(output.stdout.contains("UR_RESULT_ERROR_DEVICE_LOST"), "{output}");
    assert!(output.stderr.contains("clEnqueueNDRangeKernel failed with CL_DEVICE_NOT_AVAILABLE"), "{output}");
}

/// The mock notes a violation if a queue is given the USM of the other root.
#[test]
fn usm_moves_between_root_devices_through_the_host() {
    let mut suite = conformance(&[Backend::OpenClMock]);
    let run = suite.args(["--quiet", "peer::"]).env("MOCK_TWO_ROOTS", "1").succeeds();
    assert!(run.stdout.contains("opencl:1") && !run.stderr.contains("violation"), "{run}");
}

#[test]
fn the_conformance_suite_passes_on_pocl() {
    // Each case that a fault of PoCL's fails, and the words of that failure.
    const FAULTS_OF_POCL: [(&str, &str); 2] = [
        // A failed link gives neither a program nor a log.
        ("program::links_a_call_to_another_program", "nothing names the missing function"),
        // An integer image with no alpha channel reads as alpha 0, in plain OpenCL C too.
        ("image::takes_only_formats_that_a_kernel_reads_right", "0.0, 0.0], not [-1.0, -2.0, 0.0, 1.0]"),
    ];
    let mut suite = conformance(&[Backend::OpenCl]);
    suite.env("OCL_ICD_VENDORS", installed(software::POCL).join("etc/OpenCL/vendors"));
    let run = suite.args(["--quiet", "--format", "json"]).finish();
    let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"));
    for case in report["devices"][0]["cases"].as_array().unwrap() {
        let message = case["message"].as_str().unwrap();
        let is_pocls_fault =
            FAULTS_OF_POCL.iter().any(|(name, words)| case["name"] == *name && message.contains(words));
        assert!(case["outcome"] == "passed" || case["outcome"] == "skipped" || is_pocls_fault, "{case:#}");
    }
    assert!(report["summary"]["passed"].as_u64() > Some(180), "{}", report["summary"]);
}

#[test]
fn pocl_works_with_its_usm_and_with_svm() {
    let pocl = installed(software::POCL);
    // PoCL has no device globals, and libsycl sets up a program's before any of its kernels.
    let program = build(program().flags(["-DNO_DEVICE_GLOBALS"]));
    for hidden in ["", "clDeviceMemAllocINTEL"] {
        let mut command = ferrule_run(&[Backend::OpenClMock], &program);
        command.args(PORTABLE);
        command.env("OCL_ICD_VENDORS", pocl.join("etc/OpenCL/vendors")).env("SYCL_DEVICE_ALLOWLIST", "");
        let report = report(command.env("MOCK_HIDE", hidden));
        assert_eq!(report.calls.contains_key("clSVMAlloc"), !hidden.is_empty(), "{report}");
    }
}

#[test]
#[ignore = "downloads oneMKL, which takes 1 GB"]
fn onemkl_multiplies_matrices() {
    const PACKAGES: [&str; 4] = [
        "onemkl-sycl-blas==2025.3.1",
        "onemkl-sycl-include==2025.3.1",
        "mkl==2025.3.1",
        "mkl-include==2025.3.1",
    ];
    let mkl = installed(Software::wheels("onemkl", &PACKAGES).without_dependencies());
    let flag = |name: &str, path: &Path| format!("{name}{}", path.display());
    let libraries = ["sycl_blas.so.5", "intel_ilp64.so.2", "sequential.so.2", "core.so.2"];
    let program = Program::sycl("tests/programs/onemkl_gemm.cpp", &[Target::Spir64])
        .flags([
            "-DMKL_ILP64".into(),
            flag("-I", &mkl.join("include")),
            flag("-Wl,-rpath,", &mkl.join("lib")),
        ])
        .flags(libraries.map(|name| mkl.join(format!("lib/libmkl_{name}"))));
    assert_eq!(ferrule_run(&[Backend::OpenCl], build(program)).succeeds().stdout, "usm ok\nbuffers ok\n");
}
