//! Why a module or a kernel cannot be translated.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The module is damaged, or past a limit.
    Invalid(String),
    /// Two modules disagree about a symbol.
    Link(String),
    NoKernel(String),
    Unresolved {
        kernel: String,
        symbol: String,
    },
    Unsupported {
        kernel: String,
        feature: String,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Invalid(why) => write!(f, "invalid SPIR-V: {why}"),
            Self::Link(why) => write!(f, "cannot link SPIR-V: {why}"),
            Self::NoKernel(name) => write!(f, "the SPIR-V has no kernel named {name:?}"),
            Self::Unresolved { kernel, symbol } => {
                write!(f, "kernel {kernel:?} needs {symbol:?}, which no linked module defines")
            }
            Self::Unsupported { kernel, feature } => {
                write!(f, "kernel {kernel:?} uses {feature}, which Ferrule cannot translate for this device")
            }
        }
    }
}

impl std::error::Error for Error {}

/// An error from code that does not know which kernel it is working for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Invalid(String),
    Unresolved(String),
    Unsupported(String),
}

impl Fault {
    pub fn in_kernel(self, kernel: &str) -> Error {
        let kernel = kernel.to_owned();
        match self {
            Self::Invalid(why) => Error::Invalid(why),
            Self::Unresolved(symbol) => Error::Unresolved { kernel, symbol },
            Self::Unsupported(feature) => Error::Unsupported { kernel, feature },
        }
    }

    /// For work that is done for the whole module, so that there is no kernel to refuse.
    pub fn in_module(self) -> Error {
        match self {
            Self::Invalid(why) => Error::Invalid(why),
            Self::Unresolved(symbol) => Error::Link(format!("no module defines {symbol:?}")),
            Self::Unsupported(feature) => Error::Invalid(format!("the whole module depends on {feature}")),
        }
    }
}

pub(crate) type Fallible<T = ()> = Result<T, Fault>;

macro_rules! invalid {
    ($($text:tt)*) => { $crate::error::Fault::Invalid(format!($($text)*)) };
}

macro_rules! unsupported {
    ($($text:tt)*) => { $crate::error::Fault::Unsupported(format!($($text)*)) };
}

pub(crate) use {invalid, unsupported};
