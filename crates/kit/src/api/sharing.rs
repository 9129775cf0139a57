//! IPC handles for device memory, and the registration of ordinary memory as host USM.

use std::ffi::c_void;

use ferrule_abi::*;

use crate::backend::{Address, Backend, Context as _, Features, MemoryKind};
use crate::model::{
    Allocation, Attachment, Context, DeviceRef, Export, Flags, Handle, Lender, Out, retry_after_trim,
};
use crate::{Result, bail, ensure};

const IPC: &str = "IPC handles";
const REGISTRATION: &str = "registering host memory";

pub fn ferruleIpcGetHandle<B: Backend>(
    context: &Handle<Context<B>>,
    address: Address,
    out: Out<ferrule_ipc_handle_t>,
) -> Result {
    context.device_with(Features::IPC, IPC)?;
    let Some(Allocation { kind: MemoryKind::Device, base, size, device: Some(device), .. }) =
        context.find_own_allocation(address)?
    else {
        bail!(UR_RESULT_ERROR_INVALID_VALUE, "{address} is not device USM of this context")
    };
    let (handle, slab) = context.raw.sharing()?.export(&device.raw, address)?;
    out.set(Export { process: Export::this_process(), address, base, size, slab, handle }.encode(B::NAME))
}

pub fn ferruleIpcOpenHandle<B: Backend>(
    context: &Handle<Context<B>>,
    device: DeviceRef<B>,
    handle: ferrule_ipc_handle_t,
    out: Out<*mut c_void>,
) -> Result {
    out.set(std::ptr::null_mut())?;
    context.check_device(device)?;
    device.require(Features::IPC, IPC)?;
    let export = Export::decode(&handle, B::NAME)?;
    let (slab, lender) = if export.process == Export::this_process() {
        let Some(owner) = context.find_allocation(export.address)?.and_then(|found| found.device) else {
            bail!(UR_RESULT_ERROR_INVALID_VALUE, "the memory of this IPC handle has been freed")
        };
        ensure!(owner.same_root(device), UR_RESULT_ERROR_INVALID_DEVICE, "the memory is on another device");
        (export.slab, Lender::ThisProcess(device))
    } else {
        let slab = context.raw.sharing()?.open(&device.raw, export.handle)?;
        (slab, Lender::Process { device, slab })
    };
    context.attachments.add(Attachment { base: export.locate(export.base, slab), size: export.size, lender });
    out.set(export.locate(export.address, slab).as_ptr())
}

pub fn ferruleIpcCloseHandle<B: Backend>(context: &Handle<Context<B>>, address: Address) -> Result {
    context.device_with(Features::IPC, IPC)?;
    let Some(opened) = context.attachments.take(|found| found.device().is_some() && found.holds(address))
    else {
        bail!(UR_RESULT_ERROR_INVALID_VALUE, "{address} is not from an IPC handle that this context has open")
    };
    detach(context, opened)
}

pub fn ferruleRegisterHostMemory<B: Backend>(
    context: &Handle<Context<B>>,
    base: Address,
    size: usize,
    flags: Flags<{ !FERRULE_REGISTER_READ_ONLY }>,
) -> Result {
    context
        .devices
        .iter()
        .try_for_each(|device| device.require(Features::HOST_REGISTRATION, REGISTRATION))?;
    ensure!(
        size > 0 && base.0.checked_add(size).is_some_and(|end| isize::try_from(end).is_ok()),
        UR_RESULT_ERROR_INVALID_VALUE,
        "{size} bytes at {base} are no range of memory"
    );
    for end in [base, base + (size - 1)] {
        ensure!(
            context.find_allocation(end)?.is_none(),
            UR_RESULT_ERROR_INVALID_VALUE,
            "{end} is USM or registered memory already"
        );
    }
    let (sharing, is_read_only) = (context.raw.sharing()?, flags.0 & FERRULE_REGISTER_READ_ONLY != 0);
    // SAFETY: the C API requires that the memory outlasts its registration.
    retry_after_trim(|| unsafe { sharing.register(base, size, is_read_only) })?;
    context.attachments.add(Attachment { base, size, lender: Lender::Host });
    Ok(())
}

pub fn ferruleUnregisterHostMemory<B: Backend>(context: &Handle<Context<B>>, base: Address) -> Result {
    context.device_with(Features::HOST_REGISTRATION, REGISTRATION)?;
    let Some(registered) = context.attachments.take(|found| found.device().is_none() && found.base == base)
    else {
        bail!(UR_RESULT_ERROR_INVALID_VALUE, "{base} is not the start of memory registered with this context")
    };
    detach(context, registered)
}

/// The owner may free the memory as soon as this returns, so the work that may use it has to be over.
fn detach<B: Backend>(context: &Context<B>, attachment: Attachment<B>) -> Result {
    match context.timeline.now().wait() {
        // SAFETY: earlier work is over, and the C API forbids later use.
        Ok(()) => unsafe { attachment.detach(&context.raw) },
        Err(error) => {
            context.attachments.add(attachment);
            Err(error)
        }
    }
}
