//! The primitives under streams and lazy events. Tests swap them for a model checker's.

#[cfg(test)]
pub use checked_sync::{AtomicBool, AtomicU64, Mutex};
#[cfg(not(test))]
pub use {
    ferrule_kit::support::sync::Mutex,
    std::sync::atomic::{AtomicBool, AtomicU64},
};
