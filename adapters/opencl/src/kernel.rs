//! Kernels and their launches.

use ferrule_kit::backend::{Argument, Geometry, KernelLimits, KernelMetadata, KernelSetting, Launch};
use parking_lot::Mutex;

use crate::handle::{asking, if_known};
use crate::memory::Svm;
use crate::prelude::*;
use crate::program;
use crate::queue::Slot;

pub struct Kernel {
    handle: Handle,
    context: Context,
    /// OpenCL keeps arguments on the kernel, so this is held from setting them until the launch is queued.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// It may reach any of the context's SVM.
    indirect: bool,
    /// The generation of the SVM list that the driver last got.
    told: u64,
}

/// A launch's index space as the driver takes it.
pub struct Range {
    pub dimensions: cl_uint,
    pub offset: *const usize,
    pub global: *const usize,
    pub local: *const usize,
}

impl From<&Geometry> for Range {
    fn from(geometry: &Geometry) -> Self {
        Self {
            dimensions: geometry.dimensions,
            offset: if geometry.offset == [0; 3] { null() } else { geometry.offset.as_ptr() },
            global: geometry.global.as_ptr(),
            local: if geometry.driver_may_pick { null() } else { geometry.local.as_ptr() },
        }
    }
}

impl Kernel {
    pub fn new(context: &Context, handle: Handle) -> Self {
        Self { handle, context: context.clone(), state: Mutex::default() }
    }

    pub fn enqueue(&self, Slot { queue, count, after, event, .. }: Slot, launch: &Launch<OpenCl>) -> Result {
        // SAFETY: the slot's handles are live, and the range points into the launch.
        self.with_arguments(launch, |kernel, Range { dimensions, offset, global, local }| unsafe {
            call!(clEnqueueNDRangeKernel(
                queue, kernel, dimensions, offset, global, local, count, after, event
            ))
        })
    }

    /// Calls `submit` while the driver's kernel has this launch's arguments.
    pub fn with_arguments(
        &self,
        launch: &Launch<OpenCl>,
        submit: impl FnOnce(cl_kernel, Range) -> Result,
    ) -> Result {
        let mut state = self.state.lock();
        for (index, argument) in (0..).zip(launch.arguments) {
            self.set_argument(index, argument).map_err(|error| {
                Error::driver(error.code(), error.driver_code(), format_args!("argument {index}: {error}"))
            })?;
        }
        match &self.context.svm {
            Some(svm) if state.indirect => {
                self.with_all_svm(svm, &mut state, || submit(self.handle.raw(), launch.geometry.into()))
            }
            _ => submit(self.handle.raw(), launch.geometry.into()),
        }
    }

    fn set_argument(&self, index: cl_uint, argument: &Argument<OpenCl>) -> Result {
        let functions = self.context.functions;
        let kernel = self.handle.raw();
        // SAFETY: the kernel's lock is held, and the driver copies `size` bytes or, for null, none.
        let bytes = |size, value: *const c_void| unsafe { call!(clSetKernelArg(kernel, index, size, value)) };
        let object = |raw: *mut c_void| bytes(size_of_val(&raw), (&raw const raw).cast());
        match argument {
            Argument::Value(value) => bytes(value.len(), value.as_ptr().cast()),
            Argument::Local { size, .. } => bytes(*size, null()),
            Argument::Buffer(buffer) => object(buffer.raw()),
            Argument::Image(image) => object(image.raw()),
            Argument::Sampler(sampler) => object(sampler.raw()),
            // A null buffer is a null pointer, on a driver with no USM too.
            Argument::Pointer(Address::NULL) => object(null_mut()),
            // SAFETY: the kernel's lock is held, and the driver only notes the address.
            Argument::Pointer(address) => unsafe {
                match self.context.svm {
                    Some(_) => call!(clSetKernelArgSVMPointer(kernel, index, address.as_ptr())),
                    None => {
                        call!(functions.clSetKernelArgMemPointerINTEL(kernel, index, address.as_ptr()))
                    }
                }
            },
        }
    }

    /// Tells the driver of every SVM allocation, and lets none be freed until `submit` has returned.
    fn with_all_svm(&self, svm: &Svm, state: &mut State, submit: impl FnOnce() -> Result) -> Result {
        let live = svm.live.lock();
        if state.told != live.generation && !live.addresses.is_empty() {
            self.set_exec_info(
                CL_KERNEL_EXEC_INFO_SVM_PTRS,
                &Vec::from_iter(live.addresses.iter().copied()),
            )?;
            state.told = live.generation;
        }
        submit()
    }

    fn set_exec_info<T>(&self, name: cl_kernel_exec_info, value: &[T]) -> Result {
        // SAFETY: the kernel's lock is held, and the driver copies the value.
        unsafe {
            call!(clSetKernelExecInfo(self.handle.raw(), name, size_of_val(value), value.as_ptr().cast()))
        }
    }

    /// An answer about sub-groups, or zero from a driver that has none.
    fn sub_group_info(
        &self,
        device: cl_device_id,
        name: cl_kernel_sub_group_info,
        input: &[usize],
    ) -> Result<u32> {
        let (kernel, given) = (self.handle.raw(), size_of_val(input));
        let input = if input.is_empty() { null() } else { input.as_ptr().cast() };
        // SAFETY: the kernel and the device are live, and the query supplies the outputs.
        let info = asking(|name, size, out, size_out| unsafe {
            call!(clGetKernelSubGroupInfo(kernel, device, name, given, input, size, out, size_out))
        });
        Ok(if_known(info.get::<usize>(name))?.unwrap_or(0) as u32)
    }
}

impl Object for Kernel {
    fn native(&self) -> Result<usize> {
        self.handle.native()
    }
}

impl backend::Kernel<OpenCl> for Kernel {
    fn limits(&self, device: &'static Device) -> Result<KernelLimits> {
        let program = Native { handle: self.handle.get(CL_KERNEL_PROGRAM)?, owned: false };
        let listed = Handle::import(Kind::Program, program)?.list::<Address>(CL_PROGRAM_DEVICES)?;
        let id = listed.get(program::position(&listed, device)).map_or(device.id.raw(), |id| id.as_ptr());
        // SAFETY: the kernel and the device are live, and the query supplies the outputs.
        let group = asking(|name, size, out, size_out| unsafe {
            call!(clGetKernelWorkGroupInfo(self.handle.raw(), id, name, size, out, size_out))
        });
        let sub_group = |name, input: &[usize]| match device.version {
            (..2, _) | (2, 0) => Ok(0),
            _ => self.sub_group_info(id, name, input),
        };

        // The local memory that the driver reports includes any arguments, so none may be set meanwhile.
        let _state = self.state.lock();
        let max_group_size: usize = group.get(CL_KERNEL_WORK_GROUP_SIZE)?;
        let required = Some(group.get(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?).filter(|&size| size != [0; 3]);
        let largest = required.unwrap_or([max_group_size.min(device.description.max_item_sizes[0]), 1, 1]);
        let required_sub_group_size = sub_group(CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, &[])?;
        Ok(KernelLimits {
            ignores_surplus_argument: false,
            runs_any_range: false,
            argument_count: Some(self.handle.get(CL_KERNEL_NUM_ARGS)?),
            max_group_size,
            best_group_size: 0,
            preferred_multiple: group.get(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?,
            max_sub_group_size: sub_group(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &largest)?.max(1),
            static_local_bytes: group.get(CL_KERNEL_LOCAL_MEM_SIZE)?,
            private_bytes: group.get(CL_KERNEL_PRIVATE_MEM_SIZE)?,
            registers: None,
            spill_bytes: if_known(group.get::<u64>(CL_KERNEL_SPILL_MEM_SIZE_INTEL))?
                .map(|bytes| bytes as u32),
            declared: KernelMetadata {
                required_group_size: required,
                required_sub_group_size: Some(required_sub_group_size).filter(|&size| size != 0),
                ..KernelMetadata::default()
            },
            required_sub_group_count: sub_group(CL_KERNEL_COMPILE_NUM_SUB_GROUPS, &[])?,
            attributes: self.handle.text(CL_KERNEL_ATTRIBUTES)?,
        })
    }

    fn configure(&self, setting: KernelSetting) -> Result {
        let mut state = self.state.lock();
        match (setting, &self.context.svm) {
            (KernelSetting::IndirectAccess(indirect), Some(_)) => state.indirect = indirect,
            (KernelSetting::Reaches(_), Some(_)) => state.indirect = true,
            (KernelSetting::IndirectAccess(indirect), None) => {
                for kind in [
                    CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
                    CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
                    CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
                ] {
                    self.set_exec_info(kind, &[cl_bool::from(indirect)])?;
                }
            }
            (KernelSetting::Reaches([]) | KernelSetting::Cache(_), _) => {}
            (KernelSetting::Reaches(addresses), None) => {
                self.set_exec_info(CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, addresses)?
            }
        }
        Ok(())
    }
}
