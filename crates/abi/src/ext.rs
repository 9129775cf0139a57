//! The types of Ferrule's own entry points, declared in `ferrule_ext.h`.

use std::ffi::c_void;

use strum::FromRepr;

use crate::raw::{Raw, c_enums, c_unions};
use crate::types::{ur_mem_flags_t, ur_mem_handle_t, ur_sampler_handle_t};

/// Which member of `ferrule_kernel_arg_value_t` holds an argument.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ferrule_kernel_arg_kind_t {
    /// `size` bytes at `value.bytes`.
    FERRULE_KERNEL_ARG_VALUE = 0,
    /// The USM pointer `value.pointer`.
    FERRULE_KERNEL_ARG_POINTER = 1,
    /// The buffer or image `value.memory`.
    FERRULE_KERNEL_ARG_MEMORY = 2,
    /// `size` bytes of local memory for each work-group.
    FERRULE_KERNEL_ARG_LOCAL = 3,
    /// The sampler `value.sampler`.
    FERRULE_KERNEL_ARG_SAMPLER = 4,
    FERRULE_KERNEL_ARG_FORCE_UINT32 = 0x7fffffff,
}

/// A buffer or image, and how the kernel accesses it. A null handle passes a null pointer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ferrule_kernel_arg_memory_t {
    pub hMem: ur_mem_handle_t,
    pub access: ur_mem_flags_t,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub union ferrule_kernel_arg_value_t {
    pub bytes: *const c_void,
    pub pointer: *const c_void,
    pub memory: ferrule_kernel_arg_memory_t,
    pub sampler: ur_sampler_handle_t,
}

/// One argument of a launch that carries its arguments. The layout is that of oneAPI 2026's
/// `ur_exp_kernel_arg_properties_t`, so its launches pass through without a copy.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ferrule_kernel_arg_t {
    /// Ignored.
    pub stype: u32,
    /// Ignored.
    pub pNext: *mut c_void,
    pub kind: Raw<ferrule_kernel_arg_kind_t>,
    pub index: u32,
    pub size: usize,
    pub value: ferrule_kernel_arg_value_t,
}

/// Host code that runs in queue order. It must not call the runtime or the driver.
pub type ferrule_host_task_t = Option<unsafe extern "C" fn(pUserData: *mut c_void)>;

/// Names a device allocation for any process on this machine. Copy it as bytes. It needs no release.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ferrule_ipc_handle_t {
    pub bytes: [u8; 128],
}

impl Default for ferrule_ipc_handle_t {
    fn default() -> Self {
        Self { bytes: [0; _] }
    }
}

/// The flags of `ferruleRegisterHostMemory`.
pub type ferrule_register_flags_t = u32;

/// Devices will only read the memory, so it may be mapped without write access.
pub const FERRULE_REGISTER_READ_ONLY: ferrule_register_flags_t = 1;

/// The queries of `ferruleDeviceGetInfo`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromRepr)]
pub enum ferrule_device_info_t {
    /// `ur_bool_t`: whether `ferruleEnqueueHostTask` works.
    FERRULE_DEVICE_INFO_HOST_TASK_SUPPORT = 0,
    /// `char[]`: why a process with libsycl would not be shown this device, or empty.
    FERRULE_DEVICE_INFO_HIDDEN_FROM_SYCL = 1,
    /// `char[]`: why the device cannot run SPIR-V on this machine, or empty if it can.
    FERRULE_DEVICE_INFO_SPIRV_OBSTACLE = 2,
    /// `ur_bool_t`: whether `ferruleIpcGetHandle` and `ferruleIpcOpenHandle` work.
    FERRULE_DEVICE_INFO_IPC_SUPPORT = 3,
    /// `ur_bool_t`: whether `ferruleRegisterHostMemory` works.
    FERRULE_DEVICE_INFO_HOST_REGISTER_SUPPORT = 4,
    FERRULE_DEVICE_INFO_FORCE_UINT32 = 0x7fffffff,
}

c_enums!(ferrule_kernel_arg_kind_t, ferrule_device_info_t);
c_unions!(ferrule_kernel_arg_value_t);
