//! Devices, as the loader uses them when it is itself the caller.

use std::mem::ManuallyDrop;

use ferrule_abi::*;
use ferrule_support::query;

use crate::Result;
use crate::dispatch::front;

/// One reference to a device.
#[derive(PartialEq, Eq)]
pub struct Device(ur_device_handle_t);

// SAFETY: the API lets any thread use any handle.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

impl Device {
    /// # Safety
    /// `platform` must be live.
    pub unsafe fn roots(platform: ur_platform_handle_t, kind: ur_device_type_t) -> Result<Vec<Self>> {
        // SAFETY: the caller's promise, and `query` supplies the outputs.
        let handles =
            query::list(|n, out, count| unsafe { front().urDeviceGet(platform, kind.into(), n, out, count) });
        Ok(handles?.into_iter().map(Self).collect())
    }

    /// The devices that a selector's `.N` counts: those of the next affinity domain, if there is one.
    pub fn sub_devices(&self) -> Vec<Self> {
        // SAFETY: the handle is live, and the outputs are those that `query` supplies.
        let handles = unsafe { query::sub_devices(front(), self.0, query::NEXT_DOMAIN) };
        handles.unwrap_or_default().into_iter().map(Self).collect()
    }

    pub fn value<T: Copy + Default>(&self, name: ur_device_info_t) -> Result<T> {
        // SAFETY: the handle is live, and `query` supplies the outputs.
        query::value(|size, out, size_out| unsafe {
            front().urDeviceGetInfo(self.0, name.into(), size, out, size_out)
        })
    }

    pub fn bytes(&self, name: ur_device_info_t) -> Result<Vec<u8>> {
        // SAFETY: the handle is live, and `query` supplies the outputs.
        query::array(|size, out, size_out| unsafe {
            front().urDeviceGetInfo(self.0, name.into(), size, out, size_out)
        })
    }

    pub fn handle(&self) -> ur_device_handle_t {
        self.0
    }

    /// The handle, whose reference becomes the caller's.
    pub fn into_handle(self) -> ur_device_handle_t {
        ManuallyDrop::new(self).0
    }
}

impl Clone for Device {
    fn clone(&self) -> Self {
        // SAFETY: the handle is live.
        unsafe { front().urDeviceRetain(self.0) };
        Self(self.0)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: this value holds a reference.
        unsafe { front().urDeviceRelease(self.0) };
    }
}
