//! Platforms, devices and what they can do.

use std::ffi::CStr;

use ferrule_abi::*;

use super::{Backend, Fill, Metadata, Object};
use crate::{Error, Result};

pub struct Platform<B: Backend> {
    pub name: String,
    pub vendor: String,
    pub version: String,
    pub extensions: String,
    pub native: Option<usize>,
    /// Why SYCL programs cannot use these devices. With a reason, they are not shown them.
    pub hidden_from_sycl: Option<String>,
    pub devices: Vec<B::Device>,
    /// Unlisted devices that are made of listed ones, with the indices of those in `devices`.
    pub composites: Vec<(B::Device, Vec<usize>)>,
}

impl<B: Backend> Platform<B> {
    pub fn new(name: &str, vendor: &str, version: &str, devices: Vec<B::Device>) -> Self {
        Self {
            name: name.into(),
            vendor: vendor.into(),
            version: version.into(),
            extensions: String::new(),
            native: None,
            hidden_from_sycl: None,
            devices,
            composites: Vec::new(),
        }
    }
}

bitflags::bitflags! {
    /// What a device can do. The kit answers the matching queries, and refuses the rest, from these.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Features: u32 {
        const DEVICE_MEMORY = 1 << 0;
        const HOST_MEMORY = 1 << 1;
        const SHARED_MEMORY = 1 << 2;
        /// Device memory is the host's own, so buffers are host USM. A CPU also uses the caller's memory in place.
        const HOST_UNIFIED_MEMORY = 1 << 3;
        const VIRTUAL_MEMORY = 1 << 4;
        /// [`Device::peer`] and [`Device::set_peer_access`].
        const PEER_ACCESS = 1 << 5;
        /// Programs from SPIR-V, and so specialization constants.
        const SPIRV = 1 << 6;
        /// Separate compile and link steps.
        const LINKER = 1 << 7;
        const DEVICE_GLOBALS = 1 << 8;
        /// More than one work-group can be promised to run together.
        const COOPERATIVE_LAUNCH = 1 << 9;
        const CLUSTERS = 1 << 10;
        /// Work-group scratch memory as a launch property.
        const SCRATCH_MEMORY = 1 << 11;
        /// A launch with no group size is best left to the driver, which has no limit on groups.
        const DRIVER_PICKS_GROUP_SIZE = 1 << 12;
        const IMAGES = 1 << 13;
        const BINDLESS_IMAGES = 1 << 14;
        const TIMESTAMP_RECORDING = 1 << 15;
        const HOST_TASKS = 1 << 16;
        /// Queues have a native handle that the caller's own driver calls can go to.
        const NATIVE_COMMANDS = 1 << 17;
        /// Other processes can open its memory: [`super::Sharing`].
        const IPC = 1 << 18;
        /// Ordinary memory can be made host USM: [`super::Sharing`].
        const HOST_REGISTRATION = 1 << 19;
    }
}

/// What the kit needs to know of a device to check calls. It answers the matching queries itself.
#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    pub kind: ur_device_type_t,
    pub features: Features,
    /// The image targets that it runs, best first, such as `UR_DEVICE_BINARY_TARGET_NVPTX64`.
    pub targets: Vec<&'static CStr>,
    pub compute_units: u32,
    pub max_group_size: usize,
    pub max_item_sizes: [usize; 3],
    pub max_groups: [usize; 3],
    pub local_memory: usize,
    pub max_argument_bytes: usize,
    pub max_allocation: usize,
    /// The alignment of a sub-buffer's origin, in bytes.
    pub base_alignment: usize,
    /// How many compute engines a queue can pick from.
    pub queue_indices: u32,
    pub partitioning: Partitioning,
}

impl Description {
    /// A processor with no features and no limits to speak of, to build a real description on.
    pub fn unlimited(name: &str) -> Self {
        const MOST: usize = isize::MAX as usize;
        Self {
            name: name.into(),
            kind: UR_DEVICE_TYPE_CPU,
            features: Features::empty(),
            targets: Vec::new(),
            compute_units: 1,
            max_group_size: MOST,
            max_item_sizes: [MOST; 3],
            max_groups: [MOST; 3],
            local_memory: MOST,
            max_argument_bytes: crate::limits::VALUE_BYTES,
            max_allocation: MOST,
            base_alignment: super::ALLOCATION_ALIGNMENT,
            queue_indices: 1,
            partitioning: Partitioning::default(),
        }
    }
}

/// How a device can be split.
#[derive(Clone, Debug, Default)]
pub struct Partitioning {
    pub kinds: Vec<ur_device_partition_t>,
    pub max_sub_devices: u32,
    pub affinity_domains: ur_device_affinity_domain_flags_t,
    /// How a sub-device says that it was made, where that is not as it was asked for.
    pub made_by: Option<Partition>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Partition {
    /// As many sub-devices of this many compute units as fit.
    Equally(u32),
    ByCounts(Vec<u32>),
    ByAffinityDomain(ur_device_affinity_domain_flag_t),
    ByComputeSlice,
}

/// The answer to a device query. The kit gives a number the width that the query has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Info {
    /// Also a truth value, an enum member or a set of flags.
    Number(u64),
    Text(String),
    Numbers(Vec<u32>),
    Bytes(Vec<u8>),
}

macro_rules! info_from_number {
    ($($number:ty),+) => {$(
        impl From<$number> for Info {
            fn from(number: $number) -> Self {
                Self::Number(number as u64)
            }
        }
    )+};
}
info_from_number!(bool, i32, u32, u64, usize);

impl From<&str> for Info {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Info {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

/// What one device can do with another's memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peer {
    pub access: bool,
    pub atomics: bool,
}

pub trait Device<B: Backend>: Object {
    fn description(&self) -> &Description;

    /// What the user must install for a device without [`Features::SPIRV`] to get it.
    fn spirv_obstacle(&self) -> Option<String> {
        None
    }

    /// Answers a query that [`Description`] does not settle.
    ///
    /// With `None`, an optional query is unsupported and any other gets a modest default: false, zero,
    /// empty, or the least that SYCL allows. See `api/device_info.rs`.
    fn info(&self, _query: ur_device_info_t) -> Result<Option<Info>> {
        Ok(None)
    }

    /// Now, in nanoseconds, on the clock of this device's event timestamps.
    fn clock(&self) -> Result<u64> {
        Ok(crate::host_clock())
    }

    /// Whether the driver does this fill itself. `start` is its address, or its offset in a buffer.
    fn can_fill(&self, _start: usize, _fill: &Fill) -> bool {
        false
    }

    /// Makes this the calling thread's device, for a driver that has such a notion.
    fn make_current(&self) -> Result {
        Ok(())
    }

    /// Refuses, with `UR_RESULT_ERROR_INVALID_BINARY`, what is plainly no image for this device.
    fn check_binary(&self, _image: &[u8]) -> Result {
        Ok(())
    }

    /// Says why a native image cannot run here: it is for another model of GPU, or was miscompiled. It must not
    /// open the device.
    fn check_suits(&self, _image: &[u8], _metadata: &Metadata) -> Result {
        Ok(())
    }

    /// Splits the device in a way that it lists. The kit has checked the counts against the compute
    /// units, and asks once for each distinct request.
    fn partition(&'static self, _how: &Partition) -> Result<Vec<B::Device>> {
        Err(Error::unsupported("partitioning"))
    }

    /// The descendant of this root device that has this native handle, if the caller made one itself.
    ///
    /// # Safety
    /// The handle must be a live device of the driver.
    unsafe fn adopt(&'static self, _native: usize) -> Result<Option<B::Device>> {
        Ok(None)
    }

    fn peer(&self, _other: &B::Device) -> Result<Peer> {
        Err(Error::unsupported("peer access"))
    }

    fn set_peer_access(&self, _other: &B::Device, _enabled: bool) -> Result {
        Err(Error::unsupported("peer access"))
    }
}
