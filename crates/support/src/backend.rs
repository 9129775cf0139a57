//! The names of the five backends.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use ferrule_abi::*;

use crate::text::quoted;

/// A backend. The order is the default order of devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BackendName {
    LevelZero,
    Cuda,
    Hip,
    OpenCl,
    NativeCpu,
}

impl BackendName {
    pub const ALL: [Self; 5] = [Self::LevelZero, Self::Cuda, Self::Hip, Self::OpenCl, Self::NativeCpu];

    /// The name in selectors, file names and listings.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::LevelZero => "level_zero",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::OpenCl => "opencl",
            Self::NativeCpu => "native_cpu",
        }
    }

    /// The name of the adapter's file. Intel's adapters have the same names as Ferrule's.
    pub fn adapter_file(self) -> String {
        format!("libur_adapter_{self}.so.0")
    }

    /// Whether the name of `file` is that of an adapter for this backend, in any version.
    pub fn is_adapter_file(self, file: &Path) -> bool {
        let stem = format!("libur_adapter_{self}");
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(stem.as_bytes()))
    }

    pub const fn to_abi(self) -> ur_backend_t {
        match self {
            Self::LevelZero => UR_BACKEND_LEVEL_ZERO,
            Self::Cuda => UR_BACKEND_CUDA,
            Self::Hip => UR_BACKEND_HIP,
            Self::OpenCl => UR_BACKEND_OPENCL,
            Self::NativeCpu => UR_BACKEND_NATIVE_CPU,
        }
    }

    pub fn from_abi(backend: Raw<ur_backend_t>) -> Option<Self> {
        Self::ALL.into_iter().find(|name| backend == name.to_abi())
    }
}

/// Text that names no backend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownBackend(String);

impl FromStr for BackendName {
    type Err = UnknownBackend;

    /// Takes today's names and those of the old plug-in interface, in any case and with spaces around.
    fn from_str(text: &str) -> Result<Self, UnknownBackend> {
        match text.trim().to_ascii_lowercase().as_str() {
            "level_zero" | "pi_level_zero" | "pi_level0" => Ok(Self::LevelZero),
            "cuda" | "pi_cuda" => Ok(Self::Cuda),
            "hip" | "pi_hip" => Ok(Self::Hip),
            "opencl" | "pi_opencl" => Ok(Self::OpenCl),
            "native_cpu" => Ok(Self::NativeCpu),
            _ => Err(UnknownBackend(quoted(text.trim()))),
        }
    }
}

impl fmt::Display for UnknownBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = BackendName::ALL.map(BackendName::as_str).join(", ");
        write!(f, "{} is not a backend; the backends are {names}", self.0)
    }
}

impl std::error::Error for UnknownBackend {}

impl fmt::Display for BackendName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::BackendName::{self, Cuda, Hip, LevelZero, OpenCl};

    #[test]
    fn names_are_taken_as_people_type_them() {
        for name in BackendName::ALL {
            assert_eq!(format!(" {}\r\n", name.as_str().to_uppercase()).parse(), Ok(name));
        }
        let old = ["PI_CUDA", "pi_hip", "PI_OpenCL", "PI_LEVEL0", "PI_LEVEL_ZERO"];
        assert_eq!(old.map(str::parse), [Cuda, Hip, OpenCl, LevelZero, LevelZero].map(Ok));
    }

    #[test]
    fn an_unknown_name_is_repeated_beside_the_valid_ones() {
        assert_eq!(
            "Metal".parse::<BackendName>().unwrap_err().to_string(),
            r#""Metal" is not a backend; the backends are level_zero, cuda, hip, opencl, native_cpu"#
        );
    }
}
