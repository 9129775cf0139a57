//! An ordinary SYCL program that uses much of the API, on each backend that runs SPIR-V here.

use ferrule_tests::{Backend, Program, Run, Target, build, ferrule_run};

fn tour(backend: Backend) {
    let run = |source| ferrule_run(&[backend], build(Program::sycl(source, &[Target::Spir64]))).succeeds();
    let finished = run("tests/programs/sycl_tour.cpp");
    assert!(finished.stdout.lines().all(|line| line.ends_with(" ok")), "{finished}");
    assert_eq!(run("tests/programs/sycl_globals.cpp").stdout, "10 15\n");
}

#[test]
fn on_opencl() {
    tour(Backend::OpenCl);
}

#[test]
fn on_level_zero() {
    tour(Backend::LevelZero);
}
