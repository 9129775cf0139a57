//! Ferrule's adapters under Intel's loader, in each oneAPI release.

mod oneapi;
mod release;
mod trace;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use ferrule_tests::{
    Backend, Finished, Part, Program, Run, Target, build, command, ferrule, ferrule_run, installed, software,
    staged,
};
use oneapi::LATER_RELEASES;
use release::{host_program, under};
use trace::Trace;

fn memory_program(prefix: &Path) -> PathBuf {
    host_program("tests/programs/release_memory.cpp", prefix)
}

/// The count in a row of the summary.
fn calls(row: &str) -> usize {
    row.split_whitespace().next().unwrap().parse().unwrap()
}

fn adapter_list(files: [PathBuf; 2]) -> OsString {
    files.map(PathBuf::into_os_string).join(",".as_ref())
}

#[test]
fn a_program_for_each_release_uses_two_of_our_adapters_with_one_trace_and_summary() {
    for (name, software) in LATER_RELEASES {
        let (prefix, trace) = (installed(software), Trace::new());
        let mut run = ferrule(&[Backend::Cuda, Backend::OpenCl]);
        run.args(["run", "--validate", "--summary", "--trace"])
            .arg(trace.path())
            .arg(memory_program(&prefix));
        let Finished { stdout, stderr, .. } = under(&prefix, &mut run).succeeds();
        assert!(stdout.contains("cuda ok") && stdout.contains("opencl ok"), "{name}: {stdout}");

        assert!(stderr.starts_with("ferrule: summary") && !stderr.contains("VALIDATION"), "{name}: {stderr}");
        let devices = stdout.lines().count();
        let queues: Vec<_> = stderr.lines().filter(|row| row.ends_with(" urQueueCreate")).collect();
        assert!(matches!(queues[..], [row] if calls(row) == devices), "{name}: {stderr}");
        let tracks: BTreeSet<_> =
            trace.with("name", "USMMemcpy").iter().map(|copy| copy["tid"].as_u64()).collect();
        assert_eq!(tracks.len(), devices, "{name}");
    }
}

/// With two adapters Intel's loader dispatches through our handles, and so tests the whole table.
#[test]
fn our_cuda_adapter_works_beside_intels_opencl_adapter_in_each_release() {
    for (name, software) in LATER_RELEASES {
        let (prefix, folder) = (installed(software), tempfile::tempdir().unwrap());
        let ours = staged(Part::Cuda);
        std::os::unix::fs::symlink(&ours, folder.path().join("libur_adapter_cuda.so.0")).unwrap();
        let mut run = command(&[Backend::Cuda, Backend::OpenCl], memory_program(&prefix));
        run.env("UR_ADAPTERS_SEARCH_PATH", folder.path()).env("FERRULE_SUMMARY", "1");
        let Finished { stdout, stderr, .. } = under(&prefix, &mut run).succeeds();
        assert!(stdout.contains("cuda ok") && stdout.contains("opencl ok"), "{name}: {stdout}");
        // The OpenCL queue is Intel's, which our layers do not see.
        let queues = stderr.lines().find(|row| row.ends_with(" urQueueCreate"));
        assert!(
            queues.is_some_and(|row| calls(row) == stdout.matches("cuda ok").count()),
            "{name}: {stderr}"
        );
    }
}

#[test]
fn under_2025_3_kernels_run_on_our_adapter_beside_intels_and_on_intels_beside_ours() {
    let lib = installed(software::ONEAPI).join("lib");
    let program = build(Program::sycl("tests/programs/sycl_features.cpp", &[Target::Spir64]));
    for (ours, intels, kernels_are_ours) in [
        (Backend::OpenCl, "libur_adapter_level_zero.so.0", true),
        (Backend::Cuda, "libur_adapter_opencl.so.0", false),
    ] {
        let mut run = command(&[ours, Backend::OpenCl], &program);
        run.env("UR_ADAPTERS_FORCE_LOAD", adapter_list([staged(ours.adapter()), lib.join(intels)]));
        run.env("ONEAPI_DEVICE_SELECTOR", "opencl:cpu").env("UR_LOG_LOADER", "level:info");
        let stderr = run.env("FERRULE_SUMMARY", "1").succeeds().stderr;
        assert_eq!(
            stderr.matches("loaded adapter").count() - stderr.matches("unloaded").count(),
            2,
            "{stderr}"
        );
        assert_eq!(stderr.contains("urEnqueueKernelLaunch"), kernels_are_ours, "{stderr}");
    }
}

#[test]
fn sycl_be_and_the_log_apply_under_intels_loader() {
    let prefix = installed(LATER_RELEASES[2].1);
    let with = |backend: &str| {
        let mut run = command(&[Backend::Cuda, Backend::OpenCl], memory_program(&prefix));
        run.env("UR_ADAPTERS_FORCE_LOAD", adapter_list([staged(Part::Cuda), staged(Part::OpenCl)]));
        run.env("SYCL_BE", backend);
        under(&prefix, &mut run);
        run
    };
    let forced = with(" PI_cuda ").env("UR_LOG_OPENCL", "level:info").succeeds();
    assert!(forced.stdout.contains("cuda ok") && !forced.stdout.contains("opencl"), "{}", forced.stdout);
    assert!(forced.stderr.contains("oneAPI 2026.2") && forced.stderr.contains("SYCL_BE rules out opencl"));

    let unknown = with("vulkan").fails();
    assert_eq!(
        (unknown.stdout.as_str(), unknown.stderr.matches("vulkan").count()),
        ("", 1),
        "{}",
        unknown.stderr
    );

    let nowhere = tempfile::tempdir().unwrap();
    let no_driver = with("opencl").env("OCL_ICD_VENDORS", nowhere.path()).fails();
    assert!(
        no_driver.stdout.is_empty() && no_driver.stderr.contains("allows only opencl"),
        "{}",
        no_driver.stderr
    );
    let selected =
        with("").env("ONEAPI_DEVICE_SELECTOR", "opencl:*").env("OCL_ICD_VENDORS", nowhere.path()).fails();
    assert!(selected.stderr.contains("ONEAPI_DEVICE_SELECTOR allows only opencl"), "{selected}");
}

#[test]
fn an_unknown_release_or_layout_is_refused_in_one_line() {
    let pose = |compiler: &str, api_version: &str, slots: &str| {
        let flags = [format!("-DSIGNATURE=\"{compiler}\""), "-ldl".to_owned()];
        let loader = build(Program::c("tests/programs/other_loader.c").with_ferrule(false).flags(flags));
        let adapters = [staged(Part::NativeCpu), staged(Part::Cuda)];
        command(&[], loader).args([api_version, slots]).args(adapters).succeeds()
    };
    let known = "Intel(R) oneAPI DPC++/C++ Compiler 2026.1.7 (2026.1.7.1)";
    let accepted = pose(known, "12", "153");
    assert_eq!((accepted.stdout, accepted.stderr), ("0 0 filled 1\n".repeat(2), String::new()));

    for (refused, results, found) in [
        (pose("Intel(R) oneAPI DPC++/C++ Compiler 2027.0.0", "12", "151"), "43 43", "oneAPI 2027.0"),
        (pose("clang version 22.0.0", "12", "153"), "43 43", "does not say which oneAPI release"),
        (pose(known, "13", "153"), "43 43", "Unified Runtime 0.13"),
        (pose(known, "12", "152"), "0 43", "BindlessImagesExp functions elsewhere"),
    ] {
        assert_eq!(refused.stdout, format!("{results} untouched 0\n").repeat(2));
        let [line] = refused.stderr.lines().collect::<Vec<_>>()[..] else { panic!("{}", refused.stderr) };
        assert!(line.contains(found) && line.ends_with("2025.3, 2026.0, 2026.1, 2026.2"), "{line}");
    }
}

#[test]
fn adapters_export_every_getter_and_bind_to_none() {
    let output = |tool, option| Command::new(tool).arg(option).arg(staged(Part::Cuda)).succeeds().stdout;
    let symbols = output("nm", "--dynamic");
    for group in ferrule_releases::RELEASES.iter().flat_map(|release| release.groups()) {
        assert!(symbols.contains(&format!(" T urGet{}ProcAddrTable\n", group.name)), "{}", group.name);
    }
    assert!(symbols.lines().all(|symbol| !symbol.contains(" ur") || symbol.ends_with("ProcAddrTable")));
    assert!(!output("objdump", "--dynamic-reloc").contains("ProcAddrTable"));
}

/// Among these, dpctl builds kernels with the driver, imports them and launches them with arguments.
#[test]
fn dpctl_gives_the_same_results_as_on_intels_adapter_in_each_release() {
    let modules =
        ["raw_kernel_arg", "sycl_context", "sycl_event", "sycl_program", "sycl_usm", "work_group_memory"];
    for (name, software) in LATER_RELEASES {
        let prefix = installed(software);
        let results = |mut python: Command| -> BTreeSet<String> {
            python.args(["-m", "pytest", "-p", "no:cacheprovider", "-rpfE", "--pyargs"]);
            // On a busy machine the OpenCL driver can hang in this one, under either adapter.
            python.args(["-k", "not test_context_multi_device"]);
            python.args(modules.map(|module| format!("dpctl.tests.test_{module}")));
            let finished =
                under(&prefix, python.current_dir(&prefix)).finish_within(Duration::from_secs(120));
            let verdicts = ["PASSED ", "FAILED ", "ERROR "];
            let lines =
                finished.stdout.lines().filter(|line| verdicts.iter().any(|start| line.starts_with(start)));
            lines.map(str::to_owned).collect()
        };
        let python = prefix.join("bin/python");
        let intels = results(command(&[Backend::OpenCl], &python));
        let ours = results(ferrule_run(&[Backend::OpenCl], &python));
        assert!(intels.iter().filter(|line| line.starts_with("PASSED")).count() > 50, "{name}: {intels:?}");
        assert_eq!(ours.symmetric_difference(&intels).collect::<Vec<_>>(), [""; 0], "{name}");
    }
}
