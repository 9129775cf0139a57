//! The functions of oneAPI 2026 whose parameters or values are not the adapter table's.
//!
//! Each passes on what its caller vouched for. None locks or can panic.

use std::ffi::{c_char, c_void};

use ferrule_abi::*;
use ferrule_releases::types::*;

use crate::session;

/// Declares C functions whose bodies call `api`, the adapter's table.
macro_rules! translations {
    ($($(#[$meta:meta])* fn $name:ident($api:ident, $($arg:ident: $ty:ty),* $(,)?) $body:block)*) => {$(
        $(#[$meta])*
        pub unsafe extern "C" fn $name($($arg: $ty),*) -> Status {
            // SAFETY: the release's function requires of its caller what the adapter's entry does.
            session::with(|&session::Session { api: $api, .. }| unsafe { $body })
        }
    )*};
}

translations! {
    fn launch(
        api, queue: ur_queue_handle_t, kernel: ur_kernel_handle_t,
        dims: u32, offset: *const usize, global: *const usize, local: *const usize,
        chain: *const ur_kernel_launch_ext_properties_t,
        waits: u32, wait_list: *const ur_event_handle_t, event: *mut ur_event_handle_t,
    ) {
        with_properties(chain, |count, properties| {
            api.urEnqueueKernelLaunch(
                queue, kernel, dims, offset, global, local, count, properties, waits, wait_list, event,
            )
        })
    }

    fn launch_with_args(
        api, queue: ur_queue_handle_t, kernel: ur_kernel_handle_t,
        dims: u32, offset: *const usize, global: *const usize, local: *const usize,
        arg_count: u32, args: *const ferrule_kernel_arg_t, chain: *const ur_kernel_launch_ext_properties_t,
        waits: u32, wait_list: *const ur_event_handle_t, event: *mut ur_event_handle_t,
    ) {
        with_properties(chain, |count, properties| {
            api.ferruleEnqueueKernelLaunchWithArgs(
                queue, kernel, dims, offset, global, local, arg_count, args, count, properties,
                waits, wait_list, event,
            )
        })
    }

    /// The suggestion is the size that a launch gets when it gives none, whatever its arguments.
    fn suggested_size_with_args(
        api, kernel: ur_kernel_handle_t, queue: ur_queue_handle_t,
        dims: u32, offset: *const usize, global: *const usize,
        _arg_count: u32, _args: *const ferrule_kernel_arg_t, suggested: *mut usize,
    ) {
        api.urKernelGetSuggestedLocalWorkSize(kernel, queue, dims, offset, global, suggested)
    }

    /// No property of a host task has a meaning yet.
    fn host_task(
        api, queue: ur_queue_handle_t, task: ferrule_host_task_t, data: *mut c_void, _properties: *const c_void,
        waits: u32, wait_list: *const ur_event_handle_t, event: *mut ur_event_handle_t,
    ) {
        api.ferruleEnqueueHostTask(queue, task, data, waits, wait_list, event)
    }

    fn build(
        api, program: ur_program_handle_t, count: u32, devices: *mut ur_device_handle_t, flags: u32,
        options: *const c_char,
    ) {
        without_flags(flags, || api.urProgramBuildExp(program, count, devices, options))
    }

    fn compile(
        api, program: ur_program_handle_t, count: u32, devices: *mut ur_device_handle_t, flags: u32,
        options: *const c_char,
    ) {
        without_flags(flags, || api.urProgramCompileExp(program, count, devices, options))
    }

    fn link(
        api, context: ur_context_handle_t, count: u32, devices: *mut ur_device_handle_t, flags: u32,
        part_count: u32, parts: *const ur_program_handle_t, options: *const c_char,
        linked: *mut ur_program_handle_t,
    ) {
        if let Some(linked) = linked.as_mut() {
            *linked = std::ptr::null_mut();
        }
        without_flags(flags, || api.urProgramLinkExp(context, count, devices, part_count, parts, options, linked))
    }

    /// The adapter tells images from memory by itself.
    fn image_copy(
        api, queue: ur_queue_handle_t, from: *const c_void, to: *mut c_void,
        from_shape: *const ur_image_desc_t, to_shape: *const ur_image_desc_t,
        from_format: *const ur_image_format_t, to_format: *const ur_image_format_t,
        region: *mut ur_exp_image_copy_region_t, direction: ur_exp_image_copy_flags_t, _input_types: u32,
        waits: u32, wait_list: *const ur_event_handle_t, event: *mut ur_event_handle_t,
    ) {
        api.urBindlessImagesImageCopyExp(
            queue, from, to, from_shape, to_shape, from_format, to_format, region, direction,
            waits, wait_list, event,
        )
    }

    /// A prefetch is a hint. One towards the host is not taken, and only keeps its place in order.
    fn prefetch(
        api, queue: ur_queue_handle_t, memory: *const c_void, size: usize, flags: u32,
        waits: u32, wait_list: *const ur_event_handle_t, event: *mut ur_event_handle_t,
    ) {
        if flags == UR_USM_MIGRATION_FLAG_DEVICE_TO_HOST {
            return api.urEnqueueEventsWait(queue, waits, wait_list, event);
        }
        api.urEnqueueUSMPrefetch(queue, memory, size, flags, waits, wait_list, event)
    }

    /// As [`prefetch`]. A command buffer's way to do nothing is to give no advice.
    fn append_prefetch(
        api, buffer: ur_exp_command_buffer_handle_t, memory: *const c_void, size: usize, flags: u32,
        syncs: u32, sync_list: *const u32, waits: u32, wait_list: *const ur_event_handle_t,
        sync: *mut u32, event: *mut ur_event_handle_t, command: *mut ur_exp_command_buffer_command_handle_t,
    ) {
        if flags == UR_USM_MIGRATION_FLAG_DEVICE_TO_HOST {
            return api.urCommandBufferAppendUSMAdviseExp(
                buffer, memory, size, 0, syncs, sync_list, waits, wait_list, sync, event, command,
            );
        }
        api.urCommandBufferAppendUSMPrefetchExp(
            buffer, memory, size, flags, syncs, sync_list, waits, wait_list, sync, event, command,
        )
    }

    fn device_get(
        api, platform: ur_platform_handle_t, kind: Raw<ur_device_type_t>,
        room: u32, devices: *mut ur_device_handle_t, count: *mut u32,
    ) {
        if kind.0 == UR_DEVICE_TYPE_CUSTOM {
            return session::none_found(count);
        }
        api.urDeviceGet(platform, kind, room, devices, count)
    }

    /// oneAPI's handle lives in memory of the adapter's until [`ipc_put`].
    fn ipc_get(api, context: ur_context_handle_t, memory: *mut c_void, data: *mut *mut c_void, size: *mut usize) {
        let mut handle = ferrule_ipc_handle_t::default();
        let status = api.ferruleIpcGetHandle(context, memory, &mut handle);
        if let Some(data) = data.as_mut().filter(|_| status == Status::SUCCESS) {
            *data = Box::into_raw(Box::new(handle)).cast();
        }
        if let Some(size) = size.as_mut() {
            *size = size_of_val(&handle);
        }
        status
    }

    fn ipc_put(_api, _context: ur_context_handle_t, data: *mut ferrule_ipc_handle_t) {
        if data.is_null() {
            return UR_RESULT_ERROR_INVALID_NULL_POINTER.into();
        }
        drop(Box::from_raw(data));
        Status::SUCCESS
    }

    fn ipc_open(
        api, context: ur_context_handle_t, device: ur_device_handle_t, data: *const ferrule_ipc_handle_t,
        size: usize, memory: *mut *mut c_void,
    ) {
        if size != size_of::<ferrule_ipc_handle_t>() {
            return UR_RESULT_ERROR_INVALID_VALUE.into();
        }
        api.ferruleIpcOpenHandle(context, device, data, memory)
    }

    fn register(
        api, context: ur_context_handle_t, memory: *mut c_void, size: usize,
        properties: *const ur_exp_usm_host_alloc_register_properties_t,
    ) {
        api.ferruleRegisterHostMemory(context, memory, size, properties.as_ref().map_or(0, |given| given.flags))
    }
}

/// The one program flag asks for dynamic linking, which the device says it lacks.
fn without_flags(flags: u32, call: impl FnOnce() -> Status) -> Status {
    if flags == 0 { call() } else { UR_RESULT_ERROR_UNSUPPORTED_FEATURE.into() }
}

/// Calls `launch` with the list that says what `chain` does.
///
/// # Safety
/// `chain` must be null or the head of a valid chain.
#[inline]
unsafe fn with_properties(
    chain: *const ur_kernel_launch_ext_properties_t,
    launch: impl FnOnce(u32, *const ur_kernel_launch_property_t) -> Status,
) -> Status {
    // SAFETY: the caller's promise.
    match unsafe { chain.as_ref() }.filter(|head| head.flags != 0 || !head.pNext.is_null()) {
        None => launch(0, std::ptr::null()),
        // SAFETY: the caller's promise.
        Some(head) => match unsafe { properties(head) } {
            Ok(list) => launch(list.len() as u32, list.as_ptr()),
            Err(error) => error.into(),
        },
    }
}

/// Each kind of property has its own place in the list, which says "ignore" if it is absent.
///
/// # Safety
/// Each link of the chain must be the struct that its tag names.
unsafe fn properties(
    head: &ur_kernel_launch_ext_properties_t,
) -> Result<[ur_kernel_launch_property_t; 4], ur_result_t> {
    use ur_kernel_launch_property_value_t as Value;

    let mut list = [ur_kernel_launch_property_t::default(); 4];
    let mut set = |id: ur_kernel_launch_property_id_t, value| {
        let earlier = std::mem::replace(
            &mut list[id as usize - 1],
            ur_kernel_launch_property_t { id: id.into(), value },
        );
        // This also ends a chain that loops.
        (earlier.id == UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE).then_some(()).ok_or(UR_RESULT_ERROR_INVALID_VALUE)
    };
    if head.flags & UR_KERNEL_LAUNCH_FLAGS_MASK != 0 {
        return Err(UR_RESULT_ERROR_INVALID_ENUMERATION);
    }
    if head.flags & UR_KERNEL_LAUNCH_FLAG_COOPERATIVE != 0 {
        set(UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, Value { cooperative: 1 })?;
    }
    if head.flags & UR_KERNEL_LAUNCH_FLAG_OPPORTUNISTIC_QUEUE_SERIALIZE != 0 {
        set(
            UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE,
            Value { opportunistic_queue_serialize: 1 },
        )?;
    }

    let mut link = head.pNext;
    // SAFETY: the caller's promise.
    unsafe {
        while let Some(base) = link.cast::<ur_base_properties_t>().as_ref() {
            match base.stype.0 {
                UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY => {
                    let clusterDim = (*link.cast::<ur_kernel_launch_cluster_property_t>()).clusterDim;
                    set(UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION, Value { clusterDim })?;
                }
                UR_STRUCTURE_TYPE_KERNEL_LAUNCH_WORKGROUP_PROPERTY => {
                    let size = (*link.cast::<ur_kernel_launch_workgroup_property_t>()).workgroup_mem_size;
                    set(UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY, Value { workgroup_mem_size: size })?;
                }
                _ => return Err(UR_RESULT_ERROR_UNSUPPORTED_FEATURE),
            }
            link = base.pNext;
        }
    }
    Ok(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_becomes_a_list_and_a_bad_one_is_refused() {
        let mut scratch = ur_kernel_launch_workgroup_property_t {
            stype: UR_STRUCTURE_TYPE_KERNEL_LAUNCH_WORKGROUP_PROPERTY,
            workgroup_mem_size: 4096,
            ..Default::default()
        };
        let scratch = &raw mut scratch;
        let mut cluster = ur_kernel_launch_cluster_property_t {
            stype: UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY,
            pNext: scratch.cast(),
            clusterDim: [4, 2, 1],
        };
        let head = ur_kernel_launch_ext_properties_t { stype: 0, pNext: (&raw mut cluster).cast(), flags: 1 };
        // SAFETY: the chain is made of live structs, and each union is read as its id says.
        unsafe {
            let list = properties(&head).unwrap();
            assert_eq!(list.map(|property| property.id.0), [1, 2, 3, 0]);
            assert_eq!(list[0].value.cooperative, 1);
            assert_eq!(list[1].value.clusterDim, [4, 2, 1]);
            assert_eq!(list[2].value.workgroup_mem_size, 4096);

            (*scratch).pNext = head.pNext;
            assert_eq!(properties(&head).unwrap_err(), UR_RESULT_ERROR_INVALID_VALUE);
            (*scratch).stype = 99;
            assert_eq!(properties(&head).unwrap_err(), UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
            let unknown_flag = ur_kernel_launch_ext_properties_t { flags: 4, ..Default::default() };
            assert_eq!(properties(&unknown_flag).unwrap_err(), UR_RESULT_ERROR_INVALID_ENUMERATION);
        }
    }
}
