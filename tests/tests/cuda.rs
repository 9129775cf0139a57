//! What is particular to CUDA, on the mock: the driver calls that common work takes, and old drivers.

use std::collections::BTreeMap;

use ferrule_tests::{Backend, Program, Run, build, command, conformance, ferrule, installed, software};
use mock_core::Report;
use xtask::program::joined;

fn repeat(pattern: &str, count: u64) -> Report {
    let headers = installed(software::CUDA_TOOLS).join("targets/x86_64-linux/include");
    let program = build(Program::c("tests/programs/stream_calls.c").flags([joined("-I", &headers)]));
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut run = command(&[Backend::Cuda], program);
    run.args([pattern, &count.to_string()]).env("MOCK_ANY_KERNEL", "1").env("MOCK_REPORT", file.path());
    run.succeeds();
    let report = Report::read(file.path()).unwrap();
    assert_eq!(report.violations, [""; 0]);
    report
}

/// The driver calls that one more turn of a pattern takes, but for the look at the current context.
fn steady_calls(pattern: &str) -> Vec<(String, u64)> {
    const TURNS: u64 = 100;
    let (warm, longer) = (repeat(pattern, TURNS).calls, repeat(pattern, 2 * TURNS).calls);
    let added = |(name, count): (String, u64)| {
        let added = count - warm.get(&name).unwrap_or(&0);
        (added > 0 && name != "cuCtxGetCurrent").then(|| (name, added.div_ceil(TURNS)))
    };
    BTreeMap::into_iter(longer).filter_map(added).collect()
}

#[test]
fn steady_work_makes_no_needless_driver_call() {
    let cases: [(_, &[_]); _] = [
        ("launch", &["cuLaunchKernelEx"]),
        ("dropped_event", &["cuLaunchKernelEx"]),
        ("chain", &["cuEventRecord", "cuLaunchKernelEx"]),
        ("launch_and_finish", &["cuLaunchKernelEx", "cuStreamSynchronize"]),
        ("new_queue_each_time", &["cuLaunchKernelEx", "cuStreamSynchronize"]),
        ("allocate_and_free", &[]),
    ];
    for (pattern, calls) in cases {
        let once_each: Vec<_> = calls.iter().map(|&name| (name.to_owned(), 1)).collect();
        assert_eq!(steady_calls(pattern), once_each, "{pattern}");
    }
}

#[test]
fn pageable_copies_keep_their_order_and_reuse_their_pinned_memory() {
    let pinned = |count| repeat("pageable_copies", count).calls["cuMemHostAlloc"];
    assert_eq!(pinned(1), pinned(3));
}

#[test]
fn the_oldest_supported_driver_conforms() {
    let newer = "cuFuncGetName,cuFuncGetParamInfo,cuModuleGetFunctionCount,cuModuleEnumerateFunctions,\
                 cuDeviceGetDevResource,cuGreenCtxGetDevResource,cuDevSmResourceSplitByCount,\
                 cuDevResourceGenerateDesc,cuGreenCtxCreate,cuGreenCtxStreamCreate";
    let mut suite = conformance(&[Backend::Cuda]);
    suite.env("MOCK_VERSION", "12000").env("MOCK_HIDE", newer).env("MOCK_DEVICES", "1");
    let run = suite.succeeds();
    assert!(!run.stderr.contains("violation"), "{run}");
}

#[test]
fn an_older_driver_is_refused_with_advice() {
    let listing = ferrule(&[Backend::Cuda]).arg("ls").env("MOCK_VERSION", "11080").finish();
    assert!(listing.stdout.contains("has CUDA 11.8, and 12.0 is needed"), "{listing}");
}
