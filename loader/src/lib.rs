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
mod log;
mod native_command;
mod reply;
mod routing;
mod search;
mod selection;
mod session;
mod table;
mod topology;
