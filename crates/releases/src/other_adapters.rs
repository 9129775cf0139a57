//! The adapters that Intel's loader finds when Ferrule is not there: Intel's, Codeplay's or a user's own.

use std::env;
use std::path::{Path, PathBuf};

use ferrule_support::BackendName;
use ferrule_support::adapter_search::{self, SEARCH_PATH};

use crate::elf::Elf;

/// The files for `backend` that the loader in `loader_directory` would try, best first.
pub fn find(backend: BackendName, loader_directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let file_in = move |directory: PathBuf| {
        let file = directory.join(backend.adapter_file());
        (file.is_absolute() && file.is_file() && !has_ferrule_symbols(&file)).then_some(file)
    };
    // The dynamic linker stops at the first file of that name, even if it cannot load it. Intel's loader
    // has an RPATH, which puts its own directory before the library path.
    let library_path = ferrule_support::env::trusted("LD_LIBRARY_PATH").unwrap_or_default();
    let by_name =
        [loader_directory.to_owned()].into_iter().chain(env::split_paths(&library_path)).find_map(file_in);
    adapter_search::paths(SEARCH_PATH).into_iter().filter_map(file_in).chain(by_name)
}

/// Whether the file is one of Ferrule's libraries, or a program that calls Ferrule's own functions.
pub fn has_ferrule_symbols(file: &Path) -> bool {
    let is_ours = |name: &[u8]| {
        name.strip_prefix(b"ferrule").and_then(<[u8]>::first).is_some_and(u8::is_ascii_uppercase)
    };
    Elf::open(file).is_ok_and(|elf| {
        elf.section(".dynstr").is_ok_and(|names| names.split(|&byte| byte == 0).any(is_ours))
    })
}
