//! Only debug builds check the order of locks, so this runs the conformance suite on one.

use std::path::PathBuf;
use std::sync::LazyLock;

use ferrule_tests::{Backend, Part, Run, command, paths};
use xtask::dist::{self, Profile};

static DEBUG_INSTALL: LazyLock<PathBuf> = LazyLock::new(|| {
    let install = paths::target().join("dist-debug");
    dist::lay_out(&install, Part::PRODUCT, Profile::Debug.build()).unwrap();
    install
});

#[test]
fn every_backend_and_layer_takes_its_locks_in_order() {
    for backend in Backend::ALL {
        let mut suite = command(&[backend], DEBUG_INSTALL.join("bin/ferrule-conformance"));
        suite.env("ONEAPI_DEVICE_SELECTOR", format!("{}:0", backend.name())).env("FERRULE_SUMMARY", "1");
        // The summary turns profiling on for every queue.
        suite.args(["--skip", "event::has_no_times_without_profiling"]);
        let run = suite.args(["--quiet", "--graphs", "2"]).succeeds();
        // A panic in a destructor or on one of Ferrule's own threads fails no case.
        assert!(!run.stderr.contains("panicked"), "{run}");
    }
}
