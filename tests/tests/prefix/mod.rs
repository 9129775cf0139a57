//! A prefix that a test may install Ferrule into, so that the shared copies of oneAPI stay as they are.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use ferrule_tests::{Backend, Part, Run, command, ferrule, paths, stage};
use tempfile::TempDir;

pub struct Prefix {
    folder: TempDir,
    loader: PathBuf,
}

impl Prefix {
    /// Links to the libraries of `original`. The file with the `loader` is copied, as it looks for adapters beside
    /// its own file.
    pub fn new(original: &Path, loader: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let lib = folder.path().join("lib");
        fs::create_dir(&lib).unwrap();
        for file in paths::entries(&original.join("lib")).unwrap() {
            let link = lib.join(file.file_name().unwrap());
            if file.ends_with(loader) { fs::copy(file, link).map(drop) } else { symlink(file, link) }
                .unwrap();
        }
        Self { loader: lib.join(loader), folder }
    }

    pub fn with_ferrule(self) -> Self {
        stage([Part::Cuda, Part::NativeCpu]);
        ferrule(&[]).arg("install").arg(self.folder.path()).succeeds();
        self
    }

    /// `program` on this prefix's runtime, whichever its own search path names.
    pub fn command(&self, drivers: &[Backend], program: impl AsRef<OsStr>) -> Command {
        let mut command = command(drivers, program);
        command.env("LD_PRELOAD", &self.loader);
        command
    }
}
