//! The size and limits of the pretended devices.

use std::ops::RangeInclusive;

use super::error::Error;
use super::vendor::Vendor;
use crate::Knobs;

pub struct Shape {
    pub vendor: Vendor,
    pub name: &'static str,
    /// The PCI bus of device 0.
    pub first_bus: usize,
    pub priorities: RangeInclusive<i32>,
    pub devices: usize,
    /// Bytes on each device.
    pub memory: usize,
    /// Bytes of pinned and managed memory together.
    pub host_memory: usize,
    /// Whether kernels reach ordinary host memory.
    pub pageable_access: bool,
    /// Whether every call that fails is a violation, as under a memory checker.
    pub is_checked: bool,
    /// Whether other processes can open device memory. That makes it slower.
    pub is_shareable: bool,
    /// Multiprocessors on each device.
    pub units: u32,
    pub warp: u32,
    /// What every kernel needs for each thread.
    pub registers: u32,
    pub blocks_per_unit: u32,
    /// What a block may use without asking, and with.
    pub shared_per_block: u32,
    pub shared_opt_in: u32,
    pub shared_per_unit: u32,
    /// What the driver takes for itself from each block.
    pub shared_reserved: u32,
    pub max_block: [u32; 3],
    /// Of virtual and physical memory.
    pub granularity: usize,
    pub peer_access: bool,
    pub init_failure: Error,
}

impl Shape {
    pub const THREADS_PER_BLOCK: u32 = 1024;
    pub const REGISTERS_PER_BLOCK: u32 = 65536;
    pub const THREADS_PER_UNIT: u32 = 2048;
    pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
    pub const MAX_PITCH: usize = i32::MAX as usize;

    /// An H100 with few multiprocessors and little memory.
    pub fn nvidia(knobs: Knobs) -> Self {
        let memory = knobs.get::<usize>("MEMORY").unwrap_or(4096);
        Self {
            vendor: Vendor::Nvidia,
            name: "Mock CUDA device",
            first_bus: 0x3a,
            priorities: -5..=0,
            devices: knobs.devices().unwrap_or(2),
            memory: memory << 20,
            host_memory: knobs.get("HOST_MEMORY").unwrap_or(memory) << 20,
            pageable_access: knobs.flag("PAGEABLE_ACCESS"),
            is_checked: knobs.flag("CHECKER"),
            is_shareable: knobs.flag("SHAREABLE"),
            units: knobs.get("UNITS").unwrap_or(16),
            warp: 32,
            registers: knobs.get("REGISTERS").unwrap_or(32),
            blocks_per_unit: 32,
            shared_per_block: 48 << 10,
            shared_opt_in: 227 << 10,
            shared_per_unit: 228 << 10,
            shared_reserved: 1 << 10,
            max_block: [1024, 1024, 64],
            granularity: 2 << 20,
            peer_access: !knobs.flag("NO_PEERS"),
            init_failure: Error::SYSTEM_DRIVER_MISMATCH,
        }
    }

    /// An MI200, likewise.
    pub fn amd(knobs: Knobs, wavefront: u32) -> Self {
        Self {
            vendor: Vendor::Amd,
            name: "Mock HIP device",
            first_bus: 0x8a,
            priorities: -1..=1,
            warp: wavefront,
            shared_per_block: 64 << 10,
            shared_opt_in: 64 << 10,
            shared_per_unit: 64 << 10,
            shared_reserved: 0,
            max_block: [1024; 3],
            granularity: 4096,
            init_failure: Error::INVALID_DEVICE,
            ..Self::nvidia(knobs)
        }
    }
}
