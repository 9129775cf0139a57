//! Kernels and their launches.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ferrule_kit::backend::{
    self, Address, Argument, Geometry, KernelLimits, KernelMetadata, KernelSetting, Launch, Object,
};
use ferrule_kit::support::sync::{Mutex, rank};
use ferrule_kit::{Error, Result};
use opencl_sys::*;

use crate::OpenCl;
use crate::context_state::ContextState;
use crate::device::Device;
use crate::driver::call;
use crate::enqueue::EnqueueArgs;
use crate::handle::{Handle, Kind, Query, if_known, query_with};
use crate::svm::Svm;

pub struct Kernel {
    handle: Handle,
    context: ContextState,
    /// OpenCL keeps arguments on the kernel, so this is held from setting them until the launch is queued.
    state: Mutex<SvmState, rank::BackendKernel>,
}

#[derive(Default)]
struct SvmState {
    /// Whether the kernel may reach any of the context's SVM.
    indirect: bool,
    /// The generation of the SVM list that the driver last got.
    generation: u64,
}

/// A launch's index space as the driver takes it.
pub struct NdRange {
    pub dimensions: cl_uint,
    pub offset: *const usize,
    pub global: *const usize,
    pub local: *const usize,
}

impl From<&Geometry> for NdRange {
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
    pub fn new(context: &ContextState, handle: Handle) -> Self {
        Self { handle, context: context.clone(), state: Mutex::default() }
    }

    /// # Safety
    /// The arguments must live until the launch is done.
    pub unsafe fn enqueue(&self, args: EnqueueArgs, launch: &Launch<OpenCl>) -> Result {
        let (queue, _, count, after, event) = args.raw();
        // SAFETY: the queue and the events are live, and the range points into the launch.
        self.with_arguments(launch, |kernel, NdRange { dimensions, offset, global, local }| unsafe {
            call!(clEnqueueNDRangeKernel(
                queue, kernel, dimensions, offset, global, local, count, after, event
            ))
        })
    }

    /// Calls `submit` while the driver's kernel has this launch's arguments.
    pub fn with_arguments(
        &self,
        launch: &Launch<OpenCl>,
        submit: impl FnOnce(cl_kernel, NdRange) -> Result,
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
    fn with_all_svm(&self, svm: &Svm, state: &mut SvmState, submit: impl FnOnce() -> Result) -> Result {
        let live = svm.live.lock();
        if state.generation != live.generation && !live.addresses.is_empty() {
            self.set_exec_info(
                CL_KERNEL_EXEC_INFO_SVM_PTRS,
                &Vec::from_iter(live.addresses.iter().copied()),
            )?;
            state.generation = live.generation;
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
        device: &Handle,
        name: cl_kernel_sub_group_info,
        input: &[usize],
    ) -> Result<u32> {
        let (kernel, given) = (self.handle.raw(), size_of_val(input));
        let input = if input.is_empty() { null() } else { input.as_ptr().cast() };
        // SAFETY: the kernel and the device are live, and the query supplies the outputs.
        let info = query_with(|name, size, out, size_out| unsafe {
            call!(clGetKernelSubGroupInfo(kernel, device.raw(), name, given, input, size, out, size_out))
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
        // SAFETY: the kernel keeps its program alive, and the program keeps its devices.
        let id = unsafe {
            let program = Handle::retain(Kind::Program, self.handle.get(CL_KERNEL_PROGRAM)?)?;
            let listed = program.list::<Address>(CL_PROGRAM_DEVICES)?;
            let id = listed.get(device.position_in(&listed)).copied().unwrap_or(Address::of(device.id.raw()));
            Handle::retain(Kind::Device, id.0)?
        };
        // SAFETY: the kernel and the device are live, and the query supplies the outputs.
        let group = query_with(|name, size, out, size_out| unsafe {
            call!(clGetKernelWorkGroupInfo(self.handle.raw(), id.raw(), name, size, out, size_out))
        });
        let sub_group = |name, input: &[usize]| match device.version {
            (..2, _) | (2, 0) => Ok(0),
            _ => self.sub_group_info(&id, name, input),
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
            registers_per_group: None,
            defect: None,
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
