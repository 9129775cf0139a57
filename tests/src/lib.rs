//! The harness of the end-to-end tests, which use Ferrule as its users do.
//!
//! Each function builds and stages the parts that it needs, and panics if it cannot.
//!
//! ```no_run
//! use ferrule_tests::{Backend, Program, Run, Target, build, ferrule, ferrule_run};
//!
//! assert!(ferrule(&[Backend::Cuda]).arg("ls").succeeds().stdout.contains("cuda"));
//!
//! let program = build(Program::sycl("tests/programs/example.cpp", &[Target::Spir64]));
//! ferrule_run(&[Backend::OpenCl], program).succeeds();
//! ```

pub mod facts;
mod run;

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

pub use run::{Finished, Run};
pub use xtask::backend::Backend;
pub use xtask::dist::Part;
use xtask::dist::{self, Profile};
pub use xtask::paths;
pub use xtask::program::{Program, Target};
pub use xtask::software::{self, Software};

/// Brings the parts up to date from debug builds, unless `cargo xtask test` has staged them all.
pub fn stage(parts: impl IntoIterator<Item = Part>) {
    static STAGED: Mutex<BTreeSet<Part>> = Mutex::new(BTreeSet::new());
    if env::var_os(xtask::test::STAGED).is_some() {
        return;
    }
    let mut staged = STAGED.lock().unwrap_or_else(PoisonError::into_inner);
    let missing: Vec<_> = parts.into_iter().filter(|part| !staged.contains(part)).collect();
    if !missing.is_empty() {
        or_panic(dist::stage(&missing, Profile::Debug));
        staged.extend(missing);
    }
}

/// The path of a part, which is up to date.
pub fn staged(part: Part) -> PathBuf {
    stage([part]);
    part.path()
}

/// The folder of outside software, which is installed if need be.
pub fn installed(software: Software) -> PathBuf {
    or_panic(software.prefix())
}

/// The path of a built C or SYCL program.
pub fn build(program: Program) -> PathBuf {
    stage([Part::Loader]);
    or_panic(program.build())
}

/// `program` in a clean environment that has the drivers of `backends`. `SYCL_BE` forces a lone one.
pub fn command(backends: &[Backend], program: impl AsRef<OsStr>) -> Command {
    stage(backends.iter().flat_map(|backend| backend.parts()).chain([Part::Loader]));
    let mut command = or_panic(xtask::backend::command(backends, program));
    command.stdin(Stdio::null());
    command
}

/// The `ferrule` program, as a [`command`].
pub fn ferrule(backends: &[Backend]) -> Command {
    command(backends, staged(Part::Cli))
}

/// `ferrule run -- PROGRAM`, as a [`command`].
pub fn ferrule_run(backends: &[Backend], program: impl AsRef<OsStr>) -> Command {
    let mut command = ferrule(backends);
    command.args(["run", "--"]).arg(program);
    command
}

/// The `ferrule-conformance` program, as a [`command`].
pub fn conformance(backends: &[Backend]) -> Command {
    command(backends, staged(Part::Conformance))
}

#[track_caller]
fn or_panic<T>(result: anyhow::Result<T>) -> T {
    result.unwrap_or_else(|error| panic!("{error:#}"))
}
