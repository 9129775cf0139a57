//! The files of the install that this program is part of.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ferrule_support::{BackendName, adapter_search};

pub const LOADER: &str = "libur_loader.so.0";

/// The install's `lib`, beside the `bin` that holds this program.
pub fn lib() -> Result<PathBuf> {
    let program = std::env::current_exe().context("cannot find where ferrule is installed")?;
    Ok(program.ancestors().nth(2).context("ferrule is not in an install's bin directory")?.join("lib"))
}

/// The loader's full path. By name alone, Intel's would be found.
pub fn loader() -> Result<PathBuf> {
    let loader = lib()?.join(LOADER);
    ensure!(
        loader.is_file(),
        "{} is missing; ferrule needs the lib directory beside its bin",
        loader.display()
    );
    Ok(loader)
}

pub fn adapter(backend: BackendName) -> Result<PathBuf> {
    Ok(lib()?.join(backend.adapter_file()))
}

/// The directory that holds the adapter of `backend` and no other.
pub fn offer(backend: BackendName) -> Result<PathBuf> {
    Ok(lib()?.join(adapter_search::OFFERS).join(backend.as_str()))
}
