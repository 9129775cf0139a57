//! `ferrule-conformance`: runs the same cases on every selected device, through the C ABI alone.
//!
//! The [`supervisor`] never loads a driver. It hands cases one by one to a [`worker`] process, which
//! it replaces when that crashes or hangs.

#![allow(clippy::needless_update, reason = "`call!` zeroes the fields that are left, even if none is")]

mod api;

// The macros apply to the modules that follow.
#[macro_use]
mod values;

mod cases;
mod progress;
mod protocol;
mod report;
mod supervisor;
mod worker;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::api::Settings;
use crate::cases::Case;
use crate::report::Format;

/// Checks Unified Runtime adapters, on each device that SYCL_BE and ONEAPI_DEVICE_SELECTOR leave.
#[derive(Parser)]
#[command(name = "ferrule-conformance", version)]
struct Options {
    /// Run only the cases whose names contain one of these
    filters: Vec<String>,
    /// Filters must match whole names
    #[arg(long)]
    exact: bool,
    /// Leave out the cases whose names match this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Also run the cases that take minutes, or that make a kernel fault
    #[arg(long)]
    include_harsh: bool,
    /// Judge only the statuses of calls, for a driver that executes nothing
    #[arg(long)]
    calls_only: bool,
    /// Print the names of the cases, and run none
    #[arg(long)]
    list: bool,
    /// Test this adapter library, and no other
    #[arg(long, value_name = "FILE")]
    adapter: Option<PathBuf>,
    /// The form of the report on standard output. With any but `pretty`, progress goes to standard error
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Pretty)]
    format: Format,
    /// Show no progress, only failures and the summary
    #[arg(short, long)]
    quiet: bool,
    /// After how many seconds without progress a case counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    #[command(flatten)]
    settings: Settings,
    #[arg(long, hide = true)]
    worker: bool,
}

impl Options {
    fn selects(&self, case: &Case) -> bool {
        let name = case.name();
        let matches = |filter: &String| {
            let filter = filter.trim().to_ascii_lowercase();
            if self.exact { name == filter } else { name.contains(&filter) }
        };
        (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.skip.iter().any(matches)
            && (self.include_harsh || !case.is_harsh())
    }
}

fn run(options: &Options) -> Result<bool> {
    if options.worker {
        return worker::serve(options.settings, options.calls_only).map(|()| true);
    }
    let cases: Vec<_> = cases::all().filter(|case| options.selects(case)).collect();
    anyhow::ensure!(!cases.is_empty(), "no case matches; `--list --include-harsh` shows them all");
    if options.list {
        cases.iter().try_for_each(|case| writeln!(io::stdout(), "{}", case.name()))?;
        return Ok(true);
    }
    let report = supervisor::run(options, &cases)?;
    report.write(options.format, &mut io::stdout())?;
    Ok(report.passed())
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
                eprintln!("ferrule-conformance: {error:#}");
            }
            ExitCode::from(2)
        }
    }
}
