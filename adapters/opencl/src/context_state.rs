//! The part of a context that its objects hold on to.

use std::ptr::null_mut;
use std::sync::Arc;

use ferrule_kit::Result;
use opencl_sys::*;

use crate::device::Device;
use crate::driver::create;
use crate::extensions::Extensions;
use crate::handle::{Handle, Kind, Query};
use crate::svm::Svm;

#[derive(Clone)]
pub struct ContextState {
    handle: Arc<Handle>,
    pub functions: &'static Extensions,
    /// This is set if the devices lack Intel's USM extension.
    pub svm: Option<Arc<Svm>>,
    /// Whether some of the context's USM may belong to a root device other than a given queue's.
    pub has_remote_usm: bool,
}

impl ContextState {
    pub fn create(devices: &[&Device]) -> Result<Self> {
        let ids = distinct_ids(devices);
        let platform = devices[0].id.get(CL_DEVICE_PLATFORM)?;
        let properties = [CL_CONTEXT_PLATFORM, platform, 0];
        // SAFETY: the properties end in zero, and the devices are live.
        let raw = unsafe {
            create!(clCreateContext(properties.as_ptr(), ids.len() as u32, ids.as_ptr(), None, null_mut()))
        }?;
        // SAFETY: the driver has just returned this reference.
        Ok(Self::new(unsafe { Handle::new(Kind::Context, raw) }, devices))
    }

    pub fn new(handle: Handle, devices: &[&Device]) -> Self {
        let from_intel = devices.iter().any(|device| device.usm.from_intel);
        let svm = (!from_intel).then(|| Arc::new(Svm::new(devices)));
        let has_remote_usm = from_intel && devices.iter().any(|device| device.root != devices[0].root);
        Self { handle: Arc::new(handle), functions: devices[0].functions, svm, has_remote_usm }
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    pub fn raw(&self) -> cl_context {
        self.handle.raw()
    }
}

/// The devices, less any whose handle came before. Compute slices share their parent's handle.
pub fn distinct<'a>(devices: &[&'a Device]) -> Vec<&'a Device> {
    let mut unique: Vec<&Device> = Vec::new();
    for &device in devices {
        if !unique.iter().any(|known| known.id.raw() == device.id.raw()) {
            unique.push(device);
        }
    }
    unique
}

pub fn distinct_ids(devices: &[&Device]) -> Vec<cl_device_id> {
    distinct(devices).iter().map(|device| device.id.raw()).collect()
}
