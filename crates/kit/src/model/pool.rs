//! The caller's own USM pools, and physical memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, MutexGuard};

use super::context::Context;
use super::device::DeviceRef;
use super::handle::{Handle, Ref};
use crate::backend::{Address, Backend};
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

pub struct Pool<B: Backend> {
    pub account: Arc<PoolAccount>,
    /// Weak, because a context owns its devices' default pools.
    pub context: Weak<Handle<Context<B>>>,
}

impl<B: Backend> Pool<B> {
    pub fn new(context: &Handle<Context<B>>, settings: PoolSettings) -> Ref<Self> {
        let usage = Mutex::new(Usage { release_threshold: settings.release_threshold, ..Usage::default() });
        let account = Arc::new(PoolAccount { settings, usage, handle: AtomicUsize::new(0) });
        let pool = Handle::new(Self { account, context: context.downgrade() });
        pool.account.handle.store(Address::of(pool.as_raw()).0, Relaxed);
        pool
    }

    pub fn account_in(&self, context: &Handle<Context<B>>) -> Result<&Arc<PoolAccount>> {
        ensure!(
            std::ptr::eq(self.context.as_ptr(), context),
            UR_RESULT_ERROR_INVALID_CONTEXT,
            "the pool is another context's"
        );
        Ok(&self.account)
    }
}

impl<B: Backend> Drop for Pool<B> {
    fn drop(&mut self) {
        self.account.handle.store(0, Relaxed);
        if let Some(context) = self.context.upgrade() {
            context.heap.trim(&context, &self.account, 0);
        }
    }
}

/// The pools for a device's stream-ordered allocations that name none.
pub struct DevicePools<B: Backend> {
    device: DeviceRef<B>,
    pub default: Ref<Pool<B>>,
    pub current: Ref<Pool<B>>,
}

impl<B: Backend> Handle<Context<B>> {
    pub fn with_device_pools<T>(
        &self,
        device: DeviceRef<B>,
        visit: impl FnOnce(&mut DevicePools<B>) -> T,
    ) -> Result<T> {
        self.check_device(device)?;
        let mut all = self.device_pools.lock();
        let index = all.iter().position(|pools| pools.device == device).unwrap_or_else(|| {
            let default = Pool::new(self, PoolSettings::default());
            all.push(DevicePools { device, current: default.clone(), default });
            all.len() - 1
        });
        Ok(visit(&mut all[index]))
    }
}

pub struct PhysicalMemory<B: Backend> {
    pub raw: B::PhysicalMemory,
    pub size: usize,
    pub flags: ur_physical_mem_flags_t,
    pub device: DeviceRef<B>,
    pub context: Ref<Context<B>>,
}
