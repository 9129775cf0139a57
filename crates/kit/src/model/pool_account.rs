//! The settings and the statistics of a USM pool that the caller has made.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, MutexGuard};

use crate::backend::Address;
use crate::{Result, ensure};

#[derive(Clone, Copy, Debug, Default)]
pub struct PoolSettings {
    /// New memory from the driver is set to zero.
    pub zeroed: bool,
    /// Larger allocations are not cached.
    pub max_poolable: Option<usize>,
    pub min_slab: usize,
    pub max_size: Option<usize>,
    /// Up to this many bytes stay cached, whatever the context's limit.
    pub release_threshold: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub used: usize,
    pub used_high: usize,
    pub reserved: usize,
    pub reserved_high: usize,
    pub release_threshold: usize,
}

/// A pool's share of its context's heap. It lives on while allocations do.
pub struct PoolAccount {
    pub settings: PoolSettings,
    usage: Mutex<Usage>,
    /// The pool's C handle, or zero once that is released.
    handle: AtomicUsize,
}

impl PoolAccount {
    pub fn new(settings: PoolSettings) -> Self {
        let usage = Usage { release_threshold: settings.release_threshold, ..Usage::default() };
        Self { settings, usage: Mutex::new(usage), handle: AtomicUsize::new(0) }
    }

    /// A null handle closes the pool.
    pub fn set_handle(&self, handle: ur_usm_pool_handle_t) {
        self.handle.store(Address::of(handle).0, Relaxed);
    }

    pub fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock()
    }

    pub fn handle(&self) -> ur_usm_pool_handle_t {
        Address(self.handle.load(Relaxed)).as_ptr()
    }

    pub fn is_closed(&self) -> bool {
        self.handle().is_null()
    }

    pub fn is_under_threshold(&self) -> bool {
        let usage = self.usage();
        usage.reserved <= usage.release_threshold
    }

    pub fn charge(&self, bytes: usize) -> Result {
        let mut usage = self.usage();
        let (used, max) = (usage.used, self.settings.max_size.unwrap_or(usize::MAX));
        ensure!(
            bytes <= max - used,
            UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "the pool has {used} of its {max} bytes in use, so no room for {bytes} more"
        );
        usage.used += bytes;
        usage.used_high = usage.used_high.max(usage.used);
        Ok(())
    }

    pub fn refund(&self, bytes: usize) {
        self.usage().used -= bytes;
    }

    pub fn reserve(&self, bytes: usize) {
        let mut usage = self.usage();
        usage.reserved += bytes;
        usage.reserved_high = usage.reserved_high.max(usage.reserved);
    }

    pub fn unreserve(&self, bytes: usize) {
        self.usage().reserved -= bytes;
    }
}
