//! dpnp, with the whole of oneMKL, over the CUDA mock.

mod oneapi;
mod prefix;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use ferrule_tests::software::DPNP;
use ferrule_tests::{Backend, Finished, Part, Run, Software, ferrule, installed, paths, stage};
use oneapi::LATER_RELEASES;
use prefix::Prefix;

const PYTHON_CHECKERS: Software = Software::wheels("python-checkers", &["ruff==0.14.0", "mypy==1.18.2"]);
const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";
const CPU_DRIVER: &str = "OCL_ICD_FILENAMES";
const EXAMPLE: &str = "examples/python/ripples.py";
const MEAN_HEIGHT: &str = " 0.0483";

fn python() -> PathBuf {
    installed(DPNP).join("bin/python")
}

/// Gives a command the OpenCL driver that came with dpnp, or none.
fn with_cpu(mut command: Command, has_cpu: bool) -> Command {
    let driver = has_cpu.then(|| (CPU_DRIVER, installed(DPNP).join("lib/libintelocl.so")));
    command.env_remove("SYCL_BE").env("OCL_ICD_VENDORS", "/no/such/folder").envs(driver);
    command.current_dir(paths::root());
    command
}

fn run_python() -> Command {
    let mut run = with_cpu(ferrule(&[Backend::Cuda]), true);
    run.args(["run", "--"]).arg(python());
    run
}

#[track_caller]
fn assert_told_of_onemkl(run: &Finished) {
    let [line] = run.stderr.lines().collect::<Vec<_>>()[..] else { panic!("{run}") };
    assert!(
        line.starts_with("ferrule: oneMKL's matrix products") && line.contains("device=\"cpu\""),
        "{line}"
    );
}

#[test]
fn the_readmes_example_runs_on_the_gpu() {
    let [readme, example] =
        ["README.md", EXAMPLE].map(|file| fs::read_to_string(paths::root().join(file)).unwrap());
    assert!(readme.contains(&example));
    let run = run_python().arg(EXAMPLE).succeeds();
    assert!(run.stdout.contains("Mock") && run.stdout.trim().ends_with(MEAN_HEIGHT), "{run}");
    assert_told_of_onemkl(&run);
}

#[test]
fn libraries_come_and_go_in_each_release() {
    for (name, software) in LATER_RELEASES {
        let libsycl = installed(software).join("lib/libsycl.so.9");
        let run =
            run_python().arg("tests/programs/images/late_tensor.py").env("LD_PRELOAD", libsycl).succeeds();
        assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("cuda 10\n", ""), "{name}");
    }
}

#[test]
fn a_matrix_product_is_refused_on_the_gpu_and_works_as_the_message_says() {
    let script = "import dpnp\n\
        a = dpnp.ones((40, 40))\n\
        try: print((a @ a).sum())\n\
        except Exception as error: print(error)\n\
        a = dpnp.asarray(a, device='cpu')\n\
        print((a @ a).sum())";
    let no_cpu = run_python().env_remove(CPU_DRIVER).args(["-c", "import dpnp; dpnp.empty(1)"]).succeeds();
    let (_, driver) =
        no_cpu.stderr.split_once(&format!("set {CPU_DRIVER}=")).unwrap_or_else(|| panic!("{no_cpu}"));
    let run = run_python().env(CPU_DRIVER, driver.trim()).args(["-c", script]).succeeds();
    assert!(!run.stderr.contains(CPU_DRIVER), "{run}");
    assert!(run.stdout.contains("GPU architecture") && run.stdout.ends_with("\n64000.\n"), "{run}");
    assert_told_of_onemkl(&run);
}

/// A notebook has no wrapper, and sets the selector itself.
#[test]
fn an_install_moves_dpnp_to_the_gpu_only_if_the_selector_names_it() {
    let prefix = Prefix::new(&installed(DPNP), "libsycl.so.9").with_ferrule();
    let backend = |first: &str| {
        let script =
            format!("{first}\nimport dpnp\nx = dpnp.arange(5)\nprint(x.sycl_device.backend.name, x.sum())");
        with_cpu(prefix.command(&[Backend::Cuda], python()), true).args(["-c", &script]).succeeds()
    };
    for first in ["", "import dpctl; dpctl.get_devices()"] {
        let run = backend(first);
        assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("opencl 10\n", ""));
    }
    let named = backend(&format!("import os; os.environ['{SELECTOR}'] = 'cuda:*;opencl:cpu'"));
    assert_eq!(named.stdout, "cuda 10\n");
    assert_told_of_onemkl(&named);
}

#[test]
fn without_nvrtc_dpnp_stays_on_the_cpu_even_if_the_devices_are_listed_before_its_import() {
    for first in ["", "import dpctl; dpctl.get_devices()"] {
        let script = format!("{first}\nimport dpnp\nprint(dpnp.empty(1).sycl_device.backend.name)");
        let run = run_python().env("FERRULE_NVRTC", "/no/such/file").args(["-c", &script]).succeeds();
        assert!(run.stdout == "opencl\n" && run.stderr.matches("is hidden from").count() == 1, "{run}");
    }
}

#[test]
fn the_cuda_extras_nvrtc_is_found_in_an_environment_that_is_not_activated() {
    let folder = tempfile::tempdir().unwrap();
    let wheel = folder.path().join("lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib");
    fs::create_dir_all(&wheel).unwrap();
    fs::create_dir(folder.path().join("bin")).unwrap();
    symlink(python(), folder.path().join("bin/python3")).unwrap();
    symlink(Part::MockCuda.path(), wheel.join("libnvrtc.so.12")).unwrap();
    symlink(installed(DPNP).join("lib/libsycl.so.9"), folder.path().join("lib/libsycl.so.9")).unwrap();

    let mut run = run_python();
    run.env_remove("FERRULE_NVRTC").env("LD_PRELOAD", wheel.join("../../../../../libsycl.so.9"));
    let run = run.args(["-c", "import dpctl; print(dpctl.SyclDevice().backend.name)"]).succeeds();
    assert_eq!(run.stdout, "cuda\n", "{run}");
}

#[test]
fn dpctl_is_not_shown_native_cpu() {
    stage([Part::NativeCpu]);
    let mut run = with_cpu(ferrule(&[]), false);
    run.args(["run", "--"]).arg(python()).args(["-c", "import dpctl; print(dpctl.get_devices())"]);
    assert_eq!(run.succeeds().stdout, "[]\n");
}

/// Indexing, a scan, a sort and reductions. It is short because the mock takes a second to compile each kernel.
#[test]
fn a_slice_of_dpnps_own_tests_passes() {
    const SLICE: &str = "basic_slice or extract_all_1d or sort_strides or test_sum_axis or max_axis1_axis0";
    let mut pytest = run_python();
    pytest.args([
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "--assert=plain",
        "-q",
        "--pyargs",
        "dpnp.tests.tensor",
    ]);
    let run = pytest.args(["-k", SLICE]).env(SELECTOR, "cuda:0").succeeds();
    assert!(run.stdout.contains(" passed") && !run.stderr.contains("violation"), "{run}");
}

#[test]
fn the_python_files_pass_ruff_and_mypy() {
    let checks = [
        ("ruff", "check --no-cache"),
        ("ruff", "format --check --no-cache"),
        ("mypy", "--cache-dir=/dev/null"),
    ];
    for (checker, flags) in checks {
        let mut check = Command::new(installed(PYTHON_CHECKERS).join("bin").join(checker));
        check
            .args(flags.split(' '))
            .args(["benchmarks", "examples", "tests/programs"])
            .current_dir(paths::root())
            .succeeds();
    }
}
