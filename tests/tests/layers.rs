//! Validation, the trace, calls as text and the summary.

mod trace;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use ferrule_tests::{Backend, Program, Run, Target, build, ferrule, paths};
use serde_json::Value;
use trace::Trace;

fn client() -> PathBuf {
    build(Program::c("tests/programs/layers_client.c").flags(["-rdynamic"]))
}

fn run(backend: Backend, options: &[&str], trace: Option<&Trace>, program: PathBuf) -> Command {
    let mut command = ferrule(&[backend]);
    command.current_dir(paths::root()).arg("run").args(options);
    if let Some(trace) = trace {
        command.arg("--trace").arg(trace.path());
    }
    command.arg("--").arg(program);
    command
}

fn validated(task: &str) -> String {
    run(Backend::NativeCpu, &["--validate"], None, client()).arg(task).succeeds().stderr
}

fn traced(trace: &Trace) -> Command {
    run(Backend::NativeCpu, &[], Some(trace), client())
}

fn end_of(slice: &Value) -> f64 {
    slice["ts"].as_f64().unwrap() + slice["dur"].as_f64().unwrap()
}

#[test]
fn each_fault_is_reported_with_its_function_and_argument() {
    let expected = [
        ("urQueueFinish: hQueue", "is null"),
        ("urQueueCreate: phQueue", "is null"),
        ("urQueueGetInfo: propName", "no ur_queue_info_t"),
        ("urMemBufferCreate: flags", "unknown bits 0x100000"),
        ("urQueueFlush: hQueue", "has been released"),
        ("urQueueRelease: hQueue", "has been released"),
        ("urEnqueueEventsWait: phEventWaitList[1]", "has been released"),
        ("urKernelRetain: hKernel", "program instead of kernel"),
        ("urProgramLink: phPrograms[0] (0x8)", "is no program"),
        ("urEnqueueMemBufferRead: hBuffer", "another context than hQueue"),
        ("urEnqueueMemBufferWrite: hBuffer", "byte 18446744073709551617 of a buffer of 32 bytes"),
        ("urEnqueueUSMMemcpy: pSrc", "byte 36 of a USM allocation of 32 bytes"),
        ("urEnqueueUSMFill2D: pMem", "byte 36 of"),
        ("urEnqueueMemBufferReadRect: hBuffer", "byte 40 of"),
        ("urUSMFree: pMem", "has been freed"),
        ("urUSMFree: pMem", "4 bytes past the start"),
        ("urUSMFree: pMem", "another context"),
        ("urEnqueueKernelLaunch(", ".workDim = 0"),
        ("urEnqueueEventsWait: phEventWaitList", "count is 0"),
    ];
    let report = validated("faults");
    assert_eq!(report.lines().count(), expected.len(), "{report}");
    for (line, (place, problem)) in report.lines().zip(expected) {
        assert!(line.contains(place) && line.contains(problem), "{line} lacks {place:?} or {problem:?}");
    }
}

#[test]
fn a_wait_for_another_contexts_event_gets_a_warning() {
    let report = validated("across");
    assert!(report.starts_with("<VALIDATION>[WARNING]: urEnqueueEventsWait: phEventWaitList[0]"), "{report}");
}

#[test]
fn correct_programs_give_no_report() {
    for task in ["plain", "threads", "fork"] {
        assert_eq!(validated(task), "", "{task}");
    }
}

#[test]
fn leaks_are_reported_at_exit_with_where_they_were_made() {
    let report = validated("leaks");
    let leaks: Vec<_> = report.split("leaked ").skip(1).collect();
    let [memory, event] = leaks[..] else { panic!("{report}") };
    assert!(memory.starts_with("3 USM allocations") && memory.contains("300 bytes, made by urUSMHostAlloc"));
    assert!(event.starts_with("1 event") && event.contains("made by urEnqueueEventsWait"), "{report}");
    assert!(leaks.iter().all(|leak| leak.lines().nth(1).unwrap().ends_with(" forget_things")), "{report}");
}

#[test]
fn the_config_calls_choose_layers_and_give_source_lines() {
    let report = run(Backend::NativeCpu, &[], None, client()).arg("configured").succeeds().stderr;
    assert!(report.contains("no layer \"UR_LAYER_ASAN\""), "{report}");
    assert_eq!(report.matches("called from solve at solver.cpp:12:3").count(), 2, "{report}");
}

#[test]
fn the_variable_takes_upstreams_names_and_refuses_the_sanitizers() {
    let with = |layers| {
        run(Backend::NativeCpu, &[], None, client()).arg("leaks").env("UR_ENABLE_LAYERS", layers).finish()
    };
    let on = with(" ur_layer_leak_checking , UR_LAYER_TRACING\r\n");
    assert!(on.status.success() && on.stderr.contains("leaked 1 event"), "{}", on.stderr);
    assert!(on.stderr.contains("<--- urKernelCreate(") && on.stderr.contains(".pKernelName = \"_ZTS4Iota\""));
    assert_eq!(with("").stderr, "");
    let refused = with("UR_LAYER_TSAN");
    assert!(!refused.status.success() && refused.stderr.contains("no layer \"UR_LAYER_TSAN\""));
}

#[test]
fn the_trace_has_calls_and_device_work_whatever_a_kernel_is_called() {
    let (trace, name) = (Trace::new(), "a \"quoted\\ name,\n]\n\u{1b}[2J é%s");
    traced(&trace).args(["plain", name]).succeeds();

    let launches = trace.with("name", "urEnqueueKernelLaunch");
    assert_eq!(launches.len(), 2);
    let arguments = &launches[0]["args"];
    assert_eq!(arguments["pGlobalWorkSize"], "{8}");
    assert_eq!(arguments["phEvent"], "nullptr");
    assert_eq!(arguments["result"], "UR_RESULT_SUCCESS");

    let work = trace.with("cat", "device");
    let names: Vec<_> = work.iter().map(|slice| slice["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["USMFill", name, name, "USMMemcpy"]);
    let [track] = &trace.with("name", "thread_name")[..] else { panic!("one queue has one track") };
    assert!(work.iter().all(|slice| slice["tid"] == track["tid"]));
    // The two clocks agree: the kernel ran after its call began, and before the copy's call returned.
    assert!(work[1]["ts"].as_f64() >= launches[0]["ts"].as_f64().map(|called| called - 1000.0));
    assert!(end_of(&work[1]) <= end_of(&trace.with("name", "urEnqueueUSMMemcpy")[0]));
}

#[test]
fn the_trace_tells_threads_apart_and_survives_a_kill() {
    let trace = Trace::new();
    assert_eq!(traced(&trace).arg("killed").finish().status.code(), None);
    let threads: BTreeSet<_> =
        trace.with("name", "urEventWait").iter().map(|call| call["tid"].as_u64()).collect();
    assert_eq!(threads.len(), 4);
}

#[test]
fn processes_of_one_job_share_a_trace_and_a_fork_adds_nothing() {
    let trace = Trace::new();
    let mut job = run(Backend::NativeCpu, &["--as", "loader"], Some(&trace), "/bin/sh".into());
    job.args(["-c", r#""$0" threads & "$0" fork; wait"#]).arg(client()).succeeds();
    let created = trace.with("name", "urKernelCreate");
    assert!(created.len() == 2 && created[0]["pid"] != created[1]["pid"], "{created:?}");
}

#[test]
fn a_trace_that_cannot_be_written_is_named_and_the_program_runs() {
    let mut client = run(Backend::NativeCpu, &[], None, client());
    let stderr = client.arg("plain").env("FERRULE_TRACE", "/dev/null").succeeds().stderr;
    assert_eq!(stderr, "ferrule: cannot write a trace to \"/dev/null\": it is not a regular file\n");
}

#[test]
fn the_summary_counts_each_function_and_kernel() {
    let summary = run(Backend::NativeCpu, &["--summary"], None, client())
        .args(["fork", "my\nkernel"])
        .succeeds()
        .stderr;
    let count = |name: &str| {
        let row = summary.lines().find(|row| row.ends_with(&format!("  {name}")));
        row.and_then(|row| row.split_whitespace().next())
    };
    let counts = ["urEnqueueKernelLaunch", "urKernelCreate", "my\\nkernel", "USMMemcpy"].map(count);
    assert_eq!(counts, ["2", "1", "2", "1"].map(Some), "{summary}");
    assert_eq!(summary.matches("summary of process").count(), 1);
}

fn sycl_features() -> PathBuf {
    build(Program::sycl("tests/programs/sycl_features.cpp", &[Target::Spir64]))
}

#[test]
fn a_sycl_program_validates_cleanly_and_is_traced_both_ways_in() {
    for mode in ["loader", "adapters"] {
        let trace = Trace::new();
        let finished =
            run(Backend::OpenCl, &["--validate", "--as", mode], Some(&trace), sycl_features()).succeeds();
        assert_eq!(finished.stderr, "", "as {mode}");
        let kernels: Vec<_> = trace
            .with("cat", "device")
            .into_iter()
            .filter(|slice| slice["args"]["symbol"].is_string())
            .collect();
        assert_eq!(kernels.len(), trace.with("name", "urEnqueueKernelLaunch").len(), "as {mode}");
        assert!(
            kernels.iter().any(|kernel| kernel["name"].as_str().unwrap().starts_with("usm(")),
            "{kernels:?}"
        );
    }
}

#[test]
fn what_libsycl_itself_leaks_is_not_reported() {
    let tour = build(Program::sycl("tests/programs/sycl_tour.cpp", &[Target::Spir64]));
    for check in ["two_dimensional_usm", "stream_ordered_allocation", "graph_with_update"] {
        let finished = run(Backend::OpenCl, &["--validate"], None, tour.clone()).arg(check).succeeds();
        assert_eq!(finished.stderr, "", "{check}");
    }
}

#[test]
fn sycl_ur_trace_prints_each_call_once_both_ways_in() {
    for mode in ["loader", "adapters"] {
        let mut program = run(Backend::OpenCl, &["--as", mode], None, sycl_features());
        let stdout = program.env("SYCL_UR_TRACE", "2").succeeds().stdout;
        assert_eq!(stdout.matches("<--- urAdapterRelease(.hAdapter = 0x").count(), 1, "as {mode}");
    }
}
