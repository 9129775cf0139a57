//! C and SYCL programs, compiled once for each state of their sources.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::software::{CUDA_TOOLS, ONEAPI, ROCM_DEVICE_LIBS};
use crate::{paths, process};

/// What a SYCL program's kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// SPIR-V, for OpenCL and Level Zero.
    Spir64,
    /// sm_90.
    Nvptx64,
    /// gfx90a.
    Amdgcn,
    /// gfx942, as a second AMD target.
    Gfx942,
}

impl Target {
    fn name(self) -> &'static str {
        match self {
            Self::Spir64 => "spir64",
            Self::Nvptx64 => "nvidia_gpu_sm_90",
            Self::Amdgcn => "amd_gpu_gfx90a",
            Self::Gfx942 => "amd_gpu_gfx942",
        }
    }

    /// The flag that tells the compiler where this target's libraries are.
    fn library_flag(self) -> Result<Option<OsString>> {
        Ok(match self {
            Self::Spir64 => None,
            Self::Nvptx64 => {
                let cuda = CUDA_TOOLS.prefix()?;
                // Without this folder the compiler does not take the prefix for a CUDA install.
                fs::create_dir_all(cuda.join("include"))?;
                Some(joined("--cuda-path=", &cuda))
            }
            Self::Amdgcn | Self::Gfx942 => Some(joined(
                "--rocm-device-lib-path=",
                &ROCM_DEVICE_LIBS.prefix()?.join("lib/amdgcn/bitcode"),
            )),
        })
    }
}

/// Intel's compiler, set to compile SYCL for `targets`.
pub fn icpx(targets: &[Target]) -> Result<Command> {
    let mut icpx = Command::new(ONEAPI.prefix()?.join("bin/icpx"));
    let names: Vec<_> = targets.iter().map(|target| target.name()).collect();
    icpx.arg("-fsycl").arg(format!("-fsycl-targets={}", names.join(",")));
    for target in targets {
        icpx.args(target.library_flag()?);
    }
    Ok(icpx)
}

/// A program to build. Relative paths start at the root of the checkout.
///
/// It is rebuilt when its flags, its source, or a header that the source names in quotes changes.
#[derive(Clone, Debug)]
pub struct Program {
    source: PathBuf,
    language: Language,
    flags: Vec<OsString>,
    with_ferrule: bool,
    headers: PathBuf,
}

#[derive(Clone, Debug)]
enum Language {
    C,
    Cxx,
    Sycl(Vec<Target>),
}

impl Program {
    /// C11, built [with Ferrule](Self::with_ferrule) and with warnings denied.
    pub fn c(source: impl Into<PathBuf>) -> Self {
        Self::new(source.into(), Language::C).with_ferrule(true)
    }

    /// C++17, built by the system's compiler.
    pub fn cxx(source: impl Into<PathBuf>) -> Self {
        Self::new(source.into(), Language::Cxx)
    }

    /// SYCL, built by stock icpx 2025.3.2. It finds that release's libsycl by itself.
    pub fn sycl(source: impl Into<PathBuf>, targets: &[Target]) -> Self {
        Self::new(source.into(), Language::Sycl(targets.to_vec()))
    }

    fn new(source: PathBuf, language: Language) -> Self {
        Self { source, language, flags: Vec::new(), with_ferrule: false, headers: "include".into() }
    }

    /// Whether to use Ferrule's headers and link to the loader in `target/dist`, which must be staged.
    pub fn with_ferrule(self, with_ferrule: bool) -> Self {
        Self { with_ferrule, ..self }
    }

    /// Takes Ferrule's headers from this folder, and not from `include`.
    pub fn with_headers(self, folder: impl Into<PathBuf>) -> Self {
        Self { headers: folder.into(), ..self }
    }

    /// More flags, which follow the source on the command line.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Builds a shared library, which does not link to the loader.
    pub fn shared(self) -> Self {
        self.flags(["-shared", "-fPIC"])
    }

    /// The path of the built file.
    pub fn build(&self) -> Result<PathBuf> {
        let mut compile = self.compiler()?;
        let mut key = DefaultHasher::new();
        (compile.get_program(), compile.get_args().collect::<Vec<_>>()).hash(&mut key);
        hash_with_includes(&paths::root().join(&self.source), &mut key, &mut Vec::new())?;
        if self.with_ferrule {
            for header in paths::entries(&paths::root().join(&self.headers))? {
                fs::read(header)?.hash(&mut key);
            }
        }

        // A SYCL program takes long to build, and is good for any checkout.
        let is_sycl = matches!(self.language, Language::Sycl(_));
        let store = if is_sycl && !self.with_ferrule { paths::cache()? } else { paths::target() };
        let folder = store.join(format!("programs/{:016x}", key.finish()));
        let built = folder.join(self.source.file_stem().context("a source needs a name")?);
        let _lock = paths::lock(&folder.join(".lock"))?;
        if !built.exists() {
            let partial = built.with_added_extension("partial");
            process::read(compile.current_dir(paths::root()).arg("-o").arg(&partial))?;
            fs::rename(partial, &built)?;
        }
        Ok(built)
    }

    fn compiler(&self) -> Result<Command> {
        let mut compile = match &self.language {
            Language::C => system_compiler("cc", ["-std=gnu11", "-Wall", "-Wextra", "-Werror"]),
            Language::Cxx => system_compiler("c++", ["-std=c++17", "-Wall"]),
            Language::Sycl(targets) => icpx(targets)?,
        };
        compile.args(["-O2", "-pthread"]).arg(&self.source);
        if self.with_ferrule {
            compile.arg(joined("-I", &self.headers));
        }
        compile.args(&self.flags);
        if self.with_ferrule && !self.flags.contains(&"-shared".into()) {
            // An RPATH wins over an LD_LIBRARY_PATH that has Intel's loader. A RUNPATH would not.
            let lib = paths::dist().join("lib");
            compile.arg(joined("-L", &lib)).args(["-lur_loader", "-Wl,--disable-new-dtags"]);
            compile.arg("-Xlinker").arg(joined("-rpath=", &lib));
        }
        if let Language::Sycl(_) = self.language {
            let lib = ONEAPI.prefix()?.join("lib");
            compile.args(["-Wl,--disable-new-dtags", "-Xlinker"]).arg(joined("-rpath=", &lib));
        }
        Ok(compile)
    }
}

fn system_compiler<const N: usize>(name: &str, flags: [&str; N]) -> Command {
    let mut compile = Command::new(name);
    compile.args(flags);
    compile
}

/// A flag whose value is a path.
pub fn joined(flag: &str, path: &Path) -> OsString {
    let mut joined = OsString::from(flag);
    joined.push(path);
    joined
}

fn hash_with_includes(file: &Path, key: &mut DefaultHasher, seen: &mut Vec<PathBuf>) -> Result<()> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    text.hash(key);
    let names = text.lines().filter_map(|line| line.trim().strip_prefix("#include \"")?.split('"').next());
    for header in names.filter_map(|name| file.with_file_name(name).canonicalize().ok()) {
        if !seen.contains(&header) {
            seen.push(header.clone());
            hash_with_includes(&header, key, seen)?;
        }
    }
    Ok(())
}
