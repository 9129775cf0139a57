//! The loader, used as any C caller would use it.

use std::ffi::{CStr, c_char};
use std::ptr;

use anyhow::{Result, anyhow};
use ferrule_abi::*;
use ferrule_support::library::Library;
use ferrule_support::{driver_table, query};

use crate::layout;

driver_table! {
    struct LoaderCalls {
        required {
            fn urLoaderInit(flags: ur_device_init_flags_t, config: ur_loader_config_handle_t) -> Status;
            fn urLoaderTearDown() -> Status;
            fn ferruleLoaderGetBackends(capacity: u32, out: *mut ferrule_backend_status_t, count: *mut u32) -> Status;
            fn ferruleTopologyGetDeviceCount(out: *mut u32) -> Status;
            fn ferruleTopologyGetDevice(ordinal: u32, out: *mut ur_device_handle_t) -> Status;
            fn ferruleTopologyGetDescription(ordinal: u32, out: *mut ferrule_device_description_t) -> Status;
            fn ferruleTopologyGetBus(ordinal: u32, out: *mut u32) -> Status;
            fn ferruleTopologyGetNearbyCpus(ordinal: u32, capacity: u32, out: *mut u32, count: *mut u32) -> Status;
        }
        optional {}
    }
}

/// The loader, initialised.
pub struct Runtime {
    loader: LoaderCalls,
    api: ferrule_adapter_table_t,
}

/// What the loader says of a backend.
pub struct BackendStatus<'a> {
    pub name: String,
    pub state: Raw<ferrule_backend_state_t>,
    pub file: String,
    pub reason: String,
    /// All its devices, selected or not.
    pub roots: Vec<Device<'a>>,
}

/// A device, and what the topology calls say of it.
pub struct Visible<'a> {
    pub device: Device<'a>,
    pub description: ferrule_device_description_t,
    pub bus: u32,
    pub nearby_cpus: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Device<'a> {
    api: &'a ferrule_adapter_table_t,
    handle: ur_device_handle_t,
}

impl Runtime {
    pub fn open() -> Result<Self> {
        // SAFETY: the file is this install's loader, whose exports have the types of the table's entries.
        unsafe {
            let library = Library::open_file(&layout::loader()?).map_err(anyhow::Error::msg)?;
            macro_rules! table_of {
                ($($name:ident),*) => {
                    ferrule_adapter_table_t { $($name: library.function(stringify!($name)),)* ..ferrule_adapter_table_t::EMPTY }
                };
            }
            let api = table_of!(
                urAdapterGet,
                urAdapterRelease,
                urPlatformGet,
                urPlatformGetInfo,
                urDeviceGet,
                urDeviceGetInfo,
                urDevicePartition,
                ferruleDeviceGetInfo
            );
            let loader = LoaderCalls::load(library).map_err(anyhow::Error::msg)?;
            (loader.urLoaderInit)(0, ptr::null_mut()).into_result().map_err(failed("urLoaderInit"))?;
            Ok(Self { loader, api })
        }
    }

    pub fn backends(&self) -> Result<Vec<BackendStatus<'_>>> {
        // SAFETY: `query` supplies the outputs.
        let statuses =
            query::list(|n, out, count| unsafe { (self.loader.ferruleLoaderGetBackends)(n, out, count) });
        // SAFETY: as above.
        let adapters = query::list(|n, out, count| unsafe { self.api.urAdapterGet(n, out, count) });
        let mut adapters = adapters.map_err(failed("urAdapterGet"))?.into_iter();
        // SAFETY: a status's strings last until the tear-down.
        let text = |text: *const c_char| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned();
        let backends = statuses.map_err(failed("ferruleLoaderGetBackends"))?.into_iter().map(|status| {
            let adapter = if status.state == FERRULE_BACKEND_STATE_READY { adapters.next() } else { None };
            BackendStatus {
                name: text(status.pName),
                state: status.state,
                file: text(status.pPath),
                reason: text(status.pReason),
                // SAFETY: the handle is from `urAdapterGet`.
                roots: adapter.map(|adapter| unsafe { self.roots(adapter) }).unwrap_or_default(),
            }
        });
        Ok(backends.collect())
    }

    /// The adapter's devices. This takes over the reference to the adapter.
    ///
    /// # Safety
    /// `adapter` must be a handle from this loader's `urAdapterGet`.
    unsafe fn roots(&self, adapter: ur_adapter_handle_t) -> Vec<Device<'_>> {
        let (api, all) = (&self.api, UR_DEVICE_TYPE_ALL.into());
        // SAFETY: the loader keeps adapters and platforms alive, and `query` supplies the outputs.
        unsafe {
            let platforms = query::list(|n, out, count| api.urPlatformGet(adapter, n, out, count));
            let devices = platforms.unwrap_or_default().into_iter().flat_map(|platform| {
                query::list(|n, out, count| api.urDeviceGet(platform, all, n, out, count)).unwrap_or_default()
            });
            let devices = devices.map(|handle| Device { api, handle }).collect();
            api.urAdapterRelease(adapter);
            devices
        }
    }

    pub fn device_count(&self) -> Result<u32> {
        // SAFETY: the output is valid.
        output(|out| unsafe { (self.loader.ferruleTopologyGetDeviceCount)(out) })
            .map_err(failed("listing devices"))
    }

    pub fn visible(&self, ordinal: u32) -> Result<Visible<'_>, Status> {
        let (loader, api) = (&self.loader, &self.api);
        // SAFETY: `output` and `query` supply the outputs.
        unsafe {
            Ok(Visible {
                device: Device {
                    api,
                    handle: output(|out| (loader.ferruleTopologyGetDevice)(ordinal, out))?,
                },
                description: output(|out| (loader.ferruleTopologyGetDescription)(ordinal, out))?,
                bus: output(|out| (loader.ferruleTopologyGetBus)(ordinal, out))?,
                nearby_cpus: query::list(|n, out, count| {
                    (loader.ferruleTopologyGetNearbyCpus)(ordinal, n, out, count)
                })?,
            })
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // SAFETY: it matches the `urLoaderInit` in `open`.
        unsafe { (self.loader.urLoaderTearDown)() };
    }
}

/// A query that fails reads as zero or empty: a listing shows what it can.
impl Device<'_> {
    pub fn value<T: Copy + Default>(self, name: ur_device_info_t) -> T {
        query::value(self.info(name)).unwrap_or_default()
    }

    pub fn array<T: Copy + Default>(self, name: ur_device_info_t) -> Vec<T> {
        query::array(self.info(name)).unwrap_or_default()
    }

    pub fn text(self, name: ur_device_info_t) -> String {
        query::until_nul(self.array(name)).trim().to_owned()
    }

    fn info(self, name: ur_device_info_t) -> impl Fn(usize, *mut std::ffi::c_void, *mut usize) -> Status {
        // SAFETY: the device lives as long as the runtime, and only `query` calls this.
        move |size, out, size_out| unsafe {
            self.api.urDeviceGetInfo(self.handle, name.into(), size, out, size_out)
        }
    }

    pub fn shares_adapter(self, other: Self) -> bool {
        // SAFETY: the first word of every handle points to its adapter's table.
        unsafe { *self.handle.cast::<usize>() == *other.handle.cast::<usize>() }
    }

    pub fn platform_name(self) -> String {
        let (platform, name) = (self.value(UR_DEVICE_INFO_PLATFORM), UR_PLATFORM_INFO_NAME.into());
        // SAFETY: the platform is the device's, or null.
        let name = query::text(|size, out, size_out| unsafe {
            self.api.urPlatformGetInfo(platform, name, size, out, size_out)
        });
        name.unwrap_or_default()
    }

    /// The answer to one of Ferrule's own queries, if the adapter knows it.
    pub fn reason(self, name: ferrule_device_info_t) -> Option<String> {
        // SAFETY: the device lives as long as the runtime.
        let reason = query::text(|size, out, size_out| unsafe {
            self.api.ferruleDeviceGetInfo(self.handle, name.into(), size, out, size_out)
        });
        reason.ok()
    }

    pub fn sub_devices(self, partition: ur_device_partition_t) -> Vec<Self> {
        // SAFETY: the device lives as long as the runtime.
        let handles = unsafe { query::sub_devices(self.api, self.handle, partition) };
        handles.unwrap_or_default().into_iter().map(|handle| Self { handle, ..self }).collect()
    }
}

fn output<T: Default>(call: impl FnOnce(*mut T) -> Status) -> Result<T, Status> {
    let mut value = T::default();
    call(&mut value).into_result().map(|()| value)
}

fn failed(what: &str) -> impl Fn(Status) -> anyhow::Error {
    move |status| anyhow!("{what} failed with {status:?}")
}
