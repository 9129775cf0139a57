//! Where things are, and how files get there.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the checkout")
}

pub fn target() -> PathBuf {
    root().join("target")
}

/// The relocatable install: `bin`, `lib` and `include`.
pub fn dist() -> PathBuf {
    target().join("dist")
}

/// The mock drivers and the broken adapter, one folder each. They are never shipped.
pub fn mocks() -> PathBuf {
    target().join("mocks")
}

/// Outside software, and the programs that its compiler has built.
pub fn cache() -> Result<PathBuf> {
    match env::var_os("FERRULE_CACHE").filter(|cache| !cache.is_empty()) {
        Some(cache) => Ok(std::path::absolute(cache)?),
        None => Ok(env::home_dir().context("set FERRULE_CACHE or HOME")?.join(".cache/ferrule")),
    }
}

/// Waits until no other thread or process holds the lock `path`, and holds it until dropped.
pub fn lock(path: &Path) -> Result<File> {
    create_parent(path)?;
    let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
    file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
    Ok(file)
}

pub fn create_parent(path: &Path) -> Result<()> {
    let parent = path.parent().with_context(|| format!("{} has no parent", path.display()))?;
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))
}

/// Removes a folder, if it is there.
pub fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

/// The entries of a folder, sorted.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut paths = listing.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Every file and link below a folder, sorted.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in entries(folder)? {
        if path.is_dir() && !path.is_symlink() {
            files.extend(files_below(&path)?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}
