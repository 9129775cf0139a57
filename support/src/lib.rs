//! What the loader, the layers, the adapters and the tools all need from the host process.

pub mod backend;
pub mod env;
pub mod library;
pub mod log;

pub use backend::BackendName;
