//! The oneAPI release that a SYCL program would get in this environment.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use ferrule_releases::{Release, Version};
use serde::Serialize;

use crate::layout;

#[derive(Serialize)]
pub struct OneApi {
    /// Such as `2025.3`, if the library says.
    release: Option<String>,
    supported: bool,
    libsycl: String,
    /// Whether libsycl would apply the device allowlist of the `sycl.conf` beside it.
    #[serde(skip)]
    pub presets_allowlist: bool,
}

impl OneApi {
    pub fn find() -> Option<Self> {
        let libsycl = directories()
            .into_iter()
            .filter(|directory| directory.is_absolute())
            .find_map(|directory| newest_libsycl(&directory))?;
        let version = Version::of_file(&libsycl).ok();
        let settings = fs::read_to_string(libsycl.with_file_name("sycl.conf")).unwrap_or_default();
        Some(Self {
            release: version.map(|version| version.to_string()),
            supported: version.and_then(Release::of).is_some(),
            libsycl: libsycl.to_string_lossy().into_owned(),
            presets_allowlist: env::var_os("SYCL_DEVICE_ALLOWLIST").is_none()
                && settings.lines().any(|line| line.starts_with("SYCL_DEVICE_ALLOWLIST=")),
        })
    }
}

/// The library path, the active environments, and any `lib` that Ferrule is installed under.
fn directories() -> Vec<PathBuf> {
    let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let prefixes = ["CMPLR_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    let own = layout::lib().unwrap_or_default();
    env::split_paths(&library_path)
        .chain(prefixes.map(|prefix| Path::new(&prefix).join("lib")))
        .chain(own.ancestors().filter(|directory| directory.ends_with("lib")).map(PathBuf::from))
        .collect()
}

pub fn newest_libsycl(directory: &Path) -> Option<PathBuf> {
    let major = |file: &Path| file.file_name()?.to_str()?.strip_prefix("libsycl.so.")?.parse::<u32>().ok();
    let files = directory.read_dir().ok()?.flatten().map(|entry| entry.path());
    files.filter(|file| major(file).is_some()).max_by_key(|file| major(file))
}

impl fmt::Display for OneApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "oneAPI {} at {}: ",
            self.release.as_deref().unwrap_or("of an unknown release"),
            self.libsycl
        )?;
        if self.supported {
            f.write_str("supported")
        } else {
            write!(f, "not supported; Ferrule supports {}", ferrule_releases::supported())
        }
    }
}
