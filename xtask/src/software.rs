//! Outside software, installed into the cache on first use.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{paths, process};

/// Intel's compiler, libsycl, loader and adapters, and its OpenCL runtime for CPUs.
pub const ONEAPI: Software =
    Software::conda("oneapi", &["dpcpp_linux-64=2025.3.2", "intel-opencl-rt=2025.3.2"]);

/// What the compiler needs to target NVIDIA GPUs, and `targets/x86_64-linux/include/cuda.h`.
pub const CUDA_TOOLS: Software = Software::conda(
    "cuda",
    &[
        "cuda-nvcc-tools=12.8",
        "cuda-nvvm-tools=12.8",
        "cuda-nvvm-impl=12.8",
        "cuda-cudart-dev=12.8",
        "cuda-driver-dev=12.8",
    ],
);

/// What the compiler needs to target AMD GPUs.
pub const ROCM_DEVICE_LIBS: Software =
    Software::conda("rocm-device-libs", &["rocm-device-libs=6.4.3"]).without_dependencies();

/// The real HIP runtime, which finds no GPU here.
pub const ROCM_RUNTIME: Software = Software::conda("rocm-runtime", &["hip-runtime-amd=6.3.3"]);

/// The Level Zero loader and its validation layer.
pub const LEVEL_ZERO: Software = Software::conda("level-zero", &["level-zero=1.33.1"]);

/// Debian's Level Zero headers, as conda-forge has none.
pub const LEVEL_ZERO_HEADERS: Software = Software::debian("libze-dev", &["libze-dev"]);

/// Written last, so that a folder without it is known to be a broken install.
const RECEIPT: &str = ".ferrule-receipt";

/// Packages that share one folder of the cache. Each name must have one declaration.
#[derive(Clone, Copy, Debug)]
pub struct Software {
    name: &'static str,
    source: Source,
    packages: &'static [&'static str],
    dependencies: bool,
}

#[derive(Clone, Copy, Debug)]
enum Source {
    CondaForge,
    Wheels,
    Debian,
}

impl Software {
    /// A conda environment of packages from conda-forge.
    pub const fn conda(name: &'static str, packages: &'static [&'static str]) -> Self {
        Self { name, source: Source::CondaForge, packages, dependencies: true }
    }

    /// A Python virtual environment of wheels. Its interpreter is `bin/python`.
    pub const fn wheels(name: &'static str, packages: &'static [&'static str]) -> Self {
        Self { name, source: Source::Wheels, packages, dependencies: true }
    }

    /// The files of Debian packages, such as `usr/include`, without their dependencies.
    pub const fn debian(name: &'static str, packages: &'static [&'static str]) -> Self {
        Self { name, source: Source::Debian, packages, dependencies: false }
    }

    pub const fn without_dependencies(self) -> Self {
        Self { dependencies: false, ..self }
    }

    /// The folder that holds this software. It is installed now if need be, without root.
    pub fn prefix(&self) -> Result<PathBuf> {
        self.prefix_in(&paths::cache()?, |prefix| match self.source {
            Source::CondaForge => self.install_conda(prefix),
            Source::Wheels => self.install_wheels(prefix),
            Source::Debian => self.install_debian(prefix),
        })
    }

    fn prefix_in(&self, cache: &Path, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let prefix = cache.join(self.name);
        let _lock = paths::lock(&cache.join(".locks").join(self.name))?;
        let packages = self.packages.join(" ");
        let receipt = format!("{:?} dependencies={} {packages}\n", self.source, self.dependencies);
        if fs::read_to_string(prefix.join(RECEIPT)).is_ok_and(|found| found == receipt) {
            return Ok(prefix);
        }
        // Not `eprintln!`, which a test's harness would hold back through the long wait.
        writeln!(io::stderr(), "installing {packages} into {}", prefix.display())?;
        paths::remove_folder(&prefix)?;
        install(&prefix).with_context(|| format!("cannot install {packages} from {:?}", self.source))?;
        fs::write(prefix.join(RECEIPT), receipt)?;
        Ok(prefix)
    }

    fn no_deps_flag(&self) -> Option<&str> {
        (!self.dependencies).then_some("--no-deps")
    }

    fn install_conda(&self, prefix: &Path) -> Result<()> {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        process::read(create.arg(prefix).args(self.no_deps_flag()).args(self.packages)).map(drop)
    }

    fn install_wheels(&self, prefix: &Path) -> Result<()> {
        process::read(Command::new("python3").args(["-m", "venv"]).arg(prefix))?;
        let mut install = Command::new(prefix.join("bin/python"));
        install.args(["-m", "pip", "install", "--no-compile", "--only-binary=:all:"]);
        process::read(install.args(self.no_deps_flag()).args(self.packages)).map(drop)
    }

    fn install_debian(&self, prefix: &Path) -> Result<()> {
        // With lists of its own, apt needs no root and leaves the machine's lists alone.
        let state = tempfile::tempdir()?;
        let [lists, downloads] = ["lists", "downloads"].map(|folder| state.path().join(folder));
        fs::create_dir_all(lists.join("partial"))?;
        fs::create_dir_all(&downloads)?;
        let apt = |action: &str| {
            let mut apt = Command::new("apt-get");
            apt.current_dir(&downloads).arg(format!("-oDir::State::Lists={}", lists.display()));
            apt.arg(format!("-oDir::Cache={}", state.path().display())).arg(action);
            apt
        };
        process::read(&mut apt("update"))?;
        process::read(apt("download").args(self.packages))?;
        for package in paths::entries(&downloads)? {
            process::read(Command::new("dpkg-deb").arg("--extract").arg(package).arg(prefix))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    fn write(prefix: &Path, file: &str) -> Result<()> {
        fs::create_dir_all(prefix)?;
        Ok(fs::write(prefix.join(file), "")?)
    }

    #[test]
    fn installs_again_only_after_an_interruption_or_a_change() -> Result<()> {
        let cache = tempfile::tempdir()?;
        let tool = Software::conda("tool", &["tool=1"]);
        let interrupted = tool.prefix_in(cache.path(), |prefix| {
            write(prefix, "half")?;
            bail!("cut short")
        });
        assert!(interrupted.is_err());

        let prefix = tool.prefix_in(cache.path(), |prefix| write(prefix, "one"))?;
        assert!(prefix.join("one").exists() && !prefix.join("half").exists());
        tool.prefix_in(cache.path(), |_| bail!("it is there already"))?;

        Software::conda("tool", &["tool=2"]).prefix_in(cache.path(), |prefix| write(prefix, "two"))?;
        assert!(prefix.join("two").exists() && !prefix.join("one").exists());
        Ok(())
    }
}
