//! `docs/features.md`: the table of features by backend, made from conformance results.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::backend::{self, Backend};
use crate::dist::{self, Part, Profile};
use crate::{paths, process};

/// What `ferrule-conformance --format json` prints.
#[derive(Deserialize)]
struct Report {
    devices: Vec<Device>,
}

#[derive(Deserialize)]
struct Device {
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    feature: Option<String>,
    outcome: String,
}

const INTRODUCTION: &str = "\
# Features by backend

This table shows what each backend supports. \"yes\" means that every [conformance](conformance.md) case for
the feature passed. \"no\" means that the device reports that it lacks the feature, and refuses the call.

A column marked \"mock\" comes from a [mock driver](mock-drivers.md). It shows what the adapter offers on that
kind of device, and is not evidence about hardware. To check your own device, run `ferrule-conformance`.
";

const CONCLUSION: &str = "
- The ways in which a CPU can be partitioned depend on its cores, caches and NUMA nodes.
- Specialization constants need SPIR-V. For native code, libsycl emulates them.
- With SPIR-V, libsycl passes scratch memory as a local argument, so it needs no launch property.
- OpenCL can run a cooperative launch of one work-group, and no more.

[Memory and queues](runtime.md#unsupported-features) lists the features that no backend supports.

`cargo xtask features` generates this page, and a test fails if it is out of date.
";

pub fn page() -> PathBuf {
    paths::root().join("docs/features.md")
}

fn heading(backend: Backend) -> String {
    let driver = match backend {
        Backend::NativeCpu => "no driver",
        Backend::OpenCl => "Intel's CPU runtime",
        _ => "mock",
    };
    format!("`{}` ({driver})", backend.name())
}

fn cell(backend: Backend, cases: &[Case], feature: Option<&str>) -> Result<&'static str> {
    let cases: Vec<_> = cases.iter().filter(|case| case.feature.as_deref() == feature).collect();
    for case in &cases {
        ensure!(["passed", "skipped"].contains(&&*case.outcome), "{} {}", case.name, case.outcome);
    }
    let splits_the_host = backend.mock().is_none()
        && feature.is_some_and(|name| name.starts_with("partitioning") && !name.ends_with("slice"));
    Ok(match cases.iter().all(|case| case.outcome == "passed") {
        _ if splits_the_host => "depends on the CPU",
        true => "yes",
        false => "no",
    })
}

/// The page, given each backend's report as JSON. The first device of each stands for its backend.
pub fn render(reports: &[(Backend, impl AsRef<str>)]) -> Result<String> {
    let mut columns = Vec::new();
    for (backend, report) in reports {
        let report: Report = serde_json::from_str(report.as_ref())?;
        columns.push((*backend, report.devices.into_iter().next().context("no device was tested")?.cases));
    }
    let mut features = vec![None];
    for case in columns.iter().flat_map(|(_, cases)| cases) {
        if !features.contains(&case.feature.as_deref()) {
            features.push(case.feature.as_deref());
        }
    }

    let headings: Vec<_> = columns.iter().map(|(backend, _)| heading(*backend)).collect();
    let rule = "---|".repeat(columns.len());
    let mut page = format!("{INTRODUCTION}\n| Feature | {} |\n|---|{rule}\n", headings.join(" | "));
    for feature in features {
        let cells = columns.iter().map(|(backend, cases)| cell(*backend, cases, feature));
        let name =
            feature.unwrap_or("queues, events, device USM, buffers, kernels, local memory, global offset");
        writeln!(page, "| {name} | {} |", cells.collect::<Result<Vec<_>>>()?.join(" | "))?;
    }
    Ok(page + CONCLUSION)
}

/// Runs the suite on each backend, as the tests do, and writes the page.
pub fn regenerate() -> Result<()> {
    let parts = Backend::ALL.into_iter().flat_map(Backend::parts).chain([Part::Loader, Part::Conformance]);
    dist::stage(&parts.collect::<Vec<_>>(), Profile::Debug)?;
    let mut reports = Vec::new();
    for backend in Backend::ALL {
        println!("{}", backend.name());
        let mut suite = backend::command(&[backend], Part::Conformance.path())?;
        suite.env("ONEAPI_DEVICE_SELECTOR", format!("{}:0", backend.name()));
        reports.push((backend, process::read(suite.args(["--quiet", "--format", "json", "--graphs", "1"]))?));
    }
    Ok(fs::write(page(), render(&reports)?)?)
}
