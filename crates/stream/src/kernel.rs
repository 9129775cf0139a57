//! Kernels, and the launch itself.

use std::ffi::{CString, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use ferrule_kit::abi::*;
use ferrule_kit::backend::{self as kit, Argument, Geometry, KernelLimits, KernelSetting, Launch};
use ferrule_kit::support::BackendName;
use ferrule_kit::support::checker::is_checked;
use ferrule_kit::{Error, Result, ensure, error};
use once_cell::sync::OnceCell;
use smallvec::SmallVec;

use crate::api::{
    FUNCTION_MAX_DYNAMIC_SHARED, FUNCTION_MAX_THREADS, FUNCTION_PRIVATE_BYTES, FUNCTION_REGISTERS,
    FUNCTION_SHARED_BYTES, FUNCTION_SHARED_CARVEOUT, RawFunction, RawModule, output,
};
use crate::device::Device;
use crate::fill::place;
use crate::gpu::{Gpu, hint};
use crate::program::find_function;
use crate::{Attribute, Engine, RawLaunch, Vendor};

/// The compiler gives a kernel that reads its global id a second entry, with the offset as a last parameter.
pub const OFFSET_SUFFIX: &str = "_with_offset";

/// Small enough to fill a compute unit whatever the registers, and large enough to hide a group's start.
const BEST_GROUP_SIZE: usize = 256;

/// Parameters that a launch lists without allocating.
const INLINE_PARAMETERS: usize = 128;

type Parameters = SmallVec<[*mut c_void; INLINE_PARAMETERS]>;

pub struct Kernel {
    gpu: &'static Gpu,
    module: RawModule,
    name: String,
    plain: Entry,
    with_offset: OnceCell<Option<Entry>>,
    parameter_sizes: Option<Vec<usize>>,
    /// Why it must not run, if its compiler got it wrong.
    pub defect: Option<String>,
}

struct Entry {
    function: RawFunction,
    /// The dynamic local memory that a launch is known to be allowed.
    allowed_bytes: AtomicUsize,
}

impl Entry {
    fn new(function: RawFunction) -> Self {
        Self { function, allowed_bytes: AtomicUsize::new(0) }
    }

    fn attribute(&self, gpu: &Gpu, attribute: i32) -> Result<usize> {
        // SAFETY: the module outlives its kernels, and the call writes one integer.
        Ok(output(|value| unsafe { gpu.api.function_attribute(value, attribute, self.function) })?.max(0)
            as usize)
    }

    /// The function, made ready for launches with this much dynamic local memory.
    #[inline]
    fn for_local_bytes(&self, device: &Device, bytes: usize) -> Result<RawFunction> {
        if bytes > self.allowed_bytes.load(Acquire) {
            self.allow(device, bytes)?;
        }
        Ok(self.function)
    }

    /// Opts in to all that the device has, so that threads with different needs cannot undo each other.
    #[cold]
    fn allow(&self, device: &Device, bytes: usize) -> Result {
        device.gpu.enter()?;
        let (gpu, fixed) = (device.gpu, self.attribute(device.gpu, FUNCTION_SHARED_BYTES)?);
        let mut allowed = gpu.attribute(Attribute::LocalMemory)?.saturating_sub(fixed);
        if bytes > allowed {
            allowed = device.description.local_memory.saturating_sub(fixed);
            // SAFETY: the module outlives its kernels.
            unsafe {
                gpu.api.function_set_attribute(self.function, FUNCTION_MAX_DYNAMIC_SHARED, allowed as i32)
            }?;
        }
        self.allowed_bytes.fetch_max(allowed, Release);
        Ok(())
    }
}

impl Kernel {
    pub fn new(
        gpu: &'static Gpu,
        module: RawModule,
        function: RawFunction,
        name: &str,
        image: &[u8],
    ) -> Result<Self> {
        let parameter_sizes =
            gpu.driver.parameter_sizes(function, &CString::new(name).unwrap_or_default(), image)?;
        let plain = Entry::new(function);
        Ok(Self {
            gpu,
            module,
            name: name.into(),
            plain,
            with_offset: OnceCell::new(),
            parameter_sizes,
            defect: None,
        })
    }

    /// Looked up on first need, because the driver may load a function only when it is asked for.
    fn offset_entry(&self) -> Result<Option<&Entry>> {
        let find = || -> Result<_> {
            self.gpu.enter()?;
            let name = format!("{}{OFFSET_SUFFIX}", self.name);
            // A checker reports every driver call that fails, so there the entry is first looked for in a list.
            let names = is_checked().then(|| self.gpu.driver.kernel_names(self.module, &[]).ok()).flatten();
            if names.is_some_and(|names| !names.contains(&name)) {
                return Ok(None);
            }
            let name = CString::new(name).unwrap_or_default();
            Ok(find_function(self.gpu, self.module, &name)?.map(Entry::new))
        };
        Ok(self.with_offset.get_or_try_init(find)?.as_ref())
    }

    /// Lists where each argument's value is. The driver reads as many bytes there as the parameter has.
    #[inline(always)]
    fn list<V: Vendor>(&self, arguments: &[Argument<Engine<V>>], parameters: &mut Parameters) -> Result {
        let sizes = self.parameter_sizes.as_deref();
        let count = sizes.map_or(arguments.len(), <[_]>::len);
        if arguments.len() < count {
            return Err(self.too_few_arguments(arguments.len(), count));
        }
        for (index, argument) in arguments[..count].iter().enumerate() {
            let (value, size) = match argument {
                Argument::Value(bytes) => (place(&bytes[..]), bytes.len()),
                Argument::Pointer(address) => (place(address), size_of::<usize>()),
                // The parameter has 32 bits, which are the first of a little-endian number.
                Argument::Local { offset, .. } => (place(offset), size_of::<usize>()),
                Argument::Image(image) => (place(&image.surface), size_of::<u64>()),
                Argument::Sampler(sampler) => (place(&sampler.bits), size_of::<u64>()),
                Argument::Buffer(buffer) => match **buffer {},
            };
            let needed = sizes.map_or(0, |sizes| sizes[index]);
            if size < needed {
                return Err(self.short_argument(index, size, needed));
            }
            parameters.push(value);
        }
        Ok(())
    }

    /// Adds the parameters that the caller does not set, and gives the entry that takes them.
    #[cold]
    fn complete(
        &self,
        geometry: &Geometry,
        offset: &mut [u32; 3],
        parameters: &mut Parameters,
    ) -> Result<&Entry> {
        *offset = narrow_offset(geometry)?;
        // A kernel without the second entry never reads its ids, so the offset makes no difference to it.
        let with_offset = if *offset == [0; 3] { None } else { self.offset_entry()? };
        parameters.extend(with_offset.map(|_| place(offset)));
        if self.parameter_sizes.is_none() {
            // The driver reads an address for every parameter, also for those that the caller forgot.
            static ZEROES: [u8; 4096] = [0; _];
            parameters.resize(parameters.len().max(INLINE_PARAMETERS), place(&ZEROES));
        }
        Ok(with_offset.unwrap_or(&self.plain))
    }

    #[cold]
    fn too_few_arguments(&self, set: usize, count: usize) -> Error {
        error!(
            UR_RESULT_ERROR_INVALID_KERNEL_ARGS,
            "{} takes {count} arguments, and {set} are set", self.name
        )
    }

    #[cold]
    fn short_argument(&self, index: usize, size: usize, needed: usize) -> Error {
        let code = UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        error!(code, "argument {index} of {} has {size} bytes, and its parameter {needed}", self.name)
    }
}

/// Calls `issue` with the launch as the driver takes it, in which each parameter has a value that is long enough.
#[inline(always)]
pub fn prepare<V: Vendor, T>(
    device: &Device,
    launch: &Launch<Engine<V>>,
    issue: impl FnOnce(&RawLaunch) -> Result<T>,
) -> Result<T> {
    let &Launch { kernel, geometry, local_bytes, cooperative, cluster, .. } = launch;
    let [x, y, z] = geometry.global;
    if x | y | z > device.max_items {
        check_range(geometry, device.max_items)?;
    }
    let mut parameters = Parameters::new();
    kernel.list(launch.arguments, &mut parameters)?;

    let (mut entry, mut offset) = (&kernel.plain, [0; 3]);
    if geometry.offset != [0; 3] || kernel.parameter_sizes.is_none() {
        entry = kernel.complete(geometry, &mut offset, &mut parameters)?;
    }
    issue(&RawLaunch {
        function: entry.for_local_bytes(device, local_bytes)?,
        groups: geometry.groups.map(|count| count as u32),
        local: geometry.local.map(|size| size as u32),
        local_bytes: local_bytes as u32,
        cooperative,
        cluster,
        parameters: parameters.as_mut_ptr(),
    })
}

#[cold]
fn check_range(geometry: &Geometry, most: usize) -> Result {
    ensure!(
        geometry.global.iter().all(|&items| items <= most),
        UR_RESULT_ERROR_INVALID_WORK_ITEM_SIZE,
        "a range of {:?} is past the device's {most} work-items along an axis",
        geometry.global
    );
    Ok(())
}

fn narrow_offset(geometry: &Geometry) -> Result<[u32; 3]> {
    match geometry.offset.map(u32::try_from) {
        [Ok(x), Ok(y), Ok(z)] => Ok([x, y, z]),
        _ => Err(error!(
            UR_RESULT_ERROR_INVALID_VALUE,
            "the global offset {:?} does not fit the 32 bits that kernels for this device take",
            geometry.offset
        )),
    }
}

impl kit::Object for Kernel {
    fn native(&self) -> Result<usize> {
        Ok(self.plain.function.0)
    }
}

impl<V: Vendor> kit::Kernel<Engine<V>> for Kernel {
    fn limits(&self, _device: &'static Device) -> Result<KernelLimits> {
        self.gpu.enter()?;
        let attribute = |attribute| self.plain.attribute(self.gpu, attribute);
        let (max_group_size, warp) =
            (attribute(FUNCTION_MAX_THREADS)?, self.gpu.attribute(Attribute::WarpSize)?);
        Ok(KernelLimits {
            argument_count: self.parameter_sizes.as_ref().map(|sizes| sizes.len() as u32),
            max_group_size,
            best_group_size: BEST_GROUP_SIZE.min(max_group_size),
            preferred_multiple: warp,
            max_sub_group_size: warp as u32,
            static_local_bytes: attribute(FUNCTION_SHARED_BYTES)?,
            private_bytes: attribute(FUNCTION_PRIVATE_BYTES)?,
            registers: Some(attribute(FUNCTION_REGISTERS)? as u32),
            registers_per_group: (V::NAME == BackendName::Cuda)
                .then(|| self.gpu.attribute(Attribute::RegistersPerGroup))
                .transpose()?,
            defect: self.defect.clone(),
            ..KernelLimits::default()
        })
    }

    fn max_cooperative_groups(
        &self,
        device: &'static Device,
        local: [usize; 3],
        local_bytes: usize,
    ) -> Result<u32> {
        let (api, size) = (self.gpu.enter()?, local.iter().product::<usize>() as i32);
        let mut per_unit = u32::MAX;
        for entry in [&self.plain].into_iter().chain(self.offset_entry()?) {
            let function = entry.for_local_bytes(device, local_bytes)?;
            // SAFETY: the module outlives its kernels, and the call writes one integer.
            let groups = output(|groups| unsafe { api.occupancy(groups, function, size, local_bytes) })?;
            per_unit = per_unit.min(groups as u32);
        }
        Ok(self.gpu.driver.cooperative_groups(per_unit * device.description.compute_units))
    }

    fn configure(&self, setting: KernelSetting) -> Result {
        // The share of the first-level cache that becomes local memory, in percent.
        let partition = match setting {
            KernelSetting::Cache(UR_KERNEL_CACHE_CONFIG_LARGE_SLM) => 100,
            KernelSetting::Cache(UR_KERNEL_CACHE_CONFIG_LARGE_DATA) => 0,
            KernelSetting::Cache(_) => -1,
            KernelSetting::IndirectAccess(_) | KernelSetting::Reaches(_) => return Ok(()),
        };
        let api = self.gpu.enter()?;
        // SAFETY: the module outlives its kernels.
        hint(unsafe { api.function_set_attribute(self.plain.function, FUNCTION_SHARED_CARVEOUT, partition) })
    }
}
