//! The variables that tell a loader, Ferrule's or Intel's, where adapters are.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{choice, env};

/// The variable that lists the only adapters to load.
pub const FORCE_LOAD: &str = "UR_ADAPTERS_FORCE_LOAD";
/// The variable that lists directories to search before the loader's own.
pub const SEARCH_PATH: &str = "UR_ADAPTERS_SEARCH_PATH";

/// The directory in an install's `lib` that has a directory for each backend, with a link to its adapter.
///
/// Intel's loader takes every adapter that it finds on its search path, so these directories let
/// `ferrule run` offer one adapter without the others.
pub const OFFERS: &str = "ferrule-adapters";

/// The paths in a variable, which are joined by commas and may be in quotes.
pub fn paths(variable: &str) -> Vec<PathBuf> {
    let list = env::trusted(variable).unwrap_or_default();
    env::split(list.as_bytes(), b',').map(|path| OsStr::from_bytes(env::unquoted(path)).into()).collect()
}

/// Whether `path` is a backend's directory in [`OFFERS`], or the adapter in one.
pub fn is_offer(path: &Path) -> bool {
    path.ancestors().skip(1).take(2).any(|directory| directory.ends_with(OFFERS))
}

/// Whether a variable is set that only Ferrule's adapters obey, which is a request for them.
pub fn environment_asks_for_ferrule() -> bool {
    [choice::FORCE, choice::PREFER, "FERRULE_TRACE"].into_iter().any(|name| env::text(name).is_some())
        || ["FERRULE_VALIDATE", "FERRULE_SUMMARY"].into_iter().any(env::flag)
}
