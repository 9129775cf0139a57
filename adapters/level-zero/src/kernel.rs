//! Kernels. The driver keeps a launch's settings on the kernel, so each launch sets them under a lock.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null;
use std::sync::Arc;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{
    self, Argument, Device as _, KernelLimits, KernelMetadata, KernelSetting, Launch, Native, Object,
};
use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Result, ensure, error};
use level_zero_sys::*;

use crate::device::Device;
use crate::driver::{Owned, call, get, get_all, text, ze};
use crate::list::{CommandList, EventArgs};
use crate::{LevelZero, conv};

/// The least local memory that hardware gives a group. It gives more in powers of two.
const LOCAL_MEMORY_STEP: usize = 1024;

pub type SharedModule = Arc<Owned<ze_module_handle_t>>;

pub struct Kernel {
    kernel: Owned<ze_kernel_handle_t>,
    state: Mutex<KernelState, rank::BackendKernel>,
    /// The kernel's module and name, unless it was imported.
    origin: Option<(SharedModule, CString)>,
}

/// The lock around this also guards the settings that the driver keeps on the kernel.
#[derive(Default)]
struct KernelState {
    /// The global offset that the driver has now.
    offset: [u32; 3],
    /// A second kernel object for occupancy queries. It has no arguments, so no launch affects its answers.
    probe: Option<Owned<ze_kernel_handle_t>>,
}

fn create(module: &SharedModule, name: &CStr) -> Result<Owned<ze_kernel_handle_t>> {
    let desc = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
    // SAFETY: the module is live, and the name is a C string.
    unsafe { Owned::new(ze().zeKernelDestroy, |out| call!(zeKernelCreate(module.handle(), &desc, out))) }
}

/// # Safety
/// The kernel must be live, and the caller must hold the lock on its settings.
unsafe fn set_group_size(kernel: ze_kernel_handle_t, local: [usize; 3]) -> Result {
    let [x, y, z] = local.map(|size| size as u32);
    // SAFETY: the caller vouches for the kernel.
    unsafe { call!(zeKernelSetGroupSize(kernel, x, y, z)) }
}

impl Kernel {
    pub fn new(module: &SharedModule, name: &CStr) -> Result<Self> {
        let kernel = create(module, name).map_err(|error| match error.code() {
            code @ UR_RESULT_ERROR_INVALID_KERNEL_NAME => error!(code, "the program has no kernel {name:?}"),
            _ => error,
        })?;
        Ok(Self::with(kernel, Some((module.clone(), name.into()))))
    }

    /// Returns the kernel and its name.
    ///
    /// # Safety
    /// `native` must be a live kernel.
    pub unsafe fn import(native: Native) -> Result<(Self, String)> {
        // SAFETY: the caller vouches for the handle, and `get_all` supplies the array.
        unsafe {
            let name = get_all(|size, out| call!(zeKernelGetName(native.handle.into(), size, out)))?;
            Ok((Self::with(Owned::import(ze().zeKernelDestroy, native), None), text(&name)))
        }
    }

    fn with(kernel: Owned<ze_kernel_handle_t>, origin: Option<(SharedModule, CString)>) -> Self {
        Self { kernel, state: Mutex::default(), origin }
    }

    /// # Safety
    /// The kernel, its arguments and the events must live until the launch is done.
    pub unsafe fn launch(
        &self,
        list: &mut CommandList,
        launch: &Launch<LevelZero>,
        events: EventArgs,
    ) -> Result {
        let (kernel, geometry) = (self.kernel.handle(), launch.geometry);
        let offset = conv::narrow(geometry.offset).ok_or_else(|| {
            error!(
                UR_RESULT_ERROR_INVALID_VALUE,
                "the offset {:?} is past Level Zero's 32 bits", geometry.offset
            )
        })?;
        let [x, y, z] = geometry.groups.map(|count| count as u32);
        let groups = &ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z };

        let mut state = self.state.lock();
        if state.offset != offset {
            // SAFETY: the lock is held.
            unsafe { call!(zeKernelSetGlobalOffsetExp?(kernel, offset[0], offset[1], offset[2])) }?;
            state.offset = offset;
        }
        // SAFETY: the lock is held.
        unsafe { set_group_size(kernel, geometry.local) }?;
        for (index, argument) in (0..).zip(launch.arguments) {
            let word = match argument {
                Argument::Pointer(address) => address.0,
                Argument::Image(image) => image.image.handle().0,
                Argument::Sampler(sampler) => sampler.0.handle().0,
                _ => 0,
            };
            let (size, value) = match argument {
                Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
                Argument::Local { size, .. } => (*size, null()),
                _ if word == 0 => (size_of_val(&word), null()),
                _ => (size_of_val(&word), (&raw const word).cast()),
            };
            // SAFETY: the lock is held, and the value is null or has this size.
            unsafe { call!(zeKernelSetArgumentValue(kernel, index, size, value)) }?;
        }
        // Without the driver's cooperative launch, the kit lets only a single group through.
        let (list, list_is_cooperative, (signal, count, waits)) =
            (list.handle(), list.is_cooperative, events.raw());
        // SAFETY: the append copies the settings, and the caller keeps the rest alive.
        unsafe {
            if launch.cooperative && list_is_cooperative {
                call!(zeCommandListAppendLaunchCooperativeKernel(list, kernel, groups, signal, count, waits))
            } else {
                call!(zeCommandListAppendLaunchKernel(list, kernel, groups, signal, count, waits))
            }
        }
    }

    fn attributes(&self) -> Result<String> {
        let bytes = get_all(|size, mut out: *mut c_char| {
            let out = if out.is_null() { std::ptr::null_mut() } else { &raw mut out };
            // SAFETY: the driver takes a pointer to the pointer to `get_all`'s array.
            unsafe { call!(zeKernelGetSourceAttributes(self.kernel.handle(), size, out)) }
        })?;
        Ok(text(&bytes))
    }

    /// The driver's count for the module's device, and the local memory that the kernel itself declares.
    fn suggested_groups(&self, local: [usize; 3]) -> Result<(u32, usize)> {
        let probe = &mut self.state.lock().probe;
        if let (None, Some((module, name))) = (&*probe, &self.origin) {
            *probe = Some(create(module, name)?);
        }
        let kernel = probe.as_ref().unwrap_or(&self.kernel).handle();
        // SAFETY: the lock is held, and the results are writable.
        unsafe {
            set_group_size(kernel, local)?;
            let declared = get(|out| call!(zeKernelGetProperties(kernel, out)))?.localMemSize;
            Ok((get(|out| call!(zeKernelSuggestMaxCooperativeGroupCount(kernel, out)))?, declared as usize))
        }
    }
}

impl Object for Kernel {
    fn native(&self) -> Result<usize> {
        Ok(self.kernel.handle().0)
    }
}

impl backend::Kernel<LevelZero> for Kernel {
    fn limits(&self, device: &'static Device) -> Result<KernelLimits> {
        let mut limit = ze_kernel_max_group_size_properties_ext_t::default();
        let mut kernel = ze_kernel_properties_t { pNext: limit.as_next(), ..Default::default() };
        // SAFETY: both structs are writable.
        unsafe { call!(zeKernelGetProperties(self.kernel.handle(), &mut kernel)) }?;
        // Older drivers leave the extension's struct as it is.
        let limits = [limit.maxGroupSize, kernel.maxNumSubgroups * kernel.maxSubgroupSize];
        let of_device = device.hardware.compute.maxTotalGroupSize;
        let max_group_size = limits.into_iter().find(|&limit| limit > 0).unwrap_or(of_device).min(of_device);
        let required = [kernel.requiredGroupSizeX, kernel.requiredGroupSizeY, kernel.requiredGroupSizeZ];
        Ok(KernelLimits {
            argument_count: Some(kernel.numKernelArgs),
            max_group_size: max_group_size as usize,
            preferred_multiple: kernel.maxSubgroupSize as usize,
            max_sub_group_size: kernel.maxSubgroupSize,
            static_local_bytes: kernel.localMemSize as usize,
            private_bytes: kernel.privateMemSize as usize,
            spill_bytes: Some(kernel.spillMemSize),
            declared: KernelMetadata {
                required_group_size: (required[0] > 0).then(|| required.map(|size| size.max(1) as usize)),
                required_sub_group_size: Some(kernel.requiredSubgroupSize).filter(|&size| size > 0),
                ..Default::default()
            },
            required_sub_group_count: kernel.requiredNumSubGroups,
            attributes: self.attributes()?,
            ..Default::default()
        })
    }

    /// The driver's count is for the whole root device, and leaves out local arguments. So this limits it by
    /// local memory, and then scales it to this device's part of the root. Each step rounds down.
    fn max_cooperative_groups(
        &self,
        device: &'static Device,
        local: [usize; 3],
        local_bytes: usize,
    ) -> Result<u32> {
        let (root, (suggested, declared)) = (device.root, self.suggested_groups(local)?);
        let mut groups = u64::from(suggested);
        if local_bytes > 0 {
            let of_group = (declared + local_bytes).next_power_of_two().max(LOCAL_MEMORY_STEP);
            let on_subslice = (root.compute.maxSharedLocalMemory as usize / of_group).max(1) as u64;
            groups = groups.min(on_subslice * u64::from(root.subslices() / root.compute_engines()));
        }
        let share = u64::from(device.description().compute_units) * u64::from(root.compute_engines());
        let whole = u64::from(root.execution_units()) * u64::from(device.hardware.compute_engines());
        ensure!(whole > 0, UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "the driver does not tell the device's size");
        Ok((groups * share.min(whole) / whole).max(1) as u32)
    }

    fn configure(&self, setting: KernelSetting) -> Result {
        let all = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        let (kernel, _settings) = (self.kernel.handle(), self.state.lock());
        // SAFETY: the lock is held.
        unsafe {
            match setting {
                // Addresses that `Reaches` named may still need the flags, so they are never cleared.
                KernelSetting::IndirectAccess(false) => Ok(()),
                KernelSetting::IndirectAccess(true) | KernelSetting::Reaches(_) => {
                    call!(zeKernelSetIndirectAccess(kernel, all))
                }
                KernelSetting::Cache(UR_KERNEL_CACHE_CONFIG_LARGE_SLM) => {
                    call!(zeKernelSetCacheConfig(kernel, ZE_CACHE_CONFIG_FLAG_LARGE_SLM))
                }
                KernelSetting::Cache(UR_KERNEL_CACHE_CONFIG_LARGE_DATA) => {
                    call!(zeKernelSetCacheConfig(kernel, ZE_CACHE_CONFIG_FLAG_LARGE_DATA))
                }
                KernelSetting::Cache(_) => call!(zeKernelSetCacheConfig(kernel, 0)),
            }
        }
    }
}
