//! A set of CPUs, its threads, and the ways to split it.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::thread;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self, Description, Features, Fill, Info, Object, Partition, Partitioning};
use ferrule_kit::support::sync::Mutex;
use ferrule_kit::{Error, Result, error, no_thread};
use rayon::ThreadPool;

use crate::device_info::MAX_GROUP_SIZE;
use crate::translated::{COMPILER, SUB_GROUP_SIZES};
use crate::{NativeCpu, cpus, device_info, table};

/// As much as the main thread has, since a kernel's private memory is on the stack.
const STACK_BYTES: usize = 8 << 20;

pub struct Device {
    description: Description,
    cpus: Vec<usize>,
    /// A sub-device's threads each stay on one CPU. The root's are left to the scheduler.
    is_part: bool,
    /// The threads exist while some queue does.
    pool: Mutex<Weak<ThreadPool>>,
}

impl Device {
    pub fn new(cpus: Vec<usize>, is_part: bool) -> Self {
        let of_compiler =
            COMPILER.as_ref().map(|_| Features::SPIRV | Features::LINKER | Features::DEVICE_GLOBALS);
        let description = Description {
            features: of_compiler.unwrap_or_default()
                | Features::DEVICE_MEMORY
                | Features::HOST_MEMORY
                | Features::SHARED_MEMORY
                | Features::HOST_UNIFIED_MEMORY
                | Features::VIRTUAL_MEMORY
                | Features::COOPERATIVE_LAUNCH
                | Features::TIMESTAMP_RECORDING
                | Features::HOST_TASKS,
            targets: vec![UR_DEVICE_BINARY_TARGET_NATIVE_CPU],
            compute_units: cpus.len() as u32,
            max_group_size: MAX_GROUP_SIZE,
            max_item_sizes: [MAX_GROUP_SIZE; 3],

            local_memory: 256 << 10,

            max_allocation: device_info::memory_bytes(libc::_SC_PHYS_PAGES),
            partitioning: partitioning(&cpus),
            ..Description::unlimited(device_info::cpu_field("model name").as_deref().unwrap_or("Host CPU"))
        };
        Self { description, cpus, is_part, pool: Mutex::default() }
    }

    pub fn cpu_count(&self) -> usize {
        self.cpus.len()
    }

    pub fn thread(name: &str) -> thread::Builder {
        thread::Builder::new().name(name.into()).stack_size(STACK_BYTES)
    }

    /// Puts this thread where the device's `index`th worker belongs, or with `None` anywhere on the device.
    pub fn occupy(&self, index: Option<usize>) {
        cpus::pin(index.filter(|_| self.is_part).map_or(&self.cpus, |index| &self.cpus[index..=index]));
    }

    pub fn pool(&'static self) -> Result<Arc<ThreadPool>> {
        let mut known = self.pool.lock();
        if let Some(pool) = known.upgrade() {
            return Ok(pool);
        }
        let builder = rayon::ThreadPoolBuilder::new()
            .num_threads(self.cpus.len())
            .stack_size(STACK_BYTES)
            .thread_name(|index| format!("ferrule-cpu-{index}"))
            .start_handler(|index| self.occupy(Some(index)));
        let pool = Arc::new(builder.build().map_err(no_thread)?);
        *known = Arc::downgrade(&pool);
        Ok(pool)
    }
}

/// The groups of `cpus` in `domain`, if there are several.
fn split(cpus: &[usize], domain: ur_device_affinity_domain_flag_t) -> Option<Vec<Vec<usize>>> {
    Some(cpus::grouped(Path::new(cpus::SYSFS_CPUS), cpus, domain)).filter(|groups| groups.len() > 1)
}

fn partitioning(cpus: &[usize]) -> Partitioning {
    if cpus.len() < 2 {
        return Partitioning::default();
    }
    let mut kinds = vec![UR_DEVICE_PARTITION_EQUALLY, UR_DEVICE_PARTITION_BY_COUNTS];
    let domains = cpus::DOMAINS.into_iter().filter(|&domain| split(cpus, domain).is_some());
    let mut affinity_domains = domains.fold(0, |flags, domain| flags | domain as u32);
    if affinity_domains != 0 {
        kinds.push(UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN);
        affinity_domains |= UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE as u32;
    }
    Partitioning { kinds, max_sub_devices: cpus.len() as u32, affinity_domains, made_by: None }
}

impl Object for Device {}

impl backend::Device<NativeCpu> for Device {
    fn description(&self) -> &Description {
        &self.description
    }

    fn info(&self, query: ur_device_info_t) -> Result<Option<Info>> {
        Ok(match query {
            UR_DEVICE_INFO_IL_VERSION if COMPILER.is_ok() => Some(ferrule_jit::IL_VERSIONS.into()),
            UR_DEVICE_INFO_EXTENSIONS if COMPILER.is_ok() => Some("cl_khr_fp64 cl_khr_fp16".into()),
            UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL if COMPILER.is_ok() => {
                Some(Info::Numbers(SUB_GROUP_SIZES.into()))
            }
            UR_DEVICE_INFO_HALF_FP_CONFIG if COMPILER.is_ok() => {
                device_info::answer(UR_DEVICE_INFO_SINGLE_FP_CONFIG)
            }
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF | UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => {
                Some(COMPILER.is_ok().into())
            }
            _ => device_info::answer(query),
        })
    }

    fn spirv_obstacle(&self) -> Option<String> {
        COMPILER.as_ref().err().cloned()
    }

    fn can_fill(&self, _start: usize, _fill: &Fill) -> bool {
        true
    }

    fn check_binary(&self, image: &[u8]) -> Result {
        if ferrule_jit::is_saved_program(image) { Ok(()) } else { table::entries(image).map(drop) }
    }

    fn partition(&'static self, how: &Partition) -> Result<Vec<Self>> {
        let mut made_by = None;
        let mut rest = self.cpus.iter().copied();
        let groups = match *how {
            Partition::Equally(count) => self.cpus.chunks_exact(count as usize).map(Vec::from).collect(),
            Partition::ByCounts(ref counts) => {
                counts.iter().map(|&count| rest.by_ref().take(count as usize).collect()).collect()
            }
            Partition::ByAffinityDomain(asked) => {
                let wanted = |&domain: &_| {
                    domain == asked || asked == UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE
                };
                let found = cpus::DOMAINS
                    .into_iter()
                    .filter(wanted)
                    .find_map(|domain| Some((domain, split(&self.cpus, domain)?)));
                let (domain, groups) = found.ok_or_else(|| {
                    error!(
                        UR_RESULT_ERROR_DEVICE_PARTITION_FAILED,
                        "the CPUs are no longer split by {asked:?}"
                    )
                })?;
                made_by = Some(Partition::ByAffinityDomain(domain));
                groups
            }
            Partition::ByComputeSlice => return Err(Error::unsupported("compute slices")),
        };
        let part = |cpus| {
            let mut part = Self::new(cpus, true);
            part.description.partitioning.made_by.clone_from(&made_by);
            part
        };
        Ok(groups.into_iter().map(part).collect())
    }
}
