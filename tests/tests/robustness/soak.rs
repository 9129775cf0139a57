//! Memory levels off. The programs watch the host's memory, and the mocks the driver's.

use ferrule_tests::Backend;

use crate::harness::{assert_no_leak, c_program, observe, on_each, sycl_program};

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
    let (run, report) = observe(c_program("soak", backend).args([work, &count.to_string()]));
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
