//! A launch's range, properties and arguments, and updates to a recorded one.

use std::ffi::c_void;

use ferrule_abi::*;

use super::from_raw::{FromRaw, Names};
use super::values::{array, member, null_pointer, required};
use crate::backend::{Address, Backend};
use crate::host::host_list;
use crate::model::{
    ArgValue, CommandUpdate, Flags, Handle, Kernel, LaunchOptions, LaunchUpdate, Out, WorkRange,
};
use crate::{Result, ensure, limits};

#[inline(always)]
fn check_dimensions(dimensions: u32) -> Result {
    ensure!(
        (1..=3).contains(&dimensions),
        UR_RESULT_ERROR_INVALID_WORK_DIMENSION,
        "a range has 1 to 3 dimensions, not {dimensions}"
    );
    Ok(())
}

/// The sizes at `pointer`, padded to three.
///
/// # Safety
/// `pointer` is null or has `dimensions` items, and that is 1, 2 or 3.
#[inline(always)]
unsafe fn padded(pointer: *const usize, dimensions: u32, padding: usize) -> Option<[usize; 3]> {
    // SAFETY: as the caller promises.
    let read = |axis: u32| unsafe { pointer.add(axis as usize).read() };
    let item = |axis: u32| if axis < dimensions { read(axis) } else { padding };
    (!pointer.is_null()).then(|| [item(0), item(1), item(2)])
}

impl FromRaw<(u32, *const usize, *const usize, *const usize)> for WorkRange {
    #[inline(always)]
    unsafe fn from_raw(raw: (u32, *const usize, *const usize, *const usize), names: Names) -> Result<Self> {
        let (dimensions, offset, global, local) = raw;
        check_dimensions(dimensions)?;
        // SAFETY: as the caller promises, with the dimensions checked.
        unsafe {
            Ok(Self {
                dimensions,
                offset: padded(offset, dimensions, 0).unwrap_or_default(),
                global: padded(global, dimensions, 1).ok_or_else(|| null_pointer(&names[2..]))?,
                local: padded(local, dimensions, 1),
            })
        }
    }
}

/// A range, and where the group size that suits it goes.
pub struct Suggestion<'a> {
    pub range: WorkRange,
    pub local: Vec<Out<'a, usize>>,
}

impl FromRaw<(u32, *const usize, *const usize, *mut usize)> for Suggestion<'_> {
    unsafe fn from_raw(raw: (u32, *const usize, *const usize, *mut usize), names: Names) -> Result<Self> {
        let (dimensions, offset, global, local) = raw;
        // SAFETY: as the caller promises; the result has room for each of the checked dimensions.
        unsafe {
            let range = WorkRange::from_raw((dimensions, offset, global, std::ptr::null()), names)?;
            required(offset, &names[1..])?;
            Out::from_raw(local, &names[3..])?;
            let local = (0..dimensions as usize).map(|axis| Out::from_raw(local.add(axis), names));
            Ok(Self { range, local: local.collect::<Result<_>>()? })
        }
    }
}

pub struct GroupSize(pub [usize; 3]);

impl FromRaw<(u32, *const usize)> for GroupSize {
    unsafe fn from_raw((dimensions, local): (u32, *const usize), names: Names) -> Result<Self> {
        check_dimensions(dimensions)?;
        // SAFETY: as the caller promises, with the dimensions checked.
        unsafe { padded(local, dimensions, 1) }.map(Self).ok_or_else(|| null_pointer(&names[1..]))
    }
}

impl FromRaw<(u32, *const ur_kernel_launch_property_t)> for LaunchOptions {
    #[inline(always)]
    unsafe fn from_raw(raw: (u32, *const ur_kernel_launch_property_t), names: Names) -> Result<Self> {
        let mut options = Self::default();
        // SAFETY: as the caller promises. The id says which member of the union is set, and the rest of
        // its bytes are not read.
        unsafe {
            for property in <&[ur_kernel_launch_property_t]>::from_raw(raw, names)? {
                match member(property.id, "a launch property's id")? {
                    UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE => {
                        options.cooperative = property.value.cooperative != 0
                    }
                    UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION => {
                        options.cluster = Some(property.value.clusterDim)
                    }
                    UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY => {
                        options.scratch = property.value.workgroup_mem_size
                    }
                    // Opportunistic serialization only allows an overlap, so a plain launch honours it.
                    _ => {}
                }
            }
        }
        Ok(options)
    }
}

/// # Safety
/// `bytes` is null or has `size` bytes that live for `'a`.
#[inline(always)]
unsafe fn value<'a, B: Backend>(bytes: *const c_void, size: usize) -> Result<ArgValue<'a, B>> {
    if bytes.is_null() {
        return Err(null_pointer(&["an argument's value"]));
    }
    ensure!(
        (1..=limits::VALUE_BYTES).contains(&size),
        UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
        "an argument cannot have {size} bytes"
    );
    // SAFETY: as the caller promises.
    Ok(ArgValue::Value(unsafe { std::slice::from_raw_parts(bytes.cast(), size) }))
}

impl<B: Backend> FromRaw<(usize, *const ur_kernel_arg_value_properties_t, *const c_void)>
    for ArgValue<'_, B>
{
    #[inline(always)]
    unsafe fn from_raw(
        raw: (usize, *const ur_kernel_arg_value_properties_t, *const c_void),
        _: Names,
    ) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { value(raw.2, raw.0) }
    }
}

/// The arguments that a launch carries.
pub struct LaunchArgs<'a>(&'a [ferrule_kernel_arg_t]);

impl FromRaw<(u32, *const ferrule_kernel_arg_t)> for LaunchArgs<'_> {
    #[inline(always)]
    unsafe fn from_raw(raw: (u32, *const ferrule_kernel_arg_t), names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { FromRaw::from_raw(raw, names) }.map(Self)
    }
}

impl<'a> LaunchArgs<'a> {
    /// Each argument with its index.
    #[inline]
    pub fn iter<B: Backend>(&self) -> impl Iterator<Item = Result<(u32, ArgValue<'a, B>)>> {
        const NAME: Names = &["an argument's handle"];
        self.0.iter().map(|argument| {
            let payload = &argument.value;
            // SAFETY: the array is the caller's, whose kind says which member of the union is set and
            // whose pointers are valid during the call.
            let arg = unsafe {
                match member(argument.kind, "an argument's kind")? {
                    FERRULE_KERNEL_ARG_VALUE => value(payload.bytes, argument.size)?,
                    FERRULE_KERNEL_ARG_POINTER => ArgValue::Pointer(Address::of(payload.pointer)),
                    FERRULE_KERNEL_ARG_MEMORY => ArgValue::memory(
                        FromRaw::from_raw(payload.memory.hMem, NAME)?,
                        Flags::new(payload.memory.access, "an argument's access")?,
                    ),
                    FERRULE_KERNEL_ARG_SAMPLER => {
                        ArgValue::Sampler(FromRaw::from_raw(payload.sampler, NAME)?)
                    }
                    _ => ArgValue::Local(argument.size),
                }
            };
            Ok((argument.index, arg))
        })
    }
}

/// The value of `urKernelSetExecInfo`.
pub struct ExecInfo<'a>(pub &'a [u8]);

impl FromRaw<(usize, *const ur_kernel_exec_info_properties_t, *const c_void)> for ExecInfo<'_> {
    unsafe fn from_raw(
        raw: (usize, *const ur_kernel_exec_info_properties_t, *const c_void),
        names: Names,
    ) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe {
            required(raw.2.cast::<u8>(), &names[2..])?;
            array(raw.2.cast(), raw.0, limits::VALUE_BYTES, &names[2..]).map(Self)
        }
    }
}

/// The other kernels that a recorded launch may later be given.
pub struct Alternatives<'a, B: Backend>(pub Vec<&'a Handle<Kernel<B>>>);

impl<B: Backend> FromRaw<(u32, *mut ur_kernel_handle_t)> for Alternatives<'_, B> {
    unsafe fn from_raw(raw: (u32, *mut ur_kernel_handle_t), names: Names) -> Result<Self> {
        ensure!(raw.0 == 0 || !raw.1.is_null(), UR_RESULT_ERROR_INVALID_VALUE, "{} is null", names[1]);
        // SAFETY: as the caller promises.
        unsafe { FromRaw::from_raw(raw, names) }.map(Self)
    }
}

impl<B: Backend> FromRaw<(u32, *const ur_exp_command_buffer_update_kernel_launch_desc_t)>
    for Vec<CommandUpdate<'_, B>>
{
    unsafe fn from_raw(
        raw: (u32, *const ur_exp_command_buffer_update_kernel_launch_desc_t),
        names: Names,
    ) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe {
            required(raw.1, &names[1..])?;
            ensure!(raw.0 > 0, UR_RESULT_ERROR_INVALID_SIZE, "numKernelUpdates is zero");
            host_list(<&[_]>::from_raw(raw, names)?.iter().map(|desc| launch_update(desc)))
        }
    }
}

/// # Safety
/// The pointers in `desc` are null or valid for `'a`.
unsafe fn launch_update<'a, B: Backend>(
    desc: &ur_exp_command_buffer_update_kernel_launch_desc_t,
) -> Result<CommandUpdate<'a, B>> {
    const LIST: Names = &["a count of new arguments", "a list of new arguments"];
    let dimensions = desc.newWorkDim;
    check_dimensions(dimensions)?;
    let mut arguments = Vec::new();
    // SAFETY: as the caller promises, with the dimensions checked.
    unsafe {
        for new in <&[_]>::from_raw((desc.numNewMemObjArgs, desc.pNewMemObjArgList), LIST)? {
            let memory = FromRaw::from_raw(new.hNewMemObjArg, &["hNewMemObjArg"])?;
            arguments.push((
                new.argIndex,
                ArgValue::memory(memory, FromRaw::from_raw(new.pProperties, &["memoryAccess"])?),
            ));
        }
        for new in <&[_]>::from_raw((desc.numNewPointerArgs, desc.pNewPointerArgList), LIST)? {
            // Unlike `urKernelSetArgPointer`, this takes the address of the pointer.
            let pointer = new.pNewPointerArg.cast::<*const c_void>().as_ref();
            arguments.push((
                new.argIndex,
                ArgValue::Pointer(pointer.map_or(Address::NULL, |&pointer| Address::of(pointer))),
            ));
        }
        for new in <&[_]>::from_raw((desc.numNewValueArgs, desc.pNewValueArgList), LIST)? {
            let is_local = new.pNewValueArg.is_null();
            arguments.push((
                new.argIndex,
                if is_local { ArgValue::Local(new.argSize) } else { value(new.pNewValueArg, new.argSize)? },
            ));
        }
        let command = FromRaw::from_raw(desc.hCommand, &["hCommand"])?;
        let launch = LaunchUpdate {
            kernel: FromRaw::from_raw(desc.hNewKernel, &["hNewKernel"])?,
            arguments,
            dimensions,
            offset: padded(desc.pNewGlobalWorkOffset, dimensions, 0),
            global: padded(desc.pNewGlobalWorkSize, dimensions, 1),
            local: padded(desc.pNewLocalWorkSize, dimensions, 1),
        };
        Ok(CommandUpdate { command, launch })
    }
}
