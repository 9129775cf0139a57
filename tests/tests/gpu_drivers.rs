//! What the CUDA and HIP adapters do with an old or broken driver, and what a listing asks of one.

use std::process::Command;

use ferrule_tests::{Backend, Finished, Program, Run, Target, build, conformance, ferrule, ferrule_run};
use mock_core::Report;

const BOTH: [Backend; 2] = [Backend::Cuda, Backend::Hip];

/// Runs the command to its end, and gives what the mock saw.
fn observe(command: &mut Command) -> (Finished, Report) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let finished = command.env("MOCK_REPORT", file.path()).succeeds();
    (finished, Report::read(file.path()).unwrap())
}

/// A profiler that intercepts the driver fails on a context or an allocation made during discovery.
#[test]
fn listing_makes_no_context_and_allocates_nothing() {
    let sycl = build(Program::sycl("tests/programs/list_devices.cpp", &[Target::Spir64]));
    for backend in BOTH {
        let mut ls = ferrule(&[backend]);
        ls.args(["ls", "--json", "--tree"]);
        for mut listing in [ls, ferrule_run(&[backend], &sycl)] {
            let (finished, report) = observe(&mut listing);
            assert!(format!("{}{}", finished.stdout, finished.stderr).contains("device 1"), "{finished}");
            assert!(report.total_calls() > 0 && report.created.is_empty(), "{finished}\n{report}");
        }
    }
}

#[test]
fn a_missing_essential_function_or_a_failed_start_is_named() {
    let cases = [
        (Backend::Cuda, "HIDE", "cuLaunchKernel", "lacks cuLaunchKernel"),
        (Backend::Hip, "HIDE", "hipGetDevicePropertiesR0600", "lacks hipGetDevicePropertiesR0600"),
        (Backend::Cuda, "FAIL_INIT", "1", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        (Backend::Hip, "FAIL_INIT", "1", "hipErrorInvalidDevice"),
    ];
    for (broken, knob, value, reason) in cases {
        let variable = format!("MOCK_{}_{knob}", broken.name().to_uppercase());
        let listing = ferrule(&BOTH).arg("ls").env(variable, value).succeeds();
        for backend in BOTH {
            let line = listing.stdout.lines().find(|line| line.starts_with(backend.name())).unwrap();
            assert!(line.contains(if backend == broken { reason } else { "2 devices" }), "{listing}");
        }
    }
}

#[test]
fn a_missing_optional_function_turns_off_its_feature_alone() {
    // Each function in CUDA and in HIP, and a case that needs it.
    let features = [
        (
            ["cuLaunchCooperativeKernel", "hipModuleLaunchCooperativeKernel"],
            "cooperative::root_barrier_spans_the_launch",
        ),
        (["cuLaunchHostFunc", "hipLaunchHostFunc"], "order::host_task_runs_in_its_place"),
    ];
    // These must pass all the same, by other means or as hints that are dropped.
    let dispensable = [
        ["cuMemPrefetchAsync", "hipMemPrefetchAsync"],
        ["cuMemHostRegister_v2", "hipHostRegister"],
        ["cuDeviceGetUuid_v2", "hipDeviceGetUuid"],
    ];
    let others = [
        "device::answers_every_query",
        "usm::takes_hints",
        "usm::imports_host_memory",
        "launch::adds_the_offset",
    ];
    let hidden = features.iter().map(|&(functions, case)| (functions, Some(case)));
    for (functions, needs_it) in hidden.chain(dispensable.map(|functions| (functions, None))) {
        for (backend, function) in BOTH.into_iter().zip(functions) {
            let mut suite = conformance(&[backend]);
            suite.arg("--exact").args(features.map(|(_, case)| case)).args(others);
            let run = suite.env("MOCK_HIDE", function).env("MOCK_DEVICES", "1").succeeds();
            let skipped = run.stdout.lines().filter_map(|line| Some(line.split_once(" ... skipped")?.0));
            assert_eq!(skipped.collect::<Vec<_>>(), needs_it.as_slice(), "{run}");
        }
    }
}
