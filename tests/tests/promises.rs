//! What was built against the headers in `tests/frozen` goes on working: the ABI only grows.

use std::fs;

use ferrule_tests::facts::{self, Facts};
use ferrule_tests::{Backend, Part, Program, Run, build, command, paths, staged};
use xtask::freeze;

/// The only facts that may change, and only upwards.
const MAY_GROW: [&str; 2] = ["sizeof ferrule_adapter_table_t", "FERRULE_ADAPTER_VERSION"];

fn broken_promises(frozen: &Facts, current: &Facts) -> Vec<String> {
    let number = |facts: &Facts, name| facts[name].split(' ').next().unwrap().parse::<u32>().unwrap();
    let mut promised = frozen.clone();
    for name in MAY_GROW.into_iter().filter(|&name| number(current, name) >= number(frozen, name)) {
        promised.remove(name);
    }
    facts::differences(&promised, current)
}

#[test]
fn no_constant_layout_signature_or_slot_has_changed() {
    let frozen = facts::of(&freeze::folder(), "ferrule_adapter.h");
    let current = facts::of(&paths::root().join("include"), "ferrule_adapter.h");
    assert_eq!(broken_promises(&frozen, &current), [""; 0]);
}

#[test]
fn a_slot_may_be_appended_but_not_inserted() {
    let frozen = facts::of(&freeze::folder(), "ferrule_adapter.h");
    let with_slot_before = |line: &str| {
        let copy = tempfile::tempdir().unwrap();
        for header in ["ur_api.h", "ferrule_ext.h", "ferrule_adapter.h"] {
            let text = fs::read_to_string(freeze::folder().join(header)).unwrap();
            fs::write(copy.path().join(header), text.replace(line, &format!("void (*added)(void);\n{line}")))
                .unwrap();
        }
        broken_promises(&frozen, &facts::of(copy.path(), "ferrule_adapter.h"))
    };
    assert_eq!(with_slot_before("} ferrule_adapter_table_t;"), [""; 0]);
    let moved = with_slot_before("ur_result_t (*urQueueCreate)");
    assert!(moved.iter().any(|fact| fact.starts_with("ferrule_adapter_table_t.urQueueCreate:")), "{moved:?}");
}

#[test]
fn the_loader_exports_every_frozen_symbol_at_its_version() {
    let current = freeze::exported_symbols(&staged(Part::Loader)).unwrap();
    let frozen = fs::read_to_string(freeze::folder().join("symbols.txt")).unwrap();
    assert!(frozen.contains("urLoaderInit@@LIBUR_LOADER_0.12\n"));
    let lost: Vec<_> =
        frozen.lines().filter(|&symbol| !current.lines().any(|found| found == symbol)).collect();
    assert_eq!(lost, [""; 0]);
}

#[test]
fn every_adapter_exports_the_getter() {
    for backend in Backend::ALL {
        let symbols = freeze::exported_symbols(&staged(backend.adapter())).unwrap();
        assert!(symbols.lines().any(|symbol| symbol == "ferruleGetAdapter"), "{backend:?} has {symbols}");
    }
}

#[test]
fn the_frozen_programs_run() {
    for (source, expected) in [("demo.c", "which is right"), ("topology.c", "1 devices on 1 buses")] {
        let program = build(Program::c(freeze::folder().join(source)).with_headers("tests/frozen"));
        let run = command(&[Backend::NativeCpu], program).succeeds();
        assert!(run.stdout.contains(expected), "{run}");
    }
}
