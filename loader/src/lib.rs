//! `libur_loader.so.0`: finds adapters, selects devices and dispatches.
//!
//! A call enters at [`exports`]. Most go on through [`dispatch`] to an adapter, and [`api`] serves the rest.

mod adapter;
mod api;
mod backends;
mod config;
mod device;
mod dispatch;
mod exports;
mod reply;
mod search;
mod selection;
mod session;
mod topology;

use std::sync::LazyLock;

use ferrule_abi::Status;
use ferrule_support::log::Log;

type Result<T = ()> = std::result::Result<T, Status>;

static LOG: LazyLock<Log> = LazyLock::new(|| Log::from_env("loader"));
