//! `ferrule run` and `ferrule env`.

mod needs;
mod options;
mod plan;
mod settings;

use std::convert::Infallible;
use std::ffi::{OsStr, OsString, c_int};
use std::fmt;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use ferrule_support::{Choice, trace_file};

use self::options::RunOptions;
use self::settings::Settings;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    options: RunOptions,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Env {
    #[command(flatten)]
    options: RunOptions,
    /// Fit the settings to this program; without it, they suit every release
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    /// Becomes the program, so that its streams, signals and exit status are its own.
    pub fn exec(&self) -> Result<Infallible> {
        let (program, arguments) = self.command.split_first().context("no program to run")?;
        let mut settings = Settings::new(&self.options, Choice::from_env(), Some(program))?;
        if let Some(trace) = self.options.trace.as_ref().filter(|_| settings.sets("FERRULE_TRACE")) {
            // Started here, so that a bad path fails now and all the processes of a job share one file.
            let started = trace_file::open(trace).and_then(|mut file| {
                file.set_len(0)?;
                file.write_all(trace_file::EMPTY)
            });
            started.with_context(|| format!("cannot write a trace to {trace:?}"))?;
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
