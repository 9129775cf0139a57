//! The topology calls and `ferrule ls --tree`, on made-up machines.

mod mock_adapter;

use std::fs;

use ferrule_tests::Run;
use mock_adapter::{Install, Listing, lines};
use serde_json::json;

const NODES: &str = "devices/system/node/online";

/// An install whose sysfs has only `files`.
fn machine(backends: &[(&str, &str)], files: &[(&str, &str)]) -> Install {
    let install = Install::new(backends);
    let sysfs = install.path().join("sys");
    for (name, text) in files {
        fs::create_dir_all(sysfs.join(name).parent().unwrap()).unwrap();
        fs::write(sysfs.join(name), format!("{text}\n")).unwrap();
    }
    install.with("FERRULE_SYSFS_ROOT", sysfs.to_str().unwrap())
}

/// Nodes 0, 2 and 8, of which 0 has no device, and one device whose node is unknown.
fn sparse_nodes() -> Install {
    machine(
        &[("level_zero", "g22@0000:C1:00.0"), ("cuda", "g@0000:05:00.0,g@00000000:3B:00.0,g@0000:c2:00.0")],
        &[
            (NODES, "0,2,8"),
            ("devices/system/cpu/online", "0-11"),
            ("devices/system/node/node2/cpulist", "4-7"),
            ("devices/system/node/node8/cpulist", "8-11"),
            ("bus/pci/devices/0000:c1:00.0/numa_node", "8"),
            ("bus/pci/devices/0000:05:00.0/numa_node", "-1"),
            ("bus/pci/devices/0000:3b:00.0/numa_node", "2"),
            ("bus/pci/devices/0000:3b:00.0/local_cpulist", "4-5,7"),
            ("bus/pci/devices/0000:c2:00.0/numa_node", "8"),
        ],
    )
}

#[test]
fn buses_are_the_nodes_that_have_devices() {
    let install = sparse_nodes();
    let listing = Listing::of(&mut install.ls());
    assert_eq!(listing.column("numa_node"), json!([8, null, 2, 8]));
    assert_eq!(listing.column("bus"), json!([1, 2, 0, 1]));
    let buses = install.client("buses").succeeds().stdout;
    assert_eq!(lines(&buses), ["bus 0 starts at 2", "bus 1 starts at 0", "bus 2 starts at 1"]);
    let narrowed = Listing::of(install.ls().env("ONEAPI_DEVICE_SELECTOR", "level_zero:0.1;cuda:2"));
    assert_eq!((narrowed.column("bus"), narrowed.column("numa_node")), (json!([0, 0]), json!([8, 8])));
}

#[test]
fn a_description_has_the_devices_identity_and_cpus() {
    let device = Listing::of(&mut sparse_nodes().ls()).0["devices"][2].take();
    let fields =
        ["name", "memory_bytes", "pci_address", "uuid", "nearby_cpus"].map(|field| device[field].clone());
    let uuid = "30313233-3435-3637-3839-616263646566";
    assert_eq!(json!(fields), json!(["cuda:1", 2_u64 << 30, "0000:3b:00.0", uuid, [4, 5, 7]]));
}

#[test]
fn the_tree_draws_buses_devices_and_sub_devices() {
    let tree = sparse_nodes().ferrule(&["ls", "--tree"]).succeeds().stdout;
    let outline: Vec<_> = tree.lines().map(|line| line.split("  (").next().unwrap()).collect();
    let expected = [
        "bus 0: NUMA node 2, CPUs 4-5,7",
        "└─ cuda:1  gpu  cuda:1",
        "bus 1: NUMA node 8, CPUs 8-11",
        "├─ level_zero:0  gpu  level_zero:0",
        "│  ├─ level_zero:0.0",
        "│  │  ├─ level_zero:0.0.0",
        "│  │  └─ level_zero:0.0.1",
        "│  └─ level_zero:0.1",
        "│     ├─ level_zero:0.1.0",
        "│     └─ level_zero:0.1.1",
        "└─ cuda:2  gpu  cuda:2",
        "bus 2: NUMA node unknown, CPUs 0-11",
        "└─ cuda:0  gpu  cuda:0",
    ];
    assert_eq!(outline, expected);
}

#[test]
fn on_a_machine_with_one_node_every_device_is_on_it() {
    let files = [(NODES, "0"), ("bus/pci/devices/0000:05:00.0/numa_node", "-1")];
    let listing = Listing::of(&mut machine(&[("cuda", "g@0000:05:00.0"), ("native_cpu", "c")], &files).ls());
    assert_eq!((listing.column("numa_node"), listing.column("bus")), (json!([0, 0]), json!([0, 0])));
}

#[test]
fn a_missing_or_garbled_sysfs_leaves_one_bus() {
    let garbled = [(NODES, "0-4294967295"), ("bus/pci/devices/0000:05:00.0/numa_node", "first")];
    for files in [&garbled[..], &[]] {
        let listing = Listing::of(&mut machine(&[("cuda", "g@0000:05:00.0,g@../../..")], files).ls());
        assert_eq!(
            (listing.column("numa_node"), listing.column("bus")),
            (json!([null, null]), json!([0, 0]))
        );
        assert_eq!(listing.column("pci_address"), json!(["0000:05:00.0", null]));
    }
}

#[test]
fn listing_makes_no_context() {
    let ls = sparse_nodes().ferrule(&["ls", "--tree"]).env("MOCK_EVENTS", "1").succeeds();
    assert_eq!(lines(&ls.stderr), ["loaded cuda", "loaded level_zero"]);
}

#[test]
fn racing_threads_share_one_context_which_the_tear_down_releases() {
    let install = Install::new(&[("cuda", "g,g")]).with("MOCK_FAULT_cuda", "first-context");
    let race = install.client("race_for_context").env("MOCK_EVENTS", "1").succeeds();
    assert_eq!(lines(&race.stderr), ["loaded cuda", "context cuda", "released cuda"]);
}
