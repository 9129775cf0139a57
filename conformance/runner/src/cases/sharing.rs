//! IPC handles within one process, and registered host memory.

use std::ffi::c_void;

use ferrule_abi::*;

use super::case::Case;
use super::features::Feature;
use super::helpers::cases;
use crate::api::codes::INVALID_VALUE;
use crate::api::{
    Arg, Call, Test, call, ferruleDeviceGetInfo, ferruleIpcCloseHandle, ferruleIpcGetHandle,
    ferruleIpcOpenHandle, ferruleRegisterHostMemory, ferruleUnregisterHostMemory, made, refuses, slot,
    target, urUSMGetMemAllocInfo,
};

pub const CASES: &[Case] = cases![
    a_handle_opens_in_another_context.needs(&IPC),
    registered_memory_is_host_usm.needs(&REGISTRATION),
];

fn claims(t: &Test, query: ferrule_device_info_t) -> bool {
    let ask = call!(ferruleDeviceGetInfo { hDevice: t.device, propName: query });
    ask.try_bytes().is_ok_and(|answer| answer == [1])
}

static IPC: Feature = Feature::new(
    "IPC handles",
    |t| claims(t, FERRULE_DEVICE_INFO_IPC_SUPPORT),
    |t| t.at(call!(ferruleIpcGetHandle { pMem: target(&mut [0_u32]), pHandle: &slot() })).unsupported(),
);

static REGISTRATION: Feature = Feature::new(
    "registered host memory",
    |t| claims(t, FERRULE_DEVICE_INFO_HOST_REGISTER_SUPPORT),
    |t| t.at(call!(ferruleRegisterHostMemory { pHostMem: target(&mut [0_u32]), size: 4 })).unsupported(),
);

fn assert_kind(t: &Test, address: *mut c_void, kind: ur_usm_type_t) {
    t.at(call!(urUSMGetMemAllocInfo { pMem: address, propName: UR_USM_ALLOC_INFO_TYPE })).is_member(kind);
}

fn a_handle_opens_in_another_context(t: &Test) {
    let (memory, other) = (t.upload(&[1_u32, 2, 3]), t.afresh());
    let get = t.at(call!(ferruleIpcGetHandle { pMem: memory.at(1) }));
    let handle = made(|out| call!(ferruleIpcGetHandle { pHandle: out, ..get }).strict());
    refuses!(get, INVALID_VALUE, pMem = target(&mut [0_u32]), pHandle = &slot());

    let open = other.at(call!(ferruleIpcOpenHandle { pHandle: &handle }));
    refuses!(open, INVALID_VALUE, pHandle = &ferrule_ipc_handle_t::default(), ppMem = &slot());
    let opened = made(|out| call!(ferruleIpcOpenHandle { ppMem: out, ..open }).strict());
    assert_eq!(other.queue().read_at::<u32>(opened, 2), [2, 3]);
    assert_kind(&other, opened, UR_USM_TYPE_DEVICE);

    let close = other.at(call!(ferruleIpcCloseHandle { pMem: opened })).strict();
    close.ok();
    close.fails(INVALID_VALUE);
    assert_kind(&other, opened, UR_USM_TYPE_UNKNOWN);
    assert_eq!(t.read(&memory), [1, 2, 3]);
}

fn registered_memory_is_host_usm(t: &Test) {
    #[repr(align(4096))]
    struct Page([u32; 1024]);
    let (mut page, queue) = (Box::new(Page([0; _])), t.queue());
    let address = target(&mut page.0);
    let register = t.at(call!(ferruleRegisterHostMemory { pHostMem: address, size: size_of::<Page>() }));
    refuses!(register, INVALID_VALUE, size = 0);
    register.strict().ok();
    register.fails(INVALID_VALUE);
    assert_kind(t, address, UR_USM_TYPE_HOST);

    // Unregistering waits for the kernel.
    queue.submit(&t.slow_write(Arg::Pointer(address), 7), &[]);
    let unregister = t.at(call!(ferruleUnregisterHostMemory { pHostMem: address })).strict();
    unregister.ok();
    assert_eq!(page.0[0], 7);
    unregister.fails(INVALID_VALUE);
    assert_kind(t, address, UR_USM_TYPE_UNKNOWN);
}
