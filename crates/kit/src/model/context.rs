//! Contexts, and the USM pools that belong to them.

use std::sync::{Arc, Weak};

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, rank};

use super::attachments::Attachments;
use super::bindless::Bindless;
use super::callbacks::Callbacks;
use super::device::{DeviceRef, PerDevice, find_by_native};
use super::handle::{Handle, Ref};
use super::heap::Heap;
use super::pool_account::{PoolAccount, PoolSettings};
use super::shared_builds::SharedBuilds;
use super::timeline::{Retiring, Timeline, TrackedQueue};
use crate::backend::{Backend, Context as _, Features, HostTask, Object as _, QueueOptions};
use crate::{Error, Result, bail, ensure};

pub struct Context<B: Backend> {
    pub devices: Vec<DeviceRef<B>>,
    /// Whether all its devices are parts of one root, so that nothing ever has to migrate.
    pub has_one_memory: bool,
    pub timeline: Arc<Timeline<B>>,
    pub heap: Arc<Heap<B>>,
    pub attachments: Attachments<B>,
    pub device_pools: Mutex<Vec<DevicePools<B>>, rank::DevicePools>,
    pub callbacks: Arc<Callbacks>,
    pub bindless: Bindless<B>,
    pub deleters: Mutex<Vec<HostTask>>,
    pub builds: SharedBuilds<Retiring<B, B::Module>>,
    /// Queues for the kit's own blocking work.
    service: PerDevice<B, Arc<TrackedQueue<B>>>,
    pub raw: Arc<B::Context>,
}

impl<B: Backend> Context<B> {
    pub(super) fn new(
        devices: &[DeviceRef<B>],
        make: impl FnOnce(&[&'static B::Device]) -> Result<B::Context>,
    ) -> Result<Ref<Self>> {
        let mut distinct: Vec<DeviceRef<B>> = Vec::new();
        for device in devices {
            if !distinct.contains(device) {
                distinct.push(device);
            }
        }
        let Some(&first) = distinct.first() else {
            bail!(UR_RESULT_ERROR_INVALID_SIZE, "a context needs a device")
        };
        ensure!(
            distinct.iter().all(|device| device.platform == first.platform),
            UR_RESULT_ERROR_INVALID_DEVICE,
            "the devices of a context must be of one platform"
        );
        let (raw, timeline) = (Arc::new(make(&raw_devices(&distinct))?), Arc::<Timeline<B>>::default());
        Ok(Handle::new(Self {
            heap: Heap::new(raw.clone(), timeline.clone()),
            raw,
            has_one_memory: distinct.iter().all(|device| device.same_root(first)),
            devices: distinct,
            timeline,
            attachments: Attachments::default(),
            device_pools: Mutex::default(),
            callbacks: Arc::default(),
            bindless: Bindless::default(),
            deleters: Mutex::default(),
            builds: SharedBuilds::default(),
            service: PerDevice::default(),
        }))
    }

    /// Checks that `device` is one of the context's, or a part of one.
    pub fn check_device(&self, device: DeviceRef<B>) -> Result {
        let is_member = |device: DeviceRef<B>| self.devices.contains(&device);
        let is_inside = device.lineage().any(is_member)
            || device.composite.get().copied().is_some_and(is_member)
            || (!device.components.is_empty() && device.components.iter().copied().all(is_member));
        ensure!(
            is_inside,
            UR_RESULT_ERROR_INVALID_DEVICE,
            "{} is not a device of this context",
            device.description().name
        );
        Ok(())
    }

    /// The first of its devices that has `feature`.
    pub fn device_with(&self, feature: Features, what: &str) -> Result<DeviceRef<B>> {
        self.devices
            .iter()
            .copied()
            .find(|device| device.has(feature))
            .ok_or_else(|| Error::unsupported(what))
    }

    /// The device with this native handle, by preference one of the context's own.
    pub fn device_by_native(&self, native: usize) -> Result<DeviceRef<B>> {
        let own = self.devices.iter().find(|device| device.raw.native().is_ok_and(|own| own == native));
        own.map_or_else(|| find_by_native(&[self.devices[0].platform], native), |device| Ok(*device))
    }

    pub fn max_allocation(&self) -> usize {
        self.devices.iter().map(|device| device.description().max_allocation).max().unwrap_or(0)
    }

    /// The queue on `device` for the kit's own blocking work.
    pub fn service_queue(&self, device: DeviceRef<B>) -> Result<Arc<TrackedQueue<B>>> {
        let options = QueueOptions::default();
        let queue = self.service.get_or_make(device, || {
            Ok(self.timeline.open(self.raw.create_queue(&device.raw, options)?, device, options))
        })?;
        Ok(Arc::clone(&queue))
    }

    /// Releases, without blocking, what was waiting for work that is now over.
    pub fn collect_garbage(&self) {
        self.timeline.collect();
        self.heap.after_finish();
    }
}

impl<B: Backend> Drop for Context<B> {
    fn drop(&mut self) {
        for deleter in self.deleters.get_mut().drain(..) {
            deleter.call().unwrap_or_else(|thrown| thrown.report("a context's deleter"));
        }
        self.bindless = Bindless::default();
        self.timeline.close_all();
        while let Some(attachment) = self.attachments.take(|_| true) {
            // SAFETY: every queue has finished.
            _ = B::keeping_current(|| unsafe { attachment.detach(&self.raw) });
        }
        self.heap.free_everything();
    }
}

pub fn raw_devices<B: Backend>(devices: &[DeviceRef<B>]) -> Vec<&'static B::Device> {
    devices.iter().map(|&device| &device.raw).collect()
}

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
