//! Every example runs. Each checks its own answer, and exits with 1 if that is wrong.

use std::path::PathBuf;
use std::process::Command;

use ferrule_tests::{Backend, Program, Run, Target, build, command, ferrule, ferrule_run, paths};

fn c_example(name: &str, backends: &[Backend]) -> Command {
    let mut example = command(backends, build(Program::c(format!("examples/c/{name}.c"))));
    example.current_dir(paths::root());
    example
}

fn sycl_example(name: &str) -> PathBuf {
    build(
        Program::sycl(format!("examples/sycl/{name}.cpp"), &[Target::Spir64])
            .with_ferrule(name == "topology"),
    )
}

#[track_caller]
fn prints(command: &mut Command, expected: &str) {
    let run = command.succeeds();
    assert!(run.stdout.contains(expected), "no {expected:?} from {run}");
}

fn run_the_c_examples(backend: Backend) {
    let example = |name| c_example(name, &[backend]);
    prints(&mut example("demo"), "is 1250025000, which is right");
    prints(&mut example("cooperative"), "groups are refused");
    prints(&mut example("offset"), "0 0 0 0 104 105 106 107");
    prints(&mut example("topology"), &format!("{}:0: ", backend.name()));
    let has_parts = match backend {
        Backend::Hip => false,
        Backend::OpenCl | Backend::NativeCpu => std::thread::available_parallelism().unwrap().get() > 1,
        _ => true,
    };
    prints(&mut example("partition"), if has_parts { "part 1: " } else { "0 parts" });
}

#[test]
fn c_on_native_cpu() {
    run_the_c_examples(Backend::NativeCpu);
}

#[test]
fn c_on_opencl() {
    run_the_c_examples(Backend::OpenCl);
}

#[test]
fn c_on_cuda() {
    run_the_c_examples(Backend::Cuda);
}

#[test]
fn c_on_hip() {
    run_the_c_examples(Backend::Hip);
}

#[test]
fn c_on_level_zero() {
    run_the_c_examples(Backend::LevelZero);
}

#[test]
fn the_demo_leaves_no_validation_report() {
    let mut demo = c_example("demo", &[Backend::NativeCpu]);
    let run = demo.env("UR_ENABLE_LAYERS", "UR_LAYER_FULL_VALIDATION").succeeds();
    assert_eq!(run.stderr, "");
}

#[test]
fn the_demo_passes_over_a_gpu_that_its_images_do_not_serve() {
    let mut demo = c_example("demo", &[Backend::Cuda, Backend::NativeCpu]);
    let run = demo.env("MOCK_ARCH", "61").env("MOCK_DEVICES", "1").succeeds();
    assert!(run.stdout.contains("NO_BINARY_FOR_GPU") && run.stdout.contains("which is right"), "{run}");
}

#[test]
fn c_backend_choice() {
    let with = |variable| {
        c_example("backends", &[Backend::Cuda, Backend::NativeCpu])
            .env(variable, "native_cpu")
            .succeeds()
            .stdout
    };
    let preferred = with("SYCL_PREFERRED_BE");
    assert!(preferred.starts_with("native_cpu: ready\n") && preferred.contains("cuda: ready"), "{preferred}");
    let forced = with("SYCL_BE");
    assert!(forced.contains("native_cpu: ready") && forced.contains("cuda: hidden by SYCL_BE"), "{forced}");
}

#[test]
fn sycl_kernels() {
    let expected =
        [("cooperative", "saw the far end"), ("partition", " parts"), ("offset", "0 104 105 106 107")];
    for (name, text) in expected {
        prints(&mut ferrule_run(&[Backend::OpenCl], sycl_example(name)), text);
    }
}

#[test]
fn sycl_backend_choice() {
    let with = |flag| {
        let mut run = ferrule(&[Backend::Cuda, Backend::OpenCl]);
        run.args(["run", flag, "opencl", "--"]).arg(sycl_example("backends")).succeeds().stdout
    };
    let (preferred, forced) = (with("--prefer"), with("--backend"));
    assert!(preferred.starts_with("opencl: ") && preferred.contains("cuda: "), "{preferred}");
    assert!(forced.ends_with("default: opencl\n") && !forced.contains("cuda"), "{forced}");
}

#[test]
fn sycl_topology() {
    prints(&mut ferrule_run(&[Backend::Cuda], sycl_example("topology")), "ordinal 1, bus ");
}
