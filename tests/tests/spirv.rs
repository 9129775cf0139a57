//! Programs that have only SPIR-V, on the backends that translate it. The GPU mocks run them on the host.

use ferrule_tests::{Backend, Run, conformance};

#[test]
fn the_conformance_suite_passes_with_every_kernel_as_spirv() {
    // The HIP mock's default device has sub-groups of 64.
    for backend in [Backend::Cuda, Backend::Hip, Backend::NativeCpu] {
        let mut suite = conformance(&[backend]);
        suite.env("ONEAPI_DEVICE_SELECTOR", format!("{}:0", backend.name())).env("MOCK_UNITS", "2");
        let cases = ["cooperative::", "graph_update::", "kernel::", "launch::", "program::"];
        let run = suite.args(["--spirv", "--timeout", "240"]).args(cases).succeeds();
        assert!(run.stdout.contains("launch::gives_each_item_its_ids ... ok"), "{run}");
        assert!(!run.stderr.contains("violation"), "{run}");
    }
}
