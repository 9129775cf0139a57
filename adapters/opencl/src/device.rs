//! Devices and their compute engines.

use std::ffi::CStr;

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Description, Features, Object, Partition, Partitioning};
use opencl_sys::*;

use crate::conv;
use crate::extensions::{Extensions, command_buffer_flags};
use crate::handle::{Handle, Query, if_known};
use crate::usm_support::UsmSupport;

pub const INTEL: u32 = 0x8086;
const INTEL_FPGA: u32 = 0x1172;

pub struct Device {
    pub id: Handle,
    /// The driver's handle of the root device that this one is part of.
    pub root: Address,
    pub functions: &'static Extensions,
    pub description: Description,
    /// The OpenCL version, major and minor.
    pub version: (u32, u32),
    pub vendor: u32,
    pub extensions: String,
    pub usm: UsmSupport,
    pub queue_properties: cl_command_queue_properties,
    /// The flags to make a command buffer with, if the driver's are of use.
    pub command_buffers: Option<cl_command_buffer_flags_khr>,
    engines: Option<QueueFamily>,
    /// The index of a compute slice's engine.
    slice: Option<u32>,
}

/// The family of queues that has the most compute engines, from `cl_intel_command_queue_families`.
#[derive(Clone, Copy)]
struct QueueFamily {
    family: u32,
    count: u32,
}

impl QueueFamily {
    fn of(id: &Handle) -> Result<Option<Self>> {
        let families =
            id.list::<cl_queue_family_properties_intel>(CL_DEVICE_QUEUE_FAMILY_PROPERTIES_INTEL)?;
        let computing = (0..).zip(families).filter(|(_, family)| {
            family.capabilities == CL_QUEUE_DEFAULT_CAPABILITIES_INTEL
                || family.capabilities & CL_QUEUE_CAPABILITY_KERNEL_INTEL != 0
        });
        let engines = computing.map(|(family, properties)| Self { family, count: properties.count });
        Ok(engines.filter(|engines| engines.count > 0).min_by_key(|engines| std::cmp::Reverse(engines.count)))
    }
}

impl Device {
    pub fn open(id: Handle, functions: &'static Extensions, parent: Option<&Self>) -> Result<Self> {
        let extensions = id.text(CL_DEVICE_EXTENSIONS)?;
        let offers = |name| lists(&extensions, name);
        let engines = if offers("cl_intel_command_queue_families") { QueueFamily::of(&id)? } else { None };
        let usm = UsmSupport::of(&id, functions, offers("cl_intel_unified_shared_memory"))?;
        let command_buffers =
            if offers("cl_khr_command_buffer") { command_buffer_flags(&id, functions)? } else { None };
        Ok(Self {
            root: parent.map_or(Address::of(id.raw()), |parent| parent.root),
            functions,
            description: describe(&id, usm.features() | features(&id, functions)?, engines)?,
            version: parse_version(&id.text(CL_DEVICE_VERSION)?),
            vendor: id.get(CL_DEVICE_VENDOR_ID)?,
            extensions,
            usm,
            queue_properties: id.get(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES)?,
            command_buffers,
            engines,
            slice: None,
            id,
        })
    }

    pub fn has(&self, features: Features) -> bool {
        self.description.features.contains(features)
    }

    pub fn offers(&self, extension: &str) -> bool {
        lists(&self.extensions, extension)
    }

    /// The family and the index that a queue must have, if the choice is not the driver's.
    pub fn engine(&self, index: Option<u32>) -> Option<(u32, u32)> {
        Some((self.engines?.family, self.slice.or(index)?))
    }

    pub fn compute_slice(&self, index: u32, count: u32) -> Result<Self> {
        let description = Description {
            compute_units: (self.description.compute_units / count).max(1),
            queue_indices: 1,
            partitioning: Partitioning::default(),
            ..self.description.clone()
        };
        let (id, extensions) = (self.id.share()?, self.extensions.clone());
        Ok(Self { id, description, extensions, slice: Some(index), ..*self })
    }

    /// Opens a sub-device, and asks the driver how it was made.
    pub fn sub_device(&self, id: Handle) -> Result<Self> {
        let made_by = match id.list::<cl_device_partition_property>(CL_DEVICE_PARTITION_TYPE)?[..] {
            [CL_DEVICE_PARTITION_EQUALLY, units, ..] => Some(Partition::Equally(units as u32)),
            [CL_DEVICE_PARTITION_BY_COUNTS, ref counts @ ..] => {
                Some(Partition::ByCounts(counts.iter().map(|&n| n as u32).take_while(|&n| n != 0).collect()))
            }
            [CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, domain, ..] => {
                CEnum::from_number(domain as u32).map(Partition::ByAffinityDomain)
            }
            _ => None,
        };
        let mut device = Self::open(id, self.functions, Some(self))?;
        device.description.partitioning.made_by = made_by;
        Ok(device)
    }

    /// The index of this device among a program's devices. Its root's index is the fallback, and then 0.
    pub fn position_in(&self, listed: &[Address]) -> usize {
        let find = |id| listed.iter().position(|&listed| listed == id);
        find(Address::of(self.id.raw())).or(find(self.root)).unwrap_or(0)
    }
}

fn lists(extensions: &str, name: &str) -> bool {
    extensions.split_whitespace().any(|extension| extension == name)
}

/// The numbers in `OpenCL <major>.<minor> <the vendor's text>`. Anything else counts as 1.2.
fn parse_version(text: &str) -> (u32, u32) {
    let numbers = text.split_whitespace().nth(1).and_then(|word| word.split_once('.'));
    numbers.and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?))).unwrap_or((1, 2))
}

fn features(id: &Handle, functions: &Extensions) -> Result<Features> {
    let says = |name| if_known(id.get::<cl_bool>(name)).map(|answer| answer.is_some_and(|yes| yes != 0));
    let mut features = Features::DRIVER_PICKS_GROUP_SIZE
        | Features::TIMESTAMP_RECORDING
        | Features::HOST_TASKS
        | Features::NATIVE_COMMANDS;
    let languages = if_known(id.text(CL_DEVICE_IL_VERSION))?.unwrap_or_default();
    features.set(Features::SPIRV, languages.contains("SPIR-V"));
    features.set(Features::LINKER, says(CL_DEVICE_LINKER_AVAILABLE)?);
    features.set(Features::IMAGES, says(CL_DEVICE_IMAGE_SUPPORT)?);
    features.set(Features::HOST_UNIFIED_MEMORY, says(CL_DEVICE_HOST_UNIFIED_MEMORY)?);
    // Intel's GPU driver has the function too, but does not find a global by the name that libsycl gives.
    let is_gpu = id.get::<cl_device_type>(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_GPU != 0;
    features
        .set(Features::DEVICE_GLOBALS, functions.clGetDeviceGlobalVariablePointerINTEL.is_some() && !is_gpu);
    Ok(features)
}

fn describe(id: &Handle, features: Features, engines: Option<QueueFamily>) -> Result<Description> {
    let kind = conv::device_type(id.get(CL_DEVICE_TYPE)?);
    let ahead_of_time: Option<&CStr> = match (id.get(CL_DEVICE_VENDOR_ID)?, kind) {
        (INTEL, UR_DEVICE_TYPE_CPU) => Some(UR_DEVICE_BINARY_TARGET_SPIRV64_X86_64),
        (INTEL, UR_DEVICE_TYPE_GPU) => Some(UR_DEVICE_BINARY_TARGET_SPIRV64_GEN),
        (INTEL_FPGA, _) => Some(UR_DEVICE_BINARY_TARGET_SPIRV64_FPGA),
        _ => None,
    };
    let spirv = features.contains(Features::SPIRV).then_some(UR_DEVICE_BINARY_TARGET_SPIRV64);
    let item_sizes = id.list::<usize>(CL_DEVICE_MAX_WORK_ITEM_SIZES)?;
    let queue_indices = engines.map_or(1, |engines| engines.count);
    Ok(Description {
        name: id.text(CL_DEVICE_NAME)?,
        kind,
        features,
        targets: ahead_of_time.into_iter().chain(spirv).collect(),
        compute_units: id.get(CL_DEVICE_MAX_COMPUTE_UNITS)?,
        max_group_size: id.get(CL_DEVICE_MAX_WORK_GROUP_SIZE)?,
        max_item_sizes: std::array::from_fn(|axis| item_sizes.get(axis).copied().unwrap_or(1)),
        // OpenCL limits the work-items of a launch, and not its groups.
        max_groups: [usize::MAX; 3],
        local_memory: id.get(CL_DEVICE_LOCAL_MEM_SIZE)?,
        max_argument_bytes: id.get(CL_DEVICE_MAX_PARAMETER_SIZE)?,
        max_allocation: id.get(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
        base_alignment: (id.get::<usize>(CL_DEVICE_MEM_BASE_ADDR_ALIGN)? / 8).max(1),
        queue_indices,
        partitioning: partitioning(id, queue_indices)?,
    })
}

/// The kinds of partition and the affinity domains have the same numbers in both APIs.
fn partitioning(id: &Handle, engines: u32) -> Result<Partitioning> {
    let listed = id.list::<cl_device_partition_property>(CL_DEVICE_PARTITION_PROPERTIES)?;
    let mut kinds: Vec<_> = listed.into_iter().filter_map(|kind| CEnum::from_number(kind as u32)).collect();
    let mut max_sub_devices: u32 = id.get(CL_DEVICE_PARTITION_MAX_SUB_DEVICES)?;
    if engines > 1 {
        kinds.push(UR_DEVICE_PARTITION_BY_CSLICE);
        max_sub_devices = max_sub_devices.max(engines);
    }
    let domains = id.get::<cl_device_affinity_domain>(CL_DEVICE_PARTITION_AFFINITY_DOMAIN)? as u32;
    let affinity_domains = domains & !UR_DEVICE_AFFINITY_DOMAIN_FLAGS_MASK;
    Ok(Partitioning { kinds, max_sub_devices, affinity_domains, made_by: None })
}

impl Object for Device {
    fn native(&self) -> Result<usize> {
        self.id.native()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{ProptestConfig, prop_assert_eq, proptest};
    use proptest::test_runner::RngSeed;

    use super::parse_version;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn versions_are_read_whatever_follows(major: u32, minor: u32, rest: String) {
            prop_assert_eq!(parse_version(&format!("OpenCL {major}.{minor} {rest}")), (major, minor));
        }

        #[test]
        fn other_text_counts_as_the_oldest_version(text in "[^0-9]*") {
            prop_assert_eq!(parse_version(&text), (1, 2));
        }
    }
}
