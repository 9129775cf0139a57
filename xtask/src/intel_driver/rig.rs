//! Starts programs on Intel's GPU driver, which simulates a GPU's properties and runs none of its work.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::ValueEnum;
use tempfile::TempDir;

use crate::backend::Backend;
use crate::dist::Part;
use crate::program::{Program, joined};
use crate::software::{INTEL_GPU_DRIVER, ONEAPI, debian_libraries, debian_linker, debian_program};
use crate::{paths, process};

/// A kind of GPU, under the driver's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Gpu {
    /// Battlemage: Arc B-series
    Bmg,
    /// Ponte Vecchio: Data Center GPU Max
    Pvc,
    /// Lunar Lake, integrated
    Lnl,
    /// Alchemist: Arc A-series
    Dg2,
    /// Meteor Lake, integrated
    Mtl,
    /// Tiger Lake, integrated
    Tgllp,
    /// Panther Lake, integrated
    Ptl,
}

impl Gpu {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Its slices, the subslices of each, and the execution units of each of those.
    fn size(self) -> &'static str {
        match self {
            Self::Bmg => "5x4x8",
            Self::Pvc => "8x8x8",
            Self::Lnl | Self::Ptl => "2x4x8",
            Self::Dg2 => "8x4x16",
            Self::Mtl => "2x4x16",
            Self::Tgllp => "1x6x16",
        }
    }

    /// Whether the driver aborts when it makes an image with no GPU. It does so under Intel's adapters too.
    pub fn aborts_on_images(self) -> bool {
        matches!(self, Self::Dg2 | Self::Mtl)
    }
}

/// The unpacked driver, and a folder for what one run makes. The driver's kernel cache is in that folder,
/// so each run really builds each kernel.
pub struct Rig {
    driver: PathBuf,
    shim: PathBuf,
    folder: TempDir,
}

impl Rig {
    /// The parts that the rig and its checks need. They must be staged.
    pub const PARTS: &[Part] =
        &[Part::Loader, Part::Cli, Part::Conformance, Part::LevelZero, Part::OpenCl, Part::MockOpenCl];

    pub fn new() -> Result<Self> {
        let (driver, folder) = (INTEL_GPU_DRIVER.prefix()?, tempfile::tempdir()?);
        let libraries = debian_libraries(&driver);
        let shim = Program::c("tests/programs/intel_driver_shim.c").with_ferrule(false).shared();
        let shim =
            shim.flags([joined("-idirafter", &driver.join("usr/include")), "-Wl,--no-as-needed".into()]);
        let shim = shim.flags([libraries.join("libze_intel_gpu.so.1")]).build()?;
        for name in ["bin", "kernels", "vendors"] {
            fs::create_dir(folder.path().join(name))?;
        }
        symlink(paths::dist().join("lib"), folder.path().join("lib"))?;
        let opencl = libraries.join("intel-opencl/libigdrcl.so");
        fs::write(folder.path().join("vendors/intel.icd"), opencl.as_os_str().as_encoded_bytes())?;
        Ok(Self { driver, shim, folder })
    }

    pub fn driver_version(&self) -> Result<String> {
        let library = fs::canonicalize(debian_libraries(&self.driver).join("libze_intel_gpu.so.1"))?;
        let name = library.to_string_lossy();
        Ok(name.rsplit_once(".so.").context("the driver's file name has no version")?.1.into())
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A copy of a program that starts on the driver's own C library, which is newer than the machine's.
    pub fn adopt(&self, program: &Path) -> Result<PathBuf> {
        let copy = self.folder().join("bin").join(program.file_name().context("a program needs a name")?);
        if !copy.exists() {
            process::read(Command::new("cp").arg(program).arg(&copy))?;
            let mut patchelf = debian_program(&self.driver, "patchelf");
            process::read(patchelf.arg("--set-interpreter").arg(debian_linker(&self.driver)).arg(&copy))?;
        }
        Ok(copy)
    }

    /// A command that sees one GPU, on one backend, and none of the caller's settings.
    pub fn command(&self, gpu: Gpu, backend: Backend, program: &Path) -> Result<Command> {
        let mut command = Command::new(self.adopt(program)?);
        let libraries = [debian_libraries(&self.driver), ONEAPI.prefix()?.join("lib")];
        command.env_clear().current_dir(self.folder()).env("LD_LIBRARY_PATH", env::join_paths(libraries)?);
        command.env("ONEAPI_DEVICE_SELECTOR", format!("{}:*", backend.name())).env("SYCL_BE", backend.name());
        command
            .env("ZE_ENABLE_ALT_DRIVERS", &self.shim)
            .env("OCL_ICD_VENDORS", self.folder().join("vendors"));
        command.env("NEO_CACHE_PERSISTENT", "1").env("NEO_CACHE_DIR", self.folder().join("kernels"));
        // The driver prepares its commands as for a simulator, and writes them nowhere.
        command.env("NEOReadDebugKeys", "1").env("SetCommandStreamReceiver", "1").env("UseAubStream", "0");
        command.env("UseExternalAllocatorForSshAndDsh", "0");
        // Otherwise OpenCL waits spin on timestamps that only a GPU would write.
        command.env("EnableTimestampWaitForQueues", "0").env("EnableTimestampWaitForEvents", "0");
        command.env("ProductFamilyOverride", gpu.name()).env("HardwareInfoOverride", gpu.size());
        Ok(command)
    }
}
