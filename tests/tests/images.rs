//! Which devices a SYCL program is shown, and how its SPIR-V gets through libsycl to them.

mod prefix;

use std::path::PathBuf;
use std::process::Command;

use ferrule_tests::{
    Backend, Finished, Part, Program, Run, Target, build, command, ferrule, ferrule_run, installed, software,
    stage,
};
use prefix::Prefix;
use tempfile::tempdir;

const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";
const GPU_AND_CPU: [Backend; 2] = [Backend::Cuda, Backend::OpenCl];
const NO_NVRTC: (&str, &str) = ("FERRULE_NVRTC", "/no/such/file");
const ONE_KERNEL: &str = "tests/programs/images/one_kernel.cpp";

/// A program with SPIR-V alone. It is not optimised, so its kernel keeps every parameter.
fn plain() -> PathBuf {
    build(Program::sycl(ONE_KERNEL, &[Target::Spir64]).flags(["-O0", "-no-pie"]))
}

/// It also has a kernel that only a CPU can run.
fn partly_for_cpus() -> PathBuf {
    build(Program::sycl(ONE_KERNEL, &[Target::Spir64]).flags(["-DSUB_GROUP_SIZE=8", "-fPIE", "-pie"]))
}

fn mixed() -> PathBuf {
    build(Program::sycl(ONE_KERNEL, &[Target::Spir64, Target::Nvptx64, Target::Amdgcn]))
}

/// Adds the tour and its library, whose images are compressed, to a command.
fn tour(command: &mut Command) -> &mut Command {
    let linking = ["-fsycl-allow-device-image-dependencies", "-Wl,-z,now"];
    let library = Program::sycl(ONE_KERNEL, &[Target::Spir64]).shared().flags(&linking[..1]);
    let tour = Program::sycl("tests/programs/images/tour.cpp", &[Target::Spir64]).flags(linking);
    command.arg(build(tour)).arg(build(library.flags(["-DLIBRARY", "--offload-compress"])))
}

#[track_caller]
fn assert_toured(run: &Finished, backend: &str) {
    assert_eq!(run.stdout.matches(&format!("{backend} 42\n")).count(), 3, "{run}");
    assert_eq!((run.stdout.matches(" ok\n").count(), run.stderr.as_str()), (13, ""), "{run}");
}

/// The backends of the devices that `one_kernel` was shown, then that of the one it ran on, and its result.
fn outcome(run: &Finished) -> String {
    run.stdout.replace("ext_oneapi_", "").replace("cuda cuda", "cuda").replace("hip hip", "hip").trim().into()
}

fn installed_prefix() -> Prefix {
    Prefix::new(&installed(software::ONEAPI), "libur_loader.so.0").with_ferrule()
}

#[test]
fn constants_imports_bundles_and_later_libraries_work_on_each_backend() {
    for backend in [Backend::Cuda, Backend::Hip, Backend::NativeCpu] {
        assert_toured(&tour(ferrule(&[backend]).args(["run", "--"])).succeeds(), backend.name());
    }
}

#[test]
fn they_work_with_several_adapters_and_leave_intels_unharmed() {
    let all = [Backend::Cuda, Backend::Hip, Backend::OpenCl];
    for (selector, backend) in [("*:*", "cuda"), ("hip:*;cuda:*;!cuda:gpu", "hip")] {
        assert_toured(&tour(ferrule(&all).env(SELECTOR, selector).args(["run", "--"])).succeeds(), backend);
    }
    // Intel's OpenCL runtime cannot link the tour, with or without Ferrule.
    let on_intels = ferrule_run(&all, plain()).env(SELECTOR, "cuda:cpu;opencl:*").succeeds();
    assert_eq!(outcome(&on_intels), "opencl -> opencl 42");
}

#[test]
fn they_work_after_an_install() {
    assert_toured(&tour(&mut installed_prefix().command(&GPU_AND_CPU, "env")).succeeds(), "cuda");
}

#[test]
fn libsycls_own_disk_cache_can_be_on() {
    let cache = tempdir().unwrap();
    for _ in 0..2 {
        let mut run = ferrule(&[Backend::Cuda]);
        run.env("SYCL_CACHE_PERSISTENT", "1").env("SYCL_CACHE_DIR", cache.path());
        assert_toured(&tour(run.args(["run", "--"])).succeeds(), "cuda");
    }
}

#[test]
fn a_native_image_wins_unless_it_is_for_another_gpu() {
    for (backend, architecture, is_translated) in [
        (Backend::Cuda, "90", false),
        (Backend::Cuda, "100", false),
        (Backend::Cuda, "80", true),
        (Backend::Hip, "gfx90a", false),
        (Backend::Hip, "gfx942", true),
    ] {
        let (sources, mut run) = (tempdir().unwrap(), ferrule_run(&[backend], mixed()));
        run.env("MOCK_ARCH", architecture)
            .env("MOCK_ANY_KERNEL", "1")
            .env("FERRULE_DUMP_KERNELS", sources.path());
        let run = run.succeeds();
        assert_eq!(sources.path().read_dir().unwrap().count(), usize::from(is_translated), "{run}");
        assert!(!is_translated || run.stdout.ends_with(" 42\n"), "{run}");
    }
}

#[test]
fn after_an_install_a_gpu_is_shown_only_if_it_can_run_every_kernel() {
    let prefix = installed_prefix();
    let run = |program, settings: &[(&str, &str)]| {
        let run = prefix.command(&GPU_AND_CPU, program).envs(settings.iter().copied()).succeeds();
        assert_eq!(run.stderr, "");
        outcome(&run)
    };
    assert_eq!(run(plain(), &[]), "cuda opencl -> cuda 42");
    assert_eq!(run(plain(), &[NO_NVRTC]), "opencl -> opencl 42");
    assert_eq!(run(mixed(), &[NO_NVRTC, ("MOCK_ARCH", "80")]), "opencl -> opencl 42");
    assert!(run(mixed(), &[NO_NVRTC, ("MOCK_ANY_KERNEL", "1")]).starts_with("cuda opencl -> cuda"));
    assert_eq!(run(partly_for_cpus(), &[]), "opencl -> opencl 42");
    assert_eq!(run(partly_for_cpus(), &[(SELECTOR, "*:*")]), "opencl -> opencl 42");
    assert_eq!(run(partly_for_cpus(), &[(SELECTOR, "cuda:*")]), "cuda -> cuda 42");
}

#[test]
fn under_run_a_gpu_is_hidden_only_if_it_can_run_no_kernel_and_the_user_is_told_once() {
    for flags in [&[][..], &["--as", "adapters"], &["--as", "loader"]] {
        let run = |program| {
            let mut run = ferrule(&GPU_AND_CPU);
            run.arg("run").args(flags).arg(program).env("MOCK_DEVICES", "2");
            run
        };
        let partly = run(partly_for_cpus()).succeeds();
        assert!(outcome(&partly).ends_with("-> cuda 42") && partly.stderr.is_empty(), "{partly}");

        let hidden = run(plain()).envs([NO_NVRTC]).succeeds();
        assert_eq!(outcome(&hidden), "opencl -> opencl 42");
        let [line] = hidden.stderr.lines().collect::<Vec<_>>()[..] else { panic!("{hidden}") };
        assert!(line.contains("is hidden from this program") && line.contains("FERRULE_NVRTC"), "{line}");
    }
}

#[test]
fn one_refused_kernel_in_an_image_hides_the_gpu_only_after_an_install() {
    let flags = ["-DASSEMBLY", "-fsycl-device-code-split=off"];
    let program = build(Program::sycl(ONE_KERNEL, &[Target::Spir64]).flags(flags));
    let run = ferrule_run(&GPU_AND_CPU, &program).succeeds();
    assert!(outcome(&run).ends_with("-> cuda 42") && run.stderr.is_empty(), "{run}");
    let after_install = installed_prefix().command(&GPU_AND_CPU, program).finish();
    assert!(outcome(&after_install).starts_with("opencl"), "{after_install}");
}

#[test]
fn a_backend_that_is_named_is_always_shown_with_a_warning_if_it_can_run_nothing() {
    let run = ferrule_run(&GPU_AND_CPU, plain()).envs([NO_NVRTC, (SELECTOR, "cuda:*")]).fails();
    assert_eq!(outcome(&run), "cuda");
    assert!(run.stderr.contains("can run none of this program's kernels"), "{run}");
    assert!(run.stderr.contains("FERRULE_NVRTC"), "{run}");
}

#[test]
fn native_cpu_is_the_device_of_a_program_that_has_no_other() {
    stage([Part::NativeCpu]);
    let prefix = installed_prefix();
    let outcomes = |drivers: &[Backend]| {
        let mut as_loader = ferrule(drivers);
        as_loader.args(["run", "--as", "loader"]).arg(plain());
        [ferrule_run(drivers, plain()), as_loader, prefix.command(drivers, plain())].map(|mut run| {
            // The OpenCL loader would otherwise find the machine's drivers.
            let vendors = drivers.is_empty().then_some(("OCL_ICD_VENDORS", "/no/such/folder"));
            outcome(&run.env_remove("SYCL_BE").envs(vendors).succeeds())
        })
    };
    assert_eq!(outcomes(&[]), ["native_cpu -> native_cpu 42"; 3]);
    assert_eq!(outcomes(&[Backend::OpenCl]), ["opencl -> opencl 42"; 3]);
    command(&[], plain()).env("OCL_ICD_VENDORS", "/no/such/folder").fails();

    let no_compiler = [("OCL_ICD_VENDORS", "/no/such/folder"), ("FERRULE_CXX", "no-such-compiler")];
    let run = ferrule_run(&[], plain()).env_remove("SYCL_BE").envs(no_compiler).fails();
    assert!(run.stderr.contains("FERRULE_CXX names no program"), "{run}");
}
