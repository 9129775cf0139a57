//! Programs that have only SPIR-V, on the backends that translate it. The GPU mocks run them on the host.

mod trace;

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::fd::FromRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{null, null_mut};

use ferrule_tests::{
    Backend, Part, Program, Run, Target, build, conformance, ferrule, ferrule_run, installed, software,
    staged,
};
use tempfile::{TempDir, tempdir};

use crate::trace::Trace;

const BACKENDS: [Backend; 2] = [Backend::Cuda, Backend::NativeCpu];

fn program(name: &str) -> PathBuf {
    let source = format!("tests/programs/{name}.cpp");
    build(Program::sycl(source, &[Target::Spir64]))
}

fn case(backend: Backend, name: &str) -> Command {
    let mut run = ferrule_run(&[backend], program("translated"));
    run.arg(name);
    run
}

#[test]
fn the_conformance_suite_passes_with_every_kernel_as_spirv() {
    // The HIP mock's default device has sub-groups of 64.
    for backend in [Backend::Cuda, Backend::Hip, Backend::NativeCpu] {
        let mut suite = conformance(&[backend]);
        suite.env("ONEAPI_DEVICE_SELECTOR", format!("{}:0", backend.name())).env("MOCK_UNITS", "2");
        let cases =
            ["cooperative::", "device::", "graph_update::", "kernel::", "launch::", "native::", "program::"];
        let run = suite.args(["--spirv", "--timeout", "240"]).args(cases).succeeds();
        assert!(run.stdout.contains("launch::gives_each_item_its_ids ... ok"), "{run}");
        assert!(!run.stderr.contains("violation"), "{run}");
    }
}

/// Its cooperative check gives up on a busy host, so that is left to the conformance suite.
#[test]
fn sycl_features_work() {
    for backend in BACKENDS {
        for check in ["usm", "buffers_and_reduction", "global_offset", "local_memory", "partition"] {
            let run = ferrule_run(&[backend], program("sycl_features")).arg(check).succeeds();
            assert!(run.stdout.ends_with(&format!("{check} ok\n")), "{run}");
        }
    }
}

#[test]
fn bundles_constants_globals_and_device_libraries_work() {
    let program = program("sycl_device_code");
    let cases = ferrule_run(&[Backend::NativeCpu], &program).succeeds().stdout;
    assert_eq!(cases.lines().count(), 10);
    for backend in BACKENDS {
        cases.lines().for_each(|case| _ = ferrule_run(&[backend], &program).arg(case).succeeds());
    }
}

#[test]
fn typical_kernels_give_right_results() {
    for backend in [Backend::Cuda, Backend::Hip, Backend::NativeCpu] {
        let run = ferrule_run(&[backend], program("sycl_kernels")).arg("small").succeeds();
        assert_eq!(run.stdout.lines().count(), 7, "{run}");
    }
}

#[test]
fn any_group_size_range_graph_and_thread_works() {
    for backend in BACKENDS {
        for name in ["every_group_size", "more_groups_than_the_grid", "in_a_graph", "from_many_threads"] {
            case(backend, name).succeeds();
        }
    }
}

#[test]
fn the_hosts_floating_point_modes_do_not_reach_a_kernel() {
    case(Backend::NativeCpu, "keeps_subnormals").succeeds();
}

#[test]
fn only_groups_that_the_registers_cannot_hold_get_a_bounded_kernel() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let sources = tempdir().unwrap();
    let mut run = case(Backend::Cuda, "every_group_size");
    run.env("MOCK_RTC_MAX_THREADS", "512").env("MOCK_LAUNCH_LOG", log.path());
    run.env("FERRULE_DUMP_KERNELS", sources.path()).succeeds();
    assert!(fs::read_to_string(log).unwrap().contains("block=[1024, 1, 1]"));
    // Groups of 32 take the first, and groups of 513 and 1024 share the second.
    assert_eq!(files(sources.path()).len(), 2);
}

#[test]
fn a_gpu_has_spare_local_memory_for_code_that_reads_past_its_own() {
    let log = tempfile::NamedTempFile::new().unwrap();
    case(Backend::Cuda, "reads_past_local_memory").env("MOCK_LAUNCH_LOG", log.path()).succeeds();
    assert!(fs::read_to_string(log).unwrap().contains(&format!("shared={}", 40 + 4096)));
    case(Backend::NativeCpu, "reads_past_local_memory").succeeds();
}

#[test]
fn printf_and_a_failing_assert_give_their_text() {
    for backend in BACKENDS {
        assert_eq!(case(backend, "prints").succeeds().stdout, "3 \"a\\b\"  4.50 -1099511627776 x 100%\n");
        let run = case(backend, "fails_an_assert").finish();
        let parts = ["translated.cpp:", "Assertion `i[0] != *out && \"the reason\"` failed"];
        assert!(!run.status.success() && parts.iter().all(|part| run.stderr.contains(part)), "{run}");
    }
}

#[test]
fn a_refused_kernel_is_named_with_its_feature_and_the_others_still_run() {
    for backend in BACKENDS {
        let run = case(backend, "one_kernel_is_refused").succeeds();
        assert!(run.stderr.contains("HasAssembly") && run.stderr.contains("assembly"), "{run}");
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A kernel cache that starts empty.
struct Cache(TempDir);

impl Cache {
    fn folder(&self) -> PathBuf {
        self.0.path().join("my kernels")
    }

    /// How many kernels a run of a program with one kernel compiles.
    fn compiles(&self, settings: &[(&str, &str)]) -> usize {
        let mut run = case(Backend::Cuda, "prints");
        run.env("FERRULE_KERNEL_CACHE", self.folder())
            .env("FERRULE_SUMMARY", "1")
            .envs(settings.iter().copied());
        let summary = run.succeeds().stderr;
        summary.lines().skip_while(|line| !line.ends_with("kernel compiled from SPIR-V")).skip(1).count()
    }

    fn command(&self, arguments: &[&str]) -> String {
        ferrule(&[]).arg("cache").args(arguments).env("FERRULE_KERNEL_CACHE", self.folder()).succeeds().stdout
    }
}

#[test]
fn a_kernel_is_compiled_once_and_again_only_if_its_entry_is_lost() {
    let cache = Cache(tempdir().unwrap());
    assert!(cache.command(&[]).contains("0 kernels"));
    assert_eq!([cache.compiles(&[]), cache.compiles(&[])], [1, 0]);
    let [entry] = &files(&cache.folder())[..] else { panic!("only the kernel that ran is compiled") };

    fs::write(entry, "damaged").unwrap();
    assert_eq!([cache.compiles(&[]), cache.compiles(&[])], [1, 0]);
    assert_eq!(cache.compiles(&[("MOCK_ARCH", "80")]), 1);
    assert_eq!(cache.compiles(&[("FERRULE_KERNEL_CACHE_SIZE", "0")]), 1);

    fs::write(cache.folder().join("notes"), "mine").unwrap();
    assert!(cache.command(&[]).contains("2 kernels"));
    assert!(cache.command(&["clear"]).starts_with("removed 2 kernels"));
    assert_eq!(files(&cache.folder()), [cache.folder().join("notes")]);
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_the_compile() {
    let cache = Cache(tempdir().unwrap());
    fs::write(cache.folder(), "a file in the folder's place").unwrap();
    assert_eq!([cache.compiles(&[]), cache.compiles(&[])], [1, 1]);
}

#[test]
fn the_cache_is_in_a_folder_of_its_own_and_a_wrong_size_is_named() {
    let cache = |size: &str| {
        let mut command = ferrule(&[]);
        command.arg("cache").env_remove("FERRULE_KERNEL_CACHE").env("XDG_CACHE_HOME", "/nowhere");
        command.env("FERRULE_KERNEL_CACHE_SIZE", size).finish()
    };
    assert_eq!(
        cache(" 2 gb ").stdout,
        "folder: /nowhere/ferrule-kernels\nholds:  0 kernels (0.0 KiB)\nlimit:  2048.0 MiB\n"
    );
    assert!(cache("lots").stderr.contains("FERRULE_KERNEL_CACHE_SIZE must be a size"));
}

#[test]
fn a_trace_shows_each_compile_in_both_modes() {
    for mode in ["loader", "adapters"] {
        let trace = Trace::new();
        let mut run = ferrule(&[Backend::Cuda]);
        run.args(["run", "--as", mode, "--trace"]).arg(trace.path()).arg(program("translated"));
        run.arg("from_many_threads").env("FERRULE_KERNEL_CACHE_SIZE", "0").succeeds();
        let compiles = trace.with("cat", "compile");
        assert_eq!(compiles.len(), 3, "{mode}: {compiles:?}");
        assert!(compiles.iter().all(|event| event["name"].as_str().unwrap().contains("write_twice")));
    }
}

#[test]
fn a_slow_compile_is_told_once_on_a_terminal() {
    let folder = tempdir().unwrap();
    let compiler = folder.path().join("slow c++");
    fs::write(&compiler, "#!/bin/sh\nsleep 4\nexec c++ \"$@\" -O0\n").unwrap();
    fs::set_permissions(&compiler, Permissions::from_mode(0o755)).unwrap();
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: the call writes two new descriptors, and may be given null for the rest.
    let [mut screen, terminal] = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null(), null()), 0);
        [screen, terminal].map(|descriptor| File::from_raw_fd(descriptor))
    };
    let mut run = case(Backend::NativeCpu, "from_many_threads");
    run.env("FERRULE_CXX", compiler).env("FERRULE_KERNEL_CACHE", folder.path());
    assert!(run.stderr(terminal).status().unwrap().success());
    drop(run);
    let mut shown = String::new();
    // A terminal's text ends with an error.
    _ = screen.read_to_string(&mut shown);
    assert_eq!(shown.matches("compiling this program's kernels").count(), 1, "{shown}");
}

#[test]
fn a_missing_compiler_is_named_by_ls_and_by_a_program() {
    for (backend, variable) in [(Backend::Cuda, "FERRULE_NVRTC"), (Backend::NativeCpu, "FERRULE_CXX")] {
        assert!(ferrule(&[backend]).arg("ls").succeeds().stdout.contains("runs SPIR-V"));
        let listing = ferrule(&[backend]).arg("ls").env(variable, "/no/such/file").succeeds();
        assert!(listing.stdout.contains(&format!("cannot run SPIR-V: {variable}")), "{listing}");
    }
    let run = case(Backend::Cuda, "prints").env("FERRULE_NVRTC", "/no/such/file").fails();
    assert!(run.stderr.contains("FERRULE_NVRTC must be the full path"), "{run}");
}

/// Each file is the mock's compiler under another name, and a dumped kernel tells which one was taken.
#[test]
fn nvrtc_is_found_where_it_is_installed_and_suits_the_driver() {
    let root = tempdir().unwrap();
    let [wheel_12, wheel_13, conda, toolkit] = [
        "venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
        "conda/lib/libnvrtc.so.12",
        "toolkit/lib64/libnvrtc.so.12",
    ];
    for name in [wheel_12, wheel_13, conda, toolkit, "venv/bin/python3"] {
        let file = root.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::copy(staged(Part::MockCuda), file).unwrap();
    }
    let places = [("VIRTUAL_ENV", "venv"), ("CONDA_PREFIX", "conda"), ("CUDA_HOME", "toolkit")];
    for (unset, driver, architecture, expected) in [
        (0, "13000", "90", wheel_13),
        (0, "12080", "90", wheel_12),
        (0, "13000", "70", wheel_12),
        (1, "13000", "90", conda),
        (2, "13000", "90", toolkit),
    ] {
        let (sources, mut run) = (tempdir().unwrap(), case(Backend::Cuda, "prints"));
        run.env_remove("FERRULE_NVRTC")
            .envs(places[unset..].iter().map(|(name, to)| (name, root.path().join(to))));
        run.env("MOCK_VERSION", driver).env("MOCK_ARCH", architecture).env("FERRULE_KERNEL_CACHE_SIZE", "0");
        run.env("FERRULE_DUMP_KERNELS", sources.path()).succeeds();
        let source = fs::read_to_string(&files(sources.path())[0]).unwrap();
        assert!(
            source.lines().last().unwrap().contains(expected),
            "{expected} for {driver}, sm_{architecture}"
        );
    }
}

/// The real hipRTC makes the code, and the mock loads it and checks the launch against its metadata.
#[test]
fn the_real_hiprtc_is_found_through_rocm_path() {
    let mut run = case(Backend::Hip, "prints");
    run.env_remove("FERRULE_HIPRTC").env("ROCM_PATH", installed(software::ROCM_RUNTIME));
    let run = run.env("MOCK_ANY_KERNEL", "1").succeeds();
    assert!(!run.stderr.contains("violation"), "{run}");
}
