//! Kernels that DPC++ compiled for the device, and its conventions for their parameters.

use std::ffi::CString;

use ferrule_kit::abi::*;
use ferrule_kit::backend::{Argument, Geometry, KernelLimits, Launch};
use ferrule_kit::support::BackendName;
use ferrule_kit::support::checker::is_checked;
use ferrule_kit::{Error, Result, ensure, error};
use once_cell::sync::OnceCell;

use crate::api::{RawFunction, RawModule};
use crate::device::Device;
use crate::function::{Function, INLINE_PARAMETERS, Parameters, place};
use crate::gpu::Gpu;
use crate::vendor::{Attribute, Engine, Vendor};

/// The compiler gives a kernel that reads its global id a second entry, with the offset as a last parameter.
pub const OFFSET_SUFFIX: &str = "_with_offset";

pub struct Kernel {
    gpu: &'static Gpu,
    module: RawModule,
    name: String,
    pub plain: Function,
    with_offset: OnceCell<Option<Function>>,
    pub parameter_sizes: Option<Vec<usize>>,
    /// Why it must not run, if its compiler got it wrong.
    pub defect: Option<String>,
}

impl Kernel {
    /// # Safety
    /// The function must be of the module, which must outlive the result.
    pub unsafe fn new(
        gpu: &'static Gpu,
        module: RawModule,
        function: RawFunction,
        name: &str,
        image: &[u8],
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let parameter_sizes =
            unsafe { gpu.driver.parameter_sizes(function, &CString::new(name).unwrap_or_default(), image) }?;
        // SAFETY: the caller's promise.
        let plain = unsafe { Function::new(gpu, function) };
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
    fn offset_entry(&self) -> Result<Option<&Function>> {
        let find = || -> Result<_> {
            self.gpu.enter()?;
            let name = format!("{}{OFFSET_SUFFIX}", self.name);
            // A checker reports every driver call that fails, so there the entry is first looked for in a list.
            // SAFETY: the module outlives its kernel.
            let names = is_checked()
                .then(|| unsafe { self.gpu.driver.kernel_names(self.module, &[]) }.ok())
                .flatten();
            if names.is_some_and(|names| !names.contains(&name)) {
                return Ok(None);
            }
            let name = CString::new(name).unwrap_or_default();
            // SAFETY: as above.
            unsafe { Function::find(self.gpu, self.module, &name) }
        };
        Ok(self.with_offset.get_or_try_init(find)?.as_ref())
    }

    pub fn limits<V: Vendor>(&self) -> Result<KernelLimits> {
        let argument_count = self.parameter_sizes.as_ref().map(|sizes| sizes.len() as u32);
        let registers_per_group = (V::NAME == BackendName::Cuda)
            .then(|| self.gpu.attribute(Attribute::RegistersPerGroup))
            .transpose()?;
        Ok(KernelLimits {
            argument_count,
            registers_per_group,
            defect: self.defect.clone(),
            ..self.plain.limits()?
        })
    }

    pub fn max_cooperative_groups(
        &self,
        device: &Device,
        group_size: usize,
        local_bytes: usize,
    ) -> Result<u32> {
        let mut per_unit = u32::MAX;
        for function in [&self.plain].into_iter().chain(self.offset_entry()?) {
            per_unit =
                per_unit.min(function.occupancy(group_size, local_bytes, device.description.local_memory)?);
        }
        Ok(self.gpu.driver.cooperative_groups(per_unit * device.description.compute_units))
    }

    /// Lists the launch's parameters, which may include `offset`, and gives the entry that takes them.
    #[inline(always)]
    pub fn prepare<V: Vendor>(
        &self,
        device: &Device,
        launch: &Launch<Engine<V>>,
        offset: &mut [u32; 3],
        parameters: &mut Parameters,
    ) -> Result<&Function> {
        let geometry = launch.geometry;
        let [x, y, z] = geometry.global;
        if x | y | z > device.max_items {
            check_range(geometry, device.max_items)?;
        }
        self.list(launch.arguments, parameters)?;
        if geometry.offset != [0; 3] || self.parameter_sizes.is_none() {
            return self.complete(geometry, offset, parameters);
        }
        Ok(&self.plain)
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
    ) -> Result<&Function> {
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
