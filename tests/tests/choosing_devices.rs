//! `SYCL_BE`, `SYCL_PREFERRED_BE` and `ONEAPI_DEVICE_SELECTOR`, from C, in `ferrule ls` and in libsycl.

mod mock_adapter;

use ferrule_tests::Run;
use mock_adapter::{Install, Listing, assert_has, lines};
use proptest::prop_assert_eq;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";

fn one_of_each() -> Install {
    Install::new(&[("level_zero", "g"), ("cuda", "g"), ("hip", "g"), ("opencl", "g"), ("native_cpu", "c")])
}

/// Several platforms in a backend, several kinds in a platform, and sub-devices two levels deep.
fn mixed() -> Install {
    Install::new(&[("level_zero", "g22,g2"), ("cuda", "g,g,g"), ("opencl", "c2,g|g,c")])
}

fn backends(listing: &Listing) -> Vec<String> {
    serde_json::from_value(listing.column("backend")).unwrap()
}

#[test]
fn the_preferred_backend_comes_first_and_hides_nothing() {
    let install = one_of_each();
    let order = |preferred| backends(&Listing::of(install.ls().env("SYCL_PREFERRED_BE", preferred)));
    assert_eq!(order(" "), ["level_zero", "cuda", "hip", "opencl", "native_cpu"]);
    assert_eq!(order(" Pi_OpenCL\r\n"), ["opencl", "level_zero", "cuda", "hip", "native_cpu"]);
    assert_eq!(order("metal"), order(""));
    assert_has(
        &install.ls().env("SYCL_PREFERRED_BE", "metal").succeeds().stderr,
        "SYCL_PREFERRED_BE: \"metal\"",
    );
}

#[test]
fn only_the_forced_backend_is_loaded() {
    let install = one_of_each().with("SYCL_BE", " PI_HIP ").with("SYCL_PREFERRED_BE", "cuda");
    let run = install.client("selected").env("MOCK_EVENTS", "1").succeeds();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("hip:0\n", "loaded hip\n"));
    assert_eq!(install.sycl().succeeds().stderr, "hip:0\n");
    assert_eq!(Listing::of(&mut install.ls()).backend("cuda"), ("hidden", "hidden by SYCL_BE"));
}

#[test]
fn a_forced_backend_with_no_device_has_no_fallback_and_says_why() {
    let install = Install::new(&[("cuda", ""), ("opencl", "c")]);
    let run = install.client("selected").env("SYCL_BE", "cuda").succeeds();
    assert_eq!(run.stdout, "");
    assert_eq!(
        run.stderr,
        "ferrule: SYCL_BE allows only cuda, which has no device: the mock driver is not installed\n"
    );
    assert_has(&install.sycl().arg("default").env("SYCL_BE", "cuda").fails().stderr, &run.stderr);
    assert_has(
        &install.client("selected").env(SELECTOR, "cuda:*").succeeds().stderr,
        "ONEAPI_DEVICE_SELECTOR allows only cuda, which has no device: the mock",
    );
    assert_has(
        &install.client("selected").env(SELECTOR, "cuda:*;hip:*").succeeds().stderr,
        "cuda has no device: the mock",
    );
}

#[test]
fn a_sycl_program_with_no_device_is_pointed_to_the_reason() {
    let run = Install::new(&[("cuda", "")]).sycl().succeeds();
    assert_eq!(run.stderr, "ferrule: no backend has a device for this program; `ferrule ls` says why\n");
}

#[test]
fn an_unknown_forced_name_is_repeated_and_selects_nothing() {
    let install = one_of_each().with("SYCL_BE", "Metal");
    let message = "ferrule: SYCL_BE: \"Metal\" is not a backend; the backends are level_zero, cuda, hip, opencl, native_cpu\n";
    let run = install.client("selected").succeeds();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", message));
    assert_eq!(install.ls().fails().stderr, message);
}

#[test]
fn a_backend_that_the_selector_rules_out_is_not_loaded() {
    let install = mixed().with("MOCK_EVENTS", "1");
    for selector in ["cuda:1", "!level_zero:*;!opencl:*", "cuda:*;opencl:0;!opencl:*"] {
        assert_eq!(install.client("selected").env(SELECTOR, selector).succeeds().stderr, "loaded cuda\n");
    }
    let unfiltered =
        install.client("selected").env(SELECTOR, "cuda:1").env("UR_LOADER_PRELOAD_FILTER", "0").succeeds();
    assert_eq!((unfiltered.stdout.as_str(), unfiltered.stderr.lines().count()), ("cuda:1\n", 3));
}

#[test]
fn the_selector_narrows_what_the_forced_backend_leaves() {
    let listing = Listing::of(mixed().ls().env("SYCL_BE", "opencl").env(SELECTOR, "*:gpu;!*:1"));
    assert_eq!(listing.selectors(), ["opencl:2"]);
    let hidden =
        json!({"backend": "opencl", "index": 0, "name": "opencl:0", "type": "cpu", "hidden_by": SELECTOR});
    assert_eq!(listing.0["hidden_devices"][0], hidden);
}

#[test]
fn indices_do_not_shift() {
    let install = mixed();
    let mut all = Listing::of(&mut install.ls()).selectors();
    let mut one_by_one = Vec::new();
    for index in 0..5 {
        let listing = Listing::of(install.ls().env(SELECTOR, format!("*:{index}")));
        assert_eq!(listing.column("name"), listing.column("selector"));
        assert!(listing.column("index").as_array().unwrap().iter().all(|shown| shown == index));
        one_by_one.extend(listing.selectors());
    }
    all.sort();
    one_by_one.sort();
    assert_eq!(one_by_one, all);
    assert_eq!(install.client("selected_cpus").env(SELECTOR, "opencl:2,3").succeeds().stdout, "opencl:3\n");
}

#[test]
fn a_malformed_selector_gets_a_message_that_points_at_the_place() {
    let ls = mixed().ls().env(SELECTOR, "cuda:0;opencl:gup").fails();
    assert_has(&ls.stderr, "column 15: expected a device (an index, cpu, gpu, fpga or *), found \"gup\"");
    assert_has(&ls.stderr, "\n    cuda:0;opencl:gup\n                  ^\n");
}

#[test]
fn run_lets_libsycl_take_a_selector_as_people_type_it() {
    let install = Install::new(&[("cuda", "g,g")]);
    assert_eq!(install.sycl().env(SELECTOR, " CUDA : 1 ;\r\n").succeeds().stderr, "cuda:1\n");
    assert_eq!(install.sycl().env(SELECTOR, "*:GPU").succeeds().stderr, "cuda:0\ncuda:1\n");
    assert_eq!(install.sycl().env(SELECTOR, "").succeeds().stderr, "cuda:0\ncuda:1\n");
}

#[test]
fn we_and_libsycl_pick_the_same_devices() {
    let device = r"(\*|\*\.\*|\*\.\*\.\*|cpu|GPU|fpga|[0-3]|[01]\.[*0-2]|0\.[01]\.[*0-2]|0\.\*\.\*)";
    let term = format!(r"(\*|\*|level_zero|Cuda|opencl|hip):{device}(,{device}){{0,2}}");
    let selectors =
        proptest::string::string_regex(&format!("{term}(;{term}){{0,2}}(;!{term})?;?|!{term}")).unwrap();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { Config::default().cases } else { 48 };
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };

    let install = mixed();
    let outcome = TestRunner::new(config).run(&selectors, |selector| {
        let ours = install.client("selected").env(SELECTOR, &selector).succeeds().stdout;
        let theirs = install.sycl().env(SELECTOR, &selector).succeeds().stderr;
        // libsycl repeats a sub-device that two terms select.
        let mut once = Vec::new();
        for name in theirs.lines().filter(|line| !line.starts_with("ferrule: ")) {
            once.extend((!once.contains(&name)).then_some(name));
        }
        prop_assert_eq!(lines(&ours), once);
        prop_assert_eq!(lines(&ours), Listing::of(install.ls().env(SELECTOR, &selector)).selectors());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_order_breaks_ties_in_libsycls_default_choice_and_no_more() {
    let default = |install: &Install, preferred| {
        install.sycl().arg("default").env("SYCL_PREFERRED_BE", preferred).succeeds().stderr.trim().to_owned()
    };
    let gpus = Install::new(&[("cuda", "g"), ("hip", "g"), ("opencl", "g"), ("native_cpu", "c")]);
    assert_eq!(["", "hip", "opencl"].map(|name| default(&gpus, name)), ["cuda:0", "hip:0", "opencl:0"]);
    assert_eq!(default(&gpus, "native_cpu"), "cuda:0", "a GPU outscores a CPU");
    assert_eq!(default(&one_of_each(), "cuda"), "level_zero:0", "Level Zero outscores other GPUs");
}
