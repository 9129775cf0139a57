//! Puts one command on a stream, for a queue or for a graph that is capturing it.

use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::{Address, Command, HostTask, MemoryKind};

use crate::api::{
    ADVISE_SET_ACCESSED_BY, ADVISE_SET_PREFERRED, ADVISE_SET_READ_MOSTLY, ADVISE_UNSET_ACCESSED_BY,
    ADVISE_UNSET_PREFERRED, ADVISE_UNSET_READ_MOSTLY, DEVICE_CPU,
};
use crate::context::hint;
use crate::device::Device;
use crate::gpu::Gpu;
use crate::stream::Stream;
use crate::tracked_stream::Issued;
use crate::{Engine, Vendor, copy, fill, image, kernel};

/// The device must be current.
#[inline(never)]
pub fn issue<V: Vendor>(device: &Device, command: &Command<Engine<V>>, stream: Stream) -> Result<Issued> {
    let gpu = device.gpu;
    match command {
        Command::Launch(launch) => kernel::launch(device, launch, stream)?,
        &Command::Copy { dst, src, size } => {
            return copy::bytes(gpu, dst.address(), src.address(), size, stream);
        }
        Command::CopyRect { dst, src, extent } => copy::rectangle(
            gpu,
            dst.map(|place| place.address()),
            src.map(|place| place.address()),
            *extent,
            stream,
        )?,
        Command::Fill { dst, fill } => fill::issue(device, dst.address(), fill, stream)?,
        Command::CopyImage { dst, src, extent } => image::copy(gpu, dst, src, *extent, stream)?,
        &Command::Prefetch { address, size } if is_shared(gpu, address)? => {
            // SAFETY: the driver checks the range, and the caller holds the stream.
            hint(unsafe { gpu.api.prefetch(address, size, gpu.device, *stream.lock()) })?
        }
        &Command::Advise { address, size, advice } if is_shared(gpu, address)? => {
            advise(gpu, address, size, advice)?
        }
        Command::HostTask(task) => host_task(gpu, *task, stream)?,
        Command::Graph(graph) => graph.launch(stream)?,
        Command::Unmap { buffer, .. } => match **buffer {},
        Command::Prefetch { .. }
        | Command::Advise { .. }
        | Command::Marker
        | Command::Barrier
        | Command::Timestamp => {}
    }
    Ok(Issued::Pending)
}

fn is_shared(gpu: &Gpu, address: Address) -> Result<bool> {
    Ok(copy::kind_of(gpu.api, address)? == Some(MemoryKind::Shared))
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
    let mut given = known.into_iter().filter(|&(flag, ..)| wanted & flag as u32 != 0);
    // SAFETY: the driver checks the range.
    given.try_for_each(|(_, advice, device)| hint(unsafe { gpu.api.advise(address, size, advice, device) }))
}

static PENDING_HOST_TASKS: AtomicUsize = AtomicUsize::new(0);

/// Whether queued work may still write ordinary host memory. Copies into it are done when their call returns.
pub fn host_tasks_are_pending() -> bool {
    PENDING_HOST_TASKS.load(Acquire) != 0
}

fn host_task(gpu: &Gpu, task: HostTask, stream: Stream) -> Result {
    /// Counts as pending for as long as it lives.
    struct Pending(HostTask);

    impl Drop for Pending {
        fn drop(&mut self) {
            PENDING_HOST_TASKS.fetch_sub(1, AcqRel);
        }
    }

    unsafe extern "C" fn run(pending: *mut c_void) {
        // SAFETY: the driver hands back the box once.
        let pending = unsafe { Box::from_raw(pending.cast::<Pending>()) };
        pending.0.run();
    }

    PENDING_HOST_TASKS.fetch_add(1, AcqRel);
    let pending = Box::into_raw(Box::new(Pending(task)));
    // SAFETY: the box goes to `run`, or is still ours after a failure.
    Ok(unsafe {
        gpu.api.launch_host(*stream.lock(), run, pending.cast()).inspect_err(|_| drop(Box::from_raw(pending)))
    }?)
}
