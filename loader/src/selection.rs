//! The devices that `ONEAPI_DEVICE_SELECTOR` leaves.

use ferrule_abi::*;
use ferrule_support::BackendName;
use ferrule_support::log::Level;
use ferrule_support::selector::{Root, Selector, Step};

use crate::adapter::Adapter;
use crate::backends::Backend;
use crate::device::Device;
use crate::log::LOG;
use crate::reply::Result;
use crate::table::Table;

pub struct Selected {
    pub device: Device,
    pub root: Device,
    /// The root's index in its backend, then the index of each sub-device on the way down.
    pub path: Vec<usize>,
}

/// The answer to `urDeviceGetSelected`. Indices count devices of every kind, so `kind` applies last.
pub fn of_platform(
    backends: &[Backend],
    selector: &Selector,
    api: &'static Table,
    platform: ur_platform_handle_t,
    kind: ur_device_type_t,
) -> Result<Vec<Device>> {
    let mut adapters = backends.iter().filter_map(|backend| backend.ready());
    let adapter = adapters.find(|adapter| adapter.platforms.contains(&platform));
    let mut selected = of_adapter(adapter.ok_or(UR_RESULT_ERROR_INVALID_PLATFORM)?, selector, api);
    // SAFETY: the platform is one of the adapter's.
    let of_kind = unsafe { Device::roots(api, platform, kind) }?;
    selected.retain(|selected| of_kind.iter().any(|root| root.handle() == selected.root.handle()));
    Ok(selected.into_iter().map(|selected| selected.device).collect())
}

/// The adapter's selected devices, each once, in the order that libsycl gives them.
pub fn of_adapter(adapter: &Adapter, selector: &Selector, api: &'static Table) -> Vec<Selected> {
    let mut selected = Vec::<Selected>::new();
    for (index, root) in roots(adapter, api).enumerate() {
        let kind = root.value(UR_DEVICE_INFO_TYPE).unwrap_or_default();
        for steps in selector.paths(Root { backend: adapter.name(), index, kind }) {
            for (device, path) in descend(&root, vec![index], steps) {
                if !selected.iter().any(|earlier| earlier.path == path) {
                    selected.push(Selected { device, root: root.clone(), path });
                }
            }
        }
    }
    selected
}

/// The devices of all the adapter's platforms. A platform that fails costs only its own.
fn roots(adapter: &Adapter, api: &'static Table) -> impl Iterator<Item = Device> {
    adapter.platforms.iter().flat_map(move |&platform| {
        // SAFETY: platforms live as long as their adapter.
        unsafe { Device::roots(api, platform, UR_DEVICE_TYPE_ALL) }.unwrap_or_else(|status| {
            let backend = adapter.name().map_or("an adapter", BackendName::as_str);
            LOG.write(Level::Error, format_args!("{backend}: urDeviceGet failed with {status:?}"));
            Vec::new()
        })
    })
}

/// The devices that `steps` lead to from `device`, which is at `path`.
fn descend(device: &Device, path: Vec<usize>, steps: &[Step]) -> Vec<(Device, Vec<usize>)> {
    let Some((step, rest)) = steps.split_first() else {
        return vec![(device.clone(), path)];
    };
    let taken = device.sub_devices().into_iter().enumerate().filter(|&(index, _)| step.takes(index));
    taken.flat_map(|(index, child)| descend(&child, [&path[..], &[index]].concat(), rest)).collect()
}
