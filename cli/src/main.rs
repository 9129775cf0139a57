//! `ferrule`: lists devices, and runs programs on them.

// Rust's own start-up code ignores SIGPIPE and reopens closed streams, and `ferrule run` must hand
// both on as it found them.
#![cfg_attr(not(test), no_main)]

mod cache;
mod check;
mod install;
mod layout;
mod ls;
mod oneapi;
mod run;

use std::ffi::c_int;

use clap::Parser;
use ferrule_support::log::tell_user;

/// Runs SYCL programs on NVIDIA, AMD and Intel GPUs, and on CPUs.
#[derive(Parser)]
#[command(name = "ferrule", version)]
enum Command {
    /// List each backend and its devices, or why it has none
    Ls(ls::Options),
    /// Run a program on Ferrule
    Run(run::Run),
    /// Print the settings of `run` for a shell or a job script: eval "$(ferrule env)"
    Env(run::Env),
    /// Show or clear the cache of kernels that were compiled from SPIR-V
    Cache(cache::Options),
    /// Test each GPU, and write a report to attach to a bug report
    Check(check::Options),
    /// Add Ferrule to a oneAPI install, so that its programs see the new backends with no wrapper
    Install(install::Prefix),
    /// Undo `install`
    Uninstall(install::Prefix),
}

#[cfg_attr(not(test), unsafe(export_name = "main"))]
#[cfg_attr(test, allow(dead_code, reason = "the test harness has its own entry point"))]
extern "C" fn start() -> c_int {
    let outcome = match Command::parse() {
        Command::Ls(options) => ls::list(&options),
        Command::Run(run) => run.exec().map(|never| match never {}),
        Command::Env(env) => env.print(),
        Command::Cache(options) => cache::run(&options),
        Command::Check(options) => check::check(&options),
        Command::Install(prefix) => install::install(&prefix),
        Command::Uninstall(prefix) => install::uninstall(&prefix),
    };
    let Err(error) = outcome else { return 0 };
    // The loader has already said what is wrong with the variable.
    if !error.is::<ls::MalformedVariable>() {
        tell_user(format_args!("{error:#}"));
    }
    error.downcast_ref().map_or(1, run::CannotStart::exit_status)
}
