//! The conformance binary: that it passes, that it can fail, and that it behaves as a test runner should.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::OnceLock;

use ferrule_tests::{Backend, Finished, Part, Run, command, conformance, staged};
use serde_json::Value;

/// The JSON report of a whole run on a backend's first device. Several tests read each one.
fn report(backend: Backend) -> &'static str {
    static REPORTS: [OnceLock<String>; 5] = [const { OnceLock::new() }; 5];
    REPORTS[Backend::ALL.iter().position(|other| *other == backend).unwrap()].get_or_init(|| {
        let mut suite = conformance(&[backend]);
        suite.env("ONEAPI_DEVICE_SELECTOR", format!("{}:0", backend.name()));
        let run = suite.args(["--quiet", "--format", "json"]).finish();
        assert!(!run.stdout.is_empty() && !run.stderr.contains("violation"), "{run}");
        run.stdout
    })
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn cases(report: &Value) -> impl Iterator<Item = &Value> {
    report["devices"].as_array().unwrap().iter().flat_map(|device| device["cases"].as_array().unwrap())
}

#[track_caller]
fn check_passes(backend: Backend) {
    let report = parse(report(backend));
    let bad = cases(&report).filter(|case| case["outcome"] != "passed" && case["outcome"] != "skipped");
    let bad: Vec<_> =
        bad.map(|case| format!("{}: {}", case["name"], case["message"].as_str().unwrap())).collect();
    assert!(bad.is_empty(), "{}", bad.join("\n\n"));
    assert!(report["summary"]["passed"].as_u64() > Some(100), "{}", report["summary"]);
}

#[test]
fn passes_on_level_zero() {
    check_passes(Backend::LevelZero);
}

#[test]
fn passes_on_cuda() {
    check_passes(Backend::Cuda);
}

#[test]
fn passes_on_hip() {
    check_passes(Backend::Hip);
}

#[test]
fn passes_on_opencl() {
    check_passes(Backend::OpenCl);
}

#[test]
fn passes_on_native_cpu() {
    check_passes(Backend::NativeCpu);
}

#[test]
fn passes_on_native_cpu_with_no_environment() {
    let listed = conformance(&[Backend::NativeCpu]).env_clear().args(["--quiet", "--graphs", "1"]).succeeds();
    assert!(listed.stdout.contains("native_cpu:0"), "{listed}");
}

#[test]
fn a_device_that_takes_no_image_is_tested_without_kernels() {
    let mut suite = conformance(&[Backend::OpenClMock]);
    let run = suite.env("MOCK_NO_SPIRV", "1").env("SYCL_BE", "opencl").succeeds();
    assert!(run.stdout.contains("usm::fills_with_any_pattern ... ok"), "{run}");
    assert!(run.stdout.contains("launch::adds_the_offset ... skipped"), "{run}");
}

#[test]
fn a_kernels_fault_is_survived_on_cuda() {
    let run = conformance(&[Backend::Cuda]).args(["--include-harsh", "survives_a_kernels_fault"]).succeeds();
    assert!(run.stdout.contains("fault ... ok"), "{run}");
}

#[test]
fn the_table_of_features_is_current() {
    let page = xtask::features::render(&Backend::ALL.map(|backend| (backend, report(backend)))).unwrap();
    let checked_in = std::fs::read_to_string(xtask::features::page()).unwrap();
    assert!(page == checked_in, "run `cargo xtask features`; the page should be:\n{page}");
}

/// Each entry point, and whether it has a parameter that is not a handle.
fn entry_points() -> Vec<(&'static str, bool)> {
    let mut all = Vec::new();
    macro_rules! list {
        ($(fn $name:ident($($($arg:ident: $type:ty)|+),*) $(via $via:tt)?;)*) => {
            all.extend([$((stringify!($name), &[$($(stringify!($type)),+),*] as &[&str])),*]);
        };
    }
    let is_handle = |name: &&str| name.ends_with("_handle_t") && !name.starts_with('*');
    ferrule_abi::adapter_entries!(list);
    ferrule_abi::loader_entries!(list);
    all.into_iter().map(|(name, types)| (name, !types.iter().all(is_handle))).collect()
}

/// This rests on the calls that passing cases really made. An entry point counts as implemented unless every
/// backend answered it "unsupported", which some case must then have seen.
#[test]
fn every_implemented_entry_point_has_a_result_case_and_an_error_case() {
    let mut calls = BTreeMap::<String, BTreeSet<String>>::new();
    let peers = conformance(&[Backend::Cuda])
        .env("MOCK_CUDA_DEVICES", "2")
        .args(["--format", "json", "peer::"])
        .succeeds();
    for report in Backend::ALL.map(report).into_iter().chain([&*peers.stdout]) {
        for (entry, statuses) in parse(report)["calls"].as_object().unwrap() {
            let names = statuses.as_array().unwrap().iter().map(|status| status.as_str().unwrap().to_owned());
            calls.entry(entry.clone()).or_default().extend(names);
        }
    }

    let mut gaps = Vec::new();
    for (entry, takes_more_than_handles) in entry_points() {
        let mut statuses = calls.remove(entry).unwrap_or_default();
        let has_result = statuses.remove("UR_RESULT_SUCCESS");
        let is_refused = statuses.remove("UR_RESULT_ERROR_UNSUPPORTED_FEATURE");
        // One case gives every entry point a null handle, which is too little for most.
        let has_error =
            statuses.iter().any(|status| !takes_more_than_handles || !status.ends_with("NULL_HANDLE"));
        // Of these, all but the handle is a number that may be anything, or is optional.
        let cannot_be_misused = entry.ends_with("DestroyExp")
            || entry.ends_with("FreeExp") && entry.starts_with("urBindless")
            || [
                "urLoaderTearDown",
                "urLoaderConfigSetMockingEnabled",
                "urUSMPoolTrimToExp",
                "urDeviceGetGlobalTimestamps",
            ]
            .contains(&entry);
        if !has_result && !is_refused {
            gaps.push(format!("{entry} has no case for its result"));
        } else if has_result && !has_error && !cannot_be_misused {
            gaps.push(format!("{entry} has no case for its errors"));
        }
    }
    assert!(gaps.is_empty(), "{}", gaps.join("\n"));
}

#[track_caller]
fn check_valgrind(backend: Backend) {
    let found = xtask::valgrind::find().unwrap();
    let mut valgrind = command(&[backend], found.program);
    valgrind.args(found.options);
    valgrind.env("ONEAPI_DEVICE_SELECTOR", format!("{}:0", backend.name()));
    valgrind.args(["--quiet", "--trace-children=yes", "--fair-sched=yes", "--error-exitcode=99"]);
    // Kernels that come as SPIR-V go through the C++ compiler, whose leaks are not ours.
    valgrind.arg("--trace-children-skip=*++");
    valgrind.args(["--leak-check=full", "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"]);
    valgrind.arg(staged(Part::Conformance)).args(["--quiet", "--graphs", "1", "--timeout", "240"]);
    // Each cooperative group has a thread, and valgrind allows 500.
    valgrind.env("MOCK_CUDA_UNITS", "4").env("MOCK_HIP_UNITS", "4");
    // A forked child loses its parent's other threads, and so all that they hold.
    valgrind.args(["--skip", "survives_a_fork"]);
    valgrind.succeeds();
}

#[test]
fn valgrind_finds_nothing_on_native_cpu() {
    check_valgrind(Backend::NativeCpu);
}

#[test]
fn valgrind_finds_nothing_on_cuda() {
    check_valgrind(Backend::Cuda);
}

#[test]
fn valgrind_finds_nothing_on_hip() {
    check_valgrind(Backend::Hip);
}

/// The suite on the CUDA adapter with a fault. The mock runs streams side by side on any machine.
fn broken(fault: &str) -> Command {
    let mut suite = conformance(&[Backend::Cuda]);
    suite
        .env("ONEAPI_DEVICE_SELECTOR", "cuda:0")
        .env("BROKEN_ADAPTER", staged(Part::Cuda))
        .env("BROKEN_FAULT", fault);
    suite.arg("--adapter").arg(staged(Part::Broken));
    suite
}

fn outcomes(run: &Finished) -> Vec<String> {
    cases(&parse(&run.stdout)).map(|case| case["outcome"].as_str().unwrap().into()).collect()
}

#[test]
fn each_broken_adapter_is_caught() {
    for (fault, case) in [
        ("dropped-wait-list", "order::usm_commands_honour_their_wait_list"),
        ("dropped-wait-list", "random::graphs_on_one_thread"),
        ("ignored-offset", "launch::adds_the_offset"),
        ("early-release", "usm::freed_memory_is_not_reused_under_running_work"),
        ("high-group-count", "cooperative::suggestion_holds_with_an_offset"),
        ("false-denial", "virtual_memory::access_can_be_changed"),
    ] {
        let arguments = ["--format", "json", "--exact", case];
        assert_eq!(outcomes(&broken("none").args(arguments).succeeds()), ["passed"], "{case}");
        assert_eq!(outcomes(&broken(fault).args(arguments).fails()), ["failed"], "{fault}");
    }
}

/// A case that flushes a queue, between two that do not.
const AROUND_A_FLUSH: [&str; 3] = ["queue::describes", "queue::makes_progress_after_a_flush", "usm::imports"];

#[test]
fn the_run_goes_on_after_a_crash() {
    let run = broken("crash").args(["--format", "json"]).args(AROUND_A_FLUSH).fails();
    assert_eq!(outcomes(&run), ["passed", "crashed", "passed"]);
    assert!(run.stdout.contains("SIGABRT"), "{run}");
}

#[test]
fn the_run_goes_on_after_a_hang() {
    let run = broken("hang").args(["--format", "json", "--timeout", "5"]).args(AROUND_A_FLUSH).fails();
    assert_eq!(outcomes(&run), ["passed", "hung", "passed"]);
}

#[test]
fn junit_has_each_kind_of_result() {
    let run = broken("crash")
        .args(["--format", "junit", "partition::by_affinity_domain"])
        .args(AROUND_A_FLUSH)
        .fails();
    for part in
        [r#"tests="4" failures="0" errors="1" skipped="1""#, r#"<error type="crashed""#, "<skipped message="]
    {
        assert!(run.stdout.starts_with("<?xml") && run.stdout.contains(part), "no {part} in {run}");
    }
}

#[test]
fn filters_pick_the_cases_that_are_listed_and_run() {
    let suite = || conformance(&[Backend::NativeCpu]);
    let listed = suite().args(["--list", " Queue::", "--skip", "race"]).succeeds().stdout;
    assert!(
        listed.lines().count() > 3
            && listed.lines().all(|name| name.starts_with("queue::") && !name.contains("race"))
    );

    let run = suite().args(["--exact", "queue::describes_itself"]).succeeds();
    assert!(
        run.stdout.contains("queue::describes_itself ... ok") && run.stdout.contains("1 passed"),
        "{run}"
    );
    assert!(suite().args(["--exact", "queue::"]).fails().stderr.contains("no case matches"));
}

#[test]
fn testing_no_device_is_a_failure_with_a_reason() {
    let run = conformance(&[Backend::NativeCpu]).env("ONEAPI_DEVICE_SELECTOR", "cuda:*").fails();
    assert!(
        run.stderr.contains("no device to test") && run.stderr.contains("ONEAPI_DEVICE_SELECTOR"),
        "{run}"
    );
    let run = conformance(&[Backend::NativeCpu]).args(["--adapter", "no such file.so"]).fails();
    assert!(run.stderr.contains("no such file.so"), "{run}");
}
