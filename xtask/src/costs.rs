//! `cargo xtask costs`: the measures that need no GPU and no peer.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::dist::{self, Part, Profile};
use crate::{paths, process, valgrind};

const ADAPTERS: [Part; 5] = [Part::Cuda, Part::Hip, Part::LevelZero, Part::OpenCl, Part::NativeCpu];

pub fn run() -> Result<()> {
    dist::stage(&[&[Part::Loader][..], &ADAPTERS].concat(), Profile::Release)?;
    process::run(Profile::Release.build().args(["--package", "ferrule-host-costs"]))?;
    let built = paths::target().join("release");
    let libraries = [Part::Loader.path(), built.join("libur_adapter_idle.so"), Part::NativeCpu.path()];
    let valgrind = valgrind::find()?.program;
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&path).chain(valgrind.parent().map(Path::to_owned)))?;
    process::run(Command::new(built.join("host-costs")).env("PATH", path).args(libraries))?;
    for adapter in ADAPTERS {
        let bytes = fs::metadata(Part::Loader.path())?.len() + fs::metadata(adapter.path())?.len();
        println!("the loader and {}: {:.2} MB (target: under 5)", adapter.package(), bytes as f64 / 1e6);
    }
    Ok(())
}
