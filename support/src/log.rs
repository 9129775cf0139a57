//! Logs that `UR_LOG_<NAME>` configures.

use std::fmt;

use ferrule_abi::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
    Quiet,
}

impl From<ur_logger_level_t> for Level {
    fn from(level: ur_logger_level_t) -> Self {
        match level {
            UR_LOGGER_LEVEL_DEBUG => Self::Debug,
            UR_LOGGER_LEVEL_INFO => Self::Info,
            UR_LOGGER_LEVEL_WARN => Self::Warning,
            UR_LOGGER_LEVEL_ERROR => Self::Error,
            _ => Self::Quiet,
        }
    }
}

/// One component's log.
pub struct Log {
    name: String,
    enabled: bool,
}

impl Log {
    /// The log that `UR_LOG_<NAME>` configures, `name` being in any case.
    pub fn from_env(name: &str) -> Self {
        let name = name.to_uppercase();
        Self { enabled: crate::env::text(&format!("UR_LOG_{name}")).is_some(), name }
    }

    pub fn write(&self, level: Level, message: impl fmt::Display) {
        if self.enabled {
            eprintln!("<{}>[{level:?}]: {message}", self.name);
        }
    }
}
