//! The rules of the CUDA and HIP engine, on the mocks. No test uses a clock: a kernel is held on a flag, and the
//! programs in `tests/programs/engine` check what else finishes meanwhile.

mod batches;
mod device_waits;
#[path = "../trace/mod.rs"]
mod trace;

use ferrule_tests::{Backend, Program, Run, build, command, paths};
use mock_core::Report;

const BOTH: [Backend; 2] = [Backend::Cuda, Backend::Hip];

/// Runs one case to success, with no use of the driver that a real one leaves undefined.
fn run_on(backend: Backend, program: &str, case: &str, variables: &[(&str, &str)]) -> Report {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut command = command(&[backend], build(Program::c(format!("tests/programs/engine/{program}.c"))));
    command.arg(case).current_dir(paths::root()).env("MOCK_REPORT", file.path());
    let run = command.envs(variables.iter().copied()).succeeds();
    let report = Report::read(file.path()).unwrap();
    assert!(report.violations.is_empty(), "{run}");
    report
}

fn run(program: &str, case: &str, variables: &[(&str, &str)]) -> [Report; 2] {
    BOTH.map(|backend| run_on(backend, program, case, variables))
}

#[test]
fn a_command_waits_only_for_what_it_depends_on() {
    run("queues", "independent_commands", &[]);
    run("queues", "few_idle_streams", &[]);
}

#[test]
fn copies_never_wait_behind_unrelated_kernels() {
    run("queues", "copies_pass_kernels", &[]);
}

#[test]
fn a_native_command_is_ordered_like_any_other() {
    run("queues", "native_commands", &[]);
}

#[test]
fn the_first_fill_of_doubles_waits_for_no_kernel() {
    run("queues", "first_fill", &[]);
}

#[test]
fn an_upload_waits_only_for_the_host_tasks_that_it_follows() {
    run("queues", "uploads_and_host_tasks", &[("MOCK_DELAY", "200")]);
}

#[test]
fn an_upload_reads_what_an_earlier_kernel_wrote_to_ordinary_memory() {
    run("queues", "upload_after_a_kernel", &[("MOCK_PAGEABLE_ACCESS", "1"), ("MOCK_DELAY", "200")]);
}

#[test]
fn a_blocking_copy_and_the_release_of_a_queue_hold_up_no_other_call() {
    run("queues", "blocked_threads", &[]);
}

#[test]
fn no_stream_is_captured_and_no_capture_is_spoilt() {
    for report in run("queues", "beside_a_capture", &[]) {
        assert_eq!((report.calls_like("BeginCapture"), report.calls_like("GraphLaunch")), (1, 1));
    }
}

#[test]
fn a_copy_to_ordinary_memory_joins_a_capture_of_its_stream() {
    run("queues", "inside_a_capture", &[]);
}

#[test]
fn an_update_sets_one_node_and_a_copy_of_ordinary_memory_only_splits_the_graph() {
    for report in run("queues", "graph_costs", &[]) {
        let parts = ["AddKernelNode", "GraphInstantiate", "NodeSetParams", "GraphLaunch", "LaunchKernel"];
        assert_eq!(parts.map(|part| report.calls_like(part)), [80, 2, 3, 6, 0]);
    }
}

#[test]
fn a_wait_after_the_driver_has_shut_down_succeeds() {
    run("queues", "wait_after_shutdown", &[("MOCK_EXIT_EARLY", "1")]);
}

#[test]
fn no_kernel_starts_before_its_submission_on_a_device_whose_clock_is_slow() {
    run("queues", "slow_device_clock", &[("MOCK_CLOCK_RATE", "0.9"), ("MOCK_DELAY", "0")]);
}

#[test]
fn all_contexts_share_one_budget() {
    run("memory", "one_budget", &[]);
}

#[test]
fn the_variable_bounds_each_context_instead() {
    run("memory", "own_budgets", &[("FERRULE_POOL_LIMIT", "32M")]);
}

#[test]
fn unused_memory_goes_back_by_itself() {
    run("memory", "expiry", &[]);
}

#[test]
fn a_device_that_is_nearly_full_caches_nothing() {
    run("memory", "nearly_full", &[]);
}

#[test]
fn memory_that_is_freed_in_queue_order_is_back_when_the_wait_returns() {
    run("memory", "free_in_order_then_wait", &[]);
}

#[test]
fn allocations_and_frees_in_queue_order_wait_for_no_kernel() {
    run("memory", "free_in_order_beside_a_kernel", &[]);
    run("memory", "scratch", &[]);
}

#[test]
fn advised_small_blocks_still_share_their_slabs() {
    for report in run("memory", "advice", &[]) {
        assert!(report.created["shared"] <= 2, "{report}");
    }
}

#[test]
fn the_driver_decides_how_much_host_and_shared_memory_there_is() {
    run("memory", "larger_than_the_device", &[("MOCK_MEMORY", "16"), ("MOCK_HOST_MEMORY", "100")]);
}

#[test]
fn a_pointer_of_another_context_is_unknown() {
    for backend in [Backend::Cuda, Backend::Hip, Backend::LevelZero, Backend::OpenClMock, Backend::NativeCpu]
    {
        run_on(backend, "memory", "other_contexts", &[]);
    }
}

#[test]
fn a_checker_sees_each_allocation_and_no_failed_call() {
    run(
        "memory",
        "under_a_checker",
        &[("NV_SANITIZER_INJECTION_PORT_BASE", "49152"), ("MOCK_CUDA_CHECKER", "1")],
    );
}

#[test]
fn only_the_gpu_in_use_gets_a_context() {
    run_on(Backend::Cuda, "memory", "host_memory_first", &[]);
    run_on(Backend::Cuda, "memory", "imports_first", &[("MOCK_ANY_KERNEL", "1")]);
}

#[test]
fn another_process_reads_and_writes_memory_through_its_ipc_handle() {
    run("sharing", "two_processes", &[("MOCK_DELAY", "200")]);
}

#[test]
fn a_context_gives_back_the_memory_that_it_borrowed() {
    run("sharing", "left_to_the_context", &[]);
}

#[test]
fn memory_that_can_only_be_read_can_be_registered() {
    run("sharing", "read_only_memory", &[("MOCK_DELAY", "200")]);
}
