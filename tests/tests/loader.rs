//! Finding adapters, surviving bad ones, and dispatch.

mod mock_adapter;

use std::fs;
use std::process::Command;

use ferrule_abi::{adapter_entries, loader_entries};
use ferrule_tests::{Part, Run, installed, software, staged};
use mock_adapter::{Install, Listing, assert_has, lines};
use serde_json::json;

const TWO: &[(&str, &str)] = &[("cuda", "g"), ("opencl", "c")];

#[test]
fn every_entry_is_exported_with_the_version_and_soname_that_libsycl_asks_for() {
    let mut expected = Vec::new();
    macro_rules! expect {
        ($(fn $name:ident $arguments:tt $(via $via:tt)?;)*) => {
            expected.extend([$(concat!(stringify!($name), "@@LIBUR_LOADER_0.12")),*]);
        };
    }
    adapter_entries!(expect);
    loader_entries!(expect);
    let symbols =
        Command::new("nm").args(["-D", "--defined-only"]).arg(staged(Part::Loader)).succeeds().stdout;
    let mut exported: Vec<_> = symbols.lines().filter_map(|line| Some(line.split_once(" T ")?.1)).collect();
    expected.sort_unstable();
    exported.sort_unstable();
    assert_eq!(exported, expected);
    let dynamic = Command::new("readelf").arg("-d").arg(staged(Part::Loader)).succeeds().stdout;
    assert_has(&dynamic, "soname: [libur_loader.so.0]");
}

#[test]
fn no_adapter_is_loaded_before_one_is_needed() {
    assert_eq!(Install::new(TWO).client("idle").env("MOCK_EVENTS", "1").succeeds().stderr, "");
}

#[test]
fn the_loader_starts_afresh_after_a_tear_down() {
    let again = Install::new(TWO).client("again").env("SYCL_BE", "cuda").succeeds();
    assert_eq!(lines(&again.stdout), ["cuda:0", "cuda:0", "opencl:0"]);
}

#[test]
fn configuration_calls_answer_and_a_missing_layer_is_refused_by_name() {
    let install = Install::new(TWO);
    assert_has(&install.client("configuration").succeeds().stderr, "UR_LAYER_ASAN");
    assert_has(
        &install.client("idle").env("UR_ENABLE_LAYERS", "UR_LAYER_TSAN").fails().stderr,
        "UR_LAYER_TSAN",
    );
}

#[test]
fn bad_calls_get_their_codes_and_a_bad_selector_one_message() {
    assert_eq!(Install::new(TWO).client("bad_calls").succeeds().stderr.matches("ferrule: ").count(), 1);
}

#[test]
fn a_wait_on_events_of_several_adapters_reaches_each_even_after_a_failure() {
    let install = Install::new(TWO).with("MOCK_FAULT_cuda", "wait").with("MOCK_EVENTS", "1");
    let events = install.client("wait_on_both").succeeds().stderr;
    let waits: Vec<_> = events.lines().filter_map(|line| line.strip_prefix("waited ")).collect();
    assert_eq!(waits, ["cuda", "opencl", "opencl", "cuda"]);
}

#[test]
fn shorter_and_longer_tables_work() {
    let install = Install::new(TWO).with("MOCK_FAULT_cuda", "short").with("MOCK_FAULT_opencl", "long");
    let last_entrys_answers = Listing::of(&mut install.ls()).column("hidden_from_sycl");
    assert_eq!(last_entrys_answers, json!([null, "it takes no SPIR-V"]));
}

#[test]
fn an_adapter_that_breaks_the_contract_costs_only_its_backend() {
    let install = Install::new(TWO);
    let faults = [
        ("refuse", "UNSUPPORTED_VERSION"),
        ("no-table", "no table"),
        ("size", "3 bytes"),
        ("handle", "dispatch pointer"),
        ("driver", "OUT_OF_RESOURCES: the mock driver is not installed"),
    ];
    for (fault, reason) in faults {
        let listing = Listing::of(install.ls().env("MOCK_FAULT_cuda", fault));
        assert_eq!((listing.selectors(), listing.backend("cuda").0), (vec!["opencl:0".into()], "broken"));
        assert_has(listing.backend("cuda").1, reason);
    }
    assert_eq!(Listing::of(install.ls().env("MOCK_FAULT_cuda", "devices")).selectors(), ["opencl:0"]);
}

#[test]
fn a_file_that_is_no_adapter_costs_only_its_backend() {
    let install = Install::new(TWO);
    let good = fs::read(install.adapter("cuda")).unwrap();
    let intels = fs::read(installed(software::ONEAPI).join("lib/libur_adapter_opencl.so.0")).unwrap();
    let files: [(&[u8], _); 3] =
        [(b"", "too short"), (&good[..5000], "cut short"), (&intels, "not a Ferrule adapter")];
    for (bytes, reason) in files {
        fs::write(install.adapter("cuda"), bytes).unwrap();
        let listing = Listing::of(&mut install.ls());
        assert_eq!(listing.selectors(), ["opencl:0"]);
        assert_has(listing.backend("cuda").1, reason);
    }
}

#[test]
fn the_log_says_why_each_backend_was_passed_over() {
    let install = Install::new(&[("cuda", ""), ("opencl", "c")]);
    let run = install.client("selected").env("UR_LOG_LOADER", "level:info;output:file,a log").succeeds();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("opencl:0\n", ""));
    let log = fs::read_to_string(install.path().join("a log")).unwrap();
    assert_has(&log, "<LOADER>[WARNING]: cuda: the mock driver is not installed\n");
    assert_has(&log, "<LOADER>[INFO]: hip: libur_adapter_hip.so.0 is not in ");
    assert_has(&install.client("selected").env("UR_LOG_LOADER", "level:loud").succeeds().stderr, "\"loud\"");
}

#[test]
fn the_search_path_adds_adapters_and_passes_over_intels() {
    let install = Install::new(&[("cuda", "g"), ("opencl", "c"), ("mine", "g")]);
    install.move_adapter("cuda", "a b:c");
    install.move_adapter("mine", "d,e");
    let (root, intel) = (install.path().display(), installed(software::ONEAPI).join("lib"));
    let path = format!("{}, {root}/a b:c,,'{root}/d,e'\n", intel.display());
    let listing = Listing::of(install.ls().env("UR_ADAPTERS_SEARCH_PATH", path));
    assert_eq!(listing.column("name"), json!(["cuda:0", "opencl:0", "mine:0"]));
    assert_eq!(listing.column("backend"), json!(["cuda", "opencl", "mine"]));
}

#[test]
fn forced_files_replace_the_search_and_load_once() {
    let install = Install::new(TWO);
    let file = install.move_adapter("cuda", "elsewhere");
    let mut ls = install.ls();
    ls.env("UR_ADAPTERS_FORCE_LOAD", format!("{0},/no/such/file,{0}", file.display()));
    assert_has(&ls.succeeds().stderr, "/no/such/file");
    let listing = Listing::of(&mut ls);
    assert_eq!(listing.selectors(), ["cuda:0"]);
    assert_eq!(listing.backend("opencl"), ("hidden", "hidden by UR_ADAPTERS_FORCE_LOAD"));
}

#[test]
fn no_adapter_comes_from_the_current_directory() {
    let install = Install::new(&[("cuda", "g")]).with("MOCK_EVENTS", "1").with("LD_LIBRARY_PATH", ":.");
    install.move_adapter("cuda", "");
    let settings = [
        ("UR_ADAPTERS_SEARCH_PATH", ",.,"),
        ("UR_ADAPTERS_FORCE_LOAD", "libur_adapter_cuda.so.0"),
        ("UR_ADAPTERS_FORCE_LOAD", "./libur_adapter_cuda.so.0"),
    ];
    for (variable, value) in settings {
        let run = install.client("selected").env(variable, value).succeeds();
        assert!(!run.stderr.contains("loaded cuda"), "{run}");
        assert_has(&run.stderr, "not a full path");
    }
}

#[test]
fn a_set_uid_process_ignores_variables_that_name_code_or_files() {
    let install = Install::new(TWO);
    let file = install.move_adapter("cuda", "elsewhere");
    let mut client = install.client("selected");
    client.env("UR_ADAPTERS_FORCE_LOAD", &file).env("UR_ADAPTERS_SEARCH_PATH", file.parent().unwrap());
    client.env("UR_LOG_LOADER", "level:info;output:file,log");
    assert_eq!(client.env("PRETEND_SET_UID", "1").succeeds().stdout, "opencl:0\n");
    assert!(!install.path().join("log").exists());
    assert_eq!(client.env_remove("PRETEND_SET_UID").succeeds().stdout, "cuda:0\n");
}

#[test]
fn a_child_forked_while_another_thread_is_in_the_loader_gets_a_prompt_error() {
    for layers in ["", "UR_LAYER_FULL_VALIDATION"] {
        let run = Install::new(TWO).client("fork_while_listing").env("UR_ENABLE_LAYERS", layers).succeeds();
        assert_eq!(run.stderr.matches("was forked while another thread").count(), 1, "{run}");
    }
}
