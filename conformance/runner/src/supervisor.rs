//! Runs the cases in a worker process, and outlives it.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::Options;
use crate::cases::Case;
use crate::protocol::{self, DeviceName, Outcome, Reply, Request};
use crate::report::{CaseReport, DeviceReport, Format, Report};

/// The last result of a device whose worker did not release everything and end with status 0.
const EXIT: &str = "process::ends_cleanly";

/// How a worker ended, where it should not have.
type Loss = (Outcome, String);

struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
    timeout: Duration,
}

impl Worker {
    /// A new worker and its devices.
    fn start(options: &Options) -> Result<(Self, Vec<DeviceName>)> {
        let timeout = Duration::from_secs(options.timeout);
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(timeout))?;
        let mut command = Command::new(env::current_exe()?);
        command
            .arg("--worker")
            .args(env::args_os().skip(1))
            .stdin(OwnedFd::from(theirs))
            .stdout(io::stderr());
        if let Some(adapter) = &options.adapter {
            command.env("UR_ADAPTERS_FORCE_LOAD", forced(adapter)?);
        }
        let process = command.spawn().context("cannot start a worker")?;
        // Otherwise its copy of the worker's end would keep the socket open after a crash.
        drop(command);

        let mut worker = Self { process, socket: BufReader::new(ours), timeout };
        match worker.reply().map_err(|(_, how)| anyhow!("while listing devices, {how}"))? {
            Reply::Ready { devices, absent } if devices.is_empty() => {
                let hint = "ONEAPI_DEVICE_SELECTOR leaves none".to_owned();
                let hint = env::var_os("ONEAPI_DEVICE_SELECTOR").map(|_| hint);
                bail!(
                    "no device to test\n  {}",
                    hint.into_iter().chain(absent).collect::<Vec<_>>().join("\n  ")
                )
            }
            Reply::Ready { devices, .. } => Ok((worker, devices)),
            _ => bail!("the worker did not list its devices"),
        }
    }

    fn reply(&mut self) -> Result<Reply, Loss> {
        loop {
            match protocol::receive(&mut self.socket) {
                Ok(Some(Reply::Alive)) => {}
                Ok(Some(reply)) => return Ok(reply),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(self.hung()),
                _ => return Err(self.end().err().unwrap_or((Outcome::Crashed, "the process exited".into()))),
            }
        }
    }

    fn hung(&self) -> Loss {
        (Outcome::Hung, format!("the process made no progress for {} s", self.timeout.as_secs()))
    }

    /// Tells the worker that there is no more to do, and waits for it to exit.
    fn end(&mut self) -> Result<(), Loss> {
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
        let start = Instant::now();
        while start.elapsed() < self.timeout {
            match self.process.try_wait() {
                Ok(None) => sleep(Duration::from_millis(5)),
                Ok(Some(status)) if status.success() => return Ok(()),
                Ok(Some(status)) => {
                    return Err((Outcome::Crashed, format!("the process ended with {status}")));
                }
                Err(error) => return Err((Outcome::Crashed, error.to_string())),
            }
        }
        Err(self.hung())
    }

    /// Runs a case, and gives the worker back if it can run another.
    fn run(mut self, device: usize, case: &Case, report: &mut Report) -> (Outcome, String, Option<Self>) {
        // If the worker is gone, the wait for its reply says how.
        let _ = protocol::send(self.socket.get_ref(), &Request { device, case: case.name() });
        match self.reply() {
            Ok(Reply::Done { outcome, message, calls, spent }) => {
                if outcome != Outcome::Failed {
                    report.count_calls(calls);
                }
                match spent.then(|| self.end()) {
                    None => (outcome, message, Some(self)),
                    Some(Err((how, why))) if outcome != Outcome::Failed => {
                        (how, format!("at exit, {why}"), None)
                    }
                    Some(_) => (outcome, message, None),
                }
            }
            Ok(_) => (Outcome::Crashed, "the worker spoke out of turn".into(), None),
            Err((outcome, message)) => (outcome, message, None),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Neither does anything to a process that has been waited for.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The value of `UR_ADAPTERS_FORCE_LOAD` that names this file.
fn forced(adapter: &Path) -> Result<OsString> {
    let file =
        adapter.canonicalize().with_context(|| format!("cannot use --adapter {}", adapter.display()))?;
    ensure!(
        !file.to_string_lossy().contains('"'),
        "the adapter's path has a double quote: {}",
        file.display()
    );
    Ok(["\"".as_ref(), file.as_os_str(), "\"".as_ref()].join(std::ffi::OsStr::new("")))
}

pub fn run(options: &Options, cases: &[&Case]) -> Result<Report> {
    let mut progress: Box<dyn Write> = match options.format {
        _ if options.quiet => Box::new(io::sink()),
        Format::Pretty => Box::new(io::stdout()),
        _ => Box::new(io::stderr()),
    };
    let (first, devices) = Worker::start(options)?;
    let mut idle = Some(first);
    let mut report = Report::new(options.calls_only);
    for (index, device) in devices.iter().enumerate() {
        writeln!(progress, "\nrunning {} cases on {} ({})", cases.len(), device.selector, device.name)?;
        let mut results = Vec::new();
        for case in cases {
            write!(progress, "{} ... ", case.name())?;
            progress.flush()?;
            let start = Instant::now();
            let (outcome, message);
            (outcome, message, idle) = match idle.map_or_else(|| restart(options, &devices), Ok) {
                Ok(worker) => worker.run(index, case, &mut report),
                Err(error) => (Outcome::Crashed, format!("{error:#}"), None),
            };
            let result = CaseReport {
                name: case.name(),
                feature: case.feature(),
                outcome,
                message,
                seconds: start.elapsed().as_secs_f64(),
            };
            writeln!(progress, "{}", result.verdict())?;
            results.push(result);
        }
        if index + 1 == devices.len()
            && let Some(Err((outcome, message))) = idle.as_mut().map(Worker::end)
        {
            results.push(CaseReport { name: EXIT.into(), feature: None, outcome, message, seconds: 0.0 });
        }
        report.add(DeviceReport { device: device.clone(), cases: results });
    }
    Ok(report)
}

fn restart(options: &Options, expected: &[DeviceName]) -> Result<Worker> {
    let (worker, devices) = Worker::start(options)?;
    ensure!(devices == expected, "a new worker finds other devices than the first did");
    Ok(worker)
}
