//! Unified shared memory.

use std::ffi::c_void;

use ferrule_abi::*;

use super::case::Case;
use super::features::{Feature, HOST_USM, SHARED_USM};
use super::helpers::{assert_same, cases, noise};
use crate::api::codes::{
    INVALID_ENUMERATION, INVALID_SIZE, INVALID_USM_SIZE, INVALID_VALUE, OUT_OF_DEVICE_MEMORY,
    OUT_OF_HOST_MEMORY,
};
use crate::api::{
    Arg, Call, Null, Pass, Test, UNKNOWN_FLAG, call, copy, counting, fill, peek, poke, refuses, slot, source,
    target, urEnqueueUSMAdvise, urEnqueueUSMPrefetch, urUSMContextMemcpyExp, urUSMDeviceAlloc, urUSMFree,
    urUSMGetMemAllocInfo, urUSMHostAlloc, urUSMImportExp, urUSMReleaseExp, urUSMSharedAlloc,
};

pub const CASES: &[Case] = cases![
    device_memory_is_described,
    host_memory_is_reached_by_both.needs(&HOST_USM),
    shared_memory_is_reached_by_both.needs(&SHARED_USM),
    allocations_are_aligned_and_apart,
    allocation_refuses_bad_arguments,
    freed_memory_is_not_reused_under_running_work,
    copies_between_all_kinds,
    large_pageable_copies_keep_their_place,
    fills_with_any_pattern,
    copy_and_fill_refuse_bad_arguments,
    takes_hints.needs(&SHARED_USM),
    copies_without_a_queue.needs(&CONTEXT_COPY),
    imports_host_memory,
];

static CONTEXT_COPY: Feature = Feature::new(
    "copies without a queue",
    |t| t.says(UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP),
    |t| {
        t.at(call!(urUSMContextMemcpyExp { pDst: &t.zeros::<u32>(1), pSrc: source(&[1_u32]), size: 4 }))
            .unsupported()
    },
);

/// The kinds that the device has.
pub fn kinds(t: &Test) -> Vec<ur_usm_type_t> {
    let host = HOST_USM.is_in(t).then_some(UR_USM_TYPE_HOST);
    let shared = SHARED_USM.is_in(t).then_some(UR_USM_TYPE_SHARED);
    [Some(UR_USM_TYPE_DEVICE), host, shared].into_iter().flatten().collect()
}

pub fn about(t: &Test, address: *mut c_void, property: ur_usm_alloc_info_t) -> urUSMGetMemAllocInfo {
    t.at(call!(urUSMGetMemAllocInfo { pMem: address, propName: property }))
}

fn check_description(t: &Test, kind: ur_usm_type_t) {
    let memory = t.allocate::<u8>(kind, 1000);
    for inside in [0, 1, 999].map(|offset| memory.at(offset)) {
        about(t, inside, UR_USM_ALLOC_INFO_TYPE).strict().is_member(kind);
        about(t, inside, UR_USM_ALLOC_INFO_BASE_PTR).is(memory.at(0));
        about(t, inside, UR_USM_ALLOC_INFO_SIZE).is(1000_usize);
        if kind != UR_USM_TYPE_HOST {
            about(t, inside, UR_USM_ALLOC_INFO_DEVICE).is(t.device);
        }
    }
}

fn device_memory_is_described(t: &Test) {
    check_description(t, UR_USM_TYPE_DEVICE);
    about(t, target(&mut [0_u8; 8]), UR_USM_ALLOC_INFO_TYPE).is_member(UR_USM_TYPE_UNKNOWN);
}

fn check_reached_by_both(t: &Test, kind: ur_usm_type_t) {
    check_description(t, kind);
    let memory = t.allocate::<u32>(kind, 256);
    // SAFETY: the host can reach this kind of USM, and `run` waits for the kernel.
    unsafe {
        poke(memory.at(0), &counting(0, 256));
        t.queue().run(&t.mix(&memory, &memory, 1, 256));
        assert_same(&peek::<u32>(memory.at(0), 256), &(0..256).map(|i| 3 * i + 1).collect::<Vec<_>>(), kind);
    }
}

fn host_memory_is_reached_by_both(t: &Test) {
    check_reached_by_both(t, UR_USM_TYPE_HOST);
}

fn shared_memory_is_reached_by_both(t: &Test) {
    check_reached_by_both(t, UR_USM_TYPE_SHARED);
}

fn allocations_are_aligned_and_apart(t: &Test) {
    let mut all = Vec::new();
    for kind in kinds(t) {
        for align in [0_u32, 1, 16, 128, 4096] {
            for size in [1, 24, 1000, 4097, 70_000] {
                let memory = t.allocate_with::<u8>(kind, size, &call!(ur_usm_desc_t { align }), Null.pass());
                let wanted = if align == 0 { size.min(16) } else { align as usize };
                assert!(
                    memory.at(0).addr().is_multiple_of(wanted),
                    "{kind:?} at {:?} for {align}",
                    memory.at(0)
                );
                all.push(memory);
            }
        }
    }
    all.sort_by_key(|memory| memory.at(0));
    assert!(all.windows(2).all(|pair| pair[0].at(pair[0].len) <= pair[1].at(0)), "two allocations overlap");
}

fn allocation_refuses_bad_arguments(t: &Test) {
    fn check(allocate: impl Call) {
        let allocate = allocate.with("size", 64_usize).strict();
        allocate.with("size", 0_usize).fails(INVALID_USM_SIZE);
        for size in [usize::MAX, usize::MAX / 2, 1 << 50] {
            allocate.with("size", size).fails([INVALID_USM_SIZE, OUT_OF_DEVICE_MEMORY, OUT_OF_HOST_MEMORY]);
        }
        let with = |desc: *const ur_usm_desc_t| allocate.with("pUSMDesc", desc);
        with(&call!(ur_usm_desc_t { align: 24_u32 })).fails(INVALID_VALUE);
        with(&call!(ur_usm_desc_t { hints: UNKNOWN_FLAG })).fails(INVALID_ENUMERATION);
    }
    let out = slot();
    for kind in kinds(t) {
        match kind {
            UR_USM_TYPE_HOST => check(t.at(call!(urUSMHostAlloc { ppMem: &out }))),
            UR_USM_TYPE_SHARED => check(t.at(call!(urUSMSharedAlloc { ppMem: &out }))),
            _ => check(t.at(call!(urUSMDeviceAlloc { ppMem: &out }))),
        }
    }
    let memory = t.upload(&[1_u32, 2]);
    t.at(call!(urUSMFree { pMem: &memory })).strict();
    t.at(call!(urUSMFree { pMem: memory.at(1) })).fails_with_words();
    assert_eq!(t.read(&memory), [1, 2]);
}

fn freed_memory_is_not_reused_under_running_work(t: &Test) {
    for kind in kinds(t) {
        let (queue, other, old) = (t.queue(), t.queue(), t.allocate::<u32>(kind, 64));
        queue.push(&t.slow_write(&old, 7));
        drop(old);
        let new = t.allocate::<u32>(kind, 64);
        other.run(fill(&new, &[5_u32], new.bytes()));
        queue.finish();
        assert_same(&t.read(&new), &[5; 64], kind);
    }
}

fn copies_between_all_kinds(t: &Test) {
    let queue = t.queue();
    for (from, to) in kinds(t).into_iter().flat_map(|from| kinds(t).into_iter().map(move |to| (from, to))) {
        for size in [1, 7, 4099, 300_001] {
            let (data, mut back) = (noise(size), vec![0_u8; size + 6]);
            let (first, second) = (t.allocate::<u8>(from, size + 1), t.allocate::<u8>(to, size + 6));
            queue.push(fill(&second, &[9_u8], size + 6));
            queue.push(copy(first.at(1), source(&data), size));
            queue.push(copy(second.at(3), first.at(1), size));
            queue.run(copy(target(&mut back), &second, size + 6));
            assert_same(&back, &[&[9; 3], &data[..], &[9; 3]].concat(), (from, to));
        }
    }
    let (data, mut back) = (noise(100), [0_u8; 100]);
    queue.run(copy(target(&mut back), source(&data), 100));
    assert_same(&back, &data, "a copy from host to host");
}

/// Such copies may be staged in pieces, by other threads.
fn large_pageable_copies_keep_their_place(t: &Test) {
    const SIZE: usize = (24 << 20) + 12;
    let (queue, memory) = (t.queue(), t.allocate::<u8>(UR_USM_TYPE_DEVICE, SIZE));
    let (mut data, mut back) = (noise(SIZE), vec![0_u8; SIZE]);
    queue.push(&t.slow_write(Arg::Pointer(memory.at(SIZE - 4)), 1));
    queue.push(copy(&memory, source(&data), SIZE));
    queue.push(&t.slow_write(&memory, 7));
    let read = queue.submit(copy(target(&mut back), &memory, SIZE), &[]);
    queue.push(fill(memory.at(SIZE - 64), &[0_u8], 64));
    read.wait();
    data[..4].copy_from_slice(&7_u32.to_ne_bytes());
    assert_same(&back, &data, "the data");
    queue.finish();
}

fn fills_with_any_pattern(t: &Test) {
    let queue = t.queue();
    for kind in kinds(t) {
        for width in [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 128, 256, 1001] {
            for (start, repeats) in [(0, 1), (0, 100), (3, 37)] {
                let (mut pattern, size) = (noise(width), width * repeats);
                let wanted = [vec![9; start], pattern.repeat(repeats), vec![9; 5]].concat();
                let memory = t.allocate::<u8>(kind, wanted.len());
                queue.push(fill(&memory, &[9_u8], memory.len));
                queue.push(fill(memory.at(start), &pattern, size));
                // The pattern is the caller's again as soon as the call returns.
                pattern.fill(0);
                assert_same(&queue.read(&memory), &wanted, (kind, width, start));
            }
        }
    }
}

fn copy_and_fill_refuse_bad_arguments(t: &Test) {
    let (queue, memory, other) = (t.queue(), t.upload(&[1_u32; 16]), t.zeros::<u32>(32));
    let copy = queue.on(copy(&memory, &other, 64)).strict();
    refuses!(copy, INVALID_SIZE, size = 0);
    refuses!(copy, INVALID_SIZE, size = usize::MAX);
    let fill = queue.on(fill(&memory, &[2_u32], 64)).strict();
    for size in [0, 2, 62, usize::MAX - 3] {
        refuses!(fill, INVALID_SIZE, size = size);
    }
    refuses!(fill, INVALID_SIZE, patternSize = 0);
    assert_eq!(queue.read(&memory), [1; 16]);
}

fn takes_hints(t: &Test) {
    let (queue, other, memory) = (t.queue(), t.queue(), t.allocate::<u32>(UR_USM_TYPE_SHARED, 4096));
    queue.run(&t.iota(&memory, 0, 4096));
    let advise = call!(urEnqueueUSMAdvise { pMem: &memory, size: memory.bytes() });
    refuses!(queue.on(advise).strict(), INVALID_SIZE, size = 0);
    for advice in (0..17).map(|bit| 1 << bit) {
        queue.submit(urEnqueueUSMAdvise { advice, ..advise }, &[]).wait();
    }
    let prefetch = call!(urEnqueueUSMPrefetch { pMem: &memory, size: memory.bytes() });
    refuses!(queue.on(prefetch).strict(), INVALID_SIZE, size = 0);
    // A hint may do nothing, but it still stands in the order.
    queue.submit(prefetch, &[&other.submit(&t.slow_write(&memory, 7), &[])]).wait();
    // SAFETY: it is shared USM of this size, and its commands are complete.
    assert_same(&unsafe { peek(memory.at(0), 4096) }, &[vec![7], counting(1, 4095)].concat(), "the data");
}

fn copies_without_a_queue(t: &Test) {
    let (data, memory, mut back) = (noise(1000), t.zeros::<u8>(1000), [0_u8; 1000]);
    let upload = t.at(call!(urUSMContextMemcpyExp { pDst: &memory, pSrc: source(&data), size: 1000 }));
    upload.strict().ok();
    refuses!(upload, INVALID_SIZE, size = 0);
    call!(urUSMContextMemcpyExp { pDst: target(&mut back), pSrc: &memory, ..upload }).ok();
    assert_same(&back, &data, "the data");
}

fn imports_host_memory(t: &Test) {
    const SIZE: usize = 1 << 20;
    let (mut data, queue) = (noise(SIZE), t.queue());
    let (address, memory) = (target(&mut data), t.zeros::<u8>(SIZE));
    t.at(call!(urUSMImportExp { pMem: address, size: SIZE })).strict().ok();
    queue.run(copy(&memory, address, SIZE));
    t.at(call!(urUSMReleaseExp { pMem: address })).strict().ok();
    assert_same(&t.read(&memory), &data, "the data");
}
