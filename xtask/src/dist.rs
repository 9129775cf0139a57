//! Builds the parts of Ferrule and lays them out as an install.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::Deserialize;

use crate::{paths, process};

/// One program or library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Part {
    Loader,
    Cli,
    Conformance,
    Cuda,
    Hip,
    #[value(alias = "level_zero")]
    LevelZero,
    #[value(name = "opencl")]
    OpenCl,
    #[value(alias = "native_cpu")]
    NativeCpu,
    MockCuda,
    MockHip,
    MockLevelZero,
    #[value(name = "mock-opencl")]
    MockOpenCl,
    Broken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Debug,
    Release,
}

impl Profile {
    /// `cargo build`, in this profile.
    pub fn build(self) -> Command {
        let mut build = process::cargo("build");
        build.args((self == Self::Release).then_some("--release"));
        build
    }
}

impl Part {
    /// What users get.
    pub const PRODUCT: &[Self] = &[
        Self::Loader,
        Self::Cli,
        Self::Conformance,
        Self::Cuda,
        Self::Hip,
        Self::LevelZero,
        Self::OpenCl,
        Self::NativeCpu,
    ];

    /// What only tests use.
    pub const TEST_TOOLS: &[Self] =
        &[Self::MockCuda, Self::MockHip, Self::MockLevelZero, Self::MockOpenCl, Self::Broken];

    /// The package that builds this part, and the part's place in the layout.
    fn origin(self) -> (&'static str, &'static str) {
        match self {
            Self::Loader => ("ferrule-loader", "lib/libur_loader.so.0"),
            Self::Cli => ("ferrule-cli", "bin/ferrule"),
            Self::Conformance => ("ferrule-conformance", "bin/ferrule-conformance"),
            Self::Cuda => ("ferrule-cuda", "lib/libur_adapter_cuda.so.0"),
            Self::Hip => ("ferrule-hip", "lib/libur_adapter_hip.so.0"),
            Self::LevelZero => ("ferrule-level-zero", "lib/libur_adapter_level_zero.so.0"),
            Self::OpenCl => ("ferrule-opencl", "lib/libur_adapter_opencl.so.0"),
            Self::NativeCpu => ("ferrule-native-cpu", "lib/libur_adapter_native_cpu.so.0"),
            Self::MockCuda => ("mock-cuda", "cuda/libcuda.so.1"),
            Self::MockHip => ("mock-hip", "hip/libamdhip64.so.6"),
            Self::MockLevelZero => ("mock-level-zero", "level-zero/libze_mock.so"),
            Self::MockOpenCl => ("mock-opencl", "opencl/libmock_opencl.so"),
            Self::Broken => ("ferrule-broken", "broken/libur_adapter_broken.so.0"),
        }
    }

    pub fn package(self) -> &'static str {
        self.origin().0
    }

    /// Where [`stage`] puts this part.
    pub fn path(self) -> PathBuf {
        self.path_for(&paths::dist())
    }

    /// The folder of [`path`](Self::path).
    pub fn folder(self) -> PathBuf {
        self.path().parent().expect("every part is in a folder").to_owned()
    }

    fn path_for(self, install: &Path) -> PathBuf {
        let place = self.origin().1;
        if Self::PRODUCT.contains(&self) { install.join(place) } else { paths::mocks().join(place) }
    }
}

/// Builds the parts, and puts them in `target/dist` or `target/mocks`.
pub fn stage(parts: &[Part], profile: Profile) -> Result<()> {
    lay_out(&paths::dist(), parts, profile.build())
}

/// Builds the parts with the `cargo build` command `build`, and makes `install` of them.
pub fn lay_out(install: &Path, parts: &[Part], build: Command) -> Result<()> {
    let _lock = paths::lock(&paths::target().join("dist.lock"))?;
    for (part, built) in compile(parts, build)? {
        copy(&built, &part.path_for(install))?;
    }
    let link_name = install.join("lib/libur_loader.so");
    if parts.contains(&Part::Loader) && !link_name.is_symlink() {
        symlink("libur_loader.so.0", link_name)?;
    }
    for part in parts.iter().filter(|part| Part::PRODUCT.contains(part)) {
        link_offer(&part.path_for(install))?;
    }
    copy(&paths::root().join("LICENSE"), &install.join("share/doc/ferrule/LICENSE"))?;
    for (source, destination) in [("include", "include"), ("packaging/lib", "lib")] {
        let source = paths::root().join(source);
        for file in paths::files_below(&source)? {
            copy(&file, &install.join(destination).join(file.strip_prefix(&source)?))?;
        }
    }
    Ok(())
}

/// If `file` is an adapter, links to it from the folder through which `ferrule run` offers it alone.
pub fn link_offer(file: &Path) -> Result<()> {
    let name = file.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let Some(backend) = name.strip_prefix("libur_adapter_").and_then(|rest| rest.strip_suffix(".so.0"))
    else {
        return Ok(());
    };
    let link = file.with_file_name("ferrule-adapters").join(backend).join(name);
    if !link.is_symlink() {
        paths::create_parent(&link)?;
        symlink(Path::new("../..").join(name), link)?;
    }
    Ok(())
}

/// The part of cargo's report on a built target that we read.
#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    executable: Option<PathBuf>,
    filenames: Vec<PathBuf>,
}

fn compile(parts: &[Part], mut build: Command) -> Result<Vec<(Part, PathBuf)>> {
    build.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    build.args(parts.iter().flat_map(|part| ["--package", part.package()]));
    let output = build.output().context("cannot start cargo")?;
    ensure!(output.status.success(), "cargo could not build {parts:?}");
    let report = String::from_utf8(output.stdout)?;
    let artifacts: Vec<Artifact> =
        report.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let built = |part: Part| {
        let id = format!("#{}@", part.package());
        artifacts.iter().filter(|artifact| artifact.package_id.contains(&id)).find_map(|artifact| {
            let library = artifact.filenames.iter().find(|file| file.extension() == Some("so".as_ref()));
            artifact.executable.as_ref().or(library).cloned()
        })
    };
    let find = |part: Part| built(part).with_context(|| format!("{} built nothing to stage", part.package()));
    parts.iter().map(|&part| Ok((part, find(part)?))).collect()
}

/// Replaces `to` in one step, so that a program that is running keeps the old file.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if fs::read(to).ok() == Some(fs::read(from)?) {
        return Ok(());
    }
    paths::create_parent(to)?;
    let partial = to.with_added_extension("partial");
    // By another process: one of our threads may fork, and a file open for writing cannot be run.
    process::run(Command::new("cp").arg("--").arg(from).arg(&partial))?;
    Ok(fs::rename(partial, to)?)
}
