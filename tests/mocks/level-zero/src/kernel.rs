//! Kernels, which keep their arguments, group size and offset until a launch copies them.

use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ferrule_kernels::{HostKernel, Param};
use level_zero_sys::*;
use opencl_sys::*;
use parking_lot::Mutex;

use crate::config::{CONFIG, Device, LOCAL_MEMORY, MAX_GROUP_SIZE};
use crate::failure::{CallResult, Failure, accept_if, require};
use crate::ffi::{Array, FromC, chained, with_nul};
use crate::list::Events;
use crate::opencl::{Cl, Owned, Runtime, info, number, runtime, text};
use crate::{Driver, LEDGER};

#[derive(Clone, Copy)]
enum Parameter {
    Value,
    Pointer,
    Local,
    Image,
    Sampler,
}

#[derive(Clone)]
pub enum Argument {
    Value(Vec<u8>),
    Pointer(usize),
    Local(usize),
    /// An image or a sampler: our handle, and the runtime's.
    Object(usize, Cl),
}

pub struct Kernel {
    module: ze_module_handle_t,
    name: String,
    attributes: String,
    /// The runtime's kernel has arguments of its own, so one launch at a time sets them.
    compiled: Arc<Mutex<Owned>>,
    /// What runs in its place, if the runtime could not compile it.
    host_kernel: Option<&'static HostKernel>,
    properties: ze_kernel_properties_t,
    max_group_size: u32,
    parameters: Vec<Parameter>,
    arguments: Vec<Option<Argument>>,
    group_size: Option<[u32; 3]>,
    offset: [u32; 3],
}

impl Kernel {
    fn of_host_kernel(module: ze_module_handle_t, host_kernel: &'static HostKernel, none: Owned) -> Self {
        let parameter =
            |param: &Param| if *param == Param::Pointer { Parameter::Pointer } else { Parameter::Value };
        let numKernelArgs = host_kernel.params.len() as u32;
        Self {
            module,
            name: host_kernel.name.to_string_lossy().into_owned(),
            attributes: String::new(),
            compiled: Arc::new(Mutex::new(none)),
            host_kernel: Some(host_kernel),
            properties: ze_kernel_properties_t { numKernelArgs, maxSubgroupSize: 16, ..Default::default() },
            max_group_size: MAX_GROUP_SIZE,
            parameters: host_kernel.params.iter().map(parameter).collect(),
            arguments: vec![None; host_kernel.params.len()],
            group_size: None,
            offset: [0; 3],
        }
    }

    fn local_bytes(&self) -> usize {
        let local = |argument: &Argument| if let Argument::Local(size) = argument { *size } else { 0 };
        self.properties.localMemSize as usize + self.arguments.iter().flatten().map(local).sum::<usize>()
    }

    /// Local memory comes in powers of two, and the compute engines share the subslices evenly.
    fn max_cooperative_groups(&self, device: Device) -> u32 {
        let engines = device
            .groups()
            .iter()
            .find(|(flags, _)| flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0)
            .map_or(1, |group| group.1);
        let on_subslice = LOCAL_MEMORY / self.local_bytes().next_power_of_two().max(1024) as u32;
        CONFIG.cooperative_groups.min(on_subslice * (device.subslices() / engines))
    }
}

impl Runtime {
    /// Level Zero is not told what kind an argument is, nor does the runtime say. It shows in what it takes.
    fn parameter(&self, kernel: &Owned, index: u32) -> Parameter {
        let offer = |argument| self.set_argument(kernel, index, &argument);
        match (offer(Argument::Local(3)), offer(Argument::Pointer(0)), offer(Argument::Value(vec![0; 8]))) {
            (CL_SUCCESS, ..) => Parameter::Local,
            (_, CL_SUCCESS, _) => Parameter::Pointer,
            (.., CL_INVALID_SAMPLER) => Parameter::Sampler,
            (.., CL_INVALID_ARG_VALUE) => Parameter::Image,
            _ => Parameter::Value,
        }
    }

    fn set_argument(&self, kernel: &Owned, index: u32, argument: &Argument) -> i32 {
        let (cl, kernel) = (&self.cl, kernel.0);
        // SAFETY: each value has the size that is passed with it, and the caller holds the kernel's lock.
        unsafe {
            match argument {
                Argument::Value(bytes) => (cl.clSetKernelArg)(kernel, index, bytes.len(), bytes.as_ptr()),
                Argument::Pointer(address) => (cl.clSetKernelArgSVMPointer)(kernel, index, *address),
                Argument::Local(size) => (cl.clSetKernelArg)(kernel, index, *size, null()),
                Argument::Object(_, object) => {
                    (cl.clSetKernelArg)(kernel, index, 8, (&raw const *object).cast())
                }
            }
        }
    }

    fn describe(&self, module: ze_module_handle_t, name: &CStr, compiled: Owned) -> Kernel {
        let (cl, kernel, device) = (&self.cl, compiled.0, self.device);
        // SAFETY: `info` passes matching buffers.
        let general =
            |query| info(|room, out, size| unsafe { (cl.clGetKernelInfo)(kernel, query, room, out, size) });
        let group = |query| {
            // SAFETY: `info` passes matching buffers.
            info(|room, out, size| unsafe {
                (cl.clGetKernelWorkGroupInfo)(kernel, device, query, room, out, size)
            })
        };
        let sub_group = |query| {
            let mut answer = 0usize;
            // SAFETY: the input and the answer are one `usize` each.
            unsafe {
                (cl.clGetKernelSubGroupInfo)(
                    kernel,
                    device,
                    query,
                    8,
                    &64,
                    8,
                    (&raw mut answer).cast(),
                    null_mut(),
                )
            };
            answer as u32
        };
        let count = number(&general(CL_KERNEL_NUM_ARGS)) as u32;
        let required: Vec<_> = group(CL_KERNEL_COMPILE_WORK_GROUP_SIZE).chunks(8).map(number).collect();
        let max_group_size = MAX_GROUP_SIZE.min(number(&group(CL_KERNEL_WORK_GROUP_SIZE)) as u32);
        let sub_group_size = sub_group(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE).max(1);
        let properties = ze_kernel_properties_t {
            numKernelArgs: count,
            requiredGroupSizeX: required[0] as u32,
            requiredGroupSizeY: required[1] as u32,
            requiredGroupSizeZ: required[2] as u32,
            requiredSubgroupSize: sub_group(CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL),
            maxSubgroupSize: sub_group_size,
            maxNumSubgroups: max_group_size / sub_group_size,
            localMemSize: number(&group(CL_KERNEL_LOCAL_MEM_SIZE)) as u32,
            privateMemSize: number(&group(CL_KERNEL_PRIVATE_MEM_SIZE)) as u32,
            ..Default::default()
        };
        Kernel {
            module,
            name: name.to_string_lossy().into_owned(),
            attributes: text(&general(CL_KERNEL_ATTRIBUTES)),
            properties,
            max_group_size,
            parameters: (0..count).map(|index| self.parameter(&compiled, index)).collect(),
            arguments: vec![None; count as usize],
            group_size: None,
            offset: [0; 3],
            compiled: Arc::new(Mutex::new(compiled)),
            host_kernel: None,
        }
    }
}

impl Driver {
    pub unsafe fn zeKernelCreate(
        &mut self,
        module: ze_module_handle_t,
        desc: &ze_kernel_desc_t,
        out: &mut ze_kernel_handle_t,
    ) -> CallResult {
        let (runtime, program) = (runtime()?, self.modules.get(module)?.program.0);
        // SAFETY: the name is a C string, and the program is built.
        let (name, compiled) = unsafe {
            (
                CStr::from_ptr(desc.pKernelName),
                (runtime.cl.clCreateKernel)(program, desc.pKernelName, null_mut()),
            )
        };
        let host_kernel =
            self.modules.get(module)?.host_kernels.iter().find(|host_kernel| host_kernel.name == name);
        let code = ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
        accept_if!(compiled != 0 || host_kernel.is_some(), code, "the module has no kernel {name:?}");
        let compiled = Owned(compiled, runtime.cl.clReleaseKernel);
        let kernel = match host_kernel {
            Some(host_kernel) => Kernel::of_host_kernel(module, host_kernel, compiled),
            None => runtime.describe(module, name, compiled),
        };
        *out = self.create(|driver| &mut driver.kernels, module, kernel);
        Ok(())
    }

    pub fn zeKernelDestroy(&mut self, kernel: ze_kernel_handle_t) -> CallResult {
        self.destroy(|driver| &mut driver.kernels, kernel).map(drop)
    }

    pub unsafe fn zeKernelGetName(
        &mut self,
        kernel: ze_kernel_handle_t,
        size: &mut usize,
        out: Array<u8>,
    ) -> CallResult {
        out.reply(size, &with_nul(&self.kernels.get(kernel)?.name))
    }

    pub unsafe fn zeKernelGetSourceAttributes(
        &mut self,
        kernel: ze_kernel_handle_t,
        size: &mut u32,
        out: Option<&mut *mut c_char>,
    ) -> CallResult {
        // SAFETY: the caller's pointer leads to `size` bytes.
        let out = unsafe { Array::<u8>::from_c(out.map_or(null_mut(), |text| *text)) };
        out.reply(size, &with_nul(&self.kernels.get(kernel)?.attributes))
    }

    pub unsafe fn zeKernelGetProperties(
        &mut self,
        kernel: ze_kernel_handle_t,
        out: &mut ze_kernel_properties_t,
    ) -> CallResult {
        let kernel = self.kernels.get(kernel)?;
        *out = ze_kernel_properties_t { pNext: out.pNext, ..kernel.properties };
        if let Some(limit) = chained::<ze_kernel_max_group_size_properties_ext_t>(out.pNext) {
            limit.maxGroupSize = kernel.max_group_size;
        }
        Ok(())
    }

    pub fn zeKernelSetCacheConfig(&mut self, kernel: ze_kernel_handle_t, _: u32) -> CallResult {
        self.kernels.get(kernel).map(drop)
    }

    pub fn zeKernelSetIndirectAccess(&mut self, kernel: ze_kernel_handle_t, _: u32) -> CallResult {
        self.kernels.get(kernel).map(drop)
    }

    pub fn zeKernelSetGlobalOffsetExp(
        &mut self,
        kernel: ze_kernel_handle_t,
        x: u32,
        y: u32,
        z: u32,
    ) -> CallResult {
        self.kernels.get_mut(kernel)?.offset = [x, y, z];
        Ok(())
    }

    pub fn zeKernelSetGroupSize(&mut self, kernel: ze_kernel_handle_t, x: u32, y: u32, z: u32) -> CallResult {
        let (kernel, code) = (self.kernels.get_mut(kernel)?, ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
        let items = x.saturating_mul(y).saturating_mul(z);
        accept_if!((1..=kernel.max_group_size).contains(&items), code, "a group of {items} items");
        let declared = &kernel.properties;
        let required =
            [declared.requiredGroupSizeX, declared.requiredGroupSizeY, declared.requiredGroupSizeZ];
        accept_if!(required == [0; 3] || required == [x, y, z], code, "the kernel requires {required:?}");
        kernel.group_size = Some([x, y, z]);
        Ok(())
    }

    pub unsafe fn zeKernelSetArgumentValue(
        &mut self,
        kernel: ze_kernel_handle_t,
        index: u32,
        size: usize,
        value: Array<u8>,
    ) -> CallResult {
        let (kernel, code) = (self.kernels.get_mut(kernel)?, ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
        let Some(parameter) = kernel.parameters.get(index as usize) else {
            return Err(Failure::Refused(
                ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
                format!("no argument {index}"),
            ));
        };
        let bytes = if value.is_null() { vec![0; size.min(4096)] } else { value.read(size) };
        let word = number(&bytes);
        let argument = match parameter {
            Parameter::Value => Argument::Value(bytes),
            Parameter::Local => {
                accept_if!(value.is_null(), code, "argument {index} is local memory");
                Argument::Local(size)
            }
            _ if size != 8 => {
                return Err(Failure::Refused(code, format!("argument {index} has 8 bytes, not {size}")));
            }
            Parameter::Pointer => Argument::Pointer(word),
            Parameter::Image => Argument::Object(word, self.images.get(word.into())?.opaque()?),
            Parameter::Sampler => Argument::Object(word, self.samplers.get(word.into())?.0.0),
        };
        let fits = match kernel.host_kernel.map(|host_kernel| host_kernel.params[index as usize]) {
            Some(param) => [Param::Pointer, Param::Value(size)].contains(&param),
            None => runtime()?.set_argument(&kernel.compiled.lock(), index, &argument) == CL_SUCCESS,
        };
        accept_if!(fits, code, "argument {index} does not take {size} bytes");
        kernel.arguments[index as usize] = Some(argument);
        Ok(())
    }

    pub fn zeKernelSuggestMaxCooperativeGroupCount(
        &mut self,
        kernel: ze_kernel_handle_t,
        out: &mut u32,
    ) -> CallResult {
        let kernel = self.kernels.get(kernel)?;
        require!(
            kernel.group_size.is_some(),
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
            "no group size is set"
        );
        *out = kernel.max_cooperative_groups(self.modules.get(kernel.module)?.device);
        Ok(())
    }

    /// # Safety
    /// The pointers among the arguments must be those of the current API call.
    unsafe fn launch(
        &mut self,
        list: ze_command_list_handle_t,
        handle: ze_kernel_handle_t,
        groups: &ze_group_count_t,
        cooperative: bool,
        events: Events,
    ) -> CallResult {
        let (engine, kernel, code) =
            (self.engine(list)?, self.kernels.get(handle)?, ZE_RESULT_ERROR_INVALID_ARGUMENT);
        let (module, name) = (self.modules.get(kernel.module)?, &kernel.name);
        require!(engine.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0, code, "a copy engine");
        require!(module.context == engine.context, code, "{name} is of another context");
        require!(
            module.device.contains(engine.device),
            code,
            "{name} was built for device {}",
            module.device
        );
        require!(kernel.group_size.is_some(), code, "{name} has no group size");
        let arguments: Vec<_> = kernel.arguments.iter().flatten().cloned().collect();
        require!(arguments.len() == kernel.arguments.len(), code, "an argument of {name} is not set");
        let fits = kernel.local_bytes() <= LOCAL_MEMORY as usize;
        accept_if!(fits, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "{name} needs too much local memory");

        let groups = [groups.groupCountX, groups.groupCountY, groups.groupCountZ].map(|count| count as usize);
        let total = groups.into_iter().fold(1, usize::saturating_mul);
        require!(total > 0, code, "{name} has no groups");
        if cooperative {
            let able = engine.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS != 0;
            require!(able, code, "the queue group has no cooperative kernels");
            let limit = kernel.max_cooperative_groups(engine.device);
            require!(total <= limit as usize, code, "{total} groups of {name} are more than {limit}");
        }
        let mut touches = vec![handle.0];
        for argument in &arguments {
            if let &Argument::Pointer(address) = argument {
                self.require_reach(engine.context, engine.device, address..address)?;
            }
            if let Argument::Pointer(key) | Argument::Object(key, _) = argument {
                touches.push(*key);
            }
        }

        let local = kernel.group_size.unwrap_or_default().map(|size| size as usize);
        let offset = kernel.offset.map(|offset| offset as usize);
        let global: [usize; 3] = std::array::from_fn(|axis| groups[axis] * local[axis]);
        LEDGER.log_launch(|| {
            format!("{name} {engine} groups={groups:?} offset={offset:?} cooperative={cooperative}")
        });
        if let Some(host_kernel) = kernel.host_kernel {
            let (handle, work) = self.host_kernel_launch(host_kernel, arguments, offset, global)?;
            touches.push(handle.0);
            return self.append(list, Some(work), touches, events);
        }
        let (runtime, compiled) = (runtime()?, kernel.compiled.clone());
        let work = move || {
            // Two cooperative kernels could each take some of the runtime's threads, and starve.
            static COOPERATIVE: Mutex<()> = Mutex::new(());
            let _alone = cooperative.then(|| COOPERATIVE.lock());
            runtime.run(|queue| {
                let compiled = compiled.lock();
                for (index, argument) in (0..).zip(&arguments) {
                    runtime.set_argument(&compiled, index, argument);
                }
                let (offset, global, local) = (offset.as_ptr(), global.as_ptr(), local.as_ptr());
                // SAFETY: the sizes have three dimensions, and the caller keeps the arguments valid.
                unsafe {
                    (runtime.cl.clEnqueueNDRangeKernel)(queue, compiled.0, 3, offset, global, local, 0, 0, 0)
                }
            })
        };
        self.append(list, Some(Box::new(work)), touches, events)
    }

    pub unsafe fn zeCommandListAppendLaunchKernel(
        &mut self,
        list: ze_command_list_handle_t,
        kernel: ze_kernel_handle_t,
        groups: &ze_group_count_t,
        signal: ze_event_handle_t,
        count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        self.launch(list, kernel, groups, false, (signal, count, waits))
    }

    pub unsafe fn zeCommandListAppendLaunchCooperativeKernel(
        &mut self,
        list: ze_command_list_handle_t,
        kernel: ze_kernel_handle_t,
        groups: &ze_group_count_t,
        signal: ze_event_handle_t,
        count: u32,
        waits: Array<ze_event_handle_t>,
    ) -> CallResult {
        self.launch(list, kernel, groups, true, (signal, count, waits))
    }
}
