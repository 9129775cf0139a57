//! Which CPUs the process may use, which of them share a node or a cache, and pinning to them.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use ferrule_kit::abi::*;
use ferrule_kit::{Result, error};

pub const SYSFS_CPUS: &str = "/sys/devices/system/cpu";

/// From the widest to the narrowest.
pub const DOMAINS: [ur_device_affinity_domain_flag_t; 5] = [
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_L4_CACHE,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_L3_CACHE,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_L2_CACHE,
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_L1_CACHE,
];

/// A set with room for the most CPUs that Linux can be built for.
type Mask = [u64; 128];

/// The CPUs in the process's affinity mask.
pub fn usable() -> Result<Vec<usize>> {
    let mut mask: Mask = [0; _];
    // SAFETY: the mask is writable for the size that is given.
    if unsafe { libc::sched_getaffinity(libc::getpid(), size_of::<Mask>(), mask.as_mut_ptr().cast()) } != 0 {
        let cause = io::Error::last_os_error();
        return Err(error!(UR_RESULT_ERROR_DEVICE_NOT_FOUND, "the process's CPUs cannot be listed: {cause}"));
    }
    Ok((0..mask.len() * 64).filter(|cpu| mask[cpu / 64] >> (cpu % 64) & 1 == 1).collect())
}

/// Keeps this thread on `cpus`. That fails only if all of them have been taken away from the process,
/// and then any CPU is better than none.
pub fn pin(cpus: &[usize]) {
    let mut mask: Mask = [0; _];
    cpus.iter().for_each(|cpu| mask[cpu / 64] |= 1 << (cpu % 64));
    // SAFETY: the mask is readable for the size that is given.
    unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) };
}

/// `cpus`, grouped by the node or cache that they share. It is empty if sysfs does not tell for them all.
pub fn grouped(sysfs: &Path, cpus: &[usize], domain: ur_device_affinity_domain_flag_t) -> Vec<Vec<usize>> {
    let mut groups = HashMap::<String, Vec<usize>>::new();
    for &cpu in cpus {
        let Some(name) = domain_name(&sysfs.join(format!("cpu{cpu}")), domain) else { return Vec::new() };
        groups.entry(name).or_default().push(cpu);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort();
    groups
}

/// Text that is the same for the CPUs of one domain, and for no others.
fn domain_name(cpu: &Path, domain: ur_device_affinity_domain_flag_t) -> Option<String> {
    let level = match domain {
        UR_DEVICE_AFFINITY_DOMAIN_FLAG_L4_CACHE => "4",
        UR_DEVICE_AFFINITY_DOMAIN_FLAG_L3_CACHE => "3",
        UR_DEVICE_AFFINITY_DOMAIN_FLAG_L2_CACHE => "2",
        UR_DEVICE_AFFINITY_DOMAIN_FLAG_L1_CACHE => "1",
        _ => {
            let mut names =
                fs::read_dir(cpu).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
            return names.find(|name| name.starts_with("node"));
        }
    };
    let read =
        |index: u32, file: &str| fs::read_to_string(cpu.join(format!("cache/index{index}/{file}"))).ok();
    let mut levels = (0..).map_while(|index| Some((index, read(index, "level")?)));
    read(levels.find(|(_, found)| found.trim() == level)?.0, "shared_cpu_list")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpus_are_grouped_by_node_and_by_cache() {
        let sysfs = tempfile::tempdir().unwrap();
        for (cpu, node, shared) in [(0, 0, "0,4"), (1, 2, "1"), (4, 0, "0,4"), (5, 2, "5")] {
            let cache = sysfs.path().join(format!("cpu{cpu}/cache/index0"));
            fs::create_dir_all(&cache).unwrap();
            fs::create_dir(sysfs.path().join(format!("cpu{cpu}/node{node}"))).unwrap();
            fs::write(cache.join("level"), "2\n").unwrap();
            fs::write(cache.join("shared_cpu_list"), shared).unwrap();
        }
        let by = |cpus: &[usize], domain| grouped(sysfs.path(), cpus, domain);
        assert_eq!(by(&[0, 1, 4, 5], UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA), [vec![0, 4], vec![1, 5]]);
        assert_eq!(
            by(&[0, 1, 4, 5], UR_DEVICE_AFFINITY_DOMAIN_FLAG_L2_CACHE),
            [vec![0, 4], vec![1], vec![5]]
        );
        assert!(by(&[0, 1], UR_DEVICE_AFFINITY_DOMAIN_FLAG_L3_CACHE).is_empty());
        assert!(by(&[0, 9], UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA).is_empty());
    }
}
