//! A survey, as lines for people to read.

use ferrule_support::env;
use ferrule_support::log::as_text;

use super::survey::{Backend, Device, Provider, SubDevice, Survey};

/// Each backend with its devices, or with the reason why it has none.
pub fn list(survey: &Survey) -> Vec<String> {
    let mut lines = Vec::new();
    for (owner, backend) in survey.backends.iter().enumerate() {
        let devices: Vec<_> = survey.devices.iter().filter(|device| device.owner == owner).collect();
        lines.push(headline(backend, devices.len()));
        for device in devices {
            lines.push(format!("  {}", summary(device)));
            lines.extend(device.runs_spirv.filter(|&runs| runs).map(|_| "    runs SPIR-V".into()));
            lines.extend(device.spirv_obstacle.iter().map(|why| format!("    cannot run SPIR-V: {why}")));
            lines.extend(
                device.hidden_from_sycl.iter().map(|why| format!("    not shown to SYCL programs: {why}")),
            );
        }
        let hidden = survey.hidden_devices.iter().filter(|device| device.owner == owner);
        lines.extend(
            hidden.map(|device| format!("  (device {} is hidden by {})", device.index, device.hidden_by)),
        );
    }
    lines.push(String::new());
    lines.push(match &survey.oneapi {
        Some(oneapi) => oneapi.to_string(),
        None => "oneAPI: no libsycl on LD_LIBRARY_PATH or in the active environment".into(),
    });
    if env::text("SYCL_DEVICE_ALLOWLIST").is_some() {
        lines.push("SYCL_DEVICE_ALLOWLIST is set, so SYCL programs may be shown fewer devices".into());
    }
    lines.iter().map(as_text).collect()
}

fn headline(backend: &Backend, device_count: usize) -> String {
    let Backend { name, state, reason, .. } = backend;
    match (reason, device_count) {
        (Some(reason), _) if *state == "hidden" => format!("{name}: {reason}"),
        (Some(reason), _) => format!("{name}: no device: {reason}"),
        (None, count) => format!("{name}: {}", counted(count, "device")),
    }
}

fn summary(device: &Device) -> String {
    let Device { selector, r#type, name, compute_units, platform, .. } = device;
    let units = counted(*compute_units as usize, "compute unit");
    let gibibytes = device.memory_bytes as f64 / f64::from(1 << 30);
    let provider = match device.served_by {
        Provider::Ferrule => "Ferrule",
        Provider::Intel => "Intel",
    };
    format!("{selector}  {type}  {name}  ({units}, {gibibytes:.1} GiB, {platform})  on {provider}'s adapter")
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

struct Node {
    label: String,
    children: Vec<Node>,
}

/// Each bus with its devices and their sub-devices.
pub fn tree(survey: &Survey) -> Vec<String> {
    let mut devices: Vec<_> = survey.devices.iter().collect();
    devices.sort_by_key(|device| device.bus);
    let mut lines = Vec::new();
    for on_bus in devices.chunk_by(|a, b| a.bus == b.bus) {
        let node = on_bus[0].numa_node.map_or("unknown".into(), |node| node.to_string());
        let mut cpus: Vec<u32> = on_bus.iter().flat_map(|device| &device.nearby_cpus).copied().collect();
        cpus.sort_unstable();
        cpus.dedup();
        lines.push(format!("bus {}: NUMA node {node}, CPUs {}", on_bus[0].bus, ranges(&cpus)));
        draw(&on_bus.iter().map(|device| device_node(device)).collect::<Vec<_>>(), "", &mut lines);
    }
    if lines.is_empty() {
        return list(survey);
    }
    lines.iter().map(as_text).collect()
}

fn device_node(device: &Device) -> Node {
    let mut label = summary(device);
    if let Some(address) = &device.pci_address {
        label += &format!("  at {address}");
    }
    if !device.partitions.is_empty() {
        label += &format!("  splits {}", device.partitions.join(", ").replace('_', " "));
    }
    if device.hidden_from_sycl.is_some() {
        label += "  not shown to SYCL programs";
    }
    Node { label, children: device.sub_devices.iter().flatten().map(sub_device_node).collect() }
}

fn sub_device_node(device: &SubDevice) -> Node {
    Node {
        label: format!("{}  ({})", device.label, counted(device.compute_units as usize, "compute unit")),
        children: device.sub_devices.iter().map(sub_device_node).collect(),
    }
}

fn draw(nodes: &[Node], indent: &str, lines: &mut Vec<String>) {
    for (index, node) in nodes.iter().enumerate() {
        let (branch, below) =
            if index + 1 == nodes.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        lines.push(format!("{indent}{branch}{}", node.label));
        draw(&node.children, &format!("{indent}{below}"), lines);
    }
}

/// Rising numbers as Linux writes them: `0-3,8`.
fn ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    if numbers.is_empty() { "unknown".into() } else { runs.collect::<Vec<_>>().join(",") }
}
