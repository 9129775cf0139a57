//! Environment variables, read the way people write them.

use std::ffi::OsString;

/// The variable's text without the spaces around it. Empty means unset.
pub fn text(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether the variable is set to anything but `0`, `false`, `no` or `off`.
pub fn flag(name: &str) -> bool {
    text(name).is_some_and(|value| !["0", "false", "no", "off"].contains(&value.to_lowercase().as_str()))
}

/// A variable that names code to load or a file to write. A set-uid process ignores it.
pub fn trusted(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty() && !is_privileged())
}

/// Whether the process has more rights than whoever set its environment.
pub fn is_privileged() -> bool {
    // SAFETY: `getauxval` only reads the process's auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}
