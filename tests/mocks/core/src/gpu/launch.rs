//! Checks a launch against the device and the image, and takes a copy of its arguments.

use ferrule_kernels::Param;

use super::ffi::In;
use super::host_kernels::{Code, Launch, number};
pub use super::module::Geometry;
use super::module::{Entry, Function};
use super::schedule::Work;
use super::texel::View;
use super::{Call, Error, Handle, Result, Shape, Vendor};

fn product(sizes: [u32; 3]) -> u64 {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size.into()))
}

fn within(sizes: [u32; 3], limits: [u32; 3]) -> bool {
    sizes.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
}

impl Launch {
    fn describe(&self, device: usize) -> String {
        let Geometry { grid, block, shared, cooperative, .. } = self.geometry;
        let hex = |bytes: &Vec<u8>| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let arguments: Vec<String> = self.arguments.iter().map(hex).collect();
        format!(
            "{} device={device} grid={grid:?} block={block:?} offset={:?} shared={shared} cooperative={cooperative} arguments={}",
            self.entry.name.to_string_lossy(),
            self.offset,
            arguments.join(","),
        )
    }
}

impl Call {
    fn check_geometry(&self, function: &Function, geometry: Geometry) -> Result {
        let Geometry { grid, block, shared, cluster, .. } = geometry;
        Error::INVALID_VALUE.unless(within(grid, Shape::MAX_GRID) && within(block, self.shape.max_block))?;
        Error::INVALID_VALUE.unless(product(block) <= Shape::THREADS_PER_BLOCK.into())?;
        Error::INVALID_VALUE.unless(shared <= function.max_dynamic_shared)?;
        let fits = product(block) <= function.entry.max_threads(self.shape).into();
        let as_required = function.entry.required_block.is_none_or(|required| required == block);
        if self.shape.vendor == Vendor::Amd {
            Error::LAUNCH_FAILED.unless(fits)?;
            let counted = [0, 1, 2].map(|axis| grid[axis].checked_mul(block[axis]).is_some());
            Error::INVALID_CONFIGURATION.unless(counted[0])?;
            if !(as_required && counted[1] && counted[2]) {
                return Err(
                    self.violation(Error::INVALID_VALUE, "HIP would run this launch with wrong sizes")
                );
            }
        }
        Error::INVALID_VALUE.unless(fits && as_required)?;
        let Some(cluster) = cluster else { return Ok(()) };
        let divides = (0..3).all(|axis| cluster[axis] > 0 && grid[axis].is_multiple_of(cluster[axis]));
        Error::INVALID_CLUSTER_SIZE
            .unless(divides && product(cluster) <= if function.any_cluster_size { 16 } else { 8 })
    }

    /// Reads as many arguments, each of as many bytes, as the image has. The caller's idea does not count.
    fn take_arguments(&self, entry: &Entry, parameters: In<In<u8>>) -> Result<Vec<Vec<u8>>> {
        let pointers = parameters.slice(entry.parameters.len())?.iter();
        pointers
            .zip(&entry.parameters)
            .map(|(pointer, place)| Ok(pointer.slice(place.len())?.to_vec()))
            .collect()
    }

    pub fn launch(
        &mut self,
        handle: Handle,
        geometry: Geometry,
        stream: Handle,
        parameters: In<In<u8>>,
    ) -> Result {
        self.stream_device(stream)?;
        let context = self.stream_context(stream)?;
        let work = self.kernel_work(handle, geometry, context, parameters)?;
        self.enqueue(stream, work)
    }

    /// A launch on the multiprocessors of `context`.
    pub(super) fn kernel_work(
        &mut self,
        handle: Handle,
        geometry: Geometry,
        context: Handle,
        parameters: In<In<u8>>,
    ) -> Result<Work> {
        let (current, device) = (self.current()?, self.context_device(context)?);
        let function = self.function(handle)?;
        if function.device != device || current != device {
            let what = "the function, the stream and the current context are not all of one device";
            return Err(self.violation(Error::INVALID_HANDLE, what));
        }
        self.check_geometry(function, geometry)?;
        let units = self.context_units(context)?;
        let per_unit = self.occupancy(handle, product(geometry.block) as u32, geometry.shared as usize)?;
        let resident = per_unit * units.len() as u32;
        Error::COOPERATIVE_LAUNCH_TOO_LARGE
            .unless(!geometry.cooperative || product(geometry.grid) <= resident.into())?;

        let (entry, module) = (function.entry.clone(), function.module);
        let mut arguments = self.take_arguments(&entry, parameters)?;
        let offset = match arguments.pop_if(|_| entry.name.to_bytes().ends_with(b"_with_offset")) {
            Some(bytes) => [0, 4, 8].map(|at| number(&bytes[at..at + 4]) as u32),
            None => [0; 3],
        };
        let code = Code::find(&entry, &arguments, self.ledger.knobs);
        let code = code.map_err(|why| self.violation(Error::NOT_SUPPORTED, why))?;
        let globals = self.modules.get(module)?.globals.clone();
        let launch = Launch { code, entry, geometry, arguments, offset, units, resident, globals, module };
        self.ledger.log_launch(|| launch.describe(device));
        Ok(Work::on_device(move |call, device| {
            call.check_pointers(device, &launch)?;
            let (views, gpu) = (call.views(&launch)?, call.gpu);
            call.on_device_memory(|| launch.run(&views, gpu))
        }))
    }

    /// Faults a kernel that is about to run with memory that its device cannot reach.
    fn check_pointers(&self, device: usize, launch: &Launch) -> Result {
        let name = launch.entry.name.to_string_lossy();
        let fault = |what: &str| Err(self.violation(Error::ILLEGAL_ADDRESS, format_args!("{name} {what}")));
        if !self.modules.contains(launch.module) {
            return fault("runs after its module was unloaded");
        }
        let shared = launch.geometry.shared as usize;
        if launch.typed_arguments().any(|(param, bytes)| param == Param::Local && number(bytes) > shared) {
            return fault("has a local argument past the end of its local memory");
        }
        for (address, size) in launch.memory() {
            match self.locate(device, address, size, false) {
                Ok(Some(memory)) if self.device_reaches(device, memory) => {}
                Ok(None) if self.shape.pageable_access => {}
                _ => return fault(&format!("uses {address:#x}, which device {device} cannot reach")),
            }
        }
        Ok(())
    }

    /// The images that the launch's arguments name.
    fn views(&self, launch: &Launch) -> Result<Vec<(u64, View)>> {
        let mut views = Vec::new();
        for handle in launch.arguments.iter().filter(|bytes| bytes.len() == 8).map(|bytes| number(bytes)) {
            let view = self.view(Handle(handle)).or(Err(Error::ILLEGAL_ADDRESS))?;
            views.extend(view.map(|view| (handle as u64, view)));
        }
        Ok(views)
    }
}
