//! Counted handles, and the queries that each kind answers.

use std::cell::Cell;
use std::ptr;

use ferrule_abi::*;

use super::call::{Call, call, made};
use super::entries::{
    ferruleDeviceGetInfo, ferruleLoaderGetBackends, ferruleTopologyGetDescription, ferruleTopologyGetDevice,
    ferruleTopologyGetDeviceCount, urAdapterGet, urAdapterGetInfo, urAdapterRelease, urAdapterRetain,
    urCommandBufferGetInfoExp, urCommandBufferReleaseExp, urCommandBufferRetainExp, urContextGetInfo,
    urContextRelease, urContextRetain, urDeviceGet, urDeviceGetInfo, urDeviceGetSelected, urDeviceRelease,
    urDeviceRetain, urEventGetInfo, urEventGetProfilingInfo, urEventRelease, urEventRetain, urKernelGetInfo,
    urKernelRelease, urKernelRetain, urLoaderConfigGetInfo, urLoaderConfigRelease, urLoaderConfigRetain,
    urMemGetInfo, urMemImageGetInfo, urMemRelease, urMemRetain, urPhysicalMemGetInfo, urPhysicalMemRelease,
    urPhysicalMemRetain, urPlatformGet, urPlatformGetInfo, urProgramGetInfo, urProgramRelease,
    urProgramRetain, urQueueGetInfo, urQueueRelease, urQueueRetain, urSamplerGetInfo, urSamplerRelease,
    urSamplerRetain, urUSMPoolGetInfo, urUSMPoolRelease, urUSMPoolRetain,
};
use super::pass::{Pass, passes};

pub trait Handle: Copy + Default {
    fn retain(self);
    fn release(self);
    fn references(self) -> u32;
}

/// One reference to an object.
pub struct Owned<H: Handle>(pub H);

// SAFETY: the API lets any thread use a handle.
unsafe impl<H: Handle> Send for Owned<H> {}
// SAFETY: as above, and at the same time.
unsafe impl<H: Handle> Sync for Owned<H> {}

passes!([H: Handle] &Owned<H> => H, |owned| owned.0;);

impl<H: Handle> Owned<H> {
    /// The object that a call writes to the place that it is given.
    #[track_caller]
    pub fn new<C: Call>(create: impl FnOnce(&Cell<H>) -> C) -> Self {
        Self(made(create))
    }

    pub fn retained(handle: H) -> Self {
        handle.retain();
        Self(handle)
    }

    /// Checks that a retain raises the reference count, and that a release lowers it.
    #[track_caller]
    pub fn counts_references(&self) {
        let before = self.0.references();
        let another = self.clone();
        let raised = self.0.references();
        drop(another);
        let after = self.0.references();
        assert!(
            0 < before && before < raised && after < raised,
            "the count went {before}, {raised}, {after}"
        );
    }
}

impl<H: Handle> Clone for Owned<H> {
    fn clone(&self) -> Self {
        Self::retained(self.0)
    }
}

impl<H: Handle> Drop for Owned<H> {
    fn drop(&mut self) {
        self.0.release();
    }
}

/// The name of a property of one kind of object.
pub trait Query {
    type Handle;
    type Call: Call;

    fn of(self, handle: Self::Handle) -> Self::Call;
}

/// The call that asks an object for a property.
pub fn query<Q: Query>(object: impl Pass<Q::Handle>, property: Q) -> Q::Call {
    property.of(object.pass())
}

macro_rules! queries {
    ($($property:ty => $get:ident($field:ident: $handle:ty);)+) => {$(
        impl Query for $property {
            type Handle = $handle;
            type Call = $get;

            fn of(self, handle: $handle) -> $get {
                call!($get { $field: handle, propName: self })
            }
        }
    )+};
}

queries! {
    ur_loader_config_info_t => urLoaderConfigGetInfo(hLoaderConfig: ur_loader_config_handle_t);
    ur_adapter_info_t => urAdapterGetInfo(hAdapter: ur_adapter_handle_t);
    ur_platform_info_t => urPlatformGetInfo(hPlatform: ur_platform_handle_t);
    ur_device_info_t => urDeviceGetInfo(hDevice: ur_device_handle_t);
    ferrule_device_info_t => ferruleDeviceGetInfo(hDevice: ur_device_handle_t);
    ur_context_info_t => urContextGetInfo(hContext: ur_context_handle_t);
    ur_queue_info_t => urQueueGetInfo(hQueue: ur_queue_handle_t);
    ur_event_info_t => urEventGetInfo(hEvent: ur_event_handle_t);
    ur_profiling_info_t => urEventGetProfilingInfo(hEvent: ur_event_handle_t);
    ur_mem_info_t => urMemGetInfo(hMemory: ur_mem_handle_t);
    ur_image_info_t => urMemImageGetInfo(hMemory: ur_mem_handle_t);
    ur_sampler_info_t => urSamplerGetInfo(hSampler: ur_sampler_handle_t);
    ur_program_info_t => urProgramGetInfo(hProgram: ur_program_handle_t);
    ur_kernel_info_t => urKernelGetInfo(hKernel: ur_kernel_handle_t);
    ur_usm_pool_info_t => urUSMPoolGetInfo(hPool: ur_usm_pool_handle_t);
    ur_physical_mem_info_t => urPhysicalMemGetInfo(hPhysicalMem: ur_physical_mem_handle_t);
    ur_exp_command_buffer_info_t => urCommandBufferGetInfoExp(hCommandBuffer: ur_exp_command_buffer_handle_t);
}

macro_rules! handles {
    ($($owned:ident = $handle:ty: $retain:ident, $release:ident($field:ident), $count:ident;)+) => {$(
        pub type $owned = Owned<$handle>;

        impl Handle for $handle {
            fn retain(self) {
                $retain { $field: self }.ok();
            }

            fn release(self) {
                $release { $field: self }.ok();
            }

            fn references(self) -> u32 {
                query(self, $count).value()
            }
        }
    )+};
}

handles! {
    Config = ur_loader_config_handle_t:
        urLoaderConfigRetain, urLoaderConfigRelease(hLoaderConfig), UR_LOADER_CONFIG_INFO_REFERENCE_COUNT;
    Adapter = ur_adapter_handle_t: urAdapterRetain, urAdapterRelease(hAdapter), UR_ADAPTER_INFO_REFERENCE_COUNT;
    Device = ur_device_handle_t: urDeviceRetain, urDeviceRelease(hDevice), UR_DEVICE_INFO_REFERENCE_COUNT;
    Context = ur_context_handle_t: urContextRetain, urContextRelease(hContext), UR_CONTEXT_INFO_REFERENCE_COUNT;
    Queue = ur_queue_handle_t: urQueueRetain, urQueueRelease(hQueue), UR_QUEUE_INFO_REFERENCE_COUNT;
    Event = ur_event_handle_t: urEventRetain, urEventRelease(hEvent), UR_EVENT_INFO_REFERENCE_COUNT;
    Mem = ur_mem_handle_t: urMemRetain, urMemRelease(hMem), UR_MEM_INFO_REFERENCE_COUNT;
    Sampler = ur_sampler_handle_t: urSamplerRetain, urSamplerRelease(hSampler), UR_SAMPLER_INFO_REFERENCE_COUNT;
    Program = ur_program_handle_t: urProgramRetain, urProgramRelease(hProgram), UR_PROGRAM_INFO_REFERENCE_COUNT;
    Kernel = ur_kernel_handle_t: urKernelRetain, urKernelRelease(hKernel), UR_KERNEL_INFO_REFERENCE_COUNT;
    Pool = ur_usm_pool_handle_t: urUSMPoolRetain, urUSMPoolRelease(pPool), UR_USM_POOL_INFO_REFERENCE_COUNT;
    PhysicalMem = ur_physical_mem_handle_t:
        urPhysicalMemRetain, urPhysicalMemRelease(hPhysicalMem), UR_PHYSICAL_MEM_INFO_REFERENCE_COUNT;
    Graph = ur_exp_command_buffer_handle_t:
        urCommandBufferRetainExp, urCommandBufferReleaseExp(hCommandBuffer),
        UR_EXP_COMMAND_BUFFER_INFO_REFERENCE_COUNT;
}

/// What a call lists, when asked first for the count and then for that many.
#[track_caller]
pub fn listed<T: Default + Clone, C: Call>(list: impl Fn(u32, *mut T, *mut u32) -> C) -> Vec<T> {
    let count: u32 = made(|count| list(0, ptr::null_mut(), count.as_ptr()));
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        list(count, items.as_mut_ptr(), ptr::null_mut()).ok();
    }
    items
}

pub fn adapters() -> Vec<Adapter> {
    let handles = listed(|count, list, total| {
        call!(urAdapterGet { NumEntries: count, phAdapters: list, pNumAdapters: total })
    });
    handles.into_iter().map(Owned).collect()
}

pub fn platforms(adapter: ur_adapter_handle_t) -> Vec<ur_platform_handle_t> {
    listed(|count, list, total| urPlatformGet {
        hAdapter: adapter,
        NumEntries: count,
        phPlatforms: list,
        pNumPlatforms: total,
    })
}

/// A platform's root devices of one type, selected or not.
pub fn devices(platform: ur_platform_handle_t, kind: ur_device_type_t) -> Vec<ur_device_handle_t> {
    let get = call!(urDeviceGet { hPlatform: platform, DeviceType: kind });
    listed(|count, list, total| urDeviceGet { NumEntries: count, phDevices: list, pNumDevices: total, ..get })
}

/// Those that `ONEAPI_DEVICE_SELECTOR` leaves, which may be sub-devices.
pub fn selected_devices(platform: ur_platform_handle_t) -> Vec<ur_device_handle_t> {
    let get = call!(urDeviceGetSelected { hPlatform: platform, DeviceType: UR_DEVICE_TYPE_ALL });
    listed(|count, list, total| urDeviceGetSelected {
        NumEntries: count,
        phDevices: list,
        pNumDevices: total,
        ..get
    })
}

pub fn backends() -> Vec<ferrule_backend_status_t> {
    listed(|count, list, total| ferruleLoaderGetBackends {
        NumEntries: count,
        pBackends: list,
        pNumBackends: total,
    })
}

/// The device's place in the topology.
pub fn ordinal_of(device: ur_device_handle_t) -> Option<u32> {
    let count = made(|count| call!(ferruleTopologyGetDeviceCount { pCount: count }));
    (0..count)
        .find(|&ordinal| device == made(|out| call!(ferruleTopologyGetDevice { ordinal, phDevice: out })))
}

pub fn description(ordinal: u32) -> ferrule_device_description_t {
    made(|out| call!(ferruleTopologyGetDescription { ordinal, pDescription: out }))
}

/// The text in a C struct's array of characters.
pub fn text_in(characters: &[std::ffi::c_char]) -> String {
    let text = std::ffi::CStr::from_bytes_until_nul(bytemuck::cast_slice(characters));
    text.expect("a text ends in a NUL").to_string_lossy().into_owned()
}
