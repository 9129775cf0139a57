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

/// NVIDIA's run-time compiler, which needs no GPU.
pub const NVRTC: Software = Software::wheels("nvrtc", &["nvidia-cuda-nvrtc==13.0.88"]);

/// What the compiler needs to target AMD GPUs.
pub const ROCM_DEVICE_LIBS: Software =
    Software::conda("rocm-device-libs", &["rocm-device-libs=6.4.3"]).without_dependencies();

/// The real HIP runtime, which finds no GPU here.
pub const ROCM_RUNTIME: Software = Software::conda("rocm-runtime", &["hip-runtime-amd=6.3.3"]);

/// dpnp with oneMKL, on the latest libsycl.
pub const DPNP: Software = Software::wheels("dpnp", &["dpnp==0.20.0", "intel-sycl-rt==2026.2.1", "pytest"]);

/// The Level Zero loader and its validation layer.
pub const LEVEL_ZERO: Software = Software::conda("level-zero", &["level-zero=1.33.1"]);

/// Level Zero headers for the test programs, as conda-forge has none.
pub const LEVEL_ZERO_HEADERS: Software = Software::debian("libze-dev", &["libze-dev"]);

/// Recent Level Zero headers, and the tool that turns them into Rust.
pub const LEVEL_ZERO_BINDGEN: Software =
    Software::debian_testing("level-zero-bindgen", &["libze-dev", "bindgen", "libc6-dev"]);

/// Intel's GPU drivers for Level Zero and OpenCL, with their compiler. No stable Debian release has them, and
/// neither has conda-forge.
pub const INTEL_GPU_DRIVER: Software = Software::debian_testing(
    "intel-gpu-driver",
    &["libze-intel-gpu1", "intel-opencl-icd", "libze1", "libze-dev", "libigc2", "libigdfcl2", "patchelf"],
);

/// A second OpenCL driver for CPUs.
pub const POCL: Software = Software::conda("pocl", &["pocl-cpu=7.1"]);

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
    DebianTesting,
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

    /// The files of packages from Debian's testing suite, with all that they depend on. They need that
    /// suite's C library, so start their programs with [`debian_program`].
    pub const fn debian_testing(name: &'static str, packages: &'static [&'static str]) -> Self {
        Self { name, source: Source::DebianTesting, packages, dependencies: true }
    }

    pub const fn without_dependencies(self) -> Self {
        Self { dependencies: false, ..self }
    }

    /// The folder that holds this software. It is installed now if need be, without root.
    pub fn prefix(&self) -> Result<PathBuf> {
        self.prefix_in(&paths::cache()?, |prefix| match self.source {
            Source::CondaForge => self.install_conda(prefix),
            Source::Wheels => self.install_wheels(prefix),
            Source::Debian | Source::DebianTesting => self.install_debian(prefix),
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
        process::read(Command::new(python()?).args(["-m", "venv"]).arg(prefix))?;
        let mut install = Command::new(prefix.join("bin/python"));
        install.args(["-m", "pip", "install", "--no-compile", "--only-binary=:all:"]);
        process::read(install.args(self.no_deps_flag()).args(self.packages)).map(drop)
    }

    fn install_debian(&self, prefix: &Path) -> Result<()> {
        // With lists of its own, apt needs no root and leaves the machine's lists alone.
        let state = tempfile::tempdir()?;
        let [lists, downloads] = ["lists", "archives"].map(|folder| state.path().join(folder));
        fs::create_dir_all(lists.join("partial"))?;
        fs::create_dir_all(downloads.join("partial"))?;
        let mut settings = vec![("Dir::State::Lists", lists), ("Dir::Cache", state.path().into())];
        if let Source::DebianTesting = self.source {
            // With an empty list of installed packages, apt fetches every dependency.
            let [sources, installed] = ["sources.list", "status"].map(|file| state.path().join(file));
            fs::write(&sources, format!("deb {} testing main\n", debian_mirror()?))?;
            fs::write(&installed, "")?;
            settings.push(("Dir::Etc::SourceList", sources));
            settings.push(("Dir::Etc::SourceParts", downloads.clone()));
            settings.push(("Dir::State::Status", installed));
        }
        let apt = |action: &[&str]| {
            let mut apt = Command::new("apt-get");
            apt.args(settings.iter().map(|(name, path)| format!("-o{name}={}", path.display())));
            apt.current_dir(&downloads).args(["-oDebug::NoLocking=1", "--yes"]).args(action);
            apt
        };
        process::read(&mut apt(&["update"]))?;
        let with_dependencies = ["install", "--download-only", "--no-install-recommends"];
        let download = if self.dependencies { &with_dependencies[..] } else { &["download"] };
        process::read(apt(download).args(self.packages))?;
        for package in paths::entries(&downloads)? {
            if package.extension().is_some_and(|extension| extension == "deb") {
                process::read(Command::new("dpkg-deb").arg("--extract").arg(package).arg(prefix))?;
            }
        }
        Ok(())
    }
}

/// A Python that can make virtual environments: the machine's, or else one in the cache.
pub fn python() -> Result<PathBuf> {
    // Debian's python3 lacks this module until the package python3-venv is installed.
    if process::read(Command::new("python3").args(["-c", "import ensurepip"])).is_ok() {
        return Ok("python3".into());
    }
    Ok(Software::conda("python", &["python=3.11"]).prefix()?.join("bin/python3"))
}

/// The Debian archive that this machine's apt uses.
fn debian_mirror() -> Result<String> {
    let list = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"];
    let archives = process::read(Command::new("apt-get").args(list))?;
    let mirror = archives.lines().find(|archive| archive.ends_with("/debian/"));
    mirror.map(String::from).context("apt's sources name no Debian archive")
}

/// The libraries of unpacked Debian packages.
pub fn debian_libraries(prefix: &Path) -> PathBuf {
    prefix.join("usr/lib/x86_64-linux-gnu")
}

/// The dynamic linker that goes with [`debian_libraries`].
pub fn debian_linker(prefix: &Path) -> PathBuf {
    debian_libraries(prefix).join("ld-linux-x86-64.so.2")
}

/// A program from [`Software::debian_testing`], on the C library that was unpacked with it.
pub fn debian_program(prefix: &Path, name: &str) -> Command {
    let mut command = Command::new(debian_linker(prefix));
    command.arg("--library-path").arg(debian_libraries(prefix)).arg(prefix.join("usr/bin").join(name));
    command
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
