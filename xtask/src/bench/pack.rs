//! A folder with Ferrule, libsycl, the programs and this tool: all that a run needs but the driver.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::measures::{self, Device};
use crate::dist::{self, Part, Profile};
use crate::paths;
use crate::program::{Program, Target, joined};
use crate::software::{CUDA_TOOLS, ONEAPI};

pub const CHECKS: &str = "checks";
pub const FAULTS: &str = "sycl_faults";
pub const FEATURES: &str = "sycl_features";
pub const PLANTED_BUGS: &str = "planted_bugs";

const LOADER: &str = "libur_loader.so.0";

pub struct Pack(PathBuf);

impl Device {
    fn adapter(self) -> Part {
        if self == Self::Cuda { Part::Cuda } else { Part::OpenCl }
    }
}

impl Pack {
    pub fn open(folder: &Path) -> Result<Self> {
        ensure!(folder.join("programs").is_dir(), "{} was not made by --pack", folder.display());
        Ok(Self(folder.canonicalize()?))
    }

    pub fn build(folder: &Path, device: Device) -> Result<Self> {
        ensure!(!folder.exists(), "{} exists already", folder.display());
        dist::stage(&[Part::Loader, device.adapter()], Profile::Release)?;
        let mut sources: Vec<_> = measures::of(device).iter().map(|benchmark| benchmark.source).collect();
        if device == Device::Cuda {
            sources.extend([
                "tests/programs/faults/sycl_faults.cpp",
                "tests/programs/gpu/checks.cpp",
                "tests/programs/gpu/planted_bugs.cpp",
                "tests/programs/sycl_features.cpp",
            ]);
        }

        let oneapi = ONEAPI.prefix()?.join("lib");
        let mut files = vec![
            (".", env::current_exe()?),
            ("ferrule", Part::Loader.path()),
            ("ferrule", device.adapter().path()),
            ("sycl", oneapi.join("libsycl.so.8")),
            ("sycl", oneapi.join("sycl.conf")),
        ];
        for source in sources {
            files.push(("programs", program(source, device)?.build()?));
        }
        for (place, file) in files {
            let copy = folder.join(place).join(file.file_name().context("a file needs a name")?);
            paths::create_parent(&copy)?;
            fs::copy(&file, copy).with_context(|| format!("cannot copy {}", file.display()))?;
        }
        Self::open(folder)
    }

    pub fn ferrule(&self, device: Device) -> Result<Runtime> {
        self.runtime(&self.0.join("ferrule"), device)
    }

    pub fn peer(&self, device: Device, folder: Option<&Path>) -> Result<Option<Runtime>> {
        match (folder, device) {
            (Some(folder), _) => self.runtime(folder, device).map(Some),
            (None, Device::OpenCl) => self.runtime(&ONEAPI.prefix()?.join("lib"), device).map(Some),
            (None, Device::Cuda) => Ok(None),
        }
    }

    fn runtime(&self, folder: &Path, device: Device) -> Result<Runtime> {
        ensure!(folder.join(LOADER).exists(), "{} has no {LOADER}", folder.display());
        let folder = folder.canonicalize()?;
        let mut libraries = vec![folder.clone(), self.0.join("sycl")];
        libraries.extend(env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths));
        let mut variables = vec![("ONEAPI_DEVICE_SELECTOR", OsString::from("cuda:*"))];
        if device == Device::OpenCl {
            let oneapi = ONEAPI.prefix()?;
            libraries.push(oneapi.join("lib"));
            variables[0].1 = "opencl:cpu".into();
            variables.push(("OCL_ICD_VENDORS", oneapi.join("etc/OpenCL/vendors").into()));
        }
        // The programs' own search paths name the loaders of the machine that built them.
        variables.push(("LD_PRELOAD", folder.join(LOADER).into()));
        variables.push(("LD_LIBRARY_PATH", env::join_paths(libraries)?));
        Ok(Runtime { programs: self.0.join("programs"), folder, variables })
    }
}

fn program(source: &str, device: Device) -> Result<Program> {
    if device == Device::OpenCl {
        return Ok(Program::sycl(source, &[Target::Spir64]));
    }
    let cuda = CUDA_TOOLS.prefix()?.join("targets/x86_64-linux");
    let driver = [joined("-I", &cuda.join("include")), joined("-L", &cuda.join("lib/stubs"))];
    // One of the fault cases is miscompiled, and must run from its SPIR-V.
    let targets =
        if source.contains(FAULTS) { &[Target::Nvptx64, Target::Spir64][..] } else { &[Target::Nvptx64] };
    let program = if source.ends_with(".c") { Program::c(source) } else { Program::sycl(source, targets) };
    Ok(program.flags(driver).flags(["-Wl,--as-needed", "-lcuda", "-ldl"]))
}

/// A loader and its adapters, and the environment that puts a program on them.
pub struct Runtime {
    programs: PathBuf,
    folder: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Runtime {
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs a program under a tool, such as a memory checker.
    pub fn command_under(&self, tool: &str, program: &str) -> Command {
        let mut command = Command::new(tool);
        command.arg(self.programs.join(program)).envs(self.variables.iter().cloned());
        command
    }

    /// The bytes of its libraries.
    pub fn size(&self) -> Result<u64> {
        paths::entries(&self.folder)?.iter().map(|file| Ok(file.metadata()?.len())).sum()
    }
}
