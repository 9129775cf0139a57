//! Kernels and launches.

use std::ffi::{CStr, CString};

use ferrule_abi::*;
use ferrule_support::BackendName;
use ferrule_support::library::has_libsycl;

use crate::backend::{
    Address, Backend, Context as _, Description, Kernel as _, KernelSetting, Native, Object as _,
    SpecializationConstant,
};
use crate::boundary::{ExecInfo, GroupSize, Ignored, IsOwned, LaunchArgs, Reply, Suggestion, member};
use crate::model::{
    ArgValue, Context, DeviceKernel, DeviceRef, Enqueue, Handle, Kernel, LaunchOptions, Memory, MemoryFlags,
    Out, Program, Queue, Sampler, WorkRange,
};
use crate::{Error, Result, bail, ensure};

counted!(Kernel: urKernelRetain, urKernelRelease);

#[inline(always)]
pub fn urEnqueueKernelLaunch<B: Backend>(
    queue: &Handle<Queue<B>>,
    kernel: &Handle<Kernel<B>>,
    range: WorkRange,
    options: LaunchOptions,
    enqueue: Enqueue<B>,
) -> Result {
    kernel.launch(queue, &mut kernel.arguments.lock(), &range, options, enqueue)
}

#[inline(always)]
pub fn ferruleEnqueueKernelLaunchWithArgs<B: Backend>(
    queue: &Handle<Queue<B>>,
    kernel: &Handle<Kernel<B>>,
    range: WorkRange,
    args: LaunchArgs,
    options: LaunchOptions,
    enqueue: Enqueue<B>,
) -> Result {
    let mut arguments = queue.scratch_arguments.lock();
    arguments.replace(&kernel.signature, args.iter())?;
    kernel.launch(queue, &mut arguments, &range, options, enqueue)
}

pub fn urKernelCreate<B: Backend>(
    program: &Handle<Program<B>>,
    name: &CStr,
    out: Out<ur_kernel_handle_t>,
) -> Result {
    out.set(Kernel::create(program, name)?.into_raw())
}

#[inline(always)]
pub fn urKernelSetArgValue<B: Backend>(kernel: &Handle<Kernel<B>>, index: u32, value: ArgValue<B>) -> Result {
    kernel.arguments.lock().set(&kernel.signature, index, value)
}

pub fn urKernelSetArgLocal<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    index: u32,
    size: usize,
    _: Ignored,
) -> Result {
    urKernelSetArgValue(kernel, index, ArgValue::Local(size))
}

pub fn urKernelSetArgPointer<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    index: u32,
    _: Ignored,
    address: Option<Address>,
) -> Result {
    urKernelSetArgValue(kernel, index, ArgValue::Pointer(address.unwrap_or_default()))
}

pub fn urKernelSetArgSampler<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    index: u32,
    _: Ignored,
    sampler: &Handle<Sampler<B>>,
) -> Result {
    urKernelSetArgValue(kernel, index, ArgValue::Sampler(sampler))
}

pub fn urKernelSetArgMemObj<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    index: u32,
    access: MemoryFlags,
    memory: Option<&Handle<Memory<B>>>,
) -> Result {
    urKernelSetArgValue(kernel, index, ArgValue::memory(memory, access))
}

pub fn urKernelSetExecInfo<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    what: ur_kernel_exec_info_t,
    ExecInfo(bytes): ExecInfo,
) -> Result {
    let addresses: Vec<_>;
    let setting = match (what, bytes) {
        (UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, [_, ..]) => {
            KernelSetting::IndirectAccess(bytes.iter().any(|&byte| byte != 0))
        }
        (UR_KERNEL_EXEC_INFO_USM_PTRS, _) => {
            addresses =
                bytes.as_chunks().0.iter().map(|&address| Address(usize::from_ne_bytes(address))).collect();
            KernelSetting::Reaches(&addresses)
        }
        (UR_KERNEL_EXEC_INFO_CACHE_CONFIG, &[a, b, c, d, ..]) => KernelSetting::Cache(member(
            Raw::new(u32::from_ne_bytes([a, b, c, d])),
            "the cache configuration",
        )?),
        _ => bail!(UR_RESULT_ERROR_INVALID_SIZE, "{} bytes are too few for {what:?}", bytes.len()),
    };
    kernel.instances().iter().try_for_each(|instance| instance.raw.configure(setting))
}

pub fn urKernelSetSpecializationConstants<B: Backend>(
    _: &Handle<Kernel<B>>,
    _: Vec<SpecializationConstant>,
) -> Result {
    Err(Error::unsupported("specializing a kernel after its program is built"))
}

pub fn urKernelGetInfo<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    query: ur_kernel_info_t,
    reply: Reply,
) -> Result {
    let limits = &kernel.instances()[0].limits;
    let spills =
        || kernel.instances().iter().map(|instance| instance.limits.spill_bytes).collect::<Option<Vec<_>>>();
    match query {
        UR_KERNEL_INFO_FUNCTION_NAME => reply.text(kernel.signature.name.as_bytes()),
        UR_KERNEL_INFO_NUM_ARGS if let Some(count) = kernel.signature.argument_count => reply.value(count),
        UR_KERNEL_INFO_REFERENCE_COUNT => reply.value(kernel.reference_count()),
        UR_KERNEL_INFO_CONTEXT => reply.value(kernel.program.context.as_raw()),
        UR_KERNEL_INFO_PROGRAM => reply.value(kernel.program.as_raw()),
        UR_KERNEL_INFO_ATTRIBUTES => reply.text(&limits.attributes),
        UR_KERNEL_INFO_NUM_REGS if let Some(registers) = limits.registers => reply.value(registers),
        UR_KERNEL_INFO_SPILL_MEM_SIZE if let Some(spills) = spills() => reply.list(&spills),
        _ => reply.unsupported(query),
    }
}

pub fn urKernelGetGroupInfo<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    device: DeviceRef<B>,
    query: ur_kernel_group_info_t,
    reply: Reply,
) -> Result {
    let DeviceKernel { limits, groups, .. } = kernel.on(device)?;
    let Description { max_groups, max_item_sizes, .. } = device.description();
    match query {
        UR_KERNEL_GROUP_INFO_GLOBAL_WORK_SIZE => {
            reply.value([0, 1, 2].map(|axis| max_groups[axis].saturating_mul(max_item_sizes[axis])))
        }
        UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE => reply.value(groups.max_size),
        UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE => {
            reply.value(limits.declared.required_group_size.unwrap_or_default())
        }
        UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE => reply.value(limits.static_local_bytes),
        UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => reply.value(limits.preferred_multiple),
        UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE => reply.value(limits.private_bytes),
        UR_KERNEL_GROUP_INFO_COMPILE_MAX_WORK_GROUP_SIZE => {
            reply.value(limits.declared.max_group_sizes.unwrap_or_default())
        }
        // libsycl asks only to explain a refused group. On these backends it checks no other limit on the number
        // of items, and would blame the range.
        UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE
            if !matches!(B::NAME, BackendName::OpenCl | BackendName::LevelZero) && has_libsycl() =>
        {
            reply.value(groups.max_size)
        }
        UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE => {
            reply.value(limits.declared.max_linear_group_size.unwrap_or(0))
        }
        _ => reply.unsupported(query),
    }
}

pub fn urKernelGetSubGroupInfo<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    device: DeviceRef<B>,
    query: ur_kernel_sub_group_info_t,
    reply: Reply,
) -> Result {
    let DeviceKernel { limits, groups, .. } = kernel.on(device)?;
    let width = limits.max_sub_group_size.max(1);
    match query {
        UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE => reply.value(width),
        UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS => reply.value((groups.max_size as u32).div_ceil(width)),
        UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS => reply.value(limits.required_sub_group_count),
        UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL => {
            reply.value(limits.declared.required_sub_group_size.unwrap_or(0))
        }
        _ => reply.unsupported(query),
    }
}

pub fn urKernelGetSuggestedLocalWorkSize<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    queue: &Handle<Queue<B>>,
    suggestion: Suggestion,
) -> Result {
    let sizes = kernel.on(queue.device())?.groups.suggest(suggestion.range.global);
    suggestion.local.iter().zip(sizes).try_for_each(|(out, size)| out.set(size))
}

pub fn urKernelSuggestMaxCooperativeGroupCount<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    device: DeviceRef<B>,
    GroupSize(local): GroupSize,
    local_bytes: usize,
    out: Out<u32>,
) -> Result {
    out.set(kernel.on(device)?.max_cooperative_groups(device, local, local_bytes)?)
}

pub fn urKernelGetNativeHandle<B: Backend>(
    kernel: &Handle<Kernel<B>>,
    out: Out<ur_native_handle_t>,
) -> Result {
    out.set(kernel.instances()[0].raw.native()?)
}

pub fn urKernelCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    context: &Handle<Context<B>>,
    program: Option<&Handle<Program<B>>>,
    owned: IsOwned,
    out: Out<ur_kernel_handle_t>,
) -> Result {
    ensure!(
        program.is_none_or(|program| *program.context == *context),
        UR_RESULT_ERROR_INVALID_CONTEXT,
        "the kernel's program is another context's"
    );
    // SAFETY: the C API requires a valid native handle.
    let (raw, name, module) = unsafe { context.raw.import_kernel(owned.of(native)) }?;
    let program = match (program, module) {
        (Some(program), _) => program.share(),
        (None, Some(handle)) => Program::import(context, Native { handle, owned: false })?,
        (None, None) => bail!(
            UR_RESULT_ERROR_INVALID_NULL_HANDLE,
            "hProgram is null, and the driver cannot tell a kernel's program"
        ),
    };
    out.set(Kernel::import(&program, raw, CString::new(name).unwrap_or_default())?.into_raw())
}
