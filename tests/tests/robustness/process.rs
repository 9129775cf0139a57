//! Exit, fork, threads, and a clock that has run for a day.

use std::process::Command;

use ferrule_tests::{Backend, staged};

use crate::harness::{c_program, is_cuda_or_hip, observe, on_each, sycl_program};

/// `process.c` releases at one of four moments, which its seed picks.
const MOMENTS: u32 = 4;

#[track_caller]
fn quietly(command: &mut Command) {
    let (run, _) = observe(command);
    assert!(run.stdout.is_empty() && run.stderr.is_empty(), "{run}");
}

fn exit_is_quiet(backend: Backend) {
    let orders = if is_cuda_or_hip(backend) || backend == Backend::NativeCpu { 8 } else { 1 };
    for seed in 0..orders * MOMENTS {
        let exit = || {
            let mut command = c_program("process", backend);
            command.args(["exit", &seed.to_string()]);
            // Level Zero's validation layer crashes on a call that comes after its own destructors.
            command.env_remove("ZE_ENABLE_VALIDATION_LAYER");
            command
        };
        quietly(&mut exit());
        if is_cuda_or_hip(backend) {
            quietly(exit().env("MOCK_EXIT_EARLY", "1"));
        }
    }
}
on_each!(exit_is_quiet);

fn a_forked_child_gets_an_error_and_the_parent_goes_on(backend: Backend) {
    quietly(c_program("process", backend).arg("fork"));
}
on_each!(a_forked_child_gets_an_error_and_the_parent_goes_on);

fn a_child_forked_during_the_first_listing_gets_an_error(backend: Backend) {
    quietly(c_program("early_fork", backend).arg(staged(backend.adapter())));
}
on_each!(a_child_forked_during_the_first_listing_gets_an_error: cuda = Cuda, hip = Hip, native_cpu = NativeCpu);

fn two_threads_write_two_sub_buffers_on_two_devices(backend: Backend) {
    quietly(c_program("sub_buffers", backend).env("MOCK_DEVICES", "2"));
}
on_each!(two_threads_write_two_sub_buffers_on_two_devices: level_zero = LevelZero, cuda = Cuda, hip = Hip);

fn sycl_exits_and_forks_quietly(backend: Backend) {
    for mode in ["exit", "fork"] {
        quietly(&mut sycl_program(backend, &[mode]));
    }
    if is_cuda_or_hip(backend) {
        quietly(sycl_program(backend, &["exit"]).env("MOCK_EXIT_EARLY", "1"));
    }
}
on_each!(sycl_exits_and_forks_quietly: level_zero = LevelZero, cuda = Cuda, hip = Hip, opencl = OpenCl);

/// The knob does nothing on OpenCL and `native_cpu`, whose times are 64-bit nanoseconds from the start.
fn times_stay_fine_after_a_day(backend: Backend) {
    quietly(c_program("process", backend).arg("times").env("MOCK_CLOCK_OFFSET", "86400"));
}
on_each!(times_stay_fine_after_a_day);
