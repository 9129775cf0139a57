//! An install of Intel's SYCL runtime: its release, its adapters and its settings.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use ferrule_releases::{Release, Version, other_adapters};
use ferrule_support::BackendName;
use serde::{Serialize, Serializer};

use crate::layout;

pub const ALLOWLIST: &str = "SYCL_DEVICE_ALLOWLIST";
/// The variable that names the file which libsycl reads in place of its `sycl.conf`.
pub const CONFIG_FILE: &str = "SYCL_CONFIG_FILE_NAME";

/// From this release on, libsycl holds the OpenCL adapter and ignores a file of that name.
const OPENCL_BUILT_IN: Version = Version { year: 2026, update: 2 };

#[derive(Serialize)]
pub struct OneApi {
    /// Such as `2025.3`, if the library says.
    #[serde(serialize_with = "version_as_text")]
    release: Option<Version>,
    pub supported: bool,
    #[serde(serialize_with = "path_as_text")]
    libsycl: PathBuf,
}

impl OneApi {
    /// The install that a SYCL program with no RPATH would get in this environment.
    pub fn find() -> Option<Self> {
        let mut directories = directories().into_iter().filter(|directory| directory.is_absolute());
        directories.find_map(|directory| newest_libsycl(&directory)).map(Self::of)
    }

    pub fn of(libsycl: PathBuf) -> Self {
        let release = Version::of_file(&libsycl).ok();
        Self { release, supported: release.and_then(Release::of).is_some(), libsycl }
    }

    /// The file that serves `backend` when Ferrule is not there.
    pub fn adapter(&self, backend: BackendName) -> Option<PathBuf> {
        if backend == BackendName::OpenCl && self.release >= Some(OPENCL_BUILT_IN) {
            return Some(self.libsycl.clone());
        }
        other_adapters::find(backend, self.libsycl.canonicalize().ok()?.parent()?).next()
    }

    /// The names of the variables that the `sycl.conf` beside libsycl presets.
    pub fn presets(&self) -> Vec<String> {
        let settings = fs::read_to_string(self.libsycl.with_file_name("sycl.conf")).unwrap_or_default();
        let lines = settings.lines().filter(|line| !line.trim_start().starts_with('#'));
        lines.filter_map(|line| Some(line.split_once('=')?.0.to_owned())).collect()
    }

    /// Whether libsycl would apply the device allowlist of its `sycl.conf`.
    pub fn presets_allowlist(&self) -> bool {
        !user_chose_allowlist() && self.presets().iter().any(|name| name == ALLOWLIST)
    }
}

/// Whether every one of Intel's packages comes with an adapter for `backend`.
pub fn always_serves(backend: BackendName) -> bool {
    matches!(backend, BackendName::LevelZero | BackendName::OpenCl)
}

/// Whether the environment has an allowlist, or names a file of settings that may have one.
pub fn user_chose_allowlist() -> bool {
    [ALLOWLIST, CONFIG_FILE].into_iter().any(|name| env::var_os(name).is_some())
}

fn version_as_text<S: Serializer>(version: &Option<Version>, serializer: S) -> Result<S::Ok, S::Error> {
    version.map(|version| version.to_string()).serialize(serializer)
}

fn path_as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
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
        let release = self.release.map_or("of an unknown release".into(), |version| version.to_string());
        write!(f, "oneAPI {release} at {}: ", self.libsycl.display())?;
        if self.supported {
            f.write_str("supported")
        } else {
            write!(f, "not supported; Ferrule supports {}", ferrule_releases::supported())
        }
    }
}
