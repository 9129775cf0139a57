//! `ferrule check`, on mock GPUs.

use std::fs;
use std::path::Path;
use std::process::Command;

use ferrule_tests::{Backend, Part, Run, ferrule, paths, stage};

fn check(backend: Backend, folder: &Path) -> Command {
    stage([Part::Conformance]);
    let mut command = ferrule(&[backend]);
    command.arg("check").current_dir(folder);
    command
}

#[test]
fn each_gpu_is_tested_with_native_kernels_and_with_spirv() {
    let folder = tempfile::tempdir().unwrap();
    let run =
        check(Backend::Cuda, folder.path()).arg("order::in_order_queue").env("MOCK_DEVICES", "2").succeeds();
    let report = fs::read_to_string(folder.path().join("ferrule-check.txt")).unwrap();
    for gpu in ["cuda:0", "cuda:1"] {
        for kernels in ["native kernels", "SPIR-V"] {
            let line = format!("{gpu} with {kernels}: 1 passed, 0 skipped, 0 failed\n");
            assert!(report.contains(&line) && run.stdout.contains(&line), "{report}\n{run}");
        }
    }
    assert!(
        report.contains(concat!("Ferrule: ", env!("CARGO_PKG_VERSION"))) && report.contains(", driver "),
        "{report}"
    );
}

#[test]
fn a_failure_is_reported_in_the_drivers_words_with_nothing_personal() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = check(Backend::LevelZero, folder.path());
    command
        .arg("usm::fills_with_any")
        .env("MOCK_FAIL_ONLY", "zeCommandListAppendMemoryFill")
        .env("MOCK_FAIL_CALL", "1");
    let run = command.env("UR_NOTE", "a secret").fails();
    let report = fs::read_to_string(folder.path().join("ferrule-check.txt")).unwrap();
    assert!(run.stderr.contains("ferrule-check.txt"), "{run}");
    assert!(report.contains("usm::fills_with_any_pattern failed on level_zero:0"), "{report}");
    assert!(report.contains("an injected fault") && report.contains("UR_NOTE"), "{report}");
    for personal in ["a secret", paths::root().to_str().unwrap(), &std::env::var("HOME").unwrap()] {
        assert!(!report.contains(personal), "{report}");
    }
}

#[test]
fn no_file_is_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let mine = folder.path().join("ferrule-check.txt");
    fs::write(&mine, "mine").unwrap();
    check(Backend::LevelZero, folder.path()).arg("context::").succeeds();
    assert!(folder.path().join("ferrule-check-2.txt").exists());
    let refused = check(Backend::LevelZero, folder.path()).arg("--output").arg(&mine).fails();
    assert!(refused.stderr.contains("Name a new file"), "{refused}");
    assert_eq!(fs::read_to_string(mine).unwrap(), "mine");
}

#[test]
fn with_no_gpu_the_report_says_why() {
    let folder = tempfile::tempdir().unwrap();
    check(Backend::LevelZero, folder.path()).env("MOCK_FAIL_INIT", "1").fails();
    let report = fs::read_to_string(folder.path().join("ferrule-check.txt")).unwrap();
    assert!(
        report.contains("No GPU was found") && report.contains("no Level Zero GPU driver started"),
        "{report}"
    );
}
