//! Regenerates the test kernels' images with the real compiler.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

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
    let kernels = paths::root().join("conformance/kernels");
    for (name, targets) in PROGRAMS {
        if only.is_empty() || only.iter().any(|wanted| wanted == name) {
            println!("{name}");
            let work = tempfile::tempdir()?;
            compile(&kernels.join("sycl"), name, targets, work.path())?;
            collect(work.path(), targets, &kernels.join("images").join(name))?;
        }
    }
    Ok(())
}

/// Leaves in `work` the compiler's PTX, and all that the program registers with its runtime.
fn compile(sources: &Path, name: &str, targets: &[Target], work: &Path) -> Result<()> {
    process::read(Command::new("c++").current_dir(work).arg("-c").arg(sources.join("dump.cpp")))?;

    // The driver compiles old PTX for any newer GPU. Root barriers need sm_70, and clusters sm_90.
    let architectures = targets.iter().map(|target| match target {
        Spir64 => "spir64",
        Nvptx64 if name == "cluster" => "nvidia_gpu_sm_90",
        Nvptx64 => "nvidia_gpu_sm_70",
        Amdgcn => "amd_gpu_gfx90a",
    });
    let mut compile = icpx(targets)?;
    compile.current_dir(work).args(FLAGS);
    compile.arg(format!("-fsycl-targets={}", architectures.collect::<Vec<_>>().join(",")));
    if matches!(name, "caller" | "callee") {
        compile.arg("-fsycl-allow-device-image-dependencies");
    }
    compile.arg(joined("-save-offload-code=", work)).arg(format!("-DPROGRAM_{name}"));
    process::read(compile.arg(sources.join("programs.cpp")).args(["dump.o", "-o", "dump"]))?;

    let mut dump = Command::new(work.join("dump"));
    process::read(dump.current_dir(work).env("LD_LIBRARY_PATH", ONEAPI.prefix()?.join("lib")))?;
    Ok(())
}

fn collect(work: &Path, targets: &[Target], stem: &Path) -> Result<()> {
    let keep = |from: &Path, extension| {
        fs::copy(from, stem.with_extension(extension)).with_context(|| format!("no {}", from.display()))
    };
    for target in targets {
        match target {
            Spir64 => keep(&work.join("spir64.image"), "spv")?,
            Amdgcn => keep(&work.join("amdgcn.image"), "hipfb")?,
            Nvptx64 => {
                let files = paths::entries(work)?;
                let ptx =
                    files.iter().find(|file| file.extension().is_some_and(|extension| extension == "s"));
                keep(ptx.context("the compiler saved no PTX")?, "ptx")?;
                // AMDGCN gets the same metadata, and SPIR-V none.
                let metadata = work.join("nvptx64.metadata");
                if fs::metadata(&metadata)?.len() > 0 {
                    keep(&metadata, "metadata")?;
                }
                keep(&work.join("nvptx64.image"), "fatbin")?
            }
        };
    }
    Ok(())
}
