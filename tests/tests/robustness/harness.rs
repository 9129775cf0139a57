//! What the robustness tests share.

use std::process::Command;

use ferrule_tests::{Backend, Finished, Program, Run, Target, build, command, ferrule_run, paths};
use mock_core::Report;

/// One test of `$check` on each backend, in a module of its name.
macro_rules! on_each {
    ($check:ident: $($test:ident = $backend:ident),+) => {
        mod $check {
            $(#[test] fn $test() { super::$check(ferrule_tests::Backend::$backend) })+
        }
    };
    ($check:ident) => {
        $crate::harness::on_each!($check:
            level_zero = LevelZero, cuda = Cuda, hip = Hip, opencl = OpenClMock, native_cpu = NativeCpu);
    };
}
pub(crate) use on_each;

/// A C program of `tests/programs/robustness`, on one backend.
pub fn c_program(name: &str, backend: Backend) -> Command {
    let program = Program::c(format!("tests/programs/robustness/{name}.c")).flags(["-rdynamic"]);
    let mut command = command(&[backend], build(program));
    command.current_dir(paths::root());
    command
}

/// A mode of `process.cpp`, on any backend but `native_cpu`, for which the compiler has no target.
pub fn sycl_program(backend: Backend, arguments: &[&str]) -> Command {
    let targets = [Target::Spir64, Target::Nvptx64, Target::Amdgcn];
    let program = build(Program::sycl("tests/programs/robustness/process.cpp", &targets));
    let mut command = ferrule_run(&[backend], program);
    command.args(arguments);
    command
}

/// Runs to success, with no use of the driver that a real one leaves undefined. `native_cpu` has no
/// mock, and so an empty report.
#[track_caller]
pub fn observe(command: &mut Command) -> (Finished, Report) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let run = command.env("MOCK_REPORT", file.path()).finish();
    let report = Report::read(file.path()).unwrap();
    assert!(run.status.success() && report.violations.is_empty(), "{run}\n{:?}", report.failed);
    (run, report)
}

/// What a CUDA or HIP device keeps for its next user until the process ends, and the most of each.
const KEPT_BY_A_GPU: [(&str, u64); 5] =
    [("context", 2), ("stream", 12), ("event", 32), ("host", 1), ("module", 2)];

/// Checks what the driver still holds for a program that has released everything.
#[track_caller]
pub fn assert_no_leak(backend: Backend, run: &Finished, report: &Report) {
    let kept = KEPT_BY_A_GPU.iter().filter(|_| is_cuda_or_hip(backend));
    let allowed = |kind: &str| kept.clone().find(|kept| kept.0 == kind).map_or(0, |kept| kept.1);
    let leaks = report.live.iter().any(|(kind, &count)| count > allowed(kind));
    assert!(!leaks, "{:?} are left after failing {:?} in {run}", report.live, report.failed);
}

pub fn is_cuda_or_hip(backend: Backend) -> bool {
    matches!(backend, Backend::Cuda | Backend::Hip)
}
