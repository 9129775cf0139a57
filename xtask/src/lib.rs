//! Builds, tests and packages Ferrule. The end-to-end tests use it as a library.

pub mod backend;
pub mod bench;
pub mod bindings;
pub mod conform;
pub mod costs;
pub mod demo;
pub mod dist;
pub mod dpnp;
pub mod features;
pub mod freeze;
pub mod headers;
pub mod intel_driver;
pub mod kernels;
pub mod package;
pub mod paths;
pub mod process;
pub mod program;
pub mod software;
pub mod test;
pub mod valgrind;
