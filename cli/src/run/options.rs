//! The flags that `ferrule run` and `ferrule env` share.

use std::path::PathBuf;

use ferrule_support::BackendName;

#[derive(clap::Args)]
pub struct RunOptions {
    /// Use only this backend: level_zero, cuda, hip, opencl or native_cpu (sets SYCL_BE)
    #[arg(long, value_name = "NAME")]
    pub backend: Option<BackendName>,
    /// Put this backend's devices first (sets SYCL_PREFERRED_BE)
    #[arg(long, value_name = "NAME")]
    pub prefer: Option<BackendName>,
    /// Report bad arguments, released handles, copies out of bounds and leaks
    #[arg(long)]
    pub validate: bool,
    /// Write a trace of every call, kernel and copy, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Print the calls and time of each function and kernel at exit
    #[arg(long)]
    pub summary: bool,
    /// Use Ferrule's adapters for every backend, under Ferrule's loader or under Intel's
    #[arg(long = "as", value_name = "MODE", ignore_case = true)]
    pub mode: Option<Mode>,
}

impl RunOptions {
    /// Whether a flag is given. Only Ferrule's adapters can obey one, so each is a request for them.
    pub fn ask_for_ferrule(&self) -> bool {
        let Self { backend, prefer, validate, trace, summary, mode } = self;
        backend.is_some() || prefer.is_some() || *validate || trace.is_some() || *summary || mode.is_some()
    }
}

/// How Ferrule's adapters get into a program that asks for them.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Ferrule's loader is preloaded in place of Intel's (oneAPI 2025.3, and C programs)
    Loader,
    /// Intel's loader is given Ferrule's adapters and no others (any supported release)
    #[value(name = "adapters")]
    Plugin,
}
