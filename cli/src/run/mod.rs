//! `ferrule run` and `ferrule env`.

mod needs;
mod settings;

use std::convert::Infallible;
use std::ffi::{OsStr, OsString, c_int};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{fmt, fs};

use anyhow::{Context, Result};
use ferrule_support::{BackendName, Choice};

use self::settings::Settings;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    options: Options,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Env {
    #[command(flatten)]
    options: Options,
    /// Choose the way in for this program; without it, Ferrule goes in as adapters
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
struct Options {
    /// Use only this backend: level_zero, cuda, hip, opencl or native_cpu (sets SYCL_BE)
    #[arg(long, value_name = "NAME")]
    backend: Option<BackendName>,
    /// Put this backend's devices first (sets SYCL_PREFERRED_BE)
    #[arg(long, value_name = "NAME")]
    prefer: Option<BackendName>,
    /// Report bad arguments, released handles, copies out of bounds and leaks
    #[arg(long)]
    validate: bool,
    /// Write a trace of every call, kernel and copy, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print the calls and time of each function and kernel at exit
    #[arg(long)]
    summary: bool,
    /// How Ferrule gets into the program, instead of choosing by the libraries that it needs
    #[arg(long = "as", value_name = "WAY", ignore_case = true)]
    way: Option<Way>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Way {
    /// Ferrule's loader is preloaded in place of Intel's (oneAPI 2025.3, and C programs)
    Loader,
    /// Intel's loader is given Ferrule's adapters and no others (any supported release)
    Adapters,
}

impl Run {
    /// Becomes the program, so that its streams, signals and exit status are its own.
    pub fn exec(&self) -> Result<Infallible> {
        let (program, arguments) = self.command.split_first().context("no program to run")?;
        let mut settings = Settings::new(&self.options, Choice::from_env(), Some(program))?;
        if let Some(trace) = &self.options.trace {
            // Started here, so that a bad path fails now and all the processes of a job share one file.
            fs::write(trace, "[]\n").with_context(|| format!("cannot write the trace {trace:?}"))?;
            settings.set("FERRULE_TRACE_APPEND", "1");
        }

        let mut command = Command::new(program);
        for (name, value) in settings.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // `exec` resets SIGPIPE to its default, which would undo a caller's choice to ignore it.
        // SAFETY: no handler is involved, and `signal` may be called just before an exec.
        unsafe {
            let inherited = libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            command.pre_exec(move || {
                libc::signal(libc::SIGPIPE, inherited);
                Ok(())
            });
        }
        Err(CannotStart { program: program.clone(), error: command.args(arguments).exec() }.into())
    }
}

impl Env {
    pub fn print(&self) -> Result<()> {
        // The shell may change its choice of backend later, so only the flags narrow what is loaded.
        let choice = Choice { forced: Ok(None), ..Choice::from_env() };
        let program = self.command.first().map(OsString::as_os_str);
        let mut script = Vec::new();
        for (name, value) in Settings::new(&self.options, choice, program)?.variables {
            script.extend(match value {
                Some(value) => [b"export ", name.as_bytes(), b"=", &shell_word(&value), b"\n"].concat(),
                None => format!("unset {name}\n").into_bytes(),
            });
        }
        Ok(io::stdout().write_all(&script)?)
    }
}

/// `text` as one word of a POSIX shell, in which nothing is expanded.
fn shell_word(text: &OsStr) -> Vec<u8> {
    let pieces: Vec<_> = text.as_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}

/// The program could not be started.
#[derive(Debug)]
pub struct CannotStart {
    program: OsString,
    error: io::Error,
}

impl CannotStart {
    /// The status that a shell would give.
    pub fn exit_status(&self) -> c_int {
        if self.error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }
}

impl fmt::Display for CannotStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot run {:?}: {}", self.program, self.error)
    }
}

impl std::error::Error for CannotStart {}
