//! Batches of launches. `FERRULE_BATCH=always` makes them form however slow the machine is.

use std::process::Command;

use ferrule_tests::{Backend, Program, Run, build, command, conformance, paths};
use mock_core::Report;

use crate::trace::Trace;
use crate::{run, run_on};

pub const ALWAYS: (&str, &str) = ("FERRULE_BATCH", "always");

/// As in `burst.h`.
pub const BURST: u64 = 200;

/// Runs a case in which most launches must reach the driver in graphs.
#[track_caller]
fn batched(case: &str) -> [Report; 2] {
    let reports = run("batches", case, &[ALWAYS]);
    for report in &reports {
        let in_graphs = report.calls_like("AddKernelNode") + report.calls_like("NodeSetParams");
        assert!(in_graphs > report.calls_like("LaunchKernel"), "{report}");
    }
    reports
}

/// A case, for a test that reads what it prints or expects a fault.
fn on_cuda(case: &str) -> Command {
    let mut program = command(&[Backend::Cuda], build(Program::c("tests/programs/engine/batches.c")));
    program.arg(case).current_dir(paths::root());
    program
}

#[track_caller]
pub fn assert_unbatched(report: &Report) {
    assert_eq!(report.calls_like("Graph"), 0, "{report}");
}

#[test]
fn launches_run_in_order_in_graphs_that_are_reused() {
    for report in batched("with_and_without_events") {
        assert!(report.created["executable"] <= 5 && report.calls_like("EventRecord") == 0, "{report}");
    }
}

#[test]
fn a_chain_of_events_on_an_out_of_order_queue_is_batched() {
    batched("chain_of_events");
}

#[test]
fn held_launches_reach_the_driver_with_no_further_call() {
    batched("no_further_call");
}

#[test]
fn a_wait_or_a_query_of_an_event_concerns_no_later_kernel() {
    batched("event_before_a_held_kernel");
}

#[test]
fn kernels_that_could_overlap_are_not_chained() {
    batched("independent_kernels");
}

#[test]
fn other_queues_host_tasks_and_copies_see_the_right_order() {
    batched("other_commands");
}

#[test]
fn memory_and_programs_outlive_the_launches_that_are_held() {
    batched("release_under_a_burst");
}

#[test]
fn a_launch_that_the_driver_refuses_fails_in_its_own_call() {
    let report = run_on(Backend::Cuda, "batches", "bad_launch", &[ALWAYS]);
    assert!(report.calls_like("GraphLaunch") > 0, "{report}");
}

#[test]
fn a_kernels_fault_shows_at_the_next_wait() {
    on_cuda("kernel_fault").envs([ALWAYS]).succeeds();
}

#[test]
fn batching_ends_on_a_stream_that_a_caller_may_have_kept() {
    for case in ["between_native_commands", "exported_stream", "exported_out_of_order"] {
        run("batches", case, &[ALWAYS]).iter().for_each(assert_unbatched);
    }
}

#[test]
fn no_launch_is_held_while_the_drivers_queue_is_nearly_full() {
    for report in run("batches", "far_ahead_of_the_device", &[ALWAYS]) {
        let in_graphs = report.calls_like("AddKernelNode") + report.calls_like("NodeSetParams");
        assert!((BURST / 2..=BURST).contains(&in_graphs), "{report}");
    }
}

#[test]
fn a_profiled_launch_is_timed_by_itself() {
    batched("profiling");
}

#[test]
fn threads_can_share_a_queue() {
    batched("threads_in_turn");
    run("batches", "threads_at_once", &[ALWAYS]);
}

#[test]
fn the_order_holds_when_a_held_record_or_wait_fails() {
    for calls in ["cuEventRecord,hipEventRecord", "cuStreamWaitEvent,hipStreamWaitEvent"] {
        let variables = [ALWAYS, ("MOCK_FAIL_ONLY", calls), ("MOCK_FAIL_CALL", "3"), ("MOCK_DELAY", "200")];
        run("batches", "two_queues_in_turn", &variables);
    }
}

#[test]
fn a_repeated_cache_setting_does_not_end_a_batch() {
    batched("setting_before_each_launch");
}

#[test]
fn a_trace_shows_each_kernel() {
    let trace = Trace::new();
    run_on(
        Backend::Cuda,
        "batches",
        "no_further_call",
        &[ALWAYS, ("FERRULE_TRACE", trace.path().to_str().unwrap())],
    );
    assert_eq!(trace.with("cat", "device").len() as u64, BURST + 3);
}

#[test]
fn a_fork_loses_no_launch() {
    batched("fork_in_a_burst");
}

#[test]
fn an_exit_loses_no_launch() {
    for report in batched("exit_in_a_burst") {
        let launches = ["LaunchKernel", "AddKernelNode", "NodeSetParams"].map(|part| report.calls_like(part));
        assert_eq!(launches.iter().sum::<u64>(), BURST + 1, "{report}");
    }
}

#[test]
fn an_idle_process_keeps_no_thread_and_no_graph() {
    for report in batched("idle") {
        assert_eq!(report.live.get("executable").unwrap_or(&0), &0, "{report}");
    }
}

#[test]
fn kernels_in_no_pattern_need_few_graphs() {
    for report in batched("no_pattern") {
        assert!(report.created["executable"] <= 5 * 16, "{report}");
    }
}

#[test]
fn many_streams_do_not_keep_rebuilding_graphs() {
    for report in run("batches", "many_queues_in_turn", &[ALWAYS]) {
        assert!((1..=120).contains(&report.created["executable"]), "{report}");
    }
}

#[test]
fn random_graphs_pass_in_batches() {
    for backend in [Backend::Cuda, Backend::Hip] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut suite = conformance(&[backend]);
        suite.env("ONEAPI_DEVICE_SELECTOR", format!("{}:0", backend.name())).env("MOCK_REPORT", file.path());
        let run = suite.envs([ALWAYS]).args(["--graphs", "8", "random::"]).succeeds();
        let report = Report::read(file.path()).unwrap();
        assert!(report.calls_like("GraphLaunch") > 0 && report.violations.is_empty(), "{run}\n{report}");
    }
}

#[test]
fn it_is_off_unless_it_has_been_measured_or_is_asked_for() {
    run("batches", "no_pattern", &[]).iter().for_each(assert_unbatched);
    for variables in [
        [("FERRULE_BATCH", " Off "), ("MOCK_VERSION", "13000")],
        [ALWAYS, ("CUDA_LAUNCH_BLOCKING", "1")],
        [ALWAYS, ("NV_SANITIZER_INJECTION_PORT_BASE", "49152")],
    ] {
        assert_unbatched(&run_on(Backend::Cuda, "batches", "no_pattern", &variables));
    }
}

#[test]
fn it_is_on_from_the_driver_on_which_it_was_measured() {
    for (version, is_off) in [("12090", true), ("13000", false)] {
        let run = on_cuda("no_further_call")
            .envs([("MOCK_VERSION", version), ("UR_LOG_CUDA", "level:info")])
            .succeeds();
        assert_eq!(run.stderr.contains("launches are not batched"), is_off, "{run}");
    }
}

#[test]
fn a_wrong_setting_is_named() {
    let run = on_cuda("no_pattern").env("FERRULE_BATCH", "32").succeeds();
    assert!(run.stderr.contains("FERRULE_BATCH is ignored: \"32\" is not on, off or always"), "{run}");
}

#[test]
fn the_log_says_how_many_launches_were_batched() {
    let run = on_cuda("exit_in_a_burst").envs([ALWAYS, ("UR_LOG_CUDA", "level:info")]).succeeds();
    assert!(run.stderr.contains(&format!("{BURST} launches were batched, ")), "{run}");
}
