//! Runs the conformance suite on the driver, and judges the status of every driver call.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::rig::{Gpu, Rig};
use crate::backend::Backend;
use crate::dist::Part;

/// The driver calls that may fail. A case fails anyway if one of them refuses good input.
const EXPECTED_REFUSALS: &[&str] = &[
    // The adapter asks whether the driver knows something.
    "zeDevicePciGetPropertiesExt UNINITIALIZED",
    "clGetDeviceInfo",
    // A case names what does not exist.
    "zeKernelCreate INVALID_KERNEL_NAME",
    "zeModuleDynamicLink MODULE_LINK_FAILURE",
    "zeModuleGetFunctionPointer UNSUPPORTED_FEATURE",
    "zeModuleGetGlobalPointer UNSUPPORTED_FEATURE",
    "clCreateKernel",
    "clEnqueueUnmapMemObject",
    // A case gives a damaged binary, or tries every image format.
    "zeModuleCreate MODULE_BUILD_FAILURE",
    "clCreateProgramWithBinary",
    "clCreateImage",
    // A case asks for more memory than there is.
    "zeMemAllocHost UNSUPPORTED_SIZE",
    "zeMemAllocShared UNSUPPORTED_SIZE",
    "clHostMemAllocINTEL",
    "clSharedMemAllocINTEL",
];

/// With no GPU the device's clock stands still.
const NEEDS_A_CLOCK: &[&str] = &["device::has_a_clock"];

/// With no GPU, Level Zero has no kernel timestamps, and cannot map virtual memory.
const NEEDS_A_GPU_ON_LEVEL_ZERO: &[&str] = &[
    "event::has_times_in_order",
    "event::records_a_timestamp",
    "graph::can_be_profiled",
    "virtual_memory::contents_follow_the_physical_memory",
    "virtual_memory::access_can_be_changed",
];

#[derive(Deserialize)]
struct Report {
    devices: Vec<DeviceReport>,
}

#[derive(Deserialize)]
struct DeviceReport {
    cases: Vec<CaseReport>,
}

#[derive(Deserialize)]
struct CaseReport {
    name: String,
    outcome: String,
    message: String,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub passed: usize,
    pub skipped: usize,
    pub problems: Vec<String>,
}

/// Runs `ferrule-conformance` with these further arguments and variables.
pub fn run(
    rig: &Rig,
    gpu: Gpu,
    backend: Backend,
    arguments: &[impl AsRef<str>],
    variables: &[(&str, &str)],
) -> Result<Verdict> {
    let opencl_log = tempfile::NamedTempFile::new_in(rig.folder())?;
    let mut suite = rig.command(gpu, backend, &Part::Conformance.path())?;
    suite.args(["--calls-only", "--quiet", "--format=json", "--graphs=1", "--timeout=30"]);
    suite.args(arguments.iter().map(AsRef::as_ref));
    suite.args(NEEDS_A_CLOCK.iter().flat_map(|case| ["--skip", case]));
    if backend == Backend::LevelZero {
        suite.args(NEEDS_A_GPU_ON_LEVEL_ZERO.iter().flat_map(|case| ["--skip", case]));
        for name in
            ["ZE_ENABLE_VALIDATION_LAYER", "ZE_ENABLE_PARAMETER_VALIDATION", "ZEL_ENABLE_BASIC_LEAK_CHECKER"]
        {
            suite.env(name, "1");
        }
        // The validation layer logs each failed call, whether it or the driver refused it.
        suite.env("ZEL_ENABLE_LOADER_LOGGING", "1").env("ZEL_LOADER_LOG_CONSOLE", "1");
        suite.env("ZEL_LOADER_LOGGING_LEVEL", "trace");
    } else {
        suite.env("OPENCL_LAYERS", Part::MockOpenCl.path()).env("MOCK_WATCH_ONLY", "1");
        suite.env("MOCK_LAUNCH_LOG", opencl_log.path());
    }
    let output = suite.envs(variables.iter().copied()).stdin(Stdio::null()).output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let report: Report = serde_json::from_slice(&output.stdout)
        .with_context(|| format!("the suite did not run:\n{stderr}"))?;

    let mut verdict = Verdict::default();
    for CaseReport { name, outcome, message } in report.devices.into_iter().flat_map(|device| device.cases) {
        match outcome.as_str() {
            "passed" => verdict.passed += 1,
            "skipped" => verdict.skipped += 1,
            _ => verdict.problems.push(format!("{name} {outcome}: {message}")),
        }
    }
    let opencl_log = fs::read_to_string(opencl_log.path())?;
    let refusals: BTreeSet<_> = stderr.lines().chain(opencl_log.lines()).filter_map(refusal).collect();
    let unexpected = refusals.iter().filter(|refusal| !EXPECTED_REFUSALS.contains(&refusal.as_str()));
    verdict.problems.extend(unexpected.map(|refusal| format!("a driver call failed: {refusal}")));
    let warnings = stderr
        .lines()
        .filter(|line| ["[warn", "[error", "[critical"].iter().any(|level| line.contains(level)));
    // A forked child prints a balance too, of what its parent held at the time.
    let balance = stderr.rsplit_once("Check balance").map_or("", |(_, last)| last);
    let leaks = balance.lines().filter(|line| line.contains("LEAK"));
    verdict.problems.extend(warnings.chain(leaks).map(|line| format!("the validation layer said: {line}")));
    Ok(verdict)
}

/// The failed call in a line of either log, as `FUNCTION` or `FUNCTION STATUS`.
fn refusal(line: &str) -> Option<String> {
    if let Some(function) = line.strip_prefix("refused ") {
        return Some(function.into());
    }
    let (status, call) = line.split_once("] ERROR (ZE_RESULT_")?.1.split_once(") in ")?;
    Some(format!("{} {}", call.split('(').next()?, status.trim_start_matches("ERROR_")))
}
