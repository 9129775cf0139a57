//! The calls that the loader serves itself, as they come from C.
//!
//! Each `unsafe fn` here requires that its arguments are as the C API says: a handle is null or
//! live, and a pointer is null or valid for its size.

#![allow(non_snake_case, reason = "these are the C names")]

use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use ferrule_abi::*;
use ferrule_layers::Layers;
use ferrule_support::log::tell_user;
use ferrule_support::sync::Mutex;

use crate::config::Config;
use crate::device::Device;
use crate::reply::{self, List, Result, require};
use crate::{dispatch, selection, session};

/// The reference that a configuration handle stands for. Its C reference count is the `Arc`'s.
unsafe fn borrow_config(handle: ur_loader_config_handle_t) -> Result<ManuallyDrop<Arc<Mutex<Config>>>> {
    require(!handle.is_null(), UR_RESULT_ERROR_INVALID_NULL_HANDLE)?;
    // SAFETY: a live handle came from `urLoaderConfigCreate`.
    Ok(ManuallyDrop::new(unsafe { Arc::from_raw(handle.cast()) }))
}

pub unsafe fn urLoaderConfigCreate(out: *mut ur_loader_config_handle_t) -> Result {
    // SAFETY: the caller's output.
    unsafe { reply::value(out, || Ok(Arc::into_raw(Arc::<Mutex<Config>>::default()).cast_mut().cast())) }
}

pub unsafe fn urLoaderConfigRetain(handle: ur_loader_config_handle_t) -> Result {
    // SAFETY: the caller's handle.
    unsafe { borrow_config(handle) }.map(|config| std::mem::forget(Arc::clone(&config)))
}

pub unsafe fn urLoaderConfigRelease(handle: ur_loader_config_handle_t) -> Result {
    // SAFETY: the caller's handle, whose reference it gives up.
    unsafe { borrow_config(handle) }.map(|config| drop(ManuallyDrop::into_inner(config)))
}

pub unsafe fn urLoaderConfigGetInfo(
    handle: ur_loader_config_handle_t,
    name: Raw<ur_loader_config_info_t>,
    size: usize,
    out: *mut c_void,
    size_out: *mut usize,
) -> Result {
    // SAFETY: the caller's handle.
    let config = unsafe { borrow_config(handle) }?;
    let references = (Arc::strong_count(&config) as u32).to_ne_bytes();
    let bytes = match name.get() {
        Some(UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS) => Layers::AVAILABLE.to_bytes_with_nul(),
        Some(UR_LOADER_CONFIG_INFO_REFERENCE_COUNT) => &references,
        _ => return Err(UR_RESULT_ERROR_INVALID_ENUMERATION.into()),
    };
    // SAFETY: the caller's outputs.
    unsafe { reply::info(bytes, size, out, size_out) }
}

pub unsafe fn urLoaderConfigEnableLayer(handle: ur_loader_config_handle_t, name: *const c_char) -> Result {
    // SAFETY: the caller's handle.
    let config = unsafe { borrow_config(handle) }?;
    require(!name.is_null(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
    // SAFETY: the caller's string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let enabled = config.lock().layers.enable(&name);
    // libsycl carries on after this error, so the user has to hear of it from us.
    require(enabled.map_err(tell_user).is_ok(), UR_RESULT_ERROR_LAYER_NOT_PRESENT)
}

pub unsafe fn urLoaderConfigSetCodeLocationCallback(
    handle: ur_loader_config_handle_t,
    callback: ur_code_location_callback_t,
    user_data: *mut c_void,
) -> Result {
    // SAFETY: the caller's handle.
    let config = unsafe { borrow_config(handle) }?;
    require(callback.is_some(), UR_RESULT_ERROR_INVALID_NULL_POINTER)?;
    // SAFETY: the API has the caller keep its callback usable for as long as the loader is initialised.
    unsafe { config.lock().set_code_location_callback(callback, user_data) };
    Ok(())
}

pub unsafe fn urLoaderConfigSetMockingEnabled(
    handle: ur_loader_config_handle_t,
    enable: ur_bool_t,
) -> Result {
    require(!handle.is_null(), UR_RESULT_ERROR_INVALID_NULL_HANDLE)?;
    require(enable == 0, UR_RESULT_ERROR_UNSUPPORTED_FEATURE)
}

pub unsafe fn urLoaderInit(flags: ur_device_init_flags_t, handle: ur_loader_config_handle_t) -> Result {
    require(flags & UR_DEVICE_INIT_FLAGS_MASK == 0, UR_RESULT_ERROR_INVALID_ENUMERATION)?;
    // SAFETY: the caller's handle, which here may be null.
    let config = unsafe { borrow_config(handle) }.map(|config| *config.lock()).unwrap_or_default();
    session::begin(config, &dispatch::DIRECT)
}

pub fn urLoaderTearDown() -> Result {
    session::end()
}

pub unsafe fn ferruleLoaderGetBackends(
    capacity: u32,
    statuses: *mut ferrule_backend_status_t,
    count: *mut u32,
) -> Result {
    // SAFETY: the caller's outputs.
    let list = unsafe { List::new(capacity, statuses, count) }?;
    list.answer(session::current()?.backends().iter().map(|backend| backend.status()));
    Ok(())
}

pub unsafe fn urDeviceGetSelected(
    platform: ur_platform_handle_t,
    kind: Raw<ur_device_type_t>,
    capacity: u32,
    devices: *mut ur_device_handle_t,
    count: *mut u32,
) -> Result {
    require(!platform.is_null(), UR_RESULT_ERROR_INVALID_NULL_HANDLE)?;
    let kind = kind.get().ok_or(UR_RESULT_ERROR_INVALID_ENUMERATION)?;
    // SAFETY: the caller's outputs.
    let list = unsafe { List::new(capacity, devices, count) }?;
    let session = session::current()?;
    let selected =
        selection::of_platform(session.backends(), &session.selector()?, session.api, platform, kind)?;
    list.answer(selected.into_iter().map(Device::into_handle));
    Ok(())
}

pub unsafe fn ferruleTopologyGetDeviceCount(out: *mut u32) -> Result {
    // SAFETY: the caller's output.
    unsafe { reply::value(out, || Ok(session::current()?.topology()?.device_count())) }
}

pub unsafe fn ferruleTopologyGetDevice(ordinal: u32, out: *mut ur_device_handle_t) -> Result {
    // SAFETY: the caller's output.
    unsafe { reply::value(out, || session::current()?.topology()?.device(ordinal)) }
}

pub unsafe fn ferruleTopologyGetDescription(ordinal: u32, out: *mut ferrule_device_description_t) -> Result {
    // SAFETY: the caller's output.
    unsafe { reply::value(out, || session::current()?.topology()?.describe(ordinal)) }
}

pub unsafe fn ferruleTopologyGetBusCount(out: *mut u32) -> Result {
    // SAFETY: the caller's output.
    unsafe { reply::value(out, || Ok(session::current()?.topology()?.bus_count())) }
}

pub unsafe fn ferruleTopologyGetBus(ordinal: u32, out: *mut u32) -> Result {
    // SAFETY: the caller's output.
    unsafe { reply::value(out, || session::current()?.topology()?.bus_of(ordinal)) }
}

pub unsafe fn ferruleTopologyGetFirstDeviceOnBus(bus: u32, out: *mut u32) -> Result {
    // SAFETY: the caller's output.
    unsafe { reply::value(out, || session::current()?.topology()?.first_on_bus(bus)) }
}

pub unsafe fn ferruleTopologyGetNearbyCpus(
    ordinal: u32,
    capacity: u32,
    cpus: *mut u32,
    count: *mut u32,
) -> Result {
    // SAFETY: the caller's outputs.
    let list = unsafe { List::new(capacity, cpus, count) }?;
    list.answer(session::current()?.topology()?.nearby_cpus(ordinal)?.into_iter());
    Ok(())
}

pub unsafe fn ferruleTopologyGetContext(ordinal: u32, out: *mut ur_context_handle_t) -> Result {
    // SAFETY: the caller's output.
    unsafe { reply::value(out, || session::current()?.topology()?.context(ordinal)) }
}
