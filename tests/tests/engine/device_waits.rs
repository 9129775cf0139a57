//! Other code's waits for the whole device, which must cover the launches that a batch holds.

use std::path::{Path, PathBuf};

use ferrule_tests::{Backend, Part, Program, Run, build, command, paths, staged};
use mock_core::Report;

use crate::batches::{ALWAYS, BURST, assert_unbatched};
use crate::run_on;

fn library(name: &str) -> Program {
    Program::c(format!("tests/programs/engine/{name}.c")).shared()
}

fn linked_to_the_driver(program: Program) -> Program {
    program.flags(["-Wl,--no-as-needed"]).flags([&staged(Part::MockCuda)])
}

/// The driver, and a library that is linked to it, each with its function that waits.
fn waits() -> [(PathBuf, &'static str); 2] {
    let linked = build(linked_to_the_driver(library("vendor_library")));
    [(staged(Part::MockCuda), "cuCtxSynchronize"), (linked, "wait_for_the_device")]
}

#[track_caller]
fn run(backend: Backend, case: &str, library: &Path, function: &str) -> Report {
    let variables = [ALWAYS, ("LIBRARY", library.to_str().unwrap()), ("FUNCTION", function)];
    run_on(backend, "device_waits", case, &variables)
}

#[track_caller]
fn assert_batched_until_the_first_wait(report: &Report) {
    assert!(
        report.calls_like("GraphLaunch") > 0 && report.calls_like("LaunchKernel") > 20 * BURST,
        "{report}"
    );
}

#[test]
fn nothing_is_held_if_the_wait_was_looked_up_first() {
    for (library, function) in waits() {
        let variables = [ALWAYS, ("FIRST_LIBRARY", library.to_str().unwrap()), ("FUNCTION", function)];
        assert_unbatched(&run_on(Backend::Cuda, "device_waits", "looked_up_first", &variables));
    }
}

#[test]
fn nothing_is_held_if_the_wait_could_be_looked_up_with_no_open() {
    let driver = staged(Part::MockCuda);
    let variables = [
        ALWAYS,
        ("LD_PRELOAD", driver.to_str().unwrap()),
        ("FIRST_LIBRARY", ""),
        ("FUNCTION", "cuCtxSynchronize"),
    ];
    assert_unbatched(&run_on(Backend::Cuda, "device_waits", "looked_up_first", &variables));
}

#[test]
fn nothing_is_held_if_a_library_could_have_looked_it_up_for_the_program() {
    // The program is linked to the driver and has the name, or else the library is linked to it.
    for (name, program_is_linked) in [(r#""cuCtxSynchronize""#, true), (r#"getenv("FUNCTION")"#, false)] {
        let link_if = |part, is_linked| if is_linked { linked_to_the_driver(part) } else { part };
        let lookup = build(link_if(library("lookup"), !program_is_linked));
        let program = Program::c("tests/programs/engine/asks_a_library.c").flags([format!("-DNAME={name}")]);
        let mut program =
            command(&[Backend::Cuda], build(link_if(program.flags([&lookup]), program_is_linked)));
        program.arg("waits").current_dir(paths::root());
        let variables = [ALWAYS, ("FUNCTION", "cuCtxSynchronize"), ("UR_LOG_CUDA", "level:info")];
        let run = program.envs(variables).succeeds();
        assert!(run.stderr.contains("may have looked up the driver's functions"), "{run}");
    }
}

#[test]
fn nothing_is_held_beside_a_profiler() {
    let profiler = build(library("lookup").flags(["-Dlook_up=cuptiSubscribe"]));
    let variables = [ALWAYS, ("LD_PRELOAD", profiler.to_str().unwrap())];
    assert_unbatched(&run_on(Backend::Cuda, "device_waits", "never_waits", &variables));
}

#[test]
fn the_first_wait_of_code_that_is_loaded_after_a_burst_covers_it() {
    for (library, function) in waits() {
        assert_batched_until_the_first_wait(&run(Backend::Cuda, "opened_after_a_burst", &library, function));
    }
    let report = run(Backend::Hip, "opened_after_a_burst", &staged(Part::MockHip), "hipDeviceSynchronize");
    assert_batched_until_the_first_wait(&report);
}

#[test]
fn the_first_wait_of_a_library_that_opens_the_driver_late_covers_a_burst() {
    let library = build(library("lazy_library"));
    assert_batched_until_the_first_wait(&run(
        Backend::Cuda,
        "opened_before_a_burst",
        &library,
        "wait_for_the_device",
    ));
}

#[test]
fn a_wait_that_is_kept_after_the_driver_is_closed_covers_a_burst() {
    let report = run(Backend::Cuda, "closed_again", &staged(Part::MockCuda), "cuCtxSynchronize");
    assert_batched_until_the_first_wait(&report);
}

#[test]
fn a_late_free_covers_a_burst_and_gets_its_argument() {
    let report = run(Backend::Cuda, "frees_its_own_memory", &staged(Part::MockCuda), "cuMemFree_v2");
    assert!(report.calls_like("GraphLaunch") > 0, "{report}");
}

#[test]
fn a_librarys_constructor_can_end_batching() {
    let library = build(linked_to_the_driver(library("eager_library")));
    let report = run(Backend::Cuda, "loads_between_bursts", &library, "");
    assert!(report.calls_like("GraphLaunch") > 0 && report.calls_like("LaunchKernel") > BURST, "{report}");
}

#[test]
fn nvidias_opencl_does_not_count_as_another_user() {
    let folder = tempfile::tempdir().unwrap();
    let opencl = folder.path().join("libnvidia-opencl.so.1");
    std::fs::copy(build(library("nvidia_opencl")), &opencl).unwrap();
    for when in ["FIRST_LIBRARY", "LIBRARY"] {
        let variables = [ALWAYS, (when, opencl.to_str().unwrap()), ("FUNCTION", "cuGetExportTable")];
        let report = run_on(Backend::Cuda, "device_waits", "never_waits", &variables);
        assert!(report.calls_like("GraphLaunch") > 0, "{report}");
    }
}
