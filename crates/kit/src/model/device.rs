//! Platforms, devices and the tree of their sub-devices.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};

use ferrule_abi::*;
use ferrule_support::sync::{Mutex, rank};

use super::budget::Budget;
use super::handle::Handle;
use crate::backend::{Backend, Description, Device as _, Features, Info, Object as _, Partition};
use crate::{Error, Result, bail, ensure, error};

/// Devices never go away: libsycl releases roots more often than it retains them, and sub-devices less.
pub type DeviceRef<B> = &'static Handle<Device<B>>;

pub struct Platform<B: Backend> {
    pub name: String,
    pub vendor: String,
    pub version: String,
    pub extensions: String,
    pub native: Option<usize>,
    pub hidden_from_sycl: Option<String>,
    pub(super) devices: OnceLock<Vec<DeviceRef<B>>>,
    pub(super) shown: OnceLock<Vec<DeviceRef<B>>>,
}

impl<B: Backend> Platform<B> {
    pub fn devices(&self) -> &[DeviceRef<B>] {
        self.devices.get().map_or(&[], Vec::as_slice)
    }
}

pub struct Device<B: Backend> {
    pub raw: B::Device,
    pub platform: &'static Handle<Platform<B>>,
    pub parent: Option<DeviceRef<B>>,
    pub made_by: Option<Partition>,
    pub components: Vec<DeviceRef<B>>,
    pub composite: OnceLock<DeviceRef<B>>,
    /// Counted for sub-devices only, and only to be reported.
    pub references: AtomicU32,
    cache_budget: OnceLock<Arc<Budget>>,
    children: Mutex<Vec<Split<B>>, rank::SubDevices>,
}

/// A request and the sub-devices that it always gives. `None` marks one that the caller made natively.
type Split<B> = (Option<Partition>, Vec<DeviceRef<B>>);

impl<B: Backend> Device<B> {
    pub fn root(
        raw: B::Device,
        platform: &'static Handle<Platform<B>>,
        components: Vec<DeviceRef<B>>,
    ) -> DeviceRef<B> {
        Handle::immortal(Self { components, references: AtomicU32::new(1), ..Self::bare(raw, platform) })
    }

    fn bare(raw: B::Device, platform: &'static Handle<Platform<B>>) -> Self {
        Self {
            raw,
            platform,
            parent: None,
            made_by: None,
            components: Vec::new(),
            composite: OnceLock::new(),
            references: AtomicU32::new(0),
            cache_budget: OnceLock::new(),
            children: Mutex::default(),
        }
    }

    /// Why the device cannot run SPIR-V, if it cannot.
    pub fn check_spirv(&self) -> Result {
        if self.description().features.contains(Features::SPIRV) {
            return Ok(());
        }
        let Description { name, targets, .. } = self.description();
        Err(match self.raw.spirv_obstacle() {
            Some(why) => {
                error!(UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE, "{name} needs a compiler for SPIR-V: {why}")
            }
            None => error!(
                UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
                "{name} cannot run SPIR-V: build the program for one of the targets {targets:?}"
            ),
        })
    }

    #[inline]
    pub fn description(&self) -> &Description {
        self.raw.description()
    }

    #[inline]
    pub fn has(&self, feature: Features) -> bool {
        self.description().features.contains(feature)
    }

    pub fn require(&self, feature: Features, what: &str) -> Result {
        if self.has(feature) { Ok(()) } else { Err(Error::unsupported(what)) }
    }
}

impl<B: Backend> Handle<Device<B>> {
    /// This device, its parent, and so on.
    pub fn lineage(&'static self) -> impl Iterator<Item = DeviceRef<B>> {
        std::iter::successors(Some(self), |device| device.parent)
    }

    /// Whether the two are parts of one root device, and so have one memory and run the same modules.
    pub fn same_root(&'static self, other: DeviceRef<B>) -> bool {
        self.lineage().last() == other.lineage().last()
    }

    /// How much of its root's memory the contexts may cache together.
    pub fn cache_budget(&'static self) -> &'static Arc<Budget> {
        let root = self.lineage().last().unwrap_or(self);
        let memory =
            || root.bytes(UR_DEVICE_INFO_GLOBAL_MEM_SIZE).unwrap_or(root.description().max_allocation);
        root.cache_budget.get_or_init(|| Arc::new(Budget::part_of(memory())))
    }

    pub fn free_memory(&self) -> Option<usize> {
        self.bytes(UR_DEVICE_INFO_GLOBAL_MEM_FREE)
    }

    fn bytes(&self, query: ur_device_info_t) -> Option<usize> {
        let Ok(Some(Info::Number(bytes))) = self.raw.info(query) else { return None };
        Some(bytes as usize)
    }

    pub fn partition(&'static self, how: Partition) -> Result<Vec<DeviceRef<B>>> {
        self.check_partition(&how)?;
        let mut children = self.children.lock();
        if let Some((_, known)) = children.iter().find(|(request, _)| request.as_ref() == Some(&how)) {
            return Ok(known.clone());
        }
        let parts = self.raw.partition(&how)?.into_iter().enumerate().map(|(index, raw)| {
            // A sub-device reports its own count, not the whole list.
            let asked = match &how {
                Partition::ByCounts(counts) => {
                    Partition::ByCounts(counts.iter().skip(index).take(1).copied().collect())
                }
                other => other.clone(),
            };
            self.child(raw, Some(asked))
        });
        let parts: Vec<_> = parts.collect();
        children.push((Some(how), parts.clone()));
        Ok(parts)
    }

    fn child(&'static self, raw: B::Device, asked: Option<Partition>) -> DeviceRef<B> {
        let made_by = raw.description().partitioning.made_by.clone().or(asked);
        Handle::immortal(Device { parent: Some(self), made_by, ..Device::bare(raw, self.platform) })
    }

    fn check_partition(&self, how: &Partition) -> Result {
        let Description { name, compute_units, partitioning, .. } = self.description();
        let (kind, counts) = match how {
            Partition::Equally(units) => (UR_DEVICE_PARTITION_EQUALLY, std::slice::from_ref(units)),
            Partition::ByCounts(counts) => (UR_DEVICE_PARTITION_BY_COUNTS, counts.as_slice()),
            Partition::ByAffinityDomain(_) => (UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, [].as_slice()),
            Partition::ByComputeSlice => (UR_DEVICE_PARTITION_BY_CSLICE, [].as_slice()),
        };
        ensure!(
            partitioning.kinds.contains(&kind),
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "{name} cannot be split by {kind:?}"
        );
        if let &Partition::ByAffinityDomain(domain) = how {
            let listed = partitioning.affinity_domains & domain as u32 != 0;
            ensure!(listed, UR_RESULT_ERROR_INVALID_VALUE, "{name} cannot be split by {domain:?}");
        }
        let total: u64 = counts.iter().copied().map(u64::from).sum();
        ensure!(
            !counts.contains(&0) && total <= u64::from(*compute_units),
            UR_RESULT_ERROR_INVALID_DEVICE_PARTITION_COUNT,
            "each sub-device needs at least one of the {compute_units} compute units of {name}; {total} were asked for"
        );
        Ok(())
    }

    /// The device with this native handle: this one, its composite, or a known descendant.
    pub fn find_native(&'static self, native: usize) -> Option<DeviceRef<B>> {
        let is_it = |device: &DeviceRef<B>| device.raw.native().is_ok_and(|own| own == native);
        let own = std::iter::once(self).chain(self.composite.get().copied()).find(is_it);
        own.or_else(|| {
            let parts: Vec<_> = self.children.lock().iter().flat_map(|(_, parts)| parts).copied().collect();
            parts.into_iter().find_map(|part| part.find_native(native))
        })
    }

    pub fn adopt(&'static self, native: usize) -> Result<Option<DeviceRef<B>>> {
        // SAFETY: the C API requires a valid native handle.
        let adopted = unsafe { self.raw.adopt(native) }?.map(|raw| self.child(raw, None));
        self.children.lock().extend(adopted.map(|device| (None, vec![device])));
        Ok(adopted)
    }
}

/// The device of these platforms that has this native handle.
pub fn find_by_native<B: Backend>(platforms: &[&Handle<Platform<B>>], native: usize) -> Result<DeviceRef<B>> {
    let roots = || platforms.iter().flat_map(|platform| platform.devices().iter().copied());
    if let Some(known) = roots().find_map(|root| root.find_native(native)) {
        return Ok(known);
    }
    for root in roots() {
        if let Some(adopted) = root.adopt(native)? {
            return Ok(adopted);
        }
    }
    bail!(UR_RESULT_ERROR_INVALID_VALUE, "{native:#x} is not the native handle of a device")
}

/// A driver object for each root device, made on first use.
pub struct PerDevice<B: Backend, T>(Mutex<Vec<OnDevice<B, T>>, rank::PerDevice>);

type OnDevice<B, T> = (DeviceRef<B>, Arc<T>);

impl<B: Backend, T> Default for PerDevice<B, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<B: Backend, T> PerDevice<B, T> {
    pub fn get_or_make(&self, device: DeviceRef<B>, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut made = self.0.lock();
        if let Some((_, known)) = made.iter().find(|(owner, _)| owner.same_root(device)) {
            return Ok(known.clone());
        }
        let new = Arc::new(make()?);
        made.push((device, new.clone()));
        Ok(new)
    }
}
