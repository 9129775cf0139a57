//! The caller's own USM pools, and physical memory.

use std::sync::{Arc, Weak};

use ferrule_abi::*;

use super::context::Context;
use super::device::DeviceRef;
use super::handle::{Handle, Ref};
use super::pool_account::{PoolAccount, PoolSettings};
use crate::backend::Backend;
use crate::{Result, ensure};

pub struct Pool<B: Backend> {
    pub account: Arc<PoolAccount>,
    /// Weak, because a context owns its devices' default pools.
    pub context: Weak<Handle<Context<B>>>,
}

impl<B: Backend> Pool<B> {
    pub fn new(context: &Handle<Context<B>>, settings: PoolSettings) -> Ref<Self> {
        let account = Arc::new(PoolAccount::new(settings));
        let pool = Handle::new(Self { account, context: context.downgrade() });
        pool.account.set_handle(pool.as_raw());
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
        self.account.set_handle(std::ptr::null_mut());
        if let Some(context) = self.context.upgrade() {
            context.heap.trim(&self.account, 0);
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
