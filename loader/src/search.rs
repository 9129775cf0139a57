//! Which files may be adapters.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ferrule_support::adapter_search::{FORCE_LOAD, SEARCH_PATH, paths};
use ferrule_support::log::Level;
use ferrule_support::{BackendName, library};

use crate::log::LOG;

/// The files that may hold one adapter, best first.
pub struct Candidate {
    /// The `<name>` of `libur_adapter_<name>.so.0`, or the whole name of any other file.
    pub name: String,
    pub files: Vec<PathBuf>,
}

impl Candidate {
    /// The backend that the file's name promises.
    pub fn backend(&self) -> Option<BackendName> {
        BackendName::ALL.into_iter().find(|backend| backend.as_str() == self.name)
    }
}

/// The files that `UR_ADAPTERS_FORCE_LOAD` lists.
pub fn forced() -> Vec<Candidate> {
    let candidate = |file: PathBuf| {
        let name = file.file_name().unwrap_or(file.as_os_str()).to_string_lossy();
        let short = name.strip_prefix("libur_adapter_").and_then(|rest| rest.split('.').next());
        Candidate { name: short.unwrap_or(&name).to_owned(), files: vec![file] }
    };
    paths(FORCE_LOAD).into_iter().map(candidate).collect()
}

/// The directories of `UR_ADAPTERS_SEARCH_PATH`, then the loader's own.
pub fn directories(tell: &dyn Fn(String)) -> Vec<PathBuf> {
    let mut directories = paths(SEARCH_PATH);
    directories.retain(|directory| {
        let problem = if directory.is_relative() {
            "it is not a full path, and no adapter is loaded from the current directory"
        } else if !directory.is_dir() {
            "there is no such directory (entries are joined by commas; quote one that has a comma)"
        } else {
            return true;
        };
        tell(format!("{SEARCH_PATH}: {directory:?} is ignored: {problem}"));
        false
    });
    directories.extend(library::own_directory());
    directories
}

/// Every `libur_adapter_<name>.so.0` in `directories`.
pub fn installed(directories: &[PathBuf]) -> Vec<Candidate> {
    let mut files = BTreeMap::<String, Vec<PathBuf>>::new();
    for directory in directories {
        LOG.write(Level::Debug, format_args!("looking for adapters in {}", directory.display()));
        for file in directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            if let Some(name) = adapter_name(&file) {
                files.entry(name.to_owned()).or_default().push(file);
            }
        }
    }
    files.into_iter().map(|(name, files)| Candidate { name, files }).collect()
}

fn adapter_name(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_prefix("libur_adapter_")?.strip_suffix(".so.0")
}
