//! The environments in which each backend runs on a machine with no GPU.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::dist::Part;
use crate::software::{LEVEL_ZERO, ONEAPI};

/// A backend, and the driver that tests put under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Backend {
    /// On the stand-in, under the real loader with its validation layer on.
    #[value(alias = "level-zero")]
    LevelZero,
    /// On the stand-in.
    Cuda,
    /// On the stand-in.
    Hip,
    /// On Intel's runtime for CPUs.
    #[value(name = "opencl")]
    OpenCl,
    /// OpenCL on the stand-in, which has what Intel's GPU driver has and its CPU runtime lacks.
    #[value(name = "opencl_stand_in")]
    OpenClStandIn,
    #[value(alias = "native-cpu")]
    NativeCpu,
}

impl Backend {
    /// Each of the five backends once, in their default order.
    pub const ALL: [Self; 5] = [Self::LevelZero, Self::Cuda, Self::Hip, Self::OpenCl, Self::NativeCpu];

    /// The name in `SYCL_BE` and in selectors.
    pub fn name(self) -> &'static str {
        match self {
            Self::LevelZero => "level_zero",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::OpenCl | Self::OpenClStandIn => "opencl",
            Self::NativeCpu => "native_cpu",
        }
    }

    pub fn adapter(self) -> Part {
        match self {
            Self::LevelZero => Part::LevelZero,
            Self::Cuda => Part::Cuda,
            Self::Hip => Part::Hip,
            Self::OpenCl | Self::OpenClStandIn => Part::OpenCl,
            Self::NativeCpu => Part::NativeCpu,
        }
    }

    pub fn stand_in(self) -> Option<Part> {
        match self {
            Self::LevelZero => Some(Part::StandInLevelZero),
            Self::Cuda => Some(Part::StandInCuda),
            Self::Hip => Some(Part::StandInHip),
            Self::OpenClStandIn => Some(Part::StandInOpenCl),
            Self::OpenCl | Self::NativeCpu => None,
        }
    }

    /// The adapter and its stand-in.
    pub fn parts(self) -> impl Iterator<Item = Part> {
        [self.adapter()].into_iter().chain(self.stand_in())
    }
}

/// A command that finds the drivers of `backends`, and none of the caller's settings.
///
/// With one backend, `SYCL_BE` forces it. The parts must have been staged.
pub fn command(backends: &[Backend], program: impl AsRef<OsStr>) -> Result<Command> {
    let mut command = Command::new(program);
    let kept = ["PATH", "HOME", "TMPDIR", "PROPTEST_CASES"];
    command.env_clear().envs(kept.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    if let [only] = backends {
        command.env("SYCL_BE", only.name());
    }

    let mut libraries = Vec::new();
    for backend in backends {
        match backend {
            Backend::Cuda => libraries.push(Part::StandInCuda.folder()),
            Backend::Hip => libraries.push(Part::StandInHip.folder()),
            Backend::LevelZero => {
                libraries.push(LEVEL_ZERO.prefix()?.join("lib"));
                command.env("ZE_ENABLE_ALT_DRIVERS", Part::StandInLevelZero.path());
                command.env("ZE_ENABLE_VALIDATION_LAYER", "1").env("ZE_ENABLE_PARAMETER_VALIDATION", "1");
            }
            Backend::OpenCl | Backend::OpenClStandIn | Backend::NativeCpu => {}
        }
    }
    let runs_on_opencl = [Backend::LevelZero, Backend::OpenCl, Backend::OpenClStandIn];
    if backends.iter().any(|backend| runs_on_opencl.contains(backend)) {
        let oneapi = ONEAPI.prefix()?;
        libraries.push(oneapi.join("lib"));
        command.env("OCL_ICD_VENDORS", oneapi.join("etc/OpenCL/vendors"));
    }
    if backends.contains(&Backend::OpenClStandIn) {
        command.env("OPENCL_LAYERS", Part::StandInOpenCl.path());
    }
    if !libraries.is_empty() {
        command.env("LD_LIBRARY_PATH", env::join_paths(libraries)?);
    }
    Ok(command)
}
