//! All that `ferrule ls` reports. These types are its JSON.

use std::ffi::c_char;

use anyhow::Result;
use ferrule_abi::*;
use ferrule_support::adapter_search::environment_asks_for_ferrule;
use ferrule_support::log::tell_user;
use ferrule_support::{BackendName, Choice, query, selector};
use serde::Serialize;

use super::runtime::{self, BackendStatus, Runtime, Visible};
use crate::oneapi::{self, OneApi};

const INTEL: u32 = 0x8086;

#[derive(Serialize)]
pub struct Survey {
    /// What a C caller sees, in its order.
    pub devices: Vec<Device>,
    /// The other devices of the backends that were loaded.
    pub hidden_devices: Vec<HiddenDevice>,
    pub backends: Vec<Backend>,
    pub oneapi: Option<OneApi>,
    /// A message for each malformed variable.
    pub problems: Vec<String>,
}

#[derive(Serialize)]
pub struct Backend {
    pub name: String,
    pub state: &'static str,
    pub reason: Option<String>,
    pub adapter: Option<String>,
    /// Whose adapter a SYCL program gets from `ferrule run` with no flags.
    pub served_by: Provider,
    /// The file that serves the backend when Ferrule is not there, if one is found.
    pub oneapi_adapter: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Ferrule,
    /// An adapter of the oneAPI install, whoever wrote it.
    Intel,
}

#[derive(Serialize)]
pub struct Device {
    pub backend: String,
    pub index: u32,
    pub name: String,
    pub r#type: &'static str,
    pub selector: String,
    pub ordinal: u32,
    pub platform: String,
    pub driver_version: String,
    pub compute_units: u32,
    pub memory_bytes: u64,
    pub pci_address: Option<String>,
    pub uuid: Option<String>,
    pub numa_node: Option<u32>,
    pub bus: u32,
    pub nearby_cpus: Vec<u32>,
    pub partitions: Vec<&'static str>,
    pub hidden_from_sycl: Option<String>,
    /// Unknown if the adapter does not say.
    pub runs_spirv: Option<bool>,
    pub spirv_obstacle: Option<String>,
    pub served_by: Provider,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_devices: Option<Vec<SubDevice>>,
    /// Its backend's place in `backends`. Two adapters may give the same name.
    #[serde(skip)]
    pub owner: usize,
}

#[derive(Serialize)]
pub struct HiddenDevice {
    pub backend: String,
    pub index: u32,
    pub name: String,
    pub r#type: &'static str,
    pub hidden_by: &'static str,
    #[serde(skip)]
    pub owner: usize,
}

#[derive(Serialize)]
pub struct SubDevice {
    /// Its selector, or `slice N` for a compute slice, which no selector reaches.
    pub label: String,
    pub compute_units: u32,
    pub sub_devices: Vec<SubDevice>,
}

impl Survey {
    pub fn take(runtime: &Runtime, choice: &Choice, with_sub_devices: bool) -> Result<Self> {
        let (backends, oneapi) = (runtime.backends()?, OneApi::find());
        let count = if choice.selector.is_ok() { runtime.device_count()? } else { 0 };
        let mut devices = Vec::new();
        for ordinal in 0..count {
            match runtime.visible(ordinal) {
                Ok(visible) => {
                    devices.push(Device::new(ordinal, visible, &backends, oneapi.as_ref(), with_sub_devices))
                }
                Err(status) => tell_user(format_args!("device {ordinal} cannot be described: {status:?}")),
            }
        }

        let mut hidden_devices = Vec::new();
        for (owner, backend) in backends.iter().enumerate() {
            let is_shown =
                |index| devices.iter().any(|device| (device.owner, device.index) == (owner, index));
            let hidden = (0..).zip(&backend.roots).filter(|&(index, _)| !is_shown(index));
            hidden_devices.extend(hidden.map(|(index, root)| HiddenDevice {
                backend: backend.name.clone(),
                index,
                name: root.text(UR_DEVICE_INFO_NAME),
                r#type: type_name(root.value(UR_DEVICE_INFO_TYPE)),
                hidden_by: selector::VARIABLE,
                owner,
            }));
        }
        hidden_devices.retain(|_| choice.selector != Ok(Default::default()));
        let backends = backends.into_iter().map(|status| Backend::new(status, oneapi.as_ref())).collect();
        Ok(Self { devices, hidden_devices, backends, oneapi, problems: choice.problems() })
    }
}

impl Provider {
    fn of(backend: &str, oneapi: Option<&OneApi>) -> Self {
        let intel_has_one = |backend| {
            oneapi.map_or(oneapi::always_serves(backend), |oneapi| oneapi.adapter(backend).is_some())
        };
        let stays_out = oneapi.is_some_and(|oneapi| !oneapi.supported);
        if backend.parse().is_ok_and(intel_has_one) && (stays_out || !environment_asks_for_ferrule()) {
            Self::Intel
        } else {
            Self::Ferrule
        }
    }
}

impl Backend {
    fn new(status: BackendStatus<'_>, oneapi: Option<&OneApi>) -> Self {
        let state = match status.state.get() {
            Some(FERRULE_BACKEND_STATE_READY) => "ready",
            Some(FERRULE_BACKEND_STATE_NO_DEVICE) => "no_device",
            Some(FERRULE_BACKEND_STATE_HIDDEN) => "hidden",
            Some(FERRULE_BACKEND_STATE_MISSING) => "missing",
            _ => "broken",
        };
        let oneapi_adapter = oneapi.and_then(|oneapi| oneapi.adapter(status.name.parse().ok()?));
        Self {
            served_by: Provider::of(&status.name, oneapi),
            oneapi_adapter: oneapi_adapter.map(|file| file.to_string_lossy().into_owned()),
            name: status.name,
            state,
            reason: filled(status.reason),
            adapter: filled(status.file),
        }
    }
}

impl Device {
    fn new(
        ordinal: u32,
        visible: Visible<'_>,
        backends: &[BackendStatus<'_>],
        oneapi: Option<&OneApi>,
        with_sub_devices: bool,
    ) -> Self {
        let Visible { device, description, bus, nearby_cpus } = visible;
        let owns = |backend: &BackendStatus<'_>| backend.roots.iter().any(|root| root.shares_adapter(device));
        let owner = backends.iter().position(owns).unwrap_or_default();
        let selector = text(&description.selector);
        let spirv_obstacle = device.reason(FERRULE_DEVICE_INFO_SPIRV_OBSTACLE);
        let is_off_allowlist = description.backend == BackendName::OpenCl.to_abi()
            && device.value::<u32>(UR_DEVICE_INFO_VENDOR_ID) != INTEL
            && oneapi.is_some_and(OneApi::presets_allowlist);
        let by_allowlist = "the SYCL_DEVICE_ALLOWLIST in oneAPI's sycl.conf has only Intel's OpenCL devices; `ferrule run --as adapters` lifts it";
        Self {
            backend: backends[owner].name.clone(),
            index: description.index,
            name: text(&description.name),
            r#type: type_name(description.deviceType),
            ordinal,
            platform: device.platform_name(),
            driver_version: device.text(UR_DEVICE_INFO_DRIVER_VERSION),
            compute_units: device.value(UR_DEVICE_INFO_MAX_COMPUTE_UNITS),
            memory_bytes: description.memorySize,
            pci_address: filled(text(&description.pciAddress)),
            uuid: (description.uuid != [0; 16]).then(|| uuid_text(description.uuid)),
            numa_node: description.numaNode.try_into().ok(),
            bus,
            nearby_cpus,
            partitions: device
                .array(UR_DEVICE_INFO_SUPPORTED_PARTITIONS)
                .into_iter()
                .filter_map(partition_name)
                .collect(),
            hidden_from_sycl: device
                .reason(FERRULE_DEVICE_INFO_HIDDEN_FROM_SYCL)
                .and_then(filled)
                .or(is_off_allowlist.then(|| by_allowlist.into())),
            runs_spirv: spirv_obstacle.as_ref().map(String::is_empty),
            spirv_obstacle: spirv_obstacle.and_then(filled),
            served_by: Provider::of(&backends[owner].name, oneapi),
            sub_devices: with_sub_devices.then(|| SubDevice::below(device, &selector)),
            selector,
            owner,
        }
    }
}

impl SubDevice {
    /// The parts that the hardware has. Those that a program may cut for itself are not made.
    fn below(device: runtime::Device<'_>, selector: &str) -> Vec<Self> {
        let part = |label, device: runtime::Device<'_>, sub_devices| Self {
            label,
            compute_units: device.value(UR_DEVICE_INFO_MAX_COMPUTE_UNITS),
            sub_devices,
        };
        // A selector goes two levels down, and so does the drawing.
        let domains = if selector.matches('.').count() < 2 {
            device.sub_devices(query::NEXT_DOMAIN)
        } else {
            Vec::new()
        };
        if domains.is_empty() {
            let slices = device.sub_devices(UR_DEVICE_PARTITION_BY_CSLICE).into_iter().enumerate();
            return slices.map(|(index, slice)| part(format!("slice {index}"), slice, Vec::new())).collect();
        }
        let labelled =
            domains.into_iter().enumerate().map(|(index, domain)| (format!("{selector}.{index}"), domain));
        labelled.map(|(label, domain)| part(label.clone(), domain, Self::below(domain, &label))).collect()
    }
}

fn type_name(kind: Raw<ur_device_type_t>) -> &'static str {
    match kind.get() {
        Some(UR_DEVICE_TYPE_GPU) => "gpu",
        Some(UR_DEVICE_TYPE_CPU) => "cpu",
        Some(UR_DEVICE_TYPE_FPGA) => "fpga",
        _ => "other",
    }
}

fn partition_name(partition: Raw<ur_device_partition_t>) -> Option<&'static str> {
    match partition.get()? {
        UR_DEVICE_PARTITION_EQUALLY => Some("equally"),
        UR_DEVICE_PARTITION_BY_COUNTS => Some("by_counts"),
        UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN => Some("by_affinity_domain"),
        UR_DEVICE_PARTITION_BY_CSLICE => Some("by_cslice"),
        _ => None,
    }
}

fn uuid_text(uuid: [u8; 16]) -> String {
    let digits = format!("{:032x}", u128::from_be_bytes(uuid));
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-")
}

fn text(array: &[c_char]) -> String {
    query::until_nul(array.iter().map(|&character| character as u8)).trim().to_owned()
}

fn filled(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
