//! The devices that callers see: cards, their tiles, and the tiles' compute slices.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, Description, Features, Fill, Info, Object, Partition, Partitioning, Peer, Platform,
};
use ferrule_kit::support::env;
use ferrule_kit::{Result, ensure};
use level_zero_sys::*;

use crate::driver::{Driver, call, get, get_all, text};
use crate::hardware::{Engine, Hardware};
use crate::{LevelZero, device_info};

pub struct Device {
    pub hardware: &'static Hardware,
    /// The root device, which may be this one. Modules and images made for it serve all of its parts.
    pub root: &'static Hardware,
    /// The engine of a queue that has no compute index.
    pub engine: Engine,
    description: Description,
}

pub fn discover() -> Result<Vec<Platform<LevelZero>>> {
    let drivers = &*Driver::start_all()?.leak();
    let usable = drivers.iter().filter(|driver| driver.since(3)).map(platform);
    let mut platforms = usable.collect::<Result<Vec<_>>>()?;
    platforms.retain(|platform| !platform.devices.is_empty());
    ensure!(
        !platforms.is_empty(),
        UR_RESULT_ERROR_DEVICE_NOT_FOUND,
        "no Level Zero driver of API 1.3 or later lists a GPU. Update the GPU driver, and check ZE_AFFINITY_MASK"
    );
    Ok(platforms)
}

fn platform(driver: &'static Driver) -> Result<Platform<LevelZero>> {
    let name = "Intel(R) oneAPI Unified Runtime over Level-Zero";
    let mut platform = Platform::new(name, "Intel(R) Corporation", &driver.api_version(), Vec::new());
    platform.extensions = device_info::COMMON_EXTENSIONS.into();
    platform.native = Some(driver.handle.0);
    let mut cards: Vec<(ze_device_handle_t, Vec<usize>)> = Vec::new();
    // SAFETY: `get_all` supplies the array.
    for handle in get_all(|count, out| unsafe { call!(zeDeviceGet(driver.handle, count, out)) })? {
        // SAFETY: the driver has just listed this device.
        let hardware = unsafe { Hardware::query(driver, handle) }?;
        if hardware.general.type_ != ZE_DEVICE_TYPE_GPU || hardware.compute_groups().next().is_none() {
            continue;
        }
        // Only under the COMBINED hierarchy does a listed device have a card above it.
        if let Some(card) = hardware.card()? {
            match cards.iter_mut().find(|(known, _)| *known == card) {
                Some((_, tiles)) => tiles.push(platform.devices.len()),
                None => cards.push((card, vec![platform.devices.len()])),
            }
        }
        platform.devices.push(Device::new(hardware, hardware, None));
    }
    for (card, tiles) in cards.into_iter().filter(|(_, tiles)| tiles.len() > 1) {
        // SAFETY: the driver named this device as the root of its tiles.
        let hardware = unsafe { Hardware::query(driver, card) }?;
        platform.composites.push((Device::new(hardware, hardware, None), tiles));
    }
    Ok(platform)
}

/// Whether a deprecated variable asks for compute slices to be offered by affinity domain too.
fn slices_by_affinity() -> bool {
    let names = [
        "UR_L0_EXPOSE_CSLICE_IN_AFFINITY_PARTITIONING",
        "SYCL_PI_LEVEL_ZERO_EXPOSE_CSLICE_IN_AFFINITY_PARTITIONING",
    ];
    names.into_iter().find(|name| env::text(name).is_some()).is_some_and(env::flag)
}

fn features(hardware: &Hardware, engine: Engine) -> Features {
    let usable = |capabilities| capabilities & ZE_MEMORY_ACCESS_CAP_FLAG_RW != 0;
    let mut features = Features::SPIRV | Features::LINKER | Features::DEVICE_GLOBALS;
    features |= Features::VIRTUAL_MEMORY | Features::PEER_ACCESS;
    features |= Features::TIMESTAMP_RECORDING | Features::HOST_TASKS | Features::NATIVE_COMMANDS;
    features.set(Features::HOST_MEMORY, usable(hardware.memory_access.hostAllocCapabilities));
    features.set(Features::DEVICE_MEMORY, usable(hardware.memory_access.deviceAllocCapabilities));
    features.set(Features::SHARED_MEMORY, usable(hardware.memory_access.sharedSingleDeviceAllocCapabilities));
    features.set(Features::HOST_UNIFIED_MEMORY, hardware.is_integrated());
    features.set(Features::IMAGES, hardware.images.maxImageDims1D > 0);
    features.set(Features::BINDLESS_IMAGES, hardware.has_bindless_images());
    features.set(Features::COOPERATIVE_LAUNCH, hardware.is_cooperative(engine.ordinal));
    features
}

fn partitioning(hardware: &Hardware) -> Partitioning {
    let (kinds, parts) = match (hardware.tiles.len(), hardware.slices().len()) {
        (tiles @ 2.., _) => (vec![UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN], tiles),
        (_, 0) => return Partitioning::default(),
        (_, slices) if slices_by_affinity() => {
            (vec![UR_DEVICE_PARTITION_BY_CSLICE, UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN], slices)
        }
        (_, slices) => (vec![UR_DEVICE_PARTITION_BY_CSLICE], slices),
    };
    let domains =
        UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA as u32 | UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE as u32;
    let affinity_domains = if kinds.contains(&UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN) { domains } else { 0 };
    Partitioning { kinds, max_sub_devices: parts as u32, affinity_domains, made_by: None }
}

impl Device {
    fn new(hardware: &'static Hardware, root: &'static Hardware, slice: Option<Engine>) -> Self {
        let ordinal = hardware.compute_groups().next().map_or(0, |(ordinal, _)| ordinal);
        let (engine, compute) = (slice.unwrap_or(Engine { ordinal, index: 0 }), &hardware.compute);
        let mut description = Description {
            name: text(&hardware.general.name),
            kind: UR_DEVICE_TYPE_GPU,
            features: features(hardware, engine),
            targets: vec![UR_DEVICE_BINARY_TARGET_SPIRV64_GEN, UR_DEVICE_BINARY_TARGET_SPIRV64],
            compute_units: hardware.execution_units(),
            max_group_size: compute.maxTotalGroupSize as usize,
            max_item_sizes: [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ]
                .map(|n| n as usize),
            max_groups: [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ]
                .map(|n| n as usize),
            local_memory: compute.maxSharedLocalMemory as usize,
            max_argument_bytes: hardware.module.maxArgumentsSize as usize,
            max_allocation: hardware.max_allocation as usize,
            // A buffer is USM, so a sub-buffer can start at any byte.
            base_alignment: 1,
            queue_indices: hardware.groups[ordinal as usize].numQueues,
            partitioning: partitioning(hardware),
        };
        if slice.is_some() {
            description.compute_units /= hardware.slices().len() as u32;
            description.queue_indices = 1;
            description.partitioning =
                Partitioning { made_by: Some(Partition::ByComputeSlice), ..Default::default() };
        } else if hardware.handle != root.handle {
            description.partitioning.made_by =
                Some(Partition::ByAffinityDomain(UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA));
        }
        Self { hardware, root, engine, description }
    }

    fn tile(&self, index: usize) -> Result<Self> {
        // SAFETY: the driver listed this device among the tiles.
        let tile = unsafe { Hardware::query(self.hardware.driver, self.hardware.tiles[index]) }?;
        Ok(Self::new(tile, self.root, None))
    }
}

impl Object for Device {
    fn native(&self) -> Result<usize> {
        Ok(self.hardware.handle.0)
    }
}

impl backend::Device<LevelZero> for Device {
    fn description(&self) -> &Description {
        &self.description
    }

    fn info(&self, query: ur_device_info_t) -> Result<Option<Info>> {
        if query == UR_DEVICE_INFO_NUM_COMPUTE_UNITS {
            // These are Xe cores, where `MAX_COMPUTE_UNITS` counts their execution units.
            return Ok(Some(
                (self.description.compute_units / self.hardware.general.numEUsPerSubslice.max(1)).into(),
            ));
        }
        device_info::answer(self.hardware, query)
    }

    fn clock(&self) -> Result<u64> {
        Ok(self.hardware.clock.nanoseconds(self.hardware.clock.now()?))
    }

    fn can_fill(&self, start: usize, fill: &Fill) -> bool {
        let (period, group) = (fill.pattern.len(), &self.hardware.groups[self.engine.ordinal as usize]);
        period.is_power_of_two()
            && period <= group.maxMemoryFillPatternSize
            && start.is_multiple_of(period)
            && (fill.height == 1 || fill.pitch == fill.width)
    }

    fn partition(&'static self, _how: &Partition) -> Result<Vec<Self>> {
        match self.hardware.slices() {
            slices if slices.is_empty() => {
                (0..self.hardware.tiles.len()).map(|index| self.tile(index)).collect()
            }
            slices => {
                Ok(slices.into_iter().map(|slice| Self::new(self.hardware, self.root, Some(slice))).collect())
            }
        }
    }

    unsafe fn adopt(&'static self, native: usize) -> Result<Option<Self>> {
        self.hardware.tiles.iter().position(|tile| tile.0 == native).map(|index| self.tile(index)).transpose()
    }

    fn peer(&self, other: &Self) -> Result<Peer> {
        let (this, other) = (self.hardware, other.hardware);
        let access = this.reaches(other)?;
        // SAFETY: both devices are live, and the result is writable.
        let link = get(|out| unsafe { call!(zeDeviceGetP2PProperties(this.handle, other.handle, out)) })?;
        Ok(Peer { access, atomics: access && link.flags & ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS != 0 })
    }

    /// The driver has no switch: a context's memory is resident for all of its devices that reach it.
    fn set_peer_access(&self, other: &Self, _enabled: bool) -> Result {
        let reaches = self.hardware.reaches(other.hardware)?;
        ensure!(reaches, UR_RESULT_ERROR_INVALID_OPERATION, "the two devices have no link between them");
        Ok(())
    }
}
