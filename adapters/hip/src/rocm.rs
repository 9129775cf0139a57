//! Finds the libraries of ROCm.

use std::ffi::CStr;
use std::path::{Path, PathBuf};

use ferrule_kit::support::env;
use ferrule_kit::support::library::{self, Library};

const DEFAULT_FOLDER: &str = "/opt/rocm/lib";

/// Opens one of two versions of a library, of which the newer is named first.
///
/// One that the program already uses wins, as nothing passes between two. Then the user's folders count in their
/// order, whichever version each has, and only then the system's.
pub fn open_library(sonames: [&CStr; 2]) -> Result<Library, String> {
    let names @ [new, old] = sonames.map(|soname| soname.to_str().unwrap_or_default());
    let library_path = env::trusted("LD_LIBRARY_PATH").unwrap_or_default();
    let rocm = env::trusted("ROCM_PATH").map(|root| Path::new(&root).join("lib"));
    let listed = std::env::split_paths(&library_path).filter(|folder| folder.is_absolute());
    // With an empty folder, the dynamic linker does the search.
    let folders = listed.chain(rocm.clone()).chain([PathBuf::new(), DEFAULT_FOLDER.into()]);

    let loaded = sonames.into_iter().zip(names).filter(|(soname, _)| library::is_loaded(soname));
    let files = folders.flat_map(|folder| names.map(|name| folder.join(name).display().to_string()));
    let folder = rocm.unwrap_or_else(|| DEFAULT_FOLDER.into());
    let mut reason = format!("{new} or {old} is not on the library path or in {}/", folder.display());
    for file in loaded.map(|(_, name)| name.to_owned()).chain(files) {
        // SAFETY: it is a name of a part of ROCm.
        match unsafe { Library::open(&[&file]) } {
            Ok(library) => return Ok(library),
            Err(why)
                if why.starts_with(&file)
                    && (why.contains("No such file") || why.contains("file: not found")) => {}
            // It is there but does not load, which says more.
            Err(why) => reason = why,
        }
    }
    Err(reason)
}
