//! Fails each call of the Level Zero mock in turn, and loses the device at each.

use std::collections::BTreeSet;

use ferrule_tests::{Backend, Program, Run, build, command, paths};
use mock_core::Report;

/// Each run that builds a kernel has to start the OpenCL runtime, so these runs fail only what the others never call.
const KERNEL_CALLS: &str = "zeModuleCreate,zeModuleGetProperties,zeModuleBuildLogGetString,zeKernelCreate,\
    zeKernelGetProperties,zeKernelSetGlobalOffsetExp,zeKernelSetGroupSize,zeKernelSetArgumentValue,\
    zeCommandListAppendLaunchKernel,zeCommandListCreate,zeCommandListClose,\
    zeCommandListImmediateAppendCommandListsExp";

/// Sets the knob to 1, 2 and so on, until the program makes fewer calls than that. Gives what it printed.
fn sweep(knob: &str, only: &str, arguments: &[&str]) -> BTreeSet<String> {
    let program = build(Program::c("tests/programs/driver_faults.c"));
    let file = tempfile::NamedTempFile::new().unwrap();
    let modules = tempfile::tempdir().unwrap();
    let mut outcomes = BTreeSet::new();
    for number in 1u64.. {
        let mut command = command(&[Backend::LevelZero], &program);
        command.args(arguments).current_dir(paths::root()).env("MOCK_REPORT", file.path());
        command.env("MOCK_MODULE_CACHE", modules.path());
        command.env("MOCK_DEVICES", "2").env("MOCK_NO_PEERS", "1");
        let run = command.env(knob, number.to_string()).env("MOCK_FAIL_ONLY", only).succeeds();
        let report = Report::read(file.path()).unwrap();
        assert!(report.violations.is_empty() && report.live.is_empty(), "{report}\n{run}");
        outcomes.insert(run.stdout.trim().to_owned());
        let counted = report
            .calls
            .iter()
            .filter(|(name, _)| only.is_empty() || only.split(',').any(|one| one == *name));
        if counted.map(|(_, count)| count).sum::<u64>() < number {
            println!("{knob}: {} calls", number - 1);
            break;
        }
    }
    outcomes
}

#[test]
fn after_any_failed_call_the_next_works() {
    assert_eq!(Vec::from_iter(sweep("MOCK_FAIL_CALL", "", &[])), ["done", "no device"]);
}

#[test]
fn after_any_failed_call_about_a_kernel_the_next_works() {
    let outcomes = sweep("MOCK_FAIL_CALL", KERNEL_CALLS, &["conformance/kernels/images/basic.spv"]);
    assert_eq!(Vec::from_iter(outcomes), ["done"]);
}

#[test]
fn a_device_lost_at_any_call_is_reported_and_released() {
    assert_eq!(Vec::from_iter(sweep("MOCK_LOSE_AT", "", &[])), ["done", "lost", "no device"]);
}
