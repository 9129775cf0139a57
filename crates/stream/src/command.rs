//! Puts one command on a stream.

use std::ffi::c_void;

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Command, HostTask, MemoryKind};

use crate::api::{
    ADVISE_SET_ACCESSED_BY, ADVISE_SET_PREFERRED, ADVISE_SET_READ_MOSTLY, ADVISE_UNSET_ACCESSED_BY,
    ADVISE_UNSET_PREFERRED, ADVISE_UNSET_READ_MOSTLY, DEVICE_CPU,
};
use crate::device::Device;
use crate::fill::Memset;
use crate::gpu::{Gpu, hint};
use crate::pointer::kind_of;
use crate::submit::{Issued, issue_launch};
use crate::tracked_stream::StreamGuard;
use crate::vendor::{Engine, RawLaunch, Vendor};
use crate::{copy, image, kernel};

/// # Safety
/// What the command reads and writes must be valid, and last until it is complete.
#[inline(never)]
pub unsafe fn issue<V: Vendor>(
    device: &Device,
    command: &Command<Engine<V>>,
    stream: &StreamGuard,
) -> Result<Issued> {
    let gpu = device.gpu;
    // SAFETY: the caller vouches for the memory, and a prepared launch has all its parameters.
    unsafe {
        let launch = |launch: &RawLaunch| issue_launch(stream, launch).map(drop);
        match *command {
            Command::Launch(ref kernel) => kernel::prepare(device, kernel, launch)?,
            Command::Copy { dst, src, size } => {
                return copy::bytes(device.staging, dst.address(), src.address(), size, stream);
            }
            Command::CopyRect { dst, src, extent } => {
                let (dst, src) = (dst.map(|place| place.address()), src.map(|place| place.address()));
                copy::rectangle(device.staging, dst, src, extent, stream)?
            }
            Command::Fill { dst, ref fill } => match Memset::of(dst.address(), fill) {
                Some(memset) => memset.issue(stream).map(|()| stream.locked.note_device_code())?,
                None => device.prepare_fill(dst.address(), fill, launch)?,
            },
            Command::CopyImage { ref dst, ref src, extent } => image::copy(gpu, dst, src, extent, stream)?,
            Command::Prefetch { address, size } if is_shared(gpu, address)? => {
                hint(gpu.api.prefetch(address, size, gpu.device, *stream.handle()))?
            }
            Command::Advise { address, size, advice } if is_shared(gpu, address)? => {
                advise(gpu, address, size, advice)?
            }
            Command::HostTask(task) => host_task(task, stream)?,
            Command::Graph(graph) => {
                stream.locked.note_device_code();
                graph.inner.launch(stream)?
            }
            Command::Unmap { buffer, .. } => match *buffer {},
            Command::Prefetch { .. }
            | Command::Advise { .. }
            | Command::Nothing
            | Command::Marker
            | Command::Barrier
            | Command::Timestamp => {}
        }
    }
    Ok(Issued::Pending)
}

fn is_shared(gpu: &Gpu, address: Address) -> Result<bool> {
    Ok(kind_of(gpu.api, address)? == Some(MemoryKind::Shared))
}

fn advise(gpu: &Gpu, address: Address, size: usize, wanted: ur_usm_advice_flags_t) -> Result {
    let known = [
        (UR_USM_ADVICE_FLAG_DEFAULT, ADVISE_UNSET_READ_MOSTLY, gpu.device),
        (UR_USM_ADVICE_FLAG_DEFAULT, ADVISE_UNSET_PREFERRED, gpu.device),
        (UR_USM_ADVICE_FLAG_DEFAULT, ADVISE_UNSET_ACCESSED_BY, gpu.device),
        (UR_USM_ADVICE_FLAG_SET_READ_MOSTLY, ADVISE_SET_READ_MOSTLY, gpu.device),
        (UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY, ADVISE_UNSET_READ_MOSTLY, gpu.device),
        (UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION, ADVISE_SET_PREFERRED, gpu.device),
        (UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION, ADVISE_UNSET_PREFERRED, gpu.device),
        (UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST, ADVISE_SET_PREFERRED, DEVICE_CPU),
        (UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST, ADVISE_UNSET_PREFERRED, DEVICE_CPU),
        (UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_DEVICE, ADVISE_SET_ACCESSED_BY, gpu.device),
        (UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_DEVICE, ADVISE_UNSET_ACCESSED_BY, gpu.device),
        (UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_HOST, ADVISE_SET_ACCESSED_BY, DEVICE_CPU),
        (UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_HOST, ADVISE_UNSET_ACCESSED_BY, DEVICE_CPU),
    ];
    let own = gpu.driver.own_advice().iter().map(|&(flag, advice)| (flag, advice, gpu.device));
    let mut given = known.into_iter().chain(own).filter(|&(flag, ..)| wanted & flag as u32 != 0);
    // SAFETY: the driver checks the range.
    given.try_for_each(|(_, advice, device)| hint(unsafe { gpu.api.advise(address, size, advice, device) }))
}

fn host_task(task: HostTask, stream: &StreamGuard) -> Result {
    unsafe extern "C" fn run(task: *mut c_void) {
        // SAFETY: the driver hands back the box once.
        unsafe { Box::from_raw(task.cast::<HostTask>()) }.run();
    }

    stream.locked.note_host_writer();
    let task = Box::into_raw(Box::new(task));
    // SAFETY: the box goes to `run`, or is still ours after a failure.
    Ok(unsafe {
        let queued = stream.gpu.api.launch_host(*stream.handle(), run, task.cast());
        queued.inspect_err(|_| drop(Box::from_raw(task)))
    }?)
}
