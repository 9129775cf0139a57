//! The types of the loader's own additions, declared in `ferrule_ext.h`.

use std::ffi::c_char;

use strum::FromRepr;

use crate::raw::{Raw, c_enums};
use crate::types::{ur_backend_t, ur_device_type_t};

/// What became of a backend when the loader looked for it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ferrule_backend_state_t {
    /// It has a platform. `urAdapterGet` lists these backends, in the same order.
    FERRULE_BACKEND_STATE_READY = 0,
    /// Its adapter works, and found no usable driver or device.
    FERRULE_BACKEND_STATE_NO_DEVICE = 1,
    /// An environment variable rules it out.
    FERRULE_BACKEND_STATE_HIDDEN = 2,
    /// Its adapter is not installed.
    FERRULE_BACKEND_STATE_MISSING = 3,
    /// Its adapter could not be loaded, or broke the adapter contract.
    FERRULE_BACKEND_STATE_BROKEN = 4,
    FERRULE_BACKEND_STATE_FORCE_UINT32 = 0x7fffffff,
}

/// One entry of `ferruleLoaderGetBackends`. The strings last until the last `urLoaderTearDown`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ferrule_backend_status_t {
    /// `UR_BACKEND_UNKNOWN` for an adapter that is not one of the five backends.
    pub backend: Raw<ur_backend_t>,
    pub state: Raw<ferrule_backend_state_t>,
    /// The backend's name, such as `cuda`.
    pub pName: *const c_char,
    /// The adapter's file, or empty if none was opened.
    pub pPath: *const c_char,
    /// Why the backend is not ready and what to do about it, or empty.
    pub pReason: *const c_char,
}

/// What `ferruleTopologyGetDescription` says of a device. The strings end in a NUL.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ferrule_device_description_t {
    pub name: [c_char; 256],
    /// The term of `ONEAPI_DEVICE_SELECTOR` that selects the device, such as `cuda:1` or `level_zero:0.1`.
    pub selector: [c_char; 64],
    /// Such as `0000:3b:00.0`, or empty if the device has none or its driver does not say.
    pub pciAddress: [c_char; 32],
    /// All zero if the driver does not say.
    pub uuid: [u8; 16],
    /// Global memory, in bytes.
    pub memorySize: u64,
    pub backend: Raw<ur_backend_t>,
    pub deviceType: Raw<ur_device_type_t>,
    /// The index of the device, or of its root, among its backend's devices.
    pub index: u32,
    /// -1 if it is not known.
    pub numaNode: i32,
}

impl Default for ferrule_device_description_t {
    fn default() -> Self {
        // SAFETY: the members are numbers, for which zero is valid.
        unsafe { std::mem::zeroed() }
    }
}

c_enums!(ferrule_backend_state_t);
