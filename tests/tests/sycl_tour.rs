//! An ordinary SYCL program that uses much of the API, on each backend that runs SPIR-V here.

use ferrule_tests::*;

fn tour(backend: Backend) {
    let program = build(Program::sycl("tests/programs/sycl_tour.cpp", &[Target::Spir64]));
    let finished = ferrule_run(&[backend], program).succeeds();
    assert!(finished.stdout.lines().all(|line| line.ends_with(" ok")), "{finished}");
}

#[test]
fn on_opencl() {
    tour(Backend::OpenCl);
}

#[test]
fn on_level_zero() {
    tour(Backend::LevelZero);
}
