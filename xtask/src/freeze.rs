//! `cargo xtask freeze`: records today's ABI in `tests/frozen`, as what later builds must still serve.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::dist::{self, Part, Profile};
use crate::{headers, paths, process};

/// The programs and the adapter that are kept with the headers.
const SOURCES: [&str; 6] =
    ["c/example.h", "c/grid_sum.h", "c/split.h", "c/demo.c", "c/topology.c", "adapter/adapter.c"];

pub fn folder() -> PathBuf {
    paths::root().join("tests/frozen")
}

pub fn run() -> Result<()> {
    headers::write()?;
    dist::stage(&[Part::Loader], Profile::Debug)?;
    let frozen = folder();
    paths::remove_folder(&frozen)?;
    fs::create_dir(&frozen)?;
    let examples = SOURCES.map(|source| paths::root().join("examples").join(source));
    for file in paths::entries(&paths::root().join("include"))?.iter().chain(&examples) {
        fs::copy(file, frozen.join(file.file_name().unwrap_or_default()))?;
    }
    Ok(fs::write(frozen.join("symbols.txt"), exported_symbols(&Part::Loader.path())?)?)
}

/// The symbols that a library defines, with their versions, one a line.
pub fn exported_symbols(library: &Path) -> Result<String> {
    let mut nm = Command::new("nm");
    process::read(nm.env("LC_ALL", "C").args(["--dynamic", "--defined-only", "--just-symbols"]).arg(library))
}
