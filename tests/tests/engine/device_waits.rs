//! Other code's waits for the whole device, which must cover the launches that a batch holds.

use std::path::{Path, PathBuf};

use ferrule_tests::{Backend, Part, Program, build, staged};
use mock_core::Report;

use crate::batches::{ALWAYS, BURST, assert_unbatched};
use crate::run_on;

fn library(name: &str) -> Program {
    Program::c(format!("tests/programs/engine/{name}.c")).shared()
}

fn linked_to_the_driver(name: &str) -> Program {
    library(name).flags([&staged(Part::MockCuda)])
}

/// The driver, and a library that is linked to it, each with its function that waits.
fn waits() -> [(PathBuf, &'static str); 2] {
    let linked = build(linked_to_the_driver("vendor_library"));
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
        assert_unbatched(&run(Backend::Cuda, "opened_first", &library, function));
    }
}

#[test]
fn nothing_is_held_if_the_wait_could_be_looked_up_with_no_open() {
    let driver = staged(Part::MockCuda);
    let variables = [ALWAYS, ("LD_PRELOAD", driver.to_str().unwrap()), ("FUNCTION", "cuCtxSynchronize")];
    assert_unbatched(&run_on(Backend::Cuda, "device_waits", "found_with_no_open", &variables));
}

#[test]
fn nothing_is_held_beside_a_linked_library_that_looks_the_wait_up() {
    let library = build(linked_to_the_driver("looks_up_as_it_loads"));
    assert_unbatched(&run(Backend::Cuda, "opened_first", &library, "wait_for_the_device"));
}

#[test]
fn the_first_wait_of_code_that_is_loaded_after_a_burst_covers_it() {
    for (library, function) in waits() {
        assert_batched_until_the_first_wait(&run(Backend::Cuda, "opened_later", &library, function));
    }
    let report = run(Backend::Hip, "opened_later", &staged(Part::MockHip), "hipDeviceSynchronize");
    assert_batched_until_the_first_wait(&report);
}

#[test]
fn so_does_that_of_a_library_that_opens_the_driver_late() {
    let library = build(library("lazy_library"));
    assert_batched_until_the_first_wait(&run(Backend::Cuda, "opened_first", &library, "wait_for_the_device"));
}

#[test]
fn so_does_a_wait_that_is_kept_after_the_driver_is_closed() {
    let report = run(Backend::Cuda, "closed_again", &staged(Part::MockCuda), "cuCtxSynchronize");
    assert_batched_until_the_first_wait(&report);
}

#[test]
fn so_does_a_wait_in_a_constructor() {
    let library = build(linked_to_the_driver("vendor_library").flags(["-DWAITS_AS_IT_LOADS"]));
    let report = run(Backend::Cuda, "waits_as_it_loads", &library, "");
    assert!(report.calls_like("GraphLaunch") > 0, "{report}");
}

#[test]
fn so_does_a_free_and_it_gets_its_argument() {
    let report = run(Backend::Cuda, "frees_its_own_memory", &staged(Part::MockCuda), "cuMemFree_v2");
    assert!(report.calls_like("GraphLaunch") > 0, "{report}");
}

#[test]
fn nvidias_opencl_does_not_count_as_another_user() {
    let folder = tempfile::tempdir().unwrap();
    let opencl = folder.path().join("libnvidia-opencl.so.1");
    std::fs::copy(build(library("nvidia_opencl")), &opencl).unwrap();
    for case in ["library_first", "library_later"] {
        let report = run(Backend::Cuda, case, &opencl, "");
        assert!(report.calls_like("GraphLaunch") > 0, "{report}");
    }
}
