//! The machine's valgrind, or else one that is installed into the cache.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::program::joined;
use crate::software::Software;
use crate::{paths, process};

const VALGRIND: Software = Software::conda("valgrind", &["valgrind=3.27"]);

/// The folder of the dynamic linker on Debian and Ubuntu, without its leading slash.
const LINKER_FOLDER: &str = "usr/lib/x86_64-linux-gnu";

pub struct Valgrind {
    pub program: PathBuf,
    /// What memcheck needs on its command line to start.
    pub options: Vec<OsString>,
}

pub fn find() -> Result<Valgrind> {
    if let Some(program) = process::on_path("valgrind") {
        return Ok(Valgrind { program, options: Vec::new() });
    }
    let symbols = c_library_symbols()
        .context("valgrind needs the C library's symbols; install the package valgrind")?;
    let options = vec![joined("--extra-debuginfo-path=", &symbols)];
    Ok(Valgrind { program: VALGRIND.prefix()?.join("bin/valgrind"), options })
}

/// Memcheck does not start without the symbols of the very dynamic linker that the machine has.
fn c_library_symbols() -> Result<PathBuf> {
    let version =
        process::read(Command::new("dpkg-query").args(["--show", "--showformat=${Version}", "libc6:amd64"]))?;
    let packages = Vec::leak(vec![&*format!("libc6-dbg={version}").leak()]);
    let prefix = Software::debian("libc6-dbg", packages).prefix()?;
    // The package files its symbols by build ID, and valgrind's extra path goes by the library's folder.
    let _lock = paths::lock(&prefix.join(".lock"))?;
    let folder = prefix.join(LINKER_FOLDER);
    fs::create_dir_all(&folder)?;
    for file in paths::files_below(&prefix.join("usr/lib/debug/.build-id"))? {
        let link = folder.join(file.file_name().unwrap_or_default());
        if !link.exists() {
            fs::hard_link(&file, link)?;
        }
    }
    Ok(prefix)
}
