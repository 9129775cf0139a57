//! The visible devices by ordinal, and where each sits in the machine.

mod sysfs;

use std::ffi::c_char;
use std::ptr;
use std::sync::OnceLock;

use ferrule_abi::*;
use ferrule_support::selector::Selector;
use ferrule_support::sync::{Mutex, rank};
use ferrule_support::{BackendName, query};

use self::sysfs::{PciAddress, Sysfs};
use crate::backends::Backend;
use crate::reply::Result;
use crate::selection::{self, Selected};
use crate::table::Table;

pub struct Topology {
    devices: Vec<VisibleDevice>,
    sysfs: Sysfs,
    /// The NUMA node of each bus.
    buses: OnceLock<Vec<Option<u32>>>,
}

struct VisibleDevice {
    context: OnceLock<SharedContext>,
    /// It keeps two threads from each making a context.
    making_context: Mutex<(), rank::SharedContext>,
    selected: Selected,
    backend: Raw<ur_backend_t>,
    location: OnceLock<Location>,
}

#[derive(Clone, Copy)]
struct Location {
    address: Option<PciAddress>,
    node: Option<u32>,
}

impl Topology {
    pub fn find(backends: &[Backend], selector: &Selector, api: &'static Table) -> Self {
        let adapters = backends.iter().filter_map(|backend| backend.ready());
        let devices = adapters.flat_map(|adapter| {
            selection::of_adapter(adapter, selector, api).into_iter().map(|selected| VisibleDevice {
                context: OnceLock::new(),
                making_context: Mutex::default(),
                selected,
                backend: adapter.backend,
                location: OnceLock::new(),
            })
        });
        Self { devices: devices.collect(), sysfs: Sysfs::from_env(), buses: OnceLock::new() }
    }

    pub fn device_count(&self) -> u32 {
        self.devices.len() as u32
    }

    pub fn device(&self, ordinal: u32) -> Result<ur_device_handle_t> {
        Ok(self.entry(ordinal)?.selected.device.handle())
    }

    pub fn describe(&self, ordinal: u32) -> Result<ferrule_device_description_t> {
        let entry = self.entry(ordinal)?;
        let (Selected { device, path, .. }, location) = (&entry.selected, self.location(entry));
        let backend = BackendName::from_abi(entry.backend).map_or("*", BackendName::as_str);
        let indices: Vec<_> = path.iter().map(usize::to_string).collect();
        Ok(ferrule_device_description_t {
            name: c_array(&query::until_nul(device.bytes(UR_DEVICE_INFO_NAME)?)),
            selector: c_array(&format!("{backend}:{}", indices.join("."))),
            pciAddress: c_array(&location.address.map(|address| address.to_string()).unwrap_or_default()),
            uuid: device.value(UR_DEVICE_INFO_UUID).unwrap_or_default(),
            memorySize: device.value(UR_DEVICE_INFO_GLOBAL_MEM_SIZE).unwrap_or_default(),
            backend: entry.backend,
            deviceType: device.value(UR_DEVICE_INFO_TYPE)?,
            index: path[0] as u32,
            numaNode: location.node.map_or(-1, |node| node as i32),
        })
    }

    pub fn bus_count(&self) -> u32 {
        self.buses().len() as u32
    }

    pub fn bus_of(&self, ordinal: u32) -> Result<u32> {
        let node = self.location(self.entry(ordinal)?).node;
        position(self.buses().iter().map(|&bus| bus == node))
    }

    pub fn first_on_bus(&self, bus: u32) -> Result<u32> {
        let node = *self.buses().get(bus as usize).ok_or(UR_RESULT_ERROR_INVALID_VALUE)?;
        position(self.devices.iter().map(|entry| self.location(entry).node == node))
    }

    pub fn nearby_cpus(&self, ordinal: u32) -> Result<Vec<u32>> {
        let Location { address, node } = self.location(self.entry(ordinal)?);
        Ok(self.sysfs.nearby_cpus(address, node))
    }

    /// The device's context. A failure is not kept, so the next call tries again.
    pub fn context(&self, ordinal: u32) -> Result<ur_context_handle_t> {
        let entry = self.entry(ordinal)?;
        let _alone = entry.context.get().is_none().then(|| entry.making_context.lock());
        if let Some(context) = entry.context.get() {
            return Ok(context.handle);
        }
        let made = SharedContext::new(&entry.selected)?;
        Ok(entry.context.get_or_init(|| made).handle)
    }

    fn entry(&self, ordinal: u32) -> Result<&VisibleDevice> {
        self.devices.get(ordinal as usize).ok_or(UR_RESULT_ERROR_INVALID_VALUE.into())
    }

    fn location(&self, entry: &VisibleDevice) -> Location {
        *entry.location.get_or_init(|| {
            let address = entry.selected.root.bytes(UR_DEVICE_INFO_PCI_ADDRESS).ok();
            let address = address.and_then(|bytes| PciAddress::parse(&query::until_nul(bytes)));
            Location { address, node: self.sysfs.node_of(address) }
        })
    }

    /// The nodes that have devices, in rising order. Devices whose node is unknown share the last bus.
    fn buses(&self) -> &[Option<u32>] {
        self.buses.get_or_init(|| {
            let mut nodes: Vec<_> = self.devices.iter().map(|entry| self.location(entry).node).collect();
            nodes.sort_by_key(|&node| (node.is_none(), node));
            nodes.dedup();
            nodes
        })
    }
}

struct SharedContext {
    api: &'static Table,
    handle: ur_context_handle_t,
}

// SAFETY: the API lets any thread use any handle.
unsafe impl Send for SharedContext {}
// SAFETY: as above.
unsafe impl Sync for SharedContext {}

impl SharedContext {
    fn new(selected: &Selected) -> Result<Self> {
        let (api, mut handle) = (selected.device.api(), ptr::null_mut());
        // SAFETY: one live device, and somewhere to put the context.
        unsafe { api.urContextCreate(1, &selected.device.handle(), ptr::null(), &mut handle) }
            .into_result()?;
        ferrule_layers::keep_for_process(handle.cast());
        Ok(Self { api, handle })
    }
}

impl Drop for SharedContext {
    fn drop(&mut self) {
        // SAFETY: this value holds a reference.
        unsafe { self.api.urContextRelease(self.handle) };
    }
}

fn position(mut matches: impl Iterator<Item = bool>) -> Result<u32> {
    Ok(matches.position(|matches| matches).ok_or(UR_RESULT_ERROR_INVALID_VALUE)? as u32)
}

/// `text` and a NUL, cut at a character's end if it is too long.
fn c_array<const N: usize>(text: &str) -> [c_char; N] {
    let text = &text.as_bytes()[..text.floor_char_boundary(N - 1)];
    std::array::from_fn(|index| text.get(index).map_or(0, |&byte| byte as c_char))
}
