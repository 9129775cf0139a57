//! Devices by ordinal, and the buses that they are on.

use ferrule_abi::*;

use super::case::Case;
use super::helpers::{at_once, cases};
use crate::api::codes::INVALID_VALUE;
use crate::api::{
    Call, Context, Test, call, description, ferruleTopologyGetBus, ferruleTopologyGetBusCount,
    ferruleTopologyGetContext, ferruleTopologyGetDescription, ferruleTopologyGetDevice,
    ferruleTopologyGetDeviceCount, ferruleTopologyGetFirstDeviceOnBus, ferruleTopologyGetNearbyCpus, listed,
    made, ordinal_of, query, slot, text_in,
};

pub const CASES: &[Case] = cases![
    describes_the_device,
    puts_each_device_on_a_bus,
    names_nearby_cpus,
    keeps_one_context_for_the_device,
    refuses_an_ordinal_past_the_last,
];

fn ordinal(t: &Test) -> u32 {
    ordinal_of(t.device).expect("a selected device has an ordinal")
}

fn device_count() -> u32 {
    made(|out| call!(ferruleTopologyGetDeviceCount { pCount: out }).strict())
}

fn describes_the_device(t: &Test) {
    let description = description(ordinal(t));
    assert_eq!(text_in(&description.name), query(t.device, UR_DEVICE_INFO_NAME).text());
    query(t.device, UR_DEVICE_INFO_GLOBAL_MEM_SIZE).is(description.memorySize);
    query(t.device, UR_DEVICE_INFO_TYPE).is(description.deviceType);
    assert_eq!(description.backend, t.backend);
    assert_eq!(description.uuid[..], query(t.device, UR_DEVICE_INFO_UUID).try_bytes().unwrap_or(vec![0; 16]));
    assert!(description.numaNode >= -1);
}

fn puts_each_device_on_a_bus(_: &Test) {
    let buses: u32 = made(|out| call!(ferruleTopologyGetBusCount { pCount: out }).strict());
    let bus_of = |ordinal: u32| made(|out| call!(ferruleTopologyGetBus { ordinal, pBus: out }).strict());
    let all: Vec<u32> = (0..device_count()).map(bus_of).collect();
    assert!(all.iter().all(|bus| *bus < buses), "{all:?} of {buses} buses");
    for bus in 0..buses {
        let first: u32 =
            made(|out| call!(ferruleTopologyGetFirstDeviceOnBus { bus, pOrdinal: out }).strict());
        assert_eq!(all.iter().position(|on| *on == bus), Some(first as usize));
    }
    call!(ferruleTopologyGetFirstDeviceOnBus { bus: buses, pOrdinal: &slot() }).fails(INVALID_VALUE);
}

fn names_nearby_cpus(t: &Test) {
    let ordinal = ordinal(t);
    let cpus = listed(|room, list, total| ferruleTopologyGetNearbyCpus {
        ordinal,
        NumEntries: room,
        pCpus: list,
        pNumCpus: total,
    });
    assert!(!cpus.is_empty() && cpus.is_sorted_by(|low, high| low < high), "{cpus:?}");
}

fn keeps_one_context_for_the_device(t: &Test) {
    let (ordinal, seen) = (ordinal(t), std::sync::Mutex::new(Vec::new()));
    let context = || -> ur_context_handle_t {
        made(|out| call!(ferruleTopologyGetContext { ordinal, phContext: out }).strict())
    };
    at_once(8, |_| {
        let context = context().addr();
        seen.lock().unwrap().push(context);
    });
    assert_eq!(*seen.lock().unwrap(), [context().addr(); 8]);
    let cached = t.on(t.device, Context::retained(context()));
    assert_eq!(cached.read(&cached.upload(&[1_u32, 2])), [1, 2]);
}

fn refuses_an_ordinal_past_the_last(_: &Test) {
    let ordinal = device_count();
    call!(ferruleTopologyGetDevice { ordinal, phDevice: &slot() }).fails(INVALID_VALUE);
    call!(ferruleTopologyGetDescription { ordinal, pDescription: &slot() }).fails(INVALID_VALUE);
    call!(ferruleTopologyGetBus { ordinal, pBus: &slot() }).fails(INVALID_VALUE);
    call!(ferruleTopologyGetNearbyCpus { ordinal, pNumCpus: &slot() }).fails(INVALID_VALUE);
    call!(ferruleTopologyGetContext { ordinal, phContext: &slot() }).fails(INVALID_VALUE);
}
