//! The primitives under the kit's own synchronisation. Tests swap them for a model checker's.

#[cfg(test)]
pub use checked_sync::{AtomicBool, AtomicU64, Mutex, ReentrantMutex, thread};
#[cfg(not(test))]
pub use {
    ferrule_support::sync::{Mutex, ReentrantMutex},
    std::sync::atomic::{AtomicBool, AtomicU64},
    std::thread,
};
