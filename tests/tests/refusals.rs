//! What a SYCL program is told when Ferrule refuses something, and what becomes of its own exceptions.

mod oneapi;
mod release;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use ferrule_tests::{Backend, Finished, Program, Run, Target, build, ferrule, installed, paths, software};
use oneapi::LATER_RELEASES;
use release::{host_program, under};

const MODES: [&str; 2] = ["loader", "adapters"];

/// A case of `refusals.cpp`, how its outcome starts, and words that it must have.
type Expected = (&'static str, &'static str, &'static str);

const EVERYWHERE: &[Expected] = &[
    ("fitting_group", "ran", ""),
    ("uneven_groups", "nd_range", "Non-uniform"),
    ("wide_group", "nd_range", "in each dimension"),
    ("large_group", "nd_range", "otal number of work-items"),
    ("local_memory", "runtime", "bytes of local memory"),
    ("missing_argument", "runtime", "argument 0 of the kernel has not been set"),
    ("cooperative_groups", "nd_range", "Number of work-groups exceed limit for dimension 0 : 131072 >"),
    ("large_allocation", "its own", "null"),
    ("copy_past_an_allocation", "runtime", "4096 bytes"),
    ("scheduled_copy_past_an_allocation", "runtime", "INVALID_SIZE"),
    ("part_of_constant_data", "ran", ""),
    ("host_task", "its own", "the library failed"),
    ("after_exceptions", "ran", ""),
];

const ON_A_GRID: &[Expected] = &[
    ("many_groups", "nd_range", "dimension 1 : 70000 > 65535"),
    ("prime_range", "runtime", "no work-group size divides the range"),
];

fn expected_on(backend: Backend) -> Vec<Expected> {
    let own: &[Expected] = match backend {
        Backend::Cuda => &[
            ("widest_group", "nd_range", "Exceeded the number of registers"),
            ("broken_program", "build", "Unresolved extern function 'missing'"),
            ("single_units", "ran", ""),
        ],
        Backend::Hip => &[
            ("widest_group", "nd_range", "(1024) exceeds the maximum"),
            ("broken_program", "runtime", "not a whole AMD GPU code object"),
            ("single_units", "feature_not_supported", ""),
        ],
        Backend::LevelZero => {
            &[("broken_program", "build", ""), ("single_units", "feature_not_supported", "")]
        }
        _ => {
            &[("widest_group", "ran", ""), ("broken_program", "build", "triple"), ("single_units", "ran", "")]
        }
    };
    let grid = if matches!(backend, Backend::Cuda | Backend::Hip) { ON_A_GRID } else { &[] };
    [EVERYWHERE, grid, own].concat()
}

/// Runs `refusals.cpp`, and requires what is expected on that backend, and `more`.
fn refusals_have_their_true_cause(release: &Path, backend: Backend, flags: &[&str], more: &[Expected]) {
    let mut run = ferrule(&[backend]);
    run.arg("run").args(flags).arg(host_program("tests/programs/faults/refusals.cpp", release));
    run.arg(paths::root().join("conformance/kernels/images")).env("MOCK_REGISTERS", "128");
    let finished = under(release, &mut run).succeeds();
    assert!(!finished.stderr.contains("violation"), "{finished}");

    let outcomes: BTreeMap<_, _> = finished.stdout.lines().filter_map(|line| line.split_once(' ')).collect();
    let outcome = |case| outcomes.get(case).copied().unwrap_or_default();
    for &(case, start, words) in expected_on(backend).iter().chain(more) {
        let is_right = outcome(case).starts_with(start) && outcome(case).contains(words);
        assert!(is_right, "{case} is not {start}, {words:?}: {finished}");
    }
    // libsycl's scheduler drops the message of a failed command, so that is printed.
    assert!(finished.stderr.contains("4096 bytes"), "{finished}");
    if flags.contains(&"loader") {
        assert_eq!(outcome("native_command"), "its own: the library failed");
    } else {
        // Intel's loader swallows any exception that crosses it.
        assert!(outcome("native_command").starts_with("runtime"), "{finished}");
        assert!(finished.stderr.contains("a native command threw: the library failed"), "{finished}");
    }
}

#[test]
fn libsycl_2025_3_throws_the_specified_exceptions() {
    let release = installed(software::ONEAPI);
    // libsycl 2026 refuses these two itself.
    let far_offset = ("far_offset", "runtime", "does not fit the 32 bits");
    let long_range = ("long_range", "runtime", "work-items along an axis");
    for (backend, mode, more) in [
        (Backend::Cuda, "loader", &[far_offset][..]),
        (Backend::Cuda, "adapters", &[far_offset]),
        (Backend::Hip, "loader", &[far_offset, long_range]),
        (Backend::OpenCl, "loader", &[]),
        (Backend::LevelZero, "loader", &[]),
    ] {
        refusals_have_their_true_cause(&release, backend, &["--as", mode], more);
    }
}

#[test]
fn libsycl_2026_2_throws_the_specified_exceptions() {
    let release = installed(LATER_RELEASES[2].1);
    for backend in [Backend::Cuda, Backend::Hip, Backend::OpenCl] {
        refusals_have_their_true_cause(&release, backend, &["--as", "adapters"], &[]);
    }
}

#[test]
fn layers_change_no_exception() {
    let (release, trace) = (installed(software::ONEAPI), tempfile::tempdir().unwrap());
    let trace = trace.path().join("trace.json");
    for mode in MODES {
        let flags = ["--as", mode, "--summary", "--trace", trace.to_str().unwrap()];
        refusals_have_their_true_cause(&release, Backend::Cuda, &flags, &[]);
    }
}

fn sycl_faults(backend: Backend, mode: &str) -> Command {
    let program = Program::sycl("tests/programs/faults/sycl_faults.cpp", &[Target::Nvptx64, Target::Spir64]);
    let mut run = ferrule(&[backend]);
    run.args(["run", "--as", mode]).arg(build(program.flags(["-w"]))).env("MOCK_ANY_KERNEL", "1");
    run
}

#[test]
fn every_fault_case_is_right_on_opencl() {
    for case in sycl_faults(Backend::OpenCl, "loader").succeeds().stdout.lines() {
        for mode in MODES {
            sycl_faults(Backend::OpenCl, mode).arg(case).succeeds();
        }
    }
}

/// The mock runs none of this program's native kernels, so the other cases need a real GPU: `cargo xtask gpu-test`.
#[test]
fn the_fault_cases_that_read_no_results_are_right_on_cuda() {
    for case in [
        "prime_middle_dimension",
        "tall_matrix_without_rounding",
        "too_many_registers",
        "partition_into_single_units",
        "host_task_throws",
        "host_task_throws_under_a_layer",
    ] {
        for mode in MODES {
            let run = sycl_faults(Backend::Cuda, mode).arg(case).env("MOCK_REGISTERS", "128").succeeds();
            assert!(!run.stdout.contains("does not apply"), "{run}");
        }
    }
}

#[test]
fn a_miscompiled_kernel_runs_from_spirv_or_is_refused_with_the_cause() {
    let case = "required_size_in_three_dimensions";
    for mode in MODES {
        sycl_faults(Backend::Cuda, mode).arg(case).succeeds();
    }
    let refused =
        sycl_faults(Backend::Cuda, "loader").arg(case).env("FERRULE_NVRTC", "/no/such/file").fails();
    assert!(refused.stdout.contains("work-group size (1, 1, 256)"), "{refused}");
}

#[test]
fn a_kernel_with_a_required_box_reaches_the_driver() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut run = sycl_faults(Backend::Cuda, "loader");
    let Finished { stdout, .. } =
        run.arg("required_size_of_a_box").env("MOCK_LAUNCH_LOG", log.path()).finish();
    let launches = fs::read_to_string(log.path()).unwrap();
    assert!(launches.contains("grid=[1, 1, 2] block=[2, 4, 8]"), "{launches}{stdout}");
}
