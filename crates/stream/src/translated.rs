//! Programs made from SPIR-V. Each of their kernels is compiled into a module of its own.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use ferrule_jit::{self as jit, Compiled, Dispatch, GroupSize, Range, SPARE_LOCAL_BYTES, Signature, Variant};
use ferrule_kit::Result;
use ferrule_kit::backend::{Address, Backend, Geometry, KernelLimits, Launch};
use once_cell::sync::OnceCell;

use crate::api::{STREAM_NON_BLOCKING, output};
use crate::device::Device;
use crate::function::{Function, Parameters, Standalone, place};
use crate::gpu::Gpu;
use crate::vendor::Attribute;

/// Bounds on the size of a group are powers of two, and no GPU has groups of more than 2¹⁰ items.
const BOUNDS: usize = 11;

pub type Code = jit::Program<Arc<Kernel>>;

pub struct Program {
    pub code: Code,
    gpu: &'static Gpu,
    globals: OnceCell<DeviceMemory>,
}

struct DeviceMemory(&'static Gpu, Address);

pub struct Kernel {
    gpu: &'static Gpu,
    source: jit::Kernel,
    signature: Signature,
    pub parameter_sizes: Vec<usize>,
    globals: Address,
    /// The variant that nearly every launch takes: a narrow range, and no bound on the group.
    usual: Loaded,
    wide: OnceCell<Box<Loaded>>,
    /// By range, and by the logarithm of the bound.
    bounded: [[OnceCell<Box<Loaded>>; BOUNDS]; 2],
}

/// One variant of a kernel.
struct Loaded {
    module: Standalone,
    limits: KernelLimits,
}

impl Program {
    pub fn new(gpu: &'static Gpu, code: Code) -> Self {
        Self { code, gpu, globals: OnceCell::new() }
    }

    pub fn kernel(&self, name: &CStr) -> Result<Arc<Kernel>> {
        let gpu = self.gpu;
        self.code.kernel(name, |source| {
            let source = source.with_sub_group_size(gpu.attribute(Attribute::WarpSize)? as u32);
            let compiled =
                source.compile(gpu.compiler()?, Variant { group: GroupSize::Any, range: Range::Narrow })?;
            let signature = source.signature(&compiled.translation);
            Ok(Arc::new(Kernel {
                gpu,
                parameter_sizes: signature.sizes(),
                signature,
                source,
                globals: if compiled.translation.uses_globals { self.globals()? } else { Address::NULL },
                usual: Loaded::new(gpu, compiled)?,
                wide: OnceCell::new(),
                bounded: Default::default(),
            }))
        })
    }

    pub fn global(&self, name: &CStr) -> Result<(Address, usize)> {
        let (offset, size) = self.code.global(name)?;
        Ok((self.globals()? + offset, size))
    }

    fn globals(&self) -> Result<Address> {
        let make = || -> Result<_> {
            let (gpu, api, globals) = (self.gpu, self.gpu.enter()?, self.code.globals());
            let size = globals.size as usize;
            // SAFETY: the first calls each write one handle. The image has that size, and it and the stream
            // outlive the copy.
            unsafe {
                let memory = DeviceMemory(gpu, output(|address| api.allocate_device(address, size.max(1)))?);
                let image = globals.image(memory.1.0 as u64);
                let stream = output(|stream| api.stream_create(stream, STREAM_NON_BLOCKING, 0))?;
                let copied = gpu.driver.copy(memory.1, Address::of(image.as_ptr()), size, stream);
                let done = api.stream_synchronize(stream);
                gpu.release(|api| api.stream_destroy(stream));
                copied.and(done.map_err(Into::into)).map(|()| memory)
            }
        };
        Ok(self.globals.get_or_try_init(make)?.1)
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and no work uses it.
        self.0.release(|api| unsafe { api.free(self.1) });
    }
}

impl Loaded {
    fn new(gpu: &'static Gpu, Compiled { code, translation }: Compiled) -> Result<Self> {
        // SAFETY: the code is as the driver's own compiler gave it.
        let module =
            unsafe { Standalone::load(gpu, &code, &CString::new(translation.entry).unwrap_or_default()) }?;
        Ok(Self { limits: module.function.limits()?, module })
    }
}

impl Kernel {
    pub fn limits(&self, device: &Device) -> KernelLimits {
        let max_group_size = device.description.max_group_size;
        self.signature.limits(KernelLimits { max_group_size, ..self.usual.limits.clone() })
    }

    /// The variants that launches have needed so far.
    pub fn loaded(&self) -> impl Iterator<Item = &Function> {
        let others =
            self.bounded.iter().flatten().chain([&self.wide]).filter_map(|cell| cell.get().map(Box::as_ref));
        others.chain([&self.usual]).map(|variant| &variant.module.function)
    }

    pub fn max_cooperative_groups(
        &self,
        device: &Device,
        group_size: usize,
        local_bytes: usize,
    ) -> Result<u32> {
        let (function, description) = (self.function(Range::Wide, group_size)?, &device.description);
        let per_unit =
            function.occupancy(group_size, self.with_spare(device, local_bytes), description.local_memory)?;
        Ok(per_unit * description.compute_units)
    }

    #[inline(always)]
    pub fn dispatch(&self, device: &Device, geometry: &Geometry) -> Result<Dispatch> {
        self.signature.dispatch(geometry, device.max_grid(geometry.local), self.globals)
    }

    /// Lists the launch's parameters, the last of which is in `dispatch`, and gives the variant that can run it.
    #[inline(always)]
    pub fn prepare<B: Backend>(
        &self,
        launch: &Launch<B>,
        dispatch: &Dispatch,
        parameters: &mut Parameters,
    ) -> Result<&Function> {
        self.signature.list(launch.arguments, |value| parameters.push(value.cast_mut()))?;
        parameters.push(place(&dispatch.hidden));
        // The count of groups that run together must hold with any offset, so it is the wide variant's.
        let range = if launch.cooperative { Range::Wide } else { dispatch.range };
        let [x, y, z] = launch.geometry.local;
        self.function(range, x * y * z)
    }

    /// The dynamic local memory for a launch that asks for `bytes`.
    #[inline(always)]
    pub fn with_spare(&self, device: &Device, bytes: usize) -> usize {
        if bytes == 0 && !self.signature.declares_local_memory() {
            return 0;
        }
        let room = device.description.local_memory.saturating_sub(self.usual.limits.static_local_bytes);
        (bytes + SPARE_LOCAL_BYTES).min(room).max(bytes)
    }

    #[inline(always)]
    fn function(&self, range: Range, group_size: usize) -> Result<&Function> {
        let is_usual = range == Range::Narrow && group_size <= self.usual.limits.max_group_size;
        Ok(&if is_usual { &self.usual } else { self.other(range, group_size)? }.module.function)
    }

    /// A bound on the group makes the compiler use fewer registers, so only launches that need one get one.
    #[inline(never)]
    fn other(&self, range: Range, group_size: usize) -> Result<&Loaded> {
        let load = |group| -> Result<_> {
            let compiled = self.source.compile(self.gpu.compiler()?, Variant { group, range })?;
            Ok(Box::new(Loaded::new(self.gpu, compiled)?))
        };
        if group_size <= self.usual.limits.max_group_size {
            let wide = self.wide.get_or_try_init(|| load(GroupSize::Any))?;
            if group_size <= wide.limits.max_group_size {
                return Ok(wide);
            }
        }
        let logarithm = (group_size.next_power_of_two().ilog2() as usize).min(BOUNDS - 1);
        Ok(self.bounded[range as usize][logarithm]
            .get_or_try_init(|| load(GroupSize::AtMost(1 << logarithm)))?)
    }
}
