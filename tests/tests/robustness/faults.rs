//! Fails each driver call of typical programs in turn. The programs check their own results.

use ferrule_tests::{Backend, Run};
use mock_core::Report;

use crate::harness::{assert_no_leak, c_program, is_cuda_or_hip, observe, on_each};

const EVERYWHERE: [&str; 8] =
    ["usm", "pools", "buffers", "programs", "launches", "queues", "profiling", "graphs"];

fn scenarios(backend: Backend) -> Vec<&'static str> {
    let optional: &[&str] = match backend {
        Backend::Hip => &["overlap", "graph_updates", "sharing", "bindless", "two_devices", "virtual_memory"],
        Backend::OpenClMock => &["images", "partitions"],
        Backend::LevelZero => &["images", "two_devices", "virtual_memory", "partitions"],
        _ => &[
            "overlap",
            "graph_updates",
            "sharing",
            "images",
            "bindless",
            "two_devices",
            "virtual_memory",
            "partitions",
        ],
    };
    [&EVERYWHERE, optional].concat()
}

/// What each run printed, and what the driver saw.
fn run(backend: Backend, arguments: &[&str], knob: Option<(&str, u64)>) -> (Vec<String>, Report) {
    let mut command = c_program("scenarios", backend);
    command.args(arguments).envs(knob.map(|(name, call)| (name, call.to_string())));
    match arguments[0] {
        "two_devices" => command.env("MOCK_DEVICES", "2"),
        "bursts" => command.env("FERRULE_BATCH", "always"),
        "graphs" => command.env("MOCK_OPENCL_AS_GPU", "1"),
        _ => &mut command,
    };
    let (run, report) = observe(&mut command);
    assert_no_leak(backend, &run, &report);
    (run.stdout.lines().map(String::from).collect(), report)
}

/// Starts a process for each call, and so also reaches what is done only at a first use. The calls that
/// find the device are left to the scenario `start`.
fn sweep_by_process(backend: Backend, scenario: &str, mode: &str, knob: &str) -> Vec<String> {
    let calls = |scenario| run(backend, &[scenario, mode], None).1.total_calls();
    let first = if scenario == "start" { 1 } else { calls("start") + 1 };
    (first..=calls(scenario)).flat_map(|call| run(backend, &[scenario, mode], Some((knob, call))).0).collect()
}

/// Leaks add up here. It is also quick on the drivers that take long to start or to build a kernel.
fn sweep_in_one_process(backend: Backend, scenario: &str) -> Vec<String> {
    let mock = backend.mock().unwrap().path();
    run(backend, &[scenario, "sweep", mock.to_str().unwrap()], None).0
}

/// A sweep in which no fault reached the program would show nothing.
#[track_caller]
fn tally(backend: Backend, scenario: &str, outcomes: &[String], expected: &str) {
    let noticed = outcomes.iter().filter(|outcome| *outcome == expected).count();
    println!("{} {scenario}: {} faults, {noticed} {expected}", backend.name(), outcomes.len());
    assert!(noticed > 0, "{outcomes:?}");
}

fn after_any_failed_call_the_next_works(backend: Backend) {
    for scenario in scenarios(backend) {
        let mut outcomes = sweep_in_one_process(backend, scenario);
        if is_cuda_or_hip(backend) {
            outcomes.extend(sweep_by_process(backend, scenario, "once", "MOCK_FAIL_CALL"));
        }
        tally(backend, scenario, &outcomes, "recovered");
    }
}
on_each!(after_any_failed_call_the_next_works:
    level_zero = LevelZero, cuda = Cuda, hip = Hip, opencl = OpenClMock);

// Level Zero's start and loss are swept in `level_zero_faults.rs`.

fn a_failed_start_leaves_no_device(backend: Backend) {
    let outcomes = sweep_by_process(backend, "start", "once", "MOCK_FAIL_CALL");
    tally(backend, "start", &outcomes, "no device");
}
on_each!(a_failed_start_leaves_no_device: cuda = Cuda, hip = Hip, opencl = OpenClMock);

fn a_device_lost_at_any_call_is_reported_and_released(backend: Backend) {
    // Each process on the OpenCL runtime has to build its kernels.
    for scenario in if is_cuda_or_hip(backend) { scenarios(backend) } else { vec!["buffers"] } {
        tally(backend, scenario, &sweep_by_process(backend, scenario, "lose", "MOCK_LOSE_AT"), "lost");
    }
}
on_each!(a_device_lost_at_any_call_is_reported_and_released: cuda = Cuda, hip = Hip, opencl = OpenClMock);

/// A sweep in one process would open the driver, which turns batching off.
fn a_held_launch_that_fails_is_reported(backend: Backend) {
    let (_, report) = run(backend, &["bursts", "once"], None);
    assert!(report.calls_like("GraphLaunch") > 0, "{report}");
    tally(backend, "bursts", &sweep_by_process(backend, "bursts", "once", "MOCK_FAIL_CALL"), "recovered");
    tally(backend, "bursts", &sweep_by_process(backend, "bursts", "lose", "MOCK_LOSE_AT"), "lost");
}
on_each!(a_held_launch_that_fails_is_reported: cuda = Cuda, hip = Hip);

fn a_kernel_that_faults_fails_the_next_wait(backend: Backend) {
    c_program("process", backend).arg("fault").succeeds();
}
on_each!(a_kernel_that_faults_fails_the_next_wait: cuda = Cuda, hip = Hip);
