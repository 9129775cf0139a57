//! The adapter and its platforms, which live until the process ends.

use std::any::Any;
use std::ffi::c_void;
use std::panic::catch_unwind;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Once, OnceLock, Weak};

use ferrule_abi::*;
use ferrule_releases::client;
use ferrule_support::fork::{is_forked, note_first_use};
use ferrule_support::library::has_libsycl;
use ferrule_support::log::{Level, Log};
use ferrule_support::sync::Mutex;
use ferrule_support::{forked_exit, on_exit};

use super::context::Context;
use super::device::{Device, DeviceRef, Platform, find_by_native};
use super::handle::{Handle, Ref};
use crate::backend::Backend;
use crate::{Error, Result, ensure};

pub struct Adapter<B: Backend> {
    pub references: AtomicU32,
    pub log: &'static Log,
    platforms: OnceLock<Result<Vec<&'static Handle<Platform<B>>>>>,
    contexts: Mutex<Vec<Weak<Handle<Context<B>>>>>,
}

impl<B: Backend> Adapter<B> {
    /// The library's one adapter.
    pub fn get() -> &'static Handle<Self> {
        // A static cannot be generic, and a library has only one backend.
        static ADAPTER: OnceLock<&(dyn Any + Sync)> = OnceLock::new();
        let adapter: &dyn Any = *ADAPTER.get_or_init(|| {
            Handle::immortal(Self {
                references: AtomicU32::new(0),
                log: crate::host::open_log(B::NAME),
                platforms: OnceLock::new(),
                contexts: Mutex::default(),
            })
        });
        adapter.downcast_ref().expect("one backend in each library")
    }

    /// The platforms, or why there are none. The first call starts the driver.
    pub fn platforms(&self) -> Result<&[&'static Handle<Platform<B>>]> {
        self.platforms.get_or_init(discover).as_deref().map_err(Error::clone)
    }

    /// The device that has this native handle.
    pub fn device_by_native(&self, native: usize) -> Result<DeviceRef<B>> {
        find_by_native(self.platforms()?, native)
    }

    /// A context over the distinct ones of `devices`, whose driver object `make` provides.
    pub fn create_context(
        &self,
        devices: &[DeviceRef<B>],
        make: impl FnOnce(&[&'static B::Device]) -> Result<B::Context>,
    ) -> Result<Ref<Context<B>>> {
        note_first_use();
        let context = Context::new(devices, make)?;
        if B::WAITS_AT_EXIT {
            static ONCE: Once = Once::new();
            ONCE.call_once(finish_work_at_exit::<B>);
        }
        let mut contexts = self.contexts.lock();
        contexts.retain(|context| context.strong_count() > 0);
        contexts.push(Arc::downgrade(&context));
        Ok(context)
    }

    pub fn contexts(&self) -> Vec<Ref<Context<B>>> {
        self.contexts.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

fn discover<B: Backend>() -> Result<Vec<&'static Handle<Platform<B>>>> {
    let for_sycl = has_libsycl();
    let mut platforms = Vec::new();
    let mut why_none = String::from("the driver lists no device");
    for found in B::discover().inspect_err(|error| crate::log(Level::Info, error))? {
        match &found.hidden_from_sycl {
            Some(reason) if for_sycl && !is_last_resort::<B>() => {
                why_none = format!("{} is left out: {reason}", found.name);
                crate::log(Level::Info, &why_none);
            }
            _ if found.devices.is_empty() => {}
            _ => platforms.push(adopt_platform(found)),
        }
    }
    ensure!(!platforms.is_empty(), UR_RESULT_ERROR_DEVICE_NOT_FOUND, "{why_none}");
    Ok(platforms)
}

/// Whether a hidden platform is shown after all to a SYCL program that has no other device.
fn is_last_resort<B: Backend>() -> bool {
    B::IS_LAST_RESORT && !client::has_dpctl()
}

fn adopt_platform<B: Backend>(found: crate::backend::Platform<B>) -> &'static Handle<Platform<B>> {
    let platform = Handle::immortal(Platform {
        name: found.name,
        vendor: found.vendor,
        version: found.version,
        extensions: found.extensions,
        native: found.native,
        hidden_from_sycl: found.hidden_from_sycl,
        devices: OnceLock::new(),
        shown: OnceLock::new(),
    });
    let roots = found.devices.into_iter().map(|raw| Device::root(raw, platform, Vec::new())).collect();
    let roots = platform.devices.get_or_init(|| roots);
    for (raw, indices) in found.composites {
        let composite = Device::root(raw, platform, indices.iter().map(|&index| roots[index]).collect());
        for component in &composite.components {
            component.composite.get_or_init(|| composite);
        }
    }
    platform
}

/// Makes the exit wait for all work, ahead of the handlers that the driver has registered so far.
///
/// This is for a driver whose own destructor waits for its queues. By then its threads may be gone, so
/// that wait can last for ever.
fn finish_work_at_exit<B: Backend>() {
    extern "C" fn exiting<B: Backend>(_: i32, _: *mut c_void) {
        if is_forked() {
            return;
        }
        let contexts = || Adapter::<B>::get().contexts();
        _ = catch_unwind(|| contexts().iter().for_each(|context| _ = context.timeline.now().wait()));
    }
    forked_exit::skip_driver_destructors();
    // SAFETY: an adapter is never unloaded, and the handler takes no data.
    unsafe { on_exit(exiting::<B>, std::ptr::null_mut()) };
}
