//! Address ranges, and the physical memory that is mapped into them.

use std::ffi::c_void;

use ferrule_abi::*;

use super::case::Case;
use super::features::Feature;
use super::helpers::cases;
use crate::api::codes::INVALID_SIZE;
use crate::api::{
    Arg, Call, PhysicalMem, Test, call, made, query, slot, urPhysicalMemCreate, urVirtualMemFree,
    urVirtualMemGetInfo, urVirtualMemGranularityGetInfo, urVirtualMemMap, urVirtualMemReserve,
    urVirtualMemSetAccess, urVirtualMemUnmap,
};

pub const CASES: &[Case] = cases![
    physical_memory_describes_itself.needs(&VIRTUAL_MEMORY),
    contents_follow_the_physical_memory.needs(&VIRTUAL_MEMORY),
    access_can_be_changed.needs(&VIRTUAL_MEMORY),
];

static VIRTUAL_MEMORY: Feature = Feature::new(
    "virtual memory",
    |t| t.says(UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT),
    |t| t.at(call!(urVirtualMemReserve { size: 2_usize << 20, ppStart: &slot() })).unsupported(),
);

fn granularity(t: &Test) -> usize {
    let [least, recommended]: [usize; 2] =
        [UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM, UR_VIRTUAL_MEM_GRANULARITY_INFO_RECOMMENDED].map(|which| {
            t.at(call!(urVirtualMemGranularityGetInfo { allocationSize: 1, propName: which }))
                .strict()
                .value()
        });
    assert!(least.is_power_of_two() && recommended.is_multiple_of(least), "{least} and {recommended}");
    recommended
}

fn physical(t: &Test, size: usize) -> PhysicalMem {
    PhysicalMem::new(|out| t.at(call!(urPhysicalMemCreate { size, phPhysicalMem: out })).strict())
}

fn reserve(t: &Test, size: usize) -> *mut c_void {
    made(|out| t.at(call!(urVirtualMemReserve { size, ppStart: out })).strict())
}

fn map(t: &Test, start: *mut c_void, size: usize, memory: &PhysicalMem) {
    let flags = UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE;
    t.at(call!(urVirtualMemMap { pStart: start, size, hPhysicalMem: memory, flags })).strict().ok();
}

fn unmap(t: &Test, start: *mut c_void, size: usize) {
    t.at(call!(urVirtualMemUnmap { pStart: start, size })).strict().ok();
}

fn free(t: &Test, start: *mut c_void, size: usize) {
    t.at(call!(urVirtualMemFree { pStart: start, size })).strict().ok();
}

fn physical_memory_describes_itself(t: &Test) {
    let page = granularity(t);
    let memory = physical(t, 2 * page);
    query(&memory, UR_PHYSICAL_MEM_INFO_CONTEXT).strict().is(t.context.0);
    query(&memory, UR_PHYSICAL_MEM_INFO_DEVICE).is(t.device);
    query(&memory, UR_PHYSICAL_MEM_INFO_SIZE).is(2 * page);
    memory.counts_references();
    t.at(call!(urPhysicalMemCreate { size: page + 1, phPhysicalMem: &slot() })).fails(INVALID_SIZE);
}

fn contents_follow_the_physical_memory(t: &Test) {
    let (queue, page) = (t.queue(), granularity(t));
    let (low, memories) = (reserve(t, 2 * page), [physical(t, page), physical(t, page)]);
    let high = low.wrapping_byte_add(page);
    map(t, low, page, &memories[0]);
    map(t, high, page, &memories[1]);
    queue.run(&t.iota(Arg::Pointer(high.wrapping_byte_sub(16)), 1, 8));
    [low, high].into_iter().for_each(|start| unmap(t, start, page));

    map(t, low, page, &memories[1]);
    map(t, high, page, &memories[0]);
    assert_eq!(queue.read_at::<u32>(low, 4), [5, 6, 7, 8]);
    assert_eq!(queue.read_at::<u32>(high.wrapping_byte_add(page - 16), 4), [1, 2, 3, 4]);
    [low, high].into_iter().for_each(|start| unmap(t, start, page));
    free(t, low, 2 * page);
}

fn access_can_be_changed(t: &Test) {
    let size = granularity(t);
    let (start, memory) = (reserve(t, size), physical(t, size));
    map(t, start, size, &memory);
    let access =
        t.at(call!(urVirtualMemGetInfo { pStart: start, size, propName: UR_VIRTUAL_MEM_INFO_ACCESS_MODE }));
    access.strict().is_member(UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE);
    for flags in [UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY, UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE] {
        t.at(call!(urVirtualMemSetAccess { pStart: start, size, flags })).strict().ok();
        access.is_member(flags);
    }
    unmap(t, start, size);
    free(t, start, size);
}
