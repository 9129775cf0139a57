//! The Level Zero adapter on its mock, under the real loader and its validation layer.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use ferrule_tests::{
    Backend, Program, Run, Target, build, command, conformance, ferrule, ferrule_run, installed, paths,
    software,
};
use mock_core::Report;

const BACKEND: &[Backend] = &[Backend::LevelZero];

/// API 1.3: no in-order lists, no lists run from lists, and no way to ask a list whether it is idle.
const OLD_DRIVER: (&str, &str) = ("MOCK_VERSION", "65539");
const FLAT: (&str, &str) = ("ZE_FLAT_DEVICE_HIERARCHY", "FLAT");
const COMBINED: (&str, &str) = ("ZE_FLAT_DEVICE_HIERARCHY", "COMBINED");
const TWO_CARDS: (&str, &str) = ("MOCK_DEVICES", "2");

type Variables<'a> = &'a [(&'a str, &'a str)];

/// The mock compiles each module once in a run of these tests.
static MODULE_CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("level-zero-modules");
    drop(fs::remove_dir_all(&folder));
    fs::create_dir_all(&folder).unwrap();
    folder
});

fn sycl_program() -> PathBuf {
    let flags: [OsString; 5] = [
        "-isystem".into(),
        installed(software::LEVEL_ZERO_HEADERS).join("usr/include").into(),
        installed(software::LEVEL_ZERO).join("lib/libze_loader.so.1").into(),
        "-Wno-deprecated-declarations".into(),
        "-fno-sycl-id-queries-fit-in-int".into(),
    ];
    build(Program::sycl("tests/programs/level_zero.cpp", &[Target::Spir64]).flags(flags))
}

/// What a run printed and what the driver saw of it.
struct Seen {
    stdout: String,
    report: Report,
    log: String,
}

impl Seen {
    /// Where each launch, or each copy of a size, ran.
    fn engines(&self, what: &str) -> Vec<String> {
        let lines = self.log.lines().filter_map(|line| line.strip_prefix(what));
        lines.map(|rest| rest.split_whitespace().take(2).collect::<Vec<_>>().join(" ")).collect()
    }
}

/// The validation layer logs each call, and does not pass on one that it finds fault with.
fn assert_all_reached_the_driver(trace: &str, report: &Report) {
    let mut made = BTreeMap::<&str, u64>::new();
    for call in trace.lines().filter_map(|line| {
        line.split_once("] ze").filter(|(head, _)| head.contains("trace"))?.1.split('(').next()
    }) {
        *made.entry(call).or_default() += 1;
    }
    assert!(!made.is_empty(), "the validation layer is off: {trace}");
    // The mock does not count the first. The others are tried on drivers that lack them.
    made.retain(|call, _| {
        !["DriverGetLastErrorDescription", "DeviceGetRootDevice", "InitDrivers"].contains(call)
    });
    for (call, count) in made {
        let reached = report.calls.get(&format!("ze{call}")).copied().unwrap_or(0);
        assert!(reached >= count, "only {reached} of {count} calls to ze{call} passed validation");
    }
}

/// Runs to success, with no complaint from the mock or the validation layer, and with no leak.
fn cleanly(command: &mut Command) -> Seen {
    let [reports, logs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let log = logs.path().join("launches");
    command.env("MOCK_REPORT", reports.path().join("%p")).env("MOCK_LAUNCH_LOG", &log);
    command.env("MOCK_MODULE_CACHE", &*MODULE_CACHE);
    command.env("ZEL_ENABLE_LOADER_LOGGING", "1").env("ZEL_LOADER_LOGGING_LEVEL", "trace");
    let mut run =
        command.env("ZEL_LOADER_LOG_CONSOLE", "1").env("ZEL_ENABLE_BASIC_LEAK_CHECKER", "1").finish();
    let trace = std::mem::take(&mut run.stderr);
    run.stderr = trace.split_inclusive('\n').filter(|line| !line.contains("[thread-id")).collect();
    assert!(run.status.success(), "{run}");
    // A forked child prints a balance too, of what its parent held at the time.
    let balance = run.stderr.rsplit_once("Check balance").map(|(_, last)| last);
    assert!(balance.is_some_and(|balance| !balance.contains("LEAK")), "{run}");

    // The conformance binary has several processes.
    let mut report = Report::default();
    for file in paths::entries(reports.path()).unwrap() {
        let one = Report::read(file).unwrap();
        assert!(one.violations.is_empty() && one.live.is_empty(), "{one}\n{run}");
        for (sum, counts) in [(&mut report.calls, one.calls), (&mut report.created, one.created)] {
            counts.into_iter().for_each(|(name, count)| *sum.entry(name).or_default() += count);
        }
    }
    assert_all_reached_the_driver(&trace, &report);
    Seen { stdout: run.stdout, report, log: fs::read_to_string(log).unwrap() }
}

fn sycl(checks: &[&str], variables: Variables) -> Seen {
    cleanly(ferrule_run(BACKEND, sycl_program()).args(checks).envs(variables.iter().copied()))
}

fn quirk(check: &str, variables: Variables) -> Seen {
    let program = build(Program::c("tests/programs/level_zero_quirks.c"));
    cleanly(command(BACKEND, program).arg(check).current_dir(paths::root()).envs(variables.iter().copied()))
}

/// C and SYCL must both see these devices. A device is `made by:compute units/queue indices`.
#[track_caller]
fn assert_tree(variables: Variables, expected: &[&str]) {
    let in_c = build(Program::c("tests/programs/level_zero_tree.c"));
    let in_c = cleanly(command(BACKEND, in_c).envs(variables.iter().copied()));
    assert_eq!(in_c.stdout.lines().collect::<Vec<_>>(), expected, "with {variables:?}");
    assert_eq!(in_c.report.contexts_created(), 0);
    assert_eq!(sycl(&["tree"], variables).stdout, in_c.stdout, "with {variables:?}");
}

const SLICES: &str = "[cslice:8/1 cslice:8/1 cslice:8/1 cslice:8/1]";

#[test]
fn every_hierarchy_has_slices_under_its_tiles() {
    let tile = format!("32/4 cslice{SLICES}");
    let card = format!("64/1 affinity[affinity:{tile} affinity:{tile}]");
    assert_tree(&[TWO_CARDS, ("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE")], &[&card, &card]);
    assert_tree(&[OLD_DRIVER], &[&card]);
    assert_tree(&[TWO_CARDS, FLAT], &[tile.as_str(); 4]);
    let [first, second] = [0, 1].map(|place| format!("{tile} is {place} of 2 in 64"));
    assert_tree(&[TWO_CARDS, COMBINED], &[&first, &second, &first, &second]);
    for hierarchy in [FLAT, COMBINED, ("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE")] {
        assert_tree(&[("MOCK_TILES", "1"), ("MOCK_DEVICE_ID", "0xb69"), hierarchy], &[&tile]);
    }
}

#[test]
fn only_sliced_hardware_has_slices() {
    let arc = ("MOCK_DEVICE_ID", "0x56a0");
    assert_tree(&[arc], &["64/1 affinity[affinity:32/4 affinity:32/4]"]);
    assert_tree(&[arc, FLAT, ("UR_L0_EXPOSE_CSLICE_IN_AFFINITY_PARTITIONING", "1")], &["32/4"; 2]);
    assert_tree(&[FLAT, ("MOCK_QUEUE_GROUPS", "copy:2,compute:1")], &["8/1"; 2]);
}

#[test]
fn the_deprecated_variable_offers_slices_by_affinity() {
    let [new, old] = ["UR_L0", "SYCL_PI_LEVEL_ZERO"]
        .map(|start| format!("{start}_EXPOSE_CSLICE_IN_AFFINITY_PARTITIONING"));
    let (one_tile, both) = (("MOCK_TILES", "1"), format!("32/4 cslice{SLICES} affinity{SLICES}"));
    assert_tree(&[one_tile, (&new, "1")], &[&both]);
    assert_tree(&[one_tile, (&old, " 1 ")], &[&both]);
    assert_tree(&[one_tile, (&new, "0"), (&old, "1")], &[&format!("32/4 cslice{SLICES}")]);
}

#[test]
fn work_runs_on_its_own_tile_and_engine() {
    // Each tile runs a kernel on its first engine, and then each of its two slices does.
    let tiles =
        ["0.0", "0.1"].map(|tile| [0, 0, 1].map(|index| format!("device={tile} engine=1.{index}"))).concat();
    let (card, groups) = (["device=0 engine=1.0".to_owned()], ("MOCK_QUEUE_GROUPS", "copy:1,compute:2"));
    assert_eq!(sycl(&["parts"], &[groups]).engines("_ZTS3Add"), [&card[..], &tiles].concat());
    assert_eq!(
        sycl(&["parts", "composite"], &[groups, COMBINED]).engines("_ZTS3Add"),
        [&tiles[..], &card].concat()
    );
}

#[test]
fn the_queue_index_picks_an_engine() {
    let expected = [3, 2, 1, 0].map(|index| format!("device=0.0 engine=0.{index}"));
    assert_eq!(sycl(&["queue_index"], &[FLAT]).engines("_ZTS3Add"), expected);
}

/// The card has eight subslices of 32 KiB. A tile has four, which its four engines share.
#[test]
fn the_cooperative_count_falls_with_local_memory_and_with_each_partition() {
    let counts = sycl(&["cooperative_counts"], &[("MOCK_COOPERATIVE_GROUPS", "1000")]).stdout;
    assert_eq!(counts.trim(), ["256 64 16", "32 8 2", "8 2 1"].join(" "));
}

#[test]
fn an_offset_past_32_bits_is_refused() {
    assert_eq!(sycl(&["far_offset"], &[]).stdout, "refused");
}

#[test]
fn large_transfers_take_the_copy_engine() {
    assert_eq!(sycl(&["transfers"], &[]).engines("copy 1048576"), ["device=0 engine=1.0"; 12]);
    let without = sycl(&["transfers"], &[("MOCK_QUEUE_GROUPS", "render:1")]);
    assert_eq!(without.engines("copy 1048576"), ["device=0 engine=0.0"; 12]);
}

#[test]
fn memory_moves_between_cards_with_or_without_a_link() {
    sycl(&["between_cards"], &[TWO_CARDS]);
    sycl(&["between_cards"], &[TWO_CARDS, ("MOCK_NO_PEERS", "1")]);
}

#[test]
fn threads_share_a_kernel_and_events_are_pooled() {
    let Report { calls, created, .. } = sycl(&["shared_kernel", "shared_kernel"], &[]).report;
    assert_eq!((calls["zeCommandListAppendLaunchKernel"], created["kernel"]), (1600, 1));
    assert!(created["event"] <= 1000 && created["command_list"] <= 5, "{created:?}");
}

/// The counters wrap every 0.87 s and 0.44 s, after a simulated day.
#[test]
fn timestamps_survive_wrap_around() {
    let bits = [("MOCK_TIMESTAMP_BITS", "24"), ("MOCK_KERNEL_TIMESTAMP_BITS", "23")];
    sycl(&["timestamps"], &[bits[0], bits[1], ("MOCK_CLOCK_OFFSET", "86400")]);
}

#[test]
fn a_graph_is_recorded_once_as_a_command_list() {
    let calls = sycl(&["graph_with_waits"], &[]).report.calls;
    assert_eq!(calls["zeCommandListAppendLaunchKernel"], 2);
    assert_eq!(calls["zeCommandListImmediateAppendCommandListsExp"], 3);
}

/// The mock notes a violation if a list is submitted while it runs.
#[test]
fn a_graph_may_be_submitted_again_while_it_runs() {
    sycl(&["graph"], &[]);
}

#[test]
fn the_host_signals_no_event_that_a_list_has_signalled() {
    assert_eq!(quirk("host_task", &[]).stdout, "7");
    quirk("null_event", &[]);
}

#[test]
fn a_variable_lifts_the_limit_on_one_allocation() {
    let option = "-ze-opt-greater-than-4GB-buffer-required";
    let limited = quirk("large_allocation", &[]);
    assert_eq!((limited.stdout.as_str(), limited.log.contains(option)), ("refused", false));
    let relaxed = quirk("large_allocation", &[("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS", "1")]);
    assert_eq!((relaxed.stdout.as_str(), relaxed.log.contains(option)), ("allocated", true));
}

#[test]
fn the_driver_version_is_that_of_intels_release() {
    assert_eq!(quirk("identity", &[]).stdout, "1.14.30000");
    assert_eq!(quirk("identity", &[OLD_DRIVER]).stdout, "1.3.30000");
}

#[test]
fn an_integrated_gpu_has_unified_memory_but_no_access_to_ordinary_memory() {
    let integrated = [("MOCK_INTEGRATED", "1")];
    assert!(quirk("identity", &integrated).stdout.ends_with(" unified"));
    assert_eq!(quirk("buffer", &integrated).stdout, "USM");
    cleanly(conformance(BACKEND).args(["--quiet", "buffer::", "rect::"]).envs(integrated));
}

#[test]
fn images_may_be_bgra() {
    quirk("bgra", &[]);
}

#[test]
fn native_handles_go_both_ways() {
    sycl(&["exported_list", "imports"], &[]);
}

#[test]
fn an_old_driver_keeps_the_order_with_barriers() {
    let calls = sycl(&["transfers", "graph", "exported_list", "imports", "shared_kernel"], &[OLD_DRIVER])
        .report
        .calls;
    assert!(!calls.contains_key("zeCommandListImmediateAppendCommandListsExp"));
}

#[test]
fn a_lost_device_ends_a_wait() {
    let lose = [("MOCK_LOSE_AT", "1"), ("MOCK_FAIL_ONLY", "zeEventHostSynchronize")];
    let run = ferrule_run(BACKEND, sycl_program()).arg("lost").envs(lose).succeeds();
    assert!(run.stdout.contains("UR_RESULT_ERROR_DEVICE_LOST"), "{run}");
}

#[test]
fn polling_learns_of_a_lost_device() {
    let lose = [("MOCK_LOSE_AT", "1"), ("MOCK_FAIL_ONLY", "zeEventQueryStatus")];
    assert_eq!(quirk("poll", &lose).stdout, "lost");
}

/// That is when the driver prints a kernel's output.
#[test]
fn a_wait_reaches_the_driver_after_a_query_saw_the_end() {
    let seen = quirk("poll", &[]);
    assert_eq!((seen.stdout.as_str(), seen.report.calls["zeEventHostSynchronize"]), ("complete", 1));
}

#[test]
fn an_upload_reads_what_the_download_before_it_wrote() {
    for variables in [&[][..], &[OLD_DRIVER]] {
        assert_eq!(quirk("round_trip", variables).stdout, "7 7 ");
    }
}

#[test]
fn finishing_lets_the_driver_use_its_fill_patterns_again() {
    assert_eq!(quirk("fills", &[]).report.created["fill_pattern"], 1);
}

#[test]
fn in_order_lists_come_with_a_build_of_api_1_6() {
    let barriers = |build| {
        let variables = [("MOCK_VERSION", "65542"), ("MOCK_BUILD", build)];
        quirk("fills", &variables).report.calls["zeCommandListAppendBarrier"]
    };
    assert!(barriers("32149") + 20 <= barriers("32148"));
}

#[test]
fn the_options_of_linked_programs_stay_apart() {
    let log = quirk("link", &[]).log;
    assert_eq!(Vec::from_iter(log.split_whitespace()), ["link", "-first", "-both", "-second", "-both"]);
}

#[test]
fn fused_execution_units_are_not_counted() {
    assert_eq!(quirk("units", &[("MOCK_FUSED_SUBSLICES", "1")]).stdout, "64");
}

#[test]
fn says_what_to_do_without_a_driver() {
    let run = ferrule(BACKEND).arg("ls").env("MOCK_FAIL_INIT", "1").finish();
    assert!(
        run.stdout.contains("no Level Zero GPU driver started") && run.stdout.contains("/dev/dri"),
        "{run}"
    );
}

#[test]
fn conformance_is_clean_under_the_validation_layer() {
    let calls = cleanly(conformance(BACKEND).arg("--quiet")).report.calls;
    assert!(calls.contains_key("zeImageGetDeviceOffsetExp"), "the cases of bindless images did not run");
}

#[test]
fn bindless_images_need_the_extension() {
    let without = ("MOCK_HIDE", "ZE_experimental_bindless_image");
    let calls = cleanly(conformance(BACKEND).args(["--quiet", "bindless"]).envs([without])).report.calls;
    assert!(!calls.contains_key("zeImageCreate"));
}

fn pitched(check: &str, variables: Variables) -> Seen {
    let program = build(Program::c("tests/programs/level_zero_pitched.c"));
    cleanly(command(BACKEND, program).arg(check).current_dir(paths::root()).envs(variables.iter().copied()))
}

#[test]
fn an_image_over_usm_is_read_where_it_lies() {
    assert_eq!(pitched("reads", &[]).report.calls["zeCommandListAppendLaunchKernel"], 2);
}

#[test]
fn an_image_over_usm_that_the_driver_would_misread_is_refused() {
    pitched("refusals", &[TWO_CARDS]);
}

#[test]
fn usm_may_be_freed_before_the_images_over_it() {
    pitched("early_free", &[]);
}

#[test]
fn images_over_usm_need_a_driver_that_reports_their_alignment() {
    assert_eq!(pitched("queries", &[]).stdout, "111111 0 64 16384 16384 262144 pitch 256, made");
    for without in [("MOCK_VERSION", "65549"), ("MOCK_HIDE", "ZE_experimental_bindless_image")] {
        assert_eq!(pitched("queries", &[without]).stdout, "000000 0 0 0 0 0 pitch 512, unsupported");
    }
}

#[test]
fn the_headline_features_work() {
    let program = build(Program::sycl("tests/programs/sycl_features.cpp", &[Target::Spir64]));
    for hierarchy in [&[][..], &[FLAT]] {
        let stdout = cleanly(ferrule_run(BACKEND, &program).envs(hierarchy.iter().copied())).stdout;
        assert_eq!(stdout.lines().filter(|line| line.ends_with(" ok")).count(), 6, "{stdout}");
    }
}
