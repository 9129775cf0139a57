//! Sub-devices.

use ferrule_kit::Result;
use ferrule_kit::backend::Partition;
use opencl_sys::*;

use crate::device::Device;
use crate::driver::call;
use crate::handle::{Handle, Kind, Query, list_objects};

pub fn split(parent: &Device, how: &Partition) -> Result<Vec<Device>> {
    let mut properties = match how {
        Partition::Equally(units) => vec![CL_DEVICE_PARTITION_EQUALLY, *units as isize],
        Partition::ByCounts(counts) => {
            let counts = counts.iter().map(|&count| count as isize);
            let end = CL_DEVICE_PARTITION_BY_COUNTS_LIST_END;
            [CL_DEVICE_PARTITION_BY_COUNTS].into_iter().chain(counts).chain([end]).collect()
        }
        Partition::ByAffinityDomain(domain) => {
            vec![CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, *domain as isize]
        }
        Partition::ByComputeSlice => {
            let count = parent.description.queue_indices;
            return (0..count).map(|index| parent.compute_slice(index, count)).collect();
        }
    };
    properties.push(0);
    // SAFETY: the device is live, the list ends in zero, and `list_objects` supplies the outputs.
    let ids = unsafe {
        list_objects(Kind::Device, |n, out, count| {
            call!(clCreateSubDevices(parent.id.raw(), properties.as_ptr(), n, out, count))
        })
    }?;
    let open = |id| match how {
        // Only the driver knows which domain was the next partitionable one.
        Partition::ByAffinityDomain(_) => parent.sub_device(id),
        _ => Device::open(id, parent.functions, Some(parent)),
    };
    ids.into_iter().map(open).collect()
}

/// The sub-device of `parent` that has this handle, if there is one.
///
/// # Safety
/// `native` must be a live device.
pub unsafe fn adopt(parent: &Device, native: usize) -> Result<Option<Device>> {
    // SAFETY: the caller vouches for the device, which keeps its ancestors alive.
    let share = |handle| unsafe { Handle::retain(Kind::Device, handle) };
    let mut ancestor = native;
    while ancestor != 0 && ancestor != parent.root.0 {
        ancestor = share(ancestor)?.get(CL_DEVICE_PARENT_DEVICE)?;
    }
    (ancestor != 0).then(|| parent.sub_device(share(native)?)).transpose()
}
