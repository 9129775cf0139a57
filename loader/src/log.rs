//! The log that `UR_LOG_LOADER` configures.

use std::sync::LazyLock;

use ferrule_support::log::Log;

pub static LOG: LazyLock<Log> = LazyLock::new(|| Log::from_env("loader"));
