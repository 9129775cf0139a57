//! Devices, as the loader uses them when it is itself the caller.

use std::mem::ManuallyDrop;

use ferrule_abi::*;
use ferrule_support::query;

use crate::reply::Result;
use crate::table::Table;

/// One reference to a device.
pub struct Device {
    api: &'static Table,
    handle: ur_device_handle_t,
}

// SAFETY: the API lets any thread use any handle.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

impl Device {
    /// # Safety
    /// `platform` must be live, and `api` must serve it.
    pub unsafe fn roots(
        api: &'static Table,
        platform: ur_platform_handle_t,
        kind: ur_device_type_t,
    ) -> Result<Vec<Self>> {
        // SAFETY: the caller's promise, and `query` supplies the outputs.
        let handles =
            query::list(|n, out, count| unsafe { api.urDeviceGet(platform, kind.into(), n, out, count) });
        Ok(handles?.into_iter().map(|handle| Self { api, handle }).collect())
    }

    /// The devices that a selector's `.N` counts: those of the next affinity domain, if there is one.
    pub fn sub_devices(&self) -> Vec<Self> {
        // SAFETY: the handle is live, and the outputs are those that `query` supplies.
        let handles = unsafe { query::sub_devices(self.api, self.handle, query::NEXT_DOMAIN) };
        handles.unwrap_or_default().into_iter().map(|handle| Self { api: self.api, handle }).collect()
    }

    pub fn value<T: Copy + Default>(&self, name: ur_device_info_t) -> Result<T> {
        // SAFETY: the handle is live, and `query` supplies the outputs.
        query::value(|size, out, size_out| unsafe {
            self.api.urDeviceGetInfo(self.handle, name.into(), size, out, size_out)
        })
    }

    pub fn bytes(&self, name: ur_device_info_t) -> Result<Vec<u8>> {
        // SAFETY: the handle is live, and `query` supplies the outputs.
        query::array(|size, out, size_out| unsafe {
            self.api.urDeviceGetInfo(self.handle, name.into(), size, out, size_out)
        })
    }

    pub fn api(&self) -> &'static Table {
        self.api
    }

    pub fn handle(&self) -> ur_device_handle_t {
        self.handle
    }

    /// The handle, whose reference becomes the caller's.
    pub fn into_handle(self) -> ur_device_handle_t {
        ManuallyDrop::new(self).handle
    }
}

impl Clone for Device {
    fn clone(&self) -> Self {
        // SAFETY: the handle is live.
        unsafe { self.api.urDeviceRetain(self.handle) };
        Self { api: self.api, handle: self.handle }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: this value holds a reference.
        unsafe { self.api.urDeviceRelease(self.handle) };
    }
}
