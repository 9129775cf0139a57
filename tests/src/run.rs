//! Running a command under a time limit.

use std::fmt;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tempfile::NamedTempFile;

/// Far above what any test takes on a busy machine: it only turns a hang into a failure.
const LIMIT: Duration = Duration::from_secs(300);

/// A command that has ended. It displays as the command and all that it printed.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, stdout, stderr, command } = self;
        write!(f, "{command}\n{status}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

pub trait Run {
    /// Runs to the end. Past `limit`, it kills the command and its children, and panics.
    fn finish_within(&mut self, limit: Duration) -> Finished;

    /// Runs to the end, whatever the exit status.
    #[track_caller]
    fn finish(&mut self) -> Finished {
        self.finish_within(LIMIT)
    }

    /// Runs to the end, and panics unless the exit status is 0.
    #[track_caller]
    fn succeeds(&mut self) -> Finished {
        let finished = self.finish();
        assert!(finished.status.success(), "failed: {finished}");
        finished
    }

    /// Runs to the end, and panics unless it exits by itself with a status other than 0.
    #[track_caller]
    fn fails(&mut self) -> Finished {
        let finished = self.finish();
        assert!(finished.status.code().is_some_and(|code| code != 0), "expected an error: {finished}");
        finished
    }
}

impl Run for Command {
    #[track_caller]
    fn finish_within(&mut self, limit: Duration) -> Finished {
        // Files, not pipes: a grandchild that lives on would hold a pipe open.
        let streams = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let [stdout, stderr] = streams.each_ref().map(|file| file.reopen().expect("a temporary file"));
        let command = format!("{self:?}");
        let started = self.stdout(stdout).stderr(stderr).process_group(0).spawn();
        let mut child = started.unwrap_or_else(|error| panic!("cannot start {command}: {error}"));
        let group = child.id().cast_signed();

        let (ended, end) = mpsc::channel();
        thread::spawn(move || ended.send(child.wait().expect("the child is ours")));
        let in_time = end.recv_timeout(limit).ok();
        let status = in_time.unwrap_or_else(|| {
            // SAFETY: `killpg` takes no pointer, and the group is the one that we started.
            unsafe { libc::killpg(group, libc::SIGKILL) };
            end.recv().expect("a killed child ends")
        });

        let read = |file| String::from_utf8_lossy(&fs::read(file).expect("a temporary file")).into_owned();
        let [stdout, stderr] = streams.map(read);
        let finished = Finished { status, stdout, stderr, command };
        assert!(in_time.is_some(), "still running after {limit:?}: {finished}");
        finished
    }
}
