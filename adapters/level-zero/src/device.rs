//! Cards, their tiles, and the tiles' compute slices.

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, Description, Features, Fill, Info, Object, Partition, Partitioning, Peer, Platform,
};
use ferrule_kit::support::env;
use ferrule_kit::{Result, ensure};
use level_zero_sys::*;

use crate::clock::Clock;
use crate::driver::{Driver, call, get, get_all, text};
use crate::{LevelZero, pitched};

/// One engine of a queue group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Engine {
    pub ordinal: u32,
    pub index: u32,
}

/// What the driver says of a card or a tile. Its slices share this.
pub struct Hardware {
    pub driver: &'static Driver,
    pub handle: ze_device_handle_t,
    pub general: ze_device_properties_t,
    pub ip_version: u32,
    /// Those that work, or 0 if the driver does not tell. `general` also counts the ones that are fused off.
    working_units: u32,
    pub compute: ze_device_compute_properties_t,
    pub module: ze_device_module_properties_t,
    pub memory_access: ze_device_memory_access_properties_t,
    pub images: ze_device_image_properties_t,
    pub pitched: pitched::Limits,
    groups: Vec<ze_command_queue_group_properties_t>,
    tiles: Vec<ze_device_handle_t>,
    pub clock: Clock,
}

pub struct Device {
    pub hardware: &'static Hardware,
    /// The listed device that this one is, or is part of. What is made for it serves all of its parts.
    pub root: &'static Hardware,
    /// Where a queue runs that names no index.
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
    platform.extensions = driver.extensions.join(" ");
    platform.native = Some(driver.handle.0);
    let mut cards: Vec<(ze_device_handle_t, Vec<usize>)> = Vec::new();
    // SAFETY: the array is `get_all`'s.
    for handle in get_all(|count, out| unsafe { call!(zeDeviceGet(driver.handle, count, out)) })? {
        let hardware = Hardware::query(driver, handle)?;
        if hardware.general.r#type != ZE_DEVICE_TYPE_GPU || hardware.compute_groups().next().is_none() {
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
        let hardware = Hardware::query(driver, card)?;
        platform.composites.push((Device::new(hardware, hardware, None), tiles));
    }
    Ok(platform)
}

/// The deprecated way to reach slices, from before they had a partition type of their own.
fn slices_by_affinity() -> bool {
    let names = [
        "UR_L0_EXPOSE_CSLICE_IN_AFFINITY_PARTITIONING",
        "SYCL_PI_LEVEL_ZERO_EXPOSE_CSLICE_IN_AFFINITY_PARTITIONING",
    ];
    names.into_iter().find(|name| env::text(name).is_some()).is_some_and(env::flag)
}

impl Hardware {
    /// Devices live for ever, and so does this.
    fn query(driver: &'static Driver, handle: ze_device_handle_t) -> Result<&'static Self> {
        let mut units = ze_eu_count_ext_t::default();
        let mut ip = ze_device_ip_version_ext_t { pNext: Next::to(&mut units), ..Default::default() };
        let mut general = ze_device_properties_t { pNext: Next::to(&mut ip), ..Default::default() };
        let mut pitch = ze_pitched_alloc_2dimage_linear_pitch_exp_info_t::default();
        let mut linear =
            ze_device_pitched_alloc_exp_properties_t { pNext: Next::to(&mut pitch), ..Default::default() };
        let mut images = ze_device_image_properties_t::default();
        if driver.has(ZE_BINDLESS_IMAGE_EXP_NAME) {
            images.pNext = Next::to(&mut linear);
        }
        // SAFETY: the handle is a device's, and each result is writable and has its `stype`.
        let hardware = unsafe {
            call!(zeDeviceGetProperties(handle, &mut general))?;
            call!(zeDeviceGetImageProperties(handle, &mut images))?;
            Self {
                driver,
                handle,
                general: ze_device_properties_t { pNext: Next::default(), ..general },
                ip_version: ip.ipVersion,
                working_units: units.numTotalEUs,
                compute: get(|out| call!(zeDeviceGetComputeProperties(handle, out)))?,
                module: get(|out| call!(zeDeviceGetModuleProperties(handle, out)))?,
                memory_access: get(|out| call!(zeDeviceGetMemoryAccessProperties(handle, out)))?,
                images: ze_device_image_properties_t { pNext: Next::default(), ..images },
                pitched: pitched::Limits {
                    width: linear.maxImageLinearWidth,
                    height: linear.maxImageLinearHeight,
                    pitch: pitch.maxSupportedPitch,
                    alignment: pitch.pitchAlign,
                },
                groups: get_all(|count, out| {
                    call!(zeDeviceGetCommandQueueGroupProperties(handle, count, out))
                })?,
                tiles: get_all(|count, out| call!(zeDeviceGetSubDevices(handle, count, out)))?,
                clock: Clock::new(handle, &general),
            }
        };
        Ok(Box::leak(Box::new(hardware)))
    }

    fn card(&self) -> Result<Option<ze_device_handle_t>> {
        // SAFETY: the result is writable.
        match get(|out| unsafe { call!(zeDeviceGetRootDevice?(self.handle, out)) }) {
            Ok(card) => Ok(Some(card).filter(|card| card.0 != 0)),
            Err(error) if !self.driver.since(7) || error.code() == UR_RESULT_ERROR_UNSUPPORTED_FEATURE => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn compute_groups(&self) -> impl Iterator<Item = (u32, &ze_command_queue_group_properties_t)> {
        (0..)
            .zip(&self.groups)
            .filter(|(_, group)| group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0)
    }

    /// The first engine that only copies. An integrated GPU's is slower than its compute engines.
    pub fn copy_engine(&self) -> Option<Engine> {
        let kinds = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        let copies = |group: &ze_command_queue_group_properties_t| {
            group.flags & kinds == ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY
        };
        let ordinal = self.groups.iter().position(copies)? as u32;
        (self.general.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED == 0).then_some(Engine { ordinal, index: 0 })
    }

    /// Only on a tile of Ponte Vecchio does each compute engine have execution units of its own.
    fn slices(&self) -> Vec<Engine> {
        let is_sliced = matches!(self.general.deviceId & 0xff0, 0xbd0 | 0xb60) && self.tiles.len() < 2;
        let groups = self.compute_groups().filter(|(_, group)| is_sliced && group.numQueues > 1);
        groups
            .flat_map(|(ordinal, group)| (0..group.numQueues).map(move |index| Engine { ordinal, index }))
            .collect()
    }

    pub fn is_cooperative(&self, ordinal: u32) -> bool {
        let flags = self.groups.get(ordinal as usize).map_or(0, |group| group.flags);
        flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS != 0
    }

    pub fn subslices(&self) -> u32 {
        self.execution_units() / self.general.numEUsPerSubslice.max(1)
    }

    pub fn execution_units(&self) -> u32 {
        match self.working_units {
            0 => self.general.numSlices * self.general.numSubslicesPerSlice * self.general.numEUsPerSubslice,
            working => working,
        }
    }

    /// How many compute engines share the execution units.
    pub fn compute_engines(&self) -> u32 {
        self.compute_groups().map(|(_, group)| group.numQueues).max().unwrap_or(1).max(1)
    }

    /// Whether `other` is this or one of its tiles.
    pub fn contains(&self, other: ze_device_handle_t) -> bool {
        other == self.handle || self.tiles.contains(&other)
    }

    pub fn reaches(&self, other: ze_device_handle_t) -> Result<bool> {
        // SAFETY: both handles are devices', and the result is writable.
        let ask = || get(|out| unsafe { call!(zeDeviceCanAccessPeer(self.handle, other, out)) });
        Ok(other == self.handle || ask()? != 0)
    }

    fn features(&self, engine: Engine) -> Features {
        let usable = |capabilities| capabilities & ZE_MEMORY_ACCESS_CAP_FLAG_RW != 0;
        let mut features = Features::SPIRV | Features::LINKER | Features::DEVICE_GLOBALS;
        features |= Features::VIRTUAL_MEMORY | Features::PEER_ACCESS;
        features |= Features::TIMESTAMP_RECORDING | Features::HOST_TASKS | Features::NATIVE_COMMANDS;
        features.set(Features::HOST_MEMORY, usable(self.memory_access.hostAllocCapabilities));
        features.set(Features::DEVICE_MEMORY, usable(self.memory_access.deviceAllocCapabilities));
        features.set(Features::SHARED_MEMORY, usable(self.memory_access.sharedSingleDeviceAllocCapabilities));
        features.set(Features::IMAGES, self.images.maxImageDims1D > 0);
        features.set(Features::BINDLESS_IMAGES, self.has_bindless_images());
        features.set(Features::COOPERATIVE_LAUNCH, self.is_cooperative(engine.ordinal));
        features
    }

    fn partitioning(&self) -> Partitioning {
        let (kinds, parts) = match (self.tiles.len(), self.slices().len()) {
            (tiles @ 2.., _) => (vec![UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN], tiles),
            (_, 0) => return Partitioning::default(),
            (_, slices) if slices_by_affinity() => {
                (vec![UR_DEVICE_PARTITION_BY_CSLICE, UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN], slices)
            }
            (_, slices) => (vec![UR_DEVICE_PARTITION_BY_CSLICE], slices),
        };
        let domains = UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA as u32
            | UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE as u32;
        let affinity_domains =
            if kinds.contains(&UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN) { domains } else { 0 };
        Partitioning { kinds, max_sub_devices: parts as u32, affinity_domains, made_by: None }
    }
}

impl Device {
    fn new(hardware: &'static Hardware, root: &'static Hardware, slice: Option<Engine>) -> Self {
        let ordinal = hardware.compute_groups().next().map_or(0, |(ordinal, _)| ordinal);
        let (engine, compute) = (slice.unwrap_or(Engine { ordinal, index: 0 }), &hardware.compute);
        let mut description = Description {
            name: text(&hardware.general.name),
            kind: UR_DEVICE_TYPE_GPU,
            features: hardware.features(engine),
            targets: vec![UR_DEVICE_BINARY_TARGET_SPIRV64_GEN, UR_DEVICE_BINARY_TARGET_SPIRV64],
            compute_units: hardware.execution_units(),
            max_group_size: compute.maxTotalGroupSize as usize,
            max_item_sizes: [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ]
                .map(|n| n as usize),
            max_groups: [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ]
                .map(|n| n as usize),
            local_memory: compute.maxSharedLocalMemory as usize,
            max_argument_bytes: hardware.module.maxArgumentsSize as usize,
            max_allocation: hardware.general.maxMemAllocSize as usize,
            base_alignment: backend::ALLOCATION_ALIGNMENT,
            queue_indices: hardware.groups[ordinal as usize].numQueues,
            partitioning: hardware.partitioning(),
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

    fn tile(&self, handle: ze_device_handle_t) -> Result<Self> {
        Ok(Self::new(Hardware::query(self.hardware.driver, handle)?, self.root, None))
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
        self.hardware.info(query)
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
            slices if slices.is_empty() => self.hardware.tiles.iter().map(|&tile| self.tile(tile)).collect(),
            slices => {
                Ok(slices.into_iter().map(|slice| Self::new(self.hardware, self.root, Some(slice))).collect())
            }
        }
    }

    fn adopt(&'static self, native: usize) -> Result<Option<Self>> {
        self.hardware.tiles.iter().find(|tile| tile.0 == native).map(|&tile| self.tile(tile)).transpose()
    }

    fn peer(&self, other: &Self) -> Result<Peer> {
        let (this, other) = (self.hardware, other.hardware.handle);
        let access = this.reaches(other)?;
        // SAFETY: both handles are devices', and the result is writable.
        let link = get(|out| unsafe { call!(zeDeviceGetP2PProperties(this.handle, other, out)) })?;
        Ok(Peer { access, atomics: access && link.flags & ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS != 0 })
    }

    /// The driver has no switch: a context's memory is resident for all of its devices that reach it.
    fn set_peer_access(&self, other: &Self, _enabled: bool) -> Result {
        let reaches = self.hardware.reaches(other.hardware.handle)?;
        ensure!(reaches, UR_RESULT_ERROR_INVALID_OPERATION, "the two devices have no link between them");
        Ok(())
    }
}
