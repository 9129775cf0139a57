//! `cl_intel_command_queue_families`: a render engine, `ENGINES` compute engines (2) and eight for copies.
//!
//! The launch log has a line for each kernel: its name and its queue's engine.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use parking_lot::Mutex;

use crate::{LEDGER, real, reply};

/// The family and the index of each queue that named them. A new queue replaces a dead one's entry.
static ENGINE_OF: Mutex<BTreeMap<usize, Option<(u64, u64)>>> = Mutex::new(BTreeMap::new());

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateCommandQueue = Some(create_plain_queue);
    table.clCreateCommandQueueWithProperties = Some(create_queue);
    table.clEnqueueNDRangeKernel = Some(launch);
}

fn families() -> [cl_queue_family_properties_intel; 3] {
    let family = |label: &[u8], capabilities, count| cl_queue_family_properties_intel {
        properties: CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE,
        capabilities,
        count,
        name: std::array::from_fn(|at| label.get(at).copied().unwrap_or(0)),
    };
    [
        family(b"rcs", CL_QUEUE_DEFAULT_CAPABILITIES_INTEL, 1),
        family(b"ccs", CL_QUEUE_DEFAULT_CAPABILITIES_INTEL, LEDGER.knobs.get("ENGINES").unwrap_or(2)),
        family(b"bcs", CL_QUEUE_CAPABILITY_TRANSFER_BUFFER_INTEL, 8),
    ]
}

/// The text that `ask` writes, given a size and a place.
fn text(ask: impl FnOnce(usize, *mut c_void) -> cl_int) -> String {
    let mut bytes = vec![0u8; 1 << 16];
    ask(bytes.len() - 1, bytes.as_mut_ptr().cast());
    CStr::from_bytes_until_nul(&bytes).expect("the last byte is NUL").to_string_lossy().into_owned()
}

/// # Safety
/// As for `clGetDeviceInfo`.
pub unsafe fn device_info(
    device: cl_device_id,
    name: cl_device_info,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: the application passes what OpenCL specifies.
    unsafe {
        match name {
            CL_DEVICE_QUEUE_FAMILY_PROPERTIES_INTEL => reply(&families(), size, out, size_out),
            CL_DEVICE_TYPE if LEDGER.knobs.flag("AS_GPU") => {
                reply(&[CL_DEVICE_TYPE_GPU], size, out, size_out)
            }
            CL_DEVICE_IL_VERSION if LEDGER.knobs.flag("NO_SPIRV") => reply(b"\0", size, out, size_out),
            CL_DEVICE_EXTENSIONS => {
                let listed = text(|size, out| real!(clGetDeviceInfo)(device, name, size, out, null_mut()));
                reply(format!("{listed} cl_intel_command_queue_families\0").as_bytes(), size, out, size_out)
            }
            _ => real!(clGetDeviceInfo)(device, name, size, out, size_out),
        }
    }
}

unsafe extern "C" fn create_plain_queue(
    context: cl_context,
    device: cl_device_id,
    flags: cl_command_queue_properties,
    status: *mut cl_int,
) -> cl_command_queue {
    // SAFETY: the application passes what OpenCL specifies, and the list ends in zero.
    unsafe { create_queue(context, device, [CL_QUEUE_PROPERTIES.into(), flags, 0].as_ptr(), status) }
}

unsafe extern "C" fn create_queue(
    context: cl_context,
    device: cl_device_id,
    mut properties: *const cl_queue_properties,
    status: *mut cl_int,
) -> cl_command_queue {
    let (mut family, mut index, mut others) = (None, None, Vec::new());
    // SAFETY: the application passes what OpenCL specifies: pairs, and then a zero.
    unsafe {
        while let Some(&name) = properties.as_ref().filter(|&&name| name != 0) {
            match (name, *properties.add(1)) {
                (CL_QUEUE_FAMILY_INTEL, value) => family = Some(value),
                (CL_QUEUE_INDEX_INTEL, value) => index = Some(value),
                (_, value) => others.extend([name, value]),
            }
            properties = properties.add(2);
        }
        others.push(0);

        let exists = |(family, index): (u64, u64)| {
            families().get(family as usize).is_some_and(|family| index < family.count.into())
        };
        let engine = family.zip(index);
        if family.or(index).is_some() && !engine.is_some_and(exists) {
            reply(&[CL_INVALID_QUEUE_PROPERTIES], usize::MAX, status.cast(), null_mut());
            return null_mut();
        }
        let queue = real!(clCreateCommandQueueWithProperties)(context, device, others.as_ptr(), status);
        ENGINE_OF.lock().insert(queue.addr(), engine);
        queue
    }
}

unsafe extern "C" fn launch(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let engine = ENGINE_OF.lock().get(&queue.addr()).copied().flatten();
    if engine.is_some_and(|(family, _)| families()[family as usize].capabilities != 0) {
        return CL_INVALID_OPERATION;
    }
    LEDGER.log_launch(|| {
        // SAFETY: the kernel is the application's, and `text` supplies the output.
        let name = text(|size, out| unsafe {
            real!(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, size, out, null_mut())
        });
        match engine {
            Some((family, index)) => format!("{name} family={family} index={index}"),
            None => format!("{name} any engine"),
        }
    });
    // SAFETY: the application passes what OpenCL specifies.
    unsafe {
        real!(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, count, after, event)
    }
}
