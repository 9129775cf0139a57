//! From the caller's handles to the objects behind them.

use std::sync::Arc;

use ferrule_abi::entries::Opaque;
use ferrule_abi::*;

use super::from_raw::{FromRaw, Names};
use super::values::parameter_error;
use crate::Result;
use crate::backend::Backend;
use crate::host::host_list;
use crate::model::{
    Adapter, CommandBuffer, Context, Device, Event, Handle, Handled, Kernel, Memory, PhysicalMemory,
    Platform, Pool, Program, Queue, RecordedCommand, Ref, Sampler, is_own,
};

macro_rules! handled {
    ($($object:ident: $opaque:ident;)+) => {$(
        impl<B: Backend> Handled for $object<B> {
            type Opaque = $opaque;
        }
    )+};
}

handled! {
    Adapter: ur_adapter_handle_t_;
    Platform: ur_platform_handle_t_;
    Device: ur_device_handle_t_;
    Context: ur_context_handle_t_;
    Queue: ur_queue_handle_t_;
    Event: ur_event_handle_t_;
    Memory: ur_mem_handle_t_;
    Sampler: ur_sampler_handle_t_;
    Pool: ur_usm_pool_handle_t_;
    PhysicalMemory: ur_physical_mem_handle_t_;
    Program: ur_program_handle_t_;
    Kernel: ur_kernel_handle_t_;
    CommandBuffer: ur_exp_command_buffer_handle_t_;
    RecordedCommand: ur_exp_command_buffer_command_handle_t_;
}

impl<T: Handled> FromRaw<*mut T::Opaque> for Option<&Handle<T>> {
    #[inline(always)]
    unsafe fn from_raw(raw: *mut T::Opaque, names: Names) -> Result<Self> {
        if raw.is_null() {
            return Ok(None);
        }
        // SAFETY: a live handle of any adapter starts with its dispatch pointer.
        if !is_own(unsafe { raw.cast::<usize>().read() }) {
            return Err(parameter_error(T::Opaque::KIND.invalid, names, "belongs to another adapter"));
        }
        // SAFETY: it is one of ours, of the type that C's signature gives it.
        Ok(Some(unsafe { &*raw.cast() }))
    }
}

impl<T: Handled> FromRaw<*mut T::Opaque> for &Handle<T> {
    #[inline(always)]
    unsafe fn from_raw(raw: *mut T::Opaque, names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        let handle = unsafe { Option::<Self>::from_raw(raw, names) }?;
        handle.ok_or_else(|| parameter_error(UR_RESULT_ERROR_INVALID_NULL_HANDLE, names, "is null"))
    }
}

/// The caller's own reference, which a release takes over.
impl<T: Handled> FromRaw<*mut T::Opaque> for Ref<T> {
    #[inline(always)]
    unsafe fn from_raw(raw: *mut T::Opaque, names: Names) -> Result<Self> {
        // SAFETY: a handle that passes the checks came from `into_raw`, and the caller gives it up.
        unsafe { <&Handle<T>>::from_raw(raw, names).map(|_| Arc::from_raw(raw.cast())) }
    }
}

impl<T: Handled> FromRaw<(u32, *const *mut T::Opaque)> for Vec<&Handle<T>> {
    unsafe fn from_raw(raw: (u32, *const *mut T::Opaque), names: Names) -> Result<Self> {
        // SAFETY: as the caller promises, for the array and for each handle in it.
        unsafe {
            host_list(<&[_]>::from_raw(raw, names)?.iter().map(|&item| FromRaw::from_raw(item, &names[1..])))
        }
    }
}

impl<T: Handled> FromRaw<(u32, *mut *mut T::Opaque)> for Vec<&Handle<T>> {
    unsafe fn from_raw((count, items): (u32, *mut *mut T::Opaque), names: Names) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { Self::from_raw((count, items.cast_const()), names) }
    }
}
