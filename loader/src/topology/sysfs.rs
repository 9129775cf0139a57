//! What Linux says of NUMA nodes and the CPUs near a PCI device. A value that is missing or
//! malformed is unknown, as containers and virtual machines hide or garble much of this.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use ferrule_support::env;

/// CPU and node numbers are below this. Linux allows 8,192 CPUs.
const MAX_NUMBER: u32 = 1 << 16;
/// The most bytes read from one file.
const MAX_FILE_SIZE: u64 = 1 << 16;

pub struct Sysfs {
    root: PathBuf,
}

impl Sysfs {
    pub fn from_env() -> Self {
        Self { root: env::trusted("FERRULE_SYSFS_ROOT").map_or("/sys".into(), PathBuf::from) }
    }

    /// The device's NUMA node. On a machine with one node, every device is on it.
    pub fn node_of(&self, device: Option<PciAddress>) -> Option<u32> {
        let only = |numbers: Vec<u32>| <[u32; 1]>::try_from(numbers).ok().map(|[number]| number);
        let own = device.and_then(|device| self.numbers(format!("bus/pci/devices/{device}/numa_node")));
        own.and_then(only).or_else(|| self.numbers("devices/system/node/online".into()).and_then(only))
    }

    /// The CPUs local to the device, or else to its node, or else all of them.
    pub fn nearby_cpus(&self, device: Option<PciAddress>, node: Option<u32>) -> Vec<u32> {
        let lists = [
            device.map(|device| format!("bus/pci/devices/{device}/local_cpulist")),
            node.map(|node| format!("devices/system/node/node{node}/cpulist")),
            Some("devices/system/cpu/online".into()),
        ];
        lists.into_iter().flatten().find_map(|list| self.numbers(list)).unwrap_or_default()
    }

    fn numbers(&self, file: String) -> Option<Vec<u32>> {
        let mut text = String::new();
        let length =
            File::open(self.root.join(file)).ok()?.take(MAX_FILE_SIZE + 1).read_to_string(&mut text).ok()?;
        (length as u64 <= MAX_FILE_SIZE).then(|| parse_list(&text))?
    }
}

/// The numbers of a list such as `0-3,8,10-11`, which Linux writes in rising order.
fn parse_list(text: &str) -> Option<Vec<u32>> {
    let mut numbers = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        if numbers.last() >= Some(&first) || first > last || last >= MAX_NUMBER {
            return None;
        }
        numbers.extend(first..=last);
    }
    Some(numbers)
}

/// It prints as sysfs names it, whatever case and padding the driver used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciAddress {
    domain: u32,
    bus: u8,
    device: u8,
    function: u8,
}

impl PciAddress {
    /// Takes `[domain:]bus:device.function`, in hexadecimal.
    pub fn parse(text: &str) -> Option<Self> {
        let (rest, function) = text.trim().split_once('.')?;
        let (rest, device) = rest.rsplit_once(':')?;
        let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
        let byte = |digits| u8::from_str_radix(digits, 16).ok();
        let domain = u32::from_str_radix(domain, 16).ok()?;
        Some(Self { domain, bus: byte(bus)?, device: byte(device)?, function: byte(function)? })
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { domain, bus, device, function } = self;
        write!(f, "{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngSeed};
    use proptest::{prop_assert, prop_assert_eq, proptest};

    use super::*;

    #[test]
    fn lists_are_read_and_nonsense_is_unknown() {
        assert_eq!(parse_list("0-2,8,10-11\n"), Some(vec![0, 1, 2, 8, 10, 11]));
        for text in ["", "\n", "-1\n", "3-1", "0-4294967295", "0-9,0-9", "1,,2", "node0"] {
            assert_eq!(parse_list(text), None, "{text:?}");
        }
    }

    #[test]
    fn addresses_print_as_sysfs_names_them() {
        for text in ["0000:3B:00.1", "00000000:3b:00.1", "3b:0.1"] {
            assert_eq!(PciAddress::parse(text).unwrap().to_string(), "0000:3b:00.1");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn fuzz_lists(text in r"([0-9]{1,3}(-[0-9]{1,11})?,?|[-, \n]|.){0,6}") {
            let numbers = parse_list(&text).unwrap_or_default();
            prop_assert!(numbers.is_sorted_by(|a, b| a < b) && numbers.iter().all(|&number| number < MAX_NUMBER));
        }

        #[test]
        fn fuzz_addresses(text in r"([0-9a-fA-F]{0,9}:)?[0-9a-fA-F/]{0,3}:[0-9a-f.]{1,2}\.[0-9].?") {
            if let Some(address) = PciAddress::parse(&text) {
                prop_assert_eq!(PciAddress::parse(&address.to_string()), Some(address));
            }
        }
    }
}
