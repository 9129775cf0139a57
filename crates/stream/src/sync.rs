//! The primitives under streams and lazy events. Tests swap them for a model checker's.

#[cfg(test)]
pub use checked_sync::{AtomicBool, AtomicU64, Mutex, MutexGuard as StreamMutexGuard, thread};
#[cfg(not(test))]
pub use {
    ferrule_kit::support::sync::Mutex,
    std::sync::atomic::{AtomicBool, AtomicU64},
    std::thread,
};

#[cfg(not(test))]
pub type StreamMutexGuard<'a, T> =
    ferrule_kit::support::sync::MutexGuard<'a, T, ferrule_kit::support::sync::rank::Stream>;
