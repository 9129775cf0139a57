//! What the loader, the layers, the adapters and the tools all need from the host process.

pub mod backend;
pub mod choice;
pub mod env;
pub mod library;
pub mod log;
pub mod query;
mod search_path;
pub mod selector;

pub use backend::BackendName;
pub use choice::Choice;

/// The settings of this crate's fuzz targets: the same inputs on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The most entries in any list that a caller passes: events, devices, programs, metadata, updates.
pub const LIST_LENGTH: usize = 1 << 22;
