//! Kernels, and the launch itself.

use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self as kit, KernelLimits, KernelSetting, Launch};
use ferrule_kit::{Error, Result};

use crate::device::Device;
use crate::function::Parameters;
use crate::vendor::{Engine, RawLaunch, Vendor};
use crate::{native, translated};

pub enum Kernel {
    Native(native::Kernel),
    /// Its program keeps it too, so that it is compiled once.
    Translated(Arc<translated::Kernel>),
}

/// Calls `issue` with the launch as the driver takes it, in which each parameter has a value that is long enough.
#[inline(always)]
pub fn prepare<V: Vendor, T>(
    device: &Device,
    launch: &Launch<Engine<V>>,
    issue: impl FnOnce(&RawLaunch) -> Result<T>,
) -> Result<T> {
    let &Launch { kernel, geometry, local_bytes, cooperative, cluster, .. } = launch;
    let mut parameters = Parameters::new();
    // The last parameter may point to either of these.
    let (mut offset, dispatch);
    let (function, groups, local_bytes) = match kernel {
        Kernel::Native(kernel) => {
            offset = [0; 3];
            let function = kernel.prepare(device, launch, &mut offset, &mut parameters)?;
            (function, geometry.groups.map(|count| count as u32), local_bytes)
        }
        Kernel::Translated(kernel) => {
            dispatch = kernel.dispatch(device, geometry)?;
            let function = kernel.prepare(launch, &dispatch, &mut parameters)?;
            (function, dispatch.grid, kernel.with_spare(device, local_bytes))
        }
    };
    issue(&RawLaunch {
        function: function.for_local_bytes(local_bytes, device.description.local_memory)?,
        groups,
        local: geometry.local.map(|size| size as u32),
        local_bytes: local_bytes as u32,
        cooperative,
        cluster,
        parameters: parameters.as_mut_ptr(),
    })
}

/// The size of each parameter of a prepared launch, if they are known.
#[inline(always)]
pub fn parameter_sizes(kernel: &Kernel, launch: &RawLaunch) -> Option<impl Iterator<Item = usize> + Clone> {
    let (sizes, has_offset) = match kernel {
        Kernel::Native(kernel) => (kernel.parameter_sizes.as_ref()?, launch.function != kernel.plain.raw),
        Kernel::Translated(kernel) => (&kernel.parameter_sizes, false),
    };
    Some(sizes.iter().copied().chain(has_offset.then_some(size_of::<[u32; 3]>())))
}

impl kit::Object for Kernel {
    fn native(&self) -> Result<usize> {
        match self {
            Self::Native(kernel) => Ok(kernel.plain.raw.0),
            Self::Translated(_) => Err(Error::unsupported("the native handle of a kernel made from SPIR-V")),
        }
    }
}

impl<V: Vendor> kit::Kernel<Engine<V>> for Kernel {
    fn limits(&self, device: &'static Device) -> Result<KernelLimits> {
        match self {
            Self::Native(kernel) => kernel.limits::<V>(),
            Self::Translated(kernel) => Ok(kernel.limits(device)),
        }
    }

    fn max_cooperative_groups(
        &self,
        device: &'static Device,
        [x, y, z]: [usize; 3],
        local_bytes: usize,
    ) -> Result<u32> {
        match self {
            Self::Native(kernel) => kernel.max_cooperative_groups(device, x * y * z, local_bytes),
            Self::Translated(kernel) => kernel.max_cooperative_groups(device, x * y * z, local_bytes),
        }
    }

    fn configure(&self, setting: KernelSetting) -> Result {
        let percent = match setting {
            KernelSetting::Cache(UR_KERNEL_CACHE_CONFIG_LARGE_SLM) => 100,
            KernelSetting::Cache(UR_KERNEL_CACHE_CONFIG_LARGE_DATA) => 0,
            KernelSetting::Cache(_) => -1,
            KernelSetting::IndirectAccess(_) | KernelSetting::Reaches(_) => return Ok(()),
        };
        match self {
            Self::Native(kernel) => kernel.plain.set_carveout(percent),
            Self::Translated(kernel) => {
                kernel.loaded().try_for_each(|function| function.set_carveout(percent))
            }
        }
    }
}
