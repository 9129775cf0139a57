//! Builds, tests and packages Ferrule. The end-to-end tests use it as a library.

pub mod backend;
pub mod dist;
pub mod headers;
pub mod paths;
pub mod process;
pub mod program;
pub mod software;
