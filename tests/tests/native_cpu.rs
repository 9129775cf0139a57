//! The native CPU adapter under libsycl, with a binary from the real compiler.

use ferrule_tests::{Backend, Program, Run, Target, build, ferrule_run};

#[test]
fn runs_what_icpx_builds_but_only_when_named() {
    // The compiler ships no libspirv for this target, and refuses to emit it at -O2.
    let flags = ["-fsycl-targets=native_cpu", "-fno-sycl-libspirv", "-O1"];
    let program = build(Program::sycl("tests/programs/native_cpu_task.cpp", &[Target::Spir64]).flags(flags));
    assert_eq!(ferrule_run(&[Backend::NativeCpu], &program).succeeds().stdout, "SYCL_NATIVE_CPU 42\n");

    // The program has an image for no other device, so without this one it cannot run.
    let unnamed = ferrule_run(&[Backend::NativeCpu], &program).env_remove("SYCL_BE").finish();
    assert!(unnamed.stdout.is_empty() && unnamed.stderr.contains("sycl::_V1::exception"), "{unnamed}");
}
