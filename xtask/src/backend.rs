//! The environments in which each backend runs on a machine with no GPU.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::dist::Part;
use crate::paths;
use crate::software::{LEVEL_ZERO, ONEAPI};

/// A backend, and the driver that tests put under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Backend {
    /// On the mock, under the real loader with its validation layer on.
    #[value(alias = "level-zero")]
    LevelZero,
    /// On the mock.
    Cuda,
    /// On the mock.
    Hip,
    /// On Intel's runtime for CPUs.
    #[value(name = "opencl")]
    OpenCl,
    /// OpenCL on the mock, which has what Intel's GPU driver has and its CPU runtime lacks.
    #[value(name = "opencl_mock")]
    OpenClMock,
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
            Self::OpenCl | Self::OpenClMock => "opencl",
            Self::NativeCpu => "native_cpu",
        }
    }

    pub fn adapter(self) -> Part {
        match self {
            Self::LevelZero => Part::LevelZero,
            Self::Cuda => Part::Cuda,
            Self::Hip => Part::Hip,
            Self::OpenCl | Self::OpenClMock => Part::OpenCl,
            Self::NativeCpu => Part::NativeCpu,
        }
    }

    pub fn mock(self) -> Option<Part> {
        match self {
            Self::LevelZero => Some(Part::MockLevelZero),
            Self::Cuda => Some(Part::MockCuda),
            Self::Hip => Some(Part::MockHip),
            Self::OpenClMock => Some(Part::MockOpenCl),
            Self::OpenCl | Self::NativeCpu => None,
        }
    }

    /// The adapter and its mock.
    pub fn parts(self) -> impl Iterator<Item = Part> {
        [self.adapter()].into_iter().chain(self.mock())
    }
}

/// A command that finds the drivers of `backends`, and none of the caller's settings.
///
/// With one backend, `SYCL_BE` forces it. The parts must have been staged.
pub fn command(backends: &[Backend], program: impl AsRef<OsStr>) -> Result<Command> {
    let mut command = Command::new(program);
    let kept = ["PATH", "HOME", "TMPDIR", "PROPTEST_CASES"];
    command.env_clear().envs(kept.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command.env("FERRULE_KERNEL_CACHE", paths::target().join("kernel-cache"));
    command.env("MOCK_RTC_CACHE", paths::cache()?.join("mock-kernels"));
    if let [only] = backends {
        command.env("SYCL_BE", only.name());
    }

    let mut libraries = Vec::new();
    for backend in backends {
        match backend {
            // Each of these mocks is its own run-time compiler too.
            Backend::Cuda => {
                libraries.push(Part::MockCuda.folder());
                command.env("FERRULE_NVRTC", Part::MockCuda.path());
            }
            Backend::Hip => {
                libraries.push(Part::MockHip.folder());
                command.env("FERRULE_HIPRTC", Part::MockHip.path());
            }
            Backend::LevelZero => {
                libraries.push(LEVEL_ZERO.prefix()?.join("lib"));
                command.env("ZE_ENABLE_ALT_DRIVERS", Part::MockLevelZero.path());
                command.env("ZE_ENABLE_VALIDATION_LAYER", "1").env("ZE_ENABLE_PARAMETER_VALIDATION", "1");
            }
            Backend::OpenCl | Backend::OpenClMock | Backend::NativeCpu => {}
        }
    }
    let runs_on_opencl = [Backend::LevelZero, Backend::OpenCl, Backend::OpenClMock];
    if backends.iter().any(|backend| runs_on_opencl.contains(backend)) {
        let oneapi = ONEAPI.prefix()?;
        libraries.push(oneapi.join("lib"));
        command.env("OCL_ICD_VENDORS", oneapi.join("etc/OpenCL/vendors"));
    }
    if backends.contains(&Backend::OpenClMock) {
        command.env("OPENCL_LAYERS", Part::MockOpenCl.path());
    }
    if !libraries.is_empty() {
        command.env("LD_LIBRARY_PATH", env::join_paths(libraries)?);
    }
    Ok(command)
}
