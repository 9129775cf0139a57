//! Input past a limit, sizes that wrap, and panics.

use ferrule_tests::{Backend, Run};

use crate::harness::{assert_no_leak, c_program, observe, on_each};

fn what_is_too_large_is_refused(backend: Backend) {
    observe(&mut c_program("limits", backend));
}
on_each!(what_is_too_large_is_refused);

fn a_host_that_is_short_of_memory_gets_errors(backend: Backend) {
    c_program("limits", backend).arg("short").succeeds();
}
on_each!(a_host_that_is_short_of_memory_gets_errors: cuda = Cuda, opencl = OpenClMock);

#[test]
fn the_layers_do_not_read_what_is_too_large() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let mut limits = c_program("limits", Backend::NativeCpu);
    limits
        .env("UR_ENABLE_LAYERS", "UR_LAYER_FULL_VALIDATION,UR_LAYER_TRACING")
        .env("FERRULE_TRACE", trace.path());
    limits.succeeds();
}

fn a_panic_in_an_adapter_is_an_error(backend: Backend) {
    let (run, report) = observe(c_program("panic", backend).arg("adapter"));
    assert!(run.stdout.starts_with("a bug in Ferrule: failed to generate random data"), "{run}");
    assert_no_leak(backend, &run, &report);
}
on_each!(a_panic_in_an_adapter_is_an_error);

#[test]
fn a_panic_in_the_loader_is_an_error() {
    let mut panic = c_program("panic", Backend::NativeCpu);
    let run = panic.arg("loader").env("UR_ENABLE_LAYERS", "UR_LAYER_FULL_VALIDATION").succeeds();
    assert!(run.stderr.contains("panicked"), "{run}");
}
