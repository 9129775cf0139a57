//! Regenerates the test kernels' images with the real compiler.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::program::Target::{self, Amdgcn, Nvptx64, Spir64};
use crate::program::{icpx, joined};
use crate::software::ONEAPI;
use crate::{paths, process};

/// Each program of `conformance/kernels/sycl/programs.cpp`, and the targets that can express it.
const PROGRAMS: &[(&str, &[Target])] = &[
    ("basic", &[Spir64, Nvptx64, Amdgcn]),
    ("bounded", &[Nvptx64, Amdgcn]),
    ("features", &[Spir64, Nvptx64, Amdgcn]),
    ("globals", &[Spir64, Nvptx64, Amdgcn]),
    ("cluster", &[Nvptx64]),
    ("caller", &[Spir64]),
    ("callee", &[Spir64]),
    ("images", &[Spir64, Nvptx64]),
    ("bindless", &[Spir64, Nvptx64, Amdgcn]),
];

/// The mock's comes first. A generic target serves a whole family, from ROCm 6.4 on.
const AMD_PROCESSORS: &[&str] =
    &["gfx90a", "gfx908", "gfx942", "gfx950", "gfx10-3-generic", "gfx11-generic", "gfx12-generic"];
const NO_TEXTURES: &[&str] = &["gfx942", "gfx950"];

const FLAGS: &[&str] = &[
    "-O2",
    "-fp-model=precise",
    "-fsycl-device-code-split=off",
    "-fno-sycl-dead-args-optimization",
    "-fno-sycl-instrument-device-code",
];

/// Regenerates the named programs, or all of them.
pub fn regenerate(only: &[String]) -> Result<()> {
    let known: Vec<_> = PROGRAMS.iter().map(|(name, _)| *name).collect();
    for name in only {
        ensure!(
            known.contains(&name.as_str()),
            "no program is called {name:?}; there are {}",
            known.join(", ")
        );
    }
    let images = paths::root().join("conformance/kernels/images");
    for (name, targets) in PROGRAMS {
        if only.is_empty() || only.iter().any(|wanted| wanted == name) {
            println!("{name}");
            targets.iter().try_for_each(|&target| make(name, target, &images.join(name)))?;
        }
    }
    Ok(())
}

fn make(name: &str, target: Target, stem: &Path) -> Result<()> {
    let keep = |from: &Path, extension| {
        fs::copy(from, stem.with_extension(extension)).with_context(|| format!("no {}", from.display()))
    };
    match target {
        Spir64 => _ = keep(&compile(name, target, &[])?.path().join("spir64.image"), "spv")?,
        Nvptx64 => {
            // The driver compiles old PTX for any newer GPU. Root barriers need sm_70, and clusters sm_90.
            let architecture = if name == "cluster" { "sm_90" } else { "sm_70" };
            let work = compile(name, target, &[&format!("-fsycl-targets=nvidia_gpu_{architecture}")])?;
            let files = paths::entries(work.path())?;
            let ptx = files.iter().find(|file| file.extension().is_some_and(|extension| extension == "s"));
            keep(ptx.context("the compiler saved no PTX")?, "ptx")?;
            keep(&work.path().join("nvptx64.image"), "fatbin")?;
            // AMDGCN gets the same metadata, and SPIR-V none.
            let metadata = work.path().join("nvptx64.metadata");
            if fs::metadata(&metadata)?.len() > 0 {
                keep(&metadata, "metadata")?;
            }
        }
        Amdgcn | Target::Gfx942 => bundle_for_amd(name, &stem.with_extension("hipfb"))?,
    }
    Ok(())
}

/// The compiler makes a bundle for each processor. This joins their code objects in one.
fn bundle_for_amd(name: &str, output: &Path) -> Result<()> {
    let bundler = || -> Result<_> {
        let mut bundler = Command::new(ONEAPI.prefix()?.join("bin/compiler/clang-offload-bundler"));
        bundler.args(["--type=o", "--bundle-align=4096"]);
        Ok(bundler)
    };
    let (objects, mut join) = (tempfile::tempdir()?, bundler()?);
    join.args(["--targets=host-x86_64-unknown-linux-gnu", "--input=/dev/null"]);
    for processor in AMD_PROCESSORS.iter().filter(|one| name != "bindless" || !NO_TEXTURES.contains(one)) {
        let architecture = format!("--offload-arch={processor}");
        let flags = ["-fsycl-targets=amdgcn-amd-amdhsa", "-Xsycl-target-backend", &architecture];
        let work = compile(name, Amdgcn, &flags)?;
        let (entry, object) =
            (format!("--targets=hipv4-amdgcn-amd-amdhsa--{processor}"), objects.path().join(processor));
        let bundle = joined("--input=", &work.path().join("amdgcn.image"));
        process::read(bundler()?.args(["--unbundle", &entry]).arg(bundle).arg(joined("--output=", &object)))?;
        join.arg(entry).arg(joined("--input=", &object));
    }
    process::read(join.arg(joined("--output=", output))).map(drop)
}

/// A folder with the compiler's PTX, and all that the program registers with its runtime.
fn compile(name: &str, target: Target, flags: &[&str]) -> Result<TempDir> {
    let (sources, work) = (paths::root().join("conformance/kernels/sycl"), tempfile::tempdir()?);
    process::read(Command::new("c++").current_dir(&work).arg("-c").arg(sources.join("dump.cpp")))?;

    let mut compile = icpx(&[target])?;
    compile.current_dir(&work).args(FLAGS).args(flags);
    if matches!(name, "caller" | "callee") {
        compile.arg("-fsycl-allow-device-image-dependencies");
    }
    compile.arg(joined("-save-offload-code=", work.path())).arg(format!("-DPROGRAM_{name}"));
    process::read(compile.arg(sources.join("programs.cpp")).args(["dump.o", "-o", "dump"]))?;

    let mut dump = Command::new(work.path().join("dump"));
    process::read(dump.current_dir(&work).env("LD_LIBRARY_PATH", ONEAPI.prefix()?.join("lib")))?;
    Ok(work)
}
