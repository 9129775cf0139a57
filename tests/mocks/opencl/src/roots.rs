//! `TWO_ROOTS=1` shows two halves of the real device as two root devices.
//!
//! As on Intel's GPU driver, a queue then cannot copy or fill the other one's USM. That driver aborts, and
//! the mock notes a violation.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::null_mut;
use std::sync::OnceLock;

use opencl_sys::*;

use crate::{LEDGER, real};

static ROOTS: OnceLock<[usize; 2]> = OnceLock::new();

/// The two devices, if the knob is set.
///
/// # Safety
/// `whole` must be the real device.
pub unsafe fn split(whole: cl_device_id) -> Option<[cl_device_id; 2]> {
    let halves = || {
        let (counts, mut halves) = ([CL_DEVICE_PARTITION_BY_COUNTS, 1, 1, 0, 0], [null_mut(); 2]);
        // SAFETY: the device is live, the list ends in zero, and there is room for two.
        let status =
            unsafe { real!(clCreateSubDevices)(whole, counts.as_ptr(), 2, halves.as_mut_ptr(), null_mut()) };
        assert_eq!(status, CL_SUCCESS, "two root devices need two cores");
        halves.map(<*mut c_void>::expose_provenance)
    };
    let roots = LEDGER.knobs.flag("TWO_ROOTS").then(|| ROOTS.get_or_init(halves))?;
    Some(roots.map(std::ptr::with_exposed_provenance_mut))
}

pub fn is_root(device: cl_device_id) -> bool {
    ROOTS.get().is_some_and(|roots| roots.contains(&device.addr()))
}

/// Notes a violation if one of the addresses is USM of the other root.
///
/// # Safety
/// `queue` must be a live queue.
pub unsafe fn check_reach(function: &str, queue: cl_command_queue, addresses: &[usize]) {
    if ROOTS.get().is_none() {
        return;
    }
    let [mut context, mut device, mut platform] = [null_mut::<c_void>(); 3];
    // SAFETY: each answer is one handle, and the function has the extension's type.
    unsafe {
        real!(clGetCommandQueueInfo)(queue, CL_QUEUE_CONTEXT, 8, (&raw mut context).cast(), null_mut());
        real!(clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, 8, (&raw mut device).cast(), null_mut());
        real!(clGetDeviceInfo)(device, CL_DEVICE_PLATFORM, 8, (&raw mut platform).cast(), null_mut());
        let ask =
            real!(clGetExtensionFunctionAddressForPlatform)(platform, c"clGetMemAllocInfoINTEL".as_ptr());
        let ask = transmute::<*mut c_void, clGetMemAllocInfoINTEL_t>(ask).expect("the driver has USM");
        for &address in addresses {
            let (start, mut owner) = (std::ptr::without_provenance(address), null_mut::<c_void>());
            ask(context, start, CL_MEM_ALLOC_DEVICE_INTEL, 8, (&raw mut owner).cast(), null_mut());
            if !owner.is_null() && owner != device {
                LEDGER.violation(format_args!("{function}: {address:#x} is on another root device"));
            }
        }
    }
}
