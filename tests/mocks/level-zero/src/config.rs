//! What hardware the driver pretends to have.

use std::sync::LazyLock;

use level_zero_sys::*;

use crate::LEDGER;
use crate::failure::{CallResult, require};

pub static CONFIG: LazyLock<Config> = LazyLock::new(Config::from_knobs);

pub const TICKS_PER_SECOND: u64 = 19_200_000;
pub const MAX_GROUP_SIZE: u32 = 1024;
pub const LOCAL_MEMORY: u32 = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hierarchy {
    Composite,
    Flat,
    Combined,
}

pub struct Config {
    pub version: u32,
    pub build: u32,
    pub cards: usize,
    /// On each card. With one, the card has no sub-devices.
    pub tiles: usize,
    /// The flags and the number of engines of each queue group of a tile.
    pub groups: Vec<(u32, u32)>,
    pub device_id: u32,
    pub is_integrated: bool,
    /// How many subslices of each tile the general properties count although they do not work.
    pub fused_subslices: u32,
    pub hierarchy: Hierarchy,
    /// Whether cards reach each other's memory.
    pub peers: bool,
    pub tile_memory: usize,
    pub timestamp_bits: u32,
    pub kernel_timestamp_bits: u32,
    /// How many work-groups a tile runs together.
    pub cooperative_groups: u32,
}

impl Config {
    fn from_knobs() -> Self {
        let knobs = LEDGER.knobs;
        let groups = knobs.get::<String>("QUEUE_GROUPS").unwrap_or("compute:4,copy:1".into());
        let device_id = knobs.get::<String>("DEVICE_ID").unwrap_or("0xbd5".into());
        let hierarchy = ferrule_support::env::text("ZE_FLAT_DEVICE_HIERARCHY");
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            version: knobs.version().unwrap_or(version(1, 14)),
            build: knobs.get("BUILD").unwrap_or(30_000),
            fused_subslices: knobs.get("FUSED_SUBSLICES").unwrap_or(0),
            cards: knobs.devices().unwrap_or(1),
            tiles: knobs.get("TILES").unwrap_or(2),
            groups: groups
                .split(',')
                .map(|group| queue_group(group).expect("a group is KIND:COUNT"))
                .collect(),
            device_id: u32::from_str_radix(device_id.trim_start_matches("0x"), 16).expect("the id is in hex"),
            hierarchy: match hierarchy.as_deref() {
                Some("FLAT") => Hierarchy::Flat,
                Some("COMBINED") => Hierarchy::Combined,
                _ => Hierarchy::Composite,
            },
            is_integrated: knobs.flag("INTEGRATED"),
            peers: !knobs.flag("NO_PEERS"),
            tile_memory: knobs.get::<usize>("MEMORY").unwrap_or(4096) << 20,
            timestamp_bits: knobs.get("TIMESTAMP_BITS").unwrap_or(36),
            kernel_timestamp_bits: knobs.get("KERNEL_TIMESTAMP_BITS").unwrap_or(32),
            cooperative_groups: knobs.get("COOPERATIVE_GROUPS").unwrap_or(cores.min(2) as u32),
        }
    }

    pub fn since(&self, minor: u32) -> bool {
        self.version >= version(1, minor)
    }

    /// What `zeDeviceGet` lists.
    pub fn roots(&self) -> Vec<Device> {
        let cards = (0..self.cards).map(|card| Device { card, tile: None });
        if self.hierarchy == Hierarchy::Composite || self.tiles < 2 {
            cards.collect()
        } else {
            cards.flat_map(Device::tiles).collect()
        }
    }
}

fn queue_group(text: &str) -> Option<(u32, u32)> {
    let (kind, count) = text.split_once(':')?;
    let compute = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    let flags = match kind {
        "compute" => compute | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS,
        "render" => compute,
        "copy" => ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
        _ => return None,
    };
    Some((flags, count.parse().ok()?))
}

/// A card, or one of its tiles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device {
    pub card: usize,
    pub tile: Option<usize>,
}

impl Device {
    pub fn handle(self) -> ze_device_handle_t {
        ze_device_handle_t((self.card + 1) << 8 | self.tile.map_or(0, |tile| tile + 1))
    }

    pub fn of(handle: ze_device_handle_t) -> CallResult<Self> {
        let device = Self { card: (handle.0 >> 8).wrapping_sub(1), tile: (handle.0 & 0xff).checked_sub(1) };
        let exists = device.card < CONFIG.cards && device.tile.is_none_or(|tile| tile < CONFIG.tiles);
        require!(exists, ZE_RESULT_ERROR_INVALID_ARGUMENT, "{:#x} is no device", handle.0);
        Ok(device)
    }

    pub fn tiles(self) -> Vec<Self> {
        let count = if self.tile.is_none() && CONFIG.tiles > 1 { CONFIG.tiles } else { 0 };
        (0..count).map(|tile| Self { tile: Some(tile), ..self }).collect()
    }

    /// How many tiles' worth of hardware it is.
    pub fn size(self) -> usize {
        self.tiles().len().max(1)
    }

    /// Whether `other` is this device or one of its sub-devices.
    pub fn contains(self, other: Self) -> bool {
        self.card == other.card && (self.tile.is_none() || self.tile == other.tile)
    }

    pub fn reaches(self, other: Self) -> bool {
        CONFIG.peers || self.card == other.card
    }

    /// A card of several tiles spreads its work over them, and so has one compute engine in each group.
    pub fn groups(self) -> Vec<(u32, u32)> {
        let engines = |flags, count| match flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE {
            0 => count,
            _ if self.size() > 1 => 1,
            _ => count,
        };
        CONFIG.groups.iter().map(|&(flags, count)| (flags, engines(flags, count))).collect()
    }

    /// One for each compute engine of a tile. Each has [`LOCAL_MEMORY`].
    pub fn subslices(self) -> u32 {
        let compute = CONFIG
            .groups
            .iter()
            .filter(|(flags, _)| flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0);
        compute.map(|&(_, engines)| engines).max().unwrap_or(1) * self.size() as u32
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.card)?;
        self.tile.map_or(Ok(()), |tile| write!(f, ".{tile}"))
    }
}

/// The device's counter, cut to so many bits.
pub fn ticks(bits: u32) -> u64 {
    let ticks = LEDGER.clock().as_nanos() * u128::from(TICKS_PER_SECOND) / 1_000_000_000;
    (ticks & ((1 << bits) - 1)) as u64
}
