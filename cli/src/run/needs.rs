//! The shared libraries that a program needs, directly or through others.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ferrule_releases::other_adapters::has_ferrule_symbols;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{NativeEndian, ReadCache};

use crate::layout::LOADER;

/// What a program is linked to. A script needs nothing.
#[derive(Default)]
pub struct Needs {
    program: PathBuf,
    /// Each library's SONAME, and its file if the dynamic linker finds one.
    libraries: BTreeMap<String, Option<PathBuf>>,
}

impl Needs {
    /// What `program` needs, when `library_path` is its `LD_LIBRARY_PATH`.
    pub fn of(program: &OsStr, library_path: &OsStr) -> Self {
        let Some(program) = locate(program) else { return Self::default() };
        let listing = list(&program, library_path).unwrap_or_default();
        let libraries = listing.lines().filter_map(|line| {
            let (name, place) = line.trim().split_once(" => ")?;
            Some((name.to_owned(), place.rsplit_once(" (0x").map(|(path, _)| path.into())))
        });
        Self { program, libraries: libraries.collect() }
    }

    /// The major version in the name of the libsycl that the program needs, and its file.
    fn libsycl_entry(&self) -> Option<(u32, &Option<PathBuf>)> {
        let majors = self.libraries.iter().filter_map(|(name, file)| {
            let major = name.strip_prefix("libsycl.so.").or(name.strip_prefix("libsycl-preview.so."))?;
            Some((major.parse().ok()?, file))
        });
        majors.max()
    }

    pub fn libsycl_major(&self) -> Option<u32> {
        self.libsycl_entry().map(|(major, _)| major)
    }

    pub fn libsycl(&self) -> Option<&Path> {
        self.libsycl_entry()?.1.as_deref()
    }

    pub fn has_loader(&self) -> bool {
        self.libraries.contains_key(LOADER)
    }

    /// The loader that the program gets when left to itself.
    pub fn loader(&self) -> Option<PathBuf> {
        self.libraries.get(LOADER)?.as_ref()?.canonicalize().ok()
    }

    /// Whether the program was linked to Ferrule's loader, and not to Intel's.
    pub fn links_our_loader(&self) -> bool {
        if !self.has_loader() {
            return false;
        }
        if has_ferrule_symbols(&self.program) || self.loader().is_some_and(|file| has_ferrule_symbols(&file))
        {
            return true;
        }
        // oneAPI's scripts put Intel's loader on the library path of every program. So a C program
        // belongs to Intel's loader only if it finds that one without the library path.
        let unaided = || Self::of(self.program.as_os_str(), OsStr::new("")).loader();
        self.libsycl_major().is_none() && unaided().is_none_or(|file| has_ferrule_symbols(&file))
    }
}

/// The file that `execvp` would run. Links are resolved, as they are for the program's `$ORIGIN`.
fn locate(program: &OsStr) -> Option<PathBuf> {
    let is_executable = |file: &PathBuf| {
        file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let file = if program.as_bytes().contains(&b'/') {
        Some(program.into()).filter(is_executable)
    } else {
        let path = env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
        env::split_paths(&path).map(|directory| directory.join(program)).find(is_executable)
    };
    file?.canonicalize().ok()
}

/// What `ldd` prints. The system's own linker makes the list, and runs none of the program's code.
fn list(program: &Path, library_path: &OsStr) -> Option<String> {
    linker_of(program)?;
    let mut linker = Command::new(linker_of(&env::current_exe().ok()?)?);
    linker.arg(program).env("LD_TRACE_LOADED_OBJECTS", "1").env_remove("LD_PRELOAD");
    linker.env("LD_LIBRARY_PATH", library_path);
    let mut child = linker.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let mut listing = Vec::new();
    let read = child.stdout.take()?.read_to_end(&mut listing);
    // With SIGCHLD ignored there is no status to collect, and the listing is no worse for it.
    let _ = child.wait();
    read.ok().map(|_| String::from_utf8_lossy(&listing).into_owned())
}

/// The dynamic linker that a program names. Scripts and static programs have none.
fn linker_of(program: &Path) -> Option<PathBuf> {
    let file = ReadCache::new(File::open(program).ok()?);
    let elf = ElfFile64::<NativeEndian, _>::parse(&file).ok()?;
    let name = elf
        .elf_program_headers()
        .iter()
        .find_map(|header| header.interpreter(NativeEndian, &file).ok()?)?;
    Some(OsStr::from_bytes(name).into())
}
