//! Memory levels off. The programs watch the host's memory, and the mocks the driver's.

use ferrule_tests::Backend;

use crate::harness::{assert_no_leak, c_program, is_cuda_or_hip, observe, on_each, sycl_program};

/// Each kind of work, its count on a mock in CI, and its count in the long run.
const WORK: [(&str, u32, u32); 4] = [
    ("launches", 50_000, 10_000_000),
    ("graphs", 2_000, 10_000),
    ("pinned", 130, 2_600),
    ("allocations", 20_000, 1_000_000),
];

/// The largest burst is 8 MiB, and one of each size together 16 MiB.
const PEAK_BYTES: u64 = 64 << 20;

fn soak(backend: Backend, work: &str, count: u32) {
    let is_batched = work == "launches" && is_cuda_or_hip(backend);
    let mut command = c_program("soak", backend);
    command.args([work, &count.to_string()]).envs(is_batched.then_some(("FERRULE_BATCH", "always")));
    let (run, report) = observe(&mut command);
    assert!(!is_batched || report.calls_like("LaunchKernel") < u64::from(count) / 4, "{report}");
    print!("{} {count} {work}: {}", backend.name(), run.stdout);
    assert!(report.peak.values().all(|&bytes| bytes <= PEAK_BYTES), "{:?} after {run}", report.peak);
    assert_no_leak(backend, &run, &report);
}

fn memory_levels_off(backend: Backend) {
    let scale = if backend == Backend::NativeCpu { 20 } else { 1 };
    for (work, count, _) in WORK {
        soak(backend, work, count * scale);
    }
}
on_each!(memory_levels_off);

fn sycl_launches_leave_nothing(backend: Backend) {
    observe(&mut sycl_program(backend, &["launches", "20000"]));
}
on_each!(sycl_launches_leave_nothing: level_zero = LevelZero, cuda = Cuda, hip = Hip, opencl = OpenCl);

#[test]
#[ignore = "takes minutes, and needs release builds"]
fn in_the_long_run() {
    for backend in [Backend::NativeCpu, Backend::Cuda, Backend::Hip, Backend::LevelZero, Backend::OpenClMock]
    {
        for (work, _, count) in WORK {
            soak(backend, work, count);
        }
    }
}
