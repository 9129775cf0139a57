//! The names of the five backends.

use std::fmt;

use ferrule_abi::*;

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

    pub const fn to_abi(self) -> ur_backend_t {
        match self {
            Self::LevelZero => UR_BACKEND_LEVEL_ZERO,
            Self::Cuda => UR_BACKEND_CUDA,
            Self::Hip => UR_BACKEND_HIP,
            Self::OpenCl => UR_BACKEND_OPENCL,
            Self::NativeCpu => UR_BACKEND_NATIVE_CPU,
        }
    }
}

impl fmt::Display for BackendName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
