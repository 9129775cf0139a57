//! The Level Zero and OpenCL adapters on Intel's real GPU driver, which checks calls and executes nothing.

use ferrule_tests::{Backend, stage};
use xtask::intel_driver::rig::{Gpu, Rig};
use xtask::intel_driver::{self, Options, comparison, suite};

fn rig() -> Rig {
    stage(Rig::PARTS.iter().copied());
    Rig::new().unwrap()
}

/// `cargo xtask conform intel_driver` does the same for every GPU.
#[test]
fn a_discrete_a_data_center_and_an_integrated_gpu_pass() {
    stage(Rig::PARTS.iter().copied());
    intel_driver::run(&Options { gpus: vec![Gpu::Bmg, Gpu::Pvc, Gpu::Lnl], filters: Vec::new() }).unwrap();
}

#[test]
fn a_variable_allows_5_gib_on_alchemist_as_with_intels_adapter() {
    let relaxed = [("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS", "1")];
    let (_, differences) = comparison::queries(&rig(), Gpu::Dg2, Backend::LevelZero, &relaxed).unwrap();
    assert_eq!(differences, [""; 0]);
}

#[test]
fn planted_faults_are_caught() {
    let rig = rig();
    let problems = |backend, variables: &[(&str, &str)]| {
        let verdict =
            suite::run(&rig, Gpu::Bmg, backend, &["usm::copies_between_all_kinds"], variables).unwrap();
        verdict.problems.join("\n")
    };
    assert_eq!(problems(Backend::LevelZero, &[]), "");
    let refused = problems(Backend::LevelZero, &[("PLANTED_FAULT", "wild_pointer")]);
    assert!(refused.contains("zeContextMakeMemoryResident INVALID_ARGUMENT"), "{refused}");
    let ignored = problems(Backend::LevelZero, &[("PLANTED_FAULT", "failed_release")]);
    assert!(ignored.contains("a driver call failed: zeEventDestroy"), "{ignored}");
    let failed =
        problems(Backend::OpenCl, &[("MOCK_FAIL_ONLY", "clEnqueueMemcpyINTEL"), ("MOCK_FAIL_CALL", "5")]);
    assert!(failed.contains("clEnqueueMemcpyINTEL failed"), "{failed}");
}
