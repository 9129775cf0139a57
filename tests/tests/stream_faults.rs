//! Fails each call of the CUDA and HIP stand-ins in turn, and loses the device at each.

use std::collections::BTreeSet;

use ferrule_tests::*;
use stand_in_core::Report;

/// For each backend and program, sets the knob to each call's number. Gives what the runs printed.
fn sweep(knob: &str) -> Vec<String> {
    let program = build(Program::c("tests/programs/driver_faults.c"));
    let file = tempfile::NamedTempFile::new().unwrap();
    let runs = [
        (Backend::Cuda, None),
        (Backend::Cuda, Some("conformance/kernels/images/basic.ptx")),
        (Backend::Hip, None),
        (Backend::Hip, Some("conformance/kernels/images/basic.hipfb")),
    ];
    let mut outcomes = BTreeSet::new();
    for (backend, image) in runs {
        let mut run = |number: u64| {
            let mut command = command(&[backend], &program);
            command.args(image).current_dir(paths::root()).env("STAND_IN_REPORT", file.path());
            let finished = command.env("STAND_IN_DELAY", "0").env(knob, number.to_string()).succeeds();
            outcomes.insert(finished.stdout.trim().to_owned());
            Report::read(file.path()).unwrap()
        };
        // The engine keeps its streams, events and staging memory for later, so those are the baseline.
        let clean = run(u64::from(u32::MAX));
        for number in 1..=clean.total_calls() {
            let report = run(number);
            let leaks = |(kind, count): (&String, &u64)| {
                kind != "event" && count > clean.live.get(kind).unwrap_or(&0)
            };
            assert!(
                report.violations.is_empty() && !report.live.iter().any(leaks),
                "{knob}={number}\n{report}"
            );
        }
        println!("{knob}, {backend:?}, {image:?}: {} calls", clean.total_calls());
    }
    outcomes.into_iter().collect()
}

#[test]
fn after_any_failed_call_the_next_works() {
    assert_eq!(sweep("STAND_IN_FAIL_CALL"), ["done", "no device"]);
}

#[test]
fn a_device_lost_at_any_call_is_reported_and_released() {
    assert_eq!(sweep("STAND_IN_LOSE_AT"), ["done", "lost", "no device"]);
}
