//! `ferrule check`: runs the conformance suite on each GPU, and writes a report to attach to a bug report.
//!
//! The drivers are loaded only by child processes, so a report is written even if one of them crashes.

use std::cmp::Reverse;
use std::ffi::CStr;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt};

use anyhow::{Context, Result, bail, ensure};
use ferrule_support::log::tell_user;
use ferrule_support::selector;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::layout;

/// The backends whose own kernel images are not SPIR-V. The suite runs a second time on these.
const TRANSLATING_BACKENDS: [&str; 2] = ["cuda", "hip"];

/// A variable that starts with one of these may affect a result. The report gives its name and not its value.
const VARIABLE_PREFIXES: [&str; 10] =
    ["CUDA_", "FERRULE_", "HIP_", "HSA_", "OCL_", "ONEAPI_", "ROCR_", "SYCL_", "UR_", "ZE_"];

/// The report keeps the names of these kinds of file.
const FILE_ENDINGS: [&str; 6] = [".so", ".icd", ".cpp", ".cu", ".h", ".rs"];

#[derive(clap::Args)]
pub struct Options {
    /// Write the report to this new file [default: ferrule-check.txt, or the next free name]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Run only the cases whose names contain one of these
    filters: Vec<String>,
}

/// The parts of `ferrule ls --json` that the report needs.
#[derive(Deserialize)]
struct Listing {
    devices: Vec<Device>,
    backends: Vec<Backend>,
    oneapi: Option<OneApi>,
    problems: Vec<String>,
}

#[derive(Deserialize)]
struct Device {
    backend: String,
    selector: String,
    name: String,
    r#type: String,
    platform: String,
    driver_version: String,
    spirv_obstacle: Option<String>,
}

#[derive(Deserialize)]
struct Backend {
    name: String,
    reason: Option<String>,
}

#[derive(Deserialize)]
struct OneApi {
    release: Option<String>,
}

/// The parts of the suite's JSON that the report needs.
#[derive(Deserialize)]
struct Results {
    devices: Vec<DeviceResults>,
}

#[derive(Deserialize)]
struct DeviceResults {
    selector: String,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    outcome: String,
    message: String,
}

#[derive(Default)]
struct Report {
    summary: String,
    failures: String,
    has_failed: bool,
}

pub fn check(options: &Options) -> Result<()> {
    let suite = layout::lib()?.with_file_name("bin/ferrule-conformance");
    ensure!(suite.is_file(), "{} is missing", suite.display());
    let mut list = Command::new(&suite);
    let cases = list.args(["--list", "--"]).args(&options.filters).output();
    let cases = cases.with_context(|| format!("cannot start {}", suite.display()))?;
    ensure!(cases.status.success(), "no case matches. `ferrule-conformance --list` shows their names");
    // The file comes first, so that no time is spent on a report that cannot be saved.
    let (path, mut file) = create_report_file(options.output.clone())?;

    let mut report = Report::default();
    let mut versions = versions()?;
    match json_of::<Listing>(Command::new(env::current_exe()?).args(["ls", "--json"])) {
        Err(error) => report.fail("Listing the devices", format_args!("{error:#}"))?,
        Ok(listing) => {
            let release = listing.oneapi.as_ref().and_then(|oneapi| oneapi.release.as_deref());
            writeln!(versions, "oneAPI: {}", release.unwrap_or("not found"))?;
            listing.problems.iter().try_for_each(|problem| writeln!(versions, "{problem}"))?;
            let is_gpu = |device: &&Device| device.r#type == "gpu";
            for backend in &listing.backends {
                let gpus = listing.devices.iter().filter(is_gpu).filter(|gpu| gpu.backend == backend.name);
                let gpus: Vec<_> = gpus.collect();
                if let Some(reason) = &backend.reason {
                    writeln!(versions, "{}: {reason}", backend.name)?;
                }
                for Device { selector, name, driver_version, platform, .. } in &gpus {
                    writeln!(versions, "{selector}: {name}, driver {driver_version}, {platform}")?;
                }
                report.test(&suite, &gpus, &options.filters)?;
            }
            if !listing.devices.iter().any(|device| is_gpu(&device)) {
                report.fail("Finding a GPU", "No GPU was found. The lines above say why.")?;
            }
        }
    }

    let text = format!("{versions}\n{}{}", report.summary, report.failures);
    let saved = file.write_all(without_folders(&text, &personal_folders()).as_bytes());
    saved.with_context(|| format!("cannot write {}", path.display()))?;
    print!("{}", report.summary);
    ensure!(!report.has_failed, "the check failed. Please attach {} to a bug report", path.display());
    println!("Nothing failed. The report is in {}.", path.display());
    Ok(())
}

impl Report {
    /// Runs the suite on one backend's GPUs together, so that it also tries the cases that need two.
    fn test(&mut self, suite: &Path, gpus: &[&Device], filters: &[String]) -> Result<()> {
        let Some(first) = gpus.first() else { return Ok(()) };
        let selectors = gpus.iter().map(|gpu| gpu.selector.as_str()).collect::<Vec<_>>().join(";");
        let translates = TRANSLATING_BACKENDS.contains(&first.backend.as_str());
        let runs: &[_] = if translates {
            &[("native kernels", None), ("SPIR-V", Some("--spirv"))]
        } else {
            &[("SPIR-V", None)]
        };
        for &(kernels, flag) in runs {
            if let Some(why) = first.spirv_obstacle.as_ref().filter(|_| flag.is_some()) {
                writeln!(self.summary, "{selectors} with {kernels}: not tested, because {why}")?;
                continue;
            }
            tell_user(format_args!("testing {selectors} with {kernels}"));
            let mut command = Command::new(suite);
            command.args(["--quiet", "--format=json"]).args(flag).arg("--").args(filters);
            match json_of::<Results>(command.env(selector::VARIABLE, &selectors)) {
                Ok(results) => results.devices.iter().try_for_each(|device| self.add(device, kernels))?,
                Err(error) => {
                    self.fail(format_args!("{selectors} with {kernels}"), format_args!("{error:#}"))?
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, device: &DeviceResults, kernels: &str) -> fmt::Result {
        let count = |outcome| device.cases.iter().filter(|case| case.outcome == outcome).count();
        let (subject, passed, skipped) =
            (format!("{} with {kernels}", device.selector), count("passed"), count("skipped"));
        let failed = device.cases.len() - passed - skipped;
        writeln!(self.summary, "{subject}: {passed} passed, {skipped} skipped, {failed} failed")?;
        self.has_failed |= failed > 0;
        for Case { name, outcome, message } in &device.cases {
            if outcome != "passed" && outcome != "skipped" {
                writeln!(self.failures, "\n---- {name} {outcome} on {subject}\n{message}")?;
            }
        }
        Ok(())
    }

    fn fail(&mut self, subject: impl fmt::Display, why: impl fmt::Display) -> fmt::Result {
        self.has_failed = true;
        writeln!(self.summary, "{subject}: failed")?;
        writeln!(self.failures, "\n---- {subject}\n{why}")
    }
}

/// Creates the file, and never opens one that exists.
fn create_report_file(wanted: Option<PathBuf>) -> Result<(PathBuf, File)> {
    let numbered = (2..).map(|number| format!("ferrule-check-{number}.txt"));
    let mut defaults = ["ferrule-check.txt".to_owned()].into_iter().chain(numbered).map(PathBuf::from);
    loop {
        let path = wanted.clone().or_else(|| defaults.next()).context("there is no free name")?;
        match File::create_new(&path) {
            Ok(file) => return Ok((path, file)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists && wanted.is_none() => {}
            Err(error) => bail!("cannot create {}: {error}. Name a new file with --output", path.display()),
        }
    }
}

/// The JSON that a command prints, whatever its exit status. The error has what it said instead.
fn json_of<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    let output = command.stdin(Stdio::null()).output().context("cannot start the program")?;
    serde_json::from_slice(&output.stdout)
        .ok()
        .with_context(|| format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr).trim_end()))
}

fn versions() -> Result<String> {
    let os_release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let system = os_release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME=")).unwrap_or("Linux");
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    // SAFETY: glibc returns a C string that lives for ever.
    let glibc = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut names: Vec<_> =
        names.filter(|name| VARIABLE_PREFIXES.iter().any(|start| name.starts_with(start))).collect();
    names.sort();

    let mut text = format!("Ferrule: {} on {}\n", env!("CARGO_PKG_VERSION"), env::consts::ARCH);
    writeln!(text, "System: {}, kernel {}, glibc {glibc}", system.trim_matches('"'), kernel.trim())?;
    writeln!(
        text,
        "Variables that are set: {}",
        if names.is_empty() { "none".into() } else { names.join(", ") }
    )?;
    Ok(text)
}

/// The folders that are most likely to have a person's name in them, and perhaps a space.
fn personal_folders() -> Vec<String> {
    let install = layout::lib().ok().and_then(|lib| lib.parent().map(PathBuf::from));
    let folders = [install, env::current_dir().ok(), env::home_dir()].into_iter().flatten();
    let folders = folders.filter(|folder| folder.parent().is_some());
    let mut folders: Vec<_> = folders.map(|folder| folder.to_string_lossy().into_owned()).collect();
    // One may be inside another.
    folders.sort_by_key(|folder| Reverse(folder.len()));
    folders
}

/// Cuts the folders from each absolute path. Drivers and compilers put paths in their messages.
fn without_folders(text: &str, known_folders: &[String]) -> String {
    let text = known_folders.iter().fold(text.to_owned(), |text, folder| text.replace(folder, "/…"));
    let ends_a_path = |letter: char| letter.is_whitespace() || "\"'`():,;=[]".contains(letter);
    let shorten = |word: &str| {
        let Some((flag, path)) = word.split_once('/') else { return word.to_owned() };
        let is_absolute = flag.is_empty() || flag.starts_with('-');
        if !is_absolute || path.starts_with("dev/dri/") {
            return word.to_owned();
        }
        // Any other last part may be a folder that has its owner's name.
        let last = path.rsplit('/').next().unwrap_or_default();
        let end = &last[last.trim_end_matches(ends_a_path).len()..];
        let is_file = FILE_ENDINGS.iter().any(|ending| last.trim_end_matches(ends_a_path).ends_with(ending));
        if is_file || last.contains(".so.") { format!("{flag}…/{last}") } else { format!("{flag}…{end}") }
    };
    text.split_inclusive(ends_a_path).map(shorten).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lose_their_folders() {
        let text = "cannot open \"/home/Ann Lee/lib/a.so\" or /scratch/alee/b.so: see /dev/dri/card0\nat src/usm.rs:6";
        assert_eq!(
            without_folders(text, &["/home/Ann Lee".into()]),
            "cannot open \"…/a.so\" or …/b.so: see /dev/dri/card0\nat src/usm.rs:6"
        );
        assert_eq!(without_folders("-I/scratch/a.lee failed in /u/alee\n", &[]), "-I… failed in …\n");
    }
}
