//! Which kinds of USM a device has.

use ferrule_kit::Result;
use ferrule_kit::abi::*;
use ferrule_kit::backend::Features;
use opencl_sys::*;

use crate::extensions::Extensions;
use crate::handle::{Handle, Query, if_known};

/// What a device can do with each kind of memory, as `ur_device_usm_access_capability_flags_t`.
#[derive(Clone, Copy, Default)]
pub struct UsmSupport {
    pub from_intel: bool,
    pub host: u32,
    pub device: u32,
    pub shared: u32,
    pub cross_device: u32,
    pub system: u32,
}

impl UsmSupport {
    pub fn of(id: &Handle, functions: &Extensions, lists_intel: bool) -> Result<Self> {
        if lists_intel && functions.clDeviceMemAllocINTEL.is_some() {
            // The extension's bits are the runtime's.
            let access = |name| id.get::<u64>(name).map(|bits| bits as u32 & 0b1111);
            return Ok(Self {
                from_intel: true,
                host: access(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL)?,
                device: access(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL)?,
                shared: access(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL)?,
                cross_device: access(CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL)?,
                system: access(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL)?,
            });
        }
        let svm = if_known(id.get::<u64>(CL_DEVICE_SVM_CAPABILITIES))?.unwrap_or(0);
        let given = |bit, access| if svm & bit != 0 { access } else { 0 };
        let alone = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS as u32
            | UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS as u32;
        let together = alone
            | UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS as u32
            | given(
                CL_DEVICE_SVM_ATOMICS,
                UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS as u32,
            );
        // The host must map coarse-grained memory to touch it, so that can only be device memory.
        let fine = given(CL_DEVICE_SVM_FINE_GRAIN_BUFFER, together);
        Ok(Self {
            from_intel: false,
            host: fine,
            device: given(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, alone),
            shared: fine,
            cross_device: fine,
            system: given(CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, together),
        })
    }

    pub fn features(self) -> Features {
        let mut features = Features::empty();
        features.set(Features::HOST_MEMORY, self.host != 0);
        features.set(Features::DEVICE_MEMORY, self.device != 0);
        features.set(Features::SHARED_MEMORY, self.shared != 0);
        features
    }
}
