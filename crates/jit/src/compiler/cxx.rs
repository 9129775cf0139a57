//! The system's C++ compiler, which makes a shared library for this processor.

use std::ffi::{CStr, OsStr};
use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ferrule_spirv::HOST_FLAGS;
use ferrule_support::env;

use super::{Compiler, identify, search};

const VARIABLE: &str = "FERRULE_CXX";

pub struct Cxx {
    file: PathBuf,
    flags: Vec<String>,
    identity: String,
}

impl Cxx {
    /// The error says what to install.
    pub fn find() -> Result<Self, String> {
        let file = match env::trusted(VARIABLE) {
            Some(name) => search::program(OsStr::from_bytes(name.as_bytes().trim_ascii()))
                .ok_or_else(|| format!("{VARIABLE} names no program: {name:?}")),
            None => ["c++", "g++", "clang++"].into_iter().find_map(search::program).ok_or_else(|| {
                format!("no C++ compiler was found. Install g++ or clang++, or set {VARIABLE} to one")
            }),
        }?;
        let flags: Vec<_> = HOST_FLAGS.iter().map(|&flag| flag.into()).chain(instruction_sets()).collect();
        // Machines may share a compiler and a cache, and yet the code needs the C library that it was linked to.
        // SAFETY: the call gives a static string.
        let libc = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
        Ok(Self { identity: format!("{} glibc {libc}", identify(&file, &flags)), file, flags })
    }

    fn run(&self, source: &str) -> io::Result<Result<Vec<u8>, String>> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("ferrule-").permissions(private).tempdir()?;
        let [input, output] = ["kernel.cpp", "kernel.so"].map(|name| folder.path().join(name));
        fs::write(&input, source)?;
        let mut command = Command::new(&self.file);
        command.args(&self.flags).arg(input).arg("-o").arg(&output).env_remove("LD_PRELOAD");
        // GCC looks for the assembler and the linker on `PATH`, which this process may lack.
        command.env("PATH", std::env::join_paths(search::program_folders()).map_err(io::Error::other)?);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let mut messages = Vec::new();
        let read = child.stderr.take().map(|mut pipe| pipe.read_to_end(&mut messages));
        // A program that ignores SIGCHLD, or reaps every child itself, leaves no status. The file then tells.
        let failed = child.wait().is_ok_and(|status| !status.success());
        read.transpose()?;
        let failure = || format!("{} failed\n{}", self.file.display(), String::from_utf8_lossy(&messages));
        Ok(fs::read(output).ok().filter(|_| !failed).ok_or_else(failure))
    }
}

/// Each is named, so that machines which share a cache never get code for another processor.
fn instruction_sets() -> Vec<String> {
    #[cfg(target_arch = "x86_64")]
    let sets = {
        macro_rules! detect {
            ($($name:tt),+) => { [$(($name, is_x86_feature_detected!($name))),+] };
        }
        detect!("sse4.2", "popcnt", "avx2", "fma", "f16c", "bmi2", "lzcnt")
    };
    #[cfg(not(target_arch = "x86_64"))]
    let sets: [(&str, bool); 0] = [];
    sets.into_iter().filter(|(_, has)| *has).map(|(name, _)| format!("-m{name}")).collect()
}

impl Compiler for Cxx {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>, String> {
        self.run(source).map_err(|error| {
            let (compiler, folder) = (self.file.display(), std::env::temp_dir());
            format!("cannot run {compiler} with its files in {} (TMPDIR): {error}", folder.display())
        })?
    }
}
