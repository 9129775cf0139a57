//! The adapter written in C loads, also as one older or newer than the loader, or built on frozen headers.

use std::mem::offset_of;

use ferrule_abi::ferrule_adapter_table_t;
use ferrule_tests::{Program, Run, build, command, ferrule};

const WORKS: &str = "copied: Example device\nleft out: unsupported\nlate entry: works\n";

fn use_adapter(adapter: Program) -> String {
    let client = build(Program::c("tests/programs/adapter_client.c"));
    command(&[], client).env("UR_ADAPTERS_FORCE_LOAD", build(adapter.shared())).succeeds().stdout
}

fn resized(extra_slots: isize) -> Program {
    Program::c("tests/programs/resized_adapter.c").flags([format!("-DEXTRA_SLOTS={extra_slots}")])
}

#[test]
fn the_example_adapter_works() {
    assert_eq!(use_adapter(Program::c("examples/adapter/adapter.c")), WORKS);
}

#[test]
fn a_shorter_table_is_padded_with_unsupported() {
    let cut =
        size_of::<ferrule_adapter_table_t>() - offset_of!(ferrule_adapter_table_t, ferruleDeviceGetInfo);
    let printed = use_adapter(resized(-(cut / size_of::<usize>()).cast_signed()));
    assert_eq!(printed, WORKS.replace("works", "unsupported"));
}

#[test]
fn a_longer_table_is_read_as_far_as_the_loader_knows() {
    assert_eq!(use_adapter(resized(40)), WORKS);
}

#[test]
fn the_frozen_adapter_works() {
    assert_eq!(use_adapter(Program::c("tests/frozen/adapter.c").with_headers("tests/frozen")), WORKS);
}

#[test]
fn ferrule_ls_finds_it_by_its_file_name() {
    let folder = tempfile::tempdir().unwrap();
    let adapter = build(Program::c("examples/adapter/adapter.c").shared());
    std::fs::copy(adapter, folder.path().join("libur_adapter_example.so.0")).unwrap();
    let listed = ferrule(&[]).arg("ls").env("UR_ADAPTERS_SEARCH_PATH", folder.path()).succeeds();
    assert!(listed.stdout.contains("Example device"), "{listed}");
}
