//! The primitives under lanes and marks. Tests swap them for a model checker's.

#[cfg(test)]
pub use checked_sync::{AtomicBool, AtomicU64, Mutex};
#[cfg(not(test))]
pub use {
    parking_lot::Mutex,
    std::sync::atomic::{AtomicBool, AtomicU64},
};
