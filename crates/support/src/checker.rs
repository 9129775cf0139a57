//! Whether a memory checker is watching this process.
//!
//! A checker knows only the allocations that reach the driver or `malloc`, and NVIDIA's also reports every
//! driver call that fails. So under one, Ferrule pools no memory and makes no call that it expects to fail.

use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use crate::library::{is_global, loaded_objects};

pub fn is_checked() -> bool {
    static IS_CHECKED: LazyLock<bool> =
        LazyLock::new(|| has_compute_sanitizer() || has_address_sanitizer() || has_memcheck());
    *IS_CHECKED
}

/// It passes its settings to the program in variables with this prefix.
fn has_compute_sanitizer() -> bool {
    std::env::vars_os().any(|(name, _)| name.as_bytes().starts_with(b"NV_SANITIZER_INJECTION_"))
}

/// AMD's checker for GPU code is this one too.
fn has_address_sanitizer() -> bool {
    is_global("__asan_init")
}

fn has_memcheck() -> bool {
    loaded_objects().iter().any(|file| file.to_string_lossy().contains("/vgpreload_memcheck"))
}
