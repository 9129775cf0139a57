//! Contexts.

use std::sync::atomic::Ordering::Relaxed;

use ferrule_abi::*;
use ferrule_support::library::has_libsycl;

use crate::Result;
use crate::backend::{Backend, HostTask, Object as _};
use crate::boundary::{IsOwned, Reply};
use crate::model::{Adapter, Context, DeviceRef, Flags, Handle, Out, Ref};

counted!(Context: urContextRetain, urContextRelease);

pub fn urContextCreate<B: Backend>(
    devices: Vec<DeviceRef<B>>,
    _: Flags<UR_CONTEXT_FLAGS_MASK>,
    out: Out<ur_context_handle_t>,
) -> Result {
    out.set(Adapter::<B>::get().create_context(&devices, B::create_context)?.into_raw())
}

pub fn urContextGetInfo<B: Backend>(
    context: &Handle<Context<B>>,
    query: ur_context_info_t,
    reply: Reply,
) -> Result {
    match query {
        UR_CONTEXT_INFO_NUM_DEVICES => reply.value(context.devices.len() as u32),
        UR_CONTEXT_INFO_DEVICES => reply.handles(&context.devices),
        UR_CONTEXT_INFO_REFERENCE_COUNT => reply.value(context.reference_count()),
        UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT => reply.flag(true),
        // libsycl would give that call its pitch and width in elements, not bytes. Told no, it uses a kernel.
        UR_CONTEXT_INFO_USM_FILL2D_SUPPORT => reply.flag(!has_libsycl()),
        _ => reply.unsupported(query),
    }
}

pub fn urContextGetNativeHandle<B: Backend>(
    context: &Handle<Context<B>>,
    out: Out<ur_native_handle_t>,
) -> Result {
    out.set(context.raw.native()?)
}

pub fn urContextCreateWithNativeHandle<B: Backend>(
    native: ur_native_handle_t,
    adapter: &Handle<Adapter<B>>,
    mut devices: Vec<DeviceRef<B>>,
    owned: IsOwned,
    out: Out<ur_context_handle_t>,
) -> Result {
    // Identity is by handle, and a context's pools and events work only through its own.
    let is_it = |context: &Ref<Context<B>>| {
        context.raw.native().is_ok_and(|own| own == native)
            && (devices.is_empty() || devices == context.devices)
    };
    if let Some(known) = adapter.contexts().into_iter().rfind(is_it).filter(|_| !owned.0) {
        return out.set(known.into_raw());
    }
    if devices.is_empty() {
        // SAFETY: the C API requires a valid native handle.
        devices = unsafe { B::devices_of_context(native) }?
            .into_iter()
            .map(|device| adapter.device_by_native(device))
            .collect::<Result<_>>()?;
    }
    // SAFETY: the C API requires a valid native handle.
    let import = |devices: &[_]| unsafe { B::import_context(owned.of(native), devices) };
    let context = Adapter::<B>::get().create_context(&devices, import)?;
    context.heap.is_imported.store(true, Relaxed);
    out.set(context.into_raw())
}

pub fn urContextSetExtendedDeleter<B: Backend>(context: &Handle<Context<B>>, deleter: HostTask) -> Result {
    context.deleters.lock().push(deleter);
    Ok(())
}
