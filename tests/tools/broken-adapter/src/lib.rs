//! An adapter that is broken on purpose, to show that the conformance suite can fail.
//!
//! It passes every call to the adapter that `BROKEN_ADAPTER` names, but for those that the fault in
//! `BROKEN_FAULT` spoils.

#![allow(non_snake_case, reason = "these are the C names")]

use std::env;
use std::ffi::c_void;
use std::path::Path;
use std::ptr;
use std::sync::{Mutex, OnceLock};

use ferrule_abi::*;
use ferrule_support::library::Library;

type Table = ferrule_adapter_table_t;

static REAL: OnceLock<Table> = OnceLock::new();
static BROKEN: OnceLock<Table> = OnceLock::new();

/// An allocation that was freed, to be handed out again at once.
static FREED: Mutex<Option<usize>> = Mutex::new(None);

/// Replaces an entry of `table`. The body has the real table, and the arguments that it names.
macro_rules! spoil {
    ($table:ident.$entry:ident, |$real:pat_param, $($arg:ident: $type:ty),+| $body:expr) => {{
        #[allow(unused_unsafe, reason = "not every fault calls the real adapter")]
        unsafe extern "C" fn spoilt($($arg: $type),+) -> Status {
            let $real = REAL.wait();
            // SAFETY: the arguments are the caller's, and each fault changes them only to other valid ones.
            unsafe { $body }
        }
        $table.$entry = Some(spoilt);
    }};
}

/// Spoils `urEnqueueKernelLaunch` by changing its offset or the length of its wait list.
macro_rules! spoil_launch {
    ($table:ident, |$offset:ident, $waits:ident| $changed:expr) => {
        spoil!(
            $table.urEnqueueKernelLaunch,
            |real,
             queue: ur_queue_handle_t,
             kernel: ur_kernel_handle_t,
             dimensions: u32,
             $offset: *const usize,
             global: *const usize,
             local: *const usize,
             count: u32,
             properties: *const ur_kernel_launch_property_t,
             $waits: u32,
             list: *const ur_event_handle_t,
             event: *mut ur_event_handle_t| {
                let (offset, waits) = $changed;
                let list = if waits == 0 { ptr::null() } else { list };
                real.urEnqueueKernelLaunch(
                    queue, kernel, dimensions, offset, global, local, count, properties, waits, list, event,
                )
            }
        )
    };
}

/// `None` if there is no such fault.
fn with_fault(mut table: Table, fault: &str) -> Option<Table> {
    match fault {
        "none" => {}
        "dropped-wait-list" => spoil_launch!(table, |offset, _waits| (offset, 0)),
        "ignored-offset" => spoil_launch!(table, |_offset, waits| (ptr::null(), waits)),
        "early-release" => reuse_freed_memory(&mut table),
        "high-group-count" => overstate_group_count(&mut table),
        "false-denial" => deny_virtual_memory(&mut table),
        "crash" => spoil!(table.urQueueFlush, |_, _queue: ur_queue_handle_t| std::process::abort()),
        "hang" => spoil!(table.urQueueFlush, |_, _queue: ur_queue_handle_t| loop {
            std::thread::park();
        }),
        _ => return None,
    }
    Some(table)
}

/// A pool that does not ask whether running work still uses a block.
fn reuse_freed_memory(table: &mut Table) {
    spoil!(table.urUSMFree, |_, _context: ur_context_handle_t, memory: *mut c_void| {
        *FREED.lock().unwrap() = Some(memory.expose_provenance());
        Status::SUCCESS
    });
    spoil!(table.urUSMDeviceAlloc, |real,
                                    context: ur_context_handle_t,
                                    device: ur_device_handle_t,
                                    desc: *const ur_usm_desc_t,
                                    pool: ur_usm_pool_handle_t,
                                    size: usize,
                                    out: *mut *mut c_void| {
        let freed: *mut c_void = ptr::with_exposed_provenance_mut(FREED.lock().unwrap().take().unwrap_or(0));
        let mut room = 0_usize;
        let (property, answer) = (UR_USM_ALLOC_INFO_SIZE.into(), (&raw mut room).cast());
        real.urUSMGetMemAllocInfo(context, freed, property, size_of::<usize>(), answer, ptr::null_mut());
        if room < size {
            return real.urUSMDeviceAlloc(context, device, desc, pool, size, out);
        }
        out.write(freed);
        Status::SUCCESS
    });
}

fn overstate_group_count(table: &mut Table) {
    spoil!(
        table.urKernelSuggestMaxCooperativeGroupCount,
        |real,
         kernel: ur_kernel_handle_t,
         device: ur_device_handle_t,
         dimensions: u32,
         local: *const usize,
         bytes: usize,
         count: *mut u32| {
            let status =
                real.urKernelSuggestMaxCooperativeGroupCount(kernel, device, dimensions, local, bytes, count);
            if status == Status::SUCCESS {
                *count += 1;
            }
            status
        }
    );
}

/// Says that a feature is missing, in order to skip its cases, although the calls go through.
fn deny_virtual_memory(table: &mut Table) {
    spoil!(table.urDeviceGetInfo, |real,
                                   device: ur_device_handle_t,
                                   property: Raw<ur_device_info_t>,
                                   size: usize,
                                   value: *mut c_void,
                                   size_out: *mut usize| {
        let status = real.urDeviceGetInfo(device, property, size, value, size_out);
        if status == Status::SUCCESS && property == UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT && !value.is_null()
        {
            value.cast::<ur_bool_t>().write(0);
        }
        status
    });
}

/// # Safety
/// As for [`ferruleGetAdapter`].
unsafe fn real_table(version: u32, dispatch: *const c_void) -> Result<Table, String> {
    let path = env::var_os("BROKEN_ADAPTER").ok_or("BROKEN_ADAPTER names no adapter")?;
    let mut table = ptr::null();
    // SAFETY: the file is an adapter of this build, so its getter has this type and its table this size.
    unsafe {
        let get: ferrule_get_adapter_t = Library::open_file(Path::new(&path))?.function("ferruleGetAdapter");
        let status = get.ok_or("BROKEN_ADAPTER is no adapter")?(version, dispatch, &raw mut table);
        status.into_result().map(|()| *table).map_err(|status| format!("the adapter answered {status:?}"))
    }
}

/// # Safety
/// The arguments are as `ferrule_adapter.h` requires.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ferruleGetAdapter(
    version: u32,
    dispatch: *const c_void,
    out: *mut *const Table,
) -> Status {
    let fault = env::var("BROKEN_FAULT").unwrap_or_default();
    // SAFETY: the caller's promise is passed on.
    let broken = unsafe { real_table(version, dispatch) }.and_then(|real| {
        with_fault(*REAL.get_or_init(|| real), &fault).ok_or_else(|| format!("there is no fault {fault:?}"))
    });
    match broken {
        Ok(table) => {
            // SAFETY: the caller gives a place for the table, which lives as long as the library.
            unsafe { out.write(BROKEN.get_or_init(|| table)) };
            Status::SUCCESS
        }
        Err(error) => {
            eprintln!("broken adapter: {error}");
            UR_RESULT_ERROR_UNINITIALIZED.into()
        }
    }
}
