//! How serious a message is.

use ferrule_abi::ur_logger_level_t;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
    Quiet,
}

impl Level {
    pub(super) const ALL: [Self; 5] = [Self::Debug, Self::Info, Self::Warning, Self::Error, Self::Quiet];

    pub(super) fn label(self) -> &'static str {
        ["DEBUG", "INFO", "WARNING", "ERROR", "QUIET"][self as usize]
    }
}

impl From<ur_logger_level_t> for Level {
    fn from(level: ur_logger_level_t) -> Self {
        Self::ALL.get(level as usize).copied().unwrap_or(Self::Quiet)
    }
}
